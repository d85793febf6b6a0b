"""A model's weights by name, with what is known of their errors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np

from steepest.inference.summary import Summary
from steepest.inference.uncertainty import Uncertainty, about_origin, quantile, raw_units
from steepest.inference.wald import WaldTest
from steepest.objective.families import Family
from steepest.objective.standardizer import Standardizer
from steepest.types import Array


@dataclass(frozen=True, eq=False)
class Coefficients:
    values: Array
    """In raw units: outputs × (1 + columns), intercept first."""
    frame: Standardizer
    uncertainty: Uncertainty
    family: Family
    names: Sequence[str] | None
    classes: list[Any] | None
    _: KW_ONLY
    intercept: bool
    selected: bool
    """l1 chose the columns."""

    @cached_property
    def errors(self) -> Array:
        """Shaped like `values`, with NaN where there is none."""
        if self.uncertainty.root is None:
            return np.full(self.values.shape, np.nan)
        return self.uncertainty.standard_errors(self.frame)

    @cached_property
    def terms(self) -> list[str]:
        return ["intercept", *(self.names or (f"x{j}" for j in range(len(self.frame.x_mean))))]

    def reach(self, level: float) -> Array:
        """How far each interval extends to either side."""
        return quantile(level, self._freedoms) * self.errors

    def summary(self, level: float = 0.95, ratios: bool = False) -> Summary:
        if ratios and not self.family.ratio:
            raise ValueError(
                f"The {self.family.name} loss has no ratios: its link is no logarithm."
            )
        first, outputs = int(not self.intercept), len(self.values)
        places = np.arange(self.values.size).reshape(self.values.shape)[:, first:].ravel()
        terms, classes, notes = self.terms[first:], self.classes or [], []
        listed = (self.values != 0) | (not self.selected)
        listed[:, 0] = True
        if dropped := np.count_nonzero(~listed):
            notes.append(
                f"l1 set {dropped:,} of {listed[:, 1:].size:,} slopes to 0; they are not listed."
            )
        if len(classes) == 2:
            subject = "Ratios above 1" if ratios else "Positive coefficients"
            notes.append(f"{subject} speak for {classes[1]!r}.")
        elif classes and ratios:
            notes.append("Each class is compared with the geometric mean of all.")
        summary = Summary.of(
            self.values.flat[places],
            self.errors.flat[places],
            self._freedoms.flat[places],
            places,
            self.uncertainty,
            terms=terms * outputs,
            owners=[label for label in classes for _ in terms] if outputs > 1 else None,
            listed=listed.flat[places],
            level=level,
        ).noting(*notes)
        return summary.as_ratios(self.family.ratio) if ratios else summary

    def test(self, terms: Any, groups: Mapping[str, slice] | None = None) -> WaldTest:
        """`groups` has further names, each for some of the columns."""
        asked = (
            list(terms) if isinstance(terms, Iterable) and not isinstance(terms, str) else [terms]
        )
        if not asked:
            raise ValueError("Name at least one term to test.")
        places = sorted({place for term in asked for place in self._places(term, groups or {})})
        found = self.uncertainty
        if found.root is None:
            raise ValueError(f"This model has no standard errors: {found.why}.")
        if missing := [place for place in places if not (self.errors[:, place] > 0).all()]:
            hidden = {place % len(self.terms) for place in found.withheld}
            why = found.why if missing[0] in hidden or found.noise == 0 else "it is not determined"
            raise ValueError(f"{self.terms[missing[0]]!r} cannot be tested: {why}.")
        # Several classes' weights add up to zero, so the first follows from the others.
        outputs = slice(len(self.values) > 1, None)
        values = (self.values / raw_units(self.frame))[outputs, places].ravel()
        root = about_origin(self.frame, found.root)[outputs, places].reshape(len(values), -1)
        names = [
            term if isinstance(term, str) else self.terms[self._places(term, {})[0]]
            for term in asked
        ]
        freedom = float(self._freedoms[:, places].min())
        return WaldTest.of(names, values, root, freedom if freedom < np.inf else None)

    @cached_property
    def _freedoms(self) -> Array:
        return self.uncertainty.freedoms(self.values.shape)

    def _places(self, term: Any, groups: Mapping[str, slice]) -> Sequence[int]:
        """Where a term's coefficients stand among `terms`."""
        slopes = range(1, len(self.terms))
        if isinstance(term, int | np.integer) and 0 <= term < len(slopes):
            return [slopes[term]]
        if term in groups:
            return slopes[groups[term]]
        if str(term) in self.terms[1:]:
            return [self.terms.index(str(term), 1)]
        if term == "intercept" and self.intercept:
            return [0]
        nearest = get_close_matches(str(term), list({*groups, *self.terms}), cutoff=0.4)
        hint = f" Nearest: {', '.join(map(repr, nearest))}." * bool(nearest)
        raise ValueError(f"This model has no term {term!r}.{hint}")
