"""Rows that a run of descent is scored on after each epoch, and never fitted to."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from steepest.fitting.problem import Problem
from steepest.rows.alignment import refuse_misaligned
from steepest.rows.arrays import as_matrix, as_offset, as_targets, as_vector, as_weights
from steepest.rows.base import MemoryRows
from steepest.rows.block import Block
from steepest.rows.cluster import is_dask
from steepest.rows.frames import column_names
from steepest.rows.labels import encode_labels

FOLDS = 10
"""A table that must stop by validation gives one row in so many to it."""


def with_validation(problem: Problem, given: Any, offset: Any) -> Problem:
    """The problem with what a user passed as `validation`. `offset` is that of its own rows."""
    if given is None:
        return problem
    if not isinstance(given, tuple | list) or not 2 <= len(given) <= 4 or any(map(is_dask, given)):
        raise ValueError(
            "validation must be (X, y), which sample_weight and offset may follow, all in memory; "
            f"got {type(given).__name__}."
        )
    if offset is not None and (len(given) < 4 or given[3] is None):
        raise ValueError(
            "The fit has an offset, so validation must be (X, y, sample_weight, offset)."
        )
    try:
        return replace(problem, validation=MemoryRows([_block(problem, *given)]))
    except ValueError as error:
        raise ValueError(f"In validation: {error}") from None


def _block(problem: Problem, X: Any, y: Any, weight: Any = None, offset: Any = None) -> Block:
    refuse_misaligned(X=X, y=y, sample_weight=weight, offset=offset)
    matrix, names, width = as_matrix(X), column_names(X), problem.rows.n_columns
    if names and problem.names and names != problem.names:
        raise ValueError(
            f"X has the columns {list(names)}, but the training rows have {list(problem.names)}."
        )
    n_rows, n_columns = matrix.shape
    if n_columns != width:
        raise ValueError(f"X has {n_columns} columns, but the training rows have {width}.")
    if problem.classes is not None:
        known, (seen, codes) = problem.classes.tolist(), encode_labels(as_vector(y, "y", n_rows))
        if unknown := [label for label in seen.tolist() if label not in known]:
            raise ValueError(f"y has the class {unknown[0]!r}, but the training rows have {known}.")
        y = np.array([known.index(label) for label in seen.tolist()])[codes.astype(np.intp)]
    block = Block(
        matrix, as_targets(y, n_rows), as_weights(weight, n_rows), offset=as_offset(offset, n_rows)
    )
    if block.y.size != n_rows * problem.n_targets:
        raise ValueError(
            f"y has shape {block.y.shape}, but the fit has {problem.n_targets} target(s)."
        )
    block.refuse_non_finite(problem.names)
    problem.settings.family.check_target(block.y.ravel(), 0)
    return block


def with_own_validation(problem: Problem) -> Problem:
    """The problem with one row in ten set aside, if it is to stop by validation."""
    if getattr(problem.settings, "stop", None) != "validation":
        return problem
    kept, aside = (problem.rows.map(partial(_one_side, side)) for side in (False, True))
    return replace(problem, rows=kept, validation=aside)


def _one_side(aside: bool, block: Block) -> Block:
    return block.reweighted(1.0 * ((block.folds(FOLDS) == 0) == aside))
