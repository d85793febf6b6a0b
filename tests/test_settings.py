import inspect
import json
import subprocess
import sys
from dataclasses import fields, is_dataclass

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import steepest
from steepest import GDClassifier, GDRegressor, LinearClassifier, LinearRegressor, Perceptron, cli
from steepest.parameters.declaration import DECLARED
from steepest.tables.options import Options

ESTIMATORS = [GDClassifier, GDRegressor, LinearClassifier, LinearRegressor, Perceptron]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 200))
    return pl.DataFrame({"x": x, "y": 2 + x + noise})


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_signature_docstring_and_scikit_learn_agree_on_the_parameters(kind):
    shown = {name: each.default for name, each in inspect.signature(kind).parameters.items()}
    assert shown == kind().get_params()
    assert all(f"\n{name} : default={value!r}\n" in kind.__doc__ for name, value in shown.items())
    assert not is_dataclass(kind)  # Dask would rebuild a fitted one from its fields.
    with pytest.raises(TypeError, match="alpha"):
        kind(alpha=1)


def test_each_estimator_has_its_own_settings_and_defaults():
    direct, descent = LinearClassifier().get_params(), GDRegressor().get_params()
    assert (direct["loss"], direct["l2"], direct["tol"]) == ("logistic", "auto", 1e-8)
    assert (descent["loss"], descent["l2"], descent["tol"]) == ("squared", 0, 1e-6)
    assert "delta" not in direct
    assert "class_weight" not in descent
    assert (Perceptron().learning_rate, "l1" in Perceptron().get_params()) == (1, False)


def test_a_subclass_may_have_a_constructor_of_its_own(table):
    class Ridge(LinearRegressor):
        def __init__(self, l2=1.0):
            super().__init__(l2=l2)

    X, y = table[["x"]], table["y"]
    assert clone(Ridge(0.5)).fit(X, y).coef_ == LinearRegressor(l2=0.5).fit(X, y).coef_


def test_help_lists_every_setting_and_loads_nothing_heavy():
    code = "import sys; from steepest import cli; cli.run(['fit', '-h']); print(list(sys.modules))"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert DECLARED.keys() == {name for kind in ESTIMATORS for name in kind().get_params()}
    assert [name for name in DECLARED if f"--{name.replace('_', '-')} " not in printed] == []
    assert "'numpy'" not in printed


def test_a_table_without_an_intercept(table, tmp_path, capsys):
    x, y = table.to_numpy().T
    model = steepest.fit(table, "y", fit_intercept=False)
    assert (model.intercept_, model.coef_[0]) == (0, pytest.approx(x @ y / (x @ x)))
    table.write_csv(path := tmp_path / "table.csv")
    assert cli.run(["fit", str(path), "-t", "y", "--no-fit-intercept", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["coefficients"]["x"] == pytest.approx(model.coef_[0])


@pytest.mark.parametrize(("no", "yes"), [("no", "yes"), (0, 1), (False, True)])
def test_class_weights_find_their_labels_from_the_command_line(no, yes, table, tmp_path, capsys):
    chosen = table["y"].to_numpy() > 2.5
    table.with_columns(y=np.where(chosen, yes, no)).write_csv(path := tmp_path / "table.csv")
    options = ["--class-weight", f"{yes}=5", "--l2", "0", "--max-iter", "50", "--holdout", "0"]
    assert cli.run(["fit", str(path), "-t", "y", "--json", *options]) == 0
    expected = LinearClassifier(l2=0).fit(table[["x"]], chosen, np.where(chosen, 5, 1))
    assert json.loads(capsys.readouterr().out)["intercept"] == pytest.approx(expected.intercept_[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delta": 2.0}, "only if loss is 'huber'"),
        ({"max_iter": 5, "batch_size": 8}, "Descent takes no max_iter; the method auto"),
        ({"average": True}, "the method perceptron"),
        ({"class_weight": "balanced", "task": "regression"}, "for classification"),
        ({"seed": 1, "random_state": 2}, "another name"),
        ({"max_iter": 0}, "whole number of 1 or more"),
    ],
)
def test_an_option_that_cannot_have_its_effect_is_refused(options, message, table):
    with pytest.raises(ValueError, match=message):
        steepest.fit(table, "y", **options)


def test_help_lists_exactly_the_options_that_fit_takes():
    taken = {item.name for item in fields(Options)} - {"given"} | set(DECLARED)
    assert set(inspect.signature(steepest.fit).parameters) == taken | {"source"}
    assert all(f"\n{name} : " in steepest.fit.__doc__ for name in taken - {"target"})
