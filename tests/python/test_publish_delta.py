"""The Delta view: its types, statistics, deletion vectors and checkpoints, and what keeps its readers from harm."""

import json
import math
import random
import shutil
from contextlib import nullcontext
from decimal import Decimal
from pathlib import Path

import deltalake
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake.exceptions import DeltaError
from upkeep import BY_HAND, NO_PACKING, fares, make_table, rides

import parka
from stored_bytes import files_holding
from support import ROOT, files_under
from view_readers import (
    VIEWS,
    Condition,
    assert_view_rows,
    assert_views_hold,
    by_deltalake,
    delta_actions,
    delta_commits,
    delta_versions,
)
from view_samples import PARTITION_VALUES, table_of_all_types, table_of_partitions

both_types = pytest.mark.parametrize("table_type", ["cow", "mor"])
DELTA_READERS = VIEWS["delta"].readers


def published(folder, table_type="mor", options=BY_HAND):
    table = make_table(folder, table_type, options=options)
    table.publish(["delta"])
    return table


def assert_delta_agrees(folder):
    assert_views_hold(folder, parka.HudiTable(folder).read_snapshot().to_arrow().to_pylist(), readers=DELTA_READERS)


def checkpoints(folder):
    return sorted(int(path.name[:20]) for path in folder.glob("_delta_log/*.checkpoint.parquet"))


@both_types
def test_every_type_reads_back_and_no_bound_hides_a_row(tmp_path, table_type):
    rows, conditions = table_of_all_types(tmp_path, table_type)
    for where in [None, *conditions]:
        assert_views_hold(tmp_path, rows, where)


@pytest.mark.parametrize("kind", PARTITION_VALUES)
def test_partition_values_read_back(tmp_path, kind):
    rows, conditions = table_of_partitions(tmp_path, kind)
    for where in [None, *conditions]:
        assert_views_hold(tmp_path, rows, where)
    partition_columns = deltalake.DeltaTable(tmp_path).metadata().partition_columns
    assert partition_columns == ([] if kind in ("empty", "price") else ["part"])


def test_readers_pass_over_files_by_statistics_and_partition(tmp_path):
    table = published(tmp_path, "cow", BY_HAND | NO_PACKING)
    others = set(tmp_path.glob("oslo/*.parquet"))
    table.upsert(rides([100], 7, "lima"))
    for path in others:
        path.write_bytes(b"A reader that opens this fails.")
    for where in (Condition("id", ">", 9), Condition("fare", "=", 7.0), Condition("city", "=", "lima")):
        assert_views_hold(tmp_path, rides([100], 7, "lima").to_pylist(), where, DELTA_READERS)


def test_bounds_are_rounded_outwards_or_left_out(tmp_path):
    times = pa.array([-1500, 1500], pa.timestamp("us", "UTC"))
    rows = pa.table({"id": [1, 2], "at": times, "odd": [1.0, math.nan], "far": pa.array([0, 2**30], pa.date32())})
    parka.write_hudi(tmp_path, rows, record_key="id", publish=["delta"])
    (add,) = delta_actions(tmp_path, delta_versions(tmp_path)[-1], "add")
    assert json.loads(add["stats"]) == {
        "numRecords": 2,
        "minValues": {"id": 1, "at": "1969-12-31T23:59:59.998Z"},
        "maxValues": {"id": 2, "at": "1970-01-01T00:00:00.002Z"},
        "nullCount": {"id": 0, "at": 0, "odd": 0, "far": 0},
        "tightBounds": False,
    }


def test_decimal_bounds_survive_a_reader_that_parses_them_as_doubles(tmp_path):
    def column(*values):
        return pa.array(map(Decimal, values), pa.decimal128(20, 2))

    columns = {"short": column("-0.01", "9999999999999.99"), "long": column("-12345678901234.51", "12345678901234.51")}
    rows = pa.table({"id": [1, 2], "full": column("0", "9" * 18 + ".99")} | columns)
    parka.write_hudi(tmp_path, rows, record_key="id", publish=["delta"])
    (add,) = delta_actions(tmp_path, delta_versions(tmp_path)[-1], "add")
    stats = json.loads(add["stats"], parse_float=str)
    assert stats["minValues"] == {"id": 1, "short": "-0.01", "long": "-12345678901234.60"}
    assert stats["maxValues"] == {"id": 2, "short": "9999999999999.99", "long": "12345678901234.60"}
    query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(tmp_path))
    assert pa.table(query.execute('SELECT max("long") FROM t').read_all())[0][0] == rows["long"][1]


