"""What to do, given a diagnosis. It goes by counts, never by the clock, so it is repeatable."""

from steepest.diagnostics.diagnosis import Diagnosis
from steepest.diagnostics.trials import GOAL, Entrant

# Jumping from row to row makes a stochastic epoch about this much slower than a full batch.
_STOCHASTIC_COST = 3
# Standardizing, or another optimizer, is mentioned if it gains these factors.
_WORTH_SAYING, _WORTH_SWITCHING = 10, 2


def recommend(found: Diagnosis) -> list[str]:
    """The recommendation, and then what to know if descent is wanted all the same."""
    report = found.direct.model.report
    passes = f"{report.passes:,} pass{'es' * (report.passes != 1)}"
    direct = f"Use the default, direct fit: it finds the optimum in {passes}, with nothing to tune."
    return [direct, _automatic(found), _by_hand(found), *_optimizer(found), *_scaling(found)]


def _automatic(found: Diagnosis) -> str:
    if (best := _quickest(found.automatic)) is None:
        return (
            f"Even with automatic steps, descent is not within {GOAL:.1%} after "
            f"{found.automatic[0].model.n_iter:,} epochs. A larger --l2 would help it."
        )
    return f"For descent, use --method gd{_batch_option(best)}: {_arrival(best)}."


def _by_hand(found: Diagnosis) -> str:
    if (best := _quickest(found.by_hand)) is None:
        return (
            f"No rate chosen by hand gets within {GOAL:.1%} in {found.max_epochs:,} epochs. Leave "
            "--learning-rate out, or look further with --max-epochs and --decay."
        )
    decay = getattr(best.model.settings, "decay", 0)
    options = f"--learning-rate {best.rate:g}{f' --decay {decay:g}' * bool(decay)}"
    text = f"By hand, use {options}{_batch_option(best)} --tol {GOAL}: {_arrival(best)}."
    if limit := found.sweeps["batch"].max_stable_rate:
        text += f" Full batches diverge above {limit:.3g}."
    return text


def _optimizer(found: Diagnosis) -> list[str]:
    best, plain = _quickest(found.optimizers), _quickest(found.optimizers[:1])
    if best is None or best.method == "plain":
        return []
    if (
        plain
        and plain.method == "plain"
        and plain.model.n_iter < _WORTH_SWITCHING * best.model.n_iter
    ):
        return []
    momentum = f" --momentum {best.momentum}" if best.momentum is not None else ""
    options = f"--optimizer {best.method} --learning-rate {best.rate:g}{momentum}"
    return [f"On full batches the quickest optimizer is {options}: {_arrival(best)}."]


def _scaling(found: Diagnosis) -> list[str]:
    raw, scaled = found.raw.condition, found.standardized.condition
    if raw < _WORTH_SAYING * scaled:
        return []
    start = "Keep standardizing" if found.direct.model.settings.standardize else "Standardize"
    return [
        f"{start}: it takes the condition number from {plain(raw)} to {plain(scaled)}, and the "
        "epochs at a rate chosen by hand grow with it."
    ]


def plain(value: float) -> str:
    """Four digits or the whole number, with no exponent unless it is far from 1."""
    return f"{value:,.0f}" if 1e3 <= value < 1e9 else f"{value:.4g}"


def _quickest(entrants: list[Entrant]) -> Entrant | None:
    def cost(entrant: Entrant) -> int:
        return entrant.model.n_iter * (_STOCHASTIC_COST if _batch_option(entrant) else 1)

    return min((entrant for entrant in entrants if entrant.reached), key=cost, default=None)


def _batch_option(entrant: Entrant) -> str:
    size = getattr(entrant.model.settings, "batch_size", None)
    return f" --batch-size {size}" if size else ""


def _arrival(entrant: Entrant) -> str:
    epochs = entrant.model.n_iter
    return f"it is within {GOAL:.1%} of the optimum after {epochs:,} epoch{'s' * (epochs != 1)}"
