"""Column names: giving them, finding them and listing them."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from steepest.tables.limits import MAX_COLUMNS

LISTED = 8  # as many names as fit on a line or two


def tidy(header: Iterable[object]) -> list[str]:
    """Return distinct, trimmed names: a blank becomes `unnamed3`, a second `x` becomes `x_2`."""
    names: dict[str, None] = {}
    copies = Counter[str]()
    for position, cell in enumerate(header, 1):
        stem = " ".join(unicodedata.normalize("NFC", str(cell)).split())
        if stem.startswith("^") and stem.endswith("$"):  # Polars would take it for a pattern
            stem += "_"
        name = stem = stem or f"unnamed{position}"
        while name in names:
            copies[stem] += 1
            name = f"{stem}_{copies[stem] + 1}"
        names[name] = None
    if len(names) > MAX_COLUMNS:
        raise ValueError(
            f"The table has {len(names):,} columns; the limit is {MAX_COLUMNS:,}. "
            "Wider data can be read in the LIBSVM format."
        )
    return list(names)


def find(wanted: Iterable[str], names: Sequence[str], where: str) -> list[str]:
    """Return the spelling in `names` of each wanted name. Case counts only where it must."""
    exact, folded = set(names), dict[str, list[str]]()
    for name in names:
        folded.setdefault(name.casefold(), []).append(name)
    found, missing = [], []
    for name in wanted:
        matches = [name] if name in exact else folded.get(tidy([name])[0].casefold(), [])
        if len(matches) == 1:
            found += matches
        else:
            missing.append(name)
    if missing:
        nearest = difflib.get_close_matches(missing[0].casefold(), folded.keys())
        near = [name for key in nearest for name in folded[key] if name not in found]
        hint = f"Nearest: {listing(near)}" if near else f"Its columns: {listing(names)}"
        raise ValueError(f"{where} has no column {listing(missing)}. {hint}.")
    return found


def listing(items: Sequence[object], most: int = LISTED) -> str:
    """Return the first few items, quoted, and a count of the others."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(repr, items[:most])) + rest


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "1,024 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def gist(label: str) -> str:
    """Return a label without what spellings often differ in: case, width, padding, a final stop."""
    plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
    return plain.lstrip("0") or "0" if plain.isdigit() else plain


def split(given: str | Sequence[str], columns: list[str]) -> Sequence[str]:
    """Return the names in a list or in "A,B". A name that holds a comma is taken whole."""
    items = [given] if isinstance(given, str) else map(str, given)
    return [
        name for item in items for name in ([item] if item in columns else item.split(",")) if name
    ]
