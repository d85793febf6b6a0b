"""Classifiers to a gap of 1e-6. Each peer gets the loosest tolerance that reaches it."""

from functools import partial

from sklearn.linear_model import LogisticRegression

from benchmarks.harness import Race, case
from benchmarks.problems import Objective, columns, labels, words
from steepest import LinearClassifier


def logistic_race(X, y, solvers, weight=None, estimator=LinearClassifier, calls=1, **peers):
    total = len(y) if weight is None else weight.sum()
    truth = Objective(X, y, "logistic", l2=1 / (2 * total), weight=weight)
    ours = partial(estimator(standardize=False, tol=1e-6).fit, X, y, weight)
    truth.gap(ours())

    def scikit_learn(solver, tol):
        return LogisticRegression(solver=solver, tol=tol, max_iter=5000).fit(X, y, weight)

    peers |= {solver: partial(scikit_learn, solver) for solver in solvers}
    peers = {name: truth.loosest(fit) for name, fit in peers.items()}
    return Race(ours, peers, truth.verdict, calls=calls)


def dense_logistic(correlation, solvers):
    X = columns(500_000, 100, correlation)
    yield logistic_race(X, labels(X), solvers)


case(11, "logistic, 500k × 100, neighbours correlated 0.9", 5)(
    partial(dense_logistic, 0.9, ["newton-cholesky", "lbfgs"])
)
case(12, "logistic, 500k × 100, independent columns", 2)(partial(dense_logistic, 0, ["lbfgs"]))


@case(13, "sparse logistic, 300k × 50k, 16M values", 2)
def sparse_logistic():
    import snapml
    from scipy.sparse import csr_matrix

    X = csr_matrix(words(300_000, 50_000, 16_000_000))
    y = labels(X)

    def snap(tol):
        model = snapml.LogisticRegression(fit_intercept=True, tol=tol, n_jobs=2, dual=True)
        model.fit(X, y)
        return model

    yield logistic_race(X, y, [], **{"Snap ML": snap})


@case("13-scikit-learn", "sparse logistic, 300k × 50k, 16M values", 4)
def sparse_logistic_beside_scikit_learn():
    X = words(300_000, 50_000, 16_000_000)
    yield logistic_race(X, labels(X), ["newton-cg"])
