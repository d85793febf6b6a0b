"""The objective and its optimum by plain NumPy and SciPy. Nothing here comes from Steepest.

The search starts from nothing, and its result is used only if it passes the optimality conditions.
"""

import pickle

import numpy as np
from scipy import optimize, sparse, special

DEVIANCES = ("poisson", "gamma", "tweedie", "binomial")
_optima = {}


class Truth:
    """F for one table and one set of settings, as the manual defines it."""

    def __init__(
        self, X, y, weight=None, *, loss="squared", l1=0, l2=0, delta=None, standardize=True,
        fit_intercept=True, offset=None, power=1.5, bounds=None, penalty_factors=None,
        l2_factors=None,
    ):  # fmt: skip
        X = np.asarray(X.toarray() if sparse.issparse(X) else X, float)
        weight = np.ones(len(X)) if weight is None else np.asarray(weight, float)
        offset = np.zeros(len(X)) if offset is None else np.asarray(offset, float)
        X, y, offset, weight = (np.asarray(each)[weight > 0] for each in (X, y, offset, weight))
        self.share, self.loss, self.intercept = weight / weight.sum(), loss, fit_intercept
        self.A, self.mean, self.scale = self._standardized(X)
        self.y_mean, self.y_scale, self.offset, self.power = 0.0, 1.0, offset[:, None], power
        if loss in ("squared", "huber"):
            self.y, self.y_mean, self.y_scale = self._standardized((y - offset)[:, None])
            self.offset = 0
        elif loss in DEVIANCES:
            self.y = y.astype(float)[:, None]
        else:
            hot = y[:, None] == np.unique(y)
            self.y = 2.0 * (hot[:, 1:] if hot.shape[1] == 2 else hot) - 1
        # The search always runs on standardized columns; a raw penalty is carried over.
        stretch = np.ones(X.shape[1]) if standardize else 1 / self.scale
        factors = 1 if penalty_factors is None else np.asarray(penalty_factors, float)
        self.l1 = l1 * factors * stretch / (1 if standardize else self.y_scale)
        factors = factors if l2_factors is None else l2_factors  # The prior's include the user's.
        self.l2 = l2 * factors * stretch**2 if np.any(l2) else 0 * stretch
        self.delta = np.inf if delta is None else delta / self.y_scale
        self.low, self.high = (
            np.asarray(far if end is None else end, float) * self.scale / self.y_scale
            for end, far in zip(bounds or (None, None), (-np.inf, np.inf), strict=True)
        )

    @classmethod
    def of(cls, model, X, y, weight=None, offset=None):
        """For a fitted estimator's own settings, with what it chose for "auto" and "cv"."""
        names = ("loss", "standardize", "fit_intercept", "power", "bounds", "penalty_factors")
        settings = {name: getattr(model, name) for name in names if hasattr(model, name)}
        delta = getattr(model, "delta_", None)
        if model.l2 == "auto":
            settings["l2_factors"] = getattr(model, "l2_factors_", None)
        return cls(X, y, weight, offset=offset, l1=model.l1_, l2=model.l2_, delta=delta, **settings)

    def _standardized(self, X):
        mean = (X[0] + self.share @ (X - X[0])) * self.intercept
        size = np.abs(X - mean).max(axis=0)
        size[size == 0] = 1
        scale = size * np.sqrt(self.share @ ((X - mean) / size) ** 2)
        scale[scale == 0] = 1
        return (X - mean) / scale, mean, scale

    def terms(self, z):
        """Each row's loss, and the slopes."""
        y, z = self.y, z + self.offset
        if self.loss in ("squared", "huber"):
            clipped = np.clip(z - y, -self.delta, self.delta)
            return (clipped * (2 * (z - y) - clipped)).sum(axis=1), 2 * clipped
        if self.loss in DEVIANCES:
            half, slope = self._half_deviance(y, z)
            return 2 * half[:, 0], 2 * slope
        if self.loss == "squared_hinge":
            short = np.maximum(1 - y * z, 0)
            return (short**2).sum(axis=1), -2 * y * short
        if z.shape[1] == 1:
            return np.logaddexp(0, -y * z)[:, 0], -y * special.expit(-y * z)
        hot = y > 0
        return np.logaddexp.reduce(z - z[hot][:, None], axis=1), special.softmax(z, axis=1) - hot

    def _half_deviance(self, y, z):
        if self.loss == "binomial":
            cross = y * np.logaddexp(0, -z) + (1 - y) * np.logaddexp(0, z)
            return cross - special.entr(y) - special.entr(1 - y), special.expit(z) - y
        z = np.minimum(z, 300)  # A trial step may go anywhere.
        if self.loss == "poisson":
            return special.xlogy(y, y) - y * z - y + np.exp(z), np.exp(z) - y
        if self.loss == "gamma":
            ratio = y * np.exp(np.minimum(-z, 300))
            return z - np.log(y) + ratio - 1, 1 - ratio
        a, b = 2 - self.power, self.power - 1
        rising, falling = np.exp(a * z), y * np.exp(np.minimum(-b * z, 300))
        return rising / a + falling / b - y**a / (a * b), rising - falling

    def value(self, W, b, cap=np.inf):
        rows = np.minimum(self.terms(self.A @ W.T + b)[0], cap)
        return self.share @ rows + (self.l1 * np.abs(W) + self.l2 * W**2).sum()

    def weights(self, model):
        coef, intercept = np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)
        exact = intercept - np.longdouble(self.y_mean) + coef.astype(np.longdouble) @ self.mean
        return coef * self.scale / self.y_scale, (exact / self.y_scale).astype(float)

    def optimum(self, slopes=True):
        """(W, b) on standardized columns; without `slopes`, the best model that has none."""
        key = hash((slopes, pickle.dumps(vars(self))))
        if key not in _optima:
            low, high = (self.low, self.high) if slopes else np.zeros((2, len(self.low)))
            plain = self.loss == "squared" and not self.l1.any() and np.isinf([low, high]).all()
            _optima[key] = self._by_formula() if plain else _Search(self, low, high).optimum()
        return _optima[key]

    def _by_formula(self):
        root, l2 = np.sqrt(self.share)[:, None], self.l2
        centre = self.share @ self.A * self.intercept
        A, target = root * (self.A - centre), root * self.y
        if l2.all() and len(A) < len(l2):
            W = np.linalg.solve(A / l2 @ A.T + np.eye(len(A)), target).T @ A / l2
        else:
            A = np.vstack([A, np.diag(np.sqrt(l2))[l2 > 0]])
            target = np.pad(target, [(0, len(A) - len(target)), (0, 0)])
            W = np.linalg.lstsq(A, target, rcond=1e-10)[0].T
        return W, (self.share @ self.y - W @ centre) * self.intercept

    def gap(self, model):
        """The model's real gap."""
        ours, best, cap = self.weights(model), self.optimum(), self.delta**2
        floor = 1e-6 * self.value(*self.optimum(slopes=False), cap)
        return (self.value(*ours) - self.value(*best)) / max(self.value(*best, cap), floor)


