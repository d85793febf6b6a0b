"""How one sheet writes its numbers and dates, as its cells come to show it."""

from collections.abc import Mapping

import polars as pl

from steepest.tables.columns import notation
from steepest.tables.columns.notation import NUMBER, Notation
from steepest.tables.formats.sheet import Sheet
from steepest.tables.options import Reading


class Conventions:
    """`known` has the kind of each column so far, from this sheet, earlier ones or a model."""

    def __init__(self, sheet: Sheet, reading: Reading, known: Mapping[str, Notation]) -> None:
        self.sheet, self.reading, self.known = sheet, reading, known
        self.inherited = {name: each.writing for name, each in known.items()}
        self.notations: dict[str, Notation] = {}
        self.shown: set[str] = set()
        """The decimal marks and date patterns that some cell has decided on."""

    def guess(self, columns: dict[str, pl.Series], plain: set[str]) -> dict[str, Notation]:
        """Choose a notation for each of these clean columns that has a value and needs one.

        Those `plain` read as floats. Return the choices for columns of which nothing was known.
        """
        values = {n: c for n, c in self._undecided(columns).items() if c.null_count() < len(c)}

        def candidates(name: str) -> list[Notation]:
            cells = values[name].drop_nulls()
            return notation.candidates(cells, self.reading, self.known.get(name))

        usual = {name for name in plain if self.known.get(name, NUMBER).writing == NUMBER}
        rivals = {name: candidates(name) for name in values if name not in usual}
        numbers = (values[name] for name, each in rivals.items() if each[0].kind == "number")
        commas = self.sheet.separator == ";" or self.reading.decimal == ","
        commas = commas or any(cells.str.contains(",").any() for cells in numbers)
        others = {name: cells for name, cells in values.items() if name not in rivals}
        if commas:
            rivals |= {name: candidates(name) for name in others}
        elif holding(others, r"\."):
            self.shown.add(NUMBER.pattern)
        # A column that shows the decimal mark or the order of day and month speaks for the others.
        self.shown |= {each[0].pattern for each in rivals.values() if len(each) == 1}
        shown = set(self.shown)
        for name, cells in values.items():
            each = rivals.get(name, [NUMBER])
            backed = [rival for rival in each if rival.pattern in shown or len(each) == 1]
            chosen = backed[0] if len(backed) == 1 else self._settle(name, cells, each)
            self.notations[name] = chosen
        return {name: self.notations[name] for name in values if name not in self.inherited}

    def freeze(self) -> None:
        """Keep the notations found so far, so that a cell in any other is merely a bad cell."""
        self.shown |= {each.pattern for each in self.notations.values()}

    def _undecided(self, columns: dict[str, pl.Series]) -> dict[str, pl.Series]:
        """Return the new columns, and those whose notation these cells may be the first to show.

        Whole numbers, or dates such as 01/01/2024, may fill many batches.
        """
        new = {name: cells for name, cells in columns.items() if name not in self.notations}
        unsure = {
            name: cells
            for name, cells in columns.items()
            if name not in new and self.notations[name].pattern not in self.shown
        }
        return new | {name: unsure[name] for name in holding(unsure, r"\d[-/]\d|[.,]")}

    def _settle(self, name: str, cells: pl.Series, rivals: list[Notation]) -> Notation:
        """Choose among notations that read the cells equally well, or ask the user to."""
        first = rivals[0]
        doubtful = cells.filter(first.parse(cells) != rivals[-1].parse(cells))
        if doubtful.is_empty():
            return first
        # Points separate thousands only where commas are decimal, and so files use semicolons.
        points = first.kind == "number" and "," not in doubtful[0] and self.sheet.separator != ";"
        if (chosen := first if points else self.inherited.get(name)) and chosen in rivals:
            self.shown.add(chosen.pattern)
            return chosen
        choice = "--dates day-first or month-first" if first.kind == "date" else "--decimal . or ,"
        raise ValueError(
            f"{self.sheet.name}, column {name!r}: {doubtful[0]!r} can be read in two ways, and no "
            f"other value shows which. Say it with {choice}"
        )


def each_of(columns: dict[str, pl.Series], change: pl.Expr) -> dict[str, pl.Series]:
    """Return the columns, each changed by an expression of `pl.all()`."""
    if not columns:
        return {}
    frame = pl.DataFrame({str(j): cells for j, cells in enumerate(columns.values())})
    return dict(zip(columns, frame.select(change), strict=True))


def holding(columns: dict[str, pl.Series], pattern: str) -> list[str]:
    """Return the names of the text columns in which some cell matches."""
    found = each_of(columns, pl.all().str.contains(pattern).any())
    return [name for name, matches in found.items() if matches[0]]
