"""A lookup gives the rows that a full scan has for the keys, and reads little else."""

import json
import random
import re
import subprocess
import sys
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from forged_tables import Base, Forge, row, shown
from rowsets import assert_same_rows, rows_of, values
from test_golden import ARCHIVES, golden  # noqa: F401
from test_public_tables import ANSWERS, unpack

import parka

ROWS = 60_000


def work_of(scan):
    """The base files whose keys were read, and the keys that were compared."""
    text = scan.explain()
    return int(re.search(r"base files: (\d+) read", text)[1]), int(re.search(r"(\d+) compared", text)[1])


def check_every_key(table):
    """Alone, as a batch and by a filter, against a scan that knows of no keys."""
    names, everything = table.describe()["record_key"], table.read_snapshot().to_arrow()
    rows = rows_of(everything)
    keys = sorted({tuple(found[name] for name in names) for found in rows}, key=repr)
    for some in [[key] for key in keys[:: len(keys) // 4 + 1]] + [keys[::2]]:
        wanted = [found for found in rows if tuple(found[name] for name in names) in some]
        assert_same_rows(table.lookup(some), wanted, some)
        if len(some) == 1:
            condition = [(name, "=", value) for name, value in zip(names, some[0], strict=True)]
            assert_same_rows(table.read_snapshot(filter=condition), wanted, condition)
    assert_same_rows(table.lookup(everything), rows)


@pytest.mark.parametrize("name", ARCHIVES)
def test_keys_of_the_golden_tables(golden, name):  # noqa: F811
    check_every_key(parka.HudiTable(golden / name / "table"))


@pytest.mark.parametrize("name", sorted({answer.split(".")[0] for answer in ANSWERS}))
def test_keys_of_the_public_tables(shared, tmp_path, name):
    check_every_key(parka.HudiTable(unpack(shared, name, tmp_path)))


def test_a_key_that_spark_inserted_twice_is_found_twice_though_the_record_index_has_it_once(shared, tmp_path):
    table = parka.HudiTable(unpack(shared, "mor_v9_nonpartitioned_rollback", tmp_path))
    assert "record_index" in table.describe()["properties"]["hoodie.table.metadata.partitions"]
    assert values(table.lookup("TXN-002"), "txn_id") == ["TXN-002"] * 2


def test_sparks_filter_rules_a_file_out(golden):  # noqa: F811
    """Each key is in one partition, and within the key range of the others."""
    table = parka.HudiTable(golden / "cow_defaults" / "table")
    rows = rows_of(table.read_snapshot())
    assert len(table.file_slices()) > 1
    assert {work_of(table.lookup(found["id"]))[0] for found in rows} == {1}


@pytest.fixture(scope="module")
def random_keys():
    rng = random.Random(1)
    return pa.table({"id": [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(ROWS)], "n": range(ROWS)})


def load(path, rows, options=None):
    sizes = {"hoodie.parquet.max.file.size": "500KB", "hoodie.parquet.page.size": "8KB"}
    parka.write_hudi(path, rows, "append", "id", options=sizes | (options or {}))
    table = parka.HudiTable(path)
    assert len(table.file_slices()) >= 4
    return table


def test_sorted_keys_cost_one_page(tmp_path, random_keys):
    table = load(tmp_path, random_keys.sort_by("id"))
    key = random_keys["id"][77].as_py()
    for scan in (table.lookup(key), table.read_snapshot(filter=f"id = '{key}' AND n > 3")):
        assert values(scan, "n") == [77]
        files, compared = work_of(scan)
        assert files == 1
        assert compared < 500


def test_the_footers_filter_rules_out_files_of_random_keys(tmp_path, random_keys):
    table = load(tmp_path, random_keys)
    keys = random_keys["id"].to_pylist()
    present, absent = keys[::3000], [key[:-1] + "x" for key in keys[::3000]]
    assert [values(table.lookup(key), "n") for key in present] == [[n] for n in range(0, ROWS, 3000)]
    assert sum(work_of(table.lookup(key))[0] for key in present) < 1.5 * len(present)
    assert sum(work_of(table.lookup(key))[0] for key in absent) < 0.5 * len(absent)
    assert values(table.lookup(keys[:200] + absent), "n") == sorted(range(200), key=repr)


@pytest.mark.parametrize("options", [{"hoodie.bucket.index.num.buckets": 8}, {"hoodie.index.type": "RECORD_INDEX"}])
def test_an_index_leads_to_one_page_of_random_keys(tmp_path, random_keys, options):
    table = load(tmp_path, random_keys, options)
    key = random_keys["id"][77].as_py()
    assert values(table.lookup(key), "n") == [77]
    assert "keys: by the " in table.lookup(key).explain()
    for scan in (table.lookup(key), table.read_snapshot(filter=[("id", "in", [key])])):
        files, compared = work_of(scan)
        assert files == 1
        assert compared < ROWS / 50


@pytest.fixture
def trips(tmp_path):
    rows = pa.table({"id": [1, 2, 3, 3, -4], "city": ["oslo", "oslo", "oslo", "lima", "lima"], "fare": [1, 2, 3, 4, 5]})
    table = parka.HudiTable.create(
        tmp_path / "trips",
        rows.schema,
        "id",
        partition_by="city",
        table_type="mor",
        options={"hoodie.index.type": "SIMPLE"},
    )
    table.append(rows)
    table.upsert(pa.table({"id": [2], "city": ["oslo"], "fare": [20]}))
    table.delete_keys([1])
    return table


@pytest.mark.parametrize(
    ("keys", "fares"),
    [
        (2, [20]),
        (1, []),
        (3, [3, 4]),
        ([], []),
        ([2, 2, 9, -4], [20, 5]),
        ((2, -4), [20, 5]),
        ({"id": 2}, [20]),
        (range(3), [20]),
        (pa.array([2], pa.int8()), [20]),
        (pa.table({"note": ["x"], "ID": [2.0]}), [20]),
    ],
)
def test_keys_in_every_shape(trips, keys, fares):
    assert values(trips.lookup(keys), "fare") == fares


def test_plain_keys_need_no_import_of_pandas(trips, tmp_path):
    script = "import parka, sys; print(len(parka.HudiTable(sys.argv[1]).lookup(3).to_arrow()), 'pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "trips"], text=True) == "2 False\n"


def test_a_lookup_takes_columns_a_filter_and_a_time(trips, tmp_path):
    first = trips.timeline()[0].requested_time
    assert rows_of(trips.lookup(3, columns="fare", filter="city = 'lima'")) == [{"fare": 4}]
    assert values(trips.lookup([1, 2], first), "fare") == [1, 2]
    assert values(trips.lookup(2, meta=True), "_hoodie_record_key") == ["2"]
    pq.write_table(pa.table({"id": [-4]}), tmp_path / "keys.parquet")
    assert values(trips.lookup(tmp_path / "keys.parquet"), "fare") == [5]
    assert rows_of(parka.sql("SELECT fare FROM found WHERE id > 2 AND fare > 3", found=trips.lookup([2, 3]))) == [
        {"fare": 4}
    ]


@pytest.mark.parametrize(
    ("condition", "fares", "by_key"),
    [
        ("id = 2 OR id IN (3, 1)", [20, 3, 4], True),
        ("id = 2 AND fare = 2", [], True),
        ("NOT (id <> 2)", [20], True),
        ("id = 2.5", [], False),
        ("id = 18446744073709551618", [], True),
        ("_hoodie_record_key = '2'", [20], True),
        ("_hoodie_record_key IN ('2', 'x')", [20], False),
        ("id = 2 OR fare = 5", [20, 5], False),
        ("id NOT IN (2, 3)", [5], False),
    ],
)
def test_only_a_filter_that_pins_the_key_takes_its_path(trips, condition, fares, by_key):
    scan = trips.read_snapshot(filter=condition)
    assert values(scan, "fare") == fares
    assert ("keys: " in scan.explain()) == by_key


@pytest.mark.parametrize(
    ("keys", "error", "words"),
    [
        ("2", parka.SchemaMismatchError, "id"),
        (2**63, parka.BadInputError, "9223372036854775808"),
        ([1.5], parka.BadInputError, "1.5"),
        ([2, None], parka.BadInputError, "key 2: .* null"),
        ([(1, 2)], parka.BadInputError, "no key of this table"),
        (pa.table({"city": ["oslo"]}), parka.SchemaMismatchError, "lacks the key column 'id'"),
    ],
)
def test_what_is_no_key_is_refused(trips, keys, error, words):
    with pytest.raises(error, match=words):
        trips.lookup(keys)


def test_a_table_without_a_key_has_none_to_look_up(tmp_path, cli):
    parka.write_hudi(tmp_path, pa.table({"n": [1]}), "append")
    assert "no record key" in cli("lookup", tmp_path, "1", status=1).stderr


def printed(cli, *arguments):
    return sorted(json.loads(line)["n"] for line in cli("lookup", "--format=jsonl", *arguments).stdout.splitlines())


def test_the_command_takes_keys_as_text(tmp_path, cli):
    rows = pa.table({"id": [-1, 2, 2, 2, None], "name": ["a", "a", "b,c:d", "", "a"], "n": range(5)})
    parka.write_hudi(tmp_path / "both", rows, record_key=["id", "name"])
    assert printed(cli, tmp_path / "both", "2,a", "9,z") == [1]
    assert printed(cli, tmp_path / "both", "--", "-1,a", "2,") == [0, 3]
    stored = values(parka.HudiTable(tmp_path / "both").read_snapshot(meta=True), "_hoodie_record_key")
    assert printed(cli, tmp_path / "both", *stored) == list(range(5))
    assert values(parka.HudiTable(tmp_path / "both").lookup((2, "b,c:d")), "n") == [2]
    for wrong, words in [("2", "each of id,name"), ("2,b,c", "name:value"), ("x,a", "'x'")]:
        assert words in cli("lookup", tmp_path / "both", wrong, status=1).stderr
    assert "at least one key" in cli("lookup", tmp_path / "both", status=2).stderr


@pytest.mark.parametrize(
    ("key", "value", "text"),
    [
        ("k", "k:a,b", "k:a,b"),
        ("k", date(2024, 2, 29), "2024-02-29"),
        ("k", datetime(2024, 1, 2, 3, tzinfo=UTC), "2024-01-02T04:00:00+01:00"),
        ("k", Decimal("1.50"), "1.5"),
        ("k", 0.1, "0.1"),
        ("k.code", {"other": "x", "code": 7}, "7"),
    ],
)
def test_keys_of_every_type(tmp_path, cli, key, value, text):
    rows = pa.table({"k": [value], "n": [1]})
    parka.write_hudi(tmp_path, rows, record_key=key)
    assert printed(cli, tmp_path, text) == [1]
    assert values(parka.HudiTable(tmp_path).lookup(rows), "n") == [1]


@pytest.mark.parametrize("spelling", ["{}", "id:{}"])
@pytest.mark.parametrize(("kind", "keys"), [(pa.int64(), [1, 2]), (pa.string(), ["1", "2"])])
def test_a_lone_field_is_found_with_or_without_its_name(tmp_path, spelling, kind, keys):
    schema = pa.schema({"id": kind, "ts": pa.int64(), "v": pa.string()})
    forge = Forge(tmp_path, schema=schema, properties={"table.keygenerator.type": "COMPLEX"})
    forge.spell_key = lambda stored: spelling.format(stored["id"])
    forge.commit(1, Base([row(keys[0], 1, "a"), row(keys[1], 1, "b")]))
    assert (
        shown(forge.open().lookup(keys[1])) == shown(forge.open().read_snapshot(filter=[("id", "=", keys[1])])) == "b"
    )


@pytest.mark.parametrize(
    ("properties", "keys"),
    [
        ({"table.keygenerator.class": "com.example.Hashed"}, [1, 2]),
        ({}, [datetime(2024, 1, day, tzinfo=UTC) for day in (1, 2)]),
    ],
)
def test_keys_of_an_unknown_spelling_are_found_by_value(tmp_path, properties, keys):
    schema = pa.schema({"id": pa.array(keys).type, "ts": pa.int64(), "v": pa.string()})
    forge = Forge(tmp_path, schema=schema, properties=properties)
    forge.spell_key = lambda stored: f"<{stored['id']}>"
    forge.commit(1, Base([row(keys[0], 1, "a"), row(keys[1], 1, "b")]))
    assert (
        shown(forge.open().lookup(keys[1])) == shown(forge.open().read_snapshot(filter=[("id", "=", keys[1])])) == "b"
    )
