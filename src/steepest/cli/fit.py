"""`steepest fit`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from steepest.cli.arguments import (
    COLUMNS,
    FITTING,
    READING,
    TERMS,
    AsJson,
    Files,
    check_output,
    given_options,
    settings,
    with_options,
)
from steepest.cli.report import ReportPath, check_report, write_report
from steepest.cli.terminal import FIT_FAILED, progress_bar, tell
from steepest.parameters.declaration import DECLARED

if TYPE_CHECKING:
    from steepest.tables.model import TableModel
    from steepest.tables.options import Options


@with_options(COLUMNS | TERMS | FITTING | settings(*DECLARED) | READING)
def fit(
    files: Files,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Save the model here, as JSON.")
    ] = None,
    report: ReportPath = None,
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

    chosen = Options.of(**given_options(options))
    sources = paths(files)  # now, or a glob might come to match what is written
    inputs = sources + (paths(chosen.test) if chosen.test else [])
    if output is not None:
        check_output(output, inputs)
    if report is not None:
        check_report(report, inputs, output)
    with progress_bar() as status:
        model = fit_table(files, chosen, status)
    if output is not None:
        model.save(output)
    try:
        result.print_model(model, as_json)
        tell(f"Saved {output}." if output else "Not saved; add -o model.json to keep the model.")
    finally:  # last, so that nothing is lost if it fails; and also after `| head`
        if report is not None:
            write_report(report, _page(model, sources, chosen))
    if model.report_.warning and chosen.method != "perceptron":  # its best weights are a result
        raise Exit(FIT_FAILED)


def _page(model: "TableModel", files: list[str], options: "Options") -> str:
    from steepest.plots.report import fit_report, sample_size
    from steepest.tables.sample import Sample, rereadable

    if not rereadable(files):
        return fit_report(model, None)
    with progress_bar():
        sample = Sample.read(model, files, options, model.model.n_rows, sample_size(model))
    return fit_report(model, sample.block())
