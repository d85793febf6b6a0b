"""From a fitted model to the account of how good it is."""

from dataclasses import dataclass, replace

from steepest.errors import DivergenceError
from steepest.model.fitted import Model
from steepest.scoring.classes import ClassSums
from steepest.settings import Direct
from steepest.tables.columns.reader import Log
from steepest.tables.description import Account
from steepest.tables.intake import Intake, Status
from steepest.tables.judging.case import Case
from steepest.tables.judging.findings import findings
from steepest.tables.judging.plan import Planner, date_order
from steepest.tables.judging.validation import Change, HeldOut, Refit
from steepest.tables.model import TableModel
from steepest.tables.options import Options
from steepest.tables.scores import Sums

# A direct fit of so many rows times coefficients takes some tenths of a second. Size decides, and
# not the clock, so that equal runs give equal scores.
QUICK_SIZE = 4_000_000
QUICK_ROWS = 100_000  # on more, a fifth of the rows is a steady enough score
SLOWER = 20  # times, for descent or for a penalty that is cross-validated


@dataclass(frozen=True)
class Examination:
    options: Options
    intake: Intake
    refit: Refit
    log: Log
    status: Status

    def account(self, fitted: TableModel, training: Sums, left_out: dict[str, str]) -> Account:
        """Score a model that was fitted on all of the intake, and look for its faults."""
        intake = self.intake.gathered(self.options.room) if _quick(fitted.model) else self.intake
        return replace(self, intake=intake)._account(fitted, training, left_out)

    def _account(self, fitted: TableModel, training: Sums, left_out: dict[str, str]) -> Account:
        options, quick, ordered_by = (
            self.options,
            _quick(fitted.model),
            date_order(self.intake),
        )
        held_out = test = None
        if options.test is not None:
            self.status("Scoring", None)
            test = fitted.source_sums(options.test, options, self.log)
        elif options.held_share and (held_out := self._held_out(fitted, training, ordered_by)):
            test = held_out.sums
            self.log.notes.extend(held_out.notes())
        case = Case(fitted, self.intake, self.refit, quick, ordered_by, training, test, held_out)
        return Account(
            read=self.log.read,
            left_out=left_out,
            notes=self.log.notes,
            train=case.training_scores,
            test=case.test_scores,
            held_out=options.test is None,
            validation=held_out.validation() if held_out else None,
            findings=findings(case),
            curves=(test or training).curves(),
        )

    def _held_out(self, fitted: TableModel, training: Sums, order: str | None) -> HeldOut | None:
        own = training.own
        class_rows = own.confusion.counts.sum(axis=1).tolist() if isinstance(own, ClassSums) else []
        target, quick = fitted.table.target, _quick(fitted.model)
        plan = Planner(self.options, self.intake, target, class_rows, quick).plan(order)
        try:
            return HeldOut.of(plan, self.intake.batches, self.refit, Change())
        except (ValueError, DivergenceError) as error:
            self.log.notes.append(f"There is no held-out score. {plan.description} {error}")
            return None


def _quick(model: Model) -> bool:
    once = isinstance(model.settings, Direct) and model.path is None
    size = model.n_rows * model.coef.size * (1 if once else SLOWER)
    return size <= QUICK_SIZE and model.n_rows <= QUICK_ROWS
