"""A fitted model: what predicts, what is saved, and what the estimators wrap."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from steepest.errors import warn
from steepest.inference.coefficients import Coefficients
from steepest.inference.summary import Summary
from steepest.inference.uncertainty import Deferred, Uncertainty
from steepest.kernels.stream_state import Checkpoint
from steepest.linalg.factor import INVOLVED, MATRIX_LIMIT
from steepest.objective.coordinates import Coordinates
from steepest.objective.standardizer import Standardizer
from steepest.rows.arrays import as_matrix, as_offset, refuse_non_finite
from steepest.rows.base import MemoryRows
from steepest.rows.block import Block
from steepest.rows.moments import Moments
from steepest.settings import Direct, PerceptronSettings, Settings
from steepest.solvers.least_squares import NormalEquations
from steepest.solvers.results import History, PenaltyPath, Report
from steepest.types import Array, Matrix

INFERENCE_LIMIT = 1025
"""The most weights for which a matrix is formed that neither the fit nor the user asks for."""
NOT_AT_THE_OPTIMUM = "they hold only at the optimum, and this fit is not known to be there"


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """Scores are X·coefᵀ + intercept + offset, in raw units, with one output unless there are
    three classes or more, or several targets."""

    settings: Settings
    names: tuple[str, ...] | None = None
    classes: Array | None = None
    intercept: Array
    coef: Array
    has_offset: bool = False
    absorbed: int = 0
    """How many of the last columns are the levels of absorbed effects."""
    report: Report
    n_rows: int
    weight: float
    """The sum of the rows' weights, class weights included."""
    n_iter: int
    l1: float
    l2: float
    l2_factors: Array | None = None
    """On each column's l2, where they are not all 1."""
    delta: float | None = None
    class_weights: Array | None = None
    standardizer: Standardizer
    """The coordinates in which F is stated."""
    frame: Standardizer
    """Coordinates in which the training columns are centred and of about unit size."""
    history: History | None = None
    path: PenaltyPath | None = None
    uncertainty: Uncertainty | Deferred | None = None
    """Read it through `inference`."""
    moments: Moments | None = None
    """Of [X y], from which direct least squares can go on with more rows."""
    stream: Checkpoint | None = None
    """What descent needs to go on a row at a time, once it has begun to."""
    targets: tuple["Model", ...] | None = None
    """With several targets, the model of each, which has its own report, penalty and errors."""

    def __post_init__(self) -> None:
        # What the report proves, and what the errors say, holds for these values only.
        for part in (self, self.standardizer, self.frame, self.history, self.path):
            for value in vars(part).values() if part is not None else ():
                if isinstance(value, np.ndarray):
                    value.flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        """Deferred errors hold the rows, which must not travel."""
        return vars(self) | {"uncertainty": self.uncertainty and self.inference}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @property
    def n_columns(self) -> int:
        return self.coef.shape[1]

    @property
    def n_listed(self) -> int:
        return self.n_columns - self.absorbed

    @cached_property
    def listed(self) -> "Model":
        """For showing: the model without its absorbed effects, which include the intercept.

        A slope that the effects leave undetermined is NaN.
        """
        if not self.absorbed:
            return self
        columns, null = np.arange(self.n_listed), self.inference.null
        loose = False if null is None else np.linalg.norm(null[1:], axis=1) > INVOLVED
        return replace(
            self,
            settings=replace(self.settings, fit_intercept=False),
            names=self.names and self.names[: self.n_listed],
            coef=np.where(loose, np.nan, self.coef[:, columns]),
            absorbed=0,
            frame=self.frame.with_columns(columns),
            standardizer=self.standardizer.with_columns(columns),
        )

    @property
    def estimator_name(self) -> str:
        if isinstance(self.settings, PerceptronSettings):
            return "Perceptron"
        method = "Linear" if isinstance(self.settings, Direct) else "GD"
        return method + self.settings.family.estimator

    def require_offset(self, offset: Any) -> None:
        if offset is None and self.has_offset:
            raise ValueError(
                "This model was fitted with an offset, so these rows need one too. Pass offset=, "
                "which is 0 for a unit of exposure."
            )

    def scores(self, X: Any, offset: Any = None) -> Array:
        """Rows × outputs."""
        self.require_offset(offset)
        matrix = self.checked(X)
        scores = np.empty((matrix.shape[0], len(self.coef)))
        rows = MemoryRows.of(matrix, scores, offset=as_offset(offset, len(scores)))
        with np.errstate(all="ignore"):
            rows.total(self._fill_scores)
        return scores

    def predict(self, X: Any, offset: Any = None) -> Array:
        scores, predicted = self.scores(X, offset), self.settings.family.finite_predictions
        if self.targets:
            return predicted(scores[:, None, :])
        found = predicted(scores)
        return found if self.classes is None else self.classes[found]

    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """Rows × classes."""
        found = self.settings.family.probabilities(self.scores(X, offset))
        lone = self.classes is not None and len(self.classes) == 1  # A stream has just begun.
        return np.ones((len(found), 1)) if lone else found

    def predict_interval(
        self, X: Any, level: float = 0.95, offset: Any = None
    ) -> tuple[Array, Array]:
        """Bounds between which a new row's target falls with probability `level`."""
        if self.targets:
            self.require_offset(offset)
            bounds = [each.predict_interval(X, level, offset) for each in self.targets]
            low, high = np.transpose(bounds, (1, 2, 0))
            return low, high
        if self.settings.loss != "squared":
            raise ValueError(
                f"Prediction intervals need the squared loss, not {self.settings.loss!r}."
            )
        uncertainty, matrix = self._uncertainty(), self.checked(X)
        if uncertainty.noise is None:
            raise ValueError(
                "Prediction intervals need the errors of all levels, and this model has absorbed "
                "effects, or a column with too many levels for those."
            )
        centre = self.predict(X, offset)
        rows = MemoryRows.of(matrix, centre, offset=as_offset(offset, len(centre)))
        reaches = partial(uncertainty.prediction_reach, self.frame, level)
        reach = np.concatenate(rows.total(reaches))
        return centre - reach, centre + reach

    @property
    def inference(self) -> Uncertainty:
        """The errors, or the reason why there are none."""
        if isinstance(self.uncertainty, Deferred):
            return self.uncertainty.result()
        if self.uncertainty is not None:
            return self.uncertainty
        why = "it was saved without them"
        if getattr(self.settings, "errors", "") is None:
            why = "it was fitted with errors=None"
        elif self.settings.family.why_no_errors:
            why = self.settings.family.why_no_errors
        elif self.report.gap is None or not self.report.converged:
            why = NOT_AT_THE_OPTIMUM
        return Uncertainty(why=why, statistics={"rows": self.n_rows})

    def warn(self) -> None:
        """Issue the fit's warnings, at the line that called `fit`."""
        self.report.warn()
        uncertainty = (self.targets[0] if self.targets else self).uncertainty
        if isinstance(uncertainty, Uncertainty) and uncertainty.warning:
            warn(uncertainty.warning, UserWarning)

    def of_one_target(self, what: str) -> "Model":
        """This model, unless it has several targets."""
        if self.targets:
            raise ValueError(f"{what} takes a model of one target; this has {len(self.targets)}.")
        return self

    def kind_of_errors(self) -> str:
        return self._uncertainty().kind

    def standard_errors(self) -> Array:
        """Outputs × (1 + columns), intercept first."""
        self._uncertainty(unless=bool(self.l1))
        return self.coefficients.errors

    def summary(self, level: float = 0.95, ratios: bool = False) -> Summary:
        """The coefficients with standard errors, tests and confidence intervals."""
        if self.targets:
            return Summary.of_targets([each.summary(level, ratios) for each in self.targets])
        self._uncertainty(unless=bool(self.l1))
        return self.coefficients.summary(level, ratios)

    @property
    def coefficients(self) -> Coefficients:
        """The weights with whatever is known of their errors."""
        if self.absorbed:
            return self.listed.coefficients
        return Coefficients(
            np.column_stack([self.intercept, self.coef]),
            self.frame,
            self.inference,
            self.settings.family,
            self.names,
            None if self.classes is None else self.classes.tolist(),
            intercept=self.settings.fit_intercept,
            selected=bool(self.l1),
        )

    @cached_property
    def spectrum(self) -> tuple[int, Array]:
        """The rank and the singular values of the centred and scaled columns."""
        if self.moments is None:
            raise ValueError(
                "Rank and singular values come from LinearRegressor with the squared loss, "
                f"on at most {MATRIX_LIMIT - 1:,} columns, or {INFERENCE_LIMIT - 1:,} under l1."
            )
        moments = self.moments.as_fitted(self.settings.fit_intercept)
        equations = NormalEquations(moments, Coordinates.of(moments, Settings()))
        factor = equations.factor()
        assert factor is not None
        found = np.linalg.svd(equations.root(factor)[:, :-1], compute_uv=False)
        values = np.zeros(min(self.n_columns, self.n_rows))
        values[: factor.rank] = found[: factor.rank] * np.sqrt(moments.weight)
        return factor.rank, values

    def _uncertainty(self, unless: bool = False) -> Uncertainty:
        if (found := self.inference).root is None and not unless:
            raise ValueError(f"This model has no standard errors: {found.why}.")
        return found

    def checked(self, X: Any) -> Matrix:
        """X as a matrix, if it has this model's number of columns."""
        matrix = as_matrix(X)
        if matrix.shape[1] != self.n_columns:
            raise ValueError(
                f"X has {matrix.shape[1]} features, but {self.estimator_name} is expecting "
                f"{self.n_columns} features as input: the columns that it was fitted on."
            )
        return matrix

    def _fill_scores(self, block: Block) -> None:
        """Write the scores into the block's y. Bad input shows in them, so X is read once."""
        X, scores = block.X, block.y
        X.times(self.coef.T, out=scores)
        scores += self.intercept
        if block.offset is not None:
            scores += block.offset[:, None]
        if not np.isfinite(scores).all():
            refuse_non_finite(X, "X", block.start, self.names)
            row = block.start + int(np.isfinite(scores).all(axis=1).argmin())
            raise ValueError(f"The prediction for row {row} overflows: its values are too large.")
