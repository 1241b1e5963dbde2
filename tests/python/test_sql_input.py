"""A statement takes files, frames and text as an upsert does."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pyarrow as pa
import pytest

import parka

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MERGE = "MERGE INTO t USING {} s ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
UPSERTS = [
    "INSERT INTO t SELECT * FROM s",
    "WITH a AS (SELECT s.* FROM s WHERE id IS NOT NULL) INSERT INTO t BY NAME SELECT * FROM (SELECT * FROM a) b",
    MERGE.format(""),
    MERGE.format("(SELECT * FROM s UNION ALL SELECT * FROM s WHERE false)"),
]
DECLARED = """CREATE TABLE t (id INT, m DECIMAL(10, 2), n INT, f FLOAT, d DATE, w TIMESTAMP_NTZ, p INT, o BIGINT)
              TBLPROPERTIES (primaryKey = 'id', orderingFields = 'o') PARTITIONED BY (p);
              INSERT INTO t (id, p, o) VALUES (1, 1, 1)"""


@pytest.fixture
def save(tmp_path):
    def write(text):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.{'jsonl' if text.startswith('{') else 'csv'}"
        path.write_text(text)
        return path

    return write


@pytest.fixture
def load(tmp_path, save):
    def make(text, name="t"):
        parka.write_hudi(tmp_path / name, save(text), record_key="id")
        return parka.HudiTable(tmp_path / name)

    return make


@pytest.fixture
def declared(tmp_path):
    parka.sql(DECLARED, t=tmp_path / "t")
    return parka.HudiTable(tmp_path / "t")


def rows(table):
    return [tuple(row.values()) for row in table.read_snapshot().to_arrow().sort_by("id").to_pylist()]


@pytest.mark.parametrize(
    ("first", "second", "wanted"),
    [
        (
            "id,v\nA,x\n1.1,z\n",
            "id,v\n1.10,1.50\n2.50,1e3\n",
            [("1.1", "z"), ("1.10", "1.50"), ("2.50", "1e3"), ("A", "x")],
        ),
        ("id,v\n1,x\n", "v,id\nTRUE,1\nNA,2\n", [(1, "TRUE"), (2, "NA")]),
        ("id,a,v\n1,1,x\n", '{"id":1,"a":2}\n{"id":2,"v":1.50,"a":3}', [(1, 2, None), (2, 3, "1.50")]),
        ("id\tv\n1\t1234,5\n", "id\tv\n1\t1.234\n", [(1, 1234)]),
        ("id,v\n1,true\n", "id,v\n1,no\n", [(1, False)]),
        ("id,v\n1,5\n", "id,v\n2,2.5\n", [(1, 5.0), (2, 2.5)]),
        ('{"id":1,"v":{"a":"x"}}', '{"id":1,"v":{"a":"2024-01-01T10:00"}}', [(1, {"a": "2024-01-01T10:00"})]),
        ("id,Price (€),Price ($)\n1,10,11\n", "Price ($),Price (€),id\n21,20,1\n", [(1, 20, 21)]),
    ],
)
def test_a_file_gives_what_an_upsert_gives(load, save, first, second, wanted):
    table = load(first)
    table.upsert(save(second))
    assert rows(table) == wanted
    for number, statement in enumerate(UPSERTS):
        table = load(first, f"t{number}")
        parka.sql(statement, t=table, s=save(second))
        assert rows(table) == wanted, statement


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("7,1234", "007,1"),
        ("7,1234", "7,01234"),
        ("7,1234", "7,+47123"),
        ("1,1", "1.4,1"),
        ("1000,1", "1E3,1"),
        ("1,2024-01-01", "1,2024-01-02 10:30:00"),
        ("1,2024-01-01 10:00:00", "1,2024-01-01 10:00:00+05:00"),
    ],
)
def test_a_file_is_refused_where_an_upsert_refuses_it(load, save, first, second):
    table, source = load(f"id,v\n{first}\n"), save(f"id,v\n{second}\n")
    before = table.latest_commit()
    with pytest.raises(parka.BadInputError):
        table.upsert(source)
    for statement in (*UPSERTS, "INSERT OVERWRITE t SELECT id, v FROM s"):
        with pytest.raises(parka.BadInputError, match=r"column '(id|v)'"):
            parka.sql(statement, t=table, s=source)
    assert table.latest_commit() == before


def test_a_file_is_read_for_the_columns_that_its_values_reach(load, save):
    table = load("id,v\nA,1\n")
    parka.sql("INSERT INTO t SELECT code, round(v) FROM s", t=table, s=save("v,code\n2.4,1.10\n"))
    parka.sql("INSERT INTO t SELECT * FROM s WHERE b != 'none'", t=table, s=save("a,b\n2.50,3\n3.0,none\n"))
    parka.sql("INSERT INTO t SELECT id, CAST(v AS INT) FROM s", t=table, s=save("id,v\nB,007\n"))
    assert rows(table) == [("1.10", 2), ("2.50", 3), ("A", 1), ("B", 7)]


def test_a_new_table_keeps_keys_and_names(tmp_path, save):
    create = "CREATE TABLE t TBLPROPERTIES (primaryKey = 'id') AS SELECT * FROM s"
    parka.sql(create, t=tmp_path / "t", s=save("id,Price (€),Price ($)\n1.1,1.5,2\n1.10,3.5,4\n"))
    table = parka.HudiTable(tmp_path / "t")
    assert rows(table) == [("1.1", 1.5, 2), ("1.10", 3.5, 4)]
    assert parka.sql("SELECT sum(`Price (€)`) AS n FROM t", t=table).to_arrow().to_pylist() == [{"n": 5}]


@pytest.mark.parametrize(
    ("column", "lossy", "exact", "wanted"),
    [
        ("m", 1.005, 1.15, Decimal("1.15")),
        ("m", 1e-7, 1e-2, Decimal("0.01")),
        ("m", Decimal("1.005"), Decimal("1.010"), Decimal("1.01")),
        ("m", "1.005", "1.500", Decimal("1.5")),
        ("n", 2.5, 2.0, 2),
        ("n", "2.5", "007", 7),
        ("n", "0x10", "2.0", 2),
        ("f", 2**24 + 1, 2**24, 2**24),
        ("f", 0.123456789012, 0.5, 0.5),
        ("d", datetime(2024, 1, 2, 10, 30), datetime(2024, 1, 2), date(2024, 1, 2)),
        ("d", "2024-01-02 10:30:00", "2024-01-02 00:00:00", date(2024, 1, 2)),
        ("w", datetime(2024, 1, 2, tzinfo=UTC), date(2024, 1, 2), datetime(2024, 1, 2)),
        ("w", "2024-01-02 10:00:00+05:00", "2024-01-02T10:00:00", datetime(2024, 1, 2, 10)),
    ],
)
def test_a_frames_value_is_never_changed(declared, column, lossy, exact, wanted):
    for statement in (
        f"INSERT INTO t (id, p, o, {column}) SELECT 1, 1, 1, x FROM s",
        f"MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET {column} = coalesce(s.x, NULL)",
        f"UPDATE t SET {column} = (SELECT x FROM s)",
    ):
        with pytest.raises(parka.BadInputError, match=f"column '{column}' has the value"):
            parka.sql(statement, t=declared, s=pa.table({"id": [1], "x": [lossy]}))
        parka.sql(statement, t=declared, s=pa.table({"id": [1], "x": [exact]}))
        assert declared.read_snapshot().to_arrow()[column].to_pylist() == [wanted]


def test_only_computed_values_outside_the_layout_are_rounded(declared):
    for statement in (
        "INSERT INTO t (id, p, o) VALUES (1.4, 1, 1)",
        "INSERT INTO t (id, p, o) VALUES ('001', 1, 1)",
        "INSERT OVERWRITE t PARTITION (p = 1.5) (id, o) VALUES (2, 1)",
        "ALTER TABLE t DROP PARTITION (p = 1.5)",
        "UPDATE t SET p = p + 0.5",
        "UPDATE t SET o = o * 1.5",
        "UPDATE t SET w = '2024-01-01 10:00:00+05:00'",
    ):
        with pytest.raises(parka.BadInputError, match="has the value"):
            parka.sql(statement, t=declared)
    parka.sql("UPDATE t SET m = 1.005, n = 2.9, o = 2.0, d = TIMESTAMP_NTZ '2024-01-02 10:30:00'", t=declared)
    assert rows(declared) == [(1, Decimal("1.01"), 2, None, date(2024, 1, 2), None, 2, 1)]
    update = "MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET m = s.x * 2"
    parka.sql(update, t=declared, s=pa.table({"id": [1], "x": [1.003]}))
    assert rows(declared)[0][1] == Decimal("2.01")


@pytest.mark.parametrize(("query", "wanted"), [("SELECT 1 AS id, 1 AS n", 1), ("SELECT * FROM s", 1.5)])
def test_a_query_declares_its_types_and_a_frame_does_not(tmp_path, query, wanted):
    script = f"CREATE TABLE t TBLPROPERTIES (primaryKey = 'id') AS {query}; UPDATE t SET n = n + 0.5D"
    parka.sql(script, t=tmp_path, s=pa.table({"id": [1], "n": [1]}))
    assert rows(parka.HudiTable(tmp_path)) == [(1, wanted)]


def test_text_keeps_its_zeros_in_an_inferred_column(load):
    table = load("id,zip\n1,1234\n")
    for text in ("+47123", "01234"):
        with pytest.raises(parka.BadInputError, match="leading zero or plus"):
            table.update(new_values={"zip": text})
    table.update(new_values={"zip": "47123"})
    assert rows(table) == [(1, 47123)]


def test_a_join_never_makes_two_keys_one(load):
    def delete(table, keys):
        return table.merge(pa.table({"k": keys}), "target.id = k").when_matched_delete().execute().num_deletes

    numbers, texts = load(f"id\n1\n{2**53 + 1}\n"), load("id\n007\n7\n1.10\n", "texts")
    for key in ("001", "1.4"):
        with pytest.raises(parka.BadInputError, match="column 'id'"):
            delete(numbers, [key])
    assert (delete(numbers, [1.4, 2.0**53]), delete(numbers, ["1"])) == (0, 1)
    assert (delete(texts, [1.1]), delete(texts, [7]), rows(texts)) == (0, 1, [("007",), ("1.10",)])


def test_nor_two_nested_keys(tmp_path):
    script = """CREATE TABLE t (k STRUCT<id: INT>) TBLPROPERTIES (primaryKey = 'k.id'); INSERT INTO t SELECT struct(1);
                MERGE INTO t USING VALUES ('001') s(id) ON s.id = t.k.id WHEN MATCHED THEN DELETE"""
    with pytest.raises(parka.BadInputError, match="leading zero"):
        parka.sql(script, t=tmp_path)


def test_columns_are_matched_by_their_original_names(load, save):
    load("id,Growth %\n1,5\n")
    table = load("id,Growth %,Growth\n1,6,600\n")
    for number, statement in enumerate([*UPSERTS, "INSERT INTO t SELECT id, `Growth %`, Growth + 0 FROM s"]):
        frame = pa.table({"id": [1], "Growth %": [number], "Growth": [700]})
        for source in (save(f"id,Growth %,Growth\n1,{number},700\n"), frame):
            parka.sql(statement, t=table, s=source)
            assert rows(table) == [(1, number, 700)], statement


def test_pounds_are_not_stored_as_euros(load, save):
    table, source = load("id,Price (€),Price ($)\n1,10,11\n"), save("id,Price ($),Price (£)\n1,21,29\n")
    for statement in UPSERTS:
        with pytest.raises((parka.BadInputError, parka.SchemaMismatchError), match="Price"):
            parka.sql(statement, t=table, s=source)
    table.merge(source, "target.id = source.id").when_matched_update({"Price (€)": "source.`Price (£)` * 2"}).execute()
    assert rows(table) == [(1, 58, 11)]


def test_members_go_by_their_original_names(load, save):
    table = load('{"id":1,"p":{"Price (€)":1,"Price ($)":2}}')
    for source in (lambda row: pa.Table.from_pylist([row]), lambda row: save(json.dumps(row))):
        parka.sql(UPSERTS[0], t=table, s=source({"id": 1, "p": {"Price ($)": 4, "Price (€)": 3}}))
        assert rows(table) == [(1, {"Price": 4, "Price_2": 3})]
        with pytest.raises(parka.SchemaMismatchError):
            parka.sql(UPSERTS[0], t=table, s=source({"id": 1, "p": {"Price ($)": 4, "Price (£)": 3}}))


def test_times_without_a_zone_and_with_nanoseconds(tmp_path, save):
    def after(statement, source):
        script = f"{statement}; INSERT INTO t SELECT * FROM s; SELECT at FROM t"
        return parka.sql(script, t=tmp_path / "t", s=source).to_arrow()["at"].cast(pa.int64()).to_pylist()

    create = "CREATE TABLE IF NOT EXISTS t (id INT, at TIMESTAMP) TBLPROPERTIES (primaryKey = 'id')"
    assert after(create, pa.table({"id": [1], "at": pa.array([1999], pa.timestamp("ns", "UTC"))})) == [1]
    assert after(create, pa.table({"id": [1], "at": pa.array([-1], pa.timestamp("ns", "UTC"))})) == [-1]
    assert after(create, save("id,at\n1,1970-01-01 00:00:01\n")) == [10**6]
    assert after("SET TIME ZONE 'Asia/Tokyo'", save("id,at\n1,1970-01-01 09:00:00\n")) == [0]


def test_uuids_and_durations_are_parameters(tmp_path):
    token, wait = UUID(int=2**127 + 5), timedelta(days=40, microseconds=1)
    tokens = pa.array([token.bytes], pa.uuid())
    parka.write_hudi(tmp_path, pa.table({"id": tokens, "wait": [timedelta(0)]}), record_key="id")
    table = parka.HudiTable(tmp_path)
    parka.sql("INSERT INTO t VALUES (?, ?)", [UUID(int=1), np.timedelta64(-2000, "ns")], t=table)
    table.update(new_values={"wait": wait}, predicate="id = :id", parameters={"id": token})
    found = parka.sql(
        "SELECT * FROM t WHERE id IN (?) AND wait <= ? ORDER BY id", [[token, UUID(int=1)], wait], t=table
    )
    assert found.to_arrow().to_pylist() == [
        {"id": UUID(int=1), "wait": timedelta(microseconds=-2)},
        {"id": token, "wait": wait},
    ]


def test_float16_is_a_float(tmp_path):
    def frame(value):
        half = pa.array(np.array([value], np.float16))
        return pa.table({"id": [1], "h": half, "l": pa.ListArray.from_arrays([0, 1], half)})

    parka.write_hudi(tmp_path, frame(1.5), record_key="id")
    table = parka.HudiTable(tmp_path)
    table.merge(frame(2.5), "target.id = source.id").when_matched_update_all().execute()
    assert rows(table) == [(1, 2.5, [2.5])]


def test_a_boolean_is_not_compared_with_a_number(load):
    table = load("id,flag\n1,true\n")
    for condition in ("flag = 1", "t.flag != id", "id IN (true)", "flag BETWEEN -1 AND 1"):
        with pytest.raises(parka.BadInputError, match="cannot be compared"):
            parka.sql(f"DELETE FROM t WHERE {condition}", t=table)
    parka.sql("UPDATE t SET flag = 0 WHERE flag = true AND CAST(flag AS INT) = id", t=table)
    assert rows(table) == [(1, False)]
