"""A hop reads sources that come from one table, one mirror or one file at a matching point."""

import os
import random
import shutil
import threading
from pathlib import Path

import pytest
from hop_runs import change_at_random, counts, hop, new_orders, orders, read, run
from mirroring import eventually

import parka
from parka._pipeline import output
from support import soak_count

SUM = "SELECT 1 AS id, coalesce(sum(amount), 0)::BIGINT AS total FROM"
LEFT, RIGHT = hop("lhs", f"{SUM} source", commit_every="10ms"), hop("rhs", commit_every="35ms")
DIAMOND = hop(
    "both", f"SELECT id, lhs.total AS a, r.total AS b FROM lhs JOIN ({SUM} rhs) r USING (id)", reads=["lhs", "rhs"]
)
TRIANGLE = hop(
    "both",
    f"SELECT id, lhs.total AS a, r.total AS b FROM lhs JOIN ({SUM} orders) r USING (id)",
    reads=["lhs", "orders"],
)


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sides():
    [(a, b)] = read("both", "a", "b")
    return a, b


def meetings(name="orders"):
    return [hold for hold in parka.HudiTable(name).describe()["holds"] if hold.startswith("pipeline.meeting:")]


def test_a_table_is_read_as_of_the_commit_that_the_hop_between_has_reached():
    source = new_orders((1, "oslo", 1))
    run(LEFT)
    source.upsert(orders((2, "oslo", 10)))
    run(TRIANGLE)
    assert sides() == (1, 1)

    [status] = parka.Pipeline([TRIANGLE]).status()
    assert "its source lhs is not at the same point of" in status.waiting and status.lag == 1
    assert run(TRIANGLE) == {}
    run(LEFT)
    source.upsert(orders((3, "oslo", 100)))
    run(TRIANGLE)
    assert sides() == (11, 11)

    run(LEFT, TRIANGLE)
    assert sides() == (111, 111) and parka.Pipeline([TRIANGLE]).status()[0].waiting is None


def test_a_hop_that_was_built_on_an_empty_table_matches_it_so():
    source = new_orders()
    run(LEFT)
    source.upsert(orders((1, "oslo", 1)))
    run(TRIANGLE)
    assert sides() == (0, 0)


@pytest.mark.parametrize("in_one_pipeline", [False, True])
def test_a_hop_s_table_is_not_read_as_empty_before_its_first_commit(monkeypatch, in_one_pipeline):
    def make_only_the_table(uri, rows, mode, checkpoint, **settings):
        parka.HudiTable.create(uri, rows.schema, **settings)
        raise parka.StorageError("killed")

    new_orders((1, "oslo", 1))
    run(LEFT)
    after = hop("after", "FROM rhs", reads=["rhs"])
    if in_one_pipeline:
        new_orders(name="rhs")  # As a user may, ahead of the hop.
    with monkeypatch.context() as patch, pytest.raises(parka.ParkaError, match="hop rhs"):
        patch.setattr(output, "write_hudi", make_only_the_table)
        run(RIGHT, *[DIAMOND, after] * in_one_pipeline)
    if not in_one_pipeline:
        assert run(DIAMOND, after) == {}
        assert parka.Pipeline([DIAMOND]).status()[0].waiting == "its source rhs has not been written yet"
    assert not os.path.exists("both") and not os.path.exists("after")

    run(RIGHT, DIAMOND)
    assert sides() == (1, 1)


def test_hops_that_never_stop_at_one_commit_by_chance_meet():
    source = new_orders((1, "oslo", 1))
    seen = []
    for number in range(2, 14):  # Each hop in a run of its own, with a commit before it.
        source.upsert(orders((number, "oslo", 1)))
        run([LEFT, RIGHT, DIAMOND][(number - 2) % 3])
        seen += [sides()] if os.path.exists("both") else []
    assert all(a == b for a, b in seen) and len(set(seen)) >= 3

    assert meetings()
    parka.Pipeline([DIAMOND]).release()
    assert not meetings()
    run(LEFT, RIGHT, DIAMOND)
    assert sides() == (13, 13) and not meetings()


def test_a_meeting_reaches_hops_further_down():
    source = new_orders((1, "oslo", 1))
    middle, far = hop("middle"), hop("rhs", "FROM middle", reads=["middle"])
    run(LEFT, middle, far, DIAMOND)
    for number in range(2, 14):
        source.upsert(orders((number, "oslo", 1)))
        run([LEFT, middle, middle, far, DIAMOND, LEFT][number % 6])
        assert len(set(sides())) == 1
    assert sides() > (1, 1)


