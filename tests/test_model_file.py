import dataclasses
import errno
import json
import os
import signal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from fixtures import schema
from fixtures.answers import answers
from fuzz_model_file import MODELS, try_seed

import steepest
from steepest import LinearClassifier, LinearRegressor
from steepest.model import file as modelfile
from steepest.model.versions import v1, v2

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def model(flats):
    return LinearRegressor().fit(*flats[:2])


def test_every_float_comes_back_exactly(model, path):
    coef = np.random.default_rng(0).integers(0, 2**64, 3000, np.uint64).view(np.float64)
    coef = np.append(coef[np.isfinite(coef)], [-0.0, 5e-324, 1.7976931348623157e308, 0.1])[None]
    frame = type(model.standardizer_).identity(coef.size)
    parts = {"standardizer": frame, "frame": frame, "moments": None, "uncertainty": None}
    modelfile.write(path, dataclasses.replace(model.model_, coef=coef, **parts))
    assert steepest.load(path).coef_.tobytes() == coef.tobytes()
    assert json.loads(path.read_text())["coef"] == coef.tolist()


def test_a_loaded_model_is_the_same_estimator(flats, path):
    model = LinearRegressor(l2=0.1, standardize=False).fit(*flats[:2])
    model.save(path)
    loaded = steepest.load(path)
    assert (type(loaded), loaded.get_params()) == (LinearRegressor, model.get_params())
    assert np.array_equal(loaded.predict_interval(flats[2]), model.predict_interval(flats[2]))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_file_holds_no_training_rows(method, path):
    X = np.random.default_rng(0).normal(size=(5000, 3))
    getattr(LinearRegressor(), method)(X, X @ [1, 2, 3] + np.cos(X[:, 0])).save(path)
    numbers = []
    json.loads(path.read_text(), parse_float=lambda text: numbers.append(float(text)))
    assert len(numbers) < 100
    assert not np.isin(numbers, X).any()


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-3, 7], np.int8),
        np.array([1, 2**64 - 1], np.uint64),
        np.array([0.1, 2.5], np.float32),
        np.array(["", 'ü "\n\x1b']),
        np.array(["1", "2"], object),
        np.array([1, 2**70], object),
        np.array([b"a", b"\xff"]),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
        np.array([1, 2], "datetime64[ns]"),
        np.array([1, 2], "timedelta64[h]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(labels, path):
    LinearClassifier().fit([[0], [1], [2], [3]], labels[[0, 0, 1, 1]]).save(path)
    predicted = steepest.load(path).predict([[0], [3]])
    assert (predicted.dtype, predicted.tolist()) == (labels.dtype, labels.tolist())


def test_class_weights_keep_their_keys(path):
    LinearClassifier(class_weight={np.int64(1): 2}).fit([[0], [1]], [0, 1]).save(path)
    assert steepest.load(path).class_weight == {1: 2}


def test_a_reader_of_the_old_file_is_not_disturbed_and_links_and_modes_stay(model, path):
    path.write_text("old")
    path.chmod(0o600)
    (link := path.with_name("link.json")).symlink_to(path)
    with path.open() as reader:
        model.save(link)
        assert reader.read() == "old"
    assert link.is_symlink()
    assert (path.stat().st_mode & 0o777, steepest.load(path).n_features_in_) == (0o600, 3)


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_no_other(failure, model, path, monkeypatch):
    def fail(_):
        raise failure

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        model.save(path)
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])


def test_a_disk_that_fills_half_way_leaves_the_old_file(model, path):
    resource = pytest.importorskip("resource")
    path.write_text("old")
    limit, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.getsignal(signal.SIGXFSZ)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limit[1]))
    try:
        with pytest.raises(OSError, match="too large") as caught:
            model.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
        signal.signal(signal.SIGXFSZ, handler)
    assert caught.value.filename == str(path)
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])


@pytest.mark.parametrize(
    "text", [b"", b"[]", b"{}", b"\x80\x04K.", b"[" * 10**5, b'{"a":' * 10**5], ids=len
)
def test_other_files_are_not_taken_for_models(text, path):
    path.write_bytes(text)
    with pytest.raises(ValueError, match="not a Steepest model"):
        steepest.load(path)


def test_a_file_cut_short_anywhere_is_refused(model, path):
    model.save(path)
    text = path.read_bytes().rstrip()
    for length in range(0, len(text), 7):
        path.write_bytes(text[:length])
        with pytest.raises(ValueError, match="damaged"):
            steepest.load(path)


def changed(name, place, value, path):
    document = parent = json.loads((FIXTURES / f"{name}.json").read_text())
    *keys, last = place.split(".")
    for key in keys:
        parent = parent[key]
    parent[last] = value
    path.write_text(json.dumps(document))
    return path


def test_a_newer_file_says_to_upgrade(path):
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        steepest.load(changed("huber", "version", 99, path))


