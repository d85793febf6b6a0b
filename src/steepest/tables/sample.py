"""Some rows from all over the source that a model was fitted on, for figures and trial runs."""

import os
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from steepest.model.fitted import Model
from steepest.rows.block import Block, join
from steepest.tables.columns.reader import Log, Reader
from steepest.tables.formats.sources import Source, paths
from steepest.tables.holdout import Share
from steepest.tables.model import TableModel
from steepest.tables.options import Reading
from steepest.tables.scores import Scores


def rereadable(source: Source) -> bool:
    """Whether the source is all files. A pipe gives its rows only once."""
    return all(path != "-" and os.path.isfile(path) for path in paths(source))


@dataclass(frozen=True)
class Sample:
    """Typed rows that all have a target."""

    fitted: TableModel
    batches: list[pl.DataFrame]

    @classmethod
    def read(cls, fitted: TableModel, source: Source, reading: Reading, n: int, most: int) -> Self:
        """`most` of a source's `n` labelled rows, and the first of each class, however rare."""
        chosen = np.sort(np.random.default_rng(0).choice(n, min(n, most), replace=False))
        table, name, batches, start = fitted.table, fitted.table.target.name, [], 0
        missing = set(range(len(table.target.classes)))
        with Reader(source, reading, Log()) as reader:
            for batch in table.labelled_rows(reader):
                first, last = np.searchsorted(chosen, [start, start + batch.height])
                rows = chosen[first:last] - start
                if missing:
                    classes, places = np.unique(table.target.encode(batch[name]), return_index=True)
                    rows = np.union1d(rows, places[np.isin(classes, list(missing))])
                    missing -= set(classes.tolist())
                batches += [batch[rows]] * bool(len(rows))
                start += batch.height
        return cls(fitted, batches)

    def __len__(self) -> int:
        return sum(batch.height for batch in self.batches)

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        """The rows to train on, and those that are held out."""
        side = Share(seed, self.fitted.table.target, share).side
        kept, held = (replace(self, batches=[*side(each, self.batches)]) for each in (False, True))
        return kept, held

    def block(self) -> Block:
        """The rows as the model's numbers."""
        family = self.fitted.model.settings.family
        return join([self.fitted.table.block(part, family) for part in self.batches])

    def scores(self, models: list[Model], fitted_on: bool) -> list[Scores]:
        """Score other models of the same columns.

        Rows that the table was `fitted_on` hold nothing unseen, so they are encoded only once.
        """
        if fitted_on:
            block, judge = self.block(), self.fitted.table.judge
            return [judge(model).training_sums(model, block).scores() for model in models]
        found = (replace(self.fitted, model=model).sums(self.batches)[0] for model in models)
        return [sums.scores() for sums in found if sums]
