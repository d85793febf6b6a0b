"""Building the objective that iterative solvers minimize, with every "auto" and "cv" settled."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from steepest.fitting import elimination
from steepest.fitting.levels import Dropped
from steepest.fitting.null_model import with_null_model
from steepest.fitting.prior import with_prior
from steepest.fitting.problem import Problem, finished_model
from steepest.linalg.factor import MATRIX_LIMIT
from steepest.model.fitted import Model
from steepest.objective.coordinates import Coordinates
from steepest.objective.families import Family, Huber
from steepest.objective.penalties import Penalty
from steepest.objective.standardizer import Standardizer
from steepest.parameters import CROSS_VALIDATED
from steepest.passes.objective import Objective
from steepest.rows.base import Rows
from steepest.rows.block import Block
from steepest.rows.cell_sizes import cell_sizes
from steepest.rows.moments import Moments, Variances
from steepest.rows.storage import MILD, Arrangement
from steepest.settings import PerceptronSettings
from steepest.solvers.cross_validation import choose
from steepest.solvers.results import PenaltyPath, Report
from steepest.solvers.robust_scale import TargetSample
from steepest.solvers.row_folds import row_folds
from steepest.types import Array

# Under stronger penalties than these, on a standardized column, the rounding in centring it could
# not hide more than 1e-10 of F.
_WEAK_L1, _WEAK_L2 = 1e-6, 1e-12


@dataclass(frozen=True)
class Setup:
    problem: Problem
    objective: Objective
    l1: float
    l2: float
    delta: float | None
    class_weights: Array | None
    path: PenaltyPath | None
    guess: Array | None
    """Weights near the optimum, if settling something has left any."""
    separated: Dropped | None = None
    """Levels with no finite effect, whose rows have no weight in the objective."""

    def model(
        self,
        theta: Array,
        frame: Standardizer,
        report: Report,
        found: list[str | None],
        **fields: Any,
    ) -> Model:
        """The model with the weights θ, which are in `frame`."""
        problem, objective = self.problem, self.objective
        coef, intercept = elimination.with_effects_settled(
            *frame.to_raw(theta), objective.coordinates.frame, problem, self.separated
        )
        found = [elimination.separation_note(problem, self.separated), *found]
        return finished_model(
            problem.settings,
            problem.names,
            objective.coordinates,
            report,
            found,
            coef=coef,
            intercept=intercept,
            absorbed=problem.n_absorbed,
            classes=problem.classes,
            n_rows=objective.rows.n_rows,
            weight=objective.weight,
            l1=self.l1,
            l2=self.l2,
            delta=self.delta,
            class_weights=self.class_weights,
            path=self.path,
            **fields,
        )


def set_up(problem: Problem) -> Setup:
    rows, settings = problem.rows, problem.settings
    counts = class_weights = delta = path = guess = None
    if problem.classes is not None:
        rows, counts, class_weights = _weigh_classes(problem)
    if settings.family.degree:
        rows = rows.map(Block.less_offset)
    about_mean = Variances.of(rows.map(partial(_admitted, settings.family)), problem.names)
    problem.check(about_mean)
    moments = about_mean.as_fitted(settings.fit_intercept)

    l1, l2 = settings.l1, settings.l2
    if l2 == "auto":
        l2 = settings.family.prior / moments.weight
    known_l1, known_l2 = (0.0 if each in CROSS_VALIDATED else float(each) for each in (l1, l2))
    coordinates = Coordinates.of(moments, settings, known_l2, problem.names)
    if settings.l2 == "auto" and l2 and settings.standardize:
        coordinates = with_prior(coordinates, rows, about_mean, settings.fit_intercept)
    profile = elimination.exempting_absorbed(coordinates.profile, problem)
    coordinates, apart = replace(coordinates, profile=profile), elimination.eliminated(problem)
    if isinstance(settings, PerceptronSettings):
        # Whether a score is exactly zero matters, so it must be worked out in one way only.
        coordinates = replace(coordinates, frame=coordinates.stated)
    else:
        penalty = coordinates.penalty(known_l1, known_l2)
        coordinates = _with_cell_sizes(coordinates, rows, about_mean, penalty, apart)
    objective = Objective(
        rows=rows if counts is None else rows.for_outputs(len(counts)),
        family=settings.family.for_classes(0 if counts is None else len(counts)),
        penalty=coordinates.penalty(known_l1, known_l2),
        coordinates=coordinates,
        weight=moments.weight,
        intercept=settings.fit_intercept,
        eliminated=apart,
    )
    objective.cost.passes += 1
    means = about_mean.mean[-1:] if counts is None else counts / counts.sum()
    objective = with_null_model(objective, means)
    if separated := elimination.separated_levels(objective, problem):
        objective = replace(objective, rows=rows.map(separated))
    if objective.family.robust:
        objective, delta, guess = _made_robust(objective, settings.delta, known_l1, known_l2)
    if {l1, l2} & {*CROSS_VALIDATED}:
        l1, l2, path, guess = choose(row_folds(objective, with_l1=bool(l1)), l1, l2)
        objective = replace(objective, penalty=objective.coordinates.penalty(l1, l2))
    return Setup(
        problem, objective, float(l1), float(l2), delta, class_weights, path, guess, separated
    )


def _weigh_classes(problem: Problem) -> tuple[Rows, Array, Array | None]:
    """The rows with the class weights in their weights, each class's total, and those weights."""
    assert problem.classes is not None
    rows, labels, wanted = problem.rows, problem.classes.tolist(), problem.settings.class_weight
    counts = rows.total(partial(_class_totals, len(labels)))
    if np.count_nonzero(counts) < 2:
        only = [label for label, count in zip(labels, counts, strict=True) if count]
        if not only:
            raise ValueError("sample_weight is zero for every row; some weight must be above zero.")
        raise ValueError(f"y has only one class, {only[0]!r}; a classifier needs at least two.")
    if not counts.all():
        raise ValueError(f"No row with any weight has the class {labels[counts.argmin()]!r}.")
    if wanted is None:
        return rows, counts, None
    if wanted == "balanced":
        factors = counts.mean() / counts
    else:
        unknown = [label for label in wanted if label not in labels]
        # A fold of a cross-validation may lack a class; a slip of the pen leaves one unweighted.
        if unknown and not all(label in wanted for label in labels):
            raise ValueError(f"class_weight names {unknown}, but the classes are {labels}.")
        factors = np.array([wanted.get(label, 1) for label in labels], np.float64)
    return rows.map(partial(by_class, factors)), counts * factors, factors


