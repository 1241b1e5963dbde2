"""Spark, given no option of its own, follows what parka's tables store, and neither engine loses the other's writes."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pyarrow as pa
import pytest

import parka
from spark_judge import HUDI_DEFAULTS, WRITE
from support import soak_cases, stored_properties

SCHEMA = pa.schema({"id": pa.int64(), "ts": pa.int64(), "v": pa.string(), "city": pa.string()})
LAYOUT = {
    "hoodie.table.name": "t",
    WRITE + "recordkey.field": "id",
    WRITE + "precombine.field": "ts",
    WRITE + "partitionpath.field": "city",
}
KEPT = ("parka.", "hoodie.index.", "hoodie.clean", "hoodie.write.", "hoodie.table.timeline.timezone")

pytestmark = pytest.mark.usefixtures("set_zone")


def arrow(*rows):
    return pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in rows], SCHEMA)


def made_by_parka(path, table_type="cow", options=None):
    table = parka.HudiTable.create(path, SCHEMA, "id", "ts", "city", table_type, options=options)
    table.append(arrow((1, 1, "old", "lima"), (2, 1, "old", "lima"), (3, 1, "old", "oslo")))
    return table


def rows_of(found):
    return sorted((row["id"], row["v"], row["city"]) for row in found.to_pylist())


def check(spark, path, wanted):
    assert rows_of(parka.HudiTable(path).read_snapshot().to_arrow()) == wanted
    assert rows_of(spark.read(path)) == wanted


@pytest.mark.parametrize(
    ("version", "table_type", "record_index"),
    soak_cases(2, (9, "mor", True), (6, "cow", False), (9, "cow", False), (6, "cow", True), (6, "mor", False)),
)
def test_spark_moves_rows_and_keeps_history_and_indexes(request, tmp_path_factory, version, table_type, record_index):
    spark, path = request.getfixturevalue("old_spark" if version == 6 else "spark"), tmp_path_factory.mktemp("defaults")
    options = {"hoodie.table.version": version, "hoodie.metadata.record.index.enable": record_index}
    table = made_by_parka(path, table_type, options)
    first = table.latest_commit()
    for ts in range(2, 15):  # More than Spark's cleaner keeps, and enough to archive the record index's first files.
        table.upsert(arrow((2, ts, "later", "lima")))
        table.compact()
    stored = {name: value for name, value in stored_properties(path).items() if name.startswith(KEPT)}

    layout = LAYOUT | {"hoodie.table.name": path.name} if version == 6 else {}
    spark.write(path, arrow((1, 20, "by a frame", "oslo")), HUDI_DEFAULTS | layout)
    if version == 6:  # Hudi 0.15.0 drops the settings as it registers the table, and parka's next write restores them.
        spark.sql(path, "DESCRIBE {table}")
        table.upsert(arrow((2, 15, "later", "lima")))
    merge = """MERGE INTO {table} t USING (SELECT 3L AS id, 20L AS ts, 'by SQL' AS v, 'lima' AS city) s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""
    spark.sql(path, merge, HUDI_DEFAULTS)
    spark.sql(path, "CALL run_clean(table => '{table}')", HUDI_DEFAULTS)

    check(spark, path, [(1, "by a frame", "oslo"), (2, "later", "lima"), (3, "by SQL", "lima")])
    assert table.read_snapshot(first).to_arrow()["v"].to_pylist() == ["old"] * 3
    assert stored.items() <= stored_properties(path).items()
    assert ("record_index" in stored_properties(path)["hoodie.table.metadata.partitions"]) == record_index
    assert table.verify() == []


def test_sparks_cleaner_leaves_what_a_hold_covers(spark, tmp_path):
    table = made_by_parka(tmp_path, options={"hoodie.clean.commits.retained": 1})
    first = table.latest_commit()
    table.hold("reader", first)
    for ts in range(2, 5):
        table.upsert(arrow((1, ts, "later", "lima")))
    spark.write(tmp_path, arrow((1, 9, "spark", "lima")), HUDI_DEFAULTS)
    assert table.read_snapshot(first).to_arrow()["v"].to_pylist() == ["old"] * 3

    table.hold("reader", None)
    spark.write(tmp_path, arrow((1, 10, "spark", "lima")), HUDI_DEFAULTS)
    with pytest.raises(parka.HistoryCleanedError):
        table.read_snapshot(first).to_arrow()


def wait_for_instant(path, running, suffix):
    timeline = path / ".hoodie/timeline"
    before = set(timeline.glob(f"*{suffix}"))
    while set(timeline.glob(f"*{suffix}")) == before:
        assert not wait([running], 0.002).done, running.result()


