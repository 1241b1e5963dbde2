"""Spark's types, and the DuckDB type that holds each."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Any

from sqlglot import exp

from ..._duckdb import quoted
from ..._errors import BadInputError
from ..syntax import constant, refuse, sql_text

MAX_PRECISION = 38
YEAR_MONTH_FIELDS = ("year", "month")
DAY_TIME_FIELDS = ("day", "hour", "minute", "second")


class Kind(Enum):
    """A type without its parameters. Each value is Spark's name for it."""

    VOID = "void"
    BOOLEAN = "boolean"
    TINYINT = "tinyint"
    SMALLINT = "smallint"
    INT = "int"
    BIGINT = "bigint"
    FLOAT = "float"
    DOUBLE = "double"
    DECIMAL = "decimal"
    STRING = "string"
    BINARY = "binary"
    DATE = "date"
    TIMESTAMP = "timestamp"
    TIMESTAMP_NTZ = "timestamp_ntz"
    YEAR_MONTH = "year-month interval"
    DAY_TIME = "day-time interval"
    ARRAY = "array"
    MAP = "map"
    STRUCT = "struct"
    FOREIGN = "a type that only DuckDB has"


INTEGERS = (Kind.TINYINT, Kind.SMALLINT, Kind.INT, Kind.BIGINT)
FLOATS = (Kind.FLOAT, Kind.DOUBLE)
NUMBERS = (*INTEGERS, *FLOATS, Kind.DECIMAL)
TIMESTAMPS = (Kind.TIMESTAMP, Kind.TIMESTAMP_NTZ)
DATETIMES = (Kind.DATE, *TIMESTAMPS)
INTERVALS = (Kind.YEAR_MONTH, Kind.DAY_TIME)
NESTED = (Kind.ARRAY, Kind.MAP, Kind.STRUCT)

_DUCKDB_NAMES = {
    Kind.VOID: "INTEGER",
    Kind.INT: "INTEGER",
    Kind.STRING: "VARCHAR",
    Kind.BINARY: "BLOB",
    Kind.TIMESTAMP: "TIMESTAMP WITH TIME ZONE",
    Kind.TIMESTAMP_NTZ: "TIMESTAMP",
    Kind.YEAR_MONTH: "INTERVAL",
    Kind.DAY_TIME: "INTERVAL",
}


@dataclass(frozen=True)
class Type:
    kind: Kind
    precision: int = 0
    scale: int = 0
    parts: tuple["Type", ...] = ()  # An array's element, a map's key and value, or a struct's members.
    names: tuple[str, ...] = ()  # A struct's members, an interval's first and last field, or DuckDB's name.
    nearest: "Type | None" = None  # What Spark's functions see of a foreign type, as when Spark reads it from Parquet.

    @property
    def element(self) -> "Type":
        """Of an array."""
        return self.parts[0]

    @property
    def members(self) -> list[tuple[str, "Type"]]:
        """Of a struct."""
        return list(zip(self.names, self.parts, strict=True))

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer type."""
        bits = 8 << INTEGERS.index(self.kind)
        return -(1 << (bits - 1)), (1 << (bits - 1)) - 1

    @property
    def has_nanoseconds(self) -> bool:
        return self.kind == Kind.FOREIGN and self.names[0].endswith("_NS")

    def holds(self, *kinds: Kind) -> bool:
        """Whether it is of one of these kinds, or has one at any depth."""
        return self.kind in kinds or any(part.holds(*kinds) for part in self.parts)

    @property
    def duckdb(self) -> str:
        match self.kind:
            case Kind.DECIMAL:
                return f"DECIMAL({self.precision},{self.scale})"
            case Kind.ARRAY:
                return f"{self.element.duckdb}[]"
            case Kind.MAP:
                return f"MAP({self.parts[0].duckdb}, {self.parts[1].duckdb})"
            case Kind.STRUCT:
                return f"STRUCT({', '.join(f'{quoted(name)} {part.duckdb}' for name, part in self.members)})"
            case Kind.FOREIGN:
                return self.names[0]
        return _DUCKDB_NAMES.get(self.kind, self.kind.name)

    def __str__(self) -> str:
        """As Spark's `typeof` gives it."""
        match self.kind:
            case Kind.DECIMAL:
                return f"decimal({self.precision},{self.scale})"
            case Kind.ARRAY | Kind.MAP:
                return f"{self.kind.value}<{','.join(map(str, self.parts))}>"
            case Kind.STRUCT:
                return f"struct<{','.join(f'{name}:{part}' for name, part in self.members)}>"
            case Kind.YEAR_MONTH | Kind.DAY_TIME:
                return f"interval {' to '.join(dict.fromkeys(self.names))}"
            case Kind.FOREIGN:
                return self.names[0].lower()
        return str(self.kind.value)


def decimal(precision: int, scale: int) -> Type:
    """With Spark's `DecimalType.bounded`: neither number passes 38."""
    return Type(Kind.DECIMAL, min(precision, MAX_PRECISION), min(scale, MAX_PRECISION))


def array(element: Type) -> Type:
    return Type(Kind.ARRAY, parts=(element,))


def map_of(key: Type, value: Type) -> Type:
    return Type(Kind.MAP, parts=(key, value))


def struct(members: Iterable[tuple[str, Type]]) -> Type:
    pairs = list(members)
    return Type(Kind.STRUCT, parts=tuple(part for _, part in pairs), names=tuple(name for name, _ in pairs))


def interval(first: str, last: str) -> Type:
    for kind, fields in ((Kind.YEAR_MONTH, YEAR_MONTH_FIELDS), (Kind.DAY_TIME, DAY_TIME_FIELDS)):
        if first in fields and last in fields[fields.index(first) :]:
            return Type(kind, names=(first, last))
    raise BadInputError(f"there is no type INTERVAL {first.upper()} TO {last.upper()}")


