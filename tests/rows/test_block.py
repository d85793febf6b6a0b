"""What goes with each row stays with it, wherever the rows go."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from steepest.rows.block import Block, join
from steepest.rows.disk import stored

NUMBERS = np.arange(900.0)
IDS = np.column_stack([NUMBERS // 100, NUMBERS % 7]).astype(int)


def assert_values_follow_their_rows(block):
    number = block.dense()[:, 0]
    assert_array_equal([block.y, block.weight, block.offset], [number, number + 1, -number])
    assert_array_equal(block.cluster, IDS[number.astype(int)])


@pytest.mark.parametrize("room", [10**4, 10**8])
def test_values_follow_their_rows_in_memory_and_on_disk(room):
    whole = Block(NUMBERS[:, None], NUMBERS, NUMBERS + 1, offset=-NUMBERS, cluster=IDS)
    with stored(whole.split(9), room) as rows:
        for piece in [*rows.pieces(np.random.default_rng(0)), *rows.sample(50).pieces(None)]:
            assert_values_follow_their_rows(piece.with_columns([0]).reweighted(np.ones(len(piece))))


def test_clusters_are_numbered_alike_in_all_partitions():
    da = pytest.importorskip("dask.array")
    from steepest.rows.cluster.inputs import rows_of

    X, ids = da.from_array(NUMBERS[:, None], 200), da.from_array((10 + IDS).astype(str), 350)
    rows, _ = rows_of(X, NUMBERS, NUMBERS + 1, False, -NUMBERS, ids)
    assert_values_follow_their_rows(join(rows.total(lambda block: [block])))
