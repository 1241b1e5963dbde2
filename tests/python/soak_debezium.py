"""PostgreSQL, Debezium's real connector, Kafka and a running ingest. The table must end equal to its source.

Only `./dev soak debezium` runs this file, since nothing else installs what it needs.
"""

import json
import random
from pathlib import Path

from avro_messages import Serializers
from ingesting import Topic, rows, running
from postgres_server import Postgres

from debezium_source import changes

SETUP = (Path(__file__).parent.parent / "data/debezium/changes.sql").read_text().split("\n-- snapshot\n")[0]
COLUMNS = ("id", "city", "body", "raw", "doc", "words", "ints", "longs", "uuids", "blobs")
LAST_ID = 1000


def random_statements(count):
    chance = random.Random(1)
    for n in range(3, count):
        key, other = chance.randrange(40), chance.randrange(40)
        yield chance.choice(
            [
                *[f"INSERT INTO large SELECT * FROM large_row({key}, {n}) ON CONFLICT DO NOTHING;"] * 2,
                f"UPDATE large SET city = 'c{other % 3}' WHERE id IN ({key}, {other});",
                f"UPDATE large SET body = repeat('{n};', 1200) WHERE id = {key};",
                f"UPDATE large SET ints = NULL WHERE id = {key};",
                f"UPDATE large SET id = {other} WHERE id = {key} AND {other} NOT IN (SELECT id FROM large);",
                f"BEGIN; DELETE FROM large WHERE id = {key}; {chance.choice(['COMMIT', 'ROLLBACK'])};",
            ]
        )
    yield f"INSERT INTO large (id, city) VALUES ({LAST_ID}, 'oslo');"


def as_postgres_prints(value):
    return "\\x" + value.hex() if isinstance(value, bytes) else str(value)


def test_the_table_equals_its_source(broker, registry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    in_json, in_avro, avro = Topic(broker, 3), Topic(broker, 3), Serializers(registry).of_connect
    producer, sent = broker.producer(), 0
    settings = {"format": "debezium", "partition_by": "city", "commit_every": "200ms"}
    with (
        Postgres() as source,
        running("json", **in_json.source, **settings, table_type="mor") as json_run,
        running("avro", **in_avro.source, **settings, schema_registry=registry.url) as avro_run,
    ):
        source.run(SETUP)
        with changes(source, tmp_path) as messages:
            for sent, message in enumerate(messages, 1):
                key, value, headers = message["key"], message["value"], message["headers"]
                producer.produce(in_json.name, value, key, headers=headers)
                producer.produce(in_avro.name, avro(value), avro(key), headers=headers)
                if sent == 2:  # The snapshot is over.
                    source.run("\n".join(random_statements(1500)))
                if json.loads(key)["payload"]["id"] == LAST_ID:
                    break
        assert not producer.flush(60)

        printed = ", ".join("doc::text" if name == "doc" else name for name in COLUMNS)
        lines = source.run(f"SELECT json_build_array({printed}) FROM large ORDER BY id").splitlines()
        assert sent > 500 and len(lines) > 10
        for table, run in ("json", json_run), ("avro", avro_run):
            run.taken(sent)
            assert json.loads(json.dumps(rows(table, *COLUMNS), default=as_postgres_prints)) == [
                *map(json.loads, lines)
            ]
            assert len(run.commits) > 1 and not any(commit.num_late for commit in run.commits)
