"""The bound is never below the true excess, wherever it is asked for and whatever its dual point.

No solver runs here. The optimum is replaced by witnesses from the oracle: F* is at most their F.
"""

import warnings
from itertools import product

import numpy as np
import pytest
from oracle import DEVIANCES, Truth
from scipy import sparse, special

from steepest import ConvergenceWarning, GDClassifier, LinearClassifier, LinearRegressor
from steepest.fitting import Problem
from steepest.fitting.setup import set_up
from steepest.objective.families import FAMILIES
from steepest.rows.base import MemoryRows
from steepest.settings import Direct
from steepest.solvers.certificate import certify
from steepest.solvers.gap import measured_gap, relative
from steepest.solvers.models import QuadraticModels

CLASSES = [(loss, count) for loss in ("logistic", "squared_hinge") for count in (2, 3)]
AMOUNTS = [(loss, 0) for loss in ("squared", "huber", *DEVIANCES) if loss in FAMILIES]
PENALTIES = {
    "none": {"l1": 0, "l2": 0},
    "ridge": {"l1": 0, "l2": 5e-3},
    "lasso": {"l1": 1e-3, "l2": 0},
    "elastic": {"l1": 1e-3, "l2": 1e-3},
}
TOL = 1e-8
SIZES = [1e6, 1e8, 999999999, 1e13, 1e16, 1e20, 1e30]


def ordinary(rng, loss, classes, n=100):
    X = rng.standard_normal((n, 3))
    z = X @ [1.5, 0.5, 0]
    if classes:
        return X, np.digitize(2 * z + rng.logistic(size=n), [0, 2][: classes - 1])
    if loss in ("squared", "huber"):
        return X, z + rng.standard_t(3, n)
    if loss == "binomial":
        return X, rng.binomial(3, special.expit(z)) / 3
    return X, rng.gamma(2, np.exp(z / 2)) if loss == "gamma" else 1.0 * rng.poisson(np.exp(z / 2))


class Case:
    """F in raw units and extended precision, and the best of some independent fits."""

    def __init__(self, X, y, loss, penalty):
        self.X, self.y, self.loss, self.penalty = X, y, loss, penalty
        self.settings = {"loss": loss, "standardize": False, **penalty}
        self.settings |= {"delta": 1.0} if loss == "huber" else {}
        self.truth = Truth(X, y, **self.settings)

    def value(self, theta):
        truth, coef = self.truth, theta[:, 1:]
        z = self.X.astype(np.longdouble) @ coef.T + theta[:, 0]
        with np.errstate(all="ignore"):
            rows = truth.terms(((z - truth.y_mean) / truth.y_scale).astype(float))[0]
        size = np.abs(coef)
        penalty = (size * (self.penalty["l1"] + self.penalty["l2"] * size)).sum()
        return rows.mean() * truth.y_scale**2 + penalty

    def witness(self, basis, rows=slice(None), **changes):
        """The optimum on some rows, among the coefficients that `basis` spans."""
        truth = Truth(self.X[rows] @ basis, self.y[rows], **self.settings | changes)
        W, b = truth.optimum()
        coef = W * truth.y_scale / truth.scale
        intercept = truth.y_mean + truth.y_scale * b - coef @ truth.mean
        return np.column_stack([intercept, coef @ basis.T])

    def wild_witnesses(self, wild):
        """The fit without the wild rows, and the fits in which they hold their columns still."""
        tame = ~wild.any(axis=1)
        found = [self.witness(np.eye(3), tame)]
        still = self.witness(np.eye(3)[:, ~wild.any(axis=0)], tame)
        i, j = np.argwhere(wild)[0]
        own = 2 * (self.y[i] == np.arange(len(still)) + (len(still) == 1)) - 1
        for score in (0, self.y[i] - still[0, 0] - still[0, 1:] @ self.X[i], 40 * own, -40):
            found.append(still.copy())
            found[-1][:, 1 + j] = score / self.X[i, j]
        return found


def wild_cell(rng, X, size, kind):
    wild = np.zeros(X.shape, bool)
    wild[0, 0] = True
    wild[1, 0], wild[1, 1], wild[0, 1] = kind == "column", kind == "two cells", kind == "row"
    X[wild] = size * rng.choice([-1, 1])
    return wild


def awkward(seed, loss, classes, penalty):
    """A case with wild cells, a rare flag or near twins, and its witnesses."""
    rng = np.random.default_rng(seed)
    X, y = ordinary(rng, loss, classes)
    kind = ["one cell", "column", "two cells", "row", "flag", "twins"][seed % 6]
    if kind == "flag":
        X[:, 2] = 0
        X[[np.argsort(y)[k] for k in (0, 1, 45, 60, 70, -1)], 2] = 1
        case = Case(X, y, loss, penalty)
        return case, [case.witness(np.eye(3)), case.witness(np.eye(3)[:, :2])]
    if kind == "twins":
        apart = 10.0 ** -rng.integers(4, 10)
        X[:, 1] = X[:, 0] + apart * X[:, 1]
        case, basis = Case(X, y, loss, penalty), np.array([[1, -1, 0], [0, 1, 0], [0, 0, 1.0]])
        return case, [case.witness(basis, l1=0, l2=0), case.witness(np.eye(3)[:, [0, 2]])]
    wild = wild_cell(rng, X, rng.choice(SIZES), kind)
    case = Case(X, y, loss, penalty)
    return case, case.wild_witnesses(wild)


