"""`steepest.fit`: read once, learn the columns, fit, and score on rows that were held out."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from steepest.parameters.tables import lists_options
from steepest.rows.cluster import is_dask
from steepest.rows.cluster.connection import connected, on_cluster
from steepest.tables import intake
from steepest.tables.columns.reader import Log
from steepest.tables.columns.review import left_out_notes
from steepest.tables.columns.target import Target
from steepest.tables.formats.sources import Source, paths
from steepest.tables.intake import Intake, Status
from steepest.tables.judging.examination import Examination
from steepest.tables.model import TableModel
from steepest.tables.options import Options
from steepest.tables.training import Trainer


@lists_options
def fit(source: Source, target: str | None = None, **options: Any) -> TableModel:
    """Fit a linear model to a table with any kinds of column.

    `source` is a path, a glob, a list of them, or a pandas, Polars or Dask frame. `target`
    is a column's name, "first", "last" or a formula. The options are those of the command
    `steepest fit`, where A,B is a list of names.
    """
    model = fit_table(source, Options.of(target=target, **options))
    model.model.warn()
    return model


def fit_table(source: Source, options: Options, status: Status = lambda *_: None) -> TableModel:
    """`fit` without the warning; the model's report carries the verdict."""
    if isinstance(options.test, str):
        paths(options.test)  # a mistyped name should not cost a whole fit
    log = Log()
    notes = log.notes
    with _read(source, options, log, status) as found:
        chosen, notations, survey = found.chosen, found.notations, found.survey
        classifies = False if chosen.logged else options.classifies
        tally = survey.tallies[chosen.target]
        target = Target.learn(chosen.target, notations[chosen.target], tally, classifies)
        left_out = dict(found.left_out)
        used = {name: notations[name] for name in chosen.features if name not in left_out}
        notes += target.doubts(tally) * (options.classifies is None)

        trainer = Trainer(options, found, used, target, status)
        model, training = trainer.fit()
        in_model = model.table.encoding.notations
        left_out |= {name: "it does not vary enough" for name in used if name not in in_model}
        notes += left_out_notes(left_out)
        examination = Examination(options, found, trainer.refit, log, status)
        model.table.account = examination.account(model, training, left_out)
    return model


@contextmanager
def _read(source: Source, options: Options, log: Log, status: Status) -> Iterator[Intake]:
    """Read on the cluster that is named, or that a Dask frame has; else in this process."""
    with connected(options.scheduler) if options.scheduler else nullcontext():
        read = intake.read
        if options.scheduler or (is_dask(source) and on_cluster()):
            from steepest.tables import cluster

            read = cluster.read
        with read(source, options, log, status) as found:
            yield found
