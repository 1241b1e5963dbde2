"""However many tasks look for a write's keys, each round reads a stored file at most once. Deletes run as tasks too."""

import ctypes
import os
import random
import shutil
import struct
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pytest
from metadata_tables import RECORD_INDEX
from rowsets import FLAG, assert_same_rows
from task_pools import delete_keys, in_process, unowned_files, write
from upkeep import BY_HAND, NO_PACKING, PER_PARTITION, assert_sound

import parka
from parka import tasks

ROWS, CITIES = 6000, ("lima", "oslo", "pune")
IN_OPEN, IN_CLOSE_NOWRITE = 0x20, 0x10
KINDS = {"default": {}, "record index": RECORD_INDEX, "per partition": PER_PARTITION}


class Opens:
    """Counts how often files of the folders are opened. Closes are watched so that no two events are joined."""

    def __init__(self, folders):
        libc = ctypes.CDLL(None)
        self.events = open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0)  # noqa: SIM115
        for folder in folders:
            assert libc.inotify_add_watch(self.events.fileno(), bytes(folder), IN_OPEN | IN_CLOSE_NOWRITE) > 0

    def take(self):
        counts, events = Counter(), self.events.readall() or b""
        while events:
            _, mask, _, size = struct.unpack_from("iIII", events)
            counts[events[16 : 16 + size].rstrip(b"\0").decode()] += bool(mask & IN_OPEN)
            events = events[16 + size :]
        return counts


def rows(keys, ts, shift=0, as_text=False, deleted=lambda key: False):
    keys = list(keys)
    return pa.table(
        {
            "id": [f"key{key}" if as_text else key for key in keys],
            "city": [CITIES[(key + shift) % 3] for key in keys],
            "ts": [ts + key % 3 * (key % 2) for key in keys],
            FLAG: [deleted(key) for key in keys],
        }
    )


def loaded(folder, table_type, options, as_text=False):
    """Each partition has two file groups, and some keys have logged updates, deletes and tombstones."""
    schema = rows([0], 0, as_text=as_text).drop_columns(FLAG).schema
    options = BY_HAND | NO_PACKING | options
    table = parka.HudiTable.create(folder, schema, "id", "ts", "city", table_type, options=options)
    for half in range(2):
        table.append(rows(range(half, ROWS, 2), 10, as_text=as_text).drop_columns(FLAG))
    table.upsert(rows(range(0, ROWS, 5), 12, as_text=as_text, deleted=lambda key: key % 4 == 0))
    table.delete_keys(rows(range(0, ROWS, 7), 0, as_text=as_text).select(["id"]))
    return table


def counts(commit):
    return commit.num_inserts, commit.num_updates, commit.num_deletes, commit.num_moved


