"""Publishing and the Iceberg view, judged by pyiceberg and Polars. test_publish_histories.py has random histories."""

import json
import random
import shutil
import tarfile
import threading
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import task_pools

import parka
from stored_bytes import files_holding
from support import ROOT, edit_properties, files_under, soak_count
from view_readers import (
    VIEWS,
    Condition,
    assert_view_rows,
    assert_views_hold,
    by_polars_as_iceberg,
    by_pyiceberg,
    iceberg_table,
    iceberg_versions,
)

pytestmark = pytest.mark.filterwarnings("error::parka.ServiceWarning")

BOTH = ["iceberg", "delta"]
ICEBERG = VIEWS["iceberg"].readers
SCHEMA = pa.schema({"id": pa.int64(), "ts": pa.int64(), "city": pa.string(), "note": pa.string()})
CITIES = ["lima", "oslo", "rome"]
BY_HAND = {"hoodie.compact.inline": False, "hoodie.clustering.inline": False}
each_type = pytest.mark.parametrize("table_type", ["cow", "mor"])


def trips(keys, ts=1, **columns):
    rows = [{"id": key, "ts": ts, "city": CITIES[key % 3], "note": f"{key} at {ts}"} | columns for key in keys]
    return pa.Table.from_pylist(rows, SCHEMA)


def create(folder, table_type="mor", count=30, publish=BOTH, partition_by="city", **options):
    table = parka.HudiTable.create(
        folder, SCHEMA, "id", "ts", partition_by, table_type, options=BY_HAND | options, publish=publish
    )
    if count:
        table.upsert(trips(range(count)))
    return table


def rows_of(table, commit=None):
    return table.read_snapshot(commit).to_arrow().to_pylist()


def assert_current(folder, **arguments):
    assert_views_hold(folder, rows_of(parka.HudiTable(folder)), **arguments)


def kinds(findings):
    return [finding.kind for finding in findings if "view" in finding.kind]


def write_unnoticed(folder, write):
    """As another engine would, which knows nothing of the views."""
    edit_properties(folder, lambda text: text.replace("parka.publish=", "parka.hidden="))
    write(parka.HudiTable(folder))
    edit_properties(folder, lambda text: text.replace("parka.hidden=", "parka.publish="))


def sizes_of_views(folder):
    files = [
        path for name in (".hoodie/.aux", "_delta_log", "deletionvectors") for path in Path(folder, name).rglob("*")
    ]
    return {path: path.stat().st_size for path in files if path.is_file() and ".aux/parka-" not in str(path)}


def planned(folder, where=None):
    scan = iceberg_table(folder).scan(where.for_pyiceberg()) if where else iceberg_table(folder).scan()
    return list(scan.plan_files())


# ---- Choosing ----


@each_type
def test_a_table_is_published_from_its_creation_or_later_until_that_ends(tmp_path, table_type):
    early = create(tmp_path / "early", table_type, count=0)
    assert_views_hold(tmp_path / "early", [])
    early.upsert(trips(range(9)))
    assert_views_hold(tmp_path / "early", trips(range(9)).to_pylist())

    late = create(tmp_path / "late", table_type, publish=None)
    late.upsert(trips([1, 2], 2))
    before = set(files_under(tmp_path / "late"))
    late.publish(BOTH)
    assert_current(tmp_path / "late")
    named = [task.file.file_path.removeprefix("file://") for task in planned(tmp_path / "late")]
    for each in late.file_slices():
        assert any(map(Path(tmp_path, "late", each.partition, Path(each.base_file).name).samefile, named))

    late.publish("iceberg")
    assert not (tmp_path / "late/_delta_log").exists()
    assert_current(tmp_path / "late", readers=ICEBERG)
    late.unpublish()
    assert set(files_under(tmp_path / "late")) == before

    early.unpublish()
    early.upsert(trips([1], 2))
    with pytest.raises(parka.BadInputError, match="no Iceberg view"):
        early.iceberg_metadata()


