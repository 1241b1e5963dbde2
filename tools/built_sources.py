"""Prints the C files that a build tree compiles, largest first so that parallel work on them ends evenly."""

import json
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    commands = json.loads((Path(sys.argv[1]) / "compile_commands.json").read_text())
    print(*sorted({command["file"] for command in commands}, key=os.path.getsize, reverse=True), sep="\n")
