"""Seeded random histories of published tables: other projects' readers find the model's rows in both views."""

import random
from typing import NamedTuple

import pyarrow as pa
import pytest
from endless_writer import SCHEMA, counters
from published_history import PublishedHistory, same_rows
from test_kills import kill_rivals, whole_commits
from upkeep import BUSY_SERVICES, completed_commits

import parka
from support import soak_cases, soak_count
from view_readers import READERS, VIEWS, assert_view_rows, assert_views_hold, iceberg_table

STEPS = soak_count(12, 30)


class Version(NamedTuple):
    commit: str
    states: list  # It must show one of these.


class Judge:
    """Checks the views after each step, and remembers their versions since the last erasure."""

    def __init__(self, history):
        self.history, self.folder, self.erasures = history, history.folder, 0
        self.versions = {name: {} for name in VIEWS}
        self.uuid, self.columns = iceberg_table(self.folder).metadata.table_uuid, dict(history.columns)

    def note_restart(self):
        """The Iceberg view may start anew only when a column's type changes. test_publish.py says at which changes."""
        uuid, columns = iceberg_table(self.folder).metadata.table_uuid, dict(self.history.columns)
        if uuid != self.uuid:
            assert any(columns.get(name, kind) != kind for name, kind in self.columns.items())
            self.versions["iceberg"] = {}
        self.uuid, self.columns = uuid, self.columns | columns

    def note_versions(self, states):
        self.note_restart()
        if self.erasures != self.history.erasures:
            self.versions, self.erasures = {name: {} for name in VIEWS}, self.history.erasures
        for name, view in VIEWS.items():
            for version, commit in view.commits(self.folder).items():
                self.versions[name].setdefault(version, Version(commit, states))

    def check_lagging(self, states):
        for read in READERS:
            found = read(self.folder)
            assert any(same_rows(found, rows) for rows in states), f"{read.__name__} gave no committed state"

    def check_present(self):
        history = self.history
        for read in READERS:
            found = read(self.folder)
            assert sorted(found.column_names) == sorted(history.columns), read.__name__
            assert_view_rows(found, history.rows, read.__name__)
        assert_views_hold(self.folder, history.rows, history.random_condition())
        self.note_versions(history.passed or [history.rows])

    def check_past(self):
        """A version can be read for as long as the table keeps its commit."""
        retained = self.history.retained_commits()
        for name, view in VIEWS.items():
            for number, version in self.versions[name].items():
                if version.commit in retained:
                    read = self.history.rng.choice(view.readers)
                    found = read(self.folder, number)
                    assert any(same_rows(found, rows) for rows in version.states), f"{read.__name__}, {number}"


@pytest.mark.parametrize(
    ("seed", "version"),
    [(seed, 9) for seed in range(soak_count(8, 64))] + [(seed, 6) for seed in range(1001, soak_count(1003, 1013))],
)
def test_history(tmp_path, cli, faulty, seed, version):
    history = PublishedHistory(tmp_path, seed, cli, faulty, version)
    judge = Judge(history)
    judge.check_present()
    for step in range(1, STEPS + 1):
        history.advance(judge.check_lagging)
        judge.check_present()
        if step % 6 == 0:
            judge.check_past()
    assert history.table.verify() == []


def commits_of_each_writer(rows):
    rows = rows.to_pylist()
    return [whole_commits(rows, writer) for writer in range(2)]


@pytest.mark.parametrize(("table_type", "retained"), soak_cases(2, ("cow", 2), ("mor", 12), ("cow", 12), ("mor", 2)))
def test_racing_writers_that_are_killed_leave_versions_of_whole_commits_in_order(tmp_path, table_type, retained):
    options = BUSY_SERVICES | {"hoodie.clean.commits.retained": retained}
    table = parka.HudiTable.create(tmp_path, SCHEMA, "id", "n", "city", table_type=table_type, options=options)
    table.upsert(pa.Table.from_pylist(counters(0, 0) + counters(1, 0), SCHEMA))
    table.publish(["iceberg", "delta"])
    rng, committed = random.Random(table_type), [0, 0]
    for _ in range(soak_count(2, 40)):
        acknowledged = kill_rivals(tmp_path, committed, rng)
        committed = commits_of_each_writer(table.read_snapshot().to_arrow())
        kept = {commit.requested_time for commit in completed_commits(table)[-retained:]}
        for view in VIEWS.values():
            *past, (present, _) = view.commits(tmp_path).items()
            versions = [*(version for version, commit in past if commit in kept), present]
            shown = [commits_of_each_writer(view.readers[0](tmp_path, version)) for version in versions]
            for writer, progress in enumerate(zip(*shown, strict=True)):
                assert list(progress) == sorted(progress)
                assert acknowledged[writer] <= progress[-1] <= committed[writer]

    table.upsert(pa.Table.from_pylist(counters(0, committed[0]), SCHEMA))
    assert_views_hold(tmp_path, table.read_snapshot().to_arrow().to_pylist())
