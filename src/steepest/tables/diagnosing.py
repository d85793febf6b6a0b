"""A table diagnosed: read as `fit` reads it, then put to every method on a sample of its rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np

from steepest.diagnostics.advice import recommend
from steepest.diagnostics.diagnosis import Diagnosis, Trial
from steepest.diagnostics.trials import Entrant
from steepest.fitting import Problem
from steepest.rows.base import MemoryRows
from steepest.solvers.curvature import EXACT_COLUMNS
from steepest.tables import names
from steepest.tables.fitting import Status, fit_table
from steepest.tables.formats.sources import Source
from steepest.tables.model import TableModel
from steepest.tables.options import Options
from steepest.tables.sample import Sample, rereadable
from steepest.tables.scores import Scores

# Curvature and rates settle long before this many rows, and dense ones should stay this small ...
_MOST_ROWS, _MOST_VALUES = 25_000, 2**22
# ... but with hardly more rows than columns, any sample is badly conditioned.
_ROWS_PER_COLUMN = 4
_BYTES_PER_VALUE = 32  # as typed columns, split in two, and as numbers


@dataclass(frozen=True)
class TableDiagnosis:
    fitted: TableModel
    """The direct fit of all rows."""
    found: Diagnosis
    scores: list[Scores]
    """One for each entrant."""
    scored_on: str
    """Which rows those are of: "test" or, if there are none, "training"."""
    notes: list[str]

    @classmethod
    def of(cls, source: Source, options: Options, trial: Trial, status: Status) -> Self:
        if not rereadable([*source, options.test] if options.test else source):
            raise ValueError("diagnose reads its input twice, so it takes files and not a pipe.")
        fitted = fit_table(source, replace(options, holdout=0), status)
        model, account = fitted.model, fitted.table.account
        assert account is not None
        status("Sampling", None)
        width = 1 if fitted.table.encoding.sparse else model.n_columns
        most = max(_MOST_VALUES // width, _ROWS_PER_COLUMN * width)
        most = min(most, _MOST_ROWS, max(options.room // (_BYTES_PER_VALUE * width), 100))
        train, test = Sample.read(fitted, source, options, model.n_rows, most), None
        notes = [*account.findings, *account.notes]
        if len(train) < model.n_rows:
            notes.append(
                f"The trials ran on a sample of {len(train):,} of the {model.n_rows:,} rows. On "
                "all of them an epoch takes longer, and small batches need fewer epochs."
                + " A sample this short for its width is also worse conditioned than the whole."
                * (len(train) < 10 * _ROWS_PER_COLUMN * model.n_columns)
            )
        if model.n_columns > EXACT_COLUMNS:
            notes.append("With this many columns, the condition numbers are lower bounds.")
        if account.test:
            test = Sample.read(fitted, options.test, options, account.test.rows, most)
        elif options.held_share:
            train, test = train.split(options.held_share, options.seed)
        problem = Problem(MemoryRows([train.block()]), model.settings, model.names, model.classes)
        found = Diagnosis.of(problem, trial, status)
        models = [entrant.model for entrant in found.entrants]
        scores = (test or train).scores(models, fitted_on=not account.test)
        return cls(fitted, found, scores, "test" if test else "training", notes)

    @property
    def subject(self) -> str:
        model = self.found.direct.model
        rows, columns = names.counted(model.n_rows, "row"), names.counted(model.n_columns, "column")
        return f"{self.fitted.table.target.describe()}, tried on {rows} and {columns}."

    def as_dict(self) -> dict[str, Any]:
        """What `steepest diagnose --json` prints. It has no timings, so equal runs are equal."""
        found = self.found
        sweeps = {
            method: [run._asdict() | {"loss": _finite(run.loss)} for run in sweep]
            for method, sweep in found.sweeps.items()
        }
        return {
            "target": self.fitted.table.target.name,
            "rows": found.direct.model.n_rows,
            "curvature": {"raw": found.raw.figures, "standardized": found.standardized.figures},
            "max_epochs": found.max_epochs,
            "sweep": sweeps,
            "methods": list(map(self._entry, found.entrants, self.scores)),
            "optimizers": [
                {"optimizer": each.method, "momentum": each.momentum, **_progress(each)}
                for each in found.optimizers
            ],
            "recommendation": recommend(found),
            "notes": self.notes,
        }

    def _entry(self, entrant: Entrant, scores: Scores) -> dict[str, Any]:
        scored = {self.scored_on: msgspec.to_builtins(scores)}
        return {"method": entrant.method, **_progress(entrant), **scored}


def _progress(entrant: Entrant) -> dict[str, Any]:
    return {
        "learning_rate": entrant.rate,
        "reached": entrant.reached,
        "epochs": entrant.model.n_iter if entrant.rate else None,
        "gap": _finite(float(entrant.gaps[-1])),
    }


def _finite(value: float) -> float | None:
    return value if np.isfinite(value) else None
