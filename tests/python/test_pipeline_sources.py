"""Hops with several sources: their checkpoints, holds and order, and what they refuse."""

import json
from dataclasses import replace

import pyarrow as pa
import pytest
from pipeline_judge import assert_promise
from rowsets import values

import parka

SALES = "SELECT city, sum(amount) AS revenue FROM orders JOIN customers USING (customer_id) GROUP BY city"
FILE = f"""
[[hop]]
name = "sales"
sources = {{ orders = {{ table = "orders" }}, customers = {{ table = "clean" }} }}
sql = "{SALES}"
table = "sales"
record_key = "city"

[[hop]]
name = "clean"
source = {{ table = "customers" }}
table = "clean"
record_key = "customer_id"
"""


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.toml").write_text(FILE)
    parka.write_hudi("orders", pa.table({"id": [1, 2], "customer_id": [7, 8], "amount": [10, 20]}), record_key="id")
    parka.write_hudi("customers", pa.table({"customer_id": [7, 8], "city": ["oslo", "rome"]}), record_key="customer_id")


def revenue():
    return values(parka.HudiTable("sales").read_snapshot(), "city", "revenue")


def test_each_source_has_its_checkpoint_and_its_hold(cli):
    pipeline = parka.Pipeline.load("p.toml")
    assert list(pipeline.run(once=True)) == ["clean", "sales"]
    assert pipeline.run(once=True) == {}

    parka.write_hudi("customers", pa.table({"customer_id": [8], "city": ["oslo"]}))
    pipeline.run(once=True)
    assert revenue() == [("oslo", 30)]

    parka.HudiTable("orders").delete_keys([1])
    assert [hop.lag for hop in pipeline.status()] == [0, 1]
    assert list(pipeline.run(once=True)) == ["sales"]
    assert revenue() == [("oslo", 20)]
    assert_promise(pipeline.hops[1])

    status = json.loads(cli("pipeline", "status", "p.toml", "--json").stdout)[1]
    for name, table in (("orders", parka.HudiTable("orders")), ("customers", parka.HudiTable("clean"))):
        assert status["checkpoints"][name] == parka.HudiTable("sales").checkpoint(f"sales:{name}")
        assert table.describe()["holds"] == {"pipeline:../sales": table.latest_commit().completion_time}

    pipeline.release("sales")
    assert [parka.HudiTable(name).describe()["holds"] for name in ("orders", "clean")] == [{}, {}]


def test_another_source_needs_a_rebuild():
    clean, sales = parka.Pipeline.load("p.toml").hops
    parka.Pipeline([clean, sales]).run(once=True)

    added = replace(sales, sources={**sales.sources, "spare": {"table": "customers"}})
    with pytest.raises(parka.BadInputError, match="its source spare is not one of those .* --rebuild"):
        parka.Pipeline([added]).run(once=True)
    swapped = replace(sales, sources={**sales.sources, "customers": {"table": "customers"}})
    with pytest.raises(parka.HistoryCleanedError, match="not the table that it read before.* --rebuild"):
        parka.Pipeline([swapped]).run(once=True)

    parka.Pipeline([swapped]).run(once=True, rebuild=True)
    assert_promise(swapped)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"source": {"table": "orders"}}, "a source or sources, not both"),
        ({"sources": {}}, "its sources need names"),
        ({"sources": {"table": "orders"}}, "its source table must be a table"),
        ({"sources": {"a": {"kafka": "localhost:1"}}}, "its source a must be a table"),
        ({"sources": {"a": {"table": "orders", "format": "csv"}}}, "its source a has the unknown key 'format'"),
        ({"sources": {"a": {"table": "orders"}, "A": {"table": "clean"}}}, "two of its sources are named a"),
        ({"sources": {"a": {"table": "orders"}, "b": {"table": "t"}}}, "a circle: h"),
        ({"sql": None}, "needs sql"),
        ({"sql": "FROM source"}, "names the table source, but the hop reads the tables `a`, `b`"),
    ],
)
def test_wrong_sources_are_refused(keys, message):
    sources = {"a": {"table": "orders"}, "b": {"table": "customers"}}
    with pytest.raises(parka.BadInputError, match=message):
        parka.Pipeline([{"name": "h", "table": "t", "sources": sources, "sql": "FROM a"} | keys]).run(once=True)
