import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import sklearn

import steepest
from steepest import ConvergenceWarning, GDRegressor, LinearClassifier, LinearRegressor, Perceptron
from steepest.tables.overview import model_html


class Page(HTMLParser):
    """The tags, the text and the rows of the tables, by their first cell."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.rows = [], "", {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data
        if self.tags[-2:] == ["tr", "th"] and data.strip():
            self._row = self.rows[data] = []
        elif self.tags[-1:] == ["td"] and data.strip():
            self._row.append(data)


def test_a_fitted_model_shows_its_verdict_and_coefficients(flats):
    model = LinearRegressor().fit(*flats[:2])
    page = Page(model._repr_html_())
    assert "Converged" in page.text
    shown = [float(page.rows[name][0]) for name in ("intercept", "x0", "x1", "x2")]
    assert shown == pytest.approx([4.062702820, 0.909468093, -0.394174875, -6.004784051], rel=1e-5)
    assert Page(model.summary()._repr_html_()).rows == page.rows
    assert model._repr_mimebundle_()["text/html"] == model._repr_html_()


def test_a_run_that_fell_short_says_why_once(flats):
    with pytest.warns(ConvergenceWarning) as caught:
        model = GDRegressor(learning_rate=0.001, max_epochs=20).fit(*flats[:2])
    text = Page(model._repr_html_()).text
    assert "Not converged" in text
    assert text.count(str(caught[0].message)) == 1


def test_scikit_learn_keeps_its_diagram_before_a_fit_and_its_switch_for_plain_text(flats):
    assert "sk-" in GDRegressor()._repr_mimebundle_()["text/html"]
    model = LinearRegressor().fit(*flats[:2])
    with sklearn.config_context(display="text"):
        assert not hasattr(model, "_repr_html_")
        assert list(model._repr_mimebundle_()) == ["text/plain"]


@pytest.mark.parametrize("kind", [LinearClassifier, Perceptron])
@pytest.mark.parametrize("intercept", [True, False])
def test_each_figure_stands_beside_its_own_class_and_column(kind, intercept):
    y = np.arange(90) % 3
    X = np.random.default_rng(0).normal(size=(90, 8)) + 9 * np.eye(3, 8)[y]
    model = kind(fit_intercept=intercept).fit(X, np.array(["a", "b", "c"])[y])
    page = Page(model._repr_html_())
    slopes = {name: row[0] for name, row in page.rows.items() if "intercept" not in name}
    assert len(slopes) == 12
    assert "The 12 largest effects of 24." in page.text
    assert ("a: intercept" in page.rows) == intercept
    for name, figure in slopes.items():
        expected = model.coef_["abc".index(name[0]), int(name[-1])]
        assert float(figure) == pytest.approx(expected, rel=1e-5)


def test_a_table_model_shows_its_scores_and_keeps_names_as_text(flats):
    names = ["<b>area</b>", "$age$ & co", "km\u202e"]
    table, test = (
        pd.DataFrame(X, columns=names).assign(price=y) for X, y in (flats[:2], flats[2:])
    )
    page = Page(model_html(steepest.fit(table, target="price", test=test)))
    assert "b" not in page.tags
    assert {"<b>area</b>", "$age$ & co"} < page.rows.keys()
    assert "\u202e" not in page.text
    assert page.rows["test file"][:2] == ["120", "14.6532"]


def test_showing_a_model_does_without_matplotlib():
    code = "import sys, steepest.tables.overview; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
