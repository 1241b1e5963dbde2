"""The Python package: what it accepts, what it returns and how it fails."""

import dataclasses
import gc
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

import parka
from support import ROOT, files_under

RIDES = pa.table({"id": [1, 2, 3], "ts": [100] * 3, "city": ["oslo", "oslo", "lima"], "fare": [12.5, 4.5, 30.5]})
LOADED = [(1, 12.5), (2, 4.5), (3, 30.5)]
CORRECTED = [(1, 14.5), *LOADED[1:]]
LAYOUT = {"record_key": "id", "ordering_fields": "ts", "partition_by": "city"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def trips(folder):
    parka.write_hudi(folder / "trips", RIDES, table_type="mor", **LAYOUT)
    return parka.HudiTable(folder / "trips")


def ride(key, fare, ts=200):
    return pa.table({"id": [key], "ts": [ts], "city": ["oslo"], "fare": [fare]})


def fares(scan):
    return sorted((row["id"], row["fare"]) for row in scan.to_arrow().to_pylist())


def counts(commit):
    return commit.num_inserts, commit.num_updates, commit.num_deletes, commit.num_late


def reader_that_calls(action):
    def batches():
        yield from ride(7, 7.5).to_batches()
        action()
        yield from ride(8, 8.5).to_batches()

    return pa.RecordBatchReader.from_batches(RIDES.schema, batches())


def test_importing_loads_no_optional_package():
    code = "import sys, parka; print(*sorted({'pandas', 'polars'} & set(sys.modules)))"
    environment = {**os.environ, "PYTHONPATH": os.path.dirname(parka.__path__[0])}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"\n"


def test_each_status_of_the_header_has_its_error():
    statuses = re.search(r"PARKA_OK = 0,(.*?)} parka_status", (ROOT / "include/parka.h").read_text(), re.DOTALL)[1]
    found = {
        name: parka._errors.error_class(code) for code, name in enumerate(re.findall(r"PARKA_(\w+),", statuses), 1)
    }
    assert found == {
        "NOT_FOUND": parka.TableNotFoundError,
        "EXISTS": parka.TableExistsError,
        "BAD_INPUT": parka.BadInputError,
        "SCHEMA_MISMATCH": parka.SchemaMismatchError,
        "CONFLICT": parka.CommitConflictError,
        "HISTORY_CLEANED": parka.HistoryCleanedError,
        "UNSUPPORTED": parka.UnsupportedError,
        "CORRUPT": parka.CorruptTableError,
        "IO": parka.StorageError,
        "COMMIT_UNKNOWN": parka.CommitUnknownError,
        "NO_MEMORY": parka.OutOfMemoryError,
        "CANCELLED": parka.ParkaError,
    }


# Creating and writing.


def test_create_stores_its_arguments(folder):
    options = {"hoodie.datasource.write.hive_style_partitioning": True, "hoodie.parquet.small.file.limit": 0}
    table = parka.HudiTable.create("t", RIDES.schema, ["id", "ts"], (), "city", "mor", cdc=True, options=options)
    assert (table.schema, table.latest_commit(), table.timeline(), table.file_slices()) == (RIDES.schema, None, [], [])
    table = parka.HudiTable((folder / "t").as_uri(), memory_limit="256MB", threads=1)
    table.append(RIDES)
    expected = {"record_key": ["id", "ts"], "ordering_fields": [], "table_type": "mor", "cdc": True}
    assert table.describe().items() >= expected.items()
    assert {entry.partition for entry in table.file_slices()} == {"city=oslo", "city=lima"}


def saved(write, name, rows=RIDES):
    write(rows, name)
    return name


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda: RIDES.to_batches()[0], id="batch"),
        pytest.param(lambda: RIDES.to_reader(max_chunksize=1), id="reader"),
        pytest.param(lambda: pyarrow.dataset.dataset(RIDES), id="dataset"),
        pytest.param(lambda: duckdb.from_arrow(RIDES), id="duckdb"),
        pytest.param(lambda: RIDES.to_pandas().iloc[[2, 0, 1]], id="pandas-shuffled"),
        pytest.param(lambda: RIDES.to_pandas().set_index("id"), id="pandas-indexed"),
        pytest.param(lambda: RIDES.to_pandas().set_index("id", drop=False), id="pandas-index-and-column"),
        pytest.param(lambda: pl.from_arrow(RIDES), id="polars"),
        pytest.param(lambda: pl.from_arrow(RIDES).lazy(), id="polars-lazy"),
        pytest.param(lambda: saved(pq.write_table, "a.parquet"), id="path"),
        pytest.param(lambda: [saved(pq.write_table, f"{i}.parquet", RIDES.slice(i, 1)) for i in range(3)], id="paths"),
        pytest.param(lambda: parka.read_files(saved(pyarrow.csv.write_csv, "a.csv")), id="files"),
    ],
)
def test_every_kind_of_data_is_written_and_exported(make):
    assert counts(parka.write_hudi("t", make(), **LAYOUT)) == (3, 0, 0, 0)
    assert parka.HudiTable("t").read_snapshot().to_arrow().sort_by("id").to_pylist() == RIDES.to_pylist()
    assert parka.export(make(), "out.parquet") == 3
    assert pq.read_table("out.parquet").sort_by("id").to_pylist() == RIDES.to_pylist()


