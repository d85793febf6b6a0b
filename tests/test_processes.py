"""Threads, forks, signals and the kernel cache."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from oracle import table
from sklearn.base import clone, is_classifier
from threadpoolctl import threadpool_info, threadpool_limits

from steepest import GDClassifier, GDRegressor, LinearClassifier, LinearRegressor

MODELS = [LinearRegressor(), GDRegressor(batch_size=8), LinearClassifier(), GDClassifier()]
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def python(code, **environment):
    command, pipe = [sys.executable, "-c", code], subprocess.PIPE
    return subprocess.Popen(command, env=os.environ | environment, stdout=pipe, text=True)


def output(process):
    printed = process.communicate(timeout=200)[0]
    assert process.returncode == 0
    return printed.split()


@pytest.fixture(scope="module")
def bits_of():
    X, y = table(60_000, 40)  # Enough for eight blocks.

    def bits(model):
        return clone(model).fit(X, y > 5 if is_classifier(model) else y).coef_.tobytes()

    return bits


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_bits_do_not_depend_on_the_number_of_threads(bits_of, model):
    found = set()
    for count in (1, 2, 5):
        with threadpool_limits(count):
            found.add(bits_of(model))
    assert len(found) == 1


def test_fits_from_several_threads_give_the_same_bits_and_leave_blas_as_it_was(bits_of):
    expected, before = list(map(bits_of, MODELS)), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(bits_of, 2 * MODELS)) == 2 * expected
    assert threadpool_info() == before


FIT = """
import numpy as np
from steepest.rows.base import MemoryRows
from steepest.fitting import fit_rows
from steepest.settings import Descent
X = np.random.default_rng(0).standard_normal((200_000, 10))
def fit(**settings):
    return fit_rows(MemoryRows.of(X, X[:, 0] + X[::-1, 0]), Descent(**settings))
"""


@posix
def test_a_fit_after_fork():
    code = """
import multiprocessing
def bits():
    return fit().coef.tobytes()
expected = bits()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(bits).get(100) == expected)
"""
    assert output(python(FIT + code)) == ["True"]


@posix
def test_ctrl_c_ends_a_fit_that_would_never_end():
    code = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
fit(learning_rate=0.01, batch_size=1, max_epochs=1)
try:
    print("started", flush=True)
    fit(learning_rate=0.01, batch_size=1, max_epochs=10**9)
except KeyboardInterrupt:
    print(fit().report.converged)
"""
    process = python(FIT + code)
    assert process.stdout.readline() == "started\n"
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    assert output(process) == ["True"]


def test_importing_loads_nothing_heavy():
    loaded = output(python("import sys, steepest; print(*sys.modules)"))
    assert "steepest" in loaded
    assert not {"numpy", "numba", "sklearn", "polars", "matplotlib"} & set(loaded)
