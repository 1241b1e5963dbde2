"""History has one order, that of completion, whether a commit is active, archived or cached."""

import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from task_pools import rows_for
from upkeep import BY_HAND, SHORT_TIMELINE

import parka
from parka import tasks
from support import edit_properties

VERSIONS = [6, 8, 9]


def row(key, value, kind=None):
    """Each key has a partition of its own, so that writers of different keys never meet."""
    return pa.table({"id": [key], "p": [f"p{key}"], "v": pa.array([value], kind or pa.int32())})


def values(table, *time, **query):
    return {each["id"]: each["v"] for each in table.read_snapshot(*time, **query).to_arrow().to_pylist()}


def make(folder, table_type="mor", version=9, **options):
    options = BY_HAND | SHORT_TIMELINE | {"hoodie.table.version": version} | options
    table = parka.HudiTable.create(folder, row(0, 0).schema, "id", None, "p", table_type, options=options)
    table.upsert(pa.concat_tables([row(key, 0) for key in (1, 2, 3)]))
    return table


def write_slowly(folder, rows, meanwhile):
    """Calls `meanwhile` while the write is inflight. Gives the write's commit and what that call gave."""
    table, worker, results = parka.HudiTable(folder), tasks.Worker(threads=1), []

    def run(listed):
        if not results and any(instant.state == "inflight" for instant in table.timeline()):
            results.append(meanwhile())
        return [worker.run(task, rows_for(task, [rows])) for task in listed]

    slow = tasks.write_hudi(folder, rows.schema, 1, tasks.Executor(run, workers=1))
    return slow, *results


def overlap(table, folder):
    """Key 1's write begins first and completes last."""
    slow, fast = write_slowly(folder, row(1, 10), lambda: table.upsert(row(2, 20)))
    assert slow.requested_time < fast.requested_time
    assert slow.completion_time > fast.completion_time
    return slow, fast


def churn(table, commits):
    for value in range(commits):
        table.upsert(row(3, 100 + value))


def delete_caches(folder):
    shutil.rmtree(Path(folder, ".hoodie/.aux"))


def is_archived(table, commit):
    return commit.requested_time not in {each.requested_time for each in table.timeline() if each.operation}


@pytest.fixture(params=["cow", "mor"])
def table_type(request):
    return request.param


@pytest.mark.parametrize("version", VERSIONS)
def test_a_commit_means_the_table_as_it_stood_when_it_completed(tmp_path, table_type, version):
    table = make(tmp_path, table_type, version)
    slow, fast = overlap(table, tmp_path)
    assert table.latest_commit().requested_time == slow.requested_time
    assert values(table, slow) == values(table, table.latest_commit()) == {1: 10, 2: 20, 3: 0}
    assert values(table, fast) == {1: 0, 2: 20, 3: 0}
    assert table.file_slices(slow) == table.file_slices() != table.file_slices(fast)
    assert table.read({"as.of.instant": fast}).to_arrow().sort_by("id")["v"].to_pylist() == [0, 20, 0]
    assert table.read_incremental(fast).to_arrow()["id"].to_pylist() == [1]
    assert table.read_cdc(slow).to_arrow().num_rows == 0
    # A bare instant is Hudi's cut, by requested time.
    assert values(table, slow.requested_time) == {1: 10, 2: 0, 3: 0}


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("as_time", [lambda commit: commit, lambda commit: commit.requested_time])
def test_a_restore_discards_just_what_completed_later(tmp_path, table_type, version, as_time):
    table = make(tmp_path, table_type, version)
    slow, fast = overlap(table, tmp_path)
    mistake = table.delete("id = 3")
    assert table.restore(as_time(slow))[0].instants == [mistake.requested_time]
    assert values(table) == {1: 10, 2: 20, 3: 0}
    assert table.restore(as_time(fast))[0].instants == [slow.requested_time]
    assert values(table) == {1: 0, 2: 20, 3: 0}
    assert table.verify() == []


