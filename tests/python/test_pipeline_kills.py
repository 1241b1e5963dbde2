"""The example's Kafka pipeline, killed at random and with its broker restarted, loses and repeats nothing."""

import random
import select
import signal
import subprocess
import threading
import time

import pyarrow as pa
import pytest
from pipeline_judge import answer
from processes import started
from rowsets import assert_same_rows

import parka
from support import ROOT, soak_count

KILLS = soak_count(4, 100)
# So that many kills land in a service, and the cleaner is always close behind the hops.
BUSY_SERVICES = [
    "hoodie.clean.commits.retained=1",
    "hoodie.keep.min.commits=3",
    "hoodie.keep.max.commits=5",
    "hoodie.compact.inline.max.delta.commits=3",
]
# Tables without a key show a repeat that an upsert would hide.
KEYLESS = """
[[hop]]
name = "events"
source = { kafka = "localhost:9092", topic = "orders" }
table = "lake/events"

[[hop]]
name = "copy"
source = { table = "lake/events" }
table = "lake/copy"
"""


class Events:
    """Orders and their updates, some of which come late. Amounts are quarters, so that sums are exact."""

    def __init__(self, broker, topic):
        self.broker, self.topic, self.sent, self.rng = broker, topic, [], random.Random(1)

    def send(self, count):
        rng, first = self.rng, len(self.sent)
        events = [
            {
                "order_id": rng.randrange(300 + number // 20),
                "ts": (number + rng.randrange(400)) * 10**7 + number,
                "customer": f"c{rng.randrange(150)}",
                "status": rng.choice(["new", "paid", "cancelled"]),
                "amount": rng.randrange(1, 500),
                "exchange_rate": rng.choice([0.25, 1.5, 2.75]),
            }
            for number in range(first, first + count)
        ]
        self.broker.produce(self.topic, events)
        self.sent += events

    def send_until(self, stop):
        while not stop.wait(0.05):
            self.send(40)


def await_commit(process):
    printed = b""
    while b"committed" not in printed:
        assert select.select([process.stderr], [], [], 120)[0], "no commit for two minutes"
        line = process.stderr.readline()
        assert line, printed.decode()
        printed += line


@pytest.mark.slow
def test_a_killed_pipeline_ends_equal_to_duckdb_s_answer(broker, cli, tmp_path):
    events, rng, file = Events(broker, broker.create_topic(3)), random.Random(2), tmp_path / "orders.toml"
    text = (ROOT / "examples/orders_kafka.toml").read_text().replace('commit_every = "30s"\n', "") + KEYLESS
    text = text.replace("localhost:9092", broker.address).replace('topic = "orders"', f'topic = "{events.topic}"')
    file.write_text(text.replace("[[hop]]\n", '[[hop]]\ncommit_every = "40ms"\n'))
    command = ["pipeline", "run", file, *(word for option in BUSY_SERVICES for word in ("-o", option))]

    stop = threading.Event()
    sender = threading.Thread(target=events.send_until, args=(stop,))
    sender.start()
    try:
        for kill in range(KILLS):
            with started(cli, *command, stderr=subprocess.PIPE) as process:
                await_commit(process)
                if kill == KILLS // 2:
                    broker.restart()
                    rows = parka.Pipeline.load(file).status()[3].rows or 0
                    while (parka.Pipeline.load(file).status()[3].rows or 0) <= rows:
                        await_commit(process)
                time.sleep(rng.uniform(0, 0.8))
                process.kill()
                assert process.wait() == -signal.SIGKILL, process.stderr.read().decode()
            assert [hop.last_error for hop in parka.Pipeline.load(file).status()] == [None] * 5
        assert sender.is_alive()
    finally:
        stop.set()
        sender.join()
    cli(*command, "--once")

    pipeline, sent = parka.Pipeline.load(file), pa.Table.from_pylist(events.sent)
    latest = "FROM source QUALIFY row_number() OVER (PARTITION BY order_id ORDER BY ts DESC) = 1"
    wanted = {"bronze": answer(latest, sent), "events": sent, "copy": sent}
    wanted["silver"] = answer(pipeline.hops[1].sql, wanted["bronze"])
    wanted["gold"] = answer(pipeline.hops[2].sql, wanted["silver"])
    for name, rows in wanted.items():
        table = parka.HudiTable(tmp_path / "lake" / name)
        assert_same_rows(table.read_snapshot(), rows, name)
        assert table.verify() == []
    assert [hop.lag for hop in pipeline.status()] == [0] * 5
