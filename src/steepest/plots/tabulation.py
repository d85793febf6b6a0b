"""A diagnosis as tables of text, for a terminal and for a page alike."""

from steepest.diagnostics.advice import plain
from steepest.diagnostics.diagnosis import SEEDS, Diagnosis
from steepest.diagnostics.sweep import Spread
from steepest.diagnostics.trials import GOAL, Entrant
from steepest.markup import TextTable
from steepest.tables.diagnosing import TableDiagnosis
from steepest.tables.scores import Scores
from steepest.tables.wording import SHOWN

_COMPARED = ("deviance", "pinball", "rmse", "accuracy", "log_loss")


def diagnosis_tables(diagnosis: TableDiagnosis) -> list[TextTable]:
    """The methods side by side, the optimizers, the curvature, and the sweep."""
    found = diagnosis.found
    return [_methods(diagnosis), _optimizers(found), _curvature(found), _sweeps(found)]


def _methods(diagnosis: TableDiagnosis) -> TextTable:
    found, scored = diagnosis.found, diagnosis.scored_on
    figures = [f"{scored} {name}" for name in _figures(diagnosis.scores[0])]
    rows = [
        [*_entry(entrant), *_figures(scores).values()]
        for entrant, scores in zip(found.entrants, diagnosis.scores, strict=True)
    ]
    short = not all(entrant.reached for entrant in found.entrants)
    return TextTable(
        f"Methods, to within {GOAL:.1%} of the optimum",
        ["", "rate", "epochs", "time", "gap", *figures],
        rows,
        "A number for the rate is the best of the sweep." + " > marks a run that ran out." * short,
    )


def _optimizers(found: Diagnosis) -> TextTable:
    rows = [
        [*_entry(each), "-" if each.momentum is None else f"{each.momentum:g}"]
        for each in found.optimizers
    ]
    headings = ["", "rate", "epochs", "time", "gap", "momentum"]
    return TextTable(
        "Optimizers, on full batches", headings, rows, "Each at the best of a few settings."
    )


def _entry(entrant: Entrant) -> list[str]:
    rate, model, over = entrant.rate, entrant.model, "> " * (not entrant.reached)
    return [
        entrant.method,
        f"{rate:g}" if isinstance(rate, float) else rate or "-",
        f"{over}{model.n_iter:,}" if rate else "-",
        f"{over}{1000 * entrant.seconds:,.1f} ms",
        f"{entrant.gaps[-1]:.1e}",
    ]


def _figures(scores: Scores) -> dict[str, str]:
    values = {SHOWN[name]: getattr(scores, name, None) for name in _COMPARED}
    return {title: format(x, spec) for (title, spec), x in values.items() if x is not None}


def _curvature(found: Diagnosis) -> TextTable:
    both = {"raw": found.raw, "standardized": found.standardized}
    loss = found.direct.model.settings.loss
    return TextTable(
        "Curvature",
        ["", "largest", "smallest", "condition", "stable below", "best rate"],
        [[name, *map(plain, each.figures.values())] for name, each in both.items()],
        f"Of least squares on these columns; the {loss} loss bends no more." * (loss != "squared"),
    )


def _sweeps(found: Diagnosis) -> TextTable:
    columns = [{row.learning_rate: row for row in each.spread} for each in found.sweeps.values()]
    rows = [
        [f"{rate:g}", *(_outcome(column[rate]) if rate in column else "" for column in columns)]
        for rate in sorted(set().union(*columns))
    ]
    return TextTable(
        "Epochs at rates chosen by hand",
        ["rate", *found.sweeps],
        rows,
        f"The median and the range of {SEEDS} seeds, in at most {found.max_epochs:,} epochs.",
    )


def _outcome(row: Spread) -> str:
    if row.diverged:
        return "diverged" + f" ({row.diverged} of {row.runs})" * (row.diverged < row.runs)
    if not row.reached:
        return "not reached"
    if row.reached < row.runs:
        return f"{row.median_epochs:g} ({row.reached} of {row.runs})"
    span = f" ({row.fewest_epochs} to {row.most_epochs})" * (row.fewest_epochs != row.most_epochs)
    return f"{row.median_epochs:g}{span}"
