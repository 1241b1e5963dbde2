"""Casts of arrays, maps and structs. Each part is cast by the rule for its own type, and members by their position."""

from ...._errors import BadInputError
from .. import types
from ..casts import cast, cast_rule
from ..types import STRING, Kind, Type
from ..values import Value, each, member, null, slots, sql
from .nested_parts import each_entry, remade, stored, struct_of, unless_null


def _part(value: Value, kind: Type, tries: bool) -> Value:
    return stored(null(kind) if value.kind == Kind.VOID else cast(value, kind, tries))


@cast_rule([Kind.ARRAY], [Kind.ARRAY])
def _array(value: Value, kind: Type, tries: bool) -> Value:
    return each(value, lambda item: _part(item, kind.element, tries))


def _fits_decimal(source: Type, target: Type) -> bool:
    if source.kind not in (*types.INTEGERS, Kind.DECIMAL):
        return source == types.BOOLEAN and target.precision > target.scale
    own = types.decimal_for(source)
    spare_digits = (target.precision - target.scale) - (own.precision - own.scale)
    return spare_digits > 0 or (spare_digits == 0 and target.scale >= own.scale)  # Rounding may carry into a digit.


def _may_give_null(source: Type, target: Type) -> bool:
    """Spark's `Cast.forceNullable`."""
    if source in (target, types.VOID) or target == STRING or Kind.FOREIGN in (source.kind, target.kind):
        return False
    if source == STRING:
        return target != types.BINARY
    if types.DATE in (source, target):
        return types.TIMESTAMP not in (source, target)
    if target.kind == Kind.DECIMAL:
        return not _fits_decimal(source, target)
    if target == types.TIMESTAMP:
        return source.kind in types.FLOATS
    return source.kind in (*types.FLOATS, Kind.DECIMAL) and target.kind in types.INTEGERS


@cast_rule([Kind.MAP], [Kind.MAP])
def _map(pairs: Value, kind: Type, tries: bool) -> Value:
    key_type, value_type = kind.parts
    if _may_give_null(pairs.type.parts[0], key_type):
        raise BadInputError(f"{pairs.type} cannot be cast to {kind}, since a key might become null")
    return remade(pairs, lambda key, value: (_part(key, key_type, tries), _part(value, value_type, tries)))


@cast_rule([Kind.STRUCT], [Kind.STRUCT])
def _struct(value: Value, kind: Type, tries: bool) -> Value:
    if len(value.type.parts) != len(kind.parts):
        raise BadInputError(f"{value.type} cannot be cast to {kind}, which has another number of members")

    def converted(whole: Value) -> Value:
        parts = (_part(member(whole, position), part, tries) for position, part in enumerate(kind.parts))
        return struct_of(zip(kind.names, parts, strict=True))

    return unless_null([value], converted)


def _text(part: Value) -> Value:
    return sql("coalesce({0}, 'null')", STRING, _part(part, STRING, False))


def _with_commas(texts: Value) -> Value:
    return sql("array_to_string({0}, ', ')", STRING, texts)


@cast_rule([Kind.ARRAY], [Kind.STRING])
def _array_as_text(items: Value, _kind: Type, _tries: bool) -> Value:
    return sql("'[' || {0} || ']'", STRING, _with_commas(each(items, _text)))


@cast_rule([Kind.MAP], [Kind.STRING])
def _map_as_text(pairs: Value, _kind: Type, _tries: bool) -> Value:
    texts = each_entry(pairs, lambda key, value: sql("{0} || ' -> ' || {1}", STRING, _text(key), _text(value)))
    return sql("'{{' || {0} || '}}'", STRING, _with_commas(texts))


@cast_rule([Kind.STRUCT], [Kind.STRING])
def _struct_as_text(value: Value, _kind: Type, _tries: bool) -> Value:
    def text(whole: Value) -> Value:
        texts = [_text(member(whole, position)) for position in range(len(whole.type.parts))]
        return sql("'{{' || concat_ws(', ', " + slots(len(texts)) + ") || '}}'", STRING, *texts)

    return unless_null([value], text)
