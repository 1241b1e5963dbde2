"""Holds on history, the query of replaced rows, and the write options that derived tables need."""

import random

import pyarrow as pa
import pytest
from rowsets import FLAG, assert_replaced_rows_balance, rows_of, values

import parka

POLICIES = [
    {"hoodie.clean.commits.retained": 1},
    {"hoodie.clean.fileversions.retained": 1},
    {"hoodie.clean.hours.retained": 0},
]


def rows(ids, n, **more):
    return pa.table({"id": ids, "n": [n] * len(ids), **more})


@pytest.mark.parametrize("table_type", ["cow", "mor"])
@pytest.mark.parametrize("policy", POLICIES)
def test_a_hold_keeps_history_from_every_cleaner_until_it_moves_or_ends(tmp_path, table_type, policy):
    options = policy | {"hoodie.compact.inline.max.delta.commits": 2}
    table = parka.HudiTable.create(tmp_path, rows([1], 0).schema, "id", table_type=table_type, options=options)
    held = {}
    for n in range(40):
        (table.overwrite if n == 5 else table.upsert)(rows([1, 2], n))
        if n in (1, 8):
            held[n] = table.read_incremental().checkpoint
            parka.HudiTable(tmp_path).hold(f"reader {n}", held[n])
    table.clean(retain_commits=1)
    assert list(table.describe()["holds"]) == ["reader 1", "reader 8"]
    assert values(table.read_replaced(held[1]), "n") == [1, 1]

    table.hold("reader 1", None)
    table.maintain()
    with pytest.raises(parka.HistoryCleanedError):
        table.read_replaced(held[1])
    assert values(table.read_snapshot(held[8], "completion"), "n") == [8, 8]

    table.hold("reader 8", table.latest_commit())
    table.clean()
    with pytest.raises(parka.HistoryCleanedError):
        table.read_replaced(held[8])


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_history_that_is_cleaned_cannot_be_held(tmp_path, table_type):
    table = parka.HudiTable.create(tmp_path, rows([1], 0).schema, "id", table_type=table_type)
    commits = []
    for n in range(5):
        commits.append(table.upsert(rows([1], n)))
        table.compact()
    table.clean(retain_commits=1)
    table.hold("reader", commits[-1])
    held = table.describe()["holds"]
    for name in ("reader", "another"):
        with pytest.raises(parka.HistoryCleanedError):
            table.hold(name, commits[0])
    assert table.describe()["holds"] == held


def test_damaged_holds_stop_the_cleaner(tmp_path):
    table = parka.HudiTable.create(tmp_path, rows([1], 0).schema, "id")
    first = table.upsert(rows([1], 0))
    table.hold("reader", first)
    for n in (1, 2, 3):
        table.upsert(rows([1], n))
    (tmp_path / ".hoodie/parka.holds").write_text('{"reader": 5}')
    with pytest.raises(parka.CorruptTableError, match="parka.holds is damaged"):
        table.clean(retain_commits=1)
    assert values(table.read_snapshot(first), "n") == [0]


