"""The real dlt loads into parka, and its own DuckDB destination is the judge. Only `./dev soak dlt` runs this."""

import random
import shutil

import dlt
import duckdb
import pyarrow as pa
import pytest
from dlt.pipeline.exceptions import PipelineStepFailed
from hop_runs import read
from loaders import offline, run_page  # noqa: F401
from rowsets import assert_same_rows, without_nulls

import parka
from parka.dlt import Lake, _tables
from support import soak_count

HINTS = {"gone": {"data_type": "bool", "hard_delete": True}, "version": {"data_type": "bigint", "dedup_sort": "desc"}}
WAYS = {
    "append": {"write_disposition": "append"},
    "replace": {"write_disposition": "replace"},
    "merge": {"write_disposition": "merge", "primary_key": "id", "columns": HINTS},
    "merge_key": {"write_disposition": "merge", "merge_key": "day"},
    "both_keys": {"write_disposition": "merge", "primary_key": "id", "merge_key": "day", "columns": HINTS},
    "upsert": {"write_disposition": {"disposition": "merge", "strategy": "upsert"}, "primary_key": "id"},
}


def to_lake(**settings):
    return dlt.pipeline("ours", destination=Lake("lake", **settings), dataset_name="raw")


def random_orders(rng, load, has_repeats):
    ids = rng.choices(range(8), k=5) if has_repeats else rng.sample(range(8), 5)
    return [
        {"id": id, "day": rng.randrange(4), "version": version, "gone": rng.random() < 0.2, f"new{load}": 1.5}
        | {"items": [{"sku": rng.randrange(99), "tags": ["a"] * rng.randrange(2)} for _ in range(rng.randrange(3))]}
        | {"at": f"2024-03-0{id + 1}T10:00:00+01:00", "address": {"city": rng.choice(["oslo", None])}}
        for id, version in zip(ids, rng.sample(range(99), 5), strict=True)
    ]


def own_columns(rows):
    return [without_nulls({name: row[name] for name in row if not name.startswith("_dlt")}) for row in rows.to_pylist()]


def assert_as_in_duckdb(pipeline):
    with duckdb.connect("judge.duckdb") as judge:
        judge.execute("SET TimeZone = 'UTC'")
        for name in pipeline.default_schema.data_table_names(seen_data_only=True):
            found = parka.HudiTable(f"lake/raw.db/{name}").read_snapshot().to_arrow()
            assert_same_rows(own_columns(found), own_columns(judge.sql(f"FROM raw.{name}").to_arrow_table()), name)
    parents = {id for (id,) in read("lake/raw.db/orders", "_dlt_id")}
    assert {id for (id,) in read("lake/raw.db/orders__items", "_dlt_parent_id")} <= parents


@pytest.mark.parametrize("seed", range(soak_count(1, 3)))
@pytest.mark.parametrize("way", WAYS)
def test_loads_give_the_rows_that_dlt_s_duckdb_destination_has(way, seed, monkeypatch):
    monkeypatch.setenv("NORMALIZE__DATA_WRITER__FILE_MAX_ITEMS", "2")
    monkeypatch.setenv("DATA_WRITER__BUFFER_MAX_ITEMS", "2")
    rng, ours = random.Random(seed), to_lake(table_type="mor" if seed % 2 else "cow")
    judge = dlt.pipeline("theirs", destination=dlt.destinations.duckdb("judge.duckdb"), dataset_name="raw")
    for load in range(3):
        rows = random_orders(rng, load, has_repeats=way != "upsert")
        for pipeline in ours, judge:
            pipeline.run(dlt.resource(rows, name="orders", **WAYS[way]))
        assert_as_in_duckdb(ours)
    assert (
        sum(each.operation not in (None, "CLUSTER") for each in parka.HudiTable("lake/raw.db/orders").timeline()) == 3
    )


@pytest.mark.parametrize("way", ["append", "merge"])
def test_a_load_that_fails_after_each_commit_lands_once(way, monkeypatch):
    write, failed = _tables.Dataset.write, set()

    def write_and_fail(self, name, rows, mode, key, load_id):
        write(self, name, rows, mode, key, load_id)
        if name.startswith("orders") and (name, load_id) not in failed:
            failed.add((name, load_id))
            raise parka.StorageError("the answer was lost")

    monkeypatch.setattr(_tables.Dataset, "write", write_and_fail)
    rng, ours = random.Random(1), to_lake()
    judge = dlt.pipeline("theirs", destination=dlt.destinations.duckdb("judge.duckdb"), dataset_name="raw")
    for load in range(2):
        rows = random_orders(rng, load, has_repeats=True)
        for pipeline in ours, judge:
            pipeline.run(dlt.resource(rows, name="orders", **WAYS[way]))
    assert len(failed) == 6
    assert_as_in_duckdb(ours)


def test_a_new_machine_goes_on_from_the_stored_cursor_and_a_refresh_starts_again():
    def events(count):
        @dlt.resource(name="events")
        def resource(cursor=dlt.sources.incremental("id")):  # noqa: B008
            yield [{"id": id} for id in range(count)]

        return resource

    to_lake().run(events(2))
    shutil.rmtree("dlt-data")
    to_lake().run(events(4))
    assert read("lake/raw.db/events", "id") == [(0,), (1,), (2,), (3,)]
    for count, refresh in (3, "drop_data"), (1, "drop_resources"):
        to_lake().run(events(count), refresh=refresh)
        assert len(read("lake/raw.db/events", "id")) == count


def test_arrow_data_keeps_its_types_and_a_table_changes_its_disposition():
    def load(ids, tag, **hints):
        to_lake().run(pa.table({"id": ids, "tags": [[tag]] * len(ids)}), table_name="t", **hints)
        return read("lake/raw.db/t")

    load([1, 2], "a")
    assert load([2, 3], "b", write_disposition="merge", primary_key="id") == [(1, ["a"]), (2, ["b"]), (3, ["b"])]
    assert load([4], "c", write_disposition="replace") == [(4, ["c"])]
    to_lake().run([], table_name="t", write_disposition="replace")
    assert read("lake/raw.db/t") == []


def test_what_it_cannot_do_is_refused():
    with pytest.raises(PipelineStepFailed, match="scd2"):
        to_lake().run([{"id": 1}], table_name="t", write_disposition={"disposition": "merge", "strategy": "scd2"})


def test_the_manual():
    run_page("docs/dlt.md")
