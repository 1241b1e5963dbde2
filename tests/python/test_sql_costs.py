"""What keeps SQL's start short, and its work in proportion to a table's columns. The benchmark has the times."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import parka


def in_new_python(program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert not done.returncode, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def wide_rows(columns, ids, start=0):
    return pa.table({"id": ids, **{f"c{n}": [start + 1000 * key + n for key in ids] for n in range(columns)}})


def wide_table(path, columns):
    parka.write_hudi(path, wide_rows(columns, [1, 2, 3]), record_key="id")
    return parka.HudiTable(path)


def test_the_command_imports_only_what_its_statements_need(tmp_path):
    wide_table(tmp_path / "t", 2)
    program = """
import gc, json, sys
from parka.__main__ import main
gc.disable()
assert main(["sql", "--warehouse", sys.argv[1], "SELECT count(*) FROM t WHERE id > 1"]) == 0 and gc.isenabled()
for_query = list(sys.modules)
assert main(["sql", "--warehouse", sys.argv[1], "UPDATE t SET c1 = 5 WHERE id = 1"]) == 0
print(json.dumps([for_query, list(sys.modules)]))
"""
    for_query, for_update = map(set, in_new_python(program, tmp_path))
    assert "parka._sql.change" in for_update - for_query
    assert not for_update & {"pandas", "parka._pipeline", "parka.ray", "parka._sql.spark.functions.regexes"}


def test_a_search_finds_every_function_and_cast():
    program = """
import importlib, json, pkgutil
from parka._sql.spark import casts, functions, registry

def sizes():
    return [len(each) for each in (casts.RULES, casts.CALENDAR_RULES, registry.STANDARD_ENTRIES, registry.ENTRIES)]

seen = []
for modules in ["interval_texts"], functions.CASTS, ["standard"], functions.MODULES:
    functions.search(lambda: None, modules)
    seen.append(sizes())
for module in pkgutil.iter_modules(functions.__path__):
    importlib.import_module(f"{functions.__name__}.{module.name}")
print(json.dumps([[seen[1][0], seen[0][1], seen[2][2], seen[3][3]], sizes()]))
"""
    found, there = in_new_python(program)
    assert found == there
    assert all(there)


def test_threads_may_be_the_first_to_use_functions_at_once():
    program = """
import json, sys, parka
from concurrent.futures import ThreadPoolExecutor

def value(text):
    return parka.sql(f"SELECT {text}").to_arrow()[0][0].as_py()

with ThreadPoolExecutor(8) as pool:
    print(json.dumps(list(pool.map(value, sys.argv[1:]))))
"""
    cases = {"hash(1)": -559580957, "format_string('%03d', 7)": "007", "url_decode('a%20b')": "a b", "1 + 1": 2}
    assert in_new_python(program, *cases, *cases) == [*cases.values()] * 2


def test_a_callback_is_installed_while_another_query_is_half_read():
    def one(text):
        return parka.sql(f"SELECT {text}", threads=3).to_arrow()[0][0].as_py()

    batches = iter(parka.sql("SELECT id FROM range(1000000)", threads=3))
    rows = len(next(batches))
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(one, "format_string('%.1e', 1234.5D)").result(60) == "1.2e+03"
    assert rows + sum(map(len, batches)) == 1000000


def test_every_public_name_is_there_and_shows_as_the_packages():
    assert {*parka.__all__, "ray", "tasks"} <= set(dir(parka))
    assert {getattr(parka, name).__module__ for name in parka.__all__} == {"parka"}
    assert not hasattr(parka, "pipelines")


@pytest.mark.parametrize("columns", [61, 62, 200])
def test_a_wide_merge_gives_each_column_the_value_of_its_rows_clause(tmp_path, columns):
    table, last = wide_table(tmp_path / "t", columns), f"c{columns - 1}"
    source = wide_rows(columns, [1, 2, 3, 4], start=1_000_000)
    statement = f"""MERGE INTO t USING s ON t.id = s.id WHEN MATCHED AND s.id = 1 THEN DELETE
        WHEN MATCHED AND s.id = 2 THEN UPDATE SET {last} = NULL WHEN MATCHED THEN UPDATE SET *
        WHEN NOT MATCHED THEN INSERT *"""
    parka.sql(statement, t=table, s=source)

    wanted = [wide_rows(columns, [2]).to_pylist()[0] | {last: None}, *source.to_pylist()[2:]]
    assert table.read_snapshot().to_arrow().select(source.column_names).sort_by("id").to_pylist() == wanted


def each(template, columns):
    return ", ".join(template.format(f"c{n}") for n in range(columns))


def merger(table, source, **more):
    return table.merge(source, "t.id = s.id", source_alias="s", target_alias="t", **more)


STATEMENTS = {
    "update": lambda t, s, n: t.update({"c1": "5"}, predicate="id = 1"),
    "merge": lambda t, s, n: merger(t, s, merge_schema=True).when_matched_update_all(except_cols="c1").execute(),
    "DELETE": lambda t, s, n: parka.sql("DELETE FROM t WHERE id = 1", t=t),
    "SELECT": lambda t, s, n: parka.sql(f"SELECT {each('{0} AS x{0}', n)} FROM t", t=t).to_arrow(),
    "INSERT": lambda t, s, n: parka.sql(
        f"INSERT INTO t (id, {each('{}', n)}) SELECT id, {each('{}', n)} FROM s", t=t, s=s
    ),
    "MERGE": lambda t, s, n: parka.sql(
        f"MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET {each('{0} = s.{0}', n)}", t=t, s=s
    ),
}


@pytest.mark.parametrize("name", STATEMENTS)
def test_pythons_calls_grow_in_proportion_to_the_columns(tmp_path, name):
    def count_calls(columns):
        table, source, calls = wide_table(tmp_path / str(columns), columns), wide_rows(columns, [1]), 0

        def count(*_):
            nonlocal calls
            calls += 1

        sys.setprofile(count)
        try:
            STATEMENTS[name](table, source, columns)
        finally:
            sys.setprofile(None)
        return calls

    _, few, more, most = map(count_calls, (2, 10, 70, 130))  # The first is for the imports.
    assert most - more < 1.1 * (more - few)
