"""Keys that a dict lacks. One that every row so far had is a gap; one that comes and goes is 0."""

import numpy as np

from steepest.errors import name_columns, warn
from steepest.streams.keys import Keys
from steepest.streams.memory import Memory
from steepest.streams.row import Row

# In fewer rows, a word that most texts have would often be in all of them.
_CONVINCING_ROWS = 20
# A key has begun to come and go once this share of the rows lacks it ...
_FREQUENT_GAPS = 0.1
# ... unless its mean is so many standard deviations from 0 that no row can mean 0.
_FAR_FROM_ZERO = 2.0


class Gaps:
    """Fills them with the means of their columns, and says so once for each."""

    def __init__(self, keys: Keys) -> None:
        self._told = {column for column, count in keys.gaps.items() if count}

    def filled(self, row: Row, keys: Keys, memory: Memory) -> Row:
        if not row.lacking or memory.state.counters[0].rows < _CONVINCING_ROWS:
            return row
        if untold := [column for column in row.lacking if column not in self._told]:
            warn(
                f"x has no value for {name_columns(untold, keys.names)}, which every row so far "
                "had, so the mean is used. If 0 is meant, pass 0.",
                UserWarning,
            )
            self._told.update(untold)
        means = memory.means(np.array(row.lacking))[0]
        values, columns = np.append(row.values, means), np.append(row.columns, row.lacking)
        return row._replace(values=values, columns=columns)


def count_gaps(row: Row, keys: Keys, memory: Memory) -> None:
    """After the row is learned: note what it lacked, and stop expecting what comes and goes."""
    rows, gaps = memory.state.counters[0].rows, dict(keys.gaps)
    for column, (mean, scale) in zip(
        row.lacking, memory.means(np.array(row.lacking, int)).T, strict=True
    ):
        gaps[column] += 1
        intermittent = gaps[column] > _FREQUENT_GAPS * rows and abs(mean) < _FAR_FROM_ZERO * scale
        if rows <= _CONVINCING_ROWS or intermittent:
            del gaps[column]
    keys.expect(gaps)
