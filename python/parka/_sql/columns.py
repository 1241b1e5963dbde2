"""Column types in Spark's, Arrow's and DuckDB's spellings, and how a value is stored in a column."""

from collections.abc import Iterable, Mapping
from typing import Any

import duckdb
import pyarrow as pa
from sqlglot import exp

from .._duckdb import quoted
from .._errors import BadInputError, SchemaMismatchError
from .lossless import Care, lossless
from .names import member_names
from .spark import types
from .spark.casts import cast
from .spark.values import Value, failure, let, sql, string
from .syntax import expression, refuse, sql_text

RECORD_KEY, PARTITION_PATH = "_hoodie_record_key", "_hoodie_partition_path"
META_COLUMNS = ("_hoodie_commit_time", "_hoodie_commit_seqno", RECORD_KEY, PARTITION_PATH, "_hoodie_file_name")
DELETED_FLAG = "_hoodie_is_deleted"

# An Arrow type, its names in Spark and in DuckDB, and what sqlglot parses into it.
_PLAIN: list[tuple[pa.DataType, str, str, str]] = [
    (pa.bool_(), "boolean", "BOOLEAN", "BOOLEAN"),
    (pa.int8(), "tinyint", "TINYINT", ""),
    (pa.int16(), "smallint", "SMALLINT", ""),
    (pa.int32(), "int", "INTEGER", "TINYINT SMALLINT INT"),
    (pa.int64(), "bigint", "BIGINT", "BIGINT"),
    (pa.float32(), "float", "FLOAT", "FLOAT"),
    (pa.float64(), "double", "DOUBLE", "DOUBLE"),
    (pa.string(), "string", "VARCHAR", "TEXT VARCHAR CHAR"),
    (pa.binary(), "binary", "BLOB", "BINARY VARBINARY"),
    (pa.date32(), "date", "DATE", "DATE"),
    (pa.time64("us"), "time", "TIME", "TIME"),
    (pa.timestamp("us", "UTC"), "timestamp", "TIMESTAMPTZ", "TIMESTAMPTZ TIMESTAMPLTZ"),
    (pa.timestamp("us"), "timestamp_ntz", "TIMESTAMP", "TIMESTAMPNTZ"),
    (pa.uuid(), "uuid", "UUID", "UUID"),
    (pa.duration("us"), "interval", "INTERVAL", "INTERVAL"),
    (pa.null(), "void", "INTEGER", ""),
]


_VECTOR_ELEMENTS: dict[str, pa.DataType] = {"FLOAT": pa.float32(), "DOUBLE": pa.float64(), "INT8": pa.int8()}


class Spellings:
    """Finds names whatever their case. `what` has them, and is named in the error."""

    def __init__(self, names: Iterable[str], what: str = "the table") -> None:
        self._names, self._what = list(names), what
        self._by_lower_case = {name.lower(): name for name in reversed(self._names)}

    def find(self, name: str) -> str:
        if name.lower() not in self._by_lower_case:
            raise BadInputError(f"{self._what} has no column '{name}'; it has {', '.join(self._names)}")
        return self._by_lower_case[name.lower()]


def find(names: Iterable[str], name: str, what: str = "the table") -> str:
    """The spelling that `names` has for `name`."""
    return Spellings(names, what).find(name)


def _vector_type(kind: exp.DataType) -> pa.DataType:
    """VECTOR(3) or VECTOR(3, DOUBLE), as Hudi writes it."""
    dimension, element, *rest = " ".join(part.name.upper() for part in kind.expressions).split() + ["FLOAT"] * 2
    if not dimension.isdigit() or not int(dimension) or element not in _VECTOR_ELEMENTS or len(rest) > 2:
        raise BadInputError("a vector's type is VECTOR(dimension), or VECTOR(dimension, FLOAT, DOUBLE or INT8)")
    return pa.list_(_VECTOR_ELEMENTS[element], int(dimension))


def _arrow_type(kind: exp.DataType) -> pa.DataType:
    match kind.this.name:
        case "DECIMAL":
            digits = types.of_syntax(kind)
            return pa.decimal128(digits.precision, digits.scale)
        case "ARRAY" if len(kind.expressions) == 1:
            return pa.list_(_arrow_type(kind.expressions[0]))
        case "VECTOR":
            return _vector_type(kind)
        case "MAP" if len(kind.expressions) == 2:
            return pa.map_(_arrow_type(kind.expressions[0]), _arrow_type(kind.expressions[1]))
        case "STRUCT":
            return pa.struct([arrow_field(member) for member in kind.expressions])
    for arrow, _, _, parsed in _PLAIN:
        if kind.this.name in parsed.split():
            return arrow
    raise refuse(f"the type {sql_text(kind)}")


