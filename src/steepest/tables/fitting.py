"""`steepest.fit`: read once, learn the columns, fit, and score on rows that were held out."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from steepest.errors import DivergenceError
from steepest.fitting import fit_rows
from steepest.rows.cluster import is_dask
from steepest.rows.cluster.connection import connected, on_cluster
from steepest.tables import intake, names
from steepest.tables.columns.notation import Notation
from steepest.tables.columns.reader import Log
from steepest.tables.columns.review import left_out_notes
from steepest.tables.columns.survey import Survey
from steepest.tables.columns.target import Target
from steepest.tables.description import Account, Table
from steepest.tables.formats.sources import Source, paths
from steepest.tables.holdout import Split
from steepest.tables.intake import Batches, Intake, Status
from steepest.tables.model import TableModel
from steepest.tables.options import Options
from steepest.tables.scorer import unseen_notes
from steepest.tables.scores import Errors, Scores, training_sums
from steepest.tables.terms.encoding import Encoding

# No measurement is explained this well: 1 − R² of a sum whose terms were rounded to six digits.
EXACT = 1e-10
# With fewer rows for each coefficient, a perfect fit says nothing about the columns.
ROWS_FOR_LEAKAGE = 5


def fit(source: Source, target: str | None = None, **options: Any) -> TableModel:
    """Fit a linear model to a table with any kinds of column.

    `source` is a path, a glob, a list of them, or a pandas, Polars or Dask frame. `target`
    is a column's name, "first" or "last". `options` are those of the command `steepest fit`, such
    as `task`, `l2`, `ignore`, `test` and `holdout`; every setting of the estimators is one.
    """
    model = fit_table(source, Options.of(target=target, **options))
    model.report_.warn()
    return model


def fit_table(source: Source, options: Options, status: Status = lambda *_: None) -> TableModel:
    """`fit` without the warning; the model's report carries the verdict."""
    if isinstance(options.test, str):
        paths(options.test)  # a mistyped name should not cost a whole fit
    log = Log()
    notes = log.notes
    with _read(source, options, log, status) as found:
        chosen, notations, survey = found.chosen, found.notations, found.survey
        tally = survey.tallies[chosen.target]
        target = Target.learn(chosen.target, notations[chosen.target], tally, options.classifies)
        left_out = found.left_out
        used = {name: notations[name] for name in chosen.features if name not in left_out}
        notes += target.doubts(tally)

        trainer = _Trainer(options, found, used, target, status)
        model, train = trainer.train(found.batches, survey, "Fitting")
        test = trainer.held_out_scores(notes) if options.held_share else None
    if options.test is not None:
        status("Scoring", None)
        test = model.score_source(options.test, options, log)

    in_model = model.table.encoding.spans
    left_out |= {name: "it does not vary enough" for name in used if name not in in_model}
    notes += left_out_notes(left_out)
    notes += _leakage(model, train)
    model.table.account = Account(log.read, left_out, notes, train, test, options.test is None)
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


@dataclass(frozen=True)
class _Trainer:
    """Fits the chosen columns on any subset of the rows, learning their encoding from it alone."""

    options: Options
    intake: Intake
    notations: dict[str, Notation]
    target: Target
    status: Status

    def train(self, batches: Batches, survey: Survey, stage: str) -> tuple[TableModel, Scores]:
        """Return the model of the surveyed batches, and its scores on them."""
        name, classifies = self.target.name, bool(self.target.classes)
        target = Target.learn(name, self.target.notation, survey.tallies[name], classifies)
        encoding = Encoding.learn(self.notations, survey, self.intake.chosen)
        if not encoding.columns:
            raise ValueError(
                f"No column is left to predict {name!r} from: any others are ignored, empty, "
                "constant or ids. --use brings ids back; if the file has more, set --separator."
            )
        table = Table(target, encoding, self.intake.chosen.weight, self.intake.positions)
        settings = self.options.settings(classifies, target.label)
        self.status(stage, None)
        with batches.rows(table, settings, survey.rows) as rows:
            model = fit_rows(
                rows,
                settings,
                names=encoding.features,
                classes=np.array(target.classes) if classifies else None,
                progress=partial(self._progress, stage, getattr(settings, "max_epochs", None)),
            )
            scores = rows.total(partial(training_sums, model)).scores(target.prior)
        return TableModel(model, table), scores

    def held_out_scores(self, notes: list[str]) -> Scores | None:
        """Fit without the held-out rows and score on them, or note why that cannot be done."""
        split = Split(self.options.held_share, self.options.seed, self.target)
        kept, held = self.intake.batches.split(split)
        chosen = self.intake.chosen
        unused = set(chosen.features) - self.notations.keys()  # counting ids takes much memory
        survey = kept.total(
            partial(Survey.of_all, target=chosen.target, weight=chosen.weight, without=unused)
        )
        if survey.rows == self.intake.survey.rows:
            notes.append("There are too few rows to hold any out, so there is no held-out score.")
            return None
        try:
            model, _ = self.train(kept, survey, "Fitting for the score")
        except (ValueError, DivergenceError) as error:
            notes.append(
                f"There is no held-out score, since the fit without those rows failed: {error}"
            )
            return None
        if model.report_.warning:
            notes.append("The held-out score comes from a fit that did not converge.")
        sums, unseen = held.total(model.sums)
        assert sums
        for note in unseen_notes(model.table.encoding, unseen):
            notes.append(f"For the held-out score: {note[0].lower()}{note[1:]}")
        return sums.scores(model.table.target.prior)

    def _progress(self, stage: str, most: int | None, epoch: int, loss: float) -> None:
        self.status(f"{stage}: epoch {epoch:,}, loss {loss:.6g}", epoch / most if most else None)


def _leakage(model: TableModel, train: Scores) -> list[str]:
    """A note if the columns give the target exactly, naming those that do the work."""
    encoding, core = model.table.encoding, model.model
    exact = (train.r2 or 0) > 1 - EXACT if isinstance(train, Errors) else train.accuracy == 1
    if not exact or train.rows < ROWS_FOR_LEAKAGE * (len(encoding.features) + 1):
        return []
    sizes = np.abs(core.coef * core.frame.x_scale).max(axis=0)
    effects = {name: sizes[span].max() for name, span in encoding.spans.items()}
    # A classifier's penalty spreads some weight over every column; a regression's rest is rounding.
    least = sizes.max() * (EXACT**0.5 if isinstance(train, Errors) else 0.5)
    givers = [name for name, effect in effects.items() if effect >= least]
    if givers[1:] and not isinstance(train, Errors):
        return []  # several measurements together often separate classes, and fairly so
    return [
        f"{model.table.target.name!r} follows exactly from {names.listing(givers)}. If that is not "
        "known when a prediction is wanted, it is leakage: leave it out with --ignore."
    ]
