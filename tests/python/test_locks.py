"""The table's lock on a disk: other machines' leases, forks, and calls that fail after they took effect."""

import os
import signal
import subprocess
import sys

import pyarrow as pa
import pytest
from system_faults import ANOTHER_MACHINE, leave_lock, run
from upkeep import fares, make_table, rides

import parka

IMPATIENT = {"hoodie.write.lock.wait_time_ms": 50}
RIDE = "id,city,fare\n10,oslo,1.0\n"


def test_another_machines_lock_holds_until_its_lease_ends(tmp_path):
    make_table(tmp_path)
    table = parka.HudiTable(tmp_path, options=IMPATIENT)
    leave_lock(tmp_path, ANOTHER_MACHINE, 20)
    with pytest.raises(parka.CommitConflictError, match="lock has been held"):
        table.upsert(rides([10], 1))

    lock = leave_lock(tmp_path, ANOTHER_MACHINE, 50)
    table.upsert(rides([10], 1))
    assert (10, 1.0) in fares(table) and not lock.exists()


def test_another_engines_lock_is_never_taken_unasked(tmp_path):
    make_table(tmp_path)
    leave_lock(tmp_path, "Spark's", 86400)
    with pytest.raises(parka.CommitConflictError, match="parka doctor"):
        parka.HudiTable(tmp_path, options=IMPATIENT).upsert(rides([10], 1))


def test_writers_exclude_each_other_even_if_the_locks_file_is_deleted(tmp_path, cli, faulty):
    """As Hudi's lock provider deletes it when it closes. The paused writer has made every check already."""
    table = make_table(tmp_path, "cow")
    command = [*faulty("pause"), cli.path, "upsert", tmp_path, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as paused:
        try:
            paused.stdin.write(RIDE)
            paused.stdin.close()
            os.waitid(os.P_PID, paused.pid, os.WSTOPPED)
            (tmp_path / ".hoodie/lock").unlink()
            table.upsert(rides([11], 2))
            paused.send_signal(signal.SIGCONT)
            assert "took over the lock" in paused.stderr.read()
        finally:
            paused.kill()
    assert fares(table)[10:] == [(11, 2.0)]
    assert table.doctor() == []


def test_a_writer_that_lost_the_lock_leaves_the_new_partition_that_another_now_uses(tmp_path, cli, faulty):
    """Spark takes a partition's folder for empty if it lacks the metadata file."""
    table = make_table(tmp_path, "cow")
    command = [*faulty("pause"), cli.path, "upsert", tmp_path, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as paused:
        try:
            paused.stdin.write("id,city,fare\n20,pisa,1.0\n")
            paused.stdin.close()
            os.waitid(os.P_PID, paused.pid, os.WSTOPPED)
            (tmp_path / ".hoodie/lock").unlink()
            table.upsert(pa.table({"id": [21], "city": ["pisa"], "fare": [2.0]}))
            paused.send_signal(signal.SIGCONT)
            assert "took over the lock" in paused.stderr.read()
        finally:
            paused.kill()
    assert fares(table)[10:] == [(21, 2.0)]
    assert (tmp_path / "pisa/.hoodie_partition_metadata").exists()


FORKS_UNDER_THE_LOCK = """
import os, sys, threading, time
import pyarrow as pa, parka
ride = pa.table({"id": [0], "city": ["oslo"], "fare": [9.0]})
threading.Thread(target=parka.HudiTable(sys.argv[1]).upsert, args=[ride]).start()
while not os.path.exists(sys.argv[1] + "/hangs"):
    time.sleep(0.01)
if not os.fork():
    print("forked", flush=True)
    sys.stdin.read()
    os._exit(0)
"""


def test_a_forked_child_keeps_no_lock_alive(tmp_path, faulty):
    """The parent forks while a thread of its own hangs in a commit, and is killed. The child lives on."""
    make_table(tmp_path, "cow")
    command = [*faulty("hang"), sys.executable, "-W", "ignore", "-c", FORKS_UNDER_THE_LOCK, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as parent:
        try:
            assert parent.stdout.readline() == "forked\n"
        finally:
            parent.kill()
            parent.wait()
        table = parka.HudiTable(tmp_path, options=IMPATIENT)
        table.upsert(rides([10], 1))
        assert {instant.state for instant in table.timeline()} == {"completed"}


@pytest.mark.parametrize("name", [".commit", "/lock", ".requested"])
def test_a_link_whose_answer_was_lost_counts(tmp_path, cli, faulty, name):
    table = make_table(tmp_path, "cow")
    done = run(*faulty("answer_lost", name), cli.path, "upsert", tmp_path, "-", stdin=RIDE)
    assert done.returncode == 0, done.stderr
    assert (10, 1.0) in fares(table)
    assert table.doctor() == []
