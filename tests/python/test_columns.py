"""Columns are added, dropped, renamed, retyped and moved, and no data file is rewritten."""

import json
import random
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from column_model import Model
from rowsets import assert_changes_rebuild, assert_same_rows, rows_of, values
from task_pools import SpreadTable, read

import parka
from support import files_under, soak_count, stored_properties
from view_readers import VIEWS, assert_views_hold

MOR = {"hoodie.table.type": "MERGE_ON_READ"}
KEEP = {"hoodie.clean.commits.retained": 1000}
SHORT_TIMELINE = {"hoodie.keep.min.commits": 2, "hoodie.keep.max.commits": 3}
STATISTICS = {"hoodie.metadata.index.column.stats.enable": True}
VOUCHED = {"hoodie.schema.on.read.enable": True}
NON_BLOCKING = {
    "hoodie.index.type": "BUCKET",
    "hoodie.bucket.index.num.buckets": 1,
    "hoodie.write.concurrency.mode": "NON_BLOCKING_CONCURRENCY_CONTROL",
}
LAYOUTS = [
    {"hoodie.table.cdc.enabled": True} | STATISTICS,
    MOR | STATISTICS | SHORT_TIMELINE | {"hoodie.index.type": "RECORD_INDEX"},
    MOR | {"hoodie.logfile.data.block.format": "avro", "parka.key.cache": "always"},
    SHORT_TIMELINE,
    MOR | SHORT_TIMELINE | VOUCHED | {"hoodie.table.version": 6},
]


def trips(*keys, ts=1, **columns):
    rows = [{"id": key, "ts": ts, "city": "oslo", "fare": key * 10, "tip": key} for key in keys]
    return pa.Table.from_pylist([row | columns for row in rows])


def create(folder, first, options=None, **layout):
    layout = {"record_key": "id", "ordering_fields": "ts", "partition_by": "city"} | layout
    table = parka.HudiTable.create(folder / "t", first.schema, **layout, options=KEEP | (options or {}))
    table.upsert(first)
    return table


@pytest.fixture
def table(tmp_path):
    return create(tmp_path, trips(1, 2, 3))


def data_files(folder):
    return {path: size for path, size in files_under(folder).items() if ".hoodie" not in path.parts}


def check_filters(table, model):
    for column in model.root.members:
        found = [row[column.name] for row in model.named() if row[column.name] is not None]
        if column.members or pa.types.is_floating(column.type):
            continue
        for value in found[:1]:
            literal = f"'{value}'" if isinstance(value, str | date) else value
            wanted = [row for row in model.named() if row[column.name] == value]
            assert_same_rows(table.read_snapshot(filter=f"{column.name} = {literal}"), wanted, column.name)
        wanted = [row for row in model.named() if row[column.name] is None]
        assert_same_rows(table.read_snapshot(filter=f"{column.name} IS NULL"), wanted, column.name)


@pytest.mark.parametrize("seed", range(soak_count(len(LAYOUTS), 150)))
def test_random_histories_keep_to_the_model(tmp_path, seed):
    rng, options = random.Random(seed), LAYOUTS[seed % len(LAYOUTS)]
    model = Model(rng)
    table = create(tmp_path, model.upsert(range(12)), options)
    past = [(table.latest_commit(), model.root, dict(model.rows))]

    for _ in range(30):
        step = rng.choice(["alter"] * 5 + ["upsert"] * 4 + ["delete", "compact", "plan", "logs", "cluster", "restore"])
        if step == "alter":
            files = data_files(tmp_path)
            try:
                step = model.alter(table)
            except parka.CommitConflictError as refusal:
                assert "is pending" in str(refusal)
            assert data_files(tmp_path) == files
        elif step == "upsert":
            table.upsert(model.upsert(rng.sample(range(16), 3)))
        elif step == "delete" and model.rows:
            table.delete_keys([key := rng.choice(list(model.rows))])
            del model.rows[key]
        elif step == "cluster":
            table.cluster("id")
        elif step == "restore":
            del past[rng.randrange(len(past)) + 1 :]
            table.restore(past[-1][0])
            model.root, model.rows = past[-1][1], dict(past[-1][2])
        elif "hoodie.table.type" in options and not (step == "logs" and "hoodie.table.version" in options):
            table.compact(logs=step == "logs", schedule_only=step == "plan")

        assert table.schema.names == model.schema.names, step
        assert_same_rows(table.read_snapshot(), model.named(), step)
        check_filters(table, model)
        if step not in ("compact", "plan", "logs", "cluster", "restore"):
            past.append((table.latest_commit(), model.root, dict(model.rows)))

    for commit, root, rows in past:
        assert_same_rows(table.read_snapshot(commit), map(root.named, rows.values()), f"as of {commit}")
    assert_same_rows(read(table.read_snapshot()), model.named(), "as tasks")
    assert table.verify() == []


