"""The real dbt runs a project on parka's tables. Only `./dev soak dbt` runs this."""

import subprocess
from pathlib import Path

import pyarrow as pa
from hop_runs import counts, new_orders, orders, read
from loaders import offline, run_page  # noqa: F401

import parka

HOP = "{{ config(materialized='parka_hop', unique_key='city'%s) }}\n"
MODELS = {
    "paid": "{{ config(materialized='ephemeral') }} select * from {{ source('raw', 'orders') }} where amount > 0",
    # The usual style, in which a common table has its source's name.
    "countries": HOP % ", meta={'parka': {'history': true}}"
    + """with cities as (select * from {{ source('other', 'cities') }} where cities.country > '')
         select city, country, count(*) as orders from {{ ref('paid') }} join cities using (city) group by all --""",
    "shares": HOP % ""
    + """select city, revenue / (select sum(amount) from {{ source('raw', 'orders') }}) as share
         from {{ ref('sales') }}""",
    "report": """{{ config(materialized='external', location='report.csv') }}
        select sum(revenue) as revenue, (select count(*) from {{ source('raw', 'orders') }}) as orders
        from {{ ref('sales') }}""",
}
MORE = """
sources:
  - name: other
    tables: [{ name: cities, config: { meta: { plugin: parka, path: elsewhere } } }]
models:
  - name: sales
    columns: [{ name: city, data_tests: [unique, not_null] }]
"""


def dbt(*arguments, status=0):
    done = subprocess.run(["dbt", *arguments, "--threads", "2"], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def test_a_project_reads_tables_and_keeps_models_as_hops():
    run_page("docs/dbt.md")
    source, sales = parka.HudiTable("lake/raw.db/orders"), parka.HudiTable("lake/sales")
    parka.write_hudi("elsewhere", pa.table({"city": ["oslo", "rome"], "country": ["no", "it"]}), record_key="city")
    Path("models/more.yml").write_text(MORE)
    for name, sql in MODELS.items():
        Path(f"models/{name}.sql").write_text(sql)

    source.upsert(orders((3, "rome", 40)))
    assert "PASS=6" in dbt("build")
    assert counts(sales.latest_commit()) == (1, 0, 0)
    assert read("lake/shares") == [("oslo", 0.5), ("rome", 0.5)]
    assert read("lake/countries", "city", "country", "orders") == [("oslo", "no", 2), ("rome", "it", 1)]
    assert Path("report.csv").read_text().split() == ["revenue,orders", "80,3"]

    # A later call finds the models that it does not run, and rebuilds one that was edited.
    source.delete_keys([1])
    Path("models/shares.sql").write_text(MODELS["shares"] + " where city = 'oslo'")
    dbt("run", "--exclude", "sales")
    assert Path("report.csv").read_text().split() == ["revenue,orders", "80,2"]
    assert read("lake/shares") == [("oslo", 0.5)] and counts(parka.HudiTable("lake/shares").latest_commit()) == (
        0,
        0,
        1,
    )
    assert ("oslo", 2, False) in read("lake/countries", "city", "orders", "is_current")

    new_orders((1, "mine", 1), name="lake/taken")
    Path("models/taken.sql").write_text(HOP % "" + "select * from {{ ref('sales') }}")
    Path("models/mixed.sql").write_text(HOP % "" + "select * from {{ ref('report') }}")
    printed = dbt("run", status=1)
    assert "main.report is neither" in printed and "has rows that the hop did not write" in printed
    assert read("lake/sales") == [("oslo", 10), ("rome", 40)] and read("lake/taken") == [(1, "mine", 1)]
