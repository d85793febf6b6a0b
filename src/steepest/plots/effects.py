"""What each term of a table's model adds to the score, with its interval."""

from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from steepest.inference.uncertainty import quantile, raw_units
from steepest.linalg.factor import INVOLVED
from steepest.model.fitted import Model
from steepest.objective.families.deviance import LogLink
from steepest.plots import style
from steepest.tables import names
from steepest.tables.formulas.expressions import spelled
from steepest.tables.model import TableModel
from steepest.tables.terms.bags import Pairs, Words
from steepest.tables.terms.encoding import Encoding, Term
from steepest.tables.terms.interactions import Interaction, row_products
from steepest.tables.terms.levels import Levels
from steepest.tables.terms.numbers import Curve
from steepest.types import Array

_POINTS, _LINES, _LEVELS = 200, 6, 20
_LINE_SHARES = (0.1, 0.5, 0.9)  # of a second number's range, at which a line is drawn


@dataclass(frozen=True)
class _Axis:
    """Values of a number, or places of levels, or a word's column; and what to call each."""

    factor: Any
    values: Array
    labels: list[str]

    @property
    def title(self) -> str:
        if isinstance(self.factor, Curve):
            return style.text(spelled(self.factor.expression))
        total = getattr(self.factor, "n_places", self.factor.width)
        some = f", {len(self.values)} of {total:,}" * (len(self.values) < total)
        return style.text(self.factor.name) + some


def effect(
    fitted: TableModel, term: str, level: float = 0.95, *, of: Any = None, ax: Axes | None = None
) -> Axes:
    """What a term and the terms within it add to the score, compared with the average row.

    A number gets a curve and levels get points; in an interaction, the second factor gets a line
    for each level, and any further one stays at its mean or reference. `term` is a term's name or
    a column's. `of` names the class where there are three or more.
    """
    if not isinstance(fitted, TableModel):
        raise ValueError("This plot needs the model of a table, as steepest.fit returns it.")
    encoding, model, output = fitted.table.encoding, fitted.model.listed, _output(fitted, of)
    chosen = _find(encoding, term)
    factors = sorted(_factors(chosen), key=lambda each: not isinstance(each, Curve))
    slopes = model.coef[output, encoding.spans[chosen.name]] if chosen is factors[0] else None
    along = _axis(factors[0], np.linspace(0, 1, _POINTS), _LEVELS, slopes)
    lines = _axis(factors[1], np.array(_LINE_SHARES), _LINES, None) if factors[1:] else None
    ax = style.axes(ax, along.title, f"Effect on {style.text(_scale(fitted))}")
    for number in range(len(lines.values) if lines else 1):
        at = {_key(each): _usual(each) for each in factors} | {_key(along.factor): along.values}
        if lines:
            at[_key(lines.factor)] = lines.values[[number]]
        centre, reach = _estimates(model, output, level, *_columns(encoding, at, len(along.values)))
        shift = (number - (len(lines.values) - 1) / 2) * 0.5 / len(lines.values) if lines else 0
        _draw(ax, along, centre, reach, number, shift, lines.labels[number] if lines else None)
    ax.axhline(0, **style.REFERENCE)
    if lines:
        style.legend(ax, title=lines.title, title_fontsize="small")
    return ax


def drawn_terms(encoding: Encoding) -> list[Term]:
    """The terms that have a picture, less those that lie within another."""
    terms = [term for term in encoding.terms if not _is_unlisted(term)]
    keys = [set(map(_key, _factors(term))) for term in terms]
    wider = [each for each in keys if len(each) > 1]
    return [t for t, own in zip(terms, keys, strict=True) if not any(own < each for each in wider)]


def _find(encoding: Encoding, name: str) -> Term:
    terms = {term.name: term for term in encoding.terms if not _is_unlisted(term)}
    by_column = {term.sources[0]: term for term in reversed(terms.values()) if not term.sources[1:]}
    known = {key.replace(" ", ""): term for key, term in (by_column | terms).items()}
    if (found := known.get(name.replace(" ", ""))) is None:
        raise ValueError(f"The model has no term {name!r} to draw, only {names.listing([*terms])}.")
    return found


def _output(fitted: TableModel, label: Any) -> int:
    classes = fitted.table.target.classes
    if len(fitted.model.coef) == 1:
        return 0
    if label not in classes:
        raise ValueError(f"Name the class by of=, one of {names.listing(classes)}.")
    return classes.index(label)


def _scale(fitted: TableModel) -> str:
    """What the score is, in the table's words."""
    family, target = fitted.model.settings.family, fitted.table.target
    if target.smearing or isinstance(family, LogLink):
        return f"log({target.name})"
    if family.degree:
        return target.name
    return "the log odds" if family.ratio and len(fitted.model.coef) == 1 else "the score"