def arrow_type_of(text: str) -> pa.DataType:
    """From a type as Spark's SQL spells it."""
    typed = expression(f"CAST(NULL AS {text})")
    if not isinstance(typed, exp.Cast):
        raise BadInputError(f"{text} is not a type")
    return _arrow_type(typed.to)


def arrow_field(column: exp.Expr) -> "pa.Field[Any]":
    if not isinstance(column, exp.ColumnDef):
        raise refuse(f"{sql_text(column)} among the columns")
    if column.kind is None:
        raise BadInputError(f"the column '{column.name}' has no type")
    if column.args.get("position"):
        raise refuse(f"{sql_text(column.args['position'])} on a new column, which goes last,")
    nullable = True
    for constraint in column.constraints:
        if isinstance(constraint.kind, exp.NotNullColumnConstraint):
            nullable = bool(constraint.kind.args.get("allow_null"))
        elif not isinstance(constraint.kind, exp.CommentColumnConstraint):
            raise refuse(f"the constraint {constraint.sql()}")
    return pa.field(column.name, _arrow_type(column.kind), nullable)


def _plain_names(kind: Any) -> tuple[str, str]:
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})", f"DECIMAL({kind.precision},{kind.scale})"
    if pa.types.is_timestamp(kind):
        kind = pa.timestamp("us", kind.tz and "UTC")
    elif pa.types.is_duration(kind) or pa.types.is_interval(kind):
        kind = pa.duration("us")
    elif pa.types.is_time(kind) or pa.types.is_fixed_size_binary(kind):
        kind = pa.time64("us") if pa.types.is_time(kind) else pa.binary()
    return next(((spark, duck) for arrow, spark, duck, _ in _PLAIN if arrow == kind), (str(kind), str(kind)))


def _is_array(kind: Any) -> bool:
    """To Spark a vector is an array. The library checks its length."""
    return bool(pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind))


def spark_name(kind: Any) -> str:
    if pa.types.is_struct(kind):
        return f"struct<{','.join(f'{member.name}:{spark_name(member.type)}' for member in kind)}>"
    if pa.types.is_map(kind):
        return f"map<{spark_name(kind.key_type)},{spark_name(kind.item_type)}>"
    return f"array<{spark_name(kind.value_type)}>" if _is_array(kind) else _plain_names(kind)[0]


def duckdb_name(kind: Any) -> str:
    if pa.types.is_struct(kind):
        return f"STRUCT({', '.join(f'{quoted(member.name)} {duckdb_name(member.type)}' for member in kind)})"
    if pa.types.is_map(kind):
        return f"MAP({duckdb_name(kind.key_type)}, {duckdb_name(kind.item_type)})"
    return f"{duckdb_name(kind.value_type)}[]" if _is_array(kind) else _plain_names(kind)[1]


def null_of(kind: pa.DataType) -> str:
    return f"CAST(NULL AS {duckdb_name(kind)})"


def packed(members: Iterable[tuple[str, str]]) -> str:
    return f"struct_pack({', '.join(f'{quoted(name)} := {value}' for name, value in members)})"


def with_members_of(own: Any, given: Any, original_names: Mapping[str, str]) -> Any:
    """The type `own`, with the members that only `given` has at the end of each struct."""
    if pa.types.is_list(own) and pa.types.is_list(given):
        return pa.list_(own.value_field.with_type(with_members_of(own.value_type, given.value_type, original_names)))
    if pa.types.is_map(own) and pa.types.is_map(given):
        item = own.item_field.with_type(with_members_of(own.item_type, given.item_type, original_names))
        return pa.map_(own.key_field, item)
    if not (pa.types.is_struct(own) and pa.types.is_struct(given)):
        return own

    members = {member.name: member for member in own}
    for name, offered in zip(member_names(given, own, original_names), given, strict=True):
        if name is not None:
            members[name] = members[name].with_type(with_members_of(members[name].type, offered.type, original_names))
        elif not pa.types.is_null(offered.type):
            members[offered.name] = pa.field(offered.name, offered.type)
    return pa.struct(members.values())


