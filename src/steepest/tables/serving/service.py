"""From a row's scores to what a model of a table answers, for a record and in SQL."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steepest.model.fitted import Model
from steepest.objective.families.deviance import Binomial, LogLink
from steepest.tables.description import Table
from steepest.tables.formulas.expressions import Call, Expression, Undefined, spelled
from steepest.tables.scorer import require_classes, unseen_notes
from steepest.tables.serving.cells import Cells
from steepest.tables.serving.dialects import DIALECTS
from steepest.tables.serving.record import RecordScorer, number
from steepest.tables.serving.score import Sum, score
from steepest.tables.serving.sql import Writer, constant, grouped
from steepest.tables.terms.levels import Levels
from steepest.types import Array

# Databases fail where e^z overflows or vanishes. A probability is 0 or 1 long before.
_LARGEST_EXPONENT = 700


@dataclass(frozen=True)
class Service:
    model: Model
    table: Table

    def __post_init__(self) -> None:
        require_classes(self.model)

    def __reduce__(self) -> tuple:
        return type(self), (self.model, self.table)  # without its functions, which are made anew

    def prediction(self, record: Any) -> tuple[Any, list[str]]:
        """Return the amount or the class of a record, and notes on what is unseen in it."""
        z, notes = self._scores(record)
        if classes := self.table.target.classes:
            return classes[
                self.table.decision.verdicts(self.model.settings.family, z).chosen[0]
            ], notes
        with np.errstate(over="ignore"):
            return float(_finite(self.table.judge(self.model).amounts(z))[0]), notes

    def probabilities(self, record: Any) -> tuple[Array, list[str]]:
        """Return the probability of each class for a record, and the notes."""
        z, notes = self._scores(record)
        return self.model.settings.family.probabilities(z)[0], notes

    def sql(self, dialect: str) -> str:
        """Return the prediction or, for two classes, the positive one's probability."""
        if dialect not in DIALECTS:
            raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}; got {dialect!r}.")
        writer, family = Writer(DIALECTS[dialect], self.table.notations), self.model.settings.family
        scores = [writer.node(tree, "\n + ") for tree in self._trees]
        offset = self._offset and writer.unless_gap(
            self._offset, "NULL", writer.number(self._offset)
        )
        if offset:
            scores = [f"({z}\n + {offset})" for z in scores]
        classes, smearing = self.table.target.classes, self.table.target.smearing
        if len(scores) > 1 or (classes and not family.has_probabilities):
            return self._class(writer, scores)
        if classes or isinstance(family, Binomial):
            sign = "" if self.table.decision.positive == 0 else "-"
            found = f"1 / (1 + {_bounded_exp(writer, sign + scores[0])})"
            found += f" + 0 * {offset}" if offset else ""  # the bounds would swallow a NULL
        elif isinstance(family, LogLink):
            found = f"exp({scores[0]})"
        elif family.degree:
            found = f"{constant(smearing)} * exp({scores[0]})" if smearing else scores[0]
        else:
            raise ValueError(f"The link of the loss {family.name!r} has no form in SQL.")
        return f"CAST({found} AS DOUBLE PRECISION)"

    def _class(self, writer: Writer, scores: list[str]) -> str:
        decision, classes = self.table.decision, self.table.target.classes
        labels = [
            writer.dialect.text(k) if isinstance(k, str) else f"({k})".upper() for k in classes
        ]
        if len(scores) == 1:
            return (
                f"CASE ({scores[0]} > 0) WHEN TRUE THEN {labels[1]} WHEN FALSE THEN {labels[0]} END"
            )
        rivals = list(zip(scores, labels, strict=True))
        if decision.threshold is None or decision.positive is None:
            return _highest(writer, rivals)
        own, label = rivals.pop(decision.positive)
        odds = grouped([_bounded_exp(writer, f"{z} - {own}") for z, _ in rivals], " + ".join)
        passes = f"1 / (1 + {odds}) >= {constant(decision.threshold)}"
        return f"CASE WHEN {passes} THEN {label} ELSE {_highest(writer, rivals)} END"

    def _scores(self, record: Any) -> tuple[Array, list[str]]:
        row, scores, unseen = self._scorer.scores(record)
        z = np.array([scores])
        if self._offset:
            if (offset := number(self._offset)(row)) is None:
                raise Undefined(f"{spelled(self._offset)} needs a value", place="In the record")
            z += offset
        return _finite(z), unseen_notes(self.table.encoding, Counter(unseen)) if unseen else []

    @cached_property
    def _offset(self) -> Expression | None:
        exposure, added = self.table.offset.exposure, self.table.offset.added
        logarithm = None if exposure is None else Call("log", (exposure,))
        return Call("+", (logarithm, added)) if logarithm and added else logarithm or added

    @cached_property
    def _trees(self) -> list[Sum]:
        pairs = zip(self.model.coef, self.model.intercept, strict=True)
        return [score(self.table.encoding, coef, intercept) for coef, intercept in pairs]

    @cached_property
    def _scorer(self) -> RecordScorer:
        encoding = self.table.encoding
        known = {
            f.name: f.known for f in encoding.factors if isinstance(f, Levels) and f.of is None
        }
        return RecordScorer(encoding, Cells(self.table.notations, known), self._trees)


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise ValueError("The prediction overflows; look for a value far beyond those of training.")
    return values


def _bounded_exp(writer: Writer, z: str) -> str:
    dialect, limit = writer.dialect, _LARGEST_EXPONENT
    return f"exp({dialect.least}({dialect.greatest}({z}, {constant(-limit)}), {constant(limit)}))"


def _highest(writer: Writer, rivals: list[tuple[str, str]]) -> str:
    """Return the label of the highest score; of equals, the first."""
    top = grouped([z for z, _ in rivals], lambda z: f"{writer.dialect.greatest}({', '.join(z)})")
    return writer.dialect.looked_up(top, rivals, "NULL")
