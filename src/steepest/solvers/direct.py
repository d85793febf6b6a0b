"""The methods of a direct fit: the quickest for its problem, then a sturdier one if need be."""

from dataclasses import replace

from steepest.solvers import many_classes
from steepest.solvers.driver import Outcome, Recorder, Rule, run
from steepest.solvers.dual_ascent import DualAscent
from steepest.solvers.kinked import kinked_methods
from steepest.solvers.method import Method
from steepest.solvers.models import FAIR_PRICE, QuadraticModels
from steepest.solvers.newton import Newton
from steepest.solvers.small_newton import SmallNewton
from steepest.solvers.starts import is_wide, start_newton
from steepest.solvers.working_set import WorkingSet
from steepest.types import Array

# Newton's method on a wide table takes about as long as this many epochs of dual ascent.
_NEWTON_EPOCHS = 2000
# A method that stalls with more gap than this has not found the rows or columns that matter.
_USEFUL = 1e-2


def solve(
    models: QuadraticModels, rule: Rule, recorder: Recorder, guess: Array | None = None
) -> tuple[Method, Outcome]:
    """The last method that ran, and how it ended. `guess` holds weights near the optimum."""
    objective, tol = models.objective, models.tol
    theta = objective.flat_model() if guess is None else guess

    def finished(method: Method) -> tuple[Method, Outcome]:
        left = max(rule.max_epochs - len(recorder.entries), 1)
        return method, run(method, replace(rule, max_epochs=left), recorder, models)

    if objective.family.kinked:
        for method in kinked_methods(objective, tol, theta):
            if (found := finished(method))[1].reason != "stalled":
                break
        return found
    dear = models.price > FAIR_PRICE and not objective.eliminated
    kinks = not (objective.penalty.smooth or objective.may_lack_minimum)
    if SmallNewton.applies(objective):
        return finished(SmallNewton(models, theta))
    if many_classes.suits(models):
        method, outcome = finished(
            many_classes.ManyClasses(models, objective.flat_model(), direct=True)
        )
    elif DualAscent.applies(objective) and (dear or is_wide(objective)):
        method, outcome = finished(DualAscent(objective, tol, _NEWTON_EPOCHS))
    elif dear and kinks and WorkingSet.applies(objective):
        method, outcome = finished(WorkingSet(objective, tol, theta))
    else:
        return finished(start_newton(models, guess))
    if outcome.reason != "stalled":
        return method, outcome
    useful = outcome.gap is not None and outcome.gap.value < _USEFUL
    return finished(Newton(models, method.point) if useful else start_newton(models, guess))
