"""Arguments that several commands share."""

import inspect
import os
import stat
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from typer import Argument, Option

from steepest.files import status
from steepest.parameters import ClassWeights, Regression
from steepest.parameters.declaration import DECLARED, defaults
from steepest.parameters.ranges import Flag

ModelPath = Annotated[str, Argument(metavar="MODEL", help="A saved model.")]
Files = Annotated[
    list[str],
    Argument(
        metavar="FILE",
        help="Delimited text, JSON Lines or LIBSVM (perhaps compressed), Parquet or Excel; a glob; "
        "or - for standard input.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]


def option(kind: Any, metavar: str, text: str, *flags: str) -> Any:
    """Return the annotation of an option whose default, None, leaves the choice to the library."""
    return Annotated[kind | None, Option(*flags, metavar=metavar, help=text, show_default=False)]


def settings(*names: str) -> dict[str, Any]:
    """The options for these of the estimators' settings."""
    options = {}
    for name in names:
        declared, flag = DECLARED[name], name.replace("_", "-")
        if isinstance(declared.allowed, Flag):
            options[name] = option(bool, "", declared.help, f"--{flag}/--no-{flag}")
        else:
            options[name] = option(str, declared.allowed.metavar, declared.help, f"--{flag}")
    return options


def given_options(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user gave, with the settings read from their text."""
    given = {name: value for name, value in options.items() if value is not None}
    for name, declared in DECLARED.items():
        if isinstance(given.get(name), str):
            given[name] = declared.allowed.parse(given[name])
            declared.allowed.check(f"--{name.replace('_', '-')}", given[name])
    return given


OBJECTIVE = settings(*defaults(Regression, ClassWeights))
COLUMNS = {
    "target": option(str, "COLUMN", "What to predict: a name, first or last.", "--target", "-t"),
    "task": option(str, "regression|classification", "By default, text or two values are classes."),
    "use": option(list[str], "A,B", "Use exactly these columns."),
    "ignore": option(list[str], "A,B", "Leave these columns out."),
    "categorical": option(list[str], "A,B", "Take these columns' values as levels."),
    "numeric": option(
        list[str], "A,B", "Take these as numbers, though they look like ids or codes."
    ),
    "keep_spellings": option(bool, "", "Let a rare LYON differ from Lyon.", "--keep-spellings"),
    "weight": option(str, "COLUMN", "Each row's relative weight; for binomial, its trials."),
    "count": option(str, "COLUMN", "How many times each row is repeated."),
    "exposure": option(str, "COLUMN", "What a count or an amount is in proportion to."),
    "offset": option(str, "COLUMN", "What is added to each row's score."),
}
TERMS = {
    "formula": option(
        str, "TEXT", "In place of --target and --use: 'log(y) ~ a*b + spline(x, 4)'."
    ),
    "absorb": option(list[str], "A,B", "Give each level of these an effect that is not listed."),
    "cluster": option(list[str], "A,B", "Standard errors for rows that go together in these."),
    "reference": option(list[str], "A=LEVEL", "The level that others are compared with."),
}
FITTING = {
    "test": option(str, "FILE", "Score on this file, not on held-out rows."),
    "holdout": option(float, "SHARE", "Hold this share out once, for the score; 0 skips it."),
    "folds": option(int, "N", "Cross-validate the score. Default 5, if the table fits quickly."),
    "split_by": option(str, "COLUMN", "Hold out the latest dates, or whole groups, of this."),
    "split": option(str, "auto|random", "auto scores rows in date order on the latest."),
    "positive": option(str, "CLASS", "The class of interest. Default the second of two."),
    "threshold": option(float, "P", "Predict that class from this probability on."),
    "method": option(str, "auto|gd|perceptron", "auto is direct, unless options of gd are given."),
    "seed": option(int, "N", "For the split and the shuffles. Default 0."),
    "memory": option(str, "SIZE", "Beyond this, rows go to temporary files. Default 1GB."),
    "scheduler": option(str, "ADDRESS|local", "Read and fit on this Dask cluster."),
}
READING = {
    "separator": option(str, "S", "A character, or comma, semicolon, tab, bar or space."),
    "encoding": option(str, "NAME", "Of the text, such as utf-8 or cp1252."),
    "header": option(bool, "", "Whether the first row holds names.", "--header/--no-header"),
    "skip": option(int, "N", "Lines above the table."),
    "decimal": option(str, ".|,", "The decimal mark."),
    "dates": option(str, "day-first|month-first", "How to read 01/02/2024."),
    "sheet": option(str, "NAME", "Of a workbook."),
    "missing": option(list[str], "A,B|none", "Values that mean missing, such as -999."),
    "century": option(int, "YEAR", "The first of the hundred years that two-digit years mean."),
    "keep_totals": option(bool, "", "Keep rows that are the sums of others.", "--keep-totals"),
}


def with_options(annotations: dict[str, Any]) -> Callable[[Callable], Callable]:
    """Give a command these options too. It receives them as its keyword arguments."""

    def decorate(command: Any) -> Callable:
        *own, _ = inspect.signature(command).parameters.values()
        more = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in annotations.items()
        ]
        command.__signature__ = inspect.Signature([*own, *more])
        command.__annotations__ |= annotations
        return command

    return decorate


def check_output(output: str, inputs: Iterable[str], flag: str = "-o") -> None:
    """Refuse, before any work is done, an output that is an input or that cannot be written."""
    folder = os.path.dirname(output) or "."
    if not os.path.isdir(folder) or os.path.isdir(output or "."):
        raise ValueError(f"Cannot write {output!r}: {flag} takes a file in a folder that exists.")
    if (old := status(output)) and stat.S_ISREG(old.st_mode):
        for path in inputs:
            if os.path.samestat(old, os.stat(0 if path == "-" else path)):
                raise ValueError(f"{flag} {output} would overwrite an input. Choose another name.")
