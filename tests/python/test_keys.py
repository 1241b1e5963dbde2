"""A key means one row: in the whole table by default, and also where Hudi formats different values alike."""

import json
import random
from collections import defaultdict

import pyarrow as pa
import pytest
import task_pools
from rowsets import FLAG
from upkeep import PER_PARTITION

import parka
from support import soak_count

SCHEMA = pa.schema({"id": pa.int64(), "ts": pa.int64(), "city": pa.string(), "note": pa.string()})
PARTIAL = {"hoodie.table.partial.update.mode": "IGNORE_DEFAULTS"}
DEFAULT = "__HIVE_DEFAULT_PARTITION__"


def arrow(schema, *rows):
    """A row may have one more value, which says whether it deletes."""
    if any(len(row) > len(schema) for row in rows):
        schema = schema.append(pa.field(FLAG, pa.bool_()))
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=False)) for row in rows], schema)


def trips(*rows):
    return arrow(SCHEMA, *rows)


def stored(source):
    scan = source.read_snapshot() if isinstance(source, parka.HudiTable) else source
    return sorted((tuple(row.values()) for row in scan.to_arrow().to_pylist()), key=repr)


def create(folder, table_type="cow", options=None, key="id"):
    parka.HudiTable.create(folder, SCHEMA, key, "ts", "city", table_type, options=options)
    return parka.HudiTable(folder)


@pytest.fixture(params=["cow", "mor"])
def table_type(request):
    return request.param


@pytest.mark.parametrize("version", [6, 8, 9])
def test_an_upsert_moves_a_row_and_the_commit_says_so(tmp_path, table_type, version):
    table = create(tmp_path, table_type, {"hoodie.table.version": version})
    table.append(trips((1, 5, "oslo", "a"), (2, 5, "oslo", "b"), (3, 5, "lima", "c")))
    commit = table.upsert(trips((1, 6, "lima", "A"), (2, 4, "lima", "late"), (3, 6, "lima", "C"), (4, 1, "pune", "d")))
    assert stored(table) == [(1, 6, "lima", "A"), (2, 5, "oslo", "b"), (3, 6, "lima", "C"), (4, 1, "pune", "d")]
    assert (commit.num_moved, commit.num_late, commit.num_updates) == (1, 1, 1)
    assert [instant.num_moved for instant in table.timeline()] == [0, 1]
    assert not table.verify()


def test_the_command_reports_moves(cli, tmp_path):
    layout = ["--key", "id", "--partition-by", "city", "--format", "csv"]
    assert "moved" not in cli("upsert", tmp_path, "-", *layout, stdin="id,city\n1,oslo\n").stderr
    assert "1 moved to another partition" in cli("upsert", tmp_path, "-", *layout, stdin="id,city\n1,lima\n").stderr
    assert (
        json.loads(cli("upsert", tmp_path, "-", *layout, "--json", stdin="id,city\n1,pune\n").stdout)["num_moved"] == 1
    )


@pytest.mark.parametrize("layout", [{"options": PER_PARTITION}, {"key": ["id", "city"]}])
def test_a_key_for_each_partition(tmp_path, layout):
    table = create(tmp_path, **layout)
    table.upsert(trips((1, 5, "oslo", "a")))
    assert table.upsert(trips((1, 6, "lima", "b"))).num_moved == 0
    assert stored(table) == [(1, 5, "oslo", "a"), (1, 6, "lima", "b")]


def test_rows_that_stay_open_no_other_partition(tmp_path, table_type):
    table = create(tmp_path, table_type)
    table.append(trips((1, 5, "oslo", "a"), (2, 5, "oslo", "b"), (3, 5, "lima", "c")))
    (other,) = tmp_path.glob("lima/*.parquet")
    other.write_bytes(bytes(other.stat().st_size))
    assert table.upsert(trips((1, 6, "oslo", "A"))).num_updates == 1
    assert table.delete_keys(pa.table({"id": [2], "city": ["oslo"]})).num_deletes == 1
    with pytest.raises(parka.CorruptTableError, match="lima"):
        table.upsert(trips((4, 6, "oslo", "new")))


def test_a_move_under_a_partial_update_mode(tmp_path, table_type):
    table = create(tmp_path, table_type, PARTIAL)
    table.upsert(trips((1, 5, "oslo", "a"), (2, 5, "oslo", "b"), (3, 5, "oslo", None)))
    commit = table.upsert(trips((1, 6, "lima", None), (2, 6, None, "B"), (3, 4, "lima", "fills")))
    assert stored(table) == [(1, 6, "lima", "a"), (2, 6, "oslo", "B"), (3, 5, "oslo", "fills")]
    assert commit.num_moved == 1
    table.upsert(trips((1, 7, "oslo", None)))
    assert stored(table.lookup(1)) == [(1, 7, "oslo", "a")]