def test_each_write_and_its_counts(trips, folder):
    (folder / "more.csv").write_text("id,ts,city,fare\n5,1,rome,NA\n")
    assert counts(trips.upsert(pa.concat_tables([ride(1, 14.5), ride(2, 0.5, ts=1)]))) == (0, 1, 0, 1)
    assert counts(trips.append(folder / "more.csv", file_options={"null": "NA"})) == (1, 0, 0, 0)
    assert fares(trips.read_snapshot()) == [*CORRECTED, (5, None)]
    assert counts(trips.overwrite(ride(6, 6.5), only_partitions=True)) == (1, 0, 2, 0)
    assert counts(trips.drop_partitions("rome")) == (0, 0, 1, 0)
    assert counts(trips.delete([("fare", ">", 30)])) == (0, 0, 1, 0)
    assert fares(trips.read_snapshot()) == [(6, 6.5)]
    assert counts(trips.overwrite(RIDES.slice(2))) == (1, 0, 1, 0)
    assert counts(parka.write_hudi("trips", ride(9, 9.5), "overwrite")) == (1, 0, 1, 0)
    assert counts(trips.upsert(trips.read_snapshot(meta=True))) == (0, 1, 0, 0)
    assert fares(trips.read_snapshot()) == [(9, 9.5)]


@pytest.mark.parametrize(
    "keys",
    [
        [1, 3, 99],
        range(1, 4, 2),
        iter([1, 3]),
        RIDES.take([0, 2]).to_reader(),
        [(1,), {"id": 3}],
        np.array([1, 3]),
        pa.chunked_array([[1], [3]]),
        pd.Series([1, 3]),
        pl.Series([1, 3]),
        pl.DataFrame({"id": [1, 3]}),
        RIDES.take([0, 2]),
    ],
    ids=lambda keys: type(keys).__name__,
)
def test_keys_to_delete_in_every_shape(trips, keys):
    assert trips.delete_keys(keys).num_deletes == 2
    assert fares(trips.read_snapshot()) == [(2, 4.5)]


def test_composite_keys_and_files_of_keys(folder):
    table = parka.HudiTable.create("t", RIDES.schema, record_key=["city", "id"])
    table.append(RIDES)
    (folder / "keys.csv").write_text("id,city\n3,lima\n")
    assert table.delete_keys([]).num_deletes == 0
    assert table.delete_keys([("oslo", 1), ("lima", 2)]).num_deletes == 1
    with pytest.raises(parka.BadInputError, match="could be a key or a file"):
        table.delete_keys(["keys.csv"])
    assert table.delete_keys(folder.glob("*.csv")).num_deletes == 1
    assert fares(table.read_snapshot()) == [(2, 4.5)]


# Interruption and threads.


def raise_(error):
    raise error


@pytest.mark.parametrize("use", [lambda t, rows: t.upsert(rows), lambda t, rows: parka.export(rows, "out.csv")])
def test_an_exception_in_the_input_survives(trips, folder, use):
    before = files_under(folder)
    with pytest.raises(parka.BadInputError, match="^the input stream failed: KeyError: 'gone'$") as caught:
        use(trips, reader_that_calls(lambda: raise_(KeyError("gone"))))
    assert isinstance(caught.value.__cause__, KeyError)
    for error in (KeyboardInterrupt, parka.HistoryCleanedError):
        with pytest.raises(error):
            use(trips, reader_that_calls(lambda error=error: raise_(error())))
    assert files_under(folder) == before