def _class_totals(n_classes: int, block: Block) -> Array:
    return np.bincount(block.y.astype(np.intp), block.weight, n_classes).astype(np.float64)


def by_class(factors: Array, block: Block) -> Block:
    return block.reweighted(factors[block.y.astype(np.intp)])


def _with_cell_sizes(
    coordinates: Coordinates,
    rows: Rows,
    moments: Moments,
    penalty: Penalty,
    apart: Arrangement | None,
) -> Coordinates:
    """A wild cell matters only in a column whose weight the penalty leaves nearly free."""
    strength = np.maximum(penalty.l1[1:] / _WEAK_L1, penalty.l2[1:] / _WEAK_L2)
    if apart:
        strength[apart.indicators] = 1
    columns = np.flatnonzero((strength < 1) & (coordinates.spread > 0))
    if not len(columns):
        return coordinates
    columns = np.sort(columns[np.argsort(strength[columns], kind="stable")[:MATRIX_LIMIT]])
    return coordinates.with_cell_sizes(columns, *cell_sizes(rows, moments, columns))


def _admitted(family: Family, block: Block) -> Block:
    family.check_target(block.y, block.start)
    return block


def _made_robust(
    objective: Objective, delta: float | str, l1: float, l2: float
) -> tuple[Objective, float | None, Array | None]:
    """The objective with the target measured from its median, delta in the target's units, and
    the weights at which "auto" was settled."""
    sample, coordinates = TargetSample(objective.rows, objective.intercept), objective.coordinates
    if sample.scale:
        frame = replace(coordinates.frame, y_mean=sample.centre, y_scale=sample.scale)
        coordinates = replace(coordinates, frame=frame)
    objective = replace(objective, coordinates=coordinates, penalty=coordinates.penalty(l1, l2))
    scale, guess = coordinates.frame.y_scale, None
    if objective.family.kinked:
        constant, baseline = sample.best_constant(objective.family.quantile)
        return replace(objective, constant=constant, baseline=baseline), None, None
    if delta == "auto":
        delta, guess = sample.automatic_delta(objective)
        delta *= scale
    bend = float(delta) / scale
    if bend < 1 / MILD:
        raise ValueError(f"delta={delta:g} is too small for a target that spreads by {scale:.3g}.")
    baseline = sample.baseline(bend) or min(bend, 1) ** 2 / objective.rows.n_rows
    return replace(objective, family=Huber(bend), baseline=baseline), float(delta), guess
