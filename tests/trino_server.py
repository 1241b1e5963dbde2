"""A Trino server on loopback, with the catalogs `iceberg` and `delta` over a Hive metastore."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, Request, build_opener

CONNECTORS = {"iceberg": ("iceberg", "iceberg"), "delta": ("delta-lake", "delta_lake")}  # Its plugin, and its name.
JAVA_OPTIONS = [
    "-Xmx3G",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:ReservedCodeCacheSize=256m",
    "-Djdk.attach.allowAttachSelf=true",
    "-Dfile.encoding=UTF-8",
    "--add-modules=jdk.incubator.vector",
    "--sun-misc-unsafe-memory-access=allow",
    "--enable-native-access=ALL-UNNAMED",
]
HEADERS = {"X-Trino-User": "test", "X-Trino-Time-Zone": "UTC", "X-Trino-Client-Capabilities": "PARAMETRIC_DATETIME"}
START_SECONDS = 600


class TrinoError(Exception):
    pass


class Trino:
    def __init__(self, port):
        self._url, self._opener = f"http://127.0.0.1:{port}/v1/statement", build_opener(ProxyHandler({}))

    def query(self, sql):
        """Gives the rows, with values as Trino's JSON has them."""
        request, rows = Request(self._url, sql.encode(), HEADERS), []
        while True:
            with self._opener.open(request, timeout=300) as response:
                answer = json.load(response)
            if "error" in answer:
                raise TrinoError(f"{sql}: {answer['error']['message']}\n{answer['error']['failureInfo']}")
            names = [column["name"] for column in answer.get("columns", [])]
            rows += [dict(zip(names, row, strict=True)) for row in answer.get("data", [])]
            if "nextUri" not in answer:
                return rows
            request = Request(answer["nextUri"], headers=HEADERS)


def _write_properties(path, properties):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))


def _configure(folder, home, port, metastore_uri):
    (folder / "plugin").mkdir()
    for catalog, (plugin, connector) in CONNECTORS.items():
        (folder / "plugin" / plugin).symlink_to(home / "plugin" / plugin)
        properties = {"connector.name": connector, "hive.metastore.uri": metastore_uri, "fs.hadoop.enabled": "true"}
        _write_properties(folder / f"etc/catalog/{catalog}.properties", properties)
    server = {
        "http-server.http.port": port,
        "discovery.uri": f"http://127.0.0.1:{port}",
        "node.environment": "test",
        "node.internal-address": "127.0.0.1",
        "node.bind-ip": "127.0.0.1",
        "plugin.dir": folder / "plugin",
        "web-ui.enabled": "false",
        "task.concurrency": 1,
    }
    _write_properties(folder / "etc/config.properties", server)


@contextmanager
def running_trino(folder, metastore_uri):
    home, java = Path(os.environ["PARKA_TRINO"]), Path(os.environ["PARKA_TRINO_JAVA_HOME"], "bin/java")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    _configure(folder, home, port, metastore_uri)

    program = ["-Dconfig=etc/config.properties", "-cp", home / "lib/*", "io.trino.server.TrinoServer"]
    command, log = ["setpriv", "--pdeathsig", "KILL", java, *JAVA_OPTIONS, *program], folder / "server.log"
    with log.open("wb") as output, subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as server:
        try:
            trino, deadline = Trino(port), time.monotonic() + START_SECONDS
            while True:
                with suppress(URLError, TrinoError):
                    if trino.query("SELECT * FROM system.runtime.nodes"):
                        break
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()[-5000:]
                time.sleep(1)
            yield trino
        finally:
            server.kill()
