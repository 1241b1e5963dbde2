"""Real processes on a real disk: writers that are killed, and writers that run out of room."""

import random
import resource
import signal
import subprocess
import sys
import time
from functools import partial

import endless_writer
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from endless_writer import SCHEMA, counters, entry
from upkeep import BUSY_SERVICES

import parka
from support import files_under, soak_count

both_types = pytest.mark.parametrize("table_type", ["cow", "mor"])


def start_writer(uri, writer, first):
    command = [sys.executable, "-W", "error", endless_writer.__file__, str(uri), str(writer), str(first)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def kill_rivals(uri, committed, rng):
    """Lets the writers race, kills each in turn, and gives the last commit that each acknowledged."""
    writers = [start_writer(uri, writer, n + 1) for writer, n in enumerate(committed)]
    try:
        outputs = [process.stdout.readline() for process in writers]
        for process in rng.sample(writers, len(writers)):
            time.sleep(rng.uniform(0, 0.08))
            process.kill()
    finally:
        for process in writers:
            process.kill()
            process.wait()
    for writer, process in enumerate(writers):
        with process.stdout:
            outputs[writer] += process.stdout.read()
        assert process.returncode == -signal.SIGKILL, "the writer failed before it was killed"
    return [int(output.split()[-1]) for output in outputs]


def whole_commits(rows, writer):
    """How many commits of the writer the rows hold, none of them in part."""
    own = [row for row in rows if row["writer"] == writer]
    last = max(row["n"] for row in own)
    expected = [*(entry(writer, n) for n in range(1, last + 1)), *counters(writer, last)]
    assert sorted(own, key=repr) == sorted(expected, key=repr)
    return last


@both_types
def test_killed_writers_lose_no_acknowledged_commit(tmp_path, table_type):
    table = parka.HudiTable.create(tmp_path, SCHEMA, "id", "n", "city", table_type=table_type, options=BUSY_SERVICES)
    rng = random.Random(table_type)
    committed = [0, 0]
    for _ in range(soak_count(4, 100) // len(committed)):
        acknowledged = kill_rivals(tmp_path, committed, rng)
        rows = table.read_snapshot().to_arrow().to_pylist()
        committed = [whole_commits(rows, writer) for writer in range(len(committed))]
        assert all(found - told in (0, 1) for found, told in zip(committed, acknowledged, strict=True))

    table.upsert(pa.Table.from_pylist(counters(0, committed[0]), SCHEMA))  # Which clears up, and changes no row.
    assert {instant.state for instant in table.timeline()} == {"completed"}
    assert not [path for path in files_under(tmp_path) if {".temp", ".heartbeat", "lock"} & set(path.parts)]
    assert sorted(table.read_snapshot().to_arrow().to_pylist(), key=repr) == sorted(rows, key=repr)


@both_types
@pytest.mark.parametrize("room_bytes", [0, 300, 20_000])
def test_a_full_disk_is_named_and_leaves_the_table_as_it_was(tmp_path, cli, table_type, room_bytes):
    """A limit on the size of files stands in for the disk. It stops the lock, or a data file early or late."""
    uri, source = tmp_path / "table", tmp_path / "rows.parquet"
    table = parka.HudiTable.create(uri, SCHEMA, "id", "n", "city", table_type=table_type)
    table.upsert(pa.Table.from_pylist([entry(0, 1)], SCHEMA))
    pq.write_table(pa.Table.from_pylist([entry(0, n) for n in range(1, 30_001)], SCHEMA), source)
    before = files_under(uri)

    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room_bytes, room_bytes))
    command = [cli.path, "upsert", uri, source]
    # Python ignores SIGXFSZ, and so does the command if it inherits that. Its write then fails as on a full disk.
    done = subprocess.run(command, preexec_fn=limit, restore_signals=False, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert f"cannot write {uri}/" in done.stderr
    assert "File too large" in done.stderr
    assert files_under(uri) == before
    assert table.read_snapshot().to_arrow().to_pylist() == [entry(0, 1)]

    cli("upsert", uri, source)
    assert table.read_snapshot().to_arrow().num_rows == 30_000
