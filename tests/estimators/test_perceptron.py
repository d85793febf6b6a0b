import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import table
from scipy import sparse

from steepest import ConvergenceWarning, Perceptron

ignore_overlap = pytest.mark.filterwarnings("ignore:The perceptron found no boundary")


def by_hand(X, y, rates):
    """The weights, intercept first, after each row of each epoch."""
    theta, seen = np.zeros(X.shape[1] + 1), []
    for rate in rates:
        for row, sign in zip(np.column_stack([np.ones(len(X)), X]), 2 * y - 1, strict=True):
            if sign * (row @ theta) <= 0:
                theta = theta + rate * sign * row
            seen.append(theta)
    return np.array(seen)


@ignore_overlap
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("average", [False, True])
def test_overlapping_classes_end_on_the_best_or_the_mean_weights(store, average):
    X, y = table(50, 3, task="binary", density=0.7)
    settings = {"standardize": False, "shuffle": False, "decay": 0.5, "max_epochs": 6}
    model = Perceptron(average=average, **settings).fit(store(X), y)
    seen = by_hand(X, y, 1 / (1 + 0.5 * np.arange(6)))
    ends = seen[49::50]
    mistakes = ((ends[:, 1:] @ X.T + ends[:, :1]) * (2 * y - 1) <= 0).sum(axis=1)
    assert model.history_.mistakes.tolist() == mistakes.tolist()
    expected = seen.mean(axis=0) if average else ends[mistakes.argmin()]
    assert_allclose([*model.intercept_, *model.coef_[0]], expected)


def test_it_gives_up_on_overlapping_classes_and_says_so():
    X, y = table(20_000, 10, task="binary")
    with pytest.warns(ConvergenceWarning, match="may not be separable.*best weights"):
        model = Perceptron().fit(X, y)
    assert (model.report_.reason, model.report_.converged) == ("not_separable", False)
    assert np.sum(model.predict(X) != y) == model.history_.mistakes.min()


def test_it_separates_several_classes():
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=200)
    X = np.array([[0, 0], [5, 0], [10, 0], [5, 8]])[y] + rng.uniform(-2, 2, (200, 2))
    model = Perceptron().fit(X, y)
    assert (model.score(X, y), model.report_.reason) == (1, "no_mistakes")
