"""Writes to a table in which Spark renamed `rider`, widened `stops`, and dropped `fare` and added it again."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from rowsets import assert_same_rows, rows_of, without_nulls
from task_pools import SpreadTable

import parka
from support import add_properties

SHORT_TIMELINE = {"hoodie.keep.min.commits": 2, "hoodie.keep.max.commits": 2}


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "golden/cow_schema_on_read.tar.gz", tmp_path)
    return tmp_path / "table"


def make_merge_on_read(folder):
    add_properties(folder, "hoodie.table.type=MERGE_ON_READ")


def versions(folder):
    return json.loads(max((folder / ".hoodie/.schema").glob("*.schemacommit")).read_text())["schemas"]


def grown(table, row):
    return pa.Table.from_pylist([row], table.schema.append(pa.field("rider", pa.string())))


def assert_holds(table, rows):
    assert_same_rows(map(without_nulls, rows_of(table.read_snapshot())), map(without_nulls, rows))


@pytest.mark.parametrize("opener", [parka.HudiTable, SpreadTable])
def test_a_new_column_gets_a_new_id_and_not_the_values_of_an_old_name(folder, opener):
    table, known = opener(folder, options=SHORT_TIMELINE), versions(folder)
    first, *others = rows_of(table.read_snapshot())
    changed = first | {"ts": 9000, "rider": "new"}
    commit = table.upsert(grown(table, changed))
    for _ in range(4):
        table.upsert(pa.Table.from_pylist([changed], table.schema))
    assert_holds(table, [changed, *others])
    newest, *older = versions(folder)
    assert (older, newest["version_id"]) == (known, int(commit.requested_time))
    assert newest["fields"][-1] == {"id": 12, "name": "rider", "optional": True, "type": "string"}
    assert len(list((folder / ".hoodie/.schema").glob("*.schemacommit"))) <= 4
    table.restore(commit)
    assert_holds(table, [changed, *others])
    assert versions(folder) == [newest, *older]


def test_a_compaction_writes_the_columns_of_the_time_of_its_plan(folder):
    make_merge_on_read(folder)
    table = parka.HudiTable(folder)
    first, second, *others = rows_of(table.read_snapshot())
    first, second = first | {"ts": 9000}, second | {"ts": 9000, "rider": "new"}
    table.upsert(pa.Table.from_pylist([first], table.schema))
    table.compact(schedule_only=True)
    table.upsert(grown(table, second))
    for _ in range(2):
        assert_holds(table, [first, second, *others])
        table.compact()
    assert_holds(table, [first, second, *others])


def test_a_write_follows_a_change_of_the_schema(folder):
    table = parka.HudiTable(folder)
    first, *others = rows_of(table.read_snapshot())
    schema, changed = table.schema, first | {"ts": 9000, "rider": "new"}

    def batches():
        parka.HudiTable(folder).upsert(grown(table, changed))
        yield pa.RecordBatch.from_pylist([first | {"ts": 9001}], schema)

    table.upsert(pa.RecordBatchReader.from_batches(schema, batches()))
    assert_holds(table, [first | {"ts": 9001}, *others])


def test_a_column_that_has_no_id_stops_writes(folder):
    newest = max((folder / ".hoodie/.schema").glob("*.schemacommit"))
    newest.write_text(newest.read_text().replace('"name":"stops"', '"name":"halts"'))
    with pytest.raises(parka.UnsupportedError, match="disagree on 'stops'"):
        parka.HudiTable(folder).delete("id = 1")
