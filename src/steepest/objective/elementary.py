"""exp and log1p on the ranges that losses need, as arithmetic alone.

A call to the C library keeps a compiled loop out of the vector registers, and then takes longer
than reading a row of thirty columns. Both are good to a few units in the last place.
"""

import math

import numpy as np

# Adding this leaves the nearest whole number in a float's lowest bits.
_ROUNDER = 1.5 * 2**52
# ln 2 in two parts. The first is short, so its product with an exponent is exact.
_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094173e-06
_EXP_SERIES = np.array([1 / math.factorial(k) for k in range(13, -1, -1)])
_ATANH_SERIES = 1 / np.arange(33, 0, -2)


def exp_of_negative(x: float) -> float:
    """eˣ for x ≤ 0, as 2ⁿ·eʳ with |r| ≤ ln 2/2. Below 1e-304 it is 0."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    n = rounded - _ROUNDER
    r = (x - n * _LN2_HIGH) - n * _LN2_LOW
    series = 0.0
    for k in range(len(_EXP_SERIES)):
        series = series * r + _EXP_SERIES[k]
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return 0.0 if x < -700 else series * power


def log1p_of_fraction(x: float) -> float:
    """ln(1 + x) for 0 ≤ x ≤ 1, as 2·atanh(x/(2 + x))."""
    s = x / (2 + x)
    square = s * s if s > 1e-9 else 0.0  # Underflow is slow.
    series = 0.0
    for k in range(len(_ATANH_SERIES)):
        series = series * square + _ATANH_SERIES[k]
    return 2 * s * series