@pytest.mark.parametrize(("loss", "classes"), AMOUNTS + CLASSES)
@pytest.mark.parametrize("penalty", PENALTIES)
def test_the_bound_is_never_below_the_true_excess(loss, classes, penalty):
    for seed in range(12):
        case, witnesses = awkward(seed, loss, classes, PENALTIES[penalty])
        rng, best = np.random.default_rng(seed), min(map(case.value, witnesses))
        rows, labels = MemoryRows.of(case.X, 1.0 * case.y), np.arange(classes) if classes else None
        with np.errstate(all="ignore"):
            objective = set_up(Problem(rows, Direct(**case.settings), classes=labels)).objective
            for witness, noise in product(witnesses, [0, 1e-4, 0.3]):
                theta = witness * (1 + noise * rng.standard_normal(witness.shape))
                frame = objective.coordinates.frame
                point = objective.evaluate(frame.from_raw(theta[:, 1:], theta[:, 0]))
                if not point.value < 1e6:
                    continue
                true_gap = case.value(theta) / best - 1
                gap = measured_gap(QuadraticModels(objective, TOL), point)
                assert gap.separation is None
                assert not gap.certified or gap.value >= true_gap - 1e-11, (seed, noise)
                if seed % 6 == 4 and witness is witnesses[0] and not noise:  # That is the optimum.
                    assert gap.certified
                    assert gap.within(TOL)
                for dual in (None, lambda _, at: at.derivative, lambda _, at: 1.01 * at.derivative):
                    bound = certify(objective, point, dual).bound
                    assert relative(objective, point, bound) >= true_gap - 1e-11, (seed, noise)


def fitted_or_named(model, X, y):
    """Whether the fit converged. If it did not, it names a wild cell, and claims no separation."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        report = model.fit(X, y).report_
    assert report.converged or "Row " in report.warning, report
    return report.converged


def weights(model):
    return np.column_stack([np.atleast_1d(model.intercept_), np.atleast_2d(model.coef_)])


@pytest.mark.parametrize("estimator", [LinearClassifier, GDClassifier])
@pytest.mark.parametrize(("loss", "classes"), CLASSES)
@pytest.mark.parametrize("penalty", PENALTIES)
def test_classifiers_reach_the_optimum_past_a_wild_cell(estimator, loss, classes, penalty):
    for seed, (size, label) in enumerate(product(SIZES, [0, classes - 1])):
        X, y = ordinary(np.random.default_rng(seed), loss, classes)
        X[0, 0], y[0] = size, label
        case = Case(X, y, loss, PENALTIES[penalty])
        model = estimator(**case.settings).fit(sparse.csr_array(X) if seed % 3 == 2 else X, y)
        best = min(map(case.value, case.wild_witnesses(size == X)))
        assert model.report_.certified
        assert case.value(weights(model)) / best - 1 <= model.report_.gap + 1e-11 < 2 * model.tol


@pytest.mark.parametrize(("loss", "classes"), AMOUNTS + CLASSES)
@pytest.mark.parametrize("kind", ["column", "two cells", "row"])
def test_several_wild_cells_bring_no_false_claim(loss, classes, kind):
    for seed, (size, penalty) in enumerate(product(SIZES[::2], PENALTIES.values())):
        rng = np.random.default_rng(seed)
        X, y = ordinary(rng, loss, classes)
        wild = wild_cell(rng, X, size, kind)
        case = Case(X, y, loss, penalty)
        estimator = LinearClassifier if classes else LinearRegressor
        model = estimator(max_iter=30 if kind == "row" else 200, **case.settings)
        witnesses = case.wild_witnesses(wild)
        if kind == "row":  # Opposite slopes cancel the two cells.
            witnesses.append(case.witness(np.array([[1, 0], [-1, 0], [0, 1.0]])))
        if fitted_or_named(model, X, y):
            best = min(map(case.value, witnesses))
            assert case.value(weights(model)) / best - 1 <= model.tol, (seed, model.report_)


def test_a_real_separation_is_still_found_beside_a_wild_cell():
    X, y = ordinary(np.random.default_rng(0), "logistic", 2)
    X[0, 0], X[:, 2], y[:4] = 1e13, np.arange(100) // 2 == 1, 1
    with pytest.warns(ConvergenceWarning, match="separated by column 2,"):
        LinearClassifier(l2=0).fit(X, y)
