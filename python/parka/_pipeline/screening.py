"""Checks a step's rows against the hop's expectations.

Whether a row fails depends on that row alone. So the rows that leave the answer are checked just as those that enter,
which tells whether each was in the table, and keeps the counts exact.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .._errors import BadInputError
from .duck import Duck
from .edits import Edits, Identity, conformed
from .expectation import Expectation
from .spool import Spool
from .volatile import objects_in, refuse_volatile

REASONS = "failed_expectations"


@dataclass
class Sorted:
    """The rows of one side of a step, by where they belong."""

    passed: Spool
    kept_out: Spool
    quarantined: Spool
    """Some of `kept_out`, with the column REASONS."""
    failures: Counter[str]


def _any(masks: Iterable[Any], count: int) -> Any:
    found: Any = pa.Array.from_buffers(pa.bool_(), count, [None, pa.py_buffer(bytes(count // 8 + 1))])
    for mask in masks:
        found = pc.or_(found, mask)
    return found


class Screen:
    """The expectations, bound to the columns of an answer."""

    def __init__(self, duck: Duck, expectations: list[Expectation], schema: pa.Schema, identity: Identity) -> None:
        self._duck, self._expectations, self._identity = duck, expectations, identity
        self._schema = pa.schema(pa.field(field.name, field.type) for field in schema)
        if REASONS in map(str.lower, schema.names) and any(each.on_failure == "quarantine" for each in expectations):
            raise BadInputError(f"its rows have the column {REASONS}, which the quarantine adds itself")

        for expectation in expectations:
            try:
                self._bind(expectation.check)
            except BadInputError as error:
                cause = str(error).removeprefix("its SQL ")
                raise BadInputError(f"the check of its expectation {expectation.name} {cause}") from None
        self._sql = (
            f"SELECT {', '.join(f'({self._line(each.check)}) IS NOT TRUE' for each in expectations)} FROM answer"
        )

    @staticmethod
    def _line(check: str) -> str:
        return f"{check}\n"  # It may end in a comment.

    def _bind(self, check: str) -> None:
        """In a WHERE, DuckDB itself refuses aggregates and windows."""
        sql, empty = f"SELECT ({self._line(check)}) FROM answer WHERE ({self._line(check)})", Spool(self._schema)
        for tree in self._duck.syntax(f"SELECT {check}"), self._duck.syntax(sql):
            if tree.get("error") or len(tree["statements"]) != 1:
                raise BadInputError(f"is no condition: {tree.get('error_message', 'it has several statements')}")
        if any(node.get("class") == "SUBQUERY" for node in objects_in(tree)):
            raise BadInputError("has a subquery; join in the hop's SQL, and check the result's columns")

        refuse_volatile(tree, self._schema.names)
        if self._duck.answer(sql, answer=empty.view()).schema.types != [pa.bool_()]:
            raise BadInputError("is not true or false")

    def _masks(self, batch: pa.RecordBatch) -> dict[Expectation, Any]:
        failed = self._duck.answer(self._sql, answer=Spool(self._schema, [batch]).view())
        return {each: mask.combine_chunks() for each, mask in zip(self._expectations, failed.columns, strict=True)}

    def _stop(self, expectation: Expectation, failed: pa.RecordBatch) -> BadInputError:
        row = failed.select(self._identity.columns(failed.schema)).slice(0, 1).to_pylist()
        which = ", ".join(f"{name} = {value}" for keys in row for name, value in keys.items())
        return BadInputError(
            f"{f'the row with {which}' if which else 'a row'} fails its expectation {expectation.name}: "
            f"{expectation.check}"
        )

    @staticmethod
    def _with_reasons(batch: pa.RecordBatch, masks: dict[Expectation, Any], chosen: Any) -> pa.RecordBatch:
        failed = zip(*(mask.filter(chosen).to_pylist() for mask in masks.values()), strict=True)
        reasons = [[each.name for each, fails in zip(masks, row, strict=True) if fails] for row in failed]
        return batch.filter(chosen).append_column(REASONS, pa.array(reasons, pa.list_(pa.string())))

    def _batches(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (conformed(batch, self._schema) for batch in batches if batch.num_rows)

    def sort(self, batches: Iterable[pa.RecordBatch], may_stop: bool) -> Sorted:
        with_reasons = self._schema.append(pa.field(REASONS, pa.list_(pa.string())))
        rows = Sorted(Spool(self._schema), Spool(self._schema), Spool(with_reasons), Counter())
        for batch in self._batches(batches):
            masks = self._masks(batch)
            for expectation, mask in masks.items():
                rows.failures[expectation.name] += mask.true_count
                if may_stop and expectation.on_failure == "stop" and mask.true_count:
                    raise self._stop(expectation, batch.filter(mask))

            kept_out = _any((mask for each, mask in masks.items() if each.keeps_out), batch.num_rows)
            rows.passed.add(batch.filter(pc.invert(kept_out)) if kept_out.true_count else batch)
            if kept_out.true_count:
                chosen = _any((mask for each, mask in masks.items() if each.on_failure == "quarantine"), batch.num_rows)
                rows.kept_out.add(batch.filter(kept_out))
                rows.quarantined.add(self._with_reasons(batch, masks, chosen))
        return rows

    def apply(self, edits: Edits) -> tuple[Edits, Sorted, Sorted]:
        """The edits of the table itself, and then the rows that leave and enter the answer."""
        leaving = self.sort(edits.leaving if edits.kind == "changes" else (), may_stop=False)
        entering = self.sort(edits.entering, may_stop=True)
        return replace(edits, entering=entering.passed, leaving=leaving.passed), leaving, entering
