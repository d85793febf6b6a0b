"""Arguments that several commands share."""

import inspect
import os
import stat
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from typer import Argument, Option

from steepest.files import status
from steepest.parameters import ClassWeights, Regression, tables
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
COLUMNS, TERMS, FITTING, READING = (
    {name: option(each.kind, each.metavar, each.help, *each.flags) for name, each in group.items()}
    for group in (tables.COLUMNS, tables.TERMS, tables.FITTING, tables.READING)
)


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
