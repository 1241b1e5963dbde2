"""Folders as the input of a write or an ingest: Hive-style columns, and other formats' tables."""

import gzip
import os
import resource
from datetime import date
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from ingesting import rows, types

import parka


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(path, content=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.fixture(params=["upsert", "ingest"])
def load(request):
    def upsert(folder, table="t", **arguments):
        parka.write_hudi(table, folder, record_key="id", **arguments)

    def ingest(folder, table="t", **arguments):
        parka.ingest(table, folder=folder, record_key="id", once=True, **arguments)

    return {"upsert": upsert, "ingest": ingest}[request.param]


CITIES = ["oslo", "a/b=c %41+", "Łódź", None, "x.tmp", "007"]
PARTITIONED = pa.table(
    {
        "id": range(6),
        "city": CITIES,
        "year": [2024, 2025, -1, 2024, None, 0],
        "day": [date(2024, 1, number + 1) for number in range(6)],
    }
)


@pytest.mark.parametrize("writer", ["pyarrow", "duckdb"])
def test_hive_folders_give_their_columns(load, writer):
    data = PARTITIONED
    if writer == "pyarrow":
        pq.write_to_dataset(data, "in", partition_cols=["city", "year", "day"])
    else:
        data = data.drop_null()
        duckdb.from_arrow(data).write_csv("in", partition_by=["city", "year", "day"])
    load("in")
    assert parka.HudiTable("t").read_snapshot().to_arrow().sort_by("id").to_pylist() == data.to_pylist()


def test_a_folders_value_takes_the_tables_type_or_the_given_one(load):
    put("in/month=01/Unit%20No=1.10/a.csv", "id\n1\n")
    load("in")
    assert rows("t", "month", "Unit_No") == [("01", "1.10")]
    load("in", "given", file_options={"column-types": "month:int32"})
    assert (rows("given", "month"), types("given")["month"]) == ([1], "int32")
    put("in/month=June/Unit%20No=2/a.csv", "id\n2\n")
    with pytest.raises(parka.BadInputError, match="month=June.*its folder's value of 'month'"):
        load("in", "given")


def test_an_inferred_type_of_a_folder_is_provisional(load):
    for number, value in enumerate(["__HIVE_DEFAULT_PARTITION__", "10", "10.5"]):
        put(f"in/n={value}/a.csv", f"id\n{number}\n")
        load("in")
    assert rows("t", "id", "n") == [(0, None), (1, 10), (2, 10.5)]
    put("in/n=007/a.csv", "id\n3\n")
    with pytest.raises(parka.BadInputError, match="n=007.*column-types"):
        load("in")
    load("in", file_options={"column-types": "n:double"})
    assert rows("t", "id", "n")[3] == (3, 7)


def test_a_column_that_the_files_have_too_keeps_their_values():
    put("in/city=oslo/a.jsonl", '{"id": 1, "city": "Oslo"}\n{"id": 2}\n')
    with pytest.warns(parka.InputWarning, match="another 'city' than their folder"):
        parka.write_hudi("t", "in", record_key="id")
    assert rows("t", "id", "city") == [(1, "Oslo"), (2, "oslo")]


def test_the_named_folder_fills_a_column_but_makes_none(load):
    put("run=5/city=oslo/a.csv", "id\n1\n")
    parka.HudiTable.create("t", pa.schema({"id": pa.int64(), "city": pa.string()}), "id", partition_by="city")
    load("run=5/city=oslo")
    assert (rows("t", "id", "city"), list(types("t"))) == ([(1, "oslo")], ["id", "city"])


def test_a_file_outside_the_folders_of_a_column_is_refused():
    put("in/city=oslo/a.csv", "id\n1\n")
    put("in/b.csv", "id\n2\n")
    with pytest.raises(parka.BadInputError, match="in/b.csv lacks the column 'city'"):
        parka.read_files("in")


def test_every_write_takes_a_folder_and_reports_what_it_skips(cli):
    for name, content in {
        "1.csv": "id,v\n1,old\n2,x\n",
        "2/a.csv": "id,v\n1,new\n",
        "3.csv": "",
        "4.csv.tmp": "?",
    }.items():
        put(f"in/{name}", content)
    put("in/_SUCCESS")
    notes = cli("upsert", "t", "in", "--key", "id").stderr
    assert ("3.csv was skipped" in notes, "4.csv.tmp was skipped" in notes, "_SUCCESS" in notes) == (True, True, False)
    assert rows("t", "id", "v") == [(1, "new"), (2, "x")]
    cli("delete", "t", "in/2")
    assert rows("t", "id") == [2]
    cli("overwrite", "t", "in/2/")
    put("failed/_SUCCESS")
    put("failed/part-0.jsonl")
    assert "has no file to read" in cli("overwrite", "t", "failed", status=1).stderr
    assert rows("t", "id") == [1]


def test_sql_reads_a_folder():
    put("in/city=oslo/a.csv", "id\n1\n")
    assert parka.sql("SELECT * FROM 'in/'").to_arrow().to_pylist() == [{"id": 1, "city": "oslo"}]


def test_a_stray_file_is_bad_input_and_founds_no_table(load):
    put("in/README.txt", "Files arrive here\nAsk the data team\n")
    put("in/a.csv", "id,v\n1,x\n")
    with pytest.raises((parka.BadInputError, parka.SchemaMismatchError), match="README.txt|lacks the column"):
        load("in")
    assert not Path("t").exists() or (rows("t", "id", "v"), list(types("t"))) == ([(1, "x")], ["id", "v"])


def test_more_packed_files_than_descriptors(load):
    for number in range(450):
        put(f"in/{number}.csv.gz", gzip.compress(f"id\n{number}\n".encode()))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 400, limits[1]))
    try:
        load("in")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert rows("t", "id") == list(range(450))


