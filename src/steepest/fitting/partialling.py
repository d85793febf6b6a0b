"""Standard errors beside eliminated levels: those of the other columns with the levels partialled
out, which are the same as in the full model (Frisch, Waugh and Lovell)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from steepest.fitting import notes
from steepest.fitting.errors import determined, with_errors
from steepest.fitting.levels import effects_counted, singletons
from steepest.fitting.setup import Setup
from steepest.inference.uncertainty import Uncertainty
from steepest.linalg.factor import Factor, embed
from steepest.model.fitted import Model
from steepest.objective.standardizer import Standardizer
from steepest.passes.gradients import Scoring, scores
from steepest.passes.objective import Point
from steepest.rows.block import Block
from steepest.rows.storage import Arrangement, Storage
from steepest.rows.storage.dense import Computed
from steepest.solvers.elimination import EliminationModel
from steepest.solvers.models import QuadraticModels
from steepest.types import Array


@dataclass(frozen=True, eq=False)
class _Partialling:
    """Turns a block into what the levels leave of its other columns, standardized. The rest of the
    scores becomes its offset."""

    apart: Arrangement
    frame: Standardizer
    """Of the other columns."""
    explained: Array
    """Levels × other columns."""
    effects: Array
    """Each level's part in the offset ..."""
    level: float
    """... and what all rows share."""

    def __call__(self, block: Block) -> Block:
        offset = np.full(len(block), self.level) + (0 if block.offset is None else block.offset)
        for start, codes in zip(self.apart.starts, block.X.split(self.apart)[1].T, strict=False):
            offset += self.effects[start:].take(codes)
        X = Computed(block.X, self._left, len(self.apart.places))
        return replace(block, X=X, offset=offset)

    def _left(self, part: Storage) -> Array:
        X, codes = part.split(self.apart)
        left = X.dense() - self.frame.x_mean
        left *= self.frame.inverse
        for start, column in zip(self.apart.starts, codes.T, strict=False):
            left -= self.explained[start:].take(column, axis=0)
        return left


def with_partialled_errors(
    model: Model, setup: Setup, models: QuadraticModels, point: Point
) -> Model:
    """The model with errors for the columns that were not eliminated."""
    problem, objective = setup.problem, setup.objective
    apart, settings = objective.eliminated, model.settings
    assert apart is not None
    if not len(apart.places):
        return replace(model, uncertainty=Uncertainty(why="it has no slopes beside its effects"))
    information = _information(models, point)
    first, gram = int(information.free[0]), information.hessian
    # An intercept that the levels leave over is partialled out too.
    on_intercept = np.nan_to_num(gram[0, 1:] / gram[0, 0]) if first else np.zeros(len(gram))
    explained = information.explained[:, first:]
    if first:
        explained = explained - information.explained[:, :1] * on_intercept

    frame, theta = model.frame.with_columns(apart.places), point.theta[0, apart.places + 1]
    frame = replace(frame, x_mean=frame.x_mean + on_intercept * frame.x_scale)
    slopes, explained = theta * frame.y_scale, np.ascontiguousarray(explained)
    level = model.intercept[0] + model.coef[0, apart.places] @ frame.x_mean
    effects = apart.for_levels(model.coef[0]) + explained @ slopes
    partialling = _Partialling(apart, frame, explained, effects, float(level))

    rows = problem.rows.map(setup.separated) if setup.separated else problem.rows
    absorbed = apart.for_levels(np.arange(model.n_columns) >= model.n_listed) > 0
    share = 1.0
    if absorbed.any():
        counted = getattr(settings, "weight_kind", None) == "counts"
        if single := singletons(rows, counted, apart, absorbed):
            rows = rows.map(single)
        if single or setup.separated:
            share = objective.rows.map(single).total(Block.total_weight) / objective.weight
    elif setup.separated:
        share = objective.rows.total(Block.total_weight) / objective.weight
    if not share:
        return replace(model, uncertainty=Uncertainty(why="the effects alone fit every row"))
    rank, nested = effects_counted(rows, apart, problem)
    rows = rows.map_to_dense(partialling, len(theta))

    plain = replace(Standardizer.identity(len(theta)), y_mean=frame.y_mean, y_scale=frame.y_scale)
    others = replace(
        model,
        names=model.names and tuple(model.names[j] for j in apart.places),
        coef=slopes[None],
        intercept=np.zeros(1),
        frame=plain,
        absorbed=0,
    )
    factor, spread = information.factor, objective.coordinates.spread[apart.places]
    assert factor.null is not None
    root, null = (np.insert(part[first:], 0, 0, axis=0) for part in (factor.root, factor.null))
    factor = determined(Factor(root * share**0.5, null), spread)
    loss_gradient = point.gradient - objective.penalty.smooth_gradient(point.theta)
    gradient = information.reduced(loss_gradient[0], point)[0]
    gradient = gradient[first:] - first * gradient[:first].sum() * on_intercept
    found = with_errors(
        others,
        replace(problem, rows=rows),
        lambda fit: factor,
        loss=point.loss / share,
        null_loss=objective.baseline / share,
        gradient=np.append(0, gradient) / share,
        absorbed=rank - first,
        nested=nested,
    ).uncertainty
    if not objective.penalty and factor.null is not None:
        note = notes.undetermined_beside_levels(factor.null[1:], others.names)
        model.report.notes.extend(filter(None, [note]))
    return replace(model, uncertainty=found and _for_all_listed(found, model, apart))


def _information(models: QuadraticModels, point: Point) -> EliminationModel:
    """The expected Hessian of the loss alone."""
    objective, family = models.objective, models.objective.family
    expected = family.likelihood and not family.canonical
    if not (objective.penalty or expected):
        model = models.at(point)
        assert isinstance(model, EliminationModel)
        return model
    bare = replace(objective, penalty=objective.coordinates.penalty(0, 0))
    if expected:
        # The curvature is linear in the target, so its expectation is its value at the mean.
        bare = replace(bare, rows=bare.rows.map(partial(_at_the_mean, point.scoring)))
        point = bare.evaluate(point.theta)
    return EliminationModel(bare, replace(point, gradient=0 * point.gradient))


def _at_the_mean(scoring: Any, block: Block) -> Block:
    assert isinstance(scoring, Scoring)
    return replace(block, y=scoring.family.predict(scores(scoring.folding, scoring.folded, block)))


def _for_all_listed(found: Any, model: Model, apart: Arrangement) -> Uncertainty:
    """With the errors of the intercept and of listed levels withheld."""
    if found.root is None:
        return found
    kept = np.zeros(model.n_listed + 1, bool)
    kept[0] = kept[apart.places + 1] = True
    withheld = embed(np.isin(np.arange(len(found.root)), found.withheld), kept) > 0
    why = found.why if withheld[1:].any() else ""
    withheld[0] = False
    if not kept.all():
        withheld |= ~kept
        withheld[0] = True
        levels = "the intercept and the levels of a column with so many are fitted without theirs"
        why = f"{levels}; and {why}" if why else levels
    return replace(
        found,
        root=embed(found.root, kept),
        null=embed(found.null, kept),
        withheld=tuple(np.flatnonzero(withheld).tolist()),
        why=why,
        noise=None,
        curves=(),
    )
