"""`parka ingest --retry-quarantine`: each record goes in once, and undoes nothing that came after it."""

import json
import random
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from ingesting import rows
from processes import started

import parka
from support import soak_count


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create(key="id", **arguments):
    """A value from 2**31 on is bad until the column is widened."""
    schema = pa.schema({"id": pa.int64(), "ts": pa.int64(), "n": pa.int32()})
    return parka.HudiTable.create("t", schema, key, **arguments)


def widen():
    parka.HudiTable("t").upsert(pa.table({"id": [0], "ts": [0], "n": [BIG]}))


BIG = 2**40


def land(name, content):
    Path("in", name).parent.mkdir(parents=True, exist_ok=True)
    Path("in", name).write_bytes(content if isinstance(content, bytes) else content.encode())


def take(name, content):
    land(name, content)
    return parka.ingest("t", folder="in", once=True, on_error="quarantine")


def retry(**arguments):
    notices = []
    totals = parka.ingest("t", retry_quarantine=True, on_notice=notices.append, **arguments)
    return totals.num_records - totals.num_quarantined, "\n".join(notices)


def correct(**columns):
    bad = parka.HudiTable("t_quarantine")
    stored = bad.read_snapshot().to_arrow()
    bad.upsert(
        pa.Table.from_pylist(
            [row | {k: f(row[k]) for k, f in columns.items()} for row in stored.to_pylist()], stored.schema
        )
    )


def test_records_that_now_fit_go_in_and_the_others_stay(cli):
    create()
    take("a.csv", f"Report\n\nn;ts;id\n1;1;1\n{BIG};1;2\nx;1;3\n1;2;3;4;5\n")
    take("b.json", f'[{{"id": 4,\n "n": {BIG}}}, {{"n": 1}}]')
    Path("in/a.csv").unlink()
    before = len(parka.HudiTable("t").timeline())
    assert (retry()[0], len(parka.HudiTable("t").timeline())) == (0, before)

    widen()
    land("c.csv", "id,ts,n\n5,1,5\n")
    notes = cli("ingest", "t", "--folder", "in", "--retry-quarantine").stderr
    assert "a.csv, line 6 stays in the quarantine: column 'n'" in notes
    assert rows("t", "id", "n") == [(0, BIG), (1, 1), (2, BIG), (4, BIG)]
    assert rows("t_quarantine", "position") == ["a.csv, line 6", "a.csv, line 7", "b.json, line 2"]
    assert retry(folder="in", once=True)[0] == 1
    assert rows("t", "id") == [0, 1, 2, 4, 5]


def test_a_retry_takes_file_options_folders_columns_and_corrections():
    take("city=oslo/a.csv", "id,v\n1,é\n")
    take("city=lima/b.csv", "id,v\n2,Łódź\n".encode("cp1250") + '3,é,x\n4,"a\n'.encode())
    assert retry(file_options={"encoding": "windows-1250"})[0] == 1
    correct(record=lambda record: record.removesuffix(",x"))
    assert retry(file_options={"encoding": "windows-1250"})[0] == 1
    assert rows("t", "id", "v", "city") == [(1, "é", "oslo"), (2, "Łódź", "lima"), (3, "é", "lima")]
    assert rows("t_quarantine", "record") == ['4,"a']


def test_a_line_of_a_file_with_no_header_is_read_without_one():
    options = {"header": "false"}
    land("a.csv", "1,a\n2,b\n3,c,d\n")
    parka.ingest("t", folder="in", once=True, on_error="quarantine", file_options=options)
    correct(record=lambda record: record.removesuffix(",d"))
    assert (retry(file_options=options)[0], parka.HudiTable("t").read_snapshot().to_arrow().num_rows) == (1, 3)


def test_a_whole_file_is_read_again_unless_it_has_changed_or_had_grown():
    create(key=None)
    take("grown.csv", "id,ts,n\n1,1,1\n")
    take("grown.csv", "id,ts,n\n1,1,1\n2,1,1\n")
    for name in ("wide.csv", "other.csv"):
        take(name, f"id,ts,n\n3,1,1\n{name},1,1\n".encode("utf-16-le"))
    land("other.csv", "id,ts,n\n4,1,1\n".encode("utf-16-le"))
    assert [retry(file_options={"encoding": "utf-16le"})[0] for _ in range(2)] == [1, 0]
    assert rows("t", "id") == [1, 3]
    assert rows("t_quarantine", "position") == ["grown.csv", "other.csv", "wide.csv, line 3"]


