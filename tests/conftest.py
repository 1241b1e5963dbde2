"""Fixtures for every Python test, and the rule that CI allows no skip."""

import os
import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest
from minio_server import running_minio
from postgres_server import Postgres, find_programs
from system_faults import build_faults

from catalog_servers import running_metastore
from kafka_broker import Broker
from mock_registry import MockRegistry
from s3_lake import Lake, aim_at, boto_client
from support import ROOT, staging_tree


def pytest_configure():
    """Whatever keys the developer has, no test can find them, and so none can send a request to AWS."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "PARKA_S3_"))]:
        del os.environ[name]
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull
    )
    # A shell starts background jobs with SIGINT ignored, and the tests of Ctrl-C would then never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder beside the repository that holds golden tables and public files."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the test data in ../shared")
    return folder


class Cli:
    """Runs the `parka` command that belongs to the package under test."""

    def __init__(self):
        folder = staging_tree() or Path(sysconfig.get_path("scripts"))
        self.path = str(folder / "parka")
        # For scripts that call the command by its name.
        self.environment = {**os.environ, "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}

    def __call__(self, *args, stdin="", status=0):
        """Checks the exit status, and returns the finished process with its output as text."""
        command = [self.path, *map(str, args)]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300, check=False)
        assert done.returncode == status, done.stderr
        return done


@pytest.fixture(scope="session")
def cli():
    return Cli()


@pytest.fixture(scope="session")
def faulty(tmp_path_factory):
    """Gives the start of a command line that runs what follows with a fault of system_faults.c."""
    return build_faults(tmp_path_factory.mktemp("faults"))


@pytest.fixture
def registry():
    with MockRegistry() as running:
        yield running


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """One Kafka broker for all tests, which are `slow`. Each makes its own topics, and leaves the broker running."""
    if "PARKA_KAFKA_LIBS" not in os.environ:
        pytest.skip("needs PARKA_KAFKA_LIBS")
    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture(scope="session")
def metastore(tmp_path_factory):
    """One Hive Metastore for all tests, which are `slow`. Each uses a database of its own."""
    with running_metastore(tmp_path_factory.mktemp("metastore")) as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    """One PostgreSQL for all tests. Each uses a database of its own, and leaves the server running."""
    if find_programs() is None:
        pytest.skip("needs PostgreSQL's server, which ./dev test installs")
    with Postgres() as running:
        yield running


@pytest.fixture
def new_shop(postgres, tmp_path):
    """Makes databases, each with the place for its lake."""
    from mirroring import Shop

    made = []

    def make(how="", server=postgres):
        made.append(Shop(server, tmp_path / f"lake{len(made) or ''}", how))
        return made[-1]

    yield make
    for each in made:
        if each.server is postgres:
            each.close()
        each.connection.close()


@pytest.fixture
def shop(new_shop):
    return new_shop()


@pytest.fixture(scope="session")
def new_lake(tmp_path_factory):
    """One MinIO for all tests."""
    if "PARKA_MINIO" not in os.environ:
        pytest.skip("needs PARKA_MINIO, the path of MinIO's server, which ./dev test installs if it has micromamba")
    with running_minio(tmp_path_factory.mktemp("minio")) as port:
        client = boto_client(port)
        yield lambda: Lake(port, client)


@pytest.fixture
def lake(new_lake, monkeypatch):
    """An empty place on S3, with the AWS_* variables set to reach it."""
    place = new_lake()
    aim_at(monkeypatch, place.port)
    return place


def fail_if_skipped(report):
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"CI allows no skip: {report.longrepr}"
        vars(report).pop("wasxfail", None)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))