def _stored_struct(value: str, given: Any, wanted: Any, column: str, care: Care) -> str:
    """DuckDB's own cast would drop the members whose names differ."""
    names = member_names(given, wanted, care.original_names)
    refusal = f"column '{column}' is {spark_name(wanted)}, and cannot take {spark_name(given)}"
    for name, offered in zip(names, given, strict=True):
        if name is None and not pa.types.is_null(offered.type):
            raise SchemaMismatchError(f"{refusal}: members go by name, and it has no '{offered.name}'")
        if name is not None and names.count(name) > 1:
            raise SchemaMismatchError(f"{refusal}: that gives '{name}' twice")

    members = []
    for member in wanted:
        if member.name in names:
            at = names.index(member.name)
            part = f"struct_extract_at({value}, {at + 1})"
            members.append((member.name, stored(part, given[at].type, member.type, f"{column}.{member.name}", care)))
        elif care.may_lack_members:
            members.append((member.name, null_of(member.type)))
        else:
            raise SchemaMismatchError(f"{refusal}: that lacks '{member.name}'")
    return f"CASE WHEN {value} IS NOT NULL THEN {packed(members)} END"


def _casts_differ(given: Any, wanted: Any) -> bool:
    """Whether DuckDB's cast would give other digits or another text than Spark's."""
    if wanted == pa.string():
        is_timestamp = pa.types.is_timestamp(given) and given.unit == "us"
        return is_timestamp or pa.types.is_floating(given) or given == pa.binary()
    return any(pa.types.is_floating(a) and pa.types.is_decimal(b) for a, b in ((given, wanted), (wanted, given)))


def _as_spark_assigns(value: str, given: Any, wanted: Any, column: str) -> str:
    """Spark's cast, but with an error where that gives null."""
    source, target = (types.of_duckdb(duckdb.sqltype(duckdb_name(kind))) for kind in (given, wanted))

    def checked(once: Value) -> Value:
        start, end = string(f"column '{column}' has the value "), string(f", which does not fit {target}")
        refusal = failure(sql("concat({0}, {1}, {2})", types.STRING, start, once, end), target)
        return sql("CASE WHEN {0} IS NOT NULL THEN coalesce({1}, {2}) END", target, once, cast(once, target), refusal)

    return let([Value(f"({value})", source)], checked).sql


def stored(value: str, given: Any, wanted: Any, column: str, care: Care) -> str:
    """DuckDB's SQL for `value` in the column's type. A value that does not fit is an error."""
    item = quoted(f"${column}")
    if pa.types.is_struct(given) and pa.types.is_struct(wanted):
        value = _stored_struct(f"({value})", given, wanted, column, care)
    elif pa.types.is_map(given) and pa.types.is_map(wanted):
        entry = stored(f"{item}.value", given.item_type, wanted.item_type, f"{column}.value", care)
        value = f"map_from_entries(list_transform(map_entries({value}), lambda {item}: ({item}.key, {entry})))"
    elif _is_array(given) and _is_array(wanted):
        element = stored(item, given.value_type, wanted.value_type, f"{column}.element", care)
        value = f"list_transform({value}, lambda {item}: {element})"
    elif wanted == pa.binary(16) and given == pa.string():  # As release 0.1.0 stored UUIDs.
        value = f"coalesce(CAST(TRY_CAST({value} AS UUID) AS BLOB), CAST({value} AS BLOB))"
    elif wanted == pa.string() and pa.types.is_nested(given):
        raise SchemaMismatchError(f"column '{column}' is string, and cannot take {spark_name(given)}; use to_json")
    elif _casts_differ(given, wanted) and (wanted == pa.string() or not care.must_survive(column)):
        value = _as_spark_assigns(value, given, wanted, column)
    else:
        value = lossless(value, given, wanted, duckdb_name(wanted), column, care)
        if pa.types.is_integer(wanted) and (pa.types.is_floating(given) or pa.types.is_decimal(given)):
            value = f"trunc({value})"
        elif pa.types.is_timestamp(given) and given.unit == "ns" and pa.types.is_timestamp(wanted):
            # A write cuts nanoseconds, and DuckDB would round them.
            nanos = f"epoch_ns({value})"
            value = f"make_timestamp({nanos} // 1000 - CAST({nanos} % 1000 < 0 AS INTEGER))"
            value = f"timezone('UTC', {value})" if given.tz else value
    return f"CAST({value} AS {duckdb_name(wanted)})"
