"""The reference workload: TPC-H `orders`, keyed by o_orderkey, ordered by ts, partitioned by o_year.

A folder holds load.parquet (1,500,000 rows for each unit of scale) and change batches, each 80% updates and 20% new
keys: uniform-N (1% of the table, keys anywhere), recent-N (1%, keys among the newest 5%) and small-N (1,000 rows).
"""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

KEY, ORDERING, PARTITION = "o_orderkey", "ts", "o_year"
BATCHES = {"uniform": 5, "recent": 3, "small": 10}


@dataclass(frozen=True)
class Layout:
    key: tuple[str, ...] = (KEY,)
    partition: str = PARTITION

    def same_row(self, left: str, right: str) -> str:
        return " AND ".join(f"{left}.{column} = {right}.{column}" for column in (*self.key, self.partition))


ORDERS = Layout()


@dataclass(frozen=True)
class Workload:
    folder: Path
    layout: Layout = ORDERS

    @property
    def load(self) -> Path:
        return self.folder / "load.parquet"

    @property
    def rows(self) -> int:
        return pq.read_metadata(self.load).num_rows

    def batch(self, kind: str, number: int) -> Path:
        return self.folder / f"{kind}-{number % BATCHES[kind]}.parquet"

    def batches(self, kind: str) -> list[Path]:
        return [self.batch(kind, number) for number in range(BATCHES[kind])]

    def is_complete(self) -> bool:
        return self.load.exists() and all(self.batch(kind, -1).exists() for kind in BATCHES)


def save(table: pa.Table, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, file, row_group_size=250_000)


def orders(folder: Path, scale: float) -> pa.Table:
    tool = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([tool, "parquet", "-s", str(scale), "--tables=orders", f"--output-dir={folder}"], check=True)
    table = pq.read_table(folder / "orders.parquet")
    (folder / "orders.parquet").unlink()
    plain = [pa.field(f.name, pa.string() if f.type == pa.string_view() else f.type) for f in table.schema]
    table = table.cast(pa.schema(plain)).append_column(ORDERING, pa.array(np.zeros(len(table), np.int64)))
    return table.append_column(PARTITION, pc.year(table["o_orderdate"]).cast(pa.int32()))


def changes(table: pa.Table, rows: int, first_row: int, ts: int) -> pa.Table:
    """A shuffled batch. Updates change the status, price and comment; `ts` also seeds it and spaces its new keys."""
    rng = np.random.default_rng(ts)
    batch = table.take(first_row + rng.choice(len(table) - first_row, rows, replace=False))
    donors = table.take(rng.integers(0, len(table), rows))
    keys = batch[KEY].to_numpy().copy()
    new = rng.choice(rows, rows // 5, replace=False)
    keys[new] = pc.max(table[KEY]).as_py() + ts * max(len(table) // 100, len(new)) + np.arange(len(new))
    replaced = {KEY: pa.chunked_array([keys]), ORDERING: pa.chunked_array([np.full(rows, ts)])}
    replaced |= {name: donors[name] for name in ("o_orderstatus", "o_totalprice", "o_comment")}
    return pa.table({name: replaced.get(name, batch[name]) for name in table.column_names})


def generate(folder: Path, scale: float) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    workload, table = Workload(folder), orders(folder, scale)
    save(table, workload.load)
    rows = len(table)
    shapes = {"uniform": (rows // 100, 0), "recent": (rows // 100, rows * 95 // 100), "small": (min(1000, rows), 0)}
    names = [(kind, number) for kind, count in BATCHES.items() for number in range(count)]
    for ts, (kind, number) in enumerate(names, start=1):
        save(changes(table, *shapes[kind], ts), workload.batch(kind, number))


def tenth_of(workload: Workload, folder: Path) -> Workload:
    """A tenth of the table, with one uniform batch as large as those of the whole."""
    tenth, table = Workload(folder), pq.read_table(workload.load).slice(0, workload.rows // 10)
    save(table, tenth.load)
    save(changes(table, workload.rows // 100, 0, 1), tenth.batch("uniform", 0))
    return tenth


def reshaped(workload: Workload, folder: Path, rows: int, columns: str, layout: Layout) -> Workload:
    """The first `rows` of the table and their uniform batches, through a select list."""
    made, table = Workload(folder, layout), pq.read_table(workload.load).slice(0, rows)
    batches = {file: changes(table, max(rows // 100, 1), 0, ts) for ts, file in enumerate(made.batches("uniform"), 1)}
    for file, source in {made.load: table, **batches}.items():
        save(pa.table(duckdb.from_arrow(source).select(columns)), file)
    return made


def small_batches(workload: Workload, count: int) -> list[pa.Table]:
    table = pq.read_table(workload.load).combine_chunks()
    return [changes(table, min(1000, len(table) // 100), 0, ts) for ts in range(1, count + 1)]
