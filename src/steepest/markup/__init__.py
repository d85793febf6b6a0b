"""HTML from the templates beside this file. Whatever is put into one stays text."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


class Table(NamedTuple):
    """The first cell of a row names it; the others are figures."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    remark: str = ""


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
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("steepest.markup"),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
