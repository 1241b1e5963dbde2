"""Spark and parka take turns on tables with a bucket or a global index, whichever of them made the table."""

import pyarrow as pa
import pytest

import parka
from judged_table import JudgedTable
from support import soak_count
from trip_rows import TRIPS, flagged, trips

TYPE, BUCKETS, FIELDS = "hoodie.index.type", "hoodie.bucket.index.num.buckets", "hoodie.bucket.index.hash.field"
NAMES = ["Ada", "Борис", "🧥", "10:00", "a,b", "a,b:c", "x:1,y:2", "", None, "2024-01-02 10:00:00"]
NAMED_TRIPS = TRIPS.append(pa.field("name", pa.string()))


class GlobalTable(JudgedTable):
    def identity(self, row):
        return repr([row[name] for name in self.key])

    def check(self):
        """Spark stamps a stored row anew when a late one loses to it."""
        for reader in ("parka", "spark"):
            self.check_reader(reader, commit_times=False)


def check_lookups(table, rows):
    wanted = [row for row in table.rows.values() if row["id"] in {each["id"] for each in rows}]
    found = table.parka.lookup(table.arrow(rows)).to_arrow()
    assert sorted(zip(*found.select(["id", "ts", "city"]).to_pydict().values(), strict=True)) == sorted(
        (row["id"], row["ts"], row["city"]) for row in wanted
    )


def buckets_of_keys(table):
    rows = table.parka.read_snapshot(meta=True).to_arrow().to_pylist()
    return {row["_hoodie_record_key"]: row["_hoodie_file_name"][:8] for row in rows}


@pytest.mark.parametrize(("key", "fields"), [("name", None), ("name,ts,id", "id,name")])
def test_each_key_gets_the_bucket_that_spark_gives_it(new_table, key, fields):
    options = {TYPE: "BUCKET", BUCKETS: "7"} | ({FIELDS: fields} if fields else {})
    rows = [row | {"name": name} for row, name in zip(trips(range(10), 1), NAMES, strict=True) if name or "," in key]
    ours, sparks = (new_table(NAMED_TRIPS, "cow", key, "", "", options) for _ in range(2))
    ours.append(rows)
    sparks.spark_upsert(rows)
    assert buckets_of_keys(ours) == buckets_of_keys(sparks)
    assert sparks.parka_with(options).upsert(sparks.arrow(rows)).num_updates == len(rows)


@pytest.mark.parametrize(
    ("storage", "maker"), [("mor", "spark"), ("cow", "parka"), ("mor", "parka")][: soak_count(1, 3)]
)
def test_turns_on_a_bucket_table(new_table, storage, maker):
    options = {TYPE: "BUCKET", BUCKETS: "3"}
    table = new_table(TRIPS, storage, options=options)
    if maker == "spark":
        table.spark_upsert(trips(range(0, 60, 3), 10))
        with pytest.raises(parka.UnsupportedError, match=BUCKETS):
            table.upsert(trips([1], 20))
        with pytest.raises(parka.BadInputError, match="not written with 6 buckets"):
            table.parka_with({BUCKETS: 6}).upsert(table.arrow(trips([1], 20)))
        table.parka_with(options).upsert(table.arrow(trips([0], 11)))
        table.record(put=trips([0], 11))
    table.upsert(trips(range(0, 40, 2), 20))
    table.delete(trips([4, 6, 8], 0))
    table.upsert(trips([4, 10], 15) + flagged(trips([12], 30)) + trips(range(41, 50), 20))
    table.spark_upsert(trips([2, 4, 6, 41], 40) + trips([14], 5) + trips(range(50, 56), 40), options)
    table.upsert(trips(range(52, 62), 50))
    table.check()
    check_lookups(table, trips(range(0, 70, 2), 0))
    if storage == "mor":
        table.spark_compact()
        table.append(trips(range(70, 76), 60))
        table.check_reader("parka")
    groups = [(piece.partition, piece.file_id[:8]) for piece in table.parka.file_slices()]
    assert len(groups) == len(set(groups))


GLOBAL_INDEXES = {
    "simple": {TYPE: "GLOBAL_SIMPLE"},
    "bloom": {TYPE: "GLOBAL_BLOOM"},
    "record": {
        TYPE: "RECORD_INDEX",
        "hoodie.metadata.enable": "true",
        "hoodie.metadata.record.index.enable": "true",
        "hoodie.metadata.record.index.min.filegroup.count": "2",
        "hoodie.record.index.update.partition.path": "true",
    },
}


@pytest.mark.parametrize(
    ("index", "storage", "maker"),
    [("simple", "mor", "parka"), ("record", "mor", "spark"), ("bloom", "cow", "spark"), ("record", "cow", "parka")][
        : soak_count(2, 4)
    ],
)
def test_turns_on_a_global_table(spark, set_zone, tmp_path, index, storage, maker):
    options = GLOBAL_INDEXES[index]
    table = GlobalTable(spark, tmp_path, TRIPS, storage, options=options)
    (table.spark_upsert if maker == "spark" else table.append)(trips(range(30), 10))
    moves = trips([0, 1, 2], 20, city="oslo") + trips([3], 5, city="pune") + trips([30], 20)
    table.parka_with({} if index == "record" else options).upsert(table.arrow(moves))
    table.record(put=moves)
    table.upsert(trips([4, 5], 5) + trips([6, 7], 20))
    table.delete(trips([8, 9], 0, city="oslo"))
    table.spark_upsert(trips([0, 30, 10, 8], 30, city="pune") + trips([2], 30, city="oslo") + trips([1], 15), options)
    check_lookups(table, trips(range(12), 0))
    table.upsert(trips([0, 10, 9], 40) + trips([30], 25) + trips([8], 40, city="lima"))
    table.check()
    keyed = spark.read(tmp_path, where="id IN (0, 8, 9, 10)")
    assert sorted(keyed["ts"].to_pylist()) == [40] * 4
