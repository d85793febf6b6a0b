"""A model's score as an SQL expression of a table's columns."""

import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from steepest.tables.columns.notation import DATE, NUMBER, Notation
from steepest.tables.formats.sheet import MISSING
from steepest.tables.formulas.expressions import Expression, Pieces, columns_of
from steepest.tables.formulas.functions import FUNCTIONS
from steepest.tables.serving.dialects import Dialect
from steepest.tables.serving.score import Along, Bag, ByLevel, Node, Product, Sum
from steepest.tables.terms.bags import Words
from steepest.tables.terms.levels import ABSENT, NO_PLACE, Levels, intervals

# Databases limit the depth of an expression to 1,000, and SQLite a function's arguments to 127.
MOST_OPERANDS = 100
_GAP = " "  # stands for a missing level; no trimmed cell is this
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_TRUTHS = {"true": ["True", "TRUE", "1"], "false": ["False", "FALSE", "0"]}


def constant(value: float) -> str:
    """With an exponent, since DuckDB would take 0.5 for a decimal."""
    digits = repr(float(value))
    digits += "e0" * ("e" not in digits)
    return f"({digits})" if digits.startswith("-") else digits


def grouped(operands: Sequence[str], join: Callable[[Sequence[str]], str]) -> str:
    """Return the operands joined, a limited number at a time."""
    if len(operands) == 1:
        return operands[0]
    starts = range(0, len(operands), MOST_OPERANDS)
    groups = (operands[first : first + MOST_OPERANDS] for first in starts)
    return grouped([join(group) if group[1:] else group[0] for group in groups], join)


@dataclass(frozen=True)
class Writer:
    dialect: Dialect
    notations: Mapping[str, Notation]

    def node(self, node: Node, between: str = " + ") -> str:
        match node:
            case Sum(parts):
                operands = [self.node(part) for part in parts if part != 0.0] or [constant(0)]
                return grouped(operands, lambda group: f"({between.join(group)})")
            case Product(first, second):
                return f"{self.node(first)} * {self.node(second)}"
            case Along(x, curve, in_a_gap):
                return self.unless_gap(x, constant(in_a_gap), _curve(curve, self.number(x)))
            case ByLevel():
                return self._by_level(node)
            case Bag():
                return self._bag(node)
        return constant(node)

    def number(self, expression: Expression) -> str:
        """Return an expression's value in a row without gaps."""
        if isinstance(expression, float):
            return constant(expression)
        if isinstance(expression, str):
            dated = self.notations[expression].kind == "date"
            read = self.dialect.days if dated else self.dialect.number
            return read.format(self.dialect.column(expression))
        sql = FUNCTIONS[expression.function].sql
        template = sql if isinstance(sql, str) else sql[self.dialect.name]
        return template.format(*map(self.number, expression.of))

    def unless_gap(self, expression: Expression, in_a_gap: str, value: str) -> str:
        """Return `value`, which is then worked out only where the expression's columns have one."""
        tests = []
        for name in columns_of(expression):
            notation = self.notations[name]
            cells = pl.Series(notation.missing, dtype=pl.String)
            codes = (DATE if notation.kind == "date" else NUMBER).parse(cells).drop_nulls()
            tests.append(self._is_missing(name))
            if len(codes):
                tests.append(self.dialect.is_among(self.number(name), map(constant, codes)))
        return f"CASE {''.join(f'WHEN {test} THEN {in_a_gap} ' for test in tests)}ELSE {value} END"

    def _trimmed(self, name: str) -> str:
        return f"trim(CAST({self.dialect.column(name)} AS TEXT))"

    def _is_missing(self, name: str) -> str:
        codes = self.notations[name].missing
        words = sorted({*MISSING, *codes, *(f"{code}.0" for code in codes if _is_whole(code))})
        cell = f"coalesce({self._trimmed(name)}, '')"
        return self.dialect.is_among(cell, map(self.dialect.text, words))

    def _by_level(self, node: ByLevel) -> str:
        branches = [self.node(branch) for branch in node.branches]
        if all(isinstance(branch, float) for branch in node.branches):
            return self._choice(node.levels, branches)
        # A level has several spellings, and its branch is long.
        place = self._choice(node.levels, [*map(str, range(len(branches)))])
        whens = "".join(f"WHEN {at} THEN {branch} " for at, branch in enumerate(branches))
        return f"CASE {place} {whens}END"

    def _choice(self, levels: Levels, results: list[str]) -> str:
        """Return the one of `results` at the place of a row's level."""
        in_a_gap, known = results[levels.place(ABSENT)], levels.known
        if levels.of is None:
            key, name = self._trimmed(levels.name), levels.name
            key = f"rtrim(lower({key}), '.')" if levels.any_spelling else key
            key = f"CASE WHEN {self._is_missing(name)} THEN '{_GAP}' ELSE {key} END"
            places = _spellings(levels) | {_GAP: levels.place(ABSENT)}
            found = [(self.dialect.text(word), results[at]) for word, at in places.items()]
            return self.dialect.looked_up(key, found, results[NO_PLACE])
        x = self.number(levels.of)
        if levels.edges:
            *below, above = (results[levels.place(each)] for each in intervals(levels.edges))
            value = _steps(x, levels.edges, below, above)
        else:
            found = [(constant(float(level)), results[at]) for level, at in known.items() if level]
            otherwise = f"CASE WHEN {x} IS NOT NULL THEN {results[NO_PLACE]} END"
            value = self.dialect.looked_up(x, found, otherwise)
        return self.unless_gap(levels.of, in_a_gap, value)

    def _bag(self, node: Bag) -> str:
        term, test = node.term, self.dialect.has_word
        if not isinstance(term, Words):
            raise ValueError(f"SQL cannot express {term.name!r}, which holds LIBSVM's pairs.")
        if test is None:
            raise ValueError(
                f"The dialect {self.dialect.name} cannot express {term.name}, since it has no "
                "regular expressions."
            )
        text = f"lower({self._trimmed(term.of)})"
        operands = [
            f"CASE WHEN {test.format(text, word)} THEN {constant(coef)} ELSE 0 END"
            for word, coef in zip(term.words, node.coef, strict=True)
            if coef
        ]
        total = grouped(operands, lambda group: f"({' + '.join(group)})")
        return f"CASE WHEN {self._is_missing(term.of)} THEN 0 ELSE {total} END"


