"""Batches are sized by their bytes, also where a few neighbouring rows hold nearly all of them."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from forged_tables import Base, Forge
from test_sizing import peak_bytes

import parka

ROWS, LONG_ROWS, LONG_BYTES = 20_000, 400, 100_000
FIRST_LONG = 7000
LIMIT = 16 << 20  # The long rows take 40 MB, and a batch should have 1 MB.
LONG_VALUES = {
    "repeated": lambda key: "x" * LONG_BYTES,
    "distinct": lambda key: f"{key:08}" * (LONG_BYTES // 8),
    "list": lambda key: np.full(LONG_BYTES // 8, key),
    "struct": lambda key: {"size": key, "texts": ["x" * (LONG_BYTES // 2)] * 2},
}
SHORT_VALUES = {"repeated": "", "distinct": "", "list": [0], "struct": {"size": 0, "texts": ["a"]}}


def short_rows(kind):
    return pa.table({"id": range(ROWS), "doc": pa.repeat(SHORT_VALUES[kind], ROWS)})


def long_rows(kind):
    keys = range(FIRST_LONG, FIRST_LONG + LONG_ROWS)
    return pa.table({"id": keys, "doc": [LONG_VALUES[kind](key) for key in keys]}, short_rows(kind).schema)


def uneven_rows(kind):
    short = short_rows(kind)
    return pa.concat_tables([short[:FIRST_LONG], long_rows(kind), short[FIRST_LONG + LONG_ROWS :]])


def small(folder):
    return parka.HudiTable(folder, memory_limit=LIMIT, threads=1)


def in_small_batches(reader):
    batches = list(reader)
    assert max(batch.nbytes for batch in batches) < LIMIT / 2
    return pa.Table.from_batches(batches)


def grown(folder, kind, table_type="cow", options=None):
    """With plenty of memory, the long rows are patched into the one row group of the short ones."""
    parka.write_hudi(folder, short_rows(kind), record_key="id", table_type=table_type, options=options)
    return parka.HudiTable(folder).upsert(long_rows(kind))


def largest_row_group(folder):
    files = [pq.ParquetFile(Path(folder, each.base_file)) for each in parka.HudiTable(folder).file_slices()]
    return max(file.read_row_group(group).nbytes for file in files for group in range(file.num_row_groups))


@pytest.mark.parametrize("kind", LONG_VALUES)
def test_a_grown_row_group_is_read_and_rewritten_in_small_batches(tmp_path, kind):
    grown(tmp_path, kind)
    table, wanted = small(tmp_path), uneven_rows(kind)
    assert largest_row_group(tmp_path) > 2 * LIMIT
    assert in_small_batches(table.read_snapshot()) == wanted
    assert in_small_batches(table.read_snapshot(filter="id >= 7100")) == wanted[7100:]
    assert in_small_batches(table.lookup(long_rows(kind).select(["id"]))) == long_rows(kind)

    table.delete_keys([0, 7200, ROWS - 1])
    table.upsert(short_rows(kind)[7201:7202])
    wanted = pa.concat_tables([wanted[1:7200], short_rows(kind)[7201:7202], wanted[7202:-1]])
    assert table.read_snapshot().to_arrow().sort_by("id") == wanted


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_rows_that_grow_are_cut_into_new_row_groups(tmp_path, table_type):
    parka.write_hudi(tmp_path, short_rows("repeated"), record_key="id", table_type=table_type)
    table = small(tmp_path)
    table.upsert(long_rows("repeated"))
    table.compact()
    assert largest_row_group(tmp_path) < LIMIT / 2
    assert in_small_batches(table.read_snapshot()).sort_by("id") == uneven_rows("repeated")


@pytest.mark.parametrize("sort_by", [None, "id"])
def test_clustering_cuts_row_groups_by_their_bytes(tmp_path, sort_by):
    grown(tmp_path, "repeated")
    parka.HudiTable(tmp_path, options={"hoodie.parquet.small.file.limit": 0}).append(
        pa.table({"id": [-1], "doc": [""]})
    )
    small(tmp_path).cluster(sort_by=sort_by)
    assert largest_row_group(tmp_path) < LIMIT / 2
    assert parka.HudiTable(tmp_path).read_snapshot().to_arrow().sort_by("id")[1:] == uneven_rows("repeated")


@pytest.mark.parametrize("mode", [None, "DATA_BEFORE_AFTER", "DATA_BEFORE", "OP_KEY_ONLY"])
def test_changes_come_in_small_batches(tmp_path, mode):
    options = mode and {"hoodie.table.cdc.enabled": True, "hoodie.table.cdc.supplemental.logging.mode": mode}
    parka.write_hudi(tmp_path, short_rows("repeated"), record_key="id", table_type="cow", options=options)
    table = small(tmp_path)
    before = table.latest_commit()
    table.upsert(long_rows("repeated"))

    changes = in_small_batches(table.read_cdc(before))
    assert pa.Table.from_struct_array(changes["after"]).sort_by("id") == long_rows("repeated")
    assert pc.all(pc.equal(pc.struct_field(changes["before"], "doc"), "")).as_py()


@pytest.mark.parametrize(
    "layout",
    [{}, {"use_dictionary": False, "column_encoding": {"doc": "DELTA_BYTE_ARRAY"}}],
    ids=["dictionary", "prefixes"],
)
def test_another_writers_uneven_file_is_read_in_small_batches(tmp_path, cli, layout):
    rows = uneven_rows("repeated")
    forge = Forge(tmp_path / "forged", mor=False, schema=rows.schema, event_time=False)
    forge.commit(1, Base(rows.to_pylist(), options=layout))
    assert in_small_batches(small(forge.root).read_snapshot()) == rows

    pq.write_table(rows, tmp_path / "in.parquet", **layout)
    common = ["--memory-limit", LIMIT, "--threads", 1]
    assert (
        peak_bytes(cli.path, "append", tmp_path / "loaded", tmp_path / "in.parquet", "--key", "id", *common) < 2 * LIMIT
    )
    assert peak_bytes(cli.path, "verify", forge.root, *common) < 2 * LIMIT
    assert parka.HudiTable(tmp_path / "loaded").read_snapshot().to_arrow() == rows
