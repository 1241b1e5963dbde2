"""Real catalogs on loopback: Hive's metastore from pyspark's jars, and Iceberg's REST test server.

The launchers that come with both listen on every address, so Metastore.java and RestCatalog.java stand in for them.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

HIVE_SETTINGS = {
    "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
    "datanucleus.schema.autoCreateAll": "true",
    "hive.metastore.schema.verification": "false",
}


def spark_jars() -> Path:
    return Path(str(distribution("pyspark").locate_file("pyspark/jars")))


def java_command(class_path: list[str]) -> list[str]:
    """setpriv ends the program with its parent, however that ends."""
    java = Path(os.environ["JAVA_HOME"], "bin", "java") if "JAVA_HOME" in os.environ else "java"
    quick_start = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    options = ["--add-opens=java.base/java.net=ALL-UNNAMED", "-cp", os.pathsep.join(class_path)]
    return ["setpriv", "--pdeathsig", "KILL", str(java), *quick_start, *options]


@contextmanager
def _serving(command: list[str], source: str, folder: Path) -> Iterator[int]:
    log = folder / "server.log"
    command = [*command, str(Path(__file__).with_name(source))]
    with (
        log.open("wb") as errors,
        subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors
        ) as server,
    ):
        try:
            assert server.stdout
            port = server.stdout.readline().strip()
            if not port.isdigit():
                raise RuntimeError(f"{source} did not start: {port!r}\n{log.read_text()}")
            yield int(port)
        finally:
            server.kill()


class Metastore:
    def __init__(self, port: int) -> None:
        self.port = port
        self.uri = f"thrift://127.0.0.1:{port}"

    @contextmanager
    def client(self) -> Iterator[Any]:
        """The generated Thrift client that comes with pyiceberg."""
        from hive_metastore import ThriftHiveMetastore
        from thrift.protocol.TBinaryProtocol import TBinaryProtocol
        from thrift.transport import TSocket, TTransport

        transport = TTransport.TBufferedTransport(TSocket.TSocket("127.0.0.1", self.port))
        transport.open()
        try:
            yield ThriftHiveMetastore.Client(TBinaryProtocol(transport))
        finally:
            transport.close()


@contextmanager
def running_metastore(folder: Path) -> Iterator[Metastore]:
    settings = {**HIVE_SETTINGS, "hive.metastore.warehouse.dir": (folder / "warehouse").as_uri()}
    entries = "".join(f"<property><name>{k}</name><value>{v}</value></property>" for k, v in settings.items())
    (folder / "hive-site.xml").write_text(f"<configuration>{entries}</configuration>")
    # Hive's own logging needs a jar that pyspark lacks.
    (folder / "log4j2.properties").write_text("rootLogger.level=off\n")
    command = [*java_command([str(folder), f"{spark_jars()}/*"]), "-Dlog4j.configurationFile=log4j2.properties"]
    with _serving(command, "Metastore.java", folder) as port:
        yield Metastore(port)


@contextmanager
def running_rest_catalog(folder: Path) -> Iterator[str]:
    """Gives the catalog's URI."""
    hadoop = [str(jar) for name in ("hadoop-client-*", "commons-logging-*") for jar in spark_jars().glob(name)]
    command = java_command([f"{os.environ['PARKA_ICEBERG_REST_LIBS']}/*", *hadoop])
    with _serving(command, "RestCatalog.java", folder) as port:
        yield f"http://127.0.0.1:{port}"
