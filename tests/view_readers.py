"""Other projects' readers of a table's Iceberg and Delta views."""

import json
import operator
import os
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import deltalake
import polars as pl
import pyarrow as pa
from pyiceberg import expressions
from pyiceberg.table import StaticTable
from rowsets import assert_same_rows

import parka

COMPARISONS = {
    "=": (operator.eq, expressions.EqualTo),
    "<": (operator.lt, expressions.LessThan),
    "<=": (operator.le, expressions.LessThanOrEqual),
    ">": (operator.gt, expressions.GreaterThan),
    ">=": (operator.ge, expressions.GreaterThanOrEqual),
}


class Condition(NamedTuple):
    """One comparison that a reader can prune files by. With no value, it asks whether the column is null."""

    column: str
    comparison: str = "="
    value: Any = None

    def holds(self, row):
        found = row.get(self.column)
        if self.value is None or found is None:
            return found is self.value
        return COMPARISONS[self.comparison][0](found, self.value)

    def sql(self, quote='"', typed=True):
        """Without `typed`, a date, time or decimal is given as a string, which the engine must convert."""
        column, value = f"{quote}{self.column}{quote}", self.value
        if value is None:
            return f"{column} IS NULL"
        if isinstance(value, Decimal):
            value = f"CAST('{value:f}' AS DECIMAL(38, {-value.as_tuple().exponent}))" if typed else f"'{value:f}'"
        elif isinstance(value, date):
            kind = "TIMESTAMP" if isinstance(value, datetime) else "DATE"
            value = f"{kind} '{value}'" if typed else f"'{str(value).removesuffix('+00:00')}'"
        elif isinstance(value, str):
            # Where names are in backticks, as in Spark, a quote is escaped by a backslash.
            value = "'" + value.replace("'", "''" if quote == '"' else "\\'") + "'"
        return f"{column} {self.comparison} {value}"

    def for_polars(self):
        column = pl.col(self.column)
        return column.is_null() if self.value is None else COMPARISONS[self.comparison][0](column, self.value)

    def for_pyiceberg(self):
        if self.value is None:
            return expressions.IsNull(self.column)
        return COMPARISONS[self.comparison][1](self.column, self.value)


def iceberg_table(folder):
    return StaticTable.from_metadata(parka.HudiTable(folder).iceberg_metadata())


def iceberg_commits(folder):
    """For each snapshot's id, oldest first: the requested time of the last commit that it shows."""
    snapshots = sorted(iceberg_table(folder).snapshots(), key=lambda snapshot: snapshot.sequence_number)
    return {snapshot.snapshot_id: snapshot.summary["hudi.instant"] for snapshot in snapshots}


def iceberg_versions(folder):
    return list(iceberg_commits(folder))


def delta_versions(folder):
    """The versions that the log can rebuild: all of them, or those from its first checkpoint on."""
    names = os.listdir(Path(folder, "_delta_log"))
    commits = sorted(int(name[:20]) for name in names if name[:20].isdigit() and name[20:] == ".json")
    checkpoints = [int(name[:20]) for name in names if name[20:] == ".checkpoint.parquet"]
    first = 0 if 0 in commits else min(checkpoints)
    return [version for version in commits if version >= first]


def delta_actions(folder, version, kind):
    lines = Path(folder, f"_delta_log/{version:020}.json").read_text().splitlines()
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def delta_commits(folder):
    return {each: delta_actions(folder, each, "commitInfo")[0]["hudiRequestedTime"] for each in delta_versions(folder)}


def by_pyiceberg(folder, version=None, where=None):
    condition = where.for_pyiceberg() if where else expressions.AlwaysTrue()
    return iceberg_table(folder).scan(condition, snapshot_id=version).to_arrow()


def by_deltalake(folder, version=None, where=None):
    """Through its SQL engine, since its pyarrow engine refuses deletion vectors."""
    query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(folder, version=version))
    return pa.table(query.execute(f"SELECT * FROM t WHERE {where.sql() if where else 'true'}").read_all())


def _collected(frame, where):
    return (frame.filter(where.for_polars()) if where else frame).collect().to_arrow()


def by_polars_as_iceberg(folder, version=None, where=None):
    return _collected(pl.scan_iceberg(iceberg_table(folder), snapshot_id=version), where)


def by_polars_as_delta(folder, version=None, where=None):
    return _collected(pl.scan_delta(str(folder), version=version), where)


class View(NamedTuple):
    commits: Callable
    readers: list[Callable]


VIEWS = {
    "iceberg": View(iceberg_commits, [by_pyiceberg, by_polars_as_iceberg]),
    "delta": View(delta_commits, [by_deltalake, by_polars_as_delta]),
}
READERS = [read for view in VIEWS.values() for read in view.readers]


def comparable(value):
    """Drops null members, which may be newer than the row, and gives a map as pairs whichever way it came."""
    if isinstance(value, dict):
        if list(value) == ["key", "value"]:
            return value["key"], comparable(value["value"])
        return {name: comparable(member) for name, member in value.items() if member is not None}
    if isinstance(value, list | tuple):
        return type(value)(map(comparable, value))
    return value


def assert_view_rows(found, wanted, what=""):
    found = found.to_pylist() if isinstance(found, pa.Table) else found
    assert_same_rows(map(comparable, found), map(comparable, wanted), what)


def assert_views_hold(folder, rows, where=None, readers=READERS):
    for read in readers:
        wanted = filter(where.holds, rows) if where else rows
        assert_view_rows(read(folder, where=where), wanted, f"{read.__name__}, {where or 'every row'}")
