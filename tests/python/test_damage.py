"""A file that is flipped, cut or deleted leads to the right rows, or to an error that names it."""

import os
import random
import shutil
import struct
from functools import partial

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from damaged_tables import KEYS, copy_on_write, cut, delete, files_by_kind, flip, merge_on_read, put, rides, version_6
from upkeep import BY_HAND, SHORT_TIMELINE, make_table

import parka
from support import add_properties, soak_count

LOOKED_UP = [1, 6, 31, 33, 100, 200, 300, 500, 600, 2000, KEYS + 1, KEYS + 2, KEYS + 3, KEYS + 5]
MORE_ROWS = rides([3, 100, 1500, KEYS + 1, KEYS + 2, KEYS + 5, KEYS + 9], 9)


def in_order(scan):
    rows = scan.to_arrow().flatten()
    return rows.sort_by([(name, "ascending") for name in rows.column_names])


def queries(since):
    return {
        "snapshot": lambda table: table.read_snapshot(),
        "filtered": lambda table: table.read_snapshot(filter="ts > 0 OR id = 1234"),
        "optimized": lambda table: table.read_optimized(),
        "time travel": lambda table: table.read_snapshot(since),
        "incremental": lambda table: table.read_incremental(since, deletes=True),
        "cdc": lambda table: table.read_cdc(since),
        "lookup": lambda table: table.lookup(LOOKED_UP),
    }


def write_and_read(table):
    table.upsert(MORE_ROWS)
    return table.read_snapshot()


def linked_copy(folder):
    """No writer changes a file in place, so the two can share theirs."""
    copy = folder.with_name("copy")
    shutil.rmtree(copy, ignore_errors=True)
    return shutil.copytree(folder, copy, copy_function=os.link)


def outcome(folder, ask):
    try:
        return ask(parka.HudiTable(folder, {"hoodie.write.lock.wait_time_ms": 0}, threads=1))
    except parka.ParkaError as error:
        return str(error)


def rows_or_error(folder, query):
    return outcome(folder, lambda table: in_order(query(table)))


def faults_of(folder, damaged, asked, right):
    answers = {name: rows_or_error(folder, query) for name, query in asked.items()}
    findings = str(outcome(folder, lambda table: table.verify()))
    if isinstance(answers["snapshot"], str) and damaged.name not in findings:
        yield f"verify gives {findings}"
    answers["write"] = rows_or_error(folder, write_and_read)
    for name, answer in answers.items():
        is_resumed = damaged.suffix == ".restore" and "a restore is pending" in str(answer)
        if isinstance(answer, str) and damaged.name not in answer and not is_resumed:
            yield f"{name} fails with: {answer}"
        if isinstance(answer, pa.Table) and answer != right[name]:
            yield f"{name} gives wrong rows"


@pytest.mark.filterwarnings("ignore::parka.ServiceWarning")
@pytest.mark.parametrize("make", [copy_on_write, merge_on_read, version_6])
def test_damage_to_any_kind_of_file(tmp_path, make):
    folder, chance, faults = tmp_path / "table", random.Random(11), []
    table, since = make(folder)
    asked, newest = queries(since), table.latest_commit().requested_time
    right = {name: in_order(query(table)) for name, query in asked.items()}
    right["write"] = in_order(write_and_read(parka.HudiTable(linked_copy(folder))))
    for paths in files_by_kind(folder).values():
        for damage in [flip, flip, cut, delete] * soak_count(1, 25):
            path = chance.choice(paths)
            content = (folder / path).read_bytes()
            is_newest_commit = path.name.startswith(newest) and path.name.endswith("commit")
            if not content or (damage is delete and is_newest_commit and "metadata" not in path.parts):
                continue
            content, what = damage(content, chance)
            copy = linked_copy(folder)
            put(copy / path, content)
            faults += [f"{path}, {what}: {fault}" for fault in faults_of(copy, path, asked, right)]
    assert not faults, "\n".join(faults)


