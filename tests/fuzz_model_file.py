"""Damage saved models at random, then open and use them. Only a result or a clear error may come.

The tests run a few hundred cases. For more: python tests/fuzz_model_file.py FIRST_SEED COUNT
"""

import copy
import io
import json
import random
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import numpy as np

import steepest
from steepest import cli

MODELS = sorted((Path(__file__).parent / "fixtures").glob("format-*/*.json"))
ODD = [None, True, 0, -1, 1, 2, 3, 0.0, -1.0, 0.5, 1e308, -1e308, 1e-320, 2**63, 10**400, "", "nan"]
ODD += ["inf", "x", "\x1b[2J", [], [[]], {}, [0], [1.0, 2.0], [[1.0]], [None], ["a", 1], "object"]
ODD += ["auto", "cv", "balanced", "huber", "logistic", "perceptron", "direct", "descent", "gram"]
ODD += ["triangle", "str999999999", "datetime64[D]", "float16", "bool", "bytes", "date", "sparse"]
TABLE = "a,b,side,price,sign\n1,2,north,2,low\n2,-1,south,12.5,high\n0,1,east,1.5,low\n"
X = np.array([[1.0, 2], [2, -1], [0, 1]])


def damaged(seed, models):
    """The text of a saved model with a few of its values or bytes changed."""
    rng = random.Random(seed)
    text = rng.choice(models).read_bytes()
    if rng.random() < 0.1:
        at = rng.randrange(len(text))
        return text[:at] + rng.randbytes(rng.randrange(3)) + text[at + rng.choice([0, 1, 10**6]) :]
    document, other = json.loads(text), json.loads(rng.choice(models).read_bytes())
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        parent, key = document, rng.choice([key for key, value in document.items() if value])
        while isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.93:
            parent = parent[key]
            key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        value, way = parent[key], rng.random()
        if way < 0.1:
            del parent[key]
        elif way < 0.2:
            key = rng.choice(list(other))
            document[key] = copy.deepcopy(other[key])
        elif way < 0.35 and isinstance(value, list):
            parent[key] = rng.choice([value * 2, value[:-1], value[::-1], [value]])
        elif way < 0.8 and isinstance(value, float):
            parent[key] = value * rng.choice([-1, 0, 1e-300, 1e-150, 1e150, 1e300, 3])
        else:
            parent[key] = copy.deepcopy(rng.choice(ODD))
    return json.dumps(document).encode()


def uses(model, path, learn):
    """All that a user might do with a model that has opened."""
    table, copied = path.with_name("table.csv"), path.with_name("copy.json")
    table.write_text(TABLE)
    rows = X if hasattr(model, "get_params") else table
    y = (
        np.resize(labels, 3)
        if (labels := getattr(model, "classes_", None)) is not None
        else X[:, 0]
    )
    calls = {"predict": [rows], "predict_proba": [rows], "predict_interval": [rows], "summary": []}
    calls |= {"test": ["a"], "to_sql": [], "save": [copied], "__repr__": []}
    if learn:
        calls |= {"predict_one": [X[0]], "predict_proba_one": [X[0]], "learn_one": [X[0], y[0]]}
        calls |= {"partial_fit": [X, y]}
    for name in ("report_", "rank_", "coef_se_", "drift_", "path_", "history_"):
        yield lambda name=name: repr(getattr(model, name, None))
    for name, arguments in calls.items():
        if hasattr(model, name):
            yield lambda name=name, arguments=arguments: getattr(model, name)(*arguments)
    yield lambda: cli.run(["show", str(path)])
    yield lambda: cli.run(["show", "--json", str(path)])
    yield lambda: cli.run(["score", str(path), str(table)])
    if learn:
        yield lambda: cli.run(["learn", str(table), "--resume", str(path), "-o", str(copied)])


def try_seed(seed, folder, models=MODELS, learn=True):
    """Return whether the file opened. Anything but a `ValueError` is a finding, and escapes."""
    path = folder / "model.json"
    path.write_bytes(damaged(seed, models))
    with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
        try:
            model = steepest.load(path)
        except ValueError:
            return False
        for use in uses(model, path, learn):
            with suppress(ValueError), redirect_stdout(io.StringIO()):
                use()
    return True


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as name:
        for seed in range(first, first + count):
            signal.alarm(60)  # Room for compiling a kernel; the default action ends the process.
            try:
                outcomes["opened" if try_seed(seed, Path(name)) else "refused"] += 1
            except BaseException as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                finding = f"{type(error).__name__} at {place.filename}:{place.lineno}"
                outcomes[finding] += 1
                if outcomes[finding] == 1:
                    print(f"seed {seed}: {finding}: {error}", flush=True)
    print(dict(outcomes))
