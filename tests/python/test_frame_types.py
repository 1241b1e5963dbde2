"""The types that frames bring and that Hudi lacks: each loads recognizably, or is refused with what to do."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parka

MONTHS = pd.PeriodIndex(["2024-01", None], freq="M")
WAITS = [timedelta(days=-1, microseconds=1), None]


def pandas_column(values, dtype=None):
    return pd.DataFrame({"v": pd.Series(values, dtype=dtype)})


def polars_column(values, dtype):
    return pl.DataFrame({"v": pl.Series(values, dtype=dtype)})


def values_of(path):
    return parka.HudiTable(path).read_snapshot().to_arrow()["v"].to_pylist()


LOADED = {
    "timedelta": (pandas_column(WAITS, "timedelta64[ns]"), WAITS),
    "seconds": (pa.table({"v": pa.array([2], pa.duration("s"))}), [timedelta(seconds=2)]),
    "period": (pandas_column(MONTHS), ["2024-01", None]),
    "period in arrow": (pa.Table.from_pandas(pandas_column(MONTHS)), ["2024-01", None]),
    "categories": (pandas_column(["b", None, "a"], "category"), ["b", None, "a"]),
    "bins": (pandas_column(pd.cut([1, 9], [0, 5])), [{"left": 0, "right": 5, "closed": "right"}, None]),
    "nullable": (pandas_column([2**64 - 1, None], "UInt64"), [2**64 - 1, None]),
    "arrow-backed": (pandas_column([2**62 + 1, None], "int64[pyarrow]"), [2**62 + 1, None]),
    "sparse": (pandas_column([0, 3], pd.SparseDtype("int64")), [0, 3]),
    "half": (pandas_column([1.5], "float16"), [1.5]),
    "huge objects": (pandas_column([2**70, None, -1], object), [2**70, None, -1]),
    "zoned": (pandas_column([pd.Timestamp("2024-01-01 01:00", tz="Europe/Oslo")]), [datetime(2024, 1, 1, tzinfo=UTC)]),
    "dates and times": (
        pandas_column([date(2024, 1, 1), datetime(2024, 1, 1, 5)], object),
        [datetime(2024, 1, 1), datetime(2024, 1, 1, 5)],
    ),
    "dicts with number keys": (pandas_column([{1: "a"}, None, {2: None}]), [[("1", "a")], None, [("2", None)]]),
    "map with date keys": (
        pa.table({"v": pa.array([[(date(2024, 1, 2), 1)]], pa.map_(pa.date32(), pa.int8()))}),
        [[("2024-01-02", 1)]],
    ),
    "wide decimal": (pa.table({"v": pa.array([Decimal("-1.50")], pa.decimal256(60, 2))}), [Decimal("-1.50")]),
    "enum": (polars_column(["b", None], pl.Enum(["a", "b"])), ["b", None]),
    "array": (polars_column([[1, 2], None], pl.Array(pl.Int8, 2)), [[1, 2], None]),
    "int128": (polars_column([-(10**37), None], pl.Int128), [-(10**37), None]),
    "polars duration": (polars_column(WAITS, pl.Duration("ns")), WAITS),
    "polars time": (polars_column([time(1, 2, 3, 4)], pl.Time), [time(1, 2, 3, 4)]),
    "polars objects": (polars_column([Decimal("1.5"), None], pl.Object), [Decimal("1.5"), None]),
}


@pytest.mark.parametrize("name", LOADED)
def test_it_loads_recognizably(tmp_path, name):
    data, wanted = LOADED[name]
    parka.write_hudi(tmp_path, data, mode="append")
    assert values_of(tmp_path) == wanted


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda: pandas_column([1j]), "convert it with astype"),
        (lambda: pandas_column([1, "a"]), "convert its values to one type"),
        (lambda: pandas_column([datetime(2024, 1, 1), datetime(2024, 1, 1, tzinfo=UTC)], object), "all have one"),
        (lambda: pa.Table.from_pandas(pandas_column(MONTHS)).to_reader(), "astype"),
        (lambda: polars_column([2**127 - 1], pl.Int128), "cast the column to a string"),
        (lambda: polars_column([2**128 - 1], pl.UInt128), "cast the column to a string"),
        (lambda: duckdb.sql("SELECT INTERVAL 1 MONTH AS v"), "no fixed length; cast"),
    ],
)
def test_it_is_refused_with_advice(tmp_path, make, advice):
    with pytest.raises((parka.BadInputError, parka.UnsupportedError), match=f"column 'v'.*{advice}"):
        parka.write_hudi(tmp_path, make(), mode="append")


@pytest.mark.skipif(not hasattr(pa, "json_"), reason="pyarrow 18 cannot write the file")
def test_parquets_own_types(tmp_path):
    columns = {
        "half": pa.array([np.float16(-1.5), None, np.float16(65504)], pa.float16()),
        "json": pa.array(["{}", None, "[1]"], pa.json_()),
    }
    for dictionary in (True, False):
        pq.write_table(pa.table(columns), tmp_path / "in.parquet", use_dictionary=dictionary)
        parka.write_hudi(tmp_path / "t", tmp_path / "in.parquet", mode="overwrite")
        found = parka.HudiTable(tmp_path / "t").read_snapshot().to_arrow().to_pydict()
        assert found == {name: column.to_pylist() for name, column in columns.items()}


def test_durations_in_parquet_files(tmp_path):
    wait = timedelta(days=1, seconds=2)
    kinds = {unit: pa.duration(unit) for unit in ("s", "ms", "us", "ns")}
    nested = pa.struct({"n": pa.int64(), "m": pa.map_(pa.string(), pa.list_(kinds["s"]))})
    row = {"id": 1, "nested": {"n": 1, "m": [("a", [wait])]}} | dict.fromkeys(kinds, wait)
    data = pa.Table.from_pylist([row], pa.schema({"id": pa.int64(), "nested": nested} | kinds))
    for write in (pq.write_table, parka.export, lambda rows, path: pl.from_arrow(rows).write_parquet(path)):
        write(data, tmp_path / "in.parquet")
        assert parka.read_files(tmp_path / "in.parquet").to_arrow().to_pylist() == [row]

    paths = [tmp_path / f"{name}.parquet" for name in ("ns", "s", "interval", "bare")]
    for path, kind in zip(paths, (kinds["ns"], kinds["s"]), strict=False):
        pq.write_table(pa.table({"v": pa.array([wait], kind)}), path)
    duckdb.sql("SELECT INTERVAL '1 day 2 seconds' AS v").write_parquet(str(paths[2]))
    pq.write_table(pa.table({"v": [1]}), paths[3])
    assert parka.read_files(paths[:3]).to_arrow()["v"].to_pylist() == [wait] * 3
    with pytest.raises(parka.BadInputError, match="int64, but of duration"):
        parka.read_files(paths)


def test_parquet_files_of_periods_and_months_are_refused(tmp_path):
    pandas_column(MONTHS).to_parquet(tmp_path / "period.parquet")
    duckdb.sql("SELECT INTERVAL 1 MONTH AS v").write_parquet(str(tmp_path / "months.parquet"))
    for name, advice in (("period", "pandas.read_parquet"), ("months", "no fixed length; write")):
        with pytest.raises(parka.UnsupportedError, match=advice):
            parka.write_hudi(tmp_path / "t", tmp_path / f"{name}.parquet", mode="append")


def test_nanoseconds_in_int96_are_cut_too(tmp_path):
    far = datetime(9999, 12, 31, tzinfo=UTC)
    data = pa.table({"v": pa.array([1000, 1999], pa.timestamp("ns", "UTC")), "far": [far, far]})
    pq.write_table(data, tmp_path / "in.parquet", use_deprecated_int96_timestamps=True, row_group_size=1)
    with pytest.raises(parka.BadInputError, match="digits below a microsecond"):
        parka.write_hudi(tmp_path / "t", tmp_path / "in.parquet", record_key="v")
    with pytest.warns(parka.InputWarning, match="'v' has digits below a microsecond"):
        parka.write_hudi(tmp_path / "t", tmp_path / "in.parquet", mode="append")
    row = {"v": datetime(1970, 1, 1, 0, 0, 0, 1, UTC), "far": far}
    assert parka.HudiTable(tmp_path / "t").read_snapshot().to_arrow().to_pylist() == [row, row]


@pytest.mark.parametrize("table_type", ["cow", "mor"])
@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        (pa.binary(), [b"\0", b"\0\0", b"\xff,a"]),
        (pa.binary(2), [b"\0\0", b"ab", b"\xff\0"]),
        (pa.uint64(), [0, 2**63, 2**64 - 1]),
        (pa.duration("us"), [timedelta(-1), timedelta(0), timedelta(1)]),
    ],
    ids=str,
)
def test_keys(tmp_path, table_type, kind, keys):
    parka.write_hudi(
        tmp_path, pa.table({"k": pa.array(keys, kind), "v": [0, 1, 2]}), record_key="k", table_type=table_type
    )
    table = parka.HudiTable(tmp_path)
    assert table.upsert(pa.table({"k": pa.array(keys[2:], kind), "v": [5]})).num_updates == 1
    assert table.lookup(keys[2]).to_arrow().to_pylist() == [{"k": keys[2], "v": 5}]
    assert table.read_snapshot(filter=[("k", "=", keys[2])]).to_arrow()["v"].to_pylist() == [5]
    assert table.delete_keys([keys[0], keys[2]]).num_deletes == 2
    assert values_of(tmp_path) == [1]
    assert table.verify() == []


def test_midnights_go_into_dates(tmp_path):
    table = parka.HudiTable.create(tmp_path, pa.schema({"v": pa.date32()}), "v")
    table.upsert(pandas_column(pd.to_datetime(["1969-12-31"])))
    assert values_of(tmp_path) == [date(1969, 12, 31)]
    with pytest.raises(parka.BadInputError, match="has a time of day"):
        table.upsert(pandas_column(pd.to_datetime(["1969-12-31 00:01"])))


def test_dicts_go_into_maps(tmp_path, tmp_path_factory):
    counts = pa.map_(pa.string(), pa.int64())
    table = parka.HudiTable.create(tmp_path, pa.schema({"v": counts}))
    table.overwrite(pandas_column([{"a": 2**62 + 1, "b": None}, None, {}, [("c", 3)]]))
    assert values_of(tmp_path) == [[("a", 2**62 + 1), ("b", None)], None, [], [("c", 3)]]
    parka.write_hudi(tmp_path, pandas_column([{}]), mode="overwrite")
    assert values_of(tmp_path) == [[]]
    table.overwrite(pl.DataFrame({"v": [{"a": 1, "b": None}, None, {"a": None, "b": 2}]}))
    assert values_of(tmp_path) == [[("a", 1)], None, [("b", 2)]]

    path = tmp_path_factory.mktemp("nested")
    nested = parka.HudiTable.create(path, pa.schema({"v": pa.list_(pa.struct({"m": counts}))}))
    nested.append(pandas_column([[{"m": {"a": None}}, {"m": {"b": 1}}]]))
    assert values_of(path) == [[{"m": [("a", None)]}, {"m": [("b", 1)]}]]
    with pytest.raises(parka.BadInputError, match="1.5"):
        table.append(pandas_column([{"a": 1.5}]))


@pytest.mark.parametrize(
    ("kind", "wanted"),
    [
        (pa.timestamp("ns"), [datetime(1970, 1, 1, 0, 0, 0, 1), datetime(1969, 12, 31, 23, 59, 59, 999998)]),
        (pa.duration("ns"), [timedelta(microseconds=1), timedelta(microseconds=-1)]),
    ],
    ids=str,
)
def test_nanoseconds_are_cut_with_a_notice(tmp_path, kind, wanted):
    data = pa.table({"id": [1], "v": pa.array([[1999, -1001]], pa.list_(kind))})
    with pytest.warns(parka.InputWarning, match="'v' has digits below a microsecond"):
        parka.write_hudi(tmp_path, data, record_key="id")
    assert values_of(tmp_path) == [wanted]


@pytest.mark.parametrize("layout", [{"record_key": "v"}, {"record_key": "id", "ordering_fields": "v"}])
@pytest.mark.parametrize("dtype", ["datetime64[ns]", object])
def test_nanoseconds_in_a_key_or_ordering_column_are_refused(tmp_path, layout, dtype):
    data = pandas_column([pd.Timestamp(1001), pd.Timestamp(1002)], dtype).assign(id=1)
    with pytest.raises(parka.BadInputError, match="digits below a microsecond; round them"):
        parka.write_hudi(tmp_path, data, **layout)


def test_durations_in_text_filters_and_sql(tmp_path):
    waits = [timedelta(0), timedelta(days=1, hours=2, seconds=30.5), timedelta(minutes=-90), timedelta(days=300_000)]
    parka.write_hudi(tmp_path / "t", pa.table({"id": range(4), "v": waits}), record_key="id")
    table = parka.HudiTable(tmp_path / "t")
    for name in ("out.csv", "out.jsonl"):
        parka.export(table.read_snapshot(), tmp_path / name)
        table.overwrite(tmp_path / name)
    assert (tmp_path / "out.csv").read_text() == "id,v\n0,PT0S\n1,P1DT2H30.5S\n2,-PT1H30M\n3,P300000D\n"
    assert values_of(tmp_path / "t") == waits

    for condition in ("v > 'PT26H'", [("v", ">", timedelta(hours=26))], [("v", ">", np.timedelta64(26, "h"))]):
        assert table.read_snapshot(filter=condition).to_arrow()["id"].to_pylist() == [1, 3]
    parka.sql("UPDATE t SET v = v + INTERVAL 1 HOUR WHERE v < INTERVAL 1 SECOND", t=table)
    assert sorted(values_of(tmp_path / "t"))[:2] == [timedelta(minutes=-30), timedelta(hours=1)]

    parka.sql("UPDATE t SET v = v WHERE id = 3", t=table)
    assert parka.sql("SELECT v FROM t ORDER BY v DESC", t=table).to_polars()["v"][0] == waits[3]
    with pytest.raises(parka.BadInputError, match="no fixed length"):
        parka.sql("UPDATE t SET v = INTERVAL 1 YEAR", t=table)

    (tmp_path / "bare.csv").write_text("id,v\n1,5\n")
    for bare in (tmp_path / "bare.csv", pa.table({"id": [1], "v": [5]})):
        with pytest.raises((parka.BadInputError, parka.SchemaMismatchError), match="duration"):
            table.upsert(bare)
