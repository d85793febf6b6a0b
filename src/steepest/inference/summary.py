"""The coefficient table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steepest.inference.uncertainty import Uncertainty
from steepest.types import Array


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """A row for the intercept and for each column; with several classes, that for each class.

    Where there is no standard error the figures are NaN, and `remarks` says why.
    """

    names: list[str]
    coef: Array
    se: Array
    t: Array
    p: Array
    low: Array
    high: Array
    remarks: list[str]
    level: float
    freedom: float | None
    """Of Student's t; None where the statistic is a normal z."""
    approximate: bool

    @classmethod
    def of(
        cls, names: Sequence[str], coef: Array, se: Array, uncertainty: Uncertainty, level: float
    ) -> "Summary":
        with np.errstate(divide="ignore", invalid="ignore"):
            t = coef / se
        reach = uncertainty.quantile(level) * se
        missing = np.where((coef == 0) & uncertainty.approximate, "set to zero", "not determined")
        remarks = np.where(np.isnan(se), missing, "").tolist()
        return cls(
            list(names),
            coef,
            se,
            t,
            uncertainty.p_values(t),
            coef - reach,
            coef + reach,
            remarks,
            level,
            uncertainty.freedom,
            uncertainty.approximate,
        )

    @property
    def headings(self) -> list[str]:
        tails = (f"{100 * share:g}%" for share in ((1 - self.level) / 2, (1 + self.level) / 2))
        return ["", "coefficient", "std. error", "z" if self.freedom is None else "t", "p", *tails]

    @property
    def cells(self) -> list[list[str]]:
        """The table's body as text, with a remark in place of figures that do not exist."""
        rows = []
        for i, name in enumerate(self.names):
            figures = [f"{self.se[i]:.4g}", f"{self.t[i]:.2f}", f"{self.p[i]:.2g}"]
            figures += [f"{self.low[i]:.5g}", f"{self.high[i]:.5g}"]
            if self.remarks[i]:
                figures = [self.remarks[i], "", "", "", ""]
            printable = name if name.isprintable() else repr(name)
            rows.append([printable, f"{self.coef[i]:.6g}", *figures])
        return rows

    @property
    def caveat(self) -> str:
        return "The standard errors are approximate, because of the penalty." * self.approximate

    def __repr__(self) -> str:
        table = [self.headings, *self.cells]
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        lines = [
            "  ".join([name.ljust(first), *map(str.rjust, row, widths)]) for name, *row in table
        ]
        return "\n".join(line.rstrip() for line in [*lines, self.caveat] if line)

    def _repr_html_(self) -> str:
        from steepest.markup import Table, render  # It loads Jinja.

        return render("notebook.html", table=Table("", self.headings, self.cells, self.caveat))
