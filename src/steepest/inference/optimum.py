"""What inference needs to know of a fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from steepest.inference.noise import sample_size
from steepest.inference.observations import Census, Observer
from steepest.linalg.factor import MATRIX_LIMIT
from steepest.rows.base import Rows, drawn
from steepest.rows.block import Block, join
from steepest.rows.threads import add
from steepest.types import EPSILON, Array

# Residuals within this many roundings of the terms of a score are no noise.
_ROUNDINGS = 4
NEARLY_EXACT = 1e-6
"""No fit with a larger loss in its frame is exact, however coarse its numbers."""


@dataclass(frozen=True, kw_only=True)
class Optimum:
    rows: Rows
    observer: Observer
    intercept: bool
    loss: float
    """The mean loss, in the frame."""
    null_loss: float
    """The same without any slope."""
    gradient: Array | None = None
    """Of the mean loss, where it may not be zero."""
    names: Sequence[str] | None = None
    earlier: Census | None = None
    """Of rows that the fit has seen besides `rows`, and that are gone."""
    absorbed: int = 0
    """How many further weights were fitted, and partialled out of the rows."""
    nested: int = 0
    """Those of them that clustered errors do not count."""

    @cached_property
    def sample(self) -> Block:
        """Some rows that have weight; all, of a small table."""
        share = min(sample_size(self.rows.n_columns) / self.rows.n_rows, 1)
        return join(
            self.rows.glance(partial(_drawn_with_weight, share)) or self.rows.glance(_first)
        )

    @cached_property
    def specimen(self) -> Block:
        """Rows that show which values all have beside X. A sample is taken only if it has a use."""
        useful = self.observer.family.dispersed and self.rows.n_columns < MATRIX_LIMIT
        return self.sample if useful else self.rows.glance(_first)[0]

    @cached_property
    def census(self) -> Census:
        found: Any = Census(self.rows.n_rows, self.rows.n_rows)
        if self.specimen.weight is not None or self.observer.class_weights is not None:
            found = self.rows.total(partial(Census.of, self.observer))
        return add(found, self.earlier)

    @property
    def clustered(self) -> bool:
        return self.specimen.cluster is not None

    @property
    def exact(self) -> bool:
        return is_exact(self.observer, self.loss)


def is_exact(observer: Observer, loss: float) -> bool:
    """Whether what the fit leaves of a target with a scale of its own is only rounding."""
    family = observer.family
    return family.dispersed and loss < min(rounding(observer) ** (family.degree or 2), NEARLY_EXACT)


def rounding(observer: Observer) -> float:
    """The most that rounding the data and the weights leaves of a residual, in the frame."""
    frame = observer.frame
    sizes = np.abs(observer.theta[0, 1:]) @ (np.abs(frame.x_mean) / frame.x_scale + 1)
    return _ROUNDINGS * EPSILON * math.fsum((1, abs(frame.y_mean) / frame.y_scale, sizes))


def _first(block: Block) -> list[Block]:
    return [block[np.arange(1)]] if len(block) else []


def _drawn_with_weight(share: float, block: Block) -> list[Block]:
    if block.weight is None or block.weight.all():
        return [block] if share == 1 else drawn(share, block)
    present = np.flatnonzero(block.weight)
    if share < 1 and len(present):
        count = min(math.ceil(share * len(block)), len(present))
        jitter = np.random.default_rng(block.start).random(count)
        present = present[((np.arange(count) + jitter) * (len(present) / count)).astype(np.intp)]
    return [block[present]] if len(present) else []
