"""Each loss is scored by its own measure, beside a baseline with the same offset."""

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy.optimize import minimize_scalar
from scipy.special import expit, xlogy
from sklearn import metrics as peer

import steepest
from steepest import plots

RNG = np.random.default_rng(0)
X, YEARS = RNG.normal(size=400), RNG.uniform(0.1, 3, 400)
COUNTS = RNG.poisson(YEARS * np.exp(X)).astype(float)
AMOUNTS = RNG.gamma(2, np.exp(X))


def table(y):
    return pl.DataFrame({"x": X, "years": YEARS, "y": y})


@pytest.mark.parametrize(("loss", "power", "y"), [("poisson", 1, COUNTS), ("gamma", 2, AMOUNTS)])
@pytest.mark.parametrize("exposed", [False, True])
def test_deviance(loss, power, y, exposed, tmp_path):
    train, test, years = table(y)[:300], table(y)[300:], YEARS if exposed else np.ones(400)
    options = {"exposure": "years"} if exposed else {}
    model = steepest.fit(train, "y", loss=loss, use="x", test=test, **options)
    found = model.as_dict()["test"]
    rate = y[:300].sum() / years[:300].sum() if power == 1 else np.mean(y[:300] / years[:300])
    for scores, predicted in (
        (found, model.predict(test)),
        (found["baseline"], rate * years[300:]),
    ):
        expected = peer.mean_tweedie_deviance(y[300:], predicted, power=power)
        assert scores["deviance"] == pytest.approx(expected, rel=1e-6)
    assert "it has deviance" in str(model)


def test_the_baseline_of_amounts_and_of_classes_has_the_offset_too():
    found = steepest.fit(table(AMOUNTS + YEARS), "y", offset="years", holdout=0).as_dict()["train"]
    assert found["baseline"]["mse"] == pytest.approx(AMOUNTS.var())
    y = X + YEARS + RNG.logistic(size=400) > 1
    found = steepest.fit(table(y), "y", offset="years", holdout=0).as_dict()["train"]
    best = minimize_scalar(lambda b: peer.log_loss(y, expit(b + YEARS))).fun
    assert found["baseline"]["log_loss"] == pytest.approx(best)


@pytest.mark.parametrize(
    ("y", "loss"), [(COUNTS, "poisson"), (AMOUNTS, "gamma"), (AMOUNTS * (COUNTS > 0), "tweedie")]
)
def test_negative_predictions_name_the_loss_to_try(y, loss):
    model = steepest.fit(table(y), "y", use="x", holdout=0)
    [found] = [each for each in model.as_dict()["findings"] if "never negative" in each]
    assert f"{np.sum(np.polyval(np.polyfit(X, y, 1), X) < 0)} of the 400" in found
    assert f"--loss {loss} " in found


def test_counts_get_deviance_residuals_and_the_mean_of_each_tenth():
    rows, offset = (X[:, None], COUNTS), np.log(YEARS)
    model = steepest.LinearRegressor(loss="poisson").fit(*rows, offset=offset)
    mean = model.predict(rows[0], offset=offset)
    ax = plots.residuals(model, *rows, offset=offset, ax=Figure().add_subplot())
    deviances = 2 * (xlogy(COUNTS, COUNTS / mean) - COUNTS + mean)
    expected = np.c_[mean, np.sign(COUNTS - mean) * np.sqrt(deviances)]
    assert ax.collections[0].get_offsets().data == pytest.approx(expected)
    ax = plots.predicted(model, *rows, offset=offset, ax=Figure().add_subplot())
    assert ax.lines[0].get_xdata() == pytest.approx(COUNTS[mean.argsort()].reshape(10, -1).mean(1))


@pytest.mark.parametrize("target", ["y", "log(y)"])
def test_a_quantile_is_scored_by_its_pinball_loss_in_the_targets_units(target):
    train, test, y = table(AMOUNTS)[:301], table(AMOUNTS)[301:], AMOUNTS[301:]
    model = steepest.fit(train, formula=f"{target} ~ x", loss="quantile", quantile=0.9, test=test)
    found, constant = model.as_dict()["test"], np.sort(AMOUNTS[:301])[270]
    for scores, predicted in ((found, model.predict(test)), (found["baseline"], 0 * y + constant)):
        assert scores["pinball"] == pytest.approx(peer.mean_pinball_loss(y, predicted, alpha=0.9))


def test_a_quantiles_residuals_say_how_many_lie_below():
    model = steepest.LinearRegressor(loss="quantile", quantile=0.9).fit(X[:, None], AMOUNTS)
    ax = plots.residuals(model, X[:300, None], AMOUNTS[:300] + 0.1, ax=Figure().add_subplot())
    below = np.mean(AMOUNTS[:300] + 0.1 < model.predict(X[:300, None]))
    assert ax.lines[0].get_label() == f"{below:.1%} lie below; the aim is 90%"
