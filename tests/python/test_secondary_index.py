"""Secondary indexes, as parka alone makes, keeps and asks them. Spark judges them in tests/spark."""

import json
import math
import shutil
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest
from indexed_history import GlobalHistory
from metadata_tables import listed, make_table, metadata_files, rides, stamps
from task_pools import SpreadTable
from test_histories import assert_rows

import parka
from support import add_properties, soak_count

NAME = "secondary_index_by_rider"
TYPES = pytest.mark.parametrize("table_type", ["cow", "mor"])
TWO_GROUPS = {"hoodie.metadata.record.index.min.filegroup.count": 2}


def indexed_table(folder, table_type="cow", options=None):
    table = make_table(folder, table_type, TWO_GROUPS | (options or {}))
    table.create_index("by_rider", "rider")
    return table


def index_line(scan):
    return next((line for line in scan.explain().splitlines() if line.startswith("secondary index")), None)


def assert_exact(table):
    """The index gives each rider's keys and no others, which a scan of the whole table tells."""
    rows = table.read_snapshot().to_arrow().to_pylist()
    for rider in {row["rider"] for row in rows if row["rider"]} | {"r000", "r001"}:
        wanted = sorted((row["id"], row["ts"]) for row in rows if row["rider"] == rider)
        assert stamps(table, filter=f"rider = '{rider}'") == wanted
        assert f"{NAME} gave {len(wanted)} key" in index_line(table.read_snapshot(filter=f"rider = '{rider}'"))
    assert table.verify() == []


def test_it_comes_with_what_it_needs_and_goes_alone(tmp_path, cli):
    table = make_table(tmp_path, options={})
    everything = ["files", "record_index", NAME]
    assert [step.indexes for step in table.create_index("by_rider", "RIDER", dry_run=True)] == [everything]
    assert table.indexes() == []

    assert cli("index", "create", tmp_path, "by_rider", "RIDER").stderr.endswith(f": {', '.join(everything)}\n")
    assert table.indexes()[-1] == parka.Index(NAME, "secondary_index", "rider", None)
    assert cli("index", "list", tmp_path).stdout.splitlines()[-1].split() == [NAME, "secondary_index", "rider"]
    assert_exact(table)

    assert [step.indexes for step in table.drop_index("by_rider")] == [[NAME]]
    assert (listed(tmp_path), metadata_files(tmp_path, "secondary*")) == (everything[:2], [])
    assert NAME not in (tmp_path / ".hoodie/.index_defs/index.json").read_text()
    assert index_line(table.read_snapshot(filter="rider = 'r000'")) is None

    table.create_index("by_rider", "ts")
    assert "gave 30 keys" in index_line(table.read_snapshot(filter="ts = 0"))
    assert [step.indexes for step in table.drop_index("record_index")] == [everything[1:]]


@TYPES
@pytest.mark.parametrize("version", [8, 9])
def test_it_stays_exact_through_writes_and_services(tmp_path, table_type, version):
    table = indexed_table(tmp_path, table_type, {"hoodie.table.version": version})
    first = table.upsert(rides([1, 2, 40], 1))
    steps = [
        lambda: table.upsert(rides([2, 3], 5)),
        lambda: table.upsert(rides([2, 4], 3)),  # The first is late.
        lambda: table.upsert(rides([6], 6).set_column(3, "city", [["pune"]])),
        lambda: table.upsert(rides([7], 0).set_column(3, "city", [["pune"]])),  # It moves, and keeps its rider.
        lambda: table.delete_keys([1, 8]),
        lambda: table.delete("rider = 'r005'"),
        lambda: table.append(rides([50, 51], 7)),
        lambda: table.compact(logs=table_type == "mor"),
        lambda: table.cluster("rider"),
        lambda: table.overwrite(rides([3, 9], 8), only_partitions=True),
        lambda: table.rollback(table.upsert(rides([9, 11], 9))),
        table.compact,
        table.archive,
        lambda: table.drop_partitions(["oslo"]),
        lambda: table.restore(first),
        lambda: SpreadTable(tmp_path).upsert(rides([1, 3, 60], 10)),
        lambda: SpreadTable(tmp_path).delete_keys(rides([3], 0).select(["id", "city"])),
        lambda: table.overwrite(rides([1, 70], 11)),
        table.build_index,
    ]
    for step in steps:
        step()
        assert_exact(table)


