"""Spark's time travel, incremental and CDC queries over parka's commits."""

import json
from itertools import pairwise

import pytest

from judged_table import COMMIT_TIME, STORAGES, assert_same_rows
from spark_judge import QUERY_TYPE
from trip_rows import TRIPS, churn, trips

CDC = {"hoodie.datasource.query.incremental.format": "cdc"}


def between(begin, end):
    read = "hoodie.datasource.read."
    return {QUERY_TYPE: "incremental", read + "begin.instanttime": begin, read + "end.instanttime": end}


def image(row):
    return row and {name: row.get(name) for name in TRIPS.names}


def change(op, ts_ms, before, after):
    return {"op": op, "ts_ms": ts_ms, "before": image(before), "after": image(after)}


def changes_of(table):
    changes, old = [], {}
    for version in table.versions:
        for identity in old | version.rows:
            before, after = old.get(identity), version.rows.get(identity)
            if before != after:
                changes.append(
                    change("u" if before and after else "d" if before else "i", version.requested, before, after)
                )
        old = version.rows
    return changes


@pytest.mark.parametrize("storage", STORAGES)
def test_each_commit_is_read_incrementally_and_as_of_its_time(new_table, storage):
    table = new_table(TRIPS, storage)
    churn(table)
    table.upsert(trips([1, 2], 5))  # All late, so the commit is empty.
    table.upsert(trips([20, 25], 1))  # Deleted keys come back older than their base rows.
    versions = table.versions
    for start, end in [*pairwise(versions), (versions[0], versions[-1])]:
        found = table.spark.read(table.path, between(start.completed, end.completed)).to_pylist()
        assert_same_rows("Spark", found, (row for row in end.rows.values() if row[COMMIT_TIME] > start.requested))
    found = table.spark.read(table.path, {"as.of.instant": versions[2].requested}).to_pylist()
    assert_same_rows("Spark", found, versions[2].rows.values())


@pytest.mark.parametrize(
    ("storage", "mode"),
    [
        ("cow", "DATA_BEFORE_AFTER"),
        ("cow", "DATA_BEFORE"),
        ("cow", "OP_KEY_ONLY"),
        ("mor", "DATA_BEFORE_AFTER"),
        ("mor-avro", "OP_KEY_ONLY"),
    ],
)
def test_cdc_gives_every_change_of_both_writers(new_table, storage, mode):
    options = {"hoodie.table.cdc.enabled": "true", "hoodie.table.cdc.supplemental.logging.mode": mode}
    table = new_table(TRIPS, storage, options=options)
    churn(table)
    table.spark_upsert(trips([1, 2, 90], 50))
    table.upsert(trips([91, 92], 60) + trips([20, 25], 1))
    table.upsert(trips([1, 2], 5))
    table.append(trips([93, 94], 60))
    table.delete(table.where(lambda row: row["city"] == "pune"))
    table.overwrite(trips([300, 303], 70), only_partitions=True)
    table.parka.drop_partitions("oslo")
    table.record(remove=table.where(lambda row: row["city"] == "oslo"))

    query = between("0", table.versions[-1].requested) | CDC
    found = [
        change(row["op"], row["ts_ms"], json.loads(row["before"] or "null"), json.loads(row["after"] or "null"))
        for row in table.spark.read(table.path, query).to_pylist()
    ]
    assert_same_rows("Spark", found, changes_of(table))
    assert_same_rows("parka", table.parka.read(query).to_arrow().to_pylist(), changes_of(table))
