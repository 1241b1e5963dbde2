"""A materialized view equals its query, as the same session would answer that."""

import os
import shutil
from pathlib import Path

import pytest
from hop_runs import new_orders, orders, read
from rowsets import assert_same_rows

import parka
from parka._sql import materialized
from parka._sql.session import Session

KEYED = "CREATE MATERIALIZED VIEW v TBLPROPERTIES (primaryKey = 'id') AS"


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return new_orders((1, "oslo", 10), (2, "oslo", 5), (3, None, 7), name="lake/orders")


def sql(script, **more):
    """Each call is a session of its own."""
    return parka.sql(script, warehouse="lake", **more)


def assert_fresh(query, before=""):
    found, wanted = sql("SELECT * FROM v").to_arrow(), sql(before + query).to_arrow()
    assert found.schema.types == wanted.schema.types
    assert_same_rows(found, wanted)


@pytest.mark.parametrize(
    "query",
    [
        'SELECT coalesce(city, "none") AS id, sum(amount) AS total, count(*) AS n FROM orders GROUP BY 1',
        "SELECT `id`, amount / 4 AS part, avg(CAST(amount AS DECIMAL(5, 1))) OVER (PARTITION BY city) AS m FROM orders",
        "WITH big AS (SELECT * FROM orders WHERE amount > 5) "
        "SELECT a.id, max(b.id) AS peer FROM big a JOIN orders b ON a.city = b.city GROUP BY a.id",
        "SELECT id, CAST(concat('2024-3-', amount) AS TIMESTAMP) AS at, format_number(amount * 10.5, 1) t FROM orders",
    ],
)
def test_it_follows_its_source(source, query):
    sql(f"{KEYED} {query}")
    assert_fresh(query)
    source.upsert(orders((2, "rome", 6), (4, "oslo", 1)))
    source.delete_keys([3])
    sql("REFRESH MATERIALIZED VIEW v")
    assert_fresh(query)


def test_a_refresh_is_a_hop_s_step(source):
    sql(f"{KEYED} SELECT id, amount FROM orders")
    view = parka.HudiTable("lake/v")
    sql("REFRESH MATERIALIZED VIEW v")
    source.upsert(orders((1, "rome", 10), (2, "oslo", 6)))
    sql("REFRESH MATERIALIZED VIEW v; REFRESH MATERIALIZED VIEW v FULL")
    assert [(each.num_inserts, each.num_updates) for each in view.timeline()] == [(3, 0), (0, 1), (0, 0)]
    assert list(source.describe()["holds"]) == ["pipeline:../v"]


def test_a_join_and_its_groups_are_kept_incrementally(source):
    new_orders((1, "oslo", 2), name="lake/rates")
    query = "SELECT city AS id, sum(o.amount * r.amount) AS total, count(*) n FROM orders o JOIN rates r USING (city)"
    sql(f"{KEYED} {query} GROUP BY city")
    session = Session({}, "lake")._binding()
    view = materialized._hop(*materialized._stored(parka.HudiTable("lake/v"), "v"), session)
    assert parka.Pipeline([view]).status()[0].strategy == "incremental"


def test_a_view_without_a_key_has_null_groups_and_names_its_columns(source):
    sql("CREATE MATERIALIZED VIEW v (city, total) AS SELECT city, sum(amount) FROM orders GROUP BY city")
    source.upsert(orders((2, None, 1)))
    sql("REFRESH MATERIALIZED VIEW v")
    assert read("lake/v", "city", "total") == [("oslo", 10), (None, 8)]


def test_it_keeps_its_time_zone(source):
    zone = "SET TIME ZONE 'Asia/Tokyo';"
    query = (
        "SELECT id, hour(timestamp_seconds(amount)) AS h, CAST(timestamp_seconds(amount) AS STRING) AS t FROM orders"
    )
    sql(f"{zone} {KEYED} {query}")
    source.upsert(orders((4, "oslo", 7200)))
    sql("SET TIME ZONE 'UTC'; REFRESH MATERIALIZED VIEW v")
    assert_fresh(query, zone)
    assert (11,) in read("lake/v", "h")


def test_it_follows_new_columns_a_restore_a_file_and_a_move(source):
    Path("lake/rates.csv").write_text("City Name,rate\noslo,2\n")
    query = "SELECT o.*, rate FROM orders o JOIN csv.`lake/rates.csv` r ON o.city = r.`City Name`"
    sql(f"{KEYED} {query}")
    first = source.latest_commit()
    sql("ALTER TABLE orders ADD COLUMNS (note STRING); UPDATE orders SET note = 'a'; REFRESH MATERIALIZED VIEW v")
    assert_fresh(query)
    source.restore(first)
    sql("REFRESH MATERIALIZED VIEW v")
    assert_fresh(query)

    shutil.move("lake", "moved")
    Path("moved/rates.csv").write_text("City Name,rate\noslo,3\n")
    parka.sql("REFRESH MATERIALIZED VIEW `moved/v`")
    assert read("moved/v", "rate") == [(3,), (3,)]


