"""Functions that make rows. Each gives an array with a struct for each row. A name in `_outer` keeps an empty one."""

from ...._errors import BadInputError
from .. import types
from ..casts import cast, native
from ..coercion import ANY
from ..registry import Call, Role, function
from ..types import INT, Kind
from ..values import Value, member, null, over_items, packed, sql
from .nested_parts import array_of, entries_of, exactly, struct_of


@function("explode explode_outer posexplode posexplode_outer", ANY, role=Role.GENERATOR)
def _explode(call: Call, whole: Value) -> Value:
    whole = exactly(call, whole, "the argument", Kind.ARRAY, Kind.MAP)
    is_map = whole.kind == Kind.MAP

    def row(item: Value, *position: Value) -> Value:
        index = [("pos", sql("CAST({0} - 1 AS INTEGER)", INT, place)) for place in position]
        return packed(index + ([("key", member(item, 0)), ("value", member(item, 1))] if is_map else [("col", item)]))

    items = entries_of(whole) if is_map else whole
    return over_items("list_transform", items, row, with_position=call.name.startswith("pos"))


@function("inline inline_outer", ANY, role=Role.GENERATOR)
def _inline(call: Call, rows: Value) -> Value:
    rows = native(rows)
    if rows.kind != Kind.ARRAY or rows.type.element.kind != Kind.STRUCT:
        raise BadInputError(f"{call.name} takes an array of structs, not {rows.type}")
    return rows


@function("stack", ANY, role=Role.GENERATOR)
def _stack(call: Call, count: Value, first: Value, *others: Value) -> Value:
    """Fills `count` rows with the other arguments, one row after the other, and then with nulls."""
    height = call.constant(exactly(call, count, "the number of rows", Kind.INT), "a number of rows")
    if height is None or height < 1:
        raise BadInputError("stack must make at least one row")
    cells = [first, *others]
    width = -(-len(cells) // height)
    cells += [null(types.VOID)] * (width * height - len(cells))

    columns = []
    for position in range(width):
        column = cells[position::width]
        kinds = list(dict.fromkeys(cell.type for cell in column if cell.kind != Kind.VOID)) or [types.VOID]
        if len(kinds) > 1:
            raise BadInputError(f"column {position + 1} of stack mixes {kinds[0]} with {kinds[1]}; write a CAST")
        columns.append([(f"col{position}", cast(cell, kinds[0])) for cell in column])
    rows = [struct_of(row) for row in zip(*columns, strict=True)]
    return array_of(rows, rows[0].type)
