"""Spark with Hudi's own bundle, in one JVM for the whole suite."""

import os
import time
import zlib
from pathlib import Path

import pytest

from judged_table import JudgedTable
from other_spark import OtherSpark
from spark_judge import WRITE, Spark
from support import soak_count


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    ours = [item for item in items if item.path.is_relative_to(Path(__file__).parent)]
    for item in ours:
        item.add_marker(pytest.mark.slow)
    yield

    left_out = soak_count(cases_for_soak([item for item in ours if item in items]), [])
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def cases_for_soak(items):
    """All cases of each test but one, since a case takes Spark seconds. The name picks it, so that the kinds vary."""
    tests = {}
    for item in items:
        if item.path.name != "test_spark_manual.py":
            tests.setdefault((item.path, item.originalname), []).append(item)
    for (_, name), cases in tests.items():
        del cases[zlib.crc32(name.encode()) % len(cases)]
    return [case for cases in tests.values() for case in cases]


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    jar = os.environ.get("PARKA_HUDI_JAR")
    if not jar:
        pytest.skip("needs PARKA_HUDI_JAR, the path of Hudi's bundle for Spark 3.5")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        judge = Spark(jar, tmp_path_factory.mktemp("spark"))
    yield judge
    judge.session.stop()


@pytest.fixture
def set_zone(spark):
    """Sets the local time zone of both engines, which is UTC unless a test calls this."""
    with pytest.MonkeyPatch.context() as patch:

        def set_both(name):
            patch.setenv("TZ", name)
            time.tzset()
            spark.set_zone(name)

        set_both("UTC")
        yield set_both
    time.tzset()


@pytest.fixture
def new_table(spark, set_zone, tmp_path_factory):
    return lambda *arguments, **layout: JudgedTable(spark, tmp_path_factory.mktemp("table"), *arguments, **layout)


@pytest.fixture(scope="session")
def old_spark(tmp_path_factory):
    jar = os.environ.get("PARKA_OLD_HUDI_JAR")
    if not jar:
        pytest.skip("needs PARKA_OLD_HUDI_JAR, the path of Hudi 0.15.0's bundle for Spark 3.5")
    judge = OtherSpark(jar, tmp_path_factory.mktemp("old-spark"))
    judge.set_zone("UTC")
    yield judge
    judge.close()


@pytest.fixture
def old_table(request, new_table):
    """Makes a table that Spark writes in the given version: 6 with Hudi 0.15.0, and the others with 1.2.0."""

    def make(version, *arguments, spark_options=None, **layout):
        table = new_table(*arguments, **layout)
        table.spark_options = dict(spark_options or {})
        if version == 6:
            table.spark = request.getfixturevalue("old_spark")
        if version < 9:  # Older releases have to be told the layout each time, under older names.
            needed = {name: value for name, value in table.layout().items() if "ordering" not in name}
            table.spark_options = needed | {WRITE + "precombine.field": ",".join(table.ordering)} | table.spark_options
        if version == 8:
            table.spark_options |= {"hoodie.write.table.version": "8", "hoodie.write.auto.upgrade": "false"}
        return table

    return make
