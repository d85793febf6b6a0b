import copy
import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import optimize, sparse, special
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

import steepest
from steepest import GDClassifier, GDRegressor, Perceptron

pytestmark = pytest.mark.filterwarnings("ignore:The stream has drifted")
ESTIMATORS = [GDRegressor(), GDRegressor(loss="huber", l1=0.01), GDClassifier(), Perceptron()]


def rows(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3)) * [1, 1e3, 1e-3] + [0, 1e6, 5]
    return X, 7 + (X - [0, 1e6, 5]) @ [2, -1e-3, 500] + rng.normal(size=n)


def rows_for(estimator, n):
    X, y = rows(n)
    return X, np.array(["b", "c", "a"])[np.digitize(y, [6, 9])] if is_classifier(estimator) else y


def predict_then_learn(model, X, y):
    """The errors of all rows but the first."""
    model.learn_one(X[0], y[0])
    errors = []
    for x, target in zip(X[1:], y[1:], strict=True):
        errors.append(model.predict_one(x) - target)
        model.learn_one(x, target)
    return np.array(errors)


def batch_mse(X, y):
    A = np.column_stack([np.ones(len(X)), (X - X.mean(axis=0)) / X.std(axis=0)])
    return np.mean((A @ np.linalg.lstsq(A, y)[0] - y) ** 2)


def saved(model, folder):
    model.save(folder / "model.json")
    return (folder / "model.json").read_text()


def test_twenty_steps_after_a_fit_give_the_reference_numbers(plane):
    X, y, X_test, y_test = plane
    settings = {"decay": 0.005, "max_epochs": 500, "stop": "loss_change", "tol": 1e-9}
    model = GDRegressor(learning_rate=0.05, **settings).fit(X, y)
    for x, target in zip(X_test[:20], y_test[:20], strict=True):
        model.learn_one(x, target, learning_rate=0.001)
    assert model.intercept_ == pytest.approx(2.9646583577, abs=1e-9)
    assert model.coef_ == pytest.approx([1.9794717103, -1.5160079935], abs=1e-9)
    rmse = np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2))
    assert rmse == pytest.approx(0.5633318936, abs=1e-9)
    assert model.standardizer_.x_mean == pytest.approx(X.mean(axis=0))
    assert model.standardizer_.y_scale == pytest.approx(y.std())
    assert (model.report_.gap, model.report_.converged) == (None, False)


@pytest.mark.parametrize("standardize", [False, True])
def test_a_given_rate_is_the_textbook_step_with_weight_and_penalties(plane, standardize):
    X, y, (x, *_), (target, *_) = plane
    model = GDRegressor(l1=0.05, l2=0.1, standardize=standardize).fit(X, y)
    mean, scale, centre, unit = (X.mean(0), X.std(0), y.mean(), y.std())
    if not standardize:
        mean, scale, centre, unit = np.zeros(2), 1, 0, 1
    w, b = model.coef_ * scale / unit, (model.intercept_ + model.coef_ @ mean - centre) / unit
    z = (x - mean) / scale
    slope = 3 * 2 * (w @ z + b - (target - centre) / unit)
    w, b = w - 0.01 * (slope * z + 2 * 0.1 * w), b - 0.01 * slope
    coef = np.sign(w) * np.maximum(np.abs(w) - 0.01 * 0.05, 0) * unit / scale
    model.learn_one(x, target, sample_weight=3, learning_rate=0.01)
    assert model.coef_ == pytest.approx(coef, rel=1e-12)
    assert model.intercept_ == pytest.approx(centre + unit * b - coef @ mean, rel=1e-12)


@pytest.mark.parametrize("first", [-1, 1])
@pytest.mark.parametrize("average", [False, True])
def test_the_perceptron_is_rosenblatts_whichever_class_comes_first(first, average):
    X = np.random.default_rng(0).integers(-3, 4, (60, 2))
    y = np.where(X @ [2, -1] > 0.5, 1, -1)
    y *= first * y[0]
    path = [np.zeros(3)]
    for a, sign in zip(np.column_stack([np.ones(60), X]), y, strict=True):
        path.append(path[-1] + sign * a * (sign * (a @ path[-1]) <= 0))
    model = Perceptron(standardize=False, average=average).partial_fit(X, y)
    expected = np.mean(path[1:], axis=0) if average else path[-1]
    assert np.append(model.intercept_, model.coef_) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(
    ("name", "target"), [("california_housing", "median_house_value"), ("diamonds", "price")]
)
def test_from_nothing_the_error_is_near_the_batch_fits(public_data, name, target, shuffled):
    table = pl.read_csv(public_data / "tables" / f"{name}.csv", infer_schema_length=None)
    table = table.select(pl.selectors.numeric()).drop_nulls()
    table = table.sample(fraction=1, shuffle=shuffled, seed=0) if shuffled else table
    X, y = table.drop(target).to_numpy(order="c"), table[target].to_numpy()
    assert np.mean(predict_then_learn(GDRegressor(), X, y) ** 2) <= 1.15 * batch_mse(X, y)


