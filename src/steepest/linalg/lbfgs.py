"""The limited-memory BFGS approximation of an inverse Hessian (Liu and Nocedal, 1989)."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from steepest.types import Array

# A step and a change of gradient that are nearer than this to a right angle show only rounding.
_LEAST_COSINE = 1e-12


class Pair(NamedTuple):
    """A step s, the change of gradient y that it caused, and s·y."""

    step: Array
    change: Array
    curvature: float

    @classmethod
    def of(cls, step: Array, change: Array) -> "Pair | None":
        """None if the two show no curvature."""
        curvature = float(step @ change)
        curved = curvature > _LEAST_COSINE * (step @ step * (change @ change)) ** 0.5
        return cls(step, change, curvature) if curved else None


def inverse_times(pairs: Iterable[Pair], vector: Array, initial: Callable[[Array], Array]) -> Array:
    """By the two-loop recursion. `initial` is the inverse that the pairs, oldest first, update."""
    vector, amounts = vector.copy(), []
    for pair in reversed(list(pairs)):
        amounts.append((pair, pair.step @ vector / pair.curvature))
        vector -= amounts[-1][1] * pair.change
    vector = initial(vector)
    for pair, amount in reversed(amounts):
        vector += (amount - pair.change @ vector / pair.curvature) * pair.step
    return vector
