"""Each table service keeps the rows, and deletes or moves just what it should."""

import json
import os
import re
from itertools import pairwise

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from rowsets import assert_same_rows

import parka
from support import edit_properties, files_under

SCHEMA = pa.schema({"id": pa.int64(), "ts": pa.int64(), "p": pa.string(), "v": pa.float64()})
BY_HAND = {"hoodie.compact.inline": "false", "hoodie.clean.automatic": "false", "hoodie.archive.automatic": "false"}
UNPACKED = {"hoodie.parquet.small.file.limit": 0}
SHORT_TIMELINE = {"hoodie.keep.min.commits": 2, "hoodie.keep.max.commits": 3}


class Trips:
    """A table beside the rows that each of its commits left."""

    def __init__(self, path, table_type, options, **more):
        layout = {"record_key": "id", "ordering_fields": "ts", "partition_by": "p", "table_type": table_type}
        parka.HudiTable.create(path, SCHEMA, **layout, options=options, **more)
        self.path, self.table, self.rows, self.history, self.step = path, parka.HudiTable(path), {}, [], 0

    def _note(self, commit):
        self.history.append((commit, dict(self.rows)))
        return commit

    def upsert(self, ids):
        self.step += 1
        rows = [{"id": i, "ts": self.step, "p": "ab"[i % 2], "v": i + self.step / 1024} for i in ids]
        self.rows |= {row["id"]: row for row in rows}
        return self._note(self.table.upsert(pa.Table.from_pylist(rows, SCHEMA)))

    def delete(self, ids):
        self.rows = {key: row for key, row in self.rows.items() if key not in ids}
        return self._note(self.table.delete_keys(list(ids)))

    def drop(self, partition):
        self.rows = {key: row for key, row in self.rows.items() if row["p"] != partition}
        return self._note(self.table.drop_partitions(partition))

    def go_back_to(self, index):
        self.history = self.history[: index + 1]
        self.rows = dict(self.history[-1][1])

    def check(self, first=0):
        """Now, as of each commit from `first` on, and the changes since that one."""
        table = parka.HudiTable(self.path)
        assert_same_rows(table.read_snapshot(), self.rows.values())
        for commit, rows in self.history[first:]:
            assert_same_rows(table.read_snapshot(commit), rows.values())
        start, old = self.history[first]
        changed = [row for key, row in self.rows.items() if old.get(key) != row]
        assert_same_rows(table.read_incremental(start), changed)
        replayed = dict(old)
        for change in table.read_cdc(start).to_arrow().to_pylist():
            key = (change["before"] or change["after"])["id"]
            assert replayed.pop(key, None) == change["before"]
            if change["after"]:
                replayed[key] = change["after"]
        assert replayed == self.rows

    def serve(self, service, *args, **options):
        """A dry run must change nothing, and foretell the real one."""
        before = files_under(self.path)
        planned = getattr(self.table, service)(*args, **options, dry_run=True)
        assert files_under(self.path) == before
        steps = getattr(self.table, service)(*args, **options)
        assert [(s.service, s.files, s.instants) for s in planned] == [(s.service, s.files, s.instants) for s in steps]
        return steps

    def operations(self):
        return [instant.operation or instant.action for instant in self.table.timeline(archived=True)]

    def data_files(self):
        return {path.name for path in self.path.glob("[ab]/*") if "partition_metadata" not in path.name}


@pytest.fixture(params=["cow", "mor"])
def kind(request):
    return request.param


def test_compaction_folds_the_logs_and_keeps_commit_times(tmp_path):
    trips = Trips(tmp_path, "mor", BY_HAND, cdc=True)
    trips.upsert(range(20))
    trips.upsert(range(0, 20, 3))
    trips.delete([3, 4])
    stamps = trips.table.read_snapshot(columns=["id", "_hoodie_commit_time"]).to_arrow()
    (step,) = trips.serve("compact")
    assert (step.file_groups, step.files) == (2, 6)
    assert_same_rows(trips.table.read_optimized(), trips.rows.values())
    assert_same_rows(trips.table.read_optimized(columns=["id", "_hoodie_commit_time"]), stamps)
    assert trips.table.compact() == []
    trips.upsert([3, 5])
    trips.check()


def test_writes_go_on_while_a_compaction_is_pending(tmp_path):
    trips = Trips(tmp_path, "mor", BY_HAND)
    trips.upsert(range(10))
    trips.upsert([1, 2])
    trips.delete([4])
    (planned,) = trips.table.compact(schedule_only=True)
    trips.upsert([1, 4, 11])
    trips.delete([3])
    trips.check()
    assert trips.table.compact()[0].instant == planned.instant
    trips.check()
    assert_same_rows(trips.table.read_optimized(), trips.rows.values())


