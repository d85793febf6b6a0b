"""The model file: one JSON object that names its format and version, with a key on each line."""

import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from steepest.files import replacing
from steepest.model.consistency import check_consistent
from steepest.model.fitted import Model
from steepest.model.packing import pack, unpack
from steepest.model.versions import VERSION, upgraded
from steepest.model.versions.values import convert, listed

_FORMAT = "steepest"


def write(path: str | os.PathLike[str], model: Model, table: Any = None) -> None:
    """Replace the file atomically. `table` describes the columns of a model of a table."""
    document = {"format": _FORMAT, "version": VERSION} | pack(model, table)
    encode = msgspec.json.Encoder(enc_hook=listed).encode
    lines = [b'  "%s": %s' % (key.encode(), encode(value)) for key, value in document.items()]
    with replacing(path) as file:
        file.write(b"{\n%s\n}\n" % b",\n".join(lines))


def read(path: str | os.PathLike[str]) -> tuple[Model, Any]:
    """The model, and the description of its table if it has one, from a file of any version."""
    text = Path(path).read_bytes()
    try:
        saved = msgspec.json.decode(text, type=dict[str, Any])
        if saved.pop("format", None) != _FORMAT:
            raise ValueError(f"its 'format' is not {_FORMAT!r}")
        version = convert(saved.pop("version", None), int)
        if 1 <= version <= VERSION:
            with np.errstate(all="ignore"):
                document = upgraded(saved, version)
                model = unpack(document)
                check_consistent(model)
            return model, document.table
    except (msgspec.MsgspecError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is not a Steepest model: {error}") from None
    raise ValueError(
        f"{path} has format version {version}, and this Steepest reads up to version {VERSION}. "
        "If a newer Steepest saved it, upgrade to open it."
    )
