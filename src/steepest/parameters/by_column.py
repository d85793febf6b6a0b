"""Settings that have a value for each column: one for all, a list, or a dict by name."""

import math
import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, TypeAlias

from steepest.parameters.ranges import Range

ByColumn: TypeAlias = float | tuple[float | None, ...] | dict[str, float | None] | None
"""None, also for one column, stands for the default."""


class Factors(Range):
    placeholder = "COLUMN=X,..."

    def check(self, name: str, value: Any) -> None:
        self.frozen(name, value)

    def frozen(self, name: str, value: Any) -> ByColumn:
        return _by_column(name, value, "a finite number of 0 or more", 0, None)

    def _parse(self, text: str) -> Any:
        if "=" in text:
            return {name: float(number) for name, number in _named(text)}
        return list(map(float, text.split(","))) if "," in text else float(text)


class Bounds(Range):
    """(low, high), or a dict with such a pair for each of some columns."""

    placeholder = "LOW:HIGH|COLUMN=LOW:HIGH,..."

    def check(self, name: str, value: Any) -> None:
        self.frozen(name, value)

    def frozen(self, name: str, value: Any) -> tuple[ByColumn, ByColumn] | None:
        if value is None:
            return None
        if isinstance(value, Mapping):
            pairs = {key: _pair(f"{name}[{key!r}]", pair) for key, pair in value.items()}
            value = [{key: pair[end] for key, pair in pairs.items()} for end in (0, 1)]
        low, high = _pair(name, value)
        low = _by_column(f"The low end of {name}", low, "a number or None", -math.inf, -math.inf)
        high = _by_column(f"The high end of {name}", high, "a number or None", -math.inf, math.inf)
        if isinstance(low, float) and isinstance(high, float) and low > high:
            raise ValueError(
                f"{name} is crossed: the low end, {low:g}, is above the high, {high:g}."
            )
        return low, high

    def _parse(self, text: str) -> Any:
        if "=" in text:
            return {name: _ends(pair) for name, pair in _named(text)}
        return _ends(text)


def _by_column(name: str, value: Any, allowed: str, least: float, open_end: float | None) -> Any:
    """Plain values, which compare and can be saved. The infinity `open_end` becomes None."""

    def number(each: Any, place: str = "") -> float | None:
        if each is None or (isinstance(each, Real) and each == open_end):
            return None
        if not (isinstance(each, Real) and math.isfinite(each) and float(each) >= least):
            raise ValueError(f"{name} must be {allowed} for each column; got {each!r}{place}.")
        return float(each)

    labels = getattr(value, "index", None)
    if isinstance(labels, Iterable) and any(isinstance(label, str) for label in labels):
        value = dict(value)  # A pandas series goes by its names, not by its order.
    if isinstance(value, Mapping):
        return {str(key): number(each, f" for {key!r}") for key, each in value.items()}
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(number(each, f" for column {j}") for j, each in enumerate(value))
    return number(value)


def _pair(name: str, value: Any) -> Any:
    if isinstance(value, str) or not hasattr(value, "__getitem__") or len(value) != 2:
        raise ValueError(
            f"{name} must be a pair (low, high), such as (0, None), or on the command line 0:; "
            f"got {value!r}."
        )
    return tuple(value)


def _named(text: str) -> list[tuple[str, str]]:
    """From "name=value,...". Names such as `town=Rye` and `poly(x, 2)` may hold both marks."""
    entry = r"\s*([^,].*?)\s*=([-+.:\d\s]*(?:(?:e|inf|none)[-+.:\d\s]*)*)(?:,|$)"
    if re.sub(entry, "", text, flags=re.IGNORECASE):
        raise ValueError(text)
    return re.findall(entry, text, re.IGNORECASE)


def _ends(text: str) -> tuple[float | None, ...]:
    ends = re.split("[:,]", text.lower())
    return tuple(None if end.strip() in ("", "none") else float(end) for end in ends)
