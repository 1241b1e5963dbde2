"""Spark skips files by the indexes that parka made or kept, and then writes to them itself."""

from contextlib import contextmanager

import pytest

import parka
from judged_table import assert_same_rows
from spark_judge import WRITE
from support import soak_count
from turns import KEYS, SCHEMA, Turns, arrow, trip

STRICT = "hoodie.fileIndex.dataSkippingFailureMode"
COLUMNS = ("rider", "day", "seen", "fare")

pytestmark = pytest.mark.usefixtures("set_zone")


@pytest.fixture(autouse=True)
def without_fallback(spark):
    """Otherwise Spark reads every file if it cannot read an index."""
    spark.session.conf.set(STRICT, "strict")
    yield
    spark.session.conf.unset(STRICT)


@contextmanager
def unreadable(files):
    """A query succeeds meanwhile only if it skips them."""
    kept = {file: file.read_bytes() for file in files}
    assert kept
    for file, content in kept.items():
        file.write_bytes(bytes(len(content)))
    yield
    for file, content in kept.items():
        file.write_bytes(content)


def assert_spark_finds(turns, where, holds):
    found = turns.spark.read(turns.path, where=where).select(SCHEMA.names).cast(SCHEMA)
    wanted = list(filter(holds, turns.rows.values()))
    assert wanted
    assert_same_rows(f"Spark where {where}", found.to_pylist(), wanted)


def equals(row, column):
    literal = f"{row[column]}D" if column == "fare" else f"'{row[column]}'"
    return f"{column} = {literal}", lambda other: other[column] == row[column]


