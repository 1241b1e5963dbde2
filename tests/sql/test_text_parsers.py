"""Any pattern, path, format or document that a user writes gives a value or one of parka's errors."""

import json
import random
from contextlib import suppress

import duckdb
import pyarrow as pa
import pytest

import parka
from parka._sql.spark.functions import json_documents
from parka._sql.spark.functions.format_string import parsed_format
from parka._sql.spark.functions.json_paths import found_at, steps_of
from parka._sql.spark.regex import matching
from parka._sql.spark.regex.translation import translated
from parka._sql.spark.registry import Call

REGEX_PIECES = [
    *"aaabb.^$|()[]{}*+?-&\\ #é😀\n",
    *(r"\d", r"\W", r"\b", r"\1", r"\k<n>", r"\Q", r"\E", r"\x{110000}", r"\uD800", r"\p{Lu}", r"\p{", r"\0", r"\R"),
    *("(a)", "(?:", "(?<n>", "(?=", "(?<!", "(?>", "(?i)", "(?m)", "(?x)", "[^a]", "[a-", "&&", "{2}", "{1,2000}"),
]
JSON_PIECES = [
    *"{}[],:\"'\\ ",
    *('{"a":', '{"a":1}', '"b":', "[1,", '"x"', '"\\ud800"', '"😀"', "null", "true", "-0", "1e999", "2.50", "NaN"),
]


def random_texts(pieces, count, longest=6):
    rng = random.Random(1)
    return ["".join(rng.choices(pieces, k=rng.randint(0, longest))) for _ in range(count)]


def test_a_regular_expression_is_translated_or_refused():
    subject, cursor, compared = "ab aab b", duckdb.connect(), 0
    for pattern in [*random_texts(REGEX_PIECES, 700), "(" * 500, "[" * 5000, "a{999999999}{9}"]:
        with suppress(parka.ParkaError):
            regex = translated(pattern)
            first = next((found[0] for found in matching.find_all(regex, subject)), "")
            if regex.re2 is not None:
                assert cursor.execute("SELECT regexp_extract(?, ?)", [subject, regex.re2]).fetchone() == (first,)
                compared += 1
    assert compared > 100


def test_a_replacement_is_applied_or_refused():
    regex, applied = translated("(?<n>a)(b)?"), 0
    for replacement in random_texts([*"$$\\{}0129n", "${n}"], 500):
        with suppress(parka.ParkaError):
            assert matching.replace_all(regex, "<a>", replacement)[0] == "<"
            applied += 1
    assert applied > 50


def test_a_format_is_read_or_refused():
    read = 0
    for text in random_texts([*"%%%sdfxen-0,(<.$1٣", "9" * 30], 2000):
        with suppress(parka.ParkaError):
            pieces = parsed_format(Call("printf", None), text, 2)
            assert all(isinstance(piece, str) or piece.argument in (0, 1) for piece in pieces)
            read += 1
    assert read > 200


def test_a_json_path_is_followed_or_finds_nothing():
    document = json_documents.parsed('{"a":[[1,2],{"a":[3]},null]}', json_documents.FOR_PATHS)
    paths = random_texts([*".[]'*a0 ", ".a", ".a", "[*]", "[1]", "9" * 30], 3000, longest=4)
    finds = [found_at(document, steps) for path in paths if (steps := steps_of(f"${path}")) is not None]
    assert len({json.dumps(json.loads(found)) for found in finds if found}) > 3


@pytest.mark.parametrize("path", ["$", "$.a", "$[0]", "$[*].a"])
def test_duckdb_and_python_take_the_same_part_of_any_text(path):
    """A path from a column is always followed in Python."""
    documents = [*random_texts(JSON_PIECES, 3000, longest=4), '[{"a":1},{"a":"😀"}]', "[" * 5000, "9" * 900]
    table = pa.table({"document": documents, "path": [path] * len(documents)})
    query = f"SELECT get_json_object(document, '{path}') AS fast, get_json_object(document, path) AS slow FROM t"
    result = parka.sql(query, tables={"t": table}).to_arrow()
    assert result["fast"].to_pylist() == result["slow"].to_pylist()
    assert result["fast"].null_count < len(documents)


def test_from_json_reads_or_refuses_any_text():
    read = 0
    for document in random_texts(JSON_PIECES, 12):
        with suppress(parka.BadInputError):
            query = "SELECT from_json(?, 'a ARRAY<STRING>') IS NULL AS missing"
            assert parka.sql(query, parameters=[document]).to_arrow()["missing"][0].as_py() == (not document.strip())
            read += 1
    assert read > 6
