"""Each kind of damage that `verify` finds."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from forged_blocks import Data
from forged_tables import Base, Forge, Log, at, row
from upkeep import BY_HAND, PER_PARTITION, SHORT_TIMELINE, make_table, rides

import parka


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-9])


def lengthen(path):
    path.write_bytes(path.read_bytes() + b"more")


def zero_the_end(path):
    path.write_bytes(path.read_bytes()[:-16] + bytes(16))


def zero_a_page(path):
    """That of the last column, which no merge reads. A log holds its Parquet file whole."""
    content = path.read_bytes()
    start = content.index(b"PAR1")
    group = pq.read_metadata(pa.BufferReader(content[start : content.rindex(b"PAR1") + 4])).row_group(0)
    page = start + group.column(group.num_columns - 1).data_page_offset
    path.write_bytes(content[:page] + bytes(8) + content[page + 8 :])


DAMAGE = {cut_short: "wrong_size", lengthen: "wrong_size", zero_the_end: "unreadable", zero_a_page: "unreadable"}
FILES = {
    "live base": ("cow", "*.parquet", -1),
    "old base": ("cow", "*.parquet", 0),
    "base under logs": ("mor", "*.parquet", 0),
    "overruled log": ("mor", ".*.log.*", 0),
    "last log": ("mor", ".*.log.*", -1),
}


def table_and_file(folder, which):
    table_type, pattern, position = FILES[which]
    table = make_table(folder, table_type, updates=2)
    assert table.verify() == []
    return table, sorted((folder / "oslo").glob(pattern))[position]


def found(table):
    return [(finding.kind, *finding.items) for finding in table.verify()]


@pytest.mark.parametrize("which", FILES)
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_named(tmp_path, which, damage):
    table, path = table_and_file(tmp_path, which)
    damage(path)
    assert found(table) == [(DAMAGE[damage], f"oslo/{path.name}")]


@pytest.mark.parametrize("which", FILES)
def test_a_file_is_missing_only_if_the_snapshot_needs_it(tmp_path, which):
    table, path = table_and_file(tmp_path, which)
    path.unlink()
    assert found(table) == ([] if which == "old base" else [("missing_file", f"oslo/{path.name}")])


def test_the_log_of_a_log_compaction_is_needed(tmp_path):
    table = make_table(tmp_path, updates=3)
    (step,) = table.compact(logs=True)
    assert table.verify() == []
    (path,) = tmp_path.glob(f"oslo/.*_{step.instant}.log.*")
    path.unlink()
    assert found(table) == [("missing_file", f"oslo/{path.name}")]


def test_a_damaged_change_file_is_named(tmp_path):
    table = make_table(tmp_path, "cow", updates=1, cdc=True)
    path = max(tmp_path.glob("oslo/.*.cdc"))
    zero_the_end(path)
    assert found(table) == [("unreadable", f"oslo/{path.name}")]


def test_a_change_file_is_missing_unless_it_was_cleaned_with_its_base_file(tmp_path):
    table = make_table(tmp_path, "cow", updates=1, cdc=True)
    saved = max(tmp_path.glob("oslo/.*.cdc"))
    table.savepoint()
    for fare in range(4):
        table.upsert(rides([0], 10 + fare))
    table.clean(1)
    left = sorted(tmp_path.glob("oslo/.*.cdc"))
    assert (len(left), left[0], found(table)) == (3, saved, [])
    for path in left:
        path.unlink()
    assert found(table) == [("missing_file", f"oslo/{path.name}") for path in left]


def test_a_damaged_archive_is_named(tmp_path):
    table = make_table(tmp_path, updates=6, options=BY_HAND | SHORT_TIMELINE)
    table.archive()
    zero_the_end(next(tmp_path.glob(".hoodie/timeline/history/*.parquet")))
    assert found(table) == [("unreadable", ".hoodie/timeline/history")]


def test_a_row_count_that_differs_from_the_commit(tmp_path):
    Forge(tmp_path, version=6, mor=False).commit(1, Base([row(1, 1, "a"), row(2, 1, "b")]))
    path = tmp_path / ".hoodie" / f"{at(1)}.commit"
    commit = json.loads(path.read_text())
    commit["partitionToWriteStats"][""][0]["numWrites"] = 3
    path.write_text(json.dumps(commit))
    (finding,) = parka.HudiTable(tmp_path).verify()
    assert finding.kind == "wrong_row_count"
    assert finding.message.endswith(f"it has 2 rows, but commit {at(1)} wrote 3")


@pytest.mark.parametrize("memory_limit", ["1GB", "256KB"])
def test_repeated_keys_are_counted_whether_or_not_the_keys_fit_in_memory(tmp_path, memory_limit):
    def base(keys, group):
        return Base([row(key, 1, "v") for key in keys], group)

    forge = Forge(tmp_path)
    forge.commit(1, base([*range(10_000), 7], "g1"), base(range(9_998, 20_000), "g2"))
    forge.commit(2, Log(Data([row(15_000, 2, "again")]), group="g1"))
    (finding,) = parka.HudiTable(tmp_path, memory_limit=memory_limit).verify()
    assert (finding.kind, finding.count, finding.items) == ("duplicate_keys", 4, ["15000", "7", "9998", "9999"])


def test_a_key_may_be_in_two_partitions_and_a_table_may_have_none(tmp_path):
    table = make_table(tmp_path / "keyed", options=BY_HAND | PER_PARTITION)
    table.append(rides([1], 0, "lima"))
    parka.write_hudi(tmp_path / "keyless", rides([1, 1], 0), "append")
    assert table.verify() == parka.HudiTable(tmp_path / "keyless").verify() == []


def test_the_command_reports_all_damage_and_exits_with_1(cli, tmp_path):
    make_table(tmp_path, updates=1).append(rides([10], 0, "lima"))
    assert cli("verify", tmp_path).stdout.endswith(" and 11 live rows. No findings.\n")
    files = [*tmp_path.glob("*/*.parquet"), *tmp_path.glob("*/.*.log.*")]
    totals = {"files": 3, "bytes": sum(path.stat().st_size for path in files), "rows": 11, "findings": []}
    assert json.loads(cli("verify", tmp_path, "--json").stdout) == totals
    for path in files:
        cut_short(path)
    printed = cli("verify", tmp_path, status=1).stdout
    assert all(f"wrong_size: {path.relative_to(tmp_path)}: it has " in printed for path in files)
    assert printed.endswith("3 findings.\n")
