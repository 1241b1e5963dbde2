"""Runs the tests of a real Ray cluster where it can reach nothing but loopback."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import parka

# Ending the first process of the PID namespace ends all of Ray's.
ISOLATION = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
ISOLATION += ["--map-root-user"] if os.geteuid() else []


@pytest.mark.slow
def test_a_cluster_of_two_nodes(tmp_path):
    if subprocess.run([*ISOLATION, "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs a network namespace, since Ray's defaults reach outside the machine")
    cases = [
        Path(__file__).with_name("ray_cases.py"),
        "--show-capture=no",
        "--tb=short",
        "--durations=0",
        "--basetemp",
        tmp_path / "cases",
    ]
    command = [*ISOLATION, sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *cases]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    print(done.stdout, done.stderr)
    assert done.returncode == 0 and "skipped" not in done.stdout.splitlines()[-1]


def test_ray_is_imported_only_when_it_is_used_and_named_when_it_is_missing():
    script = "import sys, parka; assert 'ray' not in sys.modules; sys.modules['ray'] = None; parka.ray.from_scan(None)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert "pip install '.[ray]'" in done.stderr


def test_an_argument_of_another_query_type_is_refused(tmp_path):
    with pytest.raises(parka.BadInputError, match="'snapshot' takes no start_timestamp"):
        parka.ray.read_hudi(tmp_path, start_timestamp="0")
