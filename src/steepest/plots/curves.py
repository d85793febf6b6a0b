"""How well a classifier ranks one class, and whether its probabilities can be believed."""

from typing import Any, NamedTuple

from matplotlib.axes import Axes

from steepest.model.weights import model_of
from steepest.plots import style
from steepest.plots.inputs import block_of
from steepest.scoring.classes import ClassScores
from steepest.scoring.curves import Curves
from steepest.tables.columns.notation import TEXT
from steepest.tables.columns.reader import Log
from steepest.tables.columns.target import Target
from steepest.tables.decision import Decision
from steepest.tables.model import TableModel
from steepest.tables.options import Reading
from steepest.tables.scores import Judge

_MARGIN = 0.02  # so that a line along an edge of the square shows


def roc(
    classifier: Any, X: Any = None, y: Any = None, *, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """The share of a class that is caught against that of false alarms, over all thresholds.

    An estimator takes X and y. A table's model takes any source as X, or nothing for the rows of
    its score. `positive` is the class of interest, by default the model's own.
    """
    found = _Ranked.of(classifier, X, y, positive)
    ax = _square(ax, "False positive rate", f"Recall of {found.label}")
    ax.plot(*found.curves.roc, color=style.BLUE, label=f"AUC {found.scores.auc:.3f}")
    ax.plot([0, 1], [0, 1], label="chance", **style.REFERENCE)
    style.legend(ax, loc="lower right")
    return ax


def precision_recall(
    classifier: Any, X: Any = None, y: Any = None, *, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """The share of alarms that are right against the share caught. Arguments as for `roc`."""
    found = _Ranked.of(classifier, X, y, positive)
    (recall, precision), scores = found.curves.precision_recall, found.scores
    ax = _square(ax, f"Recall of {found.label}", "Precision")
    label = f"average precision {scores.average_precision:.3f}"
    ax.step([0, *recall], [precision[0], *precision], where="pre", color=style.BLUE, label=label)
    assert scores.baseline
    ax.axhline(scores.baseline.average_precision or 0, label="chance", **style.REFERENCE)
    style.legend(ax)
    return ax


def calibration(
    classifier: Any, X: Any = None, y: Any = None, *, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """How often a class occurs against its probability, in tenths of the rows. As for `roc`."""
    found = _Ranked.of(classifier, X, y, positive)
    if (line := found.curves.calibration) is None:
        raise ValueError("Calibration is of probabilities, which only the logistic loss gives.")
    ax = _square(ax, f"Probability of {found.label}", "Observed share", max(*line[0], *line[1]))
    ax.plot(*line, "o-", color=style.BLUE, markersize=4, label=f"Brier {found.scores.brier:.3g}")
    ax.plot([0, 1], [0, 1], label="calibrated", **style.REFERENCE)
    style.legend(ax, loc="upper left")
    return ax


def _square(ax: Axes | None, xlabel: str, ylabel: str, top: float = 1) -> Axes:
    ax, top = style.axes(ax, xlabel, ylabel), top or 1
    limits = -_MARGIN * top, (1 + _MARGIN) * top
    ax.set(xlim=limits, ylim=limits)
    return ax


class _Ranked(NamedTuple):
    curves: Curves
    scores: ClassScores
    label: str

    @classmethod
    def of(cls, fitted: Any, X: Any, y: Any, positive: Any) -> "_Ranked":
        model, table = model_of(fitted), getattr(fitted, "table", None)
        if model.classes is None:
            raise ValueError(f"This plot needs a classifier, not a {model.estimator_name}.")
        classes, own = model.classes.tolist(), table.decision if table else Decision()
        if positive is not None and positive not in classes:
            raise ValueError(f"positive must be one of {classes}; got {positive!r}.")
        decision = own if positive is None else Decision(classes.index(positive))
        if (number := decision.of_interest(len(classes))) is None:
            raise ValueError("With three classes or more, name the one of interest as positive.")

        if X is None and table and table.account and number == own.of_interest(len(classes)):
            curves, scores = table.account.curves, table.account.test or table.account.train
        else:
            if X is None or (y is None and not isinstance(fitted, TableModel)):
                raise ValueError("This plot needs rows: X and y, or a source for a table's model.")
            if y is None:
                sums = fitted.deciding(decision).source_sums(X, Reading(), Log())
            else:
                judge = Judge(model.settings.family, Target("", TEXT, [], None), decision)
                sums = judge.training_sums(model, block_of(model, X, y))
            curves, scores = sums.curves(), sums.scores()
        if curves is None:
            raise ValueError(f"This plot needs rows of {classes[number]!r} and of another class.")
        return cls(curves, scores, f"'{style.text(classes[number])}'")
