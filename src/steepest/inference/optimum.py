"""What inference needs to know of a fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from steepest.inference.noise import sample_size
from steepest.inference.observations import Census, Observer
from steepest.rows.base import Rows, drawn
from steepest.rows.block import Block, join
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
        return join(self.rows.total(partial(_drawn_with_weight, share)))

    @cached_property
    def census(self) -> Census:
        found = Census(self.rows.n_rows, self.rows.n_rows)
        if self.sample.weight is not None or self.observer.class_weights is not None:
            found = self.rows.total(partial(Census.of, self.observer)) or found
        return found + self.earlier if self.earlier else found

    @property
    def clustered(self) -> bool:
        return self.sample.cluster is not None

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


def _drawn_with_weight(share: float, block: Block) -> list[Block]:
    if block.weight is None or block.weight.all():
        return [block] if share == 1 else drawn(share, block)
    present = np.flatnonzero(block.weight)
    step = max(int(len(present) / (share * len(block))), 1)
    jitter = np.random.default_rng(block.start).integers(step, size=len(present) // step)
    return [block[present[np.arange(len(jitter)) * step + jitter]]] if len(jitter) else []
