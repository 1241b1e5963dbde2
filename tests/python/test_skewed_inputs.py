"""Hot keys, long keys and a record index stay within the memory limit, and give what plenty of memory gives."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from rowsets import FLAG, assert_same_rows
from test_sizing import peak_bytes
from upkeep import BY_HAND, assert_sound

import parka
from support import soak_count

LIMIT = 32 << 20
PARTIAL = {"hoodie.table.partial.update.mode": "IGNORE_DEFAULTS"}
ONE_INDEX_GROUP = {"hoodie.metadata.record.index.enable": True, "hoodie.metadata.record.index.min.filegroup.count": 1}


def texts(numbers, size):
    return pc.utf8_rpad(pa.array(numbers * 7919 % 1_000_003).cast(pa.string()), size, "k")


class Limited:
    def __init__(self, cli, folder, rows, ordering=None, options=None):
        self.cli, self.folder, self.input = cli, folder / "table", folder / "input.parquet"
        options = BY_HAND | (options or {})
        self.table = parka.HudiTable.create(self.folder, rows.schema, "id", ordering, table_type="mor", options=options)

    def run(self, *command):
        assert peak_bytes(self.cli.path, *command, "--memory-limit", LIMIT, "--threads", 1) <= 1.25 * LIMIT, command

    def write(self, command, rows, *flags):
        pq.write_table(rows, self.input, use_dictionary=False, data_page_size=1 << 16, write_batch_size=8)
        self.run(command, self.folder, *flags, self.input)

    def read(self, command="read", *flags):
        self.run(command, self.folder, *flags, "--format", "parquet", "--output", self.input.with_name("out.parquet"))
        return pq.read_table(self.input.with_name("out.parquet"))


@pytest.mark.parametrize("options", [{}, PARTIAL], ids=["whole", "partial"])
def test_one_hot_key(cli, tmp_path, options):
    count = 1_500_000
    rows = pa.table({"id": np.zeros(count, "int64"), "ts": np.arange(count) % 1000, "n": np.arange(count)})
    limited = Limited(cli, tmp_path, rows, "ts", options)
    limited.write("upsert", rows)
    assert limited.table.read_snapshot().to_arrow() == rows[-1:]


@pytest.mark.parametrize("long", ["id", "ts"])
def test_long_keys_and_ordering_values(cli, tmp_path, long):
    numbers = np.arange(10_000)
    rows = pa.table({"id": numbers, "ts": numbers, "n": numbers} | {long: texts(numbers, 4000)})
    limited, changed = Limited(cli, tmp_path, rows, "ts"), rows.set_column(2, "n", [numbers + 1])
    limited.write("append", rows)
    limited.write("upsert", changed)
    limited.run("compact", limited.folder)
    assert limited.table.read_snapshot().to_arrow().sort_by("n") == changed


def test_short_partial_updates_of_long_rows(cli, tmp_path):
    numbers = np.arange(600)
    rows = pa.table({"id": numbers, "doc": texts(numbers, 100_000), "n": numbers})
    limited = Limited(cli, tmp_path, rows, options=PARTIAL)
    limited.write("append", rows)
    limited.write("upsert", pa.table({"id": numbers, "doc": pa.nulls(600, pa.string()), "n": -numbers}))
    changes = limited.read("changes", "--cdc", "--from", limited.table.timeline()[0].completion_time)
    assert pa.Table.from_struct_array(changes["after"]).sort_by("id") == rows.set_column(2, "n", [-numbers])


def test_a_record_index_of_one_file_group(cli, tmp_path):
    rows = pa.table({"id": texts(np.arange(150_000), 200)})
    limited = Limited(cli, tmp_path, rows, options=ONE_INDEX_GROUP)
    limited.write("append", rows)
    limited.run("index", "build", limited.folder, "record_index")
    limited.write("upsert", rows[:100_000].append_column(FLAG, pa.repeat(True, 100_000)))
    limited.write("upsert", rows[:1000])
    limited.run("archive", limited.folder)
    limited.run("verify", limited.folder)
    assert limited.table.lookup(rows[::100]).to_arrow().num_rows == 510


def skewed_rows(rng, count, is_ordered):
    """Nearly all are of three keys. A null in the key makes it one that Hudi could take for another."""
    keys = np.where(rng.random(count) < 0.97, rng.integers(0, 3, count), rng.integers(0, 300, count))
    deleted = rng.random(count) < rng.choice([0, 0.0002, 0.3])
    columns = {
        "id": keys,
        "kind": pa.array(np.full(count, "a"), mask=keys == 1),
        "ts": pa.array(
            rng.integers(0, 50, count) + np.arange(count) // rng.choice([500, count]),
            mask=deleted & (rng.random(count) < rng.choice([0, 0.001, 0.5])) if is_ordered else None,
        ),
        "city": np.where(rng.random(count) < rng.choice([0, 0.5]), "lima", "oslo"),
    }
    for name, odds in (("often", 0.5), ("seldom", 0.0003)):
        columns[name] = pa.array(rng.integers(0, 1 << 30, count), mask=rng.random(count) > odds)
    return pa.table(columns | {FLAG: deleted})


@pytest.mark.parametrize("seed", range(soak_count(8, 200)))
def test_hot_keys_give_the_same_rows_and_counts_in_little_memory(tmp_path, seed):
    rng = np.random.default_rng(seed)
    is_ordered, key = seed % 3 != 0, ["id", "kind"] if seed % 4 == 3 else "id"
    batches = [skewed_rows(rng, count, is_ordered) for count in (2000, 40_000, 40_000, 300)]
    layout = key, "ts" if is_ordered else None, "city", str(rng.choice(["cow", "mor"]))
    results = []
    for name, limit in (("little", "1MB"), ("plenty", "1GB")):
        schema = batches[0].drop_columns(FLAG).schema
        parka.HudiTable.create(tmp_path / name, schema, *layout, options=PARTIAL if seed % 2 else None)
        table = parka.HudiTable(tmp_path / name, memory_limit=limit, threads=1)
        commits = [(table.upsert(batch), table.read_snapshot().to_arrow().sort_by("id")) for batch in batches]
        results.append([(c.num_inserts, c.num_updates, c.num_deletes, c.num_late, rows) for c, rows in commits])
    assert results[0] == results[1]


@pytest.mark.parametrize(("table_type", "version"), [("cow", 9), ("mor", 9), ("mor", 6)])
def test_an_index_that_is_kept_in_little_memory_has_every_key(tmp_path, table_type, version):
    rows = pa.table({"id": texts(np.arange(30_000), 20), "n": np.arange(30_000)})
    options = BY_HAND | ONE_INDEX_GROUP | {"hoodie.write.table.version": version}
    parka.HudiTable.create(tmp_path, rows.schema, "id", table_type=table_type, options=options)
    table = parka.HudiTable(tmp_path, memory_limit="2MB", threads=1)
    table.append(rows[:20_000])
    table.delete_keys(rows[:15_000].select(["id"]))
    table.upsert(rows[5000:])
    assert len(list(tmp_path.glob(".hoodie/metadata/record_index/.*.log.*"))) > 6
    for _ in range(2):
        assert_same_rows(table.lookup(rows.select(["id"])), rows[5000:])
        assert_sound(tmp_path)
        table.archive()