class _Search:
    """L-BFGS-B, then Newton's method on the weights that are free. θ has the intercept first."""

    def __init__(self, truth, low, high):
        self.truth, reach = truth, np.inf if truth.intercept else 0
        self.used = np.flatnonzero(np.append(True, (low != 0) | (high != 0)))
        self.A = np.column_stack([np.ones(len(truth.A)), truth.A])[:, self.used]
        sides = np.append(0, truth.l1), np.append(0, truth.l2)
        sides += np.append(-reach, low), np.append(reach, high)
        self.l1, self.l2, self.low, self.high = (
            np.tile(side[self.used], (truth.y.shape[1], 1)) for side in sides
        )

    def optimum(self):
        theta = np.clip(0.0, self.low, self.high)
        if self.truth.loss in DEVIANCES[:3]:
            level = np.log(self.truth.share @ self.truth.y) - np.mean(self.truth.offset)
            theta[:, 0] = level * self.truth.intercept
        negligible = 1e-20 * self.smooth(theta)[0]
        for steps in (30, 60, 100, 200, 400, 800, 1600, 3200, 3200):
            theta = self.descend(theta, steps)
            for _ in range(12):
                value, step, doubt = self.newton(theta)
                if min(doubt, value) <= 1e-13 * value + negligible:
                    whole = np.zeros((len(theta), self.truth.A.shape[1] + 1))
                    whole[:, self.used] = theta
                    return whole[:, 1:], whole[:, 0]
                moved = self.within_orthant(theta, theta + step)
                if not self.value(moved) <= value * (1 + 1e-14) or not step.any():
                    break
                theta = moved
        raise AssertionError(f"The oracle did not reach its optimum: {doubt:.2g} of {value:.2g}.")

    def smooth(self, theta):
        rows, slopes = self.truth.terms(self.A @ theta.T)
        gradient = (slopes * self.truth.share[:, None]).T @ self.A + 2 * self.l2 * theta
        return self.truth.share @ rows + (self.l2 * theta**2).sum(), gradient

    def value(self, theta):
        return self.smooth(theta)[0] + (self.l1 * np.abs(theta)).sum()

    def descend(self, theta, steps):
        """A weight under l1 is a positive part less a negative part, which makes F smooth."""
        # Of the weights that l1 holds at zero, only those with the steepest slopes take part.
        gradient = self.smooth(theta)[1]
        allowed = np.where(gradient > 0, self.low < 0, self.high > 0)
        urge = np.where((theta == 0) & (self.l1 > 0), allowed * abs(gradient) - self.l1, np.inf)
        moving = np.argsort(-urge, axis=None)[: np.isinf(urge).sum() + 200]
        l1, low, high = (side.flat[moving] for side in (self.l1, self.low, self.high))
        split = l1 > 0

        def joined(x):
            found = theta.copy()
            found.flat[moving] = x[: len(l1)]
            found.flat[moving[split]] -= x[len(l1) :]
            return found

        def parts(up, down):
            return np.append(np.where(split, np.maximum(up, 0), up), np.maximum(-down[split], 0))

        def value_and_gradient(x):
            value, gradient = self.smooth(joined(x))
            gradient = gradient.flat[moving]
            return value + price @ x, price + np.append(gradient, -gradient[split])

        price, start, bounds = np.append(l1, l1[split]), theta.flat[moving], None
        if split.any() or np.isfinite([low, high]).any():
            bounds = optimize.Bounds(parts(low, high), parts(high, low))
        options = {"maxiter": steps, "maxfun": 2 * steps, "ftol": 0, "gtol": 1e-13}
        found = optimize.minimize(
            value_and_gradient, parts(start, start), jac=True, method="L-BFGS-B", bounds=bounds,
            options=options,
        )  # fmt: skip
        return joined(found.x)

    def within_orthant(self, theta, moved):
        return np.clip(np.where((theta * moved < 0) & (self.l1 > 0), 0, moved), self.low, self.high)

    def newton(self, theta):
        """F, Newton's step, and how much of F the optimality conditions leave in doubt."""
        value, gradient = self.value(theta), self.smooth(theta)[1]
        at_zero = gradient - np.clip(gradient, -self.l1, self.l1)
        slope = np.where(theta == 0, at_zero, gradient + self.l1 * np.sign(theta))
        slope[((theta <= self.low) & (slope > 0)) | ((theta >= self.high) & (slope < 0))] = 0
        resting = ((theta == 0) & (self.l1 > 0)) | (theta <= self.low) | (theta >= self.high)
        output, column = np.nonzero(~resting | (slope != 0))
        # H = JᵀJ + ridge, where J has the roots of each row's Hessian in its scores.
        z, eye = self.A @ theta.T, np.eye(len(theta))
        changes = [self.truth.terms(z + h)[1] - self.truth.terms(z - h)[1] for h in 1e-6 * eye]
        values, vectors = np.linalg.eigh(np.stack(changes, axis=1) / 2e-6)
        roots = vectors * np.sqrt(values.clip(0) * self.truth.share[:, None])[:, None]
        J = (roots[:, output] * self.A[:, column, None]).transpose(0, 2, 1)
        J, ridge = J.reshape(z.size, -1), 2 * self.l2[output, column]
        slopes, step = slope[output, column], np.zeros(theta.shape)
        size = np.sqrt(np.square(J).sum(axis=0) + ridge + 1e-300)
        if len(size) > 300:
            hessian = sparse.linalg.LinearOperator(
                (len(size),) * 2, lambda v: J @ v @ J + ridge * v
            )
            found = sparse.linalg.cg(hessian, -slopes, rtol=1e-10, maxiter=300)[0]
        else:
            root = np.vstack([J, np.diag(np.sqrt(ridge))]) / size
            inverse = np.linalg.pinv(root, rcond=1e-9)
            found = -inverse @ (slopes / size @ inverse) / size
        step[output, column] = found
        unsolved = np.abs(J @ found @ J + ridge * found + slopes).max(initial=0)
        return value, step, np.inf if unsolved > 1e-9 * (1 + value) else abs(found @ slopes) / 2


def assert_optimal(model, X, y, weight=None, *, offset=None, certified=True):
    """The model says that it converged, did, and claims no smaller gap than it has."""
    report = model.report_
    assert report.converged, report
    gap = Truth.of(model, X, y, weight, offset).gap(model)
    assert -1e-9 <= gap <= model.tol, report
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
