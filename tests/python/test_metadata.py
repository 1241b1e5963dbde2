"""The metadata table as parka alone keeps and uses it. Spark judges it in tests/spark."""

import random
import shutil
from pathlib import Path

import hudi
import pyarrow as pa
import pytest
from metadata_tables import (
    ALL_NAMES,
    BY_LISTING,
    CITIES,
    EVERY_INDEX,
    RECORD_INDEX,
    STATISTICS,
    listed,
    make_table,
    metadata_files,
    plant_unlisted_copy,
    properties,
    rides,
    stamps,
)
from upkeep import BY_HAND, NO_PACKING, SHORT_TIMELINE, leave_unfinished

import parka
from support import ROOT, add_properties, files_under, soak_count

COMMITS = "hoodie.metadata.compact.max.delta.commits"
TYPES = pytest.mark.parametrize("table_type", ["cow", "mor"])


def by_hudi_rs(folder):
    rows = pa.Table.from_batches(hudi.HudiTable(str(folder)).read(hudi.HudiReadOptions())).to_pylist()
    return sorted((row["id"], row["ts"]) for row in rows)


def problems(table):
    return [finding.message for finding in table.verify()]


def test_a_new_local_table_has_none(tmp_path):
    make_table(tmp_path, options={})
    assert not (tmp_path / ".hoodie/metadata").exists()


def test_queries_go_by_the_file_list(tmp_path):
    table = make_table(tmp_path, options={"hoodie.metadata.enable": True})
    assert listed(tmp_path) == ["files"]
    plant_unlisted_copy(tmp_path)
    assert stamps(table) == by_hudi_rs(tmp_path) == [(key, 0) for key in range(30)]
    assert "metadata table: gave the files" in table.read_snapshot().explain()
    assert len(stamps(parka.HudiTable(tmp_path, BY_LISTING))) == 40
    assert any("planted" in problem and "does not list it" in problem for problem in problems(table))


class RandomHistory:
    def __init__(self, folder, table_type, seed, version):
        self.random = random.Random(seed)
        self.folder = folder
        options = (
            EVERY_INDEX | SHORT_TIMELINE | self.random.choice([{}, NO_PACKING]) | {"hoodie.table.version": version}
        )
        self.table = make_table(folder, table_type, options, cdc=self.random.random() < 0.3)
        self.rows = dict.fromkeys(range(30), 0)
        self.past = []

    def keys(self):
        return self.random.sample(range(60), self.random.randint(1, 9))

    def upsert(self, ts):
        keys = self.keys()
        self.table.upsert(rides(keys, ts))
        self.rows |= dict.fromkeys(keys, ts)

    def delete(self, ts):
        keys = self.keys()
        self.table.delete_keys(rides(keys, ts).select(["id", "city"]))
        self.rows = {key: stamp for key, stamp in self.rows.items() if key not in keys}

    def overwrite(self, ts):
        keys, whole = self.keys(), self.random.random() < 0.2
        self.table.overwrite(rides(keys, ts), only_partitions=not whole)
        cities = range(3) if whole else {key % 3 for key in keys}
        self.rows = {key: stamp for key, stamp in self.rows.items() if key % 3 not in cities} | dict.fromkeys(keys, ts)

    def crash(self, ts):
        leave_unfinished(self.folder, parka.HudiTable(self.folder, BY_HAND | {COMMITS: 999}).upsert(rides([70], ts)))

    def service(self, _):
        table = self.table
        services = [table.compact, table.cluster, table.archive, table.maintain]
        self.random.choice([*services, lambda: table.compact(logs=True), lambda: table.clean(2)])()

    def restore(self, _):
        place = self.random.randrange(len(self.past))
        try:
            self.table.restore(self.past[place][0])
        except parka.HistoryCleanedError:
            return
        self.rows, self.past = dict(self.past[place][1]), self.past[:place]

    def step(self, ts):
        self.past.append((self.table.latest_commit(), dict(self.rows)))
        steps = [self.upsert, self.delete, self.overwrite, self.crash, self.service, self.restore]
        self.random.choices(steps, [8, 3, 1, 1, 3, 1])[0](ts)


@TYPES
@pytest.mark.parametrize("seed", range(soak_count(3, 20)))
def test_every_index_follows_a_random_history(tmp_path, table_type, seed):
    history = RandomHistory(tmp_path, table_type, seed, version=(9, 9, 6)[seed % 3])
    for ts in range(1, 50):
        history.step(ts)
        wanted, least = sorted(history.rows.items()), history.random.randrange(ts + 1)
        assert problems(history.table) == []
        assert stamps(history.table) == wanted
        assert stamps(history.table, filter=f"ts >= {least}") == [pair for pair in wanted if pair[1] >= least]
        assert "gave the files" in history.table.read_snapshot().explain()


