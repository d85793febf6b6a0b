import pickle

import numpy as np
import pytest
from oracle import table
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

from steepest import GDClassifier, GDRegressor, LinearClassifier, LinearRegressor, Perceptron

ESTIMATORS = [GDRegressor(), GDClassifier(), Perceptron(), LinearRegressor(), LinearClassifier()]
KINKED = [LinearRegressor(loss="quantile"), LinearClassifier(loss="hinge")]
LOG_LINKS = [LinearRegressor(loss="poisson"), LinearRegressor(loss="gamma")]

pytestmark = pytest.mark.filterwarnings("ignore:The perceptron found no boundary")


def exceptions(estimator):
    if estimator in LOG_LINKS:
        return {"check_regressor_multioutput": "it ignores the tag, and gives negative targets"}
    reason = "a row of weight 2 makes one long step, where two rows may make one short one"
    checks = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    return dict.fromkeys(checks, reason) if isinstance(estimator, Perceptron) else {}


@parametrize_with_checks(ESTIMATORS + KINKED + LOG_LINKS, expected_failed_checks=exceptions)
def test_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_parallel_search_over_a_pipeline_agrees_with_a_serial_one_and_pickles(estimator):
    X, y = table(200, 3, task="binary" if is_classifier(estimator) else "regression")
    pipeline = make_pipeline(PolynomialFeatures(include_bias=False), estimator)
    grid = {"polynomialfeatures__degree": [1, 2]}
    serial, parallel = (GridSearchCV(pipeline, grid, cv=2, n_jobs=n).fit(X, y) for n in (1, 2))
    assert parallel.best_score_ == serial.best_score_ > 0.2
    revived = pickle.loads(pickle.dumps(parallel))
    np.testing.assert_array_equal(revived.predict(X), serial.predict(X))
