"""What a notebook shows of tables and rows."""

from collections.abc import Iterable
from html import escape
from typing import Any

import pyarrow as pa

PREVIEW_ROWS = 20
_LONGEST_CELL = 80


def _cell(value: object) -> str:
    text = "NULL" if value is None else str(value)
    return escape(text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 1] + "…")


def _grid(caption: str, heads: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    head = "".join(f"<th>{text}</th>" for text in heads)
    body = "".join(f"<tr>{''.join(f'<td>{_cell(value)}</td>' for value in row)}</tr>" for row in rows)
    return f"<table><caption>{escape(caption)}</caption><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def rows_page(first: pa.Table) -> str:
    """`first` has one row more than is shown, if there are more."""
    caption = f"The first {PREVIEW_ROWS} rows" if len(first) > PREVIEW_ROWS else f"{len(first)} rows"
    heads = (f"{escape(field.name)}<br><small>{_cell(field.type)}</small>" for field in first.schema)
    return _grid(caption, heads, zip(*(column[:PREVIEW_ROWS].to_pylist() for column in first.columns), strict=True))


def table_page(outline: Any) -> str:
    latest = outline["latest_commit"]
    history = f"last written at {latest['requested_time']}" if latest else "never written"
    roles = {"record_key": "key", "ordering_fields": "ordering", "partition_by": "partition"}
    rows = (
        (column["name"], column["type"], ", ".join(role for at, role in roles.items() if column["name"] in outline[at]))
        for column in outline["columns"]
    )
    caption = f"{outline['name']}: a {outline['table_type'].upper()} table at {outline['uri']}, {history}"
    return _grid(caption, ["Column", "Type", "Role"], rows)
