"""The model without columns, which a table's model is scored against."""

from functools import partial
from typing import Any

import numpy as np

from steepest.model.fitted import Model
from steepest.rows.base import Rows
from steepest.rows.block import Block
from steepest.scoring.means import Mean
from steepest.scoring.ranking import Distribution
from steepest.tables.scores import own_score


def baseline_intercept(model: Model, rows: Rows, prior: list[float]) -> float | None:
    """Return the best intercept for these rows alone, or None if the `prior` says it all."""
    family = model.settings.family
    if own_score(family) == "pinball":
        values, weights = rows.total(partial(_of_targets, Distribution)).tally()
        return float(np.quantile(values, family.quantile, weights=weights, method="inverted_cdf"))
    if not model.has_offset:
        return None
    if family.degree:
        return rows.total(partial(_of_targets, Mean)).value
    # It loads Numba, which least squares does without.
    from steepest.fitting.null_model import intercept_beside_offset

    with np.errstate(all="ignore"):
        return intercept_beside_offset(rows, family, prior[-1])


def _of_targets(kind: type[Mean | Distribution], block: Block) -> Any:
    return kind.of(block.y if block.offset is None else block.y - block.offset, block.weight)
