"""Metrics, the health check, logs and status of ingests and pipelines."""

import json
import logging
import os
import re
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pytest
from avro_messages import Serializers, record
from ingesting import Topic, eventually, rows, running
from processes import started

import parka
from watching import Samples, await_entry, get, log_entry, scrape

UNATTENDED = ("--metrics", "127.0.0.1:0", "--log-format", "json")
PIPELINE = """
[[hop]]
name = "bronze"
source = { folder = "landing" }
table = "bronze"
commit_every = "20ms"

[[hop]]
name = 'sil"ver'
source = { table = "bronze" }
table = "silver"
record_key = "id"
commit_every = "20ms"
"""


@pytest.fixture(autouse=True)
def landing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TZ", "Asia/Kolkata")  # Logs are in UTC all the same.
    Path("landing").mkdir()


def land(name, text):
    Path("unfinished").write_text(text)
    os.rename("unfinished", os.path.join("landing", name))


def states(cli, *flags, status):
    printed = cli("ingest", "t", "--status", "--json", *flags, status=status).stdout
    return {each["name"]: each["state"] for each in json.loads(printed)}


@contextmanager
def following(pipeline, **arguments):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(pipeline.run, stop=stop, **arguments)
        try:
            yield outcome
        finally:
            stop.set()


# ---- Metrics ----


def test_the_command_serves_what_it_committed(cli):
    land("a.csv", "id,ts,fare\n1,5,10\n2,5,20\n3,5,30\n")
    flags = ("--folder", "landing", "--key", "id", "--ordering", "ts", "--on-error", "quarantine")
    began = time.time()
    with started(cli, "ingest", "t", *flags, "--commit-every", "20ms", *UNATTENDED, stderr=subprocess.PIPE) as process:
        address = await_entry(process.stderr, "Serving")["address"]
        assert await_entry(process.stderr, "Committed")["num_inserts"] == 3
        land("b.csv", "id,ts,fare,_hoodie_is_deleted\n1,6,11,false\n2,1,0,false\n3,9,0,true\n4,1,1,false,extra\n")
        assert await_entry(process.stderr, "Committed")["num_quarantined"] == 1

        value = scrape(address)
        assert [value("rows_total", name="t", operation=kind) for kind in ("insert", "update", "delete")] == [3, 1, 1]
        totals = ("commits", "records", "late_records", "bad_records")
        assert [value(f"{total}_total") for total in totals] == [2, 7, 1, 1]
        assert (value("lag_files"), value("lag_messages"), value("healthy")) == (0, None, 1)
        assert [sample.value for sample in value.all if sample.name == "parka_errors_total"] == [0] * 4
        assert began - 1 <= value("last_commit_timestamp_seconds") <= time.time()
        buckets = [sample.value for sample in value.all if sample.name.endswith("_bucket")]
        assert buckets == sorted(buckets) and buckets[-2:] == [2, 2] and value("commit_duration_seconds_count") == 2
        assert 0 < value("commit_duration_seconds_sum") < time.time() - began
        assert value("build_info", version=parka.__version__) == 1

        assert get(address, "/health")[::2] == (200, "ok\n")
        assert get(address, "/metrics?x=1", "HEAD")[::2] == (200, "")
        assert [get(address, "/")[0], get(address, "/metrics", "POST")[0]] == [404, 405]
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ('a"} 1\nparka_healthy{name="b', None),
        ("back\\slash\\n, ü, 表", None),
        ("tab\tand \udcff", r"tab\tand \xff"),
        ("s3://user:hunter2@bucket", "s3://user:***@bucket"),
    ],
)
def test_a_name_stays_text_in_its_label(name, label):
    monitor = parka.Monitor()
    parka.Pipeline([parka.Hop(name, {"folder": "landing"}, "t")]).run(once=True, metrics=monitor)
    found = [sample.labels for sample in Samples(monitor.metrics()).all if sample.name == "parka_healthy"]
    assert found == [{"name": label or name}]


