"""Calls libparka.so as a program of an earlier release would, knowing only the recorded layouts.

Each struct ends where memory does, so a library that reads or writes past the size of that release crashes.
"""

import ctypes
import mmap
import re
import sys
from pathlib import Path

RECORD = Path(__file__).with_name("interface.txt").read_text()
library, libc = ctypes.CDLL(sys.argv[1]), ctypes.CDLL(None)
claimed_version = int(sys.argv[2])
kept_alive = []


def text(value):
    kept_alive.append(ctypes.create_string_buffer(value.encode()))
    return ctypes.addressof(kept_alive[-1])


def struct(name, version=1, **fields):
    """Only for fields of eight bytes, and smaller ones that precede zeros."""
    size = int(re.search(rf"^c (?:options {name} version 1|size {name}):.* (\d+) bytes", RECORD, re.MULTILINE)[1])
    kept_alive.append(mmap.mmap(-1, 2 * mmap.PAGESIZE))
    end = ctypes.addressof(ctypes.c_char.from_buffer(kept_alive[-1])) + mmap.PAGESIZE
    assert libc.mprotect(ctypes.c_void_p(end), mmap.PAGESIZE, 0) == 0
    if f"c options {name} " in RECORD:
        ctypes.c_uint32.from_address(end - size).value = version
    for field, value in fields.items():
        offset = int(re.search(rf"^c field {name}\.{field}: .* at (\d+)", RECORD, re.MULTILINE)[1])
        ctypes.c_int64.from_address(end - size + offset).value = value
    return ctypes.c_void_p(end - size)


def call(function, *arguments):
    """Prints the status of a call for each struct, with that one in the claimed version. Structs come as functions."""
    for chosen in [argument for argument in arguments if callable(argument)] or [None]:
        given = [each(claimed_version if each is chosen else 1) if callable(each) else each for each in arguments]
        print(function, getattr(library, f"parka_{function}")(*given, struct("parka_error")), flush=True)


def options(name, **fields):
    return lambda version: struct(f"parka_{name}", version, **fields)


Path("landing").mkdir()
Path("landing/a.csv").write_text("id\n1\n")
paths = (ctypes.c_void_p * 1)(text("landing/a.csv"))
files = options("input", paths=ctypes.addressof(paths), num_paths=1)
layout, opening, writing = options("layout", record_key=text("id")), options("open_options"), options("write_options")
ingest = options("ingest_options", folder=text("landing"), once=1)
table, scan, out = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.byref(ctypes.c_void_p())
stream = ctypes.create_string_buffer(64)

assert library.parka_write(b"table", layout(1), None, files(1), None, None, None) == 0
assert library.parka_table_open(b"table", None, ctypes.byref(table), None) == 0
call("table_open", b"table", opening, out)
call("write", b"table", layout, opening, files, writing, struct("parka_commit"))
call("table_write", table, files, writing, struct("parka_commit"))
call("table_delete", table, b"id = 2", writing, struct("parka_commit"))
call("table_service", table, options("service_options"), None)
call("table_verify", table, options("verify_options"), out)
call("scan_new", table, options("scan_options"), out)
call("table_lookup", table, files, options("scan_options"), out)
call("table_lookup_text", table, (ctypes.c_char_p * 1)(b"1"), ctypes.c_size_t(1), options("scan_options"), out)
call("ingest", b"table", layout, opening, ingest, struct("parka_ingest_totals"))
call("ingest_lag", b"table", opening, ingest, out)
call("files_read", files, opening, stream)
assert library.parka_scan_new(table, None, ctypes.byref(scan), None) == 0
assert library.parka_scan_stream(scan, stream, None) == 0
call("export", stream, options("export_options", path=text("rows.txt"), limit=-1), None)
