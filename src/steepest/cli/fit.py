"""`steepest fit`."""

from contextlib import suppress
from typing import Annotated, Any

from typer import Exit, Option

from steepest.cli.arguments import READING, AsJson, Files, check_output, option, with_options
from steepest.cli.terminal import FIT_FAILED, progress_bar, tell

COLUMNS = {
    "target": option(str, "COLUMN", "What to predict: a name, first or last.", "--target", "-t"),
    "task": option(str, "regression|classification", "By default, text or two values are classes."),
    "use": option(list[str], "A,B", "Use only these columns; ids named alone are added instead."),
    "ignore": option(list[str], "A,B", "Leave these columns out."),
    "categorical": option(list[str], "A,B", "Take these columns' values as levels."),
    "weight": option(str, "COLUMN", "How many times each row counts."),
}
FITTING = {
    "test": option(str, "FILE", "Score on this file, not on held-out rows."),
    "holdout": option(
        float, "SHARE", "Of the rows, for the score. Default 0.2; 0 skips the score."
    ),
    "method": option(str, "auto|gd|perceptron", "auto is direct, unless options of gd are given."),
    "loss": option(str, "NAME", "squared, huber, logistic or squared_hinge."),
    "l1": option(str, "X|cv", "The lasso penalty."),
    "l2": option(str, "X|cv|auto", "The ridge penalty."),
    "batch_size": option(int, "N", "Rows in a step of descent; 1 is SGD. Default all."),
    "learning_rate": option(str, "X|auto", "A number means the textbook algorithm."),
    "decay": option(float, "X", "The rate in epoch t is divided by 1 + X*t."),
    "max_epochs": option(int, "N", "The most passes of descent."),
    "tol": option(float, "X", "The relative gap to the optimum at which to stop."),
    "seed": option(int, "N", "For the split and the shuffles. Default 0."),
    "standardize": option(
        bool, "", "Off, penalties and rates act on raw values.", "--standardize/--no-standardize"
    ),
    "memory": option(str, "SIZE", "Beyond this, rows go to temporary files. Default 1GB."),
}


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
