"""`parka ingest` from a real Kafka broker."""

import base64
import json
import os
import random
import signal
import socket
import subprocess
import time
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import confluent_kafka
import fastavro
import pyarrow as pa
import pytest
from ingesting import Topic, eventually, kill_at_random, rows, running, types
from processes import read_line, started

import parka
from kafka_broker import PASSWORD, USER
from support import soak_count

pytestmark = pytest.mark.slow


@pytest.fixture
def topic(broker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Topic(broker, 2)


def numbered(*numbers):
    return [{"n": number} for number in numbers]


def latest_commit_file():
    return max(Path("t/.hoodie/timeline").glob("*_*commit"))


def notes():
    with latest_commit_file().open("rb") as file:
        return next(fastavro.reader(file))["extraMetadata"]


def forge_notes(changed):
    with latest_commit_file().open("rb") as file:
        reader = fastavro.reader(file)
        [commit] = reader
    commit["extraMetadata"] |= changed
    with latest_commit_file().open("wb") as file:
        fastavro.writer(file, reader.writer_schema, [commit])


def test_rows_are_upserted_and_offsets_stored_as_hudi_s_streamer_spells_them(topic):
    assert topic.once() == parka.IngestTotals(0, 0, 0, 0)
    assert os.listdir() == []
    topic.send({"id": 1, "ts": 2, "v": "new"}, {"id": 1, "ts": 1, "v": "late"}, '{\r\n "id": 2,\n "ts": 1\n}\n')
    assert parka.ingest_lag("t", **topic.source) == 3
    assert topic.once(record_key="id", ordering_fields="ts", table_type="mor") == parka.IngestTotals(1, 3, 0, 0)
    assert notes()["deltastreamer.checkpoint.key"] == f"{topic.name},0:3,1:0"
    topic.send({"id": 3, "ts": 1, "Tip (€)": 0.5, "soon": None}, partition=1)
    assert parka.ingest_lag("t", **topic.source) == 1
    assert [topic.once().num_commits for _ in range(2)] == [1, 0]
    assert notes()["streamer.checkpoint.key.v2"] == f"{topic.name},0:3,1:1"
    assert list(types("t")) == ["id", "ts", "v", "Tip", "soon"]
    assert rows("t", "id", "v", "Tip") == [(1, "new", None), (2, None, None), (3, None, 0.5)]


def test_it_goes_on_from_where_hudi_s_streamer_stopped(topic):
    topic.send(*numbered(0, 1, 2))
    parka.write_hudi("t", pa.table({"n": [0, 1]}), mode="append")
    forge_notes({"streamer.checkpoint.key.v2": f"{topic.name},0:2,1:0"})
    assert [topic.once().num_records for _ in range(2)] == [1, 0]
    assert rows("t", "n") == [0, 1, 2]


def test_offsets_outlive_services_and_follow_a_restore(topic):
    options = {"hoodie.keep.min.commits": 3, "hoodie.keep.max.commits": 4, "hoodie.clean.commits.retained": 2}
    commits = []
    topic.send(*numbered(0))
    topic.once(record_key="n", table_type="mor", options=options, on_commit=commits.append)
    table = parka.HudiTable("t")
    for _ in range(6):
        table.upsert(pa.table({"n": [0]}))
        table.compact()
    assert commits[0].requested_time not in [instant.requested_time for instant in table.timeline()]
    before = table.latest_commit()
    topic.send(*numbered(1))
    assert topic.once().num_records == 1
    table.restore(before)
    assert topic.once().num_records == 1
    assert rows("t", "n") == [0, 1]


def test_two_topics_share_a_table_and_a_name_is_bound_to_its_source(topic, broker):
    other = Topic(broker, 1)
    for number, each in enumerate([topic, other, topic, other]):
        each.send(*numbered(number))
        assert each.once().num_records == 1
    assert rows("t", "n") == [0, 1, 2, 3]
    with pytest.raises(parka.BadInputError, match=f"is of kafka:{topic.name}, not of kafka:{other.name}"):
        other.once(name=f"kafka:{topic.name}")


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"table_type": "mor", "partition_by": "city"},
        {"partition_by": "city", "options": {"hoodie.index.type": "SIMPLE"}},
    ],
)
def test_a_tombstone_deletes_its_key_however_that_is_spelt(topic, layout):
    topic.send(*({"id": number, "ts": 9, "city": "ab"[number % 2]} for number in range(7)), ("0", None))
    topic.once(record_key="id", ordering_fields="ts", **layout)
    wrapped = {"schema": {"type": "struct", "fields": []}, "payload": {"id": 4}}
    topic.send(("1", None), ('"2"', None), ({"ID": 3, "shard": 1}, "null"), (wrapped, None), ("99", None), ("5", None))
    topic.send({"id": 5, "ts": 1, "city": "c"})
    topic.once()
    assert rows("t", "id", "city") == [(5, "c"), (6, "a")]
    assert list(types("t")) == ["id", "ts", "city"]


