"""One line on standard error that follows long work, on a terminal or in a notebook."""

import os
import sys
import threading
import time
from contextlib import suppress

_QUIET_SECONDS = 2.0
_REDRAW_SECONDS = 0.1
_CELLS = 24
_wanted: bool | None = None


def show_progress(shown: bool | None) -> None:
    """Says whether work that takes over two seconds draws a progress line on standard error.

    The default, None, draws it on a terminal and in a notebook.
    """
    global _wanted  # noqa: PLW0603
    _wanted = shown


def _is_shown() -> bool:
    if _wanted is not None or sys.stderr is None:
        return bool(_wanted)
    return "ipykernel" in sys.modules or (
        not sys.stderr.closed and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    )


class _Line(threading.local):
    started: float | None = None
    drawn = 0.0
    width = 0


_line = _Line()


class Drawing(str):
    """Text whose control characters are meant."""


def _draw(text: str) -> None:
    # A closed standard error is no reason to fail a write.
    with suppress(OSError, ValueError):
        sys.stderr.write(Drawing(f"\r{text}"))
        sys.stderr.flush()


def report(phase: str, rows: int, fraction: float) -> None:
    """Also called by the native module. `fraction` is negative when unknown."""
    now = time.monotonic()
    if _line.started is None:
        _line.started = now
    if now - _line.started < _QUIET_SECONDS or now - _line.drawn < _REDRAW_SECONDS or not _is_shown():
        return
    parts = [f"{phase:<10}"]
    if fraction >= 0:
        parts.append(f"[{'#' * int(min(fraction, 1) * _CELLS):.<{_CELLS}}] {min(fraction, 1):4.0%}")
    if rows:
        parts.append(f"{rows:,} rows")
    text = "  ".join([*parts, f"{now - _line.started:.1f} s"])
    # Spaces wipe the old line, since notebooks do not all know a terminal's escapes.
    _draw(text.ljust(_line.width))
    _line.drawn, _line.width = now, len(text)


def finish() -> None:
    if _line.width:
        _draw(" " * _line.width + "\r")
    _line.started, _line.width = None, 0
