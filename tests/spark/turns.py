"""Spark, with its default options, and parka take turns at seeded random steps on one table."""

import random
import re
import warnings
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa

import parka
from judged_table import assert_same_rows
from spark_judge import HUDI_DEFAULTS, WRITE

CITIES = ("lima", "oslo", "pune")
KEYS = 90
SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "ts": pa.int64(),
        "rider": pa.string(),
        "fare": pa.float64(),
        "tip": pa.decimal128(9, 2),
        "day": pa.date32(),
        "seen": pa.timestamp("us", "UTC"),
        "city": pa.string(),
    }
)
# Without its timeline server, Hudi 1.2.0 throws beside a named index after it has looked for indexes to build. It does
# so on a table that only Spark wrote, too.
BUILDS_NO_INDEX = {"hoodie.metadata.index.async": "true"}
RECORD_INDEX = {
    "hoodie.metadata.record.index.enable": "true",
    "hoodie.metadata.record.index.min.filegroup.count": "3",
    "hoodie.index.type": "RECORD_INDEX",
}
NON_BLOCKING = {
    "hoodie.index.type": "BUCKET",
    "hoodie.bucket.index.num.buckets": "2",
    "hoodie.write.concurrency.mode": "NON_BLOCKING_CONCURRENCY_CONTROL",
}
ON_READ = {"hoodie.schema.on.read.enable": "true"}
SHORT_TIMELINE = {"hoodie.keep.min.commits": 3, "hoodie.keep.max.commits": 4}
FIRST_DAY = date(2025, 1, 1)
FIRST_SEEN = datetime(2025, 1, 1, tzinfo=UTC)


def trip(number, ts):
    """Every value rises with `ts`, so bounds that are out of date lose the newest rows."""
    return {
        "id": f"k{number:03}",
        "ts": ts,
        "rider": None if number % 11 == 0 else f"r{ts:04}",
        "fare": ts + number / 128,
        "tip": Decimal(ts * 100 + number).scaleb(-2),
        "day": FIRST_DAY + timedelta(ts),
        "seen": FIRST_SEEN + timedelta(hours=ts),
        "city": CITIES[number % 3],
    }


def filters(ts, key):
    """SQL that both engines take, each with what it means."""
    row = trip(1, ts)
    return [
        (f"ts >= {ts}", lambda r: r["ts"] >= ts),
        (f"rider = '{row['rider']}'", lambda r: r["rider"] == row["rider"]),
        (f"fare >= {ts} AND fare < {ts + 1}", lambda r: ts <= (r["fare"] or 0) < ts + 1),
        (f"tip >= {ts}.00", lambda r: (r["tip"] or 0) >= ts),
        (f"day = '{row['day']}'", lambda r: r["day"] == row["day"]),
        (f"seen >= '{row['seen']:%Y-%m-%d %H:%M:%S}'", lambda r: (r["seen"] or FIRST_SEEN) >= row["seen"]),
        (f"ts < {ts} AND rider IS NULL", lambda r: r["ts"] < ts and r["rider"] is None),
        (f"id = '{key}'", lambda r: r["id"] == key),
    ]


def arrow(rows):
    return pa.Table.from_pylist(list(rows), SCHEMA)


def renamed(text, names):
    return re.sub(r"\b(fare|rider)\b", lambda found: names.get(found[0], found[0]), text)


