import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import auc, average_precision_score, roc_auc_score

import steepest
from steepest import plots

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 1))
Y = np.where(2 * X[:, 0] - 1 + RNG.logistic(size=3000) > 0, "yes", "no")
TABLE = pl.DataFrame({"x": X[:, 0], "y": Y})


def line(plot, *arguments, **options):
    return plot(*arguments, ax=Figure().add_subplot(), **options).lines[0].get_data()


@pytest.mark.parametrize("given", ["arrays", "a source", "nothing"])
def test_the_curves_have_the_areas_of_the_scores(given):
    model = steepest.fit(TABLE, "y", holdout=0)
    arguments = {
        "arrays": (steepest.LinearClassifier().fit(X, Y), X, Y),
        "a source": (model, TABLE),
        "nothing": (model,),
    }[given]
    assert auc(*line(plots.roc, *arguments)) == pytest.approx(roc_auc_score(Y, X), abs=1e-3)
    recall, precision = line(plots.precision_recall, *arguments)
    expected = average_precision_score(Y == "yes", X)
    assert np.diff(recall) @ precision[1:] == pytest.approx(expected, abs=5e-3)
    chance, share = line(plots.calibration, *arguments)
    assert share == pytest.approx(chance, abs=0.07)
    assert np.mean(share) == pytest.approx(np.mean(Y == "yes"), abs=1e-5)


def test_another_class_can_be_the_positive_one():
    model = steepest.fit(TABLE, "y", holdout=0)
    _, share = line(plots.calibration, model, TABLE, positive="no")
    assert np.mean(share) == pytest.approx(np.mean(Y == "no"), abs=1e-5)


def test_what_has_no_such_curve_is_refused():
    hinge = steepest.LinearClassifier(loss="squared_hinge").fit(X, Y)
    for plot, arguments, message in (
        (plots.calibration, (hinge, X, Y), "only the logistic loss"),
        (plots.roc, (hinge,), "needs rows"),
        (plots.roc, (hinge, X[Y == "no"], Y[Y == "no"]), "rows of 'yes' and of another"),
        (plots.roc, (steepest.fit(TABLE, "x"),), "needs a classifier"),
    ):
        with pytest.raises(ValueError, match=message):
            line(plot, *arguments)
