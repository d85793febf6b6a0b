"""The prior of l2="auto", and maximum likelihood for tables."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_svmlight_files
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import steepest
from steepest import LinearClassifier

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1000, 2))
Y = RNG.random(1000) < expit(X @ [3, 1])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_each_column_is_shrunk_by_its_typical_value(store):
    rng = np.random.default_rng(1)
    rare = rng.random((1000, 2)) < 0.03
    table = np.column_stack([7 * X[:, 0] + 3, rare[:, 0], rare[:, 1] * rng.uniform(20, 40, 1000)])
    typical = np.array([table[:, 0].std(), 1, np.sqrt(np.mean(table[rare[:, 1], 2] ** 2))])
    model = LinearClassifier(tol=1e-13).fit(store(table), Y)
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(table / typical, Y)
    assert_allclose(model.coef_, peer.coef_ / typical, rtol=1e-5)
    assert_allclose(model.l2_factors_, (typical / table.std(axis=0)) ** 2)
    assert (LinearClassifier(l2=model.l2_).fit(store(table), Y).l2_factors_ == 1).all()


def test_the_prior_suits_text(public_data):
    files = [public_data / "libsvm" / f"text_small_{part}.dat" for part in ("train", "test")]
    train, y, test, truth = load_svmlight_files(files)
    ours, theirs = (
        log_loss(truth, model.fit(train, y).predict_proba(test))
        for model in (LinearClassifier(), LogisticRegression())
    )
    assert ours < theirs


def levels(rng, n):
    return sparse.csr_array((np.ones(n), rng.integers(0, 1200, n), np.arange(n + 1)))


def test_rare_levels_do_not_defeat_the_prior():
    rng = np.random.default_rng(0)
    table = sparse.csr_matrix(levels(rng, 6000))
    y = rng.random(6000) < expit(table @ rng.normal(0, 1.5, table.shape[1]))
    ours, theirs = (
        log_loss(y[3000:], model.fit(table[:3000], y[:3000]).predict_proba(table[3000:]))
        for model in (LinearClassifier(), LogisticRegression())
    )
    assert ours < 1.001 * theirs


@pytest.mark.parametrize(("cell", "zeros"), [(99999, 0), (-1e9, 0), (99999, 0.6)])
def test_one_wild_cell_does_not_defeat_the_prior(cell, zeros):
    wild = X * (np.random.default_rng(1).random((1000, 1)) >= zeros)
    clean = LinearClassifier(l2=0).fit(wild, Y).score(wild, Y)
    wild[np.argmax((cell > 0) == Y), 0] = cell
    assert LinearClassifier().fit(wild, Y).score(wild, Y) > clean - 0.01


def fit(**columns):
    return steepest.fit(pl.DataFrame(columns), "y", holdout=0)


def test_a_table_gets_no_penalty_where_the_likelihood_has_a_maximum():
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(X, Y)
    assert_allclose(fit(a=X[:, 0], b=X[:, 1], y=Y).coef_, peer.coef_, rtol=1e-3)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"a": X[:, 0], "b": X[:, 1], "y": X[:, 1] > 0}, "separated by column 'b'"),
        ({"a": X[:, 0], "g": np.where(Y & (X[:, 1] > 1.5), "z", "a"), "y": Y}, "column 'g=z'"),
        ({"a": X[:, 0], "b": X[:, 1], "y": np.arange(1000) < 9}, "only 9 rows for 2 slopes"),
    ],
)
def test_a_table_gets_the_prior_and_the_reason_where_it_has_none_or_few_rows(columns, cause):
    model = fit(**columns)
    assert (model.model.l2, model.report_.converged) == (1 / 2000, True)
    assert cause in model.report_.notes[-1]


def test_errors_that_would_cost_more_than_the_fit_are_formed_only_on_request():
    rng = np.random.default_rng(0)
    table = sparse.csr_matrix(levels(rng, 6000))
    y = rng.random(6000) < 0.5
    with pytest.raises(ValueError, match="cost more than the fit"):
        LinearClassifier().fit(table, y).summary()
    assert LinearClassifier(errors="classical").fit(table, y).errors_ == "classical"