@pytest.mark.parametrize("options", [{}, MOR, {"hoodie.table.cdc.enabled": True}], ids=["cow", "mor", "cdc"])
def test_change_queries_cross_a_rename_and_a_name_that_came_back(tmp_path, options):
    table = create(tmp_path, trips(1, 2, 3), options)
    start = table.latest_commit()
    middle = table.upsert(trips(1, ts=2, fare=11))
    table.rename_column("fare", "price")
    table.drop_column("tip")
    table.add_column("fare", "int64")
    table.upsert(trips(2, ts=3, price=22, fare=7).drop_columns("tip"))
    end = table.delete_keys([3])

    def row(key, ts, price, fare=None):
        return {"id": key, "ts": ts, "city": "oslo", "price": price, "fare": fare}

    before, after = [row(1, 1, 10), row(2, 1, 20), row(3, 1, 30)], [row(1, 2, 11), row(2, 3, 22, 7)]
    assert_changes_rebuild(table, start, end, before, after, ["id", "city"])

    # A range has the columns of its end, but in Spark's options the latest.
    assert rows_of(table.read_incremental(start, middle)) == trips(1, ts=2, fare=11).to_pylist()
    as_spark = {
        "hoodie.datasource.query.type": "incremental",
        "hoodie.datasource.read.begin.instanttime": start.completion_time,
        "hoodie.datasource.read.end.instanttime": middle.completion_time,
    }
    assert rows_of(table.read(as_spark)) == rows_of(read(table.read(as_spark))) == [row(1, 2, 11)]
    [change] = rows_of(table.read(as_spark | {"hoodie.datasource.query.incremental.format": "cdc"}))
    assert (change["before"], change["after"]) == (row(1, 1, 10), row(1, 2, 11))
    assert "tip" in table.read({"as.of.instant": middle.requested_time}).schema.names


PROMOTIONS = [
    (
        pa.int32(),
        7,
        [("int64", 7), ("float", 7.0), ("double", 7.0), ("decimal(12,2)", Decimal("7.00")), ("string", "7")],
    ),
    (pa.int64(), 2**24 + 1, [("float", 2.0**24), ("double", 2.0**24 + 1), ("decimal(9,0)", 2**24 + 1)]),
    (pa.int64(), -5, [("string", "-5")]),
    (pa.float32(), 0.1, [("double", 0.1), ("decimal(5,2)", Decimal("0.10")), ("string", "0.1")]),
    (pa.float64(), 1.005e7, [("decimal(9,1)", Decimal("10050000.0")), ("string", "1.005E7")]),
    (pa.decimal128(5, 2), Decimal("1.50"), [("decimal(9,2)", 1.5), ("decimal(7,4)", 1.5), ("string", "1.50")]),
    (pa.date32(), date(2025, 2, 3), [("string", "2025-02-03")]),
    (pa.binary(), b"ok", [("string", "ok")]),
    (pa.string(), "2025-02-03", [("date", date(2025, 2, 3)), ("binary", b"2025-02-03")]),
    (pa.string(), "12.345", [("decimal(5,2)", Decimal("12.35"))]),
]


