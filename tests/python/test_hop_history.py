"""A hop with history keeps a version for every commit of its source, exactly once."""

import random
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pytest
from hop_runs import change_at_random, counts, hop, kill_after_a_commit, new_orders, orders, read, run
from pipeline_judge import answer
from rowsets import assert_same_rows

import parka
from support import soak_count

CITIES = "SELECT id, city FROM source"
TOTALS = "SELECT coalesce(city, '') AS city, sum(amount)::BIGINT AS total FROM source GROUP BY 1"
RANKS = "SELECT id, rank() OVER (ORDER BY amount) AS place FROM source"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def time_of(commit):
    return datetime.strptime(commit.completion_time, "%Y%m%d%H%M%S%f").replace(tzinfo=UTC)


def assert_history(name, key, answers):
    """`answers` has each commit with the rows that the hop's SQL gives after it."""
    versions, current = [], {}
    for commit, table in answers:
        rows = {row[key]: row for row in table.to_pylist()}
        for gone in [each for each, (row, _) in current.items() if rows.get(each) != row]:
            current.pop(gone)[1].update(valid_to=time_of(commit), is_current=False)
        for new in rows.keys() - current.keys():
            versions.append(rows[new] | {"valid_from": time_of(commit), "valid_to": None, "is_current": True})
            current[new] = rows[new], versions[-1]
    assert_same_rows(parka.HudiTable(name).read_snapshot(), versions)


@pytest.mark.parametrize("seed", range(soak_count(3, 60)))
def test_every_commit_gives_its_versions(seed):
    rng, (sql, key) = random.Random(seed), [(CITIES, "id"), (TOTALS, "city"), (RANKS, "id")][seed % 3]
    kind = rng.choice(["cow", "mor"])
    source = new_orders(table_type=kind, options={"hoodie.compact.inline.max.delta.commits": 3})
    kept = hop("kept", sql, key, history=True, table_type=kind, partition_by="is_current" if seed % 2 else None)
    answers = []
    for number in range(soak_count(8, 20)):
        commit = change_at_random(source, rng)
        answers.append((commit, answer(sql, source.read_snapshot().to_arrow())))
        if number and rng.random() < 0.3:
            run(kept)
    run(kept)
    assert_history("kept", key, answers)
    assert run(kept) == {}


def test_kills_repeat_no_version_and_skip_none(cli):
    rng, source, answers = random.Random(1), new_orders(), []
    Path("p.toml").write_text(
        f'[[hop]]\nname = "kept"\nsource = {{ table = "orders" }}\nsql = "{CITIES}"\ntable = "kept"\n'
        'record_key = "id"\nhistory = true\n'
    )
    for _ in range(soak_count(1, 60)):
        for _ in range(6):
            answers.append((change_at_random(source, rng), answer(CITIES, source.read_snapshot().to_arrow())))
        kill_after_a_commit(cli, "p.toml", rng)
    parka.Pipeline.load("p.toml").run(once=True)
    assert_history("kept", "id", answers)


def test_several_sources_are_taken_in_the_order_of_their_commits():
    left, right = new_orders((1, "oslo", 1)), new_orders((1, "lima", 10), name="other")
    sql = "SELECT id, orders.amount + other.amount AS total FROM orders JOIN other USING (id)"
    for table, amount in (left, 2), (right, 20), (left, 3):
        table.upsert(orders((1, "oslo", amount)))
    run(hop("kept", sql, reads=["orders", "other"], history=True))
    assert [total for _, total in sorted(read("kept", "valid_from", "total"))] == [11, 12, 22, 23]


def test_a_new_hop_starts_at_what_is_not_cleaned_or_with_rebuild_at_the_present():
    source = new_orders(options={"hoodie.clean.commits.retained": 2})
    for amount in range(8):
        source.upsert(orders((1, "oslo", amount)))
    source.clean()
    run(hop("kept", history=True))
    amounts = [amount for (amount,) in read("kept", "amount")]
    assert 0 < amounts[0] < 7 and amounts == list(range(amounts[0], 8))
    run(hop("late", history=True), rebuild=True)
    assert read("late", "amount") == [(7,)]


def test_a_rebuild_and_new_columns_keep_the_history():
    source = new_orders((1, "oslo", 1), (2, None, 2))
    source.upsert(orders((1, "rome", 1)))
    run(hop("kept", "SELECT id, city, NULL::VARCHAR AS extra FROM source", history=True))

    wider = hop("kept", "SELECT id, CASE id WHEN 1 THEN 7 END AS extra, NULL::INT AS more FROM source", history=True)
    run(wider, rebuild=True)
    assert read("kept", "id", "city", "extra", "more", "is_current") == [
        (1, "oslo", None, None, False),
        (1, "rome", None, None, False),
        (1, None, 7, None, True),
        (2, None, None, None, True),
    ]
    assert counts(run(wider, rebuild=True)["kept"]) == (0, 0, 0)


