"""What all terms have in common. Each is learned from the training rows, and saved."""

from typing import Any, ClassVar, TypeAlias

import msgspec
import numpy as np

from steepest.rows.storage import Codes
from steepest.tables.formulas.expressions import Call, Expression, columns_of
from steepest.types import Array

Typed: TypeAlias = Any
"""A batch's typed columns by name: a frame, or a dict of its columns."""

Part: TypeAlias = Array | Codes | Any
"""One column, some indicators, or a SciPy sparse matrix."""


class Base(
    msgspec.Struct, frozen=True, dict=True, tag=str.lower, tag_field="kind", omit_defaults=True
):
    UNSEEN: ClassVar[str]
    """What becomes of the rows that `unseen` marks."""

    name: str

    @property
    def features(self) -> list[str]:
        """A name for each of its columns in the matrix."""
        raise NotImplementedError

    @property
    def width(self) -> int:
        return len(self.features)

    @property
    def stored(self) -> int:
        """About how many values a row has where no zero is written out."""
        return self.width

    @property
    def expression(self) -> Expression:
        """What it is a function of: the column of its name, unless it has an `of`."""
        of: str | Call | None = getattr(self, "of", None)
        return self.name if of is None else of

    @property
    def sources(self) -> list[str]:
        """The columns of the table that it reads."""
        return columns_of(self.expression)

    @property
    def references(self) -> list[str]:
        """The levels that its coefficients are compared with, such as `arm=control`."""
        return []

    def takes(self, kinds: set[str]) -> bool:
        """Whether its sources can be columns of these kinds."""
        return kinds <= {"number", "date"}

    def encode(self, batch: Typed) -> list[Part]:
        """Return its columns. A row with an unseen level gets zeros; see `averaged`."""
        raise NotImplementedError

    def averaged(self, batch: Typed) -> Array:
        """Return its columns as one array, in which an unseen level is the average level."""
        return np.hstack([dense(part) for part in self.encode(batch)])

    def unseen(self, batch: Typed) -> Array:
        """Say which rows hold something that training did not prepare for."""
        raise NotImplementedError

    def unseen_effect(self, batch: Typed, coef: Array) -> Array:
        """Return what `encode` leaves out of such rows' scores. `coef` is columns × outputs."""
        return np.zeros(coef.shape[1])

    def describe(self, brief: bool = False) -> str:
        """Say what is done; if `brief`, in words that suit others of its kind."""
        raise NotImplementedError


def dense(part: Part) -> Array:
    """Return a part as rows × columns, each column in one piece."""
    if not isinstance(part, Codes):
        return part[:, None] if isinstance(part, np.ndarray) else part.toarray("F")
    transposed = np.zeros((part.width + 1, len(part.codes)))
    transposed[part.codes, np.arange(len(part.codes))] = 1
    return transposed[1:].T