@pytest.mark.parametrize(
    ("storage", "version"), [("cow", 9), ("mor", 9), ("mor", 8)][soak_count(1, 0) : soak_count(2, 3)]
)
def test_spark_asks_and_keeps_the_secondary_indexes_of_parka(spark, tmp_path_factory, storage, version):
    """The table has no statistics, so nothing else could skip a file."""
    turns = Turns(
        spark, tmp_path_factory.mktemp("secondary"), storage, 0, options={"hoodie.write.table.version": version}
    )
    options = {"hoodie.table.version": version, "hoodie.metadata.record.index.min.filegroup.count": 2}
    table = parka.HudiTable.create(turns.path, SCHEMA, "id", "ts", "city", storage, options=options)
    table.append(arrow(turns.put([trip(number, 0) for number in range(KEYS // 2)])))
    for column in COLUMNS:
        table.create_index(f"by_{column}", column)

    (row,) = turns.put([trip(1, 1) | {"rider": "a$b\\"}])
    table.upsert(arrow([row]))
    with unreadable(turns.path.glob("lima/*.parquet")):
        assert_spark_finds(turns, r"rider = 'a$b\\'", lambda other: other == row)
        for column in COLUMNS[1:]:
            assert_spark_finds(turns, *equals(row, column))

    spark.write(
        turns.path, arrow(turns.put([trip(1, 2), trip(KEYS, 2)])), turns.options | {WRITE + "operation": "upsert"}
    )
    table.archive()
    assert_spark_finds(turns, *equals(trip(1, 2), "rider"))

    # A log of Spark's leaves all indexes but the first behind.
    table.drop_index(["by_rider", "by_seen", "by_fare"])
    where = equals(trip(1, 2), "day")[0]
    scan = table.read_snapshot(filter=where)
    assert sorted(scan.to_arrow()["id"].to_pylist()) == ["k001", f"k{KEYS:03}"]
    if storage == "mor":
        assert "may have left it incomplete" in scan.explain()
        table.build_index()
    assert "secondary_index_by_day gave 2 keys" in table.read_snapshot(filter=where).explain()
    assert table.verify() == []


EXPRESSIONS = {
    "upper": "column_stats(rider) OPTIONS (expr='upper')",
    "clock": "column_stats(ts) OPTIONS (expr='from_unixtime', format='mm:ss')",
    "later": "column_stats(day) OPTIONS (expr='date_add', days='3')",
    "dated": "column_stats(seen) OPTIONS (expr='to_date')",
}


def test_parka_keeps_the_expression_indexes_of_spark(spark, tmp_path_factory):
    """Without partition statistics, Spark skips partitions by an expression index too."""
    no_statistics = {"hoodie.metadata.index.column.stats.enable": "false"}
    turns = Turns(spark, tmp_path_factory.mktemp("expressions"), "mor", 0, options=no_statistics)
    turns.take("spark_create", check=False)
    for name in list(EXPRESSIONS)[: soak_count(2, 4)]:
        turns.spark_create_index(name, f"USING {EXPRESSIONS[name]}")

    def assert_finds(row):
        ts = row["ts"]
        for where in [
            f"upper(rider) = '{row['rider'].upper()}'",
            f"from_unixtime(ts, 'mm:ss') = '00:{ts:02}'",
            f"date_add(day, 3) = date_add('{row['day']}', 3)",
            f"to_date(seen) = to_date(TIMESTAMP '{row['seen']}')",
        ][: soak_count(2, 4)]:
            assert_spark_finds(turns, f"{where} AND ts + 0 = {ts}", lambda other: other["ts"] == ts)

    rows = turns.put([trip(1, 30), trip(KEYS, 30) | {"city": "rome"}])
    turns.parka.upsert(arrow([*rows, *turns.put([trip(KEYS + 1, 5) | {"city": "kyiv"}])]))
    with unreadable(turns.path.glob("kyiv/*.parquet")):
        assert_spark_finds(turns, "upper(rider) = 'R0030'", lambda row: row["ts"] == 30)
    assert_finds(rows[0])

    # Spark now makes these partitions' bounds anew, from those that parka gave its files.
    turns.write(turns.put([trip(4, 2), trip(KEYS + 2, 2) | {"city": "rome"}]), "upsert")
    turns.parka.archive()
    assert_finds(rows[0])
    assert turns.parka.verify() == []


def test_parka_keeps_the_bloom_filters_of_spark(spark, tmp_path_factory):
    options = {
        "hoodie.index.type": "BLOOM",
        "hoodie.bloom.index.use.metadata": "true",
        "hoodie.metadata.index.bloom.filter.enable": "true",
        "hoodie.metadata.index.bloom.filter.file.group.count": "2",
        "hoodie.index.bloom.num_entries": "100",
    }
    turns = Turns(spark, tmp_path_factory.mktemp("blooms"), "cow", 0, options=options)
    turns.spark_create()
    turns.write(turns.put([row | {"rider": "first"} for row in turns.rows.values()]), "upsert")
    turns.spark_create_index("riders", "USING bloom_filters(rider) OPTIONS (expr='identity')")

    # The bounds of each file cover the rider and the key that the other has.
    rows = [
        trip(number, ts) | {"city": city} for number, ts, city in [(51, 1, "rome"), (52, 2, "kyiv"), (53, 3, "rome")]
    ]
    turns.parka.upsert(arrow(turns.put(rows)))
    with unreadable(turns.path.glob("rome/*.parquet")):
        assert_spark_finds(turns, *equals(rows[1], "rider"))
        assert_spark_finds(turns, *equals(rows[1], "id"))

    turns.write(turns.put([row | {"ts": 9} for row in rows]), "upsert")
    turns.parka.clean(retain_commits=1)
    turns.parka.archive()
    assert_spark_finds(turns, *equals(rows[0], "rider"))
    assert (turns.parka.read_snapshot().to_arrow().num_rows, turns.parka.verify()) == (len(turns.rows), [])


@pytest.mark.parametrize("maker", ["spark", "parka"][: soak_count(1, 2)])
def test_spark_finds_the_keys_of_parka_by_a_partitioned_record_index(spark, tmp_path_factory, maker):
    options = {
        "hoodie.index.type": "RECORD_LEVEL_INDEX",
        "hoodie.metadata.record.level.index.enable": "true",
        "hoodie.metadata.record.level.index.min.filegroup.count": "2",
    }
    no_statistics = {"hoodie.metadata.index.column.stats.enable": "false"}
    options = no_statistics | (options if maker == "spark" else {})
    turns = Turns(spark, tmp_path_factory.mktemp("partitioned"), "mor", 0, options=options)
    if maker == "spark":
        turns.spark_create()
    else:
        stored = {"hoodie.index.type": "RECORD_LEVEL_INDEX"}
        table = parka.HudiTable.create(turns.path, SCHEMA, "id", "ts", "city", "mor", options=stored)
        table.append(arrow(turns.put([trip(number, 0) for number in range(KEYS // 2)])))

    def twins(ts, cities):
        return [trip(number, ts) | {"city": city} for number in (1, 70, 71) for city in cities]

    def found():
        rows = turns.parka.read_snapshot(filter="id IN ('k001', 'k070', 'k071')").to_arrow().to_pylist()
        return sorted((row["id"], row["city"], row["ts"]) for row in rows)

    cities = ["oslo", "new_york-1"]
    turns.parka.upsert(arrow(twins(1, cities)))
    turns.parka.cluster("fare")
    turns.write(twins(2, ["rome"]), "upsert")
    turns.parka.upsert(arrow(twins(3, ["kyiv", "rome"])))
    turns.parka.archive()
    # Spark mixes up the rows of one key in several partitions of a batch, so each key comes once.
    last = [trip(number, 4) | {"city": city} for number, city in [(1, "new_york-1"), (70, "kyiv"), (71, "rome")]]
    turns.write(last, "upsert")
    stamps = {(row["id"], row["city"]): row["ts"] for row in twins(1, cities) + twins(3, ["kyiv", "rome"]) + last}
    assert found() == sorted((*place, ts) for place, ts in stamps.items())
    assert turns.parka.verify() == []
    assert "record_index" in [index.name for index in turns.parka.indexes()]
