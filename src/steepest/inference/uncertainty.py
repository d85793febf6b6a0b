"""Standard errors and prediction intervals, from the curvature at the optimum."""

import math
from dataclasses import dataclass

import numpy as np

from steepest.linalg.factor import INVOLVED
from steepest.objective.coordinates import Coordinates
from steepest.objective.standardizer import Standardizer
from steepest.rows.block import Block
from steepest.rows.standardized import standardized_times
from steepest.types import Array


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The covariance of the flattened θ, in the model's frame, is root·rootᵀ."""

    root: Array
    null: Array
    """Directions of θ about which the data says nothing."""
    approximate: bool
    """A penalty is counted as a prior, and what it chose is taken as given."""
    noise: float | None = None
    """For least squares: the residuals' standard deviation, in the frame."""
    freedom: float | None = None
    """For least squares: the residual degrees of freedom."""

    @classmethod
    def of(
        cls,
        root: Array,
        null: Array,
        coordinates: Coordinates,
        weight: float,
        *,
        approximate: bool,
        loss: float | None = None,
    ) -> "Uncertainty | None":
        """From a root of the mean Hessian's inverse; for least squares, of half the Hessian.

        None if least squares has no rows left over to measure the noise.
        """
        width = len(coordinates.spread) + 1
        if not coordinates.spread.all():
            # A constant column's coefficient is zero by definition, and takes nothing else along.
            varies = np.tile(np.append(True, coordinates.spread > 0), len(root) // width)[:, None]
            root, null = root * varies, null * varies
        if null.size:
            null = np.where(np.abs(null) > INVOLVED**1.5, null, 0)
            null = null[:, null.any(axis=0)]
        if loss is None:
            return cls(root / math.sqrt(weight), null, approximate)
        freedom = weight - root.shape[1]
        if freedom <= 1e-9 * weight:
            return None
        noise = math.sqrt(loss * weight / freedom)
        return cls(root * (noise / math.sqrt(weight)), null, approximate, noise, freedom)

    def standard_errors(self, frame: Standardizer) -> Array:
        """In raw units, outputs × (1 + columns). NaN where the data does not determine a
        coefficient, or the model fixes it at zero."""
        width = len(frame.x_mean) + 1
        root = self.root.reshape(len(self.root) // width, width, -1)
        null = self.null.reshape(len(root), width, -1)
        origin = np.append(1, -frame.x_mean / frame.x_scale)
        errors = np.linalg.norm(root, axis=2)
        fixed, loose = errors == 0, np.linalg.norm(null, axis=2) > INVOLVED
        errors[:, 0] = np.linalg.norm(origin @ root, axis=1)
        loose[:, 0] = (np.abs(origin @ null) > INVOLVED * (np.abs(origin) @ np.abs(null))).any(
            axis=1
        )
        fixed[:, 0] = errors[:, 0] == 0
        if self.noise == 0:
            fixed[:] = False
        return np.where(fixed | loose, np.nan, errors * frame.y_scale / np.append(1, frame.x_scale))

    def quantile(self, level: float) -> float:
        """How many standard errors to each side cover `level`."""
        from scipy.special import ndtri, stdtrit

        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.95; got {level!r}.")
        upper = (1 + level) / 2
        return float(ndtri(upper) if self.freedom is None else stdtrit(self.freedom, upper))

    def p_values(self, t: Array) -> Array:
        from scipy.special import ndtr, stdtr

        return 2 * (ndtr(-np.abs(t)) if self.freedom is None else stdtr(self.freedom, -np.abs(t)))

    def prediction_errors(self, frame: Standardizer, block: Block) -> list[Array]:
        """The standard deviation of a new target about each row's prediction, in raw units.

        Infinite for a row that breaks a relation between columns that held in every training row.
        """
        assert self.noise is not None
        found = []
        for part in block.parts():
            spread = np.linalg.norm(standardized_times(frame, part, self.root), axis=1)
            errors = np.hypot(spread, self.noise) * frame.y_scale
            if self.null.size:
                outside = np.linalg.norm(standardized_times(frame, part, self.null), axis=1)
                errors[outside > INVOLVED**0.5] = np.inf
            found.append(errors)
        return found
