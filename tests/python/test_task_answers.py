"""Work that runs as tasks gives the answers of Spark and of the model, however it is cut, ordered and repeated."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import test_golden
import test_histories
from indexed_history import GlobalHistory
from metadata_tables import EVERY_INDEX, STATISTICS, listed
from random_history import History
from rowsets import FLAG, assert_same_rows, rows_of, values
from task_pools import SpreadTable, in_process, read, unowned_files, write
from test_golden import golden  # noqa: F401
from upkeep import BY_HAND, NO_PACKING, assert_sound, fares, make_table, rides

import parka
from parka import tasks
from support import soak_count

STEPS = soak_count(8, 20)


class Spreading:
    def reopen(self):
        limit, threads = self.rng.choice(["256KB", None]), self.rng.choice([1, 3])
        self.table = SpreadTable(self.folder, self.rng.random(), memory_limit=limit, threads=threads)

    def grow_schema(self):
        """Beside statistics, a decimal's new scale rewrites every file, which tasks refuse."""
        spread = self.table
        if "column_stats" in listed(self.folder):
            self.table = parka.HudiTable(self.folder)
        commit, self.table = super().grow_schema(), spread
        return commit


KINDS = {
    "plain": (History, 9, {}),
    "version 8": (History, 8, {}),
    "version 6": (History, 6, {}),
    "bucket": (History, 9, {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": 3}),
    "global": (GlobalHistory, 9, {}),
    "statistics": (History, 9, STATISTICS),
    "record index": (GlobalHistory, 9, EVERY_INDEX | {"hoodie.index.type": "RECORD_INDEX"}),
}


@pytest.mark.parametrize("number", range(soak_count(2, 6)))
@pytest.mark.parametrize("kind", KINDS)
def test_history(tmp_path, kind, number):
    base, version, options = KINDS[kind]
    seed = 9 * number + 2 * list(KINDS).index(kind)
    history = type("SpreadHistory", (Spreading, base), {})(tmp_path / "a table%41", seed, version, options)
    history.reopen()
    for _ in range(STEPS):
        test_histories.check_commit(history, history.step())
    for first, step in enumerate(history.steps):
        test_histories.check_time_travel(history, step)
        check = test_histories.check_range if first % 2 else test_histories.check_filter
        check(history, first, history.rng.randrange(first, STEPS))
    table, before = history.table, rows_of(history.table.read_snapshot())
    services = [lambda **how: table.compact(logs=True, **how), table.compact, table.cluster]
    if kind != "bucket":
        services.append(lambda **how: table.cluster(history.identity[0], **how))
    for service in services:
        service(executor=table.executor())
        assert_same_rows(table.read_snapshot(), before)
    assert_same_rows(table.read_optimized(), before)
    assert not unowned_files(history.folder)
    assert_sound(history.folder)  # Which also compares any metadata table with the files.
    assert ("column_stats" in listed(history.folder)) == (STATISTICS.items() <= options.items())


@pytest.mark.parametrize(("name", "case"), [case for case in test_golden.list_cases() if "expected" in case.values[1]])
def test_golden_case(golden, name, case):  # noqa: F811
    found = read(test_golden.by_method(parka.HudiTable(golden / name / "table", threads=1), case))
    wanted = pq.read_table(golden / name / case["expected"])
    if case["query"] == "cdc":
        assert_same_rows(test_golden.plain_changes(found), test_golden.plain_changes(wanted))
    else:
        assert_same_rows(found.select(wanted.column_names), wanted)


@pytest.mark.parametrize("name", ["cow_defaults", "cow_cdc_before", "mor_all_types", "mor_partial_updates", "v6_mor"])
def test_an_upsert_into_a_table_of_sparks_is_that_of_one_process(golden, tmp_path, name):  # noqa: F811
    ours, theirs = (shutil.copytree(golden / name / "table", tmp_path / copy) for copy in ("tasks", "alone"))
    tables = SpreadTable(ours), parka.HudiTable(theirs)
    rows = tables[1].read_snapshot().to_arrow()
    rows = rows.append_column(FLAG, [[number % 3 == 0 for number in range(rows.num_rows)]])
    found, wanted = (table.upsert(rows) for table in tables)
    assert (found.num_updates, found.num_deletes) == (wanted.num_updates, wanted.num_deletes)
    assert found.num_updates and found.num_deletes
    assert_same_rows(*(table.read_snapshot() for table in tables))
    assert_sound(ours)


def test_a_split_scan_is_even_and_pinned_and_needs_no_timeline(tmp_path):
    table = make_table(tmp_path / "table", updates=2, options=BY_HAND | NO_PACKING)
    for first in range(10, 120, 10):
        table.append(rides(range(first, first + 10), 1, f"city{first // 40}"))
    scan = table.read_snapshot(columns="id", filter="id != 5")
    assert [len(tasks.split(scan, count)) for count in (1, 4, 12, 1000)] == [1, 4, 12, 12]
    pieces = tasks.split(scan, 4)
    assert len(tasks.split(table.read_snapshot(filter="city = 'city2'"), 1000)) == 4
    table.delete("id < 50")
    (tmp_path / "table/.hoodie").rename(tmp_path / "elsewhere")
    found = [values(tasks.Worker().scan(task), "id") for task in pieces]
    assert sorted(map(len, found)) == [29, 30, 30, 30]
    assert {key for keys in found for key in keys} == set(range(120)) - {5}


def test_a_task_reports_a_damaged_block_of_an_old_table(golden, tmp_path):  # noqa: F811
    folder = shutil.copytree(golden / "v6_mor/table", tmp_path / "table")
    table = parka.HudiTable(folder)
    piece = next(piece for piece in table.file_slices() if piece.log_files)
    log = folder / piece.partition / piece.log_files[0]
    log.write_bytes(bytes(100) + log.read_bytes()[100:])
    with pytest.raises(parka.CorruptTableError, match="committed log block"):
        read(table.read_snapshot())


def test_a_change_of_type_that_rewrites_every_file_is_left_to_a_write_without_tasks(tmp_path):
    write(tmp_path, pa.table({"id": [1], "v": [[None]]}), record_key="id")
    wider = pa.table({"id": [2], "v": [[1.5]]})
    with pytest.raises(parka.UnsupportedError, match="first write a row of the new type"):
        write(tmp_path, wider)
    parka.write_hudi(tmp_path, wider)
    write(tmp_path, pa.table({"id": [3], "v": [[2.5]]}))
    assert parka.HudiTable(tmp_path).read_snapshot().to_arrow().sort_by("id")["v"].to_pylist() == [[None], [1.5], [2.5]]


def test_rows_without_a_key_get_keys_of_their_own(tmp_path):
    rows = pa.table({"n": range(3000)})
    write(tmp_path, rows, "append", 6, lambda parts: in_process(parts, 6, 2000))
    table = parka.HudiTable(tmp_path)
    assert len(table.file_slices()) > 3
    assert len(set(values(table.read_snapshot(meta=True), "_hoodie_record_key"))) == 3000
    assert write(tmp_path, rows.slice(0, 10), "overwrite").num_deletes == 3000


def test_one_large_partition_is_spread_at_every_step(tmp_path):
    rounds = []

    def counting(parts):
        inner = in_process(parts, 4, "16KB")
        return tasks.Executor(lambda given: rounds.append(len(given)) or inner.run(given), 4, "16KB")

    write(tmp_path, rides(range(10_000), 0), "append", 8, counting, record_key="id", options=BY_HAND)
    commit = write(tmp_path, rides(range(5000, 15_000), 1), "upsert", 8, counting)
    assert len(rounds) == 8 and min(rounds) >= 4
    assert (commit.num_inserts, commit.num_updates) == (5000, 5000)
    assert fares(parka.HudiTable(tmp_path)) == [(key, float(key >= 5000)) for key in range(15_000)]


def test_parts_of_very_different_sizes_meet_in_the_right_pieces(tmp_path):
    parts = [rides(range(3), 1), rides(range(5000), 2), rides([2], 3), rides(range(4000, 4200), 4)]
    commit = tasks.write_hudi(tmp_path, parts[0].schema, 4, in_process(parts, 2, "8KB"), record_key="id")
    assert (commit.num_inserts, commit.num_late) == (5000, 0)
    wanted = {row["id"]: row["fare"] for part in parts for row in part.to_pylist()}
    assert fares(parka.HudiTable(tmp_path)) == sorted(wanted.items())


def test_a_clustering_keeps_its_order_where_an_index_would_sort_by_key(tmp_path):
    rows = pa.table({"id": range(5000), "fare": range(5000, 0, -1)})
    write(tmp_path, rows, record_key="id", options=EVERY_INDEX)
    table = parka.HudiTable(tmp_path)
    assert table.cluster("fare", executor=in_process())
    (piece,) = table.file_slices()
    assert pq.read_table(tmp_path / piece.base_file)["fare"].to_pylist() == list(range(1, 5001))


def test_the_services_after_a_write_run_as_tasks_too(tmp_path):
    inline = {"hoodie.compact.inline": True, "hoodie.compact.inline.max.delta.commits": 2}
    table = make_table(tmp_path, options=BY_HAND)
    write(tmp_path, rides([1], 7), options=inline)
    (piece,) = table.file_slices()
    assert not piece.log_files and "_0-0-0_" not in piece.base_file
    assert fares(table)[1] == (1, 7.0)


def test_a_checkpoint_is_stored_carried_and_checked(tmp_path):
    source, sink = make_table(tmp_path / "source"), make_table(tmp_path / "sink")
    scan = source.read_incremental()
    write(tmp_path / "sink", read(scan), checkpoint={"source": scan.checkpoint})
    write(tmp_path / "sink", rides([3], 3))
    assert sink.compact(executor=in_process())
    assert sink.checkpoint("source") == scan.checkpoint
    with pytest.raises(parka.CommitConflictError):
        write(tmp_path / "sink", read(scan), checkpoint={"source": scan.checkpoint})
