"""Takes one engine through the working day of day.py, and prints its times as JSON.

    python day_engine.py ENGINE INPUT PLACE RUNS

Some peers have environments of their own, so this file imports nothing of the benchmark. It leaves the rows of its
last scan and of its lookups in PLACE, for the caller to check.
"""

import json
import shutil
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

KEY, ORDERING = "o_orderkey", "ts"
COMMITS, SCAN_EVERY, LOOKUPS = 30, 10, 30
PATIENCE_SECONDS = 8  # A load is not repeated once the loads have taken this long.

Key = int | str


class Engine(ABC):
    """Starting an engine is not timed. Its load leaves a handle open, which the other steps use."""

    def __init__(self, place: Path) -> None:
        self.place = place

    @abstractmethod
    def load(self, file: Path) -> None: ...
    @abstractmethod
    def upsert(self, rows: pa.Table) -> None: ...
    @abstractmethod
    def scan(self) -> pa.Table: ...
    @abstractmethod
    def lookup(self, key: Key) -> pa.Table: ...


class Parka(Engine):
    def load(self, file: Path) -> None:
        import parka

        parka.write_hudi(self.place, file, "append", record_key=KEY, ordering_fields=ORDERING, table_type="mor")
        self.table = parka.HudiTable(self.place)

    def upsert(self, rows: pa.Table) -> None:
        self.table.upsert(rows)

    def scan(self) -> pa.Table:
        return self.table.read_snapshot().to_arrow()

    def lookup(self, key: Key) -> pa.Table:
        return self.table.lookup(key).to_arrow()


class DeltaRs(Engine):
    def load(self, file: Path) -> None:
        from deltalake import DeltaTable, write_deltalake

        source = pq.ParquetFile(file)
        write_deltalake(self.place, pa.RecordBatchReader.from_batches(source.schema_arrow, source.iter_batches()))
        self.table = DeltaTable(self.place)

    def upsert(self, rows: pa.Table) -> None:
        merge = self.table.merge(rows, f"t.{KEY} = s.{KEY}", source_alias="s", target_alias="t")
        merge.when_matched_update_all(f"s.{ORDERING} >= t.{ORDERING}").when_not_matched_insert_all().execute()

    def scan(self) -> pa.Table:
        return pa.table(self.table.scan())

    def lookup(self, key: Key) -> pa.Table:
        return pa.table(self.table.scan(predicate=f"{KEY} = {key!r}"))


class DuckDB(Engine):
    """DuckDB's own file with a primary key. It is no lake format, but shows what a keyed table can cost."""

    def __init__(self, place: Path) -> None:
        import duckdb

        super().__init__(place)
        place.mkdir()
        self.db = duckdb.connect(config={"autoinstall_known_extensions": False})
        self.attach()

    def attach(self) -> None:
        self.db.execute(f"ATTACH '{self.place}/d.db' AS d")

    def load(self, file: Path) -> None:
        self.db.execute("CREATE TABLE d.t AS FROM read_parquet(?)", [str(file)])
        self.db.execute(f"ALTER TABLE d.t ADD PRIMARY KEY ({KEY})")

    def upsert(self, rows: pa.Table) -> None:
        self.db.register("s", rows)
        changes = ", ".join(f"{name} = s.{name}" for name in rows.column_names if name != KEY)
        self.db.execute(f"""MERGE INTO d.t t USING s ON t.{KEY} = s.{KEY}
            WHEN MATCHED AND s.{ORDERING} >= t.{ORDERING} THEN UPDATE SET {changes} WHEN NOT MATCHED THEN INSERT""")

    def scan(self) -> pa.Table:
        return self.query("FROM d.t")

    def lookup(self, key: Key) -> pa.Table:
        return self.query(f"FROM d.t WHERE {KEY} = {key!r}")

    def query(self, sql: str) -> pa.Table:
        rows: pa.Table = self.db.sql(sql).to_arrow_table()
        return rows


class DuckLake(DuckDB):
    def attach(self) -> None:
        [extension] = Path(str(resources.files("duckdb_extension_ducklake"))).rglob("*.duckdb_extension")
        self.db.load_extension(str(extension))
        self.db.execute(f"ATTACH 'ducklake:{self.place}/lake.db' AS d (DATA_PATH '{self.place}/data/')")

    def load(self, file: Path) -> None:
        self.db.execute("CREATE TABLE d.t AS FROM read_parquet(?)", [str(file)])