@both_types
def test_aggregates_are_not_taken_from_bounds(tmp_path, table_type):
    rows = pa.table({"id": [1, 2, 3], "at": pa.array([1500, 2500, 3500], pa.timestamp("us", "UTC"))})
    parka.write_hudi(tmp_path, rows, record_key="id", table_type=table_type, publish=["delta"])
    parka.HudiTable(tmp_path).delete_keys([3])
    query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(tmp_path))
    found = pa.table(query.execute('SELECT count(*) AS n, max(id) AS id, max("at") AS "at" FROM t').read_all())
    assert found.to_pylist() == [rows.to_pylist()[1] | {"n": 2}]


def test_deletion_vectors_of_every_density(tmp_path):
    """A vector has a container for each 65,536 rows: an array of up to 4,096 positions, or else a bit set."""
    rng, block = random.Random(1), 65536
    sizes = [4096, 0, 4097, block, 1]
    dead = [n * block + position for n, size in enumerate(sizes) for position in rng.sample(range(block), size)]
    table = parka.HudiTable.create(tmp_path, pa.schema({"id": pa.int64()}), "id", table_type="mor", options=BY_HAND)
    table.append(pa.table({"id": range(len(sizes) * block)}))
    table.publish(["delta"])
    table.delete_keys(dead)
    (add,) = delta_actions(tmp_path, 1, "add")
    assert add["deletionVector"]["cardinality"] == len(dead)
    wanted = sorted(set(range(len(sizes) * block)) - set(dead))
    for read in DELTA_READERS:
        assert sorted(read(tmp_path)["id"].to_pylist()) == wanted


def test_columns_that_spark_renamed_widened_and_replaced(tmp_path):
    shutil.unpack_archive(ROOT / "tests/golden/cow_schema_on_read.tar.gz", tmp_path)
    parka.HudiTable(tmp_path / "table").publish(["delta"])
    assert_delta_agrees(tmp_path / "table")


def test_old_files_serve_until_a_column_becomes_a_type_that_spark_cannot_read_them_as(tmp_path):
    def rows(key, **columns):
        return pa.table({"id": [key], "n": pa.array([1], pa.int32()), "x": pa.array([0.1], pa.float32())} | columns)

    def published_folders():
        return {Path(uri).parent for uri in deltalake.DeltaTable(tmp_path).file_uris()}

    parka.write_hudi(tmp_path, rows(0), record_key="id", publish=["delta"], options=BY_HAND | NO_PACKING)
    table = parka.HudiTable(tmp_path)
    table.upsert(rows(1, added=["a"]))
    assert published_folders() == {tmp_path}
    assert_delta_agrees(tmp_path)
    table.upsert(rows(2, n=[2**40], x=[0.1], added=["b"]))
    assert published_folders() > {tmp_path}
    assert_delta_agrees(tmp_path)


def test_copy_on_write_asks_nothing_of_a_reader_until_a_type_does(tmp_path):
    table = published(tmp_path, "cow")
    table.upsert(rides([0], 1))
    view = deltalake.DeltaTable(tmp_path)
    assert view.protocol().min_reader_version == 1
    assert_view_rows(view.to_pyarrow_dataset().to_table(), table.read_snapshot().to_arrow().to_pylist())

    table.upsert(rides([1], 1).append_column("wall", pa.array([1], pa.timestamp("us"))))
    assert deltalake.DeltaTable(tmp_path).protocol().reader_features == ["timestampNtz"]
    assert_delta_agrees(tmp_path)


@both_types
@pytest.mark.parametrize("commits", [1, 10], ids=["from commits", "from a checkpoint"])
def test_deltalake_may_not_vacuum_or_write(tmp_path, table_type, commits):
    table = published(tmp_path, table_type)
    for n in range(commits):
        table.upsert(rides([0], n))
    before = files_under(tmp_path)
    for harm in (
        lambda view: view.vacuum(0, dry_run=False, enforce_retention_duration=False, full=True),
        lambda view: view.delete("id = 1"),
        lambda view: view.optimize.compact(),
        lambda view: deltalake.write_deltalake(view, rides([50], 0), mode="append"),
    ):
        with pytest.raises(DeltaError, match="parkaReadOnly"):
            harm(deltalake.DeltaTable(tmp_path))
    assert before.items() <= files_under(tmp_path).items()
    assert_delta_agrees(tmp_path)