@pytest.mark.parametrize("seed", range(soak_count(2, 10)))
@pytest.mark.parametrize("options", [{}, {"hoodie.index.type": "SIMPLE"}])
def test_debezium_events_leave_the_table_equal_to_its_source(topic, seed, options):
    chance, source = random.Random(seed), {}
    for _ in range(3):
        events = []
        for _ in range(300):
            key = {"shop": chance.choice(["a", "b,c"]), "id": chance.randrange(25)}
            before = source.pop(tuple(key.values()), None)
            if before and chance.random() < 0.3:
                # Postgres sends placeholders for all but the key, unless it is told otherwise.
                told = chance.choice([before, {**key, "city": "", "v": 0}, None])
                events += [(key, {"op": "d", "before": told, "after": None}), *[(key, None)] * chance.randrange(2)]
                continue
            after = source[tuple(key.values())] = {**key, "city": chance.choice(["x", "y", None]), "v": len(events)}
            told = chance.choice([before, None])
            events.append((key, {"before": told, "after": after, "op": "u" if before else chance.choice("cr")}))
        topic.send(*events)
        topic.once(
            format="debezium",
            record_key=["shop", "id"],
            partition_by="city",
            table_type=["mor", "cow"][seed % 2],
            options=options,
        )
        assert rows("t", "shop", "id", "city", "v") == sorted(tuple(row.values()) for row in source.values())


def test_a_debezium_schema_gives_the_types(topic):
    def unscaled(number):
        return base64.b64encode(number.to_bytes(16, signed=True)).decode()

    decimal = {"scale": "2", "connect.decimal.precision": "30"}
    fields = [
        {"field": "day", "type": "int32", "name": "io.debezium.time.Date"},
        {"field": "price", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": decimal},
        {"field": "any", "type": "struct", "name": "io.debezium.data.VariableScaleDecimal"},
        {"field": "ms", "type": "int64", "name": "io.debezium.time.Timestamp"},
        {"field": "us", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
        {"field": "at", "type": "string", "name": "io.debezium.time.ZonedTimestamp"},
        {"field": "real", "type": "double"},
        {"field": "note", "type": "string"},
    ]
    schema = {"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": fields}]}
    row = {"day": 20089, "price": unscaled(-(10**25) - 1), "any": {"scale": 3, "value": unscaled(1500)}, "ms": 1500}
    row |= {"us": -1, "at": "2025-01-01T02:00:00+02:00", "real": 1, "note": "2025-01-01"}
    key = {"schema": {"type": "struct", "fields": fields[:1]}, "payload": {"day": 1}}
    events = [{"schema": schema, "payload": {"op": "c", "after": after}} for after in (row, {"day": 1})]
    topic.send(*events, (key, None))
    topic.once(format="debezium", record_key="day")
    assert rows("t", *row) == [
        (
            *(date(2025, 1, 1), Decimal("-100000000000000000000000.01"), "1.500"),
            *(datetime(1970, 1, 1, 0, 0, 1, 500_000), datetime(1969, 12, 31, 23, 59, 59, 999_999)),
            *(datetime(2025, 1, 1, tzinfo=UTC), 1.0, "2025-01-01"),
        )
    ]
    assert types("t")["real"] == "double"


