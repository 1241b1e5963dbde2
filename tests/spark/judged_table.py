"""A table that parka and Spark both write, and a dictionary that says what it should hold."""

import re
from collections import Counter
from functools import reduce
from typing import NamedTuple

import pyarrow as pa

import parka
from spark_judge import WRITE

COMMIT_TIME = "_hoodie_commit_time"
DELETED = "_hoodie_is_deleted"
LOG_FORMAT = "hoodie.logfile.data.block.format"
STORAGES = ("cow", "mor", "mor-avro")
COMPLETED_WRITE = re.compile(r"(\d{17})(?:_(\d{17}))?\.(?:commit|deltacommit|replacecommit)")


class Version(NamedTuple):
    requested: str
    completed: str
    rows: dict


def canonical(value):
    """Leaves out what does not count: null members, the order of maps, and the meta columns but for the commit time."""
    if isinstance(value, dict):
        counted = (name for name in sorted(value) if name == COMMIT_TIME or not name.startswith("_hoodie_"))
        return {name: canonical(value[name]) for name in counted if value[name] is not None}
    if isinstance(value, list | tuple):
        items = [canonical(item) for item in value]
        return sorted(items, key=str) if value and isinstance(value[0], tuple) else items
    return value if isinstance(value, str | int | None) else f"{type(value).__name__} {value}"


def assert_same_rows(who, found, wanted):
    found, wanted = (Counter(repr(canonical(row)) for row in rows) for rows in (found, wanted))
    extra, missing = sorted((found - wanted).elements()), sorted((wanted - found).elements())
    report = [f"{who} gave {len(extra)} wrong rows:", *extra[:3], f"and missed {len(missing)}:", *missing[:3]]
    assert found == wanted, "\n".join(report)


def value_at(row, path):
    return reduce(dict.get, path.split("."), row)


def names(fields):
    return fields.split(",") if fields else []


