"""The services' commands and methods: that each argument arrives, and what the user is told."""

import json
import os
import pty
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from processes import on_terminal, read_line, started
from upkeep import BY_HAND, NO_PACKING, PER_PARTITION, SHORT_TIMELINE, fares, leave_unfinished, make_table, rides

import parka
from support import files_under


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "t"


@pytest.fixture(params=["command", "method"])
def serve(request, cli):
    """Runs a service on the table `t` through one front end, and returns its steps."""

    def by_command(name, *times, **arguments):
        flags = [f"--{key.replace('_', '-')}{'' if value is True else f'={value}'}" for key, value in arguments.items()]
        printed = cli(name, "t", *times, *flags, "--json", *["--yes"] * (name == "restore")).stdout
        return [parka.Step(**step) for step in json.loads(printed)]

    def by_method(name, *times, **arguments):
        return getattr(parka.HudiTable("t"), name)(*times, **arguments)

    def run(*times, **arguments):
        front_end = by_command if request.param == "command" else by_method
        before = files_under("t")
        planned = front_end(*times, **arguments, dry_run=True)
        assert files_under("t") == before
        steps = front_end(*times, **arguments)
        assert [(step.service, step.instants) for step in planned] == [(step.service, step.instants) for step in steps]
        return steps

    return run


def services(steps):
    return [step.service for step in steps]


def test_compact(serve):
    table = make_table("t", updates=3)
    assert services(serve("compact", logs=True)) == ["compact_logs"]
    (plan,) = serve("compact", schedule_only=True)
    assert (table.timeline()[-1].requested_time, table.timeline()[-1].state) == (plan.instant, "requested")
    (step,) = serve("compact")
    assert (step.service, step.instant, step.file_groups) == ("compact", plan.instant, 1)
    assert table.file_slices()[0].log_files == serve("compact") == []


def test_cluster(serve):
    table = make_table("t", "cow", options=BY_HAND | NO_PACKING)
    table.append(rides([20], -1))
    assert [step.file_groups for step in serve("cluster")] == [2]
    assert services(serve("cluster", sort_by="fare,id")) == ["cluster"]
    assert table.read_snapshot().to_arrow()["id"].to_pylist() == [20, *range(10)]


def test_clean_and_archive(serve, folder):
    table = make_table("t", "cow", updates=7, options=BY_HAND | SHORT_TIMELINE)
    assert serve("clean") == []
    (step,) = serve("clean", retain_commits=2)
    assert 0 < step.files == 8 - len(list(folder.glob("oslo/*.parquet")))
    (step,) = serve("archive")
    assert step.instants == [instant.requested_time for instant in table.timeline(archived=True) if instant.archived]


def test_savepoint_and_restore(serve):
    table = make_table("t", updates=2)
    first, second, third = (instant.requested_time for instant in table.timeline())
    assert services(serve("savepoint", second)) == ["savepoint"]
    assert [step.instants for step in serve("restore")] == [[third]]
    assert services(serve("savepoint", second, drop=True)) == ["drop_savepoint"]
    assert [step.instants for step in serve("restore", first)] == [[second]]
    assert fares(table)[0] == (0, 0)


@pytest.mark.parametrize("name", ["rollback", "maintain"])
def test_a_dead_write_is_rolled_back(serve, name):
    commit = make_table("t").upsert(rides([0], 1))
    leave_unfinished("t", commit)
    assert [(step.service, step.instants) for step in serve(name)] == [("rollback", [commit.requested_time])]


def test_rollback_of_the_latest_commit(serve):
    table = make_table("t", updates=2)
    assert services(serve("rollback", table.latest_commit().requested_time)) == ["rollback"]
    assert fares(table)[0] == (0, 1)


def test_wrong_arguments_are_named(cli):
    table = make_table("t")
    assert "'tip'" in cli("cluster", "t", "--sort-by", "tip", status=1).stderr
    with pytest.raises(parka.BadInputError, match="retain_commits must be at least 1"):
        table.clean(0)
    with pytest.raises(parka.BadInputError, match="logs cannot go with schedule_only"):
        table.compact(logs=True, schedule_only=True)


def test_steps_for_people(cli):
    table = make_table("t", updates=1)
    assert cli("compact", "t", "--dry-run").stdout.startswith("Would compact: 1 file group, 2 files, ")
    done = cli("compact", "t")
    assert done.stderr.startswith(f"Compacted at {table.timeline()[-1].requested_time}: 1 file group, ")
    assert (done.stdout, cli("compact", "t").stderr) == ("", "Nothing to do.\n")


def test_restore_says_what_it_will_discard_and_asks(cli):
    table = make_table("t", updates=1)
    first, second = (instant.requested_time for instant in table.timeline())
    refusal = cli("restore", "t", first, stdin="y\n", status=2).stderr
    assert f"  discard {second}\n" in refusal
    assert "needs --yes" in refusal
    for typed, status, fare in [("\n", 1, 1), ("no\n", 1, 1), ("y\n", 0, 0)]:
        ended, drawn = on_terminal(cli, "restore", "t", first, typed=typed)
        assert drawn.index(f"discard {second}") < drawn.index("Go on? [y/N]")
        assert (ended, fares(table)[0]) == (status, (0, fare))


