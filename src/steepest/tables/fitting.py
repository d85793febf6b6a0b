"""`steepest.fit`: read once, learn the columns, fit, and score on rows that were held out."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from steepest.data.block import Block
from steepest.data.disk import Spool, stored
from steepest.errors import DivergenceError, warn_if_short
from steepest.fitting import fit_rows
from steepest.settings import Epochs
from steepest.tables import names
from steepest.tables.description import Account, Table
from steepest.tables.encoding import Encoding
from steepest.tables.formats.sources import Source, paths
from steepest.tables.holdout import Holdout
from steepest.tables.model import TableModel
from steepest.tables.notation import Notation
from steepest.tables.options import Options
from steepest.tables.reader import Log, Reader
from steepest.tables.scores import Errors, Scores
from steepest.tables.selection import Selection
from steepest.tables.survey import Survey
from steepest.tables.target import Target, labelled

Status = Callable[[str, float | None], None]
"""Told what is being done, and the share of it that is done if that is known."""

# No measurement is explained this well: 1 − R² of a sum whose terms were rounded to six digits.
EXACT = 1e-10
# With fewer rows for each coefficient, a perfect fit says nothing about the columns.
ROWS_FOR_LEAKAGE = 5


def fit(source: Source, target: str | None = None, **options: Any) -> TableModel:
    """Fit a linear model to a table with any kinds of column.

    `source` is a path, a glob, a list of them, or a pandas or Polars frame. `target` is a
    column's name, "first" or "last". `options` are those of the command `steepest fit`, such as
    `task`, `l2`, `ignore`, `test` and `holdout`; `Options` lists them.
    """
    allowed = [field.name for field in fields(Options)]
    if unknown := sorted(options.keys() - allowed):
        raise ValueError(f"There is no option {unknown[0]!r}. The options: {', '.join(allowed)}.")
    model = fit_table(source, Options(target=target, **options))
    warn_if_short(model.report_)
    return model


def fit_table(source: Source, options: Options, status: Status = lambda *_: None) -> TableModel:
    """`fit` without the warning; the model's report carries the verdict."""
    if isinstance(options.test, str):
        paths(options.test)  # a mistyped name should not cost a whole fit
    log = Log()
    notes = log.notes
    # The rows are held twice, as typed columns and as numbers.
    with Spool[pl.DataFrame](options.room // 2) as batches:
        with Reader(source, options, log) as reader:
            positions = [] if reader.sheet.has_header else reader.sheet.columns
            chosen, survey = Selection.of(reader.sheet, options), Survey()
            typed = reader.batches({name: name for name in chosen.wanted}, chosen.known)
            for batch in labelled(typed, reader, chosen.target, chosen.weight):
                survey += Survey.of(batch, chosen.target, chosen.weight)
                batches.append(batch, batch.estimated_size())
                status(f"Reading: {survey.rows:,} rows", None)

        notations, tally = reader.notations, survey.tallies[chosen.target]
        target = Target.learn(chosen.target, notations[chosen.target], tally, options.classifies)
        left_out = chosen.left_out(notations, survey)
        used = {name: notations[name] for name in chosen.features if name not in left_out}
        notes += target.doubts(tally)
        notes += chosen.doubts(used | {target.name: target.notation}, survey)

        room = options.room - batches.held
        trainer = _Trainer(options, used, target, chosen.weight, positions, room, status)
        model = trainer.train(batches, survey, "Fitting")
        train, test = model.score_batches(batches, notes), None
        if options.held_share:
            test = trainer.held_out_scores(batches, notes)
    if options.test is not None:
        status("Scoring", None)
        test = model.score_source(options.test, options, log)

    in_model = model.table.encoding.spans
    left_out |= {name: "no level has enough rows" for name in used if name not in in_model}
    notes += _leakage(model, train)
    model.table.account = Account(log.read, left_out, notes, train, test, options.test is None)
    return model


@dataclass(frozen=True)
class _Trainer:
    """Fits the chosen columns on any subset of the rows, learning their encoding from it alone."""

    options: Options
    notations: dict[str, Notation]
    target: Target
    weight: str | None
    positions: list[str]
    room: int
    status: Status

    def train(self, batches: Iterable[pl.DataFrame], survey: Survey, stage: str) -> TableModel:
        name, notation, classifies = (
            self.target.name,
            self.target.notation,
            bool(self.target.classes),
        )
        target = Target.learn(name, notation, survey.tallies[name], classifies)
        encoding = Encoding.learn(self.notations, survey)
        if not encoding.columns:
            raise ValueError(
                f"No column is left to predict {name!r} from: any others are ignored, empty, "
                "constant or ids. --use brings ids back; if the file has more, set --separator."
            )
        table = Table(target, encoding, self.weight, self.positions)
        settings, room = self.options.settings(classifies), self.room
        if isinstance(settings, Epochs):
            room //= 2  # stepping through rows in memory takes a second, joined copy
        self.status(stage, None)
        with stored(_blocks(table, batches), room) as rows:
            model = fit_rows(
                rows,
                settings,
                names=encoding.features,
                classes=np.array(target.classes) if classifies else None,
                progress=partial(self._progress, stage, getattr(settings, "max_epochs", None)),
            )
        return TableModel(model, table)

    def held_out_scores(self, batches: Spool[pl.DataFrame], notes: list[str]) -> Scores | None:
        """Fit without the held-out rows and score on them, or note why that cannot be done."""
        survey, held = Survey(), next(self._split(batches, held=True), None)
        if held is None:
            notes.append("There are too few rows to hold any out, so there is no held-out score.")
            return None
        for batch in self._split(batches, held=False):
            survey += Survey.of(batch, self.target.name, self.weight)
        try:
            model = self.train(self._split(batches, held=False), survey, "Fitting for the score")
        except (ValueError, DivergenceError) as error:
            notes.append(
                f"There is no held-out score, since the fit without those rows failed: {error}"
            )
            return None
        if model.report_.warning:
            notes.append("The held-out score comes from a fit that did not converge.")
        found: list[str] = []
        scores = model.score_batches(self._split(batches, held=True), found)
        notes += [f"For the held-out score: {note[0].lower()}{note[1:]}" for note in found]
        return scores

    def _split(self, batches: Iterable[pl.DataFrame], held: bool) -> Iterator[pl.DataFrame]:
        holdout, target = Holdout(self.options.held_share, self.options.seed), self.target
        for batch in batches:
            classes = target.encode(batch[target.name]) if target.classes else np.zeros(len(batch))
            if (part := batch.filter(holdout.pick(classes) == held)).height:
                yield part

    def _progress(self, stage: str, most: int | None, epoch: int, loss: float) -> None:
        self.status(f"{stage}: epoch {epoch:,}, loss {loss:.6g}", epoch / most if most else None)


def _blocks(table: Table, batches: Iterable[pl.DataFrame]) -> Iterator[Block]:
    start = 0
    for batch in batches:
        for part in table.encoding.parts(batch):
            yield Block(table.encoding.matrix(part), *table.outcomes(part), start)
            start += part.height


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
