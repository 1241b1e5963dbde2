"""Runs programs on a system that misbehaves, by preloading system_faults.c, and forges the locks of other writers."""

import os
import subprocess
import time
from pathlib import Path

ANOTHER_MACHINE = "parka elsewhere\n11111111-2222-3333-4444-555555555555\n"


def build_faults(folder):
    library = folder / "faults.so"
    clean = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    source = Path(__file__).with_suffix(".c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True, env=clean)
    # A sanitizer's library may be preloaded already, and otherwise must not mind that ours comes first.
    preload = f"LD_PRELOAD={os.environ.get('LD_PRELOAD', '')} {library}"
    sanitizer = f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"
    return lambda fault, at=".commit": ["env", preload, sanitizer, f"FAULT={fault}", f"FAULT_AT={at}"]


def run(*command, stdin=""):
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120, check=False)


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def leave_lock(folder, text, seconds_old):
    lock = Path(folder, ".hoodie/lock")
    lock.write_text(text)
    age(lock, seconds_old)
    return lock
