"""The options of a table, with their help, for `steepest.fit` and the command line alike."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from steepest.parameters.declaration import DECLARED

Function = TypeVar("Function", bound=Callable)


class TableOption(NamedTuple):
    kind: Any
    metavar: str
    help: str
    flags: tuple[str, ...] = ()
    """Where they are not just the name."""


COLUMNS = {
    "target": TableOption(
        str, "COLUMN", "What to predict: a name, first or last.", ("--target", "-t")
    ),
    "task": TableOption(
        str, "regression|classification", "By default, text or two values are classes."
    ),
    "use": TableOption(list[str], "A,B", "Use exactly these columns."),
    "ignore": TableOption(list[str], "A,B", "Leave these columns out."),
    "categorical": TableOption(list[str], "A,B", "Take these columns' values as levels."),
    "numeric": TableOption(
        list[str], "A,B", "Take these as numbers, though they look like ids or codes."
    ),
    "keep_spellings": TableOption(
        bool, "", "Let a rare LYON differ from Lyon.", ("--keep-spellings",)
    ),
    "weight": TableOption(str, "COLUMN", "Each row's relative weight; for binomial, its trials."),
    "count": TableOption(str, "COLUMN", "How many times each row is repeated."),
    "exposure": TableOption(str, "COLUMN", "What a count or an amount is in proportion to."),
    "offset": TableOption(str, "COLUMN", "What is added to each row's score."),
}
TERMS = {
    "formula": TableOption(
        str, "TEXT", "In place of --target and --use: 'log(y) ~ a*b + spline(x, 4)'."
    ),
    "absorb": TableOption(
        list[str], "A,B", "Give each level of these an effect that is not listed."
    ),
    "cluster": TableOption(list[str], "A,B", "Standard errors for rows that go together in these."),
    "reference": TableOption(list[str], "A=LEVEL", "The level that others are compared with."),
}
FITTING = {
    "test": TableOption(str, "FILE", "Score on this file, not on held-out rows."),
    "holdout": TableOption(float, "SHARE", "Hold this share out once, for the score; 0 skips it."),
    "folds": TableOption(
        int, "N", "Cross-validate the score. Default 5, if the table fits quickly."
    ),
    "split_by": TableOption(str, "COLUMN", "Hold out the latest dates, or whole groups, of this."),
    "split": TableOption(str, "auto|random", "auto scores rows in date order on the latest."),
    "positive": TableOption(str, "CLASS", "The class of interest. Default the second of two."),
    "threshold": TableOption(float, "P", "Predict that class from this probability on."),
    "method": TableOption(
        str, "auto|gd|perceptron", "auto is direct, unless options of gd are given."
    ),
    "seed": TableOption(int, "N", "For the split and the shuffles. Default 0."),
    "memory": TableOption(str, "SIZE", "Beyond this, rows go to temporary files. Default 1GB."),
    "scheduler": TableOption(str, "ADDRESS|local", "Read and fit on this Dask cluster."),
}
READING = {
    "separator": TableOption(str, "S", "A character, or comma, semicolon, tab, bar or space."),
    "encoding": TableOption(str, "NAME", "Of the text, such as utf-8 or cp1252."),
    "header": TableOption(
        bool, "", "Whether the first row holds names.", ("--header/--no-header",)
    ),
    "skip": TableOption(int, "N", "Lines above the table."),
    "decimal": TableOption(str, ".|,", "The decimal mark."),
    "dates": TableOption(str, "day-first|month-first", "How to read 01/02/2024."),
    "sheet": TableOption(str, "NAME", "Of a workbook."),
    "missing": TableOption(list[str], "A,B|none", "Values that mean missing, such as -999."),
    "century": TableOption(
        int, "YEAR", "The first of the hundred years that two-digit years mean."
    ),
    "keep_totals": TableOption(
        bool, "", "Keep rows that are the sums of others.", ("--keep-totals",)
    ),
}


def lists_options(function: Function) -> Function:
    """Put every option and setting in the signature and the docstring, in place of `**options`."""
    *own, _ = (signature := inspect.signature(function)).parameters.values()
    options = COLUMNS | TERMS | FITTING | READING
    texts = {name: (each.metavar, each.help) for name, each in options.items()}
    texts |= {name: (each.allowed.metavar, each.help) for name, each in DECLARED.items()}
    texts = {name: text for name, text in texts.items() if name not in signature.parameters}
    more = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=...) for name in texts]
    entries = (
        f"{name} : {values or 'bool'}\n{textwrap.indent(textwrap.fill(text), '    ')}"
        for name, (values, text) in texts.items()
    )
    lines = [inspect.getdoc(function) or "", "", "Parameters", "-" * 10, *entries]
    function.__doc__ = "\n".join(lines)
    function.__dict__["__signature__"] = signature.replace(parameters=[*own, *more])
    return function
