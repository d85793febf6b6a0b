"""What a model file says of the table that the model was fitted on."""

from collections.abc import Iterator
from typing import Literal, Self

import msgspec
import polars as pl

from steepest.model.fitted import Model
from steepest.objective.families import Family
from steepest.rows.block import Block
from steepest.scoring.curves import Curves
from steepest.tables import names
from steepest.tables.clustering import cluster_numbers
from steepest.tables.columns.notation import NUMBER, TEXT, Notation
from steepest.tables.columns.offset import Offset, require
from steepest.tables.columns.reader import Reader
from steepest.tables.columns.target import Target, computed, labelled, name_target
from steepest.tables.decision import Decision
from steepest.tables.formats.sheet import Sheet
from steepest.tables.formulas.expressions import columns_of
from steepest.tables.scores import Judge, Scores
from steepest.tables.terms.bags import Pairs
from steepest.tables.terms.encoding import Encoding, Term
from steepest.tables.terms.numbers import Numbers
from steepest.types import Array

UNNAMED_TARGET = "the target"


class Validation(msgspec.Struct, frozen=True):
    """How the held-out score was made."""

    split: Literal["random", "latest", "groups"]
    by: str | None
    """The column of dates or of groups."""
    folds: int
    description: str
    spread: dict[str, float]
    """The standard deviation of each score from fold to fold."""


class Account(msgspec.Struct, frozen=True):
    """How a fit went: what was read and left out, what deserves a note, and the scores."""

    read: list[str]
    left_out: dict[str, str]
    notes: list[str]
    train: Scores
    test: Scores | None
    held_out: bool
    """The test rows were held out of the source, not read from a file of their own."""
    validation: Validation | None = None
    findings: list[str] = []
    """What is wrong with the model, as opposed to the table or the solver."""
    curves: Curves | None = None
    """Of the rows of `test`, or else of `train`."""

    def __post_init__(self) -> None:
        if any(scores and not scores.baseline for scores in (self.train, self.test)):
            raise ValueError("the scores need a baseline")


class Table(msgspec.Struct):
    """The columns that a model takes, and the one that it predicts."""

    target: Target
    encoding: Encoding
    weight: str | None = None
    positions: list[str] = []
    """All columns in order, if training had no names for them. They then match by position."""
    account: Account | None = None
    decision: Decision = Decision()
    baseline: float | None = None
    """The intercept of the model without columns, where the target's `prior` does not give it."""
    offset: Offset = Offset()

    def __post_init__(self) -> None:
        classes, positive = len(self.target.classes), self.decision.positive
        if self.decision != Decision() and not (positive or 0) < classes:
            raise ValueError("the positive class must be one of the classes")

    @classmethod
    def assumed(cls, model: Model, sparse: bool = False) -> Self:
        """The table of a model that an estimator saved: numbers, or `sparse` LIBSVM pairs."""
        if model.has_offset:
            raise ValueError(
                "This model was fitted by an estimator with an offset, for which it knows no "
                "column. Use the model in Python, by steepest.load."
            )
        if model.classes is not None and model.classes.dtype.kind in "SmM":
            raise ValueError(
                f"This model's labels are of the type {model.classes.dtype}, but a table's are "
                "text, numbers or true and false. Use the model in Python, by steepest.load."
            )
        means = model.frame.x_mean.tolist()
        features = names.tidy(model.names or ()) or [f"column{j + 1}" for j in range(len(means))]
        columns: list[Term] = [Pairs("features", list(range(1, len(means) + 1)))]
        if not sparse:
            columns = [Numbers(name, NUMBER, x) for name, x in zip(features, means, strict=True)]
        classes = [] if model.classes is None else model.classes.tolist()
        notation = TEXT if classes and isinstance(classes[0], str | bool) else NUMBER
        positions = [] if model.names or sparse else [*features, UNNAMED_TARGET]
        target = Target(UNNAMED_TARGET, notation, classes, None)
        return cls(target, Encoding(columns, sparse), None, positions)

    @property
    def notations(self) -> dict[str, Notation]:
        """The columns that a prediction reads, and how training saw them written."""
        return self.offset.notations | self.encoding.notations

    def sources(self, sheet: Sheet, target: str | None = None) -> dict[str, str]:
        """Return the name in `sheet` of each feature. `target` says where its target is, if any."""
        wanted = {name: name for name in self.notations}
        if not self.positions or (sheet.has_header and wanted.keys() <= set(sheet.columns)):
            return wanted
        own = [name for name in self.positions if name != self.target.name]
        theirs = [name for name in sheet.columns if name not in sheet.margins]
        if len(theirs) == len(own) + 1:
            place = self.positions.index(self.target.name)
            theirs.remove(name_target(sheet, target) if target else theirs[place])
        if len(theirs) != len(own):
            raise ValueError(
                f"{sheet.name} has {names.counted(len(theirs), 'column')}. This model's columns "
                f"have no names, so it needs {len(own)} in the order of training, or those and "
                "the target."
            )
        return {name: source for name, source in zip(own, theirs, strict=True) if name in wanted}

    def target_source(self, sheet: Sheet, asked: str | None) -> str:
        """Return the name in `sheet` of the target."""
        if asked or not (self.positions or self.target.name == UNNAMED_TARGET):
            return name_target(sheet, asked or self.target.name)
        if self.positions and self.target.name != UNNAMED_TARGET:
            columns = [name for name in sheet.columns if name not in sheet.margins]
            if len(columns) == len(self.positions):
                return columns[self.positions.index(self.target.name)]
        others = set(sheet.columns) - {*sheet.find(self.sources(sheet).values()), *sheet.margins}
        return name_target(sheet, others.pop() if len(others) == 1 else None)

    def labelled_columns(
        self, sheet: Sheet, target: str | None = None
    ) -> tuple[dict[str, str], dict[str, Notation]]:
        """Return the name in `sheet` of each column that rows with a target need, and the kinds."""
        wanted, known = self.sources(sheet, target), self.notations
        if self.target.of:
            return wanted | {name: name for name in columns_of(self.target.of)}, known
        name = self.target.name
        return wanted | {name: self.target_source(sheet, target)}, known | {
            name: self.target.notation
        }

    def labelled_rows(self, reader: Reader, target: str | None = None) -> Iterator[pl.DataFrame]:
        """Yield the typed rows that have a target, with training's weight column if it is there."""
        sheet, name = reader.sheet, self.target.name
        wanted, known = self.labelled_columns(sheet, target)
        if weight := self.weight if self.weight in sheet.columns else None:
            wanted[weight], known[weight] = weight, NUMBER
        batches = reader.located(reader.batches(wanted, known, strict=wanted))
        return labelled((computed(b, name, self.target.of) for b in batches), reader, name, weight)

    def judge(self, model: Model) -> Judge:
        """Return what scores the predictions of a model of this table."""
        return Judge(model.settings.family, self.target, self.decision, self.baseline)

    def outcomes(self, batch: pl.DataFrame, family: Family) -> tuple[Array, Array | None]:
        """Return the y of labelled rows, and their weights if they have any."""
        y, rule = self.target.modelled(batch), f"the loss {family.name!r} needs a target that is"
        require(batch, self.target.name, family.admits(y), f"{rule} {family.target_range}")
        return y, batch[self.weight].to_numpy() if self.weight in batch.columns else None

    def block(self, batch: pl.DataFrame, family: Family, start: int = 0) -> Block:
        """Return labelled rows as numbers."""
        X, offset = self.encoding.matrix(batch), self.offset.values(batch)
        return Block(
            X, *self.outcomes(batch, family), start, offset=offset, cluster=cluster_numbers(batch)
        )
