"""The part that the user gave each column."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import polars as pl

from steepest.objective.families.deviance import LogLink
from steepest.tables import names
from steepest.tables.columns.calendar import Calendar
from steepest.tables.columns.notation import NUMBER, TEXT, Notation
from steepest.tables.columns.offset import Offset
from steepest.tables.columns.reader import Reader
from steepest.tables.columns.target import computed, name_target
from steepest.tables.formats.sheet import Sheet
from steepest.tables.formulas.expressions import Call, columns_of, spelled
from steepest.tables.formulas.formula import Formula, Term
from steepest.tables.formulas.variables import Variable
from steepest.tables.options import Options


@dataclass(frozen=True)
class Selection:
    """Columns by their part, under the names that the source uses."""

    target: str
    weight: str | None
    features: list[str]
    named: frozenset[str]
    """Those that the user asked for, which are neither left out nor have levels pooled."""
    kinds: dict[str, Notation]
    """What the user said of them."""
    keep_spellings: bool
    split_by: str | None = None
    formula: Formula | None = None
    absorb: list[str] = field(default_factory=list)
    """Features whose levels each get an effect that is not listed."""
    references: dict[str, str] = field(default_factory=dict)
    intercept: bool = True
    offset: Offset = field(default_factory=Offset)
    cluster: list[str] = field(default_factory=list)
    located: bool = False
    """The loss or the offset may yet refuse a row, so each keeps its place in the source."""
    calendar: Calendar | None = None

    @classmethod
    def of(cls, sheet: Sheet, options: Options) -> Self:
        """Resolve the names in `options`."""
        use, ignore, categorical, numeric, absorb, cluster = (
            sheet.find(names.split(getattr(options, option), sheet.columns))
            for option in ("use", "ignore", "categorical", "numeric", "absorb", "cluster")
        )
        weight, count, exposure, added, split_by = (
            None if (name := getattr(options, option)) is None else sheet.find([name])[0]
            for option in ("weight", "count", "exposure", "offset", "split_by")
        )
        weight, unclaimed = weight or count, set(sheet.columns) - {exposure, added, *cluster}
        offered = set(use or [*unclaimed, *categorical, *numeric]) - {weight, *ignore}
        others = [name for name in sheet.columns + sheet.index if name in offered - {*absorb}]
        named = {*use, *categorical, *numeric, *absorb}
        if formula := _formula(sheet, options, others):
            formula, text = formula.with_levels()
            target, others = spelled(formula.target), formula.columns
            absorb = list(dict.fromkeys(formula.absorb + absorb))
            categorical, named = categorical + text, named | formula.named | {*absorb}
        else:
            target = name_target(sheet, options.target)
        roles: dict[str, list] = {
            "the weight": [weight],
            "the exposure": [exposure],
            "the offset": [added],
            "a cluster": cluster,
            "what rows are split by": [split_by],
            "absorbed": absorb,
        }
        for role in (role for role, columns in roles.items() if target in columns):
            raise ValueError(f"{target!r} cannot be both the target and {role}.")
        if both := {*categorical, *absorb} & set(numeric):
            raise ValueError(f"{min(both)!r} cannot be both categorical and numeric.")
        if both := {*categorical, *absorb} & {exposure, added}:
            raise ValueError(f"{min(map(str, both))!r} cannot be both categorical and an offset.")
        logs = isinstance(options.settings(options.classifies is True).family, LogLink) or (
            formula and formula.log
        )
        if exposure is not None and not logs:
            raise ValueError(
                "An exposure multiplies the prediction, so it needs the loss poisson, gamma or "
                "tweedie, or log(y) in a formula. Other losses take an offset."
            )
        return cls(
            target,
            weight,
            [name for name in dict.fromkeys(others + absorb) if name != target],
            frozenset(named),
            dict.fromkeys(categorical + absorb, TEXT) | dict.fromkeys(numeric, NUMBER),
            options.keep_spellings,
            split_by,
            formula,
            absorb,
            _references(options, sheet),
            options.given.get("fit_intercept", True) and (formula is None or formula.intercept),
            Offset(exposure, added),
            cluster,
            bool(exposure or added or "loss" in options.given),
        )

    def with_calendar(self, sheet: Sheet, options: Options) -> Self:
        """Look among the other columns for dates in order, if the split is left to a guess."""
        if options.split != "auto" or self.split_by or not options.held_share:
            return self
        wanted = set(self.wanted)
        unused = (name for name in sheet.columns if name not in wanted)
        return replace(self, calendar=Calendar.among(unused, sheet, options))

    @property
    def terms(self) -> list[Term]:
        """Those of the formula, or else each feature on its own. None of them is absorbed."""
        terms = self.formula.terms if self.formula else [(Variable(n, n),) for n in self.features]
        absorbed = {(Variable(name, name),) for name in self.absorb}
        return [term for term in terms if term not in absorbed]

    @property
    def target_of(self) -> Call | None:
        """What the target is computed by, unless it is a column."""
        of = self.formula and self.formula.target
        return of if isinstance(of, Call) else None

    @property
    def logged(self) -> bool:
        """Whether the model is of the target's logarithm."""
        return bool(self.formula and self.formula.log)

    @cached_property
    def as_read(self) -> frozenset[str]:
        """Columns that need no survey: texts that give only words, a target's ingredients, and
        those that only give each row an offset or a cluster."""
        variables = self.formula.variables if self.formula else []
        texts = {str(each.of) for each in variables if each.kind == "words"}
        others = {name for each in variables if each.kind != "words" for name in each.columns}
        ingredients = columns_of(self.target_of) if self.target_of else []
        beside = {*self.offset.notations, *self.cluster} - {*self.features, self.split_by}
        return frozenset({*texts, *ingredients, *beside} - others - {*self.absorb})

    @property
    def wanted(self) -> list[str]:
        """All the columns that must be read."""
        targets = columns_of(self.target_of or self.target)
        others = filter(None, [*targets, self.weight, self.split_by])
        return list(dict.fromkeys([*self.features, *others, *self.offset.notations, *self.cluster]))

    @property
    def known(self) -> dict[str, Notation]:
        """The kinds that the options fix."""
        weight = {self.weight: NUMBER} if self.weight else {}
        ids = {name: TEXT for name in self.cluster if name not in (*self.features, self.split_by)}
        return ids | self.kinds | weight | self.offset.notations

    def batches(self, reader: Reader) -> Iterator[pl.DataFrame]:
        """Yield these columns of the reader's source, typed."""
        wanted = {name: name for name in self.wanted}
        if calendar := self.calendar:
            reader.calendar, reader.notations[calendar.name] = calendar, calendar.notation
        if self.formula is None:
            batches = reader.batches(wanted, self.known, strict=[self.target])
            return reader.located(batches) if self.located else batches
        if self.target_of:
            reader.notations[self.target] = NUMBER
        computing = (each for each in self.formula.variables if each.computes)
        strict = {
            *columns_of(self.formula.target),
            *(n for each in computing for n in each.columns),
        }
        batches = reader.located(reader.batches(wanted, self.known, strict=strict))
        return (computed(batch, self.target, self.target_of) for batch in batches)


