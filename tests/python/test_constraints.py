"""CHECK and NOT NULL bind every way of writing."""

import json
from pathlib import Path

import pyarrow as pa
import pytest
from task_pools import write as write_as_tasks

import parka
from support import add_properties, files_under

SCHEMA = pa.schema({"id": pa.int64(), "fare": pa.int64(), "tip": pa.int64()})
PAID = r"breaks the constraint paid \(fare > 0\)"


def rides(*rows):
    return pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in rows], SCHEMA)


def stored(table):
    return sorted(tuple(row.values()) for row in table.read_snapshot().to_arrow().to_pylist())


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table():
    made = parka.HudiTable.create("t", SCHEMA, "id", table_type="mor")
    made.upsert(rides((1, 10, 1), (2, 20, None)))
    made.add_constraint("Paid", "fare > 0")
    return made


def test_adding_checks_the_merged_rows_and_names_one(table):
    table.upsert(rides((1, 10, 50)))
    with pytest.raises(
        parka.BadInputError, match=r"key 1 breaks the constraint fair \(tip < fare\): tip is 50, fare is 10"
    ):
        table.add_constraint("fair", "tip < fare")
    with pytest.raises(parka.BadInputError, match="key 2 breaks NOT NULL on tip: tip is null"):
        table.set_not_null("TIP")
    with pytest.raises(parka.BadInputError, match="already has the constraint paid"):
        table.add_constraint("PAID", "true")
    assert table.constraints == {"paid": "fare > 0"}

    table.upsert(rides((1, 10, 5)))
    table.add_constraint("fair", "tip < fare")
    table.drop_constraint("paid")
    table.upsert(rides((3, -1, None)))
    table.drop_constraint("paid", if_exists=True)
    with pytest.raises(parka.BadInputError, match="no constraint paid"):
        table.drop_constraint("paid")


