"""The coefficient table."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from steepest.inference.figures import figure, p_value
from steepest.inference.uncertainty import Uncertainty, quantile
from steepest.types import Array

if TYPE_CHECKING:
    import polars as pl

_STATISTICS = {"r2": "R²", "adjusted_r2": "adjusted R²", "f": "F", "deviance": "deviance"}
_STATISTICS |= {"null_deviance": "null deviance", "dispersion": "dispersion", "aic": "AIC"}
_WIDTH = 100


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Summary:
    """A row for the intercept and for each column; with several outputs, that for each of them.

    Where there is no standard error the figures are NaN, and `remarks` or `notes` say why.
    """

    terms: list[str]
    owners: list[Any] | None
    """With several outputs, the class or the target of each row."""
    coef: Array
    se: Array
    t: Array
    p: Array
    low: Array
    high: Array
    remarks: list[str]
    listed: Array
    """Whether each row is printed: not if l1 set it to zero."""
    level: float
    freedom: float | None
    """Of Student's t; None where the statistic is a normal z."""
    errors: str | None
    """Their kind, if there are any."""
    statistics: dict[str, float]
    notes: list[str]
    """Sentences on the kind of errors, on what is withheld, and on how to read the table."""
    quantity: str = "coefficient"
    owner: str = "class"

    @classmethod
    def of(
        cls,
        coef: Array,
        se: Array,
        freedom: Array,
        places: Array,
        found: Uncertainty,
        **fields: Any,
    ) -> Self:
        """For the weights at these places in the flattened θ."""
        from scipy.special import stdtr

        usable = np.where(se > 0, se, np.nan)
        t, reach, known = coef / usable, quantile(fields["level"], freedom) * usable, (se > 0).any()
        missing = np.where((coef == 0) & found.approximate, "set to zero", "not determined")
        withheld = np.isin(places, found.withheld) | (found.root is None)
        withheld |= se == 0
        remarks = np.where(withheld, "withheld", np.where(np.isnan(se), missing, "")).tolist()
        notes = [f"Standard errors: {found.description or found.kind}."] * bool(known)
        notes += ["They are approximate, because of the penalty."] * found.approximate
        if thin := np.count_nonzero(np.isin(places, [place for place, _ in found.thin]) & (se > 0)):
            notes.append(f"Few rows decide {thin:,} of them, whose intervals are wider for it.")
        if withheld.any() and found.why:
            subject = "Some errors are withheld" if known else "There are no standard errors"
            notes.append(f"{subject}: {found.why}.")
        return cls(
            coef=coef,
            se=se,
            t=t,
            p=2 * stdtr(freedom, -np.abs(t)),
            low=coef - reach,
            high=coef + reach,
            remarks=remarks,
            freedom=found.freedom,
            errors=None if withheld.all() else found.kind,
            statistics=dict(found.statistics),
            notes=[*notes, *found.notes],
            **fields,
        )

    @classmethod
    def of_targets(cls, parts: Sequence[Self]) -> Self:
        """The tables of several targets as one. Of the statistics, it has those that they share."""
        first, *rest = parts
        arrays = ("coef", "se", "t", "p", "low", "high", "listed")
        joined: Any = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in arrays
        }
        notes = dict.fromkeys(
            note if all(note in each.notes for each in parts) else f"Target {j}: {note}"
            for j, part in enumerate(parts)
            for note in part.notes
        )
        counts = {
            name: first.statistics[name] for name in ("rows", "df") if name in first.statistics
        }
        return replace(
            first,
            terms=first.terms * len(parts),
            owners=[j for j, part in enumerate(parts) for _ in part.terms],
            owner="target",
            remarks=[remark for part in parts for remark in part.remarks],
            errors=", ".join(dict.fromkeys(part.errors for part in parts if part.errors)) or None,
            statistics={
                k: v for k, v in counts.items() if all(p.statistics.get(k) == v for p in rest)
            },
            notes=list(notes),
            **joined,
        )

    def as_ratios(self, name: str) -> Self:
        """With e^coefficient and its interval. Its error is by the delta method."""
        with np.errstate(over="ignore"):
            coef, low, high = np.exp([self.coef, self.low, self.high])
        return replace(self, coef=coef, se=coef * self.se, low=low, high=high, quantity=name)

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=[*notes, *self.notes])

    def only(self, rows: Array) -> Self:
        """With no other rows printed than those of the mask."""
        return replace(self, listed=self.listed & rows)

    @property
    def names(self) -> list[str]:
        if self.owners is None:
            return self.terms
        return [f"{owner}: {term}" for owner, term in zip(self.owners, self.terms, strict=True)]

    def to_frame(self) -> "pl.DataFrame":
        """The table as a Polars frame, with null for what is withheld."""
        import polars as pl

        figures = {name: pl.Series(x, nan_to_null=True) for name, x in self._figures.items()}
        return pl.DataFrame(self._labels | figures)

    def records(self) -> list[dict[str, Any]]:
        """The rows of `to_frame` as plain data."""
        figures = {
            name: [value if math.isfinite(value) else None for value in values.tolist()]
            for name, values in self._figures.items()
        }
        columns = self._labels | figures
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    @property
    def headings(self) -> list[str]:
        tails = (f"{100 * share:g}%" for share in ((1 - self.level) / 2, (1 + self.level) / 2))
        tests = ["std. error", "z" if self.freedom is None else "t", "p", *tails]
        return ["", self.quantity, *(tests if self.errors else ())]

    @property
    def cells(self) -> list[list[str]]:
        """The printed rows as text, with a remark in place of figures that do not exist."""
        names = self.names
        return [
            [names[i] if names[i].isprintable() else repr(names[i]), *self._cells(i)]
            for i in np.flatnonzero(self.listed).tolist()
        ]

    @property
    def fit_line(self) -> str:
        """The `statistics` that a reader looks for first."""
        found = self.statistics
        shown = ("r2", "adjusted_r2", "f", "aic") if "r2" in found else _STATISTICS
        parts = [f"{_STATISTICS[name]} {figure(found[name], 4)}" for name in shown if name in found]
        if "df" in found:
            parts.insert(0, f"{found['rows']:,} rows, {found['df']:,} degrees of freedom")
        return "; ".join(parts) + "." * bool(parts)

    def __repr__(self) -> str:
        table = [self.headings, *self.cells]
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        lines = [
            "  ".join([name.ljust(first), *map(str.rjust, row, widths)]) for name, *row in table
        ]
        lines += [textwrap.fill(note, _WIDTH) for note in (*self.notes, self.fit_line) if note]
        return "\n".join(line.rstrip() for line in lines)

    def _repr_html_(self) -> str:
        from steepest.markup import TextTable, render  # It loads Jinja.

        remark = " ".join([*self.notes, self.fit_line])
        return render("notebook.html", table=TextTable("", self.headings, self.cells, remark))

    @property
    def _labels(self) -> dict[str, Sequence[Any]]:
        return {"term": self.terms} | ({} if self.owners is None else {self.owner: self.owners})

    @property
    def _figures(self) -> dict[str, Array]:
        tests = {"statistic": self.t, "p": self.p, "low": self.low, "high": self.high}
        return {"coefficient": self.coef, "std_error": self.se} | tests

    def _cells(self, i: int) -> list[str]:
        se = self.se[i]
        coef, low, high = self.coef[i], figure(self.low[i], 5, se), figure(self.high[i], 5, se)
        tests = [figure(se, 4), f"{self.t[i]:z,.2f}", p_value(self.p[i]), low, high]
        if self.remarks[i]:
            tests = [self.remarks[i], "", "", "", ""]
        return ["" if math.isnan(coef) else figure(coef, 6, se), *(tests if self.errors else ())]
