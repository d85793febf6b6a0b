"""The gap of a run: when a proof is worth trying, and what to report where there is none."""

import math
from typing import NamedTuple

import numpy as np

from steepest.passes.duals import Dual
from steepest.passes.objective import Objective, Point
from steepest.solvers.certificate import certify
from steepest.solvers.models import FAIR_PRICE, MARGIN, QuadraticModels
from steepest.solvers.newton import Newton
from steepest.solvers.newton_dual import newton_certificate
from steepest.solvers.quadratic import MatrixModel
from steepest.solvers.separation import search_for_separation, separating_direction
from steepest.types import EPSILON, Array

NEAR_ENOUGH = 1e-3
"""A run that stops on a flat loss with more gap than this has been fooled."""

# A proof that costs more passes than this waits until an epoch gains less than it has to show.
_CHEAP = 8
# A proof that reads fewer values than this takes no time that anyone would notice, and neither
# does one that costs this share of the run.
_FEW_VALUES, _SMALL_SHARE = 2**24, 0.05
_SCOUTING_STEPS = 10


class Gap(NamedTuple):
    value: float
    certified: bool
    reliable: bool
    """Certified, or a cautious estimate. A rough one never counts towards convergence."""
    separation: Array | None = None
    """A direction in which F falls for ever."""

    def within(self, tol: float) -> bool:
        return self.reliable and self.value <= tol


class ProofSchedule:
    """A proof costs passes, so it is tried only when a cheap guess says that it may hold."""

    def __init__(self, models: QuadraticModels) -> None:
        self._models, objective = models, models.objective
        # F − F* ≥ ‖gradient‖²/(2·trace of the Hessian), so no proof is tried before it can hold.
        trace = (objective.curvature + 2 * objective.penalty.l2).sum()
        self._excess_per_square = 1 / (2 * float(trace))

    def due(self, point: Point, gain: float, expected: float | None) -> bool:
        """`gain` is what the last epoch took off F, and `expected` a method's guess at F − F*."""
        models = self._models
        if expected is None and models.objective.family.kinked:
            return 0 <= gain <= models.allowed(point)  # A subgradient does not shrink.
        if expected is None:
            allowed, expected = models.allowed(point), self._excess_per_square * self._square(point)
            dear = models.price > _CHEAP and not models.latest
            if expected > allowed or (gain > allowed and dear):
                return False
            if isinstance(models.latest, MatrixModel):
                expected = models.latest.step(point).decrease
        return models.settled(point, expected)

    def postpone(self, point: Point, gap: Gap) -> None:
        """The next proof is due when the gradient has shrunk as much as this gap still must."""
        models = self._models
        if not (models.objective.quadratic and models.by_matrix):
            excess = max(gap.value / 3, models.tol) * models.objective.denominator(point)
            self._excess_per_square = excess / max(self._square(point), 1e-300)

    def _square(self, point: Point) -> float:
        subgradient = self._models.objective.penalty.subgradient(point.theta, point.gradient)
        return float(np.vdot(subgradient, subgradient))


def measured_gap(models: QuadraticModels, point: Point, dual: Dual | None = None) -> Gap:
    """The gap at an evaluated point, by a method's own dual point, or else by Newton's step."""
    objective, allowed = models.objective, models.allowed(point)
    if objective.family.kinked and dual is None:
        excess = point.value - models.least_value
        return Gap(relative(objective, point, excess), certified=True, reliable=True)
    # The plain derivatives cost no pass. With no penalty, their rounding could hide the slope along
    # two nearly equal columns, unless an exact solve has just taken that step.
    spare = models.knows_matrix(point) and objective.family.likelihood
    solved = objective.quadratic and bool(objective.eliminated)
    if dual is not None or solved or (objective.penalty.coercive and not spare):
        bound = certify(objective, point, dual).bound
        if dual is not None or bound <= allowed:
            return Gap(relative(objective, point, bound), certified=True, reliable=True)
    step = models.step(point)
    rough = Gap(relative(objective, point, 2 * step.decrease), certified=False, reliable=False)
    if step.forecast >= point.value > allowed and not objective.may_lack_minimum:
        return rough
    found = newton_certificate(models, point)
    if found.released and objective.may_lack_minimum:
        return rough._replace(separation=separating_direction(models, point, found))
    if found.bound < point.value or found.bound <= allowed:
        return Gap(relative(objective, point, found.bound), certified=True, reliable=True)
    if not step.proves and (excess := step.estimate(found)) < point.value:
        return Gap(relative(objective, point, excess), certified=False, reliable=True)
    return rough


def final_gap(models: QuadraticModels, point: Point, known: Gap | None, thorough: bool) -> Gap:
    """The gap to report. Unless `thorough`, finding it may cost only a little of the run."""
    objective, price = models.objective, models.price
    cheap = (
        (objective.family.quadratic and models.has_matrix)
        or objective.rows.n_values * min(price, FAIR_PRICE) < _FEW_VALUES
        or price < _SMALL_SHARE * objective.cost.passes
    )
    if not (known or thorough or cheap or objective.family.kinked):
        excess = _sampled_excess(objective, point)
        if excess > models.allowed(point):
            return Gap(relative(objective, point, excess), certified=False, reliable=False)
    gap = known or measured_gap(models, point)
    if gap.reliable or gap.separation is not None or objective.family.quadratic:
        return gap
    if objective.may_lack_minimum and not known:
        gap = gap._replace(separation=search_for_separation(objective, point))
    # The quadratic model does not reach to the optimum, so see how far a few steps get.
    nearer = Newton(QuadraticModels(objective, NEAR_ENOUGH), point).approach(_SCOUTING_STEPS)
    seen = (point.value - nearer.value) / objective.denominator(nearer)
    return gap._replace(value=max(gap.value, seen))


def relative(objective: Objective, point: Point, excess: float) -> float:
    """F − F* as a gap, with a margin for rounding."""
    excess = min(max(excess, 0), point.value) if excess < math.inf else point.value
    # Far from the optimum F* is a small difference, which the whole margin would wipe out.
    room = (MARGIN - 1) * min(excess, max(point.size - excess, 1e-4 * excess))
    return MARGIN * excess / objective.denominator(point, excess + room) + 4 * EPSILON


def _sampled_excess(objective: Objective, point: Point) -> float:
    """Newton's decrease in a Krylov space of four products with the Hessian of a small sample."""
    sample = objective.on(objective.rows.sample(max(objective.rows.n_rows // 64, 1000)))
    subgradient = objective.penalty.subgradient(point.theta, point.gradient)
    # A sample misses directions, and must not take them for flat.
    ridge = 2 * objective.penalty.l2 + objective.rows.n_columns / sample.rows.n_rows / 2
    here = sample.evaluate(point.theta)
    basis, images, direction = [], [], subgradient
    for _ in range(4):
        basis.append((direction / max(np.linalg.norm(direction), 1e-300)).ravel())
        direction = basis[-1].reshape(subgradient.shape)
        direction = sample.hessian_product(here, direction) + ridge * direction
        images.append(direction.ravel())
    along = np.array(basis) @ subgradient.ravel()
    return float(along @ np.linalg.lstsq(np.array(basis) @ np.array(images).T, along)[0]) / 2
