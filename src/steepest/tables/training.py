"""Fitting the chosen columns on all of a table's rows, or on some of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steepest.fitting import fit_rows
from steepest.rows.base import Rows
from steepest.tables.columns.notation import Notation
from steepest.tables.columns.survey import Survey
from steepest.tables.columns.target import Target
from steepest.tables.decision import Decision
from steepest.tables.description import Table
from steepest.tables.intake import Batches, Intake, Status
from steepest.tables.judging.validation import Change
from steepest.tables.model import TableModel
from steepest.tables.options import Options
from steepest.tables.scores import Sums
from steepest.tables.terms.encoding import Encoding


@dataclass(frozen=True)
class Trainer:
    """Each fit learns the columns' encoding from its own rows alone."""

    options: Options
    intake: Intake
    notations: dict[str, Notation]
    target: Target
    status: Status

    def fit(self) -> tuple[TableModel, Sums]:
        """Return the model of all rows, and its sums on them."""
        with self._fitted(self.intake.batches, self.intake.survey, "Fitting") as (fitted, rows):
            judge = fitted.table.judge(fitted.model)
            return fitted, rows.total(partial(judge.training_sums, fitted.model))

    def refit(self, batches: Batches, change: Change) -> TableModel:
        """Return the model of some of the rows."""
        chosen, options = self.intake.chosen, self.options
        notations = {name: n for name, n in self.notations.items() if name not in change.without}
        unused = set(chosen.wanted) - {*notations, chosen.target}  # counting ids takes much memory
        survey = batches.total(
            partial(Survey.of_all, target=chosen.target, weight=chosen.weight, without=unused)
        )
        if not survey.rows:
            raise ValueError("No row is left to fit.")
        options = replace(options, given={**options.given, **change.settings})
        stage = f"Trying {change.words}" if change.words else "Fitting for the score"
        trainer = replace(self, options=options, notations=notations)
        with trainer._fitted(batches, survey, stage) as (fitted, _):
            return fitted

    @contextmanager
    def _fitted(
        self, batches: Batches, survey: Survey, stage: str
    ) -> Iterator[tuple[TableModel, Rows]]:
        """Yield the model of the surveyed batches, and those as numbers."""
        name, classifies = self.target.name, bool(self.target.classes)
        target = Target.learn(name, self.target.notation, survey.tallies[name], classifies)
        if lost := [label for label in self.target.classes if label not in target.classes]:
            raise ValueError(f"No row of the class {lost[0]!r} is left to learn it from.")
        encoding = Encoding.learn(self.notations, survey, self.intake.chosen)
        if not encoding.columns:
            raise ValueError(
                f"No column is left to predict {name!r} from: any others are ignored, empty, "
                "constant or ids. --use brings ids back; if the file has more, set --separator."
            )
        settings = self.options.settings(classifies, target.label)
        table = Table(target, encoding, self.intake.chosen.weight, self.intake.positions)
        table.decision = Decision.of(self.options, target, settings.family)
        self.status(stage, None)
        with batches.rows(table, settings, survey.rows) as rows:
            model = fit_rows(
                rows,
                settings,
                names=encoding.features,
                classes=np.array(target.classes) if classifies else None,
                progress=partial(self._progress, stage, getattr(settings, "max_epochs", None)),
            )
            yield TableModel(model, table), rows

    def _progress(self, stage: str, most: int | None, epoch: int, loss: float) -> None:
        self.status(f"{stage}: epoch {epoch:,}, loss {loss:.6g}", epoch / most if most else None)
