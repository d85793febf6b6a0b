import base64
import html
import io
import json
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import steepest
from steepest.cli import run

NAMES = ["<script>a()</script>", "$x$ & \\frac", "面積"]

# Opens the report in frames of two widths, and writes what it measures into its own page.
PROBE = """<body><script>
onload = () => document.body.textContent = JSON.stringify(Array.from(frames, frame => {
  const page = frame.document, top = tag => page.querySelector(tag).getBoundingClientRect().top;
  return {
    overflow: page.documentElement.scrollWidth - frame.innerWidth,
    images: Array.from(page.images, image => image.naturalWidth),
    order: [top(".verdict"), top("figure")],
    scripts: page.scripts.length,
    fetched: frame.performance.getEntriesByType("resource").length,
    text: page.body.innerText,
  };
}));
</script>
<iframe src="out.html" width="1200"></iframe><iframe src="out.html" width="360"></iframe>"""


@pytest.fixture
def table(tmp_path, monkeypatch, flats):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame(flats[0], NAMES).with_columns(y=flats[1]).write_csv("in.csv")
    return tmp_path


def figures(path):
    """Each figure's title, and the texts in it."""
    found = re.findall(r'alt="(.*?)" src=".*?base64,(.*?)"', path.read_text("utf-8"))
    return {
        title: set(ElementTree.fromstring(base64.b64decode(data)).itertext())
        for title, data in found
    }


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
@pytest.mark.parametrize("command", [["fit"], ["diagnose", "--max-epochs", "10"]])
def test_a_browser_shows_the_report_wide_and_narrow(table, command):
    assert run([*command, "in.csv", "-t", "y", "--report", "out.html"]) == 0
    (table / "probe.html").write_text(PROBE)
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    )
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    browser = ["chromium", *flags.split(), f"--user-data-dir={table / 'profile'}"]
    address = (table / "probe.html").as_uri()
    dom = subprocess.run([*browser, address], capture_output=True, check=True, timeout=120).stdout
    wide, narrow = json.loads(html.unescape(re.search("<body>(.*)</body>", dom.decode())[1]))
    for seen in (wide, narrow):
        assert seen["overflow"] <= 0
        assert len(seen["images"]) >= 3
        assert all(seen["images"])
        assert seen["order"][0] < seen["order"][1]
        assert (seen["scripts"], seen["fetched"]) == (0, 0)
        assert all(text in seen["text"] for text in [*NAMES, "0.909468"])


def test_a_run_that_fell_short_is_reported_as_such(table):
    descent = ["--learning-rate", "0.001", "--max-epochs", "20"]
    assert run(["fit", "in.csv", "-t", "y", *descent, "--report", "out.html"]) == 1
    page, found = (table / "out.html").read_text("utf-8"), figures(table / "out.html")
    assert page.index("Not converged") < page.index("is too small") < page.index("<figure>")
    assert list(found) == ["Effects", "Predicted against actual", "Residuals", "Loss", "Gradient"]
    assert set(NAMES) < found["Effects"]


def test_classes_get_their_own_figures(table, flats):
    labels = np.where(flats[0][:, 0] > 100, "<big>", "$mall$")
    pl.DataFrame(flats[0][:, :2]).with_columns(y=labels).write_csv("in.csv")
    arguments = ["in.csv", "-t", "y", "--method", "perceptron", "--test", "in.csv"]
    assert run(["fit", *arguments, "--report", "out.html"]) == 0
    found = figures(table / "out.html")
    assert list(found) == ["Effects", "Decision boundary", "Confusion", "Mistakes"]
    counts = {str(np.sum(labels == label)) for label in set(labels)}
    assert {"<big>", "$mall$", *counts} < found["Confusion"]


def test_long_labels_leave_room_for_the_figures(table, flats):
    labels = [f"{'W' * 60} {number % 7}" for number in range(480)]
    pl.DataFrame(flats[0][:, :2]).with_columns(y=pl.Series(labels)).write_csv("in.csv")
    assert run(["fit", "in.csv", "-t", "y", "--report", "out.html"]) == 0  # and does not warn
    assert sum("…" in text for text in figures(table / "out.html")["Decision boundary"]) == 7


def test_rows_from_a_pipe_get_a_report_that_says_what_it_lacks(table, monkeypatch):
    with open("in.csv", "rb") as file:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(file))
        assert run(["fit", "-", "-t", "y", "--l2", "cv", "--report", "out.html"]) == 0
    assert list(figures(table / "out.html")) == ["Effects", "Penalty path", "Cross-validation"]
    assert "cannot be read twice" in (table / "out.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fit", "--report", "./in.csv"], "--report ./in.csv would overwrite an input"),
        (["diagnose", "--report", "in.csv"], "would overwrite an input"),
        (["fit", "--report", "same", "-o", "./same"], "both name"),
        (["fit", "--report", "nowhere/out.html"], "--report takes a file in a folder that exists"),
    ],
)
def test_a_report_never_takes_the_place_of_another_file(table, capsys, arguments, cause):
    before = (table / "in.csv").read_bytes()
    assert run([*arguments, "in.csv", "-t", "y"]) == 2
    assert cause in capsys.readouterr().err
    assert {path.name: path.read_bytes() for path in table.iterdir()} == {"in.csv": before}


def test_a_failed_report_loses_neither_the_model_nor_the_last_report(table, monkeypatch):
    def fail(*_):
        raise OSError("no room")

    (table / "out.html").write_text("old")
    monkeypatch.setattr("steepest.plots.report.fit_report", fail)
    assert run(["fit", "in.csv", "-t", "y", "-o", "model.json", "--report", "out.html"]) == 2
    assert steepest.load("model.json").intercept_ == pytest.approx(4.062702820)
    assert (table / "out.html").read_text() == "old"
