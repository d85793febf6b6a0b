"""The fits that each hold one fold out, and the one that holds out nothing."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial, reduce

import numpy as np

from steepest.objective.coordinates import Coordinates
from steepest.objective.penalties import Penalty
from steepest.rows.base import Rows
from steepest.rows.block import Block
from steepest.rows.moments import Gram
from steepest.rows.threads import add
from steepest.solvers.least_squares import NormalEquations
from steepest.types import Array

FOLDS = 5


class Folds(ABC):
    """All the fits are in the same coordinates."""

    coordinates: Coordinates
    weights: Array
    """Of each fold."""
    gradient: Array
    """Of the loss on all rows, at the best weights with no slopes."""
    n_strengths: int = 60

    @abstractmethod
    def along(self, penalties: Iterable[Penalty]) -> Iterator[tuple[Array, list[float]]]:
        """For each penalty in turn, the weights on all rows, and each fold's held-out loss."""


def fold_moments(rows: Rows, names: Sequence[str] | None) -> tuple[Gram | None, ...]:
    """One pass gives the Gram matrix of every fold, and so every fit of least squares."""
    return rows.total(partial(_fold_moments, names))


class MomentFolds(Folds):
    """Least squares, from the folds' moments alone. θ's intercept stays at zero."""

    def __init__(
        self, moments: Sequence[Gram | None], coordinates: Coordinates, intercept: bool
    ) -> None:
        self.coordinates = coordinates
        self.weights = np.array([part.weight if part else 0 for part in moments])
        parts = [part.as_fitted(intercept) for part in moments if part]
        rests = [reduce(add, parts[:k] + parts[k + 1 :], None) for k in range(FOLDS + 1)]
        self._held = [NormalEquations(part, coordinates) for part in parts]
        self._kept = [NormalEquations(rest, coordinates) for rest in rests if rest]
        self.gradient = np.append(0, -2 * self._kept[-1].gram[-1, :-1])[None]
        self._spectrum = cache(lambda fold: np.linalg.eigh(self._kept[fold].gram[:-1, :-1]))

    def along(self, penalties: Iterable[Penalty]) -> Iterator[tuple[Array, list[float]]]:
        fits = [np.zeros(len(self.coordinates.spread))] * (FOLDS + 1)
        for penalty in penalties:
            fits = [self._fit(fold, penalty[np.s_[1:]], start) for fold, start in enumerate(fits)]
            yield np.append(0, fits[-1])[None], list(map(self._held_out_loss, range(FOLDS), fits))

    def _fit(self, fold: int, penalty: Penalty, start: Array) -> Array:
        gram = self._kept[fold].gram
        if not penalty.smooth:
            return self._kept[fold].lasso(penalty, start)[0]
        if np.ptp(penalty.l2) == 0:
            values, vectors = self._spectrum(fold)
            return vectors @ (gram[-1, :-1] @ vectors / (values + penalty.l2))
        return np.linalg.solve(gram[:-1, :-1] + np.diag(penalty.l2), gram[-1, :-1])

    def _held_out_loss(self, fold: int, slopes: Array) -> float:
        frame, held = self.coordinates.frame, self._held[fold]
        apart = held.moments.mean - self._kept[fold].moments.mean
        bias = (apart[:-1] / frame.x_scale) @ slopes - apart[-1] / frame.y_scale
        return held.at(slopes)[0] + float(bias) ** 2


def _fold_moments(names: Sequence[str] | None, block: Block) -> tuple[Gram | None, ...]:
    folds = block.folds(FOLDS)
    members = [np.flatnonzero(folds == k) for k in range(FOLDS)]
    try:
        return tuple(Gram.of_block(block[rows]) if len(rows) else None for rows in members)
    except ValueError:
        block.refuse_non_finite(names)  # A fold does not know its rows' numbers.
        raise
