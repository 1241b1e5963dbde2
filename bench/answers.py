"""Checks answers by a checksum of every column that ignores the order of rows. DuckDB works out the right ones."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from workload import ORDERING, ORDERS, Layout


class Checksum(NamedTuple):
    columns: tuple[str, ...]
    rows: int
    hashes: int


class WrongAnswerError(Exception):
    pass


def checksum_of(relation: duckdb.DuckDBPyRelation) -> Checksum:
    columns = tuple(sorted(relation.columns))
    # A row's hash is hashed again, or values that two rows swapped could cancel out in the sum.
    [(rows, hashes)] = relation.aggregate(f"count(*), sum(hash(hash({', '.join(columns)})))").fetchall()
    return Checksum(columns, rows, hashes)


def checksum(rows: pa.Table) -> Checksum:
    if coded := [field.name for field in rows.schema if pa.types.is_dictionary(field.type)]:
        raise WrongAnswerError(f"a scan left columns as dictionaries: {', '.join(coded)}")
    return checksum_of(duckdb.from_arrow(rows))


@cache
def after_upserts(load: Path, *batches: Path, layout: Layout = ORDERS) -> Checksum:
    """The table that `load` becomes. Each batch has distinct keys, and is newer than all before it."""
    same_row = layout.same_row("older", "newer")
    relation = duckdb.read_parquet(str(load))
    for file in batches:
        newer = duckdb.from_arrow(pq.read_table(file)).set_alias("newer")
        superseded = f"{same_row} AND older.{ORDERING} <= newer.{ORDERING}"
        relation = relation.set_alias("older").join(newer, superseded, "anti").union(newer)
    return checksum_of(relation)


def check(who: str, found: Checksum, wanted: Checksum) -> None:
    if found != wanted:
        raise WrongAnswerError(f"{who} gave {found}, not {wanted}")
