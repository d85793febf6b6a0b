"""`steepest fit`."""

from contextlib import suppress
from typing import Annotated, Any

from typer import Exit, Option

from steepest.cli.arguments import (
    COLUMNS,
    FITTING,
    READING,
    AsJson,
    Files,
    check_output,
    with_options,
)
from steepest.cli.terminal import FIT_FAILED, progress_bar, tell


@with_options(COLUMNS | FITTING | READING)
def fit(
    files: Files,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Save the model here, as JSON.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Fit a model to a table, and score it on held-out rows.

    How the file is written is guessed and printed; the options from --separator on override it.
    """
    from steepest.cli import result
    from steepest.tables.fitting import fit_table
    from steepest.tables.formats.sources import paths
    from steepest.tables.options import Options

    for name in ("l1", "l2", "learning_rate"):  # a number or a word
        with suppress(TypeError, ValueError):
            options[name] = float(options[name])
    chosen = Options(**{name: value for name, value in options.items() if value is not None})
    if output is not None:
        check_output(output, paths([*files, chosen.test] if chosen.test else files))
    with progress_bar() as status:
        model = fit_table(files, chosen, status)
    if output is not None:
        model.save(output)
    result.print_model(model, as_json, whole=False)
    tell(f"Saved {output}." if output else "Not saved; add -o model.json to keep the model.")
    if model.report_.warning:
        raise Exit(FIT_FAILED)
