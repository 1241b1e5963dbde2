"""Imports the packages that only some features need."""

import gc
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Imports `module`, or raises an ImportError with the command that installs parka's `extra`."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        lack = f"this needs {package}" if error.name == package else f"{package} needs {error.name}"
        message = f"{lack}, which is not installed; in parka's source folder, run: pip install '.[{extra}]'"
        raise ModuleNotFoundError(message, name=error.name) from None


@contextmanager
def lasting_imports() -> Iterator[None]:
    """For a command, which owns its process. Imports make objects that last and little garbage, so the collector is
    kept from them: while they run, afterwards, and at the exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
