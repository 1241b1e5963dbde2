"""UUIDs from every source, as keys, in filters and SQL, and on their way out."""

import json
from uuid import UUID

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import parka

LOW, MIDDLE, HIGH = (UUID(f"{start}-0000-4bbc-a80e-efda686b910f") for start in ("0190de80", "7fffffff", "f0000abc"))
ALL = [LOW, MIDDLE, HIGH]


def uuids(values):
    return pa.array([value and value.bytes for value in values], pa.uuid())


def numbers(rows):
    return sorted(rows.to_arrow()["n"].to_pylist())


def pairs(table):
    return sorted(tuple(row.values()) for row in table.read_snapshot(columns=["u", "n"]).to_arrow().to_pylist())


@pytest.fixture(params=["cow", "mor"])
def table(tmp_path, request):
    parka.write_hudi(
        tmp_path / "t", pa.table({"u": uuids(ALL), "n": range(3)}), record_key="u", table_type=request.param
    )
    return parka.HudiTable(tmp_path / "t")


def parquet_file(folder):
    duckdb.sql(f"SELECT '{HIGH}'::UUID AS u, 7 AS n").write_parquet(str(folder / "in.parquet"))
    return folder / "in.parquet"


def text_file(name, text):
    def make(folder):
        (folder / name).write_text(text)
        return folder / name

    return make


TYPED = {
    "arrow": lambda _: pa.table({"u": uuids([HIGH]), "n": [7]}),
    "pandas": lambda _: pd.DataFrame({"u": [HIGH], "n": [7]}),
    "polars": lambda _: pl.DataFrame({"u": [HIGH], "n": [7]}),
    "duckdb": lambda _: duckdb.sql(f"SELECT '{HIGH}'::UUID AS u, 7 AS n"),
    "sql": lambda _: parka.sql(f"SELECT CAST('{HIGH}' AS UUID) AS u, 7 AS n"),
    "parquet": parquet_file,
}
UNTYPED = {
    "capitals": lambda _: pa.table({"u": [str(HIGH).upper()], "n": [7]}),
    "bytes": lambda _: pa.table({"u": [HIGH.bytes], "n": [7]}),
    "csv": text_file("in.csv", f"u,n\n{{{HIGH}}},7\n"),
    "json": text_file("in.jsonl", json.dumps({"u": HIGH.hex, "n": 7})),
}


@pytest.mark.parametrize("source", TYPED)
def test_a_new_column_is_of_uuids(tmp_path, source):
    parka.write_hudi(tmp_path / "t", TYPED[source](tmp_path), record_key="u", partition_by="u")
    table = parka.HudiTable(tmp_path / "t")
    [row] = table.read_snapshot(meta=True, filter=[("u", "=", HIGH)]).to_arrow().to_pylist()
    assert (row["u"], row["_hoodie_record_key"], row["_hoodie_partition_path"]) == (HIGH, str(HIGH), str(HIGH))


def test_every_form_is_the_same_key(table, tmp_path):
    for name, source in (TYPED | UNTYPED).items():
        assert table.upsert(source(tmp_path)).num_updates == 1, name
    assert pairs(table) == [(LOW, 0), (MIDDLE, 1), (HIGH, 7)]
    with pytest.raises(parka.BadInputError, match="'u' has the value 'abc', which is not a valid uuid"):
        table.upsert(pa.table({"u": ["abc"], "n": [1]}))


def test_lookups_and_deletes_by_key(table):
    for key in (HIGH, str(HIGH).upper(), HIGH.bytes, [HIGH], uuids([HIGH]), pd.Series([HIGH]), {"u": HIGH}):
        assert numbers(table.lookup(key)) == [2]
    table.delete_keys([HIGH, str(LOW)])
    assert pairs(table) == [(MIDDLE, 1)]


@pytest.mark.parametrize(
    ("condition", "wanted"),
    [
        (f"u = '{HIGH}'", [2]),
        (f"u != '{str(HIGH).upper()}'", [0, 1]),
        (f"u > '{MIDDLE}'", [2]),
        (f"u IN ('{LOW}', '{HIGH}')", [0, 2]),
        (f"u NOT IN ('{LOW}', '{HIGH}') OR n = 0", [0, 1]),
        (f"u BETWEEN '{LOW}' AND '{MIDDLE}'", [0, 1]),
    ],
)
@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16)], ids=["uuid", "as 0.1.0 stored them"])
def test_filters_and_sql_take_the_text(tmp_path, kind, condition, wanted):
    table = parka.HudiTable.create(tmp_path / "t", pa.schema({"n": pa.int64(), "u": kind}), "n")
    table.upsert(pa.table({"n": [0], "u": uuids([LOW])}))
    parka.sql(f"INSERT INTO t VALUES (1, '{MIDDLE}')", t=table)
    table.upsert(pa.table({"n": [2], "u": [str(HIGH)]}))
    assert numbers(table.read_snapshot(filter=condition)) == wanted
    assert numbers(parka.sql(f"SELECT n FROM t WHERE {condition}", t=table)) == wanted
    assert numbers(table.read_snapshot(filter=[("u", "IN", [LOW, HIGH])])) == [0, 2]
    assert table.delete(condition).num_deletes == len(wanted)


