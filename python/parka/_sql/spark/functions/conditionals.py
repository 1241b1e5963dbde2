"""Functions that pick one of their arguments, and those that only name a type."""

from ...._errors import BadInputError
from .. import types
from ..casts import cast
from ..coercion import ANY, unified
from ..registry import Call, Role, apply, function
from ..types import BOOLEAN, Kind
from ..values import Value, failure, let, null, slots, sql, string

_CASTS = {
    kind.kind.value: kind
    for kind in (
        *map(types.Type, (*types.INTEGERS, *types.FLOATS, Kind.BOOLEAN, Kind.STRING, Kind.BINARY)),
        types.decimal(10, 0),
        types.DATE,
        types.TIMESTAMP,
    )
}


@function("case when", ANY)
def _case(_: Call, *parts: Value) -> Value:
    """Conditions and results in turn, and last the result for the other rows."""
    if len(parts) < 3 or len(parts) % 2 == 0:
        raise BadInputError("CASE is written CASE WHEN ... THEN ... END")
    tests, results = parts[:-1:2], unified([*parts[1::2], parts[-1]], "CASE")
    branches = " ".join(f"WHEN {{{number}}} THEN {{{len(tests) + number}}}" for number in range(len(tests)))
    return sql(f"CASE {branches} ELSE {{{2 * len(tests)}}} END", results[0].type, *tests, *results)


@function("if", BOOLEAN, ANY)
def _if(call: Call, test: Value, then: Value, otherwise: Value) -> Value:
    return _case(call, test, then, otherwise)


@function("coalesce", ANY)
def _coalesce(call: Call, first: Value, *others: Value) -> Value:
    choices = unified([first, *others], call.name)
    return sql(f"coalesce({slots(len(choices))})", choices[0].type, *choices)


@function("nvl ifnull", ANY)
def _nvl(call: Call, value: Value, otherwise: Value) -> Value:
    return _coalesce(call, value, otherwise)


@function("nvl2", ANY)
def _nvl2(call: Call, value: Value, then: Value, otherwise: Value) -> Value:
    return _case(call, apply("isnotnull", call, value), then, otherwise)


@function("nullif", ANY)
def _nullif(call: Call, value: Value, other: Value) -> Value:
    def unless_equal(once: Value, compared: Value) -> Value:
        return _case(call, apply("=", call, once, compared), null(once.type), once)

    return let([value, other], unless_equal)


@function("cast try_cast", ANY)
def _cast(call: Call, value: Value, sample: Value) -> Value:
    """The second operand is a null of the wanted type."""
    return cast(value, sample.type, tries=call.name == "try_cast")


@function(" ".join(_CASTS), ANY)
def _cast_by_name(call: Call, value: Value) -> Value:
    return cast(value, _CASTS[call.name])


@function("typeof", ANY)
def _typeof(_: Call, value: Value) -> Value:
    name = string(str(value.type))
    # The operand stays in the query, since an aggregate in it decides how many rows there are.
    return name if value.is_cheap else sql("CASE WHEN typeof({0}) IS NOT NULL THEN {1} END", types.STRING, value, name)


@function("raise_error", types.STRING, role=Role.VOLATILE)
def _raise_error(_: Call, message: Value) -> Value:
    return failure(sql("coalesce({0}, 'null')", types.STRING, message), types.VOID)


@function("assert_true", BOOLEAN, types.STRING, role=Role.VOLATILE)
def _assert_true(call: Call, test: Value, message: Value | None = None) -> Value:
    return _case(call, test, null(types.VOID), _raise_error(call, message or string("assert_true failed")))