@pytest.mark.parametrize("options", [{}, MOR | STATISTICS], ids=["cow", "mor"])
def test_every_promotion_of_hudi_s(tmp_path, options):
    cases = [(kind, value, *target) for kind, value, targets in PROMOTIONS for target in targets]
    rows = trips(1, 2)
    for number, (kind, value, _, _) in enumerate(cases):
        rows = rows.append_column(f"c{number}", pa.array([value, None], kind))
        rows = rows.append_column(f"l{number}", pa.array([[value], []], pa.list_(kind)))
    table = create(tmp_path, rows, options)
    table.upsert(rows.slice(0, 1))

    for number, (_, _, kind, _) in enumerate(cases):
        table.set_column_type(f"c{number}", kind)
        table.set_column_type(f"l{number}.element", kind)
    for _ in range(2):
        [first] = rows_of(table.read_snapshot(filter="id = 1"))
        for number, (_, _, kind, wanted) in enumerate(cases):
            assert (first[f"c{number}"], first[f"l{number}"]) == (wanted, [wanted]), kind
        table.upsert(table.read_snapshot(filter="id = 2").to_arrow())
        table.cluster("id")


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (lambda t: t.rename_column("id", "key"), parka.UnsupportedError, "'id' cannot be renamed.*record key"),
        (lambda t: t.drop_column("ts"), parka.UnsupportedError, "'ts' cannot be dropped.*ordering"),
        (lambda t: t.drop_column(["tip", "city"]), parka.UnsupportedError, "'city' cannot be dropped.*partition"),
        (lambda t: t.set_column_type("id", "string"), parka.UnsupportedError, "'id' cannot change its type"),
        (lambda t: t.rename_column("fair", "x"), parka.BadInputError, "nearest name is 'fare'"),
        (lambda t: t.rename_column("fare", "TIP"), parka.BadInputError, "already has a column 'tip'"),
        (lambda t: t.rename_column("fare", "_hoodie_x"), parka.BadInputError, "reserved"),
        (lambda t: t.rename_column("fare", ""), parka.BadInputError, "empty"),
        (lambda t: t.drop_column("_hoodie_record_key"), parka.BadInputError, "meta columns"),
        (lambda t: t.add_column("fare.x", "int"), parka.BadInputError, "has no members"),
        (lambda t: t.add_column("x", "list<int"), parka.BadInputError, "is not a type"),
        (lambda t: t.add_column("x", 3), parka.BadInputError, "a pyarrow type"),
        (lambda t: t.move_column("fare"), parka.BadInputError, "where column 'fare' goes"),
        (lambda t: t.move_column("fare", after="fare"), parka.BadInputError, "after itself"),
        (lambda t: t.set_column_type("fare", "int32"), parka.SchemaMismatchError, "can become float, double"),
        (lambda t: t.set_column_type("fare", "list<int64>"), parka.SchemaMismatchError, "to or from a list"),
        (lambda t: t.set_column_type("fare", "decimal(1,0)"), parka.SchemaMismatchError, "'fare' has the value 10"),
    ],
)
def test_a_refusal_names_the_cause_and_changes_nothing(table, tmp_path, change, error, words):
    files = files_under(tmp_path)
    with pytest.raises(error, match=words):
        change(table)
    assert files_under(tmp_path) == files


def test_a_second_change_of_type_may_not_change_the_values_of_the_first(table):
    table.set_column_type("fare", "double")
    with pytest.raises(parka.UnsupportedError, match="'fare' is still int64 in older files"):
        table.set_column_type("fare", "string")
    table.cluster("id")
    table.set_column_type("fare", "string")
    assert values(table.read_snapshot(), "fare") == ["10.0", "20.0", "30.0"]


def test_a_value_in_a_log_stands_in_the_way_too(tmp_path):
    table = create(tmp_path, trips(1, 2, day="2025-01-01"), MOR)
    table.upsert(trips(1, ts=2, day="soon"))
    table.upsert(trips(1, ts=3, day="2025-01-02"))
    with pytest.raises(parka.SchemaMismatchError, match=r"parka compact.*'soon'"):
        table.set_column_type("day", "date")
    table.compact()
    table.set_column_type("day", "date")
    assert values(table.read_snapshot(), "day") == [date(2025, 1, 1), date(2025, 1, 2)]


def test_version_6_needs_the_owner_s_word_for_hudi_0_x(tmp_path):
    table = create(tmp_path, trips(1), {"hoodie.table.version": 6})
    table.move_column("tip", first=True)
    with pytest.raises(parka.UnsupportedError, match=r"Hudi 0\.x.*hoodie\.schema\.on\.read\.enable"):
        table.rename_column("fare", "price")
    parka.HudiTable(tmp_path / "t", VOUCHED).rename_column("fare", "price")
    assert values(table.read_snapshot(), "price") == [10]


