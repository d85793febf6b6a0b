"""`steepest export`."""

import sys
from typing import Annotated

from typer import Option

from steepest.cli.arguments import ModelPath, check_output
from steepest.cli.terminal import tell


def export(
    model: ModelPath,
    sql: Annotated[bool, Option("--sql", help="As one SQL expression.")] = False,
    dialect: Annotated[
        str, Option(metavar="duckdb|sqlite|postgres", help="The database that will run it.")
    ] = "duckdb",
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write it here.")
    ] = None,
) -> None:
    """Write a model as an expression that predicts inside a database."""
    from steepest.files import replacing
    from steepest.tables.model import TableModel

    if not sql:
        raise ValueError("Say what to export the model as: --sql.")
    if output is not None:
        check_output(output, [model])
    loaded = TableModel.read(model)
    text = f"{loaded.to_sql(dialect)}\n".encode()
    if output is None:
        sys.stdout.buffer.write(text)
        sys.stdout.buffer.flush()
    else:
        with replacing(output) as file:
            file.write(text)
    if loaded.report_.warning:
        tell(f"Note: This model did not converge. {loaded.report_.warning}")
