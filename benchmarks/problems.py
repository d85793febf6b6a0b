"""Seeded tables, and judges of a result that use NumPy and SciPy alone."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, signal, sparse, special

from benchmarks.harness import SCALE, scaled, timed

TOLERANCES = 10.0 ** -np.arange(1, 10, 0.5)


def columns(n: int, d: int, correlation: float = 0.0) -> np.ndarray:
    """Standardized normal columns, each with that correlation to its neighbour."""
    n, d = scaled(n, d)
    X = np.random.default_rng(0).standard_normal((n, d))
    if correlation:
        X[:, 1:] *= np.sqrt(1 - correlation**2)
        X = signal.lfilter([1], [1, -correlation], X)
    X -= X.mean(axis=0)
    X /= np.sqrt(np.einsum("ij,ij->j", X, X) / n)
    return X


def in_raw_units(X: np.ndarray) -> np.ndarray:
    """The same columns, changed in place to scales from 0.01 to 100 and offset from zero."""
    rng = np.random.default_rng(1)
    X += 3 * rng.standard_normal(X.shape[1])
    X *= 10 ** rng.uniform(-2, 2, X.shape[1])
    return X


def words(n: int, d: int, values: int) -> sparse.csr_array:
    """Rows of unit length with about `values` entries in all, at Zipf's frequencies."""
    (n, d), rng = scaled(n, d), np.random.default_rng(0)
    share = 1 / (np.arange(d) + 10)
    drawn = rng.choice(d, int(values * SCALE.get() * 1.06), p=share / share.sum()).astype(np.int32)
    rows = rng.integers(n, size=len(drawn), dtype=np.int32)
    return _unit_rows(sparse.csr_array((np.ones(len(drawn)), (rows, drawn)), shape=(n, d)))


def tf_idf(n: int, d: int, values: int) -> sparse.csr_array:
    """Such rows, with each word weighed by how rare it is."""
    X = words(n, d, values)
    X.data *= 1 + np.log((1 + X.shape[0]) / (1 + np.bincount(X.indices)))[X.indices]
    return _unit_rows(X)


def _unit_rows(X: sparse.csr_array) -> sparse.csr_array:
    X.data /= np.repeat(sparse.linalg.norm(X, axis=1), np.diff(X.indptr))
    return X


def numbers(X: Any, share: float = 1.0, outputs: tuple = ()) -> np.ndarray:
    """A target that a share of the columns explains, with half their signal as noise."""
    rng = np.random.default_rng(2)
    slopes = rng.standard_normal((X.shape[1], *outputs))
    slopes[rng.permutation(X.shape[1])[max(int(share * X.shape[1]), 1) :]] = 0
    signal = X @ slopes
    return signal / signal.std() + 0.5 * rng.standard_normal(signal.shape)


def labels(X: Any, classes: int = 2, share: float = 1.0) -> np.ndarray:
    """Classes that overlap."""
    return numbers(X, share, (classes,)).argmax(axis=1)


class Fit(NamedTuple):
    """A peer's weights, under the names that the judges read."""

    coef_: Any
    intercept_: Any

    @classmethod
    def of(cls, weights: np.ndarray) -> "Fit":
        """From a vector with the intercept first, as R has it."""
        return cls(weights[1:], weights[0])