def test_ctrl_c_cancels_a_write_that_runs_without_the_gil(trips, folder):
    """Only another Python thread can fill the pipe that the write reads, so this would hang if it kept the GIL."""
    os.mkfifo("pipe.csv")
    before = files_under(folder)

    def feed():
        with open("pipe.csv", "w") as pipe:
            pipe.write("id,ts,city,fare\n7,1,oslo,7.5\n")
            signal.raise_signal(signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with ThreadPoolExecutor() as feeder, pytest.raises(KeyboardInterrupt):
            feeder.submit(feed)
            trips.upsert("pipe.csv")
    finally:
        signal.signal(signal.SIGINT, handler)
    assert files_under(folder) == before
    assert counts(trips.upsert(ride(7, 7.5))) == (1, 0, 0, 0)


def test_threads_share_a_scan_while_the_table_changes(trips):
    scan = trips.read_snapshot()
    ready = threading.Barrier(4)

    def read():
        ready.wait()
        return [fares(scan) for _ in range(10)]

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(read) for _ in range(3)]
        ready.wait()
        trips.upsert(ride(1, 14.5))
    assert [reader.result() for reader in readers] == [[LOADED] * 10] * 3
    assert fares(trips.read_snapshot()) == CORRECTED


# Queries.


def test_a_scan_converts_to_every_frame(trips):
    scan = trips.read_snapshot(columns=["fare", "id"], filter="id = 3")
    expected = [{"fare": 30.5, "id": 3}]
    assert scan.schema == pa.schema({"fare": pa.float64(), "id": pa.int64()})
    assert [row for batch in scan for row in batch.to_pylist()] == expected
    assert scan.to_arrow().to_pylist() == pa.table(scan).to_pylist() == expected
    assert scan.to_polars().to_dicts() == pl.DataFrame(scan).to_dicts() == expected
    assert scan.to_pandas().to_dict("records") == expected
    assert duckdb.sql("FROM scan").fetchall() == [(30.5, 3)]
    assert trips.read_snapshot(columns="id").schema.names == ["id"]
    assert len(trips.read_snapshot(meta=True).schema) == 9


def test_no_match_gives_one_empty_batch(trips):
    scan = trips.read_snapshot(filter="id > 3")
    assert [(batch.num_rows, batch.schema) for batch in scan] == [(0, RIDES.schema)]
    assert scan.to_polars().shape == scan.to_pandas().shape == (0, 4)


def test_streams_and_batches_outlive_their_table(trips):
    reader = pa.RecordBatchReader.from_stream(parka.HudiTable("trips").read_snapshot())
    batch = next(iter(parka.HudiTable("trips").read_snapshot(filter="id = 3")))
    gc.collect()
    assert reader.read_all().sort_by("id") == RIDES
    assert batch.to_pylist() == RIDES.slice(2).to_pylist()


def test_each_query(trips):
    first, second = trips.latest_commit(), trips.upsert(ride(1, 14.5))
    trips.delete_keys([2])
    assert fares(trips.read_snapshot(second, clock="completion")) == CORRECTED
    assert fares(trips.read_optimized()) == fares(trips.read_incremental("0", first)) == LOADED
    assert fares(trips.read_incremental(first, deletes=True)) == [(1, 14.5), (2, None)]
    assert fares(trips.read({"as.of.instant": second.requested_time}, filter="id = 1")) == [(1, 14.5)]
    assert fares(trips.read({"hoodie.datasource.query.type": "read_optimized"})) == LOADED
    for clock in ("requested", "completion"):
        (change,) = trips.read_cdc(first, second, clock).to_arrow().to_pylist()
        assert (change["op"], change["before"]["fare"], change["after"]["fare"]) == ("u", 12.5, 14.5)


def test_every_spelling_of_a_time(trips):
    (first,) = trips.timeline()
    trips.upsert(ride(1, 14.5))
    naive = datetime.strptime(first.requested_time, "%Y%m%d%H%M%S%f")
    moment = naive.replace(tzinfo=UTC)
    elsewhere = moment.astimezone(timezone(timedelta(hours=-3.5)))
    epochs = [moment.timestamp(), round(moment.timestamp() * 1000), np.int64(first.requested_time)]
    for time in [first, first.requested_time, naive, str(naive), elsewhere, pd.Timestamp(moment), *epochs]:
        assert fares(trips.read_snapshot(time)) == LOADED, time
    assert fares(trips.read_snapshot(naive.date() + timedelta(days=2))) == CORRECTED
    assert [entry.log_files for entry in trips.file_slices(first)] == [[], []]


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    columns = {
        "id": [1, 2, 3],
        "note": ["it's", "a,b", "x' OR '1' = '1"],
        "order": [True, False, None],
        "score": [0.5, float("inf"), float("nan")],
        "nest": [{"c": 10}, {"c": 20}, None],
        "price": [Decimal("1.10"), Decimal("2.20"), Decimal("3.30")],
        "day": [date(2025, 1, day) for day in (1, 2, 3)],
        "at": [datetime(2025, 1, 1, hour, tzinfo=UTC) for hour in (1, 2, 3)],
        "blob": [b"\x00\xff", b"", b"a"],
    }
    path = tmp_path_factory.mktemp("typed") / "t"
    parka.write_hudi(path, pa.table(columns), record_key="id")
    return parka.HudiTable(path)


