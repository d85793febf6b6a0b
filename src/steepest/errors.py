"""How a fit says that it failed, and the words that such messages share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from steepest.solvers.results import Report


class DivergenceError(RuntimeError):
    """The loss grows without bound. The message gives the epoch and the cure."""

    def __init__(self, message: str, epoch: int | None = None) -> None:
        super().__init__(message)
        self.epoch = epoch


def warn_if_short(report: Report) -> None:
    """Issue the report's warning, if it has one, at the line that called `fit`."""
    if report.warning:
        # Only a fit that has something to warn of pays for loading scikit-learn.
        from steepest.estimators.warnings import warn

        warn(report.warning)


def name_columns(columns: Iterable[int], names: Sequence[str] | None, most: int = 8) -> str:
    """Columns as a sentence names them: `column 3`, or `columns 'a', 'b' and 2 more`."""
    columns = list(columns)
    words = [repr(names[j]) if names else str(j) for j in columns[:most]]
    if len(columns) > most:
        words.append(f"{len(columns) - most} more")
    if len(words) == 1:
        return f"column {words[0]}"
    return f"columns {', '.join(words[:-1])} and {words[-1]}"
