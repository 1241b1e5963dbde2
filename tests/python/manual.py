"""Runs the examples of the README and docs/, by the rules in docs/development.md."""

import os
import re
import subprocess
import sys
from pathlib import Path

import parka
from support import ROOT, compiled

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]
ON_THE_CHECKOUT = ("./dev", "sudo ", "cmake ")


def blocks(page):
    """The language and the text of each fenced block, in order."""
    return re.findall(r"^```(\w*)\n(.*?)^```$", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def examples(page, language):
    return [text for kind, text in blocks(page) if kind == language]


def mentions(page, words):
    return any(words in text for _, text in blocks(page))


def uses_ray(page):
    return mentions(page, "parka.ray.")


def settings(text):
    return dict(line.split("=", 1) for line in text.splitlines())


def assert_printed(shown, printed):
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    for line in shown.splitlines():
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("…")))
        assert any(re.fullmatch(pattern, each) for each in lines), f"{line!r} is not in:\n{printed}"


def run(page, cli, stand_ins=()):
    """In the working folder. `stand_ins` pairs the addresses that a page shows with those of the tests' servers."""
    environment = {**os.environ, "PATH": cli.environment["PATH"], "PARKA_PYTHON": sys.executable}
    names, printed = {}, ""

    def output_of(*command):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(command, env=environment, text=True, timeout=300, check=False, **streams)
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}"
        return done.stdout

    for language, shown in blocks(page):
        text = shown
        for address, own in stand_ins:
            text = text.replace(address, own)
        match language:
            case "sh" if text.startswith(ON_THE_CHECKOUT):
                pass
            case "sh":
                printed = output_of("bash", "-o", "pipefail", "-ec", text)
            case "sql":
                printed = output_of(cli.path, "sql", text)
            case "python":
                exec(compile(text, page, "exec"), names)
            case "c":
                Path("example.c").write_text(text)
                printed = output_of(compiled("example.c", "."))
            case "toml":
                file = Path(re.match(r"# (\w+\.toml)", text)[1])
                file.write_text(text)
                assert parka.Pipeline.load(file).hops
            case "text":
                assert_printed(text, printed)
            case "properties":
                assert settings(text)
            case _:
                raise AssertionError(f"{page} has a block of the unknown language '{language}':\n{text}")
