"""The joint test of some coefficients."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steepest.inference.figures import figure, p_value
from steepest.types import Array

# Directions whose standard error is below this share of the largest have none of their own.
_DEPENDENT = 1e-7


@dataclass(frozen=True, repr=False)
class WaldTest:
    """Whether all of some coefficients are 0: an F test where single ones have t, else χ²."""

    terms: list[str]
    statistic: float
    p: float
    df: int
    """How many constraints are tested."""
    freedom: float | None
    """F's second number of degrees of freedom."""

    @classmethod
    def of(cls, terms: list[str], values: Array, root: Array, freedom: float | None) -> Self:
        """For estimates whose covariance is root·rootᵀ."""
        from scipy.special import chdtrc, fdtrc

        errors = np.linalg.norm(root, axis=1)
        left, sizes, _ = np.linalg.svd(root / errors[:, None], full_matrices=False)
        count = len(values)
        if np.count_nonzero(sizes > _DEPENDENT * sizes[0]) < count:
            raise ValueError(
                f"These errors cannot test {count} coefficients at once: that takes more clusters "
                "than coefficients. Test fewer."
            )
        square = float(np.square((values / errors) @ left / sizes).sum())
        if freedom is None:
            return cls(terms, square, float(chdtrc(count, square)), count, None)
        p = float(fdtrc(count, freedom, square / count))
        return cls(terms, square / count, p, count, freedom)

    def __repr__(self) -> str:
        name = f"χ²({self.df})" if self.freedom is None else f"F({self.df}, {self.freedom:,.0f})"
        terms, p = ", ".join(map(repr, self.terms)), p_value(self.p)
        chance = f"p < {p[1:]}" if p.startswith("<") else f"p = {p}"
        return f"Wald test of no effect of {terms}: {name} = {figure(self.statistic, 4)}, {chance}."
