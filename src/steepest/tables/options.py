"""What a user can ask of `steepest.fit`. The command line has an option for each field."""

import codecs
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from numbers import Integral
from typing import Any, Self

from steepest.objective.families import loss_names
from steepest.parameters import Classification
from steepest.parameters.declaration import DECLARED, defaults
from steepest.settings import Descent, Direct, PerceptronSettings, Settings, check_number

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
DEFAULT_HOLDOUT = 0.2
BYTES = {"K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
# Python, Polars, Numba and the batches in flight, as measured on wide, sparse and long files.
OVERHEAD_BYTES = 400_000_000
_METHODS: dict[str, tuple[str, type[Settings]]] = {
    "gd": ("Descent", Descent),
    "auto": ("A direct fit", Direct),
    "perceptron": ("The perceptron", PerceptronSettings),
}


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
    missing: str | float | Sequence[str | float] | None = None
    century: int | None = None
    keep_totals: bool | None = None

    def __post_init__(self) -> None:
        self._require("decimal", ".", ",")
        self._require("dates", "day-first", "month-first")
        self._require("header", True, False)
        self._require("keep_totals", True, False)
        if self.century is not None and self.century not in range(1000, 9001):
            raise ValueError(f"century must be a year such as 1950; got {self.century!r}.")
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

    @cached_property
    def codes(self) -> list[str]:
        """The values that the user says mean missing, spelled as in a cell."""
        return [code for code in self._missing if code != "none"]

    @property
    def guesses_codes(self) -> bool:
        """Naming a number, like saying "none", takes the place of the guess."""
        return not any(re.fullmatch(r"none|[-+]?[\d.]+(e[-+]?\d+)?", c) for c in self._missing)

    @property
    def _missing(self) -> list[str]:
        given = self.missing
        items = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        codes = (code for item in items if item is not None for code in str(item).split(","))
        return [re.sub(r"^(-?\d+)\.0+$", r"\1", code.strip()) for code in codes]

    def _require(self, name: str, *allowed: object) -> None:
        value = getattr(self, name)
        if value is not None and value not in allowed:
            raise ValueError(f"{name} must be {' or '.join(map(repr, allowed))}; got {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Options(Reading):
    """Everything about a fit but its source. None leaves the solver's or the table's default."""

    target: str | None = None
    formula: str | None = None
    task: str | None = None
    use: str | Sequence[str] = ()
    ignore: str | Sequence[str] = ()
    categorical: str | Sequence[str] = ()
    numeric: str | Sequence[str] = ()
    keep_spellings: bool = False
    absorb: str | Sequence[str] = ()
    reference: str | Sequence[str] | Mapping[str, Any] = ()
    weight: str | None = None
    count: str | None = None
    exposure: str | None = None
    offset: str | None = None
    cluster: str | Sequence[str] = ()
    test: Any = None
    holdout: float | None = None
    folds: int | None = None
    split_by: str | None = None
    split: str = "auto"
    positive: Any = None
    threshold: float | None = None
    memory: str | int = "1GB"
    scheduler: str | None = None
    seed: int = 0
    method: str = "auto"
    given: Mapping[str, Any] = field(default_factory=dict)
    """The settings of the estimators that the user named."""

    @classmethod
    def of(cls, **options: Any) -> Self:
        """From a table's options and the estimators' settings side by side."""
        own = [item.name for item in fields(cls) if item.name != "given"]
        if unknown := sorted(options.keys() - {*own, *DECLARED}):
            allowed = ", ".join([*own, *DECLARED])
            raise ValueError(f"There is no option {unknown[0]!r}. The options: {allowed}.")
        options = {
            name: value for name, value in options.items() if value is not None or name == "errors"
        }
        seed = options.pop("random_state", None)
        if seed is not None and options.setdefault("seed", seed) != seed:
            raise ValueError("random_state is another name for seed; give one of them.")
        given = {name: options.pop(name) for name in DECLARED if name in options}
        return cls(**options, given=given)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("task", "regression", "classification")
        self._require("method", "auto", "gd", "perceptron")
        self._check_scoring()
        for name in ("weight", "count", "exposure", "offset"):
            if not isinstance(value := getattr(self, name), str | int | None):
                raise ValueError(f"{name} takes a column's name; got a {type(value).__name__}.")
        if self.weight is not None and self.count is not None:
            raise ValueError("Give weight or count, not both.")
        if not (isinstance(self.seed, int) and self.seed >= 0):
            raise ValueError(f"seed must be a whole number of 0 or more; got {self.seed!r}.")
        if not isinstance(self.formula, str | None):
            raise ValueError(f"formula must be text, such as 'y ~ x'; got {self.formula!r}.")
        if not isinstance(self.scheduler, str | None):
            raise ValueError(f"scheduler must be an address or 'local'; got {self.scheduler!r}.")
        # A mistake in these should show now, not after a large file has been read.
        settings = self.settings(self.classifies is True)
        if self.task and settings.classifies != (self.task == "classification"):
            asked = f"The loss {settings.loss!r}" if "loss" in self.given else "The perceptron"
            raise ValueError(f"{asked} is not for {self.task}; leave out one of the two.")
        _ = self.room

    @property
    def held_share(self) -> float:
        """The share of the rows that is held out for the score."""
        default = DEFAULT_HOLDOUT if self.test is None else 0.0
        return default if self.holdout is None else self.holdout

    @property
    def classifies(self) -> bool | None:
        """Whether the options ask for classes; None if the target is to decide."""
        if self.task:
            return self.task == "classification"
        if self.method == "perceptron":
            return True
        if "loss" in self.given:
            return self.given["loss"] in loss_names(classes=True)
        return True if "class_weight" in self.given else None

    @property
    def room(self) -> int:
        """The bytes of the memory budget that are left for rows."""
        size = re.fullmatch(r"(\d+(?:\.\d*)?) ?(?:([KMGT])I?B?)?", str(self.memory).upper())
        if not size or not (budget := float(size[1]) * BYTES.get(size[2], 1)) >= 1000:
            raise ValueError(f"memory must be a size such as 500MB or 4GB; got {self.memory!r}.")
        return int(max(budget - OVERHEAD_BYTES, budget / 10))

    def settings(self, classifies: bool, label: Callable[[Any], Any] | None = None) -> Settings:
        """The solver's settings. Any option of descent makes `method="auto"` descend.

        `label` reads a class as the target's cells are read.
        """
        values = dict(self.given)
        if label and isinstance(weights := values.get("class_weight"), Mapping):
            values["class_weight"] = {label(key): weight for key, weight in weights.items()}
        descends = values.keys() & defaults(Descent).keys() - defaults(Direct).keys()
        method = "gd" if self.method == "auto" and descends else self.method
        subject, kind = _METHODS[method]
        if extra := values.keys() - defaults(kind).keys():
            name = min(extra)
            other = next(key for key, (_, its) in _METHODS.items() if name in defaults(its))
            raise ValueError(f"{subject} takes no {name}; the method {other} does.")
        if self.count is not None and "weight_kind" in defaults(kind):
            values.setdefault("weight_kind", "counts")
        if method != "auto":
            values["random_state"] = self.seed
        if classifies and method != "perceptron":
            values = defaults(Classification) | values
        settings = kind(**values)
        self._refuse_idle(settings)
        return settings

    def _check_scoring(self) -> None:
        self._require("split", "auto", "random")
        check_number("holdout", self.holdout, zero=True, words=(None,))
        if self.held_share >= 1:
            raise ValueError(f"holdout is a share of the rows, below 1; got {self.holdout!r}.")
        if self.folds is not None and not (isinstance(self.folds, Integral) and self.folds > 1):
            raise ValueError(f"folds must be a whole number of 2 or more; got {self.folds!r}.")
        check_number("threshold", self.threshold, words=(None,))
        if (self.threshold or 0) >= 1:
            raise ValueError(f"threshold must be between 0 and 1; got {self.threshold!r}.")
        tested, grouped = self.test is not None, self.split_by is not None
        for pair, clash in {
            "test or holdout": tested and self.holdout,
            "test or folds": tested and self.folds,
            "test or split_by": tested and grouped,
            "holdout or folds": self.holdout is not None and self.folds,
            "holdout=0 or split_by": self.holdout == 0 and grouped,
            "split or split_by": self.split == "random" and grouped,
        }.items():
            if clash:
                raise ValueError(f"Give {pair}, not both.")

    def _refuse_idle(self, settings: Settings) -> None:
        """An option that would have no effect is a mistake."""
        if "class_weight" in self.given and not settings.classifies:
            raise ValueError("class_weight is for classification; leave it out.")
        for name in self.given:
            for other, values in DECLARED[name].only.items():
                if getattr(settings, other) not in values:
                    needed = " or ".join(map(repr, values))
                    raise ValueError(f"{name} has an effect only if {other} is {needed}.")
