"""Scoring one record in plain Python, where a frame of one row would cost milliseconds."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from steepest.tables.formulas.expressions import Expression, Undefined, undefined
from steepest.tables.formulas.functions import FUNCTIONS
from steepest.tables.serving.cells import Cells, Row
from steepest.tables.serving.score import Along, Bag, ByLevel, Node, Product, Sum
from steepest.tables.terms.bags import Pairs, Words
from steepest.tables.terms.encoding import Encoding, Term
from steepest.tables.terms.interactions import Interaction
from steepest.tables.terms.levels import ABSENT, NO_PLACE, Levels, intervals, level_of
from steepest.tables.terms.numbers import Curve

Value: TypeAlias = Callable[[Row], Any]


class RecordScorer:
    """The trees of a model's outputs, translated into functions of a typed row."""

    def __init__(self, encoding: Encoding, cells: Cells, trees: list[Sum]) -> None:
        self.cells, self._outputs = cells, list(map(_function, trees))
        coded = {each.name: each for each in encoding.factors if isinstance(each, Levels)}
        self._places = [((name,), _place(levels)) for name, levels in coded.items()]
        self._signs: dict[Any, list[Term]] = {}
        """The terms that training did not prepare for a gap in a column, or for a new level."""
        for term in encoding.terms:
            for each in term.factors if isinstance(term, Interaction) else [term]:
                keys: list[Any] = [(each.name,)] if isinstance(each, Levels) else []
                for key in each.sources if isinstance(each, Curve) and not each.flagged else keys:
                    self._signs.setdefault(key, []).append(term)

    def scores(self, record: Mapping[Any, Any]) -> tuple[Row, list[float], dict[str, int]]:
        """Return the typed row, its scores, and a 1 for each term that meets the unseen."""
        row = self.cells.typed(record)
        for key, place in self._places:
            row[key] = place(row)
        signs = self._signs.items()
        unseen = {term.name: 1 for key, terms in signs if row[key] is None for term in terms}
        return row, [output(row) for output in self._outputs], unseen


def number(expression: Expression) -> Value:
    """Return the function that works out an expression in a row; None in a gap."""
    if isinstance(expression, str):
        return lambda row: row[expression]
    if isinstance(expression, float):
        return lambda _: expression
    one, arguments = FUNCTIONS[expression.function].one, list(map(number, expression.of))

    def call(row: Row) -> float | None:
        values = [argument(row) for argument in arguments]
        if None in values:
            return None
        try:
            if math.isfinite(found := one(*values)):
                return float(found)
        except (ValueError, ArithmeticError):
            pass
        raise Undefined(undefined(expression, values), place="In the record")

    return call


def _place(levels: Levels) -> Value:
    """The place of a row's level, or None if it is unseen."""
    x, labels = number(levels.expression), intervals(levels.edges)

    def place(row: Row) -> int | None:
        level = x(row)
        if level is not None and levels.of is not None:
            level = labels[bisect_left(levels.edges, level)] if levels.edges else level_of(level)
        found = levels.place(ABSENT if level is None else level)
        return None if found == NO_PLACE else found

    return place


def _function(node: Node) -> Value:
    match node:
        case Sum(parts):
            functions = list(map(_function, parts))
            return lambda row: sum([function(row) for function in functions])
        case Product(first, second):
            left, right = _function(first), _function(second)
            return lambda row: left(row) * right(row)
        case Along():
            return _along(node)
        case ByLevel():
            return _by_level(node)
        case Bag(Pairs(name, indexes), coef):
            weights = dict(zip(indexes, coef, strict=True))
            return lambda row: sum([weights.get(j, 0.0) * x for j, x in row[name].items()])
        case Bag(Words() as words, coef):
            return lambda row: math.fsum(coef[j] for j in words.columns_of(row[words.of] or ""))
    return lambda _: node


def _along(node: Along) -> Value:
    x, in_a_gap, breaks = number(node.x), node.in_a_gap, node.curve.breaks.tolist()
    origins, polynomials = node.curve.origins.tolist(), node.curve.polynomials[:, ::-1].tolist()

    def along(row: Row) -> float:
        if (value := x(row)) is None:
            return in_a_gap
        piece, total = bisect_left(breaks, value), 0.0
        distance = value - origins[piece]
        for coefficient in polynomials[piece]:
            total = total * distance + coefficient
        return total

    return along


def _by_level(node: ByLevel) -> Value:
    key = (node.levels.name,)
    branches = [each if isinstance(each, float) else _function(each) for each in node.branches]

    def by_level(row: Row) -> float:
        branch = branches[NO_PLACE if (place := row[key]) is None else place]
        return branch if isinstance(branch, float) else branch(row)

    return by_level
