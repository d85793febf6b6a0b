"""`steepest diagnose`."""

from typing import Any

from steepest.cli.arguments import (
    COLUMNS,
    FITTING,
    OBJECTIVE,
    READING,
    TERMS,
    AsJson,
    Files,
    given_options,
    option,
    with_options,
)
from steepest.cli.report import ReportPath, check_report, write_report
from steepest.cli.terminal import progress_bar, say, say_json, tell

SHARED = ("test", "holdout", "seed", "memory")
TRIALS = {
    "batch_size": option(int, "N", "Rows in a mini-batch. Default 32."),
    "decay": option(float, "X", "Rates chosen by hand are divided by 1 + X*epoch."),
    "max_epochs": option(int, "N", "For each rate. By default 20 to 300, by the table's size."),
}


@with_options(
    COLUMNS | TERMS | {name: FITTING[name] for name in SHARED} | OBJECTIVE | TRIALS | READING
)
def diagnose(
    files: Files, report: ReportPath = None, as_json: AsJson = False, **options: Any
) -> None:
    """Show how descent fares on a table: its curvature, a sweep of rates, and every method."""
    from steepest.diagnostics.advice import recommend
    from steepest.diagnostics.diagnosis import Trial
    from steepest.plots.tabulation import diagnosis_tables
    from steepest.tables.diagnosing import TableDiagnosis
    from steepest.tables.formats.sources import paths
    from steepest.tables.options import Options

    asked = {name: value for name in TRIALS if (value := options.pop(name)) is not None}
    chosen = Options.of(**given_options(options))
    trial = Trial(**asked, seed=chosen.seed)
    if report is not None:
        check_report(report, paths([*files, chosen.test] if chosen.test else files))
    with progress_bar() as status:
        diagnosis = TableDiagnosis.of(files, chosen, trial, status)
    if as_json:
        say_json(diagnosis.as_dict())
    else:
        account = diagnosis.fitted.table.account
        say(*(account.read if account else ()), diagnosis.subject)
        for table in reversed(diagnosis_tables(diagnosis)):
            say("", table.title, *table.lines())
        say("", "Recommendation", *(f"- {line}" for line in recommend(diagnosis.found)))
    tell(*(f"Note: {note}" for note in diagnosis.notes))
    if report is not None:
        from steepest.plots.report import diagnosis_report

        write_report(report, diagnosis_report(diagnosis))
