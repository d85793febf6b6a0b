"""A fitted model: its coefficients, its confusion, and the penalty that it chose."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from steepest.model.weights import largest_effects, largest_weights, model_of, weight_names
from steepest.plots import style
from steepest.settings import check_number

_NAMED_SLOPES, _MOST_SLOPES = 6, 100
_REMARK: dict[str, Any] = {"color": style.GREY, "size": "small", "style": "italic", "va": "center"}


def coefficients(
    fitted: Any, level: float = 0.95, *, most: int = 15, raw: bool = False, ax: Axes | None = None
) -> Axes:
    """The `most` largest slopes, with confidence intervals where the model has standard errors.

    They are those of the standardized columns, which can be compared, unless `raw`. A slope
    without an interval is hollow, and one that the rows do not determine is only named.
    """
    check_number("most", most)
    model = model_of(fitted).listed
    names = weight_names(model)[1:]
    reach = model.coefficients.reach(level)[:, 1:]
    raw = raw or not model.settings.standardize
    scale = 1 if raw else model.standardizer.x_scale
    outputs, columns = shown = largest_weights(model, int(most))
    labels = [style.text(names[j]) for j in columns]
    if model.classes is not None and len(model.coef) > 1:
        labels = [
            f"{style.text(k)}: {j}" for k, j in zip(model.classes[outputs], labels, strict=True)
        ]

    label = "Coefficient" if raw else "Standardized coefficient"
    label += f" ({100 * level:g}% interval)" * bool((reach > 0).any())
    rows, total = np.arange(len(labels)), model.coef.size
    ax = style.axes(
        ax, label, f"The {len(rows)} largest of {total:,}" if total > most else "Column"
    )
    centre, reach = (model.coef * scale)[shown], (reach * scale)[shown]
    remarks = np.reshape(model.coefficients.summary(level).remarks, (len(model.coef), -1))
    # Any other value would fit as well, so a dot would claim what the rows do not say.
    arbitrary = remarks[:, -model.n_columns :][shown] == "not determined"
    loose = ~(reach > 0) & ~arbitrary
    for chosen, fill, name in ((reach > 0, style.BLUE, None), (loose, "white", "no interval")):
        if chosen.any():
            ax.plot(centre[chosen], rows[chosen], "o", c=style.BLUE, mfc=fill, ms=5, label=name)
    for row in rows[arbitrary]:
        ax.annotate("not determined", (0, row), (4, 0), textcoords="offset points", **_REMARK)
    if loose.any():
        style.legend(ax)
    ax.hlines(rows, centre - reach, centre + reach, color=style.BLUE, linewidth=7, alpha=0.4)
    ax.axvline(0, **style.REFERENCE)
    ax.set_yticks(rows, labels, fontsize="small")
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.locator_params("x", nbins=4)
    return ax


def penalty_path(fitted: Any, *, held_out: bool = False, ax: Axes | None = None) -> Axes:
    """The slopes at each strength that "cv" tried or, with `held_out`, the loss that decided."""
    model = model_of(fitted)
    if (path := model.path) is None:
        raise ValueError("This plot needs the penalties that were tried: fit with l1 or l2='cv'.")
    label = "Standardized coefficient" if model.settings.standardize else "Coefficient"
    label = "Held-out loss, ± its standard error" if held_out else label
    ax = style.axes(ax, f"Penalty {path.parameter}", label)
    if held_out:
        band = path.loss - path.loss_se, path.loss + path.loss_se
        ax.plot(path.strengths, path.loss, color=style.BLUE)
        ax.fill_between(path.strengths, *band, color=style.BLUE, alpha=0.2, linewidth=0)
    else:
        slopes, names = path.coef * model.standardizer.x_scale, weight_names(model)[1:]
        for number, j in enumerate(largest_effects(model, _MOST_SLOPES)):
            named = number < _NAMED_SLOPES
            look = style.line(number) if named else style.UNNAMED
            first, *_ = ax.plot(path.strengths, slopes[:, :, j], **look)
            first.set_label(style.text(names[j]) if named else None)
    chosen = getattr(model, path.parameter)
    ax.axvline(chosen, label=f"chosen, {chosen:.3g}", **style.REFERENCE)
    style.plain_log(ax.xaxis)
    style.legend(ax, beside=not held_out)
    return ax


def confusion_counts(counts: Any, classes: Sequence[object], *, ax: Axes | None = None) -> Axes:
    """A table like that of `metrics.confusion`, shaded by each cell's share of its true class."""
    counts, labels = np.asarray(counts), [style.text(label) for label in classes]
    shares, few = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), len(labels) <= 8
    ax = style.axes(ax, "Predicted class", "True class")
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    ax.grid(False)
    size, crowded = "small" if few else 6, len(labels) * max(map(len, labels)) > 36
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(labels)), labels, fontsize=size, **(slant if crowded else {}))
    ax.set_yticks(range(len(labels)), labels, fontsize=size)
    for (true, given), count in np.ndenumerate(counts) if few else ():
        colour = "white" if shares[true, given] > 0.55 else style.INK
        ax.text(given, true, f"{count:,}", color=colour, ha="center", va="center", size="small")
    return ax
