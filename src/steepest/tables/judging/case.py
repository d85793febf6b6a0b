"""A fitted model with all that is known of it, and the means to try something else."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from steepest.errors import DivergenceError
from steepest.objective.families import Family
from steepest.settings import Direct
from steepest.tables import wording
from steepest.tables.intake import Intake
from steepest.tables.judging.validation import Change, HeldOut, Refit
from steepest.tables.model import TableModel
from steepest.tables.scores import Scores, Sums, loss


@dataclass(frozen=True)
class Case:
    fitted: TableModel
    intake: Intake
    refit: Refit
    quick: bool
    """A few more fits will not be noticed."""
    ordered_by: str | None
    """The date column in whose order the rows are."""
    training: Sums
    test: Sums | None
    """Of the held-out rows, or of a test file."""
    held_out: HeldOut | None

    @property
    def family(self) -> Family:
        return self.fitted.model.settings.family

    @property
    def target(self) -> str:
        return self.fitted.table.target.name

    @cached_property
    def training_scores(self) -> Scores:
        return self.training.scores()

    @cached_property
    def test_scores(self) -> Scores | None:
        return self.test.scores() if self.test else None

    def brief(self, scores: Scores) -> str:
        """Return the score that findings go by, with its name."""
        return wording.brief(scores, self.family)

    def attempt(self, change: Change) -> Scores | None:
        """Return the held-out scores under a change, if they are cheap to get."""
        if not (self.quick and self.held_out and isinstance(self.fitted.model.settings, Direct)):
            return None
        try:
            plan = self.held_out.plan
            return HeldOut.of(plan, self.intake.batches, self.refit, change).sums.scores()
        except (ValueError, DivergenceError):
            return None

    def best(self, changes: Iterable[Change]) -> tuple[Change, Scores] | None:
        """Return the change that scores best among those that can be tried."""
        tried = [(change, scores) for change in changes if (scores := self.attempt(change))]
        return min(tried, key=lambda each: loss(each[1], self.family), default=None)