def test_an_address_that_cannot_be_served_stops_it_before_any_row(cli):
    land("a.csv", "n\n1\n")
    ingest = ("ingest", "t", "--folder", "landing", "--once", "--metrics")
    for wrong in ("9464", ":9464", "127.0.0.1", "127.0.0.1:", "127.0.0.1:65536", "http://127.0.0.1:9464"):
        assert "must be HOST:PORT" in cli(*ingest, wrong, status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"cannot listen on {address}: Address already in use" in cli(*ingest, address, status=1).stderr
    assert not Path("t").exists()


def test_a_call_that_failed_gives_its_port_back_and_leaves_a_shared_monitor_unhealthy():
    land("a.csv", "n\n1\n2,3\n")
    with parka.Monitor("127.0.0.1:0") as monitor:
        address = monitor.address
        with pytest.raises(parka.BadInputError):
            parka.ingest("t", folder="landing", metrics=monitor)
        assert get(address, "/health")[::2] == (503, 'stopped: name="t"\n') and not monitor.is_healthy()
        parka.ingest("t", folder="landing", once=True, on_error="quarantine", metrics=monitor)
        assert monitor.is_healthy() and scrape(address)("errors_total", kind="fatal") == 1

    land("b.csv", "n\n4,5\n")
    kept = []
    for _ in range(2):
        with pytest.raises(parka.BadInputError, match=r"b\.csv") as raised:
            parka.ingest("t", folder="landing", metrics=address)
        kept.append(raised)  # Its traceback holds the call's variables.


# ---- Logs ----


def test_each_line_of_a_log_is_whole_whatever_the_text(cli):
    land("a.csv", "n\n1\n")
    cli("ingest", "t", "--folder", "landing", "--once")
    land('b\n"\x1b\udcff.csv', "n\n1,2\n")
    Path("p.toml").write_text('[[hop]]\nname = "a\\nb"\nsource = { folder = "landing" }\ntable = "t"')
    for command in (("ingest", "t", "--folder", "landing", "--once"), ("pipeline", "run", "p.toml", "--once")):
        done = cli(*command, "--log-format", "json", status=1)
        [entry] = map(log_entry, done.stderr.splitlines())
        assert entry["level"] == "error" and r'b\n"\x1b\xff.csv' in entry["message"] and not done.stdout
        [line] = cli(*command, status=1).stderr.splitlines()
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z error: (.*)", line)[1] == entry["message"]


def test_commits_stay_on_standard_output_with_json(cli):
    land("a.csv", "n\n1\n")
    done = cli("ingest", "t", "--folder", "landing", "--once", "--json", "--log-format", "json")
    assert json.loads(done.stdout)["num_records"] == 1
    assert [log_entry(line)["level"] for line in done.stderr.splitlines()] == ["warning"]


def test_python_logs_its_commits(caplog):
    land("a.csv", "n\n1\n")
    with caplog.at_level(logging.INFO, "parka"):
        parka.ingest("t", folder="landing", once=True)
    entry = log_entry(parka.LogFormatter("json").format(caplog.records[-1]))
    assert (entry["name"], entry["num_inserts"], entry["lag"]) == ("t", 1, 0)


# ---- Status ----


def test_status_tells_how_an_ingest_ended(cli):
    assert "no table" in cli("ingest", "t", "--status", status=1).stderr
    land("a.csv", "n\n1\n")
    ingest = ("ingest", "t", "--folder", "landing", "--commit-every", "20ms", "--log-format", "json")
    for number, state, status in ((signal.SIGKILL, "killed", 1), (signal.SIGTERM, "idle", 0)):
        land(f"{state}.csv", f"n\n1{status}\n")
        with started(cli, *ingest, stderr=subprocess.PIPE) as process:
            await_entry(process.stderr, "Committed")
            assert states(cli, status=0) == {"folder": "running"}
            cli(*ingest, "--once", "--file-option", "nonsense=1", status=1)  # A slip beside it is not its stop.
            process.send_signal(number)
            process.wait(60)
        assert states(cli, status=status) == {"folder": state}

    land("b.csv", "n\n2\nprivate,value\n")
    cli(*ingest, status=1)
    assert re.search(r"folder +stopped +20.*Z +bad input in b\.csv", cli(*ingest[:2], "--status", status=1).stdout)
    [found] = parka.ingest_status("t", folder="landing")
    assert (found.state, found.lag, found.lag_unit) == ("stopped", 1, "files")
    assert not any(b"private" in path.read_bytes() for path in Path("t").rglob("*") if path.is_file())

    Path("other").mkdir()
    Path("other/c.csv").write_text("n\n7\n")
    cli("ingest", "t", "--folder", "other", "--once")
    assert states(cli, status=1) == {"folder": "stopped", f"folder:{Path('other').resolve()}": "idle"}
    assert list(states(cli, "--folder", "other", status=0).values()) == ["idle"]
    cli(*ingest, "--once", "--on-error", "quarantine")
    assert set(states(cli, status=0).values()) == {"idle"}


def test_a_hop_that_stops_shows_in_health_and_status_while_the_others_go_on(cli):
    Path("p.toml").write_text(PIPELINE)
    land("a.csv", "id\n1\n2\n")

    def hop_states(status):
        return [hop["state"] for hop in json.loads(cli("pipeline", "status", "p.toml", "--json", status=status).stdout)]

    with started(cli, "pipeline", "run", "p.toml", *UNATTENDED, stderr=subprocess.PIPE) as process:
        address = await_entry(process.stderr, "Serving")["address"]
        assert await_entry(process.stderr, "ver: committed")["num_inserts"] == 2
        assert get(address, "/health")[0] == 200 and hop_states(0) == ["running", "running"]
        process.kill()
        process.wait(60)
    assert [hop.state for hop in parka.Pipeline.load("p.toml").status()] == ["killed", "killed"]

    land("b.csv", "id\n3\n")
    with started(cli, "pipeline", "run", "p.toml", *UNATTENDED, stderr=subprocess.PIPE) as process:
        address = await_entry(process.stderr, "Serving")["address"]
        await_entry(process.stderr, "ver: committed")
        land("c.csv", "id\n2\n")
        assert await_entry(process.stderr, "the key 2 is already")["level"] == "error"
        assert get(address, "/health")[::2] == (503, 'stopped: name="sil\\"ver"\n')

        value = scrape(address)
        assert [value("healthy", name=name) for name in ("bronze", 'sil"ver')] == [1, 0]
        assert (
            value("rows_total", name='sil"ver', operation="insert")
            == value("errors_total", kind="fatal", name='sil"ver')
            == 1
        )
        eventually(lambda: scrape(address)("lag_commits") == 1)
        land("d.csv", "id\n4\n")
        eventually(lambda: scrape(address)("lag_commits") == 2 and scrape(address)("lag_seconds") > 0)
        assert hop_states(1) == ["running", "stopped"]
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 1
    assert [hop.state for hop in parka.Pipeline.load("p.toml").status()] == ["idle", "stopped"]


def test_a_pipeline_of_tables_alone_is_idle_after_a_good_end():
    parka.write_hudi("bronze", pa.table({"id": [1]}), "append")
    pipeline = parka.Pipeline([parka.Hop("copy", {"table": "bronze"}, "copy")], errors_file="errors")
    with following(pipeline) as outcome:
        eventually(lambda: [(hop.state, hop.rows) for hop in pipeline.status()] == [("running", 1)])
    assert list(outcome.result()) == ["copy"] and pipeline.status()[0].state == "idle"


# ---- Lost connections. Those of S3 are in tests/s3, and a catalog's in test_catalogs.py. ----


def test_a_disk_that_fails_is_retried_unless_the_run_is_once(cli, faulty):
    land("a.csv", "n\n1\n")
    cli("ingest", "t", "--folder", "landing", "--once")
    land("b.csv", "n\n2\n")
    command = [*faulty("link_fails"), cli.path, "ingest", "t", "--folder", "landing", *UNATTENDED]
    assert subprocess.run([*command, "--once"], capture_output=True, check=False, timeout=60).returncode in (1, 3)
    with subprocess.Popen(command, bufsize=0, stderr=subprocess.PIPE) as process:
        try:
            address = await_entry(process.stderr, "Serving")["address"]
            assert "Input/output error" in await_entry(process.stderr, "trying again in 2 s")["message"]
            assert scrape(address)("errors_total", kind="storage") >= 2
        finally:
            process.kill()
    cli("ingest", "t", "--folder", "landing", "--once")
    assert rows("t", "n") == [1, 2]


@pytest.mark.slow
def test_a_broker_that_stays_down_fails_the_health_check_until_it_is_back(broker):
    topic, monitor = Topic(broker, 1), parka.Monitor("127.0.0.1:0")
    topic.send({"n": 1}, {"n": 2})
    with running("t", **topic.source, commit_every="1h", metrics=monitor) as run:
        eventually(lambda: scrape(monitor.address)("lag_messages") == 2)  # Read, but not yet committed.
        broker.stop(kill=True)
        try:
            eventually(lambda: scrape(monitor.address)("errors_total", kind="source"))
            eventually(lambda: not monitor.is_healthy())
            status, _, body = get(monitor.address, "/health")
            assert status == 503 and re.fullmatch(r'failing for \d\d s: name="t"\n', body)
        finally:
            broker.start()
        eventually(monitor.is_healthy)
        topic.send({"n": 3})
        eventually(lambda: scrape(monitor.address)("lag_messages") == 3)
    assert run.outcome.result().num_records == 3 and rows("t", "n") == [1, 2, 3]
    assert scrape(monitor.address)("lag_messages") == 0


@pytest.mark.slow
def test_a_registry_that_is_down_is_retried_and_one_that_refuses_stops_the_ingest(broker, registry):
    topic, monitor, avro = Topic(broker, 1), parka.Monitor(), Serializers(registry)
    topic.send(avro(record("Row", id="long"), {"id": 1}))
    registry.status = 503
    with running("t", **topic.source, format="avro", schema_registry=registry.url, metrics=monitor) as run:
        eventually(lambda: (Samples(monitor.metrics())("errors_total", kind="source") or 0) >= 2)
        registry.status = None
        run.taken(1)

        message = avro(record("Row", id="long", more="long"), {"id": 2, "more": 0})
        registry.status = 403
        topic.send(message)
        with pytest.raises(parka.StorageError, match="HTTP 403"):
            run.outcome.result(60)
    assert not monitor.is_healthy() and parka.ingest_status("t")[0].state == "stopped"
