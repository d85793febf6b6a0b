"""Tables of categoricals: a fit from a frame, and one record at a time."""

import os
from pathlib import Path

import numpy as np

import steepest
from benchmarks.harness import SCALE, Race, Unavailable, case


def public_table(name, **reading):
    import pandas as pd

    if "STEEPEST_DATA" not in os.environ:
        raise Unavailable("STEEPEST_DATA names no folder of public tables")
    return pd.read_csv(Path(os.environ["STEEPEST_DATA"], name), **reading)


def claims():
    """Eight categoricals and a number, and each row's claims and exposure."""
    rows = public_table("statistics/freMTPL2freq.csv.gz")
    if SCALE.get() != 1:
        rows = rows.sample(frac=SCALE.get(), replace=SCALE.get() > 1, random_state=0)
    X = rows.drop(columns=["IDpol", "ClaimNb", "Exposure", "Density"])
    X = X.assign(VehAge=X["VehAge"].clip(upper=20)).astype("category")
    return X.assign(density=np.log(rows["Density"])), rows["ClaimNb"], rows["Exposure"]


@case(30, "logistic on 678k claims with 8 categoricals, from a frame", must=3)
def categoricals():
    from glum import GeneralizedLinearRegressor

    X, counts, _ = claims()
    y, l2, levels = (counts > 0).astype(int), 1e-4, list(X.columns[:-1])
    table = X.assign(claimed=y)
    for name in levels:  # the same reference, so that the penalty is the same
        X[name] = X[name].cat.reorder_categories(X[name].value_counts().index.tolist())
    options = {"categorical": levels, "l2": l2, "standardize": False, "holdout": 0, "errors": None}
    peer = GeneralizedLinearRegressor(family="binomial", alpha=2 * l2, drop_first=True)

    def objective(model):
        p = model.predict(X) if model is peer else model.predict_proba(X)[:, 1]
        loss = -np.log(np.where(y, p, 1 - p)).mean()
        return f"objective {loss + l2 * np.square(model.coef_).sum():.9f}"

    yield Race(
        lambda: steepest.fit(table, "claimed", **options),
        {"glum": lambda: peer.fit(X, y)},
        objective,
    )


@case(41, "one record of Ames, 80 columns", must=10)
def one_record():
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    houses = public_table("tables/AmesHousing.tsv", sep="\t").drop(columns=["Order", "PID"])
    model, y = steepest.fit(houses, "SalePrice", holdout=0), houses.pop("SalePrice")
    numbers = houses.select_dtypes("number").columns
    columns = make_column_transformer((SimpleImputer(), numbers), remainder=OneHotEncoder())
    peer, row = make_pipeline(columns, Ridge()).fit(houses, y), houses.head(1)
    [record] = row.to_dict("records")
    yield Race(
        lambda: model.predict_one(record), {"scikit-learn": lambda: peer.predict(row)}, calls=20
    )
