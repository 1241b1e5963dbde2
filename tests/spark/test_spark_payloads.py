"""Tables that Spark made with its own payloads and layouts."""

from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from judged_table import COMMIT_TIME, assert_same_rows
from spark_judge import WRITE
from support import soak_cases
from trip_rows import TRIPS, trips

PAYLOAD, MODELS = WRITE + "payload.class", "org.apache.hudi.common.model."


def check_values(table, wanted):
    for reader in ("spark", "parka"):
        assert_same_rows(reader, table.read(reader).drop_columns(COMMIT_TIME).to_pylist(), wanted)


@pytest.mark.parametrize(
    ("payload", "last"),
    [
        ("PartialUpdateAvroPayload", {"ts": 20, "rider": "late", "fare": 2.0}),
        ("OverwriteNonDefaultsWithLatestAvroPayload", {"ts": 5, "rider": "late", "fare": 3.0}),
    ],
)
def test_a_partial_update_fills_its_nulls_from_the_other_row(new_table, payload, last):
    options = {PAYLOAD: MODELS + payload}
    table = new_table(TRIPS, "mor", partition="", options=options)
    table.spark_write(trips([0, 1, 2], 10, rider="first", fare=1.0) + trips([3], 10, rider=None, fare=1.0))
    table.spark_write(trips([1, 2, 3], 20, rider=None, fare=2.0), options=options)
    table.spark_write(trips([2], 30, rider="third", fare=None) + trips([3], 5, rider="late", fare=3.0), options=options)
    check_values(
        table,
        trips([0], 10, rider="first", fare=1.0)
        + trips([1], 20, rider="first", fare=2.0)
        + trips([2], 30, rider="third", fare=2.0)
        + trips([3], **last),
    )


@pytest.mark.parametrize(("version", "storage"), soak_cases(2, (9, "mor"), (6, "mor"), (9, "cow"), (8, "mor")))
def test_parka_writes_partial_updates_as_spark_would(old_table, version, storage):
    options = {PAYLOAD: MODELS + "PartialUpdateAvroPayload", "hoodie.payload.ordering.field": "ts"}
    table = old_table(version, TRIPS, storage, partition="", spark_options=options)
    table.spark_write(trips(range(5), 10, rider="first", fare=1.0) + trips([5], 10, rider=None, fare=1.0))
    twice = trips([1], 21, rider="second", fare=None) + trips([1], 20, rider="lost", fare=3.0)
    table.parka.upsert(table.arrow(trips([0], 20, rider=None, fare=2.0) + twice + trips([2, 5], 5, rider="late")))
    table.parka.delete("id = 3")
    table.parka.upsert(table.arrow(trips([3], 30, rider=None, fare=None)))
    table.spark_write(trips([0], 40, rider=None, fare=None))
    check_values(
        table,
        trips([0], 40, rider="first", fare=2.0)
        + trips([1], 21, rider="second", fare=3.0)
        + trips([2, 4], 10, rider="first", fare=1.0)
        + trips([3], 30, rider=None, fare=None)
        + trips([5], 10, rider="late", fare=1.0),
    )


@pytest.mark.parametrize("version", [6, 9])
def test_parka_turns_a_delete_marker_into_a_delete(old_table, version):
    """Spark would show a marked row that sat in a data block."""
    schema, options = TRIPS.append(pa.field("Op", pa.string())), {PAYLOAD: MODELS + "AWSDmsAvroPayload"}
    table = old_table(version, schema, "mor", ordering="ts" if version == 6 else "", spark_options=options)
    table.spark_upsert(trips(range(9), 10, Op="I"))
    kept, marked = trips([0, 20], 20, Op="U"), trips([1, 2, 21], 20, Op="D")
    table.parka.upsert(table.arrow(kept + marked))
    table.record(put=kept, remove=marked)
    table.check()


@pytest.mark.parametrize(
    ("version", "database"), soak_cases(2, (9, "Postgres"), (6, "MySql"), (9, "MySql"), (6, "Postgres"))
)
def test_debezium_events_go_by_their_place_in_the_database_s_log(old_table, version, database):
    unavailable = "__debezium_unavailable_value" if database == "Postgres" else "first"

    def events(numbers, place, operation, rider):
        where = {"_event_lsn": place, "_event_bin_file": "bin.1", "_event_pos": place, "_event_seq": f"1.{place}"}
        return trips(numbers, 0, rider=rider, _change_operation_type=operation, **where)

    loaded = events(range(4), 10, "c", "first")
    options = {PAYLOAD: f"{MODELS}debezium.{database}DebeziumAvroPayload"}
    ordering = "_event_lsn" if database == "Postgres" else "_event_seq"
    table = old_table(version, pa.Table.from_pylist(loaded).schema, "mor", ordering=ordering, spark_options=options)
    table.spark_write(loaded)
    late = events([2], 5, "u", "late") + events([3], 5, "d", None)
    table.parka.upsert(table.arrow(events([0], 20, "u", unavailable) + events([1], 20, "d", None) + late))
    check_values(table, events([0], 20, "u", "first") + loaded[2:])


@pytest.mark.parametrize(("storage", "hive_style"), [("cow", "false"), ("mor", "true")])
def test_dropped_partition_columns_come_from_the_path(new_table, storage, hive_style):
    options = {
        WRITE + "drop.partition.columns": "true",
        WRITE + "hive_style_partitioning": hive_style,
        WRITE + "partitionpath.urlencode": "true",
    }
    table = new_table(TRIPS.append(pa.field("day", pa.string())), storage, partition="city,day", options=options)

    def rows(numbers, ts):
        return trips(numbers, ts, day="2024-02-29") + trips([100], ts, city="a/b: c", day="1999-01-01")

    table.spark_write(rows(range(6), 10), "insert")  # An upsert would make a MOR table that keeps the columns.
    table.record(put=rows(range(6), 10))
    table.upsert(rows([2, 9], 15))
    assert not any("city" in pq.read_schema(file).names for file in table.files("*.parquet"))
    table.check()
    table.spark_upsert(rows(range(4, 8), 20))
    table.spark_upsert(rows([0, 7], 30), {"hoodie.parquet.small.file.limit": "0"})
    assert "city" not in pq.read_schema(table.files(f"*_{table.versions[0].requested}.parquet")[0]).names
    table.check()
    found = table.parka.read_snapshot(filter="city = 'a/b: c' AND day < '2000-01-01'", meta=True).to_arrow()
    assert_same_rows("parka", found.to_pylist(), table.where(lambda row: row["id"] == 100))
    table.upsert(rows([0, 1, 30], 40))
    table.check()


def test_dropped_partition_columns_have_the_types_that_sql_declared(new_table):
    schema = TRIPS.append(pa.field("day", pa.date32())).append(pa.field("hour", pa.int32()))
    table = new_table(schema, partition="day,hour")
    table.spark.session.sql(
        f"CREATE TABLE {table.path.name} (id long, ts long, rider string, fare double, city string, day date, hour int)"
        f" USING hudi PARTITIONED BY (day, hour) LOCATION '{table.path}'"
        f" TBLPROPERTIES (primaryKey = 'id', orderingFields = 'ts', '{WRITE}drop.partition.columns' = 'true')"
    )
    table.spark_upsert(trips([0], 10, day=date(2024, 2, 29), hour=7) + trips([1], 10, day=date(1969, 1, 1), hour=None))
    assert "day" not in pq.read_schema(table.files("*.parquet")[0]).names
    table.check_reader("parka")  # Spark gives strings unless it reads through its catalog.
