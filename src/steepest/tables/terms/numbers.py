"""Terms that are curves of one number: a straight line, a polynomial or a natural spline."""

from functools import cached_property
from itertools import pairwise
from typing import Annotated, ClassVar, Self

import msgspec
import numpy as np

from steepest.tables.columns.notation import Notation
from steepest.tables.columns.survey import Tally
from steepest.tables.formulas.expressions import Call, Filled, Pieces, evaluate
from steepest.tables.terms.base import Base, Part, Typed
from steepest.tables.terms.spread import Spread
from steepest.types import Array

Day = Annotated[float, msgspec.Meta(ge=-1e15, le=1e15)]


class Curve(Base, frozen=True):
    """Gaps get `fill`, and a column of flags if training had any."""

    UNSEEN: ClassVar = "Missing numbers got the training mean"

    notation: Notation
    fill: float
    flagged: bool = False
    origin: Day = 0.0
    """For a date, the day from which it is counted."""
    of: str | Call | None = None
    seen: tuple[float, float] | None = None
    """The least and the greatest value in training."""

    @property
    def labels(self) -> list[str]:
        """A name for each function of the basis."""
        raise NotImplementedError

    def curve(self, coef: Array) -> Pieces:
        """Return the sum of the basis functions times these coefficients."""
        raise NotImplementedError

    @property
    def features(self) -> list[str]:
        return self.labels + [f"{self.name} (missing)"] * self.flagged

    def encode(self, batch: Typed) -> list[Part]:
        flags = [self._gaps(batch).astype(float)] if self.flagged else []
        return [*self.basis(batch), *flags]

    def basis(self, batch: Typed) -> list[Array]:
        x = self._filled(batch)
        with np.errstate(all="ignore"):  # what overflows is refused with its row
            return [each.at(x) for each in self._functions]

    def unseen(self, batch: Typed) -> Array:
        return self._gaps(batch) & (not self.flagged)

    def describe(self, brief: bool = False) -> str:
        return self._shape + "; gaps get the mean and a flag" * self.flagged

    @property
    def _shape(self) -> str:
        raise NotImplementedError

    @property
    def _x(self) -> Filled:
        return Filled(self.expression, self.fill)

    @cached_property
    def _functions(self) -> list[Pieces]:
        return list(map(self.curve, np.eye(len(self.labels))))

    def _filled(self, batch: Typed) -> Array:
        x = evaluate(self.expression, batch)
        has_gaps = any(batch[name].has_nulls() for name in self.sources)
        return np.where(np.isnan(x), self.fill, x) if has_gaps else x

    def _gaps(self, batch: Typed) -> Array:
        columns = [batch[name] for name in self.sources]
        gaps = np.zeros(len(columns[0]), bool)
        for values in columns:
            if values.has_nulls():
                gaps |= values.is_null().to_numpy()
        return gaps


class Numbers(Curve, frozen=True):
    """Numbers as they are, or dates as days since `origin`."""

    @classmethod
    def learn(cls, name: str, of: str | Call, notation: Notation, tally: Tally, rows: int) -> Self:
        of_its_own = None if of == name else of
        if not tally.count:
            return cls(name, notation, 0.0, True, of=of_its_own)
        origin = tally.low // 1 if notation.kind == "date" else 0.0
        # Rounding could put the mean of equal values beside them, and so make the column vary.
        fill = min(max(tally.low, tally.mean), tally.high)
        seen = tally.low, tally.high
        return cls(name, notation, fill, tally.count < rows, origin, of_its_own, seen)

    @property
    def labels(self) -> list[str]:
        return [self.name]

    def curve(self, coef: Array) -> Pieces:
        return Pieces.single(self._x, self.origin, [0.0, coef[0]])

    def basis(self, batch: Typed) -> list[Array]:
        x = self._filled(batch)  # most columns stay views
        return [x - self.origin if self.origin else x]

    @property
    def _shape(self) -> str:
        dated = self.notation.kind == "date"
        return f"days since {np.datetime64(int(self.origin), 'D')}" if dated else "numbers"


