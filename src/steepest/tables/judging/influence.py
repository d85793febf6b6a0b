"""Whether a few rows decide a model: Cook's distance names suspects, and a refit judges them."""

import numpy as np

from steepest.errors import DivergenceError
from steepest.tables.holdout import Listed
from steepest.tables.intake import Batches
from steepest.tables.judging.case import Case
from steepest.tables.judging.validation import Change
from steepest.tables.model import TableModel
from steepest.tables.sample import Sample
from steepest.tables.scores import Scores, loss, skill, training_scores
from steepest.types import Array

MOST_COLUMNS = 300  # beyond this the leverages take longer than the fit
ROWS_PER_COEFFICIENT = 3  # with fewer, every row decides
MOST_ROWS, MOST_SHARE = 5, 0.05  # more are not "a few"
# Low enough that four equal outliers, which hide each other, still pass it.
COOK = 0.2
# A cell is wild if it has this share of its column's variance. Its row is fitted so closely that
# Cook's distance is rounding over rounding.
WILD = 0.25
# Rows decide if they cost the others this much skill and this ratio of loss, or make this much.
COST, LOSS_RATIO, ILLUSION = 0.1, 1.5, 0.3


def deciding_rows(case: Case) -> str | None:
    fitted, family, width = case.fitted, case.family, case.fitted.model.n_columns
    if not case.quick or width > min(MOST_COLUMNS, fitted.model.n_rows / ROWS_PER_COEFFICIENT):
        return None
    sample = Sample(fitted, case.intake.batches.total(list))
    block = sample.block()
    X, y = block.dense(), block.y
    standard = (X - X.mean(axis=0)) / np.where(spread := X.std(axis=0), spread, 1)
    far = np.abs(standard) * ((X != 0) & (X != 1)).any(axis=0)  # a rare level is not far
    misses = fitted.model.settings.family.misses(block.y, training_scores(fitted.model, block))
    suspects = _suspects(standard, misses, far.max(axis=1) ** 2 > WILD * len(y))
    if not len(suspects):
        return None
    others, _ = case.intake.batches.split(Listed(suspects))
    try:
        without = _scores(case.refit(others, Change()), others)
    except (ValueError, DivergenceError):
        return None
    now = _scores(fitted, others)
    assert without.baseline
    cost = loss(now, family) - loss(without, family)
    if cost > max(COST * loss(without.baseline, family), (LOSS_RATIO - 1) * loss(without, family)):
        effect = f"Fitted without them, it has {case.brief(without)} on the other rows, where it"
        effect += f" now has {case.brief(now)}."
    elif skill(case.training_scores, family) - skill(without, family) > ILLUSION:
        effect = f"Without them its {case.brief(case.training_scores)} falls to"
        effect += f" {case.brief(without)}."
    else:
        return None
    target = [value for batch in sample.batches for value in batch[case.target]]
    cells = []
    for row in suspects.tolist():
        j = int(far[row].argmax())
        value = f"{target[row]:,.10g}" if isinstance(target[row], float) else repr(target[row])
        name = fitted.table.encoding.features[j]
        cells.append(f"{name!r} = {X[row, j]:,.10g} and {case.target!r} = {value}")
    robust = " If they are right, --loss huber gives far targets less say." * family.quadratic
    return (
        f"A few rows decide the model: {len(cells)} of {len(y):,}, with {'; '.join(cells)}. "
        f"{effect} Check them.{robust}"
    )


def _suspects(standard: Array, errors: Array, wild: Array) -> Array:
    """Return the places of the few rows that may have the most influence, in order."""
    n = len(errors)
    values, vectors = np.linalg.eigh(standard.T @ standard)
    kept = values > 1e-10 * values[-1]
    leverage = 1 / n + np.square(standard @ (vectors[:, kept] / np.sqrt(values[kept]))).sum(axis=1)
    squares = np.square(errors / (np.abs(errors).max() or 1))
    # A row that has a level to itself has a leverage of 1, and no say about any other.
    rest = np.where(leverage < 1 - 1e-6, 1 - leverage, np.inf)
    cook = squares / (squares.mean() or 1) * leverage / rest**2 / (kept.sum() + 1)
    cook[wild] = np.inf
    top = np.argsort(-cook, kind="stable")[: min(MOST_ROWS, max(1, int(MOST_SHARE * n)))]
    return np.sort(top[cook[top] > COOK])


def _scores(fitted: TableModel, batches: Batches) -> Scores:
    sums, _ = batches.total(fitted.sums)
    assert sums
    return sums.scores()