def _steps(x: str, edges: Sequence[float], below: Sequence[str], above: str) -> str:
    pairs = zip(edges, below, strict=True)
    whens = "".join(f"WHEN {x} <= {constant(edge)} THEN {result} " for edge, result in pairs)
    return f"CASE {whens}WHEN {x} > {constant(edges[-1])} THEN {above} END"


def _curve(curve: Pieces, x: str) -> str:
    pieces = []
    for origin, polynomial in zip(curve.origins, curve.polynomials.tolist(), strict=True):
        distance = f"({x} - {constant(origin)})" if origin else x
        powers = [distance, *(f"power({distance}, {k})" for k in range(2, len(polynomial)))]
        pairs = zip(polynomial[1:], powers, strict=True)
        operands = [constant(polynomial[0])] * bool(polynomial[0])
        operands += [f"{constant(factor)} * {power}" for factor, power in pairs if factor]
        pieces.append(" + ".join(operands) or constant(0))
    return _steps(x, curve.breaks.tolist(), pieces[:-1], pieces[-1]) if pieces[1:] else pieces[0]


def _spellings(levels: Levels) -> dict[str, int]:
    """Return the place of each text that a database may make of a known level."""
    own, others = dict[str, int](), dict[str, int]()
    for level, place in levels.known.items():
        if not level or "\0" in level:
            continue
        words = [level, *_TRUTHS.get(level, [])]
        if _is_whole(level):  # a column of floats, or of numbers that have lost their padding
            bare = str(int(level)) if levels.any_spelling else level
            words += [bare, f"{bare}.0"]
        if levels.any_spelling:  # SQLite's lower knows only ASCII
            cases = (level.upper(), level.title())
            words = [each.translate(_ASCII_LOWER).rstrip(".") for each in (*words, *cases)]
            words.append(level.lower().rstrip("."))
        own[words[0]] = place
        others |= dict.fromkeys(words[1:], place)
    return own | {word: place for word, place in others.items() if word not in own}


def _is_whole(text: str) -> bool:
    return text.isascii() and text.removeprefix("-").isdigit() and len(text) < 20
