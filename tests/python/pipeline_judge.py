"""DuckDB's own answer to a hop's SQL."""

from uuid import UUID

import duckdb
import pyarrow as pa
from rowsets import assert_same_rows

import parka

_JUDGE = duckdb.connect()
_JUDGE.execute("SET TimeZone = 'UTC'").fetchall()


def answer(sql, source=None, **sources):
    for name, rows in (sources if source is None else {"source": source, **sources}).items():
        _JUDGE.register(name, rows)
    relation = _JUDGE.sql(sql)
    rows = relation.to_arrow_table()
    for number, kind in enumerate(relation.types):
        if kind.id == "uuid":  # DuckDB exports its text.
            uuids = pa.array([text and UUID(text).bytes for text in rows[number].to_pylist()], pa.uuid())
            rows = rows.set_column(number, rows.field(number).name, uuids)
    return rows


def assert_promise(hop, sql=None):
    """The hop's table equals its SQL over the sources' snapshots at the checkpoints, which are their latest."""
    table, sources = parka.HudiTable(hop.table), {}
    for name, keys in hop.inputs.items():
        source = parka.HudiTable(keys["table"])
        checkpoint = table.checkpoint(hop.name if hop.sources is None else f"{hop.name}:{name}")
        sources[name] = source.read_snapshot(checkpoint, "completion").to_arrow()
        assert_same_rows(sources[name], source.read_snapshot(), f"the checkpoint of {hop.name}")

    found, wanted = table.read_snapshot().to_arrow(), answer(sql or hop.sql, **sources)
    assert found.column_names == wanted.column_names
    assert_same_rows(found, wanted.cast(found.schema), f"{hop.name}: {sql or hop.sql}")
