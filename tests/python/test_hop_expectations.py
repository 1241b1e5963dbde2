"""A hop's table, its quarantine and its counts follow its expectations, whichever way a row changes."""

import os
import random
import shutil
from pathlib import Path

import pytest
from hop_runs import change_at_random, hop, kill_after_a_commit, new_orders, orders, read, run
from pipeline_judge import answer
from prometheus_client.parser import text_string_to_metric_families
from rowsets import assert_same_rows

import parka
from support import soak_count

EXPECT = [
    {"name": "positive", "check": "amount >= 0", "on_failure": "quarantine"},
    {"name": "has_key", "check": "id IS NOT NULL -- So it is no key.", "on_failure": "quarantine"},
    {"name": "not_five", "check": "amount != 5", "on_failure": "drop"},
    {"name": "even", "check": "amount % 2 = 0", "on_failure": "warn"},
]
QUERIES = [
    "FROM source",
    "SELECT city AS id, sum(amount)::BIGINT AS amount FROM source GROUP BY city",
    "SELECT id, amount - min(amount) OVER () - 2 AS amount FROM source",
    # Bad rows that repeat a good row's key, or have none.
    "SELECT CASE WHEN amount = -3 THEN NULL WHEN amount < 0 OR amount = 5 THEN id // 2 ELSE id END AS id, amount "
    "FROM source",
]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_expected(checked):
    rows = answer(checked.sql, parka.HudiTable("orders").read_snapshot().to_arrow())
    assert_same_rows(
        parka.HudiTable("checked").read_snapshot(),
        answer("FROM source WHERE amount >= 0 AND id NOTNULL AND amount != 5", rows),
    )

    failed = ", ".join(f"CASE WHEN ({each['check']}\n) IS NOT TRUE THEN '{each['name']}' END" for each in EXPECT)
    reasons = answer(
        f"SELECT *, [name FOR name IN [{failed}] IF name NOTNULL] AS failed_expectations FROM source", rows
    )
    quarantined = parka.HudiTable("checked_quarantine").read_snapshot() if os.path.exists("checked_quarantine") else []
    assert_same_rows(quarantined, answer("FROM source WHERE (amount >= 0 AND id NOTNULL) IS NOT TRUE", reasons))

    names = [name for row in reasons["failed_expectations"].to_pylist() for name in row]
    assert parka.Pipeline([checked]).status()[0].failing == {each["name"]: names.count(each["name"]) for each in EXPECT}


@pytest.mark.parametrize("seed", range(soak_count(4, 80)))
def test_rows_turn_bad_and_good_again(seed):
    rng, source = random.Random(seed), new_orders()
    checked = hop("checked", QUERIES[seed % len(QUERIES)], expect=EXPECT)
    for _ in range(soak_count(6, 15)):
        change_at_random(source, rng)
        run(checked)
        assert_expected(checked)
    assert run(checked) == {}


def test_kills_leave_each_row_in_one_of_the_two_tables(cli):
    rng, source = random.Random(1), new_orders()
    expect = ", ".join("{" + ", ".join(f'{key} = "{value}"' for key, value in each.items()) + "}" for each in EXPECT)
    Path("p.toml").write_text(
        '[[hop]]\nname = "first"\nsource = { table = "orders" }\ntable = "first"\nrecord_key = "id"\n'
        '[[hop]]\nname = "checked"\nsource = { table = "first" }\nsql = "FROM source"\ntable = "checked"\n'
        f'record_key = "id"\nexpect = [{expect}]\n'
    )
    pipeline = parka.Pipeline.load("p.toml")
    for _ in range(soak_count(1, 60)):
        change_at_random(source, rng)
        kill_after_a_commit(cli, "p.toml", rng)
        change_at_random(source, rng)
        pipeline.run(once=True)
        assert_expected(pipeline.hops[1])


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_quarantine_that_missed_a_commit_is_set_right(is_deleted):
    source, checked = new_orders((1, "oslo", -2), (2, "oslo", 2)), hop("checked", "FROM source", expect=EXPECT)
    run(checked)
    shutil.copytree("checked_quarantine", "before")
    source.upsert(orders((1, "oslo", 2), (2, "oslo", -2)))
    run(checked)

    shutil.rmtree("checked_quarantine")
    if not is_deleted:
        os.rename("before", "checked_quarantine")
    run(checked)
    assert_expected(checked)
    assert run(checked) == {}


