from io import BytesIO
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import steepest
from steepest import LinearRegressor, plots


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


@pytest.mark.parametrize("raw", [True, False])
def test_intervals_are_those_of_the_textbook(flats, ax, raw):
    X, y = flats[:2]
    best, (squares,), *_ = np.linalg.lstsq(with_ones(X), y)
    errors = np.sqrt(np.linalg.inv(with_ones(X).T @ with_ones(X)).diagonal() * squares / 476)
    order = np.argsort(-np.abs(best[1:] * X.std(axis=0)))
    centre, reach = (v[1:] * (1 if raw else X.std(axis=0)) for v in (best, errors))
    reach = reach * stats.t.ppf(0.95, 476)

    plots.coefficients(LinearRegressor().fit(X, y), 0.9, raw=raw, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == [f"x{j}" for j in order]
    assert ax.lines[0].get_xdata() == pytest.approx(centre[order])
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert ends == pytest.approx(np.column_stack([centre - reach, centre + reach])[order])


def test_scatter_plots_show_new_rows_for_estimators_and_table_models(flats, ax):
    X, y, X_test, y_test = flats
    expected = with_ones(X_test) @ np.linalg.lstsq(with_ones(X), y)[0]
    plots.predicted(LinearRegressor().fit(X, y), X_test, y_test, ax=ax)
    model = steepest.fit(pd.DataFrame(X, columns=list("abc")).assign(y=y), target="y")
    plots.residuals(model, pd.DataFrame(X_test, columns=list("abc")), y_test, ax=ax)
    first, second = (np.array(each.get_offsets()) for each in ax.collections)
    assert first == pytest.approx(np.column_stack([y_test, expected]))
    assert second == pytest.approx(np.column_stack([expected, y_test - expected]))


def test_many_rows_are_thinned_and_the_plot_says_so(ax):
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    plots.residuals(LinearRegressor().fit(X[:, :1], X[:, 1]), X[:, :1], X[:, 1], ax=ax)
    assert len(ax.collections[0].get_offsets()) == 5000
    assert ax.get_legend().get_texts()[0].get_text() == "5,000 of 20,000 rows"


def test_the_penalty_path_is_ridge_at_each_strength(flats, ax):
    X, y = flats[:2]
    model, Z = LinearRegressor(l2="cv").fit(X, y), (X - X.mean(axis=0)) / X.std(axis=0)
    *slopes, chosen = plots.penalty_path(model, ax=ax).lines
    for line in slopes:
        j = int(line.get_label()[1])
        for l2, shown in line.get_xydata():
            ridge = np.linalg.solve(Z.T @ Z + len(y) * l2 * np.eye(3), Z.T @ y)
            assert shown == pytest.approx(ridge[j])
    assert chosen.get_xdata()[0] == model.l2_
    with pytest.raises(ValueError, match="'cv'"):
        plots.penalty_path(LinearRegressor().fit(X, y), ax=ax)


@pytest.mark.parametrize("plot", [plots.coefficients, plots.penalty_path])
def test_names_are_drawn_as_they_are_written(flats, ax, plot):
    names = [r"$\bad$ or $5", "<b>&amp;", "_hidden"]
    plot(LinearRegressor(l2="cv").fit(pd.DataFrame(flats[0], columns=names), flats[1]), ax=ax)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := BytesIO(), format="svg")
    texts = ElementTree.fromstring(svg.getvalue()).itertext()
    assert set(names) <= {text.lstrip("\N{ZERO WIDTH SPACE}") for text in texts}


def test_a_slope_that_is_not_determined_gets_no_dot():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 50))
    model = LinearRegressor().fit(np.c_[a, a, b], 9 * a + b + noise)
    ax = plots.coefficients(model, raw=True)
    assert [text.get_text() for text in ax.texts] == ["not determined"] * 2
    assert ax.lines[0].get_xdata().tolist() == [model.coef_[2]]
