"""The model file: one JSON object with a version number, a field of `Model` for each key."""

import os
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints

import msgspec
import numpy as np

from steepest.files import replacing
from steepest.kernels.stream_state import TALLY, State
from steepest.model.consistency import check_consistent
from steepest.model.fitted import Model
from steepest.rows.moments import Gram, Moments, Triangle
from steepest.settings import Descent, Direct, PerceptronSettings, Settings
from steepest.solvers.results import History
from steepest.types import Array

VERSION = 1

_SETTINGS = {"descent": Descent, "direct": Direct, "perceptron": PerceptronSettings}
_MOMENTS = {"gram": Gram, "triangle": Triangle}
_LABEL_TYPES = r"^(str|bytes|object|bool|(u?int|float)\d+|(datetime|timedelta)64(\[\w+\])?)$"
# NumPy pads every label to the longest, so a small file could otherwise ask for any memory.
_MOST_LABEL_CHARACTERS = 2**24


class _Header(msgspec.Struct):
    format: Literal["steepest"]
    version: int


class _Labels(msgspec.Struct):
    dtype: Annotated[str, msgspec.Meta(pattern=_LABEL_TYPES)]
    values: list[str | int | float | bool]


def write(path: str | os.PathLike[str], model: Model, table: Any = None) -> None:
    """Replace the file atomically. `table` describes the columns of a model of a table."""
    document: dict[str, Any] = {"format": "steepest", "version": VERSION, "table": table}
    document |= {item.name: getattr(model, item.name) for item in fields(model)}
    document["settings"] = settings = _tagged(model.settings, _SETTINGS)
    if isinstance(model.settings.class_weight, dict):  # JSON's keys could only be text.
        settings["class_weight"] = list(model.settings.class_weight.items())
    if model.moments is not None:
        document["moments"] = _tagged(model.moments, _MOMENTS)
    if (state := model.stream) is not None:
        tally = dict(zip(TALLY.names or (), state.tally.item(), strict=True))
        document["stream"] = state._asdict() | {"tally": tally}
    if model.classes is not None:
        document["classes"] = _labels_out(model.classes)
    encode = msgspec.json.Encoder(enc_hook=_plain).encode
    lines = [b'  "%s": %s' % (key.encode(), encode(value)) for key, value in document.items()]
    with replacing(path) as file:
        file.write(b"{\n%s\n}\n" % b",\n".join(lines))


def read(path: str | os.PathLike[str]) -> tuple[Model, Any]:
    """The model, and the description of its table if it has one."""
    text = Path(path).read_bytes()
    try:
        document = msgspec.json.decode(text, type=dict[str, Any])
        version = msgspec.convert(document, _Header).version
        if 1 <= version <= VERSION:
            with np.errstate(all="ignore"):
                return _model(document), document.get("table")
    except (msgspec.MsgspecError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is not a Steepest model: {error}") from None
    raise ValueError(
        f"{path} has format version {version}, and this Steepest reads up to version {VERSION}. "
        "If a newer Steepest saved it, upgrade to open it."
    )


def _model(document: dict[str, Any]) -> Model:
    special = {
        "settings": _settings,
        "moments": _moments,
        "classes": _labels_in,
        "stream": _stream,
        "history": _history,
    }
    values: dict[str, Any] = {}
    for name, kind in get_type_hints(Model).items():
        if name not in document:
            raise ValueError(f"it has no {name!r}")
        try:
            value = document[name]
            values[name] = special[name](value) if name in special else _convert(value, kind)
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"in {name!r}: {error}") from None
    model = Model(**values)
    check_consistent(model)
    return model


def _tagged(value: Any, kinds: dict[str, Any]) -> dict[str, Any]:
    return {
        "kind": next(tag for tag, kind in kinds.items() if type(value) is kind),
        **asdict(value),
    }


def _untagged(value: Any, kinds: dict[str, Any]) -> Any:
    tag = _convert(value, dict[str, Any]).get("kind")
    if tag not in list(kinds):
        raise ValueError(f"the kind {tag!r} is not one of {list(kinds)}")
    return _convert(value, kinds[tag])


def _settings(value: Any) -> Settings:
    if isinstance(value, dict) and isinstance(value.get("class_weight"), list):
        value = value | {"class_weight": dict(value["class_weight"])}
    return _untagged(value, _SETTINGS)


def _moments(value: Any) -> Moments | None:
    return None if value is None else _untagged(value, _MOMENTS)


def _stream(value: Any) -> State | None:
    if value is None:
        return None
    parts = _convert(value, dict[str, Any])
    tally = _convert(parts.get("tally"), dict[str, float])
    if tally.keys() != set(TALLY.names or ()):
        raise ValueError(f"the stream's tally needs exactly {TALLY.names}")
    record = np.array([tuple(tally[name] for name in TALLY.names or ())], TALLY)
    return State(record, *(_convert(parts.get(name), Array) for name in State._fields[1:]))


def _history(value: Any) -> History | None:
    history = _convert(value, History | None)
    counts = (name for name in ("mistakes", "updates", "epoch") if name in (history or ()))
    return history and replace(history, **{name: history[name].astype(int) for name in counts})


def _labels_out(classes: Array) -> _Labels:
    kind = classes.dtype.kind
    if kind == "S":
        classes = np.char.decode(classes, "latin-1")
    values = (classes.astype(np.int64) if kind in "mM" else classes).tolist()
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if not all(isinstance(value, str | int | float) for value in values):
        raise ValueError(f"Labels such as {values[0]!r} cannot be saved; use text or numbers.")
    return _Labels({"U": "str", "T": "str", "S": "bytes"}.get(kind, classes.dtype.name), values)


def _labels_in(value: Any) -> Array | None:
    if value is None:
        return None
    labels = _convert(value, _Labels)
    longest = max((len(str(label)) for label in labels.values), default=0)
    if labels.dtype != "object" and longest * len(labels.values) > _MOST_LABEL_CHARACTERS:
        raise ValueError("its labels are too long")
    if labels.dtype == "bytes":
        return np.array([str(label).encode("latin-1") for label in labels.values])
    return np.array(labels.values, labels.dtype)


def _convert(value: Any, kind: Any) -> Any:
    return msgspec.convert(value, kind, dec_hook=_array)


def _plain(value: Any) -> Any:
    """NumPy's values as JSON can hold them. It has no infinity, so that is written as text."""
    if not isinstance(value, np.ndarray | np.generic):
        raise ValueError(f"{value!r} cannot be saved; use plain numbers and text.")
    if value.ndim and value.dtype.kind == "f" and not np.isfinite(value).all():
        return np.where(np.isfinite(value), value.astype(object), value.astype(str)).tolist()
    return value.tolist()


def _array(kind: type, value: Any) -> Array:
    if value is None:
        raise ValueError("expected an array of numbers")
    return np.array(value, np.float64)