def test_a_bad_change_event_changes_nothing(topic):
    def change(op, **after):
        return {"op": op, "before": None, "after": {"id": 1, **after}}

    topic.send(change("c", ts=1, city="a"))
    topic.once(format="debezium", record_key="id", ordering_fields="ts", partition_by="city")
    bad = [change("u", ts=None, city="b"), change("u", ts="x"), {"op": "t"}, {"id": 1}, {"op": "d"}]
    bad.append(change("u", id=2, ts=2, city="__debezium_unavailable_value"))
    topic.send(*bad)
    assert topic.once(format="debezium", on_error="quarantine").num_quarantined == len(bad)
    assert rows("t", "id", "ts", "city") == [(1, 1, "a")]
    assert [json.loads(record) for _, record in rows("t_quarantine", "offset", "record")] == bad


BAD_MESSAGES = [
    ((None, b'{"id": "x", "junk": 1}'), "column 'id'"),
    ((b"k", b'{"junk": 1}'), "the key column 'id' is null"),
    ((None, b'{"id": 5'), "cut off"),
    ((None, b'{"id": 5} {"id": 6}'), "expected the end"),
    ((None, b'[{"id": 5}]'), "not an object"),
    ((None, b""), "empty"),
    ((None, b'{"id": 5, "day": "03/04/2025"}'), "column 'day'"),
    ((None, b'{"id": 5, "id": 6}'), "repeats"),
    ((None, b"\0\0\0\0\x01\x02"), "schema registry"),
    ((b"k", b'{"id": 5, "s": "\xff"}'), "not UTF-8"),
    ((None, None), "has no key"),
    ((b"five", None), "column 'id'"),
    ((b"\0\0\0\0\0\0\0\x05", None), "neither text nor JSON"),
    ((b'{"other": 5}', None), "lacks the key field 'id'"),
]


def test_a_bad_message_stops_at_its_offset_or_goes_to_the_quarantine(topic):
    parka.HudiTable.create("t", pa.schema({"id": pa.int64(), "day": pa.date32()}), record_key="id")
    topic.send(*(each for i, (bad, _) in enumerate(BAD_MESSAGES) for each in ({"id": 100 + i}, bad)), {"id": 0})
    for _ in range(2):
        with pytest.raises(parka.BadInputError, match=f"^topic {topic.name}, partition 0, offset 1: column 'id'"):
            topic.once()
        assert rows("t", "id") == [100]
        assert notes()["deltastreamer.checkpoint.key"] == f"{topic.name},0:1,1:0"

    assert topic.once(on_error="quarantine").num_quarantined == len(BAD_MESSAGES)
    assert rows("t", "id") == [0, *range(100, 100 + len(BAD_MESSAGES))]
    assert list(types("t")) == ["id", "day"]
    found = rows("t_quarantine", "offset", "partition", "base64", "key", "record", "reason")
    for i, (offset, partition, encoded, key, record, reason) in enumerate(found):
        decode = base64.b64decode if encoded else str.encode
        message = tuple(None if part is None else decode(part) for part in (key, record))
        assert (offset, partition, message) == (2 * i + 1, 0, BAD_MESSAGES[i][0])
        assert BAD_MESSAGES[i][1] in reason
    assert len(found) == len(BAD_MESSAGES)


def test_digits_below_a_microsecond_do_not_stop_the_ingest(topic):
    table = parka.HudiTable.create("t", pa.schema({"id": pa.int64(), "at": pa.timestamp("us", "UTC")}), "id")
    topic.send({"id": 1, "at": "2024-01-01T10:00:00.123456789Z"})
    notices = []
    topic.once(on_notice=notices.append)
    assert table.read_snapshot().to_arrow()["at"].to_pylist() == [datetime(2024, 1, 1, 10, 0, 0, 123456, UTC)]
    assert "column 'at' has digits below a microsecond, which were cut" in notices


def test_bad_messages_alone_make_no_table(topic):
    topic.send("junk", {"n": None})
    with pytest.raises(parka.BadInputError, match="no good row to take its columns from"):
        topic.once(on_error="quarantine", record_key="n")
    assert os.listdir() == []
    topic.send(*numbered(1))
    assert topic.once(on_error="quarantine", record_key="n") == parka.IngestTotals(1, 3, 2, 0)
    assert types("t") == {"n": "int64"}


