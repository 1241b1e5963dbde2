"""A random history of a table that has both views, with services, undoing, killed writers and racing ones."""

import copy
import math
import os
import signal
import subprocess
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from history_model import Model
from random_filters import literal
from random_history import History
from rowsets import FLAG, rows_of
from upkeep import BUSY_RETAINED, BUSY_SERVICES, BY_HAND, completed_commits

import parka
from view_readers import Condition, assert_view_rows

# A writer is killed as it is about to publish the first file whose name ends so.
KILL_POINTS = [
    "commit",
    ".avro",
    ".metadata.json",
    ".json",
    ".bin",
    ".checkpoint.parquet",
    *(f"{n}.json" for n in "05"),
]


class State(NamedTuple):
    """What a restore goes back to."""

    commit: parka.Commit
    model: Model
    columns: dict


def same_rows(found, wanted):
    try:
        assert_view_rows(found, wanted)
    except AssertionError:
        return False
    return True


class PublishedHistory(History):
    """After `advance`, the attribute `passed` has the rows of each state that the table was in during that step."""

    def __init__(self, folder, seed, cli, faulty, version=9, **catalog):
        self.is_busy = seed % 3 == 0
        super().__init__(folder / "table", seed, version, BUSY_SERVICES if self.is_busy else BY_HAND)
        self.kept_from = ""  # No clean has had leave to end the snapshots from this completion time on.
        self.scratch, self.cli, self.faulty = folder, cli, faulty
        self.states, self.passed, self.erasures = [], [], 0
        # Some tables are published from the start, and others once they have files without field ids, and logs.
        for _ in range(self.rng.choice([0, 0, 4])):
            self.write()
        self.table.publish(["iceberg", "delta"], **catalog)

    @property
    def rows(self):
        return list(self.model.rows.values())

    def write(self):
        commit = self.step().commit
        self.states.append(State(commit, copy.deepcopy(self.model), dict(self.columns)))

    def upsert_with_flags(self):
        """The model's tombstones never expire, so where cleans would end them the deletes leave none."""
        if not self.is_busy:
            return super().upsert_with_flags()
        deleted = dict.fromkeys(self.ordering) | {FLAG: True}
        rows = [row | deleted if self.rng.random() < 0.3 else row for row in self.random_rows()]
        self.model.upsert(rows)
        return self.table.upsert(self.stream(rows, self.schema.append(pa.field(FLAG, pa.bool_()))))

    def note_clean(self, num_retained):
        retained = completed_commits(self.table)[-num_retained:]
        self.kept_from = max([self.kept_from, *(commit.completion_time for commit in retained[:1])])

    def retained_commits(self):
        """The requested times of the commits to which time travel is still promised."""
        return {each.requested_time for each in completed_commits(self.table) if each.completion_time >= self.kept_from}

    def serve(self):
        table = self.table
        services = [table.cluster, lambda: table.cluster(list(self.key)), table.archive, table.maintain]
        if self.mor:
            services += [table.compact, lambda: table.compact(logs=True), lambda: table.compact(schedule_only=True)]
        print(self.rng.choice(services)())

    def clean(self):
        num_retained = self.rng.choice([1, 3])
        print(self.table.clean(num_retained), self.table.clean(orphans=True))
        self.note_clean(num_retained)

    def restore(self):
        if not self.states:
            return
        index = self.rng.randrange(max(0, len(self.states) - 3), len(self.states))
        try:
            print(self.table.restore(self.states[index].commit))
        except (parka.HistoryCleanedError, parka.UnsupportedError) as refusal:
            print(refusal)
            return
        del self.states[index + 1 :]
        self.model, self.columns = copy.deepcopy(self.states[index].model), dict(self.states[index].columns)

    def erase(self):
        if not self.model.rows:
            return
        value = self.rng.choice(list(self.model.rows))[0]
        self.table.maintain()  # An erasure waits for what is pending.
        print(self.table.erase(f"{self.identity[0]} = {literal(value)}"))
        self.model.remove(key for key in [*self.model.rows, *self.model.tombstones] if key[0] == value)
        self.states, self.erasures = [], self.erasures + 1

    def upsert_command(self, rows, name):
        pq.write_table(pa.Table.from_pylist(rows, self.schema), self.scratch / name)
        return [self.cli.path, "upsert", self.folder, self.scratch / name]

    def rows_after(self, rows):
        model = copy.deepcopy(self.model)
        model.upsert(rows)
        return list(model.rows.values())

    def kill_a_writer(self, check_meanwhile):
        rows, point = self.random_rows(), self.rng.choice(KILL_POINTS)
        command = [*self.faulty("pause", point), *self.upsert_command(rows, "killed.parquet")]
        commit_before = self.table.latest_commit()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as writer:
            os.waitid(os.P_PID, writer.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
            writer.kill()
        print("killed at", point, writer.returncode)
        assert writer.returncode in (0, -signal.SIGKILL)
        if self.table.latest_commit() != commit_before:
            self.model.upsert(rows)
            self.note_homes()
            self.passed.append(self.rows)
        check_meanwhile(self.passed)
        self.write()  # Which finds the views behind.

    def race_two_writers(self):
        """They write different keys, so the rows that they leave do not depend on who wins."""
        rows, halves = self.random_rows(), ([], [])
        keys = list(dict.fromkeys(self.model.key(row) for row in rows))
        for row in rows:
            halves[keys.index(self.model.key(row)) % 2].append(row)
        commands = [self.upsert_command(half, f"{n}.parquet") for n, half in enumerate(halves) if half]
        writers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
        assert [writer.wait(120) for writer in writers] == [0] * len(writers)
        self.passed += map(self.rows_after, halves)
        self.model.upsert(rows)
        self.note_homes()

    def advance(self, check_meanwhile=lambda states: None):
        """`check_meanwhile` is called while the views may be behind, with the states that they may then show."""
        steps = [self.write] * 9 + [self.serve] * 3 + [self.race_two_writers, self.kill_a_writer] * 2
        step = self.rng.choice([*steps, self.clean, self.restore, self.erase])
        print("--", step.__name__)
        self.passed = [self.rows]
        step(check_meanwhile) if step == self.kill_a_writer else step()
        self.passed.append(self.rows)
        if self.is_busy:
            self.note_clean(BUSY_RETAINED)
        assert_view_rows(rows_of(self.table.read_snapshot()), self.rows, "parka")

    def random_condition(self):
        """On a value that is stored, and often a column's least or greatest, where a wrong bound would show."""
        column = self.rng.choice([name for name, kind in self.columns.items() if not pa.types.is_nested(kind)])
        values = pa.array([row.get(column) for row in self.rows], self.columns[column]).drop_null().to_pylist()
        comparisons = ["=", "<", "<=", ">", ">="]
        if pa.types.is_floating(self.columns[column]):  # Engines differ on whether NaN is greater than a number.
            values, comparisons = [value for value in values if not math.isnan(value)], comparisons[:3]
        if pa.types.is_boolean(self.columns[column]):
            comparisons = ["="]
        if not values or self.rng.random() < 0.15:
            return Condition(column)
        value = self.rng.choice([min(values), max(values), self.rng.choice(values)])
        return Condition(column, self.rng.choice(comparisons), value)