@pytest.mark.parametrize("seed", [1, 8, 9, 17, 20, 27, *range(40, soak_count(40, 100))])
def test_random_histories(tmp_path, seed):
    history = GlobalHistory(tmp_path / "table", seed, 9, TWO_GROUPS)
    texts = [name for name, kind in history.columns.items() if kind == pa.string() and name not in history.key]
    for number, name in enumerate(texts):
        history.table.create_index(f"by_{number}", name)

    for _ in range(soak_count(8, 25)):
        step, name = history.step(), history.rng.choice(texts)
        values = [row[name] for row in history.random_rows()[:3] + step.rows[:2] if row[name]]
        scan = history.table.read_snapshot(filter=[(name, "in", [*values, "none"])])
        wanted = [row for row in step.rows if row[name] in values]
        assert_rows(scan, wanted, f"{name} among {values}")
        assert f"gave {len(wanted)} key" in index_line(scan) or "so many" in index_line(scan)
    assert history.table.verify() == []


VALUES = {
    "text": (pa.string(), ["", "a$b", "a", "a\\", "\\$", "\0", "\uffee", "\U0001f600", "é"]),
    "small": (pa.int32(), [0, -1, 1, 10, 2**31 - 1]),
    "large": (pa.int64(), [0, -(2**63), 7, 77]),
    "single": (pa.float32(), [0.5, 0.10000000149011612, 3e7, math.inf]),
    "real": (pa.float64(), [0.0, -0.0, 0.1, 1e7, 1e-5, 2.0**60, -math.inf]),
    "day": (pa.date32(), [date(1969, 12, 31), date(1970, 1, 1), date(2025, 3, 1)]),
    "seen": (pa.timestamp("us", "UTC"), [datetime(1970, 1, 1, tzinfo=UTC), datetime(2025, 3, 1, 1, 2, 3, 4, UTC)]),
    "logged": (pa.timestamp("ms", "UTC"), [datetime(1970, 1, 1, tzinfo=UTC), datetime(2025, 3, 1, tzinfo=UTC)]),
}


@pytest.mark.parametrize("name", VALUES)
def test_each_type_is_found_by_its_values(tmp_path, name):
    kind, values = VALUES[name]
    keys = [f"$k\\{number}$" for number in range(len(values) + 1)]
    rows = pa.table({"id": keys, "trip": pa.StructArray.from_arrays([pa.array([*values, None], kind)], [name])})
    table = parka.HudiTable.create(tmp_path, rows.schema, "id", options=TWO_GROUPS)
    table.append(rows.slice(0, 2))
    table.create_index("i", f"trip.{name}")
    table.append(rows.slice(2))

    for value in (value for value in values if value != "\0"):
        scan = table.read_snapshot(filter=[(f"trip.{name}", "=", value)])
        wanted = [key for key, other in zip(keys, values, strict=False) if other == value]
        assert sorted(scan.to_arrow()["id"].to_pylist()) == sorted(wanted)
        is_disputed = value in (3e7, 2.0**60)  # Java's releases print these differently.
        assert index_line(scan) is None if is_disputed else f"gave {len(wanted)} key" in index_line(scan)
    assert table.verify() == []


@pytest.mark.parametrize("key", [None, ["id", "city"]])
def test_any_kind_of_record_key_serves(tmp_path, key):
    table = parka.HudiTable.create(tmp_path, rides([], 0).schema, key, partition_by="city", options=TWO_GROUPS)
    table.append(rides(range(9), 0))
    table.create_index("by_rider", "rider")
    table.append(rides(range(9, 20), 1))
    table.delete("id = 11")
    table.cluster()
    assert_exact(table)


def test_only_filters_that_name_the_values_ask_it(tmp_path):
    table = indexed_table(tmp_path)
    table.upsert(rides([1, 2], 1))
    many = ", ".join(f"'r{number:03}'" for number in range(1, 5000))
    for where, count in [
        ("rider = 'r001' AND id > 1", 1),
        (f"rider IN ({many})", 2),
        ("rider = 'x' OR rider = 'r001'", 2),
    ]:
        assert len(stamps(table, filter=where)) == count
        assert "gave 2 keys" in index_line(table.read_snapshot(filter=where))
    for where, count in [("rider = 'r001' OR id = 3", 3), ("rider != 'r001'", 22), ("rider IS NULL", 6)]:
        assert len(stamps(table, filter=where)) == count
        assert index_line(table.read_snapshot(filter=where)) is None