@pytest.mark.parametrize("units", [1, [1e-200, 1, 1e200]])
@pytest.mark.parametrize("target_unit", [1, 1e-90])
def test_units_do_not_matter(units, target_unit):
    X, y = rows(5000)
    model = GDRegressor().partial_fit(X * units, y * target_unit)
    assert model.coef_ * units / target_unit == pytest.approx([2, -1e-3, 500], rel=0.1)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_ridge_means_what_it_does_in_a_fit(standardize, fit_intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50_000, 2)) * [3, 0.5] + 1
    y = X @ [1, 4] + rng.normal(size=len(X))
    A = X - X.mean(axis=0) * fit_intercept
    ridge = 0.5 * np.diag(np.mean(A**2, axis=0) if standardize else np.ones(2))
    exact = np.linalg.solve(A.T @ A / len(A) + ridge, A.T @ y / len(A))
    model = GDRegressor(l2=0.5, standardize=standardize, fit_intercept=fit_intercept)
    assert model.partial_fit(X, y).coef_ == pytest.approx(exact, rel=0.04)
    assert fit_intercept or model.intercept_ == 0


def test_logistic_regression_nears_the_maximum_likelihood():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 2)) * [1, 100]
    y = X @ [1, -0.02] + rng.logistic(size=len(X)) > 1
    A = np.column_stack([np.ones(len(X)), X / [1, 100]]) * (2 * y - 1)[:, None]
    best = optimize.minimize(lambda w: np.logaddexp(0, -A @ w).mean(), np.zeros(3)).fun
    given = GDClassifier().partial_fit(X, y).predict_proba(X)[np.arange(len(X)), 1 * y]
    assert -np.log(given).mean() < 1.003 * best


@pytest.mark.parametrize("row", [0, 1, 2000])
def test_one_wild_target_does_not_move_the_huber_slope(row):
    X, y = rows(4000)
    y[row] = 9999999999
    assert GDRegressor(loss="huber").partial_fit(X, y).coef_[0] == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("rate", ["auto", 0.4])
def test_more_rows_from_the_same_source_do_not_make_a_fit_worse(rate):
    """On average: in a single draw, even an exact fit of more rows can be unlucky."""
    excess = np.zeros((30, 4))
    for seed, found in enumerate(excess):
        X, y = rows(2000, seed)
        model = GDRegressor(learning_rate=rate).fit(X[:1000], y[:1000])
        for k, (first, last) in enumerate(pairwise([1000, 1000, 1100, 1300, 2000])):
            for i in range(first, last):
                model.learn_one(X[i], y[i])
            slopes = (model.coef_ - [2, -1e-3, 500]) * [1, 1e3, 1e-3]
            found[k] = slopes @ slopes + (model.predict_one([0, 1e6, 5]) - 7) ** 2
    assert (np.diff(excess.mean(axis=0)) < 0).all()


@pytest.mark.filterwarnings("ignore:The perceptron found no boundary")
def test_a_perceptron_keeps_its_accuracy_where_classes_overlap():
    (X, y), (X_test, y_test) = rows(5000), rows(20_000, seed=1)
    model = Perceptron(max_epochs=30).fit(X[:1000], y[:1000] > 7)
    before = model.score(X_test, y_test > 7)
    for part in np.split(np.arange(1000, 5000), 20):
        assert model.partial_fit(X[part], y[part] > 7).score(X_test, y_test > 7) > before - 0.005
    coef, mean, scale = model.coef_[0], X[:1000].mean(axis=0), X[:1000].std(axis=0)
    label = not model.predict_one(X[0])
    model.learn_one(X[0], label, learning_rate=2)
    assert model.coef_[0] == pytest.approx(coef + (4 * label - 2) * (X[0] - mean) / scale**2)


def test_a_changed_relation_is_followed():
    X, y = rows(8000)
    model = GDRegressor().fit(X[:5000], y[:5000]).partial_fit(X[5000:], y[5000:] - 4 * X[5000:, 0])
    assert model.coef_[0] == pytest.approx(-2, abs=0.3)


def test_a_late_column_causes_errors_no_larger_than_its_effect():
    rng = np.random.default_rng(0)
    X, noise = (
        np.column_stack([rng.normal(size=4000), np.arange(4000) >= 2000]),
        rng.normal(size=4000),
    )
    errors = predict_then_learn(GDRegressor(), X, X @ [2, 5] + 0.1 * noise)
    assert np.abs(errors + 0.1 * noise[1:])[100:].max() < 5.1
    assert np.abs(errors[2010:]).max() < 1


