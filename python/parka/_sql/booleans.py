"""Refuses to compare a boolean with a number, as the library's filters do. DuckDB would take true for 1."""

from collections.abc import Iterable

import pyarrow as pa
from sqlglot import exp

from .._errors import BadInputError
from .syntax import spelt

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In, exp.Between)


def _sort_of(kind: pa.DataType) -> str:
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return "number" if is_number else "boolean" if pa.types.is_boolean(kind) else "other"


def check_comparisons(tree: exp.Expr, schemas: Iterable[pa.Schema]) -> None:
    """Judges constants, and the columns whose name has one sort of type in all the statement's sources."""
    sorts: dict[str, set[str]] = {}
    for field in (field for schema in schemas for field in schema):
        sorts.setdefault(field.name.lower(), set()).add(_sort_of(field.type))
    coined = {alias.alias.lower() for alias in tree.find_all(exp.Alias)}
    coined.update(name.name.lower() for alias in tree.find_all(exp.TableAlias) for name in alias.columns)
    tables = {"", *(table.alias_or_name.lower() for table in tree.find_all(exp.Table))}

    def sort_of(operand: exp.Expr) -> set[str]:
        if isinstance(operand, exp.Column) and operand.table.lower() in tables and operand.name.lower() not in coined:
            return sorts.get(operand.name.lower(), set())
        return {"boolean"} if isinstance(operand, exp.Boolean) else {"number"} if operand.is_number else set()

    for test in tree.find_all(*_COMPARISONS):
        operands = [operand.unnest() for operand in test.iter_expressions()]
        is_assignment = isinstance(test.parent, exp.Update) and test.arg_key == "expressions"
        if is_assignment or not any(isinstance(operand, exp.Column) for operand in operands):
            continue
        found = [sort_of(operand) for operand in operands]
        if {"boolean"} in found and {"number"} in found:
            raise BadInputError(f"a boolean and a number cannot be compared, in {spelt(test)}")
