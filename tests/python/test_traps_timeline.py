"""Which files a query sees while services are pending, after archival and after cleaning."""

import pytest
from forged_blocks import Data, Deletes, at
from forged_tables import VERSIONS, Base, Forge, Log, row, shown
from rowsets import FLAG, changes, values

import parka

both_layouts = pytest.mark.parametrize("version", [6, 9])


def refused(step):
    return pytest.raises(parka.HistoryCleanedError, match=f"earliest usable instant is {at(step)}")


@pytest.mark.parametrize("version", VERSIONS)
def test_logs_on_both_sides_of_a_pending_compaction_count(tmp_path, version):
    forge = Forge(tmp_path, version)
    forge.commit(1, Base([row(key, 1, "base") for key in (1, 2, 3)]))
    forge.commit(2, Log(Data([row(1, 2, "before"), row(2, 2, "before")])))
    forge.plan_compaction(3, Base([row(9, 9, "unfinished")]))
    forge.commit(4, Log(Data([row(1, 3, "after")])))
    table = forge.open()
    assert (shown(table.read_snapshot()), shown(table.read_optimized())) == ("after base before", "base base base")
    assert shown(table.read_incremental(at(2.5))) == "after"
    assert changes(table.read_cdc(at(2.5)), "v") == [("u", "before", "after")]


@both_layouts
def test_a_compaction_changes_nothing(tmp_path, version):
    """A write lands while it runs."""
    forge = Forge(tmp_path, version)
    forge.commit(1, Base([row(key, 1, "base") for key in (1, 2, 3)]))
    forge.commit(2, Log(Data([row(1, 2, "two")]), Deletes({3: None})))
    forge.commit(3, Base([row(1, 2, "two", since=2), row(2, 1, "base", since=1)]), operation="COMPACT", done=5)
    forge.commit(4, Log(Data([row(2, 2, "four")])))
    table = forge.open()
    assert [shown(table.read_snapshot(at(step))) for step in (2, 3, 4)] == ["base two", "base two", "four two"]
    assert (shown(table.read_incremental(at(1.5))), shown(table.read_incremental(at(2.5)))) == ("four two", "four")
    assert values(table.read_incremental(at(1.5), deletes=True), "id", FLAG) == [(1, False), (2, False), (3, True)]
    assert changes(table.read_cdc(at(2.5)), "v") == [("u", "base", "four")]


@pytest.mark.parametrize("archived", [False, True])
def test_a_log_that_completes_after_a_compaction_began_joins_the_new_slice(tmp_path, archived):
    forge = Forge(tmp_path, event_time=False)
    forge.commit(1, Base([row(1, 1, "base"), row(2, 1, "base")]))
    forge.commit(2, Log(Data([row(2, 1, "compacted")])))
    forge.commit(3, Log(Data([row(1, 1, "slow")])), done=5)
    forge.commit(4, Base([row(1, 1, "base", since=1), row(2, 1, "compacted", since=2)]), operation="COMPACT")
    forge.commit(6, Base([row(3, 1, "other")], "g2"))
    if archived:
        forge.archive(1, 2, 3, 4)
    assert shown(forge.open().read_snapshot()) == "compacted other slow"
    assert [len(piece.log_files) for piece in forge.open().file_slices()] == [1, 0]


@both_layouts
def test_an_unfinished_clustering_stays_unseen_as_the_oldest_instant(tmp_path, version):
    forge = Forge(tmp_path, version, mor=False)
    forge.commit(1, Base([row(1, 1, "a")]))
    forge.begin(2, Base([row(1, 1, "a", since=1)], "g2"), action="clustering" if version == 9 else "replacecommit")
    forge.commit(3, Base([row(2, 1, "b")], "g3"))
    forge.archive(1)
    assert shown(forge.open().read_snapshot()) == "a b"


@both_layouts
def test_clustering_moves_rows_and_changes_none(tmp_path, version):
    forge = Forge(tmp_path, version)
    forge.commit(1, Base([row(1, 1, "a"), row(3, 1, "c")]), Base([row(2, 1, "b")], "g2"))
    forge.commit(2, Log(Data([row(1, 2, "A")]), Deletes({3: None})))
    moved = Base([row(1, 2, "A", since=2), row(2, 1, "b", since=1)], "g3")
    forge.commit(3, moved, operation="CLUSTER", replaces={"": ["g1", "g2"]})
    table = forge.open()
    assert [shown(table.read_snapshot(at(step))) for step in (1, 2, 3)] == ["a b c", "A b", "A b"]
    assert values(table.read_incremental(at(1.5), deletes=True), "id", FLAG) == [(1, False), (3, True)]
    assert (shown(table.read_incremental(at(2.5), deletes=True)), changes(table.read_cdc(at(2.5)), "v")) == ("", [])


