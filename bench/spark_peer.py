"""Tuned Spark as a peer, and the tables that it writes as input. Its start and its warm-up are not timed."""

import os
import statistics
from functools import partial
from pathlib import Path
from typing import Any

from answers import check, checksum
from engines import hudi_rs_scan
from harness import COW, MOR, Bench, Read, cleared, timed
from report import Target
from workload import KEY, ORDERING, PARTITION

SETTINGS = {
    "spark.driver.memory": "12g",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "4",
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.kryo.registrator": "org.apache.spark.HoodieSparkKryoRegistrar",
}
TUNED = {
    "hoodie.table.name": "orders",
    "hoodie.datasource.write.recordkey.field": KEY,
    "hoodie.table.ordering.fields": ORDERING,
    "hoodie.datasource.write.partitionpath.field": PARTITION,
    "hoodie.compact.inline": "false",
    "hoodie.embed.timeline.server": "false",
    "hoodie.metadata.enable": "false",
    "hoodie.parquet.compression.codec": "snappy",
    "hoodie.parquet.small.file.limit": "0",
    "hoodie.write.record.merge.custom.implementation.classes": "org.apache.hudi.DefaultSparkRecordMerger",
}


def _write(session: Any, table: Path, table_type: str, file: Path) -> None:
    operation = "upsert" if table.exists() else "bulk_insert"
    options = TUNED | {"hoodie.datasource.write.table.type": table_type, "hoodie.datasource.write.operation": operation}
    session.read.parquet(str(file)).write.format("hudi").options(**options).mode("append").save(str(table))


def _write_tables(bench: Bench, cow: Path, mor: Path) -> float:
    """Gives the time of a MOR upsert."""
    from pyspark.sql import SparkSession

    settings: dict[str, Any] = SETTINGS | {"spark.jars": os.environ["PARKA_HUDI_JAR"]}
    session = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    batches = bench.data.batches("uniform")
    for batch in batches[:3]:
        _write(session, bench.memory / "spark-warm", "MERGE_ON_READ", batch)
    _write(session, cow, "COPY_ON_WRITE", bench.data.load)
    _write(session, mor, "MERGE_ON_READ", bench.data.load)
    seconds = statistics.median(timed(_write, session, mor, "MERGE_ON_READ", batch)[0] for batch in batches)
    session.stop()
    return seconds


def spark(bench: Bench) -> None:
    cow, mor = bench.memory / "spark-cow", bench.memory / "spark-mor"
    theirs, ours = _write_tables(bench, cow, mor), bench.time_write(MOR, bench.memory, "uniform")
    bench.add("MOR upsert of 1%, keys anywhere", ours, "Spark, tuned", theirs, Target.speedup(100))
    for name, table, batches in (("COW", cow, []), ("MOR", mor, bench.data.batches("uniform"))):
        check("Spark", checksum(COW.scan(table)), bench.wanted(*batches))
        wanted = checksum(hudi_rs_scan(table))
        scan = Read("parka", partial(COW.scan, table, meta=True), wanted)
        hudi_rs = Read("hudi-rs", partial(hudi_rs_scan, table), wanted)
        bench.compare(f"Scan of Spark's {name} table, with meta columns", scan, hudi_rs, Target.speedup(2.5))
        cleared(table)
