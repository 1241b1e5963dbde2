"""What the tests of `parka ingest` share."""

import contextlib
import json
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from processes import read_line, started

import parka


class Topic:
    def __init__(self, broker, partitions, settings=None):
        self.broker, self.name = broker, broker.create_topic(partitions, settings=settings)
        self.source = {"kafka": broker.address, "topic": self.name}
        self.flags = ["--kafka", broker.address, "--topic", self.name]

    def send(self, *messages, partition=0):
        self.broker.produce(self.name, messages, partition)

    def once(self, uri="t", **arguments):
        return parka.ingest(uri, **self.source | {"once": True} | arguments)


def rows(uri, *columns):
    """Sorted tuples, or for one column its sorted values."""
    found = parka.HudiTable(uri).read_snapshot(columns=columns).to_arrow().to_pylist()
    tuples = sorted((tuple(row.values()) for row in found), key=lambda row: [(v is None, v) for v in row])
    return [row[0] for row in tuples] if len(columns) == 1 else tuples


def types(uri):
    return {field.name: str(field.type) for field in parka.HudiTable(uri).schema}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it did not come true in a minute"
        time.sleep(0.01)


@contextlib.contextmanager
def running(uri, **arguments):
    """An ingest on a thread, which is stopped at the end. `taken(n)` waits until it has committed n records."""
    stop, commits, notices = threading.Event(), [], []
    settings = {"commit_every": "20ms", "stop": stop, "on_commit": commits.append, "on_notice": notices.append}
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(parka.ingest, uri, **settings | arguments)

        def taken(count):
            eventually(lambda: (outcome.done() and outcome.result()) or sum(c.num_records for c in commits) >= count)
            assert sum(commit.num_records for commit in commits) == count

        try:
            yield SimpleNamespace(commits=commits, notices=notices, taken=taken, outcome=outcome)
        finally:
            stop.set()


def kill_at_random(cli, arguments, rounds, feed):
    """Each round feeds the source, and kills one or two runners in or soon after a commit."""
    chance = random.Random(6)
    for number in range(rounds):
        feed(number)
        with contextlib.ExitStack() as stack:
            streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            command = ("ingest", *map(str, arguments), "--commit-every", "1ms", "--json")
            runners = [stack.enter_context(started(cli, *command, **streams)) for _ in range(1 + (number % 4 == 3))]
            if len(runners) == 1 and number % 3:
                line = read_line(runners[0].stdout)
                assert line, runners[0].stderr.read()
                assert json.loads(line)["lag"] >= 0
            time.sleep(chance.uniform(0, 0.06 * len(runners)))
            for runner in runners:
                if runner.poll() is not None:
                    assert b"is another ingest" in runner.stderr.read()
