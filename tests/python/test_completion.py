"""Completion, by pressing Tab in real shells."""

import contextlib
import os
import pty
import re
import shutil
import subprocess
import sys
import threading

import pytest

SHELLS = {
    "bash": (["--norc", "--noprofile"], "source <(parka completion bash)"),
    "zsh": (["-f"], "bindkey -e; autoload compinit; compinit -uD; source <(parka completion zsh)"),
    "fish": (["--no-config"], "parka completion fish | source"),
}
TYPED = {
    "parka ups\t": "parka upsert",
    "parka help timel\t": "parka help timeline",
    "parka read t --colu\t": "parka read t --columns",
    "parka changes t --fol\t--format js\t": "parka changes t --follow --format jsonl",
    "parka read t --format=pa\t": "parka read t --format=parquet",
    "parka upsert t --type m\trid\t": "parka upsert t --type mor rides.csv",
    "parka read t --output rid\t": "parka read t --output rides.csv",
    "parka index --threads 2 bu\trid\t": "parka index --threads 2 build rides.csv",
    "parka pipeline sta\t--reb\t": "parka pipeline status --rebuild",
    "parka completion z\t": "parka completion zsh",
    # Another command's flag, and a value that is no file.
    "parka read t --fol\t": "parka read t --fol",
    "parka read t --limit rid\t": "parka read t --limit rid",
}


def drain(terminal):
    with contextlib.suppress(OSError):
        while os.read(terminal, 4096):
            pass


@pytest.mark.parametrize("shell", ["bash", *(pytest.param(name, marks=pytest.mark.slow) for name in ("zsh", "fish"))])
def test_tab_completes(cli, tmp_path, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    (tmp_path / "rides.csv").touch()
    # Without this folder, fish starts a process that reads every manual page.
    (tmp_path / ".local/share/fish/generated_completions").mkdir(parents=True)
    flags, setup = SHELLS[shell]
    # Ctrl-A goes to the start of the line, so the completed line is echoed and not run.
    keys = "".join(f"{line} >>lines\x01echo \n" for line in TYPED)
    environment = {"PATH": cli.environment["PATH"], "HOME": str(tmp_path), "TERM": "xterm"}
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    command = ["setsid", "--ctty", "--wait", shell, *flags, "-i"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, **streams) as process:
        os.close(theirs)
        threading.Thread(target=drain, args=[ours], daemon=True).start()
        os.write(ours, f"{setup}\n{keys}exit\n".encode())
        try:
            process.wait(60)
        finally:
            process.kill()
    os.close(ours)
    assert (tmp_path / "lines").read_text().splitlines() == list(TYPED.values())


def offered(cli, *words):
    return [line.split("\t")[0] for line in cli("__complete", *words).stdout.splitlines()]


def test_every_command_and_flag_that_help_lists_is_offered(cli, monkeypatch):
    monkeypatch.setenv("PARKA_PYTHON", sys.executable)
    commands = offered(cli, "")
    assert commands == re.findall(r"^  ([a-z-]+)  ", cli("--help").stdout, re.MULTILINE)
    for command in commands:
        listed = re.findall(r"^  (?:-\w(?: \S+)?, )?(--[a-z-]+)", cli("help", command).stdout, re.MULTILINE)
        assert sorted(offered(cli, command, "--")) == sorted(listed), command
