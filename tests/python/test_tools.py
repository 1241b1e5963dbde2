"""The checks that guard CI must themselves be able to fail."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support import ROOT


def run(*command, cwd, **environment):
    return subprocess.run(
        command, cwd=cwd, env={**os.environ, **environment}, capture_output=True, text=True, timeout=120, check=False
    )


@pytest.mark.parametrize(
    ("source", "header", "complaint"),
    [
        ("src/read/plan.c", "table/timeline.h", None),
        ("src/format/log/block.c", "format/avro/rows.h", None),
        ("tests/c/test_plan.c", "read/plan.h", None),
        ("cli/main.c", "parka.h", None),
        ("src/table/view.c", "read/plan.h", "src/table/view.c:2: includes read/plan.h, but table lies below read"),
        ("src/util/buf.c", "../api/table.h", "may not climb"),
        ("cli/main.c", "util/buf.h", "cli/ may see only parka.h"),
        ("src/misc/odd.c", "util/buf.h", "misc is no layer"),
    ],
)
def test_includes_must_point_down(tmp_path, source, header, complaint):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(f'#include <stdio.h>\n#include "{header}"\n')
    done = run(sys.executable, ROOT / "tools/check_includes.py", source, cwd=tmp_path)
    assert done.returncode == (1 if complaint else 0)
    assert (complaint or "") in done.stderr


@pytest.mark.parametrize(
    ("source", "line", "is_refused"),
    [
        ("src/store/file.c", "fsync(fd);", True),
        ("src/store/file.c", "os_sync(fd);", False),
        ("src/util/io.c", "open(path, O_TMPFILE);", True),
        ("cli/main.c", 'open("/proc/self/exe", 0);', True),
        ("src/os/linux.c", "fsync(fd);", False),
    ],
)
def test_calls_of_linux_stay_in_its_file(tmp_path, source, line, is_refused):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(line)
    done = run(sys.executable, ROOT / "tools/check_includes.py", source, cwd=tmp_path)
    assert (done.returncode, "is not portable" in done.stderr) == (int(is_refused), is_refused)


@pytest.mark.parametrize(
    ("cases", "failed_steps", "last_line", "status"),
    [
        (["", "<system-out/>"], [], "2 passed, 0 failed", 0),
        (["", "<failure/>", "<error/>", "<skipped/>"], [], "1 passed, 3 failed", 1),
        ([""], ["lint"], "1 passed, 1 failed", 1),
        ([], [], "0 passed, 0 failed", 1),
    ],
)
def test_the_closing_count(tmp_path, cases, failed_steps, last_line, status):
    body = "".join(f'<testcase name="case">{case}</testcase>' for case in cases)
    (tmp_path / "report.xml").write_text(f"<testsuite>{body}</testsuite>")
    done = run(sys.executable, ROOT / "tools/count_results.py", tmp_path, *failed_steps, cwd=tmp_path)
    assert (done.stdout.splitlines()[-1], done.returncode) == (last_line, status)


@pytest.mark.parametrize(("ci", "summary"), [("", "1 skipped"), ("true", "1 failed")])
def test_ci_allows_no_skip(tmp_path, ci, summary):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    helpers = f"pythonpath={ROOT / 'tests'} {ROOT / 'tests/python'} {ROOT / 'tools'}"
    (tmp_path / "test_one.py").write_text("import pytest\ndef test_it(): pytest.skip('no data')\n")
    assert summary in run(sys.executable, "-m", "pytest", "-q", "-o", helpers, cwd=tmp_path, CI=ci).stdout


def test_dev_names_the_packages_where_it_cannot_install_them(tmp_path):
    os.symlink(shutil.which("dirname"), tmp_path / "dirname")
    done = run(shutil.which("bash"), ROOT / "dev", "demo", cwd=tmp_path, PATH=str(tmp_path), PARKA_VENV=str(tmp_path))
    assert done.returncode == 1
    assert {"gcc", "cmake", "libzstd-dev", "libjansson-dev", "python3-venv"} <= set(done.stderr.split())


def test_every_test_with_more_rounds_for_a_soak_is_in_a_part_of_it():
    tests = ROOT / "tests"
    lines = [line.split() for line in (ROOT / "tools/soak_parts.txt").read_text().splitlines()[1:]]
    found = {pattern: set(tests.glob(pattern)) for _, *patterns in lines for pattern in patterns}
    soaked = {path for path in tests.rglob("test_*") if path.suffix in (".c", ".py") and "soak_c" in path.read_text()}
    assert [pattern for pattern, paths in found.items() if not paths] == []
    assert soaked.difference(*found.values()) == {tests / "python/test_tools.py"}


def test_every_share_of_the_memory_limit_is_named_and_listed():
    header = ROOT / "src/util/budget.h"
    named = set(re.findall(r"uint64_t budget_(\w+)\(", header.read_text())) - {"default_limit"}
    memory = (ROOT / "docs/internals/architecture.md").read_text().partition("\n## Memory\n")[2].partition("\n## ")[0]
    assert set(re.findall(r"\| `(\w+)` \|$", memory, re.MULTILINE)) == named

    fraction = re.compile(r"mem_limit\([^()]*\) /")
    assert [path for path in (ROOT / "src").rglob("*.[ch]") if fraction.search(path.read_text())] == [header]


@pytest.mark.parametrize("page", ["architecture.md", "commit-protocol.md", "formats.md"])
def test_the_internals_name_only_files_that_exist(page):
    paths = re.findall(
        r"`((?:src|tests|tools|cli|python|include)/[\w./]*)`", (ROOT / "docs/internals" / page).read_text()
    )
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []
