"""DuckDB's errors as parka's.

One that comes through an Arrow stream has lost its class, so all are told apart by the words that start their text.
"""

import re

import duckdb
import pyarrow as pa

from .._errors import BadInputError, OutOfMemoryError, ParkaError, StorageError, UnsupportedError

QUERY_ERRORS = (duckdb.Error, pa.ArrowException, OSError)
_RAISED_BY_CALLBACK = re.compile(r"executing the UDF: (BadInput|Unsupported)Error: (.*?)(?:\n\nAt:|\Z)", re.DOTALL)
_CLASSES: dict[str, type[ParkaError]] = {
    "Out of Memory": OutOfMemoryError,
    "IO": StorageError,
    "Not implemented": UnsupportedError,
    "Parser": UnsupportedError,
}


def classified(error: Exception) -> tuple[type[ParkaError], str]:
    """The class to raise, and the message without the lines that quote the query, which the user did not write."""
    message = str(error).partition("\n\nLINE ")[0].strip()
    if own := _RAISED_BY_CALLBACK.search(message):
        return UnsupportedError if own[1] == "Unsupported" else BadInputError, own[2]

    kind = re.match(r"([\w ]+) Error: ", message)
    if kind is None:
        return BadInputError, message

    is_unknown_function = re.match(r"Catalog Error: \w+ Function with name", message)
    return UnsupportedError if is_unknown_function else _CLASSES.get(kind[1], BadInputError), message[kind.end() :]
