"""The indexes that parka keeps only for Spark: bloom filters, expression indexes and the partitioned record index."""

import json
import re

import pytest
from metadata_tables import STATISTICS, listed, make_table, metadata_files, properties, rides, stamps

import parka
from support import edit_properties

TYPES = pytest.mark.parametrize("table_type", ["cow", "mor"])
PARTITIONED = {"hoodie.index.type": "RECORD_LEVEL_INDEX"}


def list_indexes(folder, names):
    line = "hoodie.table.metadata.partitions="
    edit_properties(folder, lambda text: re.sub(f"{line}.*", line + ",".join(names), text))


def define(folder, name, kind, column, function):
    """As Spark's CREATE INDEX does, but for the rows, which the next write or build makes."""
    file, name = folder / ".hoodie/.index_defs/index.json", f"expr_index_{name}"
    stored = json.loads(file.read_text())
    stored["indexDefinitions"][name] = {
        "indexName": name,
        "indexType": kind,
        "indexFunction": function,
        "sourceFields": [column],
        "indexOptions": {"expr": function},
        "version": "V2",
    }
    file.write_text(json.dumps(stored))
    list_indexes(folder, [*listed(folder), name])


def live_through(table):
    first = table.upsert(rides([1, 2, 40], 1))
    for step in [
        lambda: table.upsert(rides([50], 2).set_column(3, "city", [["são/paulo_1-2"]])),
        lambda: table.delete_keys(rides([1, 3], 0).select(["id", "city"])),
        table.archive,
        lambda: table.rollback(table.upsert(rides([51], 3).set_column(3, "city", [["rome"]]))),
        lambda: table.cluster("rider"),
        lambda: table.overwrite(rides([3, 9], 4), only_partitions=True),
        lambda: table.restore(first),
        lambda: table.drop_partitions(["oslo"]),
        table.compact,
        lambda: table.clean(retain_commits=1),
        table.archive,
        lambda: table.upsert(rides([1], 5)),
    ]:
        step()
        assert table.verify() == []


@TYPES
def test_a_partitioned_record_index_has_a_key_once_in_each_partition(tmp_path, table_type):
    table = make_table(tmp_path, table_type, PARTITIONED | {"hoodie.datasource.write.partitionpath.urlencode": False})
    table.upsert(rides([1], 1).set_column(3, "city", [["a-b:c_d"]]))
    assert stamps(parka.HudiTable(tmp_path), filter="id = 1") == [(1, 0), (1, 1)]
    assert len(metadata_files(tmp_path, "record_index/.record-index-a%2Db%3Ac%5Fd-0000-0_*")) == 1
    assert "hoodie.metadata.record.level.index.enable=true" in properties(tmp_path).read_text()
    assert "hoodie.metadata.record.index.enable" not in properties(tmp_path).read_text()
    live_through(table)

    with pytest.raises(parka.BadInputError, match="the table's record index is partitioned"):
        parka.HudiTable(tmp_path, {"hoodie.index.type": "RECORD_INDEX"}).upsert(rides([1], 6))
    with pytest.raises(parka.BadInputError, match="version 8 cannot have a partitioned record index"):
        table.set_version(8)
    table.drop_index("record_index")
    parka.HudiTable(tmp_path).upsert(rides([1], 7).set_column(3, "city", [["lima"]]))
    assert (listed(tmp_path), stamps(table, filter="id = 1")) == (["files"], [(1, 1), (1, 5), (1, 7)])


@TYPES
def test_the_indexes_of_files_follow_every_step(tmp_path, table_type):
    table = make_table(tmp_path, table_type, STATISTICS)
    define(tmp_path, "upper", "column_stats", "rider", "upper")
    define(tmp_path, "time", "column_stats", "ts", "from_unixtime")
    define(tmp_path, "riders", "bloom_filters", "rider", "identity")
    table.build_index("bloom_filters")
    assert table.indexes()[-1] == parka.Index("expr_index_riders", "bloom_filters", "rider", "identity")
    live_through(table)
    with pytest.raises(parka.UnsupportedError, match="'rider' has the index expr_index_upper"):
        table.overwrite(rides([1], 9).drop(["rider"]), replace_schema=True)


@pytest.mark.parametrize("kind", ["column_stats", "bloom_filters"])
def test_verify_finds_an_expression_index_that_rules_out_a_value(tmp_path, kind):
    table = make_table(tmp_path, options=STATISTICS)
    define(tmp_path, "case", kind, "rider", "upper")
    table.build_index()
    define(tmp_path, "case", kind, "rider", "lower")
    assert [finding.message.rpartition(": ")[2] for finding in table.verify()] == 3 * [
        "the index expr_index_case leaves out some of its values"
    ]


def test_verify_finds_a_file_without_its_bloom_filter_or_bounds(tmp_path):
    table = make_table(tmp_path, options=STATISTICS)
    table.build_index("bloom_filters")
    everything = listed(tmp_path)
    list_indexes(tmp_path, ["files", "column_stats"])
    parka.HudiTable(tmp_path, {"hoodie.metadata.enable": False}).upsert(rides([1], 1))
    list_indexes(tmp_path, everything)
    assert sorted(finding.message.split("the index ")[1].split()[0] for finding in table.verify()) == [
        "bloom_filters",
        "partition_stats",
    ]


def test_statistics_of_an_unknown_function_are_refused_until_they_are_dropped(tmp_path):
    table = make_table(tmp_path, options=STATISTICS)
    define(tmp_path, "new", "column_stats", "rider", "soundex")
    with pytest.raises(parka.UnsupportedError, match="parka index drop TABLE expr_index_new"):
        table.upsert(rides([1], 1))
    table.drop_index("new")
    table.upsert(rides([1], 1))
    assert table.verify() == []


def test_an_index_whose_drop_was_cut_short_is_gone(tmp_path):
    table = make_table(tmp_path, options=STATISTICS)
    before = listed(tmp_path)
    list_indexes(tmp_path, [*before, "secondary_index_gone"])
    assert [index.name for index in table.indexes()] == before
    table.upsert(rides([1], 1))
    assert (listed(tmp_path), table.verify()) == (before, [])
