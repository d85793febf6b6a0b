"""Each way that descent goes wrong is named, with its numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import Truth, assert_optimal
from sklearn import exceptions

from steepest import ConvergenceWarning, DivergenceError, GDClassifier, GDRegressor


@pytest.mark.parametrize(
    ("data", "settings", "cure"),
    [
        ("plane", {"learning_rate": 50}, "stable limit"),
        ("flats", {"learning_rate": 1.0}, r"stable limit of 0\.940"),
        ("flats", {"learning_rate": 1.1}, r"stable limit of 0\.940"),
        ("flats", {"learning_rate": 1.2e-4, "standardize": False}, "0.0001146.*standardize=True"),
        ("flats", {"learning_rate": 0.6, "batch_size": 1}, "batches of 1"),
    ],
)
def test_divergence_is_caught_within_ten_epochs(request, data, settings, cure):
    X, y, *_ = request.getfixturevalue(data)
    with pytest.raises(DivergenceError, match=cure) as caught:
        GDRegressor(**settings).fit(X, y, intercept_init=0)
    assert caught.value.epoch <= 10
    assert f"epoch {caught.value.epoch}" in str(caught.value)


def test_a_loss_that_rises_until_the_rate_has_decayed_is_no_divergence(flats):
    X, y, *_ = flats
    model = GDRegressor(learning_rate=1.0, decay=0.005).fit(X, y)
    assert model.history_.loss.max() > model.history_.loss[0]
    assert_optimal(model, X, y)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"learning_rate": 0.05, "batch_size": 1}, "noise floor"),
        ({"learning_rate": 0.02, "batch_size": 1, "shuffle": False}, "noise floor"),
        ({"learning_rate": 0.939, "max_epochs": 200}, r"oscillates.*best rate is 0\.499"),
        ({"learning_rate": 1e-4}, r"too small\. Try 0\.499"),
        ({"learning_rate": 0.05, "halve_every": 2}, "decay shrank the rate too soon"),
        ({"learning_rate": 0.2, "max_epochs": 3}, "budget ran out"),
        ({"learning_rate": 1e-4, "stop": "loss_change", "tol": 1e-3}, "stopped changing"),
    ],
)
def test_a_run_that_falls_short_warns_with_its_cause_and_its_gap(flats, settings, cause):
    X, y, *_ = flats
    with pytest.warns(ConvergenceWarning, match=cause) as caught:
        model = GDRegressor(**settings).fit(X, y, intercept_init=0)
    assert model.report_.converged == ("stop" in settings)
    assert str(caught[0].message) in model.report_.notes
    assert 1 <= model.report_.gap / Truth(X, y).gap(model) < 10


def test_a_flat_loss_with_wrong_weights_is_put_down_to_conditioning(flats):
    model = GDRegressor(learning_rate=1.1e-4, standardize=False, max_epochs=20_000)
    with pytest.warns(ConvergenceWarning, match="condition number 111,626.*standardize=True"):
        model.fit(*flats[:2])
    assert_allclose(model.history_.loss[-1], 17.7341, atol=1e-4)
    assert_allclose([model.intercept_, *model.coef_], [0.483, 0.925, -0.357, -5.196], atol=1e-3)


def test_scikit_learn_users_can_filter_the_warning_and_it_points_at_their_line(flats):
    with pytest.warns(exceptions.ConvergenceWarning) as caught:
        GDRegressor(learning_rate=0.01, max_epochs=1).fit(*flats[:2])
    assert caught[0].filename == __file__


def test_light_weights_and_an_overwhelming_penalty_get_notes(flats):
    X, y, *_ = flats
    model = GDRegressor(l1=2).fit(X, y, np.full(480, 1 / 480))
    assert not model.coef_.any()
    assert "every slope is zero" in repr(model.report_)
    assert "add up to" not in repr(model.report_)  # Their scale matters to the prior alone.
    model = GDClassifier().fit(X, y > 100, np.full(480, 1 / 480))
    assert "add up to 1 for 480 rows" in repr(model.report_)


@pytest.mark.parametrize(("rate", "standardize"), [(0.01, False), (2.0, True)])
def test_a_stream_at_too_high_a_rate_raises_long_before_it_overflows(flats, rate, standardize):
    X, y, *_ = flats
    model = GDRegressor(learning_rate=rate, standardize=standardize)
    with pytest.raises(DivergenceError, match=f"rate {rate:g}"):
        model.partial_fit(X[:30], y[:30])
