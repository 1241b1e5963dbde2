"""What a table says of itself, under Spark's column names."""

import json
from fnmatch import fnmatchcase
from typing import Any

import pyarrow as pa

from .. import _native
from .._errors import BadInputError
from .._result import Result, of_rows
from .._table import HudiTable
from .columns import spark_name


def columns(texts: str, counts: str = "") -> dict[str, pa.DataType]:
    return {**dict.fromkeys(texts.split(), pa.string()), **dict.fromkeys(counts.split(), pa.int64())}


def _instants(table: HudiTable, archived: bool) -> Any:
    return json.loads(_native.table_timeline(table._handle, archived))


def timeline(table: HudiTable, archived: str = "false") -> Result:
    """As in Spark, the counts are -1 for what is no completed write."""
    if archived.lower() not in ("true", "false"):
        raise BadInputError(f"the second argument of hudi_query_timeline is true or false, not '{archived}'")

    def counts(at: Any) -> list[int]:
        if at["files"] is None:
            return [-1] * 6
        return [at["bytes"], at["files"] - at["new_files"], at["partitions"], at["rows"], at["num_updates"], 0]

    return of_rows(
        columns(
            "Timestamp Action State Completion_Time File_Name",
            "Total_Bytes_Written Total_Files_Updated Total_Partitions_Written Total_Records_Written "
            "Total_Updated_Records_Written Total_Write_Errors",
        ),
        (
            [
                at["requested_time"],
                at["action"],
                at["state"].upper(),
                at["completion_time"],
                at["file_name"],
                *counts(at),
            ]
            for at in _instants(table, archived.lower() == "true")
        ),
    )


def commits(table: HudiTable, limit: int) -> Result:
    writes = [at for at in reversed(_instants(table, False)) if at["files"] is not None][:limit]
    return of_rows(
        columns(
            "commit_time state_transition_time action",
            "total_bytes_written total_files_added total_files_updated total_partitions_written "
            "total_records_written total_update_records_written total_errors",
        ),
        (
            [
                *(at[name] for name in ("requested_time", "completion_time", "action", "bytes", "new_files")),
                at["files"] - at["new_files"],
                *(at[name] for name in ("partitions", "rows", "num_updates")),
                0,
            ]
            for at in writes
        ),
    )


def history(table: HudiTable, limit: int | None) -> Result:
    """The completed instants, archived ones too, newest first. Only a write has an operation and counts."""
    texts, counts = "requested_time completion_time action operation", "num_inserts num_updates num_deletes files bytes"
    shown = columns(texts, counts)
    completed = [at for at in _instants(table, True) if at["state"] == "completed"]
    completed.sort(key=lambda at: at["completion_time"] or at["requested_time"], reverse=True)
    return of_rows(shown, ([at[name] for name in shown] for at in completed[:limit]))


def file_system_view(table: HudiTable, partitions: str = "*") -> Result:
    uri = table._outline()["uri"]
    return of_rows(
        columns(
            "File_ID Partition_Path Base_Instant_Time Base_File_Path", "Base_File_Size Log_File_Count Log_File_Size"
        ),
        (
            [
                at.file_id,
                at.partition,
                at.base_instant,
                "/".join(filter(None, [uri, at.partition, at.base_file])) if at.base_file else "",
                at.base_bytes if at.base_file else -1,
                len(at.log_files),
                at.log_bytes,
            ]
            for at in table.file_slices()
            if fnmatchcase(at.partition, partitions) or fnmatchcase(at.partition, f"{partitions}/*")
        ),
    )


def partitions(table: HudiTable) -> Result:
    return of_rows(
        columns("partition"), ([path] for path in sorted({at.partition for at in table.file_slices()} - {""}))
    )


def properties(table: HudiTable) -> Result:
    return of_rows(columns("key value"), sorted(table._outline()["properties"].items()))


def description(table: HudiTable, extended: bool) -> Result:
    outline = table._outline()
    roles = {"record_key": "record key", "ordering_fields": "ordering", "partition_by": "partition"}
    comments = {column["name"]: column.get("comment") for column in outline["columns"]}

    def comment(name: str) -> str | None:
        return comments.get(name) or ", ".join(roles[at] for at in roles if name in outline[at]) or None

    rows = [(field.name, spark_name(field.type), comment(field.name)) for field in table.schema]
    if extended:
        details = [
            ("Location", outline["uri"]),
            ("Type", outline["table_type"]),
            *sorted(outline["properties"].items()),
        ]
        rows += [("# Detailed Table Information", "", None), *((name, value, None) for name, value in details)]
    return of_rows(columns("col_name data_type comment"), rows)
