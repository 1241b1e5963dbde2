"""Small tables for the tests of the health checks and of the services' front ends."""

import os
import time
from pathlib import Path

import pyarrow as pa

import parka
from support import files_under

# So that work piles up for a test to find.
BY_HAND = {
    "hoodie.compact.inline": False,
    "hoodie.log.compaction.inline": False,
    "hoodie.clustering.inline": False,
    "hoodie.clean.automatic": False,
    "hoodie.archive.automatic": False,
}
BUSY_RETAINED = 2
# So that most commits are followed by a service, and many kills land in one.
BUSY_SERVICES = {
    "hoodie.clean.policy": "KEEP_LATEST_COMMITS",
    "hoodie.clean.commits.retained": BUSY_RETAINED,
    "hoodie.keep.min.commits": "4",
    "hoodie.keep.max.commits": "6",
    "hoodie.compact.inline": "true",
    "hoodie.compact.inline.max.delta.commits": "3",
}
NO_PACKING = {"hoodie.parquet.small.file.limit": 0}
SHORT_TIMELINE = {"hoodie.keep.min.commits": 3, "hoodie.keep.max.commits": 4}


PER_PARTITION = {"hoodie.index.type": "SIMPLE"}


def rides(keys, fare, city="oslo"):
    keys = list(keys)
    return pa.table({"id": keys, "city": [city] * len(keys), "fare": [float(fare)] * len(keys)})


def make_table(folder, table_type="mor", updates=0, options=BY_HAND, **layout):
    """Ten rides in one file group, of which the first is then updated that many times."""
    schema = rides([0], 0).schema
    table = parka.HudiTable.create(folder, schema, "id", None, "city", table_type, options=options, **layout)
    table.append(rides(range(10), 0))
    for update in range(updates):
        table.upsert(rides([0], update + 1))
    return table


def fares(table, *timestamp):
    return sorted((row["id"], row["fare"]) for row in table.read_snapshot(*timestamp).to_arrow().to_pylist())


def completed_commits(table):
    """Writes and rewrites, archived ones too, in the order in which they completed."""
    commits = [each for each in table.timeline(archived=True) if each.state == "completed" and "commit" in each.action]
    return sorted(commits, key=lambda commit: commit.completion_time)


def leave_heartbeat(folder, instant):
    """One from another machine, which stopped a day ago."""
    heartbeat = Path(folder, ".hoodie/.heartbeat", instant)
    heartbeat.parent.mkdir(exist_ok=True)
    heartbeat.write_text("elsewhere")
    os.utime(heartbeat, (time.time() - 86400,) * 2)


def leave_unfinished(folder, commit):
    """As if the commit's writer had died just before publishing it."""
    (completed,) = (
        Path(folder, ".hoodie").glob(f"{commit.requested_time}.*commit")
        if commit.requested_time == commit.completion_time
        else Path(folder, ".hoodie/timeline").glob(f"{commit.requested_time}_*")
    )
    completed.unlink()
    leave_heartbeat(folder, commit.requested_time)


def assert_sound(folder, repeated_keys=0):
    """Every check runs, none changes a file, and no file is damaged."""
    before = files_under(folder)
    table = parka.HudiTable(folder)
    # A record index has one place for a key, so it misses one of two copies.
    findings = [each for each in table.verify() if not (repeated_keys and "record index lacks keys" in each.message)]
    assert [each.kind for each in findings for _ in range(each.count)] == ["duplicate_keys"] * repeated_keys
    page = table.report()
    assert all(finding.kind in page for finding in table.doctor())
    assert all(piece.file_id in page for piece in table.file_slices())
    if earliest := table.describe()["earliest_commit"]:
        table.read_snapshot(earliest).to_arrow()
    assert files_under(folder) == before
