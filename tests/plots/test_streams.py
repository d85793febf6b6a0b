import numpy as np
import pytest

from steepest import GDRegressor, plots


@pytest.fixture
def readings():
    """Column 6 jumps by three standard deviations after 1,000 of the stream's rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 8))
    X[3000:, 6] += 3
    y = X[:, 0] + rng.normal(size=5000)
    model = GDRegressor().fit(X[:2000], y[:2000])
    found = {1000: model.partial_fit(X[2000:3000], y[2000:3000]).drift_}
    with pytest.warns(UserWarning, match="drifted"):
        found[3000] = model.partial_fit(X[3000:], y[3000:]).drift_
    assert "online descent" in model._repr_html_()
    return found


def test_the_column_that_moved_is_named_and_the_alarm_is_marked(readings, ax):
    plots.drift(readings, names=list("abcdefgh"), ax=ax)
    lines = {line.get_label(): line.get_xydata() for line in ax.lines}
    assert lines["g"] == pytest.approx(np.array([[1000, 0], [3000, 3]]), abs=0.2)
    assert lines["alarm by row 3,000"][:, 0].tolist() == [3000, 3000]
    assert len(lines) == 8 + 2


def test_the_error_is_that_of_the_noise(readings, ax):
    assert plots.drift(readings, "error", ax=ax).lines[0].get_ydata() == pytest.approx(1, abs=0.15)


def test_bad_requests_are_named(readings, ax):
    with pytest.raises(ValueError, match="takes a dict"):
        plots.drift(list(readings.values()), ax=ax)
    with pytest.raises(ValueError, match="'variance'"):
        plots.drift(readings, "spread", ax=ax)
    with pytest.raises(ValueError, match="1 names for 8"):
        plots.drift(readings, names=["a"], ax=ax)
