"""An overwrite with `only_changes`, and hops, write just the rows that differ."""

import math
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hop_runs import counts, hop, new_orders, orders, read, run
from rowsets import assert_same_rows, values

import parka
from support import soak_count

NESTED = pa.struct({"x": pa.float64(), "tags": pa.list_(pa.string())})
SCHEMA = pa.schema(
    {"id": pa.int64(), "part": pa.string(), "ts": pa.int64(), "real": pa.float64(), "nested": NESTED}
    | {"pairs": pa.map_(pa.string(), pa.decimal128(9, 2))}
)
REALS = [0.0, -0.0, math.nan, None, 1.5]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def random_row(rng, id):
    nested = {"x": rng.choice(REALS), "tags": rng.choice([None, [], [None], [""], ["a", ""], ["", "a"]])}
    return {
        "id": id,
        "part": rng.choice("ab"),
        "ts": rng.randrange(2),
        "real": rng.choice(REALS),
        "nested": rng.choice([None, nested, nested]),
        "pairs": rng.choice([None, [], [("k", None)], [("k", Decimal("1.00"))]]),
    }


@pytest.mark.parametrize("seed", range(soak_count(6, 120)))
def test_an_incremental_query_gives_just_the_rows_that_differ(seed):
    rng, per_partition = random.Random(seed), seed % 3 == 2
    layout = {"partition_by": "part" if seed % 3 else None, "table_type": "mor" if seed % 2 else "cow"}
    options = {"hoodie.index.type": "SIMPLE"} if per_partition else {}
    table = parka.HudiTable.create("t", SCHEMA, "id", "ts", **layout, options=options)

    def identity(row):
        return row["id"], row["part"] if per_partition else None

    old, last = {}, None
    for _ in range(6):
        new = {key: row for key, row in old.items() if rng.random() < 0.9}
        for id in rng.sample(range(30), 12):
            row = random_row(rng, id)
            column = rng.choice(SCHEMA.names[1:])  # Often only one value differs.
            row = old[identity(row)] | {column: row[column]} if identity(row) in old else row
            new[identity(row)] = row

        commit = table.overwrite(pa.Table.from_pylist(list(new.values()), SCHEMA), only_changes=True)
        assert_same_rows(table.read_snapshot(), list(new.values()))
        differing = [row for key, row in new.items() if repr(old.get(key)) != repr(row)]
        assert_same_rows(table.read_incremental(last), differing)
        old, last = new, commit


@pytest.mark.parametrize("key", ["id", None])
def test_rows_beyond_the_memory_limit_are_compared_in_shards(key):
    ids = pa.array(range(60_000))
    rows = pa.table({"id": ids, "text": pc.binary_repeat(pc.cast(ids, pa.string()), 12)})
    parka.write_hudi("t", rows, "append", record_key=key)
    table = parka.HudiTable("t", memory_limit="16MB")

    more = pa.table({"id": [60_000, 7], "text": ["new", "changed"]})
    wanted = pa.concat_tables([rows.slice(8), more] if key else [more, rows])
    assert counts(table.overwrite(wanted, only_changes=True)) == ((1, 1, 7) if key else (2, 0, 0))
    assert table.read_snapshot().to_arrow().sort_by("text").equals(wanted.sort_by("text"))


def test_a_table_without_a_key_counts_equal_rows():
    parka.write_hudi("t", pa.table({"n": [1, 1, 2]}), "append")
    table = parka.HudiTable("t")
    assert counts(table.overwrite(pa.table({"n": [2, 1, 1]}), only_changes=True)) == (0, 0, 0)
    assert counts(table.overwrite(pa.table({"n": [2, 1, 1, 1]}), only_changes=True)) == (1, 0, 0)
    table.overwrite(pa.table({"n": [2, 1, 1]}), only_changes=True)
    assert values(table.read_snapshot(), "n") == [1, 1, 2]


