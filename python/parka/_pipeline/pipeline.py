"""Runs hops in order, or side by side for ever."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import Any, Self

from .._arguments import Location, Names, Options
from .._errors import BadInputError, ParkaError, StorageError
from .._logs import log_commit
from .._monitor import Job, Metrics, Part, may_pass, monitor_of, pause_seconds
from .._records import Commit
from .derived import Derived
from .errors_file import LastErrors
from .feed import Feed
from .hop import Hop, hop_of, in_order, load_hops, reads_from_outside, with_defaults
from .mirrored import Mirrored
from .run_file import RunFile
from .stage import HopStatus, Stage

_log = logging.getLogger("parka")


class _Run:
    """One call of `Pipeline.run`."""

    def __init__(self, errors: LastErrors, stop: Event, on_commit: Callable[[str, Commit], None]) -> None:
        self.commits: dict[str, Commit] = {}
        self.failures: list[BaseException] = []
        self._errors, self._stop, self._on_commit = errors, stop, on_commit
        self._failures_in_a_row: dict[str, int] = {}

    def _note_health(self, stage: Stage) -> None:
        if self._failures_in_a_row.pop(stage.hop.name, None):
            stage.job.succeeded(Part.STORAGE)
        self._errors.set(stage.hop.name, None)

    def _note_commit(self, stage: Stage, commit: Commit) -> None:
        self._note_health(stage)
        self.commits[stage.hop.name] = commit
        self._on_commit(stage.hop.name, commit)

    def work(self, stage: Stage, once: bool) -> None:
        """Returns when the hop is done or has failed. One that follows its source waits out faults that may pass."""
        name = stage.hop.name
        while True:
            try:
                stage.run(once, self._stop, partial(self._note_commit, stage), partial(self._note_health, stage))
                return
            except ParkaError as error:
                is_final, message = once or not may_pass(error), stage.hop._hidden(str(error))
                self._errors.set(name, message)
                error.args = (f"hop {name}: {message}",)
                if is_final:
                    stage.job.stopped()
                    if not once or self.failures:
                        _log.error("%s", error)
                    self.failures.append(error)
                    return

                stage.job.failed(Part.STORAGE)
                self._failures_in_a_row[name] = self._failures_in_a_row.get(name, 0) + 1
                pause = pause_seconds(self._failures_in_a_row[name])
                _log.warning("hop %s: trying again in %d s: %s", name, pause, message)
            if self._stop.wait(pause):
                return

    def _work_in_thread(self, stage: Stage, done: Event) -> None:
        try:
            self.work(stage, once=False)
            done.set()
            stage.watch(self._stop)
        except BaseException as error:
            stage.job.stopped()
            self.failures.append(error)
            self._stop.set()
        finally:
            done.set()

    def follow(self, stages: list[Stage]) -> None:
        """Ends at `stop`, or when every hop that reads from outside the pipeline has failed."""
        hops, done = [stage.hop for stage in stages], [Event() for _ in stages]
        threads = [Thread(target=self._work_in_thread, args=pair) for pair in zip(stages, done, strict=True)]
        heads = [ended for hop, ended in zip(hops, done, strict=True) if reads_from_outside(hop, hops)]
        for thread in threads:
            thread.start()
        try:
            for ended in heads:
                ended.wait()
        finally:
            self._stop.set()
            for thread in threads:
                thread.join()


class Pipeline:
    """Tables that feed each other. Each hop is a `Hop`, or a dict of its fields.

    `options`, `storage_options`, `memory_limit` and `threads` are defaults for every hop. `errors_file` is where the
    hops' last errors are kept for `status`.
    """

    def __init__(
        self,
        hops: Iterable[Hop | Mapping[str, Any]],
        *,
        options: Options | None = None,
        storage_options: Options | None = None,
        memory_limit: str | int | None = None,
        threads: int | None = None,
        errors_file: Location | None = None,
    ) -> None:
        self.hops = in_order(
            [with_defaults(hop_of(hop), options, storage_options, memory_limit, threads) for hop in hops]
        )
        file = None if errors_file is None else Path(errors_file).absolute()
        self._errors = LastErrors(file)
        self._run_file = RunFile(file and file.with_name(f"{file.name.removesuffix('.errors')}.running"))

    @classmethod
    def load(
        cls,
        path: Location,
        *,
        options: Options | None = None,
        storage_options: Options | None = None,
        memory_limit: str | int | None = None,
        threads: int | None = None,
    ) -> Self:
        """Reads a TOML file, from whose folder its relative paths start, and expands its `${VARIABLES}`."""
        file = Path(path)
        errors_file = file.with_name(f".{file.name}.errors")
        return cls(
            load_hops(file),
            options=options,
            storage_options=storage_options,
            memory_limit=memory_limit,
            threads=threads,
            errors_file=errors_file,
        )

    def __repr__(self) -> str:
        return f"<parka.Pipeline {', '.join(hop.name for hop in self.hops)}>"

    @contextmanager
    def _stages(self) -> Iterator[list[Stage]]:
        def stage(hop: Hop) -> Stage:
            if hop.inputs:
                return Derived(hop, self.hops)
            return Mirrored(hop) if "postgres" in hop.source else Feed(hop)

        with ExitStack() as stack:
            yield [stack.enter_context(closing(stage(hop))) for hop in self.hops]

    @staticmethod
    def _derived(stages: list[Stage], names: Names | None) -> list[Derived]:
        derived = {stage.hop.name: stage for stage in stages if isinstance(stage, Derived)}
        chosen = list(derived) if names is None else [names] if isinstance(names, str) else list(names)
        for name in chosen:
            if name not in derived:
                raise BadInputError(f"{name} is not one of the hops that read a table: {', '.join(derived) or 'none'}")
        return [derived[name] for name in chosen]

    def run(
        self,
        once: bool = False,
        rebuild: bool | Names = False,
        *,
        stop: Event | None = None,
        on_commit: Callable[[str, Commit], None] | None = None,
        metrics: Metrics = None,
    ) -> dict[str, Commit]:
        """Brings every table up to date, and unless `once` keeps it so until `stop` is set or Ctrl-C is pressed.

        `rebuild` starts the named hops, or all that read a table, again from a snapshot. A hop that fails stops, and
        the others go on; its error is raised at the end. Returns the last commit of each hop that made one.
        Without `on_commit`, commits go to the logger "parka". `metrics` serves every hop's (docs/monitoring.md).
        """
        run = _Run(self._errors, stop or Event(), on_commit or log_commit)
        with monitor_of(metrics) as monitor, self._stages() as stages, self._run_file.run(once):
            for stage in stages:
                stage.job = Job(monitor, os.fsencode(stage.hop.name))
            for derived in self._derived(stages, None if rebuild is True else rebuild or ()):
                derived.rebuilds = True
            # Before any hop can clean. One that cannot hold its source now says so when it runs.
            for derived in self._derived(stages, None):
                with suppress(ParkaError):
                    derived.hold_sources()
                    if once:
                        derived.prepare()
            if once:
                for stage in stages:
                    run.work(stage, once=True)
            else:
                run.follow(stages)
        if run.failures:
            raise run.failures[0]
        return run.commits

    def _status(self, stage: Stage) -> HopStatus:
        status = HopStatus(stage.hop.name, os.fspath(stage.hop.table), last_error=self._errors.get(stage.hop.name))
        status.state = self._run_file.state()
        try:
            if (target := stage.target()) is not None:
                latest, column = target.latest_commit(), target.schema.names[0]
                status.updated = None if latest is None else latest.completion_time
                status.rows = sum(batch.num_rows for batch in target.read_snapshot(columns=column))
            stage.report(status)
        except ParkaError as error:
            status.last_error = status.last_error or stage.hop._hidden(str(error))
        if status.last_error is not None:
            is_retried = status.state == "running" and may_pass(StorageError(status.last_error))
            status.state = "failing" if is_retried else "stopped"
        return status

    def status(self) -> list[HopStatus]:
        """Where each hop stands. Writes nothing, and works while another process runs the pipeline."""
        with self._stages() as stages:
            return [self._status(stage) for stage in stages]

    def explain(self, hops: Names | None = None) -> str:
        """Says how these hops, or all that read a table, are kept and why. Reads no rows, and writes nothing."""
        with self._stages() as stages:
            return "\n\n".join(self._explained(derived) for derived in self._derived(stages, hops))

    @staticmethod
    def _explained(derived: Derived) -> str:
        try:
            return derived.explain()
        except ParkaError as error:
            return f"{derived.hop.name} would stop: {derived.hop._hidden(str(error))}"

    def release(self, hops: Names | None = None) -> None:
        """Lets the sources of these hops, or of all, be cleaned past their checkpoints, until they run again."""
        with self._stages() as stages:
            for derived in self._derived(stages, hops):
                derived.release_sources()
