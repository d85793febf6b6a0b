"""A batch of typed columns as a matrix: a pure function of the batch."""

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TypeAlias

import msgspec
import numpy as np
import polars as pl

from steepest.fitting.problem import Category
from steepest.rows.storage import Columns, side_by_side
from steepest.tables.columns.notation import Notation
from steepest.tables.formats.sheet import rows_per_batch
from steepest.tables.formulas.expressions import Call
from steepest.tables.terms.bags import Pairs
from steepest.tables.terms.base import dense
from steepest.tables.terms.interactions import Factor, Interaction
from steepest.tables.terms.levels import Levels
from steepest.types import Array, Matrix

Term: TypeAlias = Factor | Interaction | Pairs

# Beyond this many columns, a batch's are so short that handling each costs more than copying it.
MOST_VIEWS = 100


class Encoding(msgspec.Struct, frozen=True, dict=True, omit_defaults=True):
    """The terms of a model, in the order of its coefficients."""

    terms: list[Term] = msgspec.field(name="columns")
    sparse: bool
    """Levels stay codes, and no zero is written out."""
    arguments: dict[str, Notation] = {}
    """The columns that are read inside a function."""

    def __post_init__(self) -> None:
        if len({term.name for term in self.terms}) < len(self.terms):
            raise ValueError("two terms have one name")
        for each in self.factors:
            kinds = [self.notations[name].kind for name in each.sources if name in self.notations]
            if not kinds or len(kinds) < len(each.sources) or not each.takes(set(kinds)):
                raise ValueError(f"the columns of {each.name!r} are not of the kind that it needs")

    @cached_property
    def features(self) -> list[str]:
        """A name for each column of the matrix."""
        return [feature for term in self.terms for feature in term.features]

    @cached_property
    def spans(self) -> dict[str, slice]:
        """The columns of the matrix that each term fills."""
        ends = pairwise(accumulate((term.width for term in self.terms), initial=0))
        return {term.name: slice(*each) for term, each in zip(self.terms, ends, strict=True)}

    @property
    def categories(self) -> tuple[Category, ...]:
        """The terms whose columns are the levels of one category."""
        levels = (term for term in self.terms if isinstance(term, Levels))
        return tuple(Category(term.name, self.spans[term.name], term.absorbed) for term in levels)

    def averaging(self, columns: Array) -> "Encoding":
        """With only the columns of the mask in the average that an unseen level gets."""
        terms = [
            term.averaging(columns[self.spans[term.name]]) if isinstance(term, Levels) else term
            for term in self.terms
        ]
        return msgspec.structs.replace(self, terms=terms)

    @property
    def factors(self) -> Iterator[Factor | Pairs]:
        """The terms, with each interaction taken apart."""
        for term in self.terms:
            yield from term.factors if isinstance(term, Interaction) else [term]

    @cached_property
    def notations(self) -> dict[str, Notation]:
        """The columns of the table that the terms read, and how training saw them written."""
        plain = (each for each in self.factors if not isinstance(each.expression, Call))
        return {str(each.expression): each.notation for each in plain} | self.arguments

    def parts(self, batch: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Cut a batch so that the matrix of each part is small."""
        return batch.iter_slices(rows_per_batch(self._values_in_a_row))

    def matrix(self, batch: pl.DataFrame) -> Matrix:
        """Return the batch's numbers. A few dense columns without gaps are views, not copies."""
        stored = {values.name: values for values in batch}
        parts = [part for term in self.terms for part in term.encode(stored)]
        if self.sparse:
            return side_by_side(parts)
        views = Columns([column for part in parts for column in dense(part).T])
        return views if views.shape[1] <= MOST_VIEWS else np.asarray(views)

    def averaged(self, batch: pl.DataFrame) -> Iterator[Array]:
        """Yield the batch's numbers a few rows at a time, with unseen levels as the average."""
        for rows in batch.iter_slices(rows_per_batch(len(self.features))):
            yield np.hstack([term.averaged(rows) for term in self.terms])

    def unseen_effects(
        self, batch: pl.DataFrame, coef: Array
    ) -> Iterator[tuple[Term, Array, Array]]:
        """Yield each term that meets the unseen, in which rows, and what their scores then lack."""
        stored = {values.name: values for values in batch}
        for term in self.terms:
            if (rows := term.unseen(stored)).any():
                yield (
                    term,
                    rows,
                    term.unseen_effect(batch.filter(rows), coef[:, self.spans[term.name]].T),
                )

    @cached_property
    def _values_in_a_row(self) -> int:
        return sum(term.stored if self.sparse else term.width for term in self.terms)
