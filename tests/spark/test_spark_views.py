"""Spark reads a published table as Hudi, Iceberg and Delta, each by its name in a Hive metastore."""

import itertools
import math
import os
from pathlib import Path

import pyarrow as pa
import pytest
from published_history import PublishedHistory
from upkeep import fares, make_table, rides

import parka
from other_spark import OtherSpark
from spark_judge import SETTINGS, WRITE
from support import files_under, soak_cases, soak_count
from view_readers import Condition, assert_view_rows, assert_views_hold, delta_commits, iceberg_commits
from view_samples import PARTITION_VALUES, table_of_all_types, table_of_partitions

NAMES = {"hudi": "spark_catalog.{}", "iceberg": "iceberg.{}_iceberg", "delta": "spark_catalog.{}_delta"}
VIEWS = ["iceberg", "delta"]
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def hive_spark(metastore, tmp_path_factory):
    if not {"PARKA_HUDI_JAR", "PARKA_VIEW_JARS"} <= os.environ.keys():
        pytest.skip("needs PARKA_HUDI_JAR, and PARKA_VIEW_JARS with the jars of Delta and Iceberg for Spark 3.5")
    settings = {
        "spark.driver.extraClassPath": str(Path(os.environ["PARKA_VIEW_JARS"], "*")),
        "spark.sql.catalogImplementation": "hive",
        "spark.hadoop.hive.metastore.uris": metastore.uri,
        "spark.sql.extensions": SETTINGS["spark.sql.extensions"] + ",io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalog.iceberg": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.iceberg.uri": metastore.uri,
        "spark.sql.catalog.iceberg.cache-enabled": "false",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.databricks.delta.retentionDurationCheck.enabled": "false",
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": "1",
    }
    judge = OtherSpark(os.environ["PARKA_HUDI_JAR"], tmp_path_factory.mktemp("hive-spark"), settings)
    judge.set_zone("UTC")
    yield judge
    judge.close()


class Named:
    """One table's entries in the metastore."""

    def __init__(self, spark, metastore):
        self.spark, self.catalog = spark, {"catalog": metastore.uri, "name": f"spark_views.t{next(NUMBERS)}"}

    def name(self, form):
        return NAMES[form].format(self.catalog["name"])

    def read(self, form, where="true", **options):
        if form == "hudi":  # Spark keeps a table's schema and list of files.
            self.spark.execute(f"REFRESH TABLE {self.name(form)}")
        # Hudi's vectorized reader refuses a file in which a nested type has since been widened.
        rows = self.spark.read_by_name(self.name(form), options, form != "hudi", where)
        return rows.drop_columns([name for name in rows.column_names if name.startswith("_hoodie_")])

    def check(self, rows, where=None, forms=NAMES):
        for form in forms:
            found = self.read(form, where.sql("`") if where else "true")
            assert_view_rows(found, filter(where.holds, rows) if where else rows, f"{form}, {where}")


@pytest.fixture
def named(hive_spark, metastore, monkeypatch):
    monkeypatch.setenv("PARKA_CATALOG_TIMEOUT", "120")  # A server's first requests are slow on a busy machine.
    return Named(hive_spark, metastore)


@pytest.mark.parametrize("seed", range(2, soak_count(4, 10)))
def test_history(tmp_path, cli, faulty, named, seed):
    history = PublishedHistory(tmp_path, seed, cli, faulty, **named.catalog)
    history.write()
    for _ in range(soak_count(3, 12)):
        history.advance()
        named.check(history.rows)
    named.check(history.rows, history.random_condition(), VIEWS)


@pytest.mark.parametrize("table_type", soak_cases(1, "mor", "cow"))
def test_every_type_reads_back_and_no_bound_hides_a_row(tmp_path, named, table_type):
    rows, conditions = table_of_all_types(tmp_path, table_type, **named.catalog)
    named.check(rows)
    for where in conditions[:: soak_count(12, 1)]:
        named.check(rows, where, VIEWS)


@pytest.mark.parametrize("kind", soak_cases(1, *PARTITION_VALUES))
def test_partition_values_read_back(tmp_path, named, kind):
    rows, conditions = table_of_partitions(tmp_path, kind, **named.catalog)
    for where in [None, *conditions[: soak_count(0, None)]]:
        named.check(rows, where, VIEWS)


def test_old_files_checkpoints_time_travel_and_nan(tmp_path, named):
    def prices(keys, fare, precision):
        return rides(keys, fare).append_column("price", pa.array(keys, pa.int32()).cast(pa.decimal128(precision, 2)))

    parka.write_hudi(tmp_path, prices(range(5), 0, 12), record_key="id", table_type="mor")
    table = parka.HudiTable(tmp_path)
    table.publish(VIEWS, **named.catalog)
    first = table.read_snapshot().to_arrow().to_pylist()
    table.upsert(prices([0, 1], 1, 30))
    table.upsert(pa.concat_tables([prices([2], math.nan, 30), prices([3], 1, 30)]))
    assert list(tmp_path.glob("_delta_log/*.checkpoint.parquet"))

    named.check(table.read_snapshot().to_arrow().to_pylist(), forms=VIEWS)
    for form, option, commits in (("iceberg", "snapshot-id", iceberg_commits), ("delta", "versionAsOf", delta_commits)):
        assert_view_rows(named.read(form, **{option: next(iter(commits(tmp_path)))}), first, form)
        assert named.read(form, "fare > 100")["id"].to_pylist() == [2], "NaN is the greatest to Spark"


def test_spark_may_not_vacuum_or_change_the_delta_view(tmp_path, named):
    make_table(tmp_path, updates=2).publish(VIEWS, **named.catalog)
    before = files_under(tmp_path)
    for statement in ("VACUUM {} RETAIN 0 HOURS", "DELETE FROM {}"):
        with pytest.raises(RuntimeError, match="parkaReadOnly"):
            named.spark.execute(statement.format(named.name("delta")))
    assert files_under(tmp_path) == before


@pytest.mark.parametrize("table_type", soak_cases(1, "mor", "cow"))
def test_the_views_catch_up_after_a_turn_of_sparks(tmp_path, named, table_type):
    table = make_table(tmp_path, table_type, updates=1)
    table.publish(VIEWS, **named.catalog)
    before = table.read_snapshot().to_arrow().to_pylist()
    named.spark.write(tmp_path, rides([1, 20], 5), {WRITE + "operation": "upsert"})
    assert_views_hold(tmp_path, before)

    table.upsert(rides([2], 6))
    assert {(0, 1), (1, 5), (20, 5), (2, 6)} <= set(fares(table))
    rows = table.read_snapshot().to_arrow().to_pylist()
    assert_views_hold(tmp_path, rows)
    named.check(rows, Condition("fare", ">", 0.0))