def test_a_row_that_is_kept_out_has_no_current_version():
    source = new_orders((1, "oslo", 1))
    for amount in -1, 1:
        source.upsert(orders((1, "oslo", amount)))
    run(hop("kept", history=True, expect=[{"name": "positive", "check": "amount > 0", "on_failure": "drop"}]))
    (_, ended, _), (again, _, is_current) = sorted(read("kept", "valid_from", "valid_to", "is_current"))
    assert ended < again and is_current


@pytest.mark.parametrize(
    "sql", ["SELECT amount AS id, city FROM source", "SELECT amount AS id, city FROM source LIMIT 9"]
)
@pytest.mark.parametrize("city", ["oslo", "rome"])
def test_a_repeated_key_stops_it(sql, city):
    source = new_orders((1, "oslo", 1))
    run(hop("kept", sql, history=True))
    source.upsert(orders((2, city, 1)))
    with pytest.raises(parka.BadInputError, match="same key|is repeated"):
        run(hop("kept", sql, history=True))
    assert read("kept", "city", "is_current") == [("oslo", True)]


@pytest.mark.parametrize(
    "more",
    [
        {"sql": "SELECT id, 10 // amount::UTINYINT AS v FROM source"},
        {"sql": "SELECT id, 10 // amount AS v FROM source, range(CASE WHEN amount < 0 THEN 2 ELSE 1 END)"},
        {"sql": "SELECT id, 10 // amount AS v FROM source", "expect": [{"name": "positive", "check": "v > 0"}]},
    ],
)
def test_commits_without_an_answer_are_passed_over_once_they_are_corrected(more, caplog):
    kept, source = hop("kept", history=True, **more), new_orders((1, "oslo", -5))
    first = source.upsert(orders((1, "oslo", 1)))
    for amount in (-1, -2):
        source.upsert(orders((1, "oslo", amount)))
        with pytest.raises(parka.BadInputError):
            run(kept)

    later = [source.upsert(orders((1, "oslo", amount))) for amount in (2, 5)]
    run(kept)
    answers = [pa.table({"id": [1], "v": [value]}) for value in (10, 5, 2)]
    assert_history("kept", "id", zip([first, *later], answers, strict=True))
    assert "passes over 2 commits" in caplog.text


def test_it_starts_where_the_source_has_the_columns_that_it_reads():
    source = new_orders((1, "oslo", 1))
    source.upsert(pa.table({"id": [1], "city": ["oslo"], "amount": [1], "tier": ["gold"]}))
    run(hop("kept", "SELECT id, tier FROM source", history=True))
    assert read("kept", "tier", "is_current") == [("gold", True)]


def test_versions_may_be_erased_and_a_current_one_comes_back():
    kept, source = hop("kept", CITIES, history=True), new_orders((1, "oslo", 1), (2, "lima", 1))
    source.upsert(orders((1, "rome", 1)))
    run(kept)
    parka.HudiTable("kept").erase("city IN ('oslo', 'lima')")

    source.upsert(orders((3, "bern", 1)))
    run(kept)
    assert read("kept", "city", "is_current") == [("bern", True), ("lima", True), ("rome", True)]


@pytest.mark.parametrize("by", [{"sql": "FROM source LIMIT 9"}, {"function": lambda rows: rows, "version": "1"}])
def test_a_commit_that_changes_nothing_or_leaves_nothing(by):
    source = new_orders((1, "oslo", 1))
    source.delete_keys([7])
    emptied = source.delete_keys([1])
    run(hop("kept", history=True, **by))
    assert read("kept", "id", "valid_to") == [(1, time_of(emptied))]


def test_what_it_refuses():
    new_orders((1, "oslo", 1))
    with pytest.raises(parka.BadInputError, match="history needs a record_key"):
        hop("kept", record_key=None, history=True)
    with pytest.raises(parka.BadInputError, match="the column Valid_To, which a hop with history adds itself"):
        run(hop("kept", "SELECT id, 1 AS Valid_To FROM source", history=True))
    run(hop("kept", function=lambda rows: pa.table({"id": rows["id"]}), version="1", history=True))
    with pytest.raises(parka.BadInputError, match="its record_key is"):
        run(hop("kept"), rebuild=True)
