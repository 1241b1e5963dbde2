"""Applies one load to a table and its nested tables, with the meaning that dlt's SQL destinations give it."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .. import _arguments as arguments
from .._duckdb import quoted
from .._errors import BadInputError, UnsupportedError
from .._pipeline.change import loosened
from .._pipeline.duck import Duck
from .._pipeline.edits import Edits, Identity, as_input, conformed
from .._rows import View
from .._table import HudiTable
from ._tables import Dataset

_POSITION = "parka_position"
_REFUSED_HINTS = ("x-merge-source-filter", "x-merge-destination-scope", "x-merge-skip-unchanged-rows")


@dataclass(frozen=True)
class Delivery:
    """One table's share of a load: dlt's description of it, the types that this implies, and its Parquet files."""

    table: dict[str, Any]
    declared: pa.Schema
    paths: list[str]

    @property
    def name(self) -> str:
        return str(self.table["name"])

    def columns_with(self, hint: str) -> list[str]:
        return [
            name for name, column in self.table["columns"].items() if column.get(hint) and name in self.schema.names
        ]

    @cached_property
    def schema(self) -> pa.Schema:
        """Files of one load may differ in their columns. Their types count, since Arrow data keeps its nested ones."""
        found = pa.unify_schemas([pa.schema([]), *map(pq.read_schema, self.paths)], promote_options="permissive")
        types = dict(zip(self.declared.names, self.declared.types, strict=True))
        return pa.schema(types | {each.name: each.type for each in found if each.type != pa.null()})

    def batches(self) -> Iterator[pa.RecordBatch]:
        for path in self.paths:
            with pq.ParquetFile(path) as file:
                yield from (conformed(batch, self.schema) for batch in file.iter_batches())

    def reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self.schema, self.batches())

    def numbered(self) -> View:
        def batches(_: list[str]) -> Iterator[pa.RecordBatch]:
            first = 0
            for batch in self.batches():
                yield batch.append_column(_POSITION, pa.array(range(first, first := first + len(batch)), pa.int64()))

        return View(self.schema.append(pa.field(_POSITION, pa.int64())), batches)


def _listed(names: list[str]) -> str:
    return ", ".join(map(quoted, names))


def _matches(names: list[str], table: str) -> str:
    """Whether the row `stored` has the values of some row of `table`."""
    tests = " AND ".join(f"other.{name} = stored.{name}" for name in map(quoted, names))
    return f"EXISTS (FROM {table} AS other WHERE {tests})"


class _Merge:
    """Deletes the stored rows that the load matches, with their nested rows, and adds those of the load that stay.

    The root table comes last. Until then it says which nested rows go, also when the load is tried again.
    """

    def __init__(self, duck: Duck, dataset: Dataset, root: Delivery, load_id: str) -> None:
        self._duck, self._dataset, self._root, self._load_id = duck, dataset, root, load_id
        self._key, self._stored = root.columns_with("primary_key"), dataset.table(root.name)
        is_upsert = root.table.get("x-merge-strategy") == "upsert"
        self._keys = [names for names in (self._key, [] if is_upsert else root.columns_with("merge_key")) if names]
        if hints := [hint for hint in _REFUSED_HINTS if root.table.get(hint)]:
            raise UnsupportedError(
                f"a merge with {hints[0].removeprefix('x-merge-').replace('-', '_')} is not supported"
            )

    def _staying(self) -> str:
        """Of several rows with one key, the first by dedup_sort counts, and else the last."""
        columns = self._root.table["columns"]
        order = [f"{quoted(name)} {columns[name]['dedup_sort']}" for name in self._root.columns_with("dedup_sort")]
        ranking = (
            f"row_number() OVER (PARTITION BY {_listed(self._key)} ORDER BY {', '.join([*order, _POSITION])} DESC)"
        )
        tests = [
            f"{quoted(name)} IS {'NOT TRUE' if columns[name]['data_type'] == 'bool' else 'NULL'}"
            for name in self._root.columns_with("hard_delete")
        ]
        distinct = f"FROM loaded QUALIFY {ranking} = 1" if self._key else "FROM loaded"
        return f"SELECT * EXCLUDE ({_POSITION}) FROM ({distinct}) WHERE {' AND '.join(tests) or 'true'}"

    def _replaced(self) -> str:
        known = set() if self._stored is None else set(self._stored.schema.names)
        return " OR ".join(_matches(names, "loaded") for names in self._keys if set(names) <= known) or "false"

    def _write(self, delivery: Delivery, entering: str, is_replaced: str, key: list[str], **views: View) -> None:
        duck, table = self._duck, self._dataset.table(delivery.name)
        edits = Edits(delivery.schema, duck.batches(entering, **views))
        if table is None or table.latest_commit() is None:
            rows = as_input(edits, Identity(key, []), False)
            self._dataset.write(delivery.name, rows, "append", key, self._load_id)
            return

        identity, stored = Identity.of(table._outline()), table.read_snapshot()
        if not identity.key:  # It was made by an append or a replace.
            schema = pa.unify_schemas([loosened(stored.schema), delivery.schema], promote_options="permissive")
            sql = f"FROM stored WHERE ({is_replaced}) IS NOT TRUE UNION ALL BY NAME ({entering})"
            rows = as_input(Edits(schema, duck.batches(sql, stored=stored, **views)), identity, False)
            self._dataset.write(delivery.name, rows, "overwrite", key, self._load_id)
            return

        leaving = f"SELECT {_listed(identity.columns(stored.schema))} FROM stored WHERE {is_replaced}"
        if delivery is self._root and self._keys == [identity.fields]:  # The writer finds those itself.
            leaving = f"SELECT {_listed(identity.columns(delivery.schema))} FROM loaded"
        rows = as_input(replace(edits, leaving=duck.batches(leaving, stored=stored)), identity, True)
        self._dataset.write(delivery.name, rows, "upsert", key, self._load_id)

    def _note_replaced_roots(self, stored: HudiTable | None, row_key: str) -> None:
        if stored is None or row_key not in stored.schema.names:
            self._duck.run("CREATE TEMP TABLE replaced_roots (id VARCHAR)")
            return
        sql = f"SELECT {quoted(row_key)} AS id FROM stored WHERE {self._replaced()}"
        self._duck.run(f"CREATE TEMP TABLE replaced_roots AS {sql}", stored=stored.read_snapshot())

    def _write_nested(self, nested: Delivery, root_row_key: str) -> None:
        is_child = nested.table["parent"] == self._root.name
        links = nested.columns_with("root_key") or nested.columns_with("parent_key") * is_child
        if not links:
            raise BadInputError(f"{nested.name} has no root_key, by which a merge finds its rows")

        link, key = quoted(links[0]), nested.columns_with("row_key")
        entering = (
            f"SELECT DISTINCT ON ({_listed(key) or _POSITION}) * EXCLUDE ({_POSITION}) FROM nested "
            f"WHERE {link} IN (SELECT {quoted(root_row_key)} FROM staying) ORDER BY {_POSITION} DESC"
        )
        self._write(nested, entering, f"{link} IN (FROM replaced_roots)", key, nested=nested.numbered())

    def apply(self, nested: list[Delivery]) -> None:
        self._duck.run("CREATE TEMP TABLE loaded AS FROM given", given=self._root.numbered())
        self._duck.run(f"CREATE TEMP TABLE staying AS {self._staying()}")
        row_key = self._root.columns_with("row_key")
        if nested:
            self._note_replaced_roots(self._stored, row_key[0])
        for each in nested:
            self._write_nested(each, row_key[0])
        self._write(self._root, "FROM staying", self._replaced(), self._key or row_key)


def load_chain(dataset: Dataset, chain: list[Delivery], load_id: str) -> None:
    """`chain` has the root table first."""
    disposition = chain[0].table["write_disposition"]
    if disposition == "merge":
        limits = arguments.open_options(None, None, dataset.memory_limit, None)
        with closing(Duck(limits.memory_limit_bytes, 0, lambda: None)) as duck:
            _Merge(duck, dataset, chain[0], load_id).apply(chain[1:])
        return

    for delivery in chain:
        if disposition == "replace":
            dataset.write(delivery.name, delivery.reader(), "overwrite", [], load_id)
        elif delivery.paths:
            dataset.write(delivery.name, delivery.reader(), "append", [], load_id)