def test_a_column_that_barely_varies_at_first_does_no_harm():
    X, y = rows(3000)
    X = np.column_stack(
        [X, np.random.default_rng(1).normal(size=3000) * np.repeat([1e-9, 1], [50, 2950])]
    )
    assert np.abs(predict_then_learn(GDRegressor(), X, y)).max() < 10 * y.std()


@pytest.mark.parametrize("fitted", [0, 100])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_no_way_of_splitting_or_pausing_changes_a_bit(estimator, fitted, tmp_path, recwarn):
    X, y = rows_for(estimator, 1200)
    weight = np.random.default_rng(1).integers(0, 4, len(X)) / 2
    start = clone(estimator)
    if fitted:
        start.set_params(max_epochs=20).fit(X[:fitted], y[:fitted])
    whole = copy.deepcopy(start).partial_fit(X, y, sample_weight=weight)

    one_by_one = copy.deepcopy(start)
    for i, (x, target) in enumerate(zip(X, y, strict=True)):
        one_by_one.learn_one([x, list(x), tuple(x)][i % 3], target, sample_weight=weight[i])
        if i > 5:
            one_by_one.predict_one(x * 2)
    paused, forms = start, [np.asfortranarray, sparse.csr_array, np.ndarray.tolist]
    for k, part in enumerate(np.split(np.arange(len(X)), [1, 2, 7, 999, 1100])):
        paused.partial_fit(forms[k % 3](X[part]), y[part], sample_weight=weight[part])
        paused.save(tmp_path / "paused.json")
        paused = pickle.loads(
            pickle.dumps(steepest.load(tmp_path / "paused.json") if k % 2 else paused)
        )
    assert saved(whole, tmp_path) == saved(one_by_one, tmp_path) == saved(paused, tmp_path)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_one_row_is_predicted_as_among_many(estimator):
    X, y = rows_for(estimator, 1100)
    model, far = clone(estimator).partial_fit(X, y), X[:20] * [1e3, 1, 1]
    assert [model.predict_one(x) for x in far] == pytest.approx(model.predict(far).tolist())
    if hasattr(model, "predict_proba"):
        assert model.predict_proba_one(X[0]) == pytest.approx(model.predict_proba(X[:1])[0])


def test_the_probabilities_of_one_row_keep_their_digits():
    X, y = rows(1100)
    model = GDClassifier().partial_fit(X, y > 7)
    for x in X[:5] * [30, 1, 1]:
        z = model.intercept_[0] + model.coef_[0] @ x
        assert model.predict_proba_one(x) == pytest.approx(special.expit([-z, z]), rel=1e-9, abs=0)


def test_predicting_one_row_leaves_a_fit_its_report(plane):
    model = GDRegressor().fit(*plane[:2])
    assert model.predict_one([1.5, -2]) == pytest.approx(8.96505, abs=1e-3)
    assert model.report_.converged
    assert not model.drift_.alarm


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([1, np.nan, 5], 1, {}, "NaN in column 1"),
        (np.array([np.inf, 1, 5]), 1, {}, "infinity in column 0"),
        ([1, 2, 5], np.nan, {}, "y is nan"),
        ([1, 2, 5], "a", {}, "y must be a number"),
        ([1, 2, 5], [1, 2], {}, "single value"),
        ([1, 2], 1, {}, "2 values, but the model has 3"),
        (np.ones(6), 1, {}, "6 values"),
        (np.ones((2, 3)), 1, {}, "one row"),
        ([1, "a", 5], 1, {}, "numbers"),
        ([1, None, 5], 1, {}, "column 1"),
        ({"a": 1}, 1, {}, "no names"),
        ([1e200, 1, 5], 1, {}, "overflow"),
        ([1, 1, 5], 1e308, {}, "overflow"),
        ([1, 1, 5], 1, {"learning_rate": 1e308}, "overflow"),
        ([1, 1, 5], 1, {"learning_rate": 0}, "learning_rate"),
        ([1, 1, 5], 1, {"sample_weight": -1}, "sample_weight"),
        ([1, 1, 5], 1, {"sample_weight": np.inf}, "sample_weight"),
    ],
)
def test_a_bad_row_is_refused_and_leaves_no_trace(x, y, options, message, fitted, tmp_path):
    model, twin = (
        getattr(GDRegressor(), "fit" if fitted else "partial_fit")(*rows(50)) for _ in "ab"
    )
    with pytest.raises(ValueError, match=message):
        model.learn_one(x, y, **options)
    assert saved(model, tmp_path) == saved(twin, tmp_path)
    assert saved(model.partial_fit(*rows(5)), tmp_path) == saved(
        twin.partial_fit(*rows(5)), tmp_path
    )


