"""Writes to tables whose keys, paths, columns or schemas Spark laid out in its less usual ways."""

from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parka
from judged_table import COMMIT_TIME, assert_same_rows
from spark_judge import WRITE
from support import soak_cases
from trip_rows import TRIPS, trips

KEYGEN, TIMED = WRITE + "keygenerator.class", "hoodie.keygen.timebased."
SCHEMA_ON_READ = {"hoodie.schema.on.read.enable": "true"}


ALTERING = SCHEMA_ON_READ | {WRITE + "schema.allow.auto.evolution.column.drop": "true"}


def timed(kind, output, **more):
    given = {"timestamp.type": kind, "output.dateformat": output} | {n.replace("_", "."): v for n, v in more.items()}
    return {TIMED + name: value for name, value in given.items()}


def places(table):
    return sorted(
        table.parka.read_snapshot(meta=True).to_arrow().select(["id", "_hoodie_partition_path"]).to_pylist(), key=str
    )


SECONDS = [0, 1711846799, 1711846800, 1729990799, 1729990800, -1, 4118083200, None]
TEXTS = ["2024-02-29T23:30:00.5Z", "2024-03-01T00:30:00.123+05:30", "20240229", None]
MOMENTS = [datetime(2024, 2, 29, 16, tzinfo=UTC), datetime(1999, 12, 31, 15, 59, tzinfo=UTC)]


@pytest.mark.parametrize(
    ("kind", "values", "options"),
    [
        (pa.int64(), SECONDS, timed("UNIX_TIMESTAMP", "yyyy/MM/dd'T'HH-mm", timezone="Europe/Berlin")),
        (pa.string(), TEXTS, timed("DATE_STRING", "yy-M-d hh", input_dateformat="yyyy-MM-dd'T'HH:mm:ss.SSSZ,yyyyMMdd")),
        (pa.timestamp("us", "UTC"), MOMENTS, timed("EPOCHMICROSECONDS", "yyyyMMdd", output_timezone="GMT+8:00")),
        (pa.date32(), [date(2024, 2, 29)], timed("SCALAR", "yyyy-MM", timestamp_scalar_time_unit="days")),
    ],
    ids=["seconds", "text", "timestamp", "date"],
)
def test_a_time_goes_to_the_partition_that_spark_gave_it(new_table, set_zone, kind, values, options):
    set_zone("America/New_York")
    options = options | {KEYGEN: "org.apache.hudi.keygen.TimestampBasedKeyGenerator"}
    table = new_table(TRIPS.append(pa.field("at", kind)), partition="at", options=options)
    table.spark_write([row for n, value in enumerate(values) for row in trips([n], 10, at=value)])
    stored = places(table)
    given = {name: value for name, value in options.items() if name.startswith(TIMED)}
    commit = table.parka_with(given).upsert(
        table.arrow([row for n, at in enumerate(values) for row in trips([n], 20, at=at)])
    )
    assert (commit.num_inserts, commit.num_updates) == (0, len(values))
    assert places(table) == stored


@pytest.mark.parametrize("version", soak_cases(1, 6, 9))
def test_the_custom_key_generator_asks_for_what_the_table_does_not_record(old_table, version):
    given = timed("EPOCHMILLISECONDS", "yyyy-MM-dd", timezone="UTC") | {
        WRITE + "partitionpath.field": "city:SIMPLE,at:TIMESTAMP"
    }
    layout = {KEYGEN: "org.apache.hudi.keygen.CustomKeyGenerator", WRITE + "hive_style_partitioning": "true"}
    table = old_table(version, TRIPS.append(pa.field("at", pa.int64())), "mor", spark_options=given | layout)
    table.spark_write(trips(range(3), 10, at=1709164800000))
    rows = table.arrow(trips([2], 20, at=1709164800001) + trips([3], 20, at=0))
    with pytest.raises(parka.UnsupportedError, match="does not record"):
        table.parka.upsert(rows)
    with pytest.raises(parka.UnsupportedError, match="spelt a partition path"):
        table.parka_with(given | {TIMED + "output.dateformat": "yyyyMMdd"}).upsert(rows)
    table.parka_with(given).upsert(rows)
    table.spark_write(trips([3], 30, at=1))
    found = table.read("parka").sort_by("id")  # Spark tries to make a number of the path.
    assert found["ts"].to_pylist() == [10, 10, 20, 30]
    assert found["_hoodie_partition_path"].to_pylist()[2:] == ["city=pune/at=2024-02-29", "city=lima/at=1970-01-01"]