def test_log_compaction_leaves_one_log_and_every_answer(tmp_path):
    trips = Trips(tmp_path, "mor", BY_HAND | SHORT_TIMELINE)
    trips.upsert(range(10))
    for _ in range(3):
        trips.upsert([0, 1, 2, 3])
        trips.delete([2, 3, 5])
        trips.upsert([0, 1, 3])
        trips.serve("compact", logs=True)
        assert [len(piece.log_files) for piece in trips.table.file_slices()] == [1, 1]
        trips.check()
        trips.table.archive()
    (tmp_path / ".hoodie/.aux/parka-view").unlink()
    trips.check()


def test_a_stream_of_small_commits_costs_a_bounded_multiple_of_its_size(tmp_path):
    trips = Trips(tmp_path, "mor", {})
    trips.upsert(range(0, 100_000, 2))
    most_logs = 0
    for step in range(300):
        trips.upsert(range(2 * step, 100_000, 5000))
        most_logs = max(most_logs, len(trips.table.file_slices()[0].log_files))
    written = dict.fromkeys(["UPSERT", "COMPACT", "LOG_COMPACT"], 0)
    for instant in trips.table.timeline(archived=True)[1:]:
        written[instant.operation] += instant.bytes
    assert 0 < written["COMPACT"] + written["LOG_COMPACT"] < 10 * written["UPSERT"]
    assert most_logs <= 32
    trips.check(first=-2)


@pytest.mark.parametrize(
    ("option", "value", "commits"), [("commits", 3, [3, 6]), ("records", 10, [4, 7]), ("seconds", 3600, [])]
)
def test_the_other_triggers(tmp_path, option, value, commits):
    trips = Trips(tmp_path, "mor", {f"hoodie.compact.inline.max.delta.{option}": value} | SHORT_TIMELINE)
    compacted = []
    for number in range(1, 9):
        trips.upsert(range(4))
        if trips.operations()[-1] == "COMPACT":
            compacted.append(number)
    assert compacted == commits


def test_clustering_merges_small_groups_and_changes_no_row(tmp_path, kind):
    trips = Trips(tmp_path, kind, BY_HAND | UNPACKED)
    for first in range(0, 40, 8):
        trips.upsert(range(first - 2, first + 8))
    assert len(trips.table.file_slices()) == 10
    trips.serve("cluster")
    assert len(trips.table.file_slices()) == 2
    trips.upsert([1, 2])
    trips.check()


@pytest.mark.parametrize("memory_limit", ["1GB", "8MB"])
def test_clustering_sorts_inside_the_memory_limit(tmp_path, memory_limit):
    rng = np.random.default_rng(5)
    count = 120_000
    labels = pa.array(rng.choice(["a", "ab", "b", ""], count, p=[0.1, 0.1, 0.7, 0.1]), mask=rng.random(count) < 0.1)
    rows = pa.table({"id": rng.permutation(count), "label": labels, "v": rng.integers(-3, 3, count) / 2})
    parka.write_hudi(tmp_path, rows, record_key="id")
    table = parka.HudiTable(tmp_path, memory_limit=memory_limit, threads=2)
    with pytest.raises(parka.BadInputError, match="'nope'"):
        table.cluster(sort_by="nope")
    table.cluster(sort_by=["label", "v"])
    (piece,) = table.file_slices()
    found = pq.read_table(tmp_path / piece.base_file, columns=rows.column_names)
    assert (
        found.select(["label", "v"])
        == duckdb.sql("select label, v from rows order by 1 nulls first, 2").to_arrow_table()
    )
    assert found.sort_by("id") == rows.sort_by("id")


def test_small_groups_are_clustered_by_themselves_unless_cleaning_is_off(tmp_path):
    for name, options, most in [("on", {}, 9), ("off", {"hoodie.clean.automatic": "false"}, 25)]:
        trips = Trips(tmp_path / name, "cow", options)
        for step in range(25):
            rows = pa.table({"id": [step], "ts": [1], "p": ["a"], "v": [1.0]})
            parka.HudiTable(trips.path, options=UNPACKED).upsert(rows)
            trips.table.maintain()
        assert most - 9 < len(trips.table.file_slices()) <= most
        assert trips.table.read_snapshot().to_arrow().num_rows == 25


def versions(trips, count):
    for _ in range(count):
        trips.upsert(range(4))
        trips.table.compact()


