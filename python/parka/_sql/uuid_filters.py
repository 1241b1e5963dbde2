"""Pushes down the tests of UUID columns, which DuckDB does not offer to its sources."""

from contextlib import suppress
from uuid import UUID

import pyarrow as pa
from sqlglot import exp

from .._filters import column_text, literal_text
from .._uuids import is_uuid


def _own_conjuncts(table: exp.Table) -> list[exp.Expr]:
    """Those of a WHERE that sees the table's rows as they are, and no others."""
    owner = table.parent.parent if isinstance(table.parent, exp.From) else table.parent
    if not isinstance(owner, exp.Select if isinstance(table.parent, exp.From) else exp.Update | exp.Delete):
        return []
    others = ("joins", "laterals", "pivots", "sample", "using", *(() if isinstance(owner, exp.Select) else ("from_",)))
    where = owner.args.get("where")
    if where is None or table.alias_column_names or any(node.args.get(n) for node in (owner, table) for n in others):
        return []
    test = where.this.unnest()
    return list(test.flatten()) if isinstance(test, exp.And) else [test]


def uuid_conditions(table: exp.Table, schema: pa.Schema) -> list[str]:
    """Filters that every row passes which the statement takes from `table`. DuckDB still applies its own."""
    names = {field.name.lower(): field.name for field in schema if is_uuid(field.type)}
    conditions = []
    for test in _own_conjuncts(table) if names else ():
        column, values = test.this, [test.expression] if isinstance(test, exp.EQ) else test.expressions
        if not isinstance(test, exp.EQ | exp.In) or not isinstance(column, exp.Column) or column.db:
            continue
        is_own = column.name.lower() in names and column.table.lower() in ("", table.alias.lower())
        values = [each.this if isinstance(each, exp.Cast) and each.is_type("uuid") else each for each in values]
        if is_own and values and all(value.is_string for value in values):
            with suppress(ValueError):
                members = ", ".join(literal_text(UUID(value.name)) for value in values)
                conditions.append(f"{column_text([names[column.name.lower()]])} IN ({members})")
    return conditions
