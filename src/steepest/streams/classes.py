"""The classes that a stream knows so far."""

from typing import Any

import numpy as np

from steepest.model.fitted import Model
from steepest.rows.labels import encode_labels
from steepest.settings import Settings
from steepest.types import Array


class Classes:
    """`outcomes` maps each of the sorted `labels` to its number and its class weight."""

    def __init__(self, labels: Array, factors: dict[Any, float]) -> None:
        self.labels, self._factors = labels, factors
        self.outcomes = {y: (k, float(factors.get(y, 1))) for k, y in enumerate(labels.tolist())}

    @classmethod
    def of(cls, settings: Settings, model: Model | None) -> "Classes":
        labels = np.empty(0) if model is None or model.classes is None else model.classes
        if settings.class_weight != "balanced":
            return cls(labels, settings.class_weight or {})
        if model is None or model.class_weights is None:
            raise ValueError(
                "class_weight='balanced' needs the classes' shares, which a stream does not know "
                "in advance. Give a dict of weights by label, or fit first."
            )
        return cls(labels, dict(zip(labels.tolist(), model.class_weights, strict=True)))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def weights(self) -> Array | None:
        return np.array([factor for _, factor in self.outcomes.values()]) if self._factors else None

    def with_label(self, new: Array) -> tuple["Classes", int]:
        """These classes and the one in the array `new`, and its number among them."""
        # Sorting Python's own objects shows up labels of mixed types, which NumPy would merge.
        position = int(encode_labels(np.array([*self.outcomes, *new.tolist()], object))[1][-1])
        labels = encode_labels(np.concatenate([self.labels, new]) if len(self) else new)[0]
        return Classes(labels, self._factors), position
