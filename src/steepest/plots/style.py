"""The look that all figures share. It is set on each figure, and leaves rcParams alone."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from steepest.markup import printable
from steepest.types import Array

# Okabe and Ito's palette, which colour-blind readers can tell apart, less its pale yellow. Dashes
# and markers repeat what the colours say, and go on where they run out.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":")
MARKERS = ("o", "^", "s", "D", "v", "P", "X", "*")
BLUE, VERMILION = COLOURS[0], COLOURS[4]
INK, GREY, FAINT = "#222222", "#666666", "#E4E4E4"
REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": (0, (4, 3)), "zorder": 1.9}
"""For a line that the data is read against."""

UNNAMED: dict[str, Any] = {"color": "#BBBBBB", "linewidth": 0.7, "zorder": 1.8}
"""For the lines that a legend has no room for."""
RUN = "run"
"""The `gid` of each line that follows a run, by which animations find them."""

SIZE = (6.4, 4.2)
LONGEST_LABEL = 32
MOST_POINTS = 5000
"""A scatter plot of more is no clearer, only slower."""
_FEW_POINTS = 500
_END: dict[str, Any] = {"marker": "o", "markersize": 7, "markevery": [-1], "mec": "white"}


def axes(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    """The given axes, or those of a new figure, labelled."""
    if ax is None:
        # Pyplot starts a window system and keeps figures alive, so only this case may load it.
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=SIZE, layout="constrained").add_subplot()
    ax.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color=FAINT, linewidth=0.6)
    ax.locator_params(nbins=6)
    return ax


def text(value: object, longest: int = LONGEST_LABEL) -> str:
    """A user's name or label as Matplotlib must be given it to show it as it is."""
    shown = printable(value)
    if len(shown) > longest:
        # Names often differ only at the end, as the levels of one column do.
        shown = f"{shown[: longest // 2 - 1]}…{shown[-longest // 2 :]}"
    # Dollars would start mathematics, and legends leave out what starts with an underscore.
    return "\N{ZERO WIDTH SPACE}" * shown.startswith("_") + shown.replace("$", r"\$")


def line(number: int) -> dict[str, Any]:
    """The look of one line among several."""
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": DASHES[number % len(DASHES)]}


def follow(ax: Axes, x: Array, y: Array, name: str, look: dict[str, Any]) -> None:
    """A line with a dot at its end, which also shows a run of a single epoch."""
    ax.plot(x, y, label=text(name, 2 * LONGEST_LABEL), gid=RUN, **(_END | look))


def points(count: int, number: int = 0) -> dict[str, Any]:
    """The look of one group in a scatter plot of `count` points."""
    few = count <= _FEW_POINTS
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": MARKERS[number % len(MARKERS)],
        "s": 26 if few else 10,
        "alpha": 0.9 if few else 0.5,
        "linewidths": 0,
        "rasterized": not few,
    }


def thinned(count: int, most: int = MOST_POINTS) -> Array:
    """The numbers of at most `most` of `count` rows, in order and the same every time."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def legend(ax: Axes, *, beside: bool = False, above: bool = False, **options: Any) -> None:
    """A legend in the emptiest corner, or outside axes that have none."""
    place: dict[str, Any] = {"loc": "best", "framealpha": 0.9, "edgecolor": FAINT}
    if beside:
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    if above:
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "frameon": False, "ncols": 3}
        place |= {"columnspacing": 1, "borderaxespad": 0, "handletextpad": 0.5}
    ax.legend(fontsize="small", **(place | options))


def plain_log(axis: Axis) -> None:
    """Make an axis logarithmic, with ticks that read 20 and not 2×10¹. Call it after drawing."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    decades = np.ptp(np.log10(axis.get_view_interval()))
    if decades < 3:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if decades > 0.7 else MaxNLocator(5))
    low, high = np.log10(axis.get_view_interval())
    if decades < 3 or (low > -5 and high < 7):
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.7g}"))
    axis.set_minor_formatter(NullFormatter())
