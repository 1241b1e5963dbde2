"""The README and docs/: their examples run, their links lead somewhere, and their references are whole."""

import re
import shutil
import subprocess
from functools import partial

import airflow_stand_in
import manual
import pytest

import parka
from support import ROOT

KAFKA = "localhost:9092"
POSTGRES = "postgresql://app@localhost/shop"
METASTORE = "thrift://localhost:9083"


def case(page):
    needs_java = manual.mentions(page, KAFKA) or manual.mentions(page, METASTORE)
    return pytest.param(page, marks=[pytest.mark.slow] if needs_java else [])


def runs_here(page):
    """The tests of Ray, Spark, dbt and dlt run the pages that need those."""
    return manual.blocks(page) and not (manual.uses_ray(page) or manual.uses_spark(page) or manual.uses_a_loader(page))


@pytest.mark.parametrize("page", [case(page) for page in manual.PAGES if runs_here(page)])
def test_the_examples_run(cli, tmp_path, monkeypatch, request, page):
    monkeypatch.chdir(tmp_path)
    stand_ins, send = [], None
    if manual.mentions(page, KAFKA):
        broker = request.getfixturevalue("broker")
        topic = broker.create_topic(name="shop.public.orders" if manual.examples(page, "jsonl") else "orders")
        request.addfinalizer(lambda: broker.delete_topic(topic))
        stand_ins, send = [(KAFKA, broker.address)], partial(broker.produce, topic)
        if not manual.examples(page, "jsonl"):
            send([{"order_id": 1, "ts": 100, "amount": 2.5}])
    if manual.mentions(page, POSTGRES):
        shop = request.getfixturevalue("shop")
        stand_ins.append((POSTGRES, shop.uri))
        if not manual.mentions(page, "CREATE TABLE orders"):
            shop("CREATE TABLE orders (id int PRIMARY KEY)", "INSERT INTO orders VALUES (1)")
    if manual.mentions(page, "from airflow"):
        airflow_stand_in.install(monkeypatch)
    if manual.mentions(page, METASTORE):
        stand_ins.append((METASTORE, request.getfixturevalue("metastore").uri))
        monkeypatch.setenv("PARKA_CATALOG_TIMEOUT", "120")
    if manual.mentions(page, "s3://"):
        lake = request.getfixturevalue("lake")
        stand_ins += [("s3://lake/", f"{lake.uri}/"), ("localhost:9000", f"127.0.0.1:{lake.port}")]
    manual.run(page, cli, stand_ins, send)


@pytest.mark.slow
def test_systemd_accepts_the_units(cli, tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze")
    units = [text for page in manual.PAGES for text in manual.examples(page, "ini")]
    files = [tmp_path / manual.file_name(text) for text in units]
    for file, text in zip(files, units, strict=True):
        file.write_text(manual.replaced(text, manual.machine_stand_ins(cli)))

    done = subprocess.run(["systemd-analyze", "verify", *files], capture_output=True, text=True, check=False)
    # An unknown setting is only a warning, which names its file. The machine's own units may draw others.
    assert files and done.returncode == 0 and str(tmp_path) not in done.stderr, done.stderr


@pytest.mark.parametrize(
    "example",
    [
        "```sh\nfalse | true\n```",
        "```sh\necho 1 row\n```\n```text\n2 …\n```",
        "```sh\necho 1; echo 2\n```\n```output\n1\n```",
        "```sh\necho Committed 20250214100000123: 1 late\n```\n```output\nCommitted 20250214100000999: 0 late\n```",
        "```ini\n[Service]\nExecStart=/usr/local/bin/parka maintain /srv/missing\n```",
        "```python\nassert False\n```",
        "```\nparka read trips\n```",
    ],
)
def test_a_wrong_example_fails(cli, tmp_path, example):
    (tmp_path / "page.md").write_text(example + "\n")
    with pytest.raises(AssertionError):
        manual.run(str(tmp_path / "page.md"), cli)


def anchors(path):
    titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", manual.PAGES)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"
    assert page == "README.md" or f"({page})" in (ROOT / "README.md").read_text()


def missing(names, *pages):
    words = set(re.findall(r"[\w-]+", "".join((ROOT / page).read_text() for page in pages)))
    return set(names) - words


def test_the_references_name_everything(cli):
    functions = re.findall(r"^PARKA_API .*?(\w+)\(", (ROOT / "include/parka.h").read_text(), re.MULTILINE)
    assert functions and not missing(functions, "docs/c.md")
    methods = [name for name in dir(parka.HudiTable) if not name.startswith("_")]
    assert not missing([*parka.__all__, *methods], "docs/python.md")
    commands = re.findall(r"^[\w-]+", cli("__complete", "").stdout, re.MULTILINE)
    assert not missing(commands, "docs/cli.md")
    flags = re.findall(r"^--[\w-]+", "".join(cli("__complete", name, "--").stdout for name in commands), re.MULTILINE)
    assert missing(flags, *manual.PAGES) <= {"--option"}  # The pages write it as -o.