def test_sql_moves_a_row_by_the_upsert(tmp_path):
    table = create(tmp_path)
    table.append(trips((1, 5, "oslo", "a"), (2, 5, "oslo", "b")))
    commit = parka.sql("UPDATE t SET city = 'lima', ts = 7 - id * 2", tables={"t": table}).commit
    assert (commit.num_moved, commit.num_late) == (1, 1)
    assert stored(table) == [(1, 5, "lima", "a"), (2, 5, "oslo", "b")]


@pytest.mark.parametrize("is_sorted", [True, False])
@pytest.mark.parametrize("twin_city", ["0", "1"])
def test_a_streamed_load_refuses_a_key_in_two_partitions(tmp_path, is_sorted, twin_city):
    keys = list(range(30_000))
    if not is_sorted:
        random.Random(1).shuffle(keys)
    rows = trips(*((key, 1, str(key % 2), "x" * 40) for key in keys))
    create(tmp_path)
    table = parka.HudiTable(tmp_path, memory_limit="4MB")
    with pytest.raises(parka.BadInputError, match="the key 8 is repeated"):
        table.append(pa.concat_tables([rows, trips((8, 1, twin_city, "twin"))]))
    table.append(trips((7, 1, "elsewhere", "")))
    with pytest.raises(parka.BadInputError, match="the key 7 is already in the table"):
        table.append(rows)
    table.delete_keys([7])
    assert table.append(rows).num_inserts == len(keys)


@pytest.mark.parametrize("seed", range(soak_count(4, 40)))
def test_of_equal_rows_in_several_partitions_the_last_wins(tmp_path, seed):
    rng, wanted = random.Random(seed), {}
    create(tmp_path, ["cow", "mor"][seed % 2])
    table = parka.HudiTable(tmp_path, memory_limit=rng.choice(["64KB", None]))
    for _ in range(3):
        rows = [(rng.randrange(900), 1, f"c{rng.randrange(5)}", "." * rng.randrange(200)) for _ in range(2000)]
        wanted |= {row[0]: row for row in rows}
        if seed % 4 < 2:
            table.upsert(pa.RecordBatchReader.from_batches(SCHEMA, trips(*rows).to_batches(300)))
        else:
            task_pools.write(tmp_path, trips(*rows))
        assert stored(table) == sorted(wanted.values(), key=repr)


# ---- Values that Hudi formats alike ----

PAIR = pa.schema({"a": pa.string(), "b": pa.string(), "id": pa.int64(), "n": pa.int64()})
KEY_ALIASES = [(("x,b:y", "z"), ("x", "y,b:z")), ((None, "z"), ("__null__", "z")), (("x", ""), ("x", "__empty__"))]
PATH_ALIASES = [
    ((None, "z"), ("", "z"), False),
    (("x", DEFAULT), ("x", None), True),
    (("x/y", "z"), ("x", "y/z"), False),
    (("x/b=y", "z"), ("x", "y/b=z"), True),
]


def pairs(*rows):
    return arrow(PAIR, *rows)


def keyed_by_pair(folder, table_type, options=None):
    return parka.HudiTable.create(folder, PAIR, ["a", "b"], table_type=table_type, options=options)


def partitioned_by_pair(folder, table_type, hive_style, options=PER_PARTITION):
    options = options | {"hoodie.datasource.write.hive_style_partitioning": hive_style}
    options["hoodie.datasource.write.partitionpath.urlencode"] = "false"
    return parka.HudiTable.create(folder, PAIR, "id", None, ["a", "b"], table_type, options=options)


def check_kept_apart(table, one, other):
    """Each is a row's values but for `n`."""
    with pytest.raises(parka.BadInputError, match="could not tell them apart"):
        table.upsert(pairs((*one, 1), (*other, 2)))
    table.upsert(pairs((*one, 1), (*one, 2)))
    for write in (table.upsert, lambda rows: task_pools.write(table.describe()["uri"], rows)):
        with pytest.raises(parka.BadInputError, match="could not tell them apart"):
            write(pairs((*other, 3)))
    with pytest.raises(parka.BadInputError):
        table.append(pairs((*other, 3)))

    assert table.delete_keys(pairs((*other, 0))).num_deletes == 0
    assert table.upsert(pairs((*other, 0, True), (*one, 4, False))).num_deletes == 0
    assert stored(table) == [(*one, 4)]
    table.upsert(pairs((*one, 0, True), (*other, 5, False)))
    assert stored(table) == [(*other, 5)]
    assert table.delete_keys(pairs((*other, 0))).num_deletes == 1


@pytest.mark.parametrize(("one", "other"), KEY_ALIASES + [pair[::-1] for pair in KEY_ALIASES])
def test_keys_that_are_formatted_alike_stay_apart(tmp_path, table_type, one, other):
    check_kept_apart(keyed_by_pair(tmp_path, table_type), (*one, 1), (*other, 1))


