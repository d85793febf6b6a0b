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

from steepest.model import file as modelfile
from steepest.rows.block import Block
from steepest.rows.storage import Columns
from steepest.settings import Descent, Epochs, Settings
from steepest.streams.row import BadRow
from steepest.streams.stream import Stream
from steepest.tables.arrivals import Skip
from steepest.tables.columns.identifiers import named_like_id
from steepest.tables.columns.notation import NUMBER
from steepest.tables.columns.review import Review, left_out_notes
from steepest.tables.columns.selection import Selection
from steepest.tables.columns.survey import Tally
from steepest.tables.columns.target import Label, Target
from steepest.tables.description import Table
from steepest.tables.formats.sheet import LINE, Sheet
from steepest.tables.limits import MAX_CLASSES
from steepest.tables.model import TableModel
from steepest.tables.options import Options
from steepest.tables.screening import Head, Screen, reviewed
from steepest.tables.terms.columns import ABSENT, Column, Levels, Numbers, Pairs, any_spelling
from steepest.tables.terms.encoding import Encoding
from steepest.types import Array

# Each level is a column that every row pays for. Those beyond count as the average level.
MOST_LEVELS = 1000
# In fewer rows, values that are all different do not show a column to be an id.
_ROWS_FOR_IDS = 100
# Looking for new levels starts again after each, so it looks only this far.
_ROWS_AHEAD = 1024