def test_the_command_publishes_and_says_where(tmp_path, cli):
    pq.write_table(trips(range(5)), tmp_path / "in.parquet")
    cli("upsert", tmp_path / "t", tmp_path / "in.parquet", "--key", "id", "--publish", "iceberg")
    assert_current(tmp_path / "t", readers=ICEBERG)

    places = json.loads(cli("publish", tmp_path / "t", "--as", "delta,iceberg", "--json").stdout)
    assert places["iceberg"] == parka.HudiTable(tmp_path / "t").iceberg_metadata()
    assert_current(places["delta"])
    assert places["iceberg"] in cli("publish", tmp_path / "t").stdout

    assert "'paimon'" in cli("publish", tmp_path / "t", "--as", "paimon", status=1).stderr
    cli("publish", tmp_path / "t", "--drop", "--as", "delta", status=2)
    cli("publish", tmp_path / "t", "--drop")
    assert "iceberg, delta or both" in cli("publish", tmp_path / "t", status=1).stderr


def test_a_write_that_names_views_adds_them_to_a_table(tmp_path):
    create(tmp_path, publish="delta")
    parka.write_hudi(tmp_path, trips([1], 2), publish="iceberg")
    assert_current(tmp_path)


def test_hops_and_drivers_of_tasks_publish(tmp_path):
    (tmp_path / "landing").mkdir()
    pq.write_table(trips(range(6)), tmp_path / "landing/first.parquet")
    hops = [
        {"name": "raw", "source": {"folder": tmp_path / "landing"}, "table": tmp_path / "raw", "record_key": "id"},
        {"name": "few", "source": {"table": tmp_path / "raw"}, "table": tmp_path / "few", "record_key": "id"},
    ]
    parka.Pipeline([hop | {"publish": BOTH} for hop in hops]).run(once=True)
    for name in ("raw", "few"):
        assert_views_hold(tmp_path / name, trips(range(6)).to_pylist())

    task_pools.write(tmp_path / "driven", trips(range(20)), record_key="id", table_type="mor", publish=BOTH)
    task_pools.write(tmp_path / "driven", trips(range(5), 2))
    assert_views_hold(tmp_path / "driven", trips(range(5), 2).to_pylist() + trips(range(5, 20)).to_pylist())
    parka.HudiTable(tmp_path / "driven").compact(executor=task_pools.in_process())
    assert [task.delete_files for task in planned(tmp_path / "driven")] == [set()]


@pytest.mark.parametrize("city", ["a#b", "why?"])
def test_a_folder_that_readers_cannot_follow_is_refused(tmp_path, city):
    plain = {"hoodie.datasource.write.partitionpath.urlencode": False}
    table = create(tmp_path, "cow", publish="iceberg", **plain)
    with pytest.raises(parka.BadInputError, match="readers of an Iceberg view"):
        table.upsert(trips([99], city=city))
    assert len(rows_of(table)) == 30

    table.unpublish()
    table.upsert(trips([99], city=city))
    before = set(files_under(tmp_path))
    with pytest.raises(parka.BadInputError, match="urlencode"):
        table.publish("iceberg")
    assert set(files_under(tmp_path)) == before
    assert "parka.publish" not in table.describe()["properties"]


# ---- The rows ----


