"""The interface only grows. docs/internals/development.md says how to record what is new."""

import subprocess
import sys
from pathlib import Path

import pytest
import surface

from support import ROOT, staging_tree

BAD_INPUT = 3


def test_every_promise_is_kept_and_everything_new_is_recorded(cli, monkeypatch):
    monkeypatch.setenv("PARKA_PYTHON", sys.executable)
    promised, present = surface.recorded(), surface.current(cli.path)
    assert surface.broken(promised, present) == []
    assert sorted(present - promised) == [], "run ./dev record"


@pytest.mark.parametrize(
    ("edits", "complaint"),
    [
        ({"PARKA_SNAPSHOT, ": "PARKA_NEW, PARKA_SNAPSHOT, "}, "c constant PARKA_CDC"),
        ({"bool archived, char": "int archived, char"}, "parka_table_timeline"),
        ({"reserved[6]": "reserved[7]"}, "c size parka_commit"),
        # The new field lies in padding, where an old program has anything.
        ({"bool cdc;": "bool cdc; bool new;"}, "c options parka_layout"),
        ({"bool cdc;": "bool cdc; bool new;", "LAYOUT_INIT {.version = 2": "LAYOUT_INIT {.version = 99"}, None),
        ({"int64_t reserved[6]": "int64_t new; int64_t reserved[5]"}, None),
    ],
)
def test_a_change_to_the_header_is_judged(tmp_path, edits, complaint):
    header = (ROOT / "include/parka.h").read_text()
    for old, new in edits.items():
        assert old in header
        header = header.replace(old, new)
    (tmp_path / "edited.h").write_text(header)
    promised = {line for line in surface.recorded() if line.startswith("c ")}
    lost = "\n".join(surface.broken(promised, set(surface.c_lines(tmp_path, tmp_path / "edited.h"))))
    assert complaint in lost if complaint else lost == ""


@pytest.mark.parametrize(
    ("changelog", "accepted"),
    [
        (
            "### Removed from the interface\n\n| Line | Upgrade step |\n|---|---|\n| `option old` | Give `new`. |\n",
            True,
        ),
        ("### Removed from the interface\n\n| `option old` | |\n", False),
        ("### Removed from the interface\n\n| `option older` | Give `new`. |\n", False),
        ("### Removed from the interface\n\n### Keys\n\n| `option old` | Give `new`. |\n", False),
    ],
)
def test_a_break_is_accepted_once_the_changelog_lists_it_with_an_upgrade_step(changelog, accepted):
    lost = surface.broken({"option old", "option kept"}, {"option kept", "option new"}, changelog)
    assert lost == ([] if accepted else ["option old"])


@pytest.mark.parametrize(("version", "status"), [(1, 0), (0, BAD_INPUT), (999, BAD_INPUT)])
def test_structs_of_the_first_release_work_and_unknown_ones_are_refused(tmp_path, version, status):
    if not staging_tree():
        pytest.skip("needs a build tree with the shared library")
    program = [sys.executable, Path(__file__).with_name("old_program.py"), staging_tree() / "libparka.so", str(version)]
    calls = subprocess.run(program, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    assert calls[-1].startswith("export")
    assert [call for call in calls if not call.endswith(f" {status}")] == []
