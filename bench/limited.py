"""Makes one upsert under a memory limit, in a process of its own so that its peak memory is its own.

python limited.py TABLE FILE LIMIT_BYTES
"""

import json
import sys
import time
from pathlib import Path

import parka


def peak_resident_bytes() -> int:
    """Unlike getrusage's figure, this one leaves out what the parent held when it forked."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024


def main(table: str, file: str, limit_bytes: str) -> None:
    idle_bytes, start = peak_resident_bytes(), time.perf_counter()
    parka.HudiTable(table, memory_limit=int(limit_bytes)).upsert(Path(file))
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "idle_bytes": idle_bytes, "peak_bytes": peak_resident_bytes()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
