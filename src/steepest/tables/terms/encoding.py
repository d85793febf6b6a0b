"""A batch of typed columns as a matrix: a pure function of the batch."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import Self

import msgspec
import numpy as np
import polars as pl

from steepest.rows.storage import Columns
from steepest.tables.columns.notation import Notation
from steepest.tables.columns.selection import Selection
from steepest.tables.columns.survey import Survey
from steepest.tables.formats.sheet import rows_per_batch
from steepest.tables.terms import columns
from steepest.tables.terms.columns import Column, Entries, Pairs
from steepest.types import Array, Matrix

# Sparse rows pay once three values in four are zero ...
SPARSE_BELOW = 0.25
# ... unless the table is so small that loading the sparse kernels takes longer than a dense fit.
SMALL_WIDTH, SMALL_SIZE = 1000, 2**22
# Beyond this many columns, a batch's are so short that handling each costs more than copying it.
MOST_VIEWS = 100


class Encoding(msgspec.Struct, frozen=True, dict=True):
    """The columns of a model, in the order of its coefficients."""

    columns: list[Column]
    sparse: bool

    @classmethod
    def learn(cls, notations: Mapping[str, Notation], survey: Survey, chosen: Selection) -> Self:
        """Learn the given columns from the rows of a survey."""
        learned = [
            columns.learn(name, notation, survey, chosen) for name, notation in notations.items()
        ]
        widths = [len(column.features) for column in learned]
        used = [column for column, width in zip(learned, widths, strict=True) if width]
        values = sum(
            survey.tallies[column.name].count if isinstance(column, Pairs) else survey.rows
            for column in used
        )
        size = survey.rows * sum(widths)
        small = sum(widths) <= SMALL_WIDTH and size <= SMALL_SIZE
        return cls(used, values < SPARSE_BELOW * size and not small)

    @cached_property
    def features(self) -> list[str]:
        """A name for each column of the matrix."""
        return [feature for column in self.columns for feature in column.features]

    @cached_property
    def spans(self) -> dict[str, slice]:
        """The columns of the matrix that each column of the table fills."""
        ends = np.cumsum([0] + [len(column.features) for column in self.columns]).tolist()
        return {column.name: slice(*ends[j : j + 2]) for j, column in enumerate(self.columns)}

    def parts(self, batch: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Cut a batch so that the matrix of each part is small."""
        return batch.iter_slices(rows_per_batch(1 if self.sparse else len(self.features)))

    def matrix(self, batch: pl.DataFrame) -> Matrix:
        """Return the batch's numbers. A few dense columns without gaps are views, not copies."""
        stored = {values.name: values for values in batch}
        parts = [column.encode(stored[column.name]) for column in self.columns]
        spans = self.spans.values()
        if self.sparse:
            from scipy.sparse import csr_matrix

            entries = zip(*map(_entries, parts, spans), strict=True)
            rows, columns, values = map(np.concatenate, entries)
            return csr_matrix((values, (rows, columns)), (batch.height, len(self.features)))
        arrays = (_dense(part, span, batch.height) for part, span in zip(parts, spans, strict=True))
        views = Columns(list(chain.from_iterable(arrays)))
        return views if len(self.features) <= MOST_VIEWS else np.asarray(views)


def _dense(part: list[Array] | Entries, span: slice, height: int) -> list[Array]:
    if isinstance(part, list):
        return part
    transposed = np.zeros((span.stop - span.start, height))
    transposed[part.columns, part.rows] = part.values
    return list(transposed)


def _entries(part: list[Array] | Entries, span: slice) -> Entries:
    """The values of one column of the table, at their places in the whole matrix."""
    if isinstance(part, list):
        transposed = np.array(part)
        columns, rows = transposed.nonzero()
        part = Entries(rows, columns, transposed[columns, rows])
    return part._replace(columns=part.columns + span.start)