def test_one_row_more_often_than_fits_in_memory():
    rows = pa.table({"n": pa.repeat(1, 150_000)})
    parka.write_hudi("t", rows, "append")
    table = parka.HudiTable("t", memory_limit="16MB")
    table.overwrite(rows.slice(1), only_changes=True)
    assert table.read_snapshot().to_arrow().equals(rows.slice(1))


@pytest.mark.parametrize("repeated", [(1, "oslo", 10), (1, "oslo", 11)])
def test_a_repeated_key_is_refused_though_one_of_its_rows_is_stored(repeated):
    table = new_orders((1, "oslo", 10))
    with pytest.raises(parka.BadInputError, match="the key 1 is repeated in the input"):
        table.overwrite(orders((1, "oslo", 10), repeated), only_changes=True)
    assert len(table.timeline()) == 1


def test_the_command_takes_the_flag(cli):
    table = new_orders((1, "oslo", 10), (2, "rome", 5))
    cli("overwrite", "orders", "-", "--only-changes", stdin="id,city,amount\n1,oslo,10\n3,lima,1\n")
    assert counts(table.latest_commit()) == (1, 0, 1)


def test_other_columns_make_it_a_plain_overwrite():
    table = new_orders((1, "oslo", 10), (2, "rome", 5))
    table.overwrite(pa.table({"id": [1], "amount": ["ten"]}), only_changes=True, replace_schema=True)
    assert read("orders") == [(1, "ten")]
    with pytest.raises(parka.BadInputError, match="only_changes is for an overwrite of the whole table"):
        table.overwrite(table.read_snapshot(), only_partitions=True, only_changes=True)


def test_a_write_that_comes_between_is_overwritten_too():
    table = new_orders((1, "oslo", 10))

    def batches():
        yield from orders((1, "oslo", 10)).to_batches()
        parka.HudiTable("orders").upsert(orders((1, "oslo", 11), (2, "rome", 5)))

    table.overwrite(pa.RecordBatchReader.from_batches(table.schema, batches()), only_changes=True)
    assert read("orders") == [(1, "oslo", 10)]


def test_a_whole_recompute_and_a_rebuild_write_only_what_changed():
    source = new_orders((1, "oslo", 10), (2, "oslo", 20), (3, "rome", 5))
    top = "SELECT id, amount, rank() OVER (ORDER BY amount) AS place, 'nan'::DOUBLE odd, 1::TINYINT tiny FROM source"
    copy = parka.Hop("copy", {"table": "top"}, "copy", record_key="id")
    run(hop("top", top), copy)

    source.upsert(orders((2, "lima", 30), (3, "lima", 5)))
    assert [counts(commit) for commit in run(hop("top", top), copy).values()] == [(0, 1, 0), (0, 1, 0)]
    assert [counts(commit) for commit in run(hop("top", top), copy, rebuild=True).values()] == [(0, 0, 0)] * 2
    fewer = hop("top", f"{top} QUALIFY place > 1")
    assert [counts(commit) for commit in run(fewer, copy, rebuild="top").values()] == [(0, 0, 1), (0, 0, 1)]


@pytest.mark.parametrize("how", ["sql", "function"])
def test_an_incremental_step_leaves_out_equal_rows_and_tells_the_zeros_apart(how):
    def zeros(rows):
        return pa.table({"id": rows["id"], "zero": pc.multiply(pc.cast(rows["amount"], pa.float64()), 0.0)})

    source = new_orders((1, "oslo", 10), (2, "oslo", 20))
    by = (
        {"function": zeros, "row_wise": True}
        if how == "function"
        else {"sql": "SELECT id, amount * 0e0 AS zero FROM source"}
    )
    run(hop("zeros", **by))
    source.upsert(orders((1, "oslo", 11), (2, "oslo", -20)))
    assert counts(run(hop("zeros", **by))["zeros"]) == (0, 1, 0)
    assert repr(read("zeros")) == "[(1, 0.0), (2, -0.0)]"
