"""Scores as sentences and as tables of text, for a terminal and for a page alike."""

import math
from collections.abc import Mapping, Sequence

from steepest.markup import TextTable
from steepest.objective.families import Family
from steepest.scoring.amounts import AmountScores
from steepest.scoring.classes import ClassScores
from steepest.tables.scores import Scores, criterion, skill

# The heading and the format of each score, in the order of a table's columns.
SHOWN = {
    "deviance": ("deviance", ",.5g"),
    "pinball": ("pinball loss", ",.5g"),
    "mse": ("MSE", ",.6g"),
    "rmse": ("RMSE", ",.6g"),
    "mae": ("MAE", ",.6g"),
    "r2": ("R²", "z,.4f"),
    "accuracy": ("accuracy", ".4f"),
    "log_loss": ("log loss", ".4f"),
    "brier": ("Brier", ".4f"),
    "auc": ("AUC", ".4f"),
    "average_precision": ("avg. precision", ".4f"),
}


def figure(value: float) -> str:
    """Return three digits, or a larger number whole."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:z.3g}"


def brief(scores: Scores, family: Family) -> str:
    """Return the one score that suits a family, as in "R² 0.93"."""
    name = criterion(scores, family)
    if name == "rmse" and isinstance(scores, AmountScores) and scores.r2 is not None:
        return f"R² {scores.r2:z,.2f}"
    return f"{SHOWN[name][0]} {figure(getattr(scores, name))}"


def in_words(
    scores: Scores, family: Family, rows: str, classes: Sequence[object], positive: int | None
) -> str:
    """Say how good the predictions for some `rows` are, to a reader who knows no scores."""
    assert scores.baseline
    if isinstance(scores, ClassScores):
        return f"On {rows}, {_class_words(scores, classes, positive)}"
    name, gain, baseline = criterion(scores, family), skill(scores, family), scores.baseline
    if name in ("deviance", "pinball"):
        text = f"On {rows}, it has {brief(scores, family)}"
        if not math.isfinite(gain):
            return f"{text}."
        side = "less" if gain > 0 else "more"
        return f"{text}: {abs(gain):.1%} {side} error than a model without the columns."
    off, usual = (
        figure(each.rmse if each.mae is None else each.mae) for each in (scores, baseline)
    )
    text = f"On {rows}, it is typically off by {off}, against {usual} without the columns"
    if scores.r2 is None:
        return f"{text}."
    # Rounded down, since only an exact fit explains everything.
    share = f"{int(1000 * scores.r2 + 1e-7) / 1000:.1%}" if scores.r2 > 0 else "none"
    return f"{text}, and explains {share} of the variation."


def _class_words(scores: ClassScores, classes: Sequence[object], positive: int | None) -> str:
    assert scores.baseline
    text = (
        f"it is right {scores.accuracy:.1%} of the time, against {scores.baseline.accuracy:.1%} "
        "for always naming the commonest class."
    )
    if positive is None or not (scores.recall and scores.precision):
        return text
    label, recall, precision = (
        classes[positive],
        scores.recall[positive],
        scores.precision[positive],
    )
    if precision is None:
        return f"{text} It never names {label!r}."
    caught = "" if recall is None else f" It catches {recall:.0%} of the {label!r} rows."
    return f"{text}{caught} When it names {label!r}, it is right {precision:.0%} of the time."


def score_table(
    named: Mapping[str, Scores],
    fitted: bool,
    spread: Mapping[str, float] | None = None,
    remark: str = "",
) -> TextTable:
    """Return a row for each of the scores. The last get their spread and their baseline too.

    `fitted` says that the baseline is a model without columns, and no plain mean or majority.
    """
    *_, last = named.values()
    assert last.baseline
    shown = [
        name for name in SHOWN if any(getattr(s, name, None) is not None for s in named.values())
    ]

    if {"deviance", "pinball"} & set(shown):  # squared errors would only distract
        shown = [name for name in shown if name not in ("mse", "rmse")]

    def row(label: str, scores: Scores) -> list[str]:
        return [label, f"{scores.rows:,}", *(_cell(getattr(scores, n), SHOWN[n][1]) for n in shown)]

    rows = [row(*each) for each in named.items()]
    if spread:
        cells = (f"±{figure(float(f'{spread[n]:.2g}'))}" if n in spread else "" for n in shown)
        rows.append(["from fold to fold", "", *cells])
    constant = "the majority" if isinstance(last, ClassScores) else "the mean"
    rows.append(row(f"baseline ({'no columns' if fitted else constant})", last.baseline))
    return TextTable("Scores", ["", "rows", *(SHOWN[name][0] for name in shown)], rows, remark)


def class_table(scores: Scores, classes: Sequence[object], most: int) -> TextTable | None:
    """Return each class's recall and precision, and for at most `most` classes the confusion."""
    if not isinstance(scores, ClassScores):
        return None
    labels, few = list(map(str, classes)), len(classes) <= most
    headings = ["true \\ predicted", *labels] if few else ["", "rows"]
    rows = [
        [label, *(f"{count:,}" for count in (counts if few else [sum(counts)]))]
        for label, counts in zip(labels, scores.confusion, strict=True)
    ]
    if not (scores.recall and scores.precision):
        return TextTable("Classes", headings, rows) if few else None
    for row, recall, precision in zip(rows, scores.recall, scores.precision, strict=True):
        row += _cell(recall, ".3f"), _cell(precision, ".3f")
    headings += "recall", "precision"
    if few:
        return TextTable("Classes", headings, rows)
    recalls = [1 if recall is None else recall for recall in scores.recall]
    worst = sorted(range(len(rows)), key=recalls.__getitem__)[:most]
    remark = f"The {most} of the {len(rows):,} classes with the lowest recall."
    return TextTable("Classes", headings, [rows[k] for k in worst], remark)


def _cell(value: float | None, spec: str) -> str:
    if value is None:
        return "-"
    return figure(value) if 1e5 <= abs(value) < 1e12 else format(value, spec)
