"""A descent model that learns a row at a time. A call that fails leaves it as it was."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from steepest.kernels.online import Rows, bound_learner, bound_scorer
from steepest.kernels.stream_state import MEAN, Step
from steepest.model.fitted import Model
from steepest.objective.families import Family
from steepest.rows.arrays import refuse_non_finite
from steepest.rows.block import Block
from steepest.rows.labels import encode_labels
from steepest.settings import Epochs, PerceptronSettings, check_number
from steepest.streams import snapshots
from steepest.streams.classes import Classes
from steepest.streams.drift import Drift, alarm_text
from steepest.streams.gaps import Gaps, count_gaps
from steepest.streams.keys import Keys
from steepest.streams.memory import Memory
from steepest.streams.row import BadRow, DivergingRow, as_finite, as_float, read_row
from steepest.streams.rules import profile_for, rules_for
from steepest.types import Array

_ONE_START = np.zeros(1, np.int64)
# Kernels ignore Ctrl-C, and rows may have to be copied for them, so a call gets this many values.
_VALUES_A_CALL = 2**17
_OVERFLOW = "The prediction for this row overflows: its values are too large."


class Stream:
    """Goes on from a model, or starts from nothing.

    The methods that learn return the text of the drift alarm if they set it off, else None.
    """

    def __init__(self, settings: Epochs, model: Model | None = None) -> None:
        self.settings, self._origin, self._model = settings, model, model
        self.classes, self._family = Classes.of(settings, model), settings.family
        memory, self.keys = snapshots.resumed(settings, model)
        self._gaps, self._labelled = Gaps(self.keys), settings.classifies
        self._any_target = self._family.target_range == Family.target_range
        self._has_offset = bool(model and model.has_offset)
        self._outcomes = np.empty((1, 3))
        self._outcome = self._outcomes[0].data
        self._arrange(memory, 0)
        self._alarmed = bool(self._counters.alarm)

    def learn_one(self, x: Any, y: Any, weight: Any, offset: Any, rate: Any) -> str | None:
        keys, outcome, added = self.keys, self._outcome, 0.0 if offset is None else offset
        step, width = self._step if rate is None else self._step_at(rate), keys.width
        try:
            if self._labelled:
                outcome[0], factor = self.classes.outcomes[y]
                outcome[1], outcome[2] = weight * factor, added
            else:
                outcome[0], outcome[1], outcome[2] = y, weight, added
            row = keys.quickly(x, True) if self._any_target or self._family.admits(y) else None
        except (TypeError, ValueError, OverflowError, KeyError):
            row = None
        usual = (
            width > 0 and keys.width <= self._capacity and (offset is not None) == self._has_offset
        )
        if usual and row is not None and len(row[0]) <= self._longest:
            self._model, model = None, self._model
            learned, news = self._kernel(step, (row[0], row[1], _ONE_START, self._outcomes))
            if learned:
                return self._follow_up() if news else None
            self._model = model
        keys.forget(width)
        return self._learn_carefully(x, y, weight, offset, step)

    def learn(
        self, block: Block, names: tuple[str, ...] | None = None, classes: Array | None = None
    ) -> str | None:
        """`learn_one` over the rows, all of them or none. For classes, y holds the labels."""
        X: Any = block.X.tocsr() if block.X.sparse else block.X
        with self._all_or_nothing(X.indices if block.X.sparse else slice(None)):
            if not self.keys.width:
                gaps = dict.fromkeys(range(len(names or ())), 0)
                self._begin(Keys(names, block.n_columns, 0, gaps), block.n_columns, names)
            self._note_offset(block.offset)
            longest = int(np.diff(X.indptr).max()) if block.X.sparse else block.n_columns
            self._make_room(block.n_columns, longest)
            if classes is not None:
                self._add_classes(classes)
            try:
                self._learn_block(X, block)
            except BadRow:
                refuse_non_finite(block.X, "X", 0, self.keys.names)
                raise
        return self._follow_up()

    def scores(self, x: Any, offset: Any) -> Array:
        """A score for each output. Keys that were never learned have no effect."""
        row, scores = self.keys.quickly(x, False), np.zeros(self._score_room)
        if row is None or not self._scorer(row[0], row[1], scores):
            values, columns, *_ = self._gaps.filled(read_row(x, self.keys), self.keys, self.memory)
            scores[:] = 0
            if not self._scorer(values, np.where(columns < self.keys.width, columns, -1), scores):
                raise ValueError(_OVERFLOW)
        if offset is None and self._has_offset:
            self.model.require_offset(offset)
        scores = scores[: self._outputs]
        return scores if offset is None else scores + as_finite(offset, "offset")

    def prediction(self, x: Any, offset: Any) -> float:
        """Of an amount."""
        scores = self.scores(x, offset)
        if self._family.degree:  # The score itself, and most of a microsecond saved.
            return scores.item()
        with np.errstate(over="ignore"):
            if not math.isfinite(predicted := self._family.predict(scores[None]).item()):
                raise ValueError(_OVERFLOW)
        return predicted

    def add_columns(self, names: list[str]) -> None:
        """Columns that were 0 in all rows so far."""
        if not self.keys.width:
            self._begin(Keys((), 0, 0, {}), len(names), names)
        self._make_room(self.keys.width + len(names), 0)
        self.keys.add(names)
        self._model = None

    @property
    def n_rows(self) -> int:
        return int(self._counters.rows)

    @property
    def mean_target(self) -> float:
        return float(self.memory.state.frame[MEAN, 0])

    @property
    def drift(self) -> Drift:
        return Drift.of(self.memory, self.keys)

    @property
    def model(self) -> Model:
        """The model as it stands, with all that it takes to go on from there."""
        if self._model is None:
            parts = self.settings, self.memory, self.keys, self.classes, self._origin
            self._model = replace(snapshots.model_of(*parts), has_offset=self._has_offset)
        return self._model

    def _arrange(self, memory: Memory, longest: int) -> None:
        """Set up all that a quick row needs."""
        self.memory, self._longest, self._step = memory, longest, memory.rules.step
        self._counters, self._outputs = memory.state.counters[0], memory.state.weights.shape[1]
        self._score_room = self._outputs + len(memory.frequent)
        self._capacity = memory.capacity
        for cached in ("_kernel", "_scorer"):
            self.__dict__.pop(cached, None)

    @cached_property
    def _kernel(self) -> Callable[[Step, Rows], tuple[int, bool]]:
        memory, loss = self.memory, self._family.for_classes(len(self.classes))._replace(delta=1.0)
        scratch = memory.scratch(self._longest)
        return bound_learner(memory.state, memory.directory, memory.rules, loss, scratch)

    @cached_property
    def _scorer(self) -> Callable[[Array, Array, Array], bool]:
        return bound_scorer(self.memory.state, self.memory.directory, self.memory.rules)

    def _begin(self, keys: Keys, width: int, names: Sequence[str] | None) -> None:
        """With the columns of the first row, to which bounds and factors refer."""
        directory = self.memory.directory._replace(profile=profile_for(self.settings, width, names))
        self.keys = keys
        self._arrange(replace(self.memory, directory=directory), self._longest)

    def _note_offset(self, offset: Any) -> None:
        if offset is None and self._has_offset:
            self.model.require_offset(offset)
        self._has_offset = offset is not None

    def _make_room(self, width: int, longest: int) -> None:
        """For so many columns, and for rows of so many values."""
        memory = self.memory.widened(width)
        if memory is not self.memory or longest > self._longest:
            self._arrange(memory, max(2 * longest, self._longest))

    def _step_at(self, rate: Any) -> Step:
        if not (type(rate) is float and 0 < rate < math.inf):
            words = () if isinstance(self.settings, PerceptronSettings) else ("auto",)
            check_number("learning_rate", rate, words=words)
        if rate == "auto":
            return Step()
        return Step(False, float(rate), bool(getattr(self.settings, "average", False)))

    def _learn_carefully(self, x: Any, y: Any, weight: Any, offset: Any, step: Step) -> str | None:
        """Any row: one that needs more room or a new class, is of a rarer type, or is bad."""
        row = read_row(x, self.keys)
        check_number("sample_weight", weight := as_float(weight, "sample_weight"), zero=True)
        if np.ndim(y) or isinstance(y, dict | set):
            raise ValueError(f"y must be a single value; got {y!r}.")
        y = y if self._labelled else as_finite(y, "y")
        added = 0.0 if offset is None else as_finite(offset, "offset")
        if not weight:
            return None
        row = self._gaps.filled(row, self.keys, self.memory)
        beside = np.array([y]), *np.array([[weight], [added]], float)
        with self._all_or_nothing(row.columns[row.columns < self.keys.width]):
            if not self.keys.width:
                gaps = dict.fromkeys(range(len(row.new_keys)), 0)
                keys = Keys(() if gaps else None, 0 if gaps else row.width, 0, gaps)
                self._begin(keys, row.width, row.new_keys)
            self._note_offset(offset)
            self._make_room(row.width, len(row.values))
            for _, outcomes in self._runs(*beside):
                self._learn_rows((row.values, row.columns, _ONE_START, outcomes), step)
        if row.new_keys:
            self.keys.add(row.new_keys)
        if row.lacking:
            count_gaps(row, self.keys, self.memory)
        return self._follow_up()

    def _learn_block(self, X: Any, block: Block) -> None:
        weight = np.ones(len(block)) if block.weight is None else block.weight
        offset = np.zeros(len(block)) if block.offset is None else block.offset
        if not weight.all():  # The kernel finds bad values, but only in the rows that it is given.
            refuse_non_finite(block.X, "X", 0, self.keys.names)
        most = max(_VALUES_A_CALL * len(block) // (block.n_values + len(block)), 1)
        for numbers, outcomes in self._runs(block.y, weight, offset):
            run, first = X if len(numbers) == len(block) else X[numbers], 0
            while first < len(numbers):
                part = slice(
                    first, first + min(most, int(self._counters.next_review) - self.n_rows)
                )
                self._learn_rows(
                    (*_end_to_end(run, part), outcomes[part]), self._step, numbers[part]
                )
                first = part.stop

    def _learn_rows(self, rows: Rows, step: Step, numbers: Array | None = None) -> None:
        """Rows that end at the next review or before it."""
        values, columns, starts, _ = rows
        if not self.n_rows and not self.memory.narrow:  # All that is known of what is frequent.
            held = np.flatnonzero(values[: starts[1] if len(starts) > 1 else None])
            self._arrange(self.memory.promoted(columns[held]), self._longest)
        self._model = None
        learned, _ = self._kernel(step, rows)
        if learned < len(starts):
            raise _refusal(step, None if numbers is None else int(numbers[learned]))
        if numbers is not None:  # A single row's new keys are not yet among the columns.
            self._review()

    def _runs(self, y: Array, weight: Array, offset: Array) -> Iterator[tuple[Array, Array]]:
        """The numbers of the rows that have weight, with target, weight and offset, in runs.

        A new class begins a run, so it joins just where it would one row at a time.
        """
        live = np.flatnonzero(weight)
        if not self._labelled:
            refuse_non_finite(y, "y")
            for row in np.flatnonzero(~self._family.admits(y))[:1].tolist():
                wanted = f"the loss {self._family.name!r} needs {self._family.target_range}"
                raise BadRow(f"the target is {y[row]:g}, and {wanted}", row if len(y) > 1 else None)
            yield from [(live, np.column_stack([y, weight, offset])[live])] * bool(len(live))
            return
        labels, numbers = encode_labels(y)
        codes = numbers.astype(np.intp)[live]
        new = [k for k, label in enumerate(labels.tolist()) if label not in self.classes.outcomes]
        cuts = {0, len(live), *(int((codes == k).argmax()) for k in new if len(live))}
        for first, last in pairwise(sorted(cuts)):
            rows = live[first:last]
            self._add_classes(y[rows[:1]])
            known = np.array([self.classes.outcomes.get(y, (0, 0.0)) for y in labels.tolist()])
            positions, factors = known[codes[first:last]].T
            yield rows, np.column_stack([positions, factors * weight[rows], offset[rows]])

    def _add_classes(self, labels: Array) -> None:
        for k, label in enumerate(labels.tolist()):
            if label not in self.classes.outcomes:
                known = len(self.classes)
                self.classes, position = self.classes.with_label(labels[k : k + 1])
                rules = rules_for(self.settings, self._step, known + 1, None)
                family = self._family.for_classes(known + 1)
                self._arrange(self.memory.with_class(family, known, position, rules), self._longest)
                self._model = None

    @contextmanager
    def _all_or_nothing(self, columns: Array | slice) -> Iterator[None]:
        """Undo what rows that hold only these columns did, if anything fails."""
        before, state, records = (
            dict(self.__dict__),
            self.memory.state,
            self.memory.directory.records,
        )
        columns = slice(0) if self.memory.narrow else columns
        saved_state, saved_records = state.copy(), records[columns].copy()
        try:
            yield
        except BaseException:
            for array, saved in zip(state, saved_state, strict=True):
                array[...] = saved
            records[columns], self.__dict__ = saved_records, before
            self._arrange(self.memory, self._longest)
            raise

    def _review(self) -> None:
        if self._counters.rows >= self._counters.next_review:
            self._arrange(self.memory.reviewed(self.keys.width), self._longest)

    def _follow_up(self) -> str | None:
        self._review()
        alarmed, self._alarmed = self._alarmed, bool(self._counters.alarm)
        return alarm_text(self.memory, self.keys) if self._alarmed and not alarmed else None


def _end_to_end(X: Any, rows: slice) -> tuple[Array, Array, Array]:
    """Some rows of a storage or a CSR matrix, as the kernel takes them."""
    if not hasattr(X, "indptr"):
        values = np.ascontiguousarray(X[rows].dense(), np.float64)
        width = values.shape[1]
        return values.reshape(-1), np.arange(width), np.arange(0, values.size, width)
    starts = X.indptr[rows.start : rows.stop + 1].astype(np.int64)
    stored = slice(starts[0], starts[-1])
    values, columns = np.array(X.data[stored], np.float64), X.indices[stored].astype(np.int64)
    return values, columns, starts[:-1] - starts[0]


def _refusal(step: Step, row: int | None) -> BadRow:
    if step.automatic:
        return BadRow("the update would overflow, since its values are too large", row)
    return DivergingRow(
        f"the update would overflow or diverge, since its values are too large, or the rate "
        f"{step.rate:g} is. Use a lower rate, or learning_rate='auto'",
        row,
    )