def test_slashes_in_dates(new_table):
    options = {WRITE + "slash.separated.date.partitioning": "true"}
    table = new_table(TRIPS, options=options)
    table.spark_write(trips([0], 10, city="2024-02-29"))
    table.parka_with(options).upsert(table.arrow(trips([0], 20, city="2024-02-29") + trips([1], 20, city="2024-03-01")))
    assert [place["_hoodie_partition_path"] for place in places(table)] == ["2024/02/29", "2024/03/01"]


@pytest.mark.parametrize("storage", soak_cases(1, "mor", "cow"))
def test_a_table_without_meta_columns_stays_without(new_table, storage):
    options = {"hoodie.populate.meta.fields": "false"}
    table = new_table(TRIPS, storage, options=options)
    table.spark_upsert(trips(range(9), 10))
    table.upsert(trips([0, 1, 20], 20) + trips([2], 5))
    table.delete(trips([3], 0))
    table.parka.delete("id = 4")
    table.record(remove=trips([4], 0))
    table.spark_upsert(trips([1, 20], 30), options)
    for step in (table.parka.compact, lambda: table.parka.cluster(sort_by="fare"))[storage == "cow" :]:
        table.check_reader("spark", commit_times=False)
        assert step()
    for reader in ("parka", "spark"):
        table.check_reader(reader, commit_times=False)
    assert set(table.read("parka")[COMMIT_TIME].to_pylist()) == {None}


@pytest.mark.parametrize(("version", "storage"), soak_cases(1, (9, "mor"), (9, "cow"), (6, "mor")))
def test_schema_on_read_outlives_parka_s_commits(old_table, version, storage):
    point = pa.struct({"x": pa.int32(), "y": pa.int32()})
    table = old_table(version, TRIPS.append(pa.field("at", point)), storage, spark_options=SCHEMA_ON_READ)
    table.spark_write(trips(range(6), 10, rider="first", at={"x": 1, "y": 2}))
    for change in ("DROP COLUMN fare", "RENAME COLUMN rider TO name", "RENAME COLUMN at.x TO east"):
        table.sql(f"ALTER TABLE {{table}} {change}", ALTERING)

    def rows(numbers, ts, **values):
        return [{name: row[name] for name in ("id", "ts", "city")} | values for row in trips(numbers, ts)]

    def check(wanted):
        found = table.spark.read(table.path, SCHEMA_ON_READ, vectorized=False)
        assert_same_rows("spark", found.drop_columns(COMMIT_TIME).to_pylist(), wanted)
        assert_same_rows("parka", table.parka.read_snapshot().to_arrow().to_pylist(), wanted)

    handle = table.parka_with({"hoodie.keep.min.commits": 2, "hoodie.keep.max.commits": 2})
    second = rows([0], 20, name="second", at={"east": 3, "y": 4})
    # The dropped column's name comes back, and must not bring the old values with it.
    third = rows([1, 9], 30, name="third", at={"east": 2**40, "y": 6, "z": "up"}, fare=1.5, stops=[1, 2])
    for written in (second, third, third, third):
        handle.upsert(pa.Table.from_pylist(written, handle.schema if written is second else None))
    wanted = second + third + rows(range(2, 6), 10, name="first", at={"east": 1, "y": 2})
    check(wanted)
    handle.cluster(sort_by="id")
    table.sql("ALTER TABLE {table} RENAME COLUMN fare TO price", ALTERING)
    check([{"price" if name == "fare" else name: value for name, value in row.items()} for row in wanted])
    assert "rider" not in pq.read_schema(max(table.files("*_0-0-0_*.parquet"), key=lambda file: file.name[-25:])).names
