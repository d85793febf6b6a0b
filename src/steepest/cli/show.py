"""`steepest show`."""

from steepest.cli.arguments import AsJson, ModelPath
from steepest.cli.terminal import say, say_json


def show(model: ModelPath, as_json: AsJson = False) -> None:
    """Print a saved model with every column and coefficient."""
    from steepest.tables.model import TableModel

    loaded = TableModel.read(model)
    if as_json:
        say_json(loaded.as_dict())
    else:
        say(*str(loaded).split("\n"))