def test_a_row_that_the_table_refused_is_read_from_its_json():
    create()
    Path("in").mkdir()
    pq.write_table(pa.table({"id": [1, None], "ts": [1, 1], "n": pa.array([1, 2], pa.int32())}), "in/a.parquet")
    parka.ingest("t", folder="in", once=True, on_error="quarantine")
    correct(record=lambda record: json.dumps(json.loads(record) | {"id": 2}))
    assert (retry(format="parquet")[0], rows("t", "id", "n")) == (1, [(1, 1), (2, 2)])


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_an_old_record_undoes_no_later_write_or_delete(table_type):
    table = create(table_type=table_type)
    take("1.csv", "id,ts,n\n1,1,1\n2,1,1\n3,1,1\n")
    take("2.csv", "id,ts,n\n" + "".join(f"{key},1,{BIG}\n" for key in (1, 2, 3, 4, 5, 6)) + "6,1,6\n")
    take("3.csv", "id,ts,n\n2,1,2\n4,1,4\n")
    table.delete("id IN (3, 4)")
    take("4.csv", f"n,id,ts\n{BIG + 1},1,1\n")
    take("5.csv", f"n,id,ts\n{BIG + 1},2,1\n")
    widen()
    applied, notices = retry()
    assert (applied, notices.count("its key was written or deleted")) == (4, 4)
    assert rows("t", "id", "n") == [(0, BIG), (1, BIG + 1), (2, BIG + 1), (5, BIG), (6, 6)]

    time.sleep(0.002)
    correct(quarantined_at=lambda _: datetime.now(UTC))
    assert (retry()[0], rows("t_quarantine", "id")) == (4, [])


def test_ordering_values_decide_unless_they_tie():
    create(ordering_fields="ts")
    take("1.csv", f"id,ts,n\n1,1,{BIG}\n2,2,{BIG}\n3,3,{BIG}\n")
    take("2.csv", "id,ts,n\n1,2,1\n2,2,2\n3,2,3\n")
    widen()
    commits = []
    retry(on_commit=commits.append)
    assert (rows("t", "n"), [commit.num_late for commit in commits]) == ([1, 2, BIG, BIG], [1])
    assert rows("t_quarantine", "position") == ["1.csv, line 3"]


def test_kills_and_rivals_neither_repeat_nor_lose_a_record(cli):
    create(key=None, table_type="mor")
    count, chance = soak_count(24, 300), random.Random(0)
    for number in range(count):  # Each other one has another header, and so takes a commit of its own.
        land(f"{number:03}.csv", f"ts,id,n\n1,{number},x\n" if number % 2 else f"id,ts,n\n{number},1,x\n")
    parka.ingest("t", folder="in", once=True, on_error="quarantine")
    command = ("ingest", "t", "--retry-quarantine", "--null", "x", "--json")
    while rows("t_quarantine", "id"):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with started(cli, *command, **streams) as first, started(cli, *command, **streams) as second:
            first.stdout.readline()
            time.sleep(chance.random() / 50)
            first.kill()
            second.kill()
    assert rows("t", "id") == list(range(count))


@pytest.mark.slow
@pytest.mark.parametrize("form", ["json", "debezium"])
def test_messages_are_retried_without_their_broker(cli, broker, form):
    topic = broker.create_topic(1)

    def send(*values):
        changes = [{"id": key, "ts": 1, "n": n} for key, n in values]
        broker.produce(topic, [{"op": "u", "after": row} if form == "debezium" else row for row in changes], 0)
        return parka.ingest("t", kafka=broker.address, topic=topic, format=form, once=True, on_error="quarantine")

    create()
    send((1, BIG), (1, BIG + 1), (2, BIG), (3, "x"))
    send((2, 2))
    position = parka.HudiTable("t").checkpoint(f"kafka:{topic}")
    widen()
    assert "4 quarantined records are of other sources" in retry()[1]
    cli("ingest", "t", "--topic", topic, "--format", form, "--retry-quarantine")
    assert rows("t", "id", "n") == [(0, BIG), (1, BIG + 1), (2, 2)]
    assert (rows("t_quarantine", "offset"), parka.HudiTable("t").checkpoint(f"kafka:{topic}")) == ([2, 3], position)
    assert send((4, 4)).num_records == 1


@pytest.mark.slow
def test_a_retried_update_keeps_the_value_that_debezium_left_out(broker):
    topic = broker.create_topic(1)
    schema = pa.schema({"id": pa.int64(), "n": pa.int64(), "body": pa.string()})
    parka.HudiTable.create("t", schema, "id").upsert(pa.table({"id": [1], "n": [1], "body": ["long"]}))
    broker.produce(topic, [{"op": "u", "after": {"id": 1, "n": "2,0", "body": "__debezium_unavailable_value"}}], 0)
    source = {"topic": topic, "format": "debezium"}
    assert parka.ingest("t", kafka=broker.address, **source, once=True, on_error="quarantine").num_quarantined == 1
    assert retry(**source, file_options={"decimal": ","})[0] == 1
    assert rows("t", "n", "body") == [(2, "long")]
