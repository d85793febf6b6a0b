"""Timing two sides in one process, warm and taking turns."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from statistics import median
from typing import Any

# BLAS threads spin for a moment after their work, and would take a core from the other side.
PAUSE = 0.15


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


def run(row: str) -> bool:
    """Print one row's figures, and return whether it meets its target."""
    chosen = CASES[row]
    with chosen.prepare() as race:
        first_call, ours = _timed(race.ours, 1)
        warm = {name: _timed(peer, race.calls) for name, peer in race.peers.items()}
        # A peer that is far behind when cold is not timed again.
        quickest = min(seconds for seconds, _ in warm.values())
        peers = [name for name, (seconds, _) in warm.items() if seconds < 3 * quickest]
        times = {name: [] for name in ["ours", *peers]}
        for _ in range(race.rounds):
            for name, found in times.items():
                found.append(_timed(race.peers.get(name, race.ours), race.calls)[0])
        peer = min(peers, key=lambda name: median(times[name]))
        ratio = median(b / a for a, b in zip(times["ours"], times[peer], strict=True))
        memory = race.peak_memory() if race.peak_memory else _peak(race.ours)
        print(
            f"{row:>3} {chosen.title}\n"
            f"    ratio {ratio:.2f} (must be {chosen.must:.2g}: "
            f"{'met' if ratio >= chosen.must else 'MISSED'})\n"
            f"    ours {_seconds(median(times['ours']))}, {race.accuracy(ours)}; "
            f"first call {_seconds(first_call)}; peak memory {memory / 1e6:.1f} MB\n"
            f"    {peer} {_seconds(median(times[peer]))}, {race.accuracy(warm[peer][1])}",
            flush=True,
        )
    return ratio >= chosen.must


def _timed(call: Callable[[], Any], calls: int) -> tuple[float, Any]:
    time.sleep(PAUSE)
    start = time.perf_counter()
    for _ in range(calls):
        result = call()
    return (time.perf_counter() - start) / calls, result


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