@pytest.mark.parametrize("options", [{"hoodie.index.type": "RECORD_INDEX"}, {"hoodie.index.type": "BUCKET"}, PARTIAL])
def test_such_keys_stay_apart_under_each_index_and_merge_mode(tmp_path, options):
    check_kept_apart(keyed_by_pair(tmp_path, "mor", options), ("x,b:y", "z", 1), ("x", "y,b:z", 1))


def test_such_a_key_does_not_move_its_alias(tmp_path):
    table = parka.HudiTable.create(tmp_path, PAIR, ["a", "b"], partition_by="id")
    check_kept_apart(table, ("x,b:y", "z", 1), ("x", "y,b:z", 2))


@pytest.mark.parametrize(("one", "other"), KEY_ALIASES)
def test_a_lookup_does_not_find_an_alias(tmp_path, one, other):
    table = keyed_by_pair(tmp_path, "cow")
    table.upsert(pairs((*one, 1, 1), ("p", "q", 2, 2)))
    assert stored(table.lookup(pairs((*other, 0, 0), ("p", "q", 0, 0)), columns="n")) == [(2,)]
    assert stored(table.lookup(pairs((*one, 0, 0)), columns="n")) == [(1,)]


@pytest.mark.parametrize(("one", "other", "hive_style"), PATH_ALIASES)
def test_partition_values_that_share_a_folder_stay_apart(tmp_path, table_type, one, other, hive_style):
    check_kept_apart(partitioned_by_pair(tmp_path, table_type, hive_style), (*one, 1), (*other, 1))


@pytest.mark.parametrize(("one", "other", "hive_style"), PATH_ALIASES)
def test_an_overwrite_spares_other_values_in_its_folder(tmp_path, one, other, hive_style):
    table = partitioned_by_pair(tmp_path, "cow", hive_style, {})
    table.upsert(pairs((*one, 1, 1)))
    with pytest.raises(parka.BadInputError, match="also holds rows with other partition values"):
        table.overwrite(pairs((*other, 2, 2)), only_partitions=True)
    with pytest.raises(parka.BadInputError, match="also holds rows with other partition values"):
        task_pools.write(tmp_path, pairs((*other, 2, 2)), "overwrite_partitions")
    table.overwrite(pairs((*one, 3, 3), (*other, 4, 4)), only_partitions=True)
    assert sorted(row[2] for row in stored(table)) == [3, 4]


def test_sql_spares_other_values_in_a_folder(tmp_path):
    table = create(tmp_path)
    table.upsert(trips((1, 1, "", "a"), (2, 1, None, "b")))
    for statement in (
        "ALTER TABLE t DROP PARTITION (city = '')",
        "INSERT OVERWRITE t PARTITION (city = '') SELECT 3, 1, ''",
    ):
        with pytest.raises(parka.BadInputError, match="also holds rows with other partition values"):
            parka.sql(statement, tables={"t": table})
    assert len(stored(table)) == 2


@pytest.mark.parametrize("seed", range(soak_count(2, 20)))
def test_odd_keys_are_all_kept_or_the_write_is_refused(tmp_path, seed):
    rng, table, wanted = random.Random(seed), keyed_by_pair(tmp_path, ["cow", "mor"][seed % 2]), {}
    words = [None, "", "__null__", "__empty__", "x", ",b:", "x,b:", ",b:x", "12:30", "a,b", "http://h/?q=1,2"]

    def formatted(key):
        return "a:{},b:{}".format(*("__null__" if part is None else part or "__empty__" for part in key))

    for step in range(60):
        keys = [key for key in ((rng.choice(words), rng.choice(words)) for _ in range(3)) if any(key)]
        by_text = defaultdict(set)
        for key in [*wanted, *keys]:
            by_text[formatted(key)].add(key)
        rows = pairs(*((*key, 0, step) for key in keys))
        if any(len(same) > 1 for same in by_text.values()):
            with pytest.raises(parka.BadInputError, match="could not tell them apart"):
                table.upsert(rows)
        else:
            table.upsert(rows)
            wanted |= dict.fromkeys(keys, step)
    assert stored(table) == sorted(((*key, 0, step) for key, step in wanted.items()), key=repr)


def test_zeros_and_close_times_are_different_keys(tmp_path):
    zeros = pa.table({"k": [0.0, -0.0], "p": [-0.0, 0.0]})
    parka.write_hudi(tmp_path / "zeros", zeros, "upsert", "k", partition_by="p")
    assert parka.HudiTable(tmp_path / "zeros").upsert(zeros).num_updates == 2
    assert len(list(tmp_path.glob("zeros/*0.0"))) == 2

    times = parka.HudiTable.create(tmp_path / "times", pa.schema({"k": pa.timestamp("us")}), "k")
    assert times.upsert(pa.table({"k": pa.array([1000, 2000], pa.timestamp("ns"))})).num_inserts == 2
    with pytest.raises(parka.BadInputError, match="digits below a microsecond"):
        times.upsert(pa.table({"k": pa.array([1001], pa.timestamp("ns"))}))
