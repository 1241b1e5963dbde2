"""Engines that delete an Iceberg view's files in spite of gc.enabled=false. soak_engines.py adds ClickHouse."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from harmed_views import assert_rows_outlive_without_links, assert_table_outlives, create, rows
from pyiceberg.catalog import MetastoreCatalog

import parka
from stored_bytes import files_holding
from view_readers import assert_views_hold, iceberg_table, iceberg_versions

pytestmark = pytest.mark.filterwarnings("error::parka.ServiceWarning")
each_type = pytest.mark.parametrize("table_type", ["cow", "mor"])


def links(folder):
    return sorted(Path(folder, ".hoodie/.aux/iceberg/links").iterdir())


def purge(folder):
    """pyiceberg's own purge, for a catalog that has only this view."""
    catalog = SimpleNamespace(properties={}, load_table=lambda _: iceberg_table(folder), drop_table=lambda _: None)
    MetastoreCatalog.purge_table(catalog, "view")


def expire_through_a_catalog(folder):
    """Deletes what only earlier snapshots name. The commit goes to the catalog, so the view's folder shows none."""
    view = iceberg_table(folder)

    def files_of(snapshot):
        manifests = snapshot.manifests(view.io)
        named = {entry.data_file.file_path for each in manifests for entry in each.fetch_manifest_entry(view.io)}
        return named | {each.manifest_path for each in manifests} | {snapshot.manifest_list}

    for path in set().union(*map(files_of, view.snapshots())) - files_of(view.current_snapshot()):
        view.io.delete(path)


@each_type
@pytest.mark.parametrize("harm", [purge, expire_through_a_catalog])
@pytest.mark.parametrize("mends_by_write", [True, False])
def test_the_table_and_its_savepoint_outlive_a_purge_or_an_expiry(tmp_path, table_type, harm, mends_by_write):
    assert_table_outlives(harm, tmp_path, table_type, mends_by_write)


@each_type
def test_the_view_names_only_links_that_share_the_files_bytes(tmp_path, table_type):
    table = create(tmp_path, table_type)
    table.upsert(rows([2, 3], "new"))
    named = {Path(task.file.file_path.removeprefix("file://")) for task in iceberg_table(tmp_path).scan().plan_files()}
    assert named
    assert named <= set(links(tmp_path))
    assert {path.stat().st_nlink for path in links(tmp_path)} == {2}
    assert {Path(each.base_file).name for each in table.file_slices()} <= {
        path.name for path in tmp_path.glob("*.parquet") if any(map(path.samefile, named))
    }


def test_a_file_keeps_its_link_while_its_rows_die(tmp_path):
    table = create(tmp_path, "mor")
    before = links(tmp_path)
    table.delete_keys([1])
    assert links(tmp_path) == before
    assert_views_hold(tmp_path, rows([2], "old").to_pylist())


@each_type
def test_a_clean_frees_the_files_that_only_links_keep(tmp_path, table_type):
    table = create(tmp_path, table_type)
    kept = table.latest_commit()
    table.upsert(rows([1], "discarded"))
    table.restore(kept)
    for value in "abcd":
        table.upsert(rows([1], value))
        table.compact()
    table.clean(retain_commits=1)
    assert {path.stat().st_nlink for path in links(tmp_path)} == {2}
    assert_views_hold(tmp_path, [{"id": 1, "v": "d"}, {"id": 2, "v": "old"}])


@each_type
def test_a_copy_links_its_own_files_and_an_erasure_takes_the_copied_links(tmp_path, table_type):
    table = create(tmp_path / "original", table_type, **{"hoodie.parquet.compression.codec": "none"})
    table.upsert(rows([1], "zz-secret"))
    copy = shutil.copytree(tmp_path / "original", tmp_path / "copy")
    parka.HudiTable(copy).publish()
    assert len(iceberg_versions(copy)) == 1
    assert any("links" in name for name in files_holding(copy, "zz-secret"))

    parka.HudiTable(copy).erase("id = 1")
    assert files_holding(copy, "zz-secret") == []
    assert {path.stat().st_nlink for path in links(copy)} == {2}
    assert_views_hold(copy, rows([2], "old").to_pylist())
    assert_views_hold(tmp_path / "original", [{"id": 1, "v": "zz-secret"}, {"id": 2, "v": "old"}])


def test_without_links_an_expiry_takes_no_live_file(tmp_path, cli, faulty):
    wanted = assert_rows_outlive_without_links(expire_through_a_catalog, tmp_path, cli, faulty)
    parka.HudiTable(tmp_path).publish()
    assert_views_hold(tmp_path, wanted)
