"""Runs replayed from their history, for a notebook or as a GIF."""

import base64
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from steepest.files import replacing
from steepest.model.weights import model_of
from steepest.plots import style
from steepest.plots.boundaries import boundary, move_boundary
from steepest.plots.contours import paths
from steepest.plots.descent import loss, parameters
from steepest.plots.inputs import Path, named_runs
from steepest.settings import check_number
from steepest.types import Array

FRAMES = 48
_LAST_FRAME_SECONDS = 2.0


@dataclass(frozen=True, repr=False)
class Animation:
    """Plays in a notebook, and saves as a GIF. `figure` may be restyled before either."""

    figure: Figure
    draw: Callable[[int], None]
    """Puts the figure in the state of a frame."""
    frames: int
    fps: float

    def save(self, path: str | os.PathLike[str], dpi: float = 100) -> None:
        """Write a GIF."""
        if not os.fspath(path).lower().endswith(".gif"):
            raise ValueError(f"An animation is saved as a .gif file; got {os.fspath(path)!r}.")
        check_number("dpi", dpi)
        with replacing(path) as file:
            file.write(self._gif(dpi))

    def __repr__(self) -> str:
        return f"<Animation of {self.frames} frames>"

    def _repr_html_(self) -> str:
        data = base64.b64encode(self._gif(100)).decode()
        return f'<img alt="An animation of the run" src="data:image/gif;base64,{data}">'

    def _gif(self, dpi: float) -> bytes:
        stream, (first, *rest) = BytesIO(), reversed(list(self._pictures(dpi)))
        pauses = [1000 / self.fps] * len(rest) + [1000 * _LAST_FRAME_SECONDS]
        first.save(stream, "GIF", save_all=True, append_images=rest, duration=pauses, loop=0)
        return stream.getvalue()

    def _pictures(self, dpi: float) -> Iterator[Image.Image]:
        """From the last frame back, since the last one must decide the layout and the legend."""
        self.figure.set_dpi(dpi)
        canvas = FigureCanvasAgg(self.figure)
        for frame in reversed(range(self.frames)):
            self.draw(frame)
            canvas.draw()
            yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").quantize()
            if frame == self.frames - 1:
                _hold_still(self.figure)
        self.draw(self.frames - 1)


def animate_paths(
    runs: Any,
    X: Any,
    y: Any,
    weights: Sequence[int | str] | None = None,
    *,
    sample_weight: Any = None,
    frames: int = FRAMES,
) -> Animation:
    """`paths`, with all runs on the same clock of epochs."""
    figure = Figure(style.SIZE, layout="constrained")
    paths(runs, X, y, weights, sample_weight=sample_weight, ax=figure.add_subplot())
    clocks = [Path.of(model).epochs for model in named_runs(runs).values()]
    return _unfolding(figure, clocks, frames)


def animate_loss(run: Any, optimum: float | None = None, *, frames: int = FRAMES) -> Animation:
    """`loss`, with `parameters` beside it."""
    figure = Figure((1.5 * style.SIZE[0], 0.9 * style.SIZE[1]), layout="constrained")
    loss(model_of(run), optimum, ax=figure.add_subplot(1, 2, 1))
    parameters(run, ax=figure.add_subplot(1, 2, 2))
    return _unfolding(figure, [np.asarray(line.get_xdata()) for line in _runs(figure)], frames)


def animate_boundary(classifier: Any, X: Any, y: Any, *, frames: int = FRAMES) -> Animation:
    """`boundary` at each step that `keep_path` kept, or at `frames` of them if there are more."""
    figure, model = Figure(style.SIZE, layout="constrained"), model_of(classifier)
    ax, path = boundary(model, X, y, ax=figure.add_subplot()), Path.of(model)
    last = len(path.epochs) - 1
    steps, title = np.unique(np.round(last * _shares(frames))), figure.suptitle("")

    def draw(frame: int) -> None:
        step = int(steps[frame])
        move_boundary(ax, path.weights[step])
        update = f", update {step:,} of {last:,}" * (last != model.n_iter)
        title.set_text(f"Epoch {np.ceil(path.epochs[step]):,.0f}{update}")

    return Animation(figure, draw, len(steps), fps=4)


def _unfolding(figure: Figure, clocks: list[Array], frames: int) -> Animation:
    """Show each run's line as far as it had got. A clock has the epoch of each of its points."""
    lines = [(line, np.asarray(line.get_xydata())) for line in _runs(figure)]
    ticks, title = np.unique(np.concatenate(clocks)), figure.suptitle("")
    # Most happens at the start, so the clock starts slowly. Every frame falls on a real step.
    wanted = ticks[-1] * _shares(frames) ** 3
    times = np.unique(ticks[np.searchsorted(ticks, wanted)]) if len(ticks) > frames else ticks

    def draw(frame: int) -> None:
        for (line, points), clock in zip(lines, clocks, strict=True):
            count = int(np.searchsorted(clock, times[frame], "right"))
            line.set(data=points[:count].T, visible=count > 0)
        title.set_text(f"Epoch {round(times[frame], 2):,g}")

    for ax in figure.axes:
        ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    return Animation(figure, draw, len(times), fps=8)


def _shares(frames: int) -> Array:
    if not isinstance(frames, int) or frames < 2:
        raise ValueError(f"frames must be a whole number of 2 or more; got {frames!r}.")
    return np.linspace(0, 1, frames)


def _runs(figure: Figure) -> list[Line2D]:
    return [line for ax in figure.axes for line in ax.lines if line.get_gid() == style.RUN]


def _hold_still(figure: Figure) -> None:
    """Keep axes and legends where they were last drawn, whatever the lines do from now on."""
    figure.set_layout_engine("none")
    for ax in figure.axes:
        if legend := ax.get_legend():
            corner = ax.transAxes.inverted().transform(legend.get_window_extent().p0)
            legend.set_bbox_to_anchor(None)
            legend.set_loc(tuple(corner))
