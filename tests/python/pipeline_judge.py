"""DuckDB's own answer to a hop's SQL."""

import json
from uuid import UUID

import duckdb
import pyarrow as pa
from rowsets import assert_same_rows

import parka

_JUDGE = duckdb.connect(config={"threads": 1})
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


def _snapshot(location, checkpoint, may_lag):
    source = parka.HudiTable(location)
    rows, latest = source.read_snapshot(checkpoint, "completion").to_arrow(), source.read_snapshot()
    if not may_lag and json.loads(latest.checkpoint)["to"] != json.loads(checkpoint)["to"]:
        assert_same_rows(rows, latest, f"the checkpoint in {location}")
    return rows


def assert_promise(hop, sql=None, may_lag=False, snapshots=None, is_exact=True):
    """The hop's table equals its SQL over the sources' snapshots at the checkpoints, which are their latest.

    `snapshots` is a dict in which several calls share what they have read. Unless `is_exact`, doubles are compared as
    floats: the last digit of DuckDB's `avg` depends on which other aggregates a query has.
    """
    table, sources, snapshots = parka.HudiTable(hop.table), {}, {} if snapshots is None else snapshots
    for name, keys in hop.inputs.items():
        checkpoint = table.checkpoint(hop.name if hop.sources is None else f"{hop.name}:{name}")
        key = keys["table"], json.loads(checkpoint)["to"]
        if key not in snapshots:
            snapshots[key] = _snapshot(keys["table"], checkpoint, may_lag)
        sources[name] = snapshots[key]

    found, wanted = table.read_snapshot().to_arrow(), answer(sql or hop.sql, **sources)
    assert found.column_names == wanted.column_names
    if not is_exact:
        found = found.cast(pa.schema(f.with_type(pa.float32()) if f.type == pa.float64() else f for f in found.schema))
    assert_same_rows(found, wanted.cast(found.schema), f"{hop.name}: {sql or hop.sql}")
