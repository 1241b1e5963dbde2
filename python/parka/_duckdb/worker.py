"""A thread that runs one call after another, so that a stream of batches does not start a thread for each."""

from collections.abc import Callable
from queue import Empty, SimpleQueue
from threading import Lock, Thread, current_thread

_IDLE_SECONDS = 0.05


class Worker:
    """The thread ends soon after its last call, and the next call starts another.

    So a worker that is never dismissed barely delays the interpreter's exit. An executor of the standard library would
    not do, since it takes no work once the main thread has ended.
    """

    def __init__(self) -> None:
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._lock = Lock()  # Keeps a call from arriving just as the thread decides to end.
        self._thread: Thread | None = None

    def is_current(self) -> bool:
        return current_thread() is self._thread

    def submit(self, call: Callable[[], None]) -> None:
        """`call` must not raise."""
        with self._lock:
            self._calls.put(call)
            if self._thread is None or not self._thread.is_alive():
                self._thread = Thread(target=self._serve)
                self._thread.start()

    def dismiss(self) -> None:
        """Lets the thread end without waiting for another call."""
        self._calls.put(None)

    def _serve(self) -> None:
        while True:
            try:
                call = self._calls.get(timeout=_IDLE_SECONDS)
            except Empty:
                call = None
            if call:
                call()
                del call  # It may hold the caller's rows.
            else:
                with self._lock:
                    if self._calls.empty():
                        self._thread = None
                        return
