"""The columns that name each row's cluster, as the numbers that blocks hold."""

from collections.abc import Iterable, Sequence
from functools import partial

import polars as pl

from steepest.tables.columns.review import Rows
from steepest.tables.names import counted
from steepest.types import Array

_NUMBERS = ("\0cluster", "\0second cluster")
"""No table's column has such a name."""


def with_clusters(batches: Rows, names: Sequence[str]) -> Rows:
    """Return the batches with their clusters numbered over the whole table."""
    if len(names) > len(_NUMBERS):
        raise ValueError(f"Errors can be clustered in one or two ways; got {len(names)} columns.")
    ways = {}
    for name in names:
        found, missing = batches.total(partial(_ids, name))
        if missing:
            raise ValueError(
                f"{name!r} is missing in {counted(missing, 'row')}, but each row needs its cluster."
            )
        ways[name] = pl.concat(found).unique().sort()
    return batches.changed(partial(_numbered, ways)) if ways else batches


def cluster_numbers(batch: pl.DataFrame) -> Array | None:
    """Return `Block.cluster` for a batch of `with_clusters`, and None for any other."""
    present = [name for name in _NUMBERS if name in batch.columns]
    return batch.select(present).to_numpy(order="c") if present else None


def _ids(name: str, batches: Iterable[pl.DataFrame]) -> tuple[list[pl.Series], int]:
    found, missing = [], 0
    for batch in batches:
        found.append(batch[name].unique().cast(pl.String))
        missing += batch[name].null_count()
        if sum(map(len, found)) > 4 * len(found[0]):  # Memory follows the clusters, not the rows.
            found = [pl.concat(found).unique()]
    return found, missing


def _numbered(ways: dict[str, pl.Series], batch: pl.DataFrame) -> pl.DataFrame:
    def numbers(name: str) -> pl.Series:
        own = batch[name].unique()
        places = ways[name].search_sorted(own.cast(pl.String))
        return batch[name].replace_strict(own, places, return_dtype=pl.Int64)

    return batch.with_columns(
        numbers(name).alias(n) for name, n in zip(ways, _NUMBERS, strict=False)
    )
