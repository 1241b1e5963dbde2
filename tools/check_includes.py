"""Checks that includes point down the layers, and that only files named linux.c call what only Linux has.

Takes paths of C files, relative to the repository's root.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The folders of src/, lowest first.
LAYERS = [
    "os",
    "util",
    "net",
    "store",
    "column",
    "expr",
    "format",
    "table",
    "monitor",
    "metadata",
    "index",
    "read",
    "publish",
    "commit",
    "datafile",
    "write",
    "service",
    "health",
    "task",
    "input",
    "ingest",
    "postgres",
    "mirror",
    "api",
]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
# What only Linux or its C library has, and fsync, which promises less on other systems.
LINUX_ONLY = re.compile(
    r"""\b(fsync|fdatasync|syncfs|sync_file_range|fallocate|posix_fadvise|renameat2|copy_file_range|sendfile|statx
        |f?statfs|[lf]?(get|set|remove)xattr|inotify_\w+|epoll_\w+|eventfd|pipe2|mremap|prctl|syscall|gettid|getrandom
        |sched_[gs]etaffinity|sigtimedwait|pthread_condattr_setclock|pthread_\w+_np|secure_getenv|strerror_r|memrchr
        |strchrnul|mempcpy|qsort_r)\(
    | \b(O_TMPFILE|O_PATH|O_DIRECT|AT_EMPTY_PATH|F_SETLEASE|F_OFD_\w+|CLOCK_BOOTTIME|MADV_HUGEPAGE|st_[amc]tim
        |program_invocation_name)\b
    | <linux/ | "/proc/ | "/sys/""",
    re.VERBOSE,
)


def complaint(source: Path, header: Path) -> str | None:
    top, included = source.parts[0], header.parts[0]
    if ".." in header.parts:
        return "an include may not climb out of its folder"
    if top == "tests" or included not in LAYERS:
        return None
    if (top, header.as_posix()) == ("cli", "util/message/nearest.h"):  # It knows nothing of the library.
        return None
    if top != "src":
        return f"{top}/ may see only parka.h of the library"
    own = source.parts[1]
    return f"{own} lies below {included}" if LAYERS.index(own) < LAYERS.index(included) else None


def faults(source: Path) -> Iterator[str]:
    if source.parts[0] == "src" and source.parts[1] not in LAYERS:
        yield f"{source}: {source.parts[1]} is no layer; add it to {Path(__file__).name}"
        return
    for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), 1):
        if (match := INCLUDE.match(line)) and (reason := complaint(source, Path(match[1]))):
            yield f"{source}:{number}: includes {match[1]}, but {reason}"
        if source.parts[0] != "tests" and source.name != "linux.c" and (call := LINUX_ONLY.search(line)):
            yield f"{source}:{number}: {call[0].rstrip('(')} is not portable; call it through src/os/os.h"


if __name__ == "__main__":
    sys.exit("\n".join(fault for path in sys.argv[1:] for fault in faults(Path(path))) or None)