def test_a_common_value_is_scanned_for(tmp_path):
    table = indexed_table(tmp_path)
    table.append(rides(range(100, 25100), 1))
    scan = table.read_snapshot(filter="rider = 'r001'")
    assert scan.to_arrow().num_rows == 20000
    assert "a scan is faster" in index_line(scan)


@TYPES
def test_it_answers_only_for_the_snapshot_that_it_is_of(tmp_path, table_type):
    table = indexed_table(tmp_path, table_type)
    first = table.upsert(rides([1], 1))
    pinned = table.read_snapshot()
    last = table.upsert(rides([1], 2))
    assert stamps(table, timestamp=first, filter="rider = 'r001'") == [(1, 1)]
    assert "only the latest snapshot" in index_line(table.read_snapshot(first, filter="rider = 'r001'"))
    assert "gave 1 key" in index_line(table.read_snapshot(last, filter="rider = 'r002'"))

    for overtake in (lambda: None, table.archive, table.build_index):
        overtake()
        assert parka.sql("SELECT id FROM t WHERE rider = 'r001'", t=pinned).to_arrow()["id"].to_pylist() == [1]


def test_sql_makes_shows_asks_and_drops_it(tmp_path):
    table = make_table(tmp_path, options={})
    table.upsert(rides([1, 2], 1))
    parka.sql("CREATE INDEX by_rider ON t (rider); CREATE INDEX IF NOT EXISTS BY_RIDER ON TABLE t (ts)", t=table)
    assert parka.sql("SHOW INDEXES FROM t", t=table).to_arrow().to_pylist() == [
        {"index_name": "record_index", "index_type": "record_index", "col_name": ""},
        {"index_name": NAME, "index_type": "secondary_index", "col_name": "rider"},
    ]

    # Without the other partitions' rows, only a query that the index guides can succeed.
    for file in tmp_path.glob("lima/*.parquet"):
        file.write_bytes(bytes(file.stat().st_size))
    for count in (2, 3, 8, 3000):
        values = ", ".join(f"'r{number:03}'" for number in range(1, count))
        found = parka.sql(f"SELECT id FROM t WHERE rider IN ({values}) ORDER BY id", t=table).to_arrow()
        assert found["id"].to_pylist() == [1, 2]

    parka.sql("DROP INDEX by_rider ON t; DROP INDEX IF EXISTS by_rider ON t", t=table)
    with pytest.raises(parka.CorruptTableError):
        parka.sql("SELECT id FROM t WHERE rider = 'r001'", t=table).to_arrow()


@pytest.mark.parametrize(
    ("statement", "error", "words"),
    [
        ("CREATE INDEX by_rider ON t (ts)", parka.BadInputError, f"already has the index {NAME}"),
        ("CREATE INDEX i ON t (ts, city)", parka.BadInputError, "one column"),
        ("CREATE INDEX i ON t (nothing)", parka.BadInputError, "no column 'nothing'"),
        ("CREATE INDEX i ON t (id)", parka.BadInputError, "is the record key"),
        ("CREATE INDEX `../i` ON t (ts)", parka.BadInputError, "letters, digits and underscores"),
        ("CREATE INDEX column_stats ON t (ts)", parka.BadInputError, "one of Hudi's own"),
        ("CREATE INDEX i ON t USING column_stats(ts) OPTIONS (expr='hour')", parka.UnsupportedError, "USING"),
        ("DROP INDEX other ON t", parka.BadInputError, "no index 'other'"),
        ("DROP INDEX by_rider", parka.BadInputError, "expected ON"),
    ],
)
def test_a_wrong_statement_changes_nothing(tmp_path, statement, error, words):
    table = indexed_table(tmp_path)
    with pytest.raises(error, match=words):
        parka.sql(statement, t=table)
    assert listed(tmp_path) == ["files", "record_index", NAME]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"hoodie.table.version": 6}, "version 8 or later"),
        ({"hoodie.index.type": "SIMPLE"}, "each partition has its own"),
        ({"hoodie.index.type": "RECORD_LEVEL_INDEX"}, "the table's is partitioned"),
    ],
)
def test_some_tables_cannot_have_one(tmp_path, options, words):
    with pytest.raises((parka.BadInputError, parka.UnsupportedError), match=words):
        make_table(tmp_path, options=options).create_index("by_rider", "rider")


