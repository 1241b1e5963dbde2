"""A log block says which base rows it replaces, and a merge that cannot go by that searches for the keys."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parka

NOTE = b"parka.base.rows"


def rows(keys, ts):
    return pa.table({"a": list(keys), "b": [key % 3 for key in keys], "ts": [ts] * len(keys)})


def stamps(table):
    found = table.read_snapshot(columns=["a", "ts"]).to_arrow().sort_by("a")
    return list(zip(found["a"].to_pylist(), found["ts"].to_pylist(), strict=True))


@pytest.fixture
def table(tmp_path):
    options = {"hoodie.compact.inline": False}
    parka.write_hudi(tmp_path, rows(range(100), 1), "append", ["a", "b"], "ts", table_type="mor", options=options)
    return parka.HudiTable(tmp_path)


def wreck_keys(table, folder):
    (only,) = table.file_slices()
    column = pq.read_metadata(folder / only.base_file).row_group(0).column(2)
    assert column.path_in_schema == "_hoodie_record_key"
    with open(folder / only.base_file, "r+b") as file:
        file.seek(column.data_page_offset)
        file.write(b"\xff" * 32)


def test_a_scan_reads_no_key_of_the_base_file(table, tmp_path):
    table.upsert(rows([99, 0, 31, 32], 2))
    table.upsert(rows([32, 64], 3))
    wreck_keys(table, tmp_path)
    assert stamps(table) == [(key, {0: 2, 31: 2, 99: 2, 32: 3, 64: 3}.get(key, 1)) for key in range(100)]


def test_a_delete_block_has_no_targets_so_each_handle_reads_the_keys_once(table, tmp_path):
    table.delete("a IN (4, 6)")
    table.upsert(rows([4, 5], 2))
    table.delete("a = 9")
    wanted = [(key, 2 if key in (4, 5) else 1) for key in range(100) if key not in (6, 9)]
    assert stamps(table) == wanted

    wreck_keys(table, tmp_path)
    assert stamps(table) == wanted
    with pytest.raises(parka.CorruptTableError):
        stamps(parka.HudiTable(tmp_path))


def test_targets_in_an_older_base_file_are_passed_over(table):
    table.delete("a < 10")
    table.compact(schedule_only=True)
    table.upsert(rows([50], 2))
    (before,) = table.file_slices()
    table.compact()
    assert table.file_slices()[0].base_file != before.base_file
    wanted = [(key, 2 if key == 50 else 1) for key in range(10, 100)]
    assert stamps(table) == wanted
    assert sorted(table.read_optimized(columns=["a"]).to_arrow()["a"].to_pylist()) == list(range(10, 100))


def test_damaged_targets_are_an_error(table, tmp_path):
    table.upsert(rows([1, 2, 3], 2))
    (only,) = table.file_slices()
    log = tmp_path / only.log_files[0]
    stored = log.read_bytes().replace(b"PRKA", b"none")  # Else a checksum would speak first.
    assert NOTE in stored
    start = stored.index(f"{only.base_file}/".encode()) + len(only.base_file) + 1
    log.write_bytes(stored[:start] + b"////" + stored[start + 4 :])
    with pytest.raises(parka.CorruptTableError, match=NOTE.decode()):
        stamps(table)
