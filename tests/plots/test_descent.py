"""Plots of runs, against gradient descent written out in NumPy."""

import numpy as np
import pytest
from matplotlib import pyplot
from PIL import Image

import steepest
from steepest import GDClassifier, GDRegressor, LinearRegressor, Perceptron, plots

pytestmark = pytest.mark.filterwarnings("ignore::steepest.ConvergenceWarning")


def by_hand(X, y, rate, epochs):
    """Weights [intercept, *coef] from the start on; the loss and gradient's length at each."""
    A, path = np.column_stack([np.ones(len(y)), X]), [np.zeros(X.shape[1] + 1)]
    for _ in range(epochs):
        path.append(path[-1] - rate * 2 * A.T @ (A @ path[-1] - y) / len(y))
    residuals = path @ A.T - y
    gradients = np.linalg.norm(2 * residuals @ A / len(y), axis=1)
    return np.array(path), np.mean(residuals**2, axis=1), gradients


def descend(X, y, rate=0.1, epochs=6, **more):
    settings = {"standardize": False, "keep_path": "epoch"} | more
    return GDRegressor(learning_rate=rate, max_epochs=epochs, **settings).fit(X, y)


def lines(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


def test_runs_are_drawn_by_epoch_and_named_by_what_differs(plane):
    runs = [descend(*plane[:2], rate) for rate in (0.1, 0.02)]
    for plot, which in ((plots.loss, 1), (plots.gradient_norm, 2)):
        ax = plot(runs)
        for rate in (0.1, 0.02):
            x, y = lines(ax)[f"learning_rate={rate}"].T
            assert x.tolist() == [1, 2, 3, 4, 5, 6]
            assert y == pytest.approx(by_hand(*plane[:2], rate, 6)[which][1:])
        assert len(ax.lines) == 2  # neither run shows where the optimum is
        pyplot.close(ax.figure)


def test_the_optimum_is_marked_once_a_run_has_shown_it(flats, ax):
    runs = {"slow": descend(*flats[:2], standardize=True), "auto": GDRegressor().fit(*flats[:2])}
    assert plots.loss(runs, ax=ax) is ax
    assert lines(ax)["optimum, 16.676"][:, 1] == pytest.approx(16.675891018)


def test_runs_with_different_penalties_share_no_optimum(flats, ax):
    runs = [GDRegressor(l2=l2).fit(*flats[:2]) for l2 in (0, 1)]
    assert len(plots.loss(runs, ax=ax).lines) == 2
    with pytest.raises(ValueError, match="optimum"):
        plots.loss(runs, excess=True, ax=ax)


def test_excess_is_the_loss_above_the_optimum(plane, ax):
    plots.loss({"run": descend(*plane[:2])}, 0.25, excess=True, ax=ax)
    assert lines(ax)["run"][:, 1] == pytest.approx(by_hand(*plane[:2], 0.1, 6)[1][1:] - 0.25)


def test_parameters_start_at_the_start(plane, ax):
    drawn = lines(plots.parameters(descend(*plane[:2]), ax=ax))
    shown = np.column_stack([drawn[name][:, 1] for name in ("intercept", "x0", "x1")])
    assert shown == pytest.approx(by_hand(*plane[:2], 0.1, 6)[0])


def test_mistakes_are_counted_after_each_epoch(ax):
    model = Perceptron(standardize=False, shuffle=False).fit([[1], [2]], [0, 1])
    weights, wrong = np.zeros(2), []
    rows = np.array([[-1, -1], [1, 2]])  # y·[1, x]
    while not wrong or wrong[-1]:
        for row in rows:
            weights += row * (row @ weights <= 0)
        wrong.append((rows @ weights <= 0).sum())
    assert plots.mistakes(model, ax=ax).lines[0].get_ydata().tolist() == wrong


def test_paths_run_over_true_contours_to_the_optimum(plane, ax):
    X, y = plane[:2]
    plots.paths({"run": descend(X, y)}, X, y, ax=ax)
    assert lines(ax)["run"] == pytest.approx(by_hand(X, y, 0.1, 6)[0][:, 1:])
    best = np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y)[0]
    assert lines(ax)["optimum"][0] == pytest.approx(best[1:])
    contours = ax.collections[-1]
    for level, path in zip(contours.levels, contours.get_paths(), strict=True):
        assert np.var(path.vertices @ X.T - y, axis=1) == pytest.approx(level, rel=0.01)


