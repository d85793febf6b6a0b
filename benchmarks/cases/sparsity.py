"""Wide tables under l1, and margins on text, beside the programs that are made for them."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn import linear_model, svm

from benchmarks import r
from benchmarks.harness import Race, case
from benchmarks.problems import Fit, Objective, columns, labels, numbers, tf_idf
from steepest import LinearClassifier, LinearRegressor

TRUE_SLOPES = 100


def wide_table(n=1000, d=20_000):
    X = columns(n, d, 0.6)
    return X, numbers(X, share=TRUE_SLOPES / X.shape[1])


def wide_lasso(share, d=20_000):
    """Under this share of the l1 that leaves no column. The peers get the order they prefer."""
    import celer
    import skglm

    X, y = wide_table(d=d)
    X = np.asfortranarray(X)
    l1 = share * 2 * np.abs(X.T @ (y - y.mean())).max() / len(y)
    truth = Objective(X, y, "squared", l1=l1)
    solvers = {"skglm": skglm.Lasso, "celer": celer.Lasso, "Lasso": linear_model.Lasso}
    yield Race(
        partial(LinearRegressor(l1=l1, standardize=False, tol=1e-6).fit, X, y),
        {
            name: truth.loosest(lambda tol, lasso=lasso: lasso(l1 / 2, tol=tol).fit(X, y))
            for name, lasso in solvers.items()
        },
        lambda model: f"{truth.verdict(model)}, {np.count_nonzero(model.coef_)} columns",
    )


case(21, "lasso to gap 1e-6, 1,000 × 20,000, about 130 chosen", 1.5)(partial(wide_lasso, 0.21))
case(22, "lasso to gap 1e-6, 1,000 × 20,000, about 740 chosen", 1.2)(partial(wide_lasso, 0.037))
case("21-narrow", "row 21 with 2,000 columns", 1)(partial(wide_lasso, 0.21, 2000))
case("21-broad", "row 21 with 200,000 columns", 1)(partial(wide_lasso, 0.21, 200_000))


def wide_path(estimator, loss, family):
    """Each side chooses l1 by five folds, and is judged on as many rows that it has not seen."""
    X, y = wide_table(2000, 20_000)
    y = y if loss == "squared" else 1.0 * (y > 0)
    (X, X_test), (y, y_test) = np.array_split(X, 2), np.array_split(y, 2)
    unseen = Objective(X_test, y_test, loss)
    with r.session("glmnet") as R:
        R.put(X=X, y=y)
        call = f'cv.glmnet(X, y, family = "{family}", foldid = rep_len(1:5, length(y)))'
        yield Race(
            partial(estimator(l1="cv", l2=0).fit, X, y),
            {"cv.glmnet": R.peer(call, 'coef(fit, s = "lambda.min")', Fit.of)},
            lambda model: (
                f"test loss {unseen.value(model):.4f}, {np.count_nonzero(model.coef_)} columns"
            ),
        )


case(23, "lasso with 5-fold choice of the penalty, 1,000 × 20,000", 2)(
    partial(wide_path, LinearRegressor, "squared", "gaussian")
)
case("23-logistic", "logistic with 5-fold choice of l1, 1,000 × 20,000", 2)(
    partial(wide_path, LinearClassifier, "logistic", "binomial")
)


def on_text(loss, penalty, solvers, in_scikit_learn):
    """At C = 1, to a gap of 1e-4, beside LIBLINEAR's own package and scikit-learn's copy of it."""
    from liblinear import liblinearutil

    X = sparse.csr_matrix(tf_idf(200_000, 50_000, 12_000_000))
    y = labels(X, share=0.1)
    strengths = {"l1": 1 / len(y), "l2": 0} if penalty == "l1" else {"l2": 0.5 / len(y)}
    truth = Objective(X, y, loss, **strengths, gap=1e-4)

    def liblinear(options, tol):
        model = liblinearutil.train(y, X, f"{options} -B 1 -e {tol} -q")
        return Fit(*model.get_decfun(model.get_labels().index(1)))

    if loss == "hinge":
        truth.judge_by(liblinear(solvers[0], 1e-3))
    tols = 10.0 ** -np.arange(-0.5, 6, 0.5)
    peers = {f"LIBLINEAR {options}": partial(liblinear, options) for options in solvers}
    peers["scikit-learn's LIBLINEAR"] = lambda tol: in_scikit_learn(tol=tol).fit(X, y)
    yield Race(
        partial(LinearClassifier(loss=loss, **strengths, standardize=False, tol=1e-4).fit, X, y),
        {name: truth.loosest(fit, tols) for name, fit in peers.items()},
        truth.verdict,
    )


@case(24, "logistic under l1, tf-idf 200k × 50k, to gap 1e-4", 1.5)
def logistic_on_text():
    peer = partial(linear_model.LogisticRegression, solver="liblinear", l1_ratio=1)
    yield from on_text("logistic", "l1", ["-s 6 -R"], peer)


@case(25, "squared hinge, tf-idf 200k × 50k, to gap 1e-4", 2)
def squared_hinge_on_text():
    yield from on_text("squared_hinge", "l2", ["-s 1"], partial(svm.LinearSVC, dual=True))


@case(36, "hinge, tf-idf 200k × 50k, to gap 1e-4", 2)
def hinge_on_text():
    yield from on_text("hinge", "l2", ["-s 3"], partial(svm.LinearSVC, loss="hinge", dual=True))
