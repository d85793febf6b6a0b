"""What the errors of single rows show: a far cell behind the largest, or a pattern in time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Self

import numpy as np
import polars as pl

from steepest.rows.block import Block
from steepest.rows.threads import add
from steepest.scoring.amounts import AmountSums
from steepest.tables.judging.case import Case
from steepest.tables.model import TableModel
from steepest.types import Array

# One row is the cause of a poor score if it has this share of the squared error, and a cell that
# lies this many standard deviations from the training rows.
ERROR_SHARE, FAR = 0.25, 5.0
# From this correlation on, standard errors are a third too small; chance stays within 4/√rows.
CORRELATED, SURE = 0.3, 4.0


def residuals(
    fitted: TableModel, batches: Iterable[pl.DataFrame]
) -> Iterator[tuple[pl.DataFrame, Array]]:
    """Yield parts of labelled rows, and for each row its amount less its prediction."""
    for part, predicted in fitted.amounts(batches):
        yield part, part[fitted.table.target.name].to_numpy() - predicted


def far_cell(case: Case) -> tuple[str, str] | None:
    """Describe the cell that spoils the held-out score, if one does, and name its column."""
    if not (case.held_out and isinstance(sums := case.held_out.sums.own, AmountSums)):
        return None
    worst = [
        (*found, fit.model)
        for fit in case.held_out.fits
        for found in fit.held.total(partial(_largest_errors, fit.model))
    ]
    error, row, fitted = max(worst, key=lambda each: each[0])
    encoding, frame = fitted.table.encoding, fitted.model.frame
    x = Block(encoding.matrix(row), np.zeros(1)).dense()[0]
    effects = np.abs((x - frame.x_mean) * fitted.model.coef[0])
    j, share = int(effects.argmax()), (error / sums.error.root) ** 2 / sums.rows
    distance = abs(x[j] - frame.x_mean[j]) / frame.x_scale[j]
    if share < ERROR_SHARE or distance < FAR:
        return None
    column = next(term.sources[0] for term in encoding.terms if j < encoding.spans[term.name].stop)
    return (
        f"One row makes {min(share, 1):.0%} of the squared error: it has {encoding.features[j]!r} "
        f"= {x[j]:,.10g}, which is {distance:,.0f} standard deviations from the other rows. Check "
        "that value."
    ), column


def _largest_errors(
    fitted: TableModel, batches: Iterable[pl.DataFrame]
) -> list[tuple[float, pl.DataFrame]]:
    found = []
    for part, errors in residuals(fitted, batches):
        row = int(np.abs(errors).argmax())
        found.append((abs(float(errors[row])), part[[row]]))
    return found


def correlated_in_time(case: Case) -> str | None:
    """Each row's error repeats some of the one before it."""
    sums = case.training.own
    if not (case.ordered_by and isinstance(sums, AmountSums) and sums.r2 < 1 - 1e-10):
        return None
    lags = case.intake.batches.total(partial(_lags, case.fitted, sums.error.root))
    assert lags
    if not (correlation := lags.correlation) > max(CORRELATED, SURE / lags.count**0.5):
        return None
    text = (
        f"The errors are correlated in time: along {case.ordered_by!r}, each has a correlation of "
        f"{correlation:.2f} with the one before. The model misses something that changes slowly, "
        f"and the previous value of {case.target!r} would be a strong column"
    )
    text += f": knowing the previous error would remove {correlation**2:.0%} of the squared error."
    if getattr(case.fitted.model.settings, "errors", None) == "hac":
        return text
    return f"{text} The standard errors are too small as they stand; --errors hac allows for this."


@dataclass(frozen=True)
class _Lags:
    """The sums for the correlation of consecutive values."""

    first: float
    last: float
    count: int
    total: float
    squares: float
    products: float

    @classmethod
    def of(cls, e: Array) -> Self:
        return cls(e[0], e[-1], len(e), e.sum(), e @ e, e[1:] @ e[:-1])

    def __add__(self, later: Self) -> Self:
        return type(self)(
            self.first,
            later.last,
            self.count + later.count,
            self.total + later.total,
            self.squares + later.squares,
            self.products + self.last * later.first + later.products,
        )

    @property
    def correlation(self) -> float:
        centre = self.total**2 / self.count
        return float((self.products - centre) / (self.squares - centre))


def _lags(fitted: TableModel, unit: float, batches: Iterable[pl.DataFrame]) -> _Lags | None:
    return reduce(add, (_Lags.of(errors / unit) for _, errors in residuals(fitted, batches)), None)
