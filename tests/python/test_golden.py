"""Tables that Spark wrote give the answers in tests/golden: Spark's, or the model's where Spark is wrong."""

import json
import re
import tarfile
from itertools import combinations

import pyarrow.parquet as pq
import pytest
from rowsets import FLAG, assert_changes_rebuild, assert_same_rows, rows_of
from upkeep import assert_sound

import parka
from support import ROOT

ARCHIVES = {path.name.removesuffix(".tar.gz"): path for path in sorted((ROOT / "tests/golden").glob("*.tar.gz"))}
SPARK = "hoodie.datasource."


def list_cases():
    for name, path in ARCHIVES.items():
        with tarfile.open(path) as archive:
            for member in archive:
                if (kind := member.name.removeprefix("./")) in ("cases.json", "disputed.json"):
                    for case in json.load(archive.extractfile(member)):
                        yield pytest.param(name, case, id=f"{name}-{kind.removesuffix('.json')}-{case['name']}")


@pytest.fixture(scope="module")
def golden(tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")
    for name, path in ARCHIVES.items():
        with tarfile.open(path) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder / name)
    return folder


def by_method(table, case):
    begin, end = case.get("begin"), case.get("end")
    if case["query"] == "cdc":
        return table.read_cdc(begin, end, clock="requested")
    if case["query"] == "incremental":
        return table.read_incremental(begin, end, meta=True)
    read = table.read_optimized if case["query"] == "read_optimized" else table.read_snapshot
    return read(case.get("as_of"), meta=True)


def by_spark_options(table, case):
    kind = case["query"]
    options = {
        SPARK + "query.type": {"time_travel": "snapshot", "cdc": "incremental"}.get(kind, kind),
        SPARK + "query.incremental.format": "cdc" if kind == "cdc" else None,
        SPARK + "read.begin.instanttime": case.get("begin"),
        SPARK + "read.end.instanttime": case.get("end"),
        "as.of.instant": case.get("as_of"),
    }
    return table.read({name: value for name, value in options.items() if value}, meta=kind != "cdc")


def plain_image(image):
    """Spark's images are JSON, and only some have meta columns and nulls."""
    image = json.loads(image) if isinstance(image, str) else image
    return image and {name: value for name, value in image.items() if value is not None and "_hoodie_" not in name}


def plain_changes(rows):
    return [row | {side: plain_image(row[side]) for side in ("before", "after")} for row in rows_of(rows)]


def test_no_case_is_left_out():
    assert (len(ARCHIVES), len(list(list_cases()))) == (18, 263)


def check_case(table, folder, case, ask):
    if "expect_error" in case:
        with pytest.raises(parka.HistoryCleanedError, match=r"earliest usable instant is \d{17}"):
            ask(table, case)
        return
    found, wanted = ask(table, case).to_arrow(), pq.read_table(folder / case["expected"])
    if case["query"] == "cdc":
        assert_same_rows(plain_changes(found), plain_changes(wanted))
        return
    if "why" in case:
        found = found.select(wanted.column_names)
    assert sorted(found.column_names) == sorted(wanted.column_names)
    assert_same_rows(found, wanted)


@pytest.mark.parametrize(("ask", "memory_limit"), [(by_method, None), (by_spark_options, None), (by_method, "4KB")])
@pytest.mark.parametrize(("name", "case"), list(list_cases()))
def test_case(golden, name, case, ask, memory_limit):
    check_case(parka.HudiTable(golden / name / "table", threads=2, memory_limit=memory_limit), golden / name, case, ask)


def test_types_are_those_that_spark_gives(golden):
    found = parka.HudiTable(golden / "mor_all_types/table").read_snapshot(meta=True).schema
    wanted = pq.read_schema(golden / "mor_all_types/expected/snapshot.parquet")
    assert (found.names, found.types) == (wanted.names, wanted.types)


@pytest.mark.parametrize("name", sorted(ARCHIVES.keys() - {"cow_cleaned", "cow_schema_on_read", "mor_schema_on_write"}))
def test_changes_lead_from_any_snapshot_to_any_later_one(golden, name):
    """Most of these tables have CDC off, so Spark has no answer to compare with."""
    table = parka.HudiTable(golden / name / "table")
    layout = table.describe()
    writes = [instant for instant in table.timeline(archived=True) if instant.operation]
    writes.sort(key=lambda instant: instant.completion_time or instant.requested_time)
    states = [(instant, rows_of(table.read_snapshot(instant, "completion"))) for instant in writes]
    assert len(states) > 1
    for (start, before), (end, after) in combinations([(None, []), *states], 2):
        assert_changes_rebuild(table, start, end, before, after, layout["record_key"] + layout["partition_by"])


def test_the_earliest_usable_instant_is_just_that(golden):
    table = parka.HudiTable(golden / "cow_cleaned/table")
    writes = [instant.requested_time for instant in table.timeline() if instant.operation]
    with pytest.raises(parka.HistoryCleanedError) as refusal:
        table.read_snapshot(writes[0])
    first = writes.index(re.search(r"instant is (\d+)", str(refusal.value))[1])
    assert all(table.read_snapshot(time).to_arrow().num_rows for time in writes[first:])
    with pytest.raises(parka.HistoryCleanedError):
        table.read_snapshot(writes[first - 1])
    assert FLAG in table.read_incremental(deletes=True).to_arrow().column_names


@pytest.mark.parametrize("name", ARCHIVES)
def test_health_checks_find_no_damage(golden, name):
    assert_sound(golden / name / "table")
