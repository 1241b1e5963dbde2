"""Times tables on a MinIO whose every request takes 20 ms longer, and counts the requests."""

import os
import statistics
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import parka
from answers import Checksum, check, checksum
from engines import Writer, hudi_rs_scan
from harness import COW, DELTA, MOR, Bench, Read, cleared, timed
from latency import DELAY_SECONDS, Relay, slow_relay
from report import Target
from workload import KEY

FASTER = Target.speedup(1)


@contextmanager
def _distant_bucket(folder: Path) -> Iterator[tuple[str, Relay]]:
    """Every engine finds the bucket by the variables, and none finds any other."""
    sys.path.append(str(Path(__file__).resolve().parent.parent / "tools"))
    from minio_server import BUCKET, running_minio, storage_options

    if "PARKA_MINIO" not in os.environ:
        sys.exit("The step s3 needs PARKA_MINIO, the path of MinIO's server")
    variables = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    variables |= {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull, "no_proxy": "127.0.0.1"}
    variables |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_PROXY": "127.0.0.1"}
    with (
        running_minio(cleared(folder)) as port,
        slow_relay(port) as relay,
        patch.dict(os.environ, variables | storage_options(relay.port), clear=True),
    ):
        yield f"s3://{BUCKET}", relay
    cleared(folder)


class Distant:
    def __init__(self, bench: Bench, bucket: str, relay: Relay) -> None:
        self.bench, self.bucket, self.relay = bench, bucket, relay
        self.requests: dict[str, int] = {}

    def table(self, writer: Writer) -> str:
        return f"{self.bucket}/{writer.name.replace(' ', '-')}"

    def counted(self, what: str, action: Callable[..., Any], *arguments: object) -> Any:
        before = self.relay.requests.value
        result = action(*arguments)
        self.requests[what] = self.relay.requests.value - before
        return result

    def read(self, step: str, wanted: Checksum, ours: Callable[[], Any], peers: dict[str, Callable[[], Any]]) -> None:
        runs = {COW.name: ours} | (peers if self.bench.peers else {})
        reads = [Read(who, partial(self.counted, f"{step}, {who}", run), wanted) for who, run in runs.items()]
        seconds = dict(zip(runs, self.bench.time_reads(*reads), strict=True))
        for who in peers:
            self.bench.add(f"S3: {step}", seconds[COW.name], who, seconds.get(who), FASTER)

    def upserts(self, writer: Writer) -> float:
        batches = list(dict.fromkeys(self.bench.data.batch("small", number) for number in range(self.bench.runs)))
        upsert = partial(self.counted, f"upsert of 1,000 rows, {writer.name}", writer.upsert, self.table(writer))
        seconds = [timed(upsert, batch)[0] for batch in batches]
        check(writer.name, checksum(writer.scan(self.table(writer))), self.bench.wanted(*batches))
        return statistics.median(seconds)


def _hudi_rs_lookup(table: str, key: int) -> pa.Table:
    from hudi import HudiReadOptions, HudiTable

    rows = pa.Table.from_batches(HudiTable(table).read(HudiReadOptions(filters=[(KEY, "=", str(key))])))
    return rows.filter(pc.field(KEY) == key)


def _time_reads(far: Distant) -> None:
    data, cow, delta = far.bench.data, far.table(COW), far.table(DELTA)
    key = pq.read_table(data.load, columns=[KEY])[KEY][data.rows // 3].as_py()
    row = pq.read_table(data.load, filters=pc.field(KEY) == key)
    far.counted(f"open, {COW.name}", parka.HudiTable, cow)
    scans = {DELTA.name: lambda: DELTA.scan(delta), "hudi-rs": lambda: hudi_rs_scan(cow).select(row.column_names)}
    far.read("scan", far.bench.wanted(), lambda: COW.scan(cow), scans)
    lookups = {
        DELTA.name: lambda: DELTA.scan(delta, f"{KEY} = {key}"),
        "hudi-rs": lambda: _hudi_rs_lookup(cow, key).select(row.column_names),
    }
    far.read("lookup of one key", checksum(row), lambda: parka.HudiTable(cow).lookup(key).to_arrow(), lookups)


def s3(bench: Bench) -> None:
    with _distant_bucket(bench.memory / "minio") as (bucket, relay):
        far = Distant(bench, bucket, relay)
        writers: list[Writer] = [COW, MOR, DELTA] if bench.peers else [COW, MOR]
        for writer in writers:
            writer.load(far.table(writer), bench.data.load)
        _time_reads(far)
        theirs = far.upserts(DELTA) if bench.peers else None
        for writer in (COW, MOR):
            bench.add(f"S3: upsert of 1,000 rows, {writer.name}", far.upserts(writer), DELTA.name, theirs, FASTER)
    counts = "".join(f"\n| {what} | {count} |" for what, count in far.requests.items())
    bench.report.notes.append(
        f"| On S3, with {DELAY_SECONDS * 1000:g} ms added to each | Requests |\n| --- | --- |{counts}"
    )
