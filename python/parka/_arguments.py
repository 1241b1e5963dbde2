"""Checks arguments, and puts them in the shapes that the native module takes."""

import operator
import os
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

from . import _native
from ._errors import BadInputError
from ._records import Commit

Location: TypeAlias = str | os.PathLike[str]
"""A path, or a `file:` or `s3:` URI."""
Names: TypeAlias = str | Iterable[str]
"""One name, or a list of names."""
Options: TypeAlias = Mapping[str, Any]
"""Options by name, as docs/options.md lists them."""
Time: TypeAlias = str | int | float | date | datetime | Commit
"""A commit, a checkpoint, an instant, a date, a time, or seconds or milliseconds since 1970."""
Pairs: TypeAlias = tuple[tuple[bytes, bytes], ...]


class OpenOptions(NamedTuple):
    options: Pairs
    storage_options: Pairs
    memory_limit_bytes: int
    threads: int

    def __repr__(self) -> str:
        """Options may hold secrets, and some tracebacks show variables."""
        return "<parka options>"


class Layout(NamedTuple):
    record_key: bytes | None
    ordering_fields: bytes | None
    partition_by: bytes | None
    table_type: int
    cdc: bool
    publish: bytes | None


class Input(NamedTuple):
    stream: object
    paths: tuple[bytes, ...] | None
    file_options: Pairs


def wrong_type(what: str, expected: str, value: object) -> BadInputError:
    return BadInputError(f"{what} must be {expected}, not {type(value).__name__}")


def text(what: str, value: object) -> bytes:
    if not isinstance(value, str):
        raise wrong_type(what, "a string", value)
    if "\0" in value:
        raise BadInputError(f"{what} holds a NUL character")
    try:
        return value.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise BadInputError(f"{what} is not valid Unicode") from error


def location(what: str, value: object) -> bytes:
    if not isinstance(value, str | os.PathLike):
        raise wrong_type(what, "a path", value)
    return text(what, os.fsdecode(value))


def names(what: str, value: Names) -> tuple[bytes, ...]:
    if not isinstance(value, Iterable):
        raise wrong_type(what, "a name or a list of names", value)
    return tuple(text(f"a name in {what}", name) for name in ([value] if isinstance(value, str) else value))


def choice(what: str, value: object, codes: Mapping[str, int]) -> int:
    if not isinstance(value, str) or value not in codes:
        raise BadInputError(f"{what} must be one of {', '.join(map(repr, codes))}, not {value!r}")
    return codes[value]


def count(what: str, value: Any, least: int, bits: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise wrong_type(what, "an integer", value)
    number = operator.index(value)
    if number < least:
        raise BadInputError(f"{what} must be at least {least}, not {number}")
    if number >= 1 << bits:
        raise BadInputError(f"{what} is too large: {number}")
    return number


def _time_text(what: str, value: object) -> str:
    if isinstance(value, Commit):
        return f"{value.requested_time}_{value.completion_time}" if value.completion_time else value.requested_time
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float):
        try:
            return datetime.fromtimestamp(value, UTC).isoformat()
        except (OverflowError, OSError, ValueError) as error:
            raise BadInputError(f"{what} is no time in seconds since 1970: {value}") from error
    if isinstance(value, str | Integral) and not isinstance(value, bool):
        return str(value)
    raise wrong_type(what, "a string, a date, a datetime, an epoch or a commit", value)


def time(what: str, value: Time | None) -> bytes | None:
    return None if value is None else text(what, _time_text(what, value))


def _option_value(key: str, value: object) -> bytes:
    what = f"option {key}"
    if isinstance(value, bool):
        return b"true" if value else b"false"
    if isinstance(value, Commit | date):
        return text(what, _time_text(what, value))
    return text(what, str(value) if isinstance(value, Integral | float | os.PathLike) else value)


def pairs(what: str, options: Options | None) -> Pairs:
    if options is None:
        return ()
    if not isinstance(options, Mapping):
        raise wrong_type(what, "a dict", options)
    return tuple((text(f"a key of {what}", key), _option_value(key, value)) for key, value in options.items())


def file_pairs(options: Options | None) -> Pairs:
    """`null` may list several words, which the library takes as a repeated option."""
    words = options.get("null") if isinstance(options, Mapping) else None
    if options is None or not isinstance(words, list | tuple):
        return pairs("file_options", options)
    others = {key: value for key, value in options.items() if key != "null"}
    return pairs("file_options", others) + tuple((b"null", word) for word in names("option null", words or ""))


def size(what: str, value: str | int) -> int:
    return count(what, _native.parse_size(text(what, value)) if isinstance(value, str) else value, 1, 63)


def open_options(
    options: Options | None, storage_options: Options | None, memory_limit: str | int | None, threads: int | None
) -> OpenOptions:
    return OpenOptions(
        pairs("options", options),
        pairs("storage_options", storage_options),
        0 if memory_limit is None else size("memory_limit", memory_limit),
        0 if threads is None else count("threads", threads, 1, 31),
    )


def field_list(what: str, value: Names | None) -> bytes | None:
    return None if value is None else b",".join(names(what, value)) or None


def layout(
    record_key: Names | None,
    ordering_fields: Names | None,
    partition_by: Names | None,
    table_type: str | None,
    cdc: bool,
    publish: Names | None,
) -> Layout:
    return Layout(
        field_list("record_key", record_key),
        field_list("ordering_fields", ordering_fields),
        field_list("partition_by", partition_by),
        0 if table_type is None else choice("table_type", table_type, {"cow": 1, "mor": 2}),
        cdc,
        field_list("publish", publish),
    )
