"""Runs the examples of the README and docs/, by the rules in docs/internals/testing.md."""

import configparser
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import parka
from support import ROOT, compiled

PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in (ROOT / "docs").rglob("*.md"))]
# These work on the checkout or on the machine, so the tests leave them out.
NOT_RUN = ("./dev", "sudo ", "cmake ")
# What differs from run to run, and its mask.
VARYING = {
    r"\b\d{17}\b": "<instant>",
    r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b": "<id>",
    r"\bin \d+\.\d+ s\b": "in <time>",
    r"\b[1-9][\d.]* (B|KiB)\b": "<size>",
    r"-{2,}": "--",
}


def blocks(page):
    """The language and the text of each fenced block, in order."""
    return re.findall(r"^```(\w*)\n(.*?)^```$", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def examples(page, language):
    return [text for kind, text in blocks(page) if kind == language]


def mentions(page, words):
    """In a block that runs, which a signature does not."""
    return any(words in text for kind, text in blocks(page) if kind != "pyi")


def uses_ray(page):
    return mentions(page, "parka.ray.")


def uses_a_loader(page):
    return mentions(page, "parka.dbt") or mentions(page, "parka.dlt")


def uses_spark(page):
    return mentions(page, "from pyspark")


def settings(text):
    return dict(line.split("=", 1) for line in text.splitlines())


def masked_lines(text):
    for pattern, mask in VARYING.items():
        text = re.sub(pattern, mask, text)
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def assert_printed(shown, printed):
    """Each shown line was printed. `…` stands for anything."""
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    for line in shown.splitlines():
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("…")))
        assert any(re.fullmatch(pattern, each) for each in lines), f"{line!r} is not in:\n{printed}"


def assert_whole_output(shown, printed):
    """The shown lines were printed, and no others. Their order is free, since that of a query's rows is."""
    assert sorted(masked_lines(shown)) == sorted(masked_lines(printed)), f"the page shows:\n{shown}but got:\n{printed}"


def file_name(text):
    """The name that a block gives itself in its first line."""
    return Path(re.match(r"# (\S+\.\w+)", text)[1]).name


def replaced(text, stand_ins):
    for shown, own in stand_ins:
        text = text.replace(shown, own)
    return text


def machine_stand_ins(cli):
    """For the absolute paths that a service or a scheduler needs."""
    return [("/usr/local/bin/parka", cli.path), ("/srv/", f"{Path.cwd()}/srv/"), (":9464", ":0")]


def run_unit(text, environment):
    """Runs a systemd unit's command. One that would go on for ever is stopped as systemd does, after a commit."""
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string(text.replace("\\\n", " "))
    if "Service" not in unit:
        return ""

    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = ["timeout", "--foreground", "300", *shlex.split(unit["Service"]["ExecStart"])]
    printed = ""
    with subprocess.Popen(command, env=environment, text=True, **streams) as process:
        for line in process.stdout:
            printed += line
            if "Committed " in line and unit["Service"].get("Type") != "oneshot":
                process.terminate()
    assert process.returncode == 0, printed
    return printed


def run(page, cli, stand_ins=(), send=None):
    """Runs a page's blocks in the working folder.

    `stand_ins` pairs the addresses that a page shows with those of the tests' servers. `send` takes the messages that
    a page shows, for its Kafka topic.
    """
    environment = {**os.environ, "PATH": cli.environment["PATH"], "PARKA_PYTHON": sys.executable}
    stand_ins = [*machine_stand_ins(cli), *stand_ins]
    names, printed = {}, ""

    def output_of(*command):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(command, env=environment, text=True, timeout=300, check=False, **streams)
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}"
        return done.stdout

    for language, shown in blocks(page):
        text = replaced(shown, stand_ins)
        match language:
            case "sh" if text.startswith(NOT_RUN):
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
                Path(file_name(text)).write_text(text)
                assert parka.Pipeline.load(file_name(text)).hops
            case "ini":
                printed = run_unit(text, environment)
            case "jsonl":
                send(text.splitlines())
            case "text":
                assert_printed(text, printed)
            case "output":
                assert_whole_output(text, printed)
            case "pyi":
                pass  # A signature in the generated reference.
            case "properties":
                assert settings(text)
            case _:
                raise AssertionError(f"{page} has a block of the unknown language '{language}':\n{text}")
