import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import assert_optimal, table
from scipy import sparse, special

from steepest import GDClassifier, LinearClassifier

both = pytest.mark.parametrize("estimator", [LinearClassifier, GDClassifier])


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-1, 7], [2.0, 3.0]])
@pytest.mark.parametrize("store", [list, np.array, pd.Series, pd.Categorical])
def test_labels_of_any_type_come_back(labels, store):
    y = [labels[1], labels[1], labels[0], labels[0]]
    model = LinearClassifier().fit([[0], [1], [2], [3]], store(y))
    assert model.classes_.tolist() == labels
    assert model.predict([[0], [1], [2], [3]]).tolist() == y


@both
@pytest.mark.parametrize("task", ["binary", "classes"])
def test_probabilities_are_the_softmax_of_the_scores(estimator, task):
    X, y = table(100, 3, task=task)
    model = estimator().fit(X, y)
    scores = X @ model.coef_.T + model.intercept_
    if task == "binary":
        scores = np.column_stack([np.zeros(100), scores])
    assert_allclose(model.predict_proba(X), special.softmax(scores, axis=1))
    assert not hasattr(estimator(loss="squared_hinge"), "predict_proba")


@both
@pytest.mark.parametrize("class_weight", ["balanced", {0: 5, 2: 0.5}])
def test_class_weights_are_row_weights(estimator, class_weight):
    X, y = table(200, 3, task="classes")
    factors = 200 / 3 / np.bincount(y) if class_weight == "balanced" else np.array([5, 1, 0.5])
    assert_optimal(estimator(class_weight=class_weight).fit(X, y), X, y, factors[y])


@both
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_many_classes_some_of_them_rare(estimator, store):
    X, score = table(600, 6, density=0.7)
    y = np.digitize(score, np.linspace(score.min(), score.max(), 15))
    assert_optimal(estimator().fit(store(X), y), X, y)


@pytest.mark.parametrize("settings", [{"loss": "squared_hinge"}, {"l1": 1e-3, "l2": 0}])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_wide_table_that_can_be_fitted_almost_exactly(settings, store):
    X, y = table(300, 2200, task="binary", density=0.02)
    assert_optimal(LinearClassifier(**settings).fit(store(X), y), X, y)


def test_a_missing_label_in_a_list_of_words_is_no_class():
    with pytest.raises(ValueError, match="no label at row 2"):
        LinearClassifier().fit([[0], [1], [2]], ["a", "b", np.nan])


def test_scoring_labels_that_are_spelled_differently_shows_both_sets():
    model = LinearClassifier().fit([[0], [1]], ["a", "b"])
    assert model.score([[0], [1]], ["b", "b"], [1, 3]) == 0.75
    with pytest.raises(ValueError, match=r"\['a.', 'b.'\] against \['a', 'b'\]"):
        model.score([[0], [1]], ["a.", "b."])


@both
@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
@pytest.mark.parametrize("store", [np.float32, np.float64, sparse.csr_array])
def test_many_classes_are_found_in_single_precision_and_proven_in_double(estimator, loss, store):
    rng = np.random.default_rng(0)
    y = rng.integers(30, size=400)
    X = (rng.standard_normal((30, 24))[y] + rng.standard_normal((400, 24))).astype(np.float32)
    X[:, 0] += 1e4
    model = estimator(loss=loss, l2=0.02, tol=1e-10).fit(store(X), y)
    assert model.report_.method == "preconditioned L-BFGS"
    assert_optimal(model, X, y)
