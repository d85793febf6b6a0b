"""Timing two sides, warm and taking turns."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from statistics import median
from typing import Any, NamedTuple

# BLAS threads spin for a moment after their work, and would take a core from the other side.
PAUSE = 0.15
# A peer that takes this many times as long as the quickest, when cold, is not timed again.
FAR_BEHIND = 3
# After this many seconds the turns end, if every ratio is clear of the target by this factor.
ENOUGH_SECONDS, CLEAR = 3.0, 1.25

SCALE = ContextVar("scale", default=1.0)
"""How many times the stated number of cells each table has."""


class Unavailable(Exception):
    """This machine lacks a row's peer or its data, so the row is skipped."""


class Timed(NamedTuple):
    """What a side returns if it keeps its own time."""

    seconds: float
    result: Any


@dataclass(frozen=True)
class Race:
    """Our call and each peer's; the quickest peer counts."""

    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    accuracy: Callable[[Any], str] = lambda result: "-"
    """Judges either side's result by a route that is independent of both."""
    peak_memory: Callable[[], int] | None = None
    """Bytes, where our side's memory is not in this process."""
    calls: int = 1
    """How many calls make one timing, for work too short to time alone."""
    rounds: int = 5


@dataclass(frozen=True)
class Case:
    title: str
    must: float
    """The least acceptable ratio of the peer's time to ours."""
    prepare: Callable[[], AbstractContextManager[Race]]


CASES: dict[str, Case] = {}


def case(row: object, title: str, must: float) -> Callable:
    """Register a generator that sets up, yields one `Race`, and cleans up."""

    def register(prepare: Callable[[], Iterator[Race]]) -> Callable:
        CASES[str(row)] = Case(title, must, contextmanager(prepare))
        return prepare

    return register


def scaled(*sides: int) -> tuple[int, ...]:
    """A shape whose sides all grow alike, until it has `SCALE` times as many cells."""
    return tuple(max(round(side * SCALE.get() ** (1 / len(sides))), 1) for side in sides)


def run(row: str, alone: bool = False) -> bool:
    """Print one row's figures, and return whether it meets its target. `alone` times no peer."""
    chosen, scale = CASES[row], SCALE.get()
    print(f"{row:>3} {chosen.title}{'' if scale == 1 else f', at scale {scale:g}'}", flush=True)
    try:
        with chosen.prepare() as race:
            return _report(race, {} if alone else race.peers, chosen.must)
    except Unavailable as reason:
        print(f"    skipped: {reason}", flush=True)
        return True


def timed(call: Callable[[], Any], calls: int = 1) -> Timed:
    time.sleep(PAUSE)
    start = time.perf_counter()
    for _ in range(calls):
        result = call()
    seconds = (time.perf_counter() - start) / calls
    return result if isinstance(result, Timed) else Timed(seconds, result)


def _report(race: Race, peers: dict[str, Callable[[], Any]], must: float) -> bool:
    first = timed(race.ours)
    cold = {name: timed(peer, race.calls) for name, peer in peers.items()}
    limit = FAR_BEHIND * min((seconds for seconds, _ in cold.values()), default=0)
    ours, theirs, ratios = _turns(race, [name for name in cold if cold[name].seconds < limit], must)
    met = not ratios or median(ratios) >= must
    if ratios:
        print(
            f"    ratio {median(ratios):.2f} (must be {must:.2g}: {'met' if met else 'MISSED'}), "
            f"from {min(ratios):.2f} to {max(ratios):.2f} in {len(ratios)} turns"
        )
    memory = race.peak_memory() if race.peak_memory else _peak(race.ours)
    print(
        f"    ours {_seconds(median(ours))}, {race.accuracy(first.result)}; "
        f"first call {_seconds(first.seconds)}; peak memory {memory / 1e6:.1f} MB"
    )
    seconds = {name: median(theirs.get(name, [cold[name].seconds])) for name in cold}
    for name in sorted(cold, key=seconds.get):
        print(f"    {name} {_seconds(seconds[name])}, {race.accuracy(cold[name].result)}")
    print(end="", flush=True)
    return met


def _turns(race: Race, peers: list[str], must: float) -> tuple[list, dict[str, list], list]:
    """Our times, each peer's, and the ratios of the quickest peer's to ours."""
    ours, theirs, ratios = [], {name: [] for name in peers}, []
    deadline = time.perf_counter() + ENOUGH_SECONDS
    for _ in range(race.rounds):
        ours.append(timed(race.ours, race.calls).seconds)
        for name, found in theirs.items():
            found.append(timed(race.peers[name], race.calls).seconds)
        if peers:
            ratios = [b / a for a, b in zip(ours, min(theirs.values(), key=median), strict=True)]
        clear = not ratios or min(ratios) > CLEAR * must or max(ratios) < must / CLEAR
        if clear and time.perf_counter() > deadline:
            break
    return ours, theirs, ratios


def _peak(call: Callable[[], Any]) -> int:
    """What the call allocates on top of its input."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _seconds(seconds: float) -> str:
    unit, name = (1, "s") if seconds >= 0.1 else (1e-3, "ms") if seconds >= 1e-4 else (1e-6, "µs")
    return f"{seconds / unit:.3g} {name}"
