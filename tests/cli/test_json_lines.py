"""JSON Lines in and out of the commands."""

import json
from pathlib import Path

import pytest

import steepest
from steepest.cli import run

RECORDS = [
    {"id": 2**60 + 1, "x": 4, "town": "=Rye", "tags": ["a"]},
    {"town": "Ely", "x": 0.5, "id": 2},
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.csv").write_text("x,town,y\n0,Ely,1\n1,Ely,3\n2,Ely,5\n0,=Rye,11\n")
    steepest.fit("train.csv", "y", holdout=0).save("model.json")
    Path("in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in RECORDS))


@pytest.mark.parametrize("options", [["--json"], ["-o", "out.jsonl"]])
def test_each_record_gets_an_object_with_what_is_kept(options, capsys):
    assert run(["predict", "model.json", "in.jsonl", "--keep", "id,town", *options]) == 0
    text = capsys.readouterr().out or Path("out.jsonl").read_text()
    assert list(map(json.loads, text.splitlines())) == [
        {"id": 2**60 + 1, "town": "=Rye", "prediction": pytest.approx(19)},
        {"id": 2, "town": "Ely", "prediction": pytest.approx(2)},
    ]


def test_a_kept_list_goes_into_csv_as_its_json(capsys):
    assert run(["predict", "model.json", "in.jsonl", "--keep", "tags"]) == 0
    assert capsys.readouterr().out.splitlines()[1].startswith('"[""a""]",')


@pytest.mark.parametrize(
    ("line", "message"),
    [('{"x": 1}', "no column 'town'"), ('{"x": "big", "town": "Ely"}', "line 1, column 'x'")],
)
def test_a_bad_record_is_named(line, message, capsys):
    Path("in.jsonl").write_text(line)
    assert run(["predict", "model.json", "in.jsonl", "--json"]) == 2
    assert message in capsys.readouterr().err


def test_learn_skips_a_bad_line_and_takes_the_others(capsys):
    lines = [json.dumps({"x": k % 7, "y": 2 * (k % 7) + k % 3}) for k in range(40)]
    Path("in.jsonl").write_text("\n".join([*lines[:5], "{broken", *lines[5:]]))
    assert run(["learn", "in.jsonl", "--target", "y", "-o", "new.json", "--json"]) == 0
    out, err = capsys.readouterr()
    assert (json.loads(out)["learned"], json.loads(out)["skipped"]) == (40, 1)
    assert "line 6 is not one JSON object" in err
