"""Instants, the lock, and writers in several processes."""

import os
import signal
import subprocess
import sys
from datetime import UTC, datetime

import fastavro
import pyarrow as pa
import pytest

import parka
from support import files_under

SCHEMA = pa.schema({"id": pa.int64(), "n": pa.int64()})


def row(key, n=0):
    return pa.table([[key], [n]], schema=SCHEMA)


def start_python(code, *args, **options):
    prologue = "import sys, parka, pyarrow as pa; t = parka.HudiTable(sys.argv[1])\n"
    return subprocess.Popen([sys.executable, "-c", prologue + code, *map(str, args)], text=True, **options)


def now():
    return datetime.now(UTC).strftime("%Y%m%d%H%M%S%f")[:17]


def test_times_are_utc_and_only_rise_and_never_pass_the_clock(tmp_path):
    table = parka.HudiTable.create(tmp_path, SCHEMA, record_key="id")
    began = now()
    code = "for i in range(30): t.upsert(pa.table({'id': [i], 'n': [i]}))"
    assert start_python(code, tmp_path, env=os.environ | {"TZ": "JST-9"}).wait() == 0
    times = [time for instant in table.timeline() for time in (instant.requested_time, instant.completion_time)]
    assert len(times) == 60
    assert times == sorted(set(times))
    assert began <= times[0]
    assert times[-1] <= now()


@pytest.mark.parametrize(("table_type", "action"), [("cow", "commit"), ("mor", "deltacommit")])
def test_a_commit_has_its_three_files_and_true_sizes(tmp_path, table_type, action):
    table = parka.HudiTable.create(tmp_path, SCHEMA, record_key="id", table_type=table_type)
    first, commit = table.upsert(row(1)), table.upsert(row(1, 1))
    time, timeline = commit.requested_time, tmp_path / ".hoodie/timeline"
    completed = f"{time}_{commit.completion_time}.{action}"
    inflight = f"{time}.inflight" if table_type == "cow" else f"{time}.{action}.inflight"
    assert {path.name for path in timeline.glob(f"{time}*")} == {f"{time}.{action}.requested", inflight, completed}
    with (timeline / completed).open("rb") as file:
        (record,) = fastavro.reader(file)
    (stat,) = record["partitionToWriteStats"][""]
    assert stat["fileSizeInBytes"] == (tmp_path / stat["path"]).stat().st_size
    assert (stat["prevCommit"], stat["numUpdateWrites"]) == (first.requested_time, 1)
    assert record["operationType"] == "UPSERT"


def test_another_engines_lock_is_respected(tmp_path):
    parka.HudiTable.create(tmp_path, SCHEMA, record_key="id")
    (tmp_path / ".hoodie/lock").touch()
    before = files_under(tmp_path)
    table = parka.HudiTable(tmp_path, options={"hoodie.write.lock.wait_time_ms": 50})
    with pytest.raises(parka.CommitConflictError, match=".hoodie/lock"):
        table.upsert(row(1))
    assert files_under(tmp_path) == before
    (tmp_path / ".hoodie/lock").unlink()
    assert table.upsert(row(1)).num_inserts == 1


def test_ctrl_c_ends_the_wait_for_the_lock(tmp_path):
    parka.HudiTable.create(tmp_path, SCHEMA, record_key="id")
    (tmp_path / ".hoodie/lock").touch()
    code = """
import signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
rows = pa.table({'id': [1], 'n': [1]})
signal.setitimer(signal.ITIMER_REAL, 0.5)
try:
    parka.HudiTable(sys.argv[1], options={'hoodie.write.lock.wait_time_ms': 10**9}).upsert(rows)
except KeyboardInterrupt:
    sys.exit(7)"""
    with start_python(code, tmp_path) as writer:
        try:
            assert writer.wait(120) == 7
        finally:
            writer.kill()


def test_a_killed_load_is_marked_and_invisible_and_blocks_nothing(tmp_path):
    table = parka.HudiTable.create(tmp_path, SCHEMA, record_key="id")
    code = """
def batches():
    for first in range(0, 1_000_000, 200_000):
        yield pa.record_batch([range(first, first + 200_000)] * 2, schema=t.schema)
    print(flush=True)
    sys.stdin.read()
t.append(pa.RecordBatchReader.from_batches(t.schema, batches()))"""
    with start_python(code, tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        writer.send_signal(signal.SIGKILL)
    (instant,) = table.timeline()
    (written,) = tmp_path.glob("*.parquet")
    assert instant.state == "inflight"
    assert (tmp_path / f".hoodie/.temp/{instant.requested_time}/{written.name}.marker.CREATE").exists()
    # A lock of the dead writer's would hold what its heartbeat does.
    (tmp_path / ".hoodie/lock").write_bytes((tmp_path / ".hoodie/.heartbeat" / instant.requested_time).read_bytes())
    table.upsert(row(5, 1))
    assert table.read_snapshot().to_arrow() == row(5, 1)


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_writers_in_several_processes_all_finish_and_lose_nothing(tmp_path, table_type):
    table = parka.HudiTable.create(tmp_path, SCHEMA, record_key="id", ordering_fields="n", table_type=table_type)
    code = "w = int(sys.argv[2])\nfor i in range(25): t.upsert(pa.table({'id': [i, 100 * w + i], 'n': [w, w]}))"
    writers = [start_python(code, tmp_path, number) for number in (1, 2, 3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    found = sorted((entry["id"], entry["n"]) for entry in table.read_snapshot().to_arrow().to_pylist())
    assert found == [(100 * w + i, w or 3) for w in range(4) for i in range(25)]
    assert [instant.state for instant in table.timeline(archived=True) if instant.operation == "UPSERT"] == [
        "completed"
    ] * 75


def write_beside(table, write, ours, theirs):
    def batches():
        yield from ours.to_batches()
        table.upsert(theirs)

    return getattr(table, write)(pa.RecordBatchReader.from_batches(ours.schema, batches()))


@pytest.mark.parametrize(("write", "rows"), [("upsert", 2), ("append", 300_000)])
def test_a_write_finishes_when_another_changes_the_schema_under_it(tmp_path, write, rows):
    table = parka.HudiTable.create(tmp_path, SCHEMA, record_key="id")
    ours = pa.table({"id": range(1, rows + 1), "n": range(rows), "ours": range(rows)})
    assert write_beside(table, write, ours, row(0).append_column("theirs", pa.array(["x"]))).num_inserts == rows
    assert table.read_snapshot(filter="id < 2").to_arrow().sort_by("id").to_pylist() == [
        {"id": 0, "n": 0, "theirs": "x", "ours": None},
        {"id": 1, "n": 0, "theirs": None, "ours": 0},
    ]


@pytest.mark.parametrize(("write", "rows"), [("upsert", 2), ("append", 300_000)])
def test_two_writers_cannot_give_a_new_column_two_types(tmp_path, write, rows):
    table = parka.HudiTable.create(tmp_path, SCHEMA, record_key="id")
    ours = pa.table({"id": range(1, rows + 1), "n": range(rows), "both": range(rows)})
    with pytest.raises(parka.SchemaMismatchError, match="'both'"):
        write_beside(table, write, ours, row(0).append_column("both", pa.array(["x"])))
    assert table.read_snapshot().to_arrow().num_rows == 1
