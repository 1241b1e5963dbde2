"""More kinds of table go between types and versions under Spark's eyes. Only `./dev soak` runs this file."""

import pyarrow as pa
import pytest

import parka
from spark_judge import WRITE
from trip_rows import TRIPS, trips
from turns import Turns


@pytest.mark.parametrize(("storage", "version"), [("cow", 9), ("mor", 6), ("mor", 9), ("cow", 6)])
@pytest.mark.usefixtures("set_zone")
def test_spark_s_own_table_is_changed_between_its_turns(spark, old_spark, tmp_path_factory, storage, version):
    options = {"hoodie.parquet.writelegacyformat.enabled": "true"} if version == 6 else {}
    turns = Turns(old_spark if version == 6 else spark, tmp_path_factory.mktemp("turns"), storage, 1, options=options)
    for step in ("spark_create", "spark_upsert", "parka_set_properties", "parka_set_type", "parka_move_version"):
        turns.take(step, check=False)
    turns.take("spark_upsert")


@pytest.mark.parametrize("payload", ["PartialUpdateAvroPayload", "AWSDmsAvroPayload"])
def test_a_payload_keeps_its_meaning_there_and_back(old_table, spark, old_spark, payload):
    options = {
        WRITE + "payload.class": f"org.apache.hudi.common.model.{payload}",
        "hoodie.payload.ordering.field": "ts",
    }
    table = old_table(6, TRIPS.append(pa.field("Op", pa.string())), "mor", partition="", spark_options=options)
    table.spark_write(trips(range(4), 10, rider="first", Op="I"))
    kept = dict.fromkeys(range(4), "first")
    for key, (version, table.spark) in enumerate([(9, spark), (6, old_spark)]):
        table.parka.set_version(version)
        table.spark_write(trips([key], 20, rider=None, Op="D"))
        if payload == "AWSDmsAvroPayload":
            del kept[key]
        for reader in ("spark", "parka"):
            assert {row["id"]: row["rider"] for row in table.read(reader).to_pylist()} == kept


@pytest.mark.usefixtures("set_zone")
def test_hudi_0_reads_widened_columns_behind_an_empty_commit(old_spark, tmp_path):
    parka.write_hudi(tmp_path, pa.table({"id": [1, 2], "n": [1, 2]}), record_key="id", table_type="mor")
    parka.write_hudi(tmp_path, pa.table({"id": [2], "n": [2.5]}))
    parka.HudiTable(tmp_path).set_properties({"hoodie.table.version": 6, "hoodie.table.cdc.enabled": True})
    assert old_spark.read(tmp_path).sort_by("id")["n"].to_pylist() == [1, 2.5]
