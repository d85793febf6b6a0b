"""A descent model that learns a row at a time. A call that fails leaves it as it was."""

import copy
import math
from itertools import pairwise
from typing import Any

import numpy as np

from steepest.data.arrays import refuse_non_finite
from steepest.data.block import Block
from steepest.data.labels import encode_labels
from steepest.data.standardizer import Standardizer
from steepest.data.tiles import parts
from steepest.kernels.online import ALARMED, AUTOMATIC, LEARNED, Work, learner, scorer
from steepest.kernels.stream_state import State
from steepest.losses import loss_for
from steepest.model import Model
from steepest.results import Report
from steepest.settings import Epochs, PerceptronSettings, check_number
from steepest.streams import states
from steepest.streams.drift import Drift, alarm_text
from steepest.streams.row import Layout, as_float
from steepest.types import Array


class BadRow(ValueError):
    """A row of finite numbers that cannot be learned all the same."""

    def __init__(self, cause: str, row: int | None = None) -> None:
        super().__init__(cause, row)
        self.cause, self.row = cause, row or 0

    def __str__(self) -> str:
        place = "this row" if self.args[1] is None else f"row {self.row}"
        return f"Cannot learn {place}: {self.cause}. The model is as it was."


class Stream:
    """Goes on from a model, or starts from nothing.

    The methods that learn return the text of the drift alarm if they set it off, else None.
    """

    def __init__(self, settings: Epochs, model: Model | None = None) -> None:
        if model is not None:
            require_same_problem(model, settings)
        if settings.class_weight == "balanced" and (model is None or model.class_weights is None):
            raise ValueError(
                "class_weight='balanced' needs the classes' shares, which a stream does not know "
                "in advance. Give a dict of weights by label, or fit first."
            )
        self.settings, self._origin, self._model = settings, model, model
        self.classes = None if model is None else model.classes
        if model is None:
            self._arrange(states.empty(settings), Layout(None, 0, 0))
        else:
            state = states.after_fit(model) if model.stream is None else model.stream.copy()
            self._arrange(
                state, Layout(model.names, model.n_columns, int(state.tally["fitted"][0]))
            )

    def learn_one(self, x: Any, y: Any, weight: Any = 1.0, rate: Any = None) -> str | None:
        row, outcome = self.layout.quickly(x), self._outcome
        step = self._rate if rate is None else self._checked(rate)
        try:
            if self._labels is None:
                outcome[0], outcome[1] = y, weight
            else:
                outcome[0], factor = self._labels[y]
                outcome[1] = weight * factor
        except (TypeError, ValueError, KeyError):
            row = None
        if row is not None and len(row):
            self._model, model = None, self._model
            status = learner(self._kind)(*self._arguments, row, self._outcomes, step)
            if status < 0:
                return None if status == LEARNED else self._alarm()
            self._model = model
        return self._learn_carefully(x, y, weight, step)

    def learn(
        self, block: Block, names: tuple[str, ...] | None = None, classes: Any = None
    ) -> str | None:
        """`learn_one` over the rows, all of them or none. For classes, y holds the labels."""
        trial = self._trial()
        if not self.layout.width:
            trial._widen(Layout(names, block.n_columns, 0))
        if classes is not None:
            trial._add_classes(classes)
        return self._adopt(trial, trial._learn_block(block, self._rate))

    def scores(self, x: Any) -> Array:
        """A score for each output. Keys that were never learned have no effect."""
        row, scores = self.layout.quickly(x), np.empty(self.state.weights.shape[1])
        score, (state, rules, *_) = scorer(), self._arguments
        if row is None or not score(state, rules, row, scores):
            row = self.layout.carefully(x)[0][: self.layout.width]
            if not score(state, rules, row, scores):
                raise ValueError("The prediction for this row overflows: its values are too large.")
        return scores

    def take_columns(self, names: tuple[str, ...]) -> None:
        """From now on have these columns, in this order. The new ones were 0 in all rows so far."""
        places = {name: j for j, name in enumerate(names)}
        kept = [places[name] for name in self.layout.names or ()]
        self._arrange(
            states.with_columns(self.state, len(names), kept), Layout(names, len(names), 0)
        )
        self._model = None

    @property
    def n_rows(self) -> int:
        return int(self.state.tally["rows"][0])

    @property
    def drift(self) -> Drift:
        return Drift.of(self.state, self.layout.names, self.settings.classifies)

    @property
    def model(self) -> Model:
        """The model as it stands, with all that it takes to go on from there."""
        if self._model is None:
            self._model = self._snapshot()
        return self._model

    def _arrange(self, state: State, layout: Layout) -> None:
        """Set up all that a quick row needs."""
        settings, origin, fitted = self.settings, self._origin, state.tally["fitted"][0]
        labels = [] if self.classes is None else self.classes.tolist()
        self.state, self.layout = state, layout
        self._rules = states.rules_for(
            settings, len(labels), origin.delta if origin and fitted else None
        )
        loss, outputs = loss_for(settings.loss, len(labels), 1.0), state.weights.shape[1]
        work = Work(state.copy(), np.empty(layout.width), *np.empty((2, outputs, 2)))
        self._kind, self._arguments = type(loss), (state, self._rules, loss, work)
        self._outcomes = np.empty((1, 2))
        self._outcome = self._outcomes[0].data

        factors = settings.class_weight or {}
        if factors == "balanced":
            assert origin is not None
            factors = dict(zip(origin.classes.tolist(), origin.class_weights, strict=True))
        self._labels = None
        if settings.classifies:
            self._labels = {y: (k, float(factors.get(y, 1))) for k, y in enumerate(labels)}
        # A rate that was chosen for whole batches would be far too high for single rows.
        for_rows = not fitted or getattr(settings, "batch_size", 1) == 1
        self._rate = AUTOMATIC
        if for_rows and not settings.automatic:
            self._rate = max(settings.rate(origin.n_iter if origin else 0), math.ulp(0))
        if isinstance(settings, PerceptronSettings):
            state.tally["mix"] = not settings.average

    def _checked(self, rate: Any) -> float:
        if not (type(rate) is float and 0 < rate < math.inf):
            words = () if isinstance(self.settings, PerceptronSettings) else ("auto",)
            check_number("learning_rate", rate, words=words)
        return AUTOMATIC if rate == "auto" else float(rate)

    def _learn_carefully(self, x: Any, y: Any, weight: Any, rate: float) -> str | None:
        """Any row: one that brings a new key or class, is of a rarer type, or is bad."""
        row, layout = self.layout.carefully(x)
        check_number("sample_weight", weight := as_float(weight, "sample_weight"), zero=True)
        if np.ndim(y) or isinstance(y, dict | set):
            raise ValueError(f"y must be a single value; got {y!r}.")
        if self._labels is None and not math.isfinite(y := as_float(y, "y")):
            raise ValueError(f"y is {y}; every value must be finite.")
        if not weight:
            return None
        trial = self._trial()
        trial._widen(layout)
        try:
            alarmed = trial._learn_block(Block(row[None], np.array([y]), np.array([weight])), rate)
        except BadRow as error:
            raise BadRow(error.cause) from None
        return self._adopt(trial, alarmed)

    def _learn_block(self, block: Block, rate: float) -> bool:
        """Learn in place, and return whether that set off the alarm."""
        weight = np.ones(len(block)) if block.weight is None else block.weight
        live = np.flatnonzero(weight)
        if len(live) < len(block):
            refuse_non_finite(block.X, "X", block.start, self.layout.names)
        if self._labels is None:
            refuse_non_finite(block.y, "y", block.start)
            cuts = [0]
        else:
            labels, codes = encode_labels(block.y)
            codes = codes.astype(np.intp)
            # A class joins at its first row, just as it would one row at a time.
            new = np.flatnonzero([label not in self._labels for label in labels.tolist()])
            cuts = sorted({0, *(int((codes[live] == k).argmax()) for k in new if len(live))})
        alarmed = False
        for first, last in pairwise([*cuts, len(live)] if len(live) else []):
            rows = live[first:last]
            outcomes = np.empty((len(rows), 2))
            if self._labels is None:
                outcomes[:, 0], outcomes[:, 1] = block.y[rows], weight[rows]
            else:
                self._add_classes(block.y[rows[:1]])
                known = np.array([self._labels.get(y, (0, 0)) for y in labels.tolist()])
                outcomes[:] = known[codes[rows]]
                outcomes[:, 1] *= weight[rows]
            run = block[first:last] if len(live) == len(block) else block[rows]
            for part in parts(Block(run.X, outcomes)):
                values = np.ascontiguousarray(part.dense(), np.float64).reshape(-1)
                status = learner(self._kind)(*self._arguments, values, part.y, rate)
                if status >= 0:
                    refuse_non_finite(block.X, "X", block.start, self.layout.names)
                    raise _overflow(block.start + int(rows[part.start + status]), rate)
                alarmed |= status == ALARMED
                self._model = None
        return alarmed

    def _widen(self, layout: Layout) -> None:
        if layout is not self.layout:
            self._arrange(states.with_columns(self.state, layout.width), layout)

    def _add_classes(self, labels: Array) -> None:
        assert self._labels is not None
        for k, label in enumerate(labels.tolist()):
            if label in self._labels:
                continue
            # Sorting Python's own objects shows up labels of mixed types, which NumPy would merge.
            known = len(self._labels)
            position = int(encode_labels(np.array([*self._labels, label], object))[1][-1])
            new = labels[k : k + 1]
            self.classes = encode_labels(np.concatenate([self.classes, new]) if known else new)[0]
            self._arrange(
                states.with_class(self.state, self.settings, known, position), self.layout
            )
            self._model = None

    def _trial(self) -> "Stream":
        """A copy to learn on, which takes this stream's place if all goes well."""
        trial = copy.copy(self)
        trial.state = self.state.copy()
        trial._arguments = (trial.state, *self._arguments[1:])
        return trial

    def _adopt(self, trial: "Stream", alarmed: bool) -> str | None:
        if trial.n_rows:
            self.__dict__ = trial.__dict__
        return self._alarm() if alarmed else None

    def _alarm(self) -> str:
        return alarm_text(self.state, self.layout.names)

    def _snapshot(self) -> Model:
        state, settings, rules, origin = self.state.copy(), self.settings, self._rules, self._origin
        tally, frame = state.tally[0], states.frame_of(state)
        coef, intercept = states.raw_weights(state)
        if self._labels is not None and len(self._labels) == 1:
            coef, intercept = np.zeros_like(coef), np.zeros(1)  # The only class always wins.
        method = "online " + (
            "perceptron" if isinstance(settings, PerceptronSettings) else "descent"
        )
        notes = [self._alarm()] if tally["alarm"] else []
        weighted = self._labels and settings.class_weight
        return Model(
            settings=settings,
            names=self.layout.names,
            classes=self.classes,
            intercept=intercept,
            coef=coef,
            report=Report(False, "stream", None, False, method, 1, notes),
            n_rows=self.n_rows,
            weight=float(tally["weight"]),
            n_iter=origin.n_iter if origin else 0,
            l1=rules.l1,
            l2=rules.l2 + rules.l2_total / float(tally["weight"]),
            delta=(rules.delta or float(tally["spread"])) if rules.delta < math.inf else None,
            class_weights=np.array([f for _, f in self._labels.values()]) if weighted else None,
            standardizer=frame if settings.standardize else Standardizer.identity(coef.shape[1]),
            frame=frame,
            history=origin.history if origin else None,
            stream=state,
        )


def require_same_problem(model: Model, settings: Any) -> None:
    """Refuse to go on from a model with settings under which its state means something else."""
    for name in ("loss", "standardize", "fit_intercept"):
        if (before := getattr(model.settings, name)) != (now := getattr(settings, name)):
            raise ValueError(
                f"The model so far has {name}={before!r}, and cannot go on with {name}={now!r}. "
                "Set it back, or start again with fit or a new estimator."
            )


def _overflow(row: int, rate: float) -> BadRow:
    rate_too = f", or the rate {rate:g} is" * (rate != AUTOMATIC)
    return BadRow(f"the update would overflow, since its values are too large{rate_too}", row)
