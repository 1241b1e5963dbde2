"""Reads parka's metrics as Prometheus does, and its JSON log as a collector does."""

import http.client
import json
import re
import select
import time
from datetime import UTC, datetime
from typing import IO, Any

from prometheus_client.parser import text_string_to_metric_families


def get(address: str, path: str, method: str = "GET") -> tuple[int, str, str]:
    """The status, the content's type and the body."""
    connection = http.client.HTTPConnection(address, timeout=60)
    try:
        connection.request(method, path)
        answer = connection.getresponse()
        return answer.status, answer.getheader("content-type", ""), answer.read().decode()
    finally:
        connection.close()


class Samples:
    """A page of metrics, which has to follow Prometheus's conventions."""

    def __init__(self, page: str) -> None:
        families = list(text_string_to_metric_families(page))
        assert len({family.name for family in families}) == len(families), "a metric's samples are not together"
        for family in families:
            assert re.fullmatch(r"parka(_[a-z]+)+", family.name) and family.documentation, family
            assert family.type in ("counter", "gauge", "histogram"), family
            assert (f"# TYPE {family.name}_total counter" in page) == (family.type == "counter"), family
        self.all = [sample for family in families for sample in family.samples]
        assert len({(sample.name, *sample.labels.items()) for sample in self.all}) == len(self.all)

    def __call__(self, metric: str, **labels: str) -> float | None:
        """The value of the one sample of parka_<metric> that has these labels, or None."""
        found = [s.value for s in self.all if s.name == f"parka_{metric}" and labels.items() <= s.labels.items()]
        assert len(found) <= 1
        return found[0] if found else None


def scrape(address: str) -> Samples:
    status, kind, page = get(address, "/metrics")
    assert (status, kind) == (200, "text/plain; version=0.0.4; charset=utf-8")
    return Samples(page)


def log_entry(line: str | bytes) -> dict[str, Any]:
    entry: dict[str, Any] = json.loads(line)
    assert entry["level"] in ("info", "warning", "error") and entry["message"]
    written = datetime.strptime(entry["time"], "%Y-%m-%dT%H:%M:%S.%fZ").replace(tzinfo=UTC)
    assert abs(written.timestamp() - time.time()) < 600
    return entry


def await_entry(log: IO[bytes], words: str) -> dict[str, Any]:
    """Reads an unbuffered log up to the first entry that has `words` in its message."""
    while True:
        assert select.select([log], [], [], 60)[0], f"no '{words}' for a minute"
        line = log.readline()
        assert line, f"the log ended without '{words}'"
        if words in (entry := log_entry(line))["message"]:
            return entry