@pytest.mark.parametrize(
    ("maker", "moment"), soak_cases(2, ("spark", "inflight"), ("parka", "inflight"), ("spark", "requested"))
)
def test_parka_writes_the_same_keys_while_spark_is_at_work(spark, tmp_path, maker, moment):
    """On its own table Spark has no heartbeat and takes no lock. On parka's it would not notice the new key."""
    if maker == "parka":
        made_by_parka(tmp_path)
    else:
        rows = arrow((1, 1, "old", "lima"), (2, 1, "old", "lima"), (3, 1, "old", "oslo"))
        spark.write(tmp_path, rows, HUDI_DEFAULTS | LAYOUT)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(
            spark.write, tmp_path, arrow((1, 2, "spark", "lima"), (9, 2, "spark", "pune")), HUDI_DEFAULTS
        )
        wait_for_instant(tmp_path, running, moment)
        ours = [(2, 3, "parka", "lima")] * (maker == "spark") + [(9, 3, "parka", "pune")]
        parka.HudiTable(tmp_path).upsert(arrow(*ours))
        running.result()
    second = (2, "parka" if maker == "spark" else "old", "lima")
    check(spark, tmp_path, [(1, "spark", "lima"), second, (3, "old", "oslo"), (9, "parka", "pune")])


@pytest.mark.parametrize("maker", soak_cases(1, "spark", "parka"))
def test_spark_writes_while_parka_is_at_work(spark, tmp_path, maker):
    """Left to itself, Spark would roll parka's write back as it starts."""
    if maker == "parka":
        made_by_parka(tmp_path)
    else:
        spark.write(tmp_path, arrow((1, 1, "old", "lima")), HUDI_DEFAULTS | LAYOUT)
    table, added = parka.HudiTable(tmp_path, memory_limit="4MB"), []

    def batches():
        while all(each.completion_time for each in table.timeline()):
            added.extend(numbers := range(100 + len(added), 2100 + len(added)))
            yield from arrow(*((number, 1, "parka", "pune") for number in numbers)).to_batches()
        spark.write(tmp_path, arrow((1, 2, "spark", "lima")), HUDI_DEFAULTS)

    table.append(pa.RecordBatchReader.from_batches(SCHEMA, batches()))
    assert spark.read(tmp_path, where="v = 'parka'").num_rows == len(added)
    assert rows_of(table.lookup(arrow((1, 0, "", "lima"))).to_arrow()) == [(1, "spark", "lima")]
    assert table.verify() == []


def test_a_copy_of_sparks_table_goes_on_in_sparks_zone(spark, tmp_path):
    spark.set_zone("America/Los_Angeles")
    spark.write(tmp_path / "first", arrow((1, 1, "old", "lima"), (2, 1, "old", "lima")), LAYOUT)
    copy = shutil.copytree(tmp_path / "first", tmp_path / "copy")
    for file in copy.rglob("*"):
        os.utime(file, (time.time() + 1337,) * 2)
    parka.HudiTable(copy).upsert(arrow((2, 2, "parka", "lima")))
    spark.write(copy, arrow((1, 2, "spark", "lima")), {})
    check(spark, copy, [(1, "spark", "lima"), (2, "parka", "lima")])


@pytest.mark.parametrize("version", soak_cases(1, 8, 9))
def test_a_log_compaction_that_runs_after_a_new_base_file_brings_no_row_back(spark, tmp_path, version):
    table = made_by_parka(tmp_path, "mor", {"hoodie.table.version": version, "hoodie.compact.inline": False})
    for ts in (2, 3):
        table.upsert(arrow((1, ts, "logged", "lima"), (2, ts, "logged", "lima")))
    options = {"hoodie.write.table.version": str(version), "hoodie.log.compaction.blocks.threshold": "1"}
    with spark.write_client(tmp_path, options | {"hoodie.log.compaction.enable": "true"}) as client:
        plan = client.scheduleLogCompaction(spark.session._jvm.org.apache.hudi.common.util.Option.empty()).get()
        table.delete_keys([1, 2])
        bases = set(tmp_path.glob("lima/*.parquet"))
        table.upsert(arrow((1, 0, "back", "lima")))
        assert set(tmp_path.glob("lima/*.parquet")) > bases
        client.logCompact(plan, True)
    assert list(tmp_path.glob(f"lima/.*{plan}.log*"))

    wanted = [(1, "back", "lima"), (3, "old", "oslo")]
    check(spark, tmp_path, wanted)
    assert table.upsert(arrow((1, 1, "back", "lima"))).num_updates == 1
    assert table.verify() == []
    table.compact()
    check(spark, tmp_path, wanted)
