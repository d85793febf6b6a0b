import math

import numpy as np
import pytest

from steepest import GDClassifier, GDRegressor, LinearRegressor, Perceptron, sweep

GOAL = 16.6925669092015  # 0.1% above the flats' least loss


def test_the_flats_take_their_known_epochs(flats):
    estimator, rates = GDRegressor(target_loss=GOAL), [0.01, 0.1, 0.5, 0.9, 1.0, 1.1]
    found = sweep(estimator, *flats[:2], rates, seeds=1, intercept_init=0)
    assert [run.outcome for run in found] == ["reached"] * 4 + ["diverged"] * 2
    assert [run.epochs for run in found][:4] == [316, 29, 2, 57]
    assert 16.675891 < found[0].loss <= GOAL
    assert found[-1].loss == math.inf
    assert round(found.max_stable_rate, 4) == 0.9403
    assert not hasattr(estimator, "coef_")
    assert estimator.learning_rate == "auto"


def test_each_seed_is_the_run_that_fit_makes(flats):
    estimator = GDRegressor(batch_size=1, target_loss=GOAL, max_epochs=400)
    found = sweep(estimator, *flats[:2], np.array([0.005, 0.05]), seeds=[3, 5, 8])
    epochs = sorted(
        estimator.set_params(learning_rate=0.005, random_state=seed).fit(*flats[:2]).n_iter_
        for seed in (3, 5, 8)
    )
    assert epochs[0] < epochs[-1]
    assert found.spread == [(0.005, 3, 0, 3, *epochs), (0.05, 0, 0, 3, None, None, None)]
    assert [run[1:4] for run in found][3:] == [(seed, "not reached", 400) for seed in (3, 5, 8)]
    assert ", ".join(map(str, epochs)) in repr(found)


def test_a_ridge_lowers_the_limit_to_where_runs_do_diverge(flats):
    limit = 2 / (2.1270544 + 2 * 0.5)
    found = sweep(GDRegressor(l2=0.5), *flats[:2], [0.98 * limit, 1.02 * limit], seeds=1)
    assert found.max_stable_rate == pytest.approx(limit)
    assert [run.outcome for run in found] == ["reached", "diverged"]


def test_a_classifier_is_swept_without_a_limit(flats):
    found = sweep(GDClassifier(l2=0.01, max_epochs=300), flats[0], flats[1] > 60, [0.001, 2], 2)
    assert [run.outcome for run in found] == ["not reached"] * 2 + ["reached"] * 2
    assert found.max_stable_rate is None


@pytest.mark.parametrize(
    ("estimator", "rates", "seeds", "cause"),
    [
        (LinearRegressor(), [0.1], 1, "takes a GDRegressor"),
        (Perceptron(), [0.1], 1, "takes a GDRegressor"),
        (GDRegressor(), [], 1, "at least one rate"),
        (GDRegressor(), [0.1], 0, "one seed"),
        (GDRegressor(), [0.1, -1], 1, "above 0"),
        (GDRegressor(), ["auto"], 1, "above 0"),
    ],
)
def test_bad_requests_are_named(flats, estimator, rates, seeds, cause):
    with pytest.raises(ValueError, match=cause):
        sweep(estimator, *flats[:2], rates, seeds)


def test_a_decay_needs_no_rate_on_the_estimator(flats):
    (run,) = sweep(GDRegressor(decay=0.005), *flats[:2], [1.0], seeds=1)
    assert run.outcome == "reached"  # it starts above the limit, and recovers
