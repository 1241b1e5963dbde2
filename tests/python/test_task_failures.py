"""Workers and drivers that die, linger, lose a race or are given the wrong thing."""

import pickle
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from rowsets import rows_of
from task_pools import cut, in_process, result_of, rows_for, start_worker, unowned_files, write
from upkeep import BY_HAND, assert_sound, fares, make_table, rides

import parka
from parka import tasks
from support import files_under

CHANGE = pa.concat_tables([rides(range(5, 40), 1), rides(range(40, 80), 1, "rome")])
BEFORE = [(key, 0.0) for key in range(10)]
AFTER = BEFORE[:5] + [(key, 1.0) for key in range(5, 80)]


def meddling(meddle, workers=2):
    """An executor that calls `meddle(round, tasks, results)` after each round, and reports what that leaves."""

    def executor(parts=()):
        rounds = []

        def run(listed):
            results = in_process(parts).run(listed)
            rounds.append(listed)
            meddle(len(rounds), listed, results)
            return results

        return tasks.Executor(run, workers)

    return executor


@pytest.mark.parametrize(("table_type", "version"), [("cow", 9), ("mor", 9), ("mor", 6)])
def test_workers_killed_in_the_middle_of_a_file_leave_nothing(tmp_path, table_type, version):
    table, torn = make_table(tmp_path, table_type, options=BY_HAND | {"hoodie.write.table.version": version}), []
    survived = []

    def killing(parts=()):
        def run(listed):
            before = files_under(tmp_path)
            survived.append(result_of(start_worker(listed[0], rows_for(listed[0], parts), file_limit=100)) is not None)
            torn.extend(path for path, size in files_under(tmp_path).items() if path not in before and size == 100)
            return in_process(parts).run(listed)

        return tasks.Executor(run, 2)

    commit = write(tmp_path, CHANGE, executor=killing)
    assert (commit.num_inserts, commit.num_updates) == (70, 5)
    assert table.cluster("id", executor=killing())
    assert survived == [False, False, True, False, False]  # The search across partitions writes no file.
    assert len(torn) == 4 and not any(path.exists() for path in torn)
    assert fares(table) == AFTER
    assert not unowned_files(tmp_path)
    assert_sound(tmp_path)


def test_every_step_runs_in_other_processes_and_the_driver_gets_no_row(tmp_path):
    secret, seen = "a value that only workers see", []
    rows = CHANGE.append_column("note", [[secret] * CHANGE.num_rows])

    def processes(parts):
        def run(listed):
            results = [result_of(worker) for worker in [start_worker(task, rows_for(task, parts)) for task in listed]]
            seen.extend([*(task.data for task in listed), *results])
            return results

        return tasks.Executor(run, 2)

    table = make_table(tmp_path)
    write(tmp_path, rows, num_parts=2, executor=processes)
    assert fares(table) == AFTER
    assert sum(row["note"] == secret for row in rows_of(table.read_snapshot())) == rows.num_rows
    assert len(seen) >= 10 and not any(secret.encode() in message for message in seen)


def test_a_task_that_outlives_its_write_adds_nothing(tmp_path):
    table, kept = make_table(tmp_path), []
    write(tmp_path, CHANGE, executor=meddling(lambda _, listed, __: kept.extend(listed)))
    before = files_under(tmp_path)
    for task in kept:
        with pytest.raises(parka.StorageError, match="no driver waits"):
            tasks.Worker().run(task, rows_for(task, cut(CHANGE, 3)))
    assert files_under(tmp_path) == before and fares(table) == AFTER


DYING_DRIVER = """
import os, pickle, sys
from task_pools import write
from test_task_failures import CHANGE, meddling

def die(number, listed, results):
    if number == int(sys.argv[2]):
        os.write(1, pickle.dumps(listed[0]))
        os.kill(os.getpid(), 9)

write(sys.argv[1], CHANGE, executor=meddling(die))
"""


@pytest.mark.parametrize("last_round", [1, 4])
def test_a_dead_driver_is_rolled_back_and_its_workers_stop(tmp_path, last_round):
    table = make_table(tmp_path)
    script = f"import sys; sys.path[:0] = {[str(Path(__file__).parent), str(Path(__file__).parents[1])]}{DYING_DRIVER}"
    died = subprocess.run([sys.executable, "-c", script, tmp_path, str(last_round)], capture_output=True, check=False)
    assert died.returncode == -9, died.stderr
    assert unowned_files(tmp_path) and fares(table) == BEFORE
    task = pickle.loads(died.stdout)
    with pytest.raises(parka.StorageError, match="no driver waits"):
        tasks.Worker().run(task, rows_for(task, [CHANGE]))
    table.upsert(rides([0], 0))
    assert ("rollback" in [instant.action for instant in table.timeline()]) == (last_round == 4)
    assert not unowned_files(tmp_path) and fares(table) == BEFORE
    assert not list(tmp_path.glob("city=rome/*"))


