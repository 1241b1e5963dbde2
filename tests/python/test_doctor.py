"""Each of the doctor's findings, and that the command that it prints fixes it."""

import dataclasses
import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from forged_tables import Base, Forge, at, row
from rowsets import assert_same_rows, rows_of
from upkeep import (
    BY_HAND,
    NO_PACKING,
    PER_PARTITION,
    SHORT_TIMELINE,
    fares,
    leave_heartbeat,
    leave_unfinished,
    make_table,
    rides,
)

import parka
from support import files_under


@pytest.fixture
def folder(tmp_path):
    """A name that a shell would take apart."""
    return tmp_path / "it's a $table"


@pytest.fixture
def cure(cli, folder):
    """Expects one finding of that kind, runs its fix, and returns it."""

    def run(kind):
        table, before = parka.HudiTable(folder), files_under(folder)
        rows = fares(table)
        (finding,) = (finding for finding in table.doctor() if finding.kind == kind)
        assert f"{kind}: {finding.message}\n" in (printed := cli("doctor", folder, status=1).stdout)
        assert f"  Fix: {finding.fix}\n" in printed
        assert dataclasses.asdict(finding) in json.loads(cli("doctor", folder, "--json", status=1).stdout)["findings"]
        assert files_under(folder) == before
        subprocess.run(["sh", "-ec", finding.fix], env=cli.environment, check=True)
        assert cli("doctor", folder).stdout == "No findings.\n"
        assert (fares(table), table.verify()) == (rows, [])
        return finding

    return run


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_a_table_that_looks_after_itself_has_no_finding(folder, table_type):
    table = make_table(folder, table_type, options={}, cdc=True)
    for key in range(60):
        table.upsert(rides([0, 10 + key], key))
        assert table.doctor() == []


def test_a_live_writer_is_neither_stuck_nor_the_owner_of_orphans(folder):
    table = make_table(folder, "cow", options={"hoodie.clean.commits.retained": 5})
    with ThreadPoolExecutor() as pool:
        writes = pool.submit(lambda: [table.upsert(rides([0], fare)) for fare in range(40)])
        while not writes.done():
            assert table.doctor() == table.clean(orphans=True) == []
    assert (len(writes.result()), fares(table)[0], table.verify()) == (40, (0, 39), [])


def test_a_dead_write(folder, cure):
    commit = make_table(folder).upsert(rides([1], 5))
    leave_unfinished(folder, commit)
    assert cure("stuck_instant").items == [commit.requested_time]


def test_an_abandoned_compaction(folder, cure):
    (plan,) = make_table(folder, updates=1).compact(schedule_only=True)
    (folder / ".hoodie/timeline" / f"{plan.instant}.compaction.inflight").touch()
    leave_heartbeat(folder, plan.instant)
    assert cure("stuck_instant").items == [plan.instant]


def test_a_savepoint_that_blocks_archival(folder, cure):
    table = make_table(folder, "cow", options=BY_HAND | SHORT_TIMELINE)
    kept = table.latest_commit()
    table.savepoint(kept)
    for fare in range(8):
        table.upsert(rides([0], fare))
    assert cure("archival_blocked").items == [kept.requested_time]


@pytest.mark.parametrize("earlier_commits", [0, 12])
def test_a_savepoint_that_lost_a_file(folder, cure, earlier_commits):
    """With earlier commits, the one that wrote the file is archived."""
    parka.write_hudi(folder, pa.table({"id": [1], "fare": [0], "city": ["oslo"]}), record_key="id", partition_by="city")
    table = parka.HudiTable(folder, SHORT_TIMELINE)
    (saved,) = (folder / "oslo").glob("*.parquet")
    for fare in range(earlier_commits):
        table.upsert(pa.table({"id": [2], "fare": [fare], "city": ["rome"]}))
    table.savepoint()
    table.upsert(pa.table({"id": [1], "fare": [5], "city": ["oslo"]}))
    assert table.doctor() == []
    saved.unlink()
    assert cure("broken_savepoint").items == [f"oslo/{saved.name}"]


def test_a_scheduled_compaction_that_blocks_archival(folder, cure):
    table = make_table(folder, updates=1, options=BY_HAND | SHORT_TIMELINE)
    (plan,) = table.compact(schedule_only=True)
    assert table.doctor() == []
    for fare in range(8):
        table.upsert(rides([0], fare))
    assert cure("archival_blocked").items == [plan.instant]


