"""An offset is a column whose coefficient is held at 1."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from steepest.fitting import fit_rows
from steepest.rows.base import MemoryRows
from steepest.settings import Descent, Direct


@pytest.mark.parametrize(("kind", "more"), [(Direct, {}), (Descent, {"batch_size": 16})])
def test_the_optimum_has_no_gradient_with_the_offset_in_its_scores(kind, more):
    rng = np.random.default_rng(0)
    X, offset = rng.normal(3, 2, (400, 3)), rng.normal(size=400)
    y = 1.0 * (rng.random(400) < expit(X @ [1, -1, 0] + offset))
    settings = kind(loss="logistic", l2=0, tol=1e-12, **more)
    model = fit_rows(MemoryRows.of(X, y, offset=offset), settings, classes=np.arange(2))
    residual = expit(X @ model.coef[0] + model.intercept + offset) - y
    assert_allclose(np.append(residual @ X, residual.sum()) / len(y), 0, atol=1e-5)
