"""A regression's predictions against the truth, in the way that suits its loss."""

from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes

from steepest.model.weights import model_of
from steepest.objective.families import Family
from steepest.plots import style
from steepest.rows.arrays import as_target, as_weights, refuse_non_finite
from steepest.tables.scores import own_score, row_losses
from steepest.types import Array

GROUPS = 10


def predicted(
    regressor: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Predictions against true values. A perfect model has them all on the diagonal.

    Under a deviance or a quantile, single rows are not meant to lie there. So each tenth of the
    rows, by prediction, also gets its mean or its quantile.
    """
    rows = _Rows.of(regressor, X, y, sample_weight, offset)
    ax, score = style.axes(ax, "Actual", "Predicted"), own_score(rows.family)
    # Counts that are mostly zero would only draw a few bars, and squeeze the means into a corner.
    if not score or np.mean(rows.truth == 0) < 0.5:
        _scatter(ax, rows.truth, rows.prediction)
    if score:
        label = f"quantile {rows.family.quantile:g}" if score == "pinball" else "mean"
        truth, prediction = rows.by_group(score)
        ax.plot(truth, prediction, "o-", color=style.VERMILION, label=f"{label} of each tenth")
        style.legend(ax)
    ax.axline((rows.prediction[0],) * 2, slope=1, **style.REFERENCE)
    return ax


def residuals(
    regressor: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Errors against predictions. A curve or a funnel shows what a linear model misses.

    Under a deviance they are deviance residuals, whose spread should not grow with the mean.
    """
    rows = _Rows.of(regressor, X, y, sample_weight, offset)
    errors, score = rows.truth - rows.prediction, own_score(rows.family)
    if score == "deviance":
        deviances = row_losses(rows.family, rows.truth, rows.family.link(rows.prediction)[:, None])
        errors = np.sign(errors) * np.sqrt(rows.weights * deviances)
    label = "Deviance residual" if score == "deviance" else "Residual (actual − predicted)"
    ax = style.axes(ax, "Predicted", label)
    _scatter(ax, rows.prediction, errors)
    zero = ax.axhline(0, **style.REFERENCE)
    if score == "deviance" and not rows.family.trials:
        style.plain_log(ax.xaxis)
    if score == "pinball":
        below = np.average(errors <= 0, weights=rows.weights)
        zero.set_label(f"{below:.1%} lie below; the aim is {100 * rows.family.quantile:g}%")
        style.legend(ax)
    return ax


class _Rows(NamedTuple):
    family: Family
    truth: Array
    prediction: Array
    weights: Array

    @classmethod
    def of(cls, regressor: Any, X: Any, y: Any, weights: Any, offset: Any) -> Self:
        model = model_of(regressor)
        if model.classes is not None:
            raise ValueError("This plot needs a regression. For classes, see plots.boundary.")
        prediction = regressor.predict(X, **({} if offset is None else {"offset": offset}))
        truth, weights = as_target(y, len(prediction)), as_weights(weights, len(prediction))
        refuse_non_finite(truth, "y")
        model.settings.family.check_target(truth, 0)
        weights = np.ones(len(truth)) if weights is None else weights
        return cls(model.settings.family, *(a[weights > 0] for a in (truth, prediction, weights)))

    def by_group(self, score: str) -> Array:
        """Return what the truth is and what is predicted in each group of like predictions."""
        found, order = [], self.prediction.argsort(kind="stable")
        for rows in np.array_split(order, min(GROUPS, len(order))):
            errors, weights = self.truth[rows] - self.prediction[rows], self.weights[rows]
            if score == "pinball":
                miss = np.quantile(
                    errors, self.family.quantile, weights=weights, method="inverted_cdf"
                )
            else:
                miss = np.average(errors, weights=weights)
            centre = np.average(self.prediction[rows], weights=weights)
            found.append((centre + miss, centre))
        return np.transpose(found)


def _scatter(ax: Axes, x: Array, y: Array) -> None:
    shown = style.thinned(len(x))
    sample = f"{len(shown):,} of {len(x):,} rows" if len(shown) < len(x) else None
    ax.scatter(x[shown], y[shown], label=sample, **style.points(len(shown)))
    if sample:
        style.legend(ax)