@both_layouts
@pytest.mark.parametrize("query", ["read_incremental", "read_cdc"])
def test_a_slow_writer_is_delivered_exactly_once(tmp_path, version, query):
    def delivered(start, end):
        rows = getattr(forge.open(), query)(start, end).to_arrow().to_pylist()
        return [change.get("after", change)["v"] for change in rows]

    forge = Forge(tmp_path, version, mor=False)
    forge.commit(1, Base([row(1, 1, "first")]))
    slow = Base([row(2, 1, "slow")], "g2")
    forge.begin(2, slow)
    forge.commit(3, Base([row(3, 1, "quick")], "g3"))
    early = delivered(at(1.5), None)
    assert early == (["quick"] if version == 9 else [])
    forge.commit(2, slow, done=4)
    assert sorted(early + delivered(at(3.5 if early else 1.5), None)) == ["quick", "slow"]


def test_a_commit_that_completed_before_it_began_is_in_the_snapshot(tmp_path):
    forge = Forge(tmp_path)
    forge.commit(1, Base([row(1, 1, "a")]))
    forge.commit(3, Base([row(1, 1, "a", since=1), row(2, 1, "b")]))
    forge.commit(9, Log(Data([row(1, 2, "A")])), Base([row(3, 1, "c")], "g2"), done=2)
    assert shown(forge.open().read_snapshot()) == "A b c"


def test_instants_of_fourteen_digits(tmp_path):
    forge = Forge(tmp_path, 3, mor=False)
    forge.commit(1, Base([row(1, 1, "a", _hoodie_commit_time=at(1)[:14])]))
    for path in list(tmp_path.rglob(f"*{at(1)}*")):
        if path.suffix == ".commit":
            path.write_text(path.read_text().replace(at(1), at(1)[:14]))
        path.rename(path.with_name(path.name.replace(at(1), at(1)[:14])))
    forge.commit(2, Base([row(2, 1, "b")], "g2"))
    table = forge.open()
    first = table.timeline()[0]
    assert [shown(table.read_snapshot(time)) for time in (at(0), at(1)[:14], first, None)] == ["", "a", "a", "a b"]
    assert (shown(table.read_incremental(first)), shown(table.read_incremental(at(0)))) == ("b", "a b")


def mor_history(root, version):
    forge = Forge(root, version)
    forge.commit(1, Base([row(1, 1, "a"), row(2, 1, "b")]), Base([row(3, 1, "c")], "g2"))
    forge.commit(2, Log(Data([row(1, 2, "A")])))
    forge.commit(3, Base([row(4, 1, "d")], "g3"), operation="INSERT_OVERWRITE", replaces={"": ["g2"]})
    forge.commit(4, Log(Deletes({2: None}), append=version < 8))
    forge.commit(5, Log(Data([row(4, 2, "D")]), group="g3"))
    return forge


@pytest.mark.parametrize("version", VERSIONS)
def test_queries_reach_through_the_archive(tmp_path, version):
    forge = mor_history(tmp_path, version)
    forge.archive(1, 2, 3, 4)
    table = forge.open()
    assert [shown(table.read_snapshot(at(step))) for step in range(6)] == ["", "a b c", "A b c", "A b d", "A d", "A D"]
    assert values(table.read_incremental(at(2.5), at(4.5), True), "id", FLAG) == [(2, True), (3, True), (4, False)]
    assert changes(table.read_cdc(at(1.5), at(3.5)), "v") == [("d", "c", None), ("i", None, "d"), ("u", "a", "A")]
    assert [instant.archived for instant in table.timeline(archived=True)] == [True] * 4 + [False]


@both_layouts
def test_a_lost_archive_leaves_the_active_history_readable(tmp_path, version):
    forge = mor_history(tmp_path, version)
    forge.forget(1, 2)
    table = forge.open()
    assert [shown(table.read_snapshot(time)) for time in (at(3), at(4), None)] == ["A b d", "A d", "A D"]
    assert changes(table.read_cdc(at(3.5)), "v") == [("d", "b", None), ("u", "d", "D")]
    assert shown(table.read_incremental()) == "A D"
    with refused(3):
        table.read_cdc(at(1.5))
    with refused(3):
        table.read_incremental(at(1.5), deletes=True)


