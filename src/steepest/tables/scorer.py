"""A model applied to batches of typed columns, which may hold what training never saw."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from steepest.model.fitted import Model
from steepest.tables import names
from steepest.tables.terms.columns import Levels
from steepest.tables.terms.encoding import Encoding
from steepest.types import Array


def scored(
    model: Model, encoding: Encoding, batches: Iterable[pl.DataFrame], counts: Counter[str]
) -> Iterator[tuple[pl.DataFrame, Array]]:
    """Yield parts of the batches with their scores. Count the rows that hold the unseen."""
    if model.classes is not None and len(model.classes) == 1:
        raise ValueError(
            f"The model has seen only one class, {model.classes.tolist()[0]!r}, so it cannot "
            "predict yet. Give it rows of another with `steepest learn --resume`."
        )
    for batch in batches:
        for part in encoding.parts(batch):
            scores = model.scores(encoding.matrix(part))
            stored = {values.name: values for values in part}
            for column in encoding.columns:
                unseen = column.unseen(stored[column.name])
                counts[column.name] += int(np.count_nonzero(unseen))
                if isinstance(column, Levels):
                    scores[unseen] += model.coef[:, encoding.spans[column.name]] @ column.shares
            yield part, scores


def unseen_notes(encoding: Encoding, counts: Counter[str]) -> list[str]:
    """Return a note on each kind of thing that `scored` has counted."""
    found: dict[str, list[str]] = {}
    for column in encoding.columns:
        if counts[column.name]:
            rows = names.counted(counts[column.name], "row")
            found.setdefault(column.UNSEEN, []).append(f"{column.name!r} in {rows}")
    return [f"{what}: {', '.join(where)}." for what, where in found.items()]


def interval(model: Model, encoding: Encoding, part: pl.DataFrame, level: float) -> Array:
    """Return the low and the high bounds of the prediction intervals, as two rows."""
    bounds = []
    dense = Encoding(encoding.columns, sparse=False)  # the average of all levels is not sparse
    for rows in dense.parts(part):
        X = np.asarray(dense.matrix(rows))
        for column in dense.columns:
            if isinstance(column, Levels):
                X[column.unseen(rows[column.name]), dense.spans[column.name]] = column.shares
        bounds.append(model.predict_interval(X, level))
    return np.hstack(bounds)
