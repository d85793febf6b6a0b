"""What stands between a formula's operators: a column, a function of columns, or a basis."""

import difflib
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from steepest.tables import names
from steepest.tables.formulas.expressions import Call, Expression, columns_of, spelled
from steepest.tables.formulas.functions import NAMED, OPERATORS
from steepest.tables.formulas.syntax import FormulaError, Node

WORDS = 5000  # a few thousand words carry nearly all that a linear model can use
CYCLES = ("month", "weekday", "hour")  # December is no more than January, so these are levels

# For each basis: what its second argument is called, its largest value, and its default.
_SIZES = {
    "poly": ("degree", 20, None),
    "spline": ("df", 100, None),
    "words": ("size", 50_000, WORDS),
}
_ALL = [*NAMED, "I", "C", "cut", *_SIZES]
_ELSEWHERE = {"factor": "C", "as.factor": "C", "ns": "spline", "bs": "spline", "ln": "log"}

Find = Callable[[str], str]
"""Gives the table's spelling of a column's name."""


@dataclass(frozen=True)
class Variable:
    """`plain` is numbers or levels, as the column is."""

    name: str = field(compare=False)
    of: Expression
    kind: Literal["plain", "levels", "poly", "spline", "words"] = "plain"
    size: int = 0
    """A degree, degrees of freedom, or the most words."""
    edges: tuple[float, ...] = ()
    """Of the intervals that are the levels."""

    @property
    def columns(self) -> list[str]:
        return columns_of(self.of)

    @property
    def computes(self) -> bool:
        """Whether it needs numbers in its columns."""
        return not isinstance(self.of, str) or bool(self.edges) or self.kind in ("poly", "spline")


def variable(node: Node, find: Find) -> Variable:
    """Return the variable of a name or a call."""
    function = node.text if node.kind == "call" else ""
    of = expression(node.children[0] if function in ("C", "cut", *_SIZES) else node, find)
    if not columns_of(of):
        raise FormulaError("this is a constant; a term needs a column.", node.start)
    inner = spelled(of)
    if function == "C":
        _arguments(node, 1, "C(column); --reference chooses the reference level")
        return Variable(f"C({inner})", of, "levels")
    if function == "cut":
        edges = _edges(node)
        return Variable(f"cut({inner})", of, "levels", edges=edges)
    if function == "words":
        if not isinstance(of, str):
            raise FormulaError("words takes a column of text.", node.children[0].start)
        return Variable(f"words({inner})", of, "words", _size(node))
    if function in ("poly", "spline"):
        size = _size(node)
        return Variable(
            f"{function}({inner}, {size})", of, "poly" if function == "poly" else "spline", size
        )
    name = f"I({inner})" if function == "I" and not isinstance(of, str) else inner
    return Variable(name, of, "levels" if function in CYCLES else "plain")


def expression(node: Node, find: Find) -> Expression:
    """Return the arithmetic that a node stands for."""
    try:
        return _expression(node, find)
    except FormulaError:
        raise
    except ValueError as error:
        raise FormulaError(str(error), node.start) from None


def _expression(node: Node, find: Find) -> Expression:
    if node.kind == "number":
        if not math.isfinite(float(node.text)):
            raise ValueError("this number is too large.")
        return float(node.text)
    if node.kind in ("name", "quoted"):
        return find(node.text)
    if node.kind == "signed":
        inner = expression(node.children[0], find)
        if node.text == "+":
            return inner
        return -inner if isinstance(inner, float) else Call("*", (-1.0, inner))
    if node.kind == "chain":
        total = expression(node.children[0], find)
        for sign, operand in zip(node.children[1::2], node.children[2::2], strict=True):
            if sign.text not in OPERATORS:
                raise FormulaError(f"{sign.text!r} has no meaning in arithmetic.", sign.start)
            total = Call(sign.text, (total, expression(operand, find)))
        return total
    if node.kind == "(" or node.text == "I":
        return expression(_arguments(node, 1, "one value between the brackets")[0], find)
    if node.text in NAMED:
        return Call(node.text, (expression(_arguments(node, 1, f"{node.text}(x)")[0], find),))
    if node.kind == "[" or node.text in _ALL:
        raise ValueError("this gives no single number, so it cannot stand inside a function.")
    word = node.text.lower()
    near = difflib.get_close_matches(_ELSEWHERE.get(word, word.rpartition(".")[2]), _ALL)
    hint = f"Nearest: {names.listing(near)}" if near else f"The functions: {', '.join(_ALL)}"
    if word == "offset":
        hint = "Name such a column by --offset or --exposure"
    raise ValueError(f"there is no function {node.text!r}. {hint}.")


def _arguments(node: Node, count: int, usage: str) -> tuple[Node, ...]:
    if len(node.children) != count:
        raise FormulaError(f"write {usage}.", node.children[: count + 1][-1].start)
    return node.children


def _unnamed(argument: Node, *keywords: str) -> Node:
    """Return an argument without its keyword, as the 3 of df=3."""
    named = argument.kind == "chain" and argument.text == "=" and len(argument.children) == 3
    return argument.children[2] if named and argument.children[0].text in keywords else argument


def _size(node: Node) -> int:
    keyword, most, default = _SIZES[node.text]
    if default and len(node.children) == 1:
        return default
    size = _unnamed(_arguments(node, 2, f"{node.text}(x, {keyword})")[1], keyword, "k")
    if not (size.kind == "number" and size.text.isdigit() and 1 <= int(size.text) <= most):
        raise FormulaError(f"the {keyword} is a whole number from 1 to {most:,}.", size.start)
    return int(size.text)


def _edges(node: Node) -> tuple[float, ...]:
    items = tuple(_unnamed(each, "edges", "breaks") for each in node.children[1:])
    if len(items) == 1 and (items[0].kind, items[0].text) in (
        ("[", "["),
        ("(", "("),
        ("call", "c"),
    ):
        items = items[0].children
    elif len(items) < 2:  # R would take a single number for a count of intervals
        raise FormulaError("write the edges as a list, as in cut(age, [18, 65]).", node.start)
    edges = []
    for item in items:
        digits = item.children[0] if item.kind == "signed" else item
        if digits.kind != "number" and digits.text.lower() != "inf":
            raise FormulaError("an edge is a number.", item.start)
        edges.append(float(digits.text) * (-1 if item.text == "-" else 1))
        if edges[1:] and edges[-1] <= edges[-2]:
            raise FormulaError("the edges must rise.", item.start)
    if not (finite := tuple(filter(math.isfinite, edges))):
        raise FormulaError("one edge at least must be finite.", node.start)
    return finite
