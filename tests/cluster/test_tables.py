"""`steepest.fit` and the command on a cluster give the model of one process."""

import json
import os
import subprocess
import sys

import dask.dataframe as dd
import distributed
import numpy as np
import polars as pl
import psutil
import pytest
from numpy.testing import assert_allclose

import steepest
from steepest.rows.cluster.connection import connected


@pytest.fixture
def table():
    """Sorted by town and so, nearly, by class; `late` starts empty."""
    rng = np.random.default_rng(0)
    town, x = np.repeat(["Ely", "Rye", "Wye", "Hay"], [500, 300, 195, 5]), rng.normal(size=1000)
    amount = x + 2 * (town == "Rye") + rng.normal(size=1000)
    return pl.DataFrame(
        {
            "town": town,
            "x": pl.Series(x).scatter([3, 700], None),
            "late": [None] * 400 + ["a", "b"] * 200 + ["1", "2"] * 100,
            "amount": pl.Series(amount).scatter([5, 900], None),
            "kind": np.where((amount > 1) & (np.arange(1000) >= 400), "high", "low"),
        }
    )


@pytest.fixture
def parts(table, tmp_path):
    for k, (first, length) in enumerate([(0, 400), (400, 0), (400, 400), (800, 200)]):
        table.slice(first, length).write_parquet(tmp_path / f"part{k}.parquet")
    return str(tmp_path / "part*.parquet")


def test_clusters_are_numbered_across_the_partitions(on_cluster, table, tmp_path):
    table = table["x", "amount"].with_columns(firm=pl.int_range(1000) * 7 % 90)
    for k, part in enumerate(table.iter_slices(70)):
        part.write_parquet(tmp_path / f"part{k:02}.parquet")
    frame = dd.read_parquet(tmp_path)
    here, there = (
        steepest.fit(each, "amount", cluster="firm", holdout=0) for each in (table, frame)
    )
    assert_allclose(there.summary().se, here.summary().se)


@pytest.mark.usefixtures("on_cluster")
def test_guesses_take_all_partitions_into_account(tmp_path):
    x, y = np.random.default_rng(0).uniform(1, 9, (2, 300))
    rows = pl.DataFrame({"x": x, "zip": ["94110"] * 200 + ["02134"] * 100, "y": y + x})
    total = rows.sum().with_columns(zip=pl.lit("94110"))
    for k, part in enumerate([rows[:100], rows[100:200], pl.concat([rows[200:], total])]):
        part.write_csv(tmp_path / f"part{k}.csv")
    scheduler = distributed.get_client().scheduler.address
    model = steepest.fit(str(tmp_path / "part*.csv"), "y", scheduler=scheduler, holdout=0)
    design = np.column_stack([x, np.arange(300) >= 200, np.ones(300)])
    assert model.features == ["x", "zip=02134"]
    assert_allclose(model.coef_, np.linalg.lstsq(design, y + x)[0][:2])


def assert_same(there, here, rtol):
    assert there["columns"] == here["columns"]
    assert there["notes"] == here["notes"]
    assert there["coefficients"] == pytest.approx(here["coefficients"], rel=rtol)
    for rows in ("train", "test"):
        figures = [name for name, value in here[rows].items() if isinstance(value, int | float)]
        assert_allclose(*([each[rows][name] for name in figures] for each in (there, here)), rtol)


@pytest.mark.parametrize(
    ("target", "other", "rtol"), [("amount", "kind", 1e-9), ("kind", "amount", 1e-4)]
)
def test_files_on_a_cluster_give_the_same_model_and_scores(
    target, other, rtol, table, parts, client
):
    options = {"ignore": other, "tol": 1e-13}
    there = steepest.fit(parts, target, scheduler=client.scheduler.address, **options)
    assert {"town=Hay", "late=2"} <= set(there.features)
    assert_same(there.as_dict(), steepest.fit(table, target, **options).as_dict(), rtol)


@pytest.mark.parametrize("cluster", [True, False])
def test_a_dask_frame_is_a_source_with_or_without_a_cluster(cluster, table, request):
    if cluster:
        request.getfixturevalue("on_cluster")
    frame = dd.from_pandas(table.to_pandas(), npartitions=5)
    assert_same(
        steepest.fit(frame, "amount").as_dict(), steepest.fit(table, "amount").as_dict(), 1e-9
    )
    spoiled = table.with_columns(table["x"].cast(pl.String).scatter(407, "many")).to_pandas()
    with pytest.raises(ValueError, match="partition 2, row 7, column 'x': 'many'"):
        steepest.fit(dd.from_pandas(spoiled, npartitions=5), "amount")


def test_what_a_cluster_cannot_do_is_refused(table, parts, client):
    for source, options, message in [
        (parts, {"batch_size": 1}, "--method auto"),
        ("-", {}, "files that its workers can open"),
        (table, {}, "a Dask frame"),
    ]:
        with pytest.raises(ValueError, match=message):
            steepest.fit(source, "amount", scheduler=client.scheduler.address, **options)


def test_the_command_starts_a_local_cluster(table, parts):
    command = [sys.executable, "-m", "steepest", "fit", parts, "-t", "amount", "--json"]
    done = subprocess.run([*command, "--scheduler", "local"], capture_output=True, text=True)
    assert done.returncode == 0
    assert all(line.startswith("Not") for line in done.stderr.splitlines())
    assert_same(json.loads(done.stdout), steepest.fit(table, "amount").as_dict(), 1e-9)


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_ctrl_c_ends_a_local_cluster_quietly_and_leaves_no_file(parts, tmp_path):
    script = (
        "import os, signal, time, steepest.cli, steepest.tables.training as training\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # a background job ignores it
        "training.Trainer.fit = lambda *_, **__: (os.killpg(0, signal.SIGINT), time.sleep(60))\n"
        "steepest.cli.main()"
    )
    (scratch := tmp_path / "scratch").mkdir()
    done = subprocess.run(
        [sys.executable, "-c", script, "fit", parts, "-t", "amount", "--scheduler", "local"],
        capture_output=True,
        env=os.environ | {"TMPDIR": str(scratch)},
        start_new_session=True,
    )
    assert (done.returncode, done.stderr, os.listdir(scratch)) == (130, b"", [])


def test_a_local_cluster_listens_on_loopback_only():
    with connected("local"):
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_without_dask_the_message_says_what_to_install(parts, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ValueError, match=r"pip install 'steepest\[dask\]'"):
        steepest.fit(parts, "amount", scheduler="local")