def test_it_is_compacted_cleaned_and_archived(tmp_path):
    table = make_table(tmp_path)
    for ts in range(1, 90):
        table.upsert(rides([ts, ts + 100], ts))
    assert len(metadata_files(tmp_path, "files/*.hfile")) == 2
    assert len(metadata_files(tmp_path, "files/.files*")) <= 20
    assert len(metadata_files(tmp_path, ".hoodie/timeline/*.deltacommit")) <= 45
    assert metadata_files(tmp_path, ".hoodie/timeline/history/*.parquet")
    assert len(table.timeline()) <= 31
    assert problems(table) == []
    assert by_hudi_rs(tmp_path) == stamps(table) == stamps(parka.HudiTable(tmp_path, BY_LISTING))


def test_commits_are_archived_only_once_the_metadata_table_has_folded_them(tmp_path):
    table = make_table(tmp_path, options=EVERY_INDEX | SHORT_TIMELINE | {COMMITS: 100})
    for ts in range(1, 9):
        table.upsert(rides([1], ts))
    assert len(table.timeline()) == 9
    assert [step.service for step in table.archive(dry_run=True)] == ["compact_metadata", "archive"]
    assert [step.service for step in table.archive()] == ["compact_metadata", "archive"]
    assert len(table.timeline()) == 3


@TYPES
def test_statistics_spare_a_query_the_files_that_they_rule_out(tmp_path, table_type):
    table = make_table(tmp_path, table_type, STATISTICS | NO_PACKING)
    table.append(rides([31], 5))
    table.upsert(rides([2], 7))
    explained = table.read_snapshot(filter="ts >= 5").explain()
    assert "partitions: 2 read, 1 skipped" in explained
    assert "2 file slices skipped" in explained
    (lima,) = (tmp_path / "lima").glob("*.parquet")
    lima.write_bytes(b"never opened")
    assert stamps(table, filter="ts >= 5") == [(2, 7), (31, 5)]
    assert stamps(table, filter="rider = 'r007'") == [(2, 7)]
    with pytest.raises(parka.CorruptTableError):
        stamps(parka.HudiTable(tmp_path, {"hoodie.enable.data.skipping": False}), filter="ts >= 5")


def test_statistics_follow_new_and_widened_columns(tmp_path):
    def rows(keys, kind, **more):
        columns = {"id": keys, "n": pa.array(keys, kind), "city": ["oslo"] * len(keys)}
        return pa.table(columns | more)

    table = parka.HudiTable.create(
        tmp_path, rows([1], pa.int32()).schema, "id", None, "city", options=STATISTICS | NO_PACKING | {COMMITS: 2}
    )
    table.append(rows([1, 2], pa.int32()))
    table.append(rows([2**40], pa.int64(), note=["x"]))
    table.append(rows([5], pa.float64()).set_column(1, "n", pa.array([5], pa.int64())).append_column("note", [["y"]]))
    for where, wanted in {"n < 2": [1], "n > 9": [2**40], "note = 'y'": [5], "note IS NULL": [1, 2]}.items():
        assert sorted(table.read_snapshot(filter=where).to_arrow()["id"].to_pylist()) == wanted


def write_without_telling(folder, rows):
    """As a writer would that knows nothing of the metadata table."""
    before = properties(folder).read_text()
    add_properties(folder, "hoodie.table.metadata.partitions=")
    parka.HudiTable(folder, BY_LISTING).upsert(rows)
    properties(folder).write_text(before)


@pytest.mark.parametrize("commits", [1, 12], ids=["active", "archived"])
def test_a_metadata_table_that_missed_commits_is_not_used_and_then_built_again(tmp_path, commits):
    table = make_table(tmp_path, options=EVERY_INDEX | SHORT_TIMELINE | NO_PACKING)
    for ts in range(1, commits + 1):
        write_without_telling(tmp_path, rides([100 + ts], ts))
    wanted = [(key, 0) for key in range(30)] + [(100 + ts, ts) for ts in range(1, commits + 1)]
    assert stamps(table) == wanted
    assert stamps(table, filter="ts = 1") == stamps(table, filter="id = 101") == [(101, 1)]
    assert any("lacks this commit" in problem for problem in problems(table))
    table.upsert(rides([101], 1))
    assert problems(table) == []
    assert "gave the files" in table.read_snapshot().explain()
    assert stamps(table) == by_hudi_rs(tmp_path) == wanted


