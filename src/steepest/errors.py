"""How a fit says that it failed, and the words that such messages share."""

import sys
import warnings
from collections.abc import Iterable, Sequence
from typing import Any


class DivergenceError(RuntimeError):
    """The loss grows without bound. The message gives the epoch and the cure.

    `model` has the weights that the run started from, and its history. Plots take the error for it.
    """

    epoch: int | None = None
    model: Any = None

    def __init__(self, message: str, epoch: int | None = None, model: Any = None) -> None:
        super().__init__(message)
        self.epoch, self.model = epoch, model

    @property
    def history(self) -> Any:
        """The run up to the failure; None for a stream."""
        return self.model and self.model.history


def warn(message: str, category: type[Warning] | None = None) -> None:
    """Warn at the nearest line that is not Steepest's own.

    The default is scikit-learn's `ConvergenceWarning`, so that the filters that users already have
    apply. Only a fit that has something to warn of pays for loading it.
    """
    if category is None:
        from sklearn.exceptions import ConvergenceWarning

        category = ConvergenceWarning
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("steepest."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def name_columns(columns: Iterable[int], names: Sequence[str] | None, most: int = 8) -> str:
    """Columns as a sentence names them: `column 3`, or `columns 'a', 'b' and 2 more`."""
    columns = list(columns)
    words = [repr(names[j]) if names else str(j) for j in columns[:most]]
    if len(columns) > most:
        words.append(f"{len(columns) - most} more")
    if len(words) == 1:
        return f"column {words[0]}"
    return f"columns {', '.join(words[:-1])} and {words[-1]}"
