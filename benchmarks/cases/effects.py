"""Absorbed effects, from a frame to standard errors, beside fixest and within."""

from functools import partial

import numpy as np
import polars as pl

import steepest
from benchmarks import r
from benchmarks.harness import Race, Timed, case, scaled, timed

SLOPES = [f"x{j}" for j in range(10)]
EFFECTS = ["worker", "year", "firm"]


def panel(n, thin=False):
    """Workers over ten years, in firms that are drawn at random or else come in turn."""
    rng, row = np.random.default_rng(0), np.arange(n)
    firms = round(n / 230)
    ids = {"worker": row // 10, "year": row % 10}
    ids["firm"] = row % firms if thin else rng.integers(firms, size=n)
    effect = sum(rng.standard_normal(codes.max() + 1)[codes] for codes in ids.values())
    X = rng.standard_normal((len(SLOPES), n)) + effect / 2
    score = np.linspace(-1, 1, len(SLOPES)) @ X + effect
    targets = {"y": score + rng.standard_normal(n), "count": rng.poisson(np.exp(score / 4))}
    return pl.DataFrame(dict(zip(SLOPES, X, strict=True)) | ids | targets)


def beside_fixest(call, target, thin=False, **options):
    frame = panel(*scaled(1_000_000), thin)
    formula = f"{target} ~ {' + '.join(SLOPES)} | {' + '.join(EFFECTS)}"
    errors = f"cluster = ~{options['cluster']}" if "cluster" in options else 'vcov = "iid"'
    options = {"use": SLOPES, "absorb": EFFECTS, "holdout": 0} | options

    def first_slope(result):
        if not isinstance(result, np.ndarray):
            result = result.summary().to_frame().filter(term="x0").row(0)[1:3]
        return f"slope {result[0]:.9f}, standard error {result[1]:.9f}"

    with r.session("fixest") as R:
        R.put(**frame.to_dict())
        R.run(f"setFixest_nthreads(2); panel <- data.frame({', '.join(frame.columns)})")
        R.run("".join(f"panel${name} <- as.integer({name}); " for name in EFFECTS))
        fit = f"{call}({formula}, panel, {errors}, notes = FALSE)"
        peers = {"fixest": R.peer(fit, "coeftable(fit)[1, 1:2]")}
        if thin:  # fixest takes ten times as long.
            peers = {"within, demeaning alone": demeaning(frame)}
        yield Race(partial(steepest.fit, frame, target, **options), peers, first_slope)


def demeaning(frame):
    import within

    design = np.asfortranarray(frame[EFFECTS].to_numpy(), np.uint32)
    columns = frame[[*SLOPES, "y"]].to_numpy()

    def side():
        seconds, found = timed(partial(within.solve_batch, design, columns))
        A, y = found.demeaned[:, :-1], found.demeaned[:, -1]
        return Timed(seconds, np.array([np.linalg.solve(A.T @ A, A.T @ y)[0], np.nan]))

    return side


for row, title, must, side in [
    (31, "", 2, partial(beside_fixest, "feols", "y")),
    (32, ", firms in turn", 2, partial(beside_fixest, "feols", "y", thin=True)),
    (37, ", clustered by firm", 2, partial(beside_fixest, "feols", "y", cluster="firm")),
    ("fepois", ", Poisson", 1, partial(beside_fixest, "fepois", "count", loss="poisson")),
]:
    case(row, f"1M × 10 with effects for 100k workers, 10 years and 4,347 firms{title}", must)(side)