@pytest.mark.parametrize(
    ("triples", "ids"),
    [
        ([], [1, 2, 3]),
        (("id", "==", np.int64(2)), [2]),
        ([("id", ">", "1"), ["id", "!=", 3]], [2]),
        ([("id", "IN", "1, 3")], [1, 3]),
        ([("id", "not in", {1, 3})], [2]),
        ([("note", "=", "x' OR '1' = '1")], [3]),
        ([("note", "IN", r"it's,a\,b")], [1, 2]),
        ([("order", "=", False)], [2]),
        ([("order", "=", "true")], [1]),
        ([("order", "=", np.True_)], [1]),
        ([("score", "<", np.float32(0.75))], [1]),
        ([("score", "=", float("inf"))], [2]),
        ([("score", "=", float("nan"))], [3]),
        ([("nest.c", ">=", 20)], [2]),
        ([("price", "<=", Decimal("2.2"))], [1, 2]),
        ([("day", ">", date(2025, 1, 2))], [3]),
        ([("at", "=", datetime(2025, 1, 1, 4, tzinfo=timezone(timedelta(hours=2))))], [2]),
        ([("blob", "=", b"\x00\xff")], [1]),
    ],
    ids=str,
)
def test_filter_triples(typed, triples, ids):
    assert sorted(typed.read_snapshot(filter=triples).to_arrow()["id"].to_pylist()) == ids


def test_reports_agree_with_the_commit_and_the_files(trips, folder):
    commit = trips.upsert(ride(1, 14.5))
    instant = trips.timeline()[-1]
    assert trips.latest_commit() == pickle.loads(pickle.dumps(commit)) == commit
    assert dataclasses.asdict(instant).items() >= dataclasses.asdict(commit).items()
    assert (instant.action, instant.state, instant.archived) == ("deltacommit", "completed", False)
    (oslo,) = (entry for entry in trips.file_slices() if entry.partition == "oslo")
    sizes = [(folder / "trips/oslo" / name).stat().st_size for name in [oslo.base_file, *oslo.log_files]]
    assert sizes == [oslo.base_bytes, oslo.log_bytes]


# Plain files.


def test_files_can_be_read_again_but_a_pipe_cannot():
    rows = parka.read_files(saved(pyarrow.csv.write_csv, "a.csv"), threads=1, memory_limit=1 << 28)
    assert rows.to_arrow() == rows.to_arrow() == RIDES
    reader, writer = os.pipe()
    with open(reader, "rb"):
        with open(writer, "wb") as pipe:
            pyarrow.csv.write_csv(RIDES, pipe)
        rows = parka.read_files(f"/dev/fd/{reader}", file_options={"format": "csv"})
        assert rows.to_arrow() == RIDES
        with pytest.raises(parka.BadInputError, match="only once"):
            rows.to_arrow()


def test_several_words_can_mean_null(folder):
    (folder / "a.csv").write_text("id;fare\n1;x\n2;2.5\n3;?\n")
    rows = parka.read_files("a.csv", file_options={"null": ["x", "?"], "delimiter": ";"})
    assert fares(rows) == [(1, None), (2, 2.5), (3, None)]


def test_export_options(capfd):
    assert parka.export(RIDES, "a.bin", format="parquet", compression="gzip", limit=2) == 2
    assert pq.read_metadata("a.bin").row_group(0).column(0).compression == "GZIP"
    assert parka.export(RIDES.select(["id"]), "-", format="csv") == 3
    assert capfd.readouterr().out == "id\n1\n2\n3\n"


# Failures.


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda t: parka.HudiTable("nowhere"), parka.TableNotFoundError, "nowhere"),
        (lambda t: parka.HudiTable.create("trips", RIDES.schema), parka.TableExistsError, "trips"),
        (lambda t: t.upsert(ride(1, [1.5])), parka.SchemaMismatchError, "fare"),
        (lambda t: parka.export(RIDES, "nowhere/a.csv"), parka.StorageError, "nowhere/a.csv"),
    ],
)
def test_failures_have_their_class(trips, call, error, message):
    with pytest.raises(error, match=message):
        call(trips)


