"""Ingests and pipelines that run unattended while the store comes and goes."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from faulty_proxy import RESET, refusal

import parka
from watching import Samples


@pytest.fixture(autouse=True)
def impatient(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"MAX_RETRIES": "1", "LOCK_LEASE": "3s", "HEARTBEAT_LEASE": "5s"}.items():
        monkeypatch.setenv(f"PARKA_S3_{name}", value)
    Path("landing").mkdir()


def land(number):
    Path("unfinished").write_text(f"n\n{number}\n")
    Path("unfinished").rename(f"landing/{number}.csv")


def numbers(uri):
    try:
        return sorted(parka.HudiTable(uri).read_snapshot().to_arrow()["n"].to_pylist())
    except parka.TableNotFoundError:
        return []


@contextmanager
def watched(work):
    """Gives the outcome, and a function that waits until a condition holds of the metrics."""
    stop, monitor = threading.Event(), parka.Monitor()
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(work, stop=stop, metrics=monitor)

        def until(condition):
            deadline = time.monotonic() + 90
            while not condition(Samples(monitor.metrics())):
                assert not outcome.done(), outcome.result()
                assert time.monotonic() < deadline, monitor.metrics()
                time.sleep(0.1)

        try:
            yield outcome, until
        finally:
            stop.set()


def test_an_ingest_outlasts_the_store_and_takes_each_file_once(lake, proxy):
    uri, notices = f"{lake.uri}/t", []

    def ingest(**more):
        return parka.ingest(uri, folder="landing", commit_every="50ms", on_notice=notices.append, **more)

    def lose_the_answer_and_go_down(request):
        if request.is_commit:
            proxy.rule = lambda _: RESET
            return request.forward_and_lose_answer()
        return None

    proxy.rule = lambda _: RESET
    land(1)
    with pytest.raises(parka.StorageError, match="may be temporary"):
        ingest(once=True)

    with watched(ingest) as (outcome, until):
        until(lambda value: value("errors_total", kind="storage") == 2)
        proxy.rule = lambda _: None
        until(lambda _: numbers(uri) == [1] and "working again, after 2 failures" in notices)
        assert [notice[:20] for notice in notices[:2]] == ["trying again in 1 s:", "trying again in 2 s:"]
        until(lambda _: parka.ingest_status(uri)[0].state == "running")

        proxy.rule = lose_the_answer_and_go_down
        land(2)
        until(lambda value: value("errors_total", kind="storage") >= 3)
        assert any("may have been published" in notice for notice in notices)
        proxy.rule = lambda _: None
        land(3)
        until(lambda value: numbers(uri) == [1, 2, 3] and value("commits_total") == 2 and value("healthy"))

        proxy.rule = lambda _: refusal(403, "AccessDenied")
        land(4)
        with pytest.raises(parka.StorageError, match="403"):
            outcome.result(60)


def test_a_hop_outlasts_the_store_and_stops_when_it_is_refused(lake, proxy):
    land(1)
    parka.ingest("bronze", folder="landing", once=True)
    uri = f"{lake.uri}/copy"
    pipeline = parka.Pipeline([parka.Hop("copy", {"table": "bronze"}, uri, commit_every="50ms")], errors_file="errors")

    proxy.rule = lambda _: refusal(503, "SlowDown")
    with watched(pipeline.run) as (outcome, until):
        until(lambda value: value("errors_total", kind="storage"))
        assert pipeline.status()[0].state == "failing"
        proxy.rule = lambda _: None
        until(lambda value: value("commits_total") and value("lag_commits") == 0)
        assert numbers(uri) == [1] and pipeline.status()[0].state == "running"

        proxy.rule = lambda _: refusal(403, "AccessDenied")
        with pytest.raises(parka.StorageError, match=r"hop copy: .*403"):
            outcome.result(60)


def test_a_hop_that_has_nothing_to_commit_is_healthy_once_the_store_is_back(lake, proxy):
    """The failure at its start would otherwise count against it until the next commit."""
    land(1)
    pipeline = parka.Pipeline([parka.Hop("h", {"folder": "landing"}, f"{lake.uri}/t")])
    pipeline.run(once=True)

    proxy.rule = lambda _: RESET
    with watched(pipeline.run) as (_, until):
        until(lambda value: value("errors_total", kind="storage"))
        unhealthy_at = time.monotonic() + 10
        proxy.rule = lambda _: None
        until(lambda value: time.monotonic() > unhealthy_at and value("healthy"))
        assert [(hop.state, hop.last_error) for hop in pipeline.status()] == [("running", None)]


@pytest.mark.slow
def test_messages_that_were_read_during_an_outage_are_read_again(lake, proxy, broker):
    uri, topic = f"{lake.uri}/t", broker.create_topic(2)

    def ingest(**more):
        return parka.ingest(uri, kafka=broker.address, topic=topic, commit_every="50ms", **more)

    with watched(ingest) as (_, until):
        broker.produce(topic, [{"n": n} for n in range(10)])
        until(lambda value: value("records_total") == 10)
        proxy.rule = lambda request: None if request.method in ("GET", "HEAD") else refusal(503, "SlowDown")
        broker.produce(topic, [{"n": n} for n in range(10, 20)])
        until(lambda value: value("errors_total", kind="storage") >= 2)
        proxy.rule = lambda _: None
        until(lambda value: value("records_total") == 20 and value("lag_messages") == 0)
    assert numbers(uri) == list(range(20))