def test_partial_logs_are_compacted_first(tmp_path):
    table = create(tmp_path, trips(1, 2), MOR | {"parka.partial.logs": "always"})
    table.upsert(trips(1, fare=7).drop_columns("tip"), partial=True)
    with pytest.raises(parka.UnsupportedError, match="parka compact"):
        table.rename_column("fare", "price")

    table.compact()
    table.rename_column("fare", "price")
    table.upsert(trips(2, price=8).drop_columns(["tip", "fare"]), partial=True)
    assert sorted((row["price"], row["tip"]) for row in rows_of(table.read_snapshot())) == [(7, 1), (8, 2)]


def test_an_index_keeps_its_column_and_outlives_the_change_of_another(tmp_path):
    table = create(tmp_path, trips(1, 2), STATISTICS)
    table.rename_column("fare", "price")
    table.create_index("by_price", "price")
    with pytest.raises(parka.UnsupportedError, match="by_price"):
        table.rename_column("price", "fare")

    table.rename_column("tip", "fare")
    table.upsert(trips(3, price=20).drop_columns("tip"))
    assert values(table.read_snapshot(filter="price = 20"), "id", "fare") == [(2, 2), (3, 30)]
    assert values(table.read_snapshot(filter="price = 10"), "id", "fare") == [(1, 1)]


def test_the_history_survives_a_change_of_version_and_of_type(tmp_path):
    model = Model(random.Random(1))
    table = create(tmp_path, model.upsert(range(12)), MOR | VOUCHED | SHORT_TIMELINE)
    for change in {"hoodie.table.version": 6}, {"hoodie.table.version": 9}, {"hoodie.table.type": "COPY_ON_WRITE"}:
        for keys in range(3), range(2, 5), range(10, 14):
            model.alter(table)
            table.upsert(model.upsert(keys))
        table.set_properties(change)
        assert_same_rows(table.read_snapshot(), model.named(), change)


def test_only_a_change_that_needs_the_history_starts_it(tmp_path):
    table = create(tmp_path, trips(1).append_column("n", pa.array([1], pa.int32())))
    table.add_column("note", "string", first=True, comment="why")
    table.set_column_type("n", pa.int64())
    table.move_column("tip", after="note")
    assert not (tmp_path / "t/.hoodie/.schema").exists()
    assert "hoodie.schema.on.read.enable" not in stored_properties(tmp_path / "t")

    # The history has the type that the first file has.
    table.rename_column("n", "count")
    versions = json.loads(max((tmp_path / "t/.hoodie/.schema").iterdir()).read_text())["schemas"]
    assert [(each["fields"][-1]["name"], each["fields"][-1]["type"]) for each in versions] == [
        ("count", "long"),
        ("n", "long"),
        ("n", "int"),
    ]
    assert versions[0]["fields"][5]["doc"] == "why"
    assert stored_properties(tmp_path / "t")["hoodie.schema.on.read.enable"] == "true"


@pytest.mark.parametrize("options", [{}, MOR], ids=["cow", "mor"])
def test_a_write_that_is_under_way_follows(tmp_path, options):
    first = trips(1, 2, at={"x": 1, "y": 2})
    table, other = create(tmp_path, first, options), parka.HudiTable(tmp_path / "t")

    def batches():
        yield from trips(2, ts=2, fare=21, at={"x": 3, "y": 4}).to_batches()
        parka.sql(
            """ALTER TABLE t RENAME COLUMN fare TO price; ALTER TABLE t RENAME COLUMN tip TO fare;
               ALTER TABLE t DROP COLUMN at.x; ALTER TABLE t ADD COLUMN at.x BIGINT;
               ALTER TABLE t ALTER COLUMN price TYPE STRING""",
            t=other,
        )

    table.upsert(pa.RecordBatchReader.from_batches(first.schema, batches()))
    assert values(table.read_snapshot(), "id", "price", "fare", "at") == [
        (1, "10", 1, {"y": 2, "x": None}),
        (2, "21", 2, {"y": 4, "x": None}),
    ]


