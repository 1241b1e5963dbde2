"""What SQL and pipelines share of DuckDB: its errors, a source's own, and the set-up of a database."""

import subprocess
import sys
import threading

import pyarrow as pa
import pytest

import parka
from parka._duckdb import Connection, Database, worker
from parka._rows import View


def with_twice(database):
    database.create_function("twice", lambda number: 2 * number, ["BIGINT"], "BIGINT")


@pytest.fixture
def connection():
    with Connection(Database(0, 0, with_twice)) as opened:
        yield opened


def test_every_connection_has_the_functions_of_its_database(connection):
    with Connection(Database(0, 0, with_twice)) as other:
        assert other.execute("SELECT twice(4)") == connection.execute("SELECT twice(4)") == [(8,)]


@pytest.mark.parametrize(
    ("query", "error", "message"),
    [
        ("SELECT no_such(1)", parka.UnsupportedError, "^Scalar Function with name no_such"),
        ("SELECT FROM FROM", parka.UnsupportedError, "^syntax error"),
        ("FROM read_csv('no such file.csv')", parka.StorageError, "^No files found"),
        (
            "SELECT error('ours ' || range) FROM range(900000) WHERE range = 899999",
            parka.BadInputError,
            "^ours 899999$",
        ),
        ("SELECT missing", parka.BadInputError, "^Referenced column"),
    ],
)
def test_duckdbs_errors_are_known_by_their_text(connection, query, error, message):
    for run in (connection.execute, connection.table, lambda query: list(connection.stream(query))):
        with pytest.raises(error, match=message) as raised:
            run(query)
        assert "LINE" not in str(raised.value)


def test_running_out_of_memory_is_known_by_its_text():
    with Connection(Database(8 << 20, 1, with_twice)) as small, pytest.raises(parka.OutOfMemoryError):
        list(small.stream("SELECT list(range) FROM range(50000000)"))


def test_a_views_own_exception_is_raised_and_then_forgotten(connection):
    failure = LookupError("ours")

    def fail(_names):
        raise failure

    connection.register("failing", View(pa.schema({"n": pa.int64()}), fail))
    with pytest.raises(LookupError) as raised:
        connection.table("FROM failing")
    assert raised.value is failure
    with pytest.raises(parka.BadInputError):
        connection.table("SELECT missing")


def test_a_scan_that_fails_is_read_once(tmp_path, monkeypatch):
    parka.write_hudi(tmp_path, pa.table({"id": [1, 2]}), record_key="id")
    scan, passes, open_pass = parka.HudiTable(tmp_path).read_snapshot(), [], parka.Scan._open
    next(tmp_path.glob("*.parquet")).write_bytes(b"damaged")
    with pytest.raises(parka.ParkaError) as direct:
        scan.to_arrow()

    monkeypatch.setattr(parka.Scan, "_open", lambda scan: passes.append(scan) or open_pass(scan))
    with pytest.raises(type(direct.value)) as through_sql:
        parka.sql("SELECT sum(id) FROM t", t=scan).to_arrow()
    assert (str(through_sql.value), len(passes)) == (str(direct.value), 1)


def test_a_process_ends_cleanly_with_a_result_half_read(tmp_path):
    parka.write_hudi(tmp_path, pa.table({"id": pa.array(range(2_000_000))}), "append")
    program = "import sys, parka; rows = iter(parka.sql('SELECT id + 1 FROM t', t=sys.argv[1])); next(rows)"
    done = subprocess.run(
        [sys.executable, "-c", program, tmp_path], check=False, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_a_stream_keeps_one_thread_for_all_its_batches(connection, monkeypatch):
    started = []

    def note_thread(target):
        started.append(threading.Thread(target=target))
        return started[-1]

    monkeypatch.setattr(worker, "Thread", note_thread)
    monkeypatch.setattr(worker, "_IDLE_SECONDS", 60)
    sizes = [batch.num_rows for batch in connection.stream("FROM range(1000000)")]
    assert (sum(sizes), len(started)) == (1_000_000, 1) and len(sizes) > 4

    # The thread ends once it is idle, and the next query gets another.
    monkeypatch.setattr(worker, "_IDLE_SECONDS", 0)
    assert connection.execute("SELECT 1") == [(1,)]
    started[0].join()
    assert connection.execute("SELECT 2") == [(2,)] and len(started) >= 2
