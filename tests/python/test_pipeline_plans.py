"""What a planned hop reads and stores, when it computes whole, and what it says of itself."""

import logging
import shutil
from decimal import Decimal
from pathlib import Path
from threading import Event

import pyarrow as pa
import pytest
from pipeline_judge import assert_promise
from rowsets import values

import parka
from parka._pipeline import cost, explain
from parka._pipeline.groups import StoredGroups
from parka._pipeline.plan import lookup, step

SALES = "SELECT city, sum(amount) AS revenue FROM orders JOIN customers USING (customer_id) GROUP BY city"
ORDERS = pa.schema(
    {
        "id": pa.int64(),
        "customer_id": pa.int32(),
        "day": pa.string(),
        "amount": pa.decimal128(9, 2),
        "weight": pa.float64(),
        "tags": pa.list_(pa.string()),
    }
)
GROUPS = Path("t/.hoodie/.aux/parka-groups")


def order(number, customer, day, amount, weight=0.0, tags=("a", "NULL", None, "it's, [b]")):
    row = number, customer, day, Decimal(amount), weight, list(tags)
    return pa.Table.from_pylist([dict(zip(ORDERS.names, row, strict=True))], ORDERS)


@pytest.fixture(autouse=True)
def orders(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.DEBUG, "parka")
    customers = pa.table({"customer_id": [7, 8, 9], "city": ["oslo", "rome", "oslo"]})
    parka.write_hudi("customers", customers, record_key="customer_id", partition_by="city")
    rows = pa.concat_tables(
        [order(1, 7, "mon", 10), order(2, 8, "mon", 20), order(3, 7, "tue", 5), order(4, 7, "tue", 6)]
    )
    parka.write_hudi("orders", rows, record_key="id", partition_by="day", table_type="mor")
    return parka.HudiTable("orders")


def pipeline(sql=SALES, key="city", **more):
    sources = {name: {"table": name} for name in ("orders", "customers")}
    return parka.Pipeline([parka.Hop("h", table="t", sources=sources, sql=sql, record_key=key, **more)])


def stored(*columns):
    return values(parka.HudiTable("t").read_snapshot(), *columns)


def why_whole(caplog):
    return [message.partition("computed whole, as ")[2] for message in caplog.messages if "computed whole" in message]


def spoil(pattern):
    files = list(Path().glob(pattern))
    assert files
    for file in files:
        file.write_bytes(bytes(file.stat().st_size))


def test_a_change_to_a_group_reads_neither_the_group_nor_the_rest_of_the_other_side(orders):
    sales = pipeline(SALES.replace("AS revenue", "AS revenue, count(*) AS n, avg(amount) AS mean, max(amount) AS most"))
    sales.run(once=True)
    spoil("orders/mon/*.parquet")
    orders.upsert(order(3, 9, "tue", 2))
    commit = sales.run(once=True)["h"]
    assert stored("city", "revenue", "n", "mean", "most") == [("oslo", 18, 3, 6.0, 10), ("rome", 20, 1, 20.0, 20)]
    assert (commit.num_inserts, commit.num_updates, commit.num_deletes) == (0, 1, 0)
    assert parka.HudiTable("t").schema.names == ["city", "revenue", "n", "mean", "most"]
    assert parka.HudiTable("t").verify() == []


