"""A formula's text as a tree of operators and calls, each of which knows its place."""

import re
from dataclasses import dataclass

from steepest.tables.formulas.expressions import BINDING

MOST_NESTING = 50

_TOKEN = re.compile(
    r"\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]))"
    r"|(?P<name>[\w.]+)|`(?P<quoted>[^`]+)`|(?P<sign>\*\*|[<>=!]=|[-+*/^:~|(),\[\]<>=])|(?P<end>$))"
)
# As in R, but for `=`, which only names an argument.
_BINDING = {"~": -3, "|": -2, "=": -1, ":": 3} | BINDING
_BINDING |= dict.fromkeys(["<", "<=", ">", ">=", "==", "!="], 0)
_SIGN_IN_FRONT = 3
_CLOSING = {"(": ")", "[": "]"}


@dataclass(frozen=True)
class Node:
    """`kind` is number, name, quoted, sign, signed, chain, call, or the bracket of a group."""

    kind: str
    text: str
    start: int
    children: tuple["Node", ...] = ()


class FormulaError(ValueError):
    """A mistake at a place in a formula."""

    def __init__(self, problem: str, start: int) -> None:
        super().__init__(problem, start)
        self.problem, self.start = problem, start

    def within(self, text: str) -> ValueError:
        """Return an error that shows the formula, and points at the place."""
        line = re.sub(r"\s", " ", text)
        return ValueError(
            f"In the formula, at character {self.start + 1}: {self.problem}\n"
            f"  {line}\n  {' ' * self.start}^"
        )


def parse(text: str) -> Node:
    """Return the tree of a formula. A chain such as a + b - c is one node, so it is never deep."""
    parser = _Parser(text)
    tree = parser.expression(min(_BINDING.values()), 0)
    if parser.ahead.kind != "end":
        hint = " Write a name with spaces in backticks." * (parser.ahead.kind != "sign")
        raise FormulaError(f"{parser.ahead.text!r} is not expected here.{hint}", parser.ahead.start)
    return tree


class _Parser:
    """By precedence climbing. Operands and signs alternate in the children of a `chain`."""

    def __init__(self, text: str) -> None:
        self._text, self._next = text, 0
        self.ahead = self._token()

    def expression(self, least: int, depth: int) -> Node:
        if depth > MOST_NESTING:
            raise FormulaError("this is nested too deeply.", self.ahead.start)
        left = self._operand(depth)
        while (own := self._binding()) is not None and own >= least:
            chain = [left]
            while self._binding() == own:
                sign = self._take()
                chain += [sign, self.expression(own + (sign.text != "^"), depth + 1)]
            left = Node("chain", chain[1].text, left.start, tuple(chain))
        return left

    def _operand(self, depth: int) -> Node:
        first = self._take()
        if first.kind == "name" and self._sees("("):
            return Node("call", first.text, first.start, self._list(self._take(), depth))
        if first.kind in ("number", "name", "quoted"):
            return first
        if first.text in _CLOSING:
            return Node(first.text, first.text, first.start, self._list(first, depth))
        if first.text in ("+", "-"):
            operand = self.expression(_SIGN_IN_FRONT, depth + 1)
            return Node("signed", first.text, first.start, (operand,))
        found = "the formula ends" if first.kind == "end" else f"there is {first.text!r}"
        raise FormulaError(f"a column or a number is expected, but {found}.", first.start)

    def _list(self, opening: Node, depth: int) -> tuple[Node, ...]:
        items = [self.expression(_BINDING["="], depth + 1)]
        while self._sees(","):
            self._take()
            items.append(self.expression(_BINDING["="], depth + 1))
        if self.ahead.kind == "end":
            raise FormulaError(f"this {opening.text!r} is never closed.", opening.start)
        if not self._sees(closing := _CLOSING[opening.text]):
            raise FormulaError(f"{closing!r} is expected before this.", self.ahead.start)
        self._take()
        return tuple(items)

    def _binding(self) -> int | None:
        return _BINDING.get(self.ahead.text) if self.ahead.kind == "sign" else None

    def _sees(self, sign: str) -> bool:
        return (self.ahead.kind, self.ahead.text) == ("sign", sign)

    def _take(self) -> Node:
        taken, self.ahead = self.ahead, self._token()
        return taken

    def _token(self) -> Node:
        found = _TOKEN.match(self._text, self._next)
        if not found:
            start = len(self._text) - len(self._text[self._next :].lstrip())
            mark = self._text[start]
            if mark == "`":
                raise FormulaError("this backtick is never closed.", start)
            hint = "Write a name that holds it in backticks."
            raise FormulaError(f"{mark!r} has no meaning in a formula. {hint}", start)
        self._next, kind = found.end(), found.lastgroup or "end"
        text = "^" if (kind, found[kind]) == ("sign", "**") else found[kind]
        return Node(kind, text, found.start(kind))
