"""`steepest score`."""

from typing import Any

from steepest.cli.arguments import READING, AsJson, Files, ModelPath, option, with_options
from steepest.cli.terminal import progress_bar, say, say_json, tell

TARGET = {"target": option(str, "COLUMN", "The true values, if not named as in training.")}


@with_options(TARGET | READING)
def score(model: ModelPath, files: Files, as_json: AsJson = False, **options: Any) -> None:
    """Score a saved model on a table, beside a baseline."""
    import msgspec

    from steepest.tables import wording
    from steepest.tables.columns.reader import Log
    from steepest.tables.model import TableModel
    from steepest.tables.options import Reading
    from steepest.tables.overview import PAGE

    loaded, target, log = TableModel.read(model), options.pop("target"), Log()
    with progress_bar():
        scores = loaded.score_source(files, Reading(**options), log, target)
    if as_json:
        say_json(msgspec.to_builtins(scores) | {"notes": log.notes})
    else:
        say(*wording.score_table({"model": scores}, loaded.table.baseline is not None).lines())
        if by_class := wording.class_table(scores, loaded.table.target.classes, PAGE.classes):
            say("", *by_class.lines())
    tell(*log.read, *log.notes)
