"""The schema of each version of the model file, and the way from any of them to the newest.

A schema describes the file, not the objects in memory, and never changes once it is released.
A new version reuses the parts that stay, and its `upgrade` takes a document of the one before.
"""

from typing import Any

from steepest.model.versions import v1, v2
from steepest.model.versions import v2 as newest
from steepest.model.versions.values import convert, plain

__all__ = ["VERSION", "newest", "upgraded"]

_UPGRADES = [(v1.Document, v2.upgrade)]
VERSION = len(_UPGRADES) + 1


def upgraded(document: dict[str, Any], version: int) -> newest.Document:
    """A document of any version as one of the newest, checked against each schema on the way."""
    for schema, upgrade in _UPGRADES[version - 1 :]:
        document = upgrade(plain(convert(document, schema)))
    return convert(document, newest.Document)
