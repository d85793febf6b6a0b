"""Damaged files end in a model or in a ValueError. STEEPEST_FUZZ sets the number of cases."""

import json
import os
import random
import traceback
import warnings
from contextlib import contextmanager

import pytest

import steepest

CASES = int(os.environ.get("STEEPEST_FUZZ", 150))
PACKAGE = os.path.dirname(steepest.__file__)
SCRAPS = [
    *(bytes([byte]) for byte in b" \t\r\n\0\"',;|:#-+.eE%$()/\\\xff\xc3"),
    *b"nan inf -inf 1e308 -1e308 1e-320 1e999 NA ? 0 1 -0 true qid:1 0:1 49999999:1 Total".split(),
    *b'"" \r\n\r\n 99999999999999999999 1,234 1.234 2024-02-30 9999-12-31 1/2/03 12:30 ^a$ *'.split(
        b" "
    ),
    *(word.encode() for word in ["\ufeff", "\xa0", "\u2028", "\x85", "５", "−", "€", "\x1b[2J"]),
]


def table(rng):
    rows = [["id", "size", "kind", "day", "share", "y"]]
    for i in range(rng.choice([2, 6, 30, 90])):
        day = f"2024-01-{rng.randint(10, 28)}"
        y = rng.choice(["no", "yes"]) if rng.kind else rng.randint(0, 50)
        rows.append([i, round(rng.gauss(0, 9), 2), rng.choice("abc"), day, f"{i % 7}%", y])
    separator = rng.choice(",;\t ")
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def libsvm(rng):
    def row():
        indexes = sorted(rng.sample(range(1, 9), rng.randint(0, 4)))
        y = rng.choice([-1, 1]) if rng.kind else rng.randint(0, 50)
        return " ".join([str(y), *(f"{j}:{rng.random():.2f}" for j in indexes)])

    return "".join(row() + "\n" for _ in range(rng.choice([2, 6, 30, 90])))


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randrange(rng.choice([30, len(data) + 1, len(data) + 1]))
        end = start + rng.choice([0, 0, 1, 2, 5, 30, 1000])
        scrap = rng.choice([b"", 2 * data[start:end], *rng.sample(SCRAPS, 6)])
        if rng.random() < 0.3 and start < len(data):  # the same slip all through the file
            data = data.replace(data[start : start + rng.choice([1, 2, 4])], scrap[:30])
        else:
            data[start:end] = scrap
    return bytes(data)


@contextmanager
def refusals_allowed():
    """Lets pass only a ValueError that the package itself has worded."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except ValueError as error:
        origin = traceback.extract_tb(error.__traceback__)[-1]
        if not (origin.filename.startswith(PACKAGE) and origin.line.startswith("raise")):
            raise


def survives(train, new, path):
    with refusals_allowed():
        path.write_bytes(train)
        steepest.fit(path, "last").save(path.with_suffix(".json"))
        model = steepest.load(path.with_suffix(".json"))
        json.dumps(model.as_dict(), allow_nan=False)
        path.write_bytes(new)
        model.predict(path)
        model.score(path)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("make", [table, libsvm])
def test_random_damage_gives_a_result_or_a_clear_error(make, tmp_path):
    for seed in range(CASES):
        rng = random.Random(seed)
        rng.kind = seed % 4 == 0
        clean = make(rng).encode()
        train, new = damaged(clean, rng) if seed % 3 else clean, damaged(clean, rng)
        try:
            survives(train, new, tmp_path / "rows")
        except BaseException as error:
            error.add_note(f"Seed {seed}: fitted on {train!r}, applied to {new!r}")
            raise


@pytest.mark.parametrize(
    "content",
    [
        pytest.param("^a$,*,^y$\n1,p,2\n2,q,5\n4,p,6\n", id="names that look like patterns"),
        pytest.param('^a$,*,y\n1, "p",2\n2, "q",5\n4, "p",6\n', id="the same, parsed carefully"),
        pytest.param("x,y\n,1\n1e308,2\n1.1e308,4\n", id="a mean that overflows"),
        pytest.param("x,y\n" + "1,1e19\n2,2e19\n" * 3, id="labels beyond 64 bits"),
    ],
)
def test_what_once_crashed_does_not(content, tmp_path):
    survives(content.encode(), content.encode(), tmp_path / "rows")
