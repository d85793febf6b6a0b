"""The objective around its optimum: its least value, and its heights over a plane."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from steepest.fitting import Problem, fit_problem
from steepest.fitting.setup import set_up
from steepest.model.fitted import Model
from steepest.passes.objective import Objective, Point
from steepest.rows.threads import serial_blas
from steepest.settings import Direct, Settings
from steepest.types import Array

# Each node of the grid costs a pass, so a cubic spline fills in between them. With four nodes a
# side it is exact for a quadratic loss.
_QUADRATIC_NODES, _NODES = 4, 25


def objective_of(model: Model) -> dict:
    """The settings that state the F which a model minimized, with "auto" and "cv" settled."""
    stated = {item.name: getattr(model.settings, item.name) for item in fields(Settings)}
    l2 = "auto" if model.settings.l2 == "auto" and model.l2_factors is not None else model.l2
    return stated | {"l1": model.l1, "l2": l2, "delta": model.delta or "auto"}


def share_objective(models: Sequence[Model]) -> bool:
    """Whether all minimized one F, given the same rows. Standardizing matters only to a penalty."""
    stated = [
        objective_of(model)
        | {"standardize": model.settings.standardize and bool(model.l1 or model.l2)}
        | {"columns": model.names or model.n_columns, "rows": model.n_rows}
        for model in models
    ]
    return all(each == stated[0] for each in stated)


@dataclass(frozen=True)
class Landscape:
    objective: Objective
    optimum: Model

    @classmethod
    def of(cls, problem: Problem, model: Model) -> Self:
        """The objective that `model` minimized, on the problem's rows."""
        problem = replace(problem, settings=Direct(**objective_of(model), errors=None))
        with serial_blas, np.errstate(all="ignore"):
            return cls(set_up(problem).objective, fit_problem(problem))

    def gap(self, point: Point) -> float:
        """The real one, where a report has only a bound."""
        return max(point.value - self._bottom.value, 0) / self.objective.denominator(self._bottom)

    @cached_property
    def _bottom(self) -> Point:
        frame, best = self.objective.coordinates.frame, self.optimum
        return self.objective.evaluate(frame.from_raw(best.coef, best.intercept))

    def heights(self, axes: tuple[int, int], across: Array, up: Array) -> Array:
        """Loss and penalty in the target's units, `up` × `across`, for a model with one output.

        `axes` are two places in the raw [intercept, *coef]. The other slopes stay at the optimum,
        and the intercept, unless it is an axis, keeps the mean score there.
        """
        from scipy.interpolate import RectBivariateSpline

        objective, frame = self.objective, self.objective.coordinates.frame
        count = _QUADRATIC_NODES if objective.family.quadratic else _NODES
        xs, ys = (np.linspace(side[0], side[-1], count) for side in (across, up))
        with serial_blas:
            losses = [[objective.evaluate(self._theta(axes, x, y)).loss for x in xs] for y in ys]
        heights = RectBivariateSpline(ys, xs, losses)(up, across)
        if objective.penalty:  # added afterwards, since a spline would round the corners of l1
            value = objective.penalty.value
            heights += [[value(self._theta(axes, x, y)) for x in across] for y in up]
        return objective.coordinates.in_units(heights, frame.y_scale)

    def _theta(self, axes: tuple[int, int], x: float, y: float) -> Array:
        frame, best = self.objective.coordinates.frame, self.optimum
        weights = np.append(best.intercept, best.coef)
        weights[list(axes)] = x, y
        if 0 not in axes:
            weights[0] -= (weights[1:] - best.coef[0]) @ frame.x_mean
        return frame.from_raw(weights[None, 1:], weights[:1])