def test_offsets_that_are_gone_are_reported(topic, broker):
    topic.send(*numbered(0, 1))
    broker.expire(topic.name, 0, 1)
    topic.once()
    topic.send(*numbered(2, 3, 4))
    broker.expire(topic.name, 0, 4)
    with pytest.raises(parka.HistoryCleanedError, match="partition 0: the offsets 2 to 3 were deleted"):
        topic.once()
    notices = []
    topic.once(skip_lost=True, on_notice=notices.append)
    assert (rows("t", "n"), ["2 to 3" in notice for notice in notices]) == ([1, 4], [True])

    for partitions, message in [(1, "had 2 partitions and now has 1"), (2, "offset 5, but the partition ends at 1")]:
        broker.delete_topic(topic.name)
        broker.create_topic(partitions, topic.name)
        topic.send(*numbered(9))
        with pytest.raises(parka.HistoryCleanedError, match=message):
            topic.once()
    topic.once(skip_lost=True)
    assert rows("t", "n") == [1, 4, 9]


def make_anew(topic, *messages):
    topic.broker.delete_topic(topic.name)
    topic.broker.create_topic(2, topic.name)
    topic.send(*messages)


def test_a_topic_that_was_made_anew_is_noticed_though_it_has_grown(topic):
    topic.send(*numbered(0, 1))
    topic.once()
    # As release 0.1.0 left it. The next commit learns the marks, also of a partition that has no news.
    forge_notes({name: text.replace("marks", "other") for name, text in notes().items()})
    topic.send(*numbered(2), partition=1)
    topic.once()

    make_anew(topic, *numbered(0, 1, 7))
    topic.send(*numbered(8), partition=1)
    with pytest.raises(parka.HistoryCleanedError, match="no longer holds the message that was read there"):
        topic.once()
    assert [topic.once(skip_lost=True).num_records, topic.once().num_records] == [4, 0]
    assert rows("t", "n") == [0, 0, 1, 1, 2, 7, 8]


