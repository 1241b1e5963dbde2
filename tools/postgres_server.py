"""A PostgreSQL server on loopback, for the tests and the benchmark. It is Debian's, or the one in PARKA_POSTGRES."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path
from typing import Self

# So little memory for decoding makes a few thousand rows a transaction that the server has to spill.
TEST_SETTINGS = {"fsync": "off", "logical_decoding_work_mem": "64kB", "wal_writer_delay": "10ms", "autovacuum": "off"}


def find_programs() -> Path | None:
    if given := os.environ.get("PARKA_POSTGRES"):
        return Path(given)
    return max((file.parent for file in Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)


class Postgres:
    """Runs from the start of a `with` block to its end. The role postgres needs no password, and all others do."""

    def __init__(self, settings: dict[str, str] | None = None) -> None:
        programs = find_programs()
        if programs is None:
            raise RuntimeError("PostgreSQL's server is not installed")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port: int = free.getsockname()[1]
        self.programs = programs
        self.settings = {"wal_level": "logical", "timezone": "UTC", **(TEST_SETTINGS if settings is None else settings)}
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        self._numbers = count(1)

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="postgres"))
        self.data = self.folder / "data"
        if self._user:
            shutil.chown(self.folder, self._user)
        self._control("initdb", "-A", "trust", "-U", "postgres", "-N", "-E", "UTF8", "--locale=C")
        logins = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (self.data / "pg_hba.conf").write_text(logins)
        settings = {"password_encryption": "scram-sha-256", **self.settings}
        with (self.data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if (self.data / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def _control(self, program: str, *arguments: str) -> None:
        command = [str(self.programs / program), "-D", str(self.data), *arguments]
        plain = {"PATH": os.environ["PATH"]}  # What the caller preloads may not work for another user.
        subprocess.run(command, user=self._user, env=plain, cwd=self.folder, stdout=subprocess.DEVNULL, check=True)

    def start(self) -> None:
        self._control("pg_ctl", "-o", f"-p {self.port} -h 127.0.0.1 -k ''", "-l", f"{self.folder}/log", "-w", "start")

    def stop(self, mode: str = "fast") -> None:
        """With "immediate" it is a crash, from which the next start recovers."""
        self._control("pg_ctl", "-m", mode, "-w", "stop")

    def uri(self, database: str = "postgres", login: str = "postgres") -> str:
        return f"postgresql://{login}@127.0.0.1:{self.port}/{database}"

    def run(self, sql: str, database: str = "postgres") -> str:
        command = [str(self.programs / "psql"), self.uri(database), "-XqAt", "-v", "ON_ERROR_STOP=1"]
        done = subprocess.run(command, input=sql, text=True, capture_output=True, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout

    def new_name(self) -> str:
        return f"shop{next(self._numbers)}"
