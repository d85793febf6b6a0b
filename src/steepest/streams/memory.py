"""All of a stream's columns, frequent and rare, and the model that they stand for."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from steepest.kernels import rare
from steepest.kernels import stream_state as at
from steepest.kernels.stream_state import Checkpoint, Directory, Rules, Scratch, State
from steepest.objective.families import Family
from steepest.streams import states
from steepest.types import Array

# Up to this many columns, all are frequent. Visiting the first number costs less than reading a
# dict. A given rate promises the textbook's step, and keeps that promise for longer.
_NARROW, _NARROW_BY_HAND = 64, 1000
# Beyond that, a column becomes frequent if this share of the rows holds it, and rare below half of
# that. So a row visits at most eight times as many columns as the mean row holds.
_FREQUENT = 0.25
# Room for columns grows by this factor. What is never written to takes no memory.
_GROWTH = 4


@dataclass(frozen=True, eq=False)
class Memory:
    """The kernels change its arrays in place. Its methods leave them as they are."""

    rules: Rules
    state: State
    directory: Directory
    frequent: Array
    """The numbers of the columns of `state`."""

    @classmethod
    def of(cls, saved: Checkpoint, rules: Rules, profile: Array) -> Self:
        state = states.with_sets(saved.state, rules, len(saved.state.weights))
        width = len(saved.frequent) + len(saved.records)
        directory = Directory(_slots(saved.frequent, width), _records(state, width), profile)
        if len(saved.records):
            directory.records[directory.slots == 0] = saved.records
        return cls(rules, state, directory, saved.frequent)

    def checkpoint(self, width: int, gaps: dict[int, int]) -> Checkpoint:
        records = self.directory.records[self._rare(width)]
        return Checkpoint(self.state.copy(), self.frequent, records, dict(gaps))

    @property
    def capacity(self) -> int:
        return len(self.directory.slots)

    @property
    def narrow(self) -> bool:
        """Whether every column is frequent, however seldom rows hold it."""
        return self.capacity <= self._most_narrow

    def scratch(self, longest: int) -> Scratch:
        """For rows of up to so many values."""
        outputs, length = self.state.weights.shape[1], self.directory.records.shape[1]
        frequent = np.vstack([self._profile(self.frequent), np.zeros((2, len(self.frequent)))])
        scores, curvature = np.empty((2, outputs, 2))
        sums, records = (
            np.empty((outputs, rare.SUMS)),
            np.empty((longest, length + outputs + rare.NOTES)),
        )
        return Scratch(self.state.copy(), frequent, scores, curvature, sums, records)

    def widened(self, width: int) -> "Memory":
        """With room for so many columns. The new ones were 0 in all rows so far."""
        if width <= self.capacity:
            return self
        narrow = width <= self._most_narrow
        capacity = width if narrow else max(width, _GROWTH * self.capacity)
        records = _records(self.state, capacity)
        records[: self.capacity] = self.directory.records
        directory = self.directory._replace(slots=_slots(self.frequent, capacity), records=records)
        wider = replace(self, directory=directory)
        return wider.promoted(np.arange(self.capacity, width)) if narrow else wider

    def reviewed(self, width: int) -> "Memory":
        """With the columns sorted anew into frequent and rare. The next review is twice as far off,
        so that all reviews together cost no more than the rows."""
        counters, held = self.state.counters[0], self.directory.records[:width, at.WEIGHT]
        window, memory = counters.rows - counters.reviewed, self
        if not self.narrow:
            mean, scale = self._frequent_moments()
            # By Cauchy–Schwarz, at least this share of all rows so far was not 0.
            share = np.square(mean / np.where(mean == 0, 1, np.hypot(mean, scale)))
            share = np.maximum(share, self.state.watch[at.HELD] / window)
            joining = (self.directory.slots[:width] == 0) & (held >= _FREQUENT * counters.weight)
            memory = self._demoted(share).promoted(np.flatnonzero(joining))
        state = memory.state.copy()
        state.watch[at.HELD] = 0
        state.counters[0].reviewed = counters.rows
        state.counters[0].next_review = counters.rows + 2 * window
        return replace(memory, state=state)

    def promoted(self, columns: Array) -> "Memory":
        """With these rare columns made frequent."""
        if not len(columns):
            return self
        known, records = len(self.frequent), self.directory.records[columns]
        state = states.with_columns(self.state, np.arange(known), len(columns))
        weights, moments = (
            state.weights[..., 1 + known :],
            self._rare_moments(columns, self.rules.intercept),
        )
        weights[2:] = _sets(self.state, records)[2:]
        weights[:2] = self._rare_slopes(columns)
        if self.rules.scaled:
            state.frame[:, 1 + known :] = moments
            state.weights[:2, :, 0] += weights[:2] @ moments[at.MEAN]
        state.watch[[at.USUAL_MEAN, at.USUAL_SCALE], known:] = self._rare_moments(columns, True)
        state.watch[at.MOVED, known:] = records[:, at.EVIDENCE] >= at.PROOF
        return self._with_frequent(state, np.append(self.frequent, columns))

    def under(self, rules: Rules, profile: Array) -> "Memory":
        """The same model, to be learned on under other settings."""
        same = (rules.optimizer, rules.step.averaged) == (
            self.rules.optimizer,
            self.rules.step.averaged,
        )
        state = states.with_sets(self.state, rules, len(self.state.weights) if same else 2)
        state.counters[0].steps *= same
        state.counters[0].penalty_weight = state.counters[0].clock
        records, kept = _records(state, self.capacity), slice(None if same else at.SETS)
        records[:, kept], columns = self.directory.records[:, kept], self._rare(self.capacity)
        memory = Memory(
            rules, state, Directory(self.directory.slots, records, profile), self.frequent
        )
        memory._write(columns, self._rare_slopes(columns))
        return memory.promoted(columns) if memory.narrow else memory

    def with_class(self, family: Family, known: int, position: int, rules: Rules) -> "Memory":
        """With a class put at `position` among those `known`, whose odds stay as they are."""

        def extended(sets: Array, sizes: list[int]) -> Array:
            signed = np.isin(np.arange(len(sets)), sizes, invert=True)[:, None, None]
            other = np.where(signed, -sets, sets)
            if known < 2:  # A single output speaks for the second class; a lone class is the first.
                return other if known and position == 0 else sets
            if known == 2:
                sets = np.concatenate([other, sets], axis=1) / (1 + signed * family.likelihood)
            return np.insert(sets, position, (signed * sets).mean(axis=1) * family.joint, axis=1)

        weights = np.array(extended(self.state.weights, [at.SECOND_MOMENT]), order="C")
        if known >= 2 and not family.joint and rules.intercept:
            weights[:2, position, 0] = family.link(np.zeros(1))
        state, old = self.state.copy()._replace(weights=weights), self.directory.records
        records, held = _records(state, self.capacity), np.flatnonzero(old[:, at.WEIGHT])
        sets = extended(_sets(self.state, old[held]), [at.PRECISION, at.SECOND_MOMENT])
        records[held] = np.hstack(
            [old[held, : at.SETS], sets.T.reshape(len(held), weights[..., 0].size)]
        )
        return Memory(rules, state, self.directory._replace(records=records), self.frequent)

    def raw_weights(self, width: int) -> tuple[Array, Array]:
        """The coefficients and the intercepts."""
        mixed, others = self._mixed(), self._rare(width)
        coef = np.empty((len(mixed), width))
        coef[:, self.frequent] = np.clip(mixed[:, 1:], *self._profile(self.frequent)[at.LOW :])
        coef[:, others] = self._rare_slopes(others)[at.AVERAGE]
        return coef, mixed[:, 0] - (mixed[:, 1:] * self.state.frame[at.MEAN, 1:]).sum(axis=1)

    def frame(self, width: int) -> Array:
        """The centre and the scale of each column, as two rows."""
        frame = self._rare_moments(np.arange(width), self.rules.intercept) * self.rules.scaled
        frame[:, self.frequent] = self.state.frame[:, 1:]
        return frame

    def means(self, columns: Array) -> Array:
        """The mean and the standard deviation of each of some columns, as two rows."""
        moments, slots = self._rare_moments(columns, True), self.directory.slots[columns]
        known = (
            self.state.frame[:, 1:] if self.rules.scaled and self.rules.intercept else self._usual
        )
        moments[:, slots > 0] = known[:, slots[slots > 0] - 1]
        return moments

    @property
    def _usual(self) -> Array:
        return self.state.watch[[at.USUAL_MEAN, at.USUAL_SCALE]]

    @property
    def _most_narrow(self) -> int:
        return _NARROW if self.rules.step.automatic else _NARROW_BY_HAND

    def _rare(self, width: int) -> Array:
        return np.flatnonzero(self.directory.slots[:width] == 0)

    def _profile(self, columns: Array) -> Array:
        return self.directory.profile.take(columns, axis=1, mode="clip")

    def _mixed(self) -> Array:
        mix, weights = self.state.counters[0].mix, self.state.weights
        return mix * weights[at.LAST] + (1 - mix) * weights[at.AVERAGE]

    def _frequent_moments(self) -> Array:
        return self.state.frame[:, 1:] if self.rules.scaled else self._usual

    def _rare_moments(self, columns: Array, centred: bool) -> Array:
        record = self.directory.records[columns].T
        share = record[at.WEIGHT] / (self.state.counters[0].weight or 1)
        mean, size = share * record[at.VALUE_MEAN] * centred, record[at.SIZE]
        variance = share - np.square(mean / np.where(size == 0, 1, size))
        return np.array([mean, size * np.sqrt(np.maximum(variance, 0))])

    def _rare_slopes(self, columns: Array) -> Array:
        """[LAST, AVERAGE] × outputs × columns. The second is the model's."""
        state, rules, profile = self.state, self.rules, self._profile(columns)
        record = self.directory.records[columns].T
        size = rare.size_of(rules, record, 1.0)
        slopes = np.empty((2, state.weights.shape[1], len(columns)))
        with np.errstate(all="ignore"):
            strengths = rare.strengths(state, rules, record, size, profile)
            for k in range(slopes.shape[1]):
                last = rare.effect(state, rules, record, k, *strengths)
                slopes[:, k] = last, rare.averaged(state, rules, record, k, last)
            return np.clip(slopes / size, *profile[at.LOW :])

    def _write(self, columns: Array, slopes: Array) -> None:
        """The inverse of `_rare_slopes`. A column's precision is that of the rows that held it."""
        state, rules, counters = self.state, self.rules, self.state.counters[0]
        record = self.directory.records[columns].T
        rows, size = record[at.WEIGHT] / counters.mean_weight, rare.size_of(rules, record, 1.0)
        if len(columns) and not counters.prior:
            counters.prior = max(rows.sum() / counters.clock, 1)
        record[at.SEEN] = counters.rows
        strengths = rare.strengths(state, rules, record, size, self._profile(columns))
        for k, (last, average) in enumerate((slopes * size).swapaxes(0, 1)):
            first = rare.first_of(state, k)
            record[first + at.PRECISION] = rows * counters.curvature
            if rules.step.averaged:
                record[first + at.FIRST_MOMENT] = (last - average) * counters.clock
            theta = last if rules.step.averaged else average
            rare.set_effect(state, rules, record, k, theta, *strengths)
        self.directory.records[columns] = record.T

    def _demoted(self, share: Array) -> "Memory":
        """Without those frequent columns that too small a share of the rows holds."""
        leaving, counters = share < _FREQUENT / 2, self.state.counters[0]
        if not leaving.any():
            return self
        columns, (mean, scale) = self.frequent[leaving], self._frequent_moments()[:, leaving]
        weights = self.state.weights[..., 1:][..., leaving]
        root = np.hypot(mean, scale)
        share = np.maximum(share[leaving], 1 / counters.rows)
        record = np.zeros((self.directory.records.shape[1], len(columns)))
        record[at.WEIGHT] = share * counters.weight * (root > 0)
        record[at.VALUE_MEAN], record[at.SIZE] = mean / share, root / np.sqrt(share)
        record[at.UNIT] = record[at.SIZE]
        record[at.RECENT_SUM], record[at.RECENT_SQUARES] = mean, share * (root > 0)
        record[at.EVIDENCE] = self.state.watch[at.MOVED, leaving] * at.PROOF
        record[at.SETS :] = weights.swapaxes(0, 1).reshape(-1, len(columns))
        records = self.directory.records.copy()
        records[columns] = record.T

        slopes = (
            weights[:2] if self.rules.step.averaged else self._mixed()[None, :, 1:][..., leaving]
        )
        slopes = np.broadcast_to(slopes, weights[:2].shape)
        state = states.with_columns(self.state, np.flatnonzero(~leaving), 0)
        state.weights[:2, :, 0] -= slopes @ self.state.frame[at.MEAN, 1:][leaving]
        memory = replace(self, directory=self.directory._replace(records=records))
        memory = memory._with_frequent(state, self.frequent[~leaving])
        memory._write(columns, slopes)
        return memory

    def _with_frequent(self, state: State, frequent: Array) -> "Memory":
        new = frequent >= state.counters[0].fitted
        order = np.argsort(new, kind="stable")
        state = states.with_columns(state, order, 0)
        state.counters[0].frozen = len(new) - new.sum()
        directory = self.directory._replace(slots=_slots(frequent[order], self.capacity))
        return Memory(self.rules, state, directory, frequent[order])


def _slots(frequent: Array, capacity: int) -> Array:
    slots = np.zeros(capacity, np.int32)
    slots[frequent] = np.arange(1, len(frequent) + 1)
    return slots


def _records(state: State, count: int) -> Array:
    return np.zeros((count, at.SETS + state.weights[..., 0].size))


def _sets(state: State, records: Array) -> Array:
    """The records' numbers for each output, arranged as `State.weights` is."""
    sets, outputs, _ = state.weights.shape
    return records[:, at.SETS :].reshape(len(records), outputs, sets).T