@pytest.mark.parametrize("archive", sorted((ROOT / "tests/golden").glob("*.tar.gz")), ids=lambda path: path.name[:-7])
def test_a_table_of_sparks_has_the_same_rows_in_the_view(tmp_path, archive):
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    folder = min(tmp_path.rglob(".hoodie"), key=lambda path: len(path.parts)).parent
    parka.HudiTable(folder).publish("iceberg")
    # pyiceberg gives an empty list for a null one whose items are structs.
    assert_current(folder, readers=[by_polars_as_iceberg] if "all_types" in archive.name else ICEBERG)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"hoodie.table.version": 6},
        {"hoodie.table.partial.update.mode": "IGNORE_DEFAULTS"},
        {"hoodie.index.type": "RECORD_INDEX"},
        {"hoodie.bucket.index.num.buckets": 2},
        {"hoodie.datasource.write.keygenerator.type": "COMPLEX"},
    ],
    ids=lambda options: ",".join(map(str, options.values())) or "default",
)
@pytest.mark.parametrize("seed", range(soak_count(1, 10)))
def test_new_logs_are_followed_whatever_they_hold(tmp_path, options, seed):
    draw = random.Random(seed)
    table = create(tmp_path, count=60, publish="iceberg", **options)

    def write(handle):
        keys = draw.sample(range(64), draw.randint(1, 12))
        if draw.random() < 0.25:
            handle.delete(f"id IN ({', '.join(map(str, keys[:3]))})")
        else:
            handle.upsert(trips(keys, draw.randint(1, 20) + step, **({"note": None} if draw.random() < 0.3 else {})))

    for step in range(24):
        if step % 7 == 3:
            write_unnoticed(tmp_path, write)
        if step == 15 and "hoodie.table.version" not in options:
            table.compact(logs=True)
        write(table)
        assert_current(tmp_path, readers=[by_pyiceberg])


def test_readers_prune_by_partition_and_statistics(tmp_path):
    table = create(tmp_path, "cow", **{"hoodie.parquet.small.file.limit": 0})
    table.upsert(trips([300, 303], 2))
    assert len(planned(tmp_path)) == 4
    assert len(planned(tmp_path, Condition("city", "=", "oslo"))) == 1
    assert len(planned(tmp_path, Condition("id", ">", 100))) == 1
    assert planned(tmp_path, Condition("note")) == []
    assert [field.name for field in iceberg_table(tmp_path).spec().fields] == ["city"]


@each_type
def test_null_and_empty_partition_values_stay_apart(tmp_path, table_type):
    table = create(tmp_path, table_type)
    table.upsert(trips([100], city=None))
    earlier = rows_of(table)
    table.upsert(trips([101], city=""))
    for where in (None, Condition("city"), Condition("city", "=", ""), Condition("city", "=", "oslo")):
        assert_current(tmp_path, where=where)
    assert len(planned(tmp_path, Condition("city", "=", "oslo"))) == 1
    assert_view_rows(by_pyiceberg(tmp_path, iceberg_versions(tmp_path)[-2]), earlier)


def test_time_travel_reaches_files_from_before_the_columns_were_replaced(tmp_path):
    table = create(tmp_path, publish=None)
    table.publish("iceberg")
    earlier = rows_of(table)
    table.overwrite(trips([1]).drop_columns("note").append_column("tip", [[5]]), replace_schema=True)
    assert_current(tmp_path, readers=ICEBERG)
    assert_view_rows(by_pyiceberg(tmp_path, iceberg_versions(tmp_path)[0]), earlier)


def retyped(kind, value):
    return pa.table({"id": [1], "x": pa.array([value], kind)})


@pytest.mark.parametrize(
    ("before", "after", "keeps_history"),
    [
        (retyped(pa.int32(), 1), retyped(pa.int64(), 5), True),
        (retyped(pa.float32(), 1), retyped(pa.float64(), 5), True),
        (retyped(pa.decimal128(5, 2), 1), retyped(pa.decimal128(9, 2), 5), True),
        (retyped(pa.list_(pa.int32()), [1]), retyped(pa.list_(pa.int64()), [5]), True),
        (retyped(pa.decimal128(5, 2), 1), retyped(pa.decimal128(9, 3), 5), False),
        (retyped(pa.int64(), 1), retyped(pa.float64(), 5), False),
        (retyped(pa.int64(), 1), retyped(pa.int32(), 5), False),
        (retyped(pa.int64(), 1), retyped(pa.list_(pa.int64()), [5]), False),
        (retyped(pa.list_(pa.int64()), [1]), retyped(pa.list_(pa.string()), ["a"]), False),
        (retyped(None, {"y": 1}), retyped(None, {"y": "a"}), False),
    ],
)
@pytest.mark.parametrize("is_dropped_first", [False, True])
def test_a_type_change_that_iceberg_forbids_starts_the_view_anew(
    tmp_path, before, after, keeps_history, is_dropped_first
):
    parka.write_hudi(tmp_path, before, record_key="id", publish="iceberg")
    table, uuid = parka.HudiTable(tmp_path), iceberg_table(tmp_path).metadata.table_uuid
    if is_dropped_first:
        table.overwrite(before.drop_columns("x"), replace_schema=True)
    table.overwrite(after, replace_schema=True)
    view = iceberg_table(tmp_path).metadata
    assert [view.table_uuid == uuid, len(view.snapshots) > 1, len(view.schemas) > 1] == [keeps_history] * 3
    assert_views_hold(tmp_path, after.to_pylist(), readers=ICEBERG)