class Learner:
    """A stream and its table, whose columns grow with the levels seen unless a fit fixed them."""

    def __init__(self, stream: Stream, table: Table, screen: Screen, described: bool) -> None:
        self.stream, self.table, self._screen, self._described = stream, table, screen, described
        self._grows = described and not stream.layout.required
        shares = zip(table.target.classes, table.target.prior or (), strict=False)
        self._counts = Counter({label: share * stream.n_rows for label, share in shares})
        self.unseen = Counter[str]()
        """For each column, the rows that held a level which the model cannot take on."""
        self.notes: list[str] = []
        """What was made of the first rows."""

    @classmethod
    def start(cls, sheet: Sheet, head: pl.DataFrame, options: Options) -> Self:
        """From nothing. The first rows show what kind each column is."""
        chosen = Selection.of(sheet, options)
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
                name: getattr(model, name) for name in ("l1", "l2") if objective[name] == "cv"
            }
            settings = Descent(**objective | chosen)
            model = replace(model, settings=settings)
        target = table.target
        sources = table.sources(sheet, options.target)
        sources[target.name] = table.target_source(sheet, options.target)
        known = table.notations | {target.name: target.notation}
        if table.weight:
            sources[table.weight], known[table.weight] = table.weight, NUMBER
        sources = dict(zip(sources, sheet.find(sources.values()), strict=True))
        screen = Screen(sheet, options, sources, known)
        return cls(Stream(settings, model), table, screen, described=saved[1] is not None)

    def learn(self, batch: pl.DataFrame, skip: Skip) -> list[str]:
        """Learn the rows that are sound, and return the drift alarm if they set it off."""
        table, alarms = self.table, []
        needed = dict.fromkeys(self._screen.sources, True) | {
            column.name: isinstance(column, Numbers) and not column.flagged
            for column in table.encoding.columns
        }
        rows = self._screen.sound(batch, needed, table.weight, skip)
        if table.weight:
            rows = rows.filter(pl.col(table.weight) > 0)
        while rows.height:
            part = self._without_news(rows)
            try:
                alarms.append(self._learn_part(part))
            except BadRow as error:
                if error.row:
                    alarms.append(self._learn_part(part.head(error.row)))
                part = part.head(error.row + 1)
                skip(f"{self._screen.sheet.place(part[LINE][-1])}: {error.cause}")
            rows = rows.slice(part.height)
        return list(filter(None, alarms))

    def fitted(self) -> TableModel:
        """The model as it stands."""
        model, table = self.stream.model, self.table
        means, columns = model.frame.x_mean, []
        for column in table.encoding.columns:
            usual = means[table.encoding.spans[column.name]].tolist()
            if self._grows and isinstance(column, Numbers):
                column = with_fields(column, fill=usual[0] + column.origin)
            elif self._grows and isinstance(column, Levels):
                column = with_fields(column, shares=usual)
            columns.append(column)
        classes = [] if model.classes is None else model.classes.tolist()
        total = self._counts.total()
        prior = [self._counts[label] / (total or 1) for label in classes] or [model.frame.y_mean]
        target = with_fields(table.target, classes=classes, prior=prior)
        encoding = Encoding(columns, table.encoding.sparse)
        return TableModel(model, with_fields(table, target=target, encoding=encoding, account=None))

    def save(self, path: str | os.PathLike[str]) -> None:
        """A model that came from an estimator is saved as one."""
        table = msgspec.to_builtins(self.fitted().table) if self._described else None
        modelfile.write(path, self.stream.model, table)

    def _without_news(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Take on the first row's new levels, and return the rows up to the next that has any.

        A level so joins at its own row, and how rows were batched does not matter.
        """
        columns = self.table.encoding.columns
        if self._grows and any(map(_has_room, columns)):
            rows = rows.head(_ROWS_AHEAD)
            grown = [_grown(c, rows[c.name].head(1)) if _has_room(c) else c for c in columns]
            if grown != columns:
                self.table.encoding = Encoding(grown, self.table.encoding.sparse)
            news = [column.unseen(rows[column.name]) for column in grown if _has_room(column)]
            rows = rows.head(next(iter(np.flatnonzero(np.any(news, axis=0)).tolist()), rows.height))
        if self._grows and self.stream.layout.width != len(self.table.encoding.features):
            self.stream.take_columns(tuple(self.table.encoding.features))
        return next(Encoding(self.table.encoding.columns, False).parts(rows))

    def _learn_part(self, part: pl.DataFrame) -> str | None:
        table, encoding = self.table, self.table.encoding
        X = encoding.matrix(part)
        X = np.array(
            X if isinstance(X, Columns | np.ndarray) else X.toarray(), np.float64, order="C"
        )
        unseen = {column.name: column.unseen(part[column.name]) for column in encoding.columns}
        for column in encoding.columns:
            if isinstance(column, Levels):
                X[unseen[column.name], encoding.spans[column.name]] = column.shares
        values = part[table.target.name]
        y = self._labels(values) if self.stream.settings.classifies else values.to_numpy()
        weight = part[table.weight].to_numpy() if table.weight else None
        alarm = self.stream.learn(Block(X, y, weight))
        self.unseen += {name: int(rows.sum()) for name, rows in unseen.items()}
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


def _column(name: str, found: Review[Head]) -> Column:
    values, notation = found.batches.rows[name], found.notations[name]
    if notation.kind == "text":
        levels = values.cast(pl.String).fill_null(ABSENT).unique(maintain_order=True)[:2].to_list()
        lenient = any_spelling(found.survey.tallies.get(name, Tally()), found.chosen)
        return Levels(name, levels, [0.0] * (len(levels) - 1), [], notation, lenient)
    if notation.kind == "sparse":
        return Pairs(values.name, [1])
    origin = values.drop_nulls()[0] // 1 if notation.kind == "date" else 0.0
    return Numbers(values.name, notation, 0.0, origin=origin)


def _has_room(column: Column) -> bool:
    return isinstance(column, Pairs) or (
        isinstance(column, Levels) and len(column.levels) < MOST_LEVELS
    )


def _grown(column: Column, first: pl.Series) -> Column:
    """The column, with what its first value holds that it has not seen."""
    if not column.unseen(first)[0]:
        return column
    if isinstance(column, Levels):
        levels, shares = [*column.levels, first[0] or ABSENT], [*column.shares, 0.0]
        return with_fields(column, levels=levels, shares=shares)
    assert isinstance(column, Pairs)
    return Pairs(column.name, sorted({*column.indexes, *first[0].struct.field("index")}))