def test_views_of_views_are_read_at_a_matching_point(source):
    sql("CREATE MATERIALIZED VIEW total AS SELECT sum(amount) AS a FROM orders")
    sql("CREATE MATERIALIZED VIEW v AS SELECT a, (SELECT sum(amount) FROM orders) AS b FROM total")
    source.upsert(orders((4, "oslo", 100)))
    sql("REFRESH MATERIALIZED VIEW v")
    assert read("lake/v") == [(22, 22)]
    sql("REFRESH MATERIALIZED VIEW total; REFRESH MATERIALIZED VIEW v")
    assert read("lake/v") == [(122, 122)]


def test_replace_and_drop(source):
    other = new_orders((9, "lima", 1), name="lake/other")
    sql(f"{KEYED} SELECT id FROM orders")
    with pytest.raises(parka.TableExistsError):
        sql(f"{KEYED} SELECT id FROM other")
    sql("CREATE MATERIALIZED VIEW IF NOT EXISTS v AS SELECT id FROM other")
    assert read("lake/v") == [(1,), (2,), (3,)]

    sql("CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT id, city FROM other")
    assert read("lake/v") == [(9, "lima")] and not source.describe()["holds"]
    sql("DROP MATERIALIZED VIEW v; DROP MATERIALIZED VIEW IF EXISTS v")
    assert not os.path.exists("lake/v") and not other.describe()["holds"]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("CREATE MATERIALIZED VIEW w AS SELECT id, current_date() AS d FROM orders", "volatile"),
        ("CREATE MATERIALIZED VIEW w AS SELECT sum(amount) FROM orders", "view w: its column .* needs a name"),
        ("CREATE MATERIALIZED VIEW w AS SELECT * FROM orders TIMESTAMP AS OF '2020-01-01'", "present snapshot"),
        ("CREATE MATERIALIZED VIEW w AS SELECT _hoodie_commit_time AS t FROM orders", "_hoodie_commit_time"),
        ("CREATE MATERIALIZED VIEW w AS SELECT * FROM hudi_query('orders', 'snapshot')", "hudi_query"),
        ("CREATE TEMP VIEW t AS SELECT 1 AS a; CREATE MATERIALIZED VIEW w AS SELECT * FROM t", "ends with the session"),
        ("CREATE MATERIALIZED VIEW w AS SELECT * FROM orders WHERE id = :id", "parameter"),
        ("CREATE MATERIALIZED VIEW w TBLPROPERTIES (primaryKey = 'city') AS SELECT * FROM orders", "is null"),
        ("CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT * FROM v", "circle"),
        ("CREATE OR REPLACE MATERIALIZED VIEW orders AS SELECT * FROM v", "orders is a table"),
        ("REFRESH MATERIALIZED VIEW orders", "orders is a table"),
        ("DROP MATERIALIZED VIEW orders", "orders is a table"),
        ("DROP TABLE v", "use DROP MATERIALIZED VIEW"),
        ("CREATE OR REPLACE TABLE v USING hudi AS SELECT 1 AS id", "v is a materialized view"),
        ("INSERT INTO v VALUES (7)", "only REFRESH changes its rows"),
        ("DELETE FROM v", "only REFRESH changes its rows"),
        ("TRUNCATE TABLE v", "only REFRESH changes its rows"),
    ],
)
def test_what_is_refused_changes_nothing(source, statement, message):
    sql(f"{KEYED} SELECT id FROM orders")
    with pytest.raises(parka.ParkaError, match=message):
        sql(statement)
    assert sorted(os.listdir("lake")) == ["orders", "v"] and len(read("lake/v")) == len(read("lake/orders")) == 3
    assert list(source.describe()["holds"]) == ["pipeline:../v"]


def test_a_refresh_undoes_another_s_change_of_its_table():
    sql(f"{KEYED} SELECT id, amount FROM orders")
    parka.HudiTable("lake/v").delete_keys([1])
    parka.HudiTable("lake/v").drop_column("amount")
    sql("REFRESH MATERIALIZED VIEW v")
    assert_fresh("SELECT id, amount FROM orders")


def test_it_cannot_read_a_view_that_reads_it():
    sql(f"{KEYED} SELECT id FROM orders; CREATE MATERIALIZED VIEW w AS SELECT id + 1 AS id FROM v")
    with pytest.raises(parka.BadInputError, match="makes a circle"):
        sql("CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT id FROM w")
    sql("REFRESH MATERIALIZED VIEW v")
    assert_fresh("SELECT id FROM orders")