def test_the_tables_have_every_kind_of_file(tmp_path):
    for make in (copy_on_write, merge_on_read):
        make(tmp_path / make.__name__)
    names = " ".join(f"{kind} " for kind in files_by_kind(tmp_path))
    actions = ["commit", "deltacommit", "replacecommit", "clean", "rollback", "restore", "savepoint"]
    plans = ["compaction", "logcompaction", "clustering", "replacecommit", "clean", "rollback", "restore"]
    wanted = [f"*.{action} " for action in actions] + [f"*.{action}.requested" for action in plans]
    wanted += [".cdc", ".hfile", "history/*.parquet", "manifest_", "_version_", "parka-view", "parka.holds"]
    assert [name for name in wanted if name not in names] == []


def parquet_structs(content):
    """Where all but the bodies of the pages are: the start of each chunk, and what follows the last."""
    group = pq.read_metadata(pa.BufferReader(content)).row_group(0)
    chunks = [group.column(number) for number in range(group.num_columns)]
    starts = [chunk.dictionary_page_offset or chunk.data_page_offset for chunk in chunks]
    headers = {at for chunk in chunks for at in range(chunk.data_page_offset, chunk.data_page_offset + 30)}
    return sorted(headers | {*range(starts[-1] + chunks[-1].total_compressed_size, len(content))})


def every_byte(content):
    return range(len(content))


@pytest.mark.parametrize(
    ("table_type", "options", "pattern", "places"),
    [
        ("cow", {}, "oslo/*.parquet", parquet_structs),
        ("mor", {}, "oslo/.*.log.*", every_byte),
        ("mor", {"hoodie.logfile.data.block.format": "avro"}, "oslo/.*.log.*", every_byte),
        ("cow", {}, ".hoodie/timeline/*.commit", every_byte),
        ("cow", {"hoodie.table.version": 6}, ".hoodie/*.commit", every_byte),
        ("cow", {}, ".hoodie/hoodie.properties", every_byte),
    ],
)
def test_the_smallest_flip_anywhere_in_what_describes_the_rows(tmp_path, table_type, options, pattern, places):
    """The lowest bits leave most numbers and texts valid."""
    options = BY_HAND | options | {"hoodie.parquet.page.size": "1KB"}
    parka.write_hudi(
        tmp_path,
        rides(range(20, 620), 0),
        "append",
        record_key="id",
        partition_by="city",
        table_type=table_type,
        options=options,
    )
    table = parka.HudiTable(tmp_path)
    changes = rides([20, 21, 22], 1)
    table.upsert(changes.append_column("_hoodie_is_deleted", [[False, False, True]]))
    path = max(tmp_path.glob(pattern))
    content, chance, noticed = path.read_bytes(), random.Random(5), 0
    ask = partial(rows_or_error, tmp_path, lambda table: table.read_snapshot(filter="id IN (20, 22, 148, 619)"))
    right, spots = ask(), list(places(content))
    spots = chance.sample(spots, min(len(spots), soak_count(250, len(spots))))
    with path.open("r+b", buffering=0) as file:
        for at in spots:
            os.pwrite(file.fileno(), bytes([content[at] ^ chance.choice([1, 2])]), at)
            answer = ask()
            os.pwrite(file.fileno(), content[at : at + 1], at)
            noticed += isinstance(answer, str)
            assert path.name in answer if isinstance(answer, str) else answer == right, at
    assert noticed > len(spots) / 2


def test_a_damaged_filter_in_the_footer_hides_no_key(tmp_path):
    parka.write_hudi(tmp_path, rides(range(20, 40_000), 0), "append", record_key="id")
    (path,) = tmp_path.glob("*.parquet")
    text = pq.read_metadata(path).metadata[b"org.apache.hudi.bloomfilter"]
    path.write_bytes(path.read_bytes().replace(text[100:], b"A" * len(text[100:])))
    table = parka.HudiTable(tmp_path)
    for use in (lambda: table.lookup([777]).to_arrow(), lambda: table.upsert(rides([777], 1))):
        with pytest.raises(parka.CorruptTableError, match=f"{path.name}.*footer does not match its checksum"):
            use()


@pytest.mark.parametrize("key", [20, 5000], ids=["patched", "copied"])
def test_a_rewrite_does_not_pass_a_damaged_page_on(tmp_path, key):
    options = {"hoodie.parquet.page.size": "1KB", "hoodie.parquet.compression.codec": "none"}
    rows = rides(range(20, 5001), 0)
    rows = rows.append_column("fare", [[number + 0.25 for number in range(len(rows))]])
    parka.write_hudi(tmp_path, rows, "append", record_key="id", options=options)
    (path,) = tmp_path.glob("*.parquet")
    path.write_bytes(path.read_bytes().replace(struct.pack("d", 3.25), struct.pack("d", 3.75), 1))
    with pytest.raises(parka.CorruptTableError, match=f"{path.name}.*'fare'.*page does not match its checksum"):
        parka.HudiTable(tmp_path).upsert(rides([key], 1).append_column("fare", [[-1.0]]))


