"""What must hold after an Iceberg engine has deleted files of a view."""

import subprocess
import warnings

import pyarrow as pa

import parka
from view_readers import VIEWS, assert_view_rows, assert_views_hold, by_deltalake, by_pyiceberg, iceberg_versions


def rows(keys, value):
    return pa.table({"id": list(keys), "v": [value] * len(keys)})


def create(folder, table_type, **options):
    parka.write_hudi(
        folder,
        rows([1, 2], "old"),
        record_key="id",
        table_type=table_type,
        publish=["iceberg", "delta"],
        options=options,
    )
    return parka.HudiTable(folder)


def assert_table_outlives(harm, folder, table_type, mends_by_write):
    table = create(folder, table_type)
    saved = table.latest_commit()
    table.savepoint()
    table.upsert(rows([1, 2], "newer"))
    table.upsert(rows([1, 2], "new"))
    wanted = rows([1, 2], "new").to_pylist()

    harm(folder)
    assert_view_rows(table.read_snapshot().to_arrow(), wanted)
    assert_views_hold(folder, wanted, readers=VIEWS["delta"].readers)
    assert {finding.kind for finding in table.doctor()} - {"foreign_view_commit", "log_debt"} == {"view_damaged"}

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*another engine committed")
        if mends_by_write:
            table.upsert(rows([3], "new"))
            wanted.append({"id": 3, "v": "new"})
        else:
            table.publish()
    assert [finding for finding in table.doctor() if "view" in finding.kind] == []
    assert_views_hold(folder, wanted)
    for version in iceberg_versions(folder):
        assert_view_rows(by_pyiceberg(folder, version), wanted)
    assert_view_rows(by_deltalake(folder, version=1), rows([1, 2], "newer").to_pylist())

    table.restore(saved)
    assert_views_hold(folder, rows([1, 2], "old").to_pylist())


def assert_rows_outlive_without_links(expire, folder, cli, faulty):
    """The view names the base file itself, and then all its rows die."""
    upsert = [*faulty("no_links"), cli.path, "upsert", folder, "-", "--key", "id", "--type", "mor"]
    for value in ("old", "new"):
        lines = f"id,v\n1,{value}\n2,{value}\n"
        subprocess.run([*upsert, "--publish", "iceberg,delta"], input=lines, text=True, check=True)
    assert list(folder.glob(".hoodie/.aux/iceberg/links/*")) == []
    wanted = rows([1, 2], "new").to_pylist()
    assert_views_hold(folder, wanted)

    expire(folder)
    table = parka.HudiTable(folder)
    assert table.verify() == []
    assert_view_rows(table.read_snapshot().to_arrow(), wanted)
    return wanted
