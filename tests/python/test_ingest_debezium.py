"""The real connector's change events for tests/data/debezium/changes.sql, in JSON and in Avro."""

import base64
import json
import lzma
import math
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pytest
from avro_messages import Serializers
from ingesting import Topic, rows, running, types

import parka
from support import soak_count

pytestmark = pytest.mark.slow

RECORDED = Path(__file__).parent.parent / "data/debezium/messages.jsonl.xz"
GAP = "__debezium_unavailable_value"
LARGE = ("id", "city", "body", "raw", "doc", "words", "ints", "longs", "uuids", "blobs", "docs", "attrs")


@pytest.fixture
def topic(broker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = Topic(broker, 2)
    made.source["format"] = "debezium"
    return made


def in_json(table):
    found = map(json.loads, lzma.decompress(RECORDED.read_bytes()).splitlines())
    return [(m["key"], m["value"], m["headers"]) for m in found if m["topic"] == f"shop.public.{table}"]


@pytest.fixture(params=["json", "avro"])
def recorded(request, topic, registry):
    if request.param == "json":
        return in_json
    topic.source["schema_registry"], avro = registry.url, Serializers(registry).of_connect
    return lambda table: [(avro(key), avro(value), headers) for key, value, headers in in_json(table)]


def change(op, lsn=None, before=None, **after):
    key = {"id": (after or before)["id"]}
    return key, {"op": op, "before": before, "after": after or None, "source": {"lsn": lsn}, "ts_ms": 5}


def with_schema(message, **fields):
    image = {"field": "after", "type": "struct", "fields": [{"field": name, **each} for name, each in fields.items()]}
    return message[0], {"schema": {"type": "struct", "fields": [image]}, "payload": message[1]}


def large_row(id, city, n):
    text = f"{n}," * 1200
    arrays = [text], [n] * 600, [n] * 300, [UUID(int=n)] * 150, [text.encode()], [f'"{text}"']
    return id, city, text, text.encode(), f'"{text}"', *arrays, f'{{"k":"{text}"}}'


@pytest.mark.parametrize("stored", [0, 2, 4])
def test_unchanged_large_values_of_every_type_are_kept(topic, recorded, stored):
    """4 commits between the halves of a change of key, unless the delete waits for its insert."""
    messages, commits = recorded("large"), []
    layout = {"partition_by": "city", "table_type": "mor" if stored else "cow", "on_commit": commits.append}
    for part in messages[:stored], messages[stored:]:
        topic.send(*part)
        topic.once(**layout)
    assert rows("t", *LARGE) == [large_row(1, "lima", 1), large_row(2, "rome", 3), large_row(200, "oslo", 2)]
    assert {commit.num_late for commit in commits} == {0}


@pytest.mark.parametrize("first", [0, 1])
def test_the_halves_of_a_change_of_key_wait_for_each_other_across_partitions(topic, first):
    messages = in_json("large")
    halves = [messages[3:5], messages[5:6]]
    with running("t", **topic.source) as run:
        topic.send(*messages[:3])
        run.taken(3)
        topic.send(*halves[first], partition=first)
        topic.send(*messages[6:7] * (not first))
        topic.send(*halves[not first], partition=int(not first))
        run.taken(7 - first)
    assert rows("t", *LARGE)[-1] == large_row(100, "oslo", 2)


def test_without_headers_a_change_of_key_is_known_by_its_position(topic):
    topic.send(change("r", 1, id=1, body="a"), change("r", 1, id=2, body="b"), partition=1)
    topic.once()
    topic.send(change("c", 9, id=100, body=GAP))
    topic.send(change("d", 8, {"id": 1}), change("d", 9, {"id": 2}), partition=1)
    topic.once()
    assert rows("t", "id", "body") == [(100, "b")]


def test_a_value_that_cannot_be_known_is_never_stored(topic):
    replayed = [change("u", 3, id=3, body=GAP), change("d", 4, {"id": 3})]
    topic.send(change("c", 1, id=1, body="a"), *replayed, change("u", 5, id=2, body=GAP), change("c", id=4, body="d"))
    with pytest.raises(parka.BadInputError, match="offset 3: column 'body' has Debezium's placeholder"):
        topic.once()
    assert rows("t", "id", "body") == [(1, "a")]
    assert topic.once(on_error="quarantine").num_quarantined == 1
    assert rows("t", "id", "body") == [(1, "a"), (4, "d")]


@pytest.mark.parametrize(
    ("element", "value", "has_placeholder"),
    [("double", 0.5, False), ("int16", 1, False), ("boolean", True, False), ("int32", 1, True)],
)
@pytest.mark.parametrize("encoding", ["json", "avro"])
def test_a_null_that_may_be_an_unchanged_large_array_is_refused(
    topic, registry, encoding, element, value, has_placeholder
):
    def send(*changes):
        fields = [
            {"field": "id", "type": "int32"},
            {"field": "v", "type": "array", "optional": True, "items": {"type": element}},
        ]
        image = {"type": "struct", "name": "Value", "optional": True, "fields": fields}
        source = {"field": "source", "type": "struct", "name": "Source", "fields": [{"field": "lsn", "type": "int64"}]}
        parts = [{"field": "before", **image}, {"field": "after", **image}, source, {"field": "op", "type": "string"}]
        schemas = {"name": "Key", "fields": fields[:1]}, {"name": "t.Envelope", "fields": parts}
        for message in changes:
            whole = [{"schema": {"type": "struct", **s}, "payload": p} for s, p in zip(schemas, message, strict=True)]
            topic.send(tuple(encode(json.dumps(each)) for each in whole))

    encode = Serializers(registry).of_connect if encoding == "avro" else str.encode
    if encoding == "avro":
        topic.source["schema_registry"] = registry.url
    large = [value] * 300
    send(*(change("r", 1, id=id, v=large) for id in (1, 2, 3)), change("r", 1, id=4, v=[value]))
    topic.once()

    send(change("u", 2, id=1, v=None), change("u", 3, id=1, v=None))
    send(change("u", 4, {"id": 2, "v": large}, id=2, v=None), change("u", 5, id=4, v=None))
    send(change("d", 6, {"id": 3, "v": None}), change("c", 6, id=30, v=None), change("c", 7, id=5, v=None))
    if has_placeholder:
        topic.once()
        assert rows("t", "id", "v") == [(id, None) for id in (1, 2, 4, 5, 30)]
        return
    with pytest.raises(parka.BadInputError, match="column 'v' is null and was a large array.*REPLICA IDENTITY FULL"):
        topic.once()
    assert topic.once(on_error="quarantine").num_quarantined == 3
    assert rows("t", "id", "v") == [(1, large), (2, None), (4, None), (5, None)]


def test_a_null_for_a_large_array_is_refused_without_a_schema_too(topic):
    topic.send(change("r", 1, id=1, v=[0.5] * 300))
    topic.once()
    topic.send(change("u", 2, id=1, v=None))
    with pytest.raises(parka.BadInputError, match="column 'v' is null and was a large array"):
        topic.once()


def test_a_late_or_refused_row_takes_no_version_s_place(topic):
    topic.send(change("c", id=1, ts=5, body="new"), change("c", id=2, ts=1, body="b"))
    topic.once(ordering_fields="ts")
    topic.send(change("u", id=1, ts=1, body="old"), change("u", id=1, ts=6, body=GAP))
    topic.send(change("u", id=2, ts=2, body=GAP), change("u", id=2, ts=None, body=GAP))
    commits = []
    topic.once(on_error="quarantine", on_commit=commits.append)
    assert rows("t", "id", "ts", "body") == [(1, 6, "new"), (2, 2, "b")]
    assert commits[0].num_quarantined == 1


def test_the_placeholder_may_be_the_connector_s_own(topic):
    first = {"text": "a", "about": f"a {GAP}", "ints": [1], "raw": "YQ==", "pairs": {"k": "v"}}
    gaps = {"text": "hex:fe01", "about": GAP, "ints": [-2, 1], "raw": "/gE=", "pairs": {"hex:fe01": "hex:fe01"}}
    topic.send(change("c", id=1, **first), change("u", id=1, **gaps))
    topic.once(unavailable_value="hex:fe01")
    assert rows("t", *first) == [("a", GAP, [1], "YQ==", {"k": "v"})]


def test_gaps_whose_values_outgrow_memory_are_filled_over_several_commits(topic):
    bodies = [f"{n:05}" * 20_000 for n in range(60)]
    parka.write_hudi("t", pa.table({"id": range(60), "n": [0] * 60, "body": bodies}), record_key="id")
    topic.send(*(change("u", id=n, n=1, body=GAP) for n in range(60)))
    totals = topic.once(memory_limit="16MB")
    assert totals.num_records == 60 and totals.num_commits > 2
    assert rows("t", "n", "body") == [(1, body) for body in bodies]


@pytest.mark.parametrize("seed", range(soak_count(1, 20)))
def test_random_changes_with_gaps_leave_the_table_equal_to_its_source(topic, seed):
    chance, source = random.Random(seed), {}
    layout = {"partition_by": "city", "options": [{"hoodie.index.type": "SIMPLE"}, {}][seed % 2]}
    for first in range(0, 900, 300):
        events = []
        for lsn in range(first, first + 300):
            key, other, city = chance.randrange(30), chance.randrange(30), chance.choice("xy")
            body = source.pop(key, (None, None))[1]
            if body is None or chance.random() < 0.2:
                events.append(change("u" if body else "c", lsn, id=key, city=city, body=str(lsn)))
                source[key] = city, str(lsn)
            elif other in source or other == key:
                events.append(change("u", lsn, id=key, city=city, body=GAP))
                source[key] = city, body
            else:
                events += [change("d", lsn, {"id": key}), ({"id": key}, None)]
                if chance.random() < 0.7:
                    events.append(change("c", lsn, id=other, city=city, body=GAP))
                    source[other] = city, body
        for partition in range(2):
            topic.send(*(event for event in events if event[0]["id"] % 2 == partition), partition=partition)
        topic.once(**layout)
        assert rows("t", "id", "city", "body") == sorted((key, *row) for key, row in source.items())


def test_the_schema_gives_every_column_and_type(topic, recorded):
    messages = recorded("typed")
    for part in messages[:3], messages[3:]:
        topic.send(*part)
        topic.once()
    last, first, wide, row = sorted(parka.HudiTable("t").read_snapshot().to_arrow().to_pylist(), key=lambda r: r["id"])
    assert row == {
        "id": UUID("7bc5e479-7109-407f-976a-f1d41dee53db"),
        "amount": "1.2345",
        "huge": "-1" + "0" * 40,
        "price": Decimal("1.25"),
        "prices": [Decimal("1.5"), None, Decimal("-2.25")],
        "day": date(2020, 1, 1),
        "days": [date(2020, 1, 1), date(1969, 12, 31)],
        "at": datetime(2025, 1, 1, tzinfo=UTC),
        "wall": datetime(2025, 1, 1, 0, 0, 0, 1),
        "millis": datetime(2025, 1, 1, 0, 0, 0, 1000),
        "clock": time(10, 0, 1),
        "raw": b"hi",
        "ratio": 0.5,
        "small": 1,
        "never": None,
    }
    assert (wide["price"], wide["small"], types("t")["never"]) == (Decimal("12345678901.125"), 9999999999, "string")
    for found, end, ratio in (last, datetime.max, math.inf), (first, datetime.min, -math.inf):
        expected = end.date(), end.replace(tzinfo=UTC), end, end, end.time(), ratio
        assert tuple(found[name] for name in ("day", "at", "wall", "millis", "clock", "ratio")) == expected


def test_nanoseconds_are_cut_with_a_notice_but_not_from_an_ordering_column(topic):
    nanos, notices = {"type": "int64", "name": "io.debezium.time.NanoTimestamp"}, []
    topic.send(with_schema(change("c", id=1, t=-1), id={"type": "int32"}, t=nanos))
    topic.once(on_notice=notices.append)
    assert rows("t", "t") == [datetime(1969, 12, 31, 23, 59, 59, 999_999)]
    assert "column 't': digits below a microsecond were cut" in notices
    with pytest.raises(parka.BadInputError, match="ordering column must not lose"):
        topic.once("ordered", ordering_fields="t")
    topic.once("ordered", ordering_fields="t", file_options={"column-types": "t:int64"})
    assert rows("ordered", "t") == [-1]


def test_columns_that_hold_values_as_they_were_sent_go_on_so(topic):
    parka.HudiTable.create("t", pa.schema({"id": pa.int32(), "raw": pa.string(), "clock": pa.int64()}), record_key="id")
    clock = {"type": "int64", "name": "io.debezium.time.MicroTime"}
    row = {"id": 1, "raw": base64.b64encode(b"hi").decode(), "clock": 7, "unit price": 2}
    whole = {"type": "int32"}
    topic.send(with_schema(change("c", **row), id=whole, raw={"type": "bytes"}, clock=clock, **{"unit price": whole}))
    topic.once()
    assert rows("t", *row) == [tuple(row.values())]
    assert types("t") == {"id": "int32", "raw": "string", "clock": "int64", "unit_price": "int64"}


def test_the_key_comes_from_the_messages(topic, recorded):
    commits = []
    topic.send(*recorded("numbered"))
    topic.once(on_commit=commits.append)
    assert (rows("t", "id", "v"), commits[0].num_late) == ([(2, 20), (3, 3)], 0)


def test_an_update_is_never_a_second_row(topic, recorded):
    topic.send(*recorded("keyless"))
    with pytest.raises(parka.BadInputError, match="offset 2: it updates a row, but the table has no record key"):
        topic.once()
    assert rows("t", "msg") == ["a", "b"]
    assert topic.once("keyed", record_key="msg").num_records == 5
    assert rows("keyed", "msg", "n") == [("c", 1)]


def test_a_table_that_is_ordered_by_the_log_position_ignores_a_replay(topic, recorded):
    messages = recorded("numbered")
    columns = {"id": pa.decimal128(12), "_event_lsn": pa.int64(), "_change_operation_type": pa.string()}
    parka.HudiTable.create("t", pa.schema(columns), record_key="id", ordering_fields="_event_lsn")
    for part in messages, messages[:3]:
        topic.send(*part)
        topic.once()
        assert rows("t", "id", "v", "_change_operation_type") == [(2, 20, "u"), (3, 3, "c")]
    positions = [json.loads(value)["payload"]["source"]["lsn"] for _, value, _ in in_json("numbered")[2:4]]
    assert rows("t", "_event_lsn") == positions
