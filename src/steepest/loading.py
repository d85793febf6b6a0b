"""Opening a saved model as the kind of object that saved it."""

import os
from typing import Any

from steepest.model import file as modelfile


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator, or the model of a table, that was saved at `path`."""
    model, table = modelfile.read(path)
    # Each kind brings heavy libraries of its own, so only the one that is needed is imported.
    if table is not None:
        from steepest.tables.model import TableModel

        return TableModel.restore(model, table)
    from steepest import estimators

    return getattr(estimators, model.estimator_name)._restore(model)