def test_a_failure_in_the_middle_of_a_scan_keeps_its_class(trips, folder):
    scan = trips.read_snapshot()
    (damaged,) = (folder / "trips/lima").glob("*.parquet")
    damaged.write_bytes(b"\xff" * damaged.stat().st_size)
    for use in (scan.to_arrow, lambda: parka.export(scan, "a.csv"), lambda: parka.write_hudi("copy", scan, "append")):
        with pytest.raises(parka.CorruptTableError, match=damaged.name):
            use()
    assert os.listdir() == ["trips"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: parka.HudiTable(5), "uri must be a path, not int"),
        (lambda t: parka.HudiTable("trips\0x"), "NUL"),
        (lambda t: parka.HudiTable("trips", threads=0), "threads must be at least 1"),
        (lambda t: parka.HudiTable("trips", threads=1 << 32), "threads is too large"),
        (lambda t: parka.HudiTable("trips", memory_limit="lots"), "is not a size"),
        (lambda t: parka.HudiTable("trips", memory_limit=-1), "memory_limit must be at least 1"),
        (lambda t: parka.HudiTable("trips", options=["a"]), "options must be a dict"),
        (lambda t: parka.HudiTable("trips", {"hoodie.table.name": None}), "option hoodie.table.name must be a string"),
        (lambda t: parka.HudiTable("trips", {"hoodie.parquet.max.file.sise": 1}), "hoodie.parquet.max.file.size"),
        (lambda t: parka.HudiTable.create("t", {"id": int}), "schema must be an Arrow schema"),
        (lambda t: parka.write_hudi("t", RIDES, table_type="delta"), "one of 'cow', 'mor', not 'delta'"),
        (lambda t: parka.write_hudi("t", RIDES, mode="merge"), "mode must be one of"),
        (lambda t: parka.write_hudi("t", RIDES, record_key=0), "record_key must be a name or a list"),
        (lambda t: t.upsert(None), "data must be an Arrow stream"),
        (lambda t: t.upsert({"id": [1]}), "data must be an Arrow stream"),
        (lambda t: t.upsert([{"id": 1}]), "data must be an Arrow stream"),
        (lambda t: t.upsert([]), "the list of files is empty"),
        (lambda t: t.upsert("absent.csv"), "absent.csv"),
        (lambda t: t.upsert(RIDES, file_options={"null": "NA"}), "file_options apply only"),
        (lambda t: t.upsert(pd.DataFrame({"mixed": [1, "a"]})), "column 'mixed'"),
        (lambda t: t.delete_keys([(1, 2)]), r"whose key is \(id\)"),
        (lambda t: t.delete_keys([1, "a"]), "column 'id'"),
        (lambda t: t.delete([]), "delete needs a filter"),
        (lambda t: t.delete(None), "delete needs a filter"),
        (lambda t: t.delete("id = 1\0 AND id = 2"), "NUL"),
        (lambda t: t.read_snapshot(True), "timestamp must be a string, a date"),
        (lambda t: t.read_snapshot(float("nan")), "timestamp is no time"),
        (lambda t: t.read_snapshot(clock="wall"), "clock must be one of"),
        (lambda t: t.read_snapshot(columns=["\ud800"]), "not valid Unicode"),
        (lambda t: t.read_snapshot(filter=[("id", "~", 1)]), "unknown filter operator '~'"),
        (lambda t: t.read_snapshot(filter=[("id", "=")]), r"list of \(column, operator, value\)"),
        (lambda t: t.read_snapshot(filter=[("id", "=", None)]), "IS NULL"),
        (lambda t: t.read_snapshot(filter=[("id", "IN", [])]), "at least one value"),
        (lambda t: t.read_snapshot(filter=pl.col("id") > 1), "filter must be SQL text"),
        (lambda t: parka.export(RIDES, "a.bin"), "pass format="),
        (lambda t: parka.export(RIDES["id"], "a.csv"), "no Arrow stream of named columns"),
    ],
)
def test_bad_arguments_are_named_and_change_nothing(trips, folder, call, message):
    before = files_under(folder)
    with pytest.raises(parka.BadInputError, match=message):
        call(trips)
    assert files_under(folder) == before


def test_a_file_uri_is_not_cut_at_a_null_character(tmp_path):
    parka.write_hudi(tmp_path, pa.table({"id": [1]}), record_key="id")
    with pytest.raises(parka.BadInputError, match="null character"):
        parka.HudiTable(f"{tmp_path.as_uri()}%00other")
