"""Each example runs, tells its story and saves its pictures."""

import runpy
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

EXAMPLES = Path(__file__).parent.parent / "examples"
STORIES = {
    "batch_sizes": ["batch: within 0.1%", "SGD: within 0.1%"],
    "drifting_stream": ["drifted", "'temperature'"],
    "early_stopping": ["to the end", "stopped by validation"],
    "narrow_valley": ["plain", "momentum"],
    "perceptron": ["accuracy 1.0"],
    "rate_cliff": ["max_stable_rate=0.940", "57, 57, 57"],
    "scaling": [", 2 epochs", "111,625.8, 140,538 epochs"],
}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_example(script, tmp_path, monkeypatch, capsys):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    pyplot.close("all")
    printed = capsys.readouterr().out
    assert all(words in printed for words in STORIES[script.stem]), printed
    assert (tmp_path / f"{script.stem}.png").exists()
