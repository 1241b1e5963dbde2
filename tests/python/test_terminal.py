"""What a table holds can drive neither a terminal nor, if asked, a spreadsheet."""

import csv
import io
import json
import re

import pyarrow as pa
import pytest
from processes import on_terminal

import parka

UNSAFE = "\x1b]0;t\x07\r\x08\x7f\x9b\u202e\u2066"
SPELT = r"\x1b]0;t\x07\r\x08\u007f\u009b\u202e\u2066"
IN_JSON = r"\u007f\u009b\u202e\u2066"
PARTITION, PARTITION_SPELT = "p\x9b\u202e", r"p\u009b\u202e"


def drawn(cli, *arguments, status=0):
    """All that a terminal got, which is UTF-8 with no control character but those of the progress bar and line ends."""
    ended, text = on_terminal(cli, *map(str, arguments), columns=400)
    assert ended == status, text
    text = re.sub(r"\r\n|\r[a-z]+ +\[[^\r\n]*?\x1b\[K|\r\x1b\[K", " ", text)
    assert text.isprintable(), text
    return text


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("terminal") / "t"
    rows = pa.table({"id": [1], "v": [UNSAFE], "p": [PARTITION], "tags": [[UNSAFE]]})
    parka.write_hudi(folder, rows, record_key="id", partition_by="p", options={"hoodie.table.name": "n"})
    table = parka.HudiTable(folder)
    table.upsert(rows, checkpoint={UNSAFE: table.read_incremental().checkpoint})
    table.hold(UNSAFE, table.latest_commit())
    return folder


@pytest.mark.parametrize(
    ("command", "wanted"),
    [
        ("read", SPELT),
        ("read --format csv", SPELT),
        ("read --format jsonl", IN_JSON),
        ("changes --cdc", IN_JSON),
        ("lookup 1", SPELT),
        ("describe", SPELT),
        ("describe --json", IN_JSON),
        ("files", PARTITION_SPELT),
        ("files --json", PARTITION_SPELT),
    ],
)
def test_values_and_names_are_escaped(cli, folder, command, wanted):
    name, *flags = command.split()
    assert wanted in drawn(cli, name, folder, *flags)


def test_json_on_a_terminal_keeps_its_meaning_and_a_pipe_gets_the_text_as_it_is(cli, folder, tmp_path):
    assert json.loads(drawn(cli, "read", folder, "--format", "jsonl"))["v"] == UNSAFE
    cli("read", folder, "--output", tmp_path / "rows.csv")
    assert UNSAFE.encode() in (tmp_path / "rows.csv").read_bytes()
    assert "\x1b]0;t\x07" in cli("read", folder, "--format", "csv").stdout


def test_errors_and_findings_are_escaped(cli, folder, tmp_path):
    assert SPELT in drawn(cli, "read", folder, "--columns", UNSAFE, status=1)
    assert SPELT in drawn(cli, "read", folder, "--format", UNSAFE, status=2)
    assert r"\xff" in drawn(cli, "read", tmp_path / "\udcff", status=1)
    parka.write_hudi(tmp_path, pa.table({"p": [PARTITION]}), "append", partition_by="p")
    next(tmp_path.glob("*/*.parquet")).unlink()
    for command in ("verify", "read"):
        assert PARTITION_SPELT in drawn(cli, command, tmp_path, status=1)
    with pytest.raises(parka.CorruptTableError, match=re.escape(PARTITION_SPELT)):
        parka.HudiTable(tmp_path).read_snapshot().to_arrow()


def test_sql_escapes_values_column_names_and_errors(cli, folder):
    script = f"""SELECT v AS `{UNSAFE}` FROM t; SELECT `{UNSAFE}` FROM t"""
    assert drawn(cli, "sql", "--table", f"t={folder}", script, status=1).count(SPELT) >= 3


def test_a_pipeline_escapes_the_value_that_stopped_it(cli, folder, tmp_path):
    hop = {"name": "h", "table": "out", "record_key": "id", "sql": "SELECT id, CAST(v AS INT) AS n FROM source"}
    lines = [f"{name} = {json.dumps(value)}" for name, value in hop.items()]
    (tmp_path / "p.toml").write_text("\n".join(["[[hop]]", f'source = {{ table = "{folder}" }}', *lines]))
    assert IN_JSON in drawn(cli, "pipeline", "run", tmp_path / "p.toml", "--once", status=1)
    assert IN_JSON in drawn(cli, "pipeline", "status", tmp_path / "p.toml", status=1)


FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", '=HYPERLINK("a","b")']


def cells(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.mark.parametrize("command", ["read", "changes", "lookup", "sql"])
def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(cli, tmp_path, command):
    texts = [*FORMULAS, "a=b", ""]
    keys = range(-len(texts), 0)
    parka.write_hudi(tmp_path / "t", pa.table({"id": keys, "v": texts, "x": [-0.5] * len(texts)}), record_key="id")
    flags = ["--escape-formulas", "--output", tmp_path / "out.csv"]
    if command == "sql":
        cli("sql", *flags, "--table", f"t={tmp_path / 't'}", "SELECT * FROM t")
    else:
        cli(command, *flags, "--", tmp_path / "t", *(keys if command == "lookup" else ()))
    header, *rows = cells((tmp_path / "out.csv").read_bytes().decode())
    wanted = [[str(key), "'" * (text in FORMULAS) + text, "-0.5"] for key, text in zip(keys, texts, strict=True)]
    assert (header, sorted(rows)) == (["id", "v", "x"], sorted(wanted))


def test_formulas_in_headers_are_escaped_too_and_only_when_asked(cli, tmp_path):
    rows, path = pa.table({"=a": ["=b"]}), tmp_path / "out.csv"
    parka.export(rows, path, escape_formulas=True)
    assert cells(path.read_text()) == [["'=a"], ["'=b"]]
    parka.export(rows, path)
    assert cells(path.read_text()) == [["=a"], ["=b"]]
    assert "only for CSV" in cli("read", tmp_path, "--escape-formulas", status=2).stderr
    with pytest.raises(parka.BadInputError, match="only CSV"):
        parka.export(rows, tmp_path / "out.jsonl", escape_formulas=True)
