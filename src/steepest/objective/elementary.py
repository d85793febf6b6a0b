"""exp and log, as arithmetic alone.

A call to the C library keeps a compiled loop out of the vector registers, and then takes longer
than reading a row of thirty columns. They are good to a few units in the last place.
"""

import math

import numpy as np

# Adding this leaves the nearest whole number in a float's lowest bits.
_ROUNDER = 1.5 * 2**52
# ln 2 in two parts. The first is short, so its product with an exponent is exact.
_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094173e-06
_EXP_SERIES = np.array([1 / math.factorial(k) for k in range(13, -1, -1)])
_ATANH_SERIES = 1 / np.arange(33, 0, -2)


def exp(x: float) -> float:
    """eˣ as 2ⁿ·eʳ with |r| ≤ ln 2/2. Below 1e-304 it is 0, and above 1e307 infinite."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    n = rounded - _ROUNDER
    r = (x - n * _LN2_HIGH) - n * _LN2_LOW
    series = 0.0
    for k in range(len(_EXP_SERIES)):
        series = series * r + _EXP_SERIES[k]
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return 0.0 if x < -700 else math.inf if x > 708 else series * power


def exp_above_tangent(x: float, exp_of_x: float) -> float:
    """eˣ − 1 − x, by its series where the terms would cancel."""
    series = 0.0
    for k in range(len(_EXP_SERIES) - 2):
        series = series * x + _EXP_SERIES[k]
    return series * x * x if abs(x) < math.log(2) / 2 else exp_of_x - 1 - x


def log(x: float) -> float:
    """ln x, from x = 2ⁿ·(1 + fraction), with an error of about 1e-16·(1 + |n|).

    At 0 it is finite, about −709, so that 0·log(0) is 0.
    """
    bits = np.float64(abs(x)).view(np.int64)
    fraction = np.int64((bits & (2**52 - 1)) | (1023 << 52)).view(np.float64) - 1
    exponent = np.int64((bits >> 52) | (1075 << 52)).view(np.float64) - (2.0**52 + 1023)
    return exponent * _LN2_HIGH + (exponent * _LN2_LOW + log1p_of_fraction(fraction))


def log1p_of_fraction(x: float) -> float:
    """ln(1 + x) for 0 ≤ x ≤ 1, as 2·atanh(x/(2 + x))."""
    s = x / (2 + x)
    square = s * s if s > 1e-9 else 0.0  # Underflow is slow.
    series = 0.0
    for k in range(len(_ATANH_SERIES)):
        series = series * square + _ATANH_SERIES[k]
    return 2 * s * series
