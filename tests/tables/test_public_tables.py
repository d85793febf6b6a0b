"""Public files, as their publishers saved them, need no option but the target."""

import polars as pl
import pytest

import steepest


@pytest.mark.parametrize(
    ("name", "target", "rows", "least"),
    [
        ("tables/california_housing.csv", "median_house_value", 20_640, 0.60),
        ("tables/AmesHousing.tsv", "SalePrice", 2_931, 0.70),
        ("tables/adult-train.csv", "last", 32_561, 0.84),
        ("tables/spambase.csv", "last", 4_601, 0.90),
        ("tables/letterdata.csv", "letter", 20_000, 0.76),
        ("libsvm/a9a", None, 32_561, 0.84),
        ("tables/winequality-red.csv", "quality", 1_599, 0),
        ("tables/diamonds.csv", "price", 53_940, 0),
        ("tables/auto-mpg.data", "first", 398, 0),
        ("tables/Concrete_Data.xls", "last", 1_030, 0),
        ("tables/penguins.csv", "species", 344, 0),
        ("tables/perceptron.csv", "last", 8, 0),
        ("libsvm/heart_scale", None, 270, 0),
        ("libsvm/text_small_train.dat", None, 2_000, 0),
    ],
)
def test_a_public_table_fits(name, target, rows, least, public_data):
    found = steepest.fit(public_data / name, target).as_dict()
    assert (found["rows"], found["converged"]) == (rows, True)
    assert found["test"].get("r2", found["test"].get("accuracy")) >= least


@pytest.mark.parametrize(
    ("train", "test", "target"),
    [
        ("tables/adult-train.csv", "tables/adult-test.csv", "last"),
        ("libsvm/a9a", "libsvm/a9a.t", None),
    ],
)
def test_a_test_file_with_other_labels_or_fewer_columns_scores(train, test, target, public_data):
    found = steepest.fit(public_data / train, target, test=public_data / test).as_dict()["test"]
    assert found["rows"] == 16_281
    assert round(found["accuracy"], 2) == 0.85


def test_a_roof_that_training_never_saw_gets_the_average_roofs_price(public_data):
    houses = pl.read_csv(public_data / "tables/AmesHousing.tsv", separator="\t", infer_schema=False)
    rare = pl.col("Roof Matl") == "Roll"
    house, others = houses.filter(rare), houses.filter(~rare)
    model = steepest.fit(others, "SalePrice", holdout=0)
    with pytest.warns(UserWarning, match="average effect: 'Roof Matl' in 1 row"):
        [price] = model.predict(house)
    under_each_roof = others.select("Roof Matl").join(house.drop("Roof Matl"), how="cross")
    assert price == pytest.approx(model.predict(under_each_roof).mean())
    assert price == pytest.approx(137_000, rel=0.25)
