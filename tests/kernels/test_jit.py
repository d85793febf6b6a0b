"""When kernels are compiled, and that they run without the compiler."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from steepest.kernels import draws, products
from steepest.kernels.cache import reachable_source

FILES = {
    "callee": "from steepest.kernels.jit import helper\n@helper\ndef twice(x):\n    return 2 * x\n",
    "unrelated": "",
    "rule": "from typing import NamedTuple\nclass Rule(NamedTuple):\n    a: float\n    added = 1\n",
    "caller": """
from steepest.kernels.jit import by_type, kernel
from toy.callee import twice
def added(rule): ...
@by_type(added)
def _added(rule):
    constant = rule.instance_class.added
    return lambda rule: constant
@kernel
def run(rule):
    return twice(rule.a) + added(rule)
""",
}
RUN = """
from toy import caller, rule, unrelated
print(caller.run(rule.Rule(10.0)), "compiled" if caller.run.stats.cache_misses else "loaded")
"""


def start(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE)


def output(process):
    printed = process.communicate(timeout=200)[0]
    assert process.returncode == 0
    return printed.decode().strip()


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    for name, source in FILES.items():
        (tmp_path / "toy" / f"{name}.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return tmp_path


def test_a_kernel_is_compiled_again_only_when_source_that_it_reaches_changes(toy):
    racing = [output(process) for process in (start(RUN), start(RUN))]
    assert "21.0 compiled" in racing
    assert set(racing) <= {"21.0 compiled", "21.0 loaded"}
    for name, old, new, expected in [
        ("unrelated", "", "x = 1", "21.0 loaded"),
        ("callee", "2 * x", "3 * x", "31.0 compiled"),
        ("rule", "added = 1", "added = 5", "35.0 compiled"),
    ]:
        (toy / "toy" / f"{name}.py").write_text(FILES[name].replace(old, new))
        assert output(start(RUN)) == expected


def test_our_kernels_reach_the_losses_only_where_they_use_them():
    assert "class Squared(" in reachable_source(products.__name__)
    assert "class Squared(" not in reachable_source(draws.__name__)


def test_a_damaged_cache_file_is_compiled_anew_and_replaced(toy):
    output(start(RUN))
    for pattern, kept in [("*.nbi", 0), ("*.nbc", 100)]:
        (file,) = toy.rglob(pattern)
        file.write_bytes(file.read_bytes()[:kept])
        assert output(start(RUN)) == "21.0 compiled"
    assert output(start(RUN)) == "21.0 loaded"


def test_every_kind_of_kernel_runs_without_the_compiler():
    code = """
import numpy as np, scipy.sparse
from steepest import GDRegressor, LinearRegressor
X = np.random.default_rng(0).standard_normal((40, 2))
y = X @ [2, -1]
models = [
    GDRegressor().fit(np.asfortranarray(X), y),
    GDRegressor(batch_size=4, tol=1e-3).fit(scipy.sparse.csr_array(X), y),
    GDRegressor(batch_size=1, learning_rate=0.1, tol=1e-3).fit(X, y),
    LinearRegressor(l1=1e-5).fit(X, y),
    GDRegressor().partial_fit(np.tile(X, (5, 1)), np.tile(y, 5)),
]
print([model.coef_.tolist() for model in models])
"""
    slopes = json.loads(output(start(code, NUMBA_DISABLE_JIT="1")))
    np.testing.assert_allclose(slopes, [[2, -1]] * 5, atol=0.02)
