"""Runs a hop that keeps its table equal to a query of other tables.

Each step makes one commit, which holds a checkpoint for every source. `moment.py` chooses the checkpoints, the hop's
transform computes the rows, and `output.py` writes them.
"""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from threading import Event
from typing import TYPE_CHECKING

import pyarrow as pa

from .. import _arguments as arguments
from .._errors import BadInputError, CommitUnknownError, HistoryCleanedError, ParkaError, SchemaMismatchError
from .._extras import require
from .._ingest import milliseconds
from .._monitor import Gauge
from .._records import Commit, HopCommit
from .._table import HudiTable
from .definition import Definition
from .edits import Edits, Identity
from .follow_up import FollowUp
from .function_transform import FunctionTransform
from .hop import Hop
from .lineage import NOTE as ORIGINS
from .moment import Moment, Moments
from .output import Output
from .outside_writes import needing_rebuild, outside_writes
from .source import Span, open_sources
from .stage import HopStatus, Stage
from .transform import Recompute, Spans, Transform

if TYPE_CHECKING:
    from .duck import Duck

_log = logging.getLogger("parka")
_REBUILD = "run the pipeline with --rebuild to start the hop again from a snapshot"

Checkpoints = Mapping[str, str | None]


class _Stopped(BaseException):
    """Gives up a step. It is no Exception, so that the write hands it on as it is."""


