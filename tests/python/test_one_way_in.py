"""Names and types follow one rule, whatever the source and the statement."""

import json
import random
import sys
import unicodedata
from datetime import UTC, date, datetime
from decimal import Decimal
from types import ModuleType

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from ingesting import Topic
from one_way import WAYS, as_json, contents, modelled, random_batches

import parka
from support import soak_count

pytestmark = pytest.mark.filterwarnings("ignore::parka.InputWarning")
both_types = pytest.mark.parametrize("kind", ["cow", "mor"])
BIG = 2**53 + 1


@pytest.fixture
def load(tmp_path):
    """Upserts a dict of columns, a frame, or text as CSV or JSON, and gives the table."""

    def upsert(data, key="id", **settings):
        if isinstance(data, str):
            (tmp_path / "input").write_text(data)
            data = tmp_path / "input"
        parka.write_hudi(tmp_path / "t", pa.table(data) if isinstance(data, dict) else data, record_key=key, **settings)
        return parka.HudiTable(tmp_path / "t")

    return upsert


def values(table, name):
    rows = table.read_snapshot().to_arrow()
    return rows.sort_by(rows.column_names[0])[name].to_pylist()


@pytest.mark.parametrize("seed", range(soak_count(4, 200)))
def test_random_schemas_make_one_table_by_every_way(tmp_path, seed):
    chance = random.Random(seed)
    batches = random_batches(chance)
    plans = {way: [way] * len(batches) for way in WAYS} | {"mixed": chance.sample(list(WAYS), len(batches))}
    found = {}
    for name, ways in plans.items():
        (tmp_path / name).mkdir()
        for number, (way, rows) in enumerate(zip(ways, batches, strict=True)):
            WAYS[way](tmp_path / name / "t", rows, tmp_path / name / way.split()[0] / str(number))
        found[name] = contents(tmp_path / name / "t")

    assert found["arrow"][1] == modelled(batches)
    for name, table in found.items():
        assert table == found["arrow"], name


@pytest.mark.slow
def test_random_schemas_make_the_same_table_through_kafka(broker, tmp_path):
    for seed in range(soak_count(2, 40)):
        topic, ours, theirs = Topic(broker, 1), tmp_path / f"kafka{seed}", tmp_path / f"arrow{seed}"
        for rows in random_batches(random.Random(seed)):
            topic.send(*map(as_json, rows))
            topic.once(ours, record_key="Row ID")
            WAYS["arrow"](theirs, rows, None)
        assert contents(ours) == contents(theirs), seed


# ---- Names ----


def test_names_are_mended_at_every_depth(load):
    row = {"id": 1, "2nd": 1, "größe": 2, "नाम": 3, "": 4, "a b": [{"x y": {"1": 5}}], "_hoodie commit time": 6}
    table = load(pa.Table.from_pylist([row]))
    assert table.schema.names == ["id", "_2nd", "größe", "नu093eम", "_", "a_b", "_hoodie_commit_time_2"]
    load('{"id": 2, "a b": [{"x y": {"1": 6}}]}')
    assert values(table, "a_b") == [[{"x_y": {"_1": 5}}], [{"x_y": {"_1": 6}}]]


@pytest.mark.parametrize("order", [1, -1])
def test_names_that_would_collide_stay_apart_in_any_order(load, order):
    load("".join(['{"id": 1, "a-b": 1}\n', '{"id": 2, "a b": 2}\n', '{"id": 3, "a_b": 3}\n'][::order]))
    table = load('{"id": 4, "a-b": 4}')
    table.upsert(table.read_snapshot())
    wanted = {"a_b": [None, None, 3, None], "a_b_2": [None, 2, None, None], "a_b_3": [1, None, None, 4]}
    assert {name: values(table, name) for name in table.schema.names[1:]} == wanted


def test_a_later_column_may_have_the_name_that_another_was_mended_to(load):
    load("id,a b\n1,1\n")
    table = load("id,a_b,a b\n2,3,2\n")
    table.upsert(table.read_snapshot())
    assert (values(table, "a_b"), values(table, "a_b_2")) == ([1, 2], [None, 3])


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("as_arrow", [False, True])
@pytest.mark.parametrize("names", [("C", "C#", "C++"), ("delta", "delta %"), ("a_b", "a-b"), ("Grosse", "Größe")])
def test_names_stay_apart_across_writes(load, names, as_arrow, nested):
    for number, name in enumerate(names):
        row = {"id": number} | ({"o": {name: number}} if nested else {name: number})
        data = pa.Table.from_pylist([row]) if as_arrow else json.dumps(row)
        table = load(data, options={"hoodie.write.set.null.for.missing.columns": "true"})

    rows = values(table, "o") if nested else table.read_snapshot().to_arrow().sort_by("id").drop("id").to_pylist()
    numbers = range(len(names))
    assert [list(row.values()) for row in rows] == [[n if n == own else None for n in numbers] for own in numbers]