class Polynomial(Curve, frozen=True, kw_only=True):
    """Polynomials that are orthonormal over the training rows, as R's `poly` makes them."""

    powers: list[list[float]]
    """For each degree from 1, the coefficients of (x − fill)⁰, (x − fill)¹, ..."""

    def __post_init__(self) -> None:
        if not self.powers or {len(each) for each in self.powers} != {len(self.powers) + 1}:
            raise ValueError("a polynomial needs a coefficient for each power")

    @classmethod
    def learn(cls, line: Numbers, degree: int, spread: Spread) -> Self:
        spread.require(degree + 1, line.name)
        distances = spread.values - line.fill
        unit = np.abs(distances).max()
        rows = np.vander(distances / unit, degree + 1, increasing=True)
        triangle = np.asarray(np.linalg.qr(rows * np.sqrt(spread.counts)[:, None], "r"))
        powers = np.linalg.inv(triangle * np.sign(triangle.diagonal())[:, None]).T[1:]
        with np.errstate(all="ignore"):
            powers = powers / unit ** np.arange(degree + 1)
        if not np.isfinite(powers).all() or not powers[-1, -1]:
            raise ValueError(f"The powers of {line.name} are beyond a float's range; rescale it.")
        return cls(**msgspec.structs.asdict(line), powers=powers.tolist())

    @property
    def labels(self) -> list[str]:
        return [f"{self.name}[{k + 1}]" for k in range(len(self.powers))]

    def curve(self, coef: Array) -> Pieces:
        return Pieces.single(self._x, self.fill, coef @ np.array(self.powers))

    @property
    def _shape(self) -> str:
        return f"orthogonal polynomials up to degree {len(self.powers)}"


class Spline(Curve, frozen=True, kw_only=True):
    """A natural cubic spline: straight beyond its outer knots, and 0 at the first.

    Each basis function is 1 at a knot of its own and 0 at the others, so a coefficient is the
    curve's height at that knot. Together they span what R's `ns` does.
    """

    knots: list[float]

    def __post_init__(self) -> None:
        if len(self.knots) < 2 or any(a >= b for a, b in pairwise(self.knots)):
            raise ValueError("a spline's knots must rise")

    @classmethod
    def learn(cls, line: Numbers, df: int, spread: Spread) -> Self:
        """Quantiles that are equal give one knot."""
        spread.require(df + 1, line.name)
        assert line.seen
        low, high = line.seen
        inner = spread.quantiles(np.arange(1, df) / df).clip(low, high)
        return cls(**msgspec.structs.asdict(line), knots=np.unique([low, *inner, high]).tolist())

    @property
    def labels(self) -> list[str]:
        return [f"{self.name}[{k}]" for k in range(1, len(self.knots))]

    def curve(self, coef: Array) -> Pieces:
        knots, heights = np.array(self.knots), np.append(0.0, coef)
        steps = np.diff(knots)
        chords, second = np.diff(heights) / steps, np.zeros(len(knots))
        if len(knots) > 2:  # the second derivatives under which the first is continuous
            beside = np.diag(steps[1:-1], 1)
            system = np.diag(2 * (steps[:-1] + steps[1:])) + beside + beside.T
            second[1:-1] = np.linalg.solve(system, 6 * np.diff(chords))
        slopes = chords - steps * (2 * second[:-1] + second[1:]) / 6
        last = chords[-1] + steps[-1] * second[-2] / 6
        cubics = np.column_stack(
            [heights[:-1], slopes, second[:-1] / 2, np.diff(second) / steps / 6]
        )
        pieces = np.vstack([[0, slopes[0], 0, 0], cubics, [heights[-1], last, 0, 0]])
        return Pieces(self._x, knots, np.append(knots[0], knots), pieces)

    @property
    def _shape(self) -> str:
        if self.notation.kind == "date":
            knots = [str(np.datetime64(int(knot // 1), "D")) for knot in self.knots]
        else:
            knots = [f"{knot:.6g}" for knot in self.knots]
        return f"a natural cubic spline with knots at {', '.join(knots)}"
