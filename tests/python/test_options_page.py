"""docs/options.md lists the options that the code takes and no others, with their values and defaults."""

import re
import subprocess

import pyarrow as pa
import pytest

import parka
from support import ROOT

PAGE = (ROOT / "docs/options.md").read_text()
UNITS = {"": 1, "KB": 1 << 10, "MB": 1 << 20, "s": 1000}


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def listed(section, first_column="Option"):
    """The rows of a section's tables, as dicts by the header."""
    text = re.search(rf"^## {section}\n(.*?)(?=^## |\Z)", PAGE, re.MULTILINE | re.DOTALL)[1]
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        header, _, *rows = (
            [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in table.splitlines()
        )
        if header[0] == first_column:
            yield from (dict(zip(header, row, strict=True)) for row in rows)


def by_name(section):
    pairs = [(quoted(row["Option"])[0], row) for row in listed(section)]
    assert len(dict(pairs)) == len(pairs), "an option is listed twice"
    return dict(pairs)


def as_number(cell):
    """A default such as `120MB`, `5s` or `true`, as the code holds it."""
    text = cell.strip("`").replace("true", "1").replace("false", "0")
    found = re.fullmatch(r"(\d+)(\w*)", text)
    return int(found[1]) * UNITS[found[2]] if found else None


def source_with(name):
    """The one C file that has this option's name, wherever it lies, with its macros expanded."""
    (file,) = (file for file in (ROOT / "src").rglob("*.c") if f'"{name}"' in file.read_text())
    command = ["cc", "-E", "-P", "-D_GNU_SOURCE", f"-I{ROOT}/src", f"-I{ROOT}/include", file]
    return re.sub(r'"\s+"', "", subprocess.run(command, check=True, capture_output=True, text=True).stdout)


def array_with(name, source):
    (array,) = (text for text in re.findall(r"\] = \{(.*?)\};", source, re.DOTALL) if f'"{name}"' in text)
    return array


@pytest.fixture(scope="module")
def table_source():
    return source_with("hoodie.index.bucket.engine")


def test_table_options_their_other_names_and_their_values(table_source):
    page, names, other_names = by_name("Table options"), set(), {}
    for spec in re.findall(r"\{(.*?)\}", array_with("hoodie.index.bucket.engine", table_source), re.DOTALL):
        name, *others = re.findall(r'"((?:hoodie|parka)\.[^"]+)"', spec)
        names.add(name)
        other_names |= {f"`{other}`": f"`{name}`" for other in others}

        choices = re.search(r'CHOICE,\s*"(.*?)"', spec)
        if choices and name in page:
            shown = quoted(page[name]["Default"] + page[name]["Meaning"])
            assert set(choices[1].split()) - {"true", "false"} <= set(shown), name

    assert page.keys() == names
    assert {row["Other name"]: row["Option"] for row in listed("Table options", "Other name")} == other_names


def test_the_defaults_that_a_new_table_stores(tmp_path):
    schema = pa.schema({"id": pa.int64(), "city": pa.string()})
    stored = parka.HudiTable.create(tmp_path / "t", schema, "id", partition_by="city").describe()["properties"]
    # parka stores these two for Spark to follow, and goes by other values itself.
    del stored["hoodie.parquet.small.file.limit"], stored["hoodie.write.concurrency.mode"]

    page = {name: row["Default"] for name, row in by_name("Table options").items() if row["Default"].startswith("`")}
    compared = page.keys() & stored.keys()
    assert len(compared) >= 8
    assert {name: page[name] for name in compared} == {name: f"`{stored[name]}`" for name in compared}


def test_the_defaults_that_stand_beside_an_option_in_the_code(table_source):
    """As in `number_or(setting(..., "name"), 120 << 20)`, or in the table of clean policies."""
    code = {}
    for name, number, shift in re.findall(r'"(hoodie\.[\w.]+)"\)?,\s*"?(\d+)"?(?: << (\d+))?[)}]', table_source):
        code[name] = int(number) << int(shift or 0)

    page = {name: as_number(row["Default"]) for name, row in by_name("Table options").items()}
    # In the code, 0 also stands for "not given", which the page says in words.
    properties = ("hoodie.metadata.enable", "hoodie.metadata.record.level.index.enable")  # Read from the table there.
    compared = [name for name in code if name not in properties and (code[name] or page[name] is not None)]
    assert len(compared) >= 10
    assert {name: page[name] for name in compared} == {name: code[name] for name in compared}


def test_query_options():
    names = re.findall(r'"([\w.]+)"', array_with("as.of.instant", source_with("as.of.instant")))
    assert by_name("Query options").keys() == set(names)


def test_file_options():
    with pytest.raises(parka.BadInputError, match="there are ") as refusal:
        parka.read_files(__file__, file_options={"?": ""})
    assert by_name("File options").keys() == set(re.split(", | and ", str(refusal.value).partition("there are ")[2]))


def test_storage_options_their_variables_and_their_defaults():
    array = array_with("s3_allow_unsafe_rename", source_with("s3_allow_unsafe_rename"))
    page = {frozenset(quoted(row["Option"])): row for row in listed("Storage options")}
    code = {
        frozenset(re.findall(r'"(\w+)"', names)): (re.findall(r'"(\w+)"', variables), kind, int(default))
        for names, variables, kind, default in re.findall(
            r"\{\{(.*?)\},\s*\{(.*?)\},\s*(\w+),\s*(\d+)\}", array, re.DOTALL
        )
    }
    assert page.keys() == code.keys()

    for names, (variables, kind, default) in code.items():
        assert quoted(page[names]["Variable"]) == variables
        # That one's default depends on the endpoint.
        if kind != "TEXT" and "virtual_hosted_style_request" not in names:
            assert as_number(page[names]["Default"]) == default, names
