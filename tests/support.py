"""What the Python tests need before fixtures exist."""

import os
import re
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def soak_count(quick, full):
    """How many rounds a seeded test makes: `full` under `./dev soak`."""
    return full if os.environ.get("PARKA_SOAK") == "1" else quick


def staging_tree():
    """The CMake build tree that `import parka` takes the package from, or None if it is installed."""
    tree = Path(find_spec("parka").origin).parents[2]
    return tree if (tree / "CMakeCache.txt").exists() else None


def compiled(source, folder):
    """A C program, built in `folder` against the shared library that belongs to the package under test."""
    program, tree = Path(folder).absolute() / Path(source).stem, staging_tree()
    if not tree:
        pytest.skip("needs a build tree with the shared library")
    flags = ["-std=c11", "-pedantic-errors", "-Wall", "-Werror", f"-I{ROOT}/include", f"-L{tree}", f"-Wl,-rpath,{tree}"]
    subprocess.run(["cc", *flags, source, "-lparka", "-o", program], check=True)
    return program


def soak_cases(count, *cases):
    """The first `count` of the cases, or under soak all."""
    return cases[: soak_count(count, len(cases))]


def files_under(folder):
    """Every file's path and size, to show that a failed write left nothing behind."""
    return {path: path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()}


def edit_properties(folder, change):
    """Passes the text of hoodie.properties through `change`, without the checksum, as an edit by hand must."""
    path = Path(folder, ".hoodie/hoodie.properties")
    path.write_text(change(re.sub(r"\A#parka.crc32 .*\n", "", path.read_text())))


def add_properties(folder, *lines):
    edit_properties(folder, lambda text: text + "".join(line + "\n" for line in lines))


def stored_properties(folder):
    lines = Path(folder, ".hoodie/hoodie.properties").read_text().splitlines()
    return dict(line.split("=", 1) for line in lines if not line.startswith("#"))