def test_failures_are_counted_in_the_commit_the_log_and_the_metrics(caplog):
    source, checked = new_orders((1, "oslo", -1), (2, "oslo", 1)), hop("checked", expect=EXPECT)
    with parka.Monitor() as monitor, caplog.at_level("INFO", "parka"):
        run(checked, metrics=monitor)
        source.upsert(orders((1, "oslo", 2), (3, "oslo", 3)))
        commit = run(checked, metrics=monitor)["checked"]
        families = text_string_to_metric_families(monitor.metrics())

    assert (commit.failed["even"], commit.failing["even"], commit.failing["positive"]) == (1, 2, 0)
    assert "hop checked: 2 rows failed the expectation even" in caplog.text and "1 failed positive" in caplog.text
    samples = {
        (each.name, each.labels.get("expectation")): each.value for family in families for each in family.samples
    }
    assert samples["parka_expectation_failures_total", "even"] == 3
    assert samples["parka_expectation_failing_rows", "even"] == 2
    assert samples["parka_expectation_failures_total", "positive"] == 1


def test_stop_names_the_row_and_commits_nothing_until_it_is_corrected():
    source, checked = new_orders((1, "oslo", 1)), hop("checked", expect=[{"name": "positive", "check": "amount > 0"}])
    run(checked)
    source.upsert(orders((2, "oslo", 2), (3, "oslo", None)))
    with pytest.raises(parka.BadInputError, match="the row with id = 3 fails its expectation positive: amount > 0"):
        run(checked)
    assert read("checked", "id") == [(1,)]

    source.upsert(orders((3, "oslo", 3)))
    run(checked)
    assert read("checked", "id") == [(1,), (2,), (3,)]
    with pytest.raises(parka.BadInputError, match="--rebuild"):
        run(hop("checked", expect=[{"name": "positive", "check": "amount > 1"}]))


def test_the_quarantine_is_as_private_as_the_table_and_no_other_table_is_taken_for_it():
    new_orders((1, "oslo", -2))
    os.mkdir("checked", 0o700)
    run(hop("checked", expect=EXPECT))
    assert os.stat("checked_quarantine").st_mode & 0o077 == 0
    with pytest.raises(parka.BadInputError, match="its quarantine orders has rows that this hop did not put there"):
        run(hop("other", expect=EXPECT, quarantine="orders"))
    with pytest.raises(parka.BadInputError, match="its quarantine checked_quarantine has rows"):
        run(hop("other", expect=EXPECT, quarantine="checked_quarantine"))
    assert read("orders") == [(1, "oslo", -2)] and not os.path.exists("other")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"check": "price > 0"}, "the check of its expectation e failed: .*price"),
        ({"check": "amount"}, "is not true or false"),
        ({"check": "amount >"}, "is no condition"),
        ({"check": "true) OR (true"}, "is no condition"),
        ({"check": "sum(amount) > 0"}, "aggregate"),
        ({"check": "id IN (SELECT 1)"}, "has a subquery"),
        ({"check": "random() < 2"}, "volatile"),
        ({"check": "true", "on_failure": "skip"}, "on_failure"),
        ({"check": "true", "action": "drop"}, "unknown key 'action'"),
        ({}, "needs a name and a check"),
    ],
)
def test_a_bad_expectation_is_refused_by_name(keys, message):
    new_orders((1, "oslo", 1))
    with pytest.raises(parka.BadInputError, match=message):
        run(hop("checked", expect=[{"name": "e", **keys}]))
    assert not os.path.exists("checked")


def test_a_variable_in_a_check_stays_a_value(monkeypatch):
    new_orders((1, "x' OR 'a' = 'a", 1), (2, "oslo", 1))
    monkeypatch.setenv("CITY", "x' OR 'a' = 'a")
    Path("p.toml").write_text(
        '[[hop]]\nname = "checked"\nsource = { table = "orders" }\ntable = "checked"\n'
        """expect = [{ name = "city", check = "city = '${CITY}'", on_failure = "drop" }]\n"""
    )
    parka.Pipeline.load("p.toml").run(once=True)
    assert read("checked", "id") == [(1,)]
