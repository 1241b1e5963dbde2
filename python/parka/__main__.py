"""The commands that the `parka` program hands to Python: `python -m parka COMMAND [ARGUMENTS]`."""

import os
import signal
import sys
from importlib import import_module

from ._errors import ParkaError, exit_status
from ._extras import lasting_imports
from ._terminal import escape_terminal_output

# Each module has `main(arguments: list[str]) -> int`, which returns the exit status.
_COMMANDS: dict[str, str] = {
    "pipeline": "parka._pipeline.command",
    "sql": "parka._sql.command",
}


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in _COMMANDS:
        print(f"Usage: python -m parka {'|'.join(_COMMANDS)} [ARGUMENTS]", file=sys.stderr)
        return 2
    escape_terminal_output()
    try:
        with lasting_imports():
            command = import_module(_COMMANDS[arguments[0]])
        status: int = command.main(arguments[1:])
        sys.stdout.flush()
    except (ParkaError, ImportError) as error:
        print(f"parka: {error}", file=sys.stderr)
        return exit_status(error)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
