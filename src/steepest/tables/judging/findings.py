"""What is wrong with a model that was fitted well, in plain words, with its cause and a cure."""

from collections.abc import Iterator

import numpy as np

from steepest.scoring.amounts import AmountScores, AmountSums
from steepest.scoring.classes import ClassScores, ClassSums
from steepest.tables import names
from steepest.tables.judging.case import Case
from steepest.tables.judging.influence import deciding_rows
from steepest.tables.judging.residuals import correlated_in_time, far_cell
from steepest.tables.judging.validation import Change
from steepest.tables.scores import Scores, loss, skill
from steepest.tables.wording import figure

FEWEST_ROWS = 10  # on fewer, any pattern may be chance
# Skill, the share of the baseline's loss that a model removes, this close to 0 is a draw.
DRAW = 0.02
# A model overfits if unseen rows cost it this much skill, and this many times the loss.
LOST_SKILL, LOSS_RATIO = 0.15, 1.3
ROWS_PER_COEFFICIENT = 10  # the usual rule of thumb
RARELY = 0.05  # a class with a lower recall is as good as never predicted
FEWEST_OF_A_CLASS = 5
NEGATIVE_SHARE = 0.001  # fewer predictions below zero are a curiosity
# No measurement is explained this well: 1 − R² of a sum whose terms were rounded to six digits.
EXACT = 1e-10
# With fewer rows for each coefficient, a perfect fit says nothing about the columns.
ROWS_FOR_LEAKAGE = 5

SHRUNK = Change("--l2 cv", {"l2": "cv"})
BALANCED = Change("--class-weight balanced", {"class_weight": "balanced"})


def findings(case: Case) -> list[str]:
    """Return a few sentences on each fault, the gravest first."""
    if case.training_scores.rows < FEWEST_ROWS:
        return []
    found = (
        _leakage(case),
        _worse_than_baseline(case) or _overfitting(case),
        _neglected_classes(case),
        deciding_rows(case),
        _negative_predictions(case),
        correlated_in_time(case),
    )
    return list(filter(None, found))


def _leakage(case: Case) -> str | None:
    """The columns give the target exactly. Names those that do the work."""
    train, encoding, core = case.training_scores, case.fitted.table.encoding, case.fitted.model
    amounts = isinstance(train, AmountScores)
    exact = (train.r2 or 0) > 1 - EXACT if isinstance(train, AmountScores) else train.accuracy == 1
    if not exact or train.rows < ROWS_FOR_LEAKAGE * (len(encoding.features) + 1):
        return None
    sizes = np.abs(core.coef * core.frame.x_scale).max(axis=0)
    effects = {name: sizes[span].max() for name, span in encoding.spans.items()}
    # A classifier's penalty spreads some weight over every column; a regression's rest is rounding.
    least = sizes.max() * (EXACT**0.5 if amounts else 0.5)
    givers = [name for name, effect in effects.items() if effect >= least]
    if givers[1:] and not amounts:
        return None  # several measurements together often separate classes, and fairly so
    return (
        f"{case.target!r} follows exactly from {names.listing(givers)}. If that is not known "
        "when a prediction is wanted, it is leakage: leave it out with --ignore."
    )


def _worse_than_baseline(case: Case) -> str | None:
    test = case.test_scores
    if test is None or test.baseline is None or case.fitted.model.class_weights is not None:
        return None  # class weights give up some of the score on purpose
    found = _standing(case, test)
    if not found <= 0:
        return None
    rival = f"the baseline's {case.brief(test.baseline)}"
    if skill(test, case.family) > 0:
        rival = "0 for the mean of those rows"
    cause, column = _cause(case)
    changes = [SHRUNK, *([Change(f"--ignore {column!r}", without=(column,))] if column else [])]
    return (
        f"The model predicts {'worse' if found < -DRAW else 'no better'} than a constant: on "
        f"unseen rows it has {case.brief(test)}, against {rival}. {cause} {_cure(case, changes)}"
    )


def _standing(case: Case, scores: Scores) -> float:
    """Return the skill, or R² if that is the score and lower: the baseline may be poor too."""
    found = skill(scores, case.family)
    by_r2 = isinstance(scores, AmountScores) and case.family.quadratic
    return min(found, scores.r2) if by_r2 and scores.r2 is not None else found  # type: ignore[union-attr]


def _cause(case: Case) -> tuple[str, str | None]:
    """Say why a model fails on unseen rows, and name the column to blame if there is one."""
    train, plan = case.training_scores, case.held_out and case.held_out.plan
    if far := far_cell(case):
        return far
    fits = f"On its own rows it has {case.brief(train)}"
    if train.rows < ROWS_PER_COEFFICIENT * case.fitted.model.n_columns:
        return f"{fits}, but {_few_rows(case)}, so it learns their noise.", None
    if not skill(train, case.family) > LOST_SKILL:
        return f"{fits}: in a linear model, these columns say little about {case.target!r}.", None
    if plan and plan.kind != "random":
        where = {
            "latest": "earlier rows fails in later ones",
            "groups": "some groups fails in others",
        }
        used = plan.column if plan.column in case.fitted.table.encoding.notations else None
        return f"{fits}, but what holds in {where[plan.kind]}.", used
    return f"{fits}, but the unseen rows are unlike them.", None


