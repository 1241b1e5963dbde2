"""Hudi's VECTOR is Arrow's fixed-size list."""

from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from task_pools import write as write_as_tasks

import parka

TRIPLE = pa.list_(pa.float32(), 3)
VALUES = [[1, -2, 3], None, [0, 127, -128]]


def texts(kind=TRIPLE, values=VALUES, first=1):
    return pa.table({"id": range(first, first + len(values)), "v": pa.array(values, kind)})


def vectors(rows):
    return rows.to_arrow().sort_by("id")["v"].to_pylist()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table():
    parka.write_hudi("t", texts(), record_key="id", table_type="mor")
    return parka.HudiTable("t")


@pytest.mark.parametrize(
    ("element", "descriptor"),
    [(pa.float32(), "VECTOR(3)"), (pa.float64(), "VECTOR(3, DOUBLE)"), (pa.int8(), "VECTOR(3, INT8)")],
)
@pytest.mark.parametrize("route", ["arrow", "parquet", "tasks"])
def test_a_fixed_size_list_goes_in_and_comes_out(element, descriptor, route):
    rows = texts(pa.list_(element, 3))
    pq.write_table(rows.slice(2), "last.parquet")
    if route == "tasks":
        write_as_tasks(Path("t"), rows.slice(2), "append", record_key="id", table_type="mor")
    else:
        parka.write_hudi(
            "t", "last.parquet" if route == "parquet" else rows.slice(2), record_key="id", table_type="mor"
        )
    table = parka.HudiTable("t")
    table.upsert(rows)

    found = table.read_snapshot().to_arrow()
    found.validate(full=True)
    assert found.sort_by("id") == rows
    assert [change["after"]["v"] for change in table.read_cdc(filter="id = 1").to_arrow().to_pylist()] == VALUES[:1]
    assert (
        pq.read_metadata(next(Path("t").glob("*.parquet"))).metadata[b"hoodie.vector.columns"]
        == f"v:{descriptor}".encode()
    )
    assert table.clone("copy").schema == table.schema


def test_a_vector_takes_any_list_of_its_length(table):
    table.upsert(texts(None, [[0.1, 2, 3]], 2))
    assert vectors(table.read_snapshot())[1] == pa.array([0.1, 2, 3], pa.float32()).to_pylist()

    refusals = {
        "of 3 elements, and has 2": [1.0, 2],
        "null element": [1.0, None, 3],
        r"cannot hold 1e\+300": [1e300, 0, 0],
    }
    for words, value in refusals.items():
        with pytest.raises(parka.BadInputError, match=f"row 2: column 'v' .*{words}"):
            table.upsert(texts(None, [[1.0, 2, 3], value]))
    with pytest.raises(parka.SchemaMismatchError, match=r"vector\(3, float\)"):
        table.upsert(texts(None, [["a", "b", "c"]]))


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_an_export_has_lists_and_loads_again(cli, table, suffix):
    Path("out").mkdir()
    cli("read", "t", "--output", f"out/rows.{suffix}")
    assert suffix == "parquet" or "[1.0,-2.0,3.0]" in Path(f"out/rows.{suffix}").read_text()
    for load in lambda: table.upsert(f"out/rows.{suffix}"), lambda: parka.ingest("t", folder="out", once=True):
        table.delete("id > 0")
        load()
        assert (table.schema.field("v").type, vectors(table.read_snapshot())) == (TRIPLE, VALUES)


def test_polars_has_arrays(table):
    frame = parka.scan_polars("t").collect()
    assert frame.schema["v"] == pl.Array(pl.Float32, 3)
    table.upsert(frame.with_columns(pl.col("id") + 3).to_pandas())
    table.upsert(frame)
    assert vectors(table.read_snapshot()) == VALUES * 2


def test_sql_sees_an_array(table):
    result = parka.sql(
        """CREATE TABLE u (id INT, v VECTOR(3), w VECTOR(2, INT8)) USING hudi TBLPROPERTIES (primaryKey = 'id');
           INSERT INTO u SELECT id, v, array(id, 0) FROM t;
           UPDATE u SET v = transform(v, x -> x * 2) WHERE id = 1;
           MERGE INTO u USING t ON u.id = t.id + 1 WHEN MATCHED AND u.id = 2 THEN UPDATE SET v = t.v;
           ALTER TABLE u ADD COLUMNS (x VECTOR(1, DOUBLE));
           CREATE TABLE c AS SELECT id, v FROM u;
           SELECT id, v, v[0] AS first, size(w) AS size FROM u ORDER BY id""",
        warehouse=".",
    ).to_arrow()
    assert result["v"].to_pylist() == [[2, -4, 6], VALUES[0], VALUES[2]]
    assert (result["first"].to_pylist(), result["size"].to_pylist()) == ([2, 1, 0], [2] * 3)
    assert parka.HudiTable("u").schema.types[1:] == [TRIPLE, pa.list_(pa.int8(), 2), pa.list_(pa.float64(), 1)]
    assert parka.HudiTable("c").schema.field("v").type == TRIPLE
    with pytest.raises(parka.BadInputError, match="of 3 elements, and has 1"):
        parka.sql("INSERT INTO t VALUES (9, array(1.0))", t=table)


def test_a_column_that_is_a_list_stays_one():
    """As release 0.1.0 made it of a fixed-size list."""
    table = parka.HudiTable.create("t", texts(pa.list_(pa.float32())).schema, "id")
    table.upsert(texts(TRIPLE, [[1, None, 3]]))
    assert (table.schema.field("v").type, vectors(table.read_snapshot())) == (pa.list_(pa.float32()), [[1, None, 3]])


@pytest.mark.parametrize("settings", [{"options": {"hoodie.table.version": 6}}, {"publish": "delta"}])
def test_readers_that_know_no_vector_get_a_list(settings):
    parka.write_hudi("t", texts(), record_key="id", **settings)
    table = parka.HudiTable("t")
    table.upsert(texts().append_column("w", texts()["v"]))
    assert table.schema.types[1:] == [pa.list_(pa.float32())] * 2


@pytest.mark.parametrize("version", [6, 8])
def test_a_table_with_a_vector_is_not_downgraded(version):
    parka.write_hudi("t", texts(), record_key="id")
    table = parka.HudiTable("t")
    with pytest.raises(parka.UnsupportedError, match="'v' is a VECTOR, which needs table version 9"):
        table.set_version(version)
    assert "hoodie.table.version=9" in Path("t/.hoodie/hoodie.properties").read_text()
