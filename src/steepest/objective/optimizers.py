"""The update rules of descent at a rate chosen by hand, as PyTorch defines them at its defaults.

All six keep a running sum m of the gradients g and another, v, of their squares:

    m ← keep·m + take·g,    v ← keep₂·v + take₂·g²,    θ ← θ − rate·(a·m + b·g)/(√v + ε)

They differ only in these coefficients. The functions take numbers or arrays, and the kernels
compile them in place.
"""

from typing import Any, NamedTuple

import numpy as np

TITLES = {
    "plain": "plain descent",
    "momentum": "momentum",
    "nesterov": "Nesterov's momentum",
    "adagrad": "AdaGrad",
    "rmsprop": "RMSProp",
    "adam": "Adam",
}
"""Each by its setting, and as a sentence names it."""


class Optimizer(NamedTuple):
    """The defaults are plain descent's."""

    keep: float = 0.0
    take: float = 0.0
    of_sum: float = 0.0
    """a"""
    of_gradient: float = 1.0
    """b"""
    keep_square: float = 0.0
    take_square: float = 0.0
    epsilon: float = 1.0
    debiased: bool = False
    """Whether m and v are corrected for having started at zero."""

    @classmethod
    def named(cls, name: str, momentum: float) -> "Optimizer":
        return {
            "plain": cls(),
            "momentum": cls(momentum, 1.0, 1.0, 0.0),  # Polyak (1964)
            "nesterov": cls(momentum, 1.0, momentum, 1.0),  # Sutskever et al. (2013)
            "adagrad": cls(keep_square=1.0, take_square=1.0, epsilon=1e-10),  # Duchi et al. (2011)
            "rmsprop": cls(keep_square=0.99, take_square=0.01, epsilon=1e-8),
            "adam": cls(0.9, 0.1, 1.0, 0.0, 0.999, 0.001, 1e-8, True),  # Kingma and Ba (2015)
        }[name]


def is_plain(optimizer: Optimizer) -> bool:
    """Whether it keeps no sums."""
    return optimizer.take == 0 and optimizer.take_square == 0


def is_adaptive(optimizer: Optimizer) -> bool:
    """Whether it gives each weight a rate of its own."""
    return optimizer.take_square > 0


def amplification(optimizer: Optimizer) -> float:
    """How many times a gradient counts in all the steps that it enters."""
    return optimizer.of_sum * optimizer.take / (1 - optimizer.keep) + optimizer.of_gradient


def corrections(optimizer: Optimizer, steps: float) -> tuple[float, float]:
    """The factors on m and on v in the step of that number, counted from 1."""
    if not optimizer.debiased:
        return 1.0, 1.0
    return 1 / (1 - optimizer.keep**steps), 1 / (1 - optimizer.keep_square**steps)


def scaling(optimizer: Optimizer, corrected: tuple[float, float], v: Any) -> Any:
    """1/(√v + ε)"""
    return 1 / (np.sqrt(corrected[1] * v) + optimizer.epsilon)


def update(
    optimizer: Optimizer, corrected: tuple[float, float], g: Any, m: Any, v: Any
) -> tuple[Any, Any, Any, Any]:
    """The direction of a step, the factor on the rate in the proximal step after it, m and v.

    With that factor, a run can come to rest only where the subgradient of F is zero.
    """
    m = optimizer.keep * m + optimizer.take * g
    direction = optimizer.of_sum * corrected[0] * m + optimizer.of_gradient * g
    factor = 1.0
    if is_adaptive(optimizer):
        v = optimizer.keep_square * v + optimizer.take_square * g * g
        factor = scaling(optimizer, corrected, v)
    return factor * direction, factor * amplification(optimizer), m, v


def stable_limit(optimizer: Optimizer) -> float:
    """The most that rate × curvature may be on a quadratic, for a rule that does not adapt."""
    a, b, keep = optimizer.of_sum, optimizer.of_gradient, optimizer.keep
    return 2 * (1 + keep) / (a + b * (1 + keep))


def contraction(optimizer: Optimizer, reach: Any) -> Any:
    """What such a rule multiplies the error by in a step at that rate × curvature.

    In the long run, that is the spectral radius of the step's 2 × 2 matrix on θ and m.
    """
    a, b, keep = optimizer.of_sum, optimizer.of_gradient, optimizer.keep
    half_trace, determinant = (1 + keep - reach * (a + b)) / 2, keep * (1 - reach * b)
    return np.abs(np.abs(half_trace) + np.sqrt(half_trace * half_trace - determinant + 0j))
