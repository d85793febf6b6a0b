"""Peers written in R. They run in one warm process, which keeps their time."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Timed, Unavailable

# Runs the script that each line of input names, and answers with a line of its own.
_SERVE = """
requests <- file("stdin", "r")
while (length(script <- readLines(requests, 1))) {
    invisible(capture.output(answer <- tryCatch({ source(script); "" }, error = conditionMessage)))
    cat(gsub("\n", " ", answer), "\n")
    flush(stdout())
}
"""


class Session:
    """Code goes to R as text, and numbers go both ways through a file."""

    def __init__(self, process: subprocess.Popen, folder: Path) -> None:
        self._process, self._script, self._numbers = process, folder / "step.R", folder / "numbers"

    def run(self, code: str) -> None:
        self._script.write_text(code)
        print(self._script.name, file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline() or "its process ended"
        if answer.strip():
            raise RuntimeError(f"R failed: {answer.strip()}")

    def put(self, **arrays: Any) -> None:
        """Give R each vector or matrix under its name, as doubles."""
        for name, values in arrays.items():
            values = np.asarray(values, np.float64)
            values.ravel("F").tofile(self._numbers)
            self.run(f'{name} <- readBin("{self._numbers.name}", "double", {values.size})')
            if values.ndim > 1:
                self.run(f"dim({name}) <- c{values.shape}")

    def get(self, expression: str) -> np.ndarray:
        """The numbers that an expression gives, as a vector."""
        self.run(f'writeBin(as.double({expression}), "{self._numbers.name}")')
        return np.fromfile(self._numbers)

    def peer(
        self,
        call: str,
        result: str = "coef(fit)",
        convert: Callable[[np.ndarray], Any] = np.asarray,
    ) -> Callable[[], Timed]:
        """Times `fit <- call`. The numbers of `result` are fetched and converted off the clock."""

        def side() -> Timed:
            self.run(f"gc(); began <- Sys.time(); fit <- {call}; ended <- Sys.time()")
            seconds = self.get('difftime(ended, began, units = "secs")')[0]
            return Timed(float(seconds), convert(self.get(result)))

        return side


@contextmanager
def session(*packages: str) -> Iterator[Session]:
    """R with these packages attached. Where either is missing, the row is skipped."""
    if not shutil.which("Rscript"):
        raise Unavailable("Rscript is not on the PATH")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "serve.R").write_text(_SERVE)
        with subprocess.Popen(["Rscript", "serve.R"], cwd=folder, **pipes) as process:
            r = Session(process, Path(folder))
            for package in packages:
                if not r.get(f"suppressWarnings(require({package}, quietly = TRUE))")[0]:
                    raise Unavailable(f"R lacks the package {package}")
            yield r
