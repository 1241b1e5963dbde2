"""The views of a table on S3."""

import deltalake
import pyarrow as pa
import pytest
from minio_server import KEY_ID, REGION, SECRET
from pyiceberg.table import StaticTable

import parka

pytestmark = pytest.mark.filterwarnings("error::parka.ServiceWarning")


def trips(keys, ts):
    return pa.Table.from_pylist([{"id": key, "ts": ts, "city": ["oslo", "a/b é"][key % 2]} for key in keys])


def assert_views_hold(lake, table):
    endpoint = f"http://127.0.0.1:{lake.port}"
    keys = {"s3.access-key-id": KEY_ID, "s3.secret-access-key": SECRET}
    iceberg = StaticTable.from_metadata(table.iceberg_metadata(), {"s3.endpoint": endpoint, "s3.region": REGION} | keys)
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
