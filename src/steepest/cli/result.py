"""A model and its scores as text that fits a screen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from rich.cells import cell_len

from steepest.cli.terminal import printable, say, say_json, tell
from steepest.tables import names
from steepest.tables.columns.target import Label
from steepest.tables.model import TableModel
from steepest.tables.scores import Errors, Hits, Scores

# What `fit` shows of a large model, so that the whole result stays near 50 lines.
SHOWN_FILES, SHOWN_COLUMNS, SHOWN_COEFFICIENTS, SHOWN_CLASSES = 5, 8, 16, 8


def print_model(model: TableModel, as_json: bool, whole: bool) -> None:
    """Print a model, abridged unless `whole`, and its notes."""
    if as_json:
        say_json(model.as_dict())
    else:
        say(*_model_lines(model, whole))
    account = model.table.account
    tell(*(f"Note: {note}" for note in [*(account.notes if account else ()), *model.report_.notes]))


def score_lines(
    scores: dict[str, Scores], classes: Sequence[Label], whole: bool = True
) -> Iterator[str]:
    """Yield a table of scores. The last one also gets its baseline and its confusion counts."""
    *_, last = scores.values()
    assert last.baseline
    baseline = "baseline (the mean)" if isinstance(last, Errors) else "baseline (the majority)"
    headings = ["MSE", "RMSE", "R²"] if isinstance(last, Errors) else ["accuracy", "log loss"]
    rows = [[name, *_figures(each)] for name, each in (scores | {baseline: last.baseline}).items()]
    yield from aligned([["", "rows", *headings], *rows])
    if isinstance(last, Hits) and (whole or len(classes) <= SHOWN_CLASSES):
        labels = list(map(str, classes))
        counts = [
            [label, *map(str, row)] for label, row in zip(labels, last.confusion, strict=True)
        ]
        yield ""
        yield from aligned([["true \\ predicted", *labels], *counts])


def _model_lines(model: TableModel, whole: bool) -> Iterator[str]:
    table, account = model.table, model.table.account
    read = account.read if account else []
    if not whole and len(read) > SHOWN_FILES:
        read = [
            *read[:SHOWN_FILES],
            f"And {len(read) - SHOWN_FILES:,} more; `steepest show` has all.",
        ]
    yield from read
    yield f"{table.target.describe()}, on {names.counted(model.model.n_rows, 'row')}."
    yield ""
    yield from _column_lines(model, whole)
    yield ""
    if account:
        tested = "test file" if account.test and not account.held_out else "held out"
        scores = {"training": account.train} | ({tested: account.test} if account.test else {})
        yield from score_lines(scores, table.target.classes, whole)
        yield ""
    yield from _coefficient_lines(model, whole)
    yield ""
    core = model.model
    penalties = "".join(
        f", {name} {value:.4g}" for name, value in (("l1", core.l1), ("l2", core.l2)) if value
    )
    yield f"Loss: {core.settings.loss}{penalties}."
    yield from repr(replace(core.report, notes=[])).splitlines()


def _column_lines(model: TableModel, whole: bool) -> Iterator[str]:
    """Say what was done to each column, with columns that were treated alike on one line."""
    columns, account = model.table.encoding.columns, model.table.account
    brief = not whole and len({column.describe() for column in columns}) > SHOWN_COLUMNS
    treated = {column.name: column.describe(brief) for column in columns}
    treated |= {
        name: f"left out: {why}" for name, why in (account.left_out if account else {}).items()
    }
    groups: dict[str, list[str]] = {}
    for name, what in treated.items():
        groups.setdefault(what, []).append(name)
    for what, group in groups.items():
        yield f"  {', '.join(map(repr, group)) if whole else names.listing(group)}: {what}"


def _coefficient_lines(model: TableModel, whole: bool) -> Iterator[str]:
    core, classes = model.model, model.table.target.classes
    labels = ["intercept", *model.features]
    coef = np.column_stack([core.intercept, core.coef])
    shown = np.arange(len(labels))
    if not whole and len(labels) > SHOWN_COEFFICIENTS:
        effects = np.abs(core.coef * core.frame.x_scale).max(axis=0)
        shown = np.r_[0, 1 + np.sort(np.argsort(-effects, kind="stable")[: SHOWN_COEFFICIENTS - 1])]
        yield f"The largest effects among {len(labels) - 1:,}; `steepest show` and --json give all."
    if len(classes) == 2:
        yield f"Positive coefficients speak for {classes[1]!r}."
    if len(coef) > 1 and not whole:  # a table for each class would not fit
        headings = [str(label) for label in classes[:SHOWN_CLASSES]]
        body = [[labels[j], *(f"{c:.4g}" for c in coef[:SHOWN_CLASSES, j])] for j in shown]
        yield from aligned([["", *headings], *body])
        return
    if len(coef) > 1:
        labels = [f"{label}: {name}" for label in classes for name in labels]
        shown = np.arange(len(labels))
    try:
        summary = core.summary()
    except ValueError as why_not:
        headings, cells, remark = (
            ["coefficient"],
            [[f"{c:.6g}"] for c in coef.ravel()],
            str(why_not),
        )
    else:
        headings, cells, remark = (
            summary.headings[1:],
            [row[1:] for row in summary.cells],
            summary.caveat,
        )
        if not core.settings.fit_intercept:
            labels = [label for j, label in enumerate(labels) if j % coef.shape[1]]
            shown = np.arange(len(labels))
    yield from aligned([["", *headings], *([labels[j], *cells[j]] for j in shown)])
    yield from filter(None, [remark])


def _figures(scores: Scores) -> list[str]:
    if isinstance(scores, Errors):
        figures = [(scores.mse, ".6g"), (scores.rmse, ".6g"), (scores.r2, "z.4f")]
    else:
        figures = [(scores.accuracy, ".4f"), (scores.log_loss, ".4f")]
    return [f"{scores.rows:,}", *("-" if x is None else format(x, spec) for x, spec in figures)]


def aligned(rows: list[list[str]]) -> Iterator[str]:
    """Yield a table's lines: names to the left, figures to the right, and nothing cut off."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        name, *figures = (
            (cell, " " * (n - cell_len(cell))) for cell, n in zip(row, widths, strict=True)
        )
        yield "  ".join(["", "".join(name), *(pad + cell for cell, pad in figures)]).rstrip()