def _few_rows(case: Case) -> str:
    count = names.counted(case.fitted.model.n_columns, "coefficient")
    return f"{case.training_scores.rows:,} rows are few for {count}"


def _cure(case: Case, changes: list[Change]) -> str:
    """Try the changes, and quote the best."""
    assert case.test_scores
    if (best := case.best(changes)) is None:
        return f"Try {' or '.join(change.words for change in changes)}."
    change, scores = best
    text = f"With {change.words} it has {case.brief(scores)} on the same rows"
    if not _standing(case, scores) > DRAW:
        return f"{text}. Nothing tried beats a constant, so look for other columns or terms."
    if skill(scores, case.family) < skill(case.test_scores, case.family) + DRAW:
        return f"{text}, which is no gain, so it takes more rows or fewer columns."
    return f"{text}."


def _overfitting(case: Case) -> str | None:
    train, test, family = case.training_scores, case.test_scores, case.family
    if test is None or not skill(train, family) - _standing(case, test) > LOST_SKILL:
        return None
    if loss(test, family) < LOSS_RATIO * loss(train, family):
        return None
    cause, column = far_cell(case) or (f"{_few_rows(case)}.", None)
    if not column and train.rows >= ROWS_PER_COEFFICIENT * case.fitted.model.n_columns:
        return None  # then it is the rows that differ, which the way of scoring is there to show
    changes = [SHRUNK, *([Change(f"--ignore {column!r}", without=(column,))] if column else [])]
    return (
        f"The model overfits: it has {case.brief(train)} on its own rows, and {case.brief(test)} "
        f"on unseen ones. {cause} {_cure(case, changes)}"
    )


def _neglected_classes(case: Case) -> str | None:
    scores, sums = case.test_scores or case.training_scores, (case.test or case.training).own
    if not isinstance(scores, ClassScores) or not isinstance(sums, ClassSums):
        return None
    classes, counts = case.fitted.table.target.classes, sums.confusion.counts
    rows = counts.sum(axis=1)
    neglected = np.flatnonzero((rows >= FEWEST_OF_A_CLASS) & (sums.confusion.recall < RARELY))
    if not len(neglected):
        return None
    how = "hardly ever" if counts[:, neglected].any() else "never"
    share = sums.confusion.weights[neglected].sum() / sums.confusion.weights.sum()
    text = (
        f"The model {how} predicts {names.listing([classes[k] for k in neglected])}: it catches "
        f"{counts.diagonal()[neglected].sum():,} of {rows[neglected].sum():,} such rows, so its "
        f"accuracy of {scores.accuracy:.1%} says little."
    )
    if threshold := case.fitted.table.decision.threshold:
        text += f" The threshold of {threshold:g} is too extreme for that."
    else:
        text += f" They are {share:.1%} of the rows, and another class is nearly always likelier."
    return " ".join([text, *_catching(case, sums, neglected.tolist(), share)])


def _catching(case: Case, sums: ClassSums, neglected: list[int], share: float) -> Iterator[str]:
    """Say how to catch more rows of some classes, and at what price."""
    cuts = sums.ranking.cuts if sums.ranking else None
    if cuts and neglected == [sums.positive] and case.family.has_probabilities:
        threshold = float(f"{share:.2g}")
        if passed := int((cuts.scores >= threshold).sum()):
            yield (
                f"With --threshold {threshold:g} it catches {cuts.recall[passed - 1]:.0%} of them, "
                f"and {cuts.precision[passed - 1]:.0%} of its alarms are right."
            )
            return
    scores = case.attempt(BALANCED)
    if isinstance(scores, ClassScores):
        counts = np.array(scores.confusion)
        caught = counts.diagonal()[neglected].sum() / counts[neglected].sum()
        price = f"an accuracy of {scores.accuracy:.1%}"
        yield f"With {BALANCED.words} it catches {caught:.0%}, at {price}."
    else:
        yield f"Try {BALANCED.words}, or --positive with --threshold."


def _negative_predictions(case: Case) -> str | None:
    sums, tally = case.training.own, case.intake.survey.tallies[case.target]
    if not (isinstance(sums, AmountSums) and case.family.quadratic and tally.low >= 0):
        return None
    if sums.negatives < max(2, NEGATIVE_SHARE * sums.rows) or sums.r2 > 1 - EXACT:
        return None
    name, kind = (
        ("gamma", "positive amounts") if tally.low > 0 else ("tweedie", "amounts with zeros")
    )
    if tally.levels is not None and (tally.levels["level"] % 1 == 0).all():
        name, kind = "poisson", "counts"
    change = Change(f"--loss {name}", {"loss": name})
    text = (
        f"{case.target!r} is never negative, but {sums.negatives:,} of the {sums.rows:,} "
        f"predictions are. For {kind}, {change.words} keeps them above zero"
    )
    scores, now = case.attempt(change), case.test_scores
    if not (isinstance(scores, AmountScores) and isinstance(now, AmountScores)):
        return f"{text}."
    assert scores.mae is not None
    assert now.mae is not None
    price = "but" if scores.mae > now.mae else "and"
    cure = " It may need the logarithms of skewed columns, by a formula." * (
        scores.mae > 2 * now.mae
    )
    return (
        f"{text}, {price} on unseen rows it is typically off by {figure(scores.mae)}, against "
        f"{figure(now.mae)} now.{cure}"
    )
