"""The entries of the table of Spark's functions, operators and casts. Importing a module enters its own.

A query needs few of them, so a module is imported only when a search of the table has got as far as it.
"""

import os
from collections.abc import Callable, Iterable
from importlib import import_module
from threading import RLock
from typing import TypeVar

_T = TypeVar("_T")

# In the order of the search, which starts with those that most queries use.
CASTS = ("number_casts", "number_text", "time_casts", "nested_casts", "binary", "intervals", "interval_texts")
MODULES = (
    *("comparisons", "conditionals", "aggregates", "sums", "arithmetic", "nested", "rounding", "strings"),
    *("substrings", "letter_case", "like", "time_fields", "window_functions", "maths", *CASTS, "ordering"),
    *("time_makers", "time_distances", "time_formats", "time_parsing", "time_windows", "arrays", "maps"),
    *("generators", "array_sets", "higher_order", "array_sorting", "sequences", "statistics", "percentiles"),
    *("logarithms", "bits", "session", "regexes", "json_parts", "json_schemas", "to_json", "from_json", "hashes"),
    *("format_string", "number_formats", "number_pictures", "urls", "standard"),
)

_importing = RLock()  # Keeps other threads from an entry whose module is half imported.
_imported: set[str] = set()
os.register_at_fork(before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release)


def search(find: Callable[[], _T | None], modules: Iterable[str] = MODULES) -> _T | None:
    """Imports one module after another, until `find` gives something."""
    with _importing:
        found = find()
        for module in modules if found is None else ():
            if module not in _imported:
                import_module(f"{__name__}.{module}")
                _imported.add(module)
                if (found := find()) is not None:
                    break
        return found


def import_all() -> None:
    search(lambda: None)
