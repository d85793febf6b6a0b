"""The columns that are added to each row's score as they stand, with no coefficient."""

import msgspec
import numpy as np
import polars as pl

from steepest.tables.columns.notation import NUMBER, Notation
from steepest.tables.formats.sheet import place_of
from steepest.tables.formulas.expressions import Undefined
from steepest.types import Array


class Offset(msgspec.Struct, frozen=True, omit_defaults=True):
    """The logarithm of one column plus another. Either or both may be absent."""

    exposure: str | None = None
    added: str | None = None

    @property
    def notations(self) -> dict[str, Notation]:
        """The columns that it reads."""
        return {name: NUMBER for name in (self.exposure, self.added) if name is not None}

    def describe(self) -> str:
        """Return the words that go on from those for the loss."""
        roles = ("exposure", self.exposure), ("offset", self.added)
        return "".join(f", {role} {name!r}" for role, name in roles if name is not None)

    def values(self, batch: pl.DataFrame) -> Array | None:
        """Return each row's offset, or None if there is none."""
        total = None
        if self.exposure is not None:
            exposure = batch[self.exposure].cast(pl.Float64).to_numpy()
            require(batch, self.exposure, exposure > 0, "an exposure must be above 0")
            total = np.log(exposure)
        if self.added is not None:
            added = batch[self.added].cast(pl.Float64).to_numpy()
            require(batch, self.added, np.isfinite(added), "an offset must be a number")
            total = added if total is None else total + added
        return total


def require(batch: pl.DataFrame, name: str, sound: Array, rule: str) -> None:
    """Raise at the first row in which a column is not sound."""
    if not sound.all():
        row = int(sound.argmin())
        value = "missing" if (cell := batch[name][row]) is None else f"{cell:.10g}"
        raise Undefined(f"{rule}, but {name!r} is {value}", row, place_of(batch, row))
