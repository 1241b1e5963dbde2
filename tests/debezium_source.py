"""Debezium's connector on a real PostgreSQL, from the jars in PARKA_DEBEZIUM_LIBS."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from postgres_server import Postgres


@contextmanager
def changes(source: Postgres, folder: Path, more: dict[str, str] | None = None) -> Iterator[Iterator[dict[str, Any]]]:
    """The connector's messages, each with its topic, key, value and headers. It has its defaults, but for `more`."""
    settings = {
        "name": "tests",
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "plugin.name": "pgoutput",
        "topic.prefix": "shop",
        "database.hostname": "127.0.0.1",
        "database.port": source.port,
        "database.user": "postgres",
        "database.password": "unused",
        "database.dbname": "postgres",
        "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
        "poll.interval.ms": 20,
        **(more or {}),
    }
    file = folder / "connector.properties"
    file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    java = [f"{os.environ['JAVA_HOME']}/bin/java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    program = ["-cp", f"{os.environ['PARKA_DEBEZIUM_LIBS']}/*", str(Path(__file__).with_name("PrintChanges.java"))]

    # setpriv ends the connector with its parent, however that ends.
    command = ["setpriv", "--pdeathsig", "KILL", *java, *program, str(file)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as connector:
        try:
            yield (json.loads(line) for line in connector.stdout or () if line.startswith(b'{"topic"'))
        finally:
            connector.kill()
