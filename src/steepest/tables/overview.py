"""What there is to say of a fitted model. Terminals, notebooks and reports show the same."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from steepest.markup import TextTable, printable, render
from steepest.model.fitted import Model
from steepest.model.weights import largest_effects, largest_weights, model_of, weight_names
from steepest.tables import names, wording

if TYPE_CHECKING:
    from steepest.tables import description


@dataclass(frozen=True)
class Room:
    """How much is shown of a large model."""

    slopes: int
    classes: int
    lines: int
    """On the sources, and on the columns."""
    side_by_side: bool = False
    """Several classes get a column each, and so no standard errors."""


SCREEN = Room(slopes=15, classes=8, lines=8, side_by_side=True)  # about 50 lines in all
NOTEBOOK = Room(slopes=12, classes=8, lines=8)
PAGE = Room(slopes=2000, classes=40, lines=2000)  # longer tables are not read, and are slow
WHOLE = Room(slopes=sys.maxsize, classes=sys.maxsize, lines=sys.maxsize)


def model_html(model: Any) -> str:
    """The overview of an estimator or a table model, for a notebook."""
    return render("notebook.html", overview=Overview.of(model, NOTEBOOK))


@dataclass(frozen=True)
class Overview:
    """In the order of reading: what the model predicts and how well, and last how it was solved."""

    title: str
    coefficients: TextTable
    verdict: list[str]
    warning: str | None
    notes: list[str]
    opening: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    scores: list[TextTable] = field(default_factory=list)
    data: list[str] = field(default_factory=list)
    """What was read, and what became of each column."""

    @classmethod
    def of(cls, fitted: Any, room: Room) -> Self:
        model, table = model_of(fitted), getattr(fitted, "table", None)
        report = model.report
        overview = cls(
            title=f"{model.estimator_name}, on {_size(model)}",
            coefficients=_coefficients(model.listed, room, table),
            verdict=[*repr(replace(report, notes=[])).splitlines(), _objective(model, table)],
            warning=report.warning,
            notes=[note for note in report.notes if note != report.warning],
        )
        if table is None:
            return overview
        overview = replace(overview, title=_task(model, table), data=[*_data(table, room)])
        if (account := table.account) is None:
            return overview
        return replace(
            overview,
            opening=[*_opening(model, table, account)],
            findings=account.findings,
            scores=[*_scores(table, account, room)],
            notes=[*account.notes, *overview.notes],
        )

    @property
    def remarks(self) -> list[str]:
        """All that deserves a note, the gravest first."""
        return [*filter(None, [self.warning]), *self.findings, *self.notes]

    def lines(self) -> Iterator[str]:
        """Yield it as text, without the `remarks`."""
        short = ["The fit did not converge."] * bool(self.warning)
        yield from map(printable, [f"{self.title}.", *short, *self.opening])
        for table in [*self.scores, self.coefficients]:
            yield from ["", *table.lines()]
        yield from map(printable, ["", *self.data, *self.verdict])

    def __str__(self) -> str:
        return "\n".join([*self.lines(), *(f"Note: {printable(note)}" for note in self.remarks)])


def _size(model: Model) -> str:
    return f"{names.counted(model.n_rows, 'row')} and {names.counted(model.n_columns, 'column')}"


def _task(model: Model, table: "description.Table") -> str:
    target, columns = table.target, len(table.encoding.notations)
    task = target.describe()
    if target.classes:  # their labels could fill a screen
        task = f"Classification of {target.name!r} into {len(target.classes):,} classes"
    sparse = any(notation.kind == "sparse" for notation in table.encoding.notations.values())
    inputs = names.counted(model.n_columns if sparse else columns, "column")
    return f"{task}, predicted from {inputs} and fitted on {names.counted(model.n_rows, 'row')}"


def _objective(model: Model, table: "description.Table | None") -> str:
    used = {"l1": model.l1, "l2": model.l2, "delta": model.delta}
    for name, loss in (("power", "tweedie"), ("quantile", "quantile")):
        used[name] = getattr(model.settings, name) if model.settings.loss == loss else None
    extras = "".join(f", {name} {value:.4g}" for name, value in used.items() if value)
    return f"Loss: {model.settings.loss}{extras}{table.offset.describe() if table else ''}."


def _opening(
    model: Model, table: "description.Table", account: "description.Account"
) -> Iterator[str]:
    rows = "rows that it had not seen" if account.held_out else "the test file"
    rows = rows if account.test else "its own rows, which flatters it"
    classes, threshold = table.target.classes, table.decision.threshold
    positive = table.decision.of_interest(len(classes))
    scores = account.test or account.train
    yield wording.in_words(scores, model.settings.family, rows, classes, positive)
    if threshold and positive is not None:
        yield f"It names {classes[positive]!r} from a probability of {threshold:g}."


def _scores(
    table: "description.Table", account: "description.Account", room: Room
) -> Iterator[TextTable]:
    named, how = {"training": account.train}, account.validation
    if account.test:
        named["held out" if account.held_out else "test file"] = account.test
    yield wording.score_table(
        named, table.baseline is not None, how.spread if how else {}, how.description if how else ""
    )
    scores = account.test or account.train
    if by_class := wording.class_table(scores, table.target.classes, room.classes):
        yield by_class


def _data(table: "description.Table", room: Room) -> Iterator[str]:
    """Say what was read and done to each column, with columns treated alike on one line."""
    read, columns = table.account.read if table.account else [], table.encoding.terms
    yield from read[: room.lines]
    if len(read) > room.lines:
        yield f"And {len(read) - room.lines:,} more; `steepest show` has all."
    brief = len({column.describe() for column in columns}) > room.lines
    treated = {column.name: column.describe(brief) for column in columns}
    for name, why in table.account.left_out.items() if table.account else ():
        treated[name] = f"left out: {why}"
    groups: dict[str, list[str]] = {}
    for name, what in treated.items():
        groups.setdefault(what, []).append(name)
    for what, group in groups.items():
        yield f"  {names.listing(group, room.lines)}: {what}"


def _coefficients(model: Model, room: Room, table: "description.Table | None") -> TextTable:
    """The intercepts and the slopes with the largest effects, in the model's order."""
    classes = [] if model.classes is None else model.classes.tolist()
    labels, weights = weight_names(model), np.column_stack([model.intercept, model.coef])
    first, remarks = int(not model.settings.fit_intercept), []
    side_by_side = room.side_by_side and len(weights) > 1
    if (count := model.n_columns if side_by_side else model.coef.size) > room.slopes:
        remarks.append(f"The {room.slopes:,} largest effects of {count:,}.")
    if side_by_side:
        shown = np.r_[first:1, 1 + np.sort(largest_effects(model, room.slopes))]
        headings = ["", *map(str, classes[: room.classes])]
        rows = [[labels[j], *(f"{c:.4g}" for c in weights[: room.classes, j])] for j in shown]
    else:
        chosen = np.zeros(weights.shape, bool)
        chosen[:, 0], chosen[:, 1:][largest_weights(model, room.slopes)] = True, True
        shown = np.flatnonzero(chosen.any(axis=0))
        summary = model.coefficients.summary().only(chosen[:, first:].ravel())
        headings, rows = summary.headings, summary.cells
        remarks += [note for note in summary.notes if note not in model.report.notes]
    remarks[:0] = references(table, shown - 1) if table else []
    return TextTable("Coefficients", headings, rows, " ".join(filter(None, remarks)))


def references(table: "description.Table", shown: np.ndarray) -> list[str]:
    """Return a note with the reference level of each column that has one of these slopes."""
    encoding, found = table.encoding, dict[str, None]()
    for term in encoding.terms:
        span = encoding.spans[term.name]
        if ((span.start <= shown) & (shown < span.stop)).any():
            found |= dict.fromkeys(term.references)
    return [f"Levels are compared with {', '.join(found)}."] if found else []