@each_type
@pytest.mark.parametrize("first", [pa.array([None]), pa.array([1], pa.int32())], ids=["null", "int"])
def test_a_partition_column_gets_another_type(tmp_path, table_type, first):
    rows = pa.table({"id": [1], "x": first})
    parka.write_hudi(tmp_path, rows, record_key="id", partition_by="x", table_type=table_type, publish=BOTH)
    parka.HudiTable(tmp_path).upsert(pa.table({"id": [2], "x": [2**40]}))
    assert_views_hold(tmp_path, [*rows.to_pylist(), {"id": 2, "x": 2**40}])


def test_a_table_published_late_has_no_history_and_is_not_read_in_vectors(tmp_path):
    table = create(tmp_path, "cow", count=5000, publish=None)
    table.upsert(trips([1], 2))
    table.publish("iceberg")
    assert len(iceberg_versions(tmp_path)) == 1

    table.upsert(trips([1], 3))
    groups = [pq.read_metadata(path).row_group(0) for path in tmp_path.glob("lima/*.parquet")]
    assert any("DELTA" in str(group.column(i).encodings) for group in groups for i in range(group.num_columns))
    assert iceberg_table(tmp_path).properties["read.parquet.vectorization.enabled"] == "false"


# ---- Staying current ----


@each_type
def test_a_view_that_lags_keeps_its_files_and_catches_up(tmp_path, table_type):
    table = create(tmp_path, table_type)
    earlier = rows_of(table)

    def go_on(handle):
        for ts in range(2, 40):
            handle.upsert(trips([ts % 30], ts))
        handle.compact()
        handle.upsert(trips([1], 50))

    write_unnoticed(tmp_path, go_on)
    assert kinds(table.doctor()) == ["view_behind"]
    assert table.clean(retain_commits=1, dry_run=True) == []
    assert_views_hold(tmp_path, earlier)

    table.upsert(trips([2], 60))
    assert kinds(table.doctor()) == []
    assert_current(tmp_path)
    assert table.clean(retain_commits=1) != []


@each_type
def test_a_restore_takes_the_views_back(tmp_path, table_type):
    table = create(tmp_path, table_type)
    kept, rows = table.upsert(trips([1, 2], 2)), rows_of(table)
    versions = iceberg_versions(tmp_path)
    table.upsert(trips([2, 3, 50], 3))
    table.rollback(table.upsert(trips([4], 4)))
    assert_current(tmp_path)
    table.restore(kept)
    assert_views_hold(tmp_path, rows)
    assert iceberg_versions(tmp_path)[:-1] == versions


@each_type
def test_a_clean_ends_old_versions_and_keeps_the_rest_readable(tmp_path, table_type):
    table = create(tmp_path, table_type)
    states = []
    for ts in range(2, 42):
        table.upsert(trips([ts % 5], ts))
        states.append(rows_of(table))
    for retained in (36, 3):
        before = len(sizes_of_views(tmp_path))
        table.clean(retain_commits=retained)
        versions = iceberg_versions(tmp_path)
        assert len(versions) == retained + 1
        for at in (-1, -2, -len(versions)):
            assert_view_rows(by_pyiceberg(tmp_path, versions[at]), states[at])
        assert len(sizes_of_views(tmp_path)) < before
    assert len(sizes_of_views(tmp_path)) < 70
    assert_current(tmp_path)


