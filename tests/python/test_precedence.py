"""A commit waits until an earlier write of Spark is inflight, since Spark would miss the conflict before that."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from upkeep import fares, make_table, rides

import parka

WORK = {
    "upsert": lambda table: table.upsert(rides([1], 9)),
    "overwrite": lambda table: table.overwrite(rides([1], 9)),
    "compact": lambda table: table.compact(),
    "cluster": lambda table: table.cluster(sort_by="fare"),
}


def request(folder, action="deltacommit"):
    """As Spark leaves the table between drawing its instant and locating its keys. Returns the heartbeat."""
    instant = str(int(parka.HudiTable(folder).timeline()[-1].completion_time) + 1)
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


def test_a_request_without_a_heartbeat_holds_nothing_up(tmp_path):
    table = make_table(tmp_path, "cow")
    request(tmp_path, "commit").unlink()
    table.upsert(rides([1], 9))
    assert (1, 9.0) in fares(table)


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
