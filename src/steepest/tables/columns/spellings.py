"""Levels that differ only in case, width, leading zeros or a final stop, such as Lyon and LYON."""

from collections.abc import Mapping

import polars as pl

from steepest.tables import names
from steepest.tables.columns.levels import FEW, TEXTS_AT_ONCE
from steepest.tables.columns.survey import Tally

# A spelling is rare if the usual one is this many times as frequent ...
RARER = 5
# ... and it has fewer rows than this, or less than this share of the usual one's.
RARE_ROWS, RARE_SHARE = 10, 0.05


def rough(levels: pl.Series) -> pl.Series:
    """Return a hash of each level that all its spellings share, as may a few others."""
    plain = pl.first().str.normalize("NFKC").str.to_uppercase().str.strip_chars_end(".")
    parts = levels.to_frame().iter_slices(TEXTS_AT_ONCE)
    return pl.concat(
        part.select(plain.str.strip_chars_start("0").hash()) for part in parts
    ).to_series()


def alike(tally: Tally) -> list[dict[str, float]]:
    """Return each group of spellings with their weights, the most frequent first."""
    if tally.counts is None or (levels := tally.counts.frame)["level"].dtype != pl.String:
        return []
    if levels.height > FEW:
        levels = levels.filter(rough(levels["level"]).is_duplicated())
    groups: dict[str, dict[str, float]] = {}
    for level, weight in sorted(levels.iter_rows()):
        groups.setdefault(names.gist(level), {})[level] = weight
    ranked = (sorted(group.items(), key=lambda item: -item[1]) for group in groups.values())
    return [dict(group) for group in ranked if len(group) > 1]


def joins(groups: list[dict[str, float]]) -> dict[str, str]:
    """Return the usual spelling of each rare one.

    There are none where two spellings are common, as are the genotypes AA and Aa: case matters
    in such a column.
    """
    found = {}
    for group in groups:
        (usual, most), *others = group.items()
        for level, weight in others:
            if weight >= max(RARE_ROWS, RARE_SHARE * most):
                return {}
            if RARER * weight <= most:
                found[level] = usual
    return found


def joined(usual: Mapping[str, str], levels: pl.Series) -> pl.Series:
    """Return the levels with each rare spelling replaced."""
    return levels.cast(pl.String).replace(usual)