@pytest.mark.parametrize("metadata", [False, True])
@pytest.mark.parametrize("target", ["slow", "fast"])
@pytest.mark.parametrize("later_commits", [2, 8])
def test_a_restore_reaches_overlapping_commits_in_the_archive(tmp_path, table_type, target, later_commits, metadata):
    table = make(tmp_path, table_type, **{"hoodie.metadata.enable": metadata})
    churn(table, 3)
    slow, fast = overlap(table, tmp_path)
    churn(table, later_commits)
    table.archive()
    assert is_archived(table, slow)
    assert is_archived(table, fast) == (later_commits > 2)

    table.restore(slow if target == "slow" else fast)
    expected = {1: 10 if target == "slow" else 0, 2: 20, 3: 102}
    assert values(table) == values(parka.HudiTable(tmp_path)) == expected
    churn(table, 8)
    table.archive()
    assert values(table) == expected | {3: 107}
    assert (slow.requested_time in {each.requested_time for each in table.timeline(True)}) == (target == "slow")
    assert table.verify() == []


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("target", ["slow", "fast"])
def test_a_savepoint_keeps_the_table_as_it_stood(tmp_path, table_type, version, target):
    table = make(tmp_path, table_type, version)
    saved = dict(zip(["slow", "fast"], overlap(table, tmp_path), strict=True))[target]
    expected = values(table, saved)
    table.savepoint(saved)
    for value in (31, 32, 33):
        table.upsert(pa.concat_tables([row(key, value) for key in (1, 2, 3)]))
        table.compact()
    assert table.clean(retain_commits=1)
    table.restore()
    assert values(table) == expected


@pytest.mark.parametrize("archived", [False, True])
def test_a_discarded_commit_is_an_error_wherever_it_is_given(tmp_path, archived):
    table = make(tmp_path)
    kept, gone = table.latest_commit(), table.upsert(row(1, 1))
    checkpoint = table.read_snapshot().checkpoint
    table.restore(kept)
    churn(table, 8)
    if archived:
        table.archive()
    uses = [table.read_snapshot, table.read_optimized, table.read_incremental, table.read_cdc, table.file_slices]
    uses += [table.savepoint, table.restore, lambda time: table.hold("reader", time)]
    uses += [lambda time: table.read_incremental(kept, time), lambda time: table.lookup(1, time)]
    for use in uses:
        with pytest.raises(parka.HistoryCleanedError, match=f"{gone.requested_time}: a restore or rollback discarded"):
            use(gone)
    with pytest.raises(parka.HistoryCleanedError, match="restored or replaced"):
        table.read_snapshot(checkpoint)
    assert values(table) == {1: 0, 2: 0, 3: 107}


def test_any_entry_of_the_timeline_is_a_time(tmp_path):
    table = make(tmp_path, "cow")
    churn(table, 3)
    table.clean(retain_commits=1)
    saved = table.latest_commit()
    table.upsert(row(1, 1))
    table.savepoint(saved)
    entries = {each.action: each for each in table.timeline()}
    assert values(table, entries["savepoint"]) == values(table, entries["clean"]) == {1: 0, 2: 0, 3: 102}


def test_a_checkpoint_notices_a_restore_that_discards_only_a_slow_commit(tmp_path):
    table = make(tmp_path)
    _, fast = overlap(table, tmp_path)
    checkpoint = table.read_incremental().checkpoint
    table.restore(fast)
    with pytest.raises(parka.HistoryCleanedError, match="restored or replaced"):
        table.read_incremental(checkpoint)


def test_a_restore_spares_a_later_savepoint_until_it_is_dropped(tmp_path):
    table = make(tmp_path)
    slow, fast = overlap(table, tmp_path)
    table.savepoint(slow)
    for dry_run in (True, False):
        with pytest.raises(parka.BadInputError, match=f"{slow.requested_time} has a savepoint"):
            table.restore(fast, dry_run=dry_run)
    assert values(table) == {1: 10, 2: 20, 3: 0}
    table.savepoint(slow, drop=True)
    table.restore(fast)
    assert values(table) == {1: 0, 2: 20, 3: 0}


def test_the_last_commit_to_complete_can_be_rolled_back(tmp_path, table_type):
    table = make(tmp_path, table_type)
    slow, fast = overlap(table, tmp_path)
    with pytest.raises(parka.BadInputError, match="rests on"):
        table.rollback(fast)
    table.rollback(slow)
    assert values(table) == {1: 0, 2: 20, 3: 0}


