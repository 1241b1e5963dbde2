"""What the Python tests need before fixtures exist."""

import os
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def soak_count(quick, full):
    """How many rounds a seeded test makes: `full` under `./dev soak`."""
    return full if os.environ.get("PARKA_SOAK") == "1" else quick


def staging_tree():
    """The CMake build tree that `import parka` takes the package from, or None if it is installed."""
    tree = Path(find_spec("parka").origin).parents[2]
    return tree if (tree / "CMakeCache.txt").exists() else None
