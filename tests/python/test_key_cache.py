"""The caches of keys, in a handle's memory and on storage, change no answer and leave nothing behind."""

import random
import re
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import parka
from support import soak_count

OPTION = "parka.key.cache"
CACHE = ".hoodie/.aux/parka-keys"
LARGE = 300_000  # Rows from which the caches are made unasked.


def as_uuid(number):
    return str(uuid.UUID(int=number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128))


def near_uuid(number):
    """Texts that differ from one UUID only in case, in a dash, or by a letter that is no digit."""
    text = as_uuid(number // 5 + 1)
    return [text, text.upper(), text.replace("-", "_", 1), text[:-1] + "g", text + " "][number % 5]


KEYS = {
    "integer": lambda number: (number - 300) * 7,
    "extreme": lambda number: number * 0x9E3779B97F4A7C15 % 2**64 - 2**63,
    "uuid": as_uuid,
    "near-uuid": near_uuid,
    "text": lambda number: f"k{number}" * (1 + number % 3),
}
# Each table starts with the first type, and may widen to the second.
ORDERS = [(pa.int32(), pa.float64()), (pa.int32(), pa.int64()), (pa.string(), pa.string())]


def cache_files(table):
    return sorted(file.name for file in (table / CACHE).glob("*"))


def in_order(rows):
    return sorted(rows.to_pylist(), key=repr)


def counts(commit):
    return commit.num_inserts, commit.num_updates, commit.num_deletes, commit.num_late, commit.num_moved


class Twins:
    """Two tables that get the same operations. One never caches, and the other always does, through several handles."""

    def __init__(self, folder, seed):
        self.rng = random.Random(seed)
        self.plain_path, self.path = folder / "plain", folder / "cached"
        self.create()
        self.plain = parka.HudiTable(self.plain_path)
        self.handles = [parka.HudiTable(self.path), parka.HudiTable(self.path, memory_limit="8MB")]
        self.stored_caches = 0

    def create(self):
        rng = self.rng
        self.key_of = KEYS[rng.choice(list(KEYS))]
        self.orders, self.is_wide, self.columns = rng.choice(ORDERS), False, ["v"]
        self.key = rng.choice([["id"], ["id"], ["id", "half"]])
        layout = {"partition_by": rng.choice([None, "part"]), "table_type": rng.choice(["mor", "mor", "mor", "cow"])}
        options = {"hoodie.parquet.small.file.limit": rng.choice(["0", "1MB"])} | rng.choice(
            [
                {},
                {"hoodie.table.version": "6"},
                {"hoodie.logfile.data.block.format": "avro"},
                {"hoodie.table.partial.update.mode": "IGNORE_DEFAULTS"},
                {"hoodie.bucket.index.num.buckets": "2"},
            ]
        )
        self.clusters = "hoodie.bucket.index.num.buckets" not in options
        rows = self.rows(range(2500), deletes=False)
        self.commits = [[], []]
        for path, mode, commits in zip((self.plain_path, self.path), ("never", "always"), self.commits, strict=True):
            shutil.rmtree(path, ignore_errors=True)
            chosen = options | {OPTION: mode}
            commits.append(parka.write_hudi(path, rows, "append", self.key, "ts", **layout, options=chosen))

    def rows(self, numbers, deletes=True):
        rng = self.rng
        orders = pa.array([rng.randrange(1, 9) for _ in numbers]).cast(self.orders[self.is_wide])
        columns = {"id": [self.key_of(number) for number in numbers], "half": [number % 2 for number in numbers]}
        columns |= {"ts": orders, "part": [f"p{(number + (rng.random() < 0.05)) % 3}" for number in numbers]}
        for name in self.columns:
            columns[name] = pa.array([rng.choice([None, rng.randrange(99)]) for _ in numbers], pa.int64())
        if deletes:
            columns["_hoodie_is_deleted"] = [rng.random() < 0.15 for _ in numbers]
        return pa.table(columns)

    def some_numbers(self):
        return self.rng.sample(range(self.rng.choice([40, 3000])), self.rng.choice([1, 5, 40]))

    def handle(self):
        return self.rng.choice([*self.handles, self.handles[0], None]) or parka.HudiTable(self.path)

    def both(self, action):
        return action(self.plain), action(self.handle())

    def write(self, action):
        made = self.both(action)
        assert counts(made[1]) == counts(made[0])
        for commits, commit in zip(self.commits, made, strict=True):
            commits.extend([commit] if commit.completion_time else [])

    def upsert(self):
        rows = self.rows(self.some_numbers() if self.rng.random() < 0.8 else range(0, 3000, 2))
        self.write(lambda table: table.upsert(rows))

    def delete(self):
        keys = self.rows(self.some_numbers()).select(self.key)
        self.write(lambda table: table.delete_keys(keys))

    def change_schema(self):
        self.is_wide = True
        self.columns.append(f"v{len(self.columns)}")
        self.upsert()

    def serve(self):
        services = [lambda table: table.compact(), lambda table: table.compact(logs=True)]
        self.both(self.rng.choice(services + [lambda table: table.cluster(sort_by="v")] * self.clusters))

    def restore(self):
        kept = self.rng.randrange(len(self.commits[0])) + 1
        for table, commits in zip((self.plain, self.handle()), self.commits, strict=True):
            del commits[kept:]
            table.restore(commits[-1])

    def harm(self):
        files = list((self.path / CACHE).glob("*"))
        for file in files:
            content = bytearray(file.read_bytes())
            if content:
                content[self.rng.randrange(len(content))] ^= 1 << self.rng.randrange(8)
            other = self.rng.choice(files).read_bytes()
            file.write_bytes(self.rng.choice([content, content[: len(content) // 2], other, bytes(len(content))]))
        if self.rng.random() < 0.3:
            shutil.rmtree(self.path / CACHE, ignore_errors=True)

    def check(self):
        keys = self.rows(self.some_numbers()).select(self.key)
        for _ in range(2):
            plain, cached = self.both(lambda table: table.lookup(keys).to_arrow())
            assert in_order(cached) == in_order(plain)
        self.stored_caches += len(cache_files(self.path))

    def step(self):
        steps = {self.upsert: 10, self.delete: 2, self.serve: 2, self.harm: 2}
        steps |= {self.change_schema: 1, self.restore: 1, self.create: 0.5}
        self.rng.choices(list(steps), list(steps.values()))[0]()
        self.check()


@pytest.mark.parametrize("seed", range(soak_count(12, 400)))
def test_a_history_is_the_same_with_the_caches_and_without(tmp_path, seed):
    twins = Twins(tmp_path, seed)
    for _ in range(25):
        twins.step()
    assert in_order(twins.handle().read_snapshot().to_arrow()) == in_order(twins.plain.read_snapshot().to_arrow())
    assert twins.stored_caches
    assert not cache_files(twins.plain_path)


def batch(numbers, ts):
    return pa.table({"id": [as_uuid(number) for number in numbers], "ts": [ts] * len(numbers)})


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loaded")
    parka.write_hudi(folder, batch(range(LARGE), 5), "append", "id", "ts", table_type="mor")
    return folder


@pytest.fixture
def large(loaded, tmp_path):
    return shutil.copytree(loaded, tmp_path / "table")


def explained(table, number):
    """How many stored keys a lookup compared, and how many logs it read."""
    text = table.lookup(as_uuid(number)).explain()
    return int(re.search(r"(\d+) compared", text)[1]), int(re.search(r"log files: (\d+) read", text)[1])


def test_a_small_write_leaves_a_cache_that_spares_a_new_handle_the_key_column(large):
    assert explained(parka.HudiTable(large), 7) == (LARGE, 0)
    assert not cache_files(large), "a query stores nothing"

    commit = parka.write_hudi(large, batch([*range(0, LARGE, LARGE // 50), LARGE + 1], 6), "upsert")
    assert counts(commit) == (1, 50, 0, 0, 0)
    (name,) = cache_files(large)
    assert name.endswith(".parquet.keys")
    assert (large / CACHE / name).stat().st_size < 2.3 * LARGE
    assert 0 < explained(parka.HudiTable(large), 7)[0] < LARGE / 100


def test_a_large_write_stores_nothing_and_its_handle_reads_no_key_again(large):
    table = parka.HudiTable(large)
    for ts, late in [(6, 0), (7, 0), (6, 5000), (8, 0)]:
        assert counts(table.upsert(batch(range(5000), ts))) == (0, 5000 - late, 0, late, 0)
    assert not cache_files(large)
    assert table.lookup(as_uuid(3)).to_arrow()["ts"].to_pylist() == [8]
    assert explained(table, 3) == (0, 1)
    assert explained(table, 6000) == (0, 0)

    parka.write_hudi(large, batch([6000], 9), "upsert")
    assert table.lookup(as_uuid(6000)).to_arrow()["ts"].to_pylist() == [9]


def test_a_handle_that_only_reads_keeps_the_keys_from_its_second_lookup(large):
    table = parka.HudiTable(large)
    assert [explained(table, number)[0] for number in (1, 2, 3)] == [LARGE, LARGE, 0]


@pytest.mark.parametrize("settings", [{"memory_limit": "16MB"}, {"options": {OPTION: "never"}}])
def test_keys_are_not_kept_beyond_the_memory_limit_or_against_the_option(large, settings):
    table = parka.HudiTable(large, **settings)
    assert counts(table.upsert(batch(range(5000), 6))) == (0, 5000, 0, 0, 0)
    assert [explained(table, number)[0] for number in (1, 2, 3)] == [LARGE] * 3


def test_a_write_mends_a_damaged_cache(large):
    parka.write_hudi(large, batch([1], 6), "upsert")
    file = large / CACHE / cache_files(large)[0]
    whole = file.read_bytes()
    file.write_bytes(whole[:16] + bytes(len(whole) - 16))
    assert counts(parka.write_hudi(large, batch([2, 3], 4), "upsert")) == (0, 0, 0, 2, 0)
    assert file.read_bytes() == whole


def test_a_clean_removes_the_caches_of_superseded_files(large):
    parka.write_hudi(large, batch([1], 6), "upsert")
    (old,) = cache_files(large)
    parka.HudiTable(large).compact()
    parka.write_hudi(large, batch([2], 6), "upsert")
    (new,) = set(cache_files(large)) - {old}

    parka.HudiTable(large).clean(dry_run=True)
    assert len(cache_files(large)) == 2
    parka.HudiTable(large).clean()
    assert cache_files(large) == [new]


def test_an_erasure_removes_the_cache_and_other_handles_forget_the_key(large):
    other = parka.HudiTable(large)
    other.upsert(batch([1], 6))
    assert cache_files(large)
    assert len(other.lookup(as_uuid(2)).to_arrow()) == 1

    assert parka.HudiTable(large).erase(f"id = '{as_uuid(2)}'").rows == 1
    assert not cache_files(large)
    assert len(other.lookup(as_uuid(2)).to_arrow()) == 0
    assert counts(other.upsert(batch([2, 3], 6))) == (1, 1, 0, 0, 0)


def test_threads_that_share_a_handle_see_each_commit(large):
    table = parka.HudiTable(large)

    def work(number):
        for ts in range(6, 12):
            table.upsert(batch([number], ts))
            assert table.lookup(as_uuid(number)).to_arrow()["ts"].to_pylist() == [ts]
            if (number, ts) == (0, 8):
                table.compact()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))


def test_many_keys_go_around_the_record_index_and_get_exact_counts(tmp_path):
    noise = random.Random(1)
    rows = pa.table({"id": range(20_000), "ts": [5] * 20_000, "v": [noise.randbytes(1000) for _ in range(20_000)]})
    parka.write_hudi(tmp_path, rows, "append", "id", "ts", None, "mor", options={"hoodie.index.type": "RECORD_INDEX"})
    late = rows.set_column(1, "ts", [[4] * 20_000])
    assert parka.HudiTable(tmp_path).upsert(late.slice(0, 1000)).num_late == 1000
    assert parka.HudiTable(tmp_path).upsert(late.slice(0, 10)).num_late is None