def test_an_unrelated_source_goes_on_while_the_others_wait_and_the_tables_may_move(monkeypatch):
    os.mkdir("here")
    monkeypatch.chdir("here")
    source, other = new_orders((1, "oslo", 1)), new_orders((1, "lima", 5), name="other")
    sql = f"SELECT id, a, b, amount FROM ({DIAMOND.sql}) JOIN other USING (id)"
    joined = hop("both", sql, reads=["lhs", "rhs", "other"])
    run(LEFT, RIGHT, joined)
    source.upsert(orders((2, "oslo", 10)))
    other.upsert(orders((1, "lima", 6)))

    monkeypatch.chdir("..")
    shutil.move("here", "there")
    monkeypatch.chdir("there")
    run(LEFT, joined)
    assert read("both") == [(1, 1, 1, 6)]
    run(RIGHT, joined)
    assert read("both") == [(1, 11, 11, 6)]


@pytest.mark.parametrize("seed", range(soak_count(1, 20)))
def test_no_commit_mixes_two_moments_under_a_stream_of_commits(seed):
    source, rng, stop = new_orders((1, "oslo", 1)), random.Random(seed), threading.Event()
    hops = [LEFT, RIGHT, hop("both", DIAMOND.sql, reads=["lhs", "rhs"], commit_every="10ms")]
    commits = []
    runner = threading.Thread(
        target=parka.Pipeline(hops).run, kwargs={"stop": stop, "on_commit": lambda *made: commits.append(made)}
    )
    runner.start()
    try:
        eventually(lambda: change_at_random(source, rng) and sum(name == "both" for name, _ in commits) >= 4)
        total = sum(amount for (amount,) in read("orders", "amount"))
        eventually(lambda: sides() == (total, total))
    finally:
        stop.set()
        runner.join()
    versions = [row["after"] for row in parka.HudiTable("both").read_cdc().to_arrow().to_pylist()]
    assert all(row["a"] == row["b"] for row in versions)


def test_a_mirror_s_tables_are_read_at_one_transaction(shop):
    shop("CREATE TABLE debit (id int PRIMARY KEY, amount int)", "CREATE TABLE credit (id int PRIMARY KEY, amount int)")
    debit, credit = (f"{shop.lake}/public.db/{name}" for name in ("debit", "credit"))
    compared = f"SELECT id, l.total AS a, r.total AS b FROM ({SUM} debit) l JOIN ({SUM} credit) r USING (id)"
    direct = hop("both", compared, reads=[debit, credit])
    between, through = hop("debit", "FROM debit", reads=[debit]), hop("through", compared, reads=["debit", credit])

    def book(id):
        shop(f"BEGIN; INSERT INTO debit VALUES ({id}, 1); INSERT INTO credit VALUES ({id}, 1); COMMIT")

    book(1)
    shop.mirror()
    run(direct, between, through)

    seen = []
    book(2)
    shop.mirror(on_commit=lambda _: seen.append((run(direct), sides())[1]))  # In the middle of the round.
    assert seen[0] == (1, 1)
    run(direct, through)
    assert sides() == (2, 2) and read("through") == [(1, 1, 1)]

    book(3)
    shop.mirror()
    run(between)
    book(4)
    shop.mirror()
    run(through)
    assert read("through") == [(1, 2, 2)]  # The round at which it had asked to meet.
    run(between, through)
    assert read("through") == [(1, 4, 4)]


RATED = hop(
    "rated", "SELECT id, amount * rate AS euros FROM orders JOIN rates USING (city)", reads=["orders", "rates.csv"]
)


def test_a_file_s_change_is_noticed_and_a_touch_is_not():
    source, rates = new_orders((1, "oslo", 10), (2, "rome", 10)), Path("rates.csv")
    rates.write_bytes("\ufeffcity;rate\r\noslo;2\r\nrome;3\r\n".encode())
    run(RATED)
    rates.touch()
    assert run(RATED) == {}

    source.upsert(orders((3, "rome", 1)))
    assert counts(run(RATED)["rated"]) == (1, 0, 0)
    times = rates.stat()
    rates.write_bytes(rates.read_bytes().replace(b"oslo;2", b"oslo;4"))
    os.utime(rates, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert parka.Pipeline([RATED]).status()[0].lag == 1
    assert counts(run(RATED)["rated"]) == (0, 1, 0)

    rates.write_text("city,rate\noslo,0.5\n")
    run(RATED)
    assert read("rated") == [(1, 5.0)]
    rates.unlink()
    with pytest.raises(parka.BadInputError, match="cannot read its source rates.csv: No such file"):
        run(RATED)


def test_two_readers_of_a_file_match():
    rates = Path("rates.csv")
    rates.write_text("id,amount\n1,1\n")
    copy = parka.Hop("lhs", {"file": "rates.csv"}, "lhs", record_key="id")
    both = hop(
        "both",
        "SELECT id, lhs.amount AS a, rates.amount AS b FROM lhs JOIN rates USING (id)",
        reads=["lhs", "rates.csv"],
    )
    run(copy, both)
    rates.write_text("id,amount\n1,2\n")
    assert run(both) == {}
    run(copy, both)
    assert sides() == (2, 2)
