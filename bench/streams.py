"""`parka ingest`: its rate from a real Kafka broker beside a bare consumer's, and its memory over many commits."""

import io
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import fastavro
import pyarrow as pa

import parka
from answers import WrongAnswerError, check, checksum, checksum_of
from harness import Bench, cleared, timed
from report import Verdict, markdown_table, megabytes
from workload import KEY, ORDERING

if TYPE_CHECKING:
    from kafka_broker import Broker
    from mock_registry import MockRegistry

TESTS = Path(__file__).resolve().parent.parent / "tests"
PARTITIONS = 4
MOST_ORDERS = 3_000_000
LEAST_SHARE = 0.35  # Of the bare consumer's rate.
LAYOUT = ("--key", KEY, "--ordering", ORDERING, "--type", "mor")
COMMITS_PER_HISTORY = 5
KEYS = 100
MOST_GROWTH = 1.15


@contextmanager
def _broker(bench: Bench) -> Iterator["Broker"]:
    """The tests' own. It is imported late, since no other step needs a Kafka client."""
    sys.path.append(str(TESTS))
    from kafka_broker import Broker

    with Broker(cleared(bench.disk / "broker"), quick_start=False) as broker:
        yield broker
    cleared(bench.disk / "broker")


def _registry() -> "MockRegistry":
    sys.path.append(str(TESTS))
    from mock_registry import MockRegistry

    return MockRegistry()


def _events(bench: Bench) -> duckdb.DuckDBPyConnection:
    """The view `events` has each order, and for a fifth of them an update that comes after all the orders."""
    sql = duckdb.connect()
    sql.read_parquet(str(bench.data.load)).limit(MOST_ORDERS).create("orders")
    updates = f"SELECT * REPLACE ({ORDERING} + 1 AS {ORDERING}, o_custkey + 1 AS o_custkey) FROM orders"
    sql.sql(f"FROM orders UNION ALL {updates} WHERE hash({KEY}) % 5 = 0").create_view("events")
    return sql


def _run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed: {done.stderr}")
    return done.stdout


def _avro_schema(columns: pa.Schema) -> dict[str, Any]:
    def avro_type(kind: Any) -> object:
        if pa.types.is_decimal(kind):
            return {"type": "bytes", "logicalType": "decimal", "precision": kind.precision, "scale": kind.scale}
        date = {"type": "int", "logicalType": "date"}
        return {pa.int32(): "int", pa.int64(): "long", pa.string(): "string", pa.date32(): date}[kind]

    fields = [{"name": column.name, "type": avro_type(column.type)} for column in columns]
    return {"type": "record", "name": "Order", "fields": fields}


def _json_messages(sql: duckdb.DuckDBPyConnection) -> Iterator[tuple[str, str]]:
    for batch in sql.sql(f"SELECT {KEY}::VARCHAR, to_json(events)::VARCHAR FROM events").to_arrow_reader():
        yield from zip(*batch.to_pydict().values(), strict=True)


def _avro_messages(sql: duckdb.DuckDBPyConnection, schema: Any, schema_id: int) -> Iterator[tuple[str, bytes]]:
    parsed, frame = fastavro.parse_schema(schema), schema_id.to_bytes(5)
    for batch in sql.sql("FROM events").to_arrow_reader(50_000):
        for row in batch.to_pylist():
            fastavro.schemaless_writer(datum := io.BytesIO(), parsed, row)
            yield str(row[KEY]), frame + datum.getvalue()


def _report_rates(bench: Bench, rates: dict[str, float], messages: str) -> None:
    most = rates.pop("bare")
    for name, rate in rates.items():
        if name == "Avro":
            times = rate / rates["JSON"]
            figure, target, met = f"{times:.2f} times JSON's rate", "at least 1", times >= 1
        else:
            figure, target = f"{rate / most:.0%} of a bare consumer's rate", f"at least {LEAST_SHARE:.0%}"
            met = rate >= LEAST_SHARE * most
        bench.report.verdicts.append(Verdict(f"Kafka: {name}", figure, target, met))

    lines = [[name, f"{rate:,.0f}", f"{rate / most:.0%}"] for name, rate in rates.items()]
    bench.report.notes += [
        f"Kafka into MOR: {messages} in {PARTITIONS} partitions, a sixth of them updates, and the same rows in Avro. "
        f"The broker shares the cores. A bare librdkafka consumer reads {most:,.0f} of the JSON messages a second.",
        markdown_table(["Ingest", "Rows a second", "Of the bare consumer"], lines),
    ]


