"""How each database spells names, text, and the reading of a column."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from steepest.tables.formulas.functions import SECONDS_A_DAY

_CONTROL = re.compile(r"([\x00-\x1f\x7f-\x9f\\])")  # and the backslash, which a setting may revive
_ZONED = r":[0-9.]+ ?(Z|UTC|[-+][0-9])"


@dataclass(frozen=True)
class Dialect:
    name: str
    number: str
    """A column {0} as a float. Text that is no number is an error."""
    days: str
    """A column {0} of dates or ISO text as days since 1970. Other text is an error or NULL."""
    has_word: str | None
    """Whether the lower-case text {0} has the word {1}."""
    quote: str = '"'
    character: str = "chr"
    greatest: str = "greatest"
    least: str = "least"
    has_lists: bool = False
    """DuckDB copies a CASE's operand for each WHEN and makes a join of each IN. Lists are quick."""

    def is_among(self, value: str, choices: Iterable[str]) -> str:
        if self.has_lists:
            return f"list_contains([{', '.join(choices)}], {value})"
        return f"{value} IN ({', '.join(choices)})"

    def looked_up(self, key: str, results: Sequence[tuple[str, str]], otherwise: str) -> str:
        """Return the result that is paired with the first value equal to the key."""
        if not results:
            return f"({otherwise})"
        if self.has_lists:
            values, found = (", ".join(each) for each in zip(*results, strict=True))
            return (
                f"coalesce(list_extract([{found}], list_position([{values}], {key})), {otherwise})"
            )
        whens = "".join(f"WHEN {value} THEN {result} " for value, result in results)
        return f"CASE {key} {whens}ELSE {otherwise} END"

    def column(self, name: str) -> str:
        if _CONTROL.search(name.replace("\\", "")):
            raise ValueError(f"The column {name!r} has a control character in its name.")
        return f"{self.quote}{name.replace(self.quote, 2 * self.quote)}{self.quote}"

    def text(self, value: str) -> str:
        """Return a literal that stays text, in the database and on a terminal."""
        pieces = [
            f"{self.character}({ord(piece)})" if j % 2 else "'" + piece.replace("'", "''") + "'"
            for j, piece in enumerate(_CONTROL.split(value))
        ]
        return f"({' || '.join(pieces)})" if pieces[1:] else pieces[0]


def _days(time: str, zoned: str, seconds: str) -> str:
    with_zone, without = (
        seconds.format(f"CAST({time} AS {t})") for t in ("TIMESTAMPTZ", "TIMESTAMP")
    )
    return f"(CASE WHEN {zoned} THEN {with_zone} ELSE {without} END / {SECONDS_A_DAY}e0)"


_TEXT = "CAST({0} AS TEXT)"
_EDGE = "(^|$|[^%s])"

DIALECTS = {
    each.name: each
    for each in (
        Dialect(
            "duckdb",
            "CAST({0} AS DOUBLE)",
            _days("{0}", f"regexp_matches({_TEXT}, '{_ZONED}')", "epoch({0})"),
            "regexp_matches({0}, '%s{1}%s')" % ((_EDGE % r"\pL\pN",) * 2),
            has_lists=True,
        ),
        Dialect(
            "postgres",
            "CAST({0} AS DOUBLE PRECISION)",
            # It would read 01/02/2024 by a setting of its own, so what is not ISO is spoilt.
            _days(
                f"regexp_replace({_TEXT}, '^(?![0-9][0-9][0-9][0-9]-)', 'not ISO: ')",
                f"{_TEXT} ~ '{_ZONED}'",
                "CAST(extract(epoch FROM {0}) AS DOUBLE PRECISION)",
            ),
            "{0} ~ '%s{1}%s'" % ((_EDGE % "[:alnum:]",) * 2),
        ),
        Dialect(
            "sqlite",
            # Its CAST makes 0 of any word, and its double quotes a text of any unknown name.
            "CAST(CASE typeof({0}) WHEN 'text' THEN json({0}) ELSE {0} END AS REAL)",
            "((strftime('%s', {0}) + strftime('%f', {0}) - strftime('%S', {0})) / "
            f"{SECONDS_A_DAY}e0)",
            None,
            quote="`",
            character="char",
            greatest="max",
            least="min",
        ),
    )
}