MARKS = {
    "a Delta": "_delta_log/00000000000000000000.json",
    "an Iceberg": "metadata/00001-5f2f.metadata.json",
    "a Hudi": ".hoodie/hoodie.properties",
}


@pytest.mark.parametrize("kind", MARKS)
def test_a_table_is_never_read_as_loose_files(load, kind):
    put(f"lake/sales/{MARKS[kind]}", "{}")
    pq.write_to_dataset(pa.table({"id": [1], "city": ["oslo"]}), "lake/sales/data", partition_cols=["city"])
    refusal = f"lake/sales is {kind} table.* in Python"
    for folder in ("lake", "lake/sales", "lake/sales/data/city=oslo/"):
        with pytest.raises(parka.BadInputError, match=refusal):
            load(folder)
    with pytest.raises(parka.BadInputError, match=refusal):
        parka.write_hudi("t", list(Path("lake").rglob("*.parquet")), record_key="id")
    assert not Path("t").exists()


def test_an_ingest_passes_over_its_own_tables():
    for number in (1, 2):
        put(f"{number}.csv", f"id\n{number}\nx,y\n")
        assert parka.ingest("t", folder=".", once=True, on_error="quarantine").num_records == 2


@pytest.mark.slow
def test_folders_on_s3(lake, load):
    lake.put("in.parquet/city=a%2Fb/1.csv", b"id\n1\n")
    lake.put("in.parquet/city=oslo/2.csv.gz", gzip.compress(b"id\n2\n"))
    load(f"{lake.uri}/in.parquet")
    assert rows("t", "id", "city") == [(1, "a/b"), (2, "oslo")]

    for number, (kind, mark) in enumerate(MARKS.items()):
        lake.put(f"{number}/t/{mark}", b"{}")
        lake.put(f"{number}/t/data/a.csv", b"id\n3\n")
        for folder in (f"{number}/", f"{number}/t", f"{number}/t/data"):
            with pytest.raises(parka.BadInputError, match=f"/{number}/t is {kind} table"):
                load(f"{lake.uri}/{folder}")