CHANGES = {
    "updates and new keys": lambda as_text: rows(range(1000, 2 * ROWS), 11, 0, as_text, lambda key: key % 11 == 0),
    "moves": lambda as_text: rows(range(ROWS), 11, 1, as_text),
    "keys": lambda as_text: rows(range(1000, 2 * ROWS), 0, 0, as_text).select(["id"]),
    "keys with their partitions": lambda as_text: rows(range(ROWS // 2), 0, 0, as_text).select(["id", "city"]),
    "keys with other partitions": lambda as_text: rows(range(ROWS // 2), 0, 1, as_text).select(["id", "city"]),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("kind", KINDS)
def test_many_tasks_give_a_local_writes_result_and_read_each_file_once(tmp_path, kind, change):
    rng = random.Random(f"{kind} {change}")
    table_type, as_text = rng.choice(["cow", "mor", "mor"]), rng.random() < 0.5
    local, given = loaded(tmp_path / "local", table_type, KINDS[kind], as_text), CHANGES[change](as_text)
    once, twice = (shutil.copytree(tmp_path / "local", tmp_path / name) for name in ("once", "twice"))
    stored = {path.name for city in CITIES for path in Path(once, city).iterdir() if "partition" not in path.name}
    opens, rounds = Opens(once / city for city in CITIES), []

    def counting(parts):
        def run(listed):
            opens.take()
            results = in_process(parts).run(listed)
            rounds.append(
                (len(listed), max((count for name, count in opens.take().items() if name in stored), default=0))
            )
            return results

        return tasks.Executor(run, 4, "4KB")

    by_tasks, by_itself = (write, local.upsert) if FLAG in given.column_names else (delete_keys, local.delete_keys)
    wanted = by_itself(given)
    with opens.events:
        commits = [by_tasks(once, given, executor=counting)]
    commits.append(by_tasks(twice, given, executor=lambda parts: in_process(parts, 2, "16KB", rng)))

    # The last round writes. Before it, a file is read for its own partition's keys, for the others', and after a move.
    assert max(num_tasks for num_tasks, _ in rounds) >= 8
    assert [most for _, most in rounds[:-1] if most] in ([1], [1, 1], [1, 1, 1])

    # An older row shows which keys have a tombstone.
    after = local.read_snapshot().to_arrow()
    local.upsert(rows(range(2 * ROWS), 5, 0, as_text))
    for folder, commit in zip((once, twice), commits, strict=True):
        table = parka.HudiTable(folder)
        if wanted.num_late is not None:  # With the record index, a local write may not read the stored rows.
            assert (counts(commit), commit.num_late) == (counts(wanted), wanted.num_late)
        assert_same_rows(table.read_snapshot(), after)
        table.upsert(rows(range(2 * ROWS), 5, 0, as_text))
        assert_same_rows(table.read_snapshot(), local.read_snapshot())
        assert not unowned_files(folder)
    assert_sound(twice)


def test_only_the_stored_keys_that_may_be_wanted_are_shuffled(tmp_path):
    rng = random.Random(1)
    stored = pa.table({"id": [f"{rng.getrandbits(128):032x}" for _ in range(50_000)], "fare": pa.repeat(0, 50_000)})
    parka.write_hudi(tmp_path, stored, record_key="id")
    scratch_bytes = []

    def measuring(parts):
        def run(listed):
            results = in_process(parts).run(listed)
            scratch_bytes.append(sum(path.stat().st_size for path in tmp_path.glob(".hoodie/.temp/*/*.rows")))
            return results

        return tasks.Executor(run, 2, "8KB")

    assert write(tmp_path, stored[:1000], executor=measuring).num_updates == 1000
    assert len(scratch_bytes) == 5
    assert max(scratch_bytes) < stored["id"].nbytes / 5


@pytest.mark.parametrize("kind", KINDS)
def test_a_delete_takes_a_key_that_another_writer_adds_meanwhile(tmp_path, kind):
    table = loaded(tmp_path, "mor", KINDS[kind])
    rivals = [rows([2 * ROWS], 1).drop_columns(FLAG)]

    def racing(parts):
        def run(listed):
            if rivals and listed[0].part is None:
                table.append(rivals.pop())
            return in_process(parts).run(listed)

        return tasks.Executor(run, 2)

    assert delete_keys(tmp_path, pa.table({"id": [1, 2 * ROWS]}), executor=racing).num_deletes == 2
    assert table.lookup([1, 2, 2 * ROWS]).to_arrow()["id"].to_pylist() == [2]


def test_a_delete_needs_a_table_but_no_rows(tmp_path):
    keys = pa.table({"id": [1]})
    with pytest.raises(parka.TableNotFoundError):
        delete_keys(tmp_path, keys)
    parka.HudiTable.create(tmp_path, rows([0], 0).schema, "id", "ts", "city", options=RECORD_INDEX)
    assert delete_keys(tmp_path, keys).num_deletes == 0
    assert tasks.delete_keys(tmp_path, keys.schema, 0, in_process()).num_deletes == 0