@pytest.mark.parametrize("first", ["unit price", "unit_price"])
def test_case_and_spacing_make_no_new_column(load, first):
    for number, name in enumerate([first, "unit price", "Unit Price", "unit_price"]):
        table = load(f"id,{name}\n{number},{number}\n")
    assert (table.schema.names, values(table, "unit_price")) == (["id", "unit_price"], [0, 1, 2, 3])


def test_another_name_does_not_stand_for_a_column(load):
    table = load("id,Price\n1,10\n")
    with pytest.raises(parka.SchemaMismatchError, match=r"lacks the column 'Price', and its 'Price \(€\)' is another"):
        load("id,Price (€)\n2,11\n")
    with pytest.raises(parka.BadInputError, match=r"Price \(€\)"):
        table.read_snapshot(columns=["Price (€)"]).to_arrow()


def test_a_declared_column_takes_any_name_that_is_mended_to_it(tmp_path):
    table = parka.HudiTable.create(tmp_path / "t", pa.schema([("id", "int64"), ("Price", "int64")]), "id")
    for number in (1, 2):
        pq.write_table(pa.table({"id": [number], "Price (€)": [number]}), tmp_path / f"{number}.parquet")
    (tmp_path / "3.csv").write_text("id,Price (€)\n3,3\n")
    table.upsert([tmp_path / name for name in ("1.parquet", "2.parquet", "3.csv")])
    assert (table.schema.names, values(table, "Price")) == (["id", "Price"], [1, 2, 3])


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
@pytest.mark.parametrize("name", ["café", "Łódź", "Việt", "한글", "データ"])
def test_a_name_that_is_composed_otherwise_is_pointed_out(load, name, forms):
    first, second = (unicodedata.normalize(form, name) for form in forms)
    load(f"id,{first}\n1,a\n")
    with pytest.raises(parka.SchemaMismatchError, match="NFD"):
        load(f"id,{second}\n2,b\n")
    with pytest.warns(parka.InputWarning, match="NFD"):
        load(json.dumps({"id": 2, second: "b"}))


def test_a_repeated_name_is_another_column(load):
    load("id,Polls,Polls,Polls_2\n1,1,2,3\n")
    table = load(pa.table([[2], [4], [5], [6]], ["id", "Polls", "Polls", "Polls_2"]))
    assert [values(table, name) for name in ("Polls", "Polls_3", "Polls_2")] == [[1, 4], [2, 5], [3, 6]]


def test_a_table_with_ascii_names_of_the_first_release_takes_its_files(load, tmp_path):
    parka.HudiTable.create(tmp_path / "t", pa.schema([("id", "int64"), ("Grosse", "int64"), ("u57ce", "int64")]), "id")
    load("id,Größe,城\n1,2,3\n")
    table = load({"id": [2], "Größe": [4], "城": [5]})
    assert (table.schema.names, values(table, "Grosse")) == (["id", "Grosse", "u57ce"], [2, 4])


def test_the_original_name_works_wherever_a_column_is_named(load):
    text = "Order ID,Seen (UTC),ship.to,Price ($),Price (€)\n1,5,oslo,1,10\n2,5,lima,2,20\n"
    for _ in range(2):
        table = load(text, key="Order ID", ordering_fields="Seen (UTC)", partition_by="ship.to")
    found = table.read_snapshot(columns=["Price (€)"], filter='"Price ($)" = 2').to_arrow()
    assert found.to_pylist() == [{"Price_2": 20}]
    assert table.lookup(pa.table({"Order ID": [1]})).to_arrow()["Price_2"].to_pylist() == [10]
    table.cluster(sort_by="Price (€)")
    table.update({"Price (€)": "`Price ($)` + 100"}, predicate="`Order ID` = 1")
    source = pa.table({"Order ID": [2], "Price ($)": [7]})
    merger = table.merge(source, "target.`Order ID` = source.`Order ID`")
    merger.when_matched_update({"Price ($)": "source.`Price ($)`"}).execute()
    query = "SELECT `Price ($)` AS `a b`, t.`Price (€)` AS b FROM t ORDER BY `a b`"
    assert parka.sql(query, t=table).to_arrow().to_pylist() == [{"a b": 1, "b": 101}, {"a b": 7, "b": 20}]
    table.delete_keys([{"Order ID": 1}])
    assert values(table, "Order_ID") == [2]


