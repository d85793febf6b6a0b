"""Version 1 of the model file, which Steepest 0.1 wrote. Nothing here may change."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from steepest.model.versions.values import Part
from steepest.types import Array

_LABEL_TYPES = r"^(str|bytes|object|bool|(u?int|float)\d+|(datetime|timedelta)64(\[\w+\])?)$"
Label = bool | int | float | str


class Labels(Part):
    dtype: Annotated[str, Meta(pattern=_LABEL_TYPES)]
    values: list[Label]


class Report(Part):
    converged: bool
    reason: str
    gap: float | None
    certified: bool
    method: str
    passes: int
    notes: list[str]
    warning: str | None


class Standardizer(Part):
    x_mean: Array
    x_scale: Array
    y_mean: float
    y_scale: float


class History(Part):
    loss: Array
    standardized_loss: Array
    gradient_norm: Array
    learning_rate: Array
    mistakes: Array | None
    updates: Array | None
    coef: Array | None
    intercept: Array | None
    epoch: Array | None
    start_coef: Array | None
    start_intercept: Array | None


class PenaltyPath(Part):
    parameter: str
    strengths: Array
    loss: Array
    loss_se: Array
    coef: Array


class Uncertainty(Part):
    root: Array
    null: Array
    approximate: bool
    noise: float | None
    freedom: float | None


class Moments(Part):
    kind: Literal["gram", "triangle"]
    weight: float
    mean: Array
    mean_rest: Array
    unit: Array
    second: Array


class Stream(Part):
    tally: dict[str, float]
    frame: Array
    weights: Array
    watch: Array


class Notation(Part):
    kind: Literal["number", "date", "text", "sparse"]
    pattern: str = ""
    unit: str = ""


class Target(Part):
    name: str
    notation: Notation
    classes: list[Label]
    prior: list[float] | None


class Numbers(Part, tag="numbers", tag_field="kind"):
    name: str
    notation: Notation
    fill: float
    flagged: bool = False
    origin: float = 0.0


class Levels(Part, tag="levels", tag_field="kind"):
    name: str
    levels: list[str]
    shares: list[float]
    pooled: list[str] = []  # noqa: RUF012 (msgspec copies it)


class Pairs(Part, tag="pairs", tag_field="kind"):
    name: str
    indexes: list[int]


class Encoding(Part):
    columns: list[Numbers | Levels | Pairs]
    sparse: bool


class Errors(Part, tag="regression", tag_field="task"):
    rows: int
    mse: float | None
    rmse: float
    r2: float | None
    baseline: "Errors | None"


class Hits(Part, tag="classification", tag_field="task"):
    rows: int
    accuracy: float
    log_loss: float | None
    confusion: list[list[int]]
    baseline: "Hits | None"


class Account(Part):
    read: list[str]
    left_out: dict[str, str]
    notes: list[str]
    train: Errors | Hits
    test: Errors | Hits | None
    held_out: bool


class Table(Part):
    target: Target
    encoding: Encoding
    weight: str | None
    positions: list[str]
    account: Account | None


class Document(Part, forbid_unknown_fields=False):
    table: Table | None
    settings: dict[str, Any]
    names: list[str] | None
    classes: Labels | None
    intercept: Array
    coef: Array
    report: Report
    n_rows: int
    weight: float
    n_iter: int
    l1: float
    l2: float
    delta: float | None
    class_weights: Array | None
    standardizer: Standardizer
    frame: Standardizer
    history: History | None
    path: PenaltyPath | None
    uncertainty: Uncertainty | None
    moments: Moments | None
    stream: Stream | None
