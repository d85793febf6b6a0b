"""The dual point that Newton's step gives: each row's derivative as the step would leave it."""

from steepest.passes.duals import NewtonDual
from steepest.passes.objective import Point
from steepest.solvers.certificate import Certificate, certify
from steepest.solvers.models import QuadraticModels

# Each correction gains up to 16 digits, and a cell of 1e36 takes three.
_MOST_CORRECTIONS = 4


def newton_certificate(models: QuadraticModels, point: Point) -> Certificate:
    """The certificate of that dual point, refined for as long as its residual is what spoils it."""
    objective, scoring = models.objective, point.scoring
    assert scoring is not None
    model, step, allowed = models.at(point), models.step(point), models.allowed(point)
    penalty, moved = objective.penalty, point.theta + step.move
    moves = [step.move, *model.first_correction(step)]
    for _ in range(_MOST_CORRECTIONS):
        folded = tuple(map(scoring.folding.fold, moves))
        dual = NewtonDual(scoring, folded, objective.may_lack_minimum)
        found = certify(objective, point, dual, model.collinear)
        sound = found.bound <= max(allowed, 2 * step.forecast)
        if (
            sound
            or found.released
            or not step.proves
            or max(step.forecast, found.loss_gap) > allowed
        ):
            break
        residual = penalty.subgradient(moved, found.gradient + penalty.smooth_gradient(moved))
        # Correcting the other weights' rounding would bury a wild column's part under more.
        moves.append(model.correction(moved, residual * (abs(residual) > found.negligible)))
    return found
