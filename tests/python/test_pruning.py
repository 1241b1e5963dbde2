"""A query reads no more than it must, and explain() says so."""

import re

import pyarrow as pa
import pytest
from forged_blocks import at
from forged_tables import Base, Forge, row
from rowsets import values

import parka

ROWS = 30_000
CITIES = ["lima", "oslo", "pune"]


def explained(scan):
    """Figures by line and label, such as "partitions skipped"."""
    lines = (line.partition(": ") for line in scan.explain().splitlines())
    return {f"{what} {label}": int(n) for what, _, rest in lines for n, label in re.findall(r"(\d+) ([a-z ]+)", rest)}


def trips(ids, ts):
    return pa.table({"id": ids, "ts": [ts] * len(ids), "city": [CITIES[n % 3] for n in ids]})


def loaded(folder, table_type, rows=ROWS):
    options = {"hoodie.parquet.page.size": 512, "hoodie.parquet.small.file.limit": 0}
    layout = {"record_key": "id", "ordering_fields": "ts", "partition_by": "city", "table_type": table_type}
    commit = parka.write_hudi(folder, trips(range(rows), 5), options=options, **layout)
    return parka.HudiTable(folder), commit


@pytest.mark.parametrize(
    ("condition", "read"),
    [("city = 'oslo'", 1), ("city IN ('oslo', 'rome') AND ts = 5", 1), ("city != 'oslo'", 2), ("city LIKE 'x%'", 0)],
)
def test_partitions_are_skipped(tmp_path, condition, read):
    table, _ = loaded(tmp_path, "cow")
    for query in (
        table.read_snapshot,
        table.read_cdc,
        lambda **options: table.read_incremental(None, None, True, **options),
    ):
        plan = explained(query(filter=condition))
        assert (plan["partitions read"], plan["partitions skipped"], plan["base files read"]) == (read, 3 - read, read)
        assert plan["rows returned"] == read * ROWS // 3


def test_row_groups_are_skipped(tmp_path):
    forge = Forge(tmp_path)
    forge.commit(
        1, Base([row(n, 1, "old", since=1 if n < 900 else 2) for n in range(1000)], options={"row_group_size": 100})
    )
    forge.commit(
        2, Base([row(n, 1, "old", since=1 if n < 900 else 2) for n in range(1000)], options={"row_group_size": 100})
    )
    plan = explained(forge.open().read_snapshot(filter="id BETWEEN 250 AND 349"))
    assert (plan["row groups read"], plan["row groups skipped"], plan["rows returned"]) == (2, 8, 100)
    plan = explained(forge.open().read_incremental(at(1.5)))
    assert (plan["row groups read"], plan["row groups skipped"], plan["rows returned"]) == (1, 9, 100)


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_pages_are_skipped(tmp_path, table_type):
    table, _ = loaded(tmp_path, table_type)
    table.upsert(trips([15_001], 6))
    scan = table.read_snapshot(filter="id BETWEEN 15000 AND 15002")
    assert values(scan, "id", "ts") == [(15_000, 5), (15_001, 6), (15_002, 5)]
    plan = explained(scan)
    assert plan["rows examined"] < ROWS / 10 and plan["rows in skipped pages"] > ROWS * 0.9


def test_an_incremental_read_skips_groups_and_pages_by_commit_time(tmp_path):
    table, load = loaded(tmp_path, "cow", rows=6 * ROWS)
    table.upsert(trips([15_000], 6))
    plan = explained(table.read_incremental(load))
    assert (plan["base files read"], plan["rows returned"]) == (1, 1)
    assert plan["rows in skipped pages"] > ROWS


def test_an_incremental_read_skips_the_base_file_where_every_log_row_won(tmp_path):
    table, _ = loaded(tmp_path, "mor")
    start = table.upsert(trips([0, 3], 6))
    table.upsert(trips([3, 6], 5))
    table.upsert(trips([9], 7))
    scan = table.read_incremental(start)
    assert values(scan, "id", "ts") == [(6, 5), (9, 7)]
    plan = explained(scan)
    assert (plan["base files read"], plan["base files skipped"], plan["log files read"]) == (0, 1, 2)


@pytest.mark.parametrize(("mode", "base_files"), [("DATA_BEFORE_AFTER", 0), ("DATA_BEFORE", 1), ("OP_KEY_ONLY", 2)])
def test_change_files_spare_the_base_files(tmp_path, mode, base_files):
    options = {"hoodie.table.cdc.supplemental.logging.mode": mode}
    load = parka.write_hudi(tmp_path, trips(range(100), 5), record_key="id", cdc=True, options=options)
    parka.write_hudi(tmp_path, trips([7], 6))
    plan = explained(parka.HudiTable(tmp_path).read_cdc(load))
    assert (plan["change files read"], plan["base files read"], plan["rows returned"]) == (1, base_files, 1)


def test_the_command_explains_too(tmp_path, cli):
    loaded(tmp_path, "cow")
    assert "partitions: 1 read, 2 skipped" in cli("read", tmp_path, "--where", "city = 'oslo'", "--explain").stdout


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_columns_come_as_they_were_asked_for(tmp_path, table_type):
    table, load = loaded(tmp_path, table_type, rows=6)
    table.upsert(trips([1], 6))
    table.delete_keys([2])
    assert table.read_snapshot(columns=["ts", "_hoodie_record_key", "ID"]).schema.names == [
        "ts",
        "_hoodie_record_key",
        "id",
    ]
    assert sum(batch.num_rows for batch in table.read_snapshot(columns=[], filter="id > 0")) == 4
    assert values(table.read_snapshot(filter=f"_hoodie_commit_time > '{load.requested_time}'"), "id") == [1]
    removed = table.read_incremental(load, deletes=True, columns="id", filter="ts > 6 OR _hoodie_is_deleted")
    assert removed.to_arrow().to_pylist() == [{"id": 2, "_hoodie_is_deleted": True}]
    update, _ = table.read_cdc(load, columns="ts", meta=True).to_arrow().to_pylist()
    assert [update[side]["_hoodie_commit_time"] for side in ("before", "after")] == [
        load.requested_time,
        update["ts_ms"],
    ]
    assert values(table.read_cdc(load, columns="op", filter="before.city = 'pune'"), "op") == ["d"]
    for query in (table.read_snapshot, table.read_incremental, table.read_cdc):
        with pytest.raises(parka.BadInputError, match="'cty'; the nearest is 'city'"):
            query(columns="cty")
        with pytest.raises(parka.BadInputError, match="cty"):
            query(filter="cty = 'oslo'")
