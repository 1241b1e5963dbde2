"""A real MinIO on loopback, for the tests and the benchmark. PARKA_MINIO names its program."""

import http.client
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

KEY_ID, SECRET, BUCKET, REGION = "parkatest", "parkatest-secret", "lake", "us-east-1"
START_SECONDS = 120


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def storage_options(port: int) -> dict[str, str]:
    """Under the names of the variables, which parka and its peers also take as options."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": REGION,
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
    }


def _is_ready(port: int) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        with suppress(OSError, http.client.HTTPException):
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200
        return False
    finally:
        connection.close()


@contextmanager
def running_minio(folder: Path) -> Iterator[int]:
    """Gives the port of a server that has one empty bucket."""
    port, log = free_port(), folder / "minio.log"
    (folder / "data" / BUCKET).mkdir(parents=True)
    settings = {"ROOT_USER": KEY_ID, "ROOT_PASSWORD": SECRET, "UPDATE": "off", "BROWSER": "off"}
    settings |= {"CALLHOME_ENABLE": "off", "SCANNER_SPEED": "slowest", "DRIVE_SYNC": "off", "API_ODIRECT": "off"}
    environment = {"HOME": str(folder)} | {f"MINIO_{name}": value for name, value in settings.items()}
    command = [os.environ["PARKA_MINIO"], "server", "--quiet", "--address", f"127.0.0.1:{port}"]
    command += ["--certs-dir", str(folder / "certs"), str(folder / "data")]
    with log.open("w") as output, subprocess.Popen(command, env=environment, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _is_ready(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"MinIO did not start: {log.read_text()}")
                time.sleep(0.05)
            yield port
        finally:
            server.kill()