@both_types
def test_a_checkpoint_alone_gives_the_table(tmp_path, table_type):
    table = published(tmp_path, table_type)
    for n in range(22):
        table.upsert(rides([n % 4, 100 + n], n + 1, ["oslo", "lima", None][n % 3]).cast(table.schema))
    assert checkpoints(tmp_path) == [10, 20]
    checkpoint = pq.read_metadata(tmp_path / f"_delta_log/{20:020}.checkpoint.parquet")
    assert json.loads((tmp_path / "_delta_log/_last_checkpoint").read_text()) == {
        "version": 20,
        "size": checkpoint.num_rows,
    }
    for version in range(20):
        (tmp_path / f"_delta_log/{version:020}.json").unlink()
    assert_delta_agrees(tmp_path)


def test_a_small_commit_to_a_large_table_writes_little(tmp_path):
    table = make_table(tmp_path)
    table.append(pa.table({"id": range(100, 400), "city": [f"c{n}" for n in range(300)], "fare": [0.0] * 300}))
    table.publish(["delta"])
    for n in range(25):
        table.upsert(rides([n % 3], n + 1))
    assert checkpoints(tmp_path) == [10]
    assert max(len(delta_actions(tmp_path, version, "add")) for version in range(1, 26)) <= 3
    assert_delta_agrees(tmp_path)


@both_types
def test_a_reader_follows_the_log_and_travels_back(tmp_path, table_type):
    table = published(tmp_path, table_type)
    view, past = deltalake.DeltaTable(tmp_path), {}
    for n in range(12):
        commit = table.upsert(rides([n % 2, 20 + n], n + 1))
        view.update_incremental()
        assert next(iter(view.history(1)))["hudiCompletionTime"] == commit.completion_time
        past[view.version()] = table.read_snapshot().to_arrow().to_pylist()
    for version, rows in past.items():
        assert_view_rows(by_deltalake(tmp_path, version), rows)


@both_types
def test_the_cleaner_bounds_the_log_and_the_vectors(tmp_path, table_type):
    options = {"hoodie.clean.policy": "KEEP_LATEST_COMMITS", "hoodie.clean.commits.retained": 3}
    table = published(tmp_path, table_type, options | {"hoodie.compact.inline.max.delta.commits": 4})
    commits = [table.upsert(rides([n % 10], n + 1)) for n in range(70)]
    table.clean()
    assert len(delta_versions(tmp_path)) <= 30
    assert len(list(tmp_path.glob("deletionvectors/*"))) <= 15
    versions = {requested: version for version, requested in delta_commits(tmp_path).items()}
    for commit in commits[-3:]:
        version = versions[commit.requested_time]
        assert_view_rows(by_deltalake(tmp_path, version), table.read_snapshot(commit).to_arrow().to_pylist())


@both_types
def test_an_erasure_takes_the_old_statistics_out_of_the_log(tmp_path, table_type):
    secret = "zz-private-value"
    table = parka.HudiTable.create(
        tmp_path, pa.schema({"id": pa.int64(), "name": pa.string()}), "id", table_type=table_type
    )
    table.publish(["delta"])
    table.upsert(pa.table({"id": [1, 2], "name": [secret, "b"]}))
    for n in range(12):
        table.upsert(pa.table({"id": [2], "name": [f"b{n}"]}))
    assert files_holding(tmp_path / "_delta_log", secret)
    table.erase("id = 1")
    assert not files_holding(tmp_path, secret)
    assert_delta_agrees(tmp_path)


@pytest.mark.parametrize(
    ("column", "type_name"),
    [
        (pa.array([1], pa.time64("us")), "time"),
        (pa.array([[1]], pa.list_(pa.time64("us"))), "time"),
        (pa.array([b"a\0"], pa.binary(2)), "fixed"),
    ],
)
def test_a_type_that_delta_lacks_is_refused_by_name(tmp_path, column, type_name):
    rows, message = rides([0], 1).append_column("odd", column), f"column odd: Delta has no type for {type_name}"
    parka.write_hudi(tmp_path / "before", rows, record_key="id")
    with pytest.raises(parka.UnsupportedError, match=message):
        parka.HudiTable(tmp_path / "before").publish(["delta"])
    assert not (tmp_path / "before/_delta_log").exists()

    table = published(tmp_path / "after")
    with pytest.raises(parka.UnsupportedError, match=message):
        table.upsert(rows)
    assert fares(table)[0] == (0, 0)


