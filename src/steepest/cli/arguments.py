"""Arguments that several commands share."""

import inspect
import os
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from typer import Argument, Option

ModelPath = Annotated[str, Argument(metavar="MODEL", help="A saved model.")]
Files = Annotated[
    list[str],
    Argument(
        metavar="FILE",
        help="Delimited text (perhaps compressed), Parquet, Excel or LIBSVM; a glob; or - for "
        "standard input.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]


def option(kind: Any, metavar: str, text: str, *flags: str) -> Any:
    """Return the annotation of an option whose default, None, leaves the choice to the library."""
    return Annotated[kind | None, Option(*flags, metavar=metavar, help=text, show_default=False)]


READING = {
    "separator": option(str, "S", "A character, or comma, semicolon, tab, bar or space."),
    "encoding": option(str, "NAME", "Of the text, such as utf-8 or cp1252."),
    "header": option(bool, "", "Whether the first row holds names.", "--header/--no-header"),
    "skip": option(int, "N", "Lines above the table."),
    "decimal": option(str, ".|,", "The decimal mark."),
    "dates": option(str, "day-first|month-first", "How to read 01/02/2024."),
    "sheet": option(str, "NAME", "Of a workbook."),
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


def check_output(output: str, inputs: Iterable[str]) -> None:
    """Refuse, before any work is done, an output that is an input or that cannot be written."""
    folder = os.path.dirname(output) or "."
    if not os.path.isdir(folder) or os.path.isdir(output or "."):
        raise ValueError(f"Cannot write {output!r}: -o takes a file in a folder that exists.")
    if os.path.isfile(output):
        for path in inputs:
            if os.path.samestat(os.stat(output), os.stat(0 if path == "-" else path)):
                raise ValueError(f"-o {output} would overwrite an input. Choose another name.")
