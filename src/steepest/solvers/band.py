"""Portnoy and Koenker's preprocessing (1997), for a kinked loss on a tall table.

The fit to a sample tells on which side of its kink nearly every row will end up. There a row's loss
is linear, so all such rows merge into one, and only a band of rows near their kinks is brought into
memory. If every merged row does keep its side, the fit to the band is the fit to the table.
"""

import math
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from steepest.objective.families import Family
from steepest.objective.standardizer import Standardizer
from steepest.passes.gradients import score_changes
from steepest.passes.objective import Objective
from steepest.rows.block import Block, join
from steepest.rows.standardized import Folding, standardized_gram, standardized_times
from steepest.rows.threads import add
from steepest.solvers.hinges import TableHinges, kinked_rows
from steepest.types import Array

# The band reaches this many standard errors of the sample's fit to either side.
_REACH = 4.5
# A sample has (this·rows·√weights)^⅔ rows, which makes it about half as large as the band.
_SAMPLE = 1.0
# The sample's optimum is about weights/rows above the table's. It is solved to this share of that.
_SAMPLE_TOL = 0.05
# If more than this share of the band's number changed sides, the sample has misled.
_FEW_WRONG = 0.1
_MOST_REPAIRS = 3
# Directions that the sample misses get this variance, so rows that have them stay in the band.
_UNSEEN = 1e-9


class RowSolution(NamedTuple):
    theta: Array
    numbers: Array
    """Of the rows that were not merged. The others' α is the derivative of their loss."""
    alpha: Array


def solve_kinked(objective: Objective, label: int, theta: Array, tol: float) -> RowSolution:
    """The optimum of one output, from the weights θ."""
    size = sample_size(objective)
    while _is_worth_it(objective, size):
        if found := _by_band(objective, label, theta, tol, size):
            return found
        size *= 2
    numbers, blocks = objective.total(_with_weight)
    hinges = TableHinges(objective, label, join(blocks), objective.weight, np.zeros(len(theta) + 1))
    theta, alpha = hinges.solve(theta, tol)
    return RowSolution(theta, np.concatenate(numbers), alpha)


def sample_size(objective: Objective) -> int:
    return round((_SAMPLE * objective.rows.n_rows * objective.shape[1] ** 0.5) ** (2 / 3))


def share_in_memory(objective: Objective) -> float:
    """About how much of the table a fit brings into memory."""
    size = sample_size(objective)
    return _band_share(objective, size, 0.5) if _is_worth_it(objective, size) else 1.0


def _band_share(objective: Objective, size: int, spread: float) -> float:
    """A score's standard error, as a share of the rows, is the spread of α times √leverage."""
    return 2 * _REACH * spread * math.sqrt(objective.shape[1] / size)


def _is_worth_it(objective: Objective, size: int) -> bool:
    return size / objective.rows.n_rows + _band_share(objective, size, 0.5) < 0.6


def _by_band(
    objective: Objective, label: int, theta: Array, tol: float, size: int
) -> RowSolution | None:
    """None if a sample of that size does not tell the sides well enough."""
    frame, width = objective.coordinates.frame, len(theta)
    sample = join(objective.rows.sample(size).total(_with_weight)[1])
    if len(sample) < width:
        return None
    weight = sample.total_weight()
    hinges = TableHinges(objective, label, sample, weight, np.zeros(width + 1))
    theta, alpha = hinges.solve(theta, _SAMPLE_TOL * width / size, rough=True)
    gram = standardized_gram(frame, sample) / weight + _UNSEEN * np.eye(width)
    values, vectors = np.linalg.eigh(gram)
    band = _Band(objective.family, frame, label, theta, vectors / np.sqrt(np.abs(values)))
    relative = 1 if sample.weight is None else sample.weight / sample.weight.mean()
    spread = math.sqrt(max(np.mean((relative * alpha) ** 2), width / size))
    share = min(_band_share(objective, len(sample), spread), 1)
    reach = float(np.quantile(np.abs(band.distances(sample)[0]), share))

    wrong = np.zeros(0, np.intp)
    for _ in range(_MOST_REPAIRS):
        listed, blocks, merged = objective.total(partial(band.split, reach, wrong))
        numbers = np.concatenate(listed)
        hinges = TableHinges(
            objective, label, join(blocks), objective.weight, merged / objective.weight
        )
        theta, alpha = hinges.solve(band.theta, tol)
        crossed = np.concatenate(objective.total(partial(band.crossed, theta)))
        crossed = crossed[~np.isin(crossed, numbers)]
        if not len(crossed):
            return RowSolution(theta, numbers, alpha)
        if len(crossed) > _FEW_WRONG * len(numbers):
            break
        wrong, reach = np.append(wrong, crossed), 1.25 * reach
    return None


@dataclass(frozen=True)
class _Band:
    """The rows near their kinks at θ, in standard errors: ‖row·root‖ is the size of one."""

    family: Family
    frame: Standardizer
    label: int
    theta: Array
    root: Array

    def distances(self, part: Block) -> tuple[Array, ...]:
        """From each row's kink, in standard errors and as a residual; and the row's derivative."""
        kinked = kinked_rows(self.family, self.frame, self.label, part)
        image = standardized_times(self.frame, part, np.column_stack([self.theta, self.root]))
        residual, whitened = image[:, 0] - kinked[0], image[:, 1:]
        distance = residual / np.sqrt(np.einsum("ij,ij->i", whitened, whitened))
        return distance, residual, np.where(residual > 0, kinked[2], kinked[1])

    def split(self, reach: float, also: Array, block: Block) -> tuple[list, list, Array]:
        """The numbers and the rows of the band, and the others' loss as a line in [θ, 1]."""
        parts = block.parts(2 * len(self.theta))
        return reduce(add, (self._split(reach, also, part) for part in parts))

    def crossed(self, theta: Array, block: Block) -> list[Array]:
        """The numbers of the rows that are on another side of their kinks at these weights."""
        folding = Folding(self.frame, block.X.sparse)
        target = kinked_rows(self.family, self.frame, self.label, block)[0]
        before, after = (
            score_changes(folding, folding.fold(each[None]), block)[:, 0] > target
            for each in (self.theta, theta)
        )
        crossed = (
            before != after if block.weight is None else (before != after) & (block.weight > 0)
        )
        return [block.start + np.flatnonzero(crossed)]

    def _split(self, reach: float, also: Array, part: Block) -> tuple[list, list, Array]:
        distance, residual, derivative = self.distances(part)
        near = ~(np.abs(distance) > reach)
        near[also[(part.start <= also) & (also < part.start + len(part))] - part.start] = True
        weight = 1 if part.weight is None else part.weight
        beta, kept = np.where(near, 0, weight * derivative), np.flatnonzero(near & (weight > 0))
        folding = Folding(self.frame, part.X.sparse)
        sums = part.X.shifted(folding.shift).transposed_times(beta[:, None])
        gradient = folding.unfold(np.append(beta.sum(), sums)[None])[0]
        level = np.dot(beta, residual) - gradient @ self.theta
        return [part.start + kept], [part[kept]], np.append(gradient, level)


def _with_weight(block: Block) -> tuple[list[Array], list[Block]]:
    if block.weight is None or block.weight.all():
        return [block.start + np.arange(len(block))], [block]
    kept = np.flatnonzero(block.weight)
    return [block.start + kept], [block[kept]]
