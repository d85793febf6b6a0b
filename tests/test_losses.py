"""Every loss against numerical derivatives. A new one in FAMILIES joins by itself."""

import math
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from steepest.objective.elementary import exp, log1p_of_fraction
from steepest.objective.families import FAMILIES, Logistic, Softmax

STEP = 1e-6


@pytest.mark.parametrize("name", FAMILIES)
def test_slope_and_curvature_are_the_derivatives(name):
    loss = FAMILIES[name](delta=1.5, power=1.3)
    targets = np.array([-1.0, 1.0] if loss.classifies else [-1.0, 0.0, 0.3, 1.0, 7.0])
    for y, z in product(targets[loss.admits(targets)], np.random.default_rng(0).uniform(-4, 4, 50)):
        with np.errstate(all="ignore"):  # As in a fit: a branch that is not taken divides by 0.
            before, at, after = (np.array(loss.terms(y, z + h)) for h in (-STEP, 0, STEP))
        assert_allclose(at[1:], (after - before)[:2] / (2 * STEP), atol=1e-8)
        assert at[0] >= 0
        assert 0 <= at[2] <= loss.max_curvature


@pytest.mark.parametrize("z", [-1e300, -690, -40, -1e-9, 0, 3, 40, 690, 1e300])
def test_the_logistic_loss_keeps_its_digits_at_any_score(z):
    expected = np.logaddexp(0, -z), -special.expit(-z), special.expit(z) * special.expit(-z)
    with np.errstate(all="ignore"):  # As in a fit: exp overflows on its way to a plain 0.
        assert_allclose(Logistic().terms(1, float(z)), expected, rtol=1e-14)


@pytest.mark.parametrize("scores", [[0.3, -1, 2], [-800, -900, -1000], [50, 0, 0], [0, 0, 0]])
@pytest.mark.parametrize("label", [0, 2])
def test_softmax_keeps_its_digits_too(scores, label):
    scores = np.array(scores, float)
    z, curvature = scores[:, None].copy(), np.empty((3, 1))
    value = Softmax().joint_terms(label, z, curvature, 0)
    slopes = special.softmax(scores)
    assert_allclose(curvature[:, 0], slopes, rtol=1e-14)
    slopes[label] = -np.delete(slopes, label).sum()
    assert_allclose(z[:, 0], slopes, rtol=1e-14)
    assert_allclose(value, np.logaddexp.reduce(scores - scores[label]), rtol=1e-14)


def test_the_elementary_functions_are_good_to_a_few_units_in_the_last_place():
    for x in np.geomspace(1e-20, 700, 2000):
        assert_allclose(exp(-x), math.exp(-x), rtol=5e-16)
    for x in np.geomspace(1e-300, 1, 200).tolist() + np.linspace(0, 1, 2000).tolist():
        assert_allclose(log1p_of_fraction(x), math.log1p(x), rtol=7e-16)
