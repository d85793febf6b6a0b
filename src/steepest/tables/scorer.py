"""A model applied to batches of typed columns, which may hold what training never saw."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from steepest.model.fitted import Model
from steepest.tables import names
from steepest.tables.description import Table
from steepest.tables.terms.encoding import Encoding
from steepest.types import Array


def scored(
    model: Model, table: Table, batches: Iterable[pl.DataFrame], counts: Counter[str]
) -> Iterator[tuple[pl.DataFrame, Array]]:
    """Yield parts of the batches with their scores. Count the rows that hold the unseen."""
    require_classes(model)
    encoding = table.encoding
    for batch in batches:
        for part in encoding.parts(batch):
            scores = model.scores(encoding.matrix(part), table.offset.values(part))
            for term, rows, effects in encoding.unseen_effects(part, model.coef):
                counts[term.name] += int(np.count_nonzero(rows))
                scores[rows] += effects
            yield part, scores


def require_classes(model: Model) -> None:
    """Refuse a classifier that has nothing to choose from."""
    if model.classes is not None and len(model.classes) == 1:
        raise ValueError(
            f"The model has seen only one class, {model.classes.tolist()[0]!r}, so it cannot "
            "predict yet. Give it rows of another with `steepest learn --resume`."
        )


def unseen_notes(encoding: Encoding, counts: Counter[str]) -> list[str]:
    """Return a note on each kind of thing that `scored` has counted."""
    found: dict[str, list[str]] = {}
    for term in encoding.terms:
        if counts[term.name]:
            rows = names.counted(counts[term.name], "row")
            found.setdefault(term.UNSEEN, []).append(f"{term.name!r} in {rows}")
    return [f"{what}: {', '.join(where)}." for what, where in found.items()]


def interval(model: Model, table: Table, part: pl.DataFrame, level: float) -> Array:
    """Return the low and the high bounds of the prediction intervals, as two rows."""
    bounds = [model.predict_interval(X, level, 0.0) for X in table.encoding.averaged(part)]
    offset = table.offset.values(part)
    return np.hstack(bounds) + (0 if offset is None else offset)
