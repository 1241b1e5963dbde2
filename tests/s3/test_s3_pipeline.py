"""The pipeline of docs/pipelines.md, with its tables on S3."""

from pathlib import Path

import manual
from rowsets import values

import parka

HEADER = "order_id,ts,customer,status,amount,exchange_rate\n"


def test_a_pipeline_carries_changes_through_three_tables(lake, weather, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("orders.toml").write_text(manual.examples("docs/pipelines.md", "toml")[0].replace('"lake/', f'"{lake.uri}/'))
    Path("landing").mkdir()
    days = [
        ("1,100,ann,paid,10,2.0\n2,100,bob,paid,30,1.5\n", [("ann", 1, 20.0), ("bob", 1, 45.0)]),
        ("2,200,bob,cancelled,30,1.5\n3,200,ann,paid,4,0.5\n1,50,ann,paid,99,2.0\n", [("ann", 2, 22.0)]),
    ]
    for day, (lines, totals) in enumerate(days):
        Path(f"landing/{day}.csv").write_text(HEADER + lines)
        parka.Pipeline.load("orders.toml").run(once=True)
        assert values(parka.HudiTable(f"{lake.uri}/gold").read_snapshot(), "customer", "orders", "revenue") == totals
    assert parka.sql(f"SELECT count(*) AS n FROM '{lake.uri}/bronze'").to_arrow().to_pylist() == [{"n": 3}]
    assert not list(tmp_path.glob("s3*"))