def test_a_value_that_it_cannot_hold_is_refused(tmp_path):
    rows = pa.table({"id": [1], "text": ["a"], "real": [1.0], "flag": [True]})
    table = parka.HudiTable.create(tmp_path, rows.schema, "id", options=TWO_GROUPS)
    table.create_index("by_text", "text")
    table.create_index("by_real", "real")
    table.append(rows)
    with pytest.raises(parka.UnsupportedError, match="'flag' is of the type bool"):
        table.create_index("by_flag", "flag")
    with pytest.raises(parka.BadInputError, match="secondary_index_by_text holds none of over 32767"):
        table.upsert(rows.set_column(1, "text", [["a" * 40000]]))
    with pytest.raises(parka.BadInputError, match="value 2e23, which the index secondary_index_by_real"):
        table.upsert(rows.set_column(2, "real", [[2e23]]))
    assert (table.read_snapshot().to_arrow().to_pylist(), table.verify()) == (rows.to_pylist(), [])


def test_its_column_may_only_become_a_longer_integer(tmp_path):
    rows = pa.table({"id": [1], "count": pa.array([5], pa.int32())})
    table = parka.HudiTable.create(tmp_path, rows.schema, "id", options=TWO_GROUPS)
    table.append(rows)
    table.create_index("by_count", "count")
    table.upsert(pa.table({"id": [2], "count": [2**40]}))
    with pytest.raises(
        parka.UnsupportedError, match="'count' has the index secondary_index_by_count, and so cannot be"
    ):
        table.overwrite(pa.table({"id": [3]}), replace_schema=True)
    with pytest.raises(parka.UnsupportedError, match="cannot become string"):
        table.overwrite(pa.table({"id": [3], "count": ["a"]}), replace_schema=True)
    assert "gave 2 keys" in index_line(table.read_snapshot(filter=f"count IN (5, {2**40})"))
    assert table.verify() == []


@pytest.mark.parametrize("undo", ["restore", "rollback"])
def test_going_back_to_before_its_column_drops_it(tmp_path, undo):
    table = parka.HudiTable.create(tmp_path, rides([], 0).drop(["rider"]).schema, "id", "ts", options=TWO_GROUPS)
    first = table.append(rides(range(5), 0).drop(["rider"]))
    added = table.upsert(rides([1], 1))
    table.create_index("by_rider", "rider")
    table.create_index("by_city", "city")
    for dry_run, columns in [(True, ["city", "rider"]), (False, ["city"])]:
        steps = getattr(table, undo)(first if undo == "restore" else added, dry_run=dry_run)
        assert [step.service for step in steps] == ["drop_index", undo]
        assert sorted(index.column for index in table.indexes() if index.column) == columns

    table.upsert(rides([2], 1).drop(["rider"]))
    table.upsert(rides([2, 3], 2))
    table.create_index("by_rider", "rider")
    assert_exact(table)


def test_going_back_to_when_its_name_meant_another_type_drops_it(tmp_path):
    first = parka.write_hudi(tmp_path, pa.table({"id": [1], "a": [[1]], "b": ["x"]}), record_key="id")
    table = parka.HudiTable(tmp_path)
    table.drop_column("a")
    table.rename_column("b", "a")
    table.create_index("by_a", "a")
    table.restore(first)
    table.upsert(table.read_snapshot())
    assert ([index.name for index in table.indexes() if index.column], table.verify()) == ([], [])


def test_an_erasure_takes_the_value_out_of_it(tmp_path):
    table = indexed_table(tmp_path, "mor")
    table.upsert(rides([1], 1))
    before = set(metadata_files(tmp_path, f"{NAME}/*secondary*"))
    assert table.erase("rider = 'r001'").rows == 1
    assert not before & set(metadata_files(tmp_path, f"{NAME}/*"))
    assert_exact(table)


def test_verify_finds_an_index_that_is_behind(tmp_path):
    table = indexed_table(tmp_path / "table")
    definitions = tmp_path / "table/.hoodie/.index_defs/index.json"
    add_properties(tmp_path / "table", "hoodie.table.metadata.partitions=files,record_index")
    table.upsert(rides([1], 1))
    table.delete_keys([2])
    add_properties(tmp_path / "table", f"hoodie.table.metadata.partitions=files,record_index,{NAME}")
    assert NAME in json.loads(definitions.read_text())["indexDefinitions"]

    problems = sorted(finding.message.rpartition(": ")[2] for finding in table.verify())
    assert problems == ["it has entries that no row has", f"the index {NAME} lacks rows of this file group"]
    table.build_index()
    assert_exact(table)


