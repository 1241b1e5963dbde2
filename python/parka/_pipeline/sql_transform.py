"""Runs a hop's SQL: by its plan over what has changed, or over whole snapshots."""

import logging
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa

from .._duckdb import quoted
from .._errors import BadInputError, CorruptTableError, ParkaError
from .._table import HudiTable
from .cost import check_cheaper, most_stored_rows
from .duck import Duck
from .edits import Edits, Identity
from .explain import explanation, missing_indexes
from .groups import FOLDER, GroupStore
from .hop import Hop
from .plan.cache import Caches
from .plan.columns import copies
from .plan.planner import Plan, analyze
from .plan.step import Step
from .transform import Recompute, Spans, Transform

_log = logging.getLogger("parka")


class SqlTransform(Transform):
    """A query, bound to one schema of each source. `plan` is None if every step computes it whole."""

    def __init__(self, duck: Duck, hop: Hop, spans: Spans) -> None:
        self._duck, self._hop, self._sql = duck, hop, hop.sql or "SELECT * FROM source"
        self._schema, planned = analyze(duck, self._sql, spans)
        self.plan = planned if isinstance(planned, Plan) else None
        self.reason = None if isinstance(planned, Plan) else planned
        self.strategy = "whole" if self.plan is None else self.plan.strategy
        self._step: Step | None = None
        self._store: GroupStore | None = None
        self._caches = Caches(duck)
        self._cached_at: Spans | None = None  # The last step, if the caches are of its end.
        if self.plan is not None and self.plan.owns_rows:
            self._store = GroupStore(hop, len(self.plan.aggregates), self.plan.signature)

    def _batches(self, plan: Plan, rows: str) -> Iterator[pa.RecordBatch]:
        named = (f"{column} AS {quoted(name)}" for column, name in zip(plan.outputs, self._schema.names, strict=True))
        return self._duck.batches(f"SELECT {', '.join(named)} FROM ({rows})")

    def answer(self, spans: Spans) -> Edits:
        self.end_step()
        if self.plan is not None and self.plan.owns_rows:
            step = self._step = Step(self._duck, spans)
            # The plan may evaluate an expression on rows that the SQL would not. Whether it fails is the SQL's to say.
            with suppress(BadInputError):
                return Edits(self._schema, self._batches(self.plan, self.plan.root.rows(step, None)), kind="all")
            self.end_step()

        sources = {name: span.source.rows(span.end) for name, span in spans.items()}
        return Edits(self._schema, self._duck.batches(self._sql, **sources), kind="all")

    def missing_indexes(self, spans: Spans) -> list[str]:
        return [] if self.plan is None else missing_indexes(self.plan, spans)

    def explanation(self, spans: Spans) -> list[str]:
        return [] if self.plan is None else list(explanation(self.plan, spans))

    def check_incremental(self, spans: Spans, target: HudiTable, identity: Identity) -> None:
        self._start_step(spans, target, identity)

    def _start_step(self, spans: Spans, target: HudiTable, identity: Identity) -> Step:
        """An incremental step, if one is possible and likely to be the quicker. Otherwise it raises Recompute."""
        plan = self.plan
        assert plan is not None
        rounded = {
            name for name, column in zip(self._schema.names, plan.outputs, strict=True) if column in plan.rounded
        }
        if rounded.intersection(identity.columns(self._schema)):
            raise Recompute("its key is a window's sum of floating-point numbers")
        check_cheaper(plan, spans)

        starts = {name: span.start or "" for name, span in spans.items()}
        groups = {} if self._store is None else self._store.pin(target, starts)
        if groups is None:
            raise Recompute("the last step left nothing to go on from")
        return Step(self._duck, spans, groups, most_stored_rows(plan, spans))

    def _changes(self, plan: Plan, step: Step, identity: Identity) -> Edits:
        root = plan.root
        delta = step.changes(root)
        if delta is not None and (delta.may_remove or plan.strategy != "row-wise"):
            delta = step.net_changes(root)
        self._caches.finish(step)
        if delta is None:
            return Edits(self._schema, (), is_net=True)

        if not delta.may_remove:
            return Edits(self._schema, self._batches(plan, delta.sql), is_net=True)

        entering, leaving = (copies(delta.sql, root.columns, sign) for sign in ("", "-"))
        if identity.key or not self._duck.execute(f"SELECT 1 FROM ({leaving}) LIMIT 1"):
            return Edits(self._schema, self._batches(plan, entering), self._batches(plan, leaving), is_net=True)

        if not root.is_stored():
            raise Recompute("its table has no record key to delete a row by")
        return Edits(self._schema, self._batches(plan, step.store(root.rows(step, None)).sql), kind="all")

    def edits(self, spans: Spans, target: HudiTable, identity: Identity) -> Edits:
        self.end_step()
        plan, step = self.plan, self._start_step(spans, target, identity)
        assert plan is not None
        self._step, step.caches = step, self._caches
        last, self._cached_at = self._cached_at, None
        if last is None or not all(
            span.source.is_same(last[name].end, span.start or "") for name, span in spans.items()
        ):
            self._caches.clear()

        try:
            return self._duck.together(lambda: self._changes(plan, step, identity))
        except ParkaError as error:
            # Stored groups may be damaged, and the algebra pairs rows that never were in the sources at one time.
            raise Recompute(f"the incremental way failed: {error}") from error

    def checkpoints(self, target: HudiTable | None) -> dict[str, str]:
        if self._store is None or self._step is None or self.plan is None:
            return {}
        edits = {each.number: found for each in self.plan.aggregates if (found := each.group_edits(self._step))}
        return self._store.prepare(target, {name: span.end for name, span in self._step.spans.items()}, edits)

    def committed(self) -> None:
        if self._step is not None and self._step.caches is not None:
            self._cached_at = self._step.spans
        else:
            self._caches.clear()

        if self._store is None or self._step is None:
            return
        try:
            self._store.write(self._duck)
        except ParkaError as error:
            advice = f"; delete {FOLDER} in its table's folder" * isinstance(error, CorruptTableError)
            message = self._hop._hidden(f"{error}{advice}")
            _log.warning("hop %s: its next step is whole, as its groups were not stored: %s", self._hop.name, message)

    def end_step(self) -> None:
        self._duck.end_streams()
        step, self._step = self._step, None
        if step is not None:
            self._duck.together(step.close)

    def close(self) -> None:
        self.end_step()
        self._caches.clear()
