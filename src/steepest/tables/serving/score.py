"""A model's score for one row as a tree, with the coefficients folded into the terms.

The tree is made from the same curves and levels as a batch's matrix. A record's scorer and the SQL
are both translations of it.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from steepest.tables.formulas.expressions import Expression, Pieces
from steepest.tables.terms.bags import Pairs, Words
from steepest.tables.terms.encoding import Encoding, Term
from steepest.tables.terms.interactions import Factor, Interaction
from steepest.tables.terms.levels import Levels
from steepest.tables.terms.numbers import Curve
from steepest.types import Array


@dataclass(frozen=True)
class Sum:
    parts: "list[Node]"


@dataclass(frozen=True)
class Product:
    first: "Node"
    second: "Node"


@dataclass(frozen=True)
class Along:
    """A curve of a number, or `in_a_gap` if one of the number's columns has no value."""

    x: Expression
    curve: Pieces
    in_a_gap: float


@dataclass(frozen=True)
class ByLevel:
    levels: Levels
    branches: "list[Node]"
    """One for each place, and last the one for an unseen level."""


@dataclass(frozen=True)
class Bag:
    """The sum of the coefficients of a text's words, or of a row's pairs times their values."""

    term: Words | Pairs
    coef: list[float]


Node: TypeAlias = float | Sum | Product | Along | ByLevel | Bag


def score(encoding: Encoding, coef: Array, intercept: float) -> Sum:
    """Return the tree of one output, without any offset."""
    effects = (_effect(term, coef[encoding.spans[term.name]]) for term in encoding.terms)
    return Sum([float(intercept), *effects])


def _effect(term: Term, coef: Array) -> Node:
    if isinstance(term, Pairs):
        return Bag(term, coef.tolist())
    if isinstance(term, Curve) and term.flagged:
        return _along(term, coef[:-1], coef[-1])
    if not isinstance(term, Interaction):
        return _contracted([term], coef)
    # Levels first, so that a row works out only its own branch.
    ranks = [(not isinstance(each, Levels)) + isinstance(each, Words) for each in term.factors]
    order = np.argsort(ranks, kind="stable")
    return _contracted([term.factors[j] for j in order], term.by_factor(coef).transpose(order))


def _contracted(factors: list[Factor], coef: Array) -> Node:
    """Return the sum over all combinations of columns. `coef` has an axis for each factor."""
    if not factors or not coef.any():
        return float(coef.sum())
    first, *rest = factors
    if isinstance(first, Levels):
        rows = first.by_place(coef)
        return ByLevel(first, [_contracted(rest, each) for each in rows] if rest else rows.tolist())
    if not rest:
        return Bag(first, coef.tolist()) if isinstance(first, Words) else _along(first, coef)
    columns = (_contracted([first], unit) for unit in np.eye(len(coef)))
    return Sum([Product(x, _contracted(rest, each)) for x, each in zip(columns, coef, strict=True)])


def _along(term: Curve, coef: Array, flag: float = 0.0) -> Along:
    curve = term.curve(coef)
    return Along(term.expression, curve, float(curve.at(np.array([term.fill]))[0] + flag))