def test_a_run_in_which_nothing_changed_reads_no_data_file_and_commits_nothing():
    pipeline().run(once=True)
    spoil("**/*.parquet")
    before = sorted(Path().rglob("*"))
    assert pipeline().run(once=True) == {}
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize("trouble", ["kill", "deleted", "restore", "erasure"])
def test_groups_that_are_not_those_of_the_table_cost_one_whole_step(orders, caplog, monkeypatch, trouble):
    built = pipeline().run(once=True)["h"]
    orders.upsert(order(5, 8, "tue", 1))
    if trouble == "kill":
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(StoredGroups, "write", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
            pipeline().run(once=True)
    else:
        pipeline().run(once=True)

    if trouble == "deleted":
        shutil.rmtree(GROUPS)
    elif trouble == "restore":
        parka.HudiTable("t").restore(built)
    elif trouble == "erasure":
        parka.HudiTable("t").erase("city = 'lima'")
        assert not list(GROUPS.rglob("*.parquet"))

    for amount in (2, 3):
        orders.upsert(order(2, 8, "mon", amount))
        pipeline().run(once=True)
        assert stored("city", "revenue") == [("oslo", 21), ("rome", amount + 1)]
        assert len(why_whole(caplog)) == 1


def test_damaged_groups_give_no_wrong_row(orders, caplog):
    pipeline().run(once=True)
    spoil(f"{GROUPS}/**/*.parquet")
    orders.delete_keys([1])
    pipeline().run(once=True)
    assert stored("city", "revenue") == [("oslo", 11), ("rome", 20)]
    assert "delete .hoodie/.aux/parka-groups in its table's folder" in caplog.text


def test_a_running_hop_comes_to_search_a_join_s_input_in_memory(orders, caplog):
    sales, cities, stop = pipeline(commit_every="1ms"), ["lima", "kiev", "bern", "oslo", "pune"], Event()

    def move_a_customer(*_):
        if len(cities) == 1:
            spoil("orders/*/*.parquet")
        if cities:
            parka.write_hudi("customers", pa.table({"customer_id": [7], "city": [cities.pop(0)]}))
        else:
            stop.set()

    sales.run(stop=stop, on_commit=move_a_customer)
    assert stored("city", "revenue") == [("pune", 21), ("rome", 20)]
    assert why_whole(caplog) == []


def test_a_probe_of_too_many_values_to_list_loses_no_row(orders, caplog, monkeypatch):
    monkeypatch.setattr(step, "_FEW_ROWS", 0)
    monkeypatch.setattr(lookup, "_MOST_LISTED_ROWS", 2)
    hop = pipeline("SELECT id, city FROM orders JOIN customers USING (customer_id)", "id")
    hop.run(once=True)
    orders.upsert(pa.concat_tables(order(10 + n, customer, "wed", 1) for n, customer in enumerate([None, 7, 8, 9])))
    hop.run(once=True)
    assert_promise(hop.hops[0])
    assert why_whole(caplog) == []


@pytest.mark.parametrize(
    "keys",
    [
        ["to_timestamp(n + 0.25)"],
        ["make_timestamp(n * 1001)"],
        ["if(n = 7, 'infinity', '0044-03-15 (BC)')::DATE"],
        ["md5(n::TEXT)::UUID"],
        ["n::UINTEGER"],
        ["(n / 4)::DECIMAL(30, 3)", "n > 7"],
        ["chr(0) || n"],
        ["n / 3", "to_months(n)", "n::HUGEINT << 100", "n::TEXT::BLOB", "{'a': [n / 7, NULL]}", "make_time(n, 0, 0.5)"],
    ],
    ids=lambda keys: keys[0],
)
def test_groups_are_found_again_by_keys_of_any_type(orders, caplog, keys):
    rows = "SELECT customer_id AS n, amount FROM orders"
    hop = pipeline(f"SELECT min(n) AS id, sum(amount) AS total FROM ({rows}) GROUP BY {', '.join(keys)}", "id")
    hop.run(once=True)
    orders.upsert(order(3, 8, "tue", 2))
    hop.run(once=True)
    assert stored("id", "total") == [(7, 16), (8, 22)]
    assert why_whole(caplog) == []


def test_rows_that_tie_leave_as_they_entered(orders, caplog):
    latest = pipeline("FROM orders QUALIFY row_number() OVER (PARTITION BY customer_id ORDER BY day DESC) = 1", "id")
    orders.upsert(pa.concat_tables(order(n, 7, "tue", 1) for n in range(20, 12, -1)))
    latest.run(once=True)
    for number in range(8):
        [winner] = [each for each, customer in stored("id", "customer_id") if customer == 7]
        orders.delete_keys([winner])
        orders.upsert(order(30 - number, 7, "tue", 1))
        commit = latest.run(once=True)["h"]
        assert (commit.num_inserts, commit.num_updates, commit.num_deletes) == (1, 0, 1)
    assert why_whole(caplog) == []


def test_rows_that_never_met_in_the_sources_do_not_stop_the_hop(orders, caplog):
    test = "CASE WHEN day || city = 'monlima' THEN error('apart') ELSE true END"
    sql = f"SELECT id FROM orders o JOIN customers c ON o.customer_id = c.customer_id AND {test}"
    pipeline(sql, "id").run(once=True)
    orders.upsert(order(2, 8, "tue", 20))
    parka.write_hudi("customers", pa.table({"customer_id": [8], "city": ["lima"]}))
    pipeline(sql, "id").run(once=True)
    assert stored("id") == [1, 2, 3, 4]
    assert "apart" in why_whole(caplog)[0]


def test_each_step_takes_the_cheaper_way(orders, caplog, monkeypatch):
    monkeypatch.setattr(cost, "_NEGLIGIBLE", 30)
    sales = pipeline()
    orders.upsert(pa.concat_tables(order(n, 8, "wed", 1) for n in range(10, 110)))
    sales.run(once=True)
    assert sales.explain().endswith("Its next step has nothing to do yet.")

    for count, way in ((2, "is incremental"), (50, "is whole, as 50 rows of orders have changed")):
        orders.upsert(pa.concat_tables(order(n, 9, "wed", count) for n in range(10, 10 + count)))
        assert sales.explain().endswith(f"Its next step {way}.")
        sales.run(once=True)
        assert_promise(sales.hops[0])

    # One row of a small table, which only the step itself finds to reach most of the large one.
    every = pipeline("SELECT id, city FROM orders JOIN customers USING (customer_id)", "id")
    shutil.rmtree("t")
    every.run(once=True)
    parka.write_hudi("customers", pa.table({"customer_id": [9], "city": ["lima"]}))
    every.run(once=True)
    assert_promise(every.hops[0])
    assert why_whole(caplog) == ["50 rows of orders have changed", "the change reaches too many rows"]


def test_explain_and_status_name_the_index_that_would_help(cli, monkeypatch):
    sources = 'sources = { orders = { table = "orders" }, customers = { table = "customers" } }'
    Path("p.toml").write_text(f'[[hop]]\nname = "h"\ntable = "t"\n{sources}\nsql = "{SALES}"\nrecord_key = "city"')
    assert cli("pipeline", "explain", "p.toml", "h").stdout.splitlines() == [
        "h is kept incrementally.",
        "  Group by customers.city: adds and subtracts count(*), count(orders.amount), sum(orders.amount)",
        "    Inner join: orders.customer_id = customers.customer_id",
        "      Source orders: customer_id, amount",
        "      Source customers: customer_id, city",
        "It finds rows of customers by customer_id, through its record key.",
        "It finds rows of orders by customer_id, through statistics.",
        "Its next step computes the whole table for the first time.",
    ]
    assert not Path("t").exists()

    monkeypatch.setattr(explain, "_LEAST_INDEXED_ROWS", 1)
    assert "through statistics. An index on customer_id would help." in pipeline().explain()
    assert pipeline().status()[0].missing_indexes == ["orders.customer_id"]

    parka.HudiTable("orders").create_index("by_customer", "customer_id")
    assert "by customer_id, through the index secondary_index_by_customer." in pipeline().explain()
    assert pipeline().status()[0].missing_indexes == []


def test_the_other_side_is_found_through_a_secondary_index(orders, caplog):
    """The statistics of Wednesday's file cannot rule the customer out."""
    orders.upsert(pa.concat_tables([order(5, 7, "wed", 1), order(6, 9, "wed", 1)]))
    orders.create_index("by_customer", "customer_id")
    pipeline().run(once=True)
    spoil("orders/wed/*.parquet")
    parka.write_hudi("customers", pa.table({"customer_id": [8], "city": ["lima"]}))
    pipeline().run(once=True)
    assert stored("city", "revenue") == [("lima", 20), ("oslo", 23)]
    assert why_whole(caplog) == []


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT id, o.* EXCLUDE (id, tags) REPLACE (-weight AS weight) RENAME (day AS d) FROM orders o", None),
        ("SELECT id, day.upper() AS d, d || 'x' AS e, list_filter(tags, lambda id: id > day) AS f FROM orders", None),
        ("SELECT id, s.*, unnest(t) FROM (SELECT id, {'a': day} AS s, {'b': amount, 'c': 1} AS t FROM orders)", None),
        ("SELECT id || tag AS id, (SELECT id + 1) AS n FROM orders, unnest(tags) u(tag) WHERE tag > ''", None),
        ("SELECT coalesce(id, -customer_id) AS id, city FROM orders NATURAL FULL JOIN customers", None),
        ("SELECT DISTINCT ON (customer_id) id, day FROM orders ORDER BY customer_id, amount DESC", None),
        ("SELECT id, (SELECT city FROM customers c WHERE c.customer_id = o.customer_id) AS city FROM orders o", None),
        ("SELECT id FROM orders WHERE customer_id = (SELECT customer_id FROM customers WHERE city = 'rome')", None),
        ("SELECT id FROM orders WHERE (customer_id, 'oslo') IN (FROM customers) AND EXISTS (FROM customers)", None),
        (
            "SELECT id, sum(weight) OVER (PARTITION BY day) AS w, rank() OVER (PARTITION BY day ORDER BY id) AS r"
            " FROM orders",
            None,
        ),
        (
            "SELECT min(id) AS id, tags, list(day ORDER BY id) AS days, round(geomean(amount), 6) AS g"
            " FROM orders GROUP BY tags",
            None,
        ),
        (
            "SELECT day AS id, sum(amount) / sum(sum(amount)) OVER () AS share"
            " FROM orders GROUP BY day ORDER BY 2 DESC, 1 LIMIT 2",
            None,
        ),
        (
            "WITH s AS (SELECT day, sum(weight + id) AS w FROM orders GROUP BY day) SELECT day AS id"
            " FROM s WHERE w = (SELECT max(w) FROM s)",
            None,
        ),
        ("SELECT id FROM orders QUALIFY sum(weight) OVER (PARTITION BY day) > 1", "it chooses rows by a window's sum"),
        ("SELECT id, rank() OVER (ORDER BY amount) AS r FROM orders", "it has a window function without PARTITION BY"),
        ("SELECT day AS id, list(id) AS ids FROM (FROM orders ORDER BY id DESC) GROUP BY day", "it sorts before"),
        ("SELECT COLUMNS('^id|day') FROM orders", "it has COLUMNS"),
        ("SELECT id, city FROM orders o ASOF JOIN customers c ON o.customer_id >= c.customer_id", "it has an ASOF"),
    ],
)
def test_sql_that_the_random_queries_lack(orders, caplog, sql, reason):
    hop = pipeline(sql, "id")
    hop.run(once=True)
    orders.upsert(
        pa.concat_tables([order(1, 7, "mon", 10, -0.0), order(3, 8, "wed", 7, 1.5, ["z"]), order(6, 5, "tue", 1)])
    )
    orders.delete_keys([2])
    parka.write_hudi("customers", pa.table({"customer_id": [7], "city": ["lima"]}))
    hop.run(once=True)

    assert_promise(hop.hops[0])
    assert why_whole(caplog) == []
    found = hop.status()[0].reason
    assert (found and found[: len(reason or found)]) == reason
