"""Lets a statement call a column by the name that it had before the table mended it."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from sqlglot import exp

_NEVER_MENDED = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def stored_names(outline: Any) -> dict[str, str]:
    """For each original name in lower case, the name of its column or member. The first of repeated names counts."""
    taken = {column["name"].lower() for column in outline["columns"]}
    names: dict[str, str] = {}
    for column in outline["columns"]:
        for stored, original in column.get("original_names", {}).items():
            if original.lower() not in taken:
                names.setdefault(original.lower(), stored)
    return names


def notes_of(outline: Any, name: str) -> Any:
    """What the outline says of one column. The outline keeps an index, since a statement asks for each column."""
    index = outline.setdefault("columns_by_name", {})
    if name not in index:
        index.update((column["name"], column) for column in outline["columns"])
    return index[name]


def original_of(outline: Any, name: str) -> str:
    """What the input called one of the table's columns."""
    return str(notes_of(outline, name).get("original_names", {}).get(name, name))


def member_names(given: Any, wanted: Any, original_names: Mapping[str, str]) -> list[str | None]:
    """For each member of the struct `given`, the member of `wanted` that it goes into, if there is one.

    Members go by name. Only one that has no name goes by position: Spark calls those of `struct(1, 2)` col1 and col2.
    """
    known = {original_names.get(member.name, member.name).lower(): member.name for member in wanted}
    known = {member.name.lower(): member.name for member in wanted} | known
    names = []
    for at, member in enumerate(given):
        is_unnamed = member.name in ("", f"col{at + 1}") and len(given) == len(wanted)
        names.append(known.get(member.name.lower(), wanted[at].name if is_unnamed else None))
    return names


def columns_of(source: Any) -> list[str]:
    """Of an Arrow table, a frame or a scan."""
    schema = source.collect_schema() if hasattr(type(source), "collect_schema") else None
    if schema is None and hasattr(type(source), "schema"):
        schema = getattr(source.schema, "names", None)
    return [str(name) for name in (getattr(source, "columns", ()) if schema is None else schema)]


def doubtful(tree: exp.Expr) -> list[exp.Identifier]:
    """The names of columns in `tree` that a table may have mended."""
    return [
        name
        for name in tree.find_all(exp.Identifier)
        if not _NEVER_MENDED.fullmatch(name.name) and _names_a_column(name) and not name.name.startswith("$")
    ]


def _names_a_column(name: exp.Identifier) -> bool:
    if isinstance(name.parent, exp.Schema | exp.Join | exp.Tuple):
        return name.arg_key in ("expressions", "using")
    return isinstance(name.parent, exp.Column | exp.Dot)


def _is_assigned(column: exp.Expr) -> bool:
    parent = column.parent
    if isinstance(parent, exp.EQ):
        return column.arg_key == "this" and isinstance(parent.parent, exp.Update) and parent.arg_key == "expressions"
    return isinstance(parent, exp.Tuple) and isinstance(parent.parent, exp.Insert) and parent.arg_key == "this"


def _may_be_from(column: exp.Column, source: exp.Table) -> bool:
    if column.table.lower() == source.alias.lower():
        return True
    owner = column.find_ancestor(exp.Select, exp.Merge)
    merges = isinstance(owner, exp.Merge)
    reach = owner and (owner.args["using"] if merges else owner)
    if reach is None or not any(table is source for table in reach.find_all(exp.Table)):
        return False
    if column.table:
        return any(inner.alias.lower() == column.table.lower() for inner in reach.find_all(exp.Subquery))
    return not merges or isinstance(column.find_ancestor(exp.Insert, exp.Merge), exp.Insert)


def rename_in_files(tree: exp.Expr, source: exp.Table, originals: Iterable[str], names: Iterable[str]) -> None:
    """Files mend their names by themselves, so a table may have the same original name under another."""
    mended = {original.lower(): name for original, name in reversed(list(zip(originals, names, strict=True)))}
    coined = {alias.alias.lower() for alias in tree.find_all(exp.Alias)}
    for name in doubtful(tree):
        column, given = name.parent, name.name.lower()
        if not isinstance(column, exp.Column) or given not in mended or _is_assigned(column):
            continue
        if _may_be_from(column, source) and (column.table or given not in coined):
            name.set("this", mended[given])


def rename(tree: exp.Expr, stored: Mapping[str, str], others: Mapping[str, Iterable[str]]) -> None:
    """`others` has the columns of each source that is no Hudi table, by its alias in lower case. Those names stay."""
    offered = {alias: {name.lower() for name in names} for alias, names in others.items()}
    for alias in tree.find_all(exp.TableAlias):
        offered.setdefault(alias.name.lower(), set()).update(name.name.lower() for name in alias.columns)
    coined = {alias.alias.lower() for alias in tree.find_all(exp.Alias)}.union(*offered.values())
    tables = {table.alias_or_name.lower() for table in tree.find_all(exp.Table)} - others.keys()

    for name in doubtful(tree):
        given, column = name.name.lower(), name.parent
        qualifier = column.table.lower() if isinstance(column, exp.Column) else ""
        is_the_tables = not isinstance(column, exp.Column) or _is_assigned(column) or qualifier in tables
        if given in stored and (is_the_tables or given not in coined):
            name.set("this", stored[given])