@pytest.mark.parametrize("options", [{}, MOR, MOR | NON_BLOCKING], ids=["cow", "mor", "non-blocking"])
def test_a_partial_upsert_that_is_under_way_follows(tmp_path, options):
    table = create(tmp_path, trips(1, 2), options | {"parka.partial.logs": "always"})
    given = trips(2, ts=2, fare=21).drop_columns("tip")

    def batches():
        yield from given.to_batches()
        parka.HudiTable(tmp_path / "t").rename_column("fare", "price")
        parka.HudiTable(tmp_path / "t").rename_column("tip", "fare")

    table.upsert(pa.RecordBatchReader.from_batches(given.schema, batches()), partial=True)
    assert values(table.read_snapshot(), "id", "price", "fare") == [(1, 10, 1), (2, 21, 2)]


def test_a_write_that_is_under_way_keeps_a_new_comment(table, tmp_path):
    def batches():
        parka.HudiTable(tmp_path / "t").set_column_comment("fare", "in øre")
        yield from trips(4).to_batches()

    table.upsert(pa.RecordBatchReader.from_batches(trips(4).schema, batches()))
    assert [column.get("comment") for column in table.describe()["columns"]] == [None, None, None, "in øre", None]


def test_an_ingest_goes_on_under_the_new_names(table, tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    pq.write_table(trips(4), inbox / "1.parquet")
    parka.ingest(tmp_path / "t", folder=inbox, once=True)
    table.rename_column("fare", "price")

    pq.write_table(trips(5, price=7), inbox / "2.parquet")
    assert parka.ingest(tmp_path / "t", folder=inbox, once=True).num_records == 1
    assert values(table.read_snapshot(filter="id > 3"), "id", "price", "fare") == [(4, 40, None), (5, 7, 50)]


def test_tasks_write_after_a_rename(table, tmp_path):
    table.rename_column("fare", "price")
    SpreadTable(tmp_path / "t").upsert(trips(1, 4, ts=2).rename_columns({"fare": "price"}))
    assert values(table.read_snapshot(), "price") == [10, 20, 30, 40]


def test_a_restore_to_before_the_history_leaves_none_behind(tmp_path):
    table = create(tmp_path, trips(1), SHORT_TIMELINE)
    first = table.latest_commit()
    parka.sql("ALTER TABLE t CHANGE fare x BIGINT; ALTER TABLE t CHANGE tip fare BIGINT", t=table)
    table.restore(first)
    for ts in range(2, 9):
        table.upsert(trips(2, ts=ts))
    assert values(table.read_snapshot(), "fare", "tip") == [(10, 1), (20, 2)]
    assert not list((tmp_path / "t/.hoodie").glob(".schema/*"))


def test_an_overwrite_replaces_the_columns_of_a_table_with_a_history(table):
    renamed = table.rename_column("fare", "price")
    rows = trips(7, price=[1], note="n").drop_columns("tip")
    table.overwrite(rows, replace_schema=True)
    assert rows_of(table.read_snapshot()) == rows.to_pylist()
    assert values(table.read_snapshot(renamed), "price") == [10, 20, 30]


def test_files_are_skipped_under_the_new_name(tmp_path):
    table = create(tmp_path, trips(1), STATISTICS | {"hoodie.parquet.small.file.limit": 0})
    for key in (2, 3, 4):
        table.upsert(trips(key))
    skipped = table.read_snapshot(filter="fare = 20").explain()
    assert (
        skipped
        != parka.HudiTable(tmp_path / "t", {"hoodie.enable.data.skipping": False})
        .read_snapshot(filter="fare = 20")
        .explain()
    )
    table.rename_column("fare", "price")
    assert table.read_snapshot(filter="price = 20").explain().replace("price", "fare") == skipped

    table.rename_column("tip", "fare")
    assert values(table.read_snapshot(filter="fare = 2"), "id") == [2]
    assert values(table.read_snapshot(filter="fare = 20"), "id") == []


def test_pages_are_copied_under_the_new_name(tmp_path):
    """A page that was encoded again would have the size that the second handle asks for."""

    def chunk_sizes():
        [piece] = table.file_slices()
        group = pq.read_metadata(tmp_path / "t/oslo" / piece.base_file).row_group(0)
        return [group.column(at).total_compressed_size for at in range(8, group.num_columns)]

    rows = trips(*range(20_000))
    rows = rows.append_column("at", pa.array([{"x": key * 7919 % 10007} for key in range(20_000)]))
    table = create(tmp_path, rows)
    sizes = chunk_sizes()
    table.rename_column("fare", "price")
    table.rename_column("at.x", "east")
    parka.HudiTable(tmp_path / "t", {"hoodie.parquet.page.size": "1KB"}).upsert(table.lookup(5).to_arrow())
    assert chunk_sizes() == sizes


@pytest.mark.parametrize("formats", [["iceberg"], ["iceberg", "delta"]], ids="+".join)
@pytest.mark.parametrize("options", [{}, MOR], ids=["cow", "mor"])
def test_the_views_follow(tmp_path, options, formats):
    first = trips(1, 2, 3, at={"x": 1, "y": 2})
    table = create(tmp_path, first, options | {"parka.publish": ",".join(formats)})
    table.upsert(trips(1, ts=2, at={"x": 3, "y": 4}))

    def check():
        readers = [reader for name in formats for reader in VIEWS[name].readers]
        assert_views_hold(tmp_path / "t", rows_of(table.read_snapshot()), readers=readers)
        files = {path: pq.read_metadata(path) for path in files_under(tmp_path) if path.suffix == ".parquet"}
        return {path.stat().st_ino for path, file in files.items() if file.num_rows == 3 and "ts" in file.schema.names}

    # Only Delta's readers go by names, and so need a copy after a rename.
    files = check()
    table.drop_column("tip")
    assert check() == files
    table.rename_column("fare", "price")
    assert (check() == files) == ("delta" not in formats)

    for change in [
        lambda: table.rename_column("at.x", "east"),
        lambda: table.add_column("tip", "int64"),
        lambda: table.rename_column("at.y", "x"),
        lambda: table.move_column("price", first=True),
        lambda: table.set_column_type("price", "string"),
        lambda: table.upsert(table.lookup(2).to_arrow()),
    ]:
        change()
        check()


def test_in_sql(table):
    parka.sql(
        """ALTER TABLE t ADD COLUMNS (at STRUCT<x: INT, y: ARRAY<INT>> COMMENT 'where' FIRST, `seat no` INT AFTER ts);
           ALTER TABLE t ADD COLUMN at.z DECIMAL(5, 2) AFTER x;
           ALTER TABLE t RENAME COLUMN at.x TO east;
           ALTER TABLE t ALTER COLUMN at.y.element TYPE BIGINT;
           ALTER TABLE t ALTER fare COMMENT ?;
           ALTER TABLE t ALTER COLUMN id FIRST;
           ALTER TABLE t CHANGE COLUMN fare price DOUBLE AFTER id;
           ALTER TABLE t DROP COLUMNS IF EXISTS (tip, gone, at.gone)""",
        ["it's net"],
        t=table,
    )
    assert [tuple(row.values()) for row in rows_of(parka.sql("DESCRIBE t", t=table))] == [
        ("id", "bigint", "record key"),
        ("price", "double", "it's net"),
        ("at", "struct<east:int,z:decimal(5,2),y:array<bigint>>", "where"),
        ("ts", "bigint", "ordering"),
        ("seat_no", "int", None),
        ("city", "string", "partition"),
    ]
    assert values(parka.sql("SELECT price FROM t", t=table), "price") == [10, 20, 30]


def test_in_the_command(table, cli, tmp_path):
    for action in [
        ("add-column", "stops", "list<struct<lat: double, tags: map<string, int>>>", "--after", "id", "--comment", "x"),
        ("rename-column", "stops.element.lat", "north"),
        ("set-column-type", "stops.element.tags.value", "bigint"),
        ("set-column-comment", "fare", "net"),
        ("move-column", "fare", "--first"),
        ("drop-column", "tip"),
    ]:
        assert json.loads(cli("alter", tmp_path / "t", *action, "--json").stdout)["num_inserts"] == 0
    stop = pa.struct({"north": pa.float64(), "tags": pa.map_(pa.string(), pa.int64())})
    assert table.schema.names == ["fare", "id", "stops", "ts", "city"]
    assert table.schema.field("stops").type.value_type == stop
    assert "net" in cli("describe", tmp_path / "t").stdout
    assert "--first or --after" in cli("alter", tmp_path / "t", "move-column", "fare", status=2).stderr
