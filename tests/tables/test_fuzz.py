"""Damaged files end in a model or in a ValueError. STEEPEST_FUZZ sets the number of cases."""

import json
import os
import random
import warnings

import pytest

import steepest

CASES = int(os.environ.get("STEEPEST_FUZZ", 150))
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


def survives(train, new, path):
    path.write_bytes(train)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            model = steepest.fit(path, "last")
            json.dumps(model.as_dict(), allow_nan=False)
        except ValueError as error:
            assert type(error) is ValueError
            assert "JSON" not in str(error)
            return
        model.save(path.with_suffix(".json"))
        model = steepest.load(path.with_suffix(".json"))
        path.write_bytes(new)
        try:
            model.predict(path)
            model.score(path)
        except ValueError as error:
            assert type(error) is ValueError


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
