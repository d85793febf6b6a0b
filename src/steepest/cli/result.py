"""Printing a model: the result to standard output, and its notes to standard error."""

from steepest.cli.terminal import say, say_json, tell
from steepest.tables.model import TableModel
from steepest.tables.overview import SCREEN, Overview


def print_model(model: TableModel, as_json: bool) -> None:
    """Print as much of a model as fits a screen, or all of it as JSON."""
    overview = Overview.of(model, SCREEN)
    if as_json:
        say_json(model.as_dict())
    else:
        say(*overview.lines())
    tell(*(f"Note: {note}" for note in overview.remarks))
