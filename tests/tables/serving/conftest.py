import os
import sqlite3
import subprocess
from contextlib import closing

import duckdb
import polars as pl
import pytest


def on_duckdb(expression, table):
    with duckdb.connect() as database:
        database.register("t", table)
        return [row[0] for row in database.execute(f"SELECT {expression} FROM t").fetchall()]


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def on_sqlite(expression, table):
    table = table.with_columns(pl.selectors.temporal().cast(pl.String))
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({', '.join(map(quoted, table.columns))})")
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * table.width)})", table.rows())
        return [row[0] for row in database.execute(f"SELECT {expression} FROM t")]


def on_postgres(expression, table):
    """By psql, on the server that STEEPEST_POSTGRES names. The table is a temporary one."""
    kinds = {pl.Float64: "float8", pl.Int64: "int8", pl.Boolean: "bool", pl.Date: "date"}
    kinds |= {pl.Datetime: "timestamp", pl.String: "text"}
    columns = ", ".join(f"{quoted(n)} {kinds[t.base_type()]}" for n, t in table.schema.items())
    script = f"CREATE TEMP TABLE t ({columns});\nCOPY t FROM STDIN CSV HEADER;\n"
    script += f"{table.write_csv()}\\.\nSELECT {expression} FROM t;"
    command = ["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", os.environ["STEEPEST_POSTGRES"]]
    done = subprocess.run(command, input=script, capture_output=True, text=True)
    assert not done.returncode, done.stderr[:300]
    return [line or None for line in done.stdout.splitlines()]


@pytest.fixture(params=["duckdb", "sqlite", *["postgres"] * ("STEEPEST_POSTGRES" in os.environ)])
def dialect(request):
    return request.param


@pytest.fixture
def in_database(dialect):
    """Runs a model's SQL on a table."""
    run = {"duckdb": on_duckdb, "sqlite": on_sqlite, "postgres": on_postgres}[dialect]
    return lambda model, table: run(model.to_sql(dialect), table)
