"""Tables as lines, and pages from the templates beside this file. What is put in stays text."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple


class TextTable(NamedTuple):
    """The first cell of a row names it; the others are figures."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    remark: str = ""

    def lines(self) -> Iterator[str]:
        """Yield it for a terminal: names to the left, figures to the right, nothing cut off."""
        from rich.cells import cell_len

        rows = [list(map(printable, row)) for row in (self.headings, *self.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            name, *figures = (
                (cell, " " * (n - cell_len(cell))) for cell, n in zip(row, widths, strict=True)
            )
            yield "  ".join(["", "".join(name), *(pad + cell for cell, pad in figures)]).rstrip()
        if self.remark:
            yield printable(self.remark)


def render(template: str, **values: Any) -> str:
    """Fill in a template."""
    return _environment().get_template(template).render(values)


def printable(value: object) -> str:
    """A user's name or label, with what would be invisible or reorder the text spelled out."""
    shown = str(value)
    if shown.isprintable():
        return shown
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown)


@cache
def _environment() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined  # Only pages pay for loading it.
    from markupsafe import Markup

    return Environment(
        loader=PackageLoader("steepest.markup"),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