def test_a_topic_that_is_made_anew_while_the_ingest_is_frozen_is_noticed(topic, cli):
    topic.send(*numbered(0))
    arguments = ("ingest", "t", *topic.flags, "--commit-every", "300ms", "--json")
    with started(cli, *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert read_line(process.stdout)
        process.send_signal(signal.SIGSTOP)
        make_anew(topic, *numbered(5, 6))
        time.sleep(0.5)
        process.send_signal(signal.SIGCONT)
        assert b"made anew" in process.communicate(timeout=60)[1]
    assert rows("t", "n") == [0]


def test_a_newer_librdkafka_knows_a_topic_by_its_id(topic, cli, monkeypatch):
    [library] = Path(confluent_kafka.__file__).parent.parent.glob("confluent_kafka.libs/librdkafka*")
    monkeypatch.setenv("PARKA_LIBRDKAFKA", str(library))
    topic.send(*numbered(0))
    for _ in range(2):
        cli("ingest", "t", *topic.flags, "--once")
    make_anew(topic, *numbered(0, 1))
    assert "had the id" in cli("ingest", "t", *topic.flags, "--once", status=1).stderr


def test_an_outage_that_outlasts_a_compacted_topic_s_tombstones_is_noticed(topic, broker):
    eager = {"cleanup.policy": "compact", "segment.ms": "50", "min.cleanable.dirty.ratio": "0"}
    brief, lasting = (Topic(broker, 1, eager | {"delete.retention.ms": ms}) for ms in ("50", "3600000"))
    for each in brief, lasting:
        each.send(("1", {"n": 1}), ("2", {"n": 2}))
        each.once(each.name, record_key="n")
        each.send(("1", None), ("2", {"n": 2}), ("2", {"n": 2}))

    def has_lost(each, offset):
        each.send(("3", {"n": 3}))  # Only a closed segment is compacted.
        return offset not in broker.offsets(each.name)

    eventually(lambda: has_lost(brief, 2) & has_lost(lasting, 3))
    lasting.once(lasting.name)
    assert rows(lasting.name, "n") == [2, 3]
    with pytest.raises(parka.HistoryCleanedError, match="may have removed tombstones among the offsets 2 to"):
        brief.once(brief.name)
    notices = []
    brief.once(brief.name, skip_lost=True, on_notice=notices.append)
    assert (rows(brief.name, "n"), ["tombstones" in notice for notice in notices]) == ([1, 2, 3], [True])
    brief.once("afresh", record_key="n")
    assert rows("afresh", "n") == [2, 3]


def test_streamer_s_offset_may_lie_in_an_open_transaction(topic, broker):
    producer = broker.producer({"transactional.id": topic.name})
    producer.init_transactions(60)
    producer.begin_transaction()
    for number in range(3):
        producer.produce(topic.name, json.dumps({"n": number}), partition=0)
    producer.flush(60)
    parka.write_hudi("t", pa.table({"n": [0, 1]}), mode="append")
    forge_notes({"streamer.checkpoint.key.v2": f"{topic.name},0:2,1:0"})
    assert topic.once().num_records == 0
    producer.commit_transaction(60)
    eventually(lambda: topic.once().num_records)
    assert rows("t", "n") == [0, 1, 2]


def test_streamer_s_position_in_another_topic_survives(topic, broker):
    other = Topic(broker, 1)
    topic.send(*numbered(0, 1))
    other.send(*numbered(5))
    parka.write_hudi("t", pa.table({"n": [0]}), mode="append")
    streamer = {"deltastreamer.checkpoint.key": f"{topic.name},0:1,1:0", "deltastreamer.checkpoint.reset_key": "r"}
    forge_notes(streamer)
    other.once()
    assert streamer.items() <= notes().items()
    topic.once()
    assert rows("t", "n") == [0, 1, 5]


def test_offsets_of_another_cluster_are_refused(topic):
    topic.send(*numbered(0))
    topic.once()
    forge_notes({name: text.replace("parkaTestCluster", "another") for name, text in notes().items()})
    with pytest.raises(parka.HistoryCleanedError, match="of the cluster another000000, but this is parkaTestCluster"):
        topic.once()


def test_offsets_that_go_while_it_runs_are_reported(topic, broker):
    topic.send(*({"n": number, "pad": "x" * 100_000} for number in range(40)))
    slow = {"queued.min.messages": 1, "max.partition.fetch.bytes": 1000}
    expired = []

    def expire(_):
        expired.append(expired or broker.expire(topic.name, 0, 39))

    with pytest.raises(parka.HistoryCleanedError, match="to 38 were deleted"):
        topic.once(kafka_options=slow, commit_every="1ms", on_commit=expire)
    taken = rows("t", "n")
    assert taken == list(range(len(taken)))


def test_only_committed_transactions_are_read(topic, broker):
    producer = broker.producer({"transactional.id": topic.name})
    producer.init_transactions(60)
    for number, end in enumerate([producer.commit_transaction, producer.abort_transaction, producer.flush]):
        producer.begin_transaction()
        producer.produce(topic.name, json.dumps({"n": number}), partition=0)
        producer.flush(60)
        end(60)
    topic.send(*numbered(3))
    eventually(
        lambda: topic.once().num_commits is not None and notes()["deltastreamer.checkpoint.key"].endswith("0:4,1:0")
    )
    assert rows("t", "n") == [0]
    broker.expire(topic.name, 0, 4)  # Markers and aborted messages are no loss.
    producer.commit_transaction(60)
    eventually(lambda: topic.once().num_records)
    assert rows("t", "n") == [0, 2, 3]
    with pytest.raises(parka.BadInputError, match="isolation.level must stay read_committed"):
        topic.once(kafka_options={"isolation.level": "read_uncommitted"})


def test_it_notices_new_partitions_and_rides_out_a_restart(topic, broker):
    with running("t", **topic.source) as run:
        topic.send(*numbered(0))
        run.taken(1)
        broker.grow_topic(topic.name, 3)
        topic.send(*numbered(1), partition=2)
        run.taken(2)
        broker.restart()
        for partition in range(3):
            topic.send(*numbered(2 + partition), partition=partition)
        run.taken(5)
        eventually(lambda: run.notices[-1:] == ["Kafka answers again"])
    assert any(notice.startswith("waiting for Kafka") for notice in run.notices)
    assert rows("t", "n") == [0, 1, 2, 3, 4]


def test_it_commits_when_memory_is_due(topic):
    topic.send(*({"n": number, "pad": "x" * 1000} for number in range(6000)))
    assert topic.once(commit_every="1h", memory_limit="8MB").num_commits >= 4
    assert rows("t", "n") == list(range(6000))


def test_sigterm_commits_what_was_read(topic, cli):
    topic.send(*numbered(1, 2))
    arguments = ("ingest", "t", *topic.flags, "--commit-every", "1h", "--kafka-option", "debug=fetch", "--json")
    with started(cli, *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # The fetch after the one that brought them comes back only after a wait, by when they have been read.
        for _ in range(3):
            while b"[0] at offset 2 " not in read_line(process.stderr):
                assert process.poll() is None
        assert not os.path.exists("t")
        process.send_signal(signal.SIGTERM)
        output, _ = process.communicate(timeout=30)
    assert (process.returncode, json.loads(output)["num_records"], rows("t", "n")) == (0, 2, [1, 2])


def test_settings_reach_librdkafka_so_tls_and_sasl_work(topic, broker, cli):
    topic.send(*numbered(1))
    Path("kafka.conf").write_text(
        f"# A login\nsecurity.protocol = SASL_SSL\nsasl.mechanism=PLAIN\r\n\nssl.ca.location={broker.certificate}\n"
        f"sasl.username={USER}\nsasl.password={PASSWORD}"
    )
    arguments = ["ingest", "t", "--kafka", broker.sasl_address, "--topic", topic.name, "--kafka-config", "kafka.conf"]
    assert "Authentication failed" in cli(*arguments, "--kafka-option", "sasl.password=wrong", status=1).stderr
    assert "sasl.pasword" in cli(*arguments, "--kafka-option", "sasl.pasword=x", status=1).stderr
    cli(*arguments, "--once")
    assert rows("t", "n") == [1]
    assert not any(PASSWORD.encode() in path.read_bytes() for path in Path("t").rglob("*") if path.is_file())

    assert topic.once(name="late", kafka_options={"auto.offset.reset": "latest"}) == parka.IngestTotals(1, 0, 0, 0)
    topic.send(*numbered(2))
    assert topic.once(name="late").num_records == 1


def test_a_source_that_is_not_there_is_named(topic):
    with pytest.raises(parka.BadInputError, match="Kafka has no topic absent"):
        topic.once(topic="absent")
    with pytest.raises(parka.UnsupportedError, match="json, avro or debezium, not as 'protobuf'"):
        topic.once(format="protobuf")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(parka.StorageError, match="has sent nothing for 100 ms.*Connection refused"):
            topic.once(kafka=f"127.0.0.1:{unheard.getsockname()[1]}", kafka_options={"socket.timeout.ms": 100})


def test_a_keyless_table_shows_that_kills_apply_no_offset_twice(topic, broker, cli):
    parka.HudiTable.create("t", pa.schema({"n": pa.int64()}), table_type="mor")
    rounds, each = soak_count(24, 200), 40
    producer = broker.producer({"batch.num.messages": 4})

    def feed(number):
        for n in range(number * each, (number + 1) * each):
            producer.produce(topic.name, json.dumps({"n": n} if n % 7 else {"n": f"x{n}"}), partition=n % 2)
        assert not producer.flush(60)

    trickle = ["--kafka-option", "max.partition.fetch.bytes=100"]
    kill_at_random(cli, ["t", *topic.flags, *trickle, "--on-error", "quarantine"], rounds, feed)
    topic.once(on_error="quarantine")
    assert rows("t", "n") == [n for n in range(rounds * each) if n % 7]
    assert rows("t_quarantine", "partition", "offset") == sorted((n % 2, n // 2) for n in range(0, rounds * each, 7))
    assert parka.HudiTable("t").verify() == []


def test_a_queue_that_is_always_full_loses_no_message(broker, tmp_path):
    topic = broker.create_topic(2)
    for start in range(0, 3000, 1000):
        broker.produce(topic, ({"id": number, "text": "x" * 500} for number in range(start, start + 1000)))
    small = {"queued.min.messages": "50", "max.partition.fetch.bytes": "1000"}
    parka.ingest(tmp_path / "t", kafka=broker.address, topic=topic, kafka_options=small, once=True)
    assert rows(tmp_path / "t", "id") == list(range(3000))
