"""How runs of descent went, epoch by epoch."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from steepest.diagnostics.landscape import share_objective
from steepest.model.fitted import Model
from steepest.model.weights import largest_effects, model_of, weight_names
from steepest.plots import style
from steepest.plots.inputs import Path, history_of, named_runs, with_one_output
from steepest.settings import check_number
from steepest.types import Array

# A run that ends within this gap shows the optimum to the digits that are printed.
_AT_THE_OPTIMUM = 1e-5
# Beyond this many epochs, a linear axis squeezes all that happens against its left edge.
_MANY_EPOCHS = 1000
_MOST_PARAMETERS = 6


def loss(
    runs: Any, optimum: float | None = None, *, excess: bool = False, ax: Axes | None = None
) -> Axes:
    """The mean loss after each epoch, for a run, or a list or dict of runs.

    `optimum` is the loss to mark; by default, that of a run which is known to have got there.
    `excess` shows how far above the optimum each run is, which tells close runs apart.
    A run with a validation loss has a second, dotted line for it, with a mark where it is least.
    The `DivergenceError` of a run stands for it.
    """
    check_number("optimum", optimum, zero=True, words=(None,))
    models = named_runs(runs)
    curves = {name: history_of(model).loss for name, model in models.items()}
    optimum = _known_optimum(list(models.values())) if optimum is None else optimum
    if excess and optimum is None:
        raise ValueError("No run ended at the optimum, so excess=True needs its loss as `optimum`.")
    if excess:
        curves = {name: np.where(c > optimum, c - optimum, np.nan) for name, c in curves.items()}
    squared = all(model.settings.loss == "squared" for model in models.values())
    label = ("Mean squared error" if squared else "Mean loss") + " above the optimum" * excess
    ax = by_epoch(ax, label, curves)
    for number, (name, model) in enumerate(() if excess else models.items()):
        if (curve := history_of(model).validation_loss) is not None:
            look: dict[str, Any] = {"linestyle": ":", "marker": "v", "markersize": 8}
            words = "validation" if len(models) == 1 else f"{name}, validation"
            look["color"] = style.VERMILION if len(models) == 1 else style.line(number)["color"]
            ax.plot(
                np.arange(1, len(curve) + 1),
                curve,
                label=style.text(words, 2 * style.LONGEST_LABEL),
                markevery=[int(np.nan_to_num(curve, nan=np.inf).argmin())],
                **look,
            )
    if optimum is not None and not excess:
        ax.axhline(optimum, label=f"optimum, {optimum:,.5g}", **style.REFERENCE)
    style.legend(ax)
    return ax


def gradient_norm(runs: Any, *, ax: Axes | None = None) -> Axes:
    """The length of the gradient after each epoch. It is zero at the optimum."""
    curves = {name: history_of(model).gradient_norm for name, model in named_runs(runs).items()}
    ax = by_epoch(ax, "Gradient norm (0 at the optimum)", curves)
    style.legend(ax)
    return ax


def mistakes(runs: Any, *, ax: Axes | None = None) -> Axes:
    """The rows that a perceptron gets wrong after each epoch."""
    histories = {name: history_of(model) for name, model in named_runs(runs).items()}
    if not all("mistakes" in history for history in histories.values()):
        raise ValueError("Only a Perceptron counts its mistakes. For the others, see plots.loss.")
    curves = {name: history["mistakes"] for name, history in histories.items()}
    ax = by_epoch(ax, "Rows on the wrong side", curves)
    most = max(1, *map(max, curves.values()))
    ax.set(yscale="linear", ylim=(-0.03 * most, 1.05 * most))  # zero is the goal, so it must show
    ax.locator_params("y", integer=True)
    style.legend(ax)
    return ax


def parameters(run: Any, *, ax: Axes | None = None) -> Axes:
    """The raw intercept, and the slopes with the largest effects, as the run goes on."""
    model = model_of(run)
    path, names = Path.of(with_one_output(model)), weight_names(model)
    shown = [0] * model.settings.fit_intercept
    shown += sorted(1 + largest_effects(model, _MOST_PARAMETERS))
    ax = style.axes(ax, "Epoch", "Parameter, in raw units")
    for number, j in enumerate(shown):
        style.follow(ax, path.epochs, path.weights[:, 0, j], names[j], style.line(number))
    _scale_epochs(ax, path.epochs[-1])
    style.legend(ax, beside=True)
    return ax


def _known_optimum(models: list[Model]) -> float | None:
    """The least loss, if all runs have one objective and some run has shown where it lies."""
    gap, number = min((model.report.gap or np.inf, i) for i, model in enumerate(models))
    if gap > _AT_THE_OPTIMUM or not share_objective(models):
        return None
    return float(history_of(models[number]).loss[-1] / (1 + gap))


def by_epoch(ax: Axes | None, label: str, curves: dict[str, Array]) -> Axes:
    """A line for each curve, whose first value is that of epoch 1."""
    ax = style.axes(ax, "Epoch", label)
    for number, (name, curve) in enumerate(curves.items()):
        style.follow(ax, np.arange(1, len(curve) + 1), curve, name, style.line(number))
    _scale_epochs(ax, max(map(len, curves.values())))
    values = np.concatenate(list(curves.values()))
    positive = values[values > 0]
    if len(positive) and positive.max() > 10 * positive.min():
        style.plain_log(ax.yaxis)
    return ax


def _scale_epochs(ax: Axes, last: float) -> None:
    if last > _MANY_EPOCHS:
        style.plain_log(ax.xaxis)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
