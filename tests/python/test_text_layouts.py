"""Encodings, titles, the line breaks of JSON, and empty files."""

import gzip
import json
import random
import re
from pathlib import Path
from subprocess import PIPE

import pyarrow as pa
import pytest
from ingesting import rows
from processes import started

import parka
from support import soak_count


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, name="input", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return parka.read_files(name, file_options=options).to_arrow().to_pylist()


@pytest.mark.parametrize(
    ("codec", "encoding", "text"),
    [
        ("cp1250", "windows-1250", "Łódź"),
        ("cp1252", "windows-1252", "Größe"),
        ("cp1254", "windows-1254", "Şişli"),
        ("mac_roman", "macintosh", "Müller"),
        ("gbk", "gbk", "Li 李"),
        ("utf-16-le", "utf-16le", "Zoë"),
    ],
)
def test_an_encoding_is_never_guessed(codec, encoding, text):
    for content in (f"id,v\n1,{text}\n", f'{{"id": 1, "v": "{text}"}}\n'):
        with pytest.raises(parka.BadInputError, match="set the file option encoding"):
            read(content.encode(codec))
        assert read(content.encode(codec), encoding=encoding) == [{"id": 1, "v": text}]


TABLE = "id,region,count,total\n9,north,2,3\n"


@pytest.mark.parametrize(
    "title",
    ["Sales\n", "Sales by region\nAs of 2025-01-02\n\n", "Sales,,,\nAs of,2025-01-02,,\n,,,\n", "# a, b\n# c, d\n"],
)
def test_a_title_is_skipped_with_a_notice(title):
    first = re.escape(title.splitlines()[0])
    with pytest.warns(parka.InputWarning, match=f"header is in line {title.count(chr(10)) + 1}; .*'{first}'"):
        assert read(title + TABLE) == [{"id": 9, "region": "north", "count": 2, "total": 3}]


def test_a_bad_row_does_not_make_the_title_a_header():
    with pytest.warns(parka.InputWarning), pytest.raises(parka.BadInputError, match="line 6: there are 3 cells"):
        read("Report\n\nid;n\n1;1\n2;2\n3;3;3\n")


@pytest.mark.parametrize(
    "above",
    [
        "id,city\n1,oslo\n2,lima\n\n",
        "id,city\n1,oslo\n",
        "id,city,,\n1,,,\n,,,\n",
        "id;city name\n1;new york\n\n",
        "Cities\n\n1,oslo\n2,lima\n\n",
        "id\n1\n\n",
        "name\nAnn Lee\nBob Ray\n\n",
    ],
)
def test_lines_that_could_be_a_table_are_no_title(above):
    lines = above.count("\n")
    with pytest.raises(parka.BadInputError, match=f"could be a table .* skip-lines to {lines}$"):
        read(above + TABLE)
    assert len(read(above + TABLE, skip_lines=lines)) == 1


@pytest.mark.parametrize(
    "above", ["address\nMain Street 1\n", "Address\n", "Home address\nMain Street 1\n", "address\nMain Street 1\n\n"]
)
def test_a_column_whose_values_have_commas_is_no_title(above):
    content = above + "Oslo, Norway\nLima, 12\nRome, 13\n"
    with pytest.raises(parka.BadInputError, match="could be a table .*skip-lines"):
        read(content)
    assert [list(row.values()) for row in read(content, delimiter="tab")] == [
        [line] for line in content.splitlines()[1:] if line
    ]


@pytest.mark.parametrize("seed", range(soak_count(24, 400)))
def test_json_loads_however_its_lines_break(seed):
    chance = random.Random(seed)
    items = [{"k": number, "s": 'a{"\\\n]'} for number in range(chance.choice([1, 4000]))]
    records = [{"id": number, "items": items} for number in range(chance.choice([1, 3]))]
    document = records if len(records) > 1 or chance.random() < 0.3 else records[0]
    share, gap = chance.choice([0, 0.0001, 0.05, 1]), chance.choice(["\n", "\r\n", "\r", " \n\t"])
    tokens = re.findall(r'"(?:\\.|[^"])*"|\d+|\S', json.dumps(document))
    text = "".join(token + gap * (chance.random() < share) for token in tokens)
    margin = gap * chance.choice([0, 1, 70_000])
    assert json.loads(margin + text + margin) == document
    assert read(margin + text + margin, chance.choice(["input", "input.json"])) == records


def test_json_whose_first_line_is_longer_than_all_that_is_sampled():
    record = {"text": "x" * 5_000_000, "id": 1}
    assert read(json.dumps(record, separators=(",\n", ":"))) == [record]
    assert read('{"id": 1}\n{"id":\n2}\n') == [{"id": 1}, {"id": 2}]
    with pytest.raises(parka.BadInputError, match="expected a record"):
        read("[1, 2]\n")


EMPTY = [b"", b"\n \r\n", b"\xef\xbb\xbf", b"\xff\xfe", "\n".encode("utf-16"), gzip.compress(b""), b"\n" * 70_000]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet", "-"])
def test_an_empty_file_never_empties_a_table(cli, name):
    parka.write_hudi("t", pa.table({"id": [1]}), record_key="id")
    Path("good.csv").write_text("id\n2\n")
    for content in EMPTY:
        if name == "-":
            with started(cli, "overwrite", "t", "-", "--format", "jsonl", stdin=PIPE, stderr=PIPE) as process:
                assert b"standard input is empty" in process.communicate(content)[1]
            continue
        Path(name).write_bytes(content)
        for paths in (name, [name, "good.csv"]):
            with pytest.raises(parka.BadInputError, match=f"{name} is empty"):
                parka.HudiTable("t").overwrite(paths)
    assert rows("t", "id") == [1]


def test_an_empty_file_among_others_is_skipped_with_a_notice():
    Path("a.csv").write_text("\n")
    Path("b.csv").write_text("id\n2\n")
    with pytest.warns(parka.InputWarning, match="a.csv was skipped, because it is empty"):
        assert parka.read_files(["a.csv", "b.csv"]).to_arrow().to_pylist() == [{"id": 2}]


WORDS = """0 -0 7 -7 007 -01 +1 - 1. .5 -.5 1.5 -0.0 1.50 1e3 1.5E-2 1.2.3 1-2 12345678 123456789 2147483647 2147483648
    -2147483649 123456789012345 1234567890123456 12345678901234567890 0.1234567890123456 0.12345678901234567 1x null
    true NaN "" "a" "7" "1.5" "é" "\\"" "\\u00e9" "2024-01-02" "2024-01-02T03:04:05" "2024-02-30" "NaN" "a,}" [1] {}"""


@pytest.mark.parametrize("kind", ["", "int32", "int64", "double", "decimal(9,2)", "date", "timestamp", "string"])
def test_the_spaces_in_a_json_record_change_neither_value_nor_error(kind):
    """With two spaces no member is plain, so the tokenizer alone reads it."""

    def outcome(word, space):
        line = f'{{"id":{space}1,{space}"longer_than_a_word":{space}{word},{space}"z":{space}{word}}}\n'
        types = {"column-types": f"longer_than_a_word:{kind}"} if kind else {}
        try:
            return repr(read(line * 2, "input.jsonl", **types))
        except parka.BadInputError as error:
            return str(error).partition(" at '")[0]

    outcomes = {word: outcome(word, "  ") for word in WORDS.split()}
    assert outcomes["null"].startswith("[{'id': 1")
    for space in "", " ":
        assert {word: outcome(word, space) for word in outcomes} == outcomes
