"""Absorbed effects give the coefficients and the errors of the model with all indicators."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import steepest
from steepest.fitting import Problem, fit_problem
from steepest.fitting.problem import Category
from steepest.settings import Direct

SLOPES = ["x", "z"]
# The mean of a score, and the variance at that mean.
LINKS = {
    "squared": (lambda score: score, np.ones_like),
    "poisson": (np.exp, lambda mean: mean),
    "gamma": (np.exp, np.square),
    "logistic": (expit, lambda mean: mean * (1 - mean)),
}


def panel(n=900, seed=0):
    rng = np.random.default_rng(seed)
    ids = {"worker": np.arange(n) // 30, "firm": rng.integers(12, size=n), "year": np.arange(n) % 3}
    effect = sum(rng.normal(0, 0.3, each.max() + 1)[each] for each in ids.values())
    x, z = rng.normal(size=n) + effect, rng.normal(2000, 10, n)
    score = 0.5 * x - 0.02 * (z - 2000) + effect
    targets = {
        "squared": score + rng.normal(size=n),
        "poisson": rng.poisson(np.exp(score)),
        "gamma": rng.gamma(3, np.exp(score) / 3),
        "logistic": (rng.random(n) < expit(score)).astype(int),
    }
    return pl.DataFrame({"x": x, "z": z, "w": rng.uniform(1, 9, n)} | ids | targets)


def fit(frame, loss="squared", absorb=("worker", "firm", "year"), **options):
    options = {"use": SLOPES, "holdout": 0, "tol": 1e-13} | options
    return steepest.fit(frame, loss, loss=loss, absorb=list(absorb), **options)


def by_indicators(frame, loss="squared", absorb=("worker", "firm", "year"), weight=None, l2=0):
    """Iteratively reweighted least squares: the slopes, classical and HC1 errors, and the means."""
    X, y = frame[SLOPES].to_numpy(), frame[loss].to_numpy()
    A = np.hstack([X - X.mean(axis=0), *(frame[name].to_dummies().to_numpy() for name in absorb)])
    weight = np.ones(len(y)) if weight is None else frame[weight].to_numpy()
    (mean_of, variance_of), theta = LINKS[loss], np.zeros(A.shape[1])
    ridge = np.diag(np.append(l2 * weight.sum() * X.var(axis=0), theta[2:]))
    for _ in range(40):
        mean = mean_of(A @ theta)
        rise = mean if loss == "gamma" else variance_of(mean)
        working, residual = weight * rise**2 / variance_of(mean), (y - mean) / rise
        inverse = np.linalg.pinv(A.T * working @ A + ridge, 1e-11)
        theta += inverse @ (A.T @ (working * residual) - ridge @ theta)
    freedom = len(y) - np.linalg.matrix_rank(A)
    dispersion = working @ residual**2 / freedom if loss in ("squared", "gamma") else 1
    robust = inverse @ (A.T * (working * residual) ** 2 @ A) @ inverse * len(y) / freedom
    errors = {"classical": dispersion * inverse, "hc1": robust}
    return theta[:2], {kind: np.sqrt(each.diagonal()[:2]) for kind, each in errors.items()}, mean


def assert_same(model, expected, kind="classical"):
    assert model.report_.converged
    assert model.report_.certified
    table = model.summary().to_frame()
    assert table["term"].to_list() == model.features == SLOPES
    assert_allclose(model.coef_.ravel(), expected[0], rtol=1e-6)
    assert_allclose(table["std_error"], expected[1][kind], rtol=1e-6)


@pytest.mark.parametrize("loss", LINKS)
@pytest.mark.parametrize("kind", ["classical", "hc1"])
def test_slopes_and_errors_are_those_of_the_full_model(loss, kind):
    frame = panel()
    assert_same(fit(frame, loss, errors=kind), by_indicators(frame, loss), kind)


@pytest.mark.parametrize("absorb", [["firm"], ["firm", "worker"]])
def test_weights(absorb):
    frame = panel()
    model = fit(frame, absorb=absorb, weight="w")
    assert_same(model, by_indicators(frame, absorb=absorb, weight="w"), "hc1")


def test_a_penalty_leaves_the_effects_alone():
    frame = panel()
    assert_allclose(fit(frame, l2=0.3).predict(frame), by_indicators(frame, l2=0.3)[2], atol=1e-9)
    means = frame.select(pl.col("squared").mean().over("firm")).to_series()
    assert_allclose(fit(frame, absorb=["firm"], l1=9).predict(frame), means, atol=1e-9)


@pytest.mark.parametrize(
    "firm",
    [
        pl.col("worker") // 5,  # nested
        pl.col("firm") % 3 + 3 * (pl.col("worker") // 10),  # three sets that no row connects
        (pl.int_range(pl.len()) + 2) // 10,  # a chain
    ],
)
def test_levels_that_are_poorly_connected(firm):
    frame = panel().with_columns(firm=firm)
    assert_same(fit(frame, errors="classical"), by_indicators(frame))


def test_singletons_do_not_count():
    frame = panel()
    # The first row is alone in its firm; without it, so is the second among its worker's.
    lone = frame[:2].with_columns(worker=pl.lit(99, pl.Int64), firm=pl.Series([99, 0]))
    model = fit(pl.concat([frame, lone]), errors="hc1")
    assert_same(model, by_indicators(frame), "hc1")
    assert_allclose(model.predict(lone), lone["squared"])


def test_a_level_of_zeros_is_named_and_changes_no_slope():
    loss = "poisson"
    frame = panel().with_columns(pl.col(loss) * (pl.col("worker") != 3))
    model = fit(frame, loss, errors="hc1")
    assert_same(model, by_indicators(frame.filter(pl.col("worker") != 3), loss), "hc1")
    assert "no finite optimum for 1 level of 'worker' (column 'worker=3')" in model.report_.notes[0]
    assert model.predict(frame.filter(worker=3)).max() < 1e-10
    with pytest.warns(UserWarning, match="Unseen levels"):
        assert model.predict(frame.with_columns(worker=-1)).mean() > 0.3


def test_a_column_that_is_constant_within_an_effect_is_not_determined():
    frame = panel().with_columns(born=(pl.col("worker") * 1.7).sin() + pl.col("year"))
    model = fit(frame, use=[*SLOPES, "born"], errors="classical")
    table = model.summary().to_frame()
    assert table.row(2)[:3] == ("born", None, None)
    assert "not determined" in str(model)
    assert model.as_dict()["coefficients"]["born"] is None
    slopes, errors, mean = by_indicators(frame)
    assert_allclose(table[:2, 1:3].to_numpy().T, [slopes, errors["classical"]])
    assert_allclose(model.predict(frame), mean, atol=1e-9)


def test_effects_make_the_predictions_and_are_saved(tmp_path):
    frame = panel()
    fit(frame).save(tmp_path / "model.json")
    model = steepest.load(tmp_path / "model.json")
    effects = {
        name: np.array([by_level[str(level)] for level in frame[name]])
        for name, by_level in model.effects_.items()
    }
    scores = model.intercept_ + frame[SLOPES].to_numpy() @ model.coef_ + sum(effects.values())
    assert_allclose([scores, model.predict(frame)], [by_indicators(frame)[2]] * 2, atol=1e-9)
    with pytest.warns(UserWarning, match="Unseen levels"):
        unseen = model.predict(frame.with_columns(firm=-1))
    assert_allclose(unseen, scores - effects["firm"] + effects["firm"].mean(), atol=1e-9)
    with pytest.raises(ValueError, match="absorbed effects"):
        model.predict_interval(frame)


def test_effects_alone():
    frame = panel()
    model = steepest.fit(frame, "squared ~ 1 | firm", holdout=0)
    means = frame.select(pl.col("squared").mean().over("firm")).to_series()
    assert_allclose(model.predict(frame), means)
    assert "12 levels, absorbed" in str(model)


def test_rows_on_disk(tmp_path):
    frame = panel(3000)
    frame.write_csv(tmp_path / "panel.csv")
    assert_same(
        fit(tmp_path / "panel.csv", memory="60KB", errors="hc1"), by_indicators(frame), "hc1"
    )


def test_a_column_of_many_levels_leaves_the_others_their_errors():
    rng = np.random.default_rng(0)
    key = np.arange(25_000) % 2500
    x, kind = rng.normal(size=len(key)) + np.sin(key), rng.integers(2, size=len(key))
    y = x + kind + np.cos(key) + rng.normal(size=len(key))
    frame = pl.DataFrame({"x": x, "key": key, "kind": kind, "y": y})
    options = {"categorical": "key,kind", "reference": "kind=0", "errors": "hc1", "holdout": 0}
    model = steepest.fit(frame, "y", **options)
    within = np.column_stack([v - (np.bincount(key, v) / 10)[key] for v in (x, kind, y)])
    A, slopes = within[:, :2], np.linalg.lstsq(within[:, :2], within[:, 2])[0]
    influence = np.linalg.pinv(A) * (within[:, 2] - A @ slopes)
    errors = np.linalg.norm(influence, axis=1) * np.sqrt(25_000 / (25_000 - 2502))
    table = model.summary().to_frame().drop_nulls()
    assert table["term"].to_list() == ["x", "kind=1"]
    assert_allclose(table[:, 1:3].to_numpy().T, [slopes, errors])
    assert model.report_.certified


@pytest.mark.parametrize(
    ("options", "errors"),
    [
        ({"errors": "classical"}, [0.019310307, 0.018310435, 0.00070443687]),
        ({"errors": "hc1"}, [0.019505315, 0.018117196, 0.00066470645]),
        ({"cluster": "nr"}, [0.0227431, 0.021003823, 0.00081023888]),
    ],
)
def test_wages_as_fixest_fits_them(public_data, options, errors):
    source, formula = public_data / "statistics/wagepan.csv", "lwage ~ union + married + expersq"
    model = steepest.fit(source, f"{formula} | nr + year", holdout=0, **options)
    table = model.summary().to_frame()
    assert_allclose(table["coefficient"], [0.080001855, 0.04668036, -0.0051854977], rtol=1e-6)
    assert_allclose(table["std_error"], errors, rtol=1e-6)


def test_counts_that_two_effects_separate_together():
    """No level has only zeros, yet a = 1 can fall for ever as b = 2 rises."""
    frame = pl.DataFrame({"a": [1, 1, 2, 2, 1], "b": [2, 2, 1, 1, 1], "y": [1, 2, 3, 5, 0]})
    with pytest.warns(steepest.ConvergenceWarning, match="no finite optimum"):
        model = steepest.fit(frame, "y ~ 1 | a + b", loss="poisson", holdout=0)
    assert_allclose(model.predict(frame), [1.5, 1.5, 4, 4, 0], atol=1e-6)


def test_rows_in_partitions():
    da = pytest.importorskip("dask.array")
    from steepest.rows.cluster.inputs import rows_of

    frame = panel()
    dummies = [frame[name].to_dummies().to_numpy() for name in ("worker", "firm")]
    X = da.from_array(np.hstack([frame[SLOPES].to_numpy(), *dummies]), (250, -1))
    categories = Category("worker", slice(2, 32), True), Category("firm", slice(32, 44), True)
    rows = rows_of(X, frame["squared"].to_numpy(), None, classifies=False)[0]
    model = fit_problem(Problem(rows, Direct(errors="hc1"), categories=categories))
    slopes, errors, _ = by_indicators(frame, absorb=["worker", "firm"])
    assert_allclose([model.coef[0, :2], model.standard_errors()[0, 1:]], [slopes, errors["hc1"]])