def test_a_header_of_years_is_told_from_a_row(load):
    with pytest.raises(parka.BadInputError, match="header=false"):
        load("ann,1985\nbob,1990\n", key="ann")
    assert load("id,2018,2019\nno,1.5,2000\nse,3,4\n").schema.names == ["id", "_2018", "_2019"]


def test_a_file_with_no_header(load, tmp_path):
    load("1,oslo\n2,lima\n", file_options={"column-names": "id,city"})
    table = load("3,rome\n", file_options={"header": "false"})
    assert values(table, "city") == ["oslo", "lima", "rome"]
    assert parka.read_files(tmp_path / "input", file_options={"header": "false"}).schema.names == ["_c0", "_c1"]
    with pytest.raises(parka.BadInputError, match="3 cells, but the table has 2"):
        load("4,x,y\n", file_options={"header": "false"})


def test_the_index_of_pandas_is_no_column(load, tmp_path):
    filtered = pd.DataFrame({"id": [1, 2, 3]}, index=[0, 1, 5])
    filtered.to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"id": [4]}).to_parquet(tmp_path / "b.parquet")
    load([tmp_path / "a.parquet", tmp_path / "b.parquet"])
    assert load(pa.Table.from_pandas(filtered)).read_snapshot().to_arrow().to_pydict().keys() == {"id"}


# ---- Types ----


@both_types
@pytest.mark.parametrize(
    ("texts", "wanted"),
    [
        (["10", "10.0"], pa.int64()),
        (["10", "10.5", "7"], pa.float64()),
        (["10", "1e300"], pa.float64()),
        ([str(BIG), "10.5", "0.125"], pa.decimal128(19, 3)),
        (["0.1", str(BIG)], pa.decimal128(17, 1)),
        (["10", "12345678901234567890", "0.5"], pa.decimal128(21, 1)),
        (["0.12345678901234567890", "0.1234567890123456789012"], pa.decimal128(23, 22)),
    ],
)
def test_an_inferred_number_widens_exactly(load, kind, texts, wanted):
    for key, text in enumerate(texts):
        table = load(f"id,n\n{key},{text}\n", table_type=kind)
    assert table.schema.field("n").type == wanted
    assert [Decimal(str(value)) for value in values(table, "n")] == list(map(Decimal, texts))
    assert table.read_snapshot(filter=f"n = {texts[0]}").to_arrow()["id"].to_pylist()[:1] == [0]


@both_types
def test_a_replaced_value_keeps_its_digits_in_the_changes(load, kind):
    first = load({"id": [1], "n": [BIG]}, table_type=kind, cdc=True).latest_commit()
    load({"id": [1], "n": [2]})
    changes = load({"id": [1], "n": [2.5]}).read_cdc(first).to_arrow().sort_by("ts_ms").to_pylist()
    assert [(change["before"]["n"], change["after"]["n"]) for change in changes] == [(BIG, 2), (2, 2.5)]


def test_a_fraction_late_in_a_stream_widens_and_whole_doubles_do_not(load):
    load({"id": [0], "a": [1], "b": [1]})
    batches = [pa.record_batch({"id": [key], "a": [2.0], "b": [3.5 if key == 9 else 3.0]}) for key in range(1, 10)]
    table = load(pa.RecordBatchReader.from_batches(batches[0].schema, iter(batches)))
    assert table.schema.types == [pa.int64(), pa.int64(), pa.float64()]
    assert values(table, "b") == [1, *[3] * 8, 3.5]


def test_what_no_type_holds_is_refused(load):
    table = load({"id": [1], "n": [BIG]})
    with pytest.raises(parka.BadInputError, match="column 'n'"):
        load({"id": [2], "n": [float("inf")]})
    assert values(table, "n") == [BIG]


def test_a_declared_type_is_final(load, tmp_path):
    table = load("id,a\n1,10\n", file_options={"column-types": "a:int64"})
    parka.sql("ALTER TABLE t ADD COLUMNS (b BIGINT)", t=table)
    for data in ("id,a,b\n2,10.5,1\n", "id,a,b\n2,1,10.5\n", {"id": [2], "a": [10.5], "b": [1]}):
        with pytest.raises(parka.BadInputError, match=r"10\.5"):
            load(data)
    assert values(load("id,a,b\n2,007,+5\n"), "a") == [10, 7]


