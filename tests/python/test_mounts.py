"""Tables behind FUSE, where an OS lock does not show and attributes are cached. The mount is a real one, of bindfs."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import endless_writer
import pytest
from system_faults import age, run
from test_kills import whole_commits
from upkeep import BUSY_SERVICES, fares, make_table, rides

import parka
from support import files_under, soak_count

pytestmark = pytest.mark.slow

ISOLATION = ["unshare", "--mount"] + (["--map-root-user"] if os.geteuid() else [])
# The mount lasts until the shell's input ends. Its caches are as long as those of NFS.
SERVE = 'bindfs --no-allow-other -o attr_timeout=60,entry_timeout=60 "$0" "$1" && echo mounted && cat; umount -l "$1"'
IMPATIENT = {"hoodie.write.lock.wait_time_ms": 50}
RIDE = "id,city,fare\n10,oslo,1.0\n"


class Routes(NamedTuple):
    """Two paths to one table."""

    direct: Path
    mounted: Path


@pytest.fixture
def routes(tmp_path):
    """The mount is in a namespace of its own, so it cannot outlive the test. It is reached through /proc."""
    disk, mount = tmp_path / "disk", tmp_path / "mount"
    disk.mkdir()
    mount.mkdir()
    if not shutil.which("bindfs"):
        pytest.skip("needs bindfs")
    command = [*ISOLATION, "sh", "-c", SERVE, disk, mount]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        if server.stdout.readline() != "mounted\n":
            pytest.skip("needs a mount namespace and /dev/fuse")
        yield Routes(disk / "t", Path(f"/proc/{server.pid}/root{mount}/t"))


@contextmanager
def paused_at_its_commit(cli, faulty, uri, *arguments, at=".commit"):
    """A command that holds the lock and has made every check, and is stopped on the way into `link`."""
    command = [*faulty("pause", at), cli.path, *arguments[:1], uri, *arguments[1:]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            process.stdin.write(RIDE)
            process.stdin.close()
            os.waitid(os.P_PID, process.pid, os.WSTOPPED)
            yield process
        finally:
            process.kill()


def let_time_pass(folder):
    for claim in [folder / ".hoodie/lock", *folder.glob(".hoodie/.heartbeat/*")]:
        age(claim, 300)


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_writers_on_both_routes_lose_no_acknowledged_commit(routes, table_type):
    schema = endless_writer.SCHEMA
    table = parka.HudiTable.create(routes.mounted, schema, "id,city", "n", "city", table_type, options=BUSY_SERVICES)
    writers = [
        subprocess.Popen([sys.executable, endless_writer.__file__, uri, str(n), "1"], stdout=subprocess.PIPE, text=True)
        for n, uri in enumerate([routes.mounted, routes.mounted, routes.direct])
    ]
    try:
        for writer in writers * soak_count(8, 200):
            assert writer.stdout.readline(), "a writer failed"
    finally:
        for writer in writers:
            writer.kill()
    acknowledged = [soak_count(8, 200) + len(writer.stdout.readlines()) for writer in writers]
    for writer in writers:
        writer.stdout.close()
        assert writer.wait() == -signal.SIGKILL

    rows = table.read_snapshot().to_arrow().to_pylist()
    assert all(whole_commits(rows, n) - told in (0, 1) for n, told in enumerate(acknowledged))
    table.maintain()  # The dead are of this machine, so it need not wait for their leases.
    assert {instant.state for instant in table.timeline()} == {"completed"}
    assert table.verify() == []


@pytest.mark.parametrize(("holder", "taker"), [("mounted", "mounted"), ("mounted", "direct"), ("direct", "mounted")])
def test_a_paused_holder_keeps_the_lock_for_its_lease_and_cannot_commit_after_it(routes, cli, faulty, holder, taker):
    make_table(routes.direct, "cow")
    table = parka.HudiTable(getattr(routes, taker), options=IMPATIENT)
    with paused_at_its_commit(cli, faulty, getattr(routes, holder), "upsert", "-") as paused:
        with pytest.raises(parka.CommitConflictError, match="lock has been held"):
            table.upsert(rides([11], 2))
        let_time_pass(routes.direct)
        table.upsert(rides([11], 2))

        paused.send_signal(signal.SIGCONT)
        assert "took over the lock" in paused.stderr.read()
        assert paused.wait() == 1
    assert fares(table)[10:] == [(11, 2.0)]
    assert table.doctor() == []


def test_a_paused_compaction_spares_the_files_of_the_run_that_took_over(routes, cli, faulty):
    expected = fares(make_table(routes.direct, updates=2))
    table = parka.HudiTable(routes.mounted)
    with paused_at_its_commit(cli, faulty, routes.mounted, "compact") as paused:
        let_time_pass(routes.direct)
        assert [step.service for step in table.compact()] == ["compact"]
        paused.send_signal(signal.SIGCONT)
        paused.wait()
    assert fares(table) == expected
    assert table.verify() == []
    assert len(list(routes.direct.glob(".hoodie/timeline/*.compaction.*"))) == 2


def test_a_file_that_was_replaced_behind_the_mount_is_read_whole(routes):
    direct = make_table(routes.direct)
    mounted = parka.HudiTable(routes.mounted)
    for holds in range(1, 4):
        direct.hold(f"reader {holds}", direct.latest_commit())
        assert len(mounted.describe()["holds"]) == holds


def test_without_hard_links_a_write_renames_or_is_refused(routes, cli, faulty):
    table = make_table(routes.direct, "cow")
    before = files_under(routes.direct)
    refused = run(*faulty("no_exclusive_names"), cli.path, "upsert", routes.mounted, "-", stdin=RIDE)
    assert refused.returncode == 1 and "neither hard links nor" in refused.stderr
    assert files_under(routes.direct) == before

    renamed = run(*faulty("no_links"), cli.path, "upsert", routes.direct, "-", stdin=RIDE)
    assert renamed.returncode == 0, renamed.stderr
    assert (10, 1.0) in fares(table)
