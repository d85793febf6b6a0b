"""Arithmetic on a row's columns, as a tree. A model stores such trees, and never any code."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias

import msgspec
import numpy as np
import polars as pl

from steepest.tables.formats.sheet import place_of
from steepest.tables.formulas.functions import FUNCTIONS, NAMED
from steepest.types import Array

MOST_DEPTH = 100  # far beyond any formula, and far from Python's limit on recursion


class Call(msgspec.Struct, frozen=True):
    """One of the fixed functions, applied to expressions."""

    function: str
    of: "tuple[str | float | Call, ...]"

    def __post_init__(self) -> None:
        if self.function not in FUNCTIONS or len(self.of) != FUNCTIONS[self.function].arity:
            raise ValueError(f"there is no function {self.function!r} of {len(self.of)} values")
        if _depth(self) > MOST_DEPTH:
            raise ValueError(f"an expression may be nested at most {MOST_DEPTH} deep")


Expression: TypeAlias = str | float | Call
"""A column by its name, a constant, or a call."""


@dataclass(frozen=True, eq=False)
class Filled:
    """An expression, or `value` where one of its columns has a gap."""

    of: Expression
    value: float


@dataclass(frozen=True, eq=False)
class Pieces:
    """A polynomial in (x − origin) for each stretch between `breaks`, lowest power first."""

    x: Filled
    breaks: Array
    origins: Array
    polynomials: Array

    @classmethod
    def single(cls, x: Filled, origin: float, polynomial: Array | list[float]) -> "Pieces":
        return cls(x, np.zeros(0), np.array([origin]), np.array([polynomial], float))

    def at(self, x: Array) -> Array:
        piece = np.searchsorted(self.breaks, x) if len(self.breaks) else 0
        distance, by_power = x - self.origins[piece], self.polynomials.T[::-1]
        return reduce(lambda total, each: total * distance + each[piece], by_power, 0.0 * x)


class Undefined(ValueError):
    """A function has no value in one row of a batch."""

    def __init__(self, cause: str, row: int = 0, place: str = "") -> None:
        super().__init__(f"{place}: {cause}." if place else f"{cause}.")
        self.cause, self.row, self.place = cause, row, place

    def __reduce__(self) -> tuple:
        return type(self), (self.cause, self.row, self.place)


def undefined(call: Call, arguments: list[float]) -> str:
    """Return the words for a call that has no finite value at these arguments."""
    pairs = zip(call.of, arguments, strict=True)
    given = " and ".join(f"{spelled(of)} is {x:g}" for of, x in pairs if not isinstance(of, float))
    cure = ". It needs values above 0; log1p also takes 0" if call.function == "log" else ""
    return f"{spelled(call)} has no finite value{' where ' * bool(given)}{given}{cure}"


def evaluate(expression: Expression, batch: Mapping[str, pl.Series] | pl.DataFrame) -> Array:
    """Return the value in each row of some typed columns, and NaN where one has a gap."""
    if isinstance(expression, str):
        values = batch[expression]
        return (values if values.dtype == pl.Float64 else values.cast(pl.Float64)).to_numpy()
    if isinstance(expression, float):
        return np.array([expression])
    arguments = np.broadcast_arrays(*(evaluate(each, batch) for each in expression.of))
    gaps = reduce(np.logical_or, map(np.isnan, arguments))
    with np.errstate(all="ignore"):
        found = FUNCTIONS[expression.function].batch(*arguments).astype(float, copy=False)
    for row in np.flatnonzero(~(np.isfinite(found) | gaps))[:1].tolist():
        raise Undefined(
            undefined(expression, [x[row] for x in arguments]), row, place_of(batch, row)
        )
    found[gaps] = np.nan
    return found


def parts(expression: Expression) -> Iterator[Expression]:
    """Yield the expression and all that it is made of."""
    yield expression
    for each in expression.of if isinstance(expression, Call) else ():
        yield from parts(each)


def columns_of(expression: Expression) -> list[str]:
    """Return the names of the columns that an expression reads."""
    return list(dict.fromkeys(each for each in parts(expression) if isinstance(each, str)))


BINDING = {"^": 4, "*": 2, "/": 2, "+": 1, "-": 1}
"""How tightly each operator binds. A sign in front has 3, and comparisons have 0."""


def spelled(expression: Expression, around: int = 0) -> str:
    """Return the expression as a formula writes it, inside an operator that binds `around`."""
    if isinstance(expression, str):
        return expression
    if isinstance(expression, float):
        return repr(expression).removesuffix(".0")
    sign, (left, *rest) = expression.function, expression.of
    if sign in NAMED:
        return f"{sign}({spelled(left)})"
    if (sign, left) == ("*", -1.0):
        return ("(-{})" if around > 3 else "-{}").format(spelled(rest[0], 3))
    own, is_power = BINDING.get(sign, 0), sign == "^"
    gap = " " * (own < 2)
    text = f"{spelled(left, own + is_power)}{gap}{sign}{gap}{spelled(rest[0], own + 1 - is_power)}"
    return f"({text})" if own < around else text


def _depth(expression: Expression) -> int:
    return 1 + max(map(_depth, expression.of)) if isinstance(expression, Call) else 0
