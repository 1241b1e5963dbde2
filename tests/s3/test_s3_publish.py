"""The views of a table on S3."""

from pathlib import Path

import deltalake
import pyarrow as pa
import pytest
from minio_server import KEY_ID, REGION, SECRET
from pyiceberg.table import StaticTable

import parka

pytestmark = pytest.mark.filterwarnings("error::parka.ServiceWarning")


def trips(keys, ts):
    return pa.Table.from_pylist([{"id": key, "ts": ts, "city": ["oslo", "a/b é"][key % 2]} for key in keys])


def iceberg_view(lake, table):
    place = {"s3.endpoint": f"http://127.0.0.1:{lake.port}", "s3.region": REGION}
    keys = {"s3.access-key-id": KEY_ID, "s3.secret-access-key": SECRET}
    return StaticTable.from_metadata(table.iceberg_metadata(), place | keys)


def files_that_an_expiry_takes(view):
    """By name: those that any manifest has, even as deleted, and the current snapshot does not read."""
    manifests = [manifest for snapshot in view.snapshots() for manifest in snapshot.manifests(view.io)]
    named = {entry.data_file.file_path for each in manifests for entry in each.fetch_manifest_entry(view.io, False)}
    return {Path(path).name for path in named - {task.file.file_path for task in view.scan().plan_files()}}


def base_files(table):
    return {Path(each.base_file).name for each in table.file_slices()}


def assert_views_hold(lake, table):
    endpoint, iceberg = f"http://127.0.0.1:{lake.port}", iceberg_view(lake, table)
    assert not base_files(table) & files_that_an_expiry_takes(iceberg)
    delta = deltalake.DeltaTable(lake.uri, storage_options={"endpoint_url": endpoint, "allow_http": "true"})
    by_delta = pa.table(deltalake.QueryBuilder().register("t", delta).execute("SELECT * FROM t").read_all())

    wanted = table.read_snapshot().to_arrow().sort_by("id").to_pylist()
    for found in (iceberg.scan().to_arrow(), by_delta):
        assert sorted(found.to_pylist(), key=lambda row: row["id"]) == wanted


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_the_views_follow_a_table(lake, table_type):
    uri = lake.uri.replace("s3:", "s3a:")
    parka.write_hudi(uri, trips(range(20), 1), "upsert", "id", "ts", "city", table_type, publish=["iceberg", "delta"])
    table = parka.HudiTable(lake.uri)
    for ts in (2, 3):
        table.upsert(trips([1, 2, ts + 5], ts))
    table.delete("id = 2")
    assert_views_hold(lake, table)

    table.erase("id = 1")
    assert len([key for key in lake.keys(".hoodie/.aux/iceberg") if key.endswith(".metadata.json")]) == 1
    assert_views_hold(lake, table)
    assert [finding for finding in table.doctor() if "view" in finding.kind] == []

    table.unpublish()
    assert [
        key for folder in (".hoodie/.aux/iceberg", ".hoodie/.aux/views", "_delta_log") for key in lake.keys(folder)
    ] == []


def test_a_base_file_stays_in_the_snapshot_when_all_its_rows_are_dead(lake):
    both, by_hand = ["iceberg", "delta"], {"hoodie.compact.inline": False}
    parka.write_hudi(lake.uri, trips(range(4), 1), "upsert", "id", "ts", "city", "mor", publish=both, options=by_hand)
    table = parka.HudiTable(lake.uri, options=by_hand)
    first = base_files(table)
    for ts in range(2, 13):  # The Delta log gets a checkpoint.
        table.upsert(trips([0, 2], ts))
        if ts in (2, 3, 12):
            assert_views_hold(lake, table)
    table.delete("id IN (1, 3)")
    assert base_files(table) == first
    assert_views_hold(lake, table)

    table.compact()
    assert first - base_files(table)
    assert_views_hold(lake, table)


def test_no_snapshot_names_a_base_file_that_a_copy_has_replaced(lake):
    narrow = pa.table({"id": [1], "city": ["oslo"], "n": pa.array([1], pa.int32())})
    parka.write_hudi(lake.uri, narrow, record_key="id", partition_by="city", publish=["iceberg", "delta"])
    table = parka.HudiTable(lake.uri)
    table.upsert(pa.table({"id": [2], "city": ["rome"], "n": [2.5]}))
    named = {Path(task.file.file_path).name for task in iceberg_view(lake, table).scan().plan_files()}
    assert len(base_files(table) - named) == 1
    assert_views_hold(lake, table)
