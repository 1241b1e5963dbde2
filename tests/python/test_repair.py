"""The way back from a stale lock, an instant from the future and missing files, by the fixes that the doctor prints."""

import subprocess
from pathlib import Path

import pyarrow as pa
import pytest
from system_faults import ANOTHER_MACHINE, leave_lock, run
from upkeep import BY_HAND, SHORT_TIMELINE, fares, leave_unfinished, make_table, rides

import parka
from support import files_under

both_types = pytest.mark.parametrize("table_type", ["cow", "mor"])
INDEXED = {"hoodie.metadata.enable": True, "hoodie.index.type": "RECORD_INDEX"}
BUCKETS = {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": 2}


def fixes_of(folder, kind):
    findings = parka.HudiTable(folder).doctor()
    assert kind in [finding.kind for finding in findings]
    return [finding.fix for finding in findings]


def apply(cli, fixes):
    for fix in fixes:
        subprocess.run(["sh", "-ec", fix], env=cli.environment, check=True, stdin=subprocess.DEVNULL)


def assert_cured(cli, folder, kind, rows):
    """The fixes work, and do nothing to a later commit if they are run again."""
    table, fixes = parka.HudiTable(folder), fixes_of(folder, kind)
    apply(cli, fixes)
    assert (table.doctor(), table.verify(), fares(table)) == ([], [], rows)

    table.upsert(rides([99], 9))
    before = files_under(folder)
    apply(cli, [fix for fix in fixes if "savepoint" not in fix])
    assert (fares(table), files_under(folder)) == ([*rows, (99, 9.0)], before)


@pytest.fixture
def ahead(cli, faulty):
    """Runs a command on a machine whose clock is a year ahead."""

    def call(*arguments, rows="", header="id,city,fare"):
        done = run(*faulty("year_ahead"), cli.path, *arguments, stdin=f"{header}\n{rows}")
        assert done.returncode == 0, done.stderr

    return call


@pytest.mark.parametrize("text", ["", ANOTHER_MACHINE], ids=["Spark's", "another machine's"])
@pytest.mark.parametrize("seconds_old", [121, -86400])
def test_a_stale_lock(tmp_path, cli, text, seconds_old):
    rows = fares(make_table(tmp_path))
    leave_lock(tmp_path, text, seconds_old)
    assert_cured(cli, tmp_path, "stale_lock", rows)


def test_a_lock_whose_holder_may_be_at_work_is_left_alone(tmp_path):
    table = make_table(tmp_path)
    lock = leave_lock(tmp_path, "", 10)
    assert table.doctor() == table.repair("lock") == []

    leave_lock(tmp_path, "Spark's", 600)
    (tmp_path / ".hoodie/.heartbeat").mkdir(exist_ok=True)
    (tmp_path / ".hoodie/.heartbeat/20200101000000000").touch()
    assert table.doctor() == table.repair("lock") == []
    assert lock.exists()


@both_types
@pytest.mark.parametrize("options", [{}, INDEXED, BUCKETS, {"hoodie.write.table.version": 6}], ids=str)
def test_commits_from_the_future_go_and_their_rows_stay(tmp_path, cli, ahead, table_type, options):
    table = make_table(tmp_path, table_type, updates=1, options=options)
    table.upsert(pa.concat_tables([rides([20], 1, "lima"), rides([30], 1, "rome"), rides([40], 1, "bern")]))
    indexes = table.describe()["properties"].get("hoodie.table.metadata.partitions")
    (untouched,) = (piece for piece in table.file_slices() if piece.partition == "bern")
    ahead("upsert", tmp_path, "-", rows="0,oslo,5\n10,oslo,6\n50,kyiv,7\n")
    ahead("delete", tmp_path, "--where", "id = 3")
    ahead("overwrite", tmp_path, "-", "--only-partitions", rows="21,lima,8\n")
    ahead("drop-partitions", tmp_path, "rome")
    rows = fares(table)
    with pytest.raises(parka.CommitConflictError, match="parka doctor"):
        table.upsert(rides([1], 1))

    before = files_under(tmp_path)
    assert table.repair("future", dry_run=True) and files_under(tmp_path) == before
    assert_cured(cli, tmp_path, "future_instant", rows)
    assert untouched in table.file_slices()
    assert table.describe()["properties"].get("hoodie.table.metadata.partitions") == indexes
    assert max(table.read_snapshot(meta=True).to_arrow()["_hoodie_commit_time"].to_pylist()) == (
        table.latest_commit().requested_time
    )


@both_types
def test_a_future_that_was_cleaned_archived_and_savepointed(tmp_path, cli, ahead, table_type):
    table = make_table(tmp_path, table_type, options=SHORT_TIMELINE | {"hoodie.clean.commits.retained": 1})
    for fare in range(7):
        ahead("upsert", tmp_path, "-", rows=f"{fare},oslo,{fare + 1}\n")
    ahead("savepoint", tmp_path)
    assert table.describe()["archived_commits"] > 1
    assert_cured(cli, tmp_path, "future_instant", fares(table))


def test_a_future_commit_leaves_its_tombstones_and_checkpoints(tmp_path, cli, ahead):
    folder, landing = tmp_path / "table", tmp_path / "landing"
    cli("upsert", folder, "-", "--key", "id", "--ordering", "fare", stdin="id,city,fare\n1,oslo,1.0\n2,oslo,1.0\n")
    ahead("upsert", folder, "-", rows="1,oslo,5.0,true\n", header="id,city,fare,_hoodie_is_deleted")
    landing.mkdir()
    (landing / "a.csv").write_text("id,city,fare\n3,oslo,1.0\n")
    ahead("ingest", folder, "--folder", landing, "--once")
    assert_cured(cli, folder, "future_instant", [(2, 1.0), (3, 1.0)])
    assert parka.HudiTable(folder).upsert(rides([1], 4)).num_late == 1
    assert parka.ingest(folder, folder=landing, once=True).num_records == 0


def test_a_first_commit_from_the_future(tmp_path, cli, ahead):
    ahead("append", tmp_path, "-", "--key", "id", rows="1,oslo,1.0\n")
    assert_cured(cli, tmp_path, "future_instant", [(1, 1.0)])


def test_a_table_with_no_key_keeps_its_equal_rows(tmp_path, cli, ahead):
    cli("append", tmp_path, "-", "--partition-by", "city", stdin="id,city,fare\n1,oslo,1.0\n1,oslo,1.0\n")
    ahead("append", tmp_path, "-", rows="1,oslo,1.0\n")
    apply(cli, fixes_of(tmp_path, "future_instant"))
    table = parka.HudiTable(tmp_path)
    assert (fares(table), table.doctor(), table.verify()) == ([(1, 1.0)] * 3, [], [])


def test_services_and_a_dead_write_from_the_future(tmp_path, cli, ahead):
    table = make_table(tmp_path, "cow", updates=3, options=BY_HAND | INDEXED)
    rows = fares(table)
    ahead("clean", tmp_path, "--retain-commits", "1")
    ahead("savepoint", tmp_path)
    ahead("upsert", tmp_path, "-", rows="0,oslo,50\n")
    leave_unfinished(tmp_path, table.latest_commit())
    assert_cured(cli, tmp_path, "future_instant", rows)
    assert [instant.action for instant in table.timeline()].count("savepoint") == 1


@pytest.mark.parametrize("way", ["rollback", "restore"])
def test_a_commit_from_the_future_can_also_be_undone(tmp_path, ahead, way):
    table = make_table(tmp_path, "cow", updates=3, options=BY_HAND | INDEXED)
    rows, last = fares(table), table.latest_commit()
    ahead("clean", tmp_path, "--retain-commits", "2")
    ahead("upsert", tmp_path, "-", rows="0,oslo,50\n")
    table.rollback(table.latest_commit()) if way == "rollback" else table.restore(last)
    assert (fares(table), table.doctor(), table.verify()) == (rows, [], [])
    table.upsert(rides([1], 1))


def remove_files_of(folder, commit, partition):
    (file,) = (folder / partition).glob(f"*{commit.requested_time}*")
    file.unlink()


@both_types
@pytest.mark.parametrize("options", [{}, INDEXED, BUCKETS], ids=str)
def test_a_missing_file_costs_only_its_own_changes(tmp_path, cli, table_type, options):
    table = make_table(tmp_path, table_type, options=options)
    expected = [*fares(table), (20, 2.0), (30, 3.0)]
    damaged = table.upsert(pa.concat_tables([rides([0], 1), rides([20], 2, "lima"), rides([40], 4, "bern")]))
    table.upsert(rides([30], 3, "rome"))
    remove_files_of(tmp_path, damaged, "oslo")
    remove_files_of(tmp_path, damaged, "bern")
    with pytest.raises(parka.ParkaError, match=damaged.requested_time):
        fares(table)
    assert_cured(cli, tmp_path, "missing_file", expected)


def test_a_revived_row_does_not_displace_the_one_that_moved(tmp_path, cli):
    table = make_table(tmp_path, "cow", options={"hoodie.index.type": "GLOBAL_SIMPLE"})
    moved = table.upsert(rides([0], 7, "lima"))
    rows = fares(table)
    remove_files_of(tmp_path, moved, "oslo")
    assert_cured(cli, tmp_path, "missing_file", rows)


def test_a_file_that_was_put_back_needs_no_fix(tmp_path, cli):
    table = make_table(tmp_path / "t", "cow")
    (file,) = tmp_path.glob("t/oslo/*.parquet")
    file.rename(tmp_path / "aside")
    fixes = fixes_of(tmp_path / "t", "missing_file")
    (tmp_path / "aside").rename(file)
    before = files_under(tmp_path)
    apply(cli, fixes)
    assert files_under(tmp_path) == before and len(fares(table)) == 10


def test_the_fix_of_a_pending_write_spares_it_once_it_has_completed(tmp_path, cli):
    table = make_table(tmp_path / "t", "cow", updates=1)
    rows, completed = fares(table), max(tmp_path.glob("t/.hoodie/timeline/*_*.commit"))
    completed.rename(tmp_path / "aside")
    fixes = fixes_of(tmp_path / "t", "stuck_instant")
    (tmp_path / "aside").rename(completed)
    apply(cli, fixes)
    assert fares(table) == rows


def test_a_commit_that_lost_its_file_is_reported_and_never_rolled_back_unasked(tmp_path, cli):
    table = make_table(tmp_path, "cow")
    rows, commit = fares(table), table.upsert(rides([0], 5))
    next(tmp_path.glob(f".hoodie/timeline/{commit.requested_time}_*")).unlink()
    before = files_under(tmp_path)
    assert table.maintain() == []
    assert files_under(tmp_path) == before
    assert "put that file back" in table.doctor()[0].message
    assert_cured(cli, tmp_path, "stuck_instant", rows)


@pytest.mark.parametrize("lost", ["_*", "*"], ids=["its completed file", "all its files"])
def test_a_lost_commit_that_another_follows_fails_queries_until_it_is_given_up(tmp_path, cli, lost):
    table = make_table(tmp_path, "cow")
    rows, commit = fares(table), table.upsert(rides([20], 2, "lima"))
    table.upsert(rides([30], 3, "rome"))
    for file in tmp_path.glob(f".hoodie/timeline/{commit.requested_time}{lost}"):
        file.unlink()
    with pytest.raises(parka.CorruptTableError, match="is missing; put it back") as refused:
        fares(table)

    Path(str(refused.value).rpartition("create the empty file ")[2]).touch()
    assert_cured(cli, tmp_path, "orphan_files" if lost == "*" else "stuck_instant", [*rows, (30, 3.0)])


@pytest.mark.parametrize("action", ["rollback", "restore", "clean", "savepoint"])
def test_a_service_that_was_cut_short_and_has_no_heartbeat(tmp_path, cli, action):
    table = make_table(tmp_path, "cow", updates=2)
    earlier, latest = table.latest_commit(), table.upsert(rides([1], 5))
    {
        "rollback": lambda: table.rollback(latest),
        "restore": lambda: table.restore(earlier),
        "clean": lambda: table.clean(retain_commits=1),
        "savepoint": table.savepoint,
    }[action]()
    rows = fares(table)
    next(tmp_path.glob(f".hoodie/timeline/*_*.{action}")).unlink()
    fixes = fixes_of(tmp_path, "stuck_instant")
    apply(cli, fixes)
    assert (table.doctor(), table.verify(), fares(table)) == ([], [], rows)
