"""Spark goes on using the tables of tests/data/spark after parka has written to them."""

import shutil

import pyarrow as pa
import pytest

import parka
from support import ROOT


@pytest.fixture
def tables(tmp_path, set_zone):
    shutil.unpack_archive(ROOT / "tests/data/spark/tables.tar.gz", tmp_path, filter="data")
    return tmp_path


def select(spark, folder, *columns):
    frame = spark.session.read.format("hudi").load(str(folder))
    return [tuple(row) for row in frame.orderBy("id").selectExpr(*columns).collect()]


def test_early_dates_mean_the_same_after_our_update(spark, tables):
    table = parka.HudiTable(tables / "calendar")
    table.upsert(table.read_snapshot(filter="id = 2").to_arrow())
    days = ["0001-01-01", "1500-06-15", "2024-02-29"]
    wanted = [(day, f"{day} 00:00:00") for day in days]
    assert select(spark, tables / "calendar", "string(day)", "string(moment)") == wanted


@pytest.mark.parametrize("name", ["typed_cow", "typed_mor"])
def test_vectors_blobs_and_comments_work_after_we_add_a_column(spark, tables, name):
    folder, table = tables / name, parka.HudiTable(tables / name)
    table.upsert(table.read_snapshot(filter="id = 1").to_arrow().append_column("tags", pa.array([[{"tag": "a"}]])))
    table.compact()

    copy = "SELECT 3, amount, embedding, picture, place, tags FROM {table} WHERE id = 1"
    spark.sql(folder, "INSERT INTO {table} " + copy)
    assert select(spark, folder, "embedding", "picture.type", "tags[0].tag") == [
        ([1.0, 2.0, 1.0], "INLINE", "a"),
        ([1.0, 2.0, 2.0], "INLINE", None),
        ([1.0, 2.0, 1.0], "INLINE", "a"),
    ]
    assert spark.session.read.format("hudi").load(str(folder)).schema["amount"].metadata["comment"] == "in cents"


def test_names_beyond_ascii(spark, tables):
    added = {"id": [2], "größe": [170], "名前": ["花子"], "住所": [{"straße": "b"}], "added": [1]}
    parka.HudiTable(tables / "names").upsert(pa.table(added))
    assert select(spark, tables / "names", "`größe`", "`住所`.`straße`", "added") == [(180, "a", None), (170, "b", 1)]


@pytest.mark.parametrize("vectorized", [True, False])
def test_a_dictionary_that_lost_entries_gives_the_right_rows(spark, set_zone, tmp_path, vectorized):
    labels = [f"rare {key}" if key % 9000 == 1 else f"common {key % 5}" for key in range(40_000)]
    rows = pa.table({"id": range(40_000), "label": labels, "tags": [[label] for label in labels]})
    parka.write_hudi(tmp_path, rows, record_key="id", table_type="cow")
    parka.HudiTable(tmp_path).delete_keys([1])

    found = spark.read(tmp_path, vectorized=vectorized, where="label LIKE 'rare%'").sort_by("id")
    assert found.select(rows.column_names).to_pylist() == rows.take([9001, 18001, 27001, 36001]).to_pylist()