def test_cleaning_keeps_the_retained_commits_and_names_the_earliest(tmp_path, kind):
    trips = Trips(tmp_path, kind, BY_HAND, cdc=True)
    versions(trips, 6)
    before = trips.data_files()
    (step,) = trips.serve("clean", retain_commits=2)
    assert len(before - trips.data_files()) == step.files > 0
    trips.check(first=-2)
    with pytest.raises(parka.HistoryCleanedError) as caught:
        trips.table.read_snapshot(trips.history[1][0])
    earliest = re.search(r"usable instant is (\d+)", str(caught.value))[1]
    assert_same_rows(trips.table.read_snapshot(earliest), trips.history[-3][1].values())
    assert trips.table.clean(retain_commits=2) == []


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, 8),
        ({"hoodie.cleaner.commits.retained": 2}, 3),
        ({"hoodie.cleaner.commits.retained": 5} | SHORT_TIMELINE, 6),
        ({"hoodie.clean.fileversions.retained": 2}, 2),
        ({"hoodie.clean.hours.retained": 0}, 1),
        ({"hoodie.clean.commits.retained": 1, "hoodie.clean.automatic": "false"}, 8),
    ],
)
def test_the_stored_policy_runs_after_each_write(tmp_path, options, kept):
    trips = Trips(tmp_path, "cow", options)
    versions(trips, 8)
    assert len(trips.data_files()) == 2 * kept
    trips.check(first=-kept)


def test_a_table_with_no_stored_policy_is_cleaned_only_when_asked(tmp_path):
    trips = Trips(tmp_path, "cow", {"hoodie.clean.hours.retained": 0})
    edit_properties(tmp_path, lambda text: re.sub(r"parka.option.hoodie.clean.policy.*\n", "", text))
    versions(trips, 3)
    trips.table.maintain()
    assert len(trips.data_files()) == 6
    trips.table.clean()
    assert len(trips.data_files()) == 2


def test_the_archive_merges_its_levels_and_every_commit_stays_readable(tmp_path, kind):
    trips = Trips(tmp_path, kind, {"hoodie.clean.automatic": "false"} | SHORT_TIMELINE)
    for step in range(50):
        trips.upsert([step % 7, step])
        assert len(trips.table.timeline()) <= 3
    history = tmp_path / ".hoodie/timeline/history"
    manifest = json.loads((history / f"manifest_{(history / '_version_').read_text()}").read_text())["files"]
    assert {file["fileName"][-9] for file in manifest} == {"0", "1"}
    assert all((history / file["fileName"]).stat().st_size == file["fileLen"] for file in manifest)
    archived = pq.read_table([history / file["fileName"] for file in manifest])["instantTime"].to_pylist()
    assert archived == [instant.requested_time for instant in trips.table.timeline(archived=True) if instant.archived]
    assert len(list(history.glob("manifest_*"))) == 3
    trips.check()
    trips.check(first=-1)


@pytest.mark.parametrize(
    "damage", [lambda old: old[:-1], lambda old: old.replace(b"parquet", b"parquex"), lambda _: b""]
)
def test_the_cached_view_is_only_a_cache(tmp_path, damage):
    trips = Trips(tmp_path, "mor", SHORT_TIMELINE | UNPACKED)
    for step in range(8):
        trips.upsert([0, step])
    cache = tmp_path / ".hoodie/.aux/parka-view"
    cache.write_bytes(damage(cache.read_bytes()))
    trips.check()


def test_a_missing_file_of_an_archived_commit_is_an_error(tmp_path):
    trips = Trips(tmp_path, "cow", SHORT_TIMELINE)
    trips.upsert([1])
    for _ in range(5):
        trips.upsert([0])
    next(tmp_path.glob("b/*.parquet")).unlink()
    with pytest.raises(parka.CorruptTableError, match="is missing"):
        trips.table.read_snapshot()


def test_a_commit_that_replaces_buckets_stays_active_until_their_files_are_cleaned(tmp_path, kind):
    trips = Trips(tmp_path, kind, BY_HAND | SHORT_TIMELINE | {"hoodie.bucket.index.num.buckets": 2})
    versions(trips, 2)
    dropped = trips.drop("b")
    for _ in range(5):
        trips.upsert([0])
    trips.serve("archive")
    assert trips.table.timeline()[0].requested_time == dropped.requested_time
    trips.check()
    trips.table.clean(retain_commits=1)
    trips.serve("archive")
    assert dropped.requested_time not in [instant.requested_time for instant in trips.table.timeline()]
    trips.check(first=-1)