BAD = rides((3, 5, 0), (4, -5, 0))
WRITES = {
    "upsert": lambda table: table.upsert(BAD),
    "append": lambda table: table.append(BAD),
    "overwrite": lambda table: table.overwrite(BAD),
    "new schema": lambda table: table.overwrite(BAD.drop(["tip"]), replace_schema=True),
    "tasks": lambda _: write_as_tasks(Path("t"), BAD, "upsert"),
    "insert": lambda table: parka.sql("INSERT INTO t VALUES (4, -5, 0)", t=table),
    "update": lambda table: parka.sql("UPDATE t SET fare = fare - 15", t=table),
    "merge": lambda table: table.merge(BAD, "source.id = target.id").when_not_matched_insert_all().execute(),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_write_is_refused_whole(table, write):
    before = files_under("t")
    with pytest.raises(parka.BadInputError, match=PAID + ": fare is -5"):
        write(table)
    assert files_under("t") == before


def test_a_streamed_append_is_refused_at_its_last_row(table):
    count = 1_200_000
    ids = pa.array(range(10, 10 + count))
    rows = pa.table({"id": ids, "fare": pa.array([1] * (count - 1) + [0]), "tip": ids})
    with pytest.raises(parka.BadInputError, match=f"row {count}: the row with the key {count + 9} {PAID}"):
        table.append(rows.to_reader(100_000))
    assert len(stored(table)) == 2


def test_deletes_are_exempt(table):
    table.set_not_null("fare")
    table.upsert(rides((1, None, None), (2, -1, None)).append_column("_hoodie_is_deleted", pa.array([True, True])))
    table.delete_keys([5])
    assert stored(table) == []


def test_a_partial_update_is_judged_by_its_merged_row():
    options = {"hoodie.table.partial.update.mode": "IGNORE_DEFAULTS", "parka.constraint.fair": "tip < fare"}
    table = parka.HudiTable.create("t", SCHEMA, "id", table_type="mor", options=options | {"parka.not.null.FARE": True})
    table.upsert(rides((1, 10, 1)))
    table.upsert(rides((1, None, 2)))
    with pytest.raises(parka.BadInputError, match=r"after the partial update: .* tip is 11, fare is 10"):
        table.upsert(rides((1, None, 11)))
    with pytest.raises(parka.BadInputError, match="key 2 breaks NOT NULL on fare"):
        table.upsert(rides((2, None, 1)))
    assert stored(table) == [(1, 10, 2)]


NON_BLOCKING = {
    "hoodie.bucket.index.num.buckets": 1,
    "hoodie.write.concurrency.mode": "NON_BLOCKING_CONCURRENCY_CONTROL",
}


@pytest.mark.parametrize(("table_type", "options"), [("cow", {}), ("mor", {}), ("mor", NON_BLOCKING)])
def test_a_partial_upsert_is_judged_by_its_merged_row(table_type, options):
    table = parka.HudiTable.create(
        "t", SCHEMA.append(pa.field("ts", pa.int64())), "id", "ts", None, table_type, options=options
    )
    table.upsert(rides((1, 10, 1)).append_column("ts", pa.array([1])))

    def tips(key, tip, meanwhile=lambda: None):
        rows = pa.table({"id": [key], "tip": [tip], "ts": [2]})

        def batches():
            yield from rows.to_batches()
            meanwhile()

        table.upsert(pa.RecordBatchReader.from_batches(rows.schema, batches()), partial=True)

    with pytest.raises(parka.BadInputError, match="tip is 11, fare is 10"):
        tips(1, 11, lambda: parka.HudiTable("t").add_constraint("fair", "tip < fare"))
    table.set_not_null("fare")
    tips(1, 2)
    with pytest.raises(parka.BadInputError, match="key 2 breaks NOT NULL on fare"):
        tips(2, 1)
    with pytest.raises(parka.BadInputError, match="tip is 9, fare is 5"):
        tips(1, 9, lambda: parka.HudiTable("t").upsert(pa.table({"id": [1], "fare": [5], "ts": [2]}), partial=True))
    assert stored(table) == [(1, 5, 2, 2)]


@pytest.mark.parametrize("fare", [7, 8])
def test_a_running_write_checks_its_rows_again(table, fare):
    def batches():
        yield from rides((5, fare, 0)).to_batches()
        parka.HudiTable("t").add_constraint("lucky", "fare <> 7")
        yield from rides((6, 1, 0)).to_batches()

    rows = pa.RecordBatchReader.from_batches(SCHEMA, batches())
    if fare == 7:
        with pytest.raises(parka.BadInputError, match="key 5 breaks the constraint lucky"):
            table.upsert(rows)
    else:
        table.upsert(rows)
    assert len(stored(table)) == (2 if fare == 7 else 4)


def test_an_ingest_stops_or_quarantines(table):
    Path("landing").mkdir()
    Path("landing/a.csv").write_text("id,fare,tip\n3,5,0\n4,-5,0\n5,5,0\n")
    with pytest.raises(parka.BadInputError, match=f"a.csv, line 3: the row with the key 4 {PAID}"):
        parka.ingest("t", folder="landing", once=True)

    assert parka.ingest("t", folder="landing", once=True, on_error="quarantine").num_quarantined == 1
    (bad,) = parka.HudiTable("t_quarantine").read_snapshot().to_arrow().to_pylist()
    assert "key 4 breaks the constraint paid" in json.dumps(bad, default=str)
    assert [row[0] for row in stored(table)] == [1, 2, 3, 5]

    table.drop_constraint("paid")
    parka.ingest("t", folder="landing", retry_quarantine=True)
    assert len(stored(table)) == 5


def test_a_pipeline_stops_at_a_row_of_its_result(table):
    pipeline = parka.Pipeline(
        [parka.Hop("less", {"table": "t"}, "less", sql="SELECT id, fare - 5 AS fare FROM source", record_key="id")]
    )
    pipeline.run(once=True)
    parka.HudiTable("less").add_constraint("paid", "fare > 0")
    table.upsert(rides((1, 3, 0)))
    with pytest.raises(parka.BadInputError, match=PAID):
        pipeline.run(once=True)
    assert stored(parka.HudiTable("less")) == [(1, 5), (2, 15)]


@pytest.mark.slow
def test_a_mirror_stops_the_table_until_its_source_is_put_right(shop):
    shop("CREATE TABLE rides (id int PRIMARY KEY, fare int)", "INSERT INTO rides VALUES (1, 5)")
    shop.mirror()
    copy = parka.HudiTable(shop.lake / "public.db/rides")
    copy.add_constraint("paid", "fare > 0")
    shop("INSERT INTO rides VALUES (2, 0)")
    with pytest.raises(parka.ParkaError, match=PAID):
        shop.mirror()
    assert stored(copy) == [(1, 5)]

    with pytest.raises(parka.ParkaError, match=PAID):
        parka.mirror_resync(shop.uri, shop.lake, "rides")
    shop("UPDATE rides SET fare = 1 WHERE id = 2")
    parka.mirror_resync(shop.uri, shop.lake, "rides")
    assert (stored(copy), list(copy.constraints)) == ([(1, 5), (2, 1)], ["paid"])


def test_history_that_breaks_a_constraint_cannot_come_back(table):
    good = table.latest_commit()
    bad = table.upsert(rides((3, 5, 99)))
    mended = table.delete("id = 3")
    table.add_constraint("fair", "tip < fare")
    for undo in lambda: table.restore(bad), lambda: table.rollback(mended):
        with pytest.raises(parka.BadInputError, match="key 3 breaks the constraint fair"):
            undo()

    table.restore(good)
    assert set(table.constraints) == {"paid", "fair"}


def test_columns_that_a_constraint_names_have_to_stay(table):
    with pytest.raises(parka.SchemaMismatchError, match=r"drop that first.*paid.*no column 'fare'"):
        table.overwrite(BAD.drop(["fare"]), replace_schema=True)
    for statement in "RENAME COLUMN fare TO price", "DROP COLUMN fare", "ALTER COLUMN fare TYPE STRING":
        with pytest.raises(parka.BadInputError, match=r"column 'fare' cannot be .* the constraint paid"):
            parka.sql(f"ALTER TABLE t {statement}", t=table)

    table.rename_column("tip", "bonus")
    table.move_column("fare", after="bonus")
    with pytest.raises(parka.BadInputError, match=PAID):
        table.upsert(BAD.rename_columns(["id", "fare", "bonus"]))
    with pytest.raises(parka.BadInputError, match="key 2 breaks NOT NULL on bonus"):
        table.set_not_null("bonus")
    assert stored(table.clone("copy")) == [(1, 1, 10), (2, None, 20)]


def test_verify_finds_what_another_engine_wrote(table):
    add_properties("t", "parka.constraint.dear=fare > 50")
    (finding,) = table.verify()
    assert (finding.kind, finding.count, sorted(finding.items)) == ("broken_constraint", 2, ["1", "2"])
    assert "so does 1 other row" in finding.message

    add_properties("t", "parka.not.null.gone=true")
    assert "no column 'gone'" in table.verify()[0].message
    table.drop_not_null("gone")


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_not_null_of_the_schema_can_be_dropped_and_set_again(table_type):
    place = pa.struct([pa.field("city", pa.string(), nullable=False)])
    schema = pa.schema([pa.field("id", pa.int64(), False), pa.field("fare", pa.int64(), False), ("place", place)])
    table = parka.HudiTable.create("t", schema, "id", table_type=table_type)
    table.upsert(pa.table({"id": [1, 2, 3], "fare": [5, 6, 7], "place": [{"city": "oslo"}, None, None]}))
    table.drop_not_null("fare")
    table.drop_not_null("place.city")
    table.upsert(pa.table({"id": [2], "fare": pa.nulls(1), "place": [{"city": None}]}))
    table.compact()
    assert stored(table) == [(1, 5, {"city": "oslo"}), (2, None, {"city": None}), (3, 7, None)]

    with pytest.raises(parka.BadInputError, match=r"key 2 breaks NOT NULL on place\.city"):
        table.set_not_null("place.city")
    table.delete_keys([2])
    table.set_not_null("place.city")
    with pytest.raises(parka.BadInputError, match="key or ordering column"):
        table.drop_not_null("id")


def test_an_option_states_a_constraint_of_a_new_table_only():
    options = {"parka.constraint.paid": "fare > 0"}
    with pytest.raises(parka.BadInputError, match=PAID):
        parka.write_hudi("t", BAD, record_key="id", options=options)
    assert not Path("t").exists()

    table = parka.HudiTable.create("t", SCHEMA, "id", options=options)
    table.drop_constraint("paid")
    table.upsert(BAD)
    with pytest.raises(parka.BadInputError, match="is a constraint; add or drop it as one"):
        table.set_properties(options)
    with pytest.raises(parka.BadInputError, match="only for a new table"):
        parka.write_hudi("t", BAD, options=options)


def test_sql_stores_a_condition_in_standard_quoting():
    parka.sql(
        r"""CREATE TABLE t (id INT CHECK (id > 0) NOT NULL, `check` STRING, CONSTRAINT Named CHECK (`check` <> "it\'s"),
                           note STRING) USING hudi;
            ALTER TABLE t ADD CONSTRAINT `a b` CHECK (note IN ('(', ','));
            ALTER TABLE t ALTER COLUMN note SET NOT NULL;
            ALTER TABLE t ALTER id DROP NOT NULL;
            ALTER TABLE t DROP CONSTRAINT IF EXISTS other;
            INSERT INTO t VALUES (NULL, 'x', ',')""",
        warehouse=".",
    )
    table = parka.HudiTable("t")
    assert table.constraints == {"check_1": "id > 0", "named": "`check` <> 'it''s'", "a b": "note IN ('(', ',')"}
    assert table.describe()["not_null"] == ["note"]
    with pytest.raises(parka.BadInputError, match="the constraint named"):
        parka.sql("INSERT INTO t VALUES (1, \"it's\", ',')", t=table)
    for statement in (
        "ALTER TABLE t ADD CONSTRAINT k PRIMARY KEY (id)",
        "CREATE TABLE u (a INT, CONSTRAINT k PRIMARY KEY (a))",
    ):
        with pytest.raises(parka.UnsupportedError, match="PRIMARY KEY"):
            parka.sql(statement, warehouse=".")


def test_the_command(cli, table):
    cli("alter", "t", "add-constraint", "small", "fare < 100")
    assert "NOT NULL on tip" in cli("alter", "t", "set-not-null", "tip", status=1).stderr
    cli("alter", "t", "set-not-null", "fare")
    cli("alter", "t", "drop-constraint", "paid")
    shown = cli("describe", "t").stdout
    assert "small: fare < 100" in shown and "paid" not in shown and "Not null" in shown

    cli("alter", "t", "drop-not-null", "fare")
    table.upsert(rides((1, None, None)))
