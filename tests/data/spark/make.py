"""Has Spark write the files of this folder: `PARKA_HUDI_JAR=... python tests/data/spark/make.py`.

| File | What it is |
|---|---|
| `legacy_NAME.parquet` | Dates and times in Spark's legacy calendar |
| `legacy_NAME.expected.parquet` | What Spark reads from that file, in the proleptic Gregorian calendar |
| `tables.tar.gz` | Hudi tables: `calendar`, `typed_cow`, `typed_mor` and `names` |
"""

import random
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1] / "spark"))

REBASE_MODES = ("spark.sql.parquet.datetimeRebaseModeInWrite", "spark.sql.parquet.int96RebaseModeInWrite")
LEGACY_FILES = {
    "utc": ("UTC", "TIMESTAMP_MICROS"),
    "los_angeles": ("America/Los_Angeles", "INT96"),
    "kolkata": ("Asia/Kolkata", "TIMESTAMP_MILLIS"),
    "dublin": ("Europe/Dublin", "TIMESTAMP_MICROS"),
    "offset": ("+05:30", "INT96"),
}


def wall_clocks():
    chance = random.Random(1)
    days = ["0001-01-01", "0100-02-28", "0100-03-01", "1500-02-28", "1500-03-01", "1500-06-15", "1582-10-04"]
    days += ["1582-10-15", "1883-11-18", "1899-12-31", "1900-01-01", "1900-01-02", "1969-12-31", "2024-02-29"]
    days += [f"{chance.randint(1, 1920):04}-{chance.randint(1, 12):02}-{chance.randint(15, 28)}" for _ in range(30)]
    return [f"{day} {time}" for day in days for time in ("00:00:00", "23:59:59.123456")] + ["-0044-03-15", None]


def set_calendar(session, mode):
    for name in REBASE_MODES:
        session.conf.set(name, mode)


def save(frame, target, scratch):
    frame.coalesce(1).write.mode("overwrite").parquet(str(scratch / "one"))
    shutil.copy(next((scratch / "one").glob("*.parquet")), target)


def write_legacy_files(session, scratch):
    for name, (zone, timestamp_type) in LEGACY_FILES.items():
        session.conf.set("spark.sql.session.timeZone", zone)
        session.conf.set("spark.sql.parquet.outputTimestampType", timestamp_type)
        set_calendar(session, "LEGACY")
        rows = session.createDataFrame(list(enumerate(wall_clocks())), "id long, text string").selectExpr(
            "id",
            "date(text) AS day",
            "timestamp(text) AS moment",
            "CAST(text AS timestamp_ntz) AS wall",
            "named_struct('days', array(date(text)), 'moments', map('a', timestamp(text))) AS nested",
            "date'1500-06-15' AS repeated",
        )
        save(rows, HERE / f"legacy_{name}.parquet", scratch)

        set_calendar(session, "CORRECTED")
        session.conf.set("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
        read_back = session.read.parquet(str(HERE / f"legacy_{name}.parquet"))
        save(read_back, HERE / f"legacy_{name}.expected.parquet", scratch)
    session.conf.set("spark.sql.session.timeZone", "UTC")


def write_tables(session, tables):
    from spark_judge import WRITE, writer_options

    def write(name, query, **options):
        layout = {"hoodie.table.name": name, WRITE + "recordkey.field": "id", "hoodie.table.timeline.timezone": "UTC"}
        options = writer_options(layout | {WRITE + key: value for key, value in options.items()})
        session.sql(query).coalesce(1).write.format("hudi").options(**options).mode("append").save(str(tables / name))

    set_calendar(session, "LEGACY")
    days = "VALUES (1L, '0001-01-01'), (2L, '1500-06-15'), (3L, '2024-02-29') AS rows(id, text)"
    write("calendar", f"SELECT *, date(text) AS day, timestamp(text) AS moment FROM {days}", operation="bulk_insert")
    set_calendar(session, "EXCEPTION")

    write("names", "SELECT 1L AS id, 180 AS `größe`, '太郎' AS `名前`, named_struct('straße', 'a') AS `住所`")

    for name, kind in {"typed_cow": "cow", "typed_mor": "mor"}.items():
        session.sql(
            f"""CREATE TABLE {name} (id long, amount int COMMENT 'in cents', embedding VECTOR(3), picture BLOB,
                                     place struct<city: string COMMENT 'as typed'>)
                USING hudi LOCATION '{tables / name}'
                TBLPROPERTIES (type = '{kind}', primaryKey = 'id', hoodie.metadata.enable = 'false',
                               hoodie.embed.timeline.server = 'false', hoodie.table.timeline.timezone = 'UTC')"""
        )
        reference = "CAST(NULL AS struct<external_path: string, offset: long, length: long, managed: boolean>)"
        picture = f"named_struct('type', 'INLINE', 'data', X'01', 'reference', {reference})"
        rows = (f"({n}, {n}, array(1F, 2F, {n}F), {picture}, named_struct('city', 'oslo'))" for n in (1, 2))
        session.sql(f"INSERT INTO {name} VALUES {', '.join(rows)}")


def write_all(session, scratch):
    write_legacy_files(session, scratch)
    write_tables(session, scratch / "tables")
    with tarfile.open(HERE / "tables.tar.gz", "w:gz") as archive:
        archive.add(scratch / "tables", ".", filter=lambda entry: None if entry.name.endswith(".crc") else entry)


if __name__ == "__main__":
    import os

    from spark_judge import Spark

    with tempfile.TemporaryDirectory() as folder:
        write_all(Spark(os.environ["PARKA_HUDI_JAR"], Path(folder)).session, Path(folder))