def test_other_readers_accept_the_checksums_of_fresh_copied_and_patched_pages(tmp_path):
    table = parka.HudiTable.create(tmp_path, rides([1], 0).schema, "id", options={"hoodie.parquet.page.size": "1KB"})
    table.append(rides(range(KEYS), 0))
    table.upsert(rides([7, 2000, KEYS], 1))
    path, wanted = max(tmp_path.glob("*.parquet")), table.read_snapshot(meta=True).to_arrow().sort_by("id")
    assert pq.read_table(path, page_checksum_verification=True).sort_by("id").to_pylist() == wanted.to_pylist()
    assert pl.read_parquet(path).sort("id").to_dicts() == wanted.to_pylist()
    assert duckdb.sql(f"FROM '{path}' ORDER BY id").fetchall() == [tuple(row.values()) for row in wanted.to_pylist()]

    content = bytearray(path.read_bytes())
    chunk = pq.read_metadata(path).row_group(0).column(5)
    content[chunk.data_page_offset + chunk.total_compressed_size - 1] ^= 1
    with pytest.raises(OSError, match="CRC checksum verification failed"):
        pq.read_table(pa.BufferReader(content), page_checksum_verification=True)


def test_properties_may_be_edited_once_their_checksum_is_taken_away(tmp_path):
    make_table(tmp_path)
    with (tmp_path / ".hoodie/hoodie.properties").open("a") as file:
        file.write("owner=me\n")
    with pytest.raises(parka.CorruptTableError, match="if it was edited on purpose, delete its first line"):
        parka.HudiTable(tmp_path)
    add_properties(tmp_path)
    assert parka.HudiTable(tmp_path).read_snapshot().to_arrow().num_rows == 10


def test_the_loss_of_the_newest_commit_looks_like_a_write_that_died(tmp_path):
    table = make_table(tmp_path, updates=1)
    max(tmp_path.glob(".hoodie/timeline/*.deltacommit")).unlink()
    assert set(table.read_snapshot().to_arrow()["fare"].to_pylist()) == {0}
    assert [instant.state for instant in table.timeline()] == ["completed", "inflight"]


def test_an_index_is_not_built_over_the_loss_of_an_archived_commits_files(tmp_path):
    table = parka.HudiTable.create(tmp_path, rides([1], 0).schema, "id", None, "city", options=BY_HAND | SHORT_TIMELINE)
    for ts in range(8):
        table.upsert(rides([20] if ts else [1, 20], ts))
    assert table.archive()
    (tmp_path / "lima/.hoodie_partition_metadata").unlink()
    table.build_index("record_index")
    assert table.read_snapshot().to_arrow().num_rows == table.lookup([1, 20]).to_arrow().num_rows == 2
    (path,) = tmp_path.glob("lima/*.parquet")
    path.unlink()
    with pytest.raises(parka.CorruptTableError, match=f"{path.name}.* is missing"):
        table.build_index()


def test_a_damaged_record_of_ingested_files_never_takes_a_file_twice(tmp_path):
    landing, folder, chance = tmp_path / "landing", tmp_path / "table", random.Random(3)
    landing.mkdir()
    for number in range(2):
        (landing / f"{number}.jsonl").write_text(f'{{"id": {number}}}\n')
        os.utime(landing / f"{number}.jsonl", (1e9, 1e9))
        parka.ingest(folder, folder=landing, once=True)
    drafts = sorted(folder.rglob("*.files"))
    assert len(drafts) == 2
    for damage in [flip] * 8 + [cut, cut, delete]:
        path = chance.choice(drafts)
        content = path.read_bytes()
        put(path, damage(content, chance)[0])
        with pytest.raises(parka.CorruptTableError, match=path.parent.name if damage is delete else path.name):
            parka.ingest(folder, folder=landing, once=True)
        put(path, content)
    assert parka.ingest(folder, folder=landing, once=True).num_records == 0
