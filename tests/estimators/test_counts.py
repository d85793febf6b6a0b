"""Counts, amounts and shares: the losses that are deviances."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import DEVIANCES, Truth, assert_optimal
from scipy import special
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_gamma_deviance, mean_poisson_deviance

import steepest
from steepest import ConvergenceWarning, GDRegressor, LinearRegressor

both_solvers = pytest.mark.parametrize("estimator", [LinearRegressor, GDRegressor])


def counts(n=300, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, rng.poisson(np.exp(X @ [0.8, -0.3, 0])).astype(float)


def indicators(frame):
    return pd.get_dummies(frame.astype(str), drop_first=True, dtype=float)


# The expected values in the next four tests are those of R's glm.


def test_claims_with_their_exposure(public_data):
    frame = pd.read_csv(public_data / "statistics/insurance.csv")
    X, y, offset = indicators(frame.iloc[:, :3]), frame["Claims"], np.log(frame["Holders"])
    model = LinearRegressor(loss="poisson").fit(X, y, offset=offset)
    predicted = model.predict(X, offset)
    assert_allclose(len(y) * mean_poisson_deviance(y, predicted), 51.420033, rtol=1e-6)
    assert_allclose(predicted[:2], [31.863585, 35.275867], rtol=1e-6)
    assert_allclose(model.coef_[X.columns == "District_4"], 0.23420533, rtol=1e-6)


def test_shares_with_their_trials(public_data):
    frame = pd.read_csv(public_data / "statistics/esoph.csv")
    X, trials = indicators(frame.iloc[:, :3]), frame["ncases"] + frame["ncontrols"]
    y = frame["ncases"] / trials
    share = LinearRegressor(loss="binomial").fit(X, y, trials).predict(X)
    divergence = special.rel_entr(y, share) + special.rel_entr(1 - y, 1 - share)
    assert_allclose(2 * trials @ divergence, 82.336872, rtol=1e-6)


def test_amounts_whose_noise_grows_with_them(public_data):
    frame = pd.read_csv(public_data / "statistics/engel.csv")
    X, y = np.log(frame[["income"]]), frame["foodexp"]
    model = LinearRegressor(loss="gamma").fit(X, y)
    assert_allclose([model.intercept_, *model.coef_], [0.50678875, 0.86288871], rtol=2e-6)
    assert_allclose(len(y) * mean_gamma_deviance(y, model.predict(X)), 4.273952, rtol=1e-6)


@both_solvers
def test_a_raw_exposure_as_a_column_converges(public_data, estimator):
    frame = pd.read_csv(public_data / "statistics/insurance.csv")
    X, y = indicators(frame.iloc[:, :3]).join(frame["Holders"]), frame["Claims"]
    assert_optimal(estimator(loss="poisson").fit(X, y), X, y)


def test_l2_is_scikit_learns_alpha():
    X, y = counts()
    theirs = PoissonRegressor(alpha=0.3, solver="newton-cholesky", tol=1e-12).fit(X, y)
    ours = LinearRegressor(loss="poisson", l2=0.3, standardize=False, tol=1e-13).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-5)


@both_solvers
@pytest.mark.parametrize("number", range(1, 13))
def test_counts_with_no_optimum_are_told_and_the_other_rows_fitted(public_data, estimator, number):
    frame = pd.read_csv(public_data / f"statistics/separation/{number:02}.csv")
    y, apart = frame.pop("y").to_numpy(float), frame.pop("separated").to_numpy(bool)
    X = pd.get_dummies(frame, columns=list(frame.filter(like="id")), drop_first=True, dtype=float)
    model = estimator(loss="poisson")
    if not apart.any():
        assert_optimal(model.fit(X, y), X, y)
        return
    with pytest.warns(ConvergenceWarning, match="target is 0 in all rows .* no finite optimum"):
        predicted = model.fit(X, y).predict(X)
    rest = Truth(X[~apart], y[~apart], loss="poisson")
    slopes, intercept = rest.optimum()
    assert (model.report_.converged, model.report_.reason) == (False, "separation")
    assert_allclose(predicted[~apart], np.exp(rest.A @ slopes[0] + intercept), rtol=1e-5)
    assert predicted[apart].max() < 1e-8


@both_solvers
@pytest.mark.parametrize("loss", ["poisson", "tweedie", "binomial"])
def test_every_level_without_counts_is_named_however_rare(estimator, loss):
    X, y = counts(2000)
    y, rows = np.minimum(y / 4, 1), np.arange(len(y))
    levels = {"common": rows < 600, "rare": rows == 600, "fine": rows > 1500}
    y[:601] = 0
    with pytest.warns(ConvergenceWarning, match="by columns 'common' and 'rare', so there is no"):
        model = estimator(loss=loss).fit(pd.DataFrame(X, columns=list("abc")).assign(**levels), y)
    rest = Truth(np.c_[X, levels["fine"]][601:], y[601:], loss=loss)
    assert_allclose(model.coef_[[0, 1, 2, 5]], rest.optimum()[0][0] / rest.scale, atol=1e-6)


def test_large_counts_that_fit_closely_are_not_taken_for_a_separation():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    y = rng.poisson(np.exp(11 * X[:, 0])).astype(float)
    assert LinearRegressor(loss="poisson").fit(X, y).report_.converged


@both_solvers
@pytest.mark.parametrize("loss", DEVIANCES)
def test_the_null_model_is_found_under_a_far_offset(estimator, loss):
    X, y = counts()
    y, offset = (y + 1) / (y.max() + 1), np.random.default_rng(1).uniform(400, 420, len(y))
    model = estimator(loss=loss).fit(X, y, offset=offset)
    assert_optimal(model, X, y, offset=offset)


@both_solvers
def test_a_constant_count_is_a_fair_target_beside_an_offset(estimator):
    X, _ = counts()
    offset, y = X[:, 0] + np.random.default_rng(1).normal(size=len(X)), np.ones(len(X))
    assert_optimal(estimator(loss="poisson").fit(X, y, offset=offset), X, y, offset=offset)
    with pytest.raises(ValueError, match="target is constant"):
        estimator(loss="poisson").fit(X, y)
    with pytest.raises(ValueError, match="target is constant"):
        estimator(loss="poisson").fit(X, 0 * y, offset=offset)


@both_solvers
def test_an_offset_that_fits_exactly_leaves_no_slopes(estimator):
    X, _ = counts()
    exposure = np.random.default_rng(1).uniform(1, 9, len(X))
    model = estimator(loss="poisson").fit(X, 2 * exposure, offset=np.log(exposure))
    assert model.report_.converged
    assert_allclose([model.intercept_, *model.coef_], [np.log(2), 0, 0, 0], atol=1e-9)


@both_solvers
@pytest.mark.parametrize(
    ("loss", "value", "message"),
    [
        ("poisson", -1, "y is -1 at row 7, but the loss 'poisson' needs a target that is 0 or"),
        ("tweedie", -0.5, "y is -0.5 at row 7"),
        ("gamma", 0, "y is 0 at row 7, .* above 0"),
        ("binomial", 3, "y is 3 at row 7, .* a share from 0 to 1"),
        ("poisson", np.nan, "y has NaN at row 7"),
        ("poisson", 1e200, "Change its unit"),
    ],
)
def test_a_target_outside_the_range_is_refused_with_its_row(estimator, loss, value, message):
    X, y = counts(20)[0], np.linspace(0.1, 0.9, 20)
    y[7] = value
    with pytest.raises(ValueError, match=message):
        estimator(loss=loss).fit(X, y)


@pytest.mark.parametrize("power", [1, 2, 0, "1.5"])
def test_a_power_outside_1_to_2_is_refused(power):
    with pytest.raises(ValueError, match="power must be a finite number above 1 and below 2"):
        LinearRegressor(loss="tweedie", power=power).fit(*counts())


def test_a_prediction_that_overflows_names_its_row():
    model = LinearRegressor(loss="poisson").fit(*counts())
    with pytest.raises(ValueError, match="prediction for row 1 overflows"):
        model.predict([[0, 0, 0], [1e4, 0, 0]])


@pytest.fixture(scope="module")
def tall():
    """Large enough that the proof takes the Hessian of only some rows."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((110_000, 64))
    return X, rng.poisson(np.exp(X @ rng.normal(0, 0.1, 64))).astype(float)