@each_type
def test_an_erasure_leaves_nothing_in_the_views(tmp_path, table_type):
    table = create(tmp_path, table_type, **{"hoodie.parquet.compression.codec": "none"})
    for ts in range(2, 14):
        table.upsert(trips([7], ts, note="zz-secret") if ts < 4 else trips([ts + 10], ts))
    assert any("iceberg" in name for name in files_holding(tmp_path, "zz-secret"))
    table.erase("id = 7")
    assert files_holding(tmp_path, "zz-secret") == []
    assert_current(tmp_path)


def test_racing_writers_never_put_an_older_state_over_a_newer(tmp_path):
    create(tmp_path)

    def write(key):
        table = parka.HudiTable(tmp_path)
        for ts in range(2, 10):
            commit = table.upsert(trips([key], ts))
            shown = iceberg_table(tmp_path).current_snapshot().summary["hudi.instant"]
            acknowledged.append((commit.completion_time, shown))

    acknowledged = []
    writers = [threading.Thread(target=write, args=(key,)) for key in range(3)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, writers))

    table = parka.HudiTable(tmp_path)
    completed = {instant.requested_time: instant.completion_time for instant in table.timeline(archived=True)}
    snapshots = sorted(iceberg_table(tmp_path).snapshots(), key=lambda snapshot: snapshot.sequence_number)
    order = [completed.get(snapshot.summary["hudi.instant"], "") for snapshot in snapshots]
    assert order == sorted(order)
    assert len(acknowledged) == 24
    assert all(own <= completed[shown] for own, shown in acknowledged)
    assert_current(tmp_path)
    assert kinds(table.doctor()) == []


def commit_as_another_engine(table):
    """What a DELETE of every row through Iceberg's Hadoop catalog leaves."""
    current = Path(table.iceberg_metadata().removeprefix("file://"))
    number = int(current.name[1:].split(".")[0]) + 1
    metadata = json.loads(current.read_text()) | {"current-snapshot-id": -1, "refs": {}}
    current.with_name(f"v{number}.metadata.json").write_text(json.dumps(metadata))
    current.with_name("version-hint.text").write_text(str(number))


def test_another_engines_commit_is_told_and_discarded(tmp_path):
    table = create(tmp_path)
    commit_as_another_engine(table)
    assert kinds(table.doctor()) == ["foreign_view_commit"]
    with pytest.warns(parka.ServiceWarning, match="another engine committed v3.metadata.json"):
        table.upsert(trips([1], 2))
    assert (tmp_path / ".hoodie/.aux/iceberg/metadata/version-hint.text").read_text() == "4"
    assert_current(tmp_path)

    commit_as_another_engine(table)
    with pytest.warns(parka.ServiceWarning, match="another engine"):
        table.compact()

    commit_as_another_engine(table)
    table.erase("id = 2")  # An erasure has no warnings, so the next call tells.
    assert kinds(table.doctor()) == ["foreign_view_commit"]
    with pytest.warns(parka.ServiceWarning, match="another engine"):
        table.publish()
    assert kinds(table.doctor()) == []


@pytest.mark.parametrize("lost", [".hoodie/.aux", ".hoodie/.aux/views/rows", ".hoodie/.aux/iceberg"])
def test_views_that_lost_files_are_made_anew(tmp_path, lost):
    table = create(tmp_path)
    table.upsert(trips([1, 2], 2))
    shutil.rmtree(tmp_path / lost)
    assert kinds(table.doctor()) != []
    table.publish()
    assert kinds(table.doctor()) == []
    assert_current(tmp_path)


def test_a_copy_of_a_table_gets_a_view_of_its_own_files(tmp_path):
    create(tmp_path / "original").upsert(trips([1], 2))
    shutil.move(tmp_path / "original", tmp_path / "moved")
    table = parka.HudiTable(tmp_path / "moved")
    with pytest.raises(parka.BadInputError, match="original"):
        table.iceberg_metadata()
    table.upsert(trips([2], 2))
    assert_current(tmp_path / "moved")


