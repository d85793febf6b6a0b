"""The values that a setting may take, and how they are typed in a shell and kept in a file."""

import math
import sys
from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, ClassVar


class Range:
    """Some words, among which None may be. Subclasses add other values."""

    words: tuple[str | None, ...]
    placeholder: ClassVar[str] = ""
    """What stands for those other values in a command's help."""

    def __init__(self, *words: str | None, **limits: Any) -> None:
        vars(self).update(limits, words=words)

    def check(self, name: str, value: Any) -> None:
        if not (among(value, self.words) or self._holds(value)):
            allowed = filter(None, [self._description, *map(repr, self.words)])
            raise ValueError(f"{name} must be {' or '.join(allowed)}; got {value!r}.")

    def frozen(self, name: str, value: Any) -> Any:
        """The value, once checked, as settings hold it."""
        self.check(name, value)
        return value

    def parse(self, text: str) -> Any:
        """The value that was typed. Text that means nothing stays text, for `check` to refuse."""
        if text == "none" and None in self.words:
            return None
        if text not in self.words:
            with suppress(ValueError):
                return self._parse(text)
        return text

    @property
    def metavar(self) -> str:
        return "|".join(filter(None, [self.placeholder, *self.words]))

    def pack(self, value: Any) -> Any:
        """The value in a form that JSON keeps whole."""
        return value

    def unpack(self, saved: Any) -> Any:
        return saved

    @property
    def _description(self) -> str:
        return ""

    def _holds(self, value: Any) -> bool:
        return False

    def _parse(self, text: str) -> Any:
        return text


class Name(Range):
    """A key of some registry, which checks it."""

    placeholder, _description = "NAME", "a name"

    def _holds(self, value: Any) -> bool:
        return isinstance(value, str)


class Number(Range):
    """Finite, and above `low` or, if `closed`, at it; always below `high`."""

    placeholder = "X"
    low: float = 0
    high: float = math.inf
    closed: bool = False

    @property
    def _description(self) -> str:
        start = f"of {self.low:g} or more" if self.closed else f"above {self.low:g}"
        return f"a finite number {start}" + f" and below {self.high:g}" * (self.high < math.inf)

    def _holds(self, value: Any) -> bool:
        if isinstance(value, bool) or not isinstance(value, float | int | Real):
            return False
        return self.low < float(value) < self.high or (self.closed and value == self.low)

    def _parse(self, text: str) -> float:
        return float(text)


class Count(Range):
    placeholder = "N"
    least: int = 1

    @property
    def _description(self) -> str:
        return f"a whole number of {self.least} or more"

    def _holds(self, value: Any) -> bool:
        whole = isinstance(value, int | Integral) and not isinstance(value, bool)
        return whole and int(value) >= self.least

    def _parse(self, text: str) -> int:
        return int(text)


class Flag(Range):
    _description = "True or False"

    def _holds(self, value: Any) -> bool:
        numpy = sys.modules.get("numpy")  # Its booleans exist only once it is loaded.
        return isinstance(value, (bool, numpy.bool_) if numpy else bool)


class ByLabel(Range):
    """A number above 0 for each of some labels."""

    placeholder, _description = "LABEL=X,...", "a dict by label"

    def check(self, name: str, value: Any) -> None:
        if isinstance(value, Mapping):
            for label, number in value.items():
                Number().check(f"{name}[{label!r}]", number)
        else:
            super().check(name, value)

    def pack(self, value: Any) -> Any:
        return list(value.items()) if isinstance(value, Mapping) else value  # Keys must be text.

    def unpack(self, saved: Any) -> Any:
        return dict(saved) if isinstance(saved, list) else saved

    def _parse(self, text: str) -> dict[str, float]:
        pairs = (pair.rsplit("=", 1) for pair in text.split(","))
        return {label.strip(): float(number) for label, number in pairs}


def among(value: Any, words: tuple) -> bool:
    """Whether the value is one of the words. Unlike `in`, it does not stumble on an array."""
    return (value is None or isinstance(value, str)) and value in words
