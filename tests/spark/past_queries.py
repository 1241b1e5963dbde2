"""Time travel, incremental and CDC queries by both engines, against the model's versions."""

import json

from judged_table import COMMIT_TIME, assert_same_rows
from spark_judge import QUERY_TYPE
from trip_rows import TRIPS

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


def check_query(table, query, wanted):
    assert_same_rows("Spark", table.spark.read(table.path, query).to_pylist(), wanted)
    assert_same_rows("parka", table.parka.read(query, meta=True).to_arrow().to_pylist(), wanted)


def check_as_of(table, version):
    check_query(table, {"as.of.instant": version.requested}, version.rows.values())


def check_incremental(table, start, end):
    wanted = [row for row in end.rows.values() if row[COMMIT_TIME] > start.requested]
    check_query(table, between(start.completed, end.completed), wanted)


def check_cdc(table):
    query = between("0", table.versions[-1].requested) | CDC
    found = [
        change(row["op"], row["ts_ms"], json.loads(row["before"] or "null"), json.loads(row["after"] or "null"))
        for row in table.spark.read(table.path, query).to_pylist()
    ]
    assert_same_rows("Spark", found, changes_of(table))
    assert_same_rows("parka", table.parka.read(query).to_arrow().to_pylist(), changes_of(table))
