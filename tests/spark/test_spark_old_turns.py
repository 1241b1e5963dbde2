"""Spark with its default options takes turns with parka in older table versions, and from another time zone."""

import time

import pytest

from support import soak_cases, soak_count
from turns import Turns, arrow, trip

IN_VERSION_8 = {"hoodie.write.table.version": "8", "hoodie.write.auto.upgrade": "false"}
# Hudi 0.15.0 lists folders unless it is told to use the metadata table.
BY_METADATA = {"hoodie.metadata.enable": "true", "hoodie.enable.data.skipping": "true"}
STATISTICS = {"hoodie.metadata.index.column.stats.enable": "true"}
# Hudi 0.15.0 clusters short decimals into integers, and its next merge of such a file drops their scale.
FIXED_DECIMALS = {"hoodie.parquet.writelegacyformat.enabled": "true"}
STEPS = soak_count(4, 14)


def version_of(turns):
    return (turns.path / ".hoodie/hoodie.properties").read_text().split("hoodie.table.version=")[1][0]


@pytest.mark.parametrize(
    ("storage", "indexed"), soak_cases(1, ("mor", True), ("cow", False), ("mor", False), ("cow", True))
)
@pytest.mark.usefixtures("set_zone")
def test_turns_in_version_6(old_spark, tmp_path_factory, storage, indexed):
    options = FIXED_DECIMALS | (STATISTICS if indexed else {})
    turns = Turns(old_spark, tmp_path_factory.mktemp("turns"), storage, f"6 {storage}", indexed, options)
    turns.read_options = BY_METADATA
    turns.run(STEPS)
    # Spark must go on from a compaction of the metadata table that parka has only just made.
    turns.take("parka_compact_metadata", check=False)
    turns.take("parka_archive", check=False)
    turns.take("spark_upsert")
    assert version_of(turns) == "6"


@pytest.mark.usefixtures("set_zone")
def test_a_key_that_came_back_survives_clustering_without_the_row_writer(old_spark, tmp_path_factory):
    """That clustering reads a slice's logs newest first, so a delete in one would beat the row in the next."""
    options = FIXED_DECIMALS | {"hoodie.datasource.write.row.writer.enable": "false"}
    turns = Turns(old_spark, tmp_path_factory.mktemp("turns"), "mor", "back", True, options)
    turns.take("spark_create", check=False)
    turns.parka.delete_keys(["k001"])
    turns.parka.upsert(arrow(turns.put([trip(1, 2)])))
    turns.take("spark_cluster", check=False)
    assert (turns.parka.lookup("k001").to_arrow()["ts"].to_pylist(), turns.parka.verify()) == ([2], [])


@pytest.mark.usefixtures("set_zone")
def test_decimals_keep_their_scale_through_clustering_once_parka_has_written(old_spark, tmp_path_factory):
    turns = Turns(old_spark, tmp_path_factory.mktemp("turns"), "cow", "decimals", False, {})
    turns.take("spark_create", check=False)
    turns.take("parka_upsert", check=False)
    turns.options |= {"hoodie.clustering.inline": "true", "hoodie.clustering.inline.max.commits": "1"}
    turns.take("spark_upsert", check=False)
    assert "replacecommit" in [instant.action for instant in turns.parka.timeline()]
    turns.options["hoodie.clustering.inline"] = "false"
    turns.take("spark_upsert", check=False)
    found = turns.parka.read_snapshot().to_arrow().to_pylist()
    assert {row["id"]: row["tip"] for row in found} == {row["id"]: row["tip"] for row in turns.rows.values()}


@pytest.mark.parametrize(("storage", "indexed"), soak_cases(1, ("mor", False), ("cow", True)))
@pytest.mark.usefixtures("set_zone")
def test_turns_in_version_8(spark, tmp_path_factory, storage, indexed):
    turns = Turns(spark, tmp_path_factory.mktemp("turns"), storage, f"8 {storage}", indexed, IN_VERSION_8)
    turns.run(STEPS)
    assert version_of(turns) == "8"


@pytest.mark.parametrize(
    ("spark_zone", "parka_zone"),
    soak_cases(1, ("America/Los_Angeles", "Asia/Kolkata"), ("Asia/Tokyo", "America/New_York")),
)
def test_turns_from_different_time_zones(spark, set_zone, tmp_path_factory, spark_zone, parka_zone):
    set_zone(parka_zone)
    spark.set_zone(spark_zone)
    turns = Turns(spark, tmp_path_factory.mktemp("turns"), "cow", spark_zone)
    turns.run(soak_count(2, 8))
    instants = [instant.requested_time for instant in turns.parka.timeline()]
    assert max(instants)[:10] != time.strftime("%Y%m%d%H")