@pytest.mark.parametrize("column", ["id", "seq", "part"])
def test_key_ordering_and_partition_columns_keep_their_types(load, column):
    table = load("id,seq,part\n1,1,1\n", ordering_fields="seq", partition_by="part")
    with pytest.raises(parka.BadInputError, match=f"'{column}'.*2.5"):
        load({"id": [2], "seq": [2], "part": [2]} | {column: [2.5]})
    assert table.schema.types == [pa.int64()] * 3


@pytest.mark.parametrize("text", ["id,n\n007,1\n", "id,n\n8,+47123\n", "id,n\n8,00.5\n", '{"id": "007", "n": 1}'])
def test_an_identifier_never_becomes_a_number(load, text):
    table = load("id,n\n7,5\n")
    with pytest.raises(parka.BadInputError, match="would lose its first character.*column-types"):
        load(text)
    assert table.read_snapshot().to_arrow().to_pylist() == [{"id": 7, "n": 5}]


@pytest.mark.parametrize("text", ["id\n1.1\n1.10\n", '{"id": 1.1}\n{"id": 1.10}\n'])
def test_no_key_is_inferred_as_a_double(load, text):
    assert values(load(text), "id") == ["1.1", "1.10"]


@pytest.mark.parametrize(
    ("old", "new", "sorts"),
    [
        ("9", "10", False),
        ("-2", "-1", False),
        ("9/30/24 10:00", "10/13/24 10:00", False),
        ("2024-01-01 9:00", "2024-01-01 10:00", False),
        ("2024-01-01T10:00+02:00", "2024-01-01T09:00Z", False),
        ("0999", "1000", True),
        ("2024-01-01T09:00:00Z", "2024-01-01T10:00:00+00:00", True),
        ("a", "b", True),
    ],
)
def test_text_that_sorts_wrongly_is_no_ordering_column(load, old, new, sorts):
    def both():
        return [load({"id": [1], "ts": [text]}, ordering_fields="ts") for text in (old, new)][-1]

    if sorts:
        assert values(both(), "ts") == [new]
    else:
        with pytest.raises(parka.BadInputError, match="sorts wrongly"):
            both()


@both_types
@pytest.mark.parametrize("first", ["id,n\n1,\n", '{"id": 1, "n": null}', {"id": [1], "n": pa.nulls(1, pa.float64())}])
@pytest.mark.parametrize("value", [5, date(2024, 1, 31), [{"a": True}]])
def test_a_column_takes_the_type_of_its_first_values(load, kind, first, value):
    table = load(first, table_type=kind, cdc=True)
    table.upsert(table.read_snapshot())
    before = table.latest_commit()
    assert values(table, "n") == [None]
    load({"id": [2], "n": [value]})
    assert values(table, "n") == [None, value]
    assert [change["after"]["n"] for change in table.read_cdc().to_arrow().sort_by("ts_ms").to_pylist()][-1] == value
    assert table.read_snapshot(before).to_arrow()["n"].to_pylist() == [None]


@both_types
@pytest.mark.parametrize("mode", ["upsert", "append"])
def test_a_nested_type_that_changes_leaves_no_file_of_the_old_one(load, tmp_path, kind, mode):
    text = '{"id": 1, "p": 1, "s": {"a": 1, "b": null}, "tags": []}\n{"id": 2, "p": 2}'
    load(text, table_type=kind, partition_by="p")
    table = load('{"id": 3, "p": 3, "s": {"a": 1.5, "b": true}, "tags": [{"k": 1}]}', mode=mode)
    assert values(table, "s") == [{"a": 1, "b": None}, None, {"a": 1.5, "b": True}]
    assert values(table, "tags") == [[], None, [{"k": 1}]]
    for live in table.file_slices():
        [path] = (tmp_path / "t").rglob(live.base_file)
        assert pq.read_schema(path).field("s").type == table.schema.field("s").type


