"""A filter that lists values, by which a scan skips most of a table."""

import pyarrow as pa

from .._filters import literal_text
from .._uuids import is_uuid, with_text

_MOST_LISTED_VALUES = 200_000


def listing(columns: list[str | None], groups: pa.Table) -> str | None:
    """A filter that lets through all rows of the groups, so that a scan can skip most of the others."""
    import pyarrow.compute as pc  # Too slow to load with the package.

    conditions = []
    for name, values in zip(columns, groups.columns, strict=True):
        exact = pa.types.is_integer, pa.types.is_string, pa.types.is_date32, pa.types.is_boolean, is_uuid
        if name is None or not any(test(values.type) for test in exact):
            continue
        texts = with_text(pa.table([values], [name]))[name]
        listed = pc.unique(texts.drop_null()).to_pylist()
        if len(listed) > _MOST_LISTED_VALUES or any("\0" in value for value in listed if isinstance(value, str)):
            continue
        literals = ", ".join(map(str if pa.types.is_integer(values.type) else literal_text, listed))
        tests = [f"`{name}` IN ({literals})"] * bool(listed)
        conditions.append(" OR ".join(tests + [f"`{name}` IS NULL"] * bool(values.null_count)))
    return " AND ".join(f"({condition})" for condition in conditions) or None
