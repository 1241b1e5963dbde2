"""The same operations in parka and in its peers. Each call opens its table anew, so none profits from a warm handle."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

import parka
from workload import ORDERING, ORDERS, Layout


class Writer(Protocol):
    @property
    def name(self) -> str: ...
    def load(self, table: Path | str, file: Path) -> None: ...
    def upsert(self, table: Path | str, file: Path) -> None: ...
    def scan(self, table: Path | str) -> pa.Table: ...


@dataclass(frozen=True)
class Parka:
    table_type: Literal["cow", "mor"]
    layout: Layout = ORDERS
    cdc: bool = False
    threads: int | None = None

    @property
    def name(self) -> str:
        return f"parka {self.table_type.upper()}{' with CDC' if self.cdc else ''}"

    def load(self, table: Path | str, file: Path) -> None:
        layout = self.layout.key, ORDERING, self.layout.partition
        parka.write_hudi(table, file, "append", *layout, self.table_type, self.cdc, threads=self.threads)

    def upsert(self, table: Path | str, file: Path) -> None:
        parka.HudiTable(table, threads=self.threads).upsert(file)

    def scan(self, table: Path | str, meta: bool = False) -> pa.Table:
        return parka.HudiTable(table, threads=self.threads).read_snapshot(meta=meta).to_arrow()


@dataclass(frozen=True)
class DeltaRs:
    layout: Layout = ORDERS
    name: str = "delta-rs"

    def load(self, table: Path | str, file: Path) -> None:
        from deltalake import write_deltalake

        source = pq.ParquetFile(file)
        reader = pa.RecordBatchReader.from_batches(source.schema_arrow, source.iter_batches())
        write_deltalake(table, reader, partition_by=[self.layout.partition])

    def upsert(self, table: Path | str, file: Path) -> None:
        from deltalake import DeltaTable

        same_row = self.layout.same_row("t", "s")
        merge = DeltaTable(table).merge(pq.read_table(file), same_row, source_alias="s", target_alias="t")
        merge.when_matched_update_all(f"s.{ORDERING} >= t.{ORDERING}").when_not_matched_insert_all().execute()

    def scan(self, table: Path | str, where: str = "true") -> pa.Table:
        from deltalake import DeltaTable, QueryBuilder

        return pa.table(
            QueryBuilder().register("t", DeltaTable(table)).execute(f"select * from t where {where}").read_all()
        )


def base_files(table: Path) -> list[Path]:
    return [table / each.partition / each.base_file for each in parka.HudiTable(table).file_slices() if each.base_file]


def polars_scan(files: Sequence[Path], columns: list[str]) -> object:
    """Stays a Polars frame, which is Arrow memory already, so that Polars pays for no conversion."""
    import polars

    return polars.read_parquet(list(files), columns=columns, hive_partitioning=False)


def polars_copy(files: Sequence[Path], columns: list[str], copy: Path) -> None:
    import polars

    polars.scan_parquet(list(files), hive_partitioning=False).select(columns).sink_parquet(copy, compression="snappy")


def hudi_rs_changes(table: Path, start: str) -> pa.Table:
    from hudi import HudiQueryType, HudiReadOptions, HudiTable

    options = HudiReadOptions().with_query_type(HudiQueryType.Incremental).with_start_timestamp(start)
    return pa.Table.from_batches(HudiTable(str(table)).read(options))


def hudi_rs_scan(table: Path | str) -> pa.Table:
    from hudi import HudiReadOptions, HudiTable

    return pa.Table.from_batches(HudiTable(str(table)).read(HudiReadOptions()))
