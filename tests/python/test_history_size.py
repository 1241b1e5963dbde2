"""How much space a table's history takes: by default, under a bound, and where the table's type makes it large."""

import subprocess
import warnings

import numpy as np
import pyarrow as pa
import pytest
from upkeep import completed_commits

import parka
from support import soak_count

BOUND = "parka.clean.bytes.retained"


def rows(ids, step):
    ids = np.asarray(ids)
    noise = np.random.default_rng(step).random((2, len(ids)))
    return pa.table({"id": ids, "ts": np.full(len(ids), step), "a": noise[0], "b": noise[1], "p": ids // 10**9})


def create(folder, table_type, partition_by=None, **options):
    return parka.HudiTable.create(folder, rows([0], 0).schema, "id", "ts", partition_by, table_type, options=options)


def scatter(table, step, count):
    return table.upsert(rows(np.random.default_rng(step).choice(count, 10, replace=False), step))


# Under copy-on-write an update rewrites its whole file, so there the updates are of the last commit's rows.
@pytest.mark.parametrize(("table_type", "reach"), [("mor", 10**9), ("cow", 1000)])
def test_a_stream_of_new_rows_takes_a_few_times_its_size_with_all_its_history(tmp_path, table_type, reach):
    table, commits, files = create(tmp_path, table_type), [], []
    count = soak_count(250, 1000)
    for step in range(count):
        new = np.arange(1000 * step, 1000 * step + 1000)
        back = np.random.default_rng(step).choice(min(1000 * step, reach), 10 if step else 0, replace=False)
        commits.append(table.upsert(rows([*new, *(new[0] - 1 - back)], step)))
        files.append(len(table.file_slices()))

    stored = sum(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file())
    assert stored <= 8 * table.describe()["bytes"]
    assert max(files) <= 16
    assert len(table.timeline()) <= 31
    for step in (0, count // 3, count - 1):
        assert sorted(table.read_snapshot(commits[step]).to_arrow()["id"].to_pylist()) == list(
            range(1000 * step + 1000)
        )


def test_one_tiny_file_does_not_keep_larger_ones_from_being_clustered(tmp_path):
    table = create(tmp_path, "mor")
    parka.HudiTable(tmp_path, {"hoodie.parquet.small.file.limit": 0}).append(rows(range(20_000), 0))
    parka.HudiTable(tmp_path, {"hoodie.parquet.small.file.limit": 0}).append(rows([-1], 0))
    for step in range(1, 11):
        parka.HudiTable(tmp_path, {"hoodie.parquet.small.file.limit": 0}).append(
            rows(np.arange(20_000) + 20_000 * step, step)
        )
    table.maintain()
    assert len(table.file_slices()) == 1


@pytest.mark.parametrize(
    "policy", [{}, {"hoodie.clean.commits.retained": 90}, {"hoodie.clean.fileversions.retained": 90}]
)
def test_history_stays_within_its_bound_and_fills_most_of_it(tmp_path, cli, policy):
    create(tmp_path, "cow", **{BOUND: "1MB"} | policy).append(rows(range(3000), 0))
    commits, sizes = [], []
    for step in range(1, 60):
        table = parka.HudiTable(tmp_path)
        commits.append(scatter(table, step, 3000))
        sizes.append(table.describe()["history_bytes"])
    most = table.describe()["cleaning"]["retained_bytes"]
    assert 0.75 * most < min(sizes[30:]) <= max(sizes) <= most
    assert ", at most " in cli("describe", tmp_path).stdout
    assert table.read_snapshot(commits[-10]).to_arrow().num_rows == 3000
    with pytest.raises(parka.HistoryCleanedError):
        table.read_snapshot(commits[10])


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_the_bound_spares_the_latest_snapshot_a_savepoint_and_a_hold(tmp_path, table_type):
    table = create(tmp_path, table_type, **{BOUND: "1KB", "hoodie.compact.inline.max.delta.commits": 2})
    table.append(rows(range(100), 0))
    kept = []
    for step in range(1, 20):
        scatter(table, step, 100)
        commit = completed_commits(table)[-1]
        if step == 3:
            table.savepoint()
        if step == 12:
            table.hold("reader", commit)
        kept.append((commit, table.read_snapshot().to_arrow().sort_by("id")))

    for commit, wanted in [kept[2], *kept[11:]]:
        assert table.read_snapshot(commit).to_arrow().sort_by("id") == wanted
    with pytest.raises(parka.HistoryCleanedError):
        table.read_snapshot(kept[7][0])

    table.hold("reader", None)
    table.savepoint(drop=True)
    table.compact()
    table.maintain()
    assert table.describe()["history_bytes"] == 0
    assert table.read_snapshot().to_arrow().sort_by("id") == kept[-1][1]


def notices_of_scattered_updates(table):
    table.append(rows(range(50_000), 0))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for step in range(1, 16):
            scatter(table, step, 50_000)
    return [str(each.message) for each in caught]


def test_scattered_updates_of_a_copy_on_write_table_are_told_with_the_way_out(tmp_path, cli):
    table = create(tmp_path / "t", "cow", "p")
    (notice,) = notices_of_scattered_updates(table)
    assert "merge-on-read" in notice
    assert "note: " in cli("upsert", tmp_path / "t", "-", stdin="id,ts,a,b,p\n1,99,0,0,0\n").stderr

    (finding,) = table.doctor()
    assert (finding.kind, finding.bytes) == ("scattered_updates", table.describe()["history_bytes"])
    subprocess.run(["sh", "-ec", finding.fix], env=cli.environment, check=True)
    assert table.upsert(rows([1, 2], 50)).num_late == 1
    assert [(piece.partition, len(piece.log_files)) for piece in table.file_slices()] == [("0", 1)]
    assert table.doctor() == []


def test_a_merge_on_read_table_has_no_such_notice(tmp_path):
    table = create(tmp_path, "mor")
    assert (notices_of_scattered_updates(table), table.doctor()) == ([], [])
