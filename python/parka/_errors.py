"""One exception for each way that the library can fail."""

import inspect
import re
import warnings
from collections.abc import Callable
from contextvars import ContextVar


class ParkaError(Exception):
    """The base of every error that parka raises."""


class TableNotFoundError(ParkaError):
    """There is no Hudi table at that place."""


class BadInputError(ParkaError):
    """A row, file, option or argument is wrong."""


class TableExistsError(BadInputError):
    """A table cannot be created, because one is already there."""


class SchemaMismatchError(ParkaError):
    """The input's columns do not fit the table's."""


class CommitConflictError(ParkaError):
    """The write conflicted with another writer, and could not be retried. Nothing was committed."""


class HistoryCleanedError(ParkaError):
    """The query needs history that the table no longer has, because it was cleaned, erased or discarded."""


class UnsupportedError(ParkaError):
    """The table or the input uses a feature that parka lacks. The message names it."""


class CorruptTableError(ParkaError):
    """A stored file is damaged or missing."""


class StorageError(ParkaError):
    """The file system or object store failed, as when a disk is full or a bucket cannot be reached."""


class CommitUnknownError(StorageError):
    """Storage failed while a commit was published, so it may have landed. Look for `instant` on the timeline."""

    @property
    def instant(self) -> str:
        """The commit's requested time. It is read from the message, which is all that crosses between processes."""
        found: list[str] = re.findall(r"the commit (\d+) may have been published", str(self))
        return found[-1] if found else ""


class OutOfMemoryError(ParkaError, MemoryError):
    """The work does not fit in memory."""


class ServiceWarning(RuntimeWarning):
    """A commit succeeded, but a service, a view or a catalog did not follow it. Do not repeat the write."""


service_listener: ContextVar[Callable[[str], None] | None] = ContextVar("service_listener", default=None)


def warn_of_service(message: str) -> None:
    """Names the line that called the public function, two calls up. A pipeline listens, and gets no warning."""
    if (listener := service_listener.get()) is not None:
        listener(message)
    else:
        warnings.warn(message, ServiceWarning, stacklevel=4)


class InputWarning(UserWarning):
    """Says how the input was read, such as which types were chosen, or that writing it was costly. The call goes on."""


def warn_of_input(message: bytes | str) -> None:
    """Names the line that called into this package. The native module calls it too."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").split(".")[0] in ("parka", "contextlib"):
        level, frame = level + 1, frame.f_back
    warnings.warn(message if isinstance(message, str) else message.decode(), InputWarning, stacklevel=level)


# By parka_status. A cancelled write needs no class: it raises whatever cancelled it.
_CLASSES: dict[int, type[ParkaError]] = {
    1: TableNotFoundError,
    2: TableExistsError,
    3: BadInputError,
    4: SchemaMismatchError,
    5: CommitConflictError,
    6: HistoryCleanedError,
    7: UnsupportedError,
    8: CorruptTableError,
    9: StorageError,
    10: OutOfMemoryError,
    12: CommitUnknownError,
}


def error_class(status: int) -> type[ParkaError]:
    """Called by the native module."""
    return _CLASSES.get(status, ParkaError)


def exit_status(error: Exception) -> int:
    """Of a command that ends with the error."""
    return 3 if isinstance(error, CommitUnknownError) else 1


def status_of(error: ParkaError) -> int:
    """The parka_status for an error; that of a storage failure if it has none of its own."""
    codes = {kind: status for status, kind in _CLASSES.items()}
    return next((codes[kind] for kind in type(error).__mro__ if kind in codes), codes[StorageError])
