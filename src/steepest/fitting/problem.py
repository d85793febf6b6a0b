"""What is to be fitted, and the checks and notes that every solver shares."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steepest.errors import name_columns
from steepest.fitting import notes
from steepest.model.fitted import Model
from steepest.objective.coordinates import Coordinates
from steepest.objective.standardizer import Standardizer
from steepest.rows.arrays import as_numbers, refuse_non_finite
from steepest.rows.base import Rows
from steepest.rows.block import Block
from steepest.rows.moments import Moments
from steepest.settings import Settings
from steepest.solvers.results import Report
from steepest.types import Array, Progress

# Beyond these, a column's sum or the inverse of its scale would overflow.
_SMALLEST_SCALE, _LARGEST_SCALE = 1e-300, 1e300
# A target that is not standardized sets the size of the gradient, whose square must stay in range.
_MILD_TARGET = 1e100


class Category(NamedTuple):
    """Indicator columns, of which no row has more than one."""

    name: str
    span: slice
    absorbed: bool = False
    """Every level has a column, and an effect that no penalty shrinks. Such columns come last."""


@dataclass(frozen=True)
class Problem:
    rows: Rows
    settings: Settings
    names: tuple[str, ...] | None = None
    classes: Array | None = None
    progress: Progress | None = None
    n_targets: int = 1
    clustered: bool = False
    """The rows have clusters."""
    shows_errors: bool = False
    """The standard errors will be printed, so they are worth more than the fit."""
    categories: tuple[Category, ...] = ()
    validation: Rows | None = None
    """Other rows, which descent is scored on after each epoch."""

    @property
    def absorbed(self) -> list[slice]:
        return [category.span for category in self.categories if category.absorbed]

    @property
    def n_absorbed(self) -> int:
        return sum(span.stop - span.start for span in self.absorbed)

    def with_target(self, target: int) -> "Problem":
        """The problem of one of the targets."""
        if self.n_targets == 1:
            return self
        one = partial(Block.with_target, target=target)
        validation = self.validation and self.validation.map(one)
        return replace(self, rows=self.rows.map(one), validation=validation, n_targets=1)

    def check(self, moments: Moments) -> None:
        """Refuse what no solver could fit, from the moments of [X y] about their mean."""
        family, size = self.settings.family, np.hypot(moments.mean[-1], moments.scale[-1])
        amounts = self.classes is None
        if amounts and moments.scale[-1] == 0 and not self._may_be(moments.mean[-1]):
            single = " There is only 1 sample." * (self.rows.n_rows == 1)
            raise ValueError(
                f"The target is constant: it is {moments.mean[-1]:g} in every row that has weight, "
                f"so there is nothing to fit.{single}"
            )
        if amounts and not (family.degree or 1 / _MILD_TARGET < size < _MILD_TARGET):
            raise ValueError(
                f"The target is of the size {size:.3g}; under the loss {family.name!r} that must "
                f"be between {1 / _MILD_TARGET:g} and {_MILD_TARGET:g}. Change its unit."
            )
        if moments.unit.min() != moments.unit.max() or moments.unit[0] != 1:
            scale = np.where(moments.scale == 0, 1, moments.scale)
            extreme = np.flatnonzero(~((scale > _SMALLEST_SCALE) & (scale < _LARGEST_SCALE)))
            if len(extreme):
                is_target = extreme[0] == len(scale) - 1
                where = "the target" if is_target else name_columns(extreme[:1], self.names)
                raise ValueError(
                    f"The values of {where} spread by {scale[extreme[0]]:.3g}; that must be "
                    f"between {_SMALLEST_SCALE:g} and {_LARGEST_SCALE:g}. Change its unit."
                )

    def _may_be(self, constant: Array) -> bool:
        """Whether such a target leaves something to fit, as one claim in each exposure does."""
        family = self.settings.family
        fair = not family.degree and np.isfinite(family.link(constant))
        return bool(fair and self.rows.total(_has_offset))


def _has_offset(block: Block) -> bool:
    return block.offset is not None


def finished_model(
    settings: Settings,
    names: tuple[str, ...] | None,
    coordinates: Coordinates,
    report: Report,
    found: Iterable[str | None],
    **fields: Any,
) -> Model:
    """The model, with the solver's notes in its report, and those that any fit can earn."""
    coef = fields["coef"] = coordinates.profile.exact(fields["coef"])
    if not (np.isfinite(coef).all() and np.isfinite(fields["intercept"]).all()):
        huge = np.flatnonzero(~np.isfinite(coef).all(axis=0))
        what = (
            f"The coefficient of {name_columns(huge[:1], names)}" if len(huge) else "The intercept"
        )
        raise ValueError(
            f"{what} overflows in raw units. Change the unit of that or of the target."
        )
    prior = settings.l2 == "auto" and fields["l2"]
    general = (
        notes.constant_columns(coordinates.spread, coef, names),
        notes.all_slopes_zero(coef, fields["l1"]),
        notes.light_weights(fields["weight"], fields["n_rows"]) if prior else None,
    )
    report.notes.extend(filter(None, (report.warning, *found, *general)))
    return Model(
        settings=settings,
        names=names,
        standardizer=coordinates.stated,
        frame=coordinates.frame,
        l2_factors=coordinates.profile.l2_factors,
        report=report,
        **fields,
    )


@dataclass(frozen=True)
class Start:
    """Starting weights in raw units. What is not given starts at zero in the coordinates of F."""

    coef: Any = None
    intercept: Any = None

    def __bool__(self) -> bool:
        return self.coef is not None or self.intercept is not None

    def for_each(self, n_targets: int) -> list["Start"]:
        """A start for each target, from weights shaped like the fitted ones or shared by all."""
        if n_targets == 1:
            return [self]
        coefs, intercepts = (
            list(np.asarray(values)) if np.ndim(values) == ndim else [values] * n_targets
            for values, ndim in ((self.coef, 2), (self.intercept, 1))
        )
        if len(coefs) != n_targets or len(intercepts) != n_targets:
            raise ValueError(f"coef_init and intercept_init must suit y's {n_targets} columns.")
        return list(map(Start, coefs, intercepts))

    def weights(self, frame: Standardizer, shape: tuple[int, int], intercept: bool) -> Array:
        outputs, width = shape
        if not self:
            return np.zeros(shape)
        coef = _shaped(0 if self.coef is None else self.coef, "coef_init", (outputs, width - 1))
        level = _shaped(
            0 if self.intercept is None else self.intercept, "intercept_init", (outputs,)
        )
        if level.any() and not intercept:
            raise ValueError("intercept_init must be 0 or None when fit_intercept=False.")
        theta = frame.from_raw(coef, level)
        if self.intercept is None:
            theta[:, 0] = 0
        if not np.isfinite(np.square(theta)).all():
            raise ValueError("coef_init or intercept_init is so large that the loss overflows.")
        return theta


def _shaped(values: Any, name: str, shape: tuple[int, ...]) -> Array:
    array = as_numbers(values, name).astype(np.float64)
    if array.ndim and array.shape not in (shape, shape[1:] if shape[0] == 1 else shape):
        raise ValueError(f"{name} has shape {array.shape}; it must be {shape} or a single number.")
    array = np.broadcast_to(array, shape)
    refuse_non_finite(array, name)
    return array
