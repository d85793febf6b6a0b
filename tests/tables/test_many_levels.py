"""Very many levels are looked up without a dictionary of them all, and count against the budget."""

import numpy as np
import polars as pl
import pytest

import steepest
from steepest.rows import disk
from steepest.tables.columns import survey
from steepest.tables.terms import levels


def test_own_pooled_respelled_missing_and_unseen_levels_get_their_effects(monkeypatch):
    monkeypatch.setattr(levels, "MOST_IN_A_DICT", 2)
    towns, y = ["Ely"] * 150 + ["Rye"] * 100 + [None] * 48 + ["a", "b"], [1] * 150 + [3] * 100
    y += [5] * 48 + [7, 9]
    model = steepest.fit(pl.DataFrame({"town": towns, "y": y}), "y", holdout=0)
    with pytest.warns(UserWarning, match="Unseen levels.* in 1 row"):
        found = model.predict(pl.DataFrame({"town": ["Rye", "b", "ELY", None, "Hull"]}))
    assert found == pytest.approx([3, 8, 1, 5, np.mean(y)])


@pytest.mark.parametrize(("count", "spills"), [(10, False), (1000, True)])
def test_rows_make_room_for_their_levels(count, spills, monkeypatch):
    spilled = []
    monkeypatch.setattr(survey, "BRIEF_BYTES", 1000)
    monkeypatch.setattr(disk.Spool, "_spill", lambda spool: spilled.append(spool))
    rows = np.arange(3000)
    table = pl.DataFrame({"g": [f"g{k}" for k in rows % count], "x": rows % 7, "y": rows % 11})
    steepest.fit(table, "y", holdout=0, memory="5MB")  # 300 kB for typed rows, which take 100
    assert bool(spilled) == spills


@pytest.mark.usefixtures("small_batches")
def test_levels_are_counted_in_lots(monkeypatch):
    monkeypatch.setattr(survey, "TEXTS_AT_ONCE", 16)
    codes = np.random.default_rng(0).integers(0, 50, 3000)
    table = pl.DataFrame({"g": [f"g{k}" for k in codes], "y": codes})
    model = steepest.fit(table, "y", holdout=0)
    assert model.predict(table) == pytest.approx(codes)
    assert model.intercept_ == pytest.approx(np.bincount(codes).argmax())