def test_restore_discards_no_commit_that_came_after_the_question(cli):
    table = make_table("t", updates=1)
    ours, theirs = pty.openpty()
    arguments = ("restore", "t", table.timeline()[0].requested_time)
    with started(cli, *arguments, stdin=theirs, stderr=theirs) as process, open(ours, "r+b", buffering=0) as screen:
        os.close(theirs)
        read_line(screen)
        table.upsert(rides([0], 7))
        screen.write(b"y\n")
        assert process.wait(60) == 1
    assert fares(table)[0] == (0, 7)


def test_maintain_goes_on_after_a_failed_round_until_a_signal(cli, folder):
    table = make_table("t")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started(cli, "maintain", "t", "--every", "50ms", "--json", **pipes) as process:
        assert read_line(process.stdout) == b"[]\n"
        folder.rename("away")
        assert read_line(process.stderr).startswith(b"parka: ")
        commit = parka.HudiTable("away").upsert(rides([0], 1))
        leave_unfinished("away", commit)
        os.rename("away", folder)
        while not (steps := json.loads(read_line(process.stdout))):
            pass
        assert steps[0]["instants"] == [commit.requested_time]
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
    assert table.doctor() == []


EAGER = {"hoodie.compact.inline.max.delta.commits": 2, "hoodie.compact.inline.trigger.strategy": "NUM_COMMITS"}


def break_compaction(folder):
    """The next write, to another partition, starts a compaction that cannot read its log."""
    table = make_table("t", updates=1, options=BY_HAND | PER_PARTITION)
    (log,) = folder.glob("oslo/.*.log.*")
    log.write_bytes(bytes(log.stat().st_size))
    return table, EAGER | {"hoodie.compact.inline": "true"}


def test_a_failed_service_after_a_commit_is_a_warning_of_the_command(cli, folder):
    table, options = break_compaction(folder)
    flags = [f"--option={key}={value}" for key, value in options.items()]
    done = cli("upsert", "t", "-", "--format", "csv", "--json", *flags, stdin="id,city,fare\n1,lima,2.5\n")
    assert json.loads(done.stdout)["requested_time"] == table.latest_commit().requested_time
    assert done.stderr.startswith(f"parka: warning: the commit {table.latest_commit().requested_time} succeeded")
    assert "is damaged" in done.stderr


def test_a_failed_service_after_a_commit_is_a_python_warning(folder):
    table, options = break_compaction(folder)
    with pytest.warns(parka.ServiceWarning, match="succeeded, but .* is damaged") as caught:
        commit = parka.HudiTable("t", options).upsert(rides([1], 2.5, "lima"))
    assert (commit, caught[0].filename) == (table.latest_commit(), __file__)


@pytest.fixture
def slow_to_compact(folder):
    """So many file groups with logs that a test can interrupt their compaction."""
    rows = pa.table({"id": range(600_000), "city": [str(key % 300) for key in range(600_000)], "fare": [0.5] * 600_000})
    table = parka.HudiTable.create("t", rows.schema, "id", None, "city", "mor", options=BY_HAND)
    table.append(rows)
    table.upsert(rows)
    return table


def await_compaction(folder):
    deadline = time.monotonic() + 60
    while not any(folder.glob(".hoodie/timeline/*.compaction.*")) and time.monotonic() < deadline:
        time.sleep(0.001)


def test_ctrl_c_cancels_the_command(cli, folder, slow_to_compact):
    with started(cli, "compact", "t", "--threads", "1", stderr=subprocess.PIPE) as process:
        await_compaction(folder)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
        assert process.stderr.read().startswith(b"parka: cancelled")
    assert all(piece.log_files for piece in slow_to_compact.file_slices())


def test_ctrl_c_after_the_commit_of_the_command_is_no_failure(cli, folder, slow_to_compact):
    (folder.parent / "a.csv").write_text("id,city,fare\n0,0,7.5\n")
    flags = [f"--option={key}={value}" for key, value in (EAGER | {"hoodie.compact.inline": "true"}).items()]
    with started(cli, "upsert", "t", "a.csv", "--threads", "1", *flags, stderr=subprocess.PIPE) as process:
        await_compaction(folder)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        said = process.stderr.read().decode()
    assert said.startswith(f"Committed {slow_to_compact.latest_commit().requested_time} ")
    assert "cancelled" in said
    assert "nothing was committed" not in said


@pytest.mark.parametrize("inline", [False, True])
def test_ctrl_c_in_a_service_is_raised(folder, slow_to_compact, inline):
    table = parka.HudiTable("t", EAGER | {"hoodie.compact.inline": True}, threads=1)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with ThreadPoolExecutor() as pool, pytest.raises(KeyboardInterrupt) as raised:
            pool.submit(lambda: (await_compaction(folder), signal.raise_signal(signal.SIGINT)))
            table.upsert(rides([0], 7, "0")) if inline else table.compact()
    finally:
        signal.signal(signal.SIGINT, handler)
    assert all(piece.log_files for piece in slow_to_compact.file_slices())
    notes = [f"commit {table.latest_commit().requested_time} had already succeeded"] * inline
    assert getattr(raised.value, "__notes__", []) == notes