@pytest.mark.parametrize("logs", [True, False])
@pytest.mark.parametrize("metadata", [False, True])
@pytest.mark.parametrize("later_commits", [2, 8])
def test_an_archived_write_still_follows_the_compaction_that_ran_beside_it(tmp_path, logs, metadata, later_commits):
    table = make(tmp_path, **{"hoodie.metadata.enable": metadata})
    for value in (1, 2, 3):
        table.upsert(row(1, value))
    slow, steps = write_slowly(tmp_path, row(1, 99), lambda: table.compact(logs=logs))
    assert steps
    churn(table, later_commits)
    slices = table.file_slices()
    table.archive()
    assert is_archived(table, slow)

    delete_caches(tmp_path)
    assert table.file_slices() == slices
    assert values(table)[1] == 99
    table.compact()
    assert values(table)[1] == 99


def test_the_cleaner_keeps_what_a_hold_needs_of_an_archived_slow_commit(tmp_path):
    table = make(tmp_path, "cow")
    churn(table, 3)
    slow, fast = overlap(table, tmp_path)
    table.hold("reader", fast)
    churn(table, 8)
    table.archive()
    assert is_archived(table, slow)
    assert table.clean(retain_commits=1)
    assert values(table, fast) == {1: 0, 2: 20, 3: 102}


def test_a_slow_change_of_schema_outlasts_archival(tmp_path):
    table = make(tmp_path)
    churn(table, 4)
    table.compact(schedule_only=True)
    wide = table.upsert(row(1, 2**40, pa.int64()))
    table.compact()
    for _ in range(4):
        table.cluster(sort_by="v")
        table.clean(retain_commits=1)
        table.archive()
    assert values(table)[1] == values(table, table.latest_commit())[1] == 2**40
    assert not is_archived(table, wide)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_compaction_writes_in_the_schema_of_its_plan(tmp_path, version):
    table = make(tmp_path, version=version)
    table.upsert(row(1, 1))
    (plan,) = table.compact(schedule_only=True)
    good = table.upsert(row(1, 2))
    table.upsert(row(2, 2**40, pa.int64()))
    table.compact()

    (base,) = Path(tmp_path, "p1").glob(f"*_{plan.instant}.parquet")
    assert parka.read_files(base).schema.field("v").type == pa.int32()
    assert values(table, good) == values(table, good.requested_time) == {1: 2, 2: 0, 3: 0}
    table.restore(good)
    table.upsert(row(3, 3))
    table.compact()
    assert values(table) == {1: 2, 2: 0, 3: 3}
    assert table.verify() == []


@pytest.mark.parametrize("version", VERSIONS)
def test_a_metadata_table_that_is_built_beside_a_pending_compaction_stays_exact(tmp_path, version):
    table = make(tmp_path, version=version)
    table.upsert(row(1, 1))
    table.compact(schedule_only=True)
    table.upsert(row(1, 2))
    table.build_index()
    table.upsert(row(2, 3))
    table.compact()
    assert table.verify() == []
    assert "metadata table" in table.read_snapshot().explain()
    assert values(table) == {1: 2, 2: 3, 3: 0}


@pytest.mark.parametrize("cdc", [False, True])
def test_changes_replay_by_key_when_rows_swap_their_partitions(tmp_path, table_type, cdc):
    def rows(*places):
        return pa.table({"id": range(len(places)), "p": places})

    table = parka.HudiTable.create(tmp_path, rows("a").schema, "id", None, "p", table_type, cdc=cdc)
    start = table.upsert(rows("a", "b", "c", "c"))
    table.upsert(rows("b", "a", "a", "c"))
    changes = table.read_cdc(start).to_arrow().to_pylist()
    assert [change["op"] for change in changes if change["op"] != "u"] == ["d"] * 3 + ["i"] * 3
    replayed = dict(enumerate("abcc"))
    for change in changes:
        key = (change["before"] or change["after"])["id"]
        assert replayed.pop(key, None) == (change["before"] and change["before"]["p"])
        replayed.update({key: change["after"]["p"]} if change["after"] else {})
    assert replayed == dict(enumerate("baac"))