def test_sql_changes_them(table):
    parka.sql(f"UPDATE t SET n = 5 WHERE u = '{LOW}'", t=table)
    parka.sql(f"DELETE FROM t WHERE u = '{MIDDLE}'", t=table)
    parka.sql(f"INSERT INTO t VALUES ('{UUID(int=1)}', 6)", t=table)
    source = pd.DataFrame({"u": [HIGH], "n": [7]})
    table.merge(source, "t.u = s.u", source_alias="s", target_alias="t").when_matched_update_all().execute()
    assert pairs(table) == [(UUID(int=1), 6), (LOW, 5), (HIGH, 7)]


def test_sql_pushes_them_down_only_where_no_row_is_missed(table, tmp_path, monkeypatch):
    filters, narrow = [], parka.Scan._narrow
    monkeypatch.setattr(parka.Scan, "_narrow", lambda *given: filters.append(given[2]) or narrow(*given))
    assert numbers(parka.sql(f"SELECT n FROM t WHERE t.u = '{HIGH}' AND n % 2 = 0", t=table)) == [2]
    assert f"`u` IN (UUID '{HIGH}')" in filters
    assert numbers(parka.sql(f"SELECT n FROM t WHERE u = '{HIGH}' OR n = 0", t=table)) == [0, 2]
    assert numbers(parka.sql(f"SELECT n FROM t WHERE u = '{HIGH}' UNION SELECT n FROM t", t=table)) == [0, 1, 2]

    parka.write_hudi(tmp_path / "keyless", table.read_snapshot(), mode="append")
    parka.sql(f"UPDATE t SET n = 5 WHERE u = '{HIGH}'", t=tmp_path / "keyless")
    assert numbers(parka.HudiTable(tmp_path / "keyless").read_snapshot()) == [0, 1, 5]


def test_sql_declares_them_at_any_depth(tmp_path):
    script = f"""CREATE TABLE t (n INT, u UUID, s STRUCT<v: ARRAY<UUID>>) USING hudi TBLPROPERTIES (primaryKey = 'n');
        INSERT INTO t VALUES (1, NULL, NULL), (2, '{LOW}', named_struct('v', array('{HIGH}', NULL)));
        ALTER TABLE t ADD COLUMNS (m MAP<STRING, UUID>);
        UPDATE t SET m = map('a', u) WHERE n = 2;
        SELECT * FROM t ORDER BY n"""
    assert parka.sql(script, warehouse=tmp_path).to_arrow().to_pylist() == [
        {"n": 1, "u": None, "s": None, "m": None},
        {"n": 2, "u": LOW, "s": {"v": [HIGH, None]}, "m": [("a", LOW)]},
    ]
    parka.sql("TRUNCATE TABLE t", warehouse=tmp_path)


def test_they_come_back_as_uuids(table, tmp_path):
    scan = table.read_snapshot(filter="n = 2")
    assert scan.to_pandas()["u"].tolist() == [HIGH]
    assert scan.to_polars()["u"].to_list() == [str(HIGH)]
    assert duckdb.sql("SELECT u FROM scan").fetchall() == [(HIGH,)]
    for name in ("out.csv", "out.jsonl", "out.parquet"):
        parka.export(scan, tmp_path / name)
    assert (tmp_path / "out.csv").read_text() == f"u,n\n{HIGH},2\n"
    assert json.loads((tmp_path / "out.jsonl").read_text()) == {"u": str(HIGH), "n": 2}
    assert duckdb.read_parquet(str(tmp_path / "out.parquet")).select("u").fetchall() == [(HIGH,)]


def test_polars_filters_by_the_text_that_it_shows(table):
    for test in (pl.col("u") == str(HIGH), pl.col("u") != str(HIGH).upper(), pl.col("u").is_in([str(LOW), "x"])):
        found = parka.scan_polars(table).filter(test).collect().sort("n")
        assert found.height and found.equals(table.read_snapshot().to_polars().filter(test).sort("n"))


def test_a_pipeline_keeps_them(table, tmp_path):
    source, same, sums = (str(tmp_path / name) for name in ("t", "same", "sums"))
    hops = [
        parka.Hop("same", {"table": source}, same, sql="SELECT u, n FROM source", record_key="u"),
        parka.Hop("sums", {"table": same}, sums, sql="SELECT u, max(n) AS n FROM source GROUP BY u", record_key="u"),
    ]
    parka.Pipeline(hops).run(once=True)
    table.upsert(pa.table({"u": uuids([HIGH]), "n": [7]}))
    table.delete_keys([LOW])
    parka.Pipeline(hops).run(once=True)
    assert pairs(parka.HudiTable(sums)) == [(MIDDLE, 1), (HIGH, 7)]
