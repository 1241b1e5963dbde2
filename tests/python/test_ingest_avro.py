"""Avro messages of Confluent's serializers, from a real broker and a mock of a schema registry."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pytest
from avro_messages import Serializers, record
from confluent_kafka.schema_registry import Schema, SchemaReference
from ingesting import Topic, eventually, rows, running, types

import parka

pytestmark = pytest.mark.slow

PLAIN = record("Row", id="long", v="string")


@pytest.fixture
def avro(registry):
    return Serializers(registry)


@pytest.fixture
def topic(broker, registry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = Topic(broker, 1)
    made.source |= {"format": "avro", "schema_registry": registry.url}
    return made


def test_every_type_arrives(topic, avro):
    columns = {
        "id": ({"type": "string", "logicalType": "uuid"}, UUID(int=7)),
        "flag": ("boolean", True),
        "real": ("float", 0.5),
        "raw": ("bytes", b"\xff"),
        "fixed": ({"type": "fixed", "name": "Two", "size": 2}, b"ab"),
        "suit": ({"type": "enum", "name": "Suit", "symbols": ["A", "B"]}, "B"),
        "price": ({"type": "bytes", "logicalType": "decimal", "precision": 64, "scale": 2}, Decimal("-1.25")),
        "day": ({"type": "int", "logicalType": "date"}, date(2025, 1, 2)),
        "at": ({"type": "long", "logicalType": "timestamp-millis"}, datetime(2025, 1, 2, tzinfo=UTC)),
        "list": ({"type": "array", "items": ["null", "int"]}, [1, None]),
        "inner": (["null", record("Inner", x="double", y=["string", "null"])], {"x": 1.5, "y": None}),
        "never": (["null", "long"], None),
    }
    schema = record("All", **{name: each[0] for name, each in columns.items()}, map={"type": "map", "values": "int"})
    row = {name: each[1] for name, each in columns.items()}
    topic.send(avro(schema, row | {"map": {"k": 1}}))
    topic.once(record_key="id")
    assert rows("t", *row, "map") == [(*row.values(), [("k", 1)])]
    assert types("t")["never"] == "int64"


def test_schemas_evolve_within_a_commit_and_between_commits(topic, avro):
    def suit(*symbols):
        return {"type": "enum", "name": "Suit", "symbols": symbols}

    old = record("Row", id="int", n="int", suit=suit("A"), gone="string")
    new = record("Row", n="long", id="int", suit=suit("A", "B"), added="double")
    topic.send(avro(old, {"id": 1, "n": 1, "suit": "A", "gone": "x"}))
    topic.once(record_key="id")
    newer = [avro(new, {"id": id, "n": 2**40, "suit": "B", "added": 0.5}) for id in (2, 3)]
    topic.send(newer[0], *(avro(old, {"id": id, "n": 7, "suit": "A", "gone": "y"}) for id in (2, 3)), newer[1])
    topic.once()
    assert rows("t", "id", "n", "suit", "gone", "added") == [
        (1, 1, "A", "x", None),
        (2, 7, "A", "y", None),
        (3, 2**40, "B", None, 0.5),
    ]


@pytest.mark.parametrize("together", [True, False])
def test_a_nested_field_that_a_message_lacks_is_null(topic, avro, together):
    for id, names in enumerate(["a", "ab", "b"]):
        inner = record("Inner", **dict.fromkeys(names, "long"))
        schema = record(
            "Row", id="long", o=inner, l={"type": "array", "items": "Inner"}, m={"type": "map", "values": "Inner"}
        )
        value = dict.fromkeys(names, id)
        topic.send(avro(schema, {"id": id, "o": value, "l": [value], "m": {"k": value}}))
        if not together or id == 2:
            topic.once(record_key="id")

    wanted = [{"a": 0, "b": None}, {"a": 1, "b": 1}, {"a": None, "b": 2}]
    assert rows("t", "id", "o", "l", "m") == [(id, each, [each], [("k", each)]) for id, each in enumerate(wanted)]


def test_a_tombstone_s_key_may_be_avro_json_or_text(topic, avro):
    keys = [avro(record("Key", id="int"), {"id": 1}), avro("long", 2), {"id": 3}, "4"]
    topic.send(*(avro(PLAIN, {"id": n, "v": "a"}) for n in range(6)), *((key, None) for key in keys))
    topic.send(avro(PLAIN, {"id": 4, "v": "back"}))
    topic.once(record_key="id")
    assert rows("t", "id", "v") == [(0, "a"), (4, "back"), (5, "a")]


def test_a_schema_may_refer_to_others(topic, avro, registry):
    registry.register("a place", {"schema": json.dumps(record("geo.Place", city="string"))})
    reference = SchemaReference("geo.Place", "a place", 1)
    schema = Schema(json.dumps(record("Trip", start="geo.Place", end="geo.Place")), "AVRO", [reference])
    topic.send(avro(schema, {"start": {"city": "oslo"}, "end": {"city": "lima"}}))
    topic.once()
    assert rows("t", "start", "end") == [({"city": "oslo"}, {"city": "lima"})]


def test_bad_messages_are_found_among_good_ones(topic, avro, registry):
    good = avro(PLAIN, {"id": 1, "v": "a"})
    protobuf = registry.register("other", {"schemaType": "PROTOBUF", "schema": "syntax"})["id"]
    bad = [
        (good[:-1], "does not match its Avro schema"),
        (good + b"x", "longer than its fields"),
        (good[:-1] + b"\xff", "column 'v' is not UTF-8"),
        (b'{"id": 1}', "does not start with a zero byte"),
        (b"\0\0\0\1\0\2", "its schema, number 256"),
        (b"\0\0\0\0" + bytes([protobuf, 0]), "PROTOBUF"),
        (avro("long", 1), "not a record"),
        (avro(record("Row", id="string"), {"id": "x"}), "column 'id'"),
    ]
    topic.send(*(each for n, (message, _) in enumerate(bad) for each in (avro(PLAIN, {"id": n, "v": "a"}), message)))
    with pytest.raises(parka.BadInputError, match="offset 1: it does not match"):
        topic.once(record_key="id")
    assert rows("t", "id") == [0]
    topic.once(on_error="quarantine")
    assert rows("t", "id") == list(range(len(bad)))
    for (_, reason), (_, expected) in zip(rows("t_quarantine", "offset", "reason"), bad, strict=True):
        assert expected in reason


def test_a_registry_that_is_down_or_wrong_makes_no_bad_record(topic, avro, registry):
    topic.send(avro(PLAIN, {"id": 1, "v": "a"}))
    with pytest.raises(parka.StorageError, match="does not answer as a schema registry"):
        topic.once(on_error="quarantine", schema_registry=f"{registry.url}/wrong")
    registry.status = 503
    with pytest.raises(parka.StorageError, match="HTTP 503"):
        topic.once(on_error="quarantine", kafka_options={"socket.timeout.ms": 1000})
    for recovers in False, True:
        with running("t", **topic.source, on_error="quarantine") as run:
            eventually(lambda: run.notices)
            assert run.notices[0].startswith("waiting for the schema registry")
            if recovers:
                registry.status = None
                run.taken(1)
        assert run.outcome.result().num_records == recovers
    assert [path.name for path in Path().iterdir()] == ["t"]


def test_the_login_is_sent_and_never_shown_or_stored(topic, avro, registry, cli):
    topic.send(avro(PLAIN, {"id": 1, "v": "a"}))
    registry.login = "lake:s3cret/@x"

    def ingest(table, login, *more, status=0):
        url = registry.url.replace("//", f"//{login}")
        flags = ["--format", "avro", "--schema-registry", url, "--once", *more]
        errors = cli("ingest", table, *topic.flags, *flags, status=status).stderr
        assert "s3cret" not in errors
        return errors

    assert "needs a login" in ingest("t", "", status=1)
    assert "refuses the login" in ingest("t", "lake:s3cret@", status=1)
    ingest("t", "lake:s3cret%2F%40x@")
    ingest("u", "", "--kafka-option", f"schema.registry.basic.auth.user.info={registry.login}")
    assert rows("t", "id") == rows("u", "id") == [1]
    assert not any(b"s3cret" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_a_pipeline_reads_avro(topic, avro):
    topic.send(avro(PLAIN, {"id": 1, "v": "a"}))
    parka.Pipeline([parka.Hop("bronze", topic.source, "t", record_key="id")]).run(once=True)
    assert rows("t", "id", "v") == [(1, "a")]


def test_rows_keep_their_order_across_slices_and_past_a_slice_of_bad_messages(topic, avro):
    """A commit decodes 16,384 messages at a time."""
    other = record("Row", v="string", id="long")
    first, second = (
        [avro(schema, {"id": key, "v": v}) for key in range(3)] for schema, v in ((PLAIN, "a"), (other, "b"))
    )
    topic.send(*[first[0], second[1]] * 8191, second[0], first[1], *[b"x"] * 16384, first[2], first[2][:-1], second[2])
    totals = topic.once(record_key="id", on_error="quarantine")
    assert (totals.num_commits, totals.num_quarantined) == (1, 16385)
    assert rows("t", "id", "v") == [(0, "b"), (1, "a"), (2, "b")]
