"""Arrow's UUIDs to text and back, at any depth. Polars has no such type, and DuckDB exports its own as text."""

import binascii
from collections.abc import Callable
from typing import Any, cast

import pyarrow as pa

_BYTES = 16
_GROUPS = ((0, 8), (8, 12), (12, 16), (16, 20), (20, 32))


def is_uuid(kind: Any) -> bool:
    return isinstance(kind, pa.UuidType)


def holds(kind: Any, is_wanted: Callable[[Any], bool]) -> bool:
    """Whether the type, or one within it, is wanted."""
    return is_wanted(kind) or any(holds(kind.field(number).type, is_wanted) for number in range(kind.num_fields))


def _members(kind: Any) -> list[Any]:
    return [kind.key_field, kind.item_field] if pa.types.is_map(kind) else list(map(kind.field, range(kind.num_fields)))


def _with_members(kind: Any, types: list[Any]) -> Any:
    members = [member.with_type(new) for member, new in zip(_members(kind), types, strict=True)]
    if pa.types.is_struct(kind):
        return pa.struct(members)
    return pa.map_(*members) if pa.types.is_map(kind) else pa.list_(members[0])


def replaced(kind: Any, is_unwanted: Callable[[Any], bool], other: pa.DataType) -> Any:
    """The type, with `other` in place of those within it that are unwanted."""
    if is_unwanted(kind):
        return other
    if not holds(kind, is_unwanted):
        return kind
    return _with_members(kind, [replaced(member.type, is_unwanted, other) for member in _members(kind)])


def type_with_text(kind: Any) -> Any:
    return replaced(kind, is_uuid, pa.string())


def type_from_duckdb(own: Any, exported: Any) -> Any:
    """The type in which DuckDB exported its `own`, with UUIDs where that has them."""
    if own.id == "uuid":
        return pa.uuid()
    if own.id not in ("list", "array", "map", "struct") or "UUID" not in str(own):
        return exported
    pairs = zip(own.children, _members(exported), strict=False)  # An array's last child is its size.
    return _with_members(exported, [type_from_duckdb(child, member.type) for (_, child), member in pairs])


def schema_from_duckdb(own_types: list[Any], exported: pa.Schema) -> pa.Schema:
    pairs = zip(own_types, exported, strict=True)
    return pa.schema(field.with_type(type_from_duckdb(own, field.type)) for own, field in pairs)


def _validity(values: Any) -> Any:
    return values.is_valid().buffers()[1] if values.null_count else None


def _to_text(uuids: Any) -> Any:
    import pyarrow.compute as pc

    data = memoryview(uuids.storage.buffers()[1])[uuids.offset * _BYTES : (uuids.offset + len(uuids)) * _BYTES]
    buffers = [_validity(uuids), pa.py_buffer(binascii.hexlify(data))]
    digits = pa.Array.from_buffers(pa.binary(2 * _BYTES), len(uuids), buffers).cast(pa.binary())
    groups = [cast(Any, pc).binary_slice(digits, start, end) for start, end in _GROUPS]
    return cast(Any, pc).binary_join_element_wise(*groups, b"-").cast(pa.string())


def _from_text(texts: Any) -> Any:
    import pyarrow.compute as pc

    filled = texts.fill_null("0" * 2 * _BYTES) if texts.null_count else texts
    digits = pc.replace_substring(filled, "-", "").cast(pa.binary(2 * _BYTES))
    data = binascii.unhexlify(memoryview(digits.buffers()[1])[: len(texts) * 2 * _BYTES])
    storage = pa.Array.from_buffers(pa.binary(_BYTES), len(texts), [_validity(texts), pa.py_buffer(data)])
    return pa.ExtensionArray.from_storage(pa.uuid(), storage)


def cast_array(values: Any, wanted: Any) -> Any:
    """Arrow's cast, which would take a UUID's text for its bytes, but with that put right."""
    given = values.type
    if given == wanted:
        return values
    if not len(values) or pa.types.is_null(given):
        return pa.nulls(len(values), wanted)
    if not (holds(given, is_uuid) or holds(wanted, is_uuid)):
        return values.cast(wanted)
    if is_uuid(given):
        return _to_text(values).cast(wanted)
    if is_uuid(wanted):
        return _from_text(values)

    if pa.types.is_struct(wanted):
        members = [cast_array(values.field(number), member.type) for number, member in enumerate(wanted)]
        return pa.Array.from_buffers(wanted, len(values), [_validity(values)], children=members)
    if pa.types.is_fixed_size_list(given):
        values = values.cast(pa.list_(given.value_field))
    items = cast_array(values.values, wanted.field(0).type)
    return pa.Array.from_buffers(wanted, len(values), values.buffers()[:2], offset=values.offset, children=[items])


def cast_batch(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    if batch.schema == schema:
        return batch
    columns = [cast_array(column, kind) for column, kind in zip(batch.columns, schema.types, strict=True)]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def cast_table(table: pa.Table, schema: pa.Schema) -> pa.Table:
    if table.schema == schema:
        return table
    return pa.Table.from_batches([cast_batch(batch, schema) for batch in table.to_batches()], schema)


def with_text(table: pa.Table) -> pa.Table:
    return cast_table(table, pa.schema(field.with_type(type_with_text(field.type)) for field in table.schema))