class Turns:
    """Spark makes the table. `options` go to each of its calls, and steps named in `left_out` are never taken."""

    def __init__(
        self, spark, path, storage, seed, record_index=False, options=None, left_out=(), secondary_index=False
    ):
        self.spark, self.path, self.storage = spark, path, storage
        self.options = HUDI_DEFAULTS | (RECORD_INDEX if record_index else {}) | (options or {})
        self.record_index, self.read_options, self.parka_options = record_index, {}, {}
        self.left_out = set(left_out) | (set() if storage == "mor" else {"spark_compact", "parka_compact_logs"})
        if record_index:  # Hudi 1.2.0 throws on this step, also on a table that only Spark has written.
            self.left_out.add("spark_overwrite")
        self.left_out.add("parka_alter_name" if secondary_index else "parka_change_secondary_index")
        self.secondary_index = secondary_index
        self.random = random.Random(seed)
        self.rows, self.ts, self.taken = {}, 0, []
        self.names = {}  # What the table now calls those of the model's columns that were renamed.
        self.restorable = []  # The latest commit after each step, with its rows and names.
        self.is_constrained = False

    def run(self, steps):
        self.take("spark_create")
        if self.secondary_index:
            self.take("spark_create_secondary_index", check=False)
        for number in range(steps):
            weights = self.SPARK_STEPS if number % 2 else self.PARKA_STEPS
            weights = {name: weight for name, weight in weights if name not in self.left_out}
            (name,) = self.random.choices(list(weights), list(weights.values()))
            # parka's steps are cheap, and several of them together reach its compactions and archival.
            for _ in range(0 if number % 2 else self.random.choice([0, 0, 4, 12])):
                self.take(self.random.choice(["parka_upsert", "parka_partial_upsert", "parka_delete"]), check=False)
            self.take(name)

    def take(self, name, check=True):
        self.ts += 1
        self.taken.append(name)
        try:
            getattr(self, name)()
            self.restorable.append((self.parka.latest_commit(), dict(self.rows), dict(self.names)))
            if check:
                self.check()
        except Exception as error:
            error.add_note(f"after {' '.join(self.taken)}")
            raise

    # The judges.

    @property
    def parka(self):
        return parka.HudiTable(self.path, self.parka_options)

    def check(self, every_filter=False):
        self.check_reads(filters(self.ts, f"k{self.random.randrange(KEYS):03}"), every_filter)
        assert self.parka.verify() == []
        assert bool(self.parka.constraints) == self.is_constrained
        listed = (self.path / ".hoodie/hoodie.properties").read_text().split("metadata.partitions=")[1].split("\n")[0]
        assert "files" in listed
        assert ("record_index" in listed) == self.record_index
        assert self.call("validate_metadata_table_files") == []

    @property
    def has_altered(self):
        return any(name.startswith("parka_alter") for name in self.taken)

    def in_model_terms(self, found):
        """A column that took over a name is never written."""
        own = [renamed(name, self.names) for name in SCHEMA.names]
        for name in set(found.schema.names) - set(own):
            assert name.startswith("_hoodie") or found[name].null_count == len(found), name
        return found.select(own).rename_columns(SCHEMA.names).cast(SCHEMA)

    def arrow(self, rows):
        if not self.has_altered:
            return arrow(rows)
        rows = [{renamed(name, self.names): value for name, value in row.items()} for row in rows]
        return pa.Table.from_pylist(rows, pa.schema(field.with_nullable(True) for field in self.parka.schema))

    def check_reads(self, conditions, every_filter):
        everything = ("true", lambda _: True)
        newest = max((row["ts"] for row in self.rows.values()), default=0)
        for_spark = [self.random.choice(filters(newest, "")[:6])]
        for_spark += conditions if every_filter else conditions[-1:] * self.record_index
        for_spark += filters(newest, "")[1:2] * self.secondary_index
        for where, holds in [everything, *for_spark]:
            options = self.read_options | (ON_READ if self.has_altered else {})
            found = self.in_model_terms(self.spark.read(self.path, options, where=renamed(where, self.names)))
            assert_same_rows(f"Spark where {where}", found.to_pylist(), filter(holds, self.rows.values()))
        for where, holds in [everything, *conditions, *filters(newest, "")]:
            found = self.in_model_terms(self.parka.read_snapshot(filter=renamed(where, self.names)).to_arrow())
            assert_same_rows(f"parka where {where}", found.to_pylist(), filter(holds, self.rows.values()))

    # The model.

    def some_trips(self, city=None):
        numbers = [n for n in range(KEYS) if city in (None, CITIES[n % 3])]
        return [trip(number, self.ts) for number in self.random.sample(numbers, self.random.randint(1, 12))]

    def some_stored(self):
        return self.random.sample(list(self.rows.values()), min(len(self.rows), 4)) or self.some_trips()

    def put(self, rows, replacing=lambda _: False):
        kept = {key: row for key, row in self.rows.items() if not replacing(row)}
        self.rows = kept | {row["id"]: row for row in rows}
        return rows

    def remove(self, rows):
        self.put([], lambda stored: stored["id"] in {row["id"] for row in rows})
        return [row | {"ts": self.ts} for row in rows]

    def replace_partition(self):
        city = self.random.choice(CITIES)
        return self.put(self.some_trips(city), lambda row: row["city"] == city)

    # Spark's steps.

    SPARK_STEPS = (
        ("spark_upsert", 6),
        ("spark_delete", 2),
        ("spark_overwrite", 1),
        ("spark_compact", 1),
        ("spark_cluster", 1),
        ("spark_clean", 1),
    )

    def write(self, rows, operation, options=None):
        self.spark.write(self.path, self.arrow(rows), self.options | {WRITE + "operation": operation} | (options or {}))

    def call(self, procedure, options=None, **arguments):
        listed = "".join(f", {name} => {value!r}" for name, value in arguments.items())
        statement = f"CALL {procedure}(table => '{{table}}'{listed})"
        return self.spark.sql(self.path, statement, self.options | (options or {}))

    def spark_create(self):
        layout = {
            "hoodie.table.name": self.path.name,
            WRITE + "table.type": "COPY_ON_WRITE" if self.storage == "cow" else "MERGE_ON_READ",
            WRITE + "recordkey.field": "id",
            WRITE + "partitionpath.field": "city",
            WRITE + "precombine.field": "ts",
        }
        self.options |= layout
        self.write(self.put([trip(number, self.ts) for number in range(KEYS // 2)]), "upsert")

    def spark_upsert(self):
        self.write(self.put(self.some_trips()), "upsert")

    def spark_delete(self):
        self.write(self.remove(self.some_stored()), "delete")

    def spark_overwrite(self):
        self.write(self.replace_partition(), "insert_overwrite")

    def spark_compact(self):
        self.call("run_compaction", {"hoodie.compact.inline.max.delta.commits": "1"}, op="run")

    def spark_cluster(self):
        self.call("run_clustering", order="ts")

    def spark_clean(self):
        self.call("run_clean", clean_policy="KEEP_LATEST_COMMITS", retain_commits=2)

    # parka's steps.

    PARKA_STEPS = (
        ("parka_upsert", 4),
        ("parka_partial_upsert", 3),
        ("parka_delete", 2),
        ("parka_overwrite", 1),
        ("parka_overwrite_table", 1),
        ("parka_drop_partition", 1),
        ("parka_compact", 1),
        ("parka_compact_logs", 1),
        ("parka_cluster", 1),
        ("parka_clean", 1),
        ("parka_archive", 2),
        ("parka_rollback", 1),
        ("parka_restore", 1),
        ("parka_build_index", 1),
        ("parka_set_properties", 1),
        ("parka_set_type", 1),
        ("parka_move_version", 1),
        ("parka_change_secondary_index", 1),
        ("parka_alter_name", 2),
        ("parka_alter_other", 1),
        ("parka_constrain", 1),
        ("parka_replace", 1),
        ("parka_clone_in_place", 1),
    )

    def parka_upsert(self):
        self.parka.upsert(self.arrow(self.put(self.some_trips())))

    def parka_partial_upsert(self):
        names = ["id", "city", "ts", *self.random.sample(["rider", "fare", "tip", "day", "seen"], 2)]
        given = [{name: row[name] for name in names} for row in self.some_trips()]
        self.put([self.rows.get(row["id"], dict.fromkeys(SCHEMA.names)) | row for row in given])
        self.parka.upsert(self.arrow(given).select([renamed(name, self.names) for name in names]), partial=True)

    def parka_delete(self):
        self.parka.delete_keys(self.arrow(self.remove(self.some_stored())).select(["id", "city"]))

    def parka_overwrite(self):
        self.parka.overwrite(self.arrow(self.replace_partition()), only_partitions=True)

    def parka_overwrite_table(self):
        self.parka.overwrite(self.arrow(self.put(self.some_trips(), lambda _: True)))

    def parka_drop_partition(self):
        if len(cities := sorted({row["city"] for row in self.rows.values()})) > 1:
            city = self.random.choice(cities)
            self.put([], lambda row: row["city"] == city)
            self.parka.drop_partitions([city])

    def parka_compact(self):
        self.parka.compact()

    def parka_compact_logs(self):
        self.parka.compact(logs=True)

    def parka_cluster(self):
        self.parka.cluster(renamed("fare", self.names))

    def parka_clean(self):
        self.parka.clean(retain_commits=2)

    def parka_archive(self):
        self.parka_clean()
        parka.HudiTable(self.path, SHORT_TIMELINE).archive()

    def parka_rollback(self):
        table = parka.HudiTable(self.path, {"hoodie.compact.inline": False})
        table.rollback(table.upsert(self.arrow(self.some_trips())))

    def parka_restore(self):
        place = self.random.randrange(max(0, len(self.restorable) - 6), len(self.restorable))
        commit, rows, names = self.restorable[place]
        try:
            self.parka.restore(commit)
        except parka.HistoryCleanedError:
            return
        self.rows, self.names, self.restorable = dict(rows), dict(names), self.restorable[: place + 1]

    def parka_constrain(self):
        """Spark's next writes have to keep the constraint, and every `verify` checks it."""
        table = self.parka
        table.drop_constraint("known", if_exists=True)
        table.add_constraint("known", "ts > 0 AND id LIKE 'k%'")
        self.is_constrained = True

    def parka_replace(self):
        layout = {"record_key": "id", "ordering_fields": "ts", "partition_by": "city", "table_type": self.storage}
        if (self.path / ".hoodie/.schema").is_dir() and any((self.path / ".hoodie/.schema").iterdir()):
            self.parka_clone_in_place()  # That ends schema-on-read, under which a replacement would be no commit.
        parka.replace_hudi(self.path, self.arrow(self.put(self.some_trips(), lambda _: True)), **layout)
        self.is_constrained = False

    def parka_clone_in_place(self):
        """There and back, since Spark's options name the partitioning. The table starts a new history."""
        indexes = self.parka.indexes()
        with warnings.catch_warnings(action="ignore", category=parka.InputWarning):
            self.parka.clone(self.path, partition_by="day", replace=True)
            index = {"hoodie.index.type": "RECORD_INDEX" if self.record_index else "SIMPLE"}
            self.parka.clone(self.path, partition_by="city", options=index, replace=True)
        self.parka.build_index([index.name for index in indexes if not index.column])
        for index in indexes:
            if index.column:
                self.parka.create_index(index.name, index.column)
        self.restorable = []

    def parka_compact_metadata(self):
        table = parka.HudiTable(self.path, {"hoodie.metadata.compact.max.delta.commits": 1})
        table.upsert(self.arrow(self.put(self.some_trips())))

    def parka_alter_name(self):
        """A new column of the same type takes the old name."""
        table, column = parka.HudiTable(self.path, ON_READ), self.random.choice(["fare", "rider"])
        old, self.names[column] = renamed(column, self.names), f"{column}_{self.ts}"
        table.rename_column(old, self.names[column])
        table.add_column(old, SCHEMA.field(column).type, after="ts")

    def parka_alter_other(self):
        table = parka.HudiTable(self.path, ON_READ)
        if spare := sorted(set(table.schema.names) - {renamed(name, self.names) for name in SCHEMA.names}):
            table.drop_column(spare[0])
        table.move_column("seen", after=self.random.choice(["id", "day"]))
        table.set_column_comment("day", f"at {self.ts}")

    def parka_set_properties(self):
        codec = self.random.choice(["gzip", "snappy"])
        self.parka.set_properties({"hoodie.parquet.compression.codec": codec, "hoodie.parquet.page.size": 1024})

    def parka_set_type(self):
        self.storage = "cow" if self.storage == "mor" else "mor"
        self.parka.set_type(self.storage)
        self.options[WRITE + "table.type"] = "COPY_ON_WRITE" if self.storage == "cow" else "MERGE_ON_READ"
        self.left_out ^= {"spark_compact", "parka_compact_logs"}
        self.spark.execute(f"DROP TABLE IF EXISTS {self.path.name}")  # Its catalog has the old type.
        self.restorable = []

    def parka_move_version(self):
        """There and back, so that the same release of Hudi can go on."""
        version = self.parka.describe()["table_version"]
        versions = (8, 9) if any(index.column for index in self.parka.indexes()) else (6, 8, 9)
        table = parka.HudiTable(self.path, self.parka_options | ON_READ)
        table.set_version(self.random.choice([other for other in versions if other != version]))
        self.parka_upsert()
        table.set_version(version)
        self.restorable = []

    def parka_build_index(self):
        self.parka.build_index()

    def parka_change_secondary_index(self):
        """There is one at a time, since Spark's logs would leave a second one behind."""
        column = self.random.choice(["rider", "day"])
        if names := [index.name for index in self.parka.indexes() if index.column]:
            self.parka.drop_index(names)
        self.parka.create_index(f"by_{column}", column)

    def spark_create_index(self, name, definition):
        lock = {"hoodie.write.lock.provider": "org.apache.hudi.client.transaction.lock.InProcessLockProvider"}
        options = {key: value for key, value in self.options.items() if key not in BUILDS_NO_INDEX}
        self.spark.sql(self.path, f"CREATE INDEX {name} ON {{table}} {definition}", options | lock)
        self.options = options | BUILDS_NO_INDEX

    def spark_create_secondary_index(self):
        self.spark_create_index("by_rider", "(rider)")


class NonBlockingTurns(Turns):
    """Both engines are told the mode. No step may replace a file group, and parka's upserts overlap each other."""

    def __init__(self, spark, path, seed):
        replacing = ["spark_overwrite", "spark_cluster", "parka_overwrite", "parka_overwrite_table"]
        super().__init__(
            spark, path, "mor", seed, False, NON_BLOCKING, [*replacing, "parka_drop_partition", "parka_cluster"]
        )
        self.left_out |= {"parka_set_type", "parka_move_version", "parka_replace", "parka_clone_in_place"}
        self.parka_options = NON_BLOCKING
        self.options["hoodie.table.type"] = "MERGE_ON_READ"
        self.options["hoodie.write.lock.provider"] = (
            "org.apache.hudi.client.transaction.lock.FileSystemBasedLockProvider"
        )

    def parka_upsert(self):
        """Where the two share a key, the one that commits last has the older row."""
        slow = arrow(self.put(self.some_trips()))
        self.ts += 1

        def batches():
            yield from slow.to_batches()
            self.parka.upsert(arrow(self.put(self.some_trips())))

        self.parka.upsert(pa.RecordBatchReader.from_batches(SCHEMA, batches()))