@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "row 99999, column 1"), (1e200, "row 99999")]
)
def test_a_failed_partial_fit_applies_none_of_its_rows(value, message, tmp_path):
    X, y = rows(100_000)
    model = GDClassifier().partial_fit(X[:50], np.sign(y[:50] - 7))
    before, X[-1, 1] = saved(model, tmp_path), value
    with pytest.raises(ValueError, match=message):
        model.partial_fit(X, np.digitize(y, [6, 9]))
    assert saved(model, tmp_path) == before


def test_a_stream_is_not_fitted_until_a_row_is_learned():
    model = GDRegressor().learn_one([1], 2, sample_weight=0)
    with pytest.raises(ValueError, match="NaN"):
        model.learn_one([np.nan, 1], 2)
    with pytest.raises(NotFittedError):
        model.predict_one([1])
    assert model.learn_one([1, 2, 3], 4).predict_one([0, 0, 0]) == 4


@pytest.mark.parametrize("estimator", [GDClassifier(), Perceptron(average=True)], ids=repr)
def test_new_classes_are_gained(estimator):
    rng, model = np.random.default_rng(0), clone(estimator)
    centres = {"m": [0, 0], "z": [9, 0], "a longer one": [0, 9]}
    for count in (1, 2, 3):
        for label in rng.choice(list(centres)[:count], 500).tolist():
            model.learn_one(centres[label] + rng.normal(size=2), label)
        seen = list(centres)[:count]
        assert model.classes_.tolist() == sorted(seen)
        assert model.predict([centres[label] for label in seen]).tolist() == seen
        assert [model.predict_one(centres[label]) for label in seen] == seen
        if hasattr(model, "predict_proba"):
            assert model.predict_proba([[0, 0]]).shape == (1, count)


@pytest.mark.parametrize(
    ("label", "message"), [("a", "mixes"), (0.5, "continuous"), (None, "no label"), (np.nan, "NaN")]
)
def test_what_cannot_be_a_class_is_refused(label, message):
    model = GDClassifier().partial_fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match=message):
        model.learn_one([2], label)
    assert model.classes_.tolist() == [0, 1]


def test_classes_can_be_named_in_advance_and_weighted():
    X, y = np.zeros((4000, 1)), np.arange(4000) % 2
    model = GDClassifier(class_weight={1: 3}).partial_fit(X, y, classes=[2, 1, 0])
    assert model.predict_proba_one([0]) == pytest.approx([0.25, 0.75, 0], abs=0.03)


@pytest.mark.filterwarnings("ignore:x has no value for column")
def test_dict_keys_may_come_in_any_order_be_absent_or_be_new():
    rng, model = np.random.default_rng(0), GDRegressor()
    for i in range(4000):
        x = {
            key: rng.normal()
            for key in rng.permutation(["a", "b", "c"][: 2 + (i > 1000)])[:2].tolist()
        }
        model.learn_one(x, 1 + x.get("a", 0) + 2 * x.get("b", 0) + 3 * x.get("c", 0))
    coef = dict(zip(model.feature_names_in_, model.coef_, strict=True))
    assert coef == pytest.approx({"a": 1, "b": 2, "c": 3}, abs=0.01)
    assert model.predict_one({"c": 1, "never seen": 9}) == pytest.approx(4, abs=0.02)


def test_columns_of_a_fitted_frame_are_found_by_name_and_required(plane):
    frame = pd.DataFrame(plane[0], columns=["a", "b"])
    model = GDRegressor().fit(frame, plane[1])
    expected = pytest.approx(model.predict(frame)[0])
    for x in (frame.iloc[0, ::-1], frame.iloc[:1, ::-1], frame.iloc[0, ::-1].to_dict()):
        assert model.predict_one(x) == expected
    with pytest.raises(ValueError, match="no value for column 'b'"):
        model.learn_one({"a": 1, "B": 2}, 3)
    assert model.learn_one({"a": 1, "b": 2, "c": 3}, 3).n_features_in_ == 3


def test_parameters_are_heeded_mid_stream_and_fit_starts_again(plane):
    X, y, *_ = plane
    model = GDRegressor().partial_fit(X, y).set_params(l2=100)
    assert np.abs(model.partial_fit(X, y).set_params(l2=0).l2_) == 100
    with pytest.raises(ValueError, match="cannot go on with loss='huber'"):
        model.set_params(loss="huber").learn_one(X[0], y[0])
    assert model.set_params(loss="squared").fit(X, -y).predict_one([0, 0]) == pytest.approx(
        -2.9639, abs=1e-3
    )
