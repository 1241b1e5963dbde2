"""Just enough of Airflow to run the manual's DAG: its shell commands run in the order of their dependencies."""

import graphlib
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from types import SimpleNamespace


def install(monkeypatch):
    """Each DAG then runs once, when its `with` block ends."""
    upstream = {}

    class BashOperator:
        def __init__(self, task_id, bash_command, retries=None):
            self.command = bash_command
            upstream[self] = set()

        def __rshift__(self, later):
            upstream[later].add(self)
            return later

    @contextmanager
    def dag(dag_id, **settings):
        yield
        for task in graphlib.TopologicalSorter(upstream).static_order():
            # Airflow also starts each command in an empty folder.
            with tempfile.TemporaryDirectory() as folder:
                subprocess.run(["bash", "-c", task.command], cwd=folder, check=True, timeout=300)
        upstream.clear()

    monkeypatch.setitem(sys.modules, "airflow.sdk", SimpleNamespace(DAG=dag))
    monkeypatch.setitem(
        sys.modules, "airflow.providers.standard.operators.bash", SimpleNamespace(BashOperator=BashOperator)
    )
