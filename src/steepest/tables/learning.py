"""A model of a table that learns as the table's rows arrive."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, fields, replace
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace as with_fields
from scipy.sparse import coo_array, csr_array

from steepest.model import file as modelfile
from steepest.parameters import CROSS_VALIDATED
from steepest.rows.block import Block
from steepest.rows.storage import storage_of
from steepest.settings import Descent, Epochs, Settings
from steepest.streams.row import BadRow
from steepest.streams.stream import Stream
from steepest.tables.arrivals import Skip
from steepest.tables.columns.identifiers import named_like_id
from steepest.tables.columns.notation import NUMBER
from steepest.tables.columns.review import Review, left_out_notes
from steepest.tables.columns.selection import Selection
from steepest.tables.columns.survey import Tally
from steepest.tables.columns.target import Label, Target, computed
from steepest.tables.description import Table
from steepest.tables.formats.sheet import LINE, Sheet
from steepest.tables.formulas.expressions import Call, Undefined, columns_of, evaluate
from steepest.tables.growth import Growth
from steepest.tables.limits import MAX_CLASSES
from steepest.tables.model import TableModel
from steepest.tables.options import Options
from steepest.tables.screening import Head, Screen, reviewed
from steepest.tables.terms.bags import Pairs
from steepest.tables.terms.base import dense
from steepest.tables.terms.design import SMALL_WIDTH
from steepest.tables.terms.encoding import Encoding, Term
from steepest.tables.terms.levels import ABSENT, Levels, any_spelling
from steepest.tables.terms.numbers import Numbers
from steepest.types import Array

# In fewer rows, values that are all different do not show a column to be an id.
_ROWS_FOR_IDS = 100


class Learner:
    """A stream and its table, whose columns grow with the levels seen unless a fit fixed them."""

    def __init__(self, stream: Stream, table: Table, screen: Screen, described: bool) -> None:
        self.stream, self.table, self._screen, self._described = stream, table, screen, described
        grows = described and not stream.memory.state.counters[0].fitted
        self._growth = Growth(table.encoding.terms, stream) if grows else None
        shares = zip(table.target.classes, table.target.prior or (), strict=False)
        self._counts = Counter({label: share * stream.n_rows for label, share in shares})
        self.unseen = Counter[str]()
        """For each column, the rows that held what a fit has no column for."""
        self.notes: list[str] = []
        """What was made of the first rows."""

    @classmethod
    def start(cls, sheet: Sheet, head: pl.DataFrame, options: Options) -> Self:
        """From nothing. The first rows show what kind each column is."""
        chosen = Selection.of(sheet, options)
        if chosen.formula:
            raise ValueError(
                "A formula's terms are learned from a whole table. Give the first rows to "
                "`steepest fit`, and go on from that model with --resume."
            )
        found = reviewed(sheet, head, chosen, options)
        typed, survey, notations = found.batches.rows, found.survey, found.notations
        left_out = {
            name: why
            for name, why in found.left_out.items()
            if why == "empty"
            or (why != "constant" and (survey.rows >= _ROWS_FOR_IDS or named_like_id(name)))
        }
        columns = [_column(name, found) for name in chosen.features if name not in left_out]
        if not any(column.features for column in columns):
            raise ValueError(f"No column is left to predict {chosen.target!r} from.")
        kind, values = notations[chosen.target].kind, set(typed[chosen.target].drop_nulls())
        classifies = options.classifies
        if classifies is None:
            classifies = kind == "text" or len(values) == 2 or values in ({-1}, {0}, {1})
        if kind == "date" or (kind == "text" and not classifies):
            raise ValueError(
                f"The target {chosen.target!r} holds {kind}s; regression needs numbers."
            )
        target = Target(chosen.target, notations[chosen.target], [], [0.0])
        positions = [] if sheet.has_header else sheet.columns
        table = Table(target, Encoding(columns, bool(sheet.target)), chosen.weight, positions)
        table.offset = chosen.offset
        sources = {name: name for name in chosen.wanted if name not in left_out}
        screen = Screen(sheet, options, sources, {name: notations[name] for name in sources})
        settings: Any = options.settings(classifies, target.label)
        learner = cls(Stream(settings), table, screen, described=True)
        learner.notes = found.notes + left_out_notes(left_out)
        return learner

    @classmethod
    def resume(cls, sheet: Sheet, saved: tuple[Any, Any], options: Options) -> Self:
        """From what `modelfile.read` gives. A model that was solved directly goes on by descent."""
        model, table = saved[0], TableModel.restore(*saved).table
        settings = model.settings
        if not isinstance(settings, Epochs):
            objective = {item.name: asdict(settings)[item.name] for item in fields(Settings)}
            chosen = {
                name: getattr(model, name)
                for name in ("l1", "l2")
                if objective[name] in CROSS_VALIDATED
            }
            settings = Descent(**objective | chosen)
            model = replace(model, settings=settings)
        sources, known = table.labelled_columns(sheet, options.target)
        if table.weight:
            sources[table.weight], known[table.weight] = table.weight, NUMBER
        sources = dict(zip(sources, sheet.find(sources.values()), strict=True))
        screen = Screen(sheet, options, sources, known)
        return cls(Stream(settings, model), table, screen, described=saved[1] is not None)

    def learn(self, batch: pl.DataFrame, skip: Skip) -> list[str]:
        """Learn the rows that are sound, and return the drift alarm if they set it off."""
        table, alarms = self.table, []
        rows = self._screen.sound(
            batch, columns_of(table.target.of or table.target.name), table.weight, skip
        )
        if table.offset.notations or not self._growth:
            rows = self._defined(rows, skip)
        if table.weight:
            rows = rows.filter(pl.col(table.weight) > 0)
        while rows.height:
            X = self._growth.next_part(rows) if self._growth else self._as_fitted(rows)
            part = rows.head(X.shape[0])
            try:
                alarms.append(self._learn_part(X, part))
            except BadRow as error:
                if error.row:
                    alarms.append(self._learn_part(X[: error.row], part.head(error.row)))
                part = part.head(error.row + 1)
                skip(f"{self._screen.sheet.place(part[LINE][-1])}: {error.cause}")
            rows = rows.slice(part.height)
        return list(filter(None, alarms))

    def _defined(self, rows: pl.DataFrame, skip: Skip) -> pl.DataFrame:
        """The rows in which the offset and a formula's functions have values, with the target."""
        target, encoding = self.table.target, self.table.encoding
        while True:
            try:
                rows = computed(rows, target.name, target.of)
                for each in encoding.factors if encoding.arguments else ():
                    if isinstance(each.expression, Call):
                        evaluate(each.expression, rows)
                self.table.offset.values(rows)
                if target.smearing:
                    target.modelled(rows)
                return rows
            except Undefined as error:
                skip(f"{self._screen.sheet.place(rows[LINE][error.row])}: {error.cause}")
                rows = rows.filter(np.arange(rows.height) != error.row)

    def fitted(self) -> TableModel:
        """The model as it stands."""
        table, encoding = self.table, self.table.encoding
        model, columns = self._growth.fitted() if self._growth else (self.stream.model, None)
        if columns:
            encoding = Encoding(columns, encoding.sparse or model.n_columns > SMALL_WIDTH)
        classes = [] if model.classes is None else model.classes.tolist()
        total = self._counts.total()
        prior = [self._counts[label] / (total or 1) for label in classes] or [
            self.stream.mean_target
        ]
        target = table.target  # the stream knows only the mean of a logarithm
        target = target if target.smearing else with_fields(target, classes=classes, prior=prior)
        return TableModel(model, with_fields(table, target=target, encoding=encoding, account=None))

    def save(self, path: str | os.PathLike[str]) -> None:
        """A model that came from an estimator is saved as one."""
        if self._described:
            fitted = self.fitted()
            modelfile.write(path, fitted.model, msgspec.to_builtins(fitted.table))
        else:
            modelfile.write(path, self.stream.model, None)

    def _as_fitted(self, rows: pl.DataFrame) -> Any:
        """The matrix of the first rows. An unseen level stands for the mean of the indicators."""
        encoding = self.table.encoding
        part = next(encoding.parts(rows))
        X = storage_of(encoding.matrix(part))
        for term in encoding.terms:
            if (unseen := term.unseen(part)).any():
                own = np.hstack([*map(dense, term.encode(rows := part.filter(unseen)))])
                lacking = coo_array(term.averaged(rows) - own)
                at = (
                    np.flatnonzero(unseen)[lacking.row],
                    encoding.spans[term.name].start + lacking.col,
                )
                X = storage_of(X.tocsr() + csr_array((lacking.data, at), X.shape))
        return X

    def _learn_part(self, X: Any, part: pl.DataFrame) -> str | None:
        table = self.table
        values = part[table.target.name]
        y = self._labels(values) if self.stream.settings.classifies else table.target.modelled(part)
        weight = part[table.weight].to_numpy() if table.weight else None
        alarm = self.stream.learn(Block(X, y, weight, offset=table.offset.values(part)))
        for term in [] if self._growth else table.encoding.terms:
            self.unseen += {term.name: int(term.unseen(part).sum())}
        if self.stream.settings.classifies:
            self._counts.update(y.tolist())
        return alarm

    def _labels(self, values: pl.Series) -> Array:
        """The model's own label for each value, or a new one."""
        known = list(self.stream.classes.outcomes)
        target, found = (
            with_fields(self.table.target, classes=known, prior=None),
            dict[Any, Label](),
        )
        for value in values.unique(maintain_order=True):
            label = _label(value, known)
            if target.classes and label not in known:
                with suppress(ValueError):  # It may be a known label in another spelling.
                    label = known[int(target.encode(pl.Series([value]))[0])]
            if label not in known:
                known = [*known, label]
                fractions = any(isinstance(each, float) and each % 1 for each in known)
                if len(known) > (2 if fractions else MAX_CLASSES):
                    cause = f"{value!r} is not like a class; for amounts, use --task regression"
                    raise BadRow(cause, (values == value).arg_true()[0])
            found[value] = label
        return np.array([found[value] for value in values])


def _label(value: str | float, known: list[Label]) -> Label:
    if isinstance(value, float):
        return value if value % 1 or abs(value) > 2**53 else int(value)
    if known and isinstance(known[0], bool):
        return {"true": True, "false": False}.get(value, value)
    return value


def _column(name: str, found: Review[Head]) -> Term:
    values, notation = found.batches.rows[name], found.notations[name]
    if notation.kind == "text":
        levels = values.cast(pl.String).fill_null(ABSENT).unique(maintain_order=True)[:2].to_list()
        lenient = any_spelling(found.survey.tallies.get(name, Tally()), found.chosen.keep_spellings)
        return Levels(name, levels, [0.0] * (len(levels) - 1), [], notation, lenient)
    if notation.kind == "sparse":
        return Pairs(values.name, [1])
    origin = values.drop_nulls()[0] // 1 if notation.kind == "date" else 0.0
    return Numbers(values.name, notation, values.cast(pl.Float64).drop_nulls()[0], origin=origin)
