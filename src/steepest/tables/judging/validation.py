"""Scores on rows that the fit did not see, from one more fit for each split of the rows."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from steepest.rows.threads import add
from steepest.tables.description import Validation
from steepest.tables.intake import Batches
from steepest.tables.judging.plan import Plan
from steepest.tables.model import TableModel
from steepest.tables.scorer import unseen_notes
from steepest.tables.scores import Scores, Sums


@dataclass(frozen=True)
class Change:
    """How a trial differs from the fit that the user asked for."""

    words: str = ""
    """As the user would ask for it."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    without: tuple[str, ...] = ()
    """Columns."""


Refit = Callable[[Batches, Change], TableModel]
"""Fits some of the rows, and learns means and levels from those alone."""


@dataclass(frozen=True)
class Trial:
    """A model, and the rows that it was scored on and had not seen."""

    model: TableModel
    held: Batches
    sums: Sums
    unseen: Counter[str]


@dataclass(frozen=True)
class HeldOut:
    plan: Plan
    trials: list[Trial]
    sums: Sums
    """Of all the held-out rows together."""

    @classmethod
    def of(cls, plan: Plan, batches: Batches, refit: Refit, change: Change) -> "HeldOut":
        trials = []
        for split in plan.splits:
            kept, held = batches.split(split)
            if held.total(_has_rows):
                model = refit(kept, change)
                sums, unseen = held.total(model.sums)
                assert sums
                trials.append(Trial(model, held, sums, unseen))
        if not trials:
            raise ValueError("But there are too few rows to hold any out.")
        return cls(plan, trials, reduce(add, (trial.sums for trial in trials)))

    def validation(self) -> Validation:
        """Return what a model keeps of how it was scored."""
        folds = [trial.sums.scores() for trial in self.trials] if self.trials[1:] else []
        plan = self.plan
        return Validation(
            plan.kind, plan.column, len(self.trials), plan.description, _spread(folds)
        )

    def notes(self) -> Iterator[str]:
        if any(trial.model.report_.warning for trial in self.trials):
            yield "The held-out score comes from a fit that did not converge."
        unseen = sum((trial.unseen for trial in self.trials), Counter[str]())
        for note in unseen_notes(self.trials[0].model.table.encoding, unseen):
            yield f"For the held-out score: {note[0].lower()}{note[1:]}"


def _has_rows(batches: Any) -> bool:
    return next(iter(batches), None) is not None


def _spread(folds: list[Scores]) -> dict[str, float]:
    """Return the standard deviation of each score that all the folds have."""
    names = folds[0].__struct_fields__ if folds else ()
    values = {name: [getattr(fold, name) for fold in folds] for name in names}
    return {
        name: statistics.stdev(each)
        for name, each in values.items()
        if all(isinstance(value, float) for value in each)
    }
