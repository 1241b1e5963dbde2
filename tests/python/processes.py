"""Runs the `parka` command in the background, or on a terminal."""

import contextlib
import fcntl
import os
import pty
import select
import struct
import subprocess
import termios


@contextlib.contextmanager
def started(cli, *arguments, **streams):
    # A test run in the background would hand down an ignored SIGINT.
    command = ["env", "--default-signal", cli.path, *arguments]
    with subprocess.Popen(command, bufsize=0, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def read_line(stream):
    assert select.select([stream], [], [], 60)[0], "no output for a minute"
    return stream.readline()


def on_terminal(cli, *arguments, columns=80, typed=""):
    """The exit status and all that was drawn."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    drawn = b""
    os.write(ours, typed.encode())
    with started(
        cli, *arguments, stdin=theirs, stdout=theirs, stderr=theirs, env={**os.environ, "TERM": "xterm"}
    ) as process:
        os.close(theirs)
        with open(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):
            while part := screen.read(4096):
                drawn += part
        return process.wait(60), drawn.decode()
