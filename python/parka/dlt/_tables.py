"""The tables of one dataset. Each notes the loads that it has had, so that one which dlt tries again lands once."""

import json
import os
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa

from .._errors import TableNotFoundError
from .._pipeline.notes import details_of
from .._table import HudiTable, write_hudi

_LOADS = "dlt"
_REMEMBERED_LOADS = 20  # Other pipelines may load the table before a failed load is tried again.


@dataclass(frozen=True)
class Dataset:
    folder: str
    table_type: Any
    options: dict[str, Any] | None
    storage_options: dict[str, Any] | None
    memory_limit: str | None

    def _settings(self) -> dict[str, Any]:
        options = {"hoodie.write.set.null.for.missing.columns": True, **(self.options or {})}
        return {"options": options, "storage_options": self.storage_options, "memory_limit": self.memory_limit}

    def table(self, name: str) -> HudiTable | None:
        try:
            return HudiTable(os.path.join(self.folder, name), **self._settings())
        except TableNotFoundError:
            return None

    def write(
        self,
        name: str,
        rows: pa.RecordBatchReader,
        mode: Literal["append", "overwrite", "upsert"],
        key: list[str],
        load_id: str | None,
    ) -> None:
        """`key` is for a table that is new. It reads no row if the table has had the load."""
        table = self.table(name)
        stored = None if table is None else table.checkpoint(_LOADS)
        loads: list[str] = details_of(stored) or []
        if load_id in loads:
            return

        last = loads[-1] if loads else None
        position = {"source": "dlt", "from": last, "to": load_id, "details": [*loads, load_id][-_REMEMBERED_LOADS:]}
        checkpoint = None if load_id is None else {_LOADS: json.dumps(position)}
        if table is None:
            uri, layout = os.path.join(self.folder, name), {"record_key": key or None, "table_type": self.table_type}
            write_hudi(uri, rows, "append", **layout, **self._settings(), checkpoint=checkpoint)
        elif mode == "upsert":
            table.upsert(rows, checkpoint=checkpoint, unique_keys=True)
        else:
            getattr(table, mode)(rows, checkpoint=checkpoint)
