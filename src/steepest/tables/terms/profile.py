"""Bounds and penalty factors, from the names of a table's columns to those of its coefficients."""

from dataclasses import replace

from steepest.parameters.by_column import ByColumn
from steepest.settings import Settings
from steepest.tables import names
from steepest.tables.columns.selection import Selection
from steepest.tables.terms.encoding import Encoding


def by_feature(settings: Settings, encoding: Encoding, chosen: Selection, whole: bool) -> Settings:
    """Return the settings with a value for each coefficient that they name.

    A term's name stands for all its coefficients, unless one of them has that very name. Only in
    a fit of the `whole` table must each name be there, since some of the rows may lack a level.
    """
    features = encoding.features

    def spread(setting: str, given: ByColumn) -> ByColumn:
        if isinstance(given, tuple):
            terms = [":".join(each.name for each in term) for term in chosen.terms]
            if len(given) != len(terms):
                raise ValueError(
                    f"{setting} has {len(given)} values, but needs one for each of "
                    f"{names.listing(terms)}. It may also name its columns."
                )
            given = {n: v for n, v in zip(terms, given, strict=True) if n in encoding.spans}
        if not isinstance(given, dict):
            return given
        own = {name: given[name] for name in features if name in given}
        terms = [name for name in given if name not in own and name in encoding.spans]
        if whole and (unknown := given.keys() - own.keys() - {*terms}):
            raise ValueError(
                f"{setting} names {min(unknown)!r}, which is not in the model. That has "
                f"{names.listing(list(encoding.spans))}."
            )
        return {
            each: given[name] for name in terms for each in features[encoding.spans[name]]
        } | own

    return replace(
        settings,
        penalty_factors=spread("penalty_factors", settings.penalty_factors),
        bounds=settings.bounds and tuple(spread("bounds", end) for end in settings.bounds),
    )