@pytest.mark.parametrize("table_type", ["cow", "mor"])
@pytest.mark.parametrize("key", ["id", None])
def test_rows_that_a_service_moved_are_not_replaced(tmp_path, table_type, key):
    rng, options = random.Random(5), {"hoodie.parquet.small.file.limit": 0}
    table = parka.HudiTable.create(tmp_path, rows([1], 0).schema, key, table_type=table_type, options=options)
    services = [lambda: table.cluster("n"), table.compact, lambda: table.compact(logs=True)]
    states = []
    for n in range(12):
        (table.upsert if key else table.append)(rows(rng.sample(range(30), 8), n))
        table.delete(f"id = {rng.randrange(30)}")
        if n % 2:
            services[n // 2 % (3 if table_type == "mor" else 1)]()
        states.append((table.read_incremental().checkpoint, rows_of(table.read_snapshot())))
    for first, (start, before) in enumerate(states):
        for end, after in states[first : first + 5]:
            assert_replaced_rows_balance(table, start, end, before, after)


@pytest.mark.parametrize("table_type", ["cow", "mor"])
@pytest.mark.parametrize("index", ["SIMPLE", "BUCKET", "GLOBAL_SIMPLE"])
def test_unique_keys_lets_a_row_in_only_after_a_delete_of_its_key(tmp_path, table_type, index):
    options = {"hoodie.index.type": index}
    table = parka.HudiTable.create(tmp_path, rows([1], 0).schema, "id", "n", table_type=table_type, options=options)
    table.append(rows([1, 2], 5))
    with pytest.raises(parka.BadInputError, match="the key 1 is already in the table$"):
        table.upsert(rows([3, 1], 9), unique_keys=True)
    with pytest.raises(parka.BadInputError, match="the key 1 is repeated"):
        table.upsert(rows([1, 1, 1], 9, **{FLAG: [True, False, False]}), unique_keys=True)
    with pytest.raises(parka.BadInputError, match="the key 7 is repeated"):
        table.overwrite(rows([7, 7], 9), unique_keys=True)
    edits = pa.table({"id": [1, 1, 2, 1, 3], "n": [None, None, None, 0, 0], FLAG: [True, True, True, False, False]})
    commit = table.upsert(edits, unique_keys=True)
    assert (commit.num_inserts, commit.num_updates, commit.num_deletes, commit.num_late) == (1, 1, 1, 0)
    assert values(table.read_snapshot(), "id", "n") == [(1, 0), (3, 0)]


def test_an_overwrite_may_replace_all_columns_but_the_keys(tmp_path):
    table = parka.HudiTable.create(tmp_path, rows([1], 0, gone=[1.5]).schema, "id", table_type="mor")
    first = table.append(rows([1], 0, gone=[1.5]))
    with pytest.raises(parka.SchemaMismatchError, match="key, partition or ordering"):
        table.overwrite(pa.table({"n": ["a"]}), replace_schema=True)
    with pytest.raises(parka.BadInputError, match="whole table"):
        table.overwrite(rows([2], "a"), only_partitions=True, replace_schema=True)
    table.overwrite(rows([2], "a"), replace_schema=True)
    table.upsert(rows([2], "b"))
    assert rows_of(table.read_snapshot()) == [{"id": 2, "n": "b"}]
    assert rows_of(table.read_snapshot(first)) == [{"id": 1, "n": 0, "gone": 1.5}]


@pytest.mark.parametrize("kind", [pa.int32(), pa.int64(), pa.float64(), pa.string(), pa.decimal128(30, 2)])
def test_a_long_list_of_values_selects_just_those(tmp_path, kind):
    numbers = pa.array([*range(-3000, 3000), None]).cast(kind)
    parka.write_hudi(tmp_path, pa.table({"n": numbers}), "append")
    listed = random.Random(1).sample(numbers.to_pylist()[:-1], 700)
    table = parka.HudiTable(tmp_path)
    assert values(table.read_snapshot(filter=("n", "IN", listed)), "n") == sorted(listed, key=lambda n: repr((n,)))
    assert len(table.read_snapshot(filter=("n", "NOT IN", listed)).to_arrow()) == 5300


def test_a_streamed_overwrite_still_finds_a_repeated_key(tmp_path):
    ids = list(range(200_000))
    table = parka.HudiTable.create(tmp_path, rows([1], 0).schema, "id", memory_limit="4MB")
    table.append(rows([1], 0))
    with pytest.raises(parka.BadInputError, match="the key 17 is repeated"):
        table.overwrite(rows([*ids, 17], 1).to_reader(10_000), unique_keys=True)
    assert rows_of(table.read_snapshot()) == [{"id": 1, "n": 0}]
    commit = table.overwrite(rows(ids, 1).to_reader(10_000), unique_keys=True)
    assert (commit.num_inserts, commit.num_deletes) == (200_000, 1)
    assert table.read_snapshot().to_arrow().sort_by("id") == rows(ids, 1)