def kafka_rate(bench: Bench) -> None:
    sql, table, bare = _events(bench), bench.memory / "ingested", bench.disk / "bare_consumer"
    _run("cc", "-O2", Path(__file__).with_name("bare_consumer.c"), "-o", bare, "-lrdkafka")
    [(count, size)] = sql.sql("SELECT count(*), sum(strlen(to_json(events))) FROM events").fetchall()
    latest = sql.sql(f"FROM events QUALIFY row_number() OVER (PARTITION BY {KEY} ORDER BY {ORDERING} DESC) = 1")
    wanted, columns = checksum_of(latest), latest.limit(0).to_arrow_table().schema

    with _broker(bench) as broker, _registry() as registry:
        in_json, in_avro, schema = (
            broker.create_topic(PARTITIONS),
            broker.create_topic(PARTITIONS),
            _avro_schema(columns),
        )
        schema_id = registry.register(f"{in_avro}-value", {"schema": json.dumps(schema)})["id"]
        broker.produce(in_json, _json_messages(sql))
        broker.produce(in_avro, _avro_messages(sql, schema, schema_id))
        runs = {
            "JSON": ("--topic", in_json),
            "JSON, with a commit every 250 ms": ("--topic", in_json, "--commit-every", "250ms"),
            "Avro": ("--topic", in_avro, "--schema-registry", registry.url),
        }

        seconds: dict[str, list[float]] = {name: [] for name in ["bare", *runs]}
        for _ in range(bench.runs + 1):  # The first round warms the broker up.
            elapsed, output = timed(_run, bare, broker.address, in_json, PARTITIONS, count)
            seconds["bare"].append(elapsed)
            if int(output) != size:
                raise WrongAnswerError(f"the bare consumer read {output} bytes, not {size}")
            for name, flags in runs.items():
                parka.HudiTable.create(cleared(table), columns, KEY, ORDERING, None, "mor")
                source = ("--kafka", broker.address, "--once", *flags)
                seconds[name].append(timed(_run, "parka", "ingest", table, *source)[0])
                check("parka", checksum(parka.HudiTable(table).read_snapshot().to_arrow()), wanted)
    cleared(table)

    rates = {name: count / statistics.median(times[1:]) for name, times in seconds.items()}
    _report_rates(bench, rates, f"{count:,} JSON messages of {size / count:.0f} bytes")


def _resident_bytes(process: int) -> int:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process}/status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) * 1024


def _many_commits(bench: Bench, name: str, source: tuple[str, ...], send: Callable[[int, str], None]) -> list[str]:
    """One record for each commit. The second tenth of the run is compared with the last."""
    table, commits = cleared(bench.memory / "ingested"), COMMITS_PER_HISTORY * bench.commits
    command = ["parka", "ingest", str(table), *source, *LAYOUT, "--commit-every", "1ms", "--json"]
    resident, times = [], []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        try:
            for number in range(commits):
                send(number, json.dumps({KEY: number % KEYS, ORDERING: number}))
                if json.loads(process.stdout.readline())["num_records"] != 1:
                    raise WrongAnswerError(f"commit {number} does not hold one record")
                resident.append(_resident_bytes(process.pid))
                times.append(time.perf_counter())
        finally:
            process.terminate()
    found = parka.HudiTable(table).read_snapshot().to_arrow()[ORDERING].sort().to_pylist()
    if found != list(range(commits - KEYS, commits)):
        raise WrongAnswerError(f"after {commits} commits the table has {found}")
    cleared(table)
    tenth = commits // 10
    early, late = max(resident[tenth : 2 * tenth]), max(resident[-tenth:])
    milliseconds = [f"{(times[end] - times[end - tenth]) / tenth * 1000:.1f}" for end in (2 * tenth, commits - 1)]
    figure, met = f"{late / early:.2f} times the memory", late <= MOST_GROWTH * early
    bench.report.verdicts.append(Verdict(f"Long ingest: {name}", figure, f"at most {MOST_GROWTH}", met))
    return [name, megabytes(early), megabytes(late), *milliseconds]


def ingest_memory(bench: Bench) -> None:
    landing = bench.memory / "landing"
    landing.mkdir()

    def land(number: int, record: str) -> None:
        (landing / f"{number - 1}.jsonl").unlink(missing_ok=True)
        (landing / "next.tmp").write_text(record)
        (landing / "next.tmp").rename(landing / f"{number}.jsonl")

    lines = [_many_commits(bench, "Folder", ("--folder", str(landing)), land)]
    cleared(landing)
    with _broker(bench) as broker:
        topic, producer = broker.create_topic(1), broker.producer({"linger.ms": 0})
        source = ("--kafka", broker.address, "--topic", topic)
        lines.append(_many_commits(bench, "Kafka", source, lambda _, record: producer.produce(topic, record)))
        producer.flush(10)
    header = ["Source", "Resident, early", "Late", "ms a commit, early", "Late"]
    bench.report.notes += [
        f"An ingest into MOR over {COMMITS_PER_HISTORY * bench.commits:,} commits: their second tenth, and their last.",
        markdown_table(header, lines),
    ]