@pytest.mark.parametrize("failing_round", [1, 2, 3, 4])
@pytest.mark.parametrize("failure", [RuntimeError("lost the node"), KeyboardInterrupt()], ids=["error", "interrupt"])
def test_a_failed_round_leaves_the_table_as_it_was(tmp_path, failing_round, failure):
    def fail(number, *_):
        if number == failing_round:
            raise failure

    make_table(tmp_path)
    before = files_under(tmp_path)
    with pytest.raises(parka.StorageError if isinstance(failure, Exception) else KeyboardInterrupt) as raised:
        write(tmp_path, CHANGE, executor=meddling(fail))
    assert failure in (raised.value, raised.value.__cause__)
    assert files_under(tmp_path) == before


def test_a_failed_first_write_leaves_no_table(tmp_path):
    with pytest.raises(parka.BadInputError, match="the key 1 is repeated"):
        write(tmp_path / "new", rides([1, 2, 1], 0), "append", record_key="id")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("table_type", ["cow", "mor"])
@pytest.mark.parametrize("rival_round", [1, 2, 3, 4])
def test_a_lost_race_is_run_again_from_the_staged_rows(tmp_path, table_type, rival_round):
    table, staged = make_table(tmp_path, table_type), []

    def rival(number, listed, _):
        staged.extend(task for task in listed if task.part is not None)
        if number == rival_round:
            table.upsert(rides([0, 5, 20], 9))
            table.maintain()  # It must not take the driver's scratch files for a dead write's.

    commit = write(tmp_path, CHANGE, executor=meddling(rival))
    assert (commit.num_inserts, commit.num_updates, len(staged)) == (69, 6, 3)
    assert fares(table) == [(0, 9.0), *AFTER[1:]]
    assert not unowned_files(tmp_path)


def test_a_column_that_another_writer_adds_meanwhile_is_null(tmp_path):
    table = make_table(tmp_path)
    rival = meddling(lambda number, *_: number == 2 and table.upsert(rides([0, 5], 0).append_column("tip", [[1, 1]])))
    write(tmp_path, CHANGE, executor=rival)
    assert fares(table) == AFTER
    assert [row["id"] for row in rows_of(table.read_snapshot(filter="tip IS NOT NULL"))] == [0]


def test_a_write_during_a_compaction_is_kept(tmp_path):
    table = make_table(tmp_path, updates=2)
    assert table.compact(executor=meddling(lambda *_: table.upsert(rides([1], 5)))())
    assert fares(table)[:2] == [(0, 2.0), (1, 5.0)]


def spoil_scratch(folder):
    path = next(Path(folder).rglob("*.rows"))
    path.write_bytes(path.read_bytes()[:50] + b"\xff" * 8 + path.read_bytes()[58:])


@pytest.mark.parametrize(
    ("meddle", "error", "words"),
    [
        (lambda folder, results: results.pop(), parka.BadInputError, "no result for task 2 of 3"),
        (lambda folder, results: results.append(results[0][1:]), parka.BadInputError, "result is damaged"),
        (lambda folder, results: spoil_scratch(folder), parka.CorruptTableError, "scratch file.*damaged"),
        (lambda folder, results: next(folder.rglob("*.rows")).unlink(), parka.StorageError, "scratch file"),
    ],
)
def test_what_is_lost_or_damaged_on_the_way_is_named(tmp_path, meddle, error, words):
    make_table(tmp_path)
    before = files_under(tmp_path)
    with pytest.raises(error, match=words):
        write(tmp_path, CHANGE, executor=meddling(lambda number, _, results: meddle(tmp_path, results)))
    assert files_under(tmp_path) == before


def test_a_result_of_another_round_is_refused(tmp_path):
    earlier = []

    def swap(number, _, results):
        earlier.append(results[0])
        results[0] = earlier[0]

    make_table(tmp_path)
    with pytest.raises(parka.BadInputError, match="none of these tasks"):
        write(tmp_path, CHANGE, executor=meddling(swap))


def test_a_bad_row_is_found_by_its_part(tmp_path):
    make_table(tmp_path, options=BY_HAND)
    with pytest.raises(parka.BadInputError, match="part 1: row 2: the key column"):
        write(tmp_path, rides([1, 2, 3, None], 0), num_parts=2)
    with pytest.raises(parka.SchemaMismatchError, match="part 0: .*declared"):
        tasks.write_hudi(tmp_path, CHANGE.schema, 1, in_process([CHANGE.drop_columns("fare")]))


def test_a_task_is_taken_only_as_what_it_is(tmp_path):
    table, worker, kept = make_table(tmp_path), tasks.Worker(), []
    write(tmp_path, CHANGE, executor=meddling(lambda _, listed, __: kept.append(listed[0])))
    (reading,) = tasks.split(table.read_snapshot(), 1)
    for call, words in [
        (lambda: worker.run(reading), "read and not run"),
        (lambda: worker.scan(kept[0]), "run and not read"),
        (lambda: worker.run(kept[0]), "needs the rows"),
        (lambda: worker.run(kept[1], CHANGE), "takes no rows"),
        (lambda: worker.scan(reading._replace(data=reading.data[:-1])), "damaged"),
        (lambda: worker.scan(reading._replace(data=b"")), "no task"),
        (lambda: worker.scan(reading).checkpoint, "no checkpoint"),
        (lambda: tasks.split(worker.scan(reading), 2), "split again"),
        (lambda: table.compact(executor=print), "must be a parka.tasks.Executor"),
    ]:
        with pytest.raises(parka.BadInputError, match=words):
            call()
