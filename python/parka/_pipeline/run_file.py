"""Shows `status` whether a pipeline is running, or was killed.

Each process that follows the pipeline's sources has a shared lock on one file, and the last to end removes it. The
system drops a dead process's lock, so a file that nobody has locked was left by a kill.
"""

import fcntl
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

_log = logging.getLogger("parka")


def _is_alone(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class RunFile:
    """Without a `path`, it knows nothing."""

    def __init__(self, path: Path | None) -> None:
        self._path = path

    def _remove_unless_held(self) -> None:
        if self._path is not None:
            with suppress(OSError), self._path.open("r+b") as file:
                if _is_alone(file):
                    self._path.unlink()

    @contextmanager
    def run(self, once: bool) -> Iterator[None]:
        """A run with `once` only clears what a kill has left, since its own end shows in its exit status."""
        with ExitStack() as stack:
            stack.callback(self._remove_unless_held)
            try:
                if self._path is not None and not once:
                    fcntl.flock(stack.enter_context(self._path.open("a+b")), fcntl.LOCK_SH)
            except OSError as error:
                _log.warning("cannot show `parka pipeline status` that the pipeline runs: %s", error)
            yield

    def state(self) -> Literal["running", "killed", "idle"]:
        if self._path is not None:
            with suppress(OSError), self._path.open("rb") as file:
                if not _is_alone(file):
                    return "running"
                return "killed" if self._path.exists() else "idle"
        return "idle"
