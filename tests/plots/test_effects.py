"""A term's picture shows its effect and the interval of least squares."""

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import steepest
from steepest import plots
from steepest.plots.report import fit_report

RNG = np.random.default_rng(0)
X, ARM = RNG.uniform(0, 5, 200), np.resize(["control", "control", "pill"], 200)
Y = np.sin(X) + X * (ARM == "pill") + RNG.normal(size=200)
TABLE = pl.DataFrame({"x": X, "arm": ARM, "y": Y})


def fit(formula):
    return steepest.fit(TABLE, formula=formula, holdout=0, errors="classical")


def drawn(formula, term):
    return plots.effect(fit(formula), term, ax=Figure().add_subplot())


def test_a_curve_has_the_effect_and_the_band_of_its_columns():
    ax = drawn("y ~ poly(x, 2)", "x")
    x, effect = ax.lines[0].get_data()
    A, rows = (np.column_stack([v - X.mean(), v**2 - np.mean(X**2)]) for v in (X, x))
    slopes, [squares], *_ = np.linalg.lstsq(A, Y - Y.mean())
    variances = np.einsum("ij,jk,ik->i", rows, np.linalg.inv(A.T @ A), rows) * squares / 197
    assert_allclose(x[[0, -1]], [X.min(), X.max()])
    assert_allclose(effect, rows @ slopes, atol=1e-9)
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx((effect + stats.t.ppf(0.975, 197) * variances**0.5).max())


def test_an_interaction_has_a_line_for_each_level():
    ax = drawn("y ~ arm*x", "arm:x")
    for line, arm in zip(ax.lines, ["control", "pill"], strict=False):
        x, effect = line.get_data()
        assert line.get_label() == arm
        own = np.polyfit(X[arm == ARM], Y[arm == ARM], 1)
        assert_allclose(effect, np.polyval(own, x) - Y.mean(), atol=1e-9)


def test_levels_are_points_at_their_means():
    ax = drawn("y ~ arm", "arm")
    means = [Y[arm == ARM].mean() - Y.mean() for arm in ("control", "pill")]
    assert_allclose(ax.lines[0].get_ydata(), means)


def test_levels_that_never_come_together_get_no_point():
    rows = TABLE.with_columns(dose=np.where(ARM == "pill", np.resize([10, 2], 200), 2))
    model = steepest.fit(rows, "y ~ C(dose):arm", holdout=0)
    ax = plots.effect(model, "dose:arm", ax=Figure().add_subplot())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["2", "10"]
    assert np.isnan([line.get_ydata() for line in ax.lines[:2]]).tolist() == [[0, 1], [0, 0]]


def test_an_unknown_term_gets_the_known_ones():
    with pytest.raises(ValueError, match=r"no term 'z' to draw, only 'spline\(x, 3\)'"):
        drawn("y ~ spline(x, 3)", "z")


@pytest.mark.parametrize("formula", ["y ~ spline(x, 3)*arm", "y ~ spline(x, 3) | arm"])
def test_the_report_draws_each_widest_term(formula):
    page = fit_report(fit(formula), None)
    assert page.count("Compared with the average row") == 1
