"""Learning a model's terms from its training rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import polars as pl
from msgspec.structs import replace

from steepest.rows.threads import add
from steepest.tables import names
from steepest.tables.columns.notation import NUMBER, TEXT, Notation
from steepest.tables.columns.review import Rereadable
from steepest.tables.columns.selection import Selection
from steepest.tables.columns.survey import Survey, Tally, tally
from steepest.tables.formulas import formula
from steepest.tables.formulas.expressions import Call, evaluate, parts
from steepest.tables.formulas.functions import FUNCTIONS
from steepest.tables.formulas.variables import Variable
from steepest.tables.limits import MAX_FORMULA_COLUMNS, MAX_LEVELS
from steepest.tables.terms.bags import Pairs, Words, word_counts
from steepest.tables.terms.encoding import Encoding, Term
from steepest.tables.terms.interactions import Interaction
from steepest.tables.terms.levels import (
    Levels,
    Ranking,
    any_spelling,
    intervals,
    numbers_as_levels,
)
from steepest.tables.terms.numbers import Numbers, Polynomial, Spline
from steepest.tables.terms.spread import Spread

# Codes and sparse rows pay once half of the values are zeros ...
SPARSE_BELOW = 0.5
# ... unless the table is so small that loading their kernels takes longer than a dense fit.
SMALL_WIDTH, SMALL_SIZE = 1000, 2**22


@dataclass(frozen=True)
class Design:
    """The terms that the user chose, and the rows to learn them from."""

    chosen: Selection
    notations: Mapping[str, Notation]
    """Of the columns that may be used. A term that reads any other is left out."""
    survey: Survey
    batches: Rereadable
    whole: bool = True
    """These are all of the table's rows."""

    def encoding(self) -> Encoding:
        absorbed = [
            (Variable(name, name),) for name in self.chosen.absorb if name in self.notations
        ]
        earlier = [frozenset(term) for term in absorbed + [()] * self.chosen.intercept]
        terms: list[Term] = []
        for term in self._terms:
            terms.append(self._term(term, earlier))
            earlier.append(frozenset(term))
        terms += [self._factor(each).in_full(absorbed=True) for [each] in absorbed]
        terms = [term for term in terms if term.width]
        _refuse_too_wide(terms)
        coded = {each.name for each in self._factors.values() if isinstance(each, Levels)}
        if self.whole and (idle := self.chosen.references.keys() - coded):
            raise ValueError(
                f"{min(idle)!r} has no levels in this model, and so no reference. For numbers that "
                "are levels, add --categorical."
            )
        inner = {name for term in terms for name in term.sources} & self._arguments
        arguments = {name: replace(self.notations[name], order=()) for name in sorted(inner)}
        return Encoding(terms, self._is_sparse(terms), arguments)

    @cached_property
    def _terms(self) -> list[formula.Term]:
        usable = self.notations.keys()
        return [t for t in self.chosen.terms if all(usable >= {*each.columns} for each in t)]

    @cached_property
    def _variables(self) -> list[Variable]:
        return list(dict.fromkeys(each for term in self._terms for each in term))

    @property
    def _arguments(self) -> set[str]:
        return {name for v in self._variables if isinstance(v.of, Call) for name in v.columns}

    @cached_property
    def _found(self) -> dict[Variable, Any]:
        """What the rows hold of each variable that is more than a column, from one pass."""
        derived = [each for each in self._variables if each != Variable("", str(each.of))]
        for each in derived:
            self._check_kinds(each)
        sums = self.batches.total(partial(_look, derived, self.chosen.weight)) if derived else ()
        return dict(zip(derived, sums or (), strict=True))

    def _term(self, term: formula.Term, earlier: list[frozenset[Variable]]) -> Term:
        """A factor's reference level is left out if the term without that factor is in the model.

        It is in the model also where an earlier term only adds levels to it.
        """
        factors = []
        for each in term:
            factor, rest = self._factor(each), frozenset(term) - {each}
            if isinstance(factor, Levels) and not self._is_spanned(rest, earlier):
                factor = factor.in_full()
            factors.append(factor)
        if len(factors) == 1:
            return factors[0]
        cells = all(isinstance(each, Levels) and each.full for each in factors)
        name = ":".join(each.name for each in factors)
        return Interaction(name, factors, cells and self._is_spanned(frozenset(), earlier))

    def _is_spanned(self, term: frozenset[Variable], earlier: list[frozenset[Variable]]) -> bool:
        return any(term <= other and all(map(self._is_levels, other - term)) for other in earlier)

    def _is_levels(self, each: Variable) -> bool:
        plain_text = each.kind == "plain" and self._notation(each).kind == "text"
        return plain_text or each.kind == "levels"

    def _notation(self, each: Variable) -> Notation:
        return self.notations[each.of] if isinstance(each.of, str) else NUMBER

    def _factor(self, each: Variable) -> Any:
        if each not in self._factors:
            self._factors[each] = self._learned(each)
        return self._factors[each]

    @cached_property
    def _factors(self) -> dict[Variable, Term]:
        return {}

    def _learned(self, each: Variable) -> Term:
        assert not isinstance(each.of, float)
        notation, rows = self._notation(each), self.survey.rows
        extra: Any
        found, extra = self._found.get(each) or (self.survey.tallies[each.name], None)
        if each.kind == "words":
            words = Words.learn(each.name, str(each.of), extra, rows, each.size)
            return replace(words, notation=replace(notation, order=()))
        if self._is_levels(each):
            return self._levels(each, found, notation)
        if notation.kind == "sparse":
            return Pairs.learn(each.name, found)
        line = Numbers.learn(each.name, each.of, notation, found, rows)
        if each.kind == "plain":
            return line
        return (Spline if each.kind == "spline" else Polynomial).learn(line, each.size, extra)

    def _levels(self, each: Variable, found: Tally, notation: Notation) -> Levels:
        if found.count and found.levels is None:
            raise ValueError(f"{each.name} has more than {MAX_LEVELS:,} levels, the limit.")
        order, computed = notation.order, each.kind == "levels"
        if each.edges:
            order = tuple(intervals(each.edges))
        elif isinstance(each.of, Call) and FUNCTIONS[each.of.function].of_dates and found.count:
            order = tuple(sorted(found.levels["level"], key=float))  # type: ignore[index]
        pools = not computed and each.name not in self.chosen.named
        reference = self._reference(each, found)
        return Levels.learn(
            each.name,
            found,
            self.survey,
            Ranking(pools, order, reference),
            notation=replace(notation, order=()),
            any_spelling=not computed and any_spelling(found, self.chosen.keep_spellings),
            of=each.of if computed else None,
            edges=each.edges,
        )

    def _reference(self, each: Variable, found: Tally) -> str | None:
        """Rows that are held out may have taken the level with them."""
        asked = self.chosen.references.get(each.name)
        if asked is None or found.levels is None:
            return None
        levels, level = found.levels["level"].to_list(), TEXT.parse(pl.Series([asked]))[0] or ""
        alike = [each for each in levels if names.gist(each) == names.gist(level)]
        if not alike and self.whole:
            raise ValueError(
                f"{each.name!r} has no level {asked!r} to be its reference, only "
                f"{names.listing(sorted(levels))}."
            )
        return level if level in alike else next(iter(alike), None)

    def _check_kinds(self, each: Variable) -> None:
        for name in each.columns:
            kind = self.notations[name].kind
            if each.kind == "words" and kind != "text":
                raise ValueError(f"{each.name} needs text, but {name!r} is used as a {kind}.")
            if each.kind != "words" and kind not in ("number", "date"):
                raise ValueError(
                    f"{each.name} needs numbers, but {name!r} holds levels. If they are numbers, "
                    "say so with --numeric."
                )
        for call in parts(each.of):
            if isinstance(call, Call) and FUNCTIONS[call.function].of_dates:
                kinds = {self.notations[n].kind for n in parts(call) if isinstance(n, str)}
                if "date" not in kinds:
                    raise ValueError(f"{call.function} in {each.name} needs a column of dates.")

    def _is_sparse(self, terms: list[Term]) -> bool:
        rows, width = self.survey.rows, sum(term.width for term in terms)
        values = sum(
            self.survey.tallies[term.name].count / rows if isinstance(term, Pairs) else term.stored
            for term in terms
        )
        small = width <= SMALL_WIDTH and rows * width <= SMALL_SIZE
        return bool(self.chosen.absorb) or (values < SPARSE_BELOW * width and not small)


