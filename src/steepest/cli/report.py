"""The option `--report`, which `fit` and `diagnose` share."""

import os
from collections.abc import Iterable
from typing import Annotated

from typer import Option

from steepest.cli.arguments import check_output
from steepest.cli.terminal import tell
from steepest.files import replacing

ReportPath = Annotated[
    str | None, Option("--report", metavar="FILE", help="Write a page with figures, as HTML.")
]


def check_report(path: str, inputs: Iterable[str], output: str | None = None) -> None:
    """Refuse, before any work is done, a report that would take the place of another file."""
    check_output(path, inputs, "--report")
    if output is not None and os.path.realpath(output) == os.path.realpath(path):
        raise ValueError(f"-o and --report both name {path}. Give each a file of its own.")


def write_report(path: str, page: str) -> None:
    with replacing(path) as file:
        file.write(page.encode())
    tell(f"Wrote {path}.")
