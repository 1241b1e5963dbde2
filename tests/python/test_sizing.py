"""The sizes of files, and of memory."""

import re
import subprocess
import sys

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parka

MAX = "hoodie.parquet.max.file.size"
SMALL = "hoodie.parquet.small.file.limit"


def rows(ids, ts=0, columns=3):
    rng = np.random.default_rng(ts)
    ids = np.asarray(ids)
    noise = {f"c{i}": rng.random(len(ids)) for i in range(columns)}
    return pa.table({"id": ids, "ts": np.full(len(ids), ts), **noise})


def create(path, table_type, **options):
    return parka.HudiTable.create(path, rows([1]).schema, record_key="id", table_type=table_type, options=options)


@pytest.mark.parametrize("write", ["append", "upsert"])
@pytest.mark.parametrize("target", [100_000, 2_000_000])
def test_files_are_near_their_target_whatever_came_before(tmp_path, write, target):
    table = create(tmp_path, "cow", **{MAX: target})
    table.upsert(rows([-1, -2, -3]))
    getattr(table, write)(rows(range(target // 5)))
    sizes = sorted(piece.base_bytes for piece in table.file_slices())
    assert len(sizes) >= 5
    assert all(0.8 * target < size < 1.1 * target for size in sizes[2:]), sizes


@pytest.mark.parametrize(("table_type", "most_files"), [("cow", 1), ("mor", 2)])
@pytest.mark.parametrize("with_updates", [False, True])
def test_a_trickle_makes_no_swarm(tmp_path, table_type, most_files, with_updates):
    table = create(tmp_path, table_type)
    for step in range(60):
        table.upsert(rows(range(0 if with_updates else 10 * step, 10 * step + 10), step))
    pieces = table.file_slices()
    assert len(pieces) <= most_files
    assert all(pq.read_metadata(tmp_path / piece.base_file).num_row_groups <= 3 for piece in pieces)
    assert sorted(table.read_snapshot().to_arrow()["id"].to_pylist()) == list(range(600))


def test_a_limit_of_zero_switches_packing_off(tmp_path):
    table = create(tmp_path, "cow", **{SMALL: 0})
    for step in range(3):
        table.upsert(rows([step]))
    assert len(table.file_slices()) == 3


def test_new_keys_do_not_cost_mor_a_large_rewrite(tmp_path):
    table = create(tmp_path, "mor")
    table.append(rows(range(100_000)))
    (large,) = table.file_slices()
    for step in range(1, 20):
        table.upsert(rows([step, 100_000 + step], step))
        assert table.timeline()[-1].bytes < large.base_bytes / 50
    assert large.base_file in [piece.base_file for piece in table.file_slices()]
    assert len(table.file_slices()) == 2


def peak_bytes(*command):
    """A child's peak starts from its parent's size, so a small process stands between."""
    code = "import os, sys; _, status, use = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)"
    code += "; print(use.ru_maxrss * 1024); sys.exit(status != 0)"
    done = subprocess.run([sys.executable, "-S", "-c", code, *map(str, command)], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return int(done.stdout.split()[-1])


@pytest.mark.parametrize(("table_type", "columns"), [("cow", 1), ("mor", 1), ("cow", 30), ("mor", 30)])
def test_an_upsert_of_three_times_the_memory_limit(cli, tmp_path, table_type, columns):
    limit = 48 << 20
    count = 3 * limit // (8 * columns + 16)
    changed = np.random.default_rng(1).integers(0, count, count)
    small_pages = {"use_dictionary": False, "data_page_size": 1 << 16}  # A reader holds a page of every column.
    pq.write_table(rows(range(0, count, 2), 0, columns), tmp_path / "load.parquet", **small_pages)
    pq.write_table(rows(changed, 1, columns), tmp_path / "changes.parquet", **small_pages)
    common = ["--memory-limit", limit, "--threads", 2]
    layout = ["--key", "id", "--ordering", "ts", "--type", table_type]
    peaks = [
        peak_bytes(cli.path, "append", tmp_path / "t", tmp_path / "load.parquet", *layout, *common),
        peak_bytes(cli.path, "upsert", tmp_path / "t", tmp_path / "changes.parquet", *common),
    ]
    assert max(peaks) < 2 * limit, peaks
    found = parka.HudiTable(tmp_path / "t").read_snapshot().to_arrow()
    judge = duckdb.connect()
    judge.register("found", found)
    files = [str(tmp_path / "load.parquet"), str(tmp_path / "changes.parquet")]
    expected = f"""select id, arg_max(c0, (ts << 32) + file_row_number) as c0
                   from read_parquet({files}, file_row_number = true) group by id"""
    digest = "select count(*), sum(hash(id, c0)) from"
    assert judge.sql(f"{digest} found").fetchall() == judge.sql(f"{digest} ({expected})").fetchall()


@pytest.mark.parametrize("table_type", ["cow", "mor"])
@pytest.mark.parametrize("key", ["id", None])
def test_many_threads_share_one_file_group(tmp_path, table_type, key):
    """The limit makes the row groups small, so that many are in flight."""
    rows = pa.table({"id": range(300_000), "text": [f"row {n * n}" for n in range(300_000)]})
    changed = pa.table({"id": range(0, 300_000, 97), "text": ["changed"] * 3093})
    found = []
    for threads in (1, 16):
        limits = {"threads": threads, "memory_limit": threads * (8 << 20)}
        table = parka.HudiTable.create(tmp_path / str(threads), rows.schema, key, table_type=table_type, **limits)
        table.append(rows)
        (table.upsert if key else table.append)(changed)
        table.delete("id BETWEEN 5000 AND 5100")
        table.compact()
        assert not table.verify()
        largest = max(table.file_slices(), key=lambda each: each.base_bytes)
        file = pq.ParquetFile(tmp_path / str(threads) / largest.base_file)
        assert file.num_row_groups > 8
        found.append(file.read(["id", "text"]))
    assert found[0].equals(found[1])
    assert found[0].num_rows >= 299_899


@pytest.mark.parametrize(("table_type", "cdc"), [("cow", False), ("cow", True), ("mor", False)])
def test_changes_that_do_not_fit_are_compared_without_reading_the_files_for_each_piece(tmp_path, table_type, cdc):
    count, options = 200_000, {"hoodie.compact.inline": False}
    old, new = rows(range(count), 0, 1), rows(range(0, count, 2), 1, 1)
    start = parka.write_hudi(tmp_path, old, "append", "id", "ts", table_type=table_type, cdc=cdc, options=options)
    table = parka.HudiTable(tmp_path, options=options, memory_limit="8MB", threads=2)
    table.upsert(new)
    scan = table.read_cdc(start)
    changes = scan.to_arrow()
    for side, wanted in (("before", old.take(np.arange(0, count, 2))), ("after", new)):
        assert pa.Table.from_struct_array(changes[side]).sort_by("id").to_pydict() == wanted.to_pydict()
    assert int(re.search(r"base files: (\d+) read", scan.explain())[1]) < 20


def test_a_load_of_many_keys_and_their_export_keep_to_the_memory_limit(cli, tmp_path):
    """Each open file's filter waits for the hashes of all its keys, and an export gathers row groups."""
    limit, ids = 128 << 20, np.arange(16_000_000)
    pq.write_table(pa.table({"id": ids, "part": ids % 2, "a": ids, "b": ids}), tmp_path / "load.parquet", 100_000)
    layout, common = ["--key", "id", "--partition-by", "part"], ["--memory-limit", limit, "--threads", 2]
    assert peak_bytes(cli.path, "append", tmp_path / "t", tmp_path / "load.parquet", *layout, *common) < 1.25 * limit
    assert peak_bytes(cli.path, "read", tmp_path / "t", "--output", tmp_path / "out.parquet", *common) < 1.25 * limit
    assert pq.read_metadata(tmp_path / "out.parquet").num_rows == len(ids)
    table = parka.HudiTable(tmp_path / "t")
    assert sorted(table.lookup([0, 8_000_001, 15_999_999]).to_arrow()["a"].to_pylist()) == [0, 8_000_001, 15_999_999]
