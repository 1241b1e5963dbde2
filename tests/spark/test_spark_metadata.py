"""Spark goes by the metadata table that parka wrote, recovers it, and shares it while both write."""

import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import manual
import pyarrow as pa
import pytest

import parka
from support import soak_count
from turns import KEYS, RECORD_INDEX, SCHEMA, Turns, arrow, trip

STATISTICS = {"hoodie.metadata.index.column.stats.enable": "true"}
ASKS_OFTEN = manual.settings(manual.examples("docs/spark.md", "properties")[0])

pytestmark = pytest.mark.usefixtures("set_zone")


@pytest.fixture
def made_by_parka(spark, tmp_path_factory):
    def make(storage, record_index=False, options=None):
        turns = Turns(spark, tmp_path_factory.mktemp("shared"), storage, 0, record_index, options)
        indexes = STATISTICS | {
            name: RECORD_INDEX[name] for name in RECORD_INDEX if record_index and "metadata" in name
        }
        parka.HudiTable.create(turns.path, SCHEMA, "id", "ts", "city", storage, options=indexes)
        turns.parka.append(arrow(turns.put([trip(number, 0) for number in range(KEYS // 2)])))
        return turns

    return make


def test_spark_skips_files_by_the_statistics_of_every_type(spark, tmp_path):
    """The first file holds garbage, so a query passes only if it is skipped, and an unlisted copy would show."""
    low = {
        "flag": False,
        "small": 1,
        "large": 1,
        "single": 1.0,
        "real": 1.0,
        "money": Decimal("-1.50"),
        "huge": Decimal(1),
        "text": "a",
        "raw": b"\x01",
        "day": date(1960, 1, 1),
        "moment": datetime(1960, 1, 1, tzinfo=UTC),
        "wall": datetime(1960, 1, 1),
    }
    high = [True, 2, 2**40, 2.0, float("nan"), Decimal("2.25"), Decimal(10**30), "é" * 200, b"\x02", date(2030, 1, 1)]
    high += [datetime(2030, 1, 1, tzinfo=UTC), datetime(2030, 1, 1)]
    types = {"small": pa.int32(), "single": pa.float32(), "money": pa.decimal128(9, 2), "huge": pa.decimal128(38, 0)}
    schema = pa.schema({"id": pa.int64()} | {name: types.get(name, pa.scalar(low[name]).type) for name in low})
    table = parka.HudiTable.create(tmp_path, schema, "id", options=STATISTICS | {"hoodie.parquet.small.file.limit": 0})
    table.append(pa.Table.from_pylist([{"id": 1} | low], schema))
    (first,) = tmp_path.glob("*.parquet")
    table.append(pa.Table.from_pylist([{"id": 2} | dict(zip(low, high, strict=True)), {"id": 3}], schema))
    (second,) = set(tmp_path.glob("*.parquet")) - {first}
    shutil.copy(second, tmp_path / "planted-0_0-0-0_20200101000000000.parquet")
    first.write_bytes(bytes(first.stat().st_size))
    conditions = ["flag > false", "small > 1", "large > 1", "single > 1", "real > 1", "money > 0", "huge > 1"]
    # Spark cannot use the bounds of a binary column.
    conditions += ["text > 'b'", "day > '2000-01-01'", "moment > '2000-01-01'", "wall > '2000-01-01'"]
    assert spark.read(tmp_path, where=" OR ".join(conditions))["id"].to_pylist() == [2]
    assert spark.read(tmp_path, where=" AND ".join(conditions))["id"].to_pylist() == [2]
    assert spark.read(tmp_path, where="small IS NULL")["id"].to_pylist() == [3]


def test_each_engine_compacts_the_record_index_of_the_other(made_by_parka):
    """Spark sorts these keys by UTF-16 and parka by bytes."""
    at_once = {"hoodie.metadata.compact.max.delta.commits": "1"}
    turns = made_by_parka("cow", record_index=True, options=at_once)
    odd = [trip(0, 1) | {"id": f"{start}{n}"} for start in ("\uff5e", "😀", "é") for n in range(6)]
    turns.check()  # Hudi 1.2.0 throws if a JVM's first act is to compact a metadata table.
    turns.write(turns.put(odd[::2]), "upsert")
    assert [step.service for step in turns.parka.archive()] == ["compact_metadata"]
    turns.parka.upsert(arrow(turns.put(odd[1::2])))
    assert turns.parka.lookup([row["id"] for row in odd]).to_arrow().num_rows == len(odd)
    # Spark's own lookup throws if one batch has keys of both kinds, and misses some in a file that Spark has sorted.
    later = {"hoodie.metadata.compact.max.delta.commits": "100"}
    turns.write(turns.put([row | {"ts": 2} for row in odd[6:]]), "upsert", later)
    turns.write(turns.put([trip(1, 3)]), "upsert")
    assert turns.parka.lookup([row["id"] for row in odd]).to_arrow().num_rows == len(odd)
    turns.check()


def test_spark_reads_a_record_index_that_was_written_in_little_memory(made_by_parka):
    """One commit then gives a file group of the index several logs."""
    turns = made_by_parka("cow", record_index=True, options={"hoodie.metadata.compact.max.delta.commits": "1"})
    small = parka.HudiTable(turns.path, memory_limit="16KB", threads=1)
    small.append(arrow(turns.put([trip(number, 1) for number in range(KEYS, 2000)])))
    small.delete_keys([turns.rows.pop(trip(number, 1)["id"])["id"] for number in range(KEYS, 2000, 5)])
    second_logs = list(turns.path.glob(".hoodie/metadata/record_index/.*.log.2_*"))
    assert len(second_logs) == 2 * 3
    turns.check()

    # Spark would add a key again that it did not find, and would lose one that it found though it is deleted.
    turns.write(turns.put([trip(number, 2) for number in range(KEYS, 2000, 2)]), "upsert")
    turns.check()


def unpublish(timeline, instant):
    (completed,) = timeline.glob(f"{instant}_*")
    completed.unlink()


def test_spark_recovers_from_parka_dying_around_the_metadata_table(made_by_parka):
    turns = made_by_parka("mor", record_index=True)
    own_timeline = turns.path / ".hoodie/metadata/.hoodie/timeline"
    (step,) = turns.parka.archive()
    unpublish(own_timeline, step.instant)
    for base in turns.path.glob(f".hoodie/metadata/*/*_{step.instant}.hfile"):
        base.write_bytes(base.read_bytes()[:100])
    before = set(turns.path.rglob("*"))
    dead = turns.parka.upsert(arrow([trip(number, 1) for number in (1, KEYS - 1)])).requested_time
    unpublish(turns.path / ".hoodie/timeline", dead)
    for file in set(turns.path.glob(f"[a-z]*/*{dead}*")) - before:
        marker = turns.path / ".hoodie/.temp" / dead / f"{file.relative_to(turns.path)}.marker.CREATE"
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    turns.check()
    turns.take("spark_upsert")
    assert list(own_timeline.glob(f"{step.instant}_*.commit"))
    assert not list(turns.path.glob(f".hoodie/metadata/*/.*{dead}*"))


def test_a_slow_write_keeps_its_bounds_when_spark_overtakes_it(made_by_parka):
    turns = made_by_parka("cow", options=ASKS_OFTEN)
    timeline = turns.path / ".hoodie/timeline"

    def batches():
        before, number = len(list(timeline.glob("*.inflight"))), 999
        while len(list(timeline.glob("*.inflight"))) == before:
            yield from arrow(turns.put([trip(number + 3 * n, 50) for n in range(2000)])).to_batches()
            number += 6000
        turns.write(turns.put([trip(0, 1)]), "upsert")

    slow = parka.HudiTable(turns.path, memory_limit="4MB").append(pa.RecordBatchReader.from_batches(SCHEMA, batches()))
    assert max(each.requested_time for each in turns.parka.timeline()) > slow.requested_time
    newest = sum(row["ts"] == 50 for row in turns.rows.values())
    assert turns.spark.read(turns.path, where="ts >= 50").num_rows == newest
    assert turns.parka.read_snapshot(filter="ts >= 50").to_arrow().num_rows == newest


def upsert_until_it_wins(turns, rows):
    while True:
        try:
            return turns.write(rows, "upsert")
        except Exception as error:
            if "HoodieWriteConflictException" not in str(error):
                raise


def test_a_commit_just_after_spark_draws_its_instant_hides_nothing(made_by_parka):
    turns = made_by_parka("cow", options=ASKS_OFTEN)
    timeline = Path(turns.path, ".hoodie/timeline")
    before = set(timeline.glob("*.requested"))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(upsert_until_it_wins, turns, [trip(0, 5)])
        while set(timeline.glob("*.requested")) == before and not wait([running], 0.001).done:
            pass
        turns.parka.upsert(arrow([trip(3, 5)]))
        running.result()
    turns.put([trip(0, 5), trip(3, 5)])
    turns.check()


@pytest.mark.parametrize("storage", ["cow", "mor"][: soak_count(1, 2)])
def test_both_write_at_once_under_a_shared_lock(made_by_parka, storage):
    """Each has keys of its own. parka mostly keeps to a partition that Spark leaves alone, or Spark would never win."""
    turns = made_by_parka(storage, record_index=True, options=ASKS_OFTEN)
    by_spark, by_parka = [], []

    with ThreadPoolExecutor(1) as pool:
        for round_number in range(soak_count(3, 12)):
            by_spark += (rows := [trip(number, round_number + 1) for number in (0, 3 * round_number + 300)])
            running = pool.submit(upsert_until_it_wins, turns, rows)
            for beside in itertools.count():
                ts, contests = len(by_parka) + 1, round_number % 3 == 1 and beside < 6
                added = [trip(3 * ts + 1001, ts)] * (round_number % 3 == 2)  # A new key has parka wait for Spark's.
                by_parka += (rows := [trip(3 if contests else 1, ts), *added])
                turns.parka.upsert(arrow(rows))
                if wait([running], 0.4).done:
                    break
            running.result()
    commits = [each for each in turns.parka.timeline(archived=True) if each.action.endswith("commit")]
    assert any(a.requested_time < b.requested_time < a.completion_time for a in commits for b in commits)
    turns.put(by_spark + by_parka)
    turns.check(every_filter=soak_count(False, True))