class Objective:
    """F on the raw columns, and a model's gap to the optimum that L-BFGS-B finds.

    `gap` is the one that the peers have to reach.
    """

    def __init__(
        self,
        X: Any,
        y: np.ndarray,
        loss: str,
        l1: float = 0,
        l2: float = 0,
        weight: Any = None,
        gap: float = 1e-6,
    ) -> None:
        self.X, self.loss, self.l1, self.l2, self._enough = X, loss, l1, l2, gap
        self.share = np.full(len(y), 1 / len(y)) if weight is None else weight / weight.sum()
        self.y = y[:, None]
        if loss != "squared":
            hot = self.y == np.unique(y)
            self.y = 2.0 * (hot[:, 1:] if hot.shape[1] == 2 else hot) - 1
        self._least: float | None = None

    def value(self, model: Any) -> float:
        theta = _weights(model)
        return self._smooth(theta)[0] + self.l1 * np.abs(theta[:, 1:]).sum()

    def gap(self, model: Any) -> float:
        if self._least is None:
            self._least = self._minimum(_weights(model))
        return self.value(model) / self._least - 1

    def judge_by(self, optimum: Any) -> None:
        """Take the optimum from a model, for a loss on which L-BFGS-B would stall."""
        self._least = self.value(optimum)

    def verdict(self, model: Any) -> str:
        return f"objective {self.value(model):.9g}, gap {max(self.gap(model), 0):.1e}"

    def loosest(self, fit: Callable[[float], Any], tols: Sequence[float] = TOLERANCES) -> Callable:
        """`fit` at the loosest tolerance that reaches the gap, which its first call finds."""
        found = []

        def side() -> Any:
            if found:
                return fit(*found)
            for tol in tols:
                last = timed(partial(fit, tol))
                if self.gap(last.result) <= self._enough:
                    break
            found.append(tol)
            return timed(side) if tol == tols[0] else last  # A first call may compile the peer.

        return side

    def _smooth(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, y = theta[:, 1:], self.y
        z = self.X @ slopes.T + theta[:, 0]
        if self.loss == "squared":
            losses, pull = (z - y) ** 2, 2 * (z - y)
        elif self.loss == "hinge":
            losses, pull = np.maximum(1 - y * z, 0), -y * (y * z < 1)
        elif self.loss == "squared_hinge":
            short = np.maximum(1 - y * z, 0)
            losses, pull = short**2, -2 * y * short
        elif len(theta) == 1:
            losses, pull = np.logaddexp(0, -y * z), -y * special.expit(-y * z)
        else:
            losses, pull = -special.log_softmax(z, 1) * (y > 0), special.softmax(z, 1) - (y > 0)
        pull *= self.share[:, None]
        gradient = np.column_stack([pull.sum(0), (self.X.T @ pull).T + 2 * self.l2 * slopes])
        return (self.share @ losses).sum() + self.l2 * np.square(slopes).sum(), gradient

    def _minimum(self, start: np.ndarray) -> float:
        """Each weight is a positive part less a negative one, which makes l1 smooth."""
        l1 = np.full(start.shape, float(self.l1))
        l1[:, 0] = 0

        def value_and_gradient(parts: np.ndarray) -> tuple[float, np.ndarray]:
            up, down = parts.reshape(2, *start.shape)
            value, gradient = self._smooth(up - down)
            return value + np.vdot(l1, up + down), np.ravel([l1 + gradient, l1 - gradient])

        return optimize.minimize(
            value_and_gradient,
            np.maximum([start, -start], 0).ravel(),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(0, np.inf) if self.l1 else None,
            options={"ftol": 1e-7 * self._enough, "gtol": 0, "maxiter": 500},
        ).fun


def _weights(model: Any) -> np.ndarray:
    return np.column_stack([np.ravel(model.intercept_), np.atleast_2d(model.coef_)]).astype(float)


def least_squares_gap(X: np.ndarray, y: np.ndarray) -> Callable[[Any], str]:
    """Judges any model with `predict` against the normal equations of well-conditioned columns."""
    A = np.array(X, np.float64)
    A -= A.mean(axis=0)
    A /= np.sqrt(np.einsum("ij,ij->j", A, A))
    least = np.var(y - A @ np.linalg.solve(A.T @ A, A.T @ (y - y.mean())))

    def verdict(model: Any) -> str:
        value = np.mean((model.predict(X) - y) ** 2)
        return f"objective {value:.9g}, gap {max(value / least - 1, 0):.1e}"

    return verdict
