"""One self-contained page on a fit or a diagnosis: how good it is, figures, and the details."""

import base64
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib import style as sheets
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from steepest import plots
from steepest.markup import render
from steepest.plots import style
from steepest.plots.descent import by_epoch
from steepest.plots.effects import drawn_terms
from steepest.plots.fitted import confusion_counts
from steepest.rows.block import Block
from steepest.scoring.classes import ClassScores
from steepest.tables.model import TableModel
from steepest.tables.overview import PAGE, Overview
from steepest.tables.scores import own_score
from steepest.types import EPSILON

if TYPE_CHECKING:
    from steepest.diagnostics.diagnosis import Diagnosis
    from steepest.diagnostics.trials import Entrant
    from steepest.tables.diagnosing import TableDiagnosis

_MOST_POINTS = 2000  # in a scatter plot
# The mean of rare counts in a tenth of the rows takes many more, which must still fit in memory.
_ROWS_GROUPED, _MOST_COLUMNS_GROUPED = 30_000, 400
_MOST_TERMS = 12  # with a picture each
# Of the axes: small enough that their labels can still be read on a phone.
_SIZE = (4.0, 2.9)
# Text stays text, so the browser's fonts supply every script. A fixed salt makes pages repeatable.
_SVG: dict[str, Any] = {"svg.fonttype": "none", "svg.hashsalt": "steepest"}


class Picture(NamedTuple):
    title: str
    caption: str
    draw: Callable[..., Axes]


def fit_report(fitted: TableModel, sample: Block | None) -> str:
    """The page on a fit. `sample` has some of its training rows, if they could be read again."""
    overview = Overview.of(fitted, PAGE)
    gone = ["Figures of single rows are left out, since a pipe cannot be read twice."]
    short = [[overview.verdict[0], overview.warning]] if overview.warning else []
    return _page(
        _of_fit(fitted, sample),
        title=overview.title,
        opening=overview.opening,
        warnings=[*short, *([finding] for finding in overview.findings)],
        lead=overview.scores,
        tables=[overview.coefficients],
        sections={
            "Notes": overview.notes + gone * (sample is None),
            "Data": overview.data,
            "The solver": overview.verdict,
        },
    )


def diagnosis_report(diagnosis: "TableDiagnosis") -> str:
    """The page on a diagnosis."""
    from steepest.diagnostics.advice import recommend
    from steepest.plots.tabulation import diagnosis_tables

    found, overview = diagnosis.found, Overview.of(diagnosis.fitted, PAGE)
    methods, *tables = diagnosis_tables(diagnosis)
    coefficients = overview.coefficients._replace(
        title="Coefficients of the direct fit of all rows"
    )
    return _page(
        _of_diagnosis(found),
        title=f"How descent fares on {diagnosis.fitted.table.target.name!r}",
        opening=[*recommend(found), diagnosis.subject],
        warnings=[],
        lead=[methods],
        tables=[*tables, coefficients],
        sections={
            "Notes": [*diagnosis.notes, *diagnosis.fitted.report_.notes],
            "Data": overview.data,
        },
    )


def _of_fit(fitted: TableModel, sample: Block | None) -> Iterator[Picture]:
    model, account = fitted.model, fitted.table.account
    caption = "What one standard deviation of each column adds to the model's score."
    raw = not model.settings.standardize
    yield Picture(
        "Effects", "In raw units." if raw else caption, partial(plots.coefficients, model)
    )
    yield from _of_terms(fitted)
    if sample is not None:
        some = f"{len(sample):,} training rows."
        if model.classes is None:
            yield from _of_amounts(fitted, sample, some)
        elif model.n_columns == 2 and not model.has_offset:
            labels = model.classes[sample.y.astype(np.intp)]
            yield Picture(
                "Decision boundary", some, partial(plots.boundary, model, sample.X, labels)
            )
    scores = account and (account.test or account.train)
    if account and isinstance(scores, ClassScores) and len(scores.confusion) <= PAGE.classes:
        caption = (
            f"The {'test' if account.test else 'training'} rows, shaded by share of true class."
        )
        draw = partial(confusion_counts, scores.confusion, fitted.table.target.classes)
        yield Picture("Confusion", caption, draw)
    if account and account.curves and account.curves.calibration:
        caption = "How many are caught for each rate of false alarms, as the threshold moves."
        yield Picture("ROC curve", caption, partial(plots.roc, fitted))
        caption = "The more that are caught, the fewer of the alarms are right."
        yield Picture("Precision and recall", caption, partial(plots.precision_recall, fitted))
        caption = "Each point is a tenth of the rows. On the diagonal, 30% means three in ten."
        yield Picture("Calibration", caption, partial(plots.calibration, fitted))
    if model.history is not None and "mistakes" in model.history:
        yield Picture("Mistakes", "After each epoch.", partial(plots.mistakes, model))
    elif model.history is not None:
        yield Picture("Loss", "After each epoch, on the training rows.", partial(plots.loss, model))
        caption = "A loss can look flat while this is still far from zero."
        yield Picture("Gradient", caption, partial(plots.gradient_norm, model))
    if model.path is not None:
        draw = partial(plots.penalty_path, model)
        yield Picture("Penalty path", "The slopes at each strength that was tried.", draw)
        caption = "The strength with the least held-out loss was chosen."
        yield Picture("Cross-validation", caption, partial(draw, held_out=True))


