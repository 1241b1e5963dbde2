"""Imports the packages that only some features need."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Imports `module`, or raises an ImportError with the command that installs parka's `extra`."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        message = f"this needs {package}, which is not installed; run: pip install 'parka[{extra}]'"
        if error.name != package:
            message = f"{package} needs {error.name}, which is not installed; run: pip install 'parka[{extra}]'"
        raise ModuleNotFoundError(message, name=error.name) from None
