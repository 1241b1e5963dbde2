"""The same operations in parka and in its peers. Each call opens its table anew, so none profits from a warm handle."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

import parka
from workload import KEY, ORDERING, PARTITION


class Writer(Protocol):
    @property
    def name(self) -> str: ...
    def load(self, table: Path, file: Path) -> None: ...
    def upsert(self, table: Path, file: Path) -> None: ...
    def scan(self, table: Path) -> pa.Table: ...


@dataclass(frozen=True)
class Parka:
    table_type: Literal["cow", "mor"]

    @property
    def name(self) -> str:
        return f"parka {self.table_type.upper()}"

    def load(self, table: Path, file: Path) -> None:
        parka.write_hudi(table, file, "append", KEY, ORDERING, PARTITION, self.table_type)

    def upsert(self, table: Path, file: Path) -> None:
        parka.HudiTable(table).upsert(file)

    def scan(self, table: Path, meta: bool = False) -> pa.Table:
        return parka.HudiTable(table).read_snapshot(meta=meta).to_arrow()


@dataclass(frozen=True)
class DeltaRs:
    name: str = "delta-rs"

    def load(self, table: Path, file: Path) -> None:
        from deltalake import write_deltalake

        source = pq.ParquetFile(file)
        reader = pa.RecordBatchReader.from_batches(source.schema_arrow, source.iter_batches())
        write_deltalake(table, reader, partition_by=[PARTITION])

    def upsert(self, table: Path, file: Path) -> None:
        from deltalake import DeltaTable

        same_row = f"t.{KEY} = s.{KEY} and t.{PARTITION} = s.{PARTITION}"
        merge = DeltaTable(table).merge(pq.read_table(file), same_row, source_alias="s", target_alias="t")
        merge.when_matched_update_all(f"s.{ORDERING} >= t.{ORDERING}").when_not_matched_insert_all().execute()

    def scan(self, table: Path) -> pa.Table:
        from deltalake import DeltaTable, QueryBuilder

        return pa.table(QueryBuilder().register("t", DeltaTable(table)).execute("select * from t").read_all())


def base_files(table: Path) -> list[Path]:
    return [table / each.partition / each.base_file for each in parka.HudiTable(table).file_slices() if each.base_file]


def polars_scan(files: Sequence[Path], columns: list[str]) -> object:
    """Stays a Polars frame, which is Arrow memory already, so that Polars pays for no conversion."""
    import polars

    return polars.read_parquet(list(files), columns=columns, hive_partitioning=False)


def hudi_rs_scan(table: Path) -> pa.Table:
    from hudi import HudiReadOptions, HudiTable

    return pa.Table.from_batches(HudiTable(str(table)).read(HudiReadOptions()))
