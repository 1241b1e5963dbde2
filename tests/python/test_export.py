"""Exported files, judged by DuckDB, pyarrow and Python's own csv and json."""

import csv
import json
import os
import stat
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from randomdata import random_table

import parka
from support import soak_count

TEXTS = ["plain", "", None, " padded ", 'a,"b"', "two\r\nlines", "\\N", "NA", "é😀\x01"]
ROWS = 9000
TYPED = pa.table(
    {
        "id": range(ROWS),
        "text": TEXTS * (ROWS // len(TEXTS)),
        "x": [i / 7 * 10.0 ** (i % 60 - 30) for i in range(ROWS)],
        "flag": [True, False, None] * (ROWS // 3),
        "day": [date(1969, 12, 31), None] * (ROWS // 2),
        "at": pa.array([datetime(2024, 1, 2, 3, 4, 5, i, UTC) for i in range(ROWS)], pa.timestamp("us", "UTC")),
        "price": pa.array([Decimal("12345678901234567.89") + i for i in range(ROWS)], pa.decimal128(19, 2)),
    }
)


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_duckdb_and_parka_read_an_export_back(tmp_path, format):
    path = tmp_path / f"out.{format}"
    assert parka.export(TYPED, path) == ROWS
    types = {"id": "BIGINT", "text": "TEXT", "x": "DOUBLE", "flag": "BOOL", "day": "DATE", "at": "TIMESTAMPTZ"}
    call = {
        "csv": f"read_csv('{path}', allow_quoted_nulls = false, types = {{'price': 'TEXT'}}, strict_mode = false)",
        "jsonl": f"read_json('{path}', columns = {types | {'price': 'DOUBLE'}})",
        "parquet": f"read_parquet('{path}')",
    }[format]
    theirs, exact = pa.table(duckdb.sql(f"SELECT * FROM {call}")), TYPED.drop_columns("price")
    assert theirs.drop_columns("price").cast(exact.schema).equals(exact)
    assert parka.read_files(path).to_arrow().equals(TYPED)


@pytest.mark.parametrize("format", ["csv", "jsonl"])
@pytest.mark.parametrize("seed", range(soak_count(20, 500)))
def test_text_keeps_every_value_for_a_reader_that_knows_the_types(tmp_path, seed, format):
    table = random_table(seed, 200).append_column("row", pa.array(range(200)))
    types, text = tmp_path / "types.parquet", tmp_path / f"rows.{format}"
    parka.export(table, types, limit=0)
    parka.export(table, text)
    ours = parka.read_files([types, text]).to_arrow()
    assert ours.equals(table.cast(ours.schema))


def test_nested_values_are_json(tmp_path):
    table = pa.table(
        {
            'a "b"': [[{"x": 1}, None]],
            "map": pa.array([[("k", float("nan"))]], pa.map_(pa.string(), pa.float64())),
            "raw": [b"\x00\xff"],
            "price": [Decimal("12345678901234567.89")],
        }
    )
    parka.export(table, tmp_path / "out.jsonl")
    parka.export(table, tmp_path / "out.csv")
    record = json.loads((tmp_path / "out.jsonl").read_text(), parse_float=str)
    assert record == {'a "b"': [{"x": 1}, None], "map": {"k": "NaN"}, "raw": "00ff", "price": "12345678901234567.89"}
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines())) == [
        list(record),
        ['[{"x":1},null]', '{"k":"NaN"}', "00ff", "12345678901234567.89"],
    ]


def test_a_table_is_aligned(tmp_path):
    table = pa.table({"n": [1, -200, None], "name": ["東京", "a\nb\x1b", ""], "day": [date(2024, 1, 2), None, None]})
    parka.export(table, tmp_path / "out", format="table")
    assert (tmp_path / "out").read_text().splitlines() == [
        "   n  name      day",
        "----  --------  ----------",
        "   1  東京      2024-01-02",
        "-200  a\\nb\\x1b  NULL",
        "NULL            NULL",
    ]


def test_a_long_table_repeats_its_header_only_to_widen(tmp_path):
    parka.export(pa.table({"n": [1] * 20_000 + [100]}), tmp_path / "out", format="table")
    assert (tmp_path / "out").read_text().splitlines() == ["n", "-"] + ["1"] * 20_000 + ["  n", "---", "100"]


@pytest.mark.parametrize("limit", [0, 5, 2 * ROWS])
def test_limit(tmp_path, limit):
    assert parka.export(TYPED, tmp_path / "out.parquet", limit=limit, compression="zstd") == min(limit, ROWS)
    assert pq.read_table(tmp_path / "out.parquet").equals(TYPED.slice(0, limit))


def test_a_failed_export_leaves_the_old_file(tmp_path):
    def batches():
        yield from TYPED.to_batches()
        raise OSError("the source broke")

    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises((OSError, parka.ParkaError), match="the source broke"):
        parka.export(pa.RecordBatchReader.from_batches(TYPED.schema, batches()), path)
    with pytest.raises(parka.BadInputError, match="only Parquet"):
        parka.export(TYPED, path, compression="gzip")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]


def test_a_replaced_file_keeps_its_mode_and_links(tmp_path):
    target, link = tmp_path / "target.csv", tmp_path / "link.csv"
    target.touch(0o600)
    link.symlink_to(target)
    parka.export(pa.table({"a": [1]}), link)
    assert (link.is_symlink(), target.read_text(), stat.S_IMODE(target.stat().st_mode)) == (True, "a\n1\n", 0o600)


def test_a_pipe_is_written_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    reader = os.open(tmp_path / "pipe.csv", os.O_RDONLY | os.O_NONBLOCK)
    parka.export(pa.table({"a": [1]}), tmp_path / "pipe.csv")
    assert os.read(reader, 100) == b"a\n1\n"
    os.close(reader)


def test_a_closed_pipe_is_an_error_not_a_signal(tmp_path):
    (tmp_path / "in.csv").write_text("a\n1\n")
    script = "import parka, signal; signal.signal(signal.SIGPIPE, signal.SIG_DFL); parka.export('in.csv', '-')"
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE, check=False
    )
    os.close(writer)
    assert done.returncode == 1
    assert b"the reader of standard output closed it" in done.stderr
