"""A native Apache Hudi engine: upserts and queries with no JVM."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from . import _native
from ._errors import (
    BadInputError,
    CommitConflictError,
    CommitUnknownError,
    CorruptTableError,
    HistoryCleanedError,
    InputWarning,
    OutOfMemoryError,
    ParkaError,
    SchemaMismatchError,
    ServiceWarning,
    StorageError,
    TableExistsError,
    TableNotFoundError,
    UnsupportedError,
)
from ._files import export, read_files
from ._progress import show_progress
from ._records import Commit, Erasure, FileSlice, Finding, HopCommit, Index, Instant, Step
from ._result import Result
from ._rows import Rows, Scan
from ._statements import TableMerger, sql
from ._table import HudiTable, replace_hudi, write_hudi

if TYPE_CHECKING:
    from . import ray as ray
    from . import tasks as tasks
    from ._ingest import IngestCommit, IngestStatus, IngestTotals, ingest, ingest_lag, ingest_status
    from ._logs import LogFormatter
    from ._mirror import (
        MirrorCommit,
        MirrorSnapshot,
        MirrorStatus,
        MirrorTable,
        MirrorTotals,
        MirrorVerification,
        TableComparison,
        mirror,
        mirror_drop,
        mirror_resync,
        mirror_snapshot,
        mirror_status,
        mirror_verify,
    )
    from ._monitor import Monitor
    from ._pipeline.hop import Hop
    from ._pipeline.pipeline import Pipeline
    from ._pipeline.stage import HopStatus
    from ._polars_scan import scan_polars

__all__ = [
    "BadInputError",
    "Commit",
    "CommitConflictError",
    "CommitUnknownError",
    "CorruptTableError",
    "Erasure",
    "FileSlice",
    "Finding",
    "HistoryCleanedError",
    "Hop",
    "HopCommit",
    "HopStatus",
    "HudiTable",
    "Index",
    "IngestCommit",
    "IngestStatus",
    "IngestTotals",
    "InputWarning",
    "Instant",
    "LogFormatter",
    "MirrorCommit",
    "MirrorSnapshot",
    "MirrorStatus",
    "MirrorTable",
    "MirrorTotals",
    "MirrorVerification",
    "Monitor",
    "OutOfMemoryError",
    "ParkaError",
    "Pipeline",
    "Result",
    "Rows",
    "Scan",
    "SchemaMismatchError",
    "ServiceWarning",
    "Step",
    "StorageError",
    "TableComparison",
    "TableExistsError",
    "TableMerger",
    "TableNotFoundError",
    "UnsupportedError",
    "export",
    "ingest",
    "ingest_lag",
    "ingest_status",
    "mirror",
    "mirror_drop",
    "mirror_resync",
    "mirror_snapshot",
    "mirror_status",
    "mirror_verify",
    "read_files",
    "replace_hudi",
    "scan_polars",
    "show_progress",
    "sql",
    "write_hudi",
]
__version__ = _native.version()

# What most programs never use is imported on first use, so that they start sooner.
_LATE_MODULES = ("ray", "tasks")
_LATE_NAMES = {
    "._ingest": ("IngestCommit", "IngestStatus", "IngestTotals", "ingest", "ingest_lag", "ingest_status"),
    "._logs": ("LogFormatter",),
    "._mirror": (
        "MirrorCommit",
        "MirrorSnapshot",
        "MirrorStatus",
        "MirrorTable",
        "MirrorTotals",
        "MirrorVerification",
        "TableComparison",
        "mirror",
        "mirror_drop",
        "mirror_resync",
        "mirror_snapshot",
        "mirror_status",
        "mirror_verify",
    ),
    "._monitor": ("Monitor",),
    "._pipeline.pipeline": ("Hop", "HopStatus", "Pipeline"),
    "._polars_scan": ("scan_polars",),
}

# Tracebacks and help() then show the names that callers use.
for _name in set(__all__).difference(*_LATE_NAMES.values()):
    globals()[_name].__module__ = __name__


def _import_late(name: str) -> object:
    if name in _LATE_MODULES:
        return _import_module(f".{name}", __name__)
    for module, names in _LATE_NAMES.items():
        if name in names:
            for each in names:
                globals()[each] = getattr(_import_module(module, __name__), each)
                globals()[each].__module__ = __name__
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *_LATE_MODULES} - {"TYPE_CHECKING"})


if not TYPE_CHECKING:  # A type checker would take any name for a right one.
    __getattr__ = _import_late
