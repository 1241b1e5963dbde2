"""Finds the rows of a table that have certain keys."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from .._rows import View
from .._table import HudiTable
from .change import loosened
from .edits import Identity
from .listing import listing
from .spool import Spool

if TYPE_CHECKING:
    from .duck import Duck

_KEYS = "parka_wanted_keys"
_NUMBER = "parka_row_number"
_MOST_LISTED_KEYS = 200_000


class KeySet:
    """The keys of some rows, in a temporary table of `duck`, which has one at a time. A null matches a null."""

    def __init__(self, duck: "Duck", identity: Identity, schema: pa.Schema, rows: Iterable[pa.RecordBatch]) -> None:
        from .._duckdb import quoted

        self._duck, self._paths, self._identity = duck, identity.fields, identity
        self._expressions = [".".join(map(quoted, path.split("."))) for path in self._paths]
        columns = ", ".join(f"given.{path} AS k{number}" for number, path in enumerate(self._expressions))
        duck.run(
            f"CREATE OR REPLACE TEMP TABLE {_KEYS} AS SELECT DISTINCT {columns} FROM given",
            given=View(schema, lambda _: rows),
        )

    def _filter(self, schema: pa.Schema) -> str | None:
        """Lets a scan skip most of the other rows."""
        keys = self._duck.answer(f"FROM {_KEYS} LIMIT {_MOST_LISTED_KEYS}")
        if keys.num_rows == _MOST_LISTED_KEYS:
            return None
        stored = {field.name.lower(): field for field in schema}
        fields = zip((stored.get(path.lower()) for path in self._paths), keys.schema.types, strict=True)
        names = [f.name if f is not None and f.type == kind else None for f, kind in fields]
        return listing(names, keys) if keys.num_rows else "FALSE"

    def select(self, batches: Iterable[pa.RecordBatch], join: str = "SEMI") -> Iterator[pa.RecordBatch]:
        """Only the key columns pass through DuckDB, so the rows keep their types."""
        tests = (f"stored.{path} IS NOT DISTINCT FROM wanted.k{n}" for n, path in enumerate(self._expressions))
        sql = f"SELECT {_NUMBER} FROM stored {join} JOIN {_KEYS} AS wanted ON {' AND '.join(tests)} ORDER BY 1"
        for batch in batches:
            if not batch.num_rows:
                continue
            keys = batch.select(self._identity.columns(batch.schema))
            keys = keys.append_column(_NUMBER, pa.array(range(batch.num_rows), pa.int32()))
            found = self._duck.answer(sql, stored=Spool(keys.schema, [keys]).view())
            yield batch.take(found.column(0).combine_chunks())

    def find(self, table: HudiTable, condition: str | None = None) -> Spool:
        """Those of the table's rows that have one of the keys, and pass the filter `condition`."""
        conditions = [f"({each})" for each in (condition, self._filter(table.schema)) if each]
        scan = table.read_snapshot(filter=" AND ".join(conditions) or None)
        schema = loosened(scan.schema)
        return Spool(schema, self.select(View(schema, lambda _: scan).batches()))
