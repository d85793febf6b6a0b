"""BLAS is held to one thread while anything is fitted, and belongs to the user otherwise."""

from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_info, threadpool_limits

from steepest.rows.threads import ordered_total, serial_blas


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def during_a_pass():
    return set(ordered_total(lambda _: list(blas_threads()), range(4)))


def under_a_limit():
    with threadpool_limits(3):
        return blas_threads()


def test_a_pass_in_one_thread_leaves_the_limit_to_the_next():
    before = blas_threads()
    with ThreadPoolExecutor(1) as other:
        assert during_a_pass() == {1}
        assert other.submit(during_a_pass).result() == {1}
        assert under_a_limit() == other.submit(under_a_limit).result() == {3}
    assert blas_threads() == before


def test_the_last_of_two_overlapping_fits_restores_the_limit():
    before = blas_threads()
    with ThreadPoolExecutor(1) as other:
        with serial_blas:
            other.submit(serial_blas.__enter__).result()
        assert blas_threads() == {1}
        other.submit(serial_blas.__exit__).result()
        assert blas_threads() == before
        assert under_a_limit() == {3}
