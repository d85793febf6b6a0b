"""Fitting the chosen columns on all of a table's rows, or on some of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from msgspec.structs import replace as with_fields

from steepest.fitting import Problem, fit_problem
from steepest.fitting.levels import is_limit
from steepest.fitting.likelihood import fit_by_likelihood
from steepest.fitting.validation import with_own_validation
from steepest.model.fitted import Model
from steepest.rows.base import Rows
from steepest.rows.block import Block
from steepest.settings import Descent, Direct
from steepest.tables.baseline import baseline_intercept
from steepest.tables.clustering import with_clusters
from steepest.tables.columns.notation import Notation
from steepest.tables.columns.survey import Survey
from steepest.tables.columns.target import Target
from steepest.tables.decision import Decision
from steepest.tables.description import Table
from steepest.tables.intake import Batches, Intake, Status
from steepest.tables.judging.validation import Change
from steepest.tables.model import TableModel
from steepest.tables.options import Options
from steepest.tables.scores import Sums, training_scores
from steepest.tables.terms.design import Design
from steepest.tables.terms.profile import by_feature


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
        with self._fitted(self.intake.batches, self.intake.survey, "Fitting", True) as (
            fitted,
            rows,
        ):
            judge = fitted.table.judge(fitted.model)
            return fitted, rows.total(partial(judge.training_sums, fitted.model))

    def refit(self, batches: Batches, change: Change) -> TableModel:
        """Return the model of some of the rows."""
        chosen, options = self.intake.chosen, self.options
        notations = {name: n for name, n in self.notations.items() if name not in change.without}
        # Counting ids or texts takes much memory.
        unused = set(chosen.wanted) - {*notations, chosen.target} | chosen.as_read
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
        self, batches: Batches, survey: Survey, stage: str, final: bool = False
    ) -> Iterator[tuple[TableModel, Rows]]:
        """Yield the model of the surveyed batches, and those as numbers."""
        name, classifies = self.target.name, bool(self.target.classes)
        chosen, options = self.intake.chosen, self.options
        target = Target.learn(name, self.target.notation, survey.tallies[name], classifies)
        target = with_fields(target, of=chosen.target_of, smearing=1.0 if chosen.logged else None)
        if lost := [label for label in self.target.classes if label not in target.classes]:
            raise ValueError(f"No row of the class {lost[0]!r} is left to learn it from.")
        encoding = Design(
            chosen, self.notations, survey, batches, survey is self.intake.survey
        ).encoding()
        if not encoding.terms:
            raise ValueError(
                f"No column is left to predict {name!r} from: any others are ignored, empty, "
                "constant or ids. --use brings ids back; if the file has more, set --separator."
            )
        if not chosen.intercept:
            options = replace(options, given={**options.given, "fit_intercept": False})
        settings = by_feature(options.settings(classifies, target.label), encoding, chosen, final)
        if chosen.logged and not settings.family.degree:
            raise ValueError(f"The loss {settings.loss!r} takes the target itself, not its log.")
        if not final and isinstance(settings, Direct | Descent):
            settings = replace(settings, errors=None)
        table = Table(target, encoding, chosen.weight, self.intake.positions, offset=chosen.offset)
        table.decision = Decision.of(self.options, target, settings.family)
        self.status(stage, None)
        clusters = chosen.cluster if final else []
        with with_clusters(batches, clusters).rows(table, settings, survey.rows) as rows:
            problem = Problem(
                rows,
                settings,
                tuple(encoding.features),
                np.array(target.classes) if classifies else None,
                partial(self._progress, stage, getattr(settings, "max_epochs", None)),
                clustered=bool(clusters),
                shows_errors=final,
                categories=encoding.categories,
            )
            problem = with_own_validation(problem)
            penalized = options.given.keys() & {"l1", "l2"}
            by_default = settings.family.has_probabilities and not penalized
            model = fit_by_likelihood(problem) if by_default else fit_problem(problem)
            if settings.family.classifies or settings.family.likelihood:
                far = is_limit(model.coef[0])
                table.encoding = encoding.averaging(~far) if far.any() else encoding
            model = replace(model, has_offset=bool(chosen.offset.notations))
            if chosen.logged and settings.loss != "quantile":  # e^z is the quantile itself
                total, weight = rows.total(partial(_exponential_residuals, model))
                table.target = with_fields(target, smearing=total / weight)
            table.baseline = baseline_intercept(model, rows, target.prior or [])
            yield TableModel(model, table), rows

    def _progress(self, stage: str, most: int | None, epoch: int, loss: float) -> None:
        self.status(f"{stage}: epoch {epoch:,}, loss {loss:.6g}", epoch / most if most else None)


def _exponential_residuals(model: Model, block: Block) -> tuple[float, float]:
    """Return the weighted sum of e^(y − z), and the weight."""
    each, weight = np.exp(block.y - training_scores(model, block)[:, 0]), block.total_weight()
    return float(np.average(each, weights=block.weight)) * weight, weight