def test_a_column_that_another_writer_filled_keeps_its_values(load, tmp_path):
    """That writer is one that carries the schema's text on, and does not know its marks."""
    version_6 = {"hoodie.write.table.version": "6"}
    load({"id": [1], "n": [None]}, options=version_6)
    table = load({"id": [2], "n": ["kept"]})
    newest = max((tmp_path / "t" / ".hoodie").glob("*.commit"))
    commit = json.loads(newest.read_text())
    schema = json.loads(commit["extraMetadata"]["schema"])
    schema["fields"][1]["parka.untyped"] = "1"
    commit["extraMetadata"]["schema"] = json.dumps(schema)
    del commit["parka.crc32"]
    newest.write_text(json.dumps(commit))
    load({"id": [1], "n": [None]})
    assert values(table, "n") == [None, "kept"]


@both_types
@pytest.mark.parametrize(
    ("stored", "theirs", "ours"), [(1, BIG, 0.5), (1, 0.5, BIG), (None, 1, 0.5), (None, "a", None)]
)
def test_racing_writers_lose_no_digit(load, kind, stored, theirs, ours):
    table = load({"id": [1], "n": [stored]}, table_type=kind)
    rows = pa.record_batch({"id": [3], "n": [ours]})

    def batches():
        load({"id": [2], "n": [theirs]})
        yield rows

    table.upsert(pa.RecordBatchReader.from_batches(rows.schema, batches()))
    assert values(table, "n") == [stored, theirs, ours]


@both_types
def test_statistics_and_tombstones_hold_through_a_widening(load, kind):
    indexed = {"hoodie.metadata.enable": "true", "hoodie.metadata.index.column.stats.enable": "true"}
    first = {"id": [1, 2], "ts": [5, 5], "p": [1, 2], "n": [10, 20], "m": [None, None]}
    table = load(first, ordering_fields="ts", partition_by="p", table_type=kind, options=indexed)
    load({name: column[1:] for name, column in first.items()} | {"ts": [9], "_hoodie_is_deleted": [True]})
    for n in (10.5, BIG):
        load({"id": [2, 3], "ts": [6, 6], "p": [2, 1], "n": [n, n], "m": [7, 7]})
        for condition, ids in {"n < 10.25": [1], "n > 10.25": [3], "m = 7": [3], "m IS NULL": [1]}.items():
            assert table.read_snapshot(filter=condition).to_arrow()["id"].to_pylist() == ids
        table.compact() if kind == "mor" else table.cluster(sort_by="n")
    assert not table.verify()


def test_sql_widens_an_inferred_column(load):
    table = load("id,a,b,c\n1,10,10,\n2,20,9007199254740993,\n")
    parka.sql("UPDATE t SET a = a + 0.5, c = DATE '2024-01-31' WHERE id = 1", t=table)
    parka.sql("INSERT INTO t VALUES (3, 1, 0.25, NULL)", t=table)
    assert table.schema.types == [pa.int64(), pa.float64(), pa.decimal128(18, 2), pa.date32()]
    assert (values(table, "a"), values(table, "b")) == ([10.5, 20, 1], [10, BIG, 0.25])


def test_a_pipeline_follows_its_source_through_a_widening(load, tmp_path):
    load("id,n,m\n1,10,\n")
    pipeline = parka.Pipeline(
        [
            parka.Hop(
                name="twice",
                source={"table": tmp_path / "t"},
                table=tmp_path / "u",
                sql="SELECT id, n * 2 AS n, m FROM source",
                record_key="id",
            )
        ]
    )
    pipeline.run(once=True)
    load("id,n,m\n2,10.25,5\n")
    pipeline.run(once=True)
    derived = parka.HudiTable(tmp_path / "u")
    assert (values(derived, "n"), values(derived, "m")) == ([20, 20.5], [None, 5])


# ---- What is missing ----


def test_nulls_fit_any_type_and_no_rows_change_nothing(load):
    table = load({"id": [1], "note": ["a"], "n": pa.array([1], pa.int32()), "s": [{"x": 1}]})
    schema, nan = table.schema, [float("nan")]
    load(pd.DataFrame({"id": [2], "note": nan, "n": nan, "s": nan}))
    for empty in (pd.DataFrame({"id": [], "note": [], "n": [], "new": []}), pd.DataFrame()):
        table.upsert(empty)
    assert (table.schema, values(table, "note")) == (schema, ["a", None])


