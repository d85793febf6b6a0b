import math

import numpy as np
import pytest

from steepest import metrics


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_errors_by_hand_in_any_unit(unit):
    truth, predicted = np.array([[1, 2, 6], [2, 2, 3]]) * unit
    assert metrics.rmse(truth, predicted) / unit == pytest.approx(math.sqrt(10 / 3))
    assert metrics.r2(truth, predicted) == pytest.approx(1 - 10 / 14)


def test_small_integers_do_not_wrap_around():
    assert metrics.mse(np.uint8([0, 200]), np.uint8([100, 0])) == 25_000


def test_class_scores_by_hand():
    truth, predicted = list("abba"), list("abab")
    assert metrics.accuracy(truth, predicted) == 0.5
    assert metrics.confusion(truth, list("abbb")).tolist() == [[1, 1], [0, 2]]
    expected = -math.log(0.9 * 0.8 * 0.4 * 0.5) / 4
    assert metrics.log_loss(truth, [0.1, 0.8, 0.4, 0.5]) == pytest.approx(expected)


@pytest.mark.parametrize("score", [metrics.mse, metrics.rmse, metrics.r2, metrics.accuracy])
@pytest.mark.parametrize(
    ("truth", "predicted", "message"),
    [
        ([], [], "may not be empty"),
        ([1, 2], [1], "same length"),
        ([1, np.nan], [1, 2], "y_true has NaN at row 1"),
        ([1, 2], [np.inf, 2], "y_pred has infinity at row 0"),
    ],
)
def test_bad_input_is_refused(score, truth, predicted, message):
    with pytest.raises(ValueError, match=message):
        score(truth, predicted)


def test_r2_refuses_a_constant_target():
    with pytest.raises(ValueError, match="target that varies"):
        metrics.r2([0.1] * 3, [0.1, 0.2, 0.3])