class Lance(Engine):
    def load(self, file: Path) -> None:
        import lance

        source = pq.ParquetFile(file)
        self.table = lance.write_dataset(source.iter_batches(), str(self.place), schema=source.schema_arrow)
        self.table.create_scalar_index(KEY, "BTREE")

    def upsert(self, rows: pa.Table) -> None:
        self.table.merge_insert(KEY).when_matched_update_all().when_not_matched_insert_all().execute(rows)

    def scan(self) -> pa.Table:
        rows: pa.Table = self.table.to_table()
        return rows

    def lookup(self, key: Key) -> pa.Table:
        rows: pa.Table = self.table.to_table(filter=f"{KEY} = {key!r}")
        return rows


class Paimon(Engine):
    """Its Rust writer. It looks no key up when it writes, and this release never compacts."""

    def load(self, file: Path) -> None:
        import pypaimon

        catalog = pypaimon.CatalogFactory.create({"warehouse": str(self.place)})
        catalog.create_database("d", True)
        rows = pq.read_table(file)
        options = {"bucket": "2", "write.native.enabled": "true", "read.native.enabled": "true"}
        schema = pypaimon.Schema.from_pyarrow_schema(rows.schema, primary_keys=[KEY], options=options)
        catalog.create_table("d.t", schema, False)
        self.table = catalog.get_table("d.t")
        self.upsert(rows)

    def upsert(self, rows: pa.Table) -> None:
        builder = self.table.new_batch_write_builder()
        write, commit = builder.new_write(), builder.new_commit()
        write.write_arrow(rows)
        commit.commit(write.prepare_commit())
        write.close()
        commit.close()

    def scan(self) -> pa.Table:
        return self.read(self.table.new_read_builder())

    def lookup(self, key: Key) -> pa.Table:
        builder = self.table.new_read_builder()
        return self.read(builder.with_filter(builder.new_predicate_builder().equal(KEY, key)))

    @staticmethod
    def read(builder: Any) -> pa.Table:
        rows: pa.Table = builder.new_read().to_arrow(builder.new_scan().plan().splits())
        return rows


ENGINES: dict[str, type[Engine]] = {
    "parka": Parka,
    "DuckLake": DuckLake,
    "Paimon": Paimon,
    "Lance": Lance,
    "delta-rs": DeltaRs,
    "DuckDB": DuckDB,
}


def commit_files(folder: Path) -> list[Path]:
    return [folder / f"commit-{number}.parquet" for number in range(1, COMMITS + 1)]


def keys_to_look_up(folder: Path) -> list[Any]:
    return pq.read_table(commit_files(folder)[0])[KEY].to_pylist()[:LOOKUPS]


def save(rows: pa.Table, file: Path) -> None:
    with pa.ipc.new_stream(str(file), rows.schema) as stream:
        stream.write_table(rows)


def main(name: str, folder: Path, place: Path, runs: int) -> None:
    seconds: dict[str, list[float]] = {"load": [], "commit": [], "scan": [], "lookup": []}
    table, totals = place / "table", []

    def timed(step: str, action: Callable[..., Any], *arguments: object) -> Any:
        start = time.perf_counter()
        result = action(*arguments)
        seconds[step].append(time.perf_counter() - start)
        return result

    while True:
        engine = ENGINES[name](table)
        timed("load", engine.load, folder / "load.parquet")
        if len(seconds["load"]) == runs or sum(seconds["load"]) > PATIENCE_SECONDS:
            break
        del engine
        shutil.rmtree(table)

    for number, file in enumerate(commit_files(folder), start=1):
        timed("commit", engine.upsert, pq.read_table(file))
        if number % SCAN_EVERY == 0:
            rows = timed("scan", engine.scan)
            totals.append([len(rows), pc.sum(rows[ORDERING]).as_py()])
            if number == COMMITS:
                save(rows, place / "scanned.arrows")
            del rows

    found = [timed("lookup", engine.lookup, key) for key in keys_to_look_up(folder)]
    save(pa.concat_tables(found), place / "found.arrows")
    stored_bytes = sum(file.stat().st_size for file in table.rglob("*") if file.is_file())
    print(json.dumps({"seconds": seconds, "totals": totals, "stored_bytes": stored_bytes}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))
