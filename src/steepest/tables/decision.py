"""How a table's classifier gets from scores to a class."""

from typing import Annotated, Self

import msgspec
import numpy as np

from steepest.objective.families import Family
from steepest.scoring.classes import Verdicts
from steepest.tables import names
from steepest.tables.columns.target import Target
from steepest.tables.options import Options
from steepest.types import Array


class Decision(msgspec.Struct, frozen=True, omit_defaults=True):
    positive: Annotated[int, msgspec.Meta(ge=0)] | None = None
    """The position among the classes of the one that the user named."""
    threshold: Annotated[float, msgspec.Meta(gt=0, lt=1)] | None = None
    """The probability from which that class is predicted. Without one, the likeliest wins."""

    @classmethod
    def of(cls, options: Options, target: Target, family: Family) -> Self:
        """Resolve the options `positive` and `threshold`."""
        asked, classes = options.positive, list[object](target.classes)
        if asked is None and options.threshold is None:
            return cls()
        if not classes:
            raise ValueError(
                f"positive and threshold are for classes, and {target.name!r} is taken for "
                "amounts. Leave them out, or add --task classification."
            )
        if asked is not None and target.label(asked) not in classes:
            raise ValueError(f"positive must be one of {names.listing(classes)}; got {asked!r}.")
        if asked is None and len(classes) > 2:
            raise ValueError("With three classes or more, say by --positive whose threshold it is.")
        if options.threshold is not None and not family.has_probabilities:
            raise ValueError(
                f"threshold is a probability, and the loss {family.name!r} gives none."
            )
        threshold = options.threshold and float(options.threshold)
        return cls(None if asked is None else classes.index(target.label(asked)), threshold)

    def of_interest(self, classes: int) -> int | None:
        """Return the position of the positive class: the one named, or else the second of two."""
        return 1 if self.positive is None and classes == 2 else self.positive

    def verdicts(self, family: Family, scores: Array) -> Verdicts:
        """Return the classes and the probabilities of rows with these scores."""
        chosen, positive = family.predict(scores), self.of_interest(max(scores.shape[1], 2))
        chances = family.probabilities(scores) if family.has_probabilities else None
        if positive is None:
            return Verdicts(chosen, chances)
        if chances is None:
            own = scores[:, positive] if scores.shape[1] > 1 else scores[:, 0] * (2 * positive - 1)
            return Verdicts(chosen, None, positive, own)
        if self.threshold is not None:
            rival = np.where(np.arange(chances.shape[1]) == positive, -1, chances).argmax(axis=1)
            chosen = np.where(chances[:, positive] >= self.threshold, positive, rival)
        return Verdicts(chosen, chances, positive, chances[:, positive])
