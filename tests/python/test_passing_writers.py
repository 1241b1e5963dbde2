"""Writers that add different keys pass each other, and two that add the same key end with one row."""

from concurrent.futures import ThreadPoolExecutor, wait

import pyarrow as pa
import pytest
import task_pools
from rowsets import values
from test_keys import SCHEMA, stored, trips
from upkeep import PER_PARTITION

import parka
from parka import tasks
from parka._sql import commits

NO_RETRIES = {"hoodie.write.num.retries.on.conflict.failures": 0}
SHORT_TIMELINE = {"hoodie.keep.min.commits": 2, "hoodie.keep.max.commits": 3}
INDEXES = {"default": {}, "simple": PER_PARTITION, "record": {"hoodie.index.type": "RECORD_INDEX"}}


@pytest.fixture(params=[(kind, index) for kind in ("cow", "mor") for index in INDEXES], ids="-".join)
def table(request, tmp_path):
    table_type, index = request.param
    parka.HudiTable.create(tmp_path, SCHEMA, "id", "ts", "city", table_type, options=INDEXES[index] | SHORT_TIMELINE)
    made = parka.HudiTable(tmp_path)
    made.append(trips((1, 1, "oslo", "old"), (2, 1, "lima", "old")))
    return made


def after(rival, rows):
    """An input that lets the rival run once the write has read the table."""

    def batches():
        yield from rows.to_batches()
        rival()

    return pa.RecordBatchReader.from_batches(rows.schema, batches())


def upsert_as_tasks(folder, rows, rival, options=None):
    """The rival runs once the write has requested its instant, and chosen its files."""
    inner, waiting = task_pools.in_process([rows]), [rival]

    def run(listed):
        if waiting and any(instant.completion_time is None for instant in parka.HudiTable(folder).timeline()):
            waiting.pop()()
        return inner.run(listed)

    commit = tasks.write_hudi(folder, rows.schema, 1, tasks.Executor(run, 2), "upsert", options=options)
    assert not waiting
    return commit


def upsert_from_a_stream(folder, rows, rival, options=None):
    return parka.HudiTable(folder, options).upsert(after(rival, rows))


WRITERS = pytest.mark.parametrize("upsert", [upsert_from_a_stream, upsert_as_tasks])


@WRITERS
def test_different_keys_pass(tmp_path, table, upsert):
    def rival():
        table.upsert(trips((3, 1, "oslo", "theirs"), (4, 1, "pune", "theirs")))

    upsert(tmp_path, trips((5, 1, "oslo", "ours"), (6, 1, "pune", "ours")), rival, NO_RETRIES)
    assert values(table.read_snapshot(), "id") == [1, 2, 3, 4, 5, 6]
    assert not table.verify()


@WRITERS
@pytest.mark.parametrize("later_commits", [0, 5])
def test_the_same_key_ends_as_one_row(tmp_path, table, upsert, later_commits):
    """The rival's commit is then clustered, and where it can be, archived."""

    def rival():
        table.upsert(trips((3, 1, "pune", "theirs")))
        for ts in range(later_commits):
            table.upsert(trips((10 + ts, 1, "pune", "theirs")))
        if later_commits:
            table.cluster("id")

    commit = upsert(tmp_path, trips((3, 2, "pune", "ours")), rival)
    assert (commit.num_inserts, commit.num_updates) == (0, 1)
    assert stored(table.read_snapshot(filter="id > 2 AND id < 4")) == [(3, 2, "pune", "ours")]


@WRITERS
def test_the_same_key_in_another_partition(tmp_path, table, upsert):
    upsert(tmp_path, trips((3, 2, "pune", "ours")), lambda: table.upsert(trips((3, 1, "rome", "theirs"))))
    is_table_wide = table._outline()["global_index"]
    assert values(table.read_snapshot(filter="id > 2"), "note") == (["ours"] if is_table_wide else ["ours", "theirs"])


@WRITERS
def test_a_delete_of_an_absent_key_meets_its_insert(tmp_path, table, upsert):
    upsert(
        tmp_path,
        trips((3, 2, "pune", None, True), (1, 2, "oslo", "ours")),
        lambda: table.upsert(trips((3, 1, "pune", "theirs"))),
    )
    assert values(table.read_snapshot(), "id") == [1, 2]


def test_many_keys_are_compared_too(tmp_path):
    """So many that the comparison leaves the lock."""

    def rows(first):
        keys = pa.array(range(first, 150_000, 2))
        return pa.table({"id": keys, "p": pa.repeat("a", len(keys))})

    table = parka.HudiTable.create(tmp_path, rows(0).schema, "id", partition_by="p")
    parka.HudiTable(tmp_path, NO_RETRIES).upsert(after(lambda: table.upsert(rows(1)), rows(0)))
    assert table.read_snapshot().to_arrow().num_rows == 150_000

    table.overwrite(rows(0).slice(0, 0))
    theirs = pa.table({"id": [500], "p": ["b"]})
    assert parka.HudiTable(tmp_path).upsert(after(lambda: table.upsert(theirs), rows(0))).num_moved == 1


def test_two_writers_do_not_both_start_a_bucket(tmp_path):
    table = parka.HudiTable.create(tmp_path, SCHEMA, "id", options={"hoodie.bucket.index.num.buckets": 1})
    upsert_from_a_stream(tmp_path, trips((1, 1, "a", "")), lambda: table.upsert(trips((2, 1, "a", ""))))
    assert (values(table.read_snapshot(), "id"), len(table.file_slices())) == ([1, 2], 1)


def test_archived_commits_are_no_conflict(tmp_path, table):
    def rival():
        for ts in range(2, 10):
            table.upsert(trips((2, ts, "lima", "theirs"), (10 + ts, 1, "lima", "theirs")))
        assert len(table.timeline()) < 8

    upsert_from_a_stream(tmp_path, trips((1, 2, "oslo", "ours"), (3, 1, "oslo", "ours")), rival, NO_RETRIES)
    assert values(table.read_snapshot(filter="note = 'ours'"), "id") == [1, 3]


def test_a_statement_that_keeps_losing_makes_others_wait(tmp_path, monkeypatch):
    table, rivals, write = parka.HudiTable.create(tmp_path, SCHEMA, "id"), [], commits.write
    table.append(trips((1, 0, "oslo", "")))

    def contested_write(*arguments):
        rivals.append(pool.submit(table.upsert, trips((10 + len(rivals), 0, "oslo", "theirs"))))
        wait(rivals, 60 if len(rivals) <= 3 else 0.3)
        return write(*arguments)

    monkeypatch.setattr(commits, "write", contested_write)
    with ThreadPoolExecutor(1) as pool:
        ours = parka.sql("UPDATE t SET ts = ts + 1", t=table).commit
    assert [rival.result().completion_time > ours.completion_time for rival in rivals] == [False, False, False, True]
    assert values(table.read_snapshot(), "ts") == [0, 1, 1, 1, 1]
    assert not list(tmp_path.glob(".hoodie/.heartbeat/*"))
