"""A key that every row so far had takes its mean; keys that come and go are 0."""

import numpy as np
import pandas as pd
import pytest

import steepest
from steepest import GDClassifier, GDRegressor


def flats(n, seed=0):
    rng = np.random.default_rng(seed)
    for area, km, lift in zip(
        rng.normal(70, 20, n), rng.exponential(4, n), rng.random(n), strict=True
    ):
        x = {"area": area, "km": km} | ({"lift": 1.0} if lift < 0.5 else {})
        yield x, 5 + 0.9 * area - 6 * km + 10 * (lift < 0.5)


def learned(model, rows):
    for x, y in rows:
        model.learn_one(x, y)
    return model


def test_a_misspelled_or_missing_key_takes_its_mean_with_one_warning(tmp_path):
    rows = list(flats(2000))
    learned(GDRegressor(), rows).save(tmp_path / "m.json")
    model, mean = steepest.load(tmp_path / "m.json"), np.mean([x["area"] for x, _ in rows])
    with pytest.warns(UserWarning, match="no value for column 'area'") as caught:
        found = [model.predict_one(x) for x in ({"Area": 100, "km": 2}, {"km": 2})]
    assert len(caught) == 1
    assert found == pytest.approx([5 + 0.9 * mean - 12] * 2, abs=0.01)
    assert model.predict_one({"area": 0, "km": 2}) == pytest.approx(5 - 12, abs=0.01)


def test_a_sensor_that_drops_out_again_and_again_does_not_spoil_its_slope():
    model = learned(GDRegressor(), flats(500))
    rows = [({"km": x["km"]} if i % 3 else x, y) for i, (x, y) in enumerate(flats(900, 1))]
    with pytest.warns(UserWarning, match="'area'|drifted") as caught:
        learned(model, rows)
    assert sum("no value" in str(each.message) for each in caught) == 1
    assert model.coef_[0] == pytest.approx(0.9, abs=0.15)


def test_the_columns_of_a_frame_are_expected_by_a_classifier_too():
    frame = pd.DataFrame([x for x, _ in flats(300)]).fillna(0)
    model = GDClassifier().partial_fit(frame, frame["area"] > 70)
    with pytest.warns(UserWarning, match="columns 'area' and 'lift'"):
        found = model.predict_proba_one({"km": 1})
    assert found == pytest.approx(model.predict_proba_one(frame.mean().to_dict() | {"km": 1}))


def test_words_that_the_first_rows_share_are_not_expected():
    texts = [{"the": 1, "cat": 1}, {"the": 2, "dog": 1}, {"a": 1, "dog": 1}] * 10
    model = learned(GDRegressor(), zip(texts, [1, 2, 3] * 10, strict=True))
    assert model.predict_one({}) == pytest.approx(model.intercept_, abs=0.05)
