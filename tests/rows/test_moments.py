"""Moments merged from blocks against exact fractions, at any offset and in any unit."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steepest.rows.base import MemoryRows
from steepest.rows.block import Block
from steepest.rows.moments import Gram, Triangle, Variances

blocks_of_values_and_weights = st.lists(
    st.lists(st.tuples(st.integers(-1000, 1000), st.integers(1, 100)), min_size=1, max_size=6),
    min_size=1,
    max_size=4,
)


@pytest.mark.parametrize("form", [Variances, Gram, Triangle])
@settings(derandomize=True, deadline=None, database=None)
@given(blocks_of_values_and_weights, st.sampled_from([0, 10**6, 10**15]), st.integers(-800, 800))
def test_mean_and_scale(form, parts, offset, exponent):
    blocks = [
        Block(np.ldexp(values[:, None] + offset, exponent), values, weights)
        for values, weights in (np.array(part, float).T.copy() for part in parts)
    ]
    with np.errstate(all="ignore"):
        moments = form.of(MemoryRows(blocks))

    rows = [row for part in parts for row in part]
    total = sum(weight for _, weight in rows)
    mean = Fraction(sum(value * weight for value, weight in rows), total)
    variance = sum((value - mean) ** 2 * weight for value, weight in rows) / total
    found = np.ldexp([moments.mean[0], moments.scale[0]], -exponent)
    assert found[0] == pytest.approx(float(mean + offset), rel=1e-15, abs=1e-12)
    assert found[1] == pytest.approx(math.sqrt(variance), rel=1e-12, abs=0)
