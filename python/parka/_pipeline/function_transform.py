"""Runs a hop's Python function."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import pyarrow as pa

from .._data import as_stream
from .._errors import BadInputError, SchemaMismatchError
from .._rows import View, empty_table
from .._table import HudiTable
from .edits import Edits, Identity
from .transform import Recompute, Spans, Transform


class FunctionTransform(Transform):
    """`stored` is the schema of the hop's table, if there is one yet."""

    def __init__(self, function: Callable[[pa.Table], Any], row_wise: bool, stored: pa.Schema | None) -> None:
        self._function, self._stored = function, stored
        self.strategy = "row-wise" if row_wise else "whole"
        self.reason = None if row_wise else "its function is not declared row_wise"

    def _call(self, rows: pa.Table) -> pa.Table:
        try:
            result = self._function(rows)
            stream = as_stream(result)
            answer = None if stream is None else pa.RecordBatchReader.from_stream(stream).read_all()
        except Exception as error:
            raise BadInputError(f"its function raised {type(error).__name__}: {error}") from error
        if answer is None:
            raise BadInputError(f"its function returned {type(result).__name__}, not an Arrow table")
        return answer

    def _answers(self, rows: View) -> Iterator[pa.Table]:
        return (self._call(pa.Table.from_batches([batch])) for batch in rows.batches())

    def _applied(self, rows: View) -> Edits:
        """Columns that were inferred from no rows say nothing. Without a table either, the schema is then empty."""
        answers: Iterator[pa.Table] = self._answers(rows)
        if self.strategy == "whole":
            answers = iter([self._call(pa.Table.from_batches(rows.batches(), rows.schema))])
        answers = (answer for answer in answers if answer.num_rows)
        if (first := next(answers, None)) is not None:
            return Edits(first.schema, _alike(first.schema, chain([first], answers)))
        schema = self._call(empty_table(rows.schema)).schema if self._stored is None else self._stored
        return Edits(pa.schema([]) if pa.null() in schema.types else schema, ())

    def answer(self, spans: Spans) -> Edits:
        return replace(self._applied(spans["source"].after()), kind="all")

    def edits(self, spans: Spans, target: HudiTable, identity: Identity) -> Edits:
        change = spans["source"].change
        assert change is not None
        if not identity.key and not change.old().is_empty():
            raise Recompute("its table has no record key")

        answers = (answer for answer in self._answers(change.old()) if answer.num_rows)
        return replace(self._applied(change.new()), leaving=(batch for each in answers for batch in each.to_batches()))


def _alike(schema: pa.Schema, answers: Iterator[pa.Table]) -> Iterator[pa.RecordBatch]:
    for answer in answers:
        if sorted(answer.schema.names) != sorted(schema.names):
            raise SchemaMismatchError(f"its function gave the columns {schema.names}, and then {answer.schema.names}")
        yield from answer.to_batches()
