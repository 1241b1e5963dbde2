"""Spark reads what a hop with history and a quarantine stores, and sees only the rows that an overwrite changed."""

import pytest
from hop_runs import hop, new_orders, orders, run
from rowsets import assert_same_rows

import parka

pytestmark = pytest.mark.usefixtures("set_zone")


def test_spark_reads_a_history_and_a_quarantine(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = new_orders((1, "oslo", 1), (2, "rome", -1))
    source.upsert(orders((1, "lima", 1), (3, None, -3)))
    expect = [{"name": "positive", "check": "amount > 0", "on_failure": "quarantine"}]
    run(hop("kept", history=True, expect=expect, table_type="mor"))

    for name in "kept", "kept_quarantine":
        ours = parka.HudiTable(name).read_snapshot().to_arrow()
        assert ours.num_rows == 2
        assert_same_rows(spark.read(tmp_path / name).select(ours.column_names).cast(ours.schema), ours)


def test_spark_s_incremental_query_gives_only_the_changes(spark, tmp_path):
    table = new_orders((1, "oslo", 1), (2, "rome", 2), (3, "rome", 3), name=tmp_path)
    commit = table.overwrite(orders((1, "oslo", 1), (2, "rome", 5)), only_changes=True)
    since = {
        "hoodie.datasource.query.type": "incremental",
        "hoodie.datasource.read.begin.instanttime": commit.requested_time,
    }
    assert spark.read(tmp_path, since)["id"].to_pylist() == [2]
