"""A column of levels in a typed batch, kept so that no work on it goes through each row's text.

It is an Enum of the batch's own levels, or whole numbers, or text if nearly every cell differs.
Cast to text, each gives the levels.
"""

import re

import numpy as np
import polars as pl

from steepest.tables.formats.sheet import BLANKS, MISSING
from steepest.types import Array

# Whole numbers or a dictionary's codes index an array if they span no more than this.
MOST_SPAN = 2**22
SPARSEST = 16  # and no more than this many for each row
TEXTS_AT_ONCE = 2**18  # Polars takes some 150 bytes for each that it groups or respells
FEW = 500  # levels take Python less time to look at than a call into Polars takes to start
_PLAIN = re.compile(r"(?!(?i:true|false)$|.*\.0+$)[!-~]+( [!-~]+)*|true|false")


def as_levels(cells: pl.Series) -> pl.Series:
    """Spell alike what programs write differently: spaces, accents, TRUE and true, 7.0 and 7."""
    if cells.dtype in (pl.Int128, pl.UInt128, pl.Decimal):  # which NumPy lacks
        cells = cells.cast(pl.String)
    elif cells.dtype.is_integer():
        return cells
    spellings, codes = factorized(cells)
    few = len(spellings) <= FEW
    if few and all(map(_is_plain, spellings.to_list())):
        levels = spellings
    else:
        level = pl.first().str.strip_chars(BLANKS).replace(list(MISSING), None)
        level = level.str.normalize("NFC").str.replace_all(r"\s+", " ")
        level = level.str.replace(r"^(-?\d+)\.0+$", "$1")
        level = level.str.replace(r"(?i)^true$", "true").str.replace(r"(?i)^false$", "false")
        levels = spellings.alias("").to_frame().select(level).to_series()
    if cells.dtype == pl.Enum and levels.equals(spellings):
        return cells
    if 2 * len(levels) <= len(codes):
        levels = levels.cast(pl.Enum(levels.drop_nulls().unique(maintain_order=True)))
    return levels.gather(codes)


def factorized(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return the distinct cells as text, and each row's place among them; null for a gap."""
    if isinstance(cells.dtype, pl.Enum):
        return cells.dtype.categories, cells.to_physical()
    if cells.dtype == pl.String:
        distinct = cells.drop_nulls().unique(maintain_order=True)
        return distinct, cells.cast(pl.Enum(distinct)).to_physical()
    if cells.dtype == pl.Boolean:
        return pl.Series(["false", "true"]), cells.cast(pl.UInt8)
    keys = cells.to_physical()
    found, inverse = _unique(keys.drop_nulls().to_numpy())
    places = keys.is_not_null().arg_true() if keys.has_nulls() else None
    codes = pl.Series(inverse)
    if places is not None:
        codes = codes.clear(len(cells)).scatter(places, codes)
    return cells.drop_nulls().gather(found).cast(pl.String), codes


def weights_of(values: pl.Series, weights: Array | None) -> tuple[pl.Series, Array]:
    """Return the levels of values that have no gaps, and their weights. Some may be 0."""
    if isinstance(values.dtype, pl.Enum):
        levels, codes = values.dtype.categories, values.to_physical().to_numpy()
        return levels, np.bincount(codes, weights, len(levels))
    if values.dtype.is_integer() and len(keys := values.to_numpy()):
        least, greatest = int(keys.min()), int(keys.max())
        if greatest - least <= min(MOST_SPAN, SPARSEST * len(keys)) and greatest < 2**63:
            sums = np.bincount(np.subtract(keys, least, dtype=np.int64, casting="unsafe"), weights)
            present = np.flatnonzero(sums)
            return pl.Series(least + present), sums[present]
    if values.dtype == pl.Float64 and weights is None:
        distinct, counts = np.unique(values.to_numpy(), return_counts=True)
        return pl.Series(distinct), counts
    each = np.ones(len(values)) if weights is None else weights
    totals = pl.DataFrame({"level": values, "weight": each}).group_by("level", maintain_order=True)
    levels, summed = totals.sum()
    # Text points into the buffers of its whole batch, and would keep them alive. This copies it.
    return levels + "" if levels.dtype == pl.String else levels, summed.to_numpy()


def looked_up(table: Array, codes: pl.Series) -> Array:
    """Return the entry of `table` for each code, and its last for a null."""
    return table.take(
        (codes.cast(pl.Int64).fill_null(-1) if codes.has_nulls() else codes).to_numpy()
    )


def _unique(keys: Array) -> tuple[Array, Array]:
    """Return a row for each distinct key, and each row's place among those."""
    if (
        not len(keys)
        or keys.dtype.kind not in "iu"
        or int(keys.max()) - int(keys.min()) > MOST_SPAN
    ):
        _, found, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return found, inverse
    offsets = np.subtract(keys, keys.min(), dtype=np.intp, casting="unsafe")
    rows = np.full(offsets.max() + 1, -1, np.int32)
    rows[offsets] = np.arange(len(keys), dtype=np.int32)
    present = rows >= 0
    return rows[present], (np.cumsum(present, dtype=np.int32) - 1).take(offsets)


def _is_plain(word: str) -> bool:
    """Whether a word is surely a level as it stands."""
    return bool(_PLAIN.fullmatch(word)) and word not in MISSING
