"""`steepest show`."""

from steepest.cli.arguments import AsJson, ModelPath


def show(model: ModelPath, as_json: AsJson = False) -> None:
    """Print a saved model with every column and coefficient."""
    from steepest.cli import result
    from steepest.tables.model import TableModel

    result.print_model(TableModel.read(model), as_json, whole=True)
