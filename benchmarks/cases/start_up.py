"""Whole processes that do next to nothing."""

import subprocess
import sys
from functools import partial

from benchmarks.harness import Race, case


def start_up(*arguments):
    python = partial(subprocess.run, check=True, capture_output=True)
    numpy = partial(python, [sys.executable, "-c", "import numpy"])
    yield Race(partial(python, [sys.executable, *arguments]), {"import numpy": numpy}, rounds=15)


case("import", "import steepest", 0.5)(partial(start_up, "-c", "import steepest"))
case("help", "steepest --help", 0.5)(partial(start_up, "-m", "steepest", "--help"))