def test_a_savepoint_pins_base_files_and_logs(tmp_path, kind):
    trips = Trips(tmp_path, kind, BY_HAND | SHORT_TIMELINE)
    trips.upsert(range(4))
    saved = trips.upsert([1, 2])
    trips.serve("savepoint", saved)
    versions(trips, 4)
    trips.drop("a")
    versions(trips, 2)
    trips.table.clean(retain_commits=1)
    trips.table.archive()
    with pytest.raises(parka.HistoryCleanedError):
        trips.table.restore(trips.history[3][0])
    trips.serve("restore", saved)
    trips.go_back_to(1)
    trips.upsert([2, 9])
    trips.check(first=1)


@pytest.mark.parametrize("target", [0, 7, 20, 27, 28])
def test_restore_reaches_any_commit_archived_or_not(tmp_path, kind, target):
    trips = Trips(tmp_path, kind, SHORT_TIMELINE)
    files = []
    for step in range(30):
        trips.upsert([step % 5, step])
        files.append(trips.data_files())
    discarded = {commit.requested_time for commit, _ in trips.history[target + 1 :]}
    (step,) = trips.serve("restore", trips.history[target][0])
    assert discarded <= set(step.instants)
    assert trips.data_files() <= files[target]
    trips.go_back_to(target)
    trips.check()
    for step in range(6):
        trips.upsert([step, 100 + step])
    trips.check()
    times = [instant.requested_time for instant in trips.table.timeline(archived=True)]
    assert all(earlier < later for earlier, later in pairwise(times))
    assert not discarded & set(times)


def test_only_the_latest_commit_can_be_rolled_back(tmp_path, kind):
    trips = Trips(tmp_path, kind, BY_HAND)
    first = trips.upsert(range(4))
    files = trips.data_files()
    second = trips.upsert([1, 7])
    assert trips.table.rollback() == []
    with pytest.raises(parka.BadInputError, match="use restore"):
        trips.table.rollback(first)
    trips.serve("rollback", second)
    trips.go_back_to(0)
    assert trips.data_files() == files
    trips.check()


def test_another_engines_pending_write_goes_only_on_the_users_word_or_its_expired_heartbeat(tmp_path):
    trips = Trips(tmp_path, "cow", BY_HAND)
    trips.upsert([1])

    def unfinish():
        commit = trips.table.upsert(pa.table({"id": [1], "ts": [999], "p": ["b"], "v": [0.0]}))
        next(tmp_path.glob(f".hoodie/timeline/{commit.requested_time}_*")).unlink()
        return tmp_path / ".hoodie/.heartbeat" / commit.requested_time

    def pending():
        return sum(instant.state != "completed" for instant in trips.table.timeline())

    instant = unfinish().name
    (written,) = tmp_path.glob(f"b/*{instant}.parquet")
    (tmp_path / f".hoodie/.temp/{instant}/b").mkdir(parents=True)
    (tmp_path / f".hoodie/.temp/{instant}/b/{written.name}.marker.CREATE").touch()
    trips.table.maintain()
    assert pending() == 1
    trips.serve("rollback")
    heartbeat = unfinish()
    heartbeat.touch()
    trips.upsert([2])
    assert trips.table.rollback() == []
    assert pending() == 1
    os.utime(heartbeat, (0, heartbeat.stat().st_mtime - 121))
    trips.upsert([2])
    assert pending() == 0
    assert len(list(tmp_path.glob("b/*.parquet"))) == 1
    trips.check()


def test_a_commit_stands_when_the_service_after_it_fails(tmp_path):
    trips = Trips(tmp_path, "cow", SHORT_TIMELINE)
    versions(trips, 3)
    (tmp_path / ".hoodie/timeline/history").write_text("a file in the archive's place")
    with pytest.warns(Warning, match="succeeded, but a table service"):
        trips.upsert([1])
    assert_same_rows(trips.table.read_snapshot(), trips.rows.values())


def test_services_retire_the_files_of_a_partition_with_an_encoded_name(tmp_path):
    options = UNPACKED | {"hoodie.datasource.write.partitionpath.urlencode": "true"}
    for ids in ([1], [1], [2]):
        rows = pa.table({"id": ids, "p": ["a b/c%"]})
        parka.write_hudi(tmp_path, rows, record_key="id", partition_by="p", options=options)
    table = parka.HudiTable(tmp_path, options={"hoodie.clean.hours.retained": 0})
    table.cluster()
    table.clean()
    assert [path.name for path in (tmp_path / "a b%2Fc%25").glob("*.parquet")] == [table.file_slices()[0].base_file]
    assert sorted(table.read_snapshot().to_arrow()["id"].to_pylist()) == [1, 2]
