"""Numbers as a reader wants them."""

import math

_LEAST_P = 2e-16
"""Smaller p-values rest on tails that no data could confirm."""


def figure(value: float, digits: int, error: float = math.nan) -> str:
    """To so many digits, or as many as its `error` calls for. Large ones get no exponent."""
    size = abs(value)
    if size > error > 0 and math.isfinite(size / error):
        digits = min(max(digits, int(math.log10(size / error)) + 3), 15)
    if 1e3 <= size < 1e15:
        return f"{value:,.{max(digits - int(math.log10(size)) - 1, 0)}f}"
    return f"{value:z.{max(digits, 5) if size >= 999.5 else digits}g}"


def p_value(p: float) -> str:
    return f"<{_LEAST_P:g}" if p < _LEAST_P else f"{p:.2g}"
