"""The objective and its optimum by plain NumPy and SciPy. Nothing here comes from Steepest."""

import numpy as np
from scipy import optimize, sparse, special


class Truth:
    """F for one table and one set of settings, as the manual defines it."""

    def __init__(
        self, X, y, weight=None, *, loss="squared", l1=0, l2=0, delta=None, standardize=True,
        fit_intercept=True,
    ):  # fmt: skip
        X = np.asarray(X.toarray() if sparse.issparse(X) else X, float)
        weight = np.ones(len(X)) if weight is None else np.asarray(weight, float)
        X, y, weight = X[weight > 0], np.asarray(y)[weight > 0], weight[weight > 0]
        self.share, self.loss, self.intercept = weight / weight.sum(), loss, fit_intercept
        self.A, self.mean, self.scale = self._standardized(X)
        self.y_mean, self.y_scale = 0.0, 1.0
        if loss in ("squared", "huber"):
            self.y, self.y_mean, self.y_scale = self._standardized(y.astype(float)[:, None])
        else:
            hot = y[:, None] == np.unique(y)
            self.y = 2.0 * (hot[:, 1:] if hot.shape[1] == 2 else hot) - 1
        # The search always runs on standardized columns; a raw penalty is carried over.
        stretch = np.ones(X.shape[1]) if standardize else 1 / self.scale
        self.l1 = l1 * stretch / (1 if standardize else self.y_scale)
        self.l2 = l2 * stretch**2 if l2 else 0 * stretch
        self.delta = np.inf if delta is None else delta / self.y_scale

    @classmethod
    def of(cls, model, X, y, weight=None):
        """For a fitted estimator's own settings, with what it chose for "auto" and "cv"."""
        return cls(
            X, y, weight, loss=model.loss, l1=model.l1_, l2=model.l2_,
            delta=getattr(model, "delta_", None), standardize=model.standardize,
            fit_intercept=model.fit_intercept,
        )  # fmt: skip

    def _standardized(self, X):
        mean = (X[0] + self.share @ (X - X[0])) * self.intercept
        size = np.abs(X - mean).max(axis=0)
        size[size == 0] = 1
        scale = size * np.sqrt(self.share @ ((X - mean) / size) ** 2)
        scale[scale == 0] = 1
        return (X - mean) / scale, mean, scale

    def terms(self, z):
        """Each row's loss, and the slopes."""
        if self.loss in ("squared", "huber"):
            r = z - self.y
            clipped = np.clip(r, -self.delta, self.delta)
            return (r**2 - (r - clipped) ** 2).sum(axis=1), 2 * clipped
        if self.loss == "squared_hinge":
            short = np.maximum(1 - self.y * z, 0)
            return (short**2).sum(axis=1), -2 * self.y * short
        if z.shape[1] == 1:
            return np.logaddexp(0, -self.y * z)[:, 0], -self.y * special.expit(-self.y * z)
        hot = self.y > 0
        return special.logsumexp(z - z[hot][:, None], axis=1), special.softmax(z, axis=1) - hot

    def value(self, W, b, cap=np.inf):
        rows = np.minimum(self.terms(self.A @ W.T + b)[0], cap)
        return self.share @ rows + (self.l1 * np.abs(W) + self.l2 * W**2).sum()

    def weights(self, model):
        coef, intercept = np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)
        exact = intercept - np.longdouble(self.y_mean) + coef.astype(np.longdouble) @ self.mean
        return coef * self.scale / self.y_scale, (exact / self.y_scale).astype(float)

    def optimum(self, columns=slice(None), start=None):
        """(W, b) on standardized columns, with slopes only for `columns`."""
        A, outputs = self.A[:, columns], self.y.shape[1]
        l1, l2, W = self.l1[columns], self.l2[columns], np.zeros((outputs, self.A.shape[1]))
        if self.loss == "squared" and not l1.any():
            root = np.sqrt(self.share)[:, None]
            centre = self.share @ A * self.intercept
            A, target = root * (A - centre), root * self.y
            if l2.any() and len(A) < len(l2):
                dual = np.linalg.solve(A / l2 @ A.T + np.eye(len(A)), target)
                W[:, columns] = dual.T @ A / l2
            else:
                A = np.vstack([A, np.diag(np.sqrt(l2))[l2 > 0]])
                target = np.pad(target, [(0, len(A) - len(target)), (0, 0)])
                W[:, columns] = np.linalg.lstsq(A, target, rcond=1e-10)[0].T
            return W, (self.share @ self.y - W[:, columns] @ centre) * self.intercept

        def split(x):  # Slopes are a positive part less a negative part, which makes l1 smooth.
            up, down = x[outputs:].reshape(2, outputs, -1)
            return up, down, x[:outputs] * self.intercept

        def value_and_gradient(x):
            up, down, b = split(x)
            rows, slopes = self.terms(A @ (up - down).T + b)
            slopes = slopes * self.share[:, None]
            pull = slopes.T @ A + 2 * l2 * (up - down)
            value = self.share @ rows + (l1 * (up + down) + l2 * (up - down) ** 2).sum()
            parts = [slopes.sum(axis=0) * self.intercept, l1 + pull, l1 - pull]
            return value, np.concatenate([part.ravel() for part in parts])

        x = np.zeros(outputs * (1 + 2 * A.shape[1]))
        if start is not None:
            x = np.concatenate([start[1], *np.maximum([start[0], -start[0]], 0).reshape(2, -1)])
        low = 0 if l1.any() else None
        bounds = [(None, None)] * outputs + [(low, None)] * (len(x) - outputs)
        options = {"maxiter": 5000, "maxfun": 10000, "ftol": 0, "gtol": 1e-13, "maxcor": 40}
        x = optimize.minimize(
            value_and_gradient, x, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x
        up, down, b = split(x)
        W[:, columns] = up - down
        return W, b

    def gap(self, model, *, from_model=False):
        """The model's real gap.

        F is convex, so the search may start anywhere. `from_model` starts it at the model, which
        on a large table is far quicker and can only make the optimum that it finds lower.
        """
        ours = self.weights(model)
        best = self.optimum(start=ours if from_model else None)
        cap = self.delta**2
        floor = 1e-6 * self.value(*self.optimum(slice(0)), cap)
        return (self.value(*ours) - self.value(*best)) / max(self.value(*best, cap), floor)


def assert_optimal(model, X, y, weight=None, *, certified=True, from_model=False):
    """The model says that it converged, did, and claims no smaller gap than it has."""
    report = model.report_
    assert report.converged, report
    gap = Truth.of(model, X, y, weight).gap(model, from_model=from_model)
    assert gap <= model.tol, report
    if certified:
        assert report.certified, report
        assert gap <= report.gap + 1e-11, report  # The margin is this module's own rounding.


def least_squares(X, y, weight=None, **settings):
    """(coef, intercept) in raw units."""
    truth = Truth(X, y, weight, **settings)
    W, b = truth.optimum()
    coef = W[0] * truth.y_scale / truth.scale
    return coef, float((truth.y_mean + truth.y_scale * b - coef @ truth.mean)[0])


def table(n, d, *, task="regression", seed=0, density=1.0, correlation=0.5):
    """Correlated columns in assorted units, and a noisy target of the given kind."""
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((n, d))
    for j in range(1, d):
        Z[:, j] = correlation * Z[:, j - 1] + np.sqrt(1 - correlation**2) * Z[:, j]
    Z *= rng.random((n, d)) < density
    X = (Z + 2 * (Z != 0)) * 10 ** rng.uniform(-1, 1, d)
    outputs = 3 if task == "classes" else 1
    effects = rng.standard_normal((d, outputs)) * (np.arange(d) < 6)[:, None]
    scores = Z @ effects + rng.standard_normal((n, outputs))
    if task == "regression":
        return X, 5 + 3 * scores[:, 0] + 20 * (rng.random(n) < 0.03)
    return X, scores.argmax(axis=1) if task == "classes" else (scores[:, 0] > 0).astype(int)
