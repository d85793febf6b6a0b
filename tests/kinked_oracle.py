"""The optimum of the quantile and hinge losses by linear programming. Nothing here is Steepest's.

A ridge is approached from below by tangents (Kelley's method), so the search proves its own end.
"""

import numpy as np
from oracle import Truth
from scipy import optimize, sparse

_STAND_INS = {"quantile": "huber", "hinge": "squared_hinge"}
_EXACT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


class KinkedTruth(Truth):
    def __init__(self, X, y, weight=None, *, loss, quantile=0.5, standardize=True, **settings):
        super().__init__(X, y, weight, loss=_STAND_INS[loss], standardize=standardize, **settings)
        if not standardize:  # The pinball loss grows with the target's unit, not with its square.
            self.l1, self.l2 = self.l1 * self.y_scale, self.l2 * self.y_scale
        level = np.full(self.y.shape, quantile) if loss == "quantile" else 1.0 * (self.y > 0)
        self.under, self.over = level, 1 - level

    @classmethod
    def of(cls, model, X, y, weight=None, offset=None):
        truth = super().of(model, X, y, weight, offset)
        if model.loss == "quantile":
            truth.under, truth.over = truth.y * 0 + model.quantile, truth.y * 0 + 1 - model.quantile
        return truth

    def terms(self, z):
        residual = z + self.offset - self.y
        slopes = np.where(residual > 0, self.over, -self.under)
        return (slopes * residual).sum(axis=1), slopes

    def optimum(self, slopes=True):
        found = np.array([self._output(k, slopes) for k in range(self.y.shape[1])])
        return found[:, 1:], found[:, 0]

    def _output(self, k, slopes):
        """The variables are b, W, |W|, W², and the residuals' two parts."""
        (n, d), eye = self.A.shape, sparse.eye_array
        costs = [[0], np.zeros(d), self.l1 + np.zeros(d), self.l2 + np.zeros(d)]
        costs = np.concatenate(
            [*costs, self.share * self.over[:, k], self.share * self.under[:, k]]
        )
        parts = [np.ones((n, 1)), self.A, np.zeros((n, 2 * d))]
        equal = sparse.hstack([sparse.csr_array(np.hstack(parts)), -eye(n), eye(n)])
        free = np.inf if self.intercept else 0
        ends = zip(self.low, self.high, strict=True) if slopes else [(0, 0)] * d
        bounds = [(-free, free), *ends, *[(0, np.inf)] * (2 * d + 2 * n)]
        W, size, square = (eye(d, len(costs), k=1 + part * d) for part in range(3))
        cuts, limits = [W - size, -W - size], [np.zeros(2 * d)]
        for _ in range(200):
            found = optimize.linprog(
                1e3 * costs, sparse.vstack(cuts), np.concatenate(limits), equal,
                (self.y - self.offset)[:, k], bounds, options=_EXACT,
            )  # fmt: skip
            at = found.x[1 : d + 1]
            if np.sum(self.l2 * (at**2 - square @ found.x)) <= 1e-10 * costs @ found.x + 1e-14:
                return found.x[: d + 1]
            cuts.append(1e3 * (sparse.diags_array(2 * at) @ W - square))
            limits.append(1e3 * at**2)
        raise AssertionError("The oracle did not reach its optimum.")


def assert_exact(model, X, y, weight=None, offset=None):
    """The model has converged, and its proven gap is no smaller than its real one."""
    report, gap = model.report_, KinkedTruth.of(model, X, y, weight, offset).gap(model)
    assert report.converged, report
    assert report.certified, report
    assert -1e-9 <= gap <= min(model.tol, report.gap + 1e-11), report
