"""A fitted model that takes tables and finds its columns by name."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np
import polars as pl

from steepest.inference.summary import Summary
from steepest.inference.wald import WaldTest
from steepest.model import file as modelfile
from steepest.model.fitted import Model
from steepest.rows.threads import add
from steepest.scoring.amounts import AmountScores
from steepest.solvers.results import Report
from steepest.tables import names
from steepest.tables.columns.reader import KEPT, Log, Reader
from steepest.tables.decision import Decision
from steepest.tables.description import Table
from steepest.tables.formats import libsvm
from steepest.tables.formats.sheet import Sheet, place_of
from steepest.tables.formats.sources import Source
from steepest.tables.formulas.expressions import Undefined
from steepest.tables.options import Reading
from steepest.tables.overview import WHOLE, Overview, model_html, references
from steepest.tables.scorer import interval, scored, unseen_notes
from steepest.tables.scores import Scores, Sums
from steepest.tables.terms.levels import Levels
from steepest.types import Array

if TYPE_CHECKING:
    from steepest.tables.serving.service import Service


@dataclass(frozen=True, eq=False, repr=False)
class TableModel:
    """What `steepest.fit` returns.

    Methods that take a source accept whatever `fit` does, and its options for reading. Where the
    rows hold something that training did not, such as a new level, they warn with a count.
    """

    model: Model
    table: Table
    loaded: bool = False
    """It comes from a file, so its user has not seen the fit's warning."""

    @classmethod
    def restore(cls, model: Model, table: Any) -> Self:
        """Return the model of a file's two parts. A model saved by an estimator has no table."""
        if table is None:
            model = model.of_one_target("Reading a table")
            return cls(model, Table.assumed(model), loaded=True)
        try:
            restored = cls(model, msgspec.convert(table, Table), loaded=True)
        except msgspec.ValidationError as error:
            raise ValueError(
                f"The model's description of its columns is damaged: {error}."
            ) from None
        classes = [] if model.classes is None else model.classes.tolist()
        described = restored.table.encoding.features, restored.table.target.classes
        if described != (list(model.names or ()), classes):
            raise ValueError("The model is damaged: its columns do not match its coefficients.")
        return restored

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """Load any saved model as a table model."""
        return cls.restore(*modelfile.read(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `steepest.load` or the command line."""
        modelfile.write(path, self.model, msgspec.to_builtins(self.table))

    @property
    def features(self) -> list[str]:
        """A name for each coefficient, such as `area` or `district=North`."""
        return self.table.encoding.features[: self.model.n_listed]

    @property
    def classes_(self) -> Array | None:
        return self.model.classes

    @property
    def coef_(self) -> Array:
        """In the order of `features`, shaped as in scikit-learn."""
        coef = self.model.listed.coef
        return coef[0] if self.classes_ is None else coef

    @cached_property
    def effects_(self) -> dict[str, dict[str, Any]]:
        """For each absorbed column, the effect of each level; with 3+ classes, one for each."""
        encoding, coef = self.table.encoding, self.model.coef
        by_column = coef[0] if len(coef) == 1 else coef.T
        return {
            term.name: dict(
                zip(term.labels, by_column[encoding.spans[term.name]].tolist(), strict=True)
            )
            for term in encoding.terms
            if isinstance(term, Levels) and term.absorbed
        }

    @property
    def intercept_(self) -> Any:
        return float(self.model.intercept[0]) if self.classes_ is None else self.model.intercept

    @property
    def report_(self) -> Report:
        return self.model.report

    def as_dict(self) -> dict[str, Any]:
        """The fit as plain data: what `steepest fit --json` prints."""
        coef, intercept = self.model.listed.coef, self.model.intercept
        known = np.where(np.isnan(coef), np.array(None), coef)
        slopes = [dict(zip(self.features, row, strict=True)) for row in known.tolist()]
        target, report = self.table.target, self.report_
        account = msgspec.to_builtins(self.table.account) or {}
        account.pop("curves", None)
        summary = self.model.coefficients.summary()
        positive = self.table.decision.of_interest(len(target.classes))

        def by_class(values: list) -> Any:
            return (
                dict(zip(map(str, target.classes), values, strict=True))
                if values[1:]
                else values[0]
            )

        return {
            "target": target.name,
            "classes": target.classes or None,
            "positive": None if positive is None else target.classes[positive],
            "threshold": self.table.decision.threshold,
            "rows": self.model.n_rows,
            "intercept": by_class(intercept.tolist()),
            "coefficients": by_class(slopes),
            "summary": summary.records(),
            "statistics": summary.statistics,
            "errors": self.errors_,
            "method": report.method,
            "converged": report.converged,
            "gap": report.gap if report.gap is not None and np.isfinite(report.gap) else None,
            "certified": report.certified,
            "columns": {term.name: term.describe() for term in self.table.encoding.terms},
            **account,
            "notes": [*account.get("findings", ()), *account.get("notes", ()), *report.notes],
        }

    def __repr__(self) -> str:
        count = names.counted(len(self.features), "coefficient")
        return f"{self.table.target.describe()}, with {count}.\n{self.report_}"

    def __str__(self) -> str:
        return str(Overview.of(self, WHOLE))

    def _repr_html_(self) -> str:
        return model_html(self)

    @property
    def errors_(self) -> str | None:
        """The kind of the standard errors, if there are any."""
        found = self.model.inference
        return None if found.root is None else found.kind

    def summary(self, level: float = 0.95, ratios: bool = False) -> Summary:
        """The coefficients, or odds or rate `ratios`, with errors, tests and intervals."""
        levels = references(self.table, np.arange(len(self.features)))
        return self.model.summary(level, ratios).noting(*levels)

    def test(self, terms: str | Sequence[str]) -> WaldTest:
        """The joint test that these coefficients, or all those of these columns, are 0."""
        return self.model.coefficients.test(terms, self.table.encoding.spans)

    def predict(self, source: Source, **reading: Any) -> Array:
        """The amount or the class for each row."""
        return self._collect(source, reading)["prediction"].to_numpy(writable=True)

    def predict_proba(self, source: Source, **reading: Any) -> Array:
        """Probabilities, with a row for each row and a column for each of `classes_`."""
        self._require_probabilities()
        return self._collect(source, reading).drop("prediction").to_numpy(writable=True)

    def predict_one(self, record: Any) -> Any:
        """The amount or the class for one record: a dict, or a row of a pandas frame."""
        prediction, notes = self._service.prediction(record)
        _warn(self._doubts + notes, depth=3)
        return prediction

    def predict_proba_one(self, record: Any) -> Array:
        """One record's probability for each of `classes_`."""
        self._require_probabilities()
        probabilities, notes = self._service.probabilities(record)
        _warn(self._doubts + notes, depth=3)
        return probabilities

    def to_sql(self, dialect: str = "duckdb") -> str:
        """One expression for "duckdb", "sqlite" or "postgres" that gives a row's prediction.

        For two classes it gives the probability of the positive one, if the loss has any.
        """
        return self._service.sql(dialect)

    def predict_interval(
        self, source: Source, level: float = 0.95, **reading: Any
    ) -> tuple[Array, Array]:
        """The bounds within which a new row's target lies with probability `level`."""
        frame = self._collect(source, reading, level)
        return frame["low"].to_numpy(writable=True), frame["high"].to_numpy(writable=True)

    def score(self, source: Source, **reading: Any) -> float:
        """R² or accuracy, as in scikit-learn."""
        log = Log()
        found = self.score_source(source, Reading(**reading), log)
        _warn(log.notes, depth=3)
        value = found.r2 if isinstance(found, AmountScores) else found.accuracy
        if value is None:
            raise ValueError("R² needs a target that varies; it is the same in all of these rows.")
        return value

    def predictions(
        self,
        source: Source,
        reading: Reading,
        log: Log,
        keep: Sequence[str] = (),
        level: float | None = None,
    ) -> Iterator[pl.DataFrame]:
        """Yield `keep`, `prediction`, and probabilities or bounds, a batch at a time."""
        with Reader(source, reading, log, every_row=True) as reader:
            fitted, sheet = self._for(reader.sheet), reader.sheet
            kept = sheet.find(dict.fromkeys(names.split(keep, sheet.columns)))
            wanted, known = fitted.table.sources(sheet), fitted.table.notations
            batches = reader.located(reader.batches(wanted, known, kept))
            done, unseen, batches = False, Counter[str](), self._prepared(batches, reader)
            for part, z in scored(self.model, fitted.table, batches, unseen):
                results = fitted._results(part, z, level)
                if clash := results.keys() & kept:
                    raise ValueError(f"Cannot keep {min(clash)!r}: the output has such a column.")
                yield pl.DataFrame({name: part[KEPT + name] for name in kept} | results)
                done = True
            if not done:
                raise ValueError(f"{sheet.name} has no rows.")
            log.notes.extend(unseen_notes(fitted.table.encoding, unseen))

    def score_source(
        self, source: Source, reading: Reading, log: Log, target: str | None = None
    ) -> Scores:
        """Score the rows of a source. They are weighted if it has the training's weight column."""
        return self.source_sums(source, reading, log, target).scores()

    def source_sums(
        self, source: Source, reading: Reading, log: Log, target: str | None = None
    ) -> Sums:
        """What `score_source` needs of the rows."""
        with Reader(source, reading, log) as reader:
            fitted = self._for(reader.sheet)
            batches = self._prepared(fitted.table.labelled_rows(reader, target), reader)
            sums, unseen = fitted.sums(batches)
        log.notes.extend(unseen_notes(fitted.table.encoding, unseen))
        assert sums
        return sums

    def deciding(self, decision: Decision) -> Self:
        """The same model with another positive class or threshold."""
        return replace(self, table=msgspec.structs.replace(self.table, decision=decision))

    def amounts(self, batches: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, Array]]:
        """Yield parts of typed rows, with a regression's predictions for them."""
        for part, z in scored(self.model, self.table, batches, Counter()):
            yield part, self._results(part, z, None)["prediction"]

    def sums(self, batches: Iterable[pl.DataFrame]) -> tuple[Sums | None, Counter[str]]:
        """The sums of typed rows that all have a target, and the counts of what is unseen."""
        total, unseen, judge = None, Counter[str](), self.table.judge(self.model)
        for part, z in scored(self.model, self.table, batches, unseen):
            y, weights = self.table.outcomes(part, judge.family)
            total = add(total, judge.sums(z, y, weights, self.table.offset.values(part)))
        return total, unseen

    def _results(self, part: pl.DataFrame, z: Array, level: float | None) -> dict[str, Any]:
        classes, family = self.table.target.classes, self.model.settings.family
        said = self.table.decision.verdicts(family, z) if classes else None
        judge = self.table.judge(self.model)
        results = {"prediction": pl.Series(classes)[said.chosen] if said else judge.amounts(z)}
        if not said and not (finite := np.isfinite(results["prediction"])).all():
            row = int(finite.argmin())
            cause = "the prediction overflows; look for a value far beyond those of training"
            raise Undefined(cause, row, place_of(part, row))
        if level is not None:
            bounds = interval(self.model, self.table, part, level)
            results["low"], results["high"] = self.table.target.in_own_units(bounds)
        if said and said.probabilities is not None:
            labels = (f"probability_{label}" for label in classes)
            results |= zip(labels, said.probabilities.T, strict=True)
        return results

    def _collect(self, source: Source, reading: dict, level: float | None = None) -> pl.DataFrame:
        log = Log()
        frame = pl.concat(self.predictions(source, Reading(**reading), log, level=level))
        _warn(log.notes, depth=4)
        return frame

    def _for(self, sheet: Sheet) -> Self:
        """This model, ready for a sheet: an estimator's takes LIBSVM as well as columns."""
        assumed = self.table.target.prior is None
        return (
            replace(self, table=Table.assumed(self.model, True))
            if assumed and sheet.target
            else self
        )

    def _prepared(self, batches: Iterator[pl.DataFrame], reader: Reader) -> Iterator[pl.DataFrame]:
        """The batches as this model takes them. Notes what its answers are to be read with."""
        reader.log.notes.extend(self._doubts)
        if self.table.target.prior is None and reader.sheet.target:  # an estimator's, on LIBSVM
            return libsvm.counted_from_one(batches, self.model.n_columns, reader.log.read)
        return batches

    @cached_property
    def _service(self) -> "Service":
        from steepest.tables.serving.service import Service  # a fit need not load it

        return Service(self.model, self.table)

    @property
    def _doubts(self) -> list[str]:
        warning = self.loaded and self.report_.warning
        return [f"This model did not converge. {warning}"] if warning else []

    def _require_probabilities(self) -> None:
        if not self.model.settings.family.has_probabilities:
            raise ValueError("Only a model fitted with the logistic loss gives probabilities.")


def _warn(notes: list[str], depth: int) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=depth)
