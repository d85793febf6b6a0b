"""A formula's operators worked out into a list of terms, as R does (Wilkinson and Rogers, 1973)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

from steepest.tables.formulas.expressions import Call, Expression, columns_of, spelled
from steepest.tables.formulas.syntax import FormulaError, Node, parse
from steepest.tables.formulas.variables import Find, Variable, expression, variable
from steepest.tables.limits import MAX_TERMS

Term: TypeAlias = tuple[Variable, ...]
"""The variables that are multiplied."""


@dataclass(frozen=True)
class Formula:
    target: Expression
    log: bool
    """The model is of the target's logarithm."""
    terms: list[Term]
    """Main effects first, then interactions of two, and so on."""
    intercept: bool
    absorb: list[str]
    named: frozenset[str]
    """The columns that it spells out, unlike those that `.` stands for."""

    @classmethod
    def of(cls, text: str, find: Find, others: Sequence[str]) -> Self:
        """Read a formula. `.` means those of `others` that are not on the left or absorbed."""
        try:
            left, right, absorbed = _sides(parse(text))
            target = expression(left, find)
            if not columns_of(target):
                raise FormulaError("the left side needs the column to predict.", left.start)
            absorb = _absorbed(absorbed, find) if absorbed else []
            taken = {*columns_of(target), *absorb}
            algebra = _Algebra(find, [name for name in others if name not in taken])
            terms = algebra.ordered(algebra.terms(right))
            if not (terms or absorb):
                raise FormulaError("no term is left to predict from.", right.start)
        except FormulaError as error:
            raise error.within(text) from None
        log = isinstance(target, Call) and target.function == "log"
        target = target.of[0] if isinstance(target, Call) and log else target
        if any(each.of == target for term in terms for each in term):
            raise ValueError(f"The formula has {spelled(target)!r} on both sides.")
        return cls(target, log, terms, algebra.intercept, absorb, frozenset(algebra.named))

    @property
    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(each for term in self.terms for each in term))

    @property
    def columns(self) -> list[str]:
        """Those that the terms read."""
        return list(dict.fromkeys(name for each in self.variables for name in each.columns))

    def with_levels(self) -> tuple[Self, list[str]]:
        """Return the columns that only C or words takes, and the formula with those as they are.

        Such a column is read as text, so that codes keep their spelling.
        """
        coded = {v.of for v in self.variables if v.kind in ("levels", "words") and not v.computes}
        counted = (v for v in self.variables if v.computes or v.kind == "plain")
        text = coded - {name for v in counted for name in v.columns} - {*columns_of(self.target)}
        terms = [
            tuple(
                Variable(str(v.of), v.of) if v.kind == "levels" and v.of in text else v
                for v in term
            )
            for term in self.terms
        ]
        return replace(self, terms=terms), sorted(map(str, text))


def _sides(tree: Node) -> tuple[Node, Node, Node | None]:
    if (tree.kind, tree.text) != ("chain", "~"):
        raise FormulaError("write the column to predict, then ~, then the terms.", tree.start)
    left, _, right, *extra = tree.children
    absorbed = None
    if not extra and (right.kind, right.text) == ("chain", "|"):
        right, _, absorbed, *extra = right.children
    if extra:
        raise FormulaError(f"there can be only one {extra[0].text!r}.", extra[0].start)
    return left, right, absorbed


def _absorbed(node: Node, find: Find) -> list[str]:
    is_sum = node.kind == "chain" and {sign.text for sign in node.children[1::2]} == {"+"}
    found = []
    for each in node.children[::2] if is_sum else [node]:
        name = variable(each, find) if each.kind in ("name", "quoted", "call") else None
        if name is None or name.computes or name.kind == "words":
            raise FormulaError("only columns, joined by +, can follow the |.", each.start)
        found += name.columns
    return list(dict.fromkeys(found))


_Terms: TypeAlias = dict[frozenset[Variable], None]
"""A set that keeps its order."""


class _Algebra:
    def __init__(self, find: Find, others: list[str]) -> None:
        self._find, self._others = find, others
        self._met: dict[Variable, int] = {}
        self.intercept = True
        self.named: set[str] = set()

    def ordered(self, terms: _Terms) -> list[Term]:
        """Return the terms by their order, each with its variables as they first came."""
        named: dict[str, Variable] = {}
        for each in self._met:
            if named.setdefault(each.name, each) != each:
                raise ValueError(f"The formula has two different terms called {each.name}.")
        return [tuple(sorted(term, key=self._met.__getitem__)) for term in sorted(terms, key=len)]

    def terms(self, node: Node, adds: bool = True) -> _Terms:
        """`adds` is false below a minus, where 1 removes the intercept."""
        if node.kind == "number" and node.text in ("0", "1"):
            self.intercept = adds == (node.text == "1")
            return {}
        if node.kind == "number":
            raise FormulaError("the only numbers here are 0 and 1; use I(...).", node.start)
        if (node.kind, node.text) == ("name", "."):
            return self._main_effects(Variable(name, name) for name in self._others)
        if node.kind == "signed":
            found = self.terms(node.children[0], adds == (node.text == "+"))
            return found if node.text == "+" else {}
        if node.kind == "(" and len(node.children) == 1:
            return self.terms(node.children[0], adds)
        if node.kind != "chain":
            own = variable(node, self._find)
            self.named.update(own.columns)
            return self._main_effects([own])
        total = self.terms(node.children[0], adds)
        for sign, operand in zip(node.children[1::2], node.children[2::2], strict=True):
            total = self._combined(total, sign, operand, adds)
        return total

    def _combined(self, left: _Terms, sign: Node, operand: Node, adds: bool) -> _Terms:
        if sign.text == "^":
            return self._power(left, sign, operand)
        if sign.text not in ("+", "-", ":", "*", "/"):
            raise FormulaError(f"{sign.text!r} does not join terms; use I(...).", sign.start)
        if sign.text in ":*/" and (operand.kind == "number" or not left):
            raise FormulaError(f"{sign.text!r} joins terms; for arithmetic use I(...).", sign.start)
        right = self.terms(operand, adds == (sign.text != "-"))
        if sign.text == "+":
            return left | right
        if sign.text == "-":
            return {term: None for term in left if term not in right}
        if sign.text == "/":
            return left | _crossed({frozenset().union(*left): None}, right, sign)
        return (left | right if sign.text == "*" else {}) | _crossed(left, right, sign)

    def _power(self, base: _Terms, sign: Node, exponent: Node) -> _Terms:
        if not (exponent.kind == "number" and exponent.text.isdigit() and int(exponent.text)):
            raise FormulaError("the order of interactions is a whole number.", exponent.start)
        if len(base) == 1:  # R would silently drop the power
            raise FormulaError("^ crosses several terms; for a power use I(x^2).", sign.start)
        total = base
        for _ in range(min(int(exponent.text), len(base)) - 1):
            total = total | _crossed(total, base, sign)
        return total

    def _main_effects(self, variables: Iterable[Variable]) -> _Terms:
        found = list(variables)
        for each in found:
            self._met.setdefault(each, len(self._met))
        return {frozenset([each]): None for each in found}


def _crossed(left: _Terms, right: _Terms, sign: Node) -> _Terms:
    found: _Terms = {}
    for first in left:
        found |= dict.fromkeys(first | second for second in right)
        if len(found) > MAX_TERMS:
            raise FormulaError(f"this makes more than {MAX_TERMS:,} terms, the limit.", sign.start)
    return found
