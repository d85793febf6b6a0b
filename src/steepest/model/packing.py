"""Between a model in memory and a document in the newest schema. Parts are matched by name."""

from collections.abc import Callable
from dataclasses import asdict, fields, replace
from functools import partial
from typing import Any, NamedTuple, get_type_hints

import numpy as np
from msgspec import structs

from steepest.inference.uncertainty import Deferred, Uncertainty
from steepest.kernels.stream_state import COUNTERS, HELD, Checkpoint, State
from steepest.model.fitted import Model
from steepest.model.versions import newest
from steepest.model.versions.values import convert, plain
from steepest.parameters.declaration import DECLARED, defaults
from steepest.rows.moments import Gram, Moments, Triangle
from steepest.settings import Descent, Direct, PerceptronSettings, Settings
from steepest.solvers.results import History
from steepest.types import Array

_SETTINGS = {"descent": Descent, "direct": Direct, "perceptron": PerceptronSettings}
_MOMENTS = {"gram": Gram, "triangle": Triangle}
_RESUMING = newest.Resume.__struct_fields__
# NumPy pads every label to the longest, so a small file could otherwise ask for any memory.
_MOST_LABEL_CHARACTERS = 2**24


def pack(model: Model, table: Any) -> dict[str, Any]:
    """The document as plain values and arrays, in the schema's order and checked against it."""
    parts = {item.name: getattr(model, item.name) for item in fields(model)}
    for name, packing in _PACKINGS.items():
        if parts[name] is not None:
            parts[name] = packing.pack(parts[name])
    parts["resume"] = {name: parts.pop(name) for name in _RESUMING}
    document = plain(parts | {"table": table})
    convert(document, newest.Document)
    return {name: document[name] for name in newest.Document.__struct_fields__}


def unpack(document: newest.Document) -> Model:
    parts = structs.asdict(document)
    parts |= {name: getattr(document.resume, name, None) for name in _RESUMING}
    values: dict[str, Any] = {}
    for name, kind in get_type_hints(Model).items():
        value = parts[name]
        try:
            unpack = _PACKINGS[name].unpack if name in _PACKINGS else partial(convert, kind=kind)
            values[name] = None if value is None else unpack(value)
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"in {name!r}: {error}") from None
    return Model(**values)


def _tag(value: Any, kinds: dict[str, Any]) -> str:
    return next(tag for tag, kind in kinds.items() if type(value) is kind)


def _pack_settings(settings: Settings) -> dict[str, Any]:
    values = {name: DECLARED[name].allowed.pack(value) for name, value in asdict(settings).items()}
    return {"kind": _tag(settings, _SETTINGS)} | values


def _unpack_settings(saved: dict[str, Any]) -> Settings:
    if (tag := saved.pop("kind", None)) not in list(_SETTINGS):
        raise ValueError(f"the kind {tag!r} is not one of {list(_SETTINGS)}")
    if unknown := saved.keys() - defaults(_SETTINGS[tag]).keys():
        raise ValueError(f"there is no setting {min(unknown)!r}")
    return _SETTINGS[tag](**{name: DECLARED[name].allowed.unpack(saved[name]) for name in saved})


def _pack_uncertainty(found: Uncertainty | Deferred) -> Uncertainty:
    return found.result() if isinstance(found, Deferred) else found


def _pack_moments(moments: Moments) -> dict[str, Any]:
    return {"kind": _tag(moments, _MOMENTS)} | asdict(moments)


def _unpack_moments(moments: Any) -> Moments:
    return convert(moments, _MOMENTS[moments.kind])


def _pack_stream(saved: Checkpoint) -> dict[str, Any]:
    counters, frame, weights, watch = saved.state
    return {
        "tally": dict(zip(COUNTERS.names or (), counters.item(), strict=True)),
        "frame": frame,
        "weights": weights,
        "watch": watch[:HELD],
        "held": watch[HELD],
        "frequent": saved.frequent.tolist(),
        "records": saved.records,
        "gaps": list(saved.gaps.items()),
    }


def _unpack_stream(saved: Any) -> Checkpoint:
    names = COUNTERS.names or ()
    if saved.tally.keys() != set(names):
        raise ValueError(f"the stream's tally needs exactly {names}")
    counters = np.array([tuple(saved.tally[name] for name in names)], COUNTERS)
    state = State(counters, saved.frame, saved.weights, np.vstack([saved.watch, saved.held]))
    return Checkpoint(state, np.array(saved.frequent, np.intp), saved.records, dict(saved.gaps))


def _unpack_history(saved: Any) -> History:
    history = convert(saved, History)
    counts = (name for name in ("mistakes", "updates", "epoch") if name in history)
    return replace(history, **{name: history[name].astype(int) for name in counts})


def _pack_labels(classes: Array) -> dict[str, Any]:
    kind = classes.dtype.kind
    if kind == "S":
        classes = np.char.decode(classes, "latin-1")
    values = (classes.astype(np.int64) if kind in "mM" else classes).tolist()
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if not all(isinstance(value, str | int | float) for value in values):
        raise ValueError(f"Labels such as {values[0]!r} cannot be saved; use text or numbers.")
    dtype = {"U": "str", "T": "str", "S": "bytes"}.get(kind, classes.dtype.name)
    return {"dtype": dtype, "values": values}


def _unpack_labels(labels: Any) -> Array:
    longest = max((len(str(label)) for label in labels.values), default=0)
    if labels.dtype != "object" and longest * len(labels.values) > _MOST_LABEL_CHARACTERS:
        raise ValueError("its labels are too long")
    if labels.dtype == "bytes":
        return np.array([str(label).encode("latin-1") for label in labels.values])
    return np.array(labels.values, labels.dtype)


class _Packing(NamedTuple):
    """For a part that has another form in the file than in memory."""

    pack: Callable[[Any], Any]
    unpack: Callable[[Any], Any]


_PACKINGS = {
    "targets": _Packing(
        lambda models: [pack(model, None) for model in models],
        lambda documents: tuple(map(unpack, documents)),
    ),
    "settings": _Packing(_pack_settings, _unpack_settings),
    "classes": _Packing(_pack_labels, _unpack_labels),
    "uncertainty": _Packing(_pack_uncertainty, partial(convert, kind=Uncertainty)),
    "history": _Packing(plain, _unpack_history),
    "moments": _Packing(_pack_moments, _unpack_moments),
    "stream": _Packing(_pack_stream, _unpack_stream),
}
