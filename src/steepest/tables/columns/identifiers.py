"""Which names mark a column as an id or a row counter, rather than a measurement."""

import re

# A name that says so, or none at all in a header that names the other columns.
_ID = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid)|id[ _.-].*|[psu]id|index|idx|key|order|obs|#|n[or]\.?"
    r"|s\.? ?no\.?|(row|serial|record)s?[ _.]?(n[or]\.?|num|number|names?)?|unnamed:? ?\d+)"
    r"|.*[a-z]I[dD]"
)
# A name that leaves it to the values: "customerid" but also "acid", and a headerless first column.
_COUNTER = re.compile(r"(?i:.*id)|column1")


def named_like_id(name: str) -> bool:
    """Whether distinct whole numbers under this name are ids."""
    return bool(_ID.fullmatch(name))


def may_identify(name: str) -> bool:
    """Whether a count of the rows under this name is a row counter, not a trend."""
    return named_like_id(name) or bool(_COUNTER.fullmatch(name))
