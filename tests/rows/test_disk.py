import tempfile
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix

from steepest.rows.base import MemoryRows
from steepest.rows.block import Block
from steepest.rows.disk import DiskRows, Spool, stored

X = np.random.default_rng(0).normal(size=(20_000, 4))


def blocks(kind=np.asarray):
    """Blocks whose y is the row's number."""
    for start in range(0, len(X), 1000):
        yield Block(kind(X[start : start + 1000]), np.arange(start, start + 1000.0), None, start)


@pytest.mark.parametrize("room", [0, 25, 1000])
def test_a_spool_reads_like_a_list_wherever_it_is(room):
    with Spool(room) as spool:
        for item in "abcde":
            spool.append(item, 10)
            assert spool[0] == "a"
            assert spool.held <= room
        assert ("".join(spool), spool[3], len(spool)) == ("abcde", "d", 5)


def test_rows_go_to_disk_only_beyond_their_room():
    with stored(blocks(), 2 * X.nbytes) as small, stored(blocks(), X.nbytes // 2) as large:
        assert (type(small), type(large)) == (MemoryRows, DiskRows)


@pytest.mark.parametrize("kind", [np.asarray, csr_matrix])
def test_a_pass_over_the_disk_sees_every_row_once(kind):
    with stored(blocks(kind), 200_000) as rows:
        assert (rows.n_rows, rows.n_columns) == X.shape
        assert_allclose(
            rows.total(lambda block: block.X.transposed_times(block.y)), X.T @ np.arange(len(X))
        )
        assert rows.total(lambda block: [block.start == block.y[0]]).count(False) == 0
        assert_array_equal(np.vstack([piece.dense() for piece in rows.pieces(None)]), X)


def test_each_shuffled_piece_comes_from_all_over_the_table():
    with stored(blocks(), 200_000) as rows:
        pieces = [piece.y for piece in rows.pieces(np.random.default_rng(0))]
    assert_array_equal(np.sort(np.concatenate(pieces)), np.arange(len(X)))
    assert len(pieces) > 4
    for piece in pieces:
        assert_allclose(np.histogram(piece, 4, (0, len(X)))[0] / len(piece), 0.25, atol=0.04)


def test_memory_stays_within_the_room():
    room, large = 4_000_000, (Block(np.ones((5000, 10)), np.ones(5000)) for _ in range(60))
    tracemalloc.start()
    try:
        with stored(large, room) as rows:
            assert sum(map(len, rows.pieces(np.random.default_rng(0)))) == 300_000
        assert tracemalloc.get_traced_memory()[1] < 1.25 * room
    finally:
        tracemalloc.stop()


def test_a_full_disk_names_the_folder_and_the_cure(monkeypatch, full_disk):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: full_disk)
    with pytest.raises(OSError, match=r"No space left.*TMPDIR"), Spool(0) as spool:
        spool.append("a", 1)


@pytest.fixture
def full_disk():
    try:
        return open("/dev/full", "r+b")
    except OSError:
        pytest.skip("this system has no device that is always full")


def test_large_arrays_come_back_whole_and_apart():
    large = np.arange(2.0**20 + 3)
    with Spool(0) as spool:
        for item in [(large, "text", -large), (large[:5],)]:
            spool.append(item, 1)
        spool[0][0][:] = 0
        assert_array_equal(spool[1][0], large[:5])
        first, text, second = spool[0]
    assert text == "text"
    assert_array_equal([first, -second], [large, large])