def test_a_proof_from_a_few_rows_is_true(tall):
    X, y = tall
    model = LinearRegressor(loss="poisson", tol=1e-5).fit(X, y)
    best = PoissonRegressor(alpha=0, tol=1e-9).fit(X, y)
    ours, least = (mean_poisson_deviance(y, each.predict(X)) for each in (model, best))
    assert model.report_.certified
    assert 0 < ours / least - 1 <= model.report_.gap <= model.tol


@pytest.mark.parametrize("row", [5, 5000])
def test_a_start_or_a_proof_from_a_few_rows_hides_no_separation(tall, row):
    X, y = tall[0].copy(), tall[1].copy()
    X[:, 7], y[row] = np.arange(len(y)) == row, 0
    with pytest.warns(ConvergenceWarning, match="set apart by column 7, so"):
        LinearRegressor(loss="poisson", tol=1e-4).fit(X, y)


def test_rows_that_are_already_far_out_are_not_taken_for_collinear_columns():
    X, y = counts()
    X[:, 2], y[:3] = np.arange(len(y)) < 3, 0
    with pytest.warns(ConvergenceWarning, match="set apart by column 2, so"):
        GDRegressor(loss="poisson").fit(X, y, coef_init=[0, 0, -300], intercept_init=0)


def test_motor_claims_from_their_file_have_the_coefficients_of_r(public_data):
    path = public_data / "statistics/freMTPL2freq.csv.gz"
    formula = "ClaimNb ~ . - IDpol - Density + log(Density)"
    model = steepest.fit(path, formula, loss="poisson", exposure="Exposure", holdout=0).as_dict()
    slopes = [model["coefficients"][name] for name in ("BonusMalus", "VehAge")]
    assert_allclose(slopes, [0.022400062, -0.038716159], rtol=1e-6)
    assert_allclose(model["statistics"]["deviance"], 217286.77, rtol=1e-7)
