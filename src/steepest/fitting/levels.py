"""Which categories a fit eliminates, and the levels of those that tell nothing about the slopes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from steepest.fitting.problem import Problem
from steepest.objective.families import Family
from steepest.rows.base import Rows
from steepest.rows.block import Block
from steepest.rows.storage import Arrangement
from steepest.types import Array

# An effect that has no finite optimum is put here, where a mean or the odds are 1e-13 of the usual.
_FAR = 30.0
# Each round is a pass. Real tables need a handful; only a long chain of levels needs more.
_MOST_ROUNDS = 100


@dataclass(frozen=True, eq=False)
class Dropped:
    """Some levels of `apart`. Applied to a block, it takes the weight from their rows."""

    apart: Arrangement
    levels: Array
    """0 for a level that stays. Otherwise its sign, times more for an earlier round."""

    def __bool__(self) -> bool:
        return bool(self.levels.any())

    def __call__(self, block: Block) -> Block:
        if not self:
            return block
        codes, stays = block.X.split(self.apart)[1], np.ones(len(block), bool)
        for start, column in zip(self.apart.starts, codes.T, strict=False):
            stays &= (self.levels[start:] == 0).take(column)
        return block.reweighted(stays)

    @property
    def limits(self) -> Array:
        """For each level, an effect that outweighs those of all levels of later rounds."""
        return _FAR * self.levels


def is_limit(effects: Array) -> Array:
    """Whether each effect is one of those that `Dropped.limits` gives."""
    return (effects % _FAR == 0) & (effects != 0)


def separated(rows: Rows, family: Family, apart: Arrangement, among: Array) -> Dropped:
    """Of the levels in the mask, those whose rows' loss only falls as their effect goes to −∞ or ∞,
    as where all counts are 0 or all labels the same."""

    def signs(sums: Array) -> Array:
        return among * (np.sign(sums[:, 0]) - np.sign(sums[:, 1]))

    return _peeled(rows, apart, partial(_resisting, family), signs)


def singletons(rows: Rows, counted: bool, apart: Arrangement, among: Array) -> Dropped:
    """Of the levels in the mask, those of one row, which their effect fits exactly."""
    return _peeled(rows, apart, partial(_repeats, counted), lambda sums: among & (sums[:, 0] == 1))


def effects_counted(rows: Rows, apart: Arrangement, problem: Problem) -> tuple[int, int]:
    """The rank of an intercept and the indicators, on the rows that have weight; and how much of
    that belongs to absorbed categories which are nested in the clusters."""
    from steepest.kernels.sums import count_components

    parts, clusters = rows.total(partial(_codes_and_clusters, apart))
    codes = np.concatenate(
        [part.T for part in parts],
        axis=1,
        out=np.empty((len(apart.widths), sum(map(len, parts))), np.uint32),
    )
    sizes = (apart.widths + 1).tolist()
    present = [np.count_nonzero(np.bincount(each)) for each in codes]
    # Two categories share a direction for each set of levels that rows connect. Three or more may
    # share further ones, which no quick method finds; the errors are then a little too wide.
    shared = {
        (a, b): count_components(codes[a], codes[b], np.arange(sizes[a] + sizes[b]), sizes[a])
        - (sizes[a] - present[a] + sizes[b] - present[b])
        for a, b in combinations(range(len(sizes)), 2)
    }

    def rank(chosen: list[int]) -> int:
        own = (present[b] - max((shared[a, b] for a in chosen if a < b), default=1) for b in chosen)
        return 1 + int(sum(own))

    every = list(range(len(sizes)))
    ways = list(np.concatenate(clusters).T) if clusters else []
    absorbed = [category.span for category in problem.categories if category.absorbed]
    crossed = [
        j
        for j, span in enumerate(apart.spans)
        if span not in absorbed or not any(_is_nested(codes[j], sizes[j], way) for way in ways)
    ]
    return rank(every), rank(every) - rank(crossed)


def _peeled(
    rows: Rows,
    apart: Arrangement,
    values: Callable[[Block], Array],
    signs: Callable[[Array], Array],
) -> Dropped:
    """Drop the levels to which `signs` gives one, from their sums of the rows' `values`.

    Without their rows, levels of other categories may follow.
    """
    dropped = Dropped(apart, np.zeros(apart.n_levels))
    for _ in range(_MOST_ROUNDS if len(apart.widths) > 1 else 1):
        found = signs(rows.total(partial(_level_sums, dropped, values)))
        if not found.any():
            break
        dropped = replace(dropped, levels=dropped.levels + np.sign(dropped.levels) + found)
    return dropped


def _level_sums(dropped: Dropped, values: Callable[[Block], Array], block: Block) -> Array:
    return dropped.apart.level_sums(block.X.split(dropped.apart)[1], values(dropped(block)))


def _resisting(family: Family, block: Block) -> Array:
    """Whether each row's loss ever rises as its score falls, and as its score rises."""
    low, high = family.conjugate_domain(family.response(block.y, 1))
    present = np.ones(len(block), bool) if block.weight is None else block.weight > 0
    return np.column_stack([present & (low < 0), present & (high > 0)])


def _repeats(counted: bool, block: Block) -> Array:
    weight = np.ones(len(block)) if block.weight is None else block.weight
    return (weight if counted else np.sign(weight))[:, None]


def _codes_and_clusters(apart: Arrangement, block: Block) -> tuple[list[Array], list[Array]]:
    present = slice(None) if block.weight is None else block.weight > 0
    clusters = [] if block.cluster is None else [block.cluster[present]]
    return [block.X.split(apart)[1][present]], clusters


def _is_nested(codes: Array, size: int, clusters: Array) -> bool:
    one_of_each = np.empty(size, clusters.dtype)
    one_of_each[codes] = clusters
    return np.array_equal(one_of_each[codes], clusters)
