"""DuckDB's own answer to a hop's SQL."""

from uuid import UUID

import duckdb
import pyarrow as pa
from rowsets import assert_same_rows

import parka

_JUDGE = duckdb.connect()
_JUDGE.execute("SET TimeZone = 'UTC'").fetchall()


def answer(sql, source):
    _JUDGE.register("source", source)
    relation = _JUDGE.sql(sql)
    rows = relation.to_arrow_table()
    for number, kind in enumerate(relation.types):
        if kind.id == "uuid":  # DuckDB exports its text.
            uuids = pa.array([text and UUID(text).bytes for text in rows[number].to_pylist()], pa.uuid())
            rows = rows.set_column(number, rows.field(number).name, uuids)
    return rows


def assert_promise(hop, sql=None):
    """The hop's table equals its SQL over the source's snapshot at the checkpoint, which is the source's latest."""
    source, table = parka.HudiTable(hop.source["table"]), parka.HudiTable(hop.table)
    rows = source.read_snapshot(table.checkpoint(hop.name), "completion").to_arrow()
    assert_same_rows(rows, source.read_snapshot(), f"the checkpoint of {hop.name}")
    found, wanted = table.read_snapshot().to_arrow(), answer(sql or hop.sql, rows)
    assert found.column_names == wanted.column_names
    assert_same_rows(found, wanted.cast(found.schema), f"{hop.name}: {sql or hop.sql}")