def _of_amounts(fitted: TableModel, sample: Block, some: str) -> Iterator[Picture]:
    rows, offset = (fitted.model, sample.X, sample.y, sample.weight), sample.offset
    some += " Both axes are logarithms." * (fitted.table.target.smearing is not None)
    grouped = own_score(fitted.model.settings.family)
    caption = (
        f"{some} A perfect model has {'each tenth' if grouped else 'them all'} on the diagonal."
    )
    yield Picture(
        "Predicted against actual", caption, partial(plots.predicted, *rows, offset=offset)
    )
    caption = "A curve or a funnel shows what a linear model misses."
    if grouped == "deviance":
        caption = "A funnel speaks for another loss. Small counts lie in bands, one for each count."
    elif grouped:
        caption = "The share that lies below zero should be the same from left to right."
    yield Picture("Residuals", caption, partial(plots.residuals, *rows, offset=offset))


def sample_size(fitted: TableModel) -> int:
    """How many training rows the figures of a fit want."""
    model = fitted.model
    grouped = own_score(model.settings.family) and model.n_columns <= _MOST_COLUMNS_GROUPED
    return _ROWS_GROUPED if grouped else _MOST_POINTS


def _of_terms(fitted: TableModel) -> Iterator[Picture]:
    """A formula's terms, the largest first. Plain columns show well enough among the effects."""
    model, encoding = fitted.model, fitted.table.encoding
    terms = drawn_terms(encoding)
    if len(model.coef) > 1 or all(term.sources == [term.name] for term in terms):
        return
    sizes = np.abs(model.coef[0] * model.frame.x_scale)
    terms.sort(key=lambda term: -sizes[encoding.spans[term.name]].max())
    caption = "Compared with the average row, and with a 95% interval where there is one."
    for term in terms[:_MOST_TERMS]:
        yield Picture(term.name, caption, partial(plots.effect, fitted, term.name))


def _of_diagnosis(found: "Diagnosis") -> Iterator[Picture]:
    caption = "The dashed line is the goal."
    races = {"Automatic steps": found.automatic, "Best rates": found.by_hand}
    for title, runs in (races | {"Optimizers": found.optimizers}).items():
        if runs:
            yield Picture(title, caption, partial(_race, runs))
    draw = partial(plots.sweep, found.sweeps)
    if any(entrant.reached for entrant in found.by_hand):
        yield Picture("Epochs at each rate", "Lines are medians; bars span the seeds.", draw)
    caption = f"At the goal, or after {found.max_epochs:,} epochs."
    yield Picture("Loss at each rate", caption, partial(draw, loss=True))


def _race(entrants: list["Entrant"], *, ax: Axes) -> Axes:
    from steepest.diagnostics.trials import GOAL

    gaps = {}
    for entrant in entrants:
        name = entrant.method + ("" if entrant.rate == "auto" else f", rate {entrant.rate:g}")
        gaps[name] = np.maximum(entrant.gaps, EPSILON)
    by_epoch(ax, "Gap to the optimum", gaps).axhline(GOAL, **style.REFERENCE)
    style.plain_log(ax.yaxis)
    style.legend(ax, above=True, ncols=2)
    return ax


def _page(pictures: Iterator[Picture], **parts: Any) -> str:
    figures = [(picture.title, picture.caption, _svg(picture)) for picture in pictures]
    return render("report.html", figures=figures, **parts)


def _svg(picture: Picture) -> str:
    """A figure as the data of an image, in which nothing can run."""
    stream = BytesIO()
    with sheets.context(["default", _SVG]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(_SIZE)
        picture.draw(ax=figure.add_axes((0, 0, 1, 1)))
        # The picture grows around the axes, so no label is too long for it.
        figure.savefig(stream, format="svg", dpi=160, bbox_inches="tight", metadata={"Date": None})
    return base64.b64encode(stream.getvalue()).decode()
