"""A commit waits for a pending write of another engine wherever either could undo the other."""

import json
import os
import re
import shlex
import signal
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from upkeep import BY_HAND, PER_PARTITION, fares, make_table, rides

import parka
from support import ROOT, files_under

WAIT = "hoodie.write.lock.wait_time_ms"
NO_LOCK = {"hoodie.write.concurrency.mode": "SINGLE_WRITER"}

WORK = {
    "upsert": lambda table: table.upsert(rides([1], 9)),
    "overwrite": lambda table: table.overwrite(rides([1], 9)),
    "compact": lambda table: table.compact(),
    "cluster": lambda table: table.cluster(sort_by="fare"),
}


def request(folder, action="deltacommit"):
    """As Spark leaves the table between drawing its instant and locating its keys. Returns the heartbeat."""
    newest = parka.HudiTable(folder).timeline()[-1]
    instant = str(int(newest.completion_time or newest.requested_time) + 1)
    heartbeat = folder / ".hoodie/.heartbeat" / instant
    heartbeat.parent.mkdir(exist_ok=True)
    heartbeat.touch()
    (folder / f".hoodie/timeline/{instant}.{action}.requested").touch()
    return heartbeat


def completed(table):
    return [each.requested_time for each in table.timeline() if each.state == "completed"]


@pytest.mark.parametrize("release", ["inflight", "expired"])
@pytest.mark.parametrize("work", WORK)
def test_a_commit_waits_without_the_lock(tmp_path, work, release):
    table = make_table(tmp_path, updates=1)
    before, heartbeat = completed(table), request(tmp_path)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(WORK[work], parka.HudiTable(tmp_path))
        try:
            assert not wait([running], 0.3).done
            table.savepoint(before[0])  # It needs the lock.
            assert set(completed(table)) == set(before)
        finally:
            if release == "inflight":
                (tmp_path / f".hoodie/timeline/{heartbeat.name}.deltacommit.inflight").touch()
            else:
                os.utime(heartbeat, (0, 0))
        running.result()
    assert len(set(completed(table)) - set(before)) == 1


def start(folder, heartbeat, action="deltacommit", updates=(), inserts=()):
    """Makes the write inflight, with Spark's list of the file groups that it updates and where it adds rows."""
    stats = {city: [{"fileId": "", "numInserts": 1}] for city in inserts}
    for piece in updates:
        stats.setdefault(piece.partition, []).append({"fileId": piece.file_id, "numInserts": 0})
    inflight = folder / f".hoodie/timeline/{heartbeat.name}.{action}.inflight"
    inflight.write_text(json.dumps({"partitionToWriteStats": stats}))


def remove(folder, instant):
    for file in folder.glob(f".hoodie/*/{instant}*"):
        file.unlink()


@pytest.mark.parametrize("state", ["requested", "inflight"])
@pytest.mark.parametrize("work", WORK)
def test_nothing_commits_beside_a_write_without_a_heartbeat(tmp_path, work, state):
    tmp_path /= "Ada's table"
    table = make_table(tmp_path, updates=1)
    before, heartbeat = completed(table), request(tmp_path)
    if state == "inflight":
        start(tmp_path, heartbeat)
    heartbeat.unlink()

    with pytest.raises(parka.CommitConflictError, match=f"{heartbeat.name} is pending and has no heartbeat") as refusal:
        WORK[work](parka.HudiTable(tmp_path, {WAIT: 60}))
    assert completed(table) == before

    subprocess.run(shlex.split(re.search("`(.*)`", str(refusal.value))[1]), check=True, capture_output=True)
    WORK[work](table)
    assert [each.state for each in table.timeline()] == ["completed"] * (len(before) + 2)


def test_a_restore_does_not_delete_the_files_of_a_write_that_may_be_running(tmp_path):
    table = make_table(tmp_path, updates=1, options=BY_HAND | {WAIT: 0})
    first, before = table.timeline()[0], fares(table)
    request(tmp_path).unlink()
    with pytest.raises(parka.CommitConflictError, match="has no heartbeat"):
        table.restore(first)
    assert fares(table) == before


