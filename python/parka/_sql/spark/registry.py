"""The table of Spark's functions and operators, and what an entry is given when it is called.

The modules of `functions` fill the table as it is searched. The tests require of each entry that Spark gave the
same answers.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Protocol, TypeVar

from ..._errors import BadInputError, UnsupportedError
from ..syntax import refuse
from . import functions
from .coercion import Wanted, coerced
from .types import Kind, Type
from .values import UNKNOWN, Value, sql


class Role(Enum):
    SCALAR = "scalar"
    VOLATILE = "volatile"  # Another value at each call.
    AGGREGATE = "aggregate"  # May have DISTINCT, FILTER and OVER.
    WINDOW = "window"  # Needs OVER.
    GENERATOR = "generator"  # Gives an array of structs: one for each row that it makes.


class Context(Protocol):
    """What an entry may ask of the statement that is being translated."""

    standard: bool  # Whether the text is standard SQL, as for `update` and `merge`, and not Spark's.

    def evaluate(self, value: Value) -> Any:
        """The Python value of a constant."""

    def by_duckdb(self, template: str, *operands: Value) -> Value:
        """An expression with DuckDB's own meaning and type, for operands of types that Spark does not have."""


@dataclass(frozen=True)
class Lambda:
    """An argument such as `x -> x + 1`. Calling it translates its body for the given variables."""

    arity: int
    apply: Callable[..., Value]


class _Marker(Enum):
    LAMBDA = "a lambda"


LAMBDA = _Marker.LAMBDA


@dataclass(frozen=True)
class SortKey:
    value: Value
    descends: bool
    nulls_first: bool

    @property
    def sql(self) -> str:
        return f"{self.value.sql} {'DESC' if self.descends else 'ASC'} NULLS {'FIRST' if self.nulls_first else 'LAST'}"


@dataclass
class Call:
    """One use of a function: its name as written, in lower case, and the clauses around its arguments."""

    name: str
    context: Context
    distinct: bool = False
    ignores_nulls: bool = False
    order: list[SortKey] = field(default_factory=list)  # Of WITHIN GROUP, or of an ORDER BY among the arguments.
    condition: Value | None = None  # Of FILTER.
    window: str | None = None  # DuckDB's SQL for what follows OVER.

    def refuse(self, case: str) -> UnsupportedError:
        return refuse(f"{self.name} {case}")

    def constant(self, value: Value, what: str) -> Any:
        """The Python value of an argument that must be the same for every row."""
        if value.known is not UNKNOWN:
            return value.known
        if not value.is_constant:
            raise self.refuse(f"with {what} that is not a constant")
        return self.context.evaluate(value)

    def aggregate(self, function: str, kind: Type, *operands: Value, only: Value | None = None) -> Value:
        """One of DuckDB's aggregates, with this call's clauses. It sees just the rows for which `only` holds."""
        arguments = "DISTINCT " * self.distinct + ", ".join(operand.sql for operand in operands)
        if self.order:
            arguments += f" ORDER BY {', '.join(key.sql for key in self.order)}"
        text = f"{function}({arguments})"
        if conditions := [condition.sql for condition in (self.condition, only) if condition]:
            text += f" FILTER (WHERE {' AND '.join(conditions)})"
        return Value(text if self.window is None else f"{text} OVER ({self.window})", kind)


Builder = Callable[..., Value]
_Builder = TypeVar("_Builder", bound=Builder)
Parameter = Wanted | _Marker


@dataclass(frozen=True)
class Entry:
    build: Builder
    takes: Sequence[Parameter]
    role: Role
    clauses: frozenset[str]

    def _check_count(self, name: str, given: int) -> None:
        _, *parameters = inspect.signature(self.build).parameters.values()
        single = [each for each in parameters if each.kind != each.VAR_POSITIONAL]
        least, has_rest = sum(each.default is each.empty for each in single), len(single) < len(parameters)
        if given < least or (given > len(single) and not has_rest):
            counts = f"{least} or more" if has_rest else " to ".join(map(str, sorted({least, len(single)})))
            raise BadInputError(f"{name} takes {counts} arguments, not {given}")

    def apply(self, call: Call, arguments: Sequence[Value | Lambda]) -> Value:
        self._check_count(call.name, len(arguments))
        ready: list[Value | Lambda] = []
        for position, argument in enumerate(arguments):
            wanted, what = self.takes[min(position, len(self.takes) - 1)], f"argument {position + 1} of {call.name}"
            if isinstance(argument, Value) and wanted is not LAMBDA:
                if argument.kind == Kind.VOID and wanted in (Kind.ARRAY, Kind.MAP) and LAMBDA in self.takes:
                    raise BadInputError(f"{what} is a bare NULL, which gives a lambda no type; write a CAST")
                ready.append(coerced(argument, wanted, what))
            elif isinstance(argument, Lambda) and wanted is LAMBDA:
                ready.append(argument)
            else:
                raise BadInputError(f"{what} {'must' if wanted is LAMBDA else 'cannot'} be a lambda")
        return self.build(call, *ready)


ENTRIES: dict[str, Entry] = {}
STANDARD_ENTRIES: dict[str, Entry] = {}  # Those that differ in standard SQL.


def spark_entry(name: str) -> Entry | None:
    return functions.search(lambda: ENTRIES.get(name))


def entry_named(name: str, context: Context) -> Entry | None:
    differing = functions.search(lambda: STANDARD_ENTRIES.get(name), ["standard"]) if context.standard else None
    return differing or spark_entry(name)


def function(
    names: str,
    *takes: Parameter,
    role: Role = Role.SCALAR,
    clauses: Sequence[str] = (),
    table: dict[str, Entry] = ENTRIES,
) -> Callable[[_Builder], _Builder]:
    """Enters a builder under each of the names. It gets the `Call`, and then each argument, cast as `takes` says.

    The last of `takes` also serves any further arguments. The builder's signature says how many there may be. `clauses`
    are those of "IGNORE NULLS" and "ORDER BY" that it heeds.
    """

    def register(build: _Builder) -> _Builder:
        for name in names.split():
            assert name not in table, name
            table[name] = Entry(build, takes, role, frozenset(clauses))
        return build

    return register


def template(names: str, takes: Sequence[Wanted], gives: Type, text: str) -> None:
    """Enters a function that one piece of DuckDB's SQL computes."""

    def build(call: Call, *operands: Value) -> Value:
        if len(operands) != len(takes):
            raise BadInputError(f"{call.name} takes {len(takes)} arguments, not {len(operands)}")
        return sql(text, gives, *operands)

    function(names, *takes or [()])(build)


def apply(name: str, caller: Call, *arguments: Value | Lambda) -> Value:
    """Lets one entry build on another scalar one."""
    entry = spark_entry(name)
    assert entry, name
    return entry.apply(Call(name, caller.context), arguments)
