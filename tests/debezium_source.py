"""A real PostgreSQL on loopback, and Debezium's connector on it, from the jars in PARKA_DEBEZIUM_LIBS."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class Postgres:
    def __init__(self, programs: Path, port: int) -> None:
        self.programs, self.port = programs, port

    def run(self, sql: str) -> str:
        address = ["-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres"]
        command = [str(self.programs / "psql"), *address, "-XqAt", "-v", "ON_ERROR_STOP=1"]
        done = subprocess.run(command, input=sql, text=True, capture_output=True, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout


@contextmanager
def postgres() -> Iterator[Postgres]:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.

    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def control(program: str, *arguments: str) -> None:
            command = [str(programs / program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, stdout=subprocess.DEVNULL, check=True)

        control("initdb", "-A", "trust", "-U", "postgres", "-N", "-E", "UTF8")
        settings = f"-p {port} -h 127.0.0.1 -k '' -c wal_level=logical -c fsync=off -c timezone=UTC"
        control("pg_ctl", "-o", settings, "-l", f"{folder}/log", "-w", "start")
        try:
            yield Postgres(programs, port)
        finally:
            control("pg_ctl", "-m", "immediate", "stop")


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
