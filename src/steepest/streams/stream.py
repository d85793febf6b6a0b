"""A descent model that learns a row at a time. A call that fails leaves it as it was."""

import copy
import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from steepest.kernels.online import ALARMED, AUTOMATIC, LEARNED, Work, learner, scorer
from steepest.kernels.stream_state import State
from steepest.model.fitted import Model
from steepest.objective.standardizer import Standardizer
from steepest.rows.arrays import refuse_non_finite
from steepest.rows.block import Block
from steepest.rows.labels import encode_labels
from steepest.settings import Epochs, PerceptronSettings, check_number
from steepest.solvers.results import Report
from steepest.streams import states
from steepest.streams.classes import Classes
from steepest.streams.drift import Drift, alarm_text
from steepest.streams.row import BadRow, DivergingRow, Layout, as_float
from steepest.types import Array


class Stream:
    """Goes on from a model, or starts from nothing.

    The methods that learn return the text of the drift alarm if they set it off, else None.
    """

    def __init__(self, settings: Epochs, model: Model | None = None) -> None:
        self.settings, self._origin, self._model = settings, model, model
        self.classes = Classes.of(settings, model)
        state = states.empty(settings) if model is None else states.resumed(model, settings)
        fitted, names = int(state.tally["fitted"][0]), model.names if model else None
        self._delta = model.delta if model and fitted else None
        self._rate = AUTOMATIC
        # A rate that was chosen for whole batches would be far too high for single rows.
        if not settings.automatic and (not fitted or getattr(settings, "batch_size", 1) == 1):
            self._rate = max(settings.rate(model.n_iter if model else 0), math.ulp(0))
        self._averaged = False
        if isinstance(settings, PerceptronSettings):
            # Where classes overlap, the next few steps would undo a fit's choice of best weights.
            mistakes = model.history.mistakes if model and model.history else None
            self._averaged = bool(settings.average or (mistakes is not None and mistakes.all()))
            state.tally["mix"] = not self._averaged
        self._arrange(state, Layout(names, state.watch.shape[1], fitted))

    def learn_one(self, x: Any, y: Any, weight: Any = 1.0, rate: Any = None) -> str | None:
        row, outcome = self.layout.quickly(x), self._outcome
        step, arguments = self._rate, self._arguments
        if rate is not None:
            step, arguments = self._checked(rate), self._by_hand
        try:
            if self._classifies:
                y_value, factor = self.classes.outcomes[y]
                outcome[0], outcome[1] = y_value, weight * factor
            else:
                outcome[0], outcome[1] = y, weight
        except (TypeError, ValueError, OverflowError, KeyError):
            row = None
        if row is not None and len(row):
            self._model, model = None, self._model
            status = learner(self._kind)(*arguments, row, self._outcomes, step)
            if status < 0:
                return None if status == LEARNED else self._alarm()
            self._model = model
        return self._learn_carefully(x, y, weight, rate)

    def learn(
        self, block: Block, names: tuple[str, ...] | None = None, classes: Array | None = None
    ) -> str | None:
        """`learn_one` over the rows, all of them or none. For classes, y holds the labels."""
        trial = self._trial(self.layout if self.layout.width else Layout(names, block.n_columns, 0))
        if classes is not None:
            trial._add_classes(classes)
        return self._adopt(trial, trial._learn_block(block))

    def scores(self, x: Any) -> Array:
        """A score for each output. Keys that were never learned have no effect."""
        score, (state, rules, _, work) = scorer(), self._arguments
        row, scores = self.layout.quickly(x), np.empty(len(work.scores))
        if row is None or not score(state, rules, row, scores):
            row = self.layout.carefully(x)[0][: self.layout.width]
            if not score(state, rules, row, scores):
                raise ValueError("The prediction for this row overflows: its values are too large.")
        return scores

    def take_columns(self, names: tuple[str, ...]) -> None:
        """From now on have these columns, in this order. The new ones were 0 in all rows so far."""
        places = {name: j for j, name in enumerate(names)}
        kept = [places[name] for name in self.layout.names or ()]
        state = states.with_columns(self.state, len(names), kept)
        self._arrange(state, Layout(names, len(names), 0))
        self._model = None

    @property
    def n_rows(self) -> int:
        return int(self.state.tally["rows"][0])

    @property
    def drift(self) -> Drift:
        return Drift.of(self.state, self.layout.names, self._classifies)

    @property
    def model(self) -> Model:
        """The model as it stands, with all that it takes to go on from there."""
        if self._model is None:
            self._model = self._snapshot()
        return self._model

    def _arrange(self, state: State, layout: Layout) -> None:
        """Set up all that a quick row needs."""
        settings, count = self.settings, len(self.classes)
        self.state, self.layout, self._classifies = state, layout, settings.classifies
        self._rules = states.rules_for(settings, count, self._delta)
        loss, outputs = (
            settings.family.for_classes(count)._replace(delta=1.0),
            state.weights.shape[1],
        )
        work = Work(state.copy(), np.empty(layout.width), *np.empty((2, outputs, 2)))
        self._kind: Any = type(loss)
        self._arguments = state, self._rules._replace(averaged=self._averaged), loss, work
        self._by_hand = state, self._rules, loss, work
        self._outcomes = np.empty((1, 2))
        self._outcome = self._outcomes[0].data

    def _checked(self, rate: Any) -> float:
        if not (type(rate) is float and 0 < rate < math.inf):
            words = () if isinstance(self.settings, PerceptronSettings) else ("auto",)
            check_number("learning_rate", rate, words=words)
        return AUTOMATIC if rate == "auto" else float(rate)

    def _learn_carefully(self, x: Any, y: Any, weight: Any, rate: Any) -> str | None:
        """Any row: one that brings a new key or class, is of a rarer type, or is bad."""
        row, layout = self.layout.carefully(x)
        check_number("sample_weight", weight := as_float(weight, "sample_weight"), zero=True)
        if np.ndim(y) or isinstance(y, dict | set):
            raise ValueError(f"y must be a single value; got {y!r}.")
        if not self._classifies and not math.isfinite(y := as_float(y, "y")):
            raise ValueError(f"y is {y}; every value must be finite.")
        if not weight:
            return None
        trial = self._trial(layout)
        try:
            alarmed = trial._learn_block(Block(row[None], np.array([y]), np.array([weight])), rate)
        except BadRow as error:
            raise type(error)(error.cause) from None
        return self._adopt(trial, alarmed)

    def _learn_block(self, block: Block, given: Any = None) -> bool:
        """Learn in place, perhaps at a given rate, and return whether that set off the alarm."""
        rate = self._rate if given is None else self._checked(given)
        weight = np.ones(len(block)) if block.weight is None else block.weight
        if not weight.all():  # The kernel finds bad values, but only in the rows that it is given.
            refuse_non_finite(block.X, "X", 0, self.layout.names)
        alarmed = False
        for rows, outcomes in self._runs(block.y, weight):
            arguments = self._arguments if given is None else self._by_hand
            run = block if len(rows) == len(block) else block[rows]
            for part in Block(run.X, outcomes).parts():
                values = np.ascontiguousarray(part.dense(), np.float64).reshape(-1)
                status = learner(self._kind)(*arguments, values, part.y, rate)
                if status >= 0:
                    refuse_non_finite(block.X, "X", 0, self.layout.names)
                    raise _refusal(rate, int(rows[part.start + status]))
                alarmed, self._model = alarmed or status == ALARMED, None
        return alarmed

    def _runs(self, y: Array, weight: Array) -> Iterator[tuple[Array, Array]]:
        """The rows that have weight, with a target and a weight for each, in runs.

        A new class begins a run, so it joins just where it would one row at a time.
        """
        live = np.flatnonzero(weight)
        if not self._classifies:
            refuse_non_finite(y, "y")
            yield from [(live, np.column_stack([y, weight])[live])] * bool(len(live))
            return
        labels, numbers = encode_labels(y)
        codes = numbers.astype(np.intp)[live]
        new = [k for k, label in enumerate(labels.tolist()) if label not in self.classes.outcomes]
        cuts = {0, len(live), *(int((codes == k).argmax()) for k in new if len(live))}
        for first, last in pairwise(sorted(cuts)):
            self._add_classes(y[live[first : first + 1]])
            known = np.array([self.classes.outcomes.get(y, (0, 0.0)) for y in labels.tolist()])
            outcomes = known[codes[first:last]]
            outcomes[:, 1] *= weight[live[first:last]]
            yield live[first:last], outcomes

    def _add_classes(self, labels: Array) -> None:
        for k, label in enumerate(labels.tolist()):
            if label not in self.classes.outcomes:
                known = len(self.classes)
                self.classes, position = self.classes.with_label(labels[k : k + 1])
                state = states.with_class(self.state, self.settings, known, position)
                self._arrange(state, self.layout)
                self._model = None

    def _trial(self, layout: Layout) -> "Stream":
        """A copy to learn on, which takes this stream's place if all goes well."""
        trial, same = copy.copy(self), layout is self.layout
        state = self.state.copy() if same else states.with_columns(self.state, layout.width)
        trial._arrange(state, layout)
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
        if len(self.classes) == 1:
            coef, intercept = np.zeros_like(coef), np.zeros(1)  # The only class always wins.
        method = "perceptron" if isinstance(settings, PerceptronSettings) else "descent"
        notes = [self._alarm()] if tally["alarm"] else []
        return Model(
            settings=settings,
            names=self.layout.names,
            classes=self.classes.labels if self._classifies else None,
            intercept=intercept,
            coef=coef,
            report=Report(False, "stream", None, False, f"online {method}", 1, notes),
            n_rows=self.n_rows,
            weight=float(tally["weight"]),
            n_iter=origin.n_iter if origin else 0,
            l1=rules.l1,
            l2=rules.l2 + rules.l2_total / float(tally["weight"]),
            delta=(rules.delta or float(tally["spread"])) if rules.delta < math.inf else None,
            class_weights=self.classes.weights,
            standardizer=frame if settings.standardize else Standardizer.identity(coef.shape[1]),
            frame=frame,
            history=origin.history if origin else None,
            stream=state,
        )


def _refusal(rate: float, row: int) -> BadRow:
    if rate == AUTOMATIC:
        return BadRow("the update would overflow, since its values are too large", row)
    return DivergingRow(
        f"the update would overflow or diverge, since its values are too large, or the rate "
        f"{rate:g} is. Use a lower rate, or learning_rate='auto'",
        row,
    )