def _is_unlisted(term: Term) -> bool:
    return isinstance(term, Pairs) or (isinstance(term, Levels) and term.absorbed)


def _factors(term: Term) -> list[Any]:
    return term.factors if isinstance(term, Interaction) else [term]


def _key(factor: Any) -> tuple:
    """Factors with one key vary together, as x and spline(x, 4) do."""
    return (factor.expression,) if isinstance(factor, Curve) else (factor.name, None)


def _usual(factor: Any) -> Array:
    return np.array([factor.fill if isinstance(factor, Curve) else 0])


def _axis(factor: Any, shares: Array, most: int, coef: Array | None) -> _Axis:
    if isinstance(factor, Curve):
        if factor.seen is None:
            raise ValueError(f"This model does not record the range of {factor.name!r}; refit it.")
        values = factor.seen[0] + shares * (factor.seen[1] - factor.seen[0])
        if factor.notation.kind == "date":
            return _Axis(factor, values, values.astype("datetime64[D]").astype(str).tolist())
        return _Axis(factor, values, [f"{value:.3g}" for value in values])
    if isinstance(factor, Words):
        order = np.arange(factor.width) if coef is None else np.argsort(-np.abs(coef))
        return _Axis(factor, order[:most], [factor.words[j] for j in order[:most]])
    places, labels = list(range(min(factor.n_places, most))), factor.labels
    with suppress(ValueError):  # levels that are numbers go in their order
        places = sorted(places, key=lambda place: float(labels[place]))
    return _Axis(factor, np.array(places), [labels[place] for place in places])


def _basis(factor: Any, values: Array) -> Array:
    if isinstance(factor, Curve):
        return np.column_stack(
            [factor.curve(each).at(values) for each in np.eye(len(factor.labels))]
        )
    first = int(isinstance(factor, Levels) and not factor.full)
    return 1.0 * (values[:, None] == first + np.arange(factor.width))


def _columns(encoding: Encoding, at: dict[tuple, Array], rows: int) -> tuple[Array, Array]:
    """Return the columns of the terms that depend on nothing else, and their values."""
    places, blocks = [], []
    for term in encoding.terms:
        if not _is_unlisted(term) and all(_key(each) in at for each in _factors(term)):
            bases = (_basis(each, np.resize(at[_key(each)], rows)) for each in _factors(term))
            blocks.append(reduce(row_products, bases)[:, getattr(term, "has_reference", 0) :])
            places.append(encoding.spans[term.name].start + np.arange(blocks[-1].shape[1]))
    return np.concatenate(places), np.hstack(blocks)


def _estimates(model: Model, output: int, level: float, at: Array, X: Array) -> tuple[Array, Array]:
    """Return each row's effect, and how far its interval reaches; NaN where there is none."""
    found, moves = model.inference, X - model.frame.x_mean[at]
    centre, weights = moves @ model.coef[output, at], output * (model.n_columns + 1) + 1 + at
    if found.root is None or found.null is None or np.isin(weights, found.withheld).any():
        return centre, np.full(len(X), np.nan)
    moves = moves * raw_units(model.frame)[1 + at]
    open_part, size = (
        np.linalg.norm(each, axis=1) for each in (moves @ found.null[weights], moves)
    )
    empty = ~found.root[weights].any(axis=1) & found.root.any()  # levels that never come together
    determined = (open_part <= INVOLVED**0.5 * size) & ~X[:, empty].any(axis=1)
    freedom = found.freedoms((len(found.root),))[weights].min()
    reach = quantile(level, freedom) * np.linalg.norm(moves @ found.root[weights], axis=1)
    return np.where(determined, centre, np.nan), reach


def _draw(
    ax: Axes, along: _Axis, centre: Array, reach: Array, number: int, shift: float, name: str | None
) -> None:
    look, label = style.line(number), name and style.text(name)
    if isinstance(along.factor, Curve):
        x, dated = along.values, along.factor.notation.kind == "date"
        x = (x * 86_400).astype("datetime64[s]") if dated else x
        ax.plot(x, centre, label=label, **look)
        ax.fill_between(x, centre - reach, centre + reach, color=look["color"], alpha=0.18, lw=0)
        ax.tick_params("x", rotation=30 * dated)
        return
    x, marker = np.arange(len(centre)), style.MARKERS[number % len(style.MARKERS)]
    ax.plot(x + shift, centre, marker, color=look["color"], markersize=5, label=label)
    ax.vlines(x + shift, centre - reach, centre + reach, color=look["color"], lw=4, alpha=0.4)
    crowded = len(x) * max(map(len, along.labels)) > 36
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(x, map(style.text, along.labels), fontsize="small", **(slant if crowded else {}))
