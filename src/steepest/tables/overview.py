"""A model as HTML for a notebook. Reports open with the same words and tables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from steepest.markup import Table, render
from steepest.model.fitted import Model
from steepest.model.weights import largest_weights, model_of, weight_names

if TYPE_CHECKING:
    from steepest.tables.columns.target import Target
    from steepest.tables.description import Account

_AT_A_GLANCE = 12


def model_html(model: Any) -> str:
    """The verdict, scores, largest coefficients and notes of an estimator or a table model."""
    return render("notebook.html", overview=Overview.of(model, _AT_A_GLANCE))


@dataclass(frozen=True)
class Overview:
    """What there is to say of a fitted model in words and tables."""

    title: str
    warns: bool
    verdict: str
    details: list[str]
    scores: Table | None
    coefficients: Table
    notes: list[str]

    @classmethod
    def of(cls, fitted: Any, most: int) -> Self:
        """With at most `most` slopes."""
        model, table = model_of(fitted), getattr(fitted, "table", None)
        report, account = model.report, table.account if table else None
        verdict, *details = repr(replace(report, notes=[])).splitlines()
        details += [report.warning] if report.warning else []
        notes = [*(account.notes if account else ()), *report.notes]
        return cls(
            title=_task(table.target) if table else model.estimator_name,
            warns=bool(report.warning),
            verdict=verdict,
            details=[*details, _objective(model)],
            scores=_scores(account) if account else None,
            coefficients=_coefficients(model, most),
            notes=[note for note in notes if note != report.warning],
        )


def _task(target: "Target") -> str:
    if target.classes:  # their labels could fill a screen, and push the verdict off it
        return f"Classification of {target.name!r} into {len(target.classes):,} classes"
    return target.describe()


def _objective(model: Model) -> str:
    counts = {"row": model.n_rows, "column": model.n_columns}
    sizes = " and ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
    used = {"l1": model.l1, "l2": model.l2, "delta": model.delta}
    extras = "".join(f", {name} {value:.4g}" for name, value in used.items() if value)
    return f"Fitted on {sizes}. Loss: {model.settings.loss}{extras}."


def _scores(account: "Account") -> Table:
    if hasattr(account.train, "rmse"):
        columns = {"MSE": ("mse", ",.6g"), "RMSE": ("rmse", ",.6g"), "R²": ("r2", "z.4f")}
        baseline = "baseline (the mean)"
    else:
        columns = {"accuracy": ("accuracy", ".4f"), "log loss": ("log_loss", ".4f")}
        baseline = "baseline (the majority)"
    columns = {"rows": ("rows", ","), **columns}

    def figures(scores: Any) -> Iterator[str]:
        for name, spec in columns.values():
            yield "–" if (value := getattr(scores, name)) is None else format(value, spec)

    named = {
        "training": account.train,
        "held out" if account.held_out else "test file": account.test,
        baseline: (account.test or account.train).baseline,
    }
    rows = [[name, *figures(scores)] for name, scores in named.items() if scores]
    return Table("Scores", ["", *columns], rows)


def _coefficients(model: Model, most: int) -> Table:
    """The intercepts and the slopes with the largest effects, in the model's order."""
    shown = np.zeros((len(model.coef), 1 + model.n_columns), bool)
    shown[:, 1:][largest_weights(model, most)] = True
    shown[:, 0] = model.settings.fit_intercept & shown.any(axis=1)
    remarks = [f"The {most:,} largest effects of {model.coef.size:,}."] * (model.coef.size > most)
    if len(classes := [] if model.classes is None else model.classes.tolist()) == 2:
        remarks.append(f"Positive coefficients speak for {classes[1]!r}.")
    try:
        summary = model.summary()
    except ValueError as why_not:
        names, weights = weight_names(model), np.column_stack([model.intercept, model.coef])
        owners = [f"{label}: " for label in classes] if len(weights) > 1 else [""]
        rows = [[owners[k] + names[j], f"{weights[k, j]:.6g}"] for k, j in np.argwhere(shown)]
        return Table("Coefficients", ["", "coefficient"], rows, " ".join([*remarks, str(why_not)]))
    cells = summary.cells
    rows = [cells[i] for i in np.flatnonzero(shown[:, int(not model.settings.fit_intercept) :])]
    return Table(
        "Coefficients", summary.headings, rows, " ".join([*remarks, summary.caveat]).strip()
    )