class Derived(Stage):
    """`hops` are those of the whole pipeline."""

    def __init__(self, hop: Hop, hops: list[Hop]) -> None:
        super().__init__(hop)
        self.rebuilds = False
        self.sources = open_sources(hop, hops)
        self._output, self._definition = Output(hop, self._layout(), self._settings(), self._new_duck), Definition(hop)
        self._moments = Moments(hop, self.sources)
        self._has_more = False
        self._intact_at: str | None = None  # A commit at which the table had only what steps wrote.
        self._is_joined = any(len(other.inputs) > 1 for other in hops)
        self._duck: Duck | None = None
        self._gives_up: Event | None = None
        self._follow_up: FollowUp | None = None
        self._bound: tuple[dict[str, pa.Schema], Transform] | None = None
        if hop.function is None or hop.history:
            require("duckdb", "sql")

    def close(self) -> None:
        if self._duck is not None:
            self._duck.close()
        for source in self.sources.values():
            source.close()
        self._moments.close()
        self._output.close()
        self._duck = self._bound = None
        super().close()

    # The sources.

    def _has_sources(self) -> bool:
        return all(source.exists() for source in self.sources.values())

    def _checkpoints(self) -> dict[str, str | None]:
        """If another runner commits while they are read, the step's own commit fails, and the step starts again."""
        target = self.target()
        if target is None:
            return dict.fromkeys(self.sources)
        return {name: target.checkpoint(source.checkpoint_name) for name, source in self.sources.items()}

    def _hold(self, checkpoints: Checkpoints) -> None:
        for name, checkpoint in checkpoints.items():
            if checkpoint is not None and self.sources[name].exists():
                self.sources[name].hold(checkpoint)

    def hold_sources(self) -> None:
        self._hold(self._checkpoints())

    def prepare(self) -> None:
        if self._has_sources() and not self.rebuilds:
            self._moments.prepare(self._checkpoints())

    def release_sources(self) -> None:
        if self._has_sources():
            self._moments.release()
        for source in self.sources.values():
            if source.exists():
                source.release()

    def _choose(self, starts: Checkpoints, even_in_place: bool = False) -> Moment | None:
        was_waiting, moment = self._moments.waiting, self._moments.choose(starts, self.rebuilds, even_in_place)
        if self._gives_up is not None and self._moments.waiting not in (None, was_waiting):
            _log.warning("hop %s: it is waiting, as %s", self.hop.name, self._moments.waiting)
        self._has_more = moment is not None and moment.has_more
        return moment

    def _spans(self, starts: Checkpoints, moment: Moment) -> Spans:
        return {name: Span(self.sources[name], starts[name], moment.ends[name]) for name in starts}

    def _present(self) -> Spans:
        return {name: Span(source, None, source.reach(None)) for name, source in self.sources.items()}

    # The query.

    def _check_stop(self) -> None:
        if self._gives_up is not None and self._gives_up.is_set():
            raise _Stopped

    def _new_duck(self) -> "Duck":
        from .duck import Duck

        limits = arguments.open_options(None, None, self.hop.memory_limit, self.hop.threads)
        return Duck(limits.memory_limit_bytes, limits.threads, self._check_stop, list(self.sources), self.hop.time_zone)

    def _transform(self, spans: Spans) -> Transform:
        if self.hop.function is not None:
            target = self.target()
            stored = None if target is None else self._output.answer_schema(target)
            return FunctionTransform(self.hop.function, self.hop.row_wise, stored)
        from .sql_transform import SqlTransform

        self._duck = self._duck or self._new_duck()

        schemas = {name: span.schema for name, span in spans.items()}
        if self._bound is None or self._bound[0] != schemas:
            if self._bound is not None:
                self._bound[1].close()
            self._bound = schemas, SqlTransform(self._duck, self.hop, spans)
        return self._bound[1]

    def _check_definition(self, target: HudiTable, starts: Checkpoints) -> None:
        if not self._definition.made(target):
            what = "SQL" if self.hop.function is None else "function"
            what += ", with its expect and history," * bool(self.hop.expect or self.hop.history)
            raise BadInputError(f"its {what} is not the one that made the table's rows; {_REBUILD}")
        if new := [name for name, start in starts.items() if start is None]:
            raise BadInputError(f"its source {new[0]} is not one of those that made the table's rows; {_REBUILD}")

    def _check_rows(self, target: HudiTable) -> bool:
        """Stops the hop after another's write. Returns whether versions were deleted from its history."""
        latest = target.latest_commit()
        if latest is None or latest.completion_time == self._intact_at:
            return False

        writes = outside_writes(target)
        if write := needing_rebuild(writes, self.hop.history):
            raise BadInputError(f"something else changed its table, in the commit {write.requested_time}; {_REBUILD}")
        self._intact_at = None if writes else latest.completion_time
        return bool(writes)

    # Steps.

    def _commit(
        self, moment: Moment, spans: Spans, target: HudiTable | None, edits: Edits, identity: Identity
    ) -> Commit:
        starts = {name: span.start for name, span in spans.items()}
        checkpoints = {span.source.checkpoint_name: span.end for span in spans.values()}
        checkpoints |= self._definition.checkpoints(is_first=edits.kind == "build")
        checkpoints |= self._moments.note(target, moment) | self.hop._notes(target)
        transform = self._transform(spans)
        checkpoints |= transform.checkpoints(target)

        commit = self._output.write(target, edits, identity, checkpoints, lambda: self._moments.time(moment, starts))
        self._intact_at = commit.completion_time
        transform.committed()
        return commit

    def _build(self) -> Commit | None:
        target = self.target()
        if target is not None and target.latest_commit() is not None and not self.rebuilds:
            raise BadInputError(
                "its table has rows that the hop did not write; run the pipeline with --rebuild to replace them"
            )

        # The snapshots are taken after the holds, or they could be cleaned first. SQL that is wrong leaves no hold.
        self._transform(self._present())
        for source in self.sources.values():
            source.hold_present()
        if (moment := self._choose(dict.fromkeys(self.sources))) is None:
            return None
        if not any(self._checkpoints().values()):  # A rebuild that fails must leave the holds where they were.
            self._hold(moment.ends)
        spans = self._spans(dict.fromkeys(self.sources), moment)

        identity, answer = self._output.identity(target), self._transform(spans).answer(spans)
        if not answer.schema.names:
            return None
        return self._commit(moment, spans, target, replace(answer, kind="build", has_new_columns=True), identity)

    def _edits(self, spans: Spans, target: HudiTable, identity: Identity) -> Edits:
        transform = self._transform(spans)
        if any(span.has_new_columns for span in spans.values()):
            # Even the rows that did not change may give another answer.
            return replace(transform.answer(spans), has_new_columns=True)

        if transform.reason is None and all(span.change for span in spans.values() if span.has_moved):
            try:
                return transform.edits(spans, target, identity)
            except Recompute as reason:
                _log.debug("hop %s: this step is computed whole, as %s", self.hop.name, reason)
        elif not any(span.may_differ() for span in spans.values()):
            return Edits(self._output.answer_schema(target), (), is_net=True)
        return transform.answer(spans)

    def _advance(self, target: HudiTable, starts: Checkpoints) -> Commit | None:
        self._check_definition(target, starts)
        lacks_versions = self._check_rows(target)
        identity, needs_whole = self._output.identity(target), self._output.needs_whole(target)
        must_commit = needs_whole or (self._is_joined and target.checkpoint(ORIGINS) is None)
        if (moment := self._choose(starts, must_commit)) is None:
            return None
        spans = self._spans(starts, moment)
        if not must_commit and not any(span.has_moved for span in spans.values()):
            return None

        if not needs_whole and not lacks_versions:
            try:
                return self._commit(moment, spans, target, self._edits(spans, target, identity), identity)
            except Recompute as reason:
                _log.debug("hop %s: this step is computed whole, as %s", self.hop.name, reason)
        has_new_columns = any(span.has_new_columns for span in spans.values())
        answer = replace(self._transform(spans).answer(spans), has_new_columns=has_new_columns)
        return self._commit(moment, spans, target, answer, identity)

    def _step(self, starts: Checkpoints) -> Commit | None:
        target = self.target()
        if not self._has_sources():
            return None
        if target is None or not any(starts.values()) or self.rebuilds:
            return self._build()
        try:
            return self._advance(target, starts)
        except HistoryCleanedError as error:
            raise _stranded(error) from None

    def _has_no_answer(self, error: ParkaError) -> bool:
        """Whether the same snapshots would always fail so. A function may have failed for a reason that passes."""
        return self.hop.function is None and isinstance(error, BadInputError | SchemaMismatchError)

    def step(self) -> Commit | None:
        """Makes at most one commit, which brings the table up to the snapshots that `Moments.choose` names."""
        passed: list[ParkaError] = []
        self._moments.start_step()
        while True:
            starts = self._checkpoints()
            try:
                commit = self._step(starts)
                break
            except CommitUnknownError:
                raise  # The checkpoints may have moved by this very commit, which a power cut could still undo.
            except ParkaError as error:
                # Another runner's commit shows as a conflict, or as keys that are there or files that are gone.
                if self._checkpoints() != starts:
                    continue
                if not (self._has_no_answer(error) and self._moments.pass_over()):
                    raise
                passed.append(error)
            finally:
                if self._bound is not None:
                    self._bound[1].end_step()

        if passed:
            count, why = f"{len(passed)} commit{'s' * (len(passed) != 1)}", self.hop._hidden(str(passed[0]))
            _log.warning("hop %s: its history passes over %s for which it has no answer: %s", self.hop.name, count, why)
        self.rebuilds &= commit is None
        self.hold_sources()
        if (target := self.target()) is not None:
            self._output.deliver(target)
        return commit

    def run(self, once: bool, stop: Event, on_commit: Callable[[Commit], None], on_health: Callable[[], None]) -> None:
        """A hop that follows its sources finishes its step when it is stopped. With `once` it gives up its query."""
        self._gives_up = stop if once else None
        follow_up = self._follow_up = self._follow_up or FollowUp(self.hop, self.job)
        while not stop.is_set():
            self._report_lag()
            self._report_failures(None)
            began = time.monotonic()
            with follow_up.listening():
                try:
                    commit = self.step()
                except _Stopped:
                    return
                if commit is None and (target := self.target()) is not None:
                    follow_up.retry(target)

            on_health()
            if commit is not None:
                self.job.committed(commit, time.monotonic() - began)
                self._report_failures(commit)
                follow_up.settle()
                on_commit(commit)
                self._report_lag()
                if self._has_more:
                    continue
            if once or stop.wait(milliseconds("commit_every", self.hop.commit_every or 1) / 1000):
                return

    # Reports.

    def _lag(self, checkpoints: Checkpoints) -> tuple[int, float]:
        lags = [source.lag(checkpoints[name]) for name, source in self.sources.items() if source.exists()]
        return sum(commits for commits, _ in lags), max((seconds for _, seconds in lags), default=0.0)

    def _report_lag(self) -> None:
        if self.job.handle is None:
            return
        with suppress(ParkaError):  # Metrics must not stop a hop. A step meets the same error, if it matters.
            commits, seconds = self._lag(self._checkpoints())
            self.job.set(Gauge.LAG_COMMITS, commits)
            self.job.set(Gauge.LAG_SECONDS, seconds)

    def _report_failures(self, commit: Commit | None) -> None:
        if self.job.handle is None or self._output.expectations is None:
            return
        with suppress(ParkaError):
            for name, failing in self._output.expectations.failing(self.target()).items():
                self.job.expectation(name, commit.failed[name] if isinstance(commit, HopCommit) else 0, failing)

    def watch(self, stop: Event) -> None:
        while self.job.handle is not None and not stop.is_set():
            self._report_lag()
            stop.wait(1)

    def _why_whole(self, spans: Spans) -> str | None:
        untold = (span.source.why_untold(span.end) for span in spans.values())
        return self._transform(spans).reason or next(filter(None, untold), None)

    def _next_step(self) -> str:
        target, starts = self.target(), self._checkpoints()
        if target is None or not all(starts.values()):
            return "computes the whole table for the first time"
        self._check_definition(target, starts)
        lacks_versions = self._check_rows(target)
        spans = {name: Span(source, starts[name], source.reach(starts[name])) for name, source in self.sources.items()}
        if not (moved := [span for span in spans.values() if span.has_moved]):
            return "has nothing to do yet"

        if lacks_versions:
            return "is whole, as versions were deleted from its table"
        if changed := [span.source.name for span in moved if span.has_new_columns]:
            return f"is whole, as the columns of {changed[0]} have changed"
        if untold := [span.source.name for span in moved if not span.change]:
            return f"is whole, as {untold[0]} does not say which rows have changed"
        try:
            self._transform(spans).check_incremental(spans, target, self._output.identity(target))
        except Recompute as reason:
            return f"is whole, as {reason}"
        return "is incremental"

    def explain(self) -> str:
        if not self._has_sources():
            return f"{self.hop.name} has no plan until the hops before it have made its sources."
        present = self._present()
        if reason := self._why_whole(present):
            return f"{self.hop.name} is recomputed whole, as {reason}."
        lines = self._transform(present).explanation(present)
        return "\n".join([f"{self.hop.name} is kept incrementally.", *lines, f"Its next step {self._next_step()}."])

    def report(self, status: HopStatus) -> None:
        target, starts = self.target(), self._checkpoints()
        status.checkpoint = starts["source"] if self.hop.sources is None else None
        status.checkpoints = {name: start for name, start in starts.items() if start is not None}
        status.lag, seconds = self._lag(starts)
        if self._output.expectations is not None:
            status.failing = self._output.expectations.failing(target)
        if missing := [name for name, source in self.sources.items() if not source.exists()]:
            status.waiting = f"its source {missing[0]} has not been written yet"
            return

        status.lag_seconds, present = seconds, self._present()
        transform = self._transform(present)
        status.reason = self._why_whole(present)
        status.strategy = transform.strategy if status.reason is None else "whole"
        status.missing_indexes = transform.missing_indexes(present) if status.reason is None else []

        self._output.identity(target)
        if target is not None and any(starts.values()):
            self._check_definition(target, starts)
            self._check_rows(target)
            try:
                for name, source in self.sources.items():
                    source.reach(starts[name])
            except HistoryCleanedError as error:
                raise _stranded(error) from None
        status.waiting = self._moments.why_waiting(starts)


def _stranded(error: HistoryCleanedError) -> HistoryCleanedError:
    cause = str(error).removesuffix("; start again from a snapshot")
    return HistoryCleanedError(f"its source was restored or cleaned past the checkpoint ({cause}); {_REBUILD}")
