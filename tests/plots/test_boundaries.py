import numpy as np
import pytest
from matplotlib.path import Path

from steepest import LinearClassifier, Perceptron, plots

# In order and at rate 1, the perceptron's weights [b, w1, w2] go through these steps.
X, Y = np.array([[1.0, 2], [2, -1], [-1, 1], [0, -2]]), np.array([1, 1, -1, -1])


def steps():
    rows, weights, found = np.column_stack([np.ones(4), X]) * Y[:, None], np.zeros(3), []
    while (rows @ weights <= 0).any():
        for row in rows:
            if row @ weights <= 0:
                found.append(weights := weights + row)
    return found


def drawn(ax, label):
    return next(each for each in ax.collections if each.get_label() == label)


def test_a_vertical_boundary_spans_the_axes(ax):
    points = np.array([[0.0, 0], [0, 1], [4, 0], [4, 1]])
    plots.boundary(LinearClassifier().fit(points, list("aabb")), points, list("aabb"), ax=ax)
    (ends,) = drawn(ax, "boundary").get_segments()
    assert ends[:, 0] == pytest.approx([2, 2])
    assert sorted(ends[:, 1]) == pytest.approx(ax.get_ylim())
    assert drawn(ax, "b").get_offsets().tolist() == [[4, 0], [4, 1]]


def test_each_class_fills_the_region_where_its_score_is_highest(ax):
    rng, y = np.random.default_rng(0), np.arange(200) % 4
    points = rng.normal(size=(200, 2)) + 2 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])[y]
    model = LinearClassifier().fit(points, y)
    regions = plots.boundary(model, points, y, ax=ax).collections[-2].get_paths()
    winners = (points @ model.coef_.T + model.intercept_).argmax(axis=1)
    for k, region in enumerate(regions):
        assert (Path(region.vertices).contains_points(points) == (winners == k)).all()
    for ends in drawn(ax, "boundary").get_segments():
        scores = np.sort(ends @ model.coef_.T + model.intercept_)
        assert scores[:, -1] == pytest.approx(scores[:, -2])


def test_snapshots_and_frames_follow_the_updates(ax):
    model = Perceptron(standardize=False, shuffle=False, keep_path="update").fit(X, Y)
    animation = plots.animate_boundary(model, X, Y)
    assert animation.frames == len(steps()) + 1
    for frame, weights in enumerate(steps(), 1):
        animation.draw(frame)
        (ends,) = drawn(animation.figure.axes[0], "boundary").get_segments()
        assert weights[0] + ends @ weights[1:] == pytest.approx([0, 0], abs=1e-12)
    plots.boundary(model, X, Y, [model.n_iter_], ax=ax)
    (ends,) = drawn(ax, f"epoch {model.n_iter_}").get_segments()
    assert steps()[-1][0] + ends @ steps()[-1][1:] == pytest.approx([0, 0], abs=1e-12)


def test_what_cannot_be_drawn_is_refused(ax):
    model = Perceptron().fit(X, Y)
    with pytest.raises(ValueError, match="keep_path"):
        plots.boundary(model, X, Y, [1], ax=ax)
    with pytest.raises(ValueError, match="label 7"):
        plots.boundary(model, X, [1, 1, 7, -1], ax=ax)
    with pytest.raises(ValueError, match="two columns"):
        plots.boundary(LinearClassifier().fit(X[:, :1], Y), X[:, :1], Y, ax=ax)
    with pytest.raises(ValueError, match="epochs 0 to"):
        plots.boundary(Perceptron(keep_path="epoch").fit(X, Y), X, Y, [99], ax=ax)