def test_replaced_buckets_that_block_archival(folder, cure):
    table = make_table(folder, "cow", options=BY_HAND | SHORT_TIMELINE | {"hoodie.bucket.index.num.buckets": 1})
    overwrite = table.overwrite(rides([0], 0))
    for fare in range(8):
        table.upsert(rides([0], fare))
    assert cure("archival_blocked").items == [overwrite.requested_time]


def test_no_fix_is_offered_for_a_table_that_parka_cannot_write(folder):
    forge = Forge(folder, version=5)
    forge.commit(1, Base([row(1, 1, "a")]))
    forge.begin(2, Base([row(1, 2, "b")]))
    (finding,) = forge.open().doctor()
    assert (finding.kind, finding.items, finding.fix) == ("stuck_instant", [at(2)], None)


def test_log_debt(folder, cure):
    (piece,) = make_table(folder, updates=70).file_slices()
    finding = cure("log_debt")
    assert (finding.items, finding.bytes) == ([f"oslo/{piece.file_id}"], piece.log_bytes)


def test_small_files(folder, cure):
    table = make_table(folder, "cow", options=BY_HAND | NO_PACKING)
    for key in range(10, 49):
        table.append(rides([key], 0))
    assert cure("small_files").count == 40


@pytest.mark.parametrize("max_file_size", ["120MB", "4KB"])
def test_too_many_file_groups(folder, cure, max_file_size):
    table = make_table(folder, "cow", options=BY_HAND | NO_PACKING | {"hoodie.parquet.max.file.size": max_file_size})
    for key in range(10, 15):
        table.append(pa.concat_tables(rides([key * 1000 + city], 0, str(city)) for city in range(200)))
    finding = cure("too_many_file_groups")
    assert (finding.count, "max.file.size" in finding.fix) == (1001, max_file_size == "4KB")


@pytest.mark.parametrize(("options", "ids", "key"), [({}, 2000, ["id"]), (PER_PARTITION, 7, ["id", "city"])])
def test_too_many_file_groups_because_of_too_many_partitions(cli, folder, options, ids, key):
    def load(keys):
        rows = pa.table({"id": [n % ids for n in keys], "city": list(map(str, keys)), "fare": [1.5] * len(keys)})
        parka.write_hudi(folder, rows, record_key="id", partition_by="city", options=options)
        return parka.HudiTable(folder).doctor()

    assert load(range(1000)) == []
    (finding,) = load([1000])
    assert (finding.kind, finding.count) == ("too_many_file_groups", 1001)
    subprocess.run(["bash", "-ec", finding.fix], env=cli.environment, check=True)
    (copy,) = (parka.HudiTable(path) for path in folder.parent.iterdir() if path != folder)
    assert (copy.doctor(), copy.describe()["record_key"]) == ([], key)
    assert_same_rows(copy.read_snapshot(), rows_of(parka.HudiTable(folder).read_snapshot()))


@pytest.mark.parametrize("name", ["old-{}_{}", "2024-{}_{}", "{} copy_{}", "{}.bak_{}"])
def test_a_renamed_copy_is_no_orphan(folder, name):
    table = make_table(folder, "cow")
    (base,) = folder.glob("oslo/*.parquet")
    copy = shutil.copy(base, base.with_name(name.format(*base.name.split("_", 1))))
    assert table.doctor() == []
    table.clean(orphans=True)
    assert copy.exists()


def test_orphan_files(folder, cure):
    table = make_table(folder, "cow", updates=1)
    base = max(folder.glob("oslo/*.parquet"))
    file_id, _, ending = base.name.split("_")
    later = int(table.latest_commit().requested_time) + 1
    names = [f".{file_id}_{later}.log.1_0-0-0", f"{file_id}_9-9-9_{ending}", f"other-0_0-0-0_{later}.parquet"]
    for name in [*names, "notes.txt"]:
        shutil.copy(base, folder / "oslo" / name)
    finding = cure("orphan_files")
    assert (sorted(finding.items), finding.bytes) == ([f"oslo/{name}" for name in names], 3 * base.stat().st_size)
    assert set(os.listdir(folder / "oslo")) & {*names, "notes.txt"} == {"notes.txt"}


def test_a_file_from_before_the_timeline_is_reported_but_never_deleted(folder):
    table = make_table(folder, "cow")
    name = "oslo/other-0_0-0-0_20200101000000000.parquet"
    shutil.copy(next(folder.glob("oslo/*.parquet")), folder / name)
    assert [(finding.kind, finding.items, finding.fix) for finding in table.doctor()] == [
        ("orphan_files", [name], None)
    ]
    assert table.clean(orphans=True) == []
