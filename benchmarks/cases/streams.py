"""Learning a row at a time from raw values. Our side tracks drift as well."""

from functools import partial

import numpy as np

from benchmarks.harness import Race, case, scaled
from steepest import GDClassifier, GDRegressor

ROWS, COLUMNS = 20_000, 20


@case(16, f"learn_one on {ROWS:,} arrays of 20 values, scaling included", must=5)
def arrays():
    yield _row_by_row(list)


@case("16d", f"learn_one on {ROWS:,} dicts of 20 values, scaling included", must=2)
def dicts():
    yield _row_by_row(_as_dicts)


@case("16p", "partial_fit on 200 batches of 1,000 × 20, scaling included", must=1)
def batches():
    from sklearn.linear_model import SGDRegressor
    from sklearn.preprocessing import StandardScaler

    X, y = _stream(200_000)
    lots = list(zip(np.array_split(X, 200), np.array_split(y, 200), strict=True))

    def ours():
        model = GDRegressor()
        for lot in lots:
            model.partial_fit(*lot)
        return model.predict(X[:ROWS])

    def peer():
        scaler, model = StandardScaler(), SGDRegressor(shuffle=False)
        for rows, targets in lots:
            model.partial_fit(scaler.partial_fit(rows).transform(rows), targets)
        return model.predict(scaler.transform(X[:ROWS]))

    yield Race(ours, {"StandardScaler + SGDRegressor": peer}, _against_lstsq(X, y))


def _row_by_row(form):
    from river.linear_model import LinearRegression
    from river.preprocessing import StandardScaler

    X, y = _stream(ROWS)
    our_rows, their_rows, targets = form(X), _as_dicts(X), y.tolist()

    def ours():
        model = GDRegressor()
        for x, target in zip(our_rows, targets, strict=True):
            model.learn_one(x, target)
        return lambda: model.predict(X)

    def peer():
        # Quicker than River's pipeline of the same two.
        scaler, model = StandardScaler(), LinearRegression()
        for x, target in zip(their_rows, targets, strict=True):
            scaler.learn_one(x)
            model.learn_one(scaler.transform_one(x), target)
        return lambda: [model.predict_one(scaler.transform_one(x)) for x in their_rows]

    judge = _against_lstsq(X, y)
    return Race(ours, {"River with its scaler": peer}, lambda predict: judge(predict()))


def _stream(n):
    (n, d), rng = scaled(n, COLUMNS), np.random.default_rng(0)
    Z = rng.normal(size=(n, d))
    return Z * np.geomspace(0.01, 100, d) + 10, Z.sum(axis=1) + rng.normal(size=n)


def _as_dicts(X):
    names = [f"x{j}" for j in range(X.shape[1])]
    return [dict(zip(names, row, strict=True)) for row in X.tolist()]


def _against_lstsq(X, y):
    A, y = np.column_stack([np.ones(len(X)), X])[:ROWS], y[:ROWS]
    least = np.linalg.lstsq(A, y)[1][0]
    return lambda predicted: f"MSE {np.sum((predicted[:ROWS] - y) ** 2) / least:.4f} of the least"


def _sparse_dicts(keys, n=8000):
    """Rows of 30 keys drawn from so many, and labels from a logistic model of them all."""
    from river.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    drawn, slopes = [rng.choice(keys, 30, replace=False) for _ in range(n)], rng.normal(size=keys)
    labels = (slopes[drawn].sum(axis=1) + rng.logistic(size=n) > 0).tolist()
    rows = [{f"key {j}": 1.0 for j in row.tolist()} for row in drawn]

    def learn(kind):
        model = kind()
        for x, label in zip(rows, labels, strict=True):
            model.learn_one(x, label)
        return kind

    def judge(kind):
        model, chances = kind(), []
        for i, (x, label) in enumerate(zip(rows, labels, strict=True)):
            known = len(set(labels[: min(i, 99)])) == 2
            chances.append(model.predict_proba_one(x)[int(label)] if known else 0.5)
            model.learn_one(x, label)
        return f"predict-then-learn log loss {-np.log(chances).mean():.4f}"

    yield Race(partial(learn, GDClassifier), {"River": partial(learn, LogisticRegression)}, judge)


case(40, "learn_one on 8,000 dicts of 30 keys out of a million", 1.5)(partial(_sparse_dicts, 10**6))
case("40k", "the same, out of a thousand", 1.5)(partial(_sparse_dicts, 1000))
