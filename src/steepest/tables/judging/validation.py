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

# Every fold of a wide table meets a few new levels, and they do not move its score.
NOTABLE_SHARE = 0.01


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
class FoldFit:
    """A model, and the rows that it was scored on and had not seen."""

    model: TableModel
    held: Batches
    sums: Sums
    unseen: Counter[str]


@dataclass(frozen=True)
class HeldOut:
    plan: Plan
    fits: list[FoldFit]
    sums: Sums
    """Of all the held-out rows together."""

    @classmethod
    def of(cls, plan: Plan, batches: Batches, refit: Refit, change: Change) -> "HeldOut":
        fits = []
        for split in plan.splits:
            kept, held = batches.split(split)
            if held.total(_has_rows):
                model = refit(kept, change)
                sums, unseen = held.total(model.sums)
                assert sums
                fits.append(FoldFit(model, held, sums, unseen))
        if not fits:
            raise ValueError("But there are too few rows to hold any out.")
        return cls(plan, fits, reduce(add, (fit.sums for fit in fits)))

    def validation(self) -> Validation:
        """Return what a model keeps of how it was scored."""
        folds = [fit.sums.scores() for fit in self.fits] if self.fits[1:] else []
        plan = self.plan
        return Validation(plan.kind, plan.column, len(self.fits), plan.description, _spread(folds))

    def notes(self) -> Iterator[str]:
        if any(fit.model.report_.warning for fit in self.fits):
            yield "The held-out score comes from a fit that did not converge."
        unseen = sum((fit.unseen for fit in self.fits), Counter[str]())
        least = NOTABLE_SHARE * self.sums.own.rows
        unseen = Counter({name: count for name, count in unseen.items() if count >= least})
        for note in unseen_notes(self.fits[0].model.table.encoding, unseen):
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