class JudgedTable:
    """Fields are comma lists. The first write creates the table, by whichever engine makes it."""

    def __init__(self, spark, path, schema, storage="cow", key="id", partition="city", ordering="ts", options=None):
        self.spark, self.path, self.schema, self.storage = spark, path, schema, storage
        self.key, self.partition, self.ordering = names(key), names(partition), names(ordering)
        self.options = (options or {}) | ({LOG_FORMAT: "avro"} if storage == "mor-avro" else {})
        self.spark_options = {}  # For each of Spark's writes.
        self.rows = {}
        self.versions = []

    # The model.

    def identity(self, row):
        return repr([value_at(row, name) for name in self.key + self.partition] if self.key else row)

    def _wins(self, row, stored):
        order = [value_at(row, name) for name in self.ordering]
        return not stored or None in order or order >= [value_at(stored, name) for name in self.ordering]

    def record(self, put=(), remove=(), newest=-1):
        """Applies the newest commit to the model. Removals are unconditional, and come first."""
        files = [*self.path.glob(".hoodie/timeline/*"), *self.path.glob(".hoodie/*")]
        matches = filter(None, (COMPLETED_WRITE.fullmatch(file.name) for file in files))
        completed, requested = sorted((match[2] or match[1], match[1]) for match in matches)[newest]
        assert requested not in (version.requested for version in self.versions), "no commit was made"
        removed = set(map(self.identity, remove))
        rows = {identity: row for identity, row in self.rows.items() if identity not in removed}
        for row in put:
            if self._wins(row, rows.get(self.identity(row))):
                rows[self.identity(row)] = row | {COMMIT_TIME: requested}
        self.rows = {identity: row for identity, row in rows.items() if not row.get(DELETED)}
        self.versions.append(Version(requested, completed, self.rows))

    def rewind(self, version):
        self.rows, self.versions = version.rows, self.versions[: self.versions.index(version) + 1]

    def where(self, condition):
        return [row for row in self.rows.values() if condition(row)]

    def arrow(self, rows):
        flagged = any(DELETED in row for row in rows)
        return pa.Table.from_pylist(rows, self.schema.append(pa.field(DELETED, pa.bool_())) if flagged else self.schema)

    def _exists(self):
        return (self.path / ".hoodie").exists()

    def files(self, pattern):
        return sorted(file for file in self.path.rglob(pattern) if file.suffix != ".crc")

    def data_files(self):
        return {file for file in self.files("*_*-*-*_*") if ".hoodie" not in file.parts}

    def instants(self, action, completed=True):
        chosen = (each for each in self.parka.timeline() if each.action == action)
        return [each.requested_time for each in chosen if bool(each.completion_time) == completed]

    # Writes by parka.

    @property
    def parka(self):
        if self._exists():
            return parka.HudiTable(self.path)
        fields = (fields or None for fields in (self.key, self.ordering, self.partition))
        return parka.HudiTable.create(self.path, self.schema, *fields, self.storage[:3], options=self.options)

    def parka_with(self, options):
        return parka.HudiTable(self.path, options)

    def append(self, rows):
        self.parka.append(self.arrow(rows))
        self.record(put=rows)

    def upsert(self, rows):
        self.parka.upsert(self.arrow(rows))
        self.record(put=rows)

    def delete(self, rows):
        self.parka.delete_keys(self.arrow(rows).select(list(dict.fromkeys(self.key + self.partition))))
        self.record(remove=rows)

    def overwrite(self, rows, only_partitions=False):
        self.parka.overwrite(self.arrow(rows), only_partitions)
        written = [[row[name] for name in self.partition] for row in rows]
        replaced = self.where(lambda row: not only_partitions or [row[name] for name in self.partition] in written)
        self.record(put=rows, remove=replaced)

    # Writes by Spark, which must find the layout of a table that exists in its properties.

    def layout(self):
        layout = {
            "hoodie.table.name": self.path.name,
            WRITE + "table.type": "COPY_ON_WRITE" if self.storage == "cow" else "MERGE_ON_READ",
            WRITE + "recordkey.field": ",".join(self.key),
            WRITE + "partitionpath.field": ",".join(self.partition),
            "hoodie.table.ordering.fields": ",".join(self.ordering),
        }
        return {name: value for name, value in layout.items() if value}

    def spark_write(self, rows, operation="upsert", options=None):
        layout = ({} if self._exists() else self.layout() | self.options) | self.spark_options
        self.spark.write(self.path, self.arrow(rows), layout | {WRITE + "operation": operation} | (options or {}))

    def spark_upsert(self, rows, options=None):
        self.spark_write(rows, "upsert", options)
        self.record(put=rows)

    def spark_delete(self, rows):
        self.spark_write(rows, "delete")
        self.record(remove=rows)

    def sql(self, statement, options=None):
        versions = {name: value for name, value in self.spark_options.items() if name.startswith("hoodie.write.")}
        return self.spark.sql(self.path, statement, versions | (options or {}))

    def call(self, procedure, **arguments):
        listed = "".join(f", {name} => {value!r}" for name, value in arguments.items())
        return self.sql(f"CALL {procedure}(table => '{{table}}'{listed})")

    def spark_compact(self, operation="run"):
        now = "hoodie.compact.inline.max.delta.commits=1"
        assert self.call("run_compaction", op=operation, options=now)
        if operation == "run":
            self.record()

    # Reads.

    def read(self, reader):
        if reader == "parka":
            return self.parka.read_snapshot(meta=True).to_arrow()
        if reader == "hudi-rs":
            import hudi

            return pa.Table.from_batches(hudi.HudiTable(str(self.path)).read(hudi.HudiReadOptions()))
        return self.spark.read(self.path, vectorized={"spark": True, "spark by rows": False}[reader])

    def check(self, *more_readers):
        """parka, Spark and any other readers named must give the model's rows."""
        for reader in ("parka", "spark", *more_readers):
            self.check_reader(reader)

    def check_reader(self, reader, commit_times=True):
        found, wanted = self.read(reader).to_pylist(), self.rows.values()
        if reader.startswith("spark"):  # It takes partition values from the path, where empty and null look alike.
            wanted = [row | {name: None for name in self.partition if row.get(name) == ""} for row in wanted]
        if not commit_times:
            found, wanted = ([row | {COMMIT_TIME: None} for row in rows] for rows in (found, wanted))
        assert_same_rows(reader, found, wanted)
