"""A batch of typed columns as a matrix: a pure function of the batch."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Self

import msgspec
import numpy as np
import polars as pl

from steepest.data.frames import Columns
from steepest.tables import columns
from steepest.tables.columns import Column, Entries, Pairs
from steepest.tables.formats.sheet import rows_per_batch
from steepest.tables.notation import Notation
from steepest.tables.survey import Survey
from steepest.types import Array, Matrix

# Sparse rows pay once three values in four are zero ...
SPARSE_BELOW = 0.25
# ... unless the table is so small that loading the sparse kernels takes longer than a dense fit.
SMALL_WIDTH, SMALL_SIZE = 1000, 2**22


class Encoding(msgspec.Struct, frozen=True, dict=True):
    """The columns of a model, in the order of its coefficients."""

    columns: list[Column]
    sparse: bool

    @classmethod
    def learn(cls, notations: Mapping[str, Notation], survey: Survey) -> Self:
        """Learn the given columns from the rows of a survey."""
        learned = [columns.learn(name, notation, survey) for name, notation in notations.items()]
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
        """Return the batch's numbers. Dense columns without gaps are views, not copies."""
        parts = []
        for column, span in zip(self.columns, self.spans.values(), strict=True):
            shape = batch.height, span.stop - span.start
            parts.append((column.encode(batch[column.name]), shape))
        if not self.sparse:
            return Columns([array for part in parts for array in _dense(*part)])
        from scipy.sparse import hstack

        return hstack([_sparse(*part) for part in parts], format="csr")


def _dense(part: list[Array] | Entries, shape: tuple[int, int]) -> list[Array]:
    if isinstance(part, list):
        return part
    transposed = np.zeros(shape[::-1])
    transposed[part.columns, part.rows] = part.values
    return list(transposed)


def _sparse(part: list[Array] | Entries, shape: tuple[int, int]) -> Matrix:
    from scipy.sparse import csr_matrix

    if isinstance(part, list):
        return csr_matrix(np.column_stack(part))
    return csr_matrix((part.values, (part.rows, part.columns)), shape)
