"""The private interfaces of DuckDB and Polars that parka uses still work, and their versions are bounded.

Losing one gives no wrong row, only a slow query, so no other test would notice.
"""

from datetime import UTC, date, datetime
from decimal import Decimal
from importlib.metadata import version
from importlib.util import find_spec

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from oldest_versions import oldest, requirements
from packaging.requirements import Requirement
from test_pushdown import narrowed  # noqa: F401

import parka
from parka._duckdb.source import TESTED_RELEASE
from parka._pipeline.duck import Duck
from parka._pipeline.plan.planner import _analyzed
from parka._pipeline.source import Span, TableSource
from parka._pipeline.volatile import objects_in
from parka._rows import View
from support import ROOT

DAY, NOON = date(2024, 5, 1), datetime(2024, 5, 1, 12, tzinfo=UTC)
ROW = {"id": 1, "n": 2, "x": 0.5, "name": "ab", "price": Decimal("1.50"), "day": DAY, "at": NOON, "s": {"m": 3}}
ALLOWED = {each.name: each.specifier for each in map(Requirement, requirements())}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("dependencies")
    parka.write_hudi(path, pa.Table.from_pylist([ROW]), record_key="id")
    return parka.HudiTable(path)


def test_the_tests_run_on_versions_that_are_allowed():
    in_use = {name: allowed for name, allowed in ALLOWED.items() if name != "ray" or find_spec("ray")}
    assert [name for name, allowed in in_use.items() if version(name) not in allowed] == []
    assert all(Requirement(oldest(each)).specifier for each in requirements())


@pytest.mark.parametrize("name", ["duckdb", "polars", "ray"])
def test_the_next_minor_release_is_not_allowed_until_it_is_tested(name):
    pinned = (ROOT / "tools/constraints.txt").read_text().split()
    major, minor, _ = next(line for line in pinned if line.startswith(f"{name}==")).partition("==")[2].split(".")
    assert f"{major}.{int(minor) + 1}" not in ALLOWED[name]
    assert name != "duckdb" or f"{major}.{minor}." == TESTED_RELEASE


@pytest.mark.parametrize(
    ("condition", "pushed"),
    [
        ("n = 2", "`n` = 2"),
        ("n BETWEEN 1 AND 5", "`n` <= 5"),
        ("n IN (2, 7, 9)", "`n` IN (2, 7, 9)"),
        ("n = 2 OR n > 7", "`n` > 7"),
        ("name IS NOT NULL", " NULL"),
        ("name != 'x'", "`name` != 'x'"),
        ("price < 2.25", "`price` < 2.25"),
        ("day = DATE '2024-05-01'", "`day` = '2024-05-01'"),
        ("t.at > TIMESTAMP '2024-01-01 00:00:00'", "`at` > '202"),
        ("s.m = 3", "`s`.`m` = 3"),
    ],
)
def test_duckdb_pushes_each_kind_of_filter(table, narrowed, condition, pushed):  # noqa: F811
    query = f"SELECT id FROM t WHERE {condition}"
    with duckdb.connect() as connection:
        table.register(connection, "t")
        for run in (connection.sql(query).to_arrow_table, parka.sql(query, t=table).to_arrow):
            narrowed.clear()
            assert run().to_pylist() == [{"id": 1}]
            columns, filter_text = narrowed[-1]
            assert len(columns) <= 2
            assert pushed in filter_text


def test_duckdb_orders_joins_by_the_row_estimate(table, monkeypatch):
    monkeypatch.setattr(parka.Scan, "_estimate_rows", lambda _: 777)
    assert "777" in str(parka.sql("EXPLAIN SELECT id FROM t", t=table).to_arrow()["plan"].to_pylist())


@pytest.mark.parametrize(
    ("predicate", "pushed"),
    [
        (pl.col("n") == 2, "`n` = 2"),
        (pl.col("x") > 0.25, "`x` > 0.25"),
        (pl.col("n").is_between(1, 5, "left"), "`n` < 5"),
        (pl.col("n").is_in([2, 7, 9]), "`n` IN (2, 7, 9)"),
        (pl.col("name").is_in(["ab", "c"]), "`name` IN ('ab', 'c')"),
        ((pl.col("n") == 2) | (pl.col("name") == "x"), "`name` = 'x'"),
        (~pl.col("name").str.starts_with("x"), "NOT `name` LIKE 'x%'"),
        (pl.col("name").is_not_null(), "`name` IS NOT NULL"),
        (pl.col("price") < Decimal("2.25"), "`price` < 2.25"),
        (pl.col("day") == DAY, "`day` = '2024-05-01'"),
        (pl.col("at") >= NOON, "`at` >= '2024-05-01T12:00:00+00:00'"),
        (pl.col("s").struct.field("m") == 3, "`s`.`m` = 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_polars_pushes_each_kind_of_filter(table, narrowed, predicate, pushed):  # noqa: F811
    assert parka.scan_polars(table).filter(predicate).select("id").collect().rows() == [(1,)]
    columns, filter_text = narrowed[-1]
    assert len(columns) <= 3
    assert pushed in filter_text


@pytest.fixture
def duck():
    with Duck(0, 1, lambda: None) as opened:
        yield opened


def test_a_hop_reads_only_the_columns_that_it_uses(duck):
    rows, asked = pa.Table.from_pylist([ROW]), []
    view = View(rows.schema, lambda names: asked.append(names) or rows.to_batches())
    assert duck.answer("SELECT n FROM source", source=view).to_pylist() == [{"n": 2}]
    assert asked == [["n"]]


@pytest.mark.parametrize(
    ("sql", "strategy"),
    [
        ("SELECT id, abs(n) FROM source WHERE n > 0", "row-wise"),
        ("WITH q AS (FROM source) SELECT n, count(*) FROM q GROUP BY n", "grouped"),
    ],
)
def test_a_parse_tree_of_another_form_has_the_query_recomputed_whole(table, duck, monkeypatch, sql, strategy):
    source = TableSource(parka.Hop("h", {"table": table.describe()["uri"]}, "t"), "source", None)
    spans, describe, names = {"source": Span(source, None, source.reach(None))}, duck.syntax, set()

    def renaming(name):
        def described(text):
            tree = describe(text)
            for node in list(objects_in(tree)):
                names.update(node)
                if name in node:
                    node[f"new_{name}"] = node.pop(name)
            return tree

        monkeypatch.setattr(duck, "syntax", described)
        return getattr(_analyzed(duck, sql, spans)[1], "strategy", "whole")

    assert renaming(None) == strategy
    assert {renaming(name) for name in sorted(names - {"statements"})} == {strategy, "whole"}
