"""The tables of apache/hudi-rs, which Spark wrote, give the rows that Spark reads from them."""

import zipfile

import pyarrow.parquet as pq
import pytest
from rowsets import assert_same_rows, rows_of
from upkeep import assert_sound

import parka
from support import ROOT

TABLES = "public/hudi-tables"
ANSWERS = sorted(path.stem for path in (ROOT.parent / "shared" / TABLES / "expected").glob("*.parquet"))


def unpack(shared, name, folder):
    with zipfile.ZipFile(shared / TABLES / f"{name}.zip") as archive:
        archive.extractall(folder)
    (root,) = (path for path in folder.iterdir() if (path / ".hoodie").is_dir())
    return root


def test_every_table_has_an_answer(shared):
    tables = {path.stem for path in (shared / TABLES).glob("*.zip")}
    assert tables - {answer.split(".")[0] for answer in ANSWERS} == {"cow_v9_lance_nonpartitioned"}


@pytest.mark.parametrize("memory_limit", [None, "4KB"])
@pytest.mark.parametrize("answer", ANSWERS)
def test_rows(shared, tmp_path, answer, memory_limit):
    name, query = answer.split(".")
    table = parka.HudiTable(unpack(shared, name, tmp_path), memory_limit=memory_limit)
    found = table.read({"hoodie.datasource.query.type": query}, meta="no_metafields" not in name).to_arrow()
    wanted = pq.read_table(shared / TABLES / "expected" / f"{answer}.parquet")
    assert sorted(found.column_names) == sorted(wanted.column_names)
    assert_same_rows(found, wanted)


@pytest.mark.parametrize("name", sorted({answer.split(".")[0] for answer in ANSWERS}))
def test_health_checks_find_no_damage(shared, tmp_path, name):
    """A few of these tables were made with a plain insert, and Spark too finds a key twice."""
    rows = pq.read_table(shared / TABLES / "expected" / f"{name}.snapshot.parquet").to_pylist()
    keys = [(row["_hoodie_partition_path"], key) for row in rows if (key := row.get("_hoodie_record_key"))]
    assert_sound(unpack(shared, name, tmp_path), repeated_keys=len(keys) - len(set(keys)))


def test_lance_is_refused_by_name(shared, tmp_path):
    with pytest.raises(parka.UnsupportedError, match="Lance"):
        parka.HudiTable(unpack(shared, "cow_v9_lance_nonpartitioned", tmp_path)).read_snapshot()


@pytest.mark.parametrize("name", sorted({answer.split(".")[0] for answer in ANSWERS if "empty" not in answer}))
def test_a_filter_on_a_partition_column_finds_its_rows(shared, tmp_path, name):
    """Whatever the key generator made of the value, pruning must not lose the row."""
    table = parka.HudiTable(unpack(shared, name, tmp_path))
    rows = rows_of(table.read_snapshot())
    assert rows
    for column in table.describe()["partition_by"] or table.schema.names[:1]:
        for value in {row[column] for row in rows}:
            found = table.read_snapshot(filter=[(column, "=", value)])
            assert_same_rows(found, [row for row in rows if row[column] == value], f"{column} = {value}")
