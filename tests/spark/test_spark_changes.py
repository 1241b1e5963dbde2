"""Spark's time travel, incremental and CDC queries over parka's commits."""

from itertools import pairwise

import pytest

from judged_table import STORAGES
from past_queries import check_as_of, check_cdc, check_incremental
from trip_rows import TRIPS, churn, trips


@pytest.mark.parametrize("storage", STORAGES)
def test_each_commit_is_read_incrementally_and_as_of_its_time(new_table, storage):
    table = new_table(TRIPS, storage)
    churn(table)
    table.upsert(trips([1, 2], 5))  # All late, so the commit is empty.
    table.upsert(trips([20, 25], 1))  # Deleted keys come back older than their base rows.
    versions = table.versions
    for start, end in [*pairwise(versions), (versions[0], versions[-1])]:
        check_incremental(table, start, end)
    check_as_of(table, versions[2])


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

    check_cdc(table)