def _formula(sheet: Sheet, options: Options, others: list[str]) -> Formula | None:
    text, target = options.formula, options.target
    if text is None and not (target and "~" in target and target not in sheet.columns):
        return None
    if options.use or (text is not None and target is not None):
        raise ValueError("A formula takes the place of target and use; leave those out.")
    if sheet.target:
        raise ValueError(f"A formula needs columns with names, and {sheet.name} has none.")
    return Formula.of(text or target or "", lambda name: sheet.find([name])[0], others)


def _references(options: Options, sheet: Sheet) -> dict[str, str]:
    """Return the level for each column, or term of a formula, in "arm=control,sex=f"."""
    given = options.reference
    if isinstance(given, Mapping):
        pairs = [(str(name), str(level)) for name, level in given.items()]
    else:
        items = [given] if isinstance(given, str) else map(str, given)
        pairs = []
        for item in (each for text in items for each in re.split(r",(?=[^,=]+=)", text)):
            name, sign, level = item.partition("=")
            if not sign:
                raise ValueError(f"reference is COLUMN=LEVEL, such as arm=control; got {item!r}.")
            pairs.append((name.strip(), level))
    is_term = {name for name, _ in pairs if name.endswith(")")}
    return {name if name in is_term else sheet.find([name])[0]: level for name, level in pairs}
