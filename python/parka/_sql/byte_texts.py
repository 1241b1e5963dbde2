"""Holds text that a statement compares with a binary column to the rules of the library's filters.

DuckDB would take any text for its own bytes, so that `!=` a UUID's text passed every row.
"""

from collections.abc import Iterable
from uuid import UUID

import pyarrow as pa
from sqlglot import exp

from .._filters import column_text, literal_text
from .._rows import Scan

_UUID_BYTES = 16


def _compared_texts(column: exp.Column) -> list[exp.Expr]:
    test = column.parent
    if not isinstance(test, exp.Predicate) or isinstance(test, exp.Like | exp.ILike):
        return []
    return [operand for operand in test.iter_expressions() if operand.is_string]


def settle_byte_texts(tree: exp.Expr, scans: Iterable[Scan]) -> None:
    """Raises for text that is ambiguous, and puts its bytes for a UUID that is compared with a column of 16."""
    owners: dict[str, list[tuple[Scan, pa.Field[pa.DataType]]]] = {}
    for scan in scans:
        for field in scan.schema:
            owners.setdefault(field.name.lower(), []).append((scan, field))
    aliases = {alias.alias.lower() for alias in tree.find_all(exp.Alias)}

    for column in list(tree.find_all(exp.Column)):
        found = [] if column.name.lower() in aliases else owners.get(column.name.lower(), [])
        kinds = {field.type for _, field in found}
        if len(kinds) != 1 or not (pa.binary() in kinds or pa.types.is_fixed_size_binary(found[0][1].type)):
            continue
        scan, field = found[0]
        for text in _compared_texts(column) if scan._can_narrow() else ():
            scan._narrow([], f"{column_text([field.name])} = {literal_text(text.name)}")
            if field.type == pa.binary(_UUID_BYTES) and len(text.name.encode()) != _UUID_BYTES:
                text.replace(exp.HexString(this=UUID(text.name).hex))