def test_a_deleted_metadata_folder_is_built_again(tmp_path):
    table = make_table(tmp_path)
    shutil.rmtree(tmp_path / ".hoodie/metadata")
    assert len(stamps(table)) == 30
    assert [finding.kind for finding in table.verify()] == ["metadata_differs"]
    table.upsert(rides([40], 1))
    assert problems(table) == []
    assert len(by_hudi_rs(tmp_path)) == 31


@pytest.mark.parametrize("index", ALL_NAMES)
@pytest.mark.parametrize("pattern", [".*.log.*", "*.hfile"])
def test_damage_changes_no_answer_and_a_build_repairs_it(tmp_path, index, pattern):
    table = make_table(tmp_path)
    for file in metadata_files(tmp_path, f"{index}/{pattern}"):
        file.write_bytes(file.read_bytes()[:-40])
    assert stamps(table, filter="id = 4 AND ts = 0") == [(4, 0)]
    (finding,) = table.verify()
    assert (finding.kind, index in finding.message) == ("metadata_differs", True)
    table.build_index()
    table.upsert(rides([4, 40], 1))
    assert problems(table) == []


def test_verify_finds_a_file_that_is_listed_and_gone_and_keys_that_differ(tmp_path):
    table = make_table(tmp_path)
    first = next((tmp_path / "oslo").glob("*.parquet"))
    commit = table.upsert(rides([1, 100], 1))
    first.unlink()
    (log,) = metadata_files(tmp_path, f"record_index/.*{commit.requested_time}*")
    log.unlink()
    assert [log.name in problem for problem in problems(table)] == [True]
    (naming_the_log,) = metadata_files(tmp_path, f".hoodie/timeline/{commit.requested_time}_*")
    naming_the_log.write_text("{}")
    gone, keys = sorted(problems(parka.HudiTable(tmp_path)), key=lambda problem: "record index" in problem)
    assert first.name in gone
    assert "lacks keys" in keys


@pytest.mark.parametrize("name", ["vector_index", "secondary_index_", "secondary_index_a/b"])
def test_an_index_that_parka_cannot_keep_is_refused_until_it_is_dropped(tmp_path, cli, name):
    table = make_table(tmp_path)
    add_properties(tmp_path, "hoodie.table.metadata.partitions=" + ",".join([*ALL_NAMES, name]))
    before = files_under(tmp_path)
    for change in (lambda: table.upsert(rides([1], 1)), table.cluster, table.build_index):
        with pytest.raises(parka.UnsupportedError, match=f"parka index drop TABLE {name}"):
            change()
    assert files_under(tmp_path) == before
    assert len(stamps(table)) == 30
    assert cli("index", "drop", tmp_path, name).stderr == f"Dropped indexes: {name}\n"
    table.upsert(rides([1], 1))
    assert (listed(tmp_path), problems(table)) == (ALL_NAMES, [])


@TYPES
@pytest.mark.parametrize("partition_by", ["city", None])
def test_indexes_are_added_to_a_table_and_dropped(tmp_path, table_type, partition_by):
    table = make_table(tmp_path, table_type, {}, partition_by=partition_by)
    table.upsert(rides([1, 50], 1))
    table.delete_keys(rides([2], 0).select(["id", "city"]))
    wanted, defaults = stamps(table), ALL_NAMES[: 3 if partition_by else 2]
    assert [step.indexes for step in table.build_index(dry_run=True)] == [defaults]
    assert listed(tmp_path) == []
    table.build_index()
    assert listed(tmp_path) == defaults
    table.build_index("record_index")
    assert (listed(tmp_path), problems(table)) == ([*defaults, "record_index"], [])
    assert stamps(table) == by_hudi_rs(tmp_path) == wanted
    assert [step.indexes for step in table.drop_index("column_stats")] == [defaults[1:]]
    assert not metadata_files(tmp_path, "*_stats")
    table.upsert(rides([60], 2))
    assert (listed(tmp_path), problems(table)) == (["files", "record_index"], [])
    table.drop_index()
    assert (listed(tmp_path), table.drop_index()) == ([], [])
    assert not (tmp_path / ".hoodie/metadata").exists()


def test_a_dropped_index_stays_dropped_though_the_table_was_made_with_it(tmp_path):
    table = make_table(tmp_path)
    table.drop_index("record_index")
    parka.HudiTable(tmp_path).upsert(rides([1], 1))
    assert listed(tmp_path) == ALL_NAMES[:3]


