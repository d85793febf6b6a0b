"""One more Newton step after the proof, for the coefficients' digits.

A gap of 1e-8 leaves the coefficients about four digits. The step that the proof has worked out
doubles them for one pass, and the bound still holds, since F only falls.
"""

from steepest.passes.objective import Point
from steepest.solvers.line_search import line_search
from steepest.solvers.models import QuadraticModels
from steepest.types import EPSILON

# Whoever asks for less than a direct fit's default would rather save the pass.
_LOOSEST_TOL = 1e-8
# On more values than this, a new Hessian for the standard errors' last digits would be noticed.
_FEW_VALUES = 2**20


def polished(models: QuadraticModels, point: Point) -> Point:
    objective, model = models.objective, models.latest
    if models.tol > _LOOSEST_TOL or model is None or not models.knows_step(point):
        return point
    step = models.step(point)
    if not step.decrease > EPSILON * point.value:
        return point
    found = line_search(objective, point, step.move, keep_signs=step.keeps_signs)
    if found is None:
        return point
    if objective.rows.n_values > _FEW_VALUES:
        model.point = found[0]
    return found[0]