def test_a_lost_or_damaged_index_is_done_without(tmp_path):
    table = indexed_table(tmp_path)
    table.upsert(rides([1], 1))
    for file in metadata_files(tmp_path, f"{NAME}/*.hfile"):
        file.write_bytes(bytes(file.stat().st_size))
    for harm in (lambda: None, lambda: shutil.rmtree(tmp_path / ".hoodie/metadata" / NAME)):
        harm()
        assert stamps(table, filter="rider = 'r001'") == [(1, 1)]
        assert "not used" in index_line(table.read_snapshot(filter="rider = 'r001'"))
        assert [finding.kind for finding in table.verify()] == ["metadata_differs"]
    table.upsert(rides([2], 1))
    assert_exact(table)


def test_it_follows_a_change_of_type_or_version(tmp_path):
    table = indexed_table(tmp_path, "mor")
    for ts, change in enumerate(
        [lambda: table.set_version(8), lambda: table.set_type("cow"), lambda: table.set_version(9)]
    ):
        change()
        table.upsert(rides([1, 2 + ts], 1 + ts))
        assert_exact(table)
    with pytest.raises(parka.BadInputError, match=f"version 6 cannot have the index {NAME}"):
        table.set_version(6)


def test_a_repair_brings_it_back(tmp_path):
    table = indexed_table(tmp_path)
    next(tmp_path.glob("oslo/*.parquet")).unlink()
    table.repair("missing")
    assert_exact(table)


@pytest.mark.parametrize(("table_type", "logs"), [("cow", "auto"), ("mor", "auto"), ("mor", "always")])
def test_it_stays_exact_through_partial_upserts(tmp_path, table_type, logs):
    table = indexed_table(tmp_path, table_type, {"parka.partial.logs": logs})
    for change in [
        rides([1, 2, 5], 1).select(["id", "rider"]),
        rides([2, 3, 40], 2).select(["id", "ts", "city"]),
        rides([2, 4], 1).select(["id", "ts", "rider"]),
        pa.table({"id": [1], "city": ["rome"]}),
    ]:
        table.upsert(change, partial=True)
        assert_exact(table)


def test_it_does_not_go_with_non_blocking_concurrency(tmp_path):
    mode = {"hoodie.write.concurrency.mode": "NON_BLOCKING_CONCURRENCY_CONTROL"}
    table = make_table(tmp_path, "mor", {"hoodie.bucket.index.num.buckets": 1}, partition_by=None)
    table.build_index("record_index")
    table.create_index("by_rider", "rider")
    with pytest.raises(parka.BadInputError, match="does not go with a record index"):
        parka.HudiTable(tmp_path, mode).upsert(rides([1], 1))
    table.upsert(rides([1], 1))

    add_properties(tmp_path, *map("=".join, mode.items()))
    with pytest.raises(parka.UnsupportedError, match="does not go with a record index"):
        table.upsert(rides([1], 2))
    table.drop_index("record_index")
    table.upsert(rides([1], 2))
    with pytest.raises(parka.UnsupportedError):
        table.create_index("by_rider", "rider")
    assert table.verify() == []


def test_a_statement_may_only_lengthen_its_column(tmp_path):
    rows = pa.table({"id": [1], "count": pa.array([5], pa.int32()), "other": [1]})
    table = parka.HudiTable.create(tmp_path, rows.schema, "id", options=TWO_GROUPS)
    table.append(rows)
    table.create_index("by_count", "count")
    for change in "DROP COLUMN count", "ALTER COLUMN count TYPE string":
        with pytest.raises(parka.UnsupportedError, match="by_count"):
            parka.sql(f"ALTER TABLE t {change}", t=table)
    parka.sql("ALTER TABLE t ALTER COLUMN count TYPE bigint", t=table)
    table.upsert(pa.table({"id": [2], "count": [2**40], "other": [1]}))
    assert "gave 2 keys" in index_line(table.read_snapshot(filter=f"count IN (5, {2**40})"))
    assert table.verify() == []
