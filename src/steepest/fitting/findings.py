"""Why descent with a rate chosen by hand went wrong, in plain words and with numbers."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steepest.objective import optimizers
from steepest.passes.objective import Objective
from steepest.settings import Descent
from steepest.solvers.curvature import Curvature, curvature_of
from steepest.types import Array

_AUTO = "learning_rate='auto'"
# A rate this far below the best one is the cause of a slow run.
_TOO_SMALL = 0.1
# From this condition number on, even the best rate needs thousands of epochs.
_BADLY_CONDITIONED = 1e3
# With fewer epochs than this, a run shows no pattern.
_ENOUGH_EPOCHS = 8
# A table with more values than this is judged on a sample, which is good to a few percent.
_SAMPLE_VALUES = 2**21
# On a noise floor, at least this share of the epochs raises the loss.
_RISING = 0.2
# The best rate for momentum is a hair below its limit, so advice keeps this far from the curvature.
_ROOM = 1.05


@dataclass(frozen=True)
class Examiner:
    """Reads a run's values of F against the curvature of its problem."""

    objective: Objective
    settings: Descent
    values: Array
    sampled: bool = True

    def divergence(self, epoch: int) -> str:
        settings, limit = self.settings, self._limit
        seen = ", ".join(f"{value:.5g}" for value in self.values[-3:])
        text = f"Descent diverged in epoch {epoch}" + f" (the loss before: {seen})" * bool(seen)
        rate = f"learning_rate={settings.learning_rate:g}"
        if self._adaptive:
            return (
                f"{text}: steps as long as {rate} overflow the loss. Use a lower rate, or {_AUTO}."
            )
        if float(settings.learning_rate) >= self._stable:
            text += f": {rate} is above the stable limit of {self._stable:.4g}{self._with_momentum}"
            text += " for full batches" * (not self._whole)
        elif self._whole:
            text += f": {rate} is above the stable limit where the loss curves most"
        else:
            text += f": {rate} is above the stable limit for batches of {self._batch}, which a few"
            text += " far rows can bring well below the usual one"
        known = self._whole and float(settings.learning_rate) >= self._stable
        good = self._spectrum.best_rate if known else min(limit, settings.rate(0)) / 10
        scaling = " standardize=True," * (not settings.standardize)
        return f"{text}. Use{scaling} a rate of {min(good, limit / 2):.2g} or less, or {_AUTO}."

    def shortfall(self) -> str:
        """The likeliest cause of a gap above tol, and its cure."""
        if len(self.values) < _ENOUGH_EPOCHS and self.objective.rows.n_values > _SAMPLE_VALUES:
            return self._budget()
        causes = [self._kinked, self._noise, self._unstable, self._decay, self._momentum]
        causes += [self._conditioning, self._oscillation, self._timid]
        if self._adaptive:
            causes = [self._kinked, self._adaptive_floor, self._short_steps]
        return next(filter(None, (cause() for cause in causes)), None) or self._budget()

    def remark(self) -> str | None:
        """What slowed down a run that did get there."""
        if len(self.values) < 4 * _ENOUGH_EPOCHS or not self.objective.quadratic or self._adaptive:
            return None
        if self._gain > 1:
            return self._momentum()
        return self._conditioning() or self._oscillation() or self._timid()

    def _kinked(self) -> str | None:
        if self.objective.family.max_curvature or not self._wanders:
            return None
        return (
            f"The loss {self.settings.loss!r} has a kink, which subgradient steps cross back and "
            "forth: the gap falls only as fast as the rate does. Use decay, or a direct fit."
        )

    def _adaptive_floor(self) -> str | None:
        if not self._wanders:
            return None
        name, wander = (
            optimizers.TITLES[self.settings.optimizer],
            self._tail.std() / self._tail.mean(),
        )
        return (
            f"The run sits on {name}'s floor: its steps stay about as long as the rate, "
            f"{self._last_rate:.3g}, however small the gradient gets, so the loss wanders by "
            f"{100 * wander:.2g}% and gets no lower. Use a lower or falling rate, or {_AUTO}."
        )

    def _short_steps(self) -> str | None:
        if len(self.values) < self.settings.max_epochs:
            return None
        name = optimizers.TITLES[self.settings.optimizer]
        why = "shrink as the gradients add up"
        if self.settings.optimizer != "adagrad":
            why = f"move a weight by about the rate, {self._last_rate:.3g}"
        cure = "" if self.settings.standardize else " standardize=True,"
        return (
            f"The loss is still falling, and {name}'s steps {why}. Use{cure} a higher rate, more "
            f"epochs, or {_AUTO}."
        )

    def _momentum(self) -> str | None:
        """Where another setting would be several times as quick."""
        spectrum, name = self._spectrum, self.settings.optimizer
        if self._gain <= 1 or not self._whole or self._last_rate > self._stable:
            return None
        best = Curvature(_ROOM * spectrum.largest, spectrum.smallest).best_setting(name)
        ends, rule = np.array([spectrum.smallest, spectrum.largest]), self.settings.update_rule
        kept = optimizers.contraction(rule, self._last_rate * ends).max()
        at_best = optimizers.Optimizer.named(name, best["momentum"])
        if kept**2 <= optimizers.contraction(at_best, best["learning_rate"] * ends).max():
            return self._budget() if len(self.values) == self.settings.max_epochs else None
        fault = "is too weak for this rate and curvature"
        if kept <= math.sqrt(self.settings.momentum) * (1 + 1e-9):
            fault = "overshoots and swings back. That is no divergence, but the swings fade slowly"
        digits = 2 - int(math.log10(1 - best["momentum"]))
        return (
            f"A momentum of {self.settings.momentum:g} {fault}. At the condition number "
            f"{spectrum.condition:,.0f}, the best setting is learning_rate="
            f"{best['learning_rate']:.3g} with momentum={best['momentum']:.{digits}f}."
        )

    def _unstable(self) -> str | None:
        if self._last_rate <= self._stable or (np.diff(self._tail) <= 0).all():
            return None
        return (
            f"The rate {self._last_rate:.3g} is above the stable limit of "
            f"{self._stable:.4g}{self._with_momentum}, so the loss keeps rising and falling. "
            f"Use a rate below that, or {_AUTO}."
        )

    def _noise(self) -> str | None:
        if self._whole or len(self.values) < _ENOUGH_EPOCHS:
            return None
        if self._last_rate > self._stable:
            return None
        jumps, wander = np.diff(self._tail), self._tail.std() / self._tail.mean()
        # Without shuffling, the floor is a cycle on which the loss stands still.
        settled = np.exp(-2 * self._spectrum.smallest * self._travel) < self.settings.tol
        if np.mean(jumps > 0) < _RISING and not settled:
            return None
        return (
            f"The run sits on its noise floor: with batches of {self._batch} at rate "
            f"{self._last_rate:.3g}, the loss wanders by {wander:.2%} "
            f"and gets no lower. Use a lower or falling rate, larger batches, or {_AUTO}."
        )

    def _decay(self) -> str | None:
        first, settings = self.settings.rate(0), self.settings
        steady = first * self._gain * self._steps * len(self.values)
        # It is to blame if the rate has become tiny, or the first one would have got there.
        tiny = self._last_rate < _TOO_SMALL * min(first, self._limit)
        enough = math.exp(-2 * self._spectrum.smallest * steady) < settings.tol
        if self._last_rate > first / 2 or not (tiny or enough):
            return None
        return (
            f"The decay shrank the rate too soon, from {first:.3g} to {self._last_rate:.3g}, "
            f"before the weights arrived. Use less decay or a longer halve_every, or {_AUTO}."
        )

    def _conditioning(self) -> str | None:
        spectrum = self._spectrum
        if spectrum.condition < _BADLY_CONDITIONED or self._too_small:
            return None
        cure = _AUTO if self.settings.standardize else f"standardize=True or {_AUTO}"
        epochs = 1 / (spectrum.smallest * self._last_rate * self._gain * self._steps)
        return (
            f"Bad conditioning (condition number {spectrum.condition:,.0f}) makes the loss look "
            f"flat while the weights are still far off: the weakest direction takes {epochs:,.0f} "
            f"epochs to shrink by a factor of e. Use {cure}."
        )

    def _oscillation(self) -> str | None:
        spectrum, rate = self._spectrum, self._last_rate
        overshoot = rate * spectrum.largest - 1
        if not (self._whole and self.objective.family.quadratic and 0.5 < overshoot <= 1):
            return None
        if rate <= spectrum.best_rate or self._gain > 1:
            return None
        return (
            f"The rate {rate:.3g} is stable but oscillates: each step overshoots the minimum by "
            f"{overshoot:.1%} of the way. The best rate is {spectrum.best_rate:.3g}."
        )

    def _timid(self) -> str | None:
        if not self._too_small:
            return None
        good = self._spectrum.best_rate if self._whole else self._limit / 10
        return f"The rate {self.settings.rate(0):.3g} is too small. Try {good:.3g}, or {_AUTO}."

    def _budget(self) -> str:
        if len(self.values) < self.settings.max_epochs:
            return "The loss changed by less than tol while still falling. Use stop='gap'."
        return f"The epoch budget ran out. Raise max_epochs, or use {_AUTO}."

    @property
    def _too_small(self) -> bool:
        return self.settings.rate(0) < _TOO_SMALL * self._limit / (2 if self._whole else 20)

    @cached_property
    def _spectrum(self) -> Curvature:
        """Of F, or for a loss that is not quadratic, of the most that it can curve."""
        rows = self.objective.rows
        if self.sampled:
            size = max(_SAMPLE_VALUES * rows.n_rows // (rows.n_values + 1), 10 * rows.n_columns)
            sample = self.objective.on(rows.sample(size))
            rows = sample.rows if sample.weight else rows
        found = curvature_of(rows, self.settings, steps=40)
        factor = self.objective.curvature / 2
        ridge = 2 * float(self.settings.l2)
        return Curvature(factor * found.largest + ridge, factor * found.smallest + ridge)

    @cached_property
    def _limit(self) -> float:
        """About the highest stable rate at this batch size, if no row is far from the others."""
        largest, coordinates = self._spectrum.largest, self.objective.coordinates
        if self._whole:
            return self._stable
        typical = self.objective.curvature * coordinates.stated_row_square()
        return 1 / (1 / self._stable + self._gain * max(typical - largest, 0) / (2 * self._batch))

    @property
    def _stable(self) -> float:
        """The same for full batches."""
        return optimizers.stable_limit(self.settings.update_rule) / self._spectrum.largest

    @property
    def _gain(self) -> float:
        return optimizers.amplification(self.settings.update_rule)

    @property
    def _adaptive(self) -> bool:
        return optimizers.is_adaptive(self.settings.update_rule)

    @property
    def _with_momentum(self) -> str:
        return f" at momentum={self.settings.momentum:g}" * (self._gain > 1)

    @property
    def _wanders(self) -> bool:
        """Whether the loss has stopped falling: it often rises, or it goes round a cycle."""
        if len(self.values) < _ENOUGH_EPOCHS:
            return False
        tail = self._tail
        return bool(np.mean(np.diff(tail) > 0) >= _RISING or tail[-1] >= tail[0] * (1 - 1e-9))

    @property
    def _batch(self) -> int:
        return min(
            self.settings.batch_size or self.objective.rows.n_rows, self.objective.rows.n_rows
        )

    @property
    def _whole(self) -> bool:
        return self._batch == self.objective.rows.n_rows

    @property
    def _steps(self) -> int:
        return -(-self.objective.rows.n_rows // self._batch)

    @property
    def _last_rate(self) -> float:
        return max(self.settings.rate(len(self.values) - 1), 1e-300)

    @property
    def _travel(self) -> float:
        """The sum of the rates of all steps."""
        return (
            float(self.settings.rate(np.arange(len(self.values))).sum()) * self._gain * self._steps
        )

    @property
    def _tail(self) -> Array:
        return self.values[len(self.values) // 2 :]