def test_a_write_that_began_later_is_waited_for_too(tmp_path):
    table = make_table(tmp_path, "cow")
    earlier = request(tmp_path, "commit")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(parka.HudiTable(tmp_path).upsert, rides([1], 9))
        while not any(each.state == "inflight" for each in table.timeline()):
            assert not wait([running], 0.005).done
        later = request(tmp_path, "commit")
        later.unlink()
        remove(tmp_path, earlier.name)
        waited = not wait([running], 0.3).done
        remove(tmp_path, later.name)
        assert running.result().requested_time < later.name
    assert waited


def test_plans_that_wait_hold_nothing_up(tmp_path):
    table = make_table(tmp_path, updates=1, options=BY_HAND | {WAIT: 0})
    table.compact(schedule_only=True)
    for action in ("logcompaction", "clustering"):
        request(tmp_path, action).unlink()
        table.upsert(rides([1], 9))
    assert (1, 9.0) in fares(table)


@pytest.mark.parametrize(
    ("index", "theirs", "ours", "waits"),
    [
        ({}, {"updates": "oslo"}, rides([1], 9), True),
        ({}, {"updates": "lima"}, rides([1], 9), False),
        ({}, {"inserts": ["oslo"]}, rides([1], 9), True),
        ({}, {"inserts": ["lima"]}, rides([1], 9), False),
        ({}, {"inserts": ["lima"]}, rides([50], 9), True),
        (PER_PARTITION, {"inserts": ["lima"]}, rides([50], 9), False),
        (PER_PARTITION, {"inserts": ["pune"]}, rides([50], 9, "pune"), True),
    ],
)
def test_a_live_write_is_waited_for_only_where_the_two_could_meet(tmp_path, index, theirs, ours, waits):
    table = make_table(tmp_path, options=BY_HAND | index | {WAIT: 0})
    table.append(rides([20], 0, "lima"))
    updates = [piece for piece in table.file_slices() if piece.partition == theirs.get("updates")]
    heartbeat = request(tmp_path)
    start(tmp_path, heartbeat, updates=updates, inserts=theirs.get("inserts", ()))
    if waits:
        with pytest.raises(parka.CommitConflictError, match="same file groups, or may add the same keys"):
            table.upsert(ours)
        remove(tmp_path, heartbeat.name)
    table.upsert(ours)


def test_a_heartbeat_does_not_show_that_its_writer_takes_the_lock(tmp_path):
    table = make_table(tmp_path, options=BY_HAND | NO_LOCK | {WAIT: 0, "hoodie.metadata.enable": True})
    start(tmp_path, request(tmp_path))
    with pytest.raises(parka.CommitConflictError, match="does not say that it takes the lock"):
        table.upsert(rides([1], 9))


def test_a_write_waits_beside_non_blocking_concurrency(tmp_path):
    with tarfile.open(ROOT / "tests/golden/mor_bucket_log_only.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder = tmp_path / "table"
    table = parka.HudiTable(folder, {"hoodie.bucket.index.num.buckets": 2, WAIT: 0})
    start(folder, request(folder))
    with pytest.raises(parka.CommitConflictError, match="non-blocking concurrency"):
        table.upsert(table.read_snapshot().to_arrow())


def test_a_write_waits_for_flinks_lock(tmp_path):
    table = make_table(tmp_path, options=BY_HAND | {WAIT: 0})
    lock = tmp_path / ".hoodie/.aux/lock"
    lock.parent.mkdir(exist_ok=True)
    lock.touch()
    before = files_under(tmp_path)
    with pytest.raises(parka.CommitConflictError, match=r"\.aux/lock"):
        table.upsert(rides([1], 9))
    assert files_under(tmp_path) == before
    os.utime(lock, (0, 0))
    table.upsert(rides([1], 9))


def test_the_wait_can_be_interrupted(tmp_path):
    table = make_table(tmp_path, "cow")
    before = fares(table)
    request(tmp_path, "commit")
    with subprocess.Popen(["parka", "delete", tmp_path, "--where", "id = 1"], stderr=subprocess.PIPE) as writer:
        while writer.poll() is None and not any(each.state == "inflight" for each in table.timeline()):
            pass
        with pytest.raises(subprocess.TimeoutExpired):
            writer.wait(0.3)
        writer.send_signal(signal.SIGINT)
        assert b"cancelled" in writer.communicate(timeout=60)[1]
    assert fares(table) == before
    assert [each.state for each in table.timeline()] == ["completed", "requested"]
