"""Refuses SQL whose answer could change while its source does not."""

from collections.abc import Iterator
from typing import Any

from .._errors import BadInputError
from .duck import built_in_functions

# DuckDB counts these as constant within a query, as it does every function that needs the time zone.
_CLOCKS = frozenset(
    [
        *("now", "today", "ago", "transaction_timestamp", "get_current_time", "get_current_timestamp", "txid_current"),
        *("current_localtime", "current_localtimestamp", "pg_conf_load_time", "pg_postmaster_start_time"),
        *("current_setting", "getvariable", "getenv", "version"),
    ]
)
_CLOCK_WORDS = frozenset(["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"])
_PURE_TABLE_FUNCTIONS = ("range", "generate_series", "unnest", "json_each", "json_tree", "repeat", "repeat_row")


def objects_in(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from objects_in(child)


def _is_volatile(name: str, num_arguments: int) -> bool:
    if name == "age":  # With one argument it counts from today.
        return num_arguments == 1
    return name in _CLOCKS or name in _CLOCK_WORDS or (name != "error" and name in built_in_functions().volatile)


def _fault(node: dict[str, Any], columns: set[str]) -> str | None:
    """`node` is of a parse tree, or of a plan, which has the functions that macros call."""
    if node.get("sample"):
        return "a sample"
    if node.get("type") == "TABLE_FUNCTION":
        name = node.get("function", {}).get("function_name", "").lower()
        return None if not name or name in _PURE_TABLE_FUNCTIONS else f"{name}()"
    if node.get("class") == "FUNCTION":
        name = node.get("function_name", "").lower()
        return f"{name}()" if _is_volatile(name, len(node.get("arguments", ()))) else None
    if node.get("expression_class") == "BOUND_FUNCTION" and (path := node.get("qname", {}).get("path")):
        name = path[-1]
        return f"{name}()" if _is_volatile(name, len(node.get("children", ()))) else None
    if node.get("class") == "COLUMN_REF":
        name = ".".join(node.get("column_names", ())).lower()
        return name if name in _CLOCK_WORDS and name not in columns else None
    return None


def refuse_volatile(tree: Any, columns: list[str]) -> None:
    names = {name.lower() for name in columns}
    for node in objects_in(tree):
        if fault := _fault(node, names):
            raise BadInputError(
                f"its SQL uses {fault}, which is volatile: the answer could change while the source does not"
            )