def foreign(name: str, nearest: Type | None = None) -> Type:
    return Type(Kind.FOREIGN, names=(name,), nearest=nearest)


VOID = Type(Kind.VOID)
BOOLEAN = Type(Kind.BOOLEAN)
TINYINT = Type(Kind.TINYINT)
SMALLINT = Type(Kind.SMALLINT)
INT = Type(Kind.INT)
BIGINT = Type(Kind.BIGINT)
FLOAT = Type(Kind.FLOAT)
DOUBLE = Type(Kind.DOUBLE)
STRING = Type(Kind.STRING)
BINARY = Type(Kind.BINARY)
DATE = Type(Kind.DATE)
TIMESTAMP = Type(Kind.TIMESTAMP)
TIMESTAMP_NTZ = Type(Kind.TIMESTAMP_NTZ)
YEAR_MONTH = interval("year", "month")
DAY_TIME = interval("day", "second")
UUID = foreign("UUID")
TIME = foreign("TIME")
HUGEINT = foreign("HUGEINT")  # Of 128 bits, for the steps of a computation.
CALENDAR_INTERVAL = foreign("INTERVAL")  # Months, days and microseconds in one value.

_INTEGER_DIGITS = {Kind.TINYINT: 3, Kind.SMALLINT: 5, Kind.INT: 10, Kind.BIGINT: 20}


def decimal_for(number: Type) -> Type:
    """The decimal that Spark makes of a number's type."""
    if number.kind in FLOATS:
        return decimal(14, 7) if number == FLOAT else decimal(30, 15)
    return number if number.kind == Kind.DECIMAL else decimal(_INTEGER_DIGITS[number.kind], 0)


_PLAIN = (BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, STRING, BINARY, DATE, TIMESTAMP, TIMESTAMP_NTZ)
_BY_DUCKDB_NAME = {plain.duckdb: plain for plain in _PLAIN} | {'"NULL"': VOID}
_NEAREST = {
    "UTINYINT": SMALLINT,
    "USMALLINT": INT,
    "UINTEGER": BIGINT,
    "UBIGINT": decimal(20, 0),
    "HUGEINT": decimal(38, 0),
    "UHUGEINT": decimal(38, 0),
    "TIMESTAMP_S": TIMESTAMP_NTZ,
    "TIMESTAMP_MS": TIMESTAMP_NTZ,
    "TIMESTAMP_NS": TIMESTAMP_NTZ,
    "TIMESTAMPTZ_NS": TIMESTAMP,
    "ENUM": STRING,
    "JSON": STRING,
}


def of_duckdb(kind: Any, intervals: Type = CALENDAR_INTERVAL) -> Type:
    """`intervals` is what an INTERVAL stands for, since DuckDB has one type for all three of Spark's."""
    name = str(kind)
    if name in _BY_DUCKDB_NAME:
        return _BY_DUCKDB_NAME[name]
    match kind.id:
        case "decimal":
            return decimal(*(number for _, number in kind.children))
        case "interval":
            return intervals
        case "list":
            return array(of_duckdb(kind.children[0][1], intervals))
        case "array":
            return foreign(name, array(of_duckdb(kind.children[0][1], intervals)))
        case "map":
            return map_of(*(of_duckdb(part, intervals) for _, part in kind.children))
        case "struct" if all(member for member, _ in kind.children):
            return struct((member, of_duckdb(part, intervals)) for member, part in kind.children)
    return foreign(name, _NEAREST.get(name.partition("(")[0]))


_BY_SQLGLOT_NAME = {plain.kind.name: plain for plain in _PLAIN} | {
    "CHAR": STRING,
    "NULL": VOID,
    "TEXT": STRING,
    "TIME": TIME,
    "TIMESTAMPLTZ": TIMESTAMP,
    "TIMESTAMPNTZ": TIMESTAMP_NTZ,
    "TIMESTAMPTZ": TIMESTAMP,
    "UUID": UUID,
    "VARBINARY": BINARY,
    "VARCHAR": STRING,
    "INTERVAL": CALENDAR_INTERVAL,
    "JSON": foreign("JSON", STRING),
}


def _written_decimal(node: exp.Expr) -> Type:
    digits = [int(constant(part.this, "a decimal's size")) for part in node.expressions] or [10]
    precision, scale = [*digits, 0][:2]
    if not (0 < precision <= MAX_PRECISION and scale <= precision):
        raise BadInputError(f"{sql_text(node)} needs 1 to 38 digits, and no more than those after the point")
    return decimal(precision, scale)


def of_syntax(node: exp.Expr) -> Type:
    """The type that a CAST names."""
    if isinstance(node.this, exp.Interval):
        unit = node.this.args["unit"]
        ends = (unit.this, unit.expression) if isinstance(unit, exp.IntervalSpan) else (unit, unit)
        return interval(*(end.name.lower() for end in ends))

    name, parts = getattr(node.this, "name", ""), node.expressions
    if name == "DECIMAL":
        return _written_decimal(node)
    if name == "ARRAY" and len(parts) == 1:
        return array(of_syntax(parts[0]))
    if name == "MAP" and len(parts) == 2:
        return map_of(*map(of_syntax, parts))
    if name == "STRUCT" and all(isinstance(part, exp.ColumnDef) and part.kind for part in parts):
        return struct((part.name, of_syntax(part.kind)) for part in parts)
    if name in _BY_SQLGLOT_NAME and (not parts or _BY_SQLGLOT_NAME[name] == STRING):
        return _BY_SQLGLOT_NAME[name]
    raise refuse(f"the type {sql_text(node)}")
