"""Run benchmark rows, each in a process of its own. With no rows, list them."""

import argparse
import os
import pkgutil
import re
import subprocess
import sys
import warnings
from importlib import import_module

from benchmarks import cases, harness


def main() -> int:
    for module in pkgutil.iter_modules(cases.__path__):
        import_module(f"benchmarks.cases.{module.name}")
    known = sorted(harness.CASES, key=lambda row: (int(re.match(r"\d*", row)[0] or 99), row))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", help="rows to run, or 'all'")
    parser.add_argument("--here", action="store_true", help="run them in this process")
    parser.add_argument("--alone", action="store_true", help="time our side only")
    parser.add_argument(
        "--scale", type=float, default=1, help="multiply each table's cells, e.g. by 0.67 or 2"
    )
    options = parser.parse_args()
    rows = known if options.rows == ["all"] else options.rows
    if unknown := set(rows) - set(known):
        parser.error(f"no such rows: {', '.join(sorted(unknown))}")
    if not rows:
        print(*(f"{row:>3} {harness.CASES[row].title}" for row in known), sep="\n")
    if options.here:
        warnings.simplefilter("ignore")
        harness.SCALE.set(options.scale)
        return int(sum(not harness.run(row, options.alone) for row in rows) > 0)
    # Two of these pin OpenBLAS to kernels for an older processor, which slows the peers.
    # The third would have a checkout, unlike the installed peers, parse its source at each start.
    pins = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
    environment = {name: value for name, value in os.environ.items() if name not in pins}
    command = [sys.executable, "-m", "benchmarks", "--here", f"--scale={options.scale}"]
    command += ["--alone"] * options.alone
    return max((subprocess.call([*command, row], env=environment) for row in rows), default=0)


sys.exit(main())
