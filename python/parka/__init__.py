"""A native Apache Hudi engine: upserts and queries with no JVM."""

from . import _native
from . import ray as ray
from . import tasks as tasks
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
from ._ingest import IngestCommit, IngestStatus, IngestTotals, ingest, ingest_lag, ingest_status
from ._logs import LogFormatter
from ._monitor import Monitor
from ._pipeline.hop import Hop
from ._pipeline.pipeline import Pipeline
from ._pipeline.stage import HopStatus
from ._polars_scan import scan_polars
from ._progress import show_progress
from ._records import Commit, Erasure, FileSlice, Finding, Instant, Step
from ._result import Result
from ._rows import Rows, Scan
from ._statements import TableMerger, sql
from ._table import HudiTable, write_hudi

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
    "HopStatus",
    "HudiTable",
    "IngestCommit",
    "IngestStatus",
    "IngestTotals",
    "InputWarning",
    "Instant",
    "LogFormatter",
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
    "TableExistsError",
    "TableMerger",
    "TableNotFoundError",
    "UnsupportedError",
    "export",
    "ingest",
    "ingest_lag",
    "ingest_status",
    "read_files",
    "scan_polars",
    "show_progress",
    "sql",
    "write_hudi",
]
__version__ = _native.version()

# Tracebacks and help() then show the names that callers use.
for _name in __all__:
    globals()[_name].__module__ = __name__