# ---- Cost ----


def bytes_written_by(folder, write):
    before = sizes_of_views(folder)
    write()
    return sum(size for path, size in sizes_of_views(folder).items() if before.get(path) != size)


def test_a_commit_writes_only_the_manifests_of_what_it_changed(tmp_path):
    table = create(tmp_path, "cow", count=0, publish="iceberg", partition_by="id")
    whole = bytes_written_by(tmp_path, lambda: table.upsert(trips(range(400))))

    def manifests():
        view = iceberg_table(tmp_path)
        return {manifest.manifest_path for manifest in view.current_snapshot().manifests(view.io)}

    before = manifests()
    assert bytes_written_by(tmp_path, lambda: table.upsert(trips([7], 2))) < whole / 3
    assert (len(before), len(manifests() - before)) == (6, 1)

    table.drop_partitions([str(key) for key in range(400) if str(key) < "5"])
    table.upsert(trips([1, 1000], 3))
    assert_current(tmp_path, readers=[by_pyiceberg])


@pytest.mark.parametrize(
    "options", [{}, {"hoodie.table.partial.update.mode": "IGNORE_DEFAULTS"}, {"hoodie.table.version": 6}], ids=str
)
def test_winning_rows_are_not_written_again_at_every_commit(tmp_path, options):
    table = create(tmp_path, count=5000, publish="iceberg", partition_by=None, **options)
    for commit in range(64):
        table.upsert(trips(range(commit * 50, commit * 50 + 50), 2))
    files = [path for path in (tmp_path / ".hoodie/.aux/views/rows").glob("*.parquet") if "deletes" not in path.name]
    assert sum(pq.read_metadata(path).num_rows for path in files) <= 5 * 64 * 50  # It would be 32.5 times.
    assert len(planned(tmp_path)) <= 5
    assert_current(tmp_path, readers=ICEBERG)


def test_the_metadata_of_a_commit_does_not_grow_with_the_history(tmp_path):
    table = create(tmp_path, "cow", publish="iceberg", **{"parka.iceberg.snapshots.retained": 5})
    written = [bytes_written_by(tmp_path, lambda ts=ts: table.upsert(trips([1], ts))) for ts in range(2, 110)]
    assert max(written[-33:]) < 1.1 * max(written[10:43])
    assert len(iceberg_versions(tmp_path)) == 5


@each_type
@pytest.mark.parametrize("retained", [1, 35])
def test_the_metadata_of_snapshots_that_are_no_longer_listed_goes(tmp_path, table_type, retained):
    table = create(tmp_path, table_type, publish="iceberg", **{"parka.iceberg.snapshots.retained": retained})
    folder, states = tmp_path / ".hoodie/.aux/iceberg/metadata", []
    for ts in range(2, 70):
        table.upsert(trips([ts % 30], ts))
        states.append(rows_of(table))
        assert min(ts, 10) <= len(list(folder.glob("*.metadata.json"))) <= max(retained, 10) + 10

    view = iceberg_table(tmp_path)
    named = {each.manifest_list for each in view.snapshots()}
    named |= {manifest.manifest_path for each in view.snapshots() for manifest in each.manifests(view.io)}
    stored = {f"file://{path}" for path in folder.glob("*.avro")}
    assert named == stored if retained > 10 else named < stored and len(stored) <= 3 * 11
    assert_view_rows(by_pyiceberg(tmp_path, iceberg_versions(tmp_path)[0]), states[-retained])
    assert kinds(table.doctor()) == []


def test_a_view_that_is_chosen_again_keeps_its_new_files(tmp_path):
    table = create(tmp_path, **{"parka.iceberg.snapshots.retained": 1})
    for ts in range(2, 22):
        table.upsert(trips([1], ts))
        if ts == 12:
            table.publish("delta")
            table.publish(BOTH)
        assert_current(tmp_path, readers=[by_pyiceberg])