def test_files_that_a_paused_writer_adds_after_its_rollback_never_count(tmp_path, table_type):
    table = make(tmp_path / "t", table_type)
    paused = table.upsert(row(4, 4))
    (file,) = Path(tmp_path, "t/p4").glob("*.parquet")
    shutil.copytree(file.parent, tmp_path / "late")
    table.rollback(paused)
    shutil.copytree(tmp_path / "late", file.parent, dirs_exist_ok=True)
    churn(table, 8)
    table.archive()
    assert not file.exists()

    file.touch()  # As far as a writer gets that wakes only now.
    delete_caches(tmp_path / "t")
    assert values(table) == {1: 0, 2: 0, 3: 107}


def archived_table(folder, table_type):
    table = make(folder, table_type)
    shutil.copytree(folder / "p1", folder / "p1_backup")
    table.delete_keys([1])
    churn(table, 8)
    table.archive()
    return table


def test_a_copy_of_a_partitions_folder_gives_no_rows_with_or_without_the_cache(tmp_path, table_type):
    table = archived_table(tmp_path, table_type)
    backup = set(Path(tmp_path, "p1_backup").iterdir())
    Path(tmp_path, "p2/.hoodie_partition_metadata").unlink()
    delete_caches(tmp_path)
    assert values(table) == {2: 0, 3: 107}

    table.upsert(row(2, 2))
    assert Path(tmp_path, ".hoodie/.aux/parka-view").exists()
    table.compact()
    table.clean(retain_commits=1)
    table.build_index()
    assert values(table) == {2: 2, 3: 107}
    assert set(Path(tmp_path, "p1_backup").iterdir()) == backup


def test_a_lost_file_of_an_archived_commit_is_an_error_with_or_without_the_cache(tmp_path, table_type):
    table = archived_table(tmp_path, table_type)
    next(Path(tmp_path, "p2").glob("*.parquet")).unlink()
    for _ in range(2):
        with pytest.raises(parka.CorruptTableError, match="is missing"):
            values(table)
        shutil.rmtree(tmp_path / ".hoodie/.aux", ignore_errors=True)


def test_a_cache_that_is_behind_is_brought_forward(tmp_path, table_type):
    table = archived_table(tmp_path, table_type)
    cache = Path(tmp_path, ".hoodie/.aux/parka-view")
    older = cache.read_bytes()
    table.drop_partitions(["p2"])
    churn(table, 8)
    table.clean(retain_commits=1)
    table.archive()
    cache.write_bytes(older)  # As after Spark's archival.
    assert values(table) == {3: 107}
    table.maintain()
    assert cache.read_bytes() != older


def test_a_table_whose_archive_was_deleted_is_listed(tmp_path, table_type):
    table = make(tmp_path, table_type)
    for _ in range(2):
        churn(table, 8)
        table.archive()
        shutil.rmtree(tmp_path / ".hoodie/timeline/history")
        delete_caches(tmp_path)
        assert values(table) == {1: 0, 2: 0, 3: 107}


def upgrade(folder, completions):
    """As Spark's does, it gives each commit a completion time."""
    meta = Path(folder, ".hoodie")
    (meta / "timeline").mkdir()
    for commit, completion in completions.items():
        (meta / f"{commit}.commit").rename(meta / f"timeline/{commit}_{completion}.commit")
    settings = "hoodie.timeline.path=timeline\nhoodie.timeline.layout.version=2\nhoodie.table.version=8\n"
    edit_properties(folder, lambda text: text + settings)
    (meta / "parka.properties").unlink()


@pytest.mark.parametrize("keeps_order", [True, False])
def test_a_commit_or_checkpoint_of_version_6_outlasts_an_upgrade(tmp_path, keeps_order):
    table = make(tmp_path, "cow", version=6)
    commit = table.upsert(row(1, 1))
    checkpoint = table.read_snapshot().checkpoint
    table.upsert(row(2, 2))
    commits = [each.requested_time for each in table.timeline()]
    completions = [f"2100010100000000{i}" for i in ((1, 2, 3) if keeps_order else (1, 3, 2))]
    upgrade(tmp_path, dict(zip(commits, completions, strict=True)))
    for time in (commit, checkpoint):
        if keeps_order:
            assert values(table, time) == {1: 1, 2: 0, 3: 0}
            assert table.read_incremental(time).to_arrow()["id"].to_pylist() == [2]
        else:
            with pytest.raises(parka.HistoryCleanedError, match="upgrade from version 6"):
                table.read_incremental(time)