def _look(
    variables: list[Variable], weight: str | None, batches: Iterable[pl.DataFrame]
) -> tuple | None:
    """Return for each variable its tally, and its spread or its words if it needs them."""

    def look(each: Variable, batch: pl.DataFrame) -> tuple[Tally, Any]:
        weights = None if weight is None else batch[weight].to_numpy()
        if each.kind == "words":
            return Tally(), word_counts(batch[str(each.of)])
        if each.kind == "levels":
            assert not isinstance(each.of, float)
            return tally(numbers_as_levels(each.of, each.edges, batch), weights), None
        x = evaluate(each.of, batch)
        spread = None if each.kind == "plain" else Spread.of(x)
        return tally(pl.Series(x, nan_to_null=True), weights), spread

    return reduce(add, (tuple(look(each, batch) for each in variables) for batch in batches), None)


def _refuse_too_wide(terms: list[Term]) -> None:
    made = [term for term in terms if not isinstance(term, Levels | Pairs | Numbers)]
    if (count := sum(term.width for term in made)) > MAX_FORMULA_COLUMNS:
        widest = max(made, key=lambda term: term.width)
        raise ValueError(
            f"The formula would make {count:,} columns, {widest.width:,} of them for "
            f"{widest.name}; the limit is {MAX_FORMULA_COLUMNS:,}. Cross fewer levels."
        )
