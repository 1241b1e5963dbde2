"""A user's own files in and around a table's folder are never rows, and are never deleted."""

import shutil

import pyarrow.parquet as pq
import pytest
from upkeep import BY_HAND, SHORT_TIMELINE, fares, make_table, rides

import parka
from support import files_under

UUID = "0190de80-0000-4bbc-a80e-efda686b910f"
OTHERS = [
    "sales_2024_01.parquet",
    "sales_2024-10-15_20241015103000.parquet",
    "sales_eu_20240101000000000.parquet",
    "sales_eu_0-0-0_20240101000000000.parquet",
    "sales_1-2-3_01.parquet",
    f"{UUID}_0_1.parquet",
    ".app_2024.log.1",
]
HUDIS = [
    f"{UUID}-0_1-20-300_20200101000000000.parquet",
    f"{UUID}_3_20180924064621.parquet",
    f"{UUID}-0_0-0-0_001.parquet",
    "0A1B2C3D4E5F-0_0-0-0_20200101000000.parquet",
]


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_no_query_reads_them_and_no_service_deletes_them(tmp_path, table_type):
    table = make_table(tmp_path, table_type, options=BY_HAND | SHORT_TIMELINE)
    rows, first = fares(table), table.latest_commit()
    second = table.upsert(rides([0], 1))
    theirs = [tmp_path / "oslo" / name for name in [*OTHERS, f"notes_v2_{second.requested_time}.parquet"]]
    for path in theirs:
        pq.write_table(rides([77], 7), path)

    table.rollback(second)
    table.upsert(rides([0], 1))
    table.restore(first)
    assert (fares(table), table.doctor(), table.clean(orphans=True)) == (rows, [], [])
    table.overwrite(rides([1], 1))
    for fare in range(6):
        table.upsert(rides([1], fare))
    table.clean(retain_commits=1)
    table.archive()
    table.build_index()
    assert (fares(table), table.verify()) == ([(1, 5.0)], [])
    assert all(path.exists() for path in theirs)


@pytest.mark.parametrize("name", HUDIS)
def test_the_names_of_every_writer_of_hudis_are_data(tmp_path, name):
    """Hudi takes such a file from before the timeline for an archived commit's."""
    table = make_table(tmp_path, "cow")
    shutil.copy(next(tmp_path.glob("oslo/*.parquet")), tmp_path / "oslo" / name)
    assert name in [piece.base_file for piece in table.file_slices()]


@pytest.mark.parametrize("name", ["rides.parquet", "year=2024/month=1/part-0.parquet"])
def test_no_table_is_made_among_data_files(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(rides([1], 1), tmp_path / name)
    with pytest.raises(parka.BadInputError, match=f"among data files such as {name}"):
        parka.write_hudi(tmp_path, tmp_path / name, record_key="id")
    assert not (tmp_path / ".hoodie").exists()


def test_a_table_may_be_made_among_other_files(tmp_path):
    (tmp_path / "rides.csv").write_text("id\n1\n")
    assert parka.write_hudi(tmp_path, tmp_path / "rides.csv", record_key="id").num_inserts == 1


@pytest.mark.parametrize(
    ("place", "words"),
    [("lake/t/new/er", "inside"), ("lake/t/oslo", "inside"), ("link/new", "inside"), ("lake", "above")],
)
def test_no_table_is_made_inside_or_above_another(tmp_path, place, words):
    make_table(tmp_path / "lake/t")
    (tmp_path / "link").symlink_to(tmp_path / "lake/t/oslo")
    before = files_under(tmp_path)
    with pytest.raises(parka.BadInputError, match=f"{words} the table {tmp_path}/lake/t$"):
        parka.write_hudi(tmp_path / place, rides([1], 1), record_key="id")
    assert files_under(tmp_path) == before


def test_an_export_neither_replaces_nor_passes_for_a_tables_file(tmp_path):
    table = make_table(tmp_path, "cow")
    before = files_under(tmp_path)
    for path in (next(tmp_path.glob("oslo/*.parquet")), "oslo/sales_2024_01.parquet", ".hoodie/hoodie.properties"):
        with pytest.raises(parka.BadInputError, match="would be taken for a file of the table"):
            parka.export(table.read_snapshot(), tmp_path / path, format="parquet")
    assert files_under(tmp_path) == before
    assert parka.export(table.read_snapshot(), tmp_path / "rides.parquet") == len(fares(table)) == 10
