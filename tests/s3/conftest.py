"""Tables on a real MinIO, reached directly or through a proxy that injects faults."""

import pytest
from faulty_proxy import FAULTS, Chaos, Proxy

from s3_lake import aim_at
from support import soak_count


@pytest.fixture
def proxy(lake, monkeypatch):
    """Takes MinIO's place as the endpoint."""
    with Proxy(lake.port) as running:
        aim_at(monkeypatch, running.server_port)
        yield running


@pytest.fixture(params=["calm", "stormy"])
def weather(request, lake, monkeypatch):
    """Runs a test directly against MinIO, and through every kind of fault."""
    if request.param == "calm":
        yield request.param
        return
    chaos = request.getfixturevalue("proxy").rule = Chaos(request.node.name, soak_count(1, 10))
    monkeypatch.setenv("PARKA_S3_TIMEOUT", "900ms")
    yield request.param
    assert chaos.counts.keys() == FAULTS.keys(), "the test made too few requests to meet every fault"