def test_a_struct_may_lack_members_as_a_row_may_lack_columns(load):
    load({"id": [1], "s": [[{"a": 1, "b": 2}]]})
    with pytest.raises(parka.SchemaMismatchError, match="set.null.for.missing.columns"):
        load({"id": [1], "s": [[{"a": 3}]]})
    table = load({"id": [1], "s": [[{"a": 3}]]}, options={"hoodie.write.set.null.for.missing.columns": "true"})
    assert values(table, "s") == [[{"a": 3, "b": None}]]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "id,name\n1,anne\n", "lacks the column 'email'"),
        ("a.csv", "ann,oslo\nbob,lima\n", "none of the table's columns"),
        ("a.json", '{"version": 3}', "none of the table's columns"),
    ],
)
def test_an_ingest_refuses_a_file_that_an_upsert_would(load, tmp_path, name, text, cause):
    table = load("id,name,email\n1,ann,a@x\n")
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / name).write_text(text)
    with pytest.raises(parka.BadInputError, match=cause):
        parka.ingest(tmp_path / "t", folder=tmp_path / "in", once=True)
    parka.ingest(tmp_path / "t", folder=tmp_path / "in", once=True, on_error="quarantine")
    assert table.read_snapshot().to_arrow().to_pylist() == [{"id": 1, "name": "ann", "email": "a@x"}]
    [reason] = parka.HudiTable(tmp_path / "t_quarantine").read_snapshot().to_arrow()["reason"].to_pylist()
    assert cause in reason


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
@pytest.mark.parametrize(
    ("given", "newest", "num_bad"),
    [
        ([9, 10, "oops"], 10, 1),
        (["oops", 1000, 1001], 1001, 1),
        ([9.5, "oops", 10], 10.0, 1),
        (["2024-01-02", "oops", "2024-01-01"], date(2024, 1, 2), 1),
        (["2024-01-01T10:00+02:00", "2024-01-01T09:00Z", "oops"], datetime(2024, 1, 1, 9, tzinfo=UTC), 1),
        (["1008", "1009", "100a"], "100a", 0),
        (["a", "7", "b"], "b", 0),
    ],
)
def test_a_stray_record_does_not_type_the_ordering_column(tmp_path, suffix, given, newest, num_bad):
    rows = [{"id": 1, "Seen At": value, "note": None} for value in given]
    lines = map(json.dumps, rows) if suffix == "jsonl" else ["id,Seen At,note", *(f"1,{value}," for value in given)]
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / f"a.{suffix}").write_text("\n".join(lines) + "\n")
    settings = {"record_key": "id", "ordering_fields": "Seen At", "on_error": "quarantine"}
    totals = parka.ingest(tmp_path / "t", folder=tmp_path / "in", once=True, **settings)
    found = parka.HudiTable(tmp_path / "t").read_snapshot().to_arrow().to_pylist()
    assert (found, totals.num_quarantined) == ([{"id": 1, "Seen_At": newest, "note": None}], num_bad)


@pytest.mark.slow
def test_a_stray_message_does_not_type_the_ordering_column(broker, tmp_path):
    topic = Topic(broker, 1)
    topic.send({"id": 1, "ts": 9}, {"id": 1, "ts": 10}, {"id": 2, "ts": "oops"}, b"{")
    totals = topic.once(tmp_path / "t", record_key="id", ordering_fields="ts", on_error="quarantine")
    assert (values(parka.HudiTable(tmp_path / "t"), "ts"), totals.num_quarantined) == ([10], 2)


def test_a_word_for_null_is_text_unless_quotes_prove_it_null(tmp_path):
    for text, wanted in (("s,n\nNA,5\nBob,NA\n", ["NA", "Bob"]), ('"s","n"\nNA,5\n"NA",NA\n', [None, "NA"])):
        (tmp_path / "a.csv").write_text(text)
        assert parka.read_files(tmp_path / "a.csv").to_arrow().to_pydict() == {"s": wanted, "n": [5, None]}


def test_a_new_table_from_text_tells_its_types(load):
    with pytest.warns(parka.InputWarning, match=r"chose the types id int64, n double, m \(no values yet\);") as told:
        load("id,n,m,zip\n1,2.5,,01\n", file_options={"column-types": "zip:string"})
        load("id,n,m,zip\n2,2.5,,01\n")
    assert [warning.filename for warning in told] == [__file__]


@pytest.mark.parametrize("package", ["pandas", "polars", "duckdb", "pyarrow.dataset"])
def test_a_write_goes_on_while_another_thread_is_importing_a_package(tmp_path, monkeypatch, package):
    rows = pa.table({"id": [1]}).to_reader()
    monkeypatch.setitem(sys.modules, package, ModuleType(package))  # As an import leaves it until its code has run.
    assert parka.write_hudi(tmp_path / "t", rows, record_key="id").num_inserts == 1
