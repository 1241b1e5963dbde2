"""Dead writes stay invisible to both engines, and each can undo or finish what the other left."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from random import Random

import pyarrow.parquet as pq
import pytest

import parka
from trip_rows import TRIPS, churn, trips

# No lock and no heartbeat, and each write begins by rolling back those that are pending.
SPARKS_OWN_WAYS = {"hoodie.write.concurrency.mode": "SINGLE_WRITER", "hoodie.index.type": "SIMPLE"}
NO_WAIT = {"hoodie.write.lock.wait_time_ms": 0}

# The kernel kills the writer in the middle of the first file that outgrows the limit.
DOOMED_WRITER = """
import resource, signal, sys, parka, pyarrow.parquet
rows = pyarrow.parquet.read_table(sys.argv[2])
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
parka.HudiTable(sys.argv[1], threads=1).upsert(rows)
"""


def files_of(table, instant):
    return [file for file in table.files(f"*{instant}*") if file.is_file() and file.parent.name != ".heartbeat"]


def pending_instant(table):
    [instant] = [each.requested_time for each in table.parka.timeline() if each.completion_time is None]
    assert [file for file in files_of(table, instant) if ".hoodie" not in file.parts], "it wrote no data file"
    return instant


def fail_in_spark(table):
    # A validator that fails stops the write after its files and markers, and before its commit.
    validator = {
        "hoodie.precommit.validators": "org.apache.hudi.client.validator.SqlQuerySingleResultPreCommitValidator",
        "hoodie.precommit.validators.single.value.sql.queries": "select 1#2",
    }
    with pytest.raises(Exception, match="(?i)validat"):
        table.spark_write(trips(range(100), 50), options=validator)
    return pending_instant(table)


def respell_markers_as_the_timeline_server_does(table, instant):
    """The server itself would listen beyond loopback."""
    folder = table.path / ".hoodie/.temp" / instant
    markers = [str(file.relative_to(folder)) for file in table.files("*.marker.*")]
    assert markers
    shutil.rmtree(folder)
    folder.mkdir()
    (folder / "MARKERS.type").write_text("TIMELINE_SERVER_BASED")
    for number in range(2):
        (folder / f"MARKERS{number}").write_text("".join(f"{marker}\n" for marker in markers[number::2]))


@contextmanager
def cut_short(table, action, scratch):
    """Leaves of the service in the block what a crash just after its start would: its plan and its inflight file."""
    shutil.copytree(table.path, scratch)
    before = table.files(f"*.{action}.*")
    yield
    inflight, plan = sorted(set(table.files(f"*.{action}.*")) - set(before))
    for file in (inflight, plan):
        shutil.copy(file, scratch / ".hoodie/timeline")
    shutil.rmtree(table.path)
    scratch.rename(table.path)
    assert table.instants(action, completed=False) == [plan.name.partition(".")[0]]


@pytest.mark.parametrize("storage", ["cow", "mor"])
def test_spark_rolls_back_a_killed_write(new_table, tmp_path, storage):
    table = new_table(TRIPS, storage)
    churn(table)
    too_large = trips([500], 50, city="quito", rider=Random(1).randbytes(500_000).hex())
    pq.write_table(table.arrow(trips(range(100), 50) + too_large), tmp_path / "rows.parquet")
    writer = subprocess.run([sys.executable, "-c", DOOMED_WRITER, table.path, tmp_path / "rows.parquet"], check=False)
    assert writer.returncode == -signal.SIGXFSZ
    instant = pending_instant(table)
    table.check()

    os.utime(table.path / ".hoodie/.heartbeat" / instant, (time.time() - 130,) * 2)
    table.spark_upsert(trips(range(5), 60))
    assert table.files("*.rollback")
    assert files_of(table, instant) == []
    table.upsert(trips(range(3, 9), 70))
    table.check()


@pytest.mark.parametrize("storage", ["cow", "mor"])
def test_parka_does_not_write_past_a_failed_write_of_sparks(new_table, storage):
    table = new_table(TRIPS, storage, options=SPARKS_OWN_WAYS)
    churn(table)
    instant = fail_in_spark(table)

    # Spark's default policy would give up on its rollback once a later commit was there.
    with pytest.raises(parka.CommitConflictError, match=f"{instant} is pending and has no heartbeat"):
        table.parka_with(NO_WAIT).upsert(table.arrow(trips(range(5), 60)))
    table.spark_upsert(trips(range(3, 9), 70))
    assert files_of(table, instant) == []
    table.upsert(trips(range(5), 80))
    table.check()


@pytest.mark.parametrize(("storage", "asked"), [("cow", True), ("mor", False)])
def test_parka_rolls_back_a_failed_write_of_sparks(new_table, storage, asked):
    table = new_table(TRIPS, storage, options=SPARKS_OWN_WAYS)
    churn(table)
    instant = fail_in_spark(table)
    respell_markers_as_the_timeline_server_does(table, instant)
    heartbeat = table.path / ".hoodie/.heartbeat" / instant
    if asked:
        assert [step.instants for step in table.parka.rollback()] == [[instant]]
    else:
        heartbeat.parent.mkdir(exist_ok=True)
        heartbeat.touch()
        table.upsert(trips([200], 60, city="quito"))
        assert table.parka.rollback() == []
        assert pending_instant(table) == instant
        os.utime(heartbeat, (time.time() - 130,) * 2)
        table.upsert(trips([3], 60))
    assert table.files(f"*{instant}*") == []
    table.spark_upsert(trips(range(3, 9), 70))
    table.check("hudi-rs")


def test_each_engine_finishes_the_others_clean(new_table, tmp_path):
    table = new_table(TRIPS, options={"hoodie.clean.automatic": "false"})
    churn(table)

    def by_parka(retain_commits):
        table.parka.clean(retain_commits)

    def by_spark(retain_commits):
        table.call("run_clean", clean_policy="KEEP_LATEST_COMMITS", retain_commits=retain_commits)

    for retain_commits, begin, finish in ((3, by_parka, by_spark), (1, by_spark, by_parka)):
        table.upsert(trips(range(3), 60 - retain_commits))
        with cut_short(table, "clean", tmp_path / "copy"):
            begin(retain_commits)
            left = table.data_files()
        assert left < table.data_files()
        table.check_reader("parka")
        finish(100)
        assert table.instants("clean", completed=False) == []
        assert table.data_files() == left
    table.check("hudi-rs")


@pytest.mark.parametrize(("storage", "begun_by"), [("cow", "parka"), ("mor", "parka"), ("mor", "spark")])
def test_each_engine_finishes_the_others_rollback(new_table, tmp_path, storage, begun_by):
    table = new_table(TRIPS, storage, options=SPARKS_OWN_WAYS)
    churn(table)
    instant = fail_in_spark(table)
    with cut_short(table, "rollback", tmp_path / "copy"):
        if begun_by == "parka":
            table.parka.rollback()
        else:
            table.spark_write(trips([1], 60))
    pending = table.instants("rollback", completed=False)
    table.check_reader("parka")
    if begun_by == "spark":
        table.parka.rollback()
    table.spark_upsert(trips([1, 2], 70))
    assert table.instants("rollback") == pending
    assert files_of(table, instant) == []
    table.check()


def test_spark_runs_parkas_plan_of_clustering_over_compacted_logs(new_table, tmp_path):
    table = new_table(TRIPS, "mor", partition="")
    churn(table)
    assert table.parka.compact(logs=True)
    with cut_short(table, "clustering", tmp_path / "copy"):
        table.parka.cluster("fare")
    table.call("run_clustering", op="execute")
    assert table.instants("replacecommit")
    table.check("hudi-rs")


def test_each_engine_runs_again_a_compaction_that_the_other_died_in(new_table):
    table = new_table(TRIPS, "mor", partition="")
    churn(table)

    def by_parka():
        table.parka.compact()

    def by_spark():
        table.call("run_compaction", op="run", options="hoodie.compact.inline.max.delta.commits=1")

    for ts, begin, finish in ((50, by_parka, by_spark), (60, by_spark, by_parka)):
        table.upsert(trips([3, 4], ts))
        begin()
        instant = table.instants("commit")[-1]
        table.files(f"{instant}_*.commit")[0].unlink()
        markers = table.path / ".hoodie/.temp" / instant
        markers.mkdir(parents=True)
        written = table.files(f"*_{instant}.parquet")
        for file in written:
            (markers / f"{file.name}.marker.MERGE").touch()
        table.upsert(trips([1, 2], ts))
        finish()
        assert instant in table.instants("commit")
        assert len(table.files(f"*_{instant}.parquet")) == len(written)
        table.check("hudi-rs")
