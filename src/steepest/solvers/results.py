"""What a fit says about itself."""

import textwrap
from dataclasses import dataclass, field, fields

from steepest.errors import warn
from steepest.types import Array


@dataclass(frozen=True, repr=False)
class Report:
    """How a fit ended, and how far from the optimum."""

    converged: bool
    reason: str
    """The rule that was met ("gap", "loss_change", "target_loss", "validation", "no_mistakes"), or
    what ended the run short of it ("max_epochs", "max_iter", "stalled", "separation",
    "not_separable", "diverged"), or "stream" for a model that learns as rows arrive."""
    gap: float | None
    """None where none is claimed."""
    certified: bool
    """The gap is a proven bound, not an estimate."""
    method: str
    passes: int
    notes: list[str] = field(default_factory=list)
    warning: str | None = None
    """The note that is also issued as a warning."""

    def warn(self) -> None:
        """Issue the warning, if there is one, at the line that called `fit`."""
        if self.warning:
            warn(self.warning)

    def __repr__(self) -> str:
        verdict = "Converged" if self.converged else "Not converged"
        count = f"{self.passes:,} pass{'es' * (self.passes != 1)}"
        lines = [f"{verdict} ({self.reason}): {self.method}, {count}."]
        if self.reason == "stream":
            lines = [f"Learning from a stream: {self.method}. No gap is claimed."]
        if self.gap is not None:
            kind = "at most {:.2g} (proven)" if self.certified else "about {:.2g} (estimated)"
            lines.append(f"Gap to the optimum: {kind.format(self.gap)}.")
        lines += [
            textwrap.fill(note, 100, initial_indent="- ", subsequent_indent="  ")
            for note in self.notes
        ]
        return "\n".join(lines)


@dataclass(frozen=True, eq=False)
class History:
    """An entry for each epoch, taken after it. Read it as `history.loss` or `history["loss"]`."""

    loss: Array
    """The mean loss in the target's own units, without the penalty."""
    standardized_loss: Array
    """F."""
    gradient_norm: Array
    learning_rate: Array
    validation_loss: Array | None = None
    """The same as `loss`, on the rows that were given for validation."""
    mistakes: Array | None = None
    """The perceptron's: rows that are wrong after the epoch."""
    updates: Array | None = None
    """The perceptron's: rows that were wrong when their turn came."""
    coef: Array | None = None
    """With `keep_path`: raw coefficients after each epoch or update, each shaped like `coef_`."""
    intercept: Array | None = None
    epoch: Array | None = None
    """With `keep_path`: the epoch, counted from 1, in which each entry of the path was taken."""
    start_coef: Array | None = None
    start_intercept: Array | None = None

    def __len__(self) -> int:
        return len(self.loss)

    def keys(self) -> list[str]:
        return [item.name for item in fields(self) if getattr(self, item.name) is not None]

    def __contains__(self, name: str) -> bool:
        return name in self.keys()

    def __getitem__(self, name: str) -> Array:
        if name not in self:
            raise KeyError(f"This history has {self.keys()}, not {name!r}.")
        return getattr(self, name)


@dataclass(frozen=True, eq=False)
class PenaltyPath:
    """The strengths that cross-validation tried, from the strongest down."""

    parameter: str
    """Which penalty varies: "l1" or "l2"."""
    strengths: Array
    loss: Array
    """Mean held-out loss, in the target's own units."""
    loss_se: Array
    """Its standard error across the folds."""
    coef: Array
    """Raw coefficients fitted on all rows: strengths × outputs × columns."""

    @property
    def best(self) -> float:
        return float(self.strengths[self.loss.argmin()])