def test_a_savepoint_left_behind_by_archival_does_not_hide_archived_commits(tmp_path):
    forge = Forge(tmp_path, mor=False)
    for step in (1, 2, 3):
        forge.commit(step, Base([row(step, 1, f"v{step}")], f"g{step}"))
    (forge.timeline / f"{at(1)}_{at(1.7)}.savepoint").touch()
    forge.archive(2)
    assert shown(forge.open().read_snapshot()) == "v1 v2 v3"


def cleaned_cow(root, version, past):
    """One of two groups is rewritten at each step, and its first two versions are gone."""
    forge = Forge(root, version, mor=False)
    forge.commit(1, Base([row(1, 1, "v1")]), Base([row(2, 1, "other")], "g2"))
    for step in (2, 3, 4):
        forge.commit(step, Base([row(1, step, f"v{step}")]))
    for step in (1, 2):
        (root / f"g1_0-0-0_{at(step)}.parquet").unlink()
    {"active": lambda *_: None, "archived": forge.archive, "lost": forge.forget}[past](1, 2)
    return forge.open()


@both_layouts
@pytest.mark.parametrize("past", ["active", "archived", "lost"])
@pytest.mark.parametrize(
    "query",
    [
        lambda table: table.read_snapshot(at(1)),
        lambda table: table.read_snapshot(at(2)),
        lambda table: table.read_optimized(at(1)),
        lambda table: table.read_incremental(None, at(1.5)),
        lambda table: table.read_incremental(at(1.5), at(2.5)),
        lambda table: table.read_cdc(),
        lambda table: table.read_cdc(at(2.5)),
        lambda table: table.read_incremental(at(2.5), deletes=True),
    ],
)
def test_cleaned_history_is_refused_before_any_row(tmp_path, version, past, query):
    table = cleaned_cow(tmp_path, version, past)
    with refused(3):
        query(table)


@both_layouts
@pytest.mark.parametrize("past", ["active", "archived"])
def test_what_the_remaining_files_can_answer_is_answered(tmp_path, version, past):
    table = cleaned_cow(tmp_path, version, past)
    assert (shown(table.read_snapshot(at(3))), shown(table.read_snapshot(at(0)))) == ("other v3", "")
    assert (shown(table.read_incremental(at(1.5))), shown(table.read_incremental(deletes=True))) == ("v4", "other v4")
    assert changes(table.read_cdc(at(3.5)), "v") == [("u", "v3", "v4")]


@both_layouts
@pytest.mark.parametrize("lost", [False, True])
def test_a_replaced_group_that_was_cleaned_is_missed(tmp_path, version, lost):
    forge = Forge(tmp_path, version, mor=False)
    (replaced,) = forge.commit(1, Base([row(1, 1, "old")]))
    forge.commit(2, Base([row(2, 1, "other")], "g2"))
    forge.commit(3, Base([row(3, 1, "new")], "g3"), operation="INSERT_OVERWRITE", replaces={"": ["g1"]})
    replaced.unlink()
    if lost:
        forge.forget(1)
    table = forge.open()
    assert (shown(table.read_snapshot(at(3))), shown(table.read_incremental(at(2.5)))) == ("new other", "new")
    for query in (table.read_snapshot, table.read_cdc, lambda start: table.read_incremental(start, deletes=True)):
        with refused(3):
            query(at(2.5))


@both_layouts
def test_cleaned_logs_are_missed(tmp_path, version):
    forge = Forge(tmp_path, version)
    forge.commit(1, Base([row(1, 1, "a")]))
    (log,) = forge.commit(2, Log(Data([row(1, 2, "A")])))
    forge.commit(3, Base([row(1, 2, "A", since=2)]), operation="COMPACT")
    log.unlink()
    assert [shown(forge.open().read_snapshot(at(step))) for step in (1, 3)] == ["a", "A"]
    with refused(3):
        forge.open().read_snapshot(at(2))


def test_a_file_cleaned_under_a_scan_is_an_error(tmp_path):
    forge = Forge(tmp_path, mor=False)
    (first,) = forge.commit(1, Base([row(1, 1, "a")]))
    scan = forge.open().read_snapshot()
    forge.commit(2, Base([row(1, 2, "A")]))
    assert shown(scan) == "a"
    first.unlink()
    with pytest.raises(parka.HistoryCleanedError, match=first.name):
        scan.to_arrow()