def test_contours_of_a_classifier_include_its_penalty(plane, ax):
    X, y = plane[0][:, :1], plane[1] > 3
    run = GDClassifier(l2=0.05, standardize=False, keep_path="epoch").fit(X, y)
    contours = plots.paths(run, X, y, ax=ax).collections[-1]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Intercept", "Coefficient of x0")
    for level, path in zip(contours.levels, contours.get_paths(), strict=True):
        b, w = path.vertices.T
        margins = (b[:, None] + w[:, None] * X.T) * np.where(y, 1, -1)
        heights = np.logaddexp(0, -margins).mean(axis=1) + 0.05 * w**2
        assert heights == pytest.approx(level, rel=0.002)


def test_the_sweep_shows_the_limit_the_spread_and_the_failures(flats, ax):
    rates, estimator = [0.01, 0.5, 1.0], GDRegressor(target_loss=16.6925669092015, max_epochs=100)
    noisy = GDRegressor(batch_size=1, target_loss=16.6925669092015)
    sweeps = {
        "batch": steepest.sweep(estimator, *flats[:2], rates, intercept_init=0),
        "SGD": steepest.sweep(noisy, *flats[:2], [0.005], seeds=3),
    }
    drawn = lines(plots.sweep(sweeps, ax=ax))
    assert drawn["batch"][:, 1] == pytest.approx([np.nan, 2, np.nan], nan_ok=True)
    assert drawn["full-batch limit, 0.94"][:, 0] == pytest.approx(0.9403, abs=1e-4)
    marked = [(line.get_gid(), *line.get_xdata()) for line in ax.lines if line.get_gid()]
    assert {("not reached", 0.01), ("diverged", 1.0)} < set(marked)
    low, middle, high = sorted(run.epochs for run in sweeps["SGD"])
    assert drawn["SGD"].tolist() == [[0.005, middle]]
    assert ax.collections[1].get_segments()[0][:, 1].tolist() == [low, high]


def test_each_frame_shows_the_run_so_far(plane):
    X, y = plane[:2]
    run, (path, losses, _) = descend(X, y), by_hand(X, y, 0.1, 6)
    over_contours, by_epoch = plots.animate_paths(run, X, y), plots.animate_loss(run)
    for frame in (3, 1, 6):
        over_contours.draw(frame)
        by_epoch.draw(frame)
        shown = over_contours.figure.axes[0].lines[0].get_xydata()
        assert shown == pytest.approx(path[: frame + 1, 1:])
        left, right = (ax.lines[0].get_ydata() for ax in by_epoch.figure.axes)
        assert left == pytest.approx(losses[1 : frame + 1])
        assert right == pytest.approx(path[: frame + 1, 0])


def test_an_animation_is_a_gif_on_disk_and_in_a_notebook(plane, tmp_path):
    animation = plots.animate_paths(descend(*plane[:2], epochs=2), *plane[:2])
    animation.save(tmp_path / "run.gif", dpi=40)
    with Image.open(tmp_path / "run.gif") as gif:
        assert (gif.format, gif.n_frames) == ("GIF", 3)
    assert 'src="data:image/gif;base64,R0lGOD' in animation._repr_html_()
    with pytest.raises(ValueError, match=r"\.gif"):
        animation.save(tmp_path / "run.mp4")


def test_what_a_plot_needs_is_named(plane, ax):
    X, y = plane[:2]
    pathless, run = GDRegressor().fit(X, y), descend(X, y)
    for call, cause in [
        (lambda: plots.paths(pathless, X, y, ax=ax), "keep_path"),
        (lambda: plots.animate_loss(pathless), "keep_path"),
        (lambda: plots.loss(LinearRegressor().fit(X, y), ax=ax), "history"),
        (lambda: plots.loss(GDRegressor(), ax=ax), "not fitted"),
        (lambda: plots.loss("run", ax=ax), "got str"),
        (lambda: plots.mistakes(run, ax=ax), "Perceptron"),
        (lambda: plots.paths(run, X, y, ["x0", "x9"], ax=ax), "two of the model's weights"),
        (lambda: plots.paths(run, X[:, :1], y, ax=ax), "1 columns"),
        (lambda: plots.sweep([], ax=ax), "steepest.sweep"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
