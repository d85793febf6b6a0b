"""`steepest predict`."""

import sys
from typing import Annotated, Any

from typer import Option

from steepest.cli.arguments import READING, Files, ModelPath, check_output, option, with_options
from steepest.cli.terminal import progress_bar, tell

OUTPUT = {
    "keep": option(list[str], "A,B", "Copy these columns to the output."),
    "interval": option(float, "LEVEL", "Add the bounds of a prediction interval, such as 0.95."),
}


@with_options(OUTPUT | READING)
def predict(
    model: ModelPath,
    files: Files,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Write here, and not to standard output."),
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Write JSON Lines, as -o does for a .jsonl or .ndjson file.")
    ] = False,
    **options: Any,
) -> None:
    """Write a prediction for each row of a table. Classes get their probabilities too."""
    from steepest.cli.output import write_csv, write_json_lines
    from steepest.files import replacing
    from steepest.tables.columns.reader import Log
    from steepest.tables.formats.sources import paths
    from steepest.tables.model import TableModel
    from steepest.tables.options import Reading

    loaded, log = TableModel.read(model), Log()
    keep, level = options.pop("keep") or (), options.pop("interval")
    if output is not None:
        check_output(output, [model, *paths(files)])
    batches = loaded.predictions(files, Reading(**options), log, keep, level)
    as_json |= (output or "").lower().endswith((".jsonl", ".ndjson"))
    write = write_json_lines if as_json else write_csv
    if output is None:
        write(batches, sys.stdout.buffer)
    else:
        with progress_bar(), replacing(output) as file:
            write(batches, file)
    tell(*log.read, *log.notes)
