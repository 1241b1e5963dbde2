"""What the tests of dbt and dlt share. They run in an environment of their own, without conftest.py."""

import os
from types import SimpleNamespace

import manual
import pytest

from support import staging_tree


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quiet = {"DO_NOT_TRACK": "1", "RUNTIME__DLTHUB_TELEMETRY": "false", "AWS_EC2_METADATA_DISABLED": "true"}
    for name, value in (quiet | {"DLT_DATA_DIR": str(tmp_path / "dlt-data")}).items():
        monkeypatch.setenv(name, value)


def run_page(page):
    environment = {**os.environ, "PATH": f"{staging_tree()}{os.pathsep}{os.environ['PATH']}"}
    manual.run(page, SimpleNamespace(path=str(staging_tree() / "parka"), environment=environment))
