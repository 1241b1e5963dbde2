"""An overwrite or a clustering is archived while its history is kept, and that history is later cleaned away whole."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from upkeep import SHORT_TIMELINE, assert_sound, fares, make_table, rides

import parka
from view_readers import assert_views_hold

CLOSING = "*/*_999999999-0-0_*"


@pytest.fixture(params=["cow 9", "mor 9", "mor 6", "mor 9 with metadata"])
def options(request):
    kind, version, *metadata = request.param.split()
    indexes = {"hoodie.metadata.record.index.enable": True, "hoodie.metadata.compact.max.delta.commits": 1}
    return kind, SHORT_TIMELINE | {"hoodie.table.version": version} | (indexes if metadata else {})


def replace_and_archive(folder, kind, options):
    """Gives the table, and each commit with the rows that it left."""
    table, history = make_table(folder, kind, options=options), []

    def note(commit):
        history.append((commit, fares(table)))

    note(table.upsert(rides([0], 1)))
    note(table.upsert(rides(range(10, 14), 2, "rome")))
    table.cluster(sort_by="fare")
    note(table.upsert(rides([1, 11], 3)))
    note(table.overwrite(rides([20, 21], 4), True))
    note(table.drop_partitions(["rome"]))
    for step in range(8):
        note(table.upsert(rides([20], 5 + step)))
    assert "replacecommit" not in {each.action for each in table.timeline()}
    assert [key for key, _ in history[2][1]] == list(range(14))
    assert history[-1][1] == [(20, 12.0), (21, 4.0)]
    return table, history


def data_files(folder):
    return {path for path in Path(folder).glob("[or]*/*") if "partition_metadata" not in path.name}


def latest_files(folder):
    """What another engine opens once every replacing commit is archived."""
    by_instant = sorted(folder.glob("[or]*/*.parquet"), key=lambda file: file.name.split("_")[2])
    return {file.name.split("_")[0]: file for file in by_instant}.values()


def test_the_history_outlives_the_archival_with_or_without_caches(tmp_path, options):
    table, history = replace_and_archive(tmp_path, *options)
    assert {pq.read_metadata(file).num_rows for file in tmp_path.glob(CLOSING)} == {0}
    for _ in range(2):
        assert len(table.file_slices()) == table.describe()["file_groups"] == 1
        for commit, rows in history:
            assert fares(table, commit) == rows
        changes = table.read_cdc(history[2][0], history[4][0]).to_arrow()["op"].to_pylist()
        assert (changes.count("d"), changes.count("i"), len(changes)) == (14, 2, 16)
        assert table.doctor() == []
        assert_sound(tmp_path)
        shutil.rmtree(tmp_path / ".hoodie/.aux", ignore_errors=True)


def test_a_restore_opens_the_file_groups_again(tmp_path, options):
    table, history = replace_and_archive(tmp_path, *options)
    table.restore(history[1][0])
    assert list(tmp_path.glob(CLOSING)) == []
    for step in range(8):
        table.upsert(rides([30], step))
    assert fares(table) == [*history[1][1], (30, 7.0)]
    assert_sound(tmp_path)


def test_the_closing_files_go_last_and_only_after_other_engines_have_stopped_reading_them(tmp_path, options):
    table, history = replace_and_archive(tmp_path, *options)
    closing = set(tmp_path.glob(CLOSING))
    assert [step.service for step in table.clean(retain_commits=2)] == ["clean", "cluster"]
    assert {file for file in data_files(tmp_path) if table.file_slices()[0].file_id not in file.name} == closing
    with pytest.raises(parka.HistoryCleanedError):
        fares(table, history[2][0])

    remaining = []
    for step in range(6):
        commit = table.upsert(rides([21], step))
        remaining.append(len(list(tmp_path.glob(CLOSING))))
    assert (remaining[0], remaining[-1]) == (len(closing), 0)
    assert fares(table, history[-1][0]) == history[-1][1]
    assert table.read_incremental(history[-1][0], commit, deletes=True).to_arrow()["id"].to_pylist() == [21]
    assert_sound(tmp_path)


@pytest.mark.parametrize("keeper", ["savepoint", "hold"])
def test_a_savepoint_or_a_hold_keeps_closed_files(tmp_path, options, keeper):
    table, history = replace_and_archive(tmp_path, *options)
    commit, rows = history[2]
    table.savepoint(commit) if keeper == "savepoint" else table.hold("reader", commit)
    table.clean(retain_commits=1)
    for step in range(6):
        table.upsert(rides([21], step))
    assert (fares(table, commit), fares(table)) == (rows, [(20, 12.0), (21, 5.0)])
    assert_sound(tmp_path)


def test_an_erasure_reaches_closed_files(tmp_path):
    table, history = replace_and_archive(tmp_path, "cow", SHORT_TIMELINE)
    table.erase("id = 12")
    assert all(12 not in pq.ParquetFile(file).read()["id"].to_pylist() for file in data_files(tmp_path))
    assert (fares(table), fares(table, history[0][0])) == (history[-1][1], history[0][1])
    assert_sound(tmp_path)


def test_the_views_show_no_closed_file_group(tmp_path):
    table, _ = replace_and_archive(tmp_path, "mor", SHORT_TIMELINE | {"parka.publish": "iceberg,delta"})
    assert_views_hold(tmp_path, table.read_snapshot().to_arrow().to_pylist())
    table.clean(retain_commits=2)
    for step in range(6):
        table.upsert(rides([21], step))
        assert_views_hold(tmp_path, [*rides([20], 12).to_pylist(), *rides([21], step).to_pylist()])


def test_a_lost_closing_file_brings_no_row_back_and_is_reported(tmp_path, options):
    table, history = replace_and_archive(tmp_path, *options)
    lost = max(tmp_path.glob(CLOSING))
    lost.unlink()
    assert fares(table) == history[-1][1]
    assert any(each.kind == "missing_file" and lost.name in each.items[0] for each in table.verify())


def test_a_clean_leaves_a_copy_of_a_closed_file_group_alone(tmp_path):
    table, history = replace_and_archive(tmp_path, "cow", SHORT_TIMELINE)
    backup = set(shutil.copytree(tmp_path / "rome", tmp_path / "backup").iterdir())
    table.clean(retain_commits=1)
    assert (set((tmp_path / "backup").iterdir()), fares(table)) == (backup, history[-1][1])


def test_an_overwrite_with_other_columns_leaves_other_engines_no_file_with_the_old_ones(tmp_path, options):
    table, history = replace_and_archive(tmp_path, *options)
    nested = rides([1], 0).drop_columns("fare").append_column("fare", [[{"cents": 5}]])
    table.overwrite(nested, replace_schema=True)
    for _ in range(6):
        table.upsert(nested)
    assert "replacecommit" not in {each.action for each in table.timeline()}

    assert {pq.read_schema(file).field("fare").type.num_fields for file in latest_files(tmp_path)} == {1}
    for commit, rows in history:
        assert fares(table, commit) == rows
    table.clean(retain_commits=1)
    for _ in range(6):
        table.upsert(nested)
    assert (list(tmp_path.glob(CLOSING)), table.read_snapshot().to_arrow().to_pylist()) == ([], nested.to_pylist())


def tipped(keys, tip, city="oslo"):
    return rides(keys, 0, city).append_column("tips", [[{"last": tip}] * len(keys)])


@pytest.mark.parametrize(("write", "commits_between"), [("upsert", 6), ("overwrite", 0)])
def test_a_new_nested_type_leaves_other_engines_no_file_with_the_old_one(tmp_path, options, write, commits_between):
    kind, options = options
    layout = {"record_key": "id", "partition_by": "city", "table_type": kind, "options": options}
    first = parka.write_hudi(tmp_path, tipped([1, 2], 1, "rome"), **layout)
    table = parka.HudiTable(tmp_path)
    table.upsert(tipped([3], 1))
    dropped = table.drop_partitions(["rome"])
    for _ in range(commits_between):
        table.upsert(tipped([3], 2))

    getattr(table, write)(tipped([3], 2.5))
    for _ in range(6):
        table.upsert(tipped([3], 3.5))
    assert "replacecommit" not in {each.action for each in table.timeline()}
    assert {str(pq.read_schema(file).field("tips").type[0].type) for file in latest_files(tmp_path)} == {"double"}
    assert len(list(tmp_path.glob("rome/*_999999999-0-0_*"))) == 2

    assert (fares(table, first), fares(table, dropped), fares(table)) == ([(1, 0), (2, 0)], [(3, 0)], [(3, 0)])
    assert table.read_cdc(first).to_arrow()["op"].to_pylist().count("d") == 2 + (write == "overwrite")
    assert_sound(tmp_path)

    table.restore(dropped)
    for _ in range(6):
        table.upsert(tipped([3], 4))
    assert [pq.read_metadata(file).num_rows for file in latest_files(tmp_path) if file.parent.name == "rome"] == [0]
    assert_sound(tmp_path)


def test_an_overwrite_of_one_partition_with_a_new_nested_type_renews_the_others(tmp_path, options):
    kind, options = options
    layout = {"record_key": "id", "partition_by": "city", "table_type": kind, "options": options}
    parka.write_hudi(tmp_path, tipped([1, 2], 1, "rome"), **layout)
    table = parka.HudiTable(tmp_path)
    before = table.upsert(tipped([2], 2, "rome"))
    table.overwrite(tipped([3], 2.5), only_partitions=True)
    assert table.read_incremental(before, deletes=True).to_arrow()["id"].to_pylist() == [3]

    for _ in range(2):
        table.upsert(tipped([3], 3.5))
    assert [each.operation for each in table.timeline(archived=True)].count("CLUSTER") == 1
    assert {str(pq.read_schema(file).field("tips").type[0].type) for file in latest_files(tmp_path)} == {"double"}
    assert [tips["last"] for tips in table.read_snapshot().to_arrow().sort_by("id")["tips"].to_pylist()] == [1, 2, 3.5]
    assert_sound(tmp_path)


def test_under_a_bucket_index_an_upsert_has_to_bring_the_new_nested_type(tmp_path):
    options = {"hoodie.index.type": "BUCKET"}
    parka.write_hudi(tmp_path, tipped([1], 1, "rome"), record_key="id", partition_by="city", options=options)
    table = parka.HudiTable(tmp_path)
    with pytest.raises(parka.UnsupportedError, match="first upsert a row"):
        table.overwrite(tipped([3], 2.5), only_partitions=True)

    table.upsert(tipped([2], 2.5))
    table.overwrite(tipped([3], 2.5), only_partitions=True)
    assert fares(table) == [(1, 0), (3, 0)]
    assert {str(pq.read_schema(file).field("tips").type[0].type) for file in latest_files(tmp_path)} == {"double"}


def test_two_overwrites_with_other_columns_do_not_hold_up_archival(tmp_path, options):
    table = make_table(tmp_path, options[0], options=options[1])
    between = table.overwrite(rides([1], 1))
    wider = rides([2], 2).append_column("tip", [[0.5]])
    table.overwrite(wider, replace_schema=True)
    for _ in range(8):
        table.upsert(wider)
    assert "replacecommit" not in {each.action for each in table.timeline()}
    assert sum(pq.read_metadata(file).num_rows for file in latest_files(tmp_path)) == 1
    assert (fares(table, between), fares(table)) == ([(1, 1)], [(2, 2)])
    assert_sound(tmp_path)
