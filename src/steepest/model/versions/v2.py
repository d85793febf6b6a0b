"""Version 2 of the model file. docs/model-format.md says what each key holds.

A field with a default is one that version 1 lacks, and the default is what its files get.
"""

from typing import Any, Literal

import numpy as np
from msgspec import field

from steepest.model.versions import v1
from steepest.model.versions.values import Part
from steepest.types import Array


class History(v1.History):
    validation_loss: Array | None = None


class Stream(v1.Stream):
    """Its arrays are of the `frequent` columns, and `records` of the others."""

    held: Array
    frequent: list[int]
    records: Array
    gaps: list[tuple[int, int]]


class Curve(Part):
    column: int
    knots: Array
    values: Array


class Uncertainty(Part):
    root: Array | None
    null: Array | None
    approximate: bool
    noise: float | None
    freedom: float | None
    kind: Literal["classical", "hc1", "hc3", "hac", "clustered"] = "classical"
    description: str = ""
    thin: tuple[tuple[int, float], ...] = ()
    withheld: tuple[int, ...] = ()
    why: str = ""
    notes: tuple[str, ...] = ()
    warning: str | None = None
    curves: tuple[Curve, ...] = ()
    statistics: dict[str, int | float] = field(default_factory=dict)


class Resume(Part):
    """What learning goes on from. A model predicts without it."""

    moments: v1.Moments | None
    stream: Stream | None


class Document(Part, kw_only=True):
    # What predicts.
    table: dict[str, Any] | None
    """Its schema is `tables.description.Table`, which only a table's model needs to load."""
    settings: dict[str, Any]
    """A `kind`, and every setting of that kind by name."""
    names: list[str] | None
    classes: v1.Labels | None
    intercept: Array
    coef: Array
    has_offset: bool = False
    absorbed: int = 0

    # What the fit found.
    report: v1.Report
    n_rows: int
    weight: float
    n_iter: int
    l1: float
    l2: float
    l2_factors: Array | None = None
    delta: float | None
    class_weights: Array | None
    standardizer: v1.Standardizer
    frame: v1.Standardizer
    history: History | None
    path: v1.PenaltyPath | None
    uncertainty: Uncertainty | None

    resume: Resume | None = None
    targets: "list[Document] | None" = None


def upgrade(old: dict[str, Any]) -> dict[str, Any]:
    """From version 1, as plain values that its schema has passed."""
    if old["settings"].get("kind") != "perceptron":
        old["settings"] |= {"errors": "classical", "weight_kind": "counts"}
    resume = {"moments": old.pop("moments"), "stream": _upgrade_stream(old.pop("stream"))}
    return old | {"resume": resume}


def _upgrade_stream(old: dict[str, Any] | None) -> dict[str, Any] | None:
    """Every column was frequent, and no key was expected."""
    if old is None:
        return None
    tally, width = old["tally"], np.shape(old["watch"])[-1:]
    rows, fitted, clock = (tally.get(name, 0.0) for name in ("rows", "fitted", "clock"))
    added = dict.fromkeys(("steps", "curvature", "prior", "prior_curvature", "typical"), 0.0)
    added |= {"frozen": fitted, "penalty_weight": clock, "reviewed": rows, "next_review": rows + 16}
    columns = {"held": np.zeros(width), "frequent": list(range(sum(width))), "records": np.empty(0)}
    return old | columns | {"tally": tally | added, "gaps": []}