def test_wrong_names_are_refused(tmp_path, cli):
    table = make_table(tmp_path, options={}, partition_by=None)
    with pytest.raises(parka.UnsupportedError, match="not 'by_rider'; `parka index create`"):
        table.build_index("by_rider")
    with pytest.raises(parka.BadInputError, match="needs a partitioned table"):
        table.build_index("partition_stats")
    with pytest.raises(parka.BadInputError, match="no index 'file'"):
        table.drop_index("file")
    for nothing in ("", [], [""], iter([])):
        with pytest.raises(parka.BadInputError, match="names is empty"):
            table.drop_index(nothing)
    assert "build|drop" in cli("index", "make", tmp_path, status=2).stderr
    assert "empty" in cli("index", "drop", tmp_path, "", status=1).stderr


def test_indexes_do_not_change_beside_a_write(tmp_path):
    table = make_table(tmp_path)
    (tmp_path / ".hoodie/timeline/20200101000000000.commit.requested").touch()
    for change in (table.build_index, table.drop_index):
        with pytest.raises(parka.CommitConflictError, match="20200101000000000 is under way"):
            change()
    assert listed(tmp_path) == ALL_NAMES


def test_a_record_index_needs_keys_that_are_unique_across_partitions(tmp_path):
    table = make_table(tmp_path, options=STATISTICS | {"hoodie.index.type": "SIMPLE"})
    table.upsert(rides([1], 1).set_column(3, "city", [[CITIES[0]]]))
    with pytest.raises(parka.BadInputError, match="'1' is in two file groups"):
        table.build_index("record_index")
    assert (listed(tmp_path), problems(table)) == (ALL_NAMES[:3], [])


def test_a_failed_first_write_leaves_no_metadata_table(tmp_path):
    rows = pa.table({"id": ["k" * 40000]})
    with pytest.raises(parka.BadInputError, match="40000 bytes"):
        parka.write_hudi(tmp_path / "t", rows, record_key="id", options=RECORD_INDEX)
    assert not (tmp_path / "t").exists()


def test_keys_beyond_the_memory_limit_wait_in_a_scratch_file(tmp_path):
    rows = pa.table({"id": [f"{n * 7919 % 100003:036}" for n in range(100003)]})
    parka.HudiTable.create(tmp_path, rows.schema, "id", options=RECORD_INDEX)
    table = parka.HudiTable(tmp_path, memory_limit="16MB")
    table.append(rows)
    table.delete_keys(rows.slice(0, 500))
    table.archive()
    assert problems(table) == []


def test_a_slow_append_keeps_a_key_that_a_later_commit_added_and_deleted(tmp_path):
    other = make_table(tmp_path, options=RECORD_INDEX)
    timeline = tmp_path / ".hoodie/timeline"

    def batches():
        for first in range(99, 10**7, 6000):
            yield from rides(range(first, first + 6000, 3), 1).to_batches()
            if len(list(timeline.glob("*.inflight"))) > 1:
                break
        other.upsert(rides([99], 1))
        other.delete_keys(rides([99], 1).select(["id", "city"]))

    slow = parka.HudiTable(tmp_path, memory_limit="4MB")
    commit = slow.append(pa.RecordBatchReader.from_batches(rides([], 0).schema, batches()))
    assert commit.requested_time < max(each.requested_time for each in other.timeline())
    assert (stamps(other, filter="id = 99"), problems(other)) == ([(99, 1)], [])


def test_parka_takes_over_a_table_that_spark_made_with_its_defaults(tmp_path):
    shutil.unpack_archive(ROOT / "tests/golden/cow_defaults.tar.gz", tmp_path)
    folder = Path(tmp_path, "table")
    table = parka.HudiTable(folder)
    rows = table.read_snapshot().to_arrow()
    newest = max(rows["ts"].to_pylist())
    assert "file slices skipped" in table.read_snapshot(filter=f"ts > {newest}").explain()
    assert "base files: 0 read" in table.read_snapshot(filter=f"ts > {newest}").explain()
    for ts in range(newest + 1, newest + 13):
        table.upsert(rows.slice(0, 1).set_column(1, "ts", pa.array([ts], rows["ts"].type)))
    assert len(metadata_files(folder, "files/*.hfile")) == 2
    assert problems(table) == []
    assert stamps(table, filter=f"ts > {newest}") == [(rows["id"][0].as_py(), newest + 12)]
    assert by_hudi_rs(folder) == stamps(table)
