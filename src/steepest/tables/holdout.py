"""A seeded, stratified split that needs only one batch at a time."""

import numpy as np

from steepest.types import Array


class Holdout:
    """Picks a share of each class's rows as they stream past, however they are batched.

    The rows of a class are cut into runs of 1/share, and one row of each run is drawn.
    """

    def __init__(self, share: float, seed: int) -> None:
        self._share, self._seed = share, seed
        self._seen: dict[int, int] = {}

    def pick(self, classes: Array) -> Array:
        """Return which of the next rows, given as class numbers, are held out."""
        held = np.zeros(len(classes), bool)
        for label in np.unique(classes).astype(int).tolist():
            rows = np.flatnonzero(classes == label)
            seen = self._seen.get(label, 0)
            self._seen[label] = seen + len(rows)
            # One run more at each end, since rounding may place a boundary either way.
            first = max(int(seen * self._share) - 1, 0)
            runs = np.arange(first, int((seen + len(rows)) * self._share) + 3)
            # A class's first row always trains, so no class is known to the test rows alone.
            edges = np.maximum(np.ceil(runs / self._share - 1e-9), 1)
            bits = np.random.PCG64([self._seed, label]).advance(first)
            lots = np.random.Generator(bits).random(len(runs) - 1)
            drawn = edges[:-1] + np.floor(lots * np.diff(edges)) - seen
            held[rows[drawn[(drawn >= 0) & (drawn < len(rows))].astype(int)]] = True
        return held
