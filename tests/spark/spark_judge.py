"""Spark's side of the tests. Rows cross in Parquet files, which pyarrow writes and reads."""

import itertools
import os
import re
from contextlib import contextmanager
from pathlib import Path

import pyarrow.parquet as pq

WRITE = "hoodie.datasource.write."
QUERY_TYPE = "hoodie.datasource.query.type"
VECTORIZED = "spark.sql.parquet.enableVectorizedReader"
# The timeline server would listen beyond loopback. Under a lock, Hudi sleeps away the clock skew with each instant.
WRITER_DEFAULTS = {
    "hoodie.metadata.enable": "false",
    "hoodie.embed.timeline.server": "false",
    "hoodie.compact.inline": "false",
    "hoodie.time.generator.max_expected_clock_skew_ms": "1",
}
# Given as options, these leave the choice to Hudi.
HUDI_DEFAULTS = {"hoodie.metadata.enable": None, "hoodie.compact.inline": None}
SETTINGS = {
    "spark.driver.memory": "2g",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"
    " --add-opens=java.base/java.util.concurrent.locks=ALL-UNNAMED",  # Hudi's lookup of bloom filters needs it.
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.kryo.registrator": "org.apache.spark.HoodieSparkKryoRegistrar",
    "spark.sql.extensions": "org.apache.spark.sql.hudi.HoodieSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.hudi.catalog.HoodieCatalog",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
}


def writer_options(options):
    return {name: value for name, value in (WRITER_DEFAULTS | (options or {})).items() if value is not None}


class Spark:
    def __init__(self, jar, scratch, settings=None):
        from pyspark.sql import SparkSession

        s3a = sorted(Path(folder).glob("*.jar")) if (folder := os.environ.get("PARKA_S3A_JARS")) else []
        # On the class path from the start, since copying the AWS SDK into a session takes seconds.
        places = {"spark.driver.extraClassPath": os.pathsep.join(map(str, s3a))} if s3a else {}
        places |= {"spark.jars": jar, "spark.sql.warehouse.dir": str(scratch / "warehouse")}
        self.session = (
            SparkSession.builder.master("local[1]").config(map=SETTINGS | places | (settings or {})).getOrCreate()
        )
        self.session.sparkContext.setLogLevel("OFF")
        for name in "min.partitions.threshold", "default.partitions":  # Or each lookup in an index takes 200 tasks.
            self.session.conf.set(f"hoodie.metadata.repartition.{name}", "1")
        self._files = (str(scratch / f"rows-{number}") for number in itertools.count())

    def stop(self):
        self.session.stop()

    def set_zone(self, name):
        jvm = self.session._jvm
        jvm.java.util.TimeZone.setDefault(jvm.java.util.TimeZone.getTimeZone(name))
        # Hudi remembers the JVM's last instant, and would spin for hours until a zone further west had passed it.
        loader = jvm.Thread.currentThread().getContextClassLoader()
        generator = loader.loadClass("org.apache.hudi.common.table.timeline.HoodieInstantTimeGenerator")
        (last_instant,) = (
            field for field in generator.getDeclaredFields() if field.getName().lower().startswith("last")
        )
        last_instant.setAccessible(True)
        last_instant.get(None).set("0")

    def frame(self, rows):
        file = next(self._files)
        pq.write_table(rows, file)
        return self.session.read.parquet(file)

    def write(self, path, rows, options):
        self.frame(rows).write.format("hudi").options(**writer_options(options)).mode("append").save(str(path))

    def stream(self, path, rows, folder, options):
        """Adds the rows to the source in `folder`, and runs the streaming sink until it has caught up."""
        source = folder / "source"
        source.mkdir(exist_ok=True)
        pq.write_table(rows, source / f"{len(list(source.iterdir()))}.parquet")
        frame = self.session.readStream.schema(self.frame(rows).schema).parquet(str(source))
        sink = frame.writeStream.format("hudi").options(**writer_options(options))
        sink.trigger(availableNow=True).start(str(path), checkpointLocation=str(folder / "progress")).awaitTermination()

    def read(self, path, options=None, vectorized=True, where="true"):
        # An incremental query switches the vectorized reader off for the rest of the session, so set it every time.
        self.session.conf.set(VECTORIZED, vectorized)
        folder = next(self._files)
        self.session.read.format("hudi").options(**options or {}).load(str(path)).where(where).write.parquet(folder)
        return pq.read_table(folder)

    def execute(self, statement):
        self.session.sql(statement).collect()

    def read_by_name(self, name, options, vectorized, where):
        self.session.conf.set(VECTORIZED, vectorized)
        folder = next(self._files)
        self.session.read.options(**options).table(name).where(where).write.parquet(folder)
        return pq.read_table(folder)

    def commits(self, path):
        """The requested times of the completed commits, archived and active."""
        jvm, hadoop = self.session._jvm, self.session._jsc.hadoopConfiguration()
        storage = jvm.org.apache.hudi.hadoop.fs.HadoopFSUtils.getStorageConf(hadoop)
        builder = jvm.org.apache.hudi.common.table.HoodieTableMetaClient.builder()
        client = builder.setConf(storage).setBasePath(str(path)).build()
        timelines = (client.getArchivedTimeline(), client.getActiveTimeline())
        commits = (timeline.getCommitsTimeline().filterCompletedInstants().getInstants() for timeline in timelines)
        # Releases differ in the name of the getter, but print an instant alike.
        return [re.search(r"\d+", instant.toString())[0] for instants in commits for instant in instants]

    @contextmanager
    def write_client(self, path, options):
        """Hudi's Java client, as a procedure would make it, for what SQL cannot do."""
        jvm = self.session._jvm
        given = jvm.PythonUtils.toScalaMap(writer_options(options))
        make = jvm.org.apache.hudi.HoodieCLIUtils.createHoodieWriteClient
        client = make(self.session._jsparkSession, str(path), given, jvm.scala.Option.empty())
        try:
            yield client
        finally:
            client.close()

    @contextmanager
    def _configured(self, options):
        for name, value in options.items():
            self.session.conf.set(name, value)
        try:
            yield
        finally:
            for name in options:
                self.session.conf.unset(name)

    def sql(self, path, statement, options=None):
        """`{table}` in the statement stands for the table at `path`."""
        with self._configured(writer_options(options)):
            self.session.sql(f"CREATE TABLE IF NOT EXISTS {path.name} USING hudi LOCATION '{path}'")
            self.session.catalog.refreshTable(path.name)
            return self.session.sql(statement.format(table=path.name)).collect()