def test_whole_numbers_may_lose_their_decimal_point(path):
    assert steepest.load(changed("huber", "coef", [[2, -1]], path)).coef_.tolist() == [2, -1]


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("huber", "coef", [[1.0, "nan"]]),
        ("huber", "coef", [[1.0, 2], [3]]),
        ("huber", "frame.x_scale", [1.0, 0]),
        ("huber", "n_rows", 10**400),
        ("huber", "settings.tol", -1),
        ("gd-regressor", "history.loss", 1.0),
        ("gd-regressor", "n_rows", 0),
        ("penalty-path", "path.loss", []),
        ("linear-regressor", "uncertainty.noise", None),
        ("linear-regressor", "moments.second", [[1.0]]),
        ("linear-regressor", "names", ["a"]),
        ("several-classes", "classes.values", [0, 1]),
        ("several-classes", "classes.values", [0, 1, 1]),
        ("several-classes", "classes.dtype", "str999999999"),
        ("gd-classifier", "classes.values", ["a" * 5000] + ["b"] * 5000),
        ("mid-stream", "stream.watch", [[0.0]] * 10),
        ("mid-stream", "stream.weights", [[[0.0] * 3] * 2] * 2),
        ("mid-stream", "stream.tally.fitted", 3),
        ("mid-stream", "stream.tally.fitted", -1),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_damaged_part_is_named(name, place, value, path):
    with pytest.raises(ValueError, match=f"damaged.*{place.split('.')[0]}"):
        steepest.load(changed(name, place, value, path))


@pytest.mark.parametrize("rows", ["train", "test"])
def test_scores_without_a_baseline_are_refused(rows, path):
    with pytest.raises(ValueError, match=r"damaged.*baseline"):
        steepest.load(changed("table-regression", f"table.account.{rows}.baseline", None, path))


def test_random_damage_gives_a_result_or_a_clear_error(tmp_path):
    first = [saved for saved in MODELS if saved.parent == FIXTURES]
    opened = [try_seed(seed, tmp_path, first) for seed in [*range(150), 43673, 44789]]
    # Learning on from each loss would compile a kernel for it.
    opened += [try_seed(seed, tmp_path, MODELS[len(first) :], learn=False) for seed in range(100)]
    assert 0 < sum(opened) < len(opened)


@pytest.mark.parametrize(("number", "version"), [(1, v1), (2, v2)], ids=["1", "2"])
def test_a_released_schema_never_changes(number, version):
    """Even a field with a default needs a new version, so that older releases say to upgrade."""
    recorded = FIXTURES.with_name(f"schema-{number}.txt").read_text().splitlines()
    assert schema.of_version(version) == recorded


def resumed(document):
    """A document of any version, with what resumes beside the rest as in version 1."""
    return {**document, **(document.get("resume") or {}), "version": None}


def assert_holds(new, old, place=""):
    """Every value of the old document is in the new one, which may have more keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new or not value, f"{place}.{key} is lost"  # A default may be left out.
            assert_holds(new.get(key, value), value, f"{place}.{key}")
    elif isinstance(old, list):
        for item, value in zip(new, old, strict=True):
            assert_holds(item, value, place)
    else:
        assert new == old, place


def test_a_model_predicts_without_what_resumes_it(model, flats, path):
    model.save(path)
    document = json.loads(path.read_text())
    assert document.pop("resume")["moments"]
    path.write_text(json.dumps(document))
    loaded = steepest.load(path)
    assert np.array_equal(loaded.predict_interval(flats[2]), model.predict_interval(flats[2]))
    with pytest.raises(ValueError, match="partial_fit"):
        loaded.partial_fit(*flats[:2])


def test_a_field_that_the_schema_lacks_is_never_dropped_in_silence(model, path):
    longer = dataclasses.make_dataclass(
        "Longer", [("seconds", float, 1.0)], bases=(type(model.report_),), frozen=True
    )
    report = longer(**dataclasses.asdict(model.report_))
    with pytest.raises(ValueError, match="seconds"):
        modelfile.write(path, dataclasses.replace(model.model_, report=report))


@pytest.mark.parametrize("saved", MODELS, ids=lambda saved: f"{saved.parent.name}/{saved.stem}")
def test_models_of_every_release_open_whole_and_predict_their_plane(saved, path):
    model, document = steepest.load(saved), json.loads(saved.read_text())
    model.save(path)
    assert_holds(resumed(json.loads(path.read_text())), resumed(document))

    recorded = saved.parent.with_name(f"answers-{document['version']}.json").read_text()
    found = answers(model)
    for question, answer in json.loads(recorded)[saved.stem].items():
        close = [pytest.approx(x, rel=1e-10) if isinstance(x, float) else x for x in answer]
        assert found[question] == close, question
    if saved.stem.startswith("other-"):
        return

    # price = 3 + 2·a − 1.5·b, and 4 more in the south
    X, price = np.array([[-2.0, 2], [2, -2], [1, 0.5]]), np.array([-4, 10, 4.25])
    if document["table"]:
        X = pl.DataFrame(X, ["a", "b"]).with_columns(side=pl.Series(["north", "south", "north"]))
        price = price + np.array([0, 4, 0])
    if document["classes"] is None:
        assert model.predict(X) == pytest.approx(price, abs=0.1)
    else:
        labels = [0, 2, 1] if len(model.classes_) == 3 else ["low", "high", "high"]
        assert model.predict(X).tolist() == labels