@pytest.mark.parametrize("city", ["_delta_log", "deletionvectors"])
def test_a_partition_may_not_take_a_folder_of_the_view(tmp_path, city):
    table = published(tmp_path)
    with pytest.raises(parka.BadInputError, match=f"the Delta view's own folder {city}"):
        table.upsert(rides([50], 1, city))
    assert_delta_agrees(tmp_path)


def test_the_log_of_another_program_is_left_alone(tmp_path):
    deltalake.write_deltalake(tmp_path / "other", rides([1], 1))
    table = make_table(tmp_path / "table")
    log = shutil.copytree(tmp_path / "other/_delta_log", tmp_path / "table/_delta_log")
    before = files_under(log)
    with pytest.raises(parka.BadInputError, match="another program wrote"):
        table.publish(["delta"])
    table.upsert(rides([0], 1))
    assert files_under(log) == before


def test_ending_the_view_removes_its_folders_and_it_can_begin_again(tmp_path):
    table = published(tmp_path)
    for n in range(11):
        table.upsert(rides([0], n))
    table.unpublish()
    assert sorted(path.name for path in tmp_path.iterdir()) == [".hoodie", "oslo"]
    table.publish(["delta"])
    assert delta_versions(tmp_path) == [0]
    assert_delta_agrees(tmp_path)


@pytest.mark.parametrize("partition_by", [None, "city"])
def test_hudi_rs_passes_over_the_log_and_the_vectors(tmp_path, partition_by):
    from hudi import HudiReadOptions, HudiTable

    table = parka.HudiTable.create(tmp_path, rides([0], 0).schema, "id", None, partition_by, "mor", options=BY_HAND)
    table.publish(["delta"])
    for n in range(11):
        table.upsert(rides([0, n], n))
    assert checkpoints(tmp_path)
    found = pa.Table.from_batches(HudiTable(str(tmp_path)).read(HudiReadOptions())).select(table.schema.names)
    assert_view_rows(found, table.read_snapshot().to_arrow().to_pylist())


@pytest.mark.parametrize("letter", [*' "#%<>?^`{}', "é"])
def test_vectors_are_refused_at_a_path_where_polars_would_pass_over_them(tmp_path, letter):
    table = make_table(tmp_path / f"a{letter}b/t", "mor", options=BY_HAND)
    before = set(files_under(tmp_path))
    with pytest.raises(parka.BadInputError, match="Polars would show deleted rows.*iceberg"):
        table.publish("delta")
    assert set(files_under(tmp_path)) == before


@pytest.mark.parametrize(("table_type", "name"), [("mor", "!$&'()+,-.:;=@_|~"), ("cow", "mes données")])
def test_other_paths_give_the_right_rows(tmp_path, table_type, name):
    published(tmp_path / name, table_type).upsert(rides([1], 7))
    assert_delta_agrees(tmp_path / name)


@pytest.mark.parametrize("formats", [["delta"], ["iceberg", "delta"]])
@pytest.mark.parametrize("name", ["my lake", "a#b"])
def test_a_table_that_is_moved_to_such_a_path_loses_the_view_until_it_returns(tmp_path, formats, name):
    home, away = tmp_path / "home", tmp_path / name
    make_table(home, "mor", options=BY_HAND).publish(formats)
    table = parka.HudiTable(home.rename(away))
    for fare in (7, 8):
        with pytest.warns(parka.ServiceWarning, match="a view is withdrawn: the table's path"):
            table.upsert(rides([1], fare))
        assert not (away / "_delta_log").exists()
    assert any("the table's path" in finding.message for finding in table.doctor())
    if "iceberg" in formats and "#" not in name:
        assert_views_hold(away, table.read_snapshot().to_arrow().to_pylist(), readers=VIEWS["iceberg"].readers)

    parka.HudiTable(away.rename(home)).upsert(rides([2], 9))
    assert_delta_agrees(home)


@pytest.mark.parametrize(("name", "is_found"), [("a%b|[+]", True), ("mes données", False)])
def test_on_s3_polars_gives_the_right_rows_at_such_a_path_or_fails(lake, name, is_found):
    uri = f"{lake.uri}/{name}"
    parka.write_hudi(uri, pa.table({"id": [1, 2]}), record_key="id", table_type="mor", publish="delta")
    parka.HudiTable(uri).delete_keys([1])
    with nullcontext() if is_found else pytest.raises(FileNotFoundError):
        assert pl.scan_delta(uri, storage_options={"allow_http": "true"}).collect()["id"].to_list() == [2]
