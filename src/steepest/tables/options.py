"""What a user can ask of `steepest.fit`. The command line has an option for each field."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from steepest.objective.losses import loss_names
from steepest.settings import Descent, Direct, PerceptronSettings, Settings, check_number

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
DEFAULT_HOLDOUT = 0.2
BYTES = {"K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
# Python, Polars, Numba and the batches in flight, as measured on wide, sparse and long files.
OVERHEAD_BYTES = 400_000_000
_FOR_DESCENT = ("batch_size", "learning_rate", "decay", "max_epochs")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Overrides for what is guessed about a file. None leaves the guess."""

    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip: int | None = None
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        self._require("decimal", ".", ",")
        self._require("dates", "day-first", "month-first")
        self._require("header", True, False)
        if not re.fullmatch(r"[\t !#-~]", self.mark or ","):
            words = ", ".join(SEPARATORS)
            raise ValueError(f"separator must be one character or {words}; got {self.separator!r}.")
        if self.skip is not None and not (isinstance(self.skip, int) and self.skip >= 0):
            raise ValueError(f"skip must be a whole number of 0 or more; got {self.skip!r}.")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise ValueError(f"There is no text encoding {self.encoding!r}.") from None

    @property
    def mark(self) -> str | None:
        """The separator as a character."""
        return {**SEPARATORS, r"\t": "\t"}.get(self.separator or "", self.separator)

    def _require(self, name: str, *allowed: object) -> None:
        value = getattr(self, name)
        if value is not None and value not in allowed:
            raise ValueError(f"{name} must be {' or '.join(map(repr, allowed))}; got {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Options(Reading):
    """Everything about a fit but its source. None leaves the solver's or the table's default."""

    target: str | None = None
    task: str | None = None
    use: str | Sequence[str] = ()
    ignore: str | Sequence[str] = ()
    categorical: str | Sequence[str] = ()
    weight: str | None = None
    test: Any = None
    holdout: float | None = None
    memory: str | int = "1GB"
    scheduler: str | None = None
    seed: int = 0
    method: str = "auto"
    loss: str | None = None
    l1: float | str | None = None
    l2: float | str | None = None
    batch_size: int | None = None
    learning_rate: float | str | None = None
    decay: float | None = None
    max_epochs: int | None = None
    tol: float | None = None
    standardize: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("task", "regression", "classification")
        self._require("method", "auto", "gd", "perceptron")
        check_number("holdout", self.holdout, zero=True, words=(None,))
        if self.held_share >= 1:
            raise ValueError(f"holdout is a share of the rows, below 1; got {self.holdout!r}.")
        if self.test is not None and self.holdout:
            raise ValueError("Give a test file or a holdout share, not both.")
        if not (isinstance(self.seed, int) and self.seed >= 0):
            raise ValueError(f"seed must be a whole number of 0 or more; got {self.seed!r}.")
        if not isinstance(self.scheduler, str | None):
            raise ValueError(f"scheduler must be an address or 'local'; got {self.scheduler!r}.")
        # A mistake in these should show now, not after a large file has been read.
        classifies = self.settings(self.classifies is True).classifies
        if self.task and classifies != (self.task == "classification"):
            asked = f"The loss {self.loss!r}" if self.loss else "The perceptron"
            raise ValueError(f"{asked} is not for {self.task}; leave out one of the two.")
        _ = self.room

    @property
    def held_share(self) -> float:
        """The share of the rows that is held out for the score."""
        default = DEFAULT_HOLDOUT if self.test is None else 0.0
        return default if self.holdout is None else self.holdout

    @property
    def classifies(self) -> bool | None:
        """Whether the task, method or loss asks for classes; None if the target is to decide."""
        if self.task:
            return self.task == "classification"
        if self.method == "perceptron":
            return True
        return self.loss in loss_names(classes=True) if self.loss else None

    @property
    def room(self) -> int:
        """The bytes of the memory budget that are left for rows."""
        size = re.fullmatch(r"(\d+(?:\.\d*)?) ?(?:([KMGT])I?B?)?", str(self.memory).upper())
        if not size or not (budget := float(size[1]) * BYTES.get(size[2], 1)) >= 1000:
            raise ValueError(f"memory must be a size such as 500MB or 4GB; got {self.memory!r}.")
        return int(max(budget - OVERHEAD_BYTES, budget / 10))

    def settings(self, classifies: bool) -> Settings:
        """The solver's settings. Any option of descent makes `method="auto"` descend."""
        names = ("loss", "l1", "l2", "tol", "standardize", *_FOR_DESCENT)
        given = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        if self.method == "perceptron":
            if extra := given.keys() - {field.name for field in fields(PerceptronSettings)}:
                raise ValueError(f"The perceptron takes no {min(extra)}; the method gd does.")
            return PerceptronSettings(**given, random_state=self.seed)
        if classifies:
            given = {"loss": "logistic", "l2": "auto"} | given
        if self.method == "gd" or given.keys() & _FOR_DESCENT:
            return Descent(**given, random_state=self.seed)
        return Direct(**given)
