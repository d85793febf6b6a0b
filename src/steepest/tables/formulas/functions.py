"""The functions of numbers that an expression can call: for a batch, for a record and in SQL.

Each is NaN or None where an argument is missing. Dates are days since 1970, in UTC.
"""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from steepest.types import Array

SECONDS_A_DAY = 86_400
_ORDINAL_OF_1970 = date(1970, 1, 1).toordinal()
_THURSDAY = 3  # the first day of 1970, counted from Monday
# Days are floats, so 09:00 may come out a moment early. This is far below a second.
_MOMENT = 1e-9


@dataclass(frozen=True)
class Function:
    arity: int
    batch: Callable[..., Array]
    one: Callable[..., float]
    sql: str | Mapping[str, str]
    """With {0} and {1} for the arguments; for each dialect where they differ."""
    of_dates: bool = False


def _operator(function: Callable, sign: str) -> Function:
    return Function(2, function, function, f"({{0}} {sign} {{1}})")


def _comparison(function: Callable, sign: str) -> Function:
    sql = f"(CASE ({{0}} {sign} {{1}}) WHEN TRUE THEN 1e0 WHEN FALSE THEN 0e0 END)"
    return Function(2, function, function, sql)


def _of_dates(batch: Callable, one: Callable, part: str, code: str) -> Function:
    seconds = f"floor(({{0}} + {_MOMENT!r}) * {SECONDS_A_DAY})"
    extracted = f"extract({part} FROM TIMESTAMP '1970-01-01' + %s)"
    sql = {
        "duckdb": extracted % f"to_seconds(CAST({seconds} AS BIGINT))",
        "postgres": extracted % f"{seconds} * INTERVAL '1 second'",
        "sqlite": code.replace("TIME", f"{seconds}, 'unixepoch'"),
    }
    as_floats = {dialect: f"CAST({text} AS DOUBLE PRECISION)" for dialect, text in sql.items()}
    return Function(1, lambda x: batch(x + _MOMENT), lambda x: one(x + _MOMENT), as_floats, True)


def _months(days: Array) -> Array:
    whole = np.floor(np.nan_to_num(days)).astype("datetime64[D]")
    return whole.astype("datetime64[M]").astype(float)


def _date(days: float) -> date:
    return date.fromordinal(math.floor(days) + _ORDINAL_OF_1970)


def _weekday(days: Any) -> Any:
    return (days // 1 + _THURSDAY) % 7 + 1


def _hour(days: Any) -> Any:
    return days % 1 * 24 // 1


OPERATORS = {
    "+": _operator(operator.add, "+"),
    "-": _operator(operator.sub, "-"),
    "*": _operator(operator.mul, "*"),
    "/": _operator(operator.truediv, "/"),
    "^": Function(2, np.power, math.pow, "power({0}, {1})"),
    "<": _comparison(operator.lt, "<"),
    "<=": _comparison(operator.le, "<="),
    ">": _comparison(operator.gt, ">"),
    ">=": _comparison(operator.ge, ">="),
    "==": _comparison(operator.eq, "="),
    "!=": _comparison(operator.ne, "<>"),
}
NAMED = {
    "log": Function(1, np.log, math.log, "ln({0})"),
    "log1p": Function(1, np.log1p, math.log1p, "ln(1 + {0})"),
    "sqrt": Function(1, np.sqrt, math.sqrt, "sqrt({0})"),
    "exp": Function(1, np.exp, math.exp, "exp({0})"),
    "abs": Function(1, np.abs, abs, "abs({0})"),
    "year": _of_dates(
        lambda x: _months(x) // 12 + 1970, lambda x: _date(x).year, "year", "strftime('%Y', TIME)"
    ),
    "month": _of_dates(
        lambda x: _months(x) % 12 + 1, lambda x: _date(x).month, "month", "strftime('%m', TIME)"
    ),
    "weekday": _of_dates(_weekday, _weekday, "isodow", "(strftime('%w', TIME) + 6) % 7 + 1"),
    "hour": _of_dates(_hour, _hour, "hour", "strftime('%H', TIME)"),
}
FUNCTIONS = OPERATORS | NAMED
