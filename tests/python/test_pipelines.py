"""Pipelines: what they refuse, when they stop, and what they read, write, hold and report."""

import json
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa
import pytest
from pipeline_judge import assert_promise
from processes import started
from rowsets import values

import parka
from support import files_under

OPEN = "SELECT * FROM source WHERE status != 'cancelled'"
TOTALS = "SELECT customer, sum(amount) AS total FROM source GROUP BY customer"
FORGETFUL = {"hoodie.clean.commits.retained": 1, "hoodie.keep.min.commits": 2, "hoodie.keep.max.commits": 3}


def orders(*rows):
    schema = pa.schema({"id": pa.int64(), "customer": pa.string(), "status": pa.string(), "amount": pa.int64()})
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def bronze(in_folder):
    table = parka.HudiTable.create("bronze", orders().schema, "id", options=FORGETFUL)
    table.append(orders((1, "ann", "new", 10), (2, "ann", "new", 20), (3, "bob", "cancelled", 5)))
    return table


def hop(sql=OPEN, name="silver", source="bronze", record_key="id", **more):
    return parka.Hop(name, {"table": source}, name, sql=sql, record_key=record_key, **more)


def run(*hops, **options):
    return parka.Pipeline(hops).run(once=True, **options)


def counts(commit):
    return commit.num_inserts, commit.num_updates, commit.num_deletes


def ids(name="silver"):
    return values(parka.HudiTable(name).read_snapshot(), "id")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "a minute has passed"
        time.sleep(0.02)


def test_a_cancelled_order_leaves_and_only_what_changed_is_written(bronze):
    hops = hop(TOTALS, "gold", "silver", "customer"), hop()
    assert list(run(*hops)) == ["silver", "gold"]
    bronze.upsert(orders((3, "bob", "new", 5), (4, "cy", "new", 1)))
    assert [counts(commit) for commit in run(*hops).values()] == [(2, 0, 0), (2, 0, 0)]
    bronze.upsert(orders((1, "ann", "cancelled", 10), (3, "bob", "cancelled", 5)))
    assert [counts(commit) for commit in run(*hops).values()] == [(0, 0, 2), (0, 1, 1)]
    assert values(parka.HudiTable("gold").read_snapshot(), "customer", "total") == [("ann", 20), ("cy", 1)]
    assert run(*hops) == {}

    bronze.upsert(orders((9, "dee", "cancelled", 1)))
    assert counts(run(*hops)["silver"]) == (0, 0, 0)
    assert [status.lag for status in parka.Pipeline(hops).status()] == [0, 0]


@pytest.mark.parametrize("key", ["id", "amount"])
def test_a_row_wise_hop_opens_no_file_that_the_change_left_alone(tmp_path, key):
    bronze = parka.HudiTable.create("bronze", orders().schema, "id", partition_by="customer")
    bronze.append(orders((1, "ann", "new", 10), (2, "bob", "new", 20)))
    silver = hop(record_key=key, partition_by="customer")
    run(silver)
    (untouched,) = tmp_path.glob("bronze/bob/*.parquet")
    untouched.write_bytes(bytes(untouched.stat().st_size))
    bronze.upsert(orders((1, "ann", "new", 11)))
    run(silver)
    assert values(parka.HudiTable("silver").read_snapshot(), "amount") == [11, 20]
    with pytest.raises(parka.CorruptTableError, match="hop silver: .*bob"):
        run(silver, rebuild=True)


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("SELECT id, now() AS t FROM source", "now()"),
        ("SELECT id, current_date AS t FROM source", "current_date"),
        ("SELECT id, CURRENT_TIMESTAMP AS t FROM source", "current_timestamp"),
        ("SELECT id, localtimestamp AS t FROM source", "localtimestamp"),
        ("SELECT id, ago(INTERVAL 1 DAY) AS t FROM source", "ago()"),
        ("SELECT id, age(TIMESTAMP '2020-01-01')::TEXT AS t FROM source", "age()"),
        ("SELECT id, list_transform([1], lambda x: x + random()) AS t FROM source", "random()"),
        ("WITH q AS (SELECT id, uuid() AS u FROM source) SELECT count(u) AS id FROM q", "uuid()"),
        ("SELECT id FROM source USING SAMPLE 1", "a sample"),
        ("SELECT id FROM source JOIN read_csv('rates.csv') USING (id)", "read_csv()"),
    ],
)
def test_volatile_sql_is_refused_by_name(bronze, tmp_path, sql, named):
    before = files_under(tmp_path)
    with pytest.raises(parka.BadInputError) as refusal:
        run(hop(sql))
    assert f"hop silver: its SQL uses {named}, which is volatile" in str(refusal.value)
    assert files_under(tmp_path) == before


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELEC id FROM source", "does not parse"),
        ("DELETE FROM source", "one SELECT"),
        ("FROM source; FROM source", "one SELECT"),
        ("SELECT id, nope FROM source", "nope"),
        ("FROM 'rates.csv'", "rates.csv"),
        ("FROM bronze", "names the table bronze, but the hop reads the table `source`"),
        ("FROM source JOIN lake.rates USING (id)", "rates.*reads the table `source`"),
        ("SELECT amount FROM source", "lack the key or partition column 'id'"),
        ("SELECT id, amount AS ID FROM source", "two columns named 'id'"),
        ("SELECT *, true AS _hoodie_is_deleted FROM source", "filter it out"),
        ("SELECT id, customer::INT AS n FROM source", "Could not convert"),
        ("SELECT id, amount + 1 FROM source", "amount \\+ 1"),
    ],
)
def test_wrong_sql_makes_no_table(bronze, tmp_path, sql, message):
    (tmp_path / "rates.csv").write_text("id\n1\n")
    with pytest.raises(parka.ParkaError, match=f"(?s)hop silver: .*{message}"):
        run(hop(sql))
    assert not (tmp_path / "silver").exists()


@pytest.mark.parametrize(
    ("sql", "key", "bad", "message"),
    [
        (OPEN, "amount", (4, "cy", "new", 10), "the key 10 is already in the table|10 is repeated"),
        (OPEN, "amount", (4, "cy", "new", None), "'amount' is null"),
        (OPEN, ["id", "customer"], (4, None, "new", 1), "'customer' is null"),
        (TOTALS, "customer", (4, None, "new", 1), "'customer' is null"),
        (TOTALS, "total", (4, "cy", "new", 30), "already in the table|is repeated"),
        ("SELECT DISTINCT status, amount FROM source", "amount", (4, "cy", "paid", 10), "already in|is repeated"),
    ],
)
def test_a_null_or_repeated_key_stops_the_hop_until_the_source_is_put_right(bronze, sql, key, bad, message):
    silver = hop(sql, record_key=key)
    pipeline = parka.Pipeline([silver, hop(name="other")])
    built = pipeline.run(once=True)["silver"]
    bronze.upsert(orders(bad))
    for rebuild in (False, True):
        with pytest.raises(parka.BadInputError, match=message):
            pipeline.run(once=True, rebuild=rebuild)
    stopped, other = pipeline.status()
    assert (stopped.lag, stopped.updated, other.lag, other.last_error) == (1, built.completion_time, 0, None)
    assert stopped.last_error and stopped.lag_seconds > 0
    bronze.delete_keys([4])
    pipeline.run(once=True)
    assert_promise(silver)
    assert pipeline.status()[0].last_error is None


@pytest.mark.parametrize(
    ("sql", "key", "strategy"),
    [
        ("SELECT {'id': id, 'who': customer} AS k, amount FROM source", "k.id", "row-wise"),
        ("SELECT ID, amount::TINYINT AS small, amount::UINTEGER AS large FROM Source", "Id", "row-wise"),
        ("SELECT md5(customer)::UUID AS k, sum(amount) AS total FROM source GROUP BY k", "k", "grouped"),
        ("SELECT status::ENUM('new', 'cancelled') AS k, count(*) AS n FROM source GROUP BY 1", "k", "grouped"),
        ("SELECT epoch_ms(amount)::TIMESTAMP_MS AS k, count(*) AS n FROM source GROUP BY ALL", "k", "grouped"),
        ("SELECT amount / 4 AS amount, count(*) AS n FROM source GROUP BY amount", "amount", "grouped"),
        ("SELECT customer::INT AS k, count(*) AS n FROM source WHERE customer ~ '[0-9]+' GROUP BY k", "k", "grouped"),
        ("SELECT min(id) AS k, [customer] AS who FROM source GROUP BY who", "k", "grouped"),
        ("SELECT min(id) AS k, count(*) AS n FROM source GROUP BY customer COLLATE NOCASE", "k", "whole"),
        ("SELECT id, r FROM source JOIN (VALUES ('ann', 2)) rates(customer, r) USING (customer)", "id", "incremental"),
    ],
)
def test_odd_keys_and_groups(bronze, sql, key, strategy):
    pipeline = parka.Pipeline([hop(sql, record_key=key)])
    pipeline.run(once=True)
    bronze.upsert(orders((1, "BOB", "new", 20), (3, "bob", "new", 7), (4, "ann", "new", 7), (5, "12", "new", 1)))
    pipeline.run(once=True)
    assert_promise(pipeline.hops[0])
    assert pipeline.status()[0].strategy == strategy


def test_one_key_in_two_partitions_is_repeated_in_a_table_that_has_none():
    bronze = parka.HudiTable.create(
        "bronze", orders().schema, "id", partition_by="customer", options={"hoodie.index.type": "SIMPLE"}
    )
    bronze.append(orders((1, "ann", "new", 10)))
    run(hop())
    bronze.upsert(orders((1, "bob", "cancelled", 20)))
    run(hop())
    assert values(parka.HudiTable("silver").read_snapshot(), "customer") == ["ann"]
    bronze.upsert(orders((1, "bob", "new", 20)))
    with pytest.raises(parka.BadInputError, match="the key 1 is already in the table"):
        run(hop())


def test_the_source_is_held_until_the_hop_has_read_it_or_is_released(bronze):
    gold = hop(TOTALS, "gold", record_key="customer")
    pipeline = parka.Pipeline([gold])

    def fall_behind():
        for amount in range(6):
            bronze.upsert(orders((1, f"c{amount}", "new", amount)))
        bronze.clean(retain_commits=1)

    pipeline.run(once=True)
    fall_behind()
    assert pipeline.status()[0].lag == 6
    pipeline.run(once=True)
    assert_promise(gold)
    assert bronze.describe()["holds"] == {"pipeline:../gold": bronze.latest_commit().completion_time}
    assert bronze.clean(retain_commits=1)

    pipeline.release()
    fall_behind()
    with pytest.raises(parka.HistoryCleanedError, match="hop gold: .*cleaned past the checkpoint.*--rebuild"):
        pipeline.run(once=True)
    pipeline.run(once=True, rebuild="gold")
    assert_promise(gold)


def test_the_first_snapshot_is_held_while_it_is_read(bronze):
    overtakes = [4, 5, 6]

    def copy(rows):
        while overtakes:
            bronze.upsert(orders((overtakes.pop(), "cy", "new", 1)))
        return rows

    run(hop(None, function=copy))
    checkpoint = parka.HudiTable("silver").checkpoint("silver")
    assert values(bronze.read_snapshot(checkpoint, "completion"), "id") == ids() == [1, 2, 3]


@pytest.mark.parametrize("how", ["restored", "made again"])
def test_a_source_that_went_back_stops_the_hop_until_a_rebuild(bronze, how):
    first = bronze.latest_commit()
    hops = hop(), hop(TOTALS, "gold", "silver", "customer")
    bronze.savepoint()
    bronze.upsert(orders((4, "cy", "new", 1)))
    run(*hops)
    if how == "restored":
        bronze.restore(first)
    else:
        shutil.rmtree("bronze")
    parka.write_hudi("bronze", orders((5, "dee", "new", 2)), record_key="id")
    assert "--rebuild" in parka.Pipeline(hops).status()[0].last_error
    with pytest.raises(parka.HistoryCleanedError, match="hop silver: its source was restored"):
        run(*hops)
    assert ids() == [1, 2, 4]
    run(*hops, rebuild=["silver"])
    for each in hops:
        assert_promise(each)


def test_a_restored_table_catches_up_again():
    bronze = parka.HudiTable.create("bronze", orders().schema, "id")
    built = run(hop())["silver"]
    bronze.append(orders((1, "ann", "new", 10)))
    run(hop())
    parka.HudiTable("silver").restore(built)
    assert ids() == []
    run(hop())
    assert ids() == [1]


def test_other_sql_needs_a_rebuild_which_may_change_the_columns(bronze):
    gold = hop("SELECT * FROM source", "gold", "silver")
    run(hop(), gold)
    assert run(hop("SELECT *\n  FROM source -- All open orders.\n WHERE status!='cancelled'"), gold) == {}
    changed = hop("SELECT id, amount::TEXT AS amount FROM source")
    with pytest.raises(parka.BadInputError, match="its SQL is not the one .* --rebuild"):
        run(changed, gold)
    with pytest.raises(parka.BadInputError, match="its record_key is .'amount'., but the table was made with .'id'."):
        run(replace(changed, record_key="amount"), rebuild=True)
    run(changed, gold, rebuild="silver")
    bronze.upsert(orders((1, "ann", "new", 11)))
    run(changed, gold)
    assert_promise(changed)
    assert_promise(gold)


def test_a_hop_follows_columns_that_swap_their_names(bronze):
    silver = hop()
    run(silver)
    bronze.rename_column("amount", "total")
    run(silver)
    assert_promise(silver)

    # The schema ends as it began.
    bronze.rename_column("customer", "x")
    bronze.rename_column("status", "customer")
    bronze.rename_column("x", "status")
    bronze.move_column("customer", after="id")
    run(silver)
    assert_promise(silver)
    assert ids() == [1, 2, 3]


def test_rows_that_the_hop_did_not_write_are_replaced_only_by_a_rebuild(bronze):
    parka.write_hudi("silver", orders((7, "eve", "new", 1)), record_key="id")
    with pytest.raises(parka.BadInputError, match="rows that the hop did not write"):
        run(hop())
    assert ids() == [7]
    run(hop(), rebuild=True)
    assert ids() == [1, 2]


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.delete_keys([1]),
        lambda table: table.erase("id = 1"),
        lambda table: table.upsert(orders((7, "eve", "new", 1))),
        lambda table: table.overwrite(orders()),
        lambda table: table.drop_column("customer"),
    ],
)
def test_another_s_change_of_the_table_stops_the_hop_until_a_rebuild(bronze, change):
    pipeline = parka.Pipeline([hop()])
    pipeline.run(once=True)
    change(parka.HudiTable("silver"))
    assert "something else changed its table" in pipeline.status()[0].last_error
    with pytest.raises(parka.BadInputError, match="something else changed its table"):
        pipeline.run(once=True)

    pipeline.run(once=True, rebuild=True)
    assert pipeline.run(once=True) == {}
    assert_promise(hop())


def test_upkeep_of_the_table_does_not_stop_the_hop(bronze):
    run(hop(table_type="mor"))
    bronze.delete_keys([1])
    run(hop(table_type="mor"))

    silver = parka.HudiTable("silver")
    silver.set_column_comment("customer", "who ordered")
    silver.delete_keys([9])
    silver.compact()
    silver.cluster()
    silver.erase("id = 1")

    bronze.upsert(orders((7, "eve", "new", 1)))
    run(hop(table_type="mor"))
    assert ids() == [2, 7]


def test_a_slow_writer_of_the_source_is_not_skipped():
    options = {"hoodie.parquet.small.file.limit": 0}
    bronze = parka.HudiTable.create("bronze", orders().schema, options=options, memory_limit="1MB")
    silver = hop("SELECT id FROM source WHERE id < 3", record_key=None)

    def slow_rows():
        yield from orders(*((n, "ann", "new", 1) for n in range(2, 50_000))).to_batches(5000)
        assert [instant.state for instant in bronze.timeline()] == ["inflight"]
        bronze.append(orders((1, "bob", "new", 1)))
        run(silver)

    bronze.append(pa.RecordBatchReader.from_batches(orders().schema, slow_rows()))
    assert ids() == [1]
    run(silver)
    assert ids() == [1, 2]


@pytest.mark.parametrize("key", [None, "id"])
def test_a_runner_that_is_overtaken_applies_nothing_twice(bronze, key):
    overtakes = []

    def copy(rows):
        if overtakes:
            overtakes.pop()()
        return rows

    silver = hop(None, record_key=key, function=copy, row_wise=True)
    for new in (4, 5):
        bronze.upsert(orders((new, "cy", "new", 1)))
        overtakes.append(lambda: run(silver))
        assert run(silver) == {}
        assert ids() == list(range(1, new + 1))


def test_several_runners_of_a_whole_pipeline_apply_each_row_once(tmp_path):
    hops = [parka.Hop("bronze", {"folder": "landing"}, "bronze"), hop(None, record_key=None)]
    (tmp_path / "landing").mkdir()
    with ThreadPoolExecutor(3) as runners:
        for n in range(4):
            (tmp_path / f"landing/{n}.csv").write_text(f"id\n{n}\n")
            for runner in [runners.submit(run, *hops) for _ in range(3)]:
                runner.result()
            assert ids("bronze") == ids() == list(range(n + 1))


def test_a_function_s_failure_and_change_are_reported(bronze):
    def first(rows):
        return rows.to_pandas()

    def second(rows):
        raise KeyError("tax")

    run(hop(None, function=first))
    with pytest.raises(parka.BadInputError, match="its function is not the one"):
        run(hop(None, function=second))
    with pytest.raises(parka.BadInputError, match="raised KeyError: 'tax'") as failure:
        run(hop(None, function=second), rebuild=True)
    assert isinstance(failure.value.__cause__, KeyError)
    with pytest.raises(parka.BadInputError, match="returned NoneType"):
        run(hop(None, function=lambda rows: None), rebuild=True)
    assert ids() == [1, 2, 3]


@pytest.mark.parametrize("row_wise", [False, True])
def test_a_function_that_gives_no_rows_need_not_give_columns(bronze, row_wise):
    def paid(rows):
        return pa.Table.from_pylist([row for row in rows.to_pylist() if row["status"] == "paid"])

    silver = hop(None, function=paid, row_wise=row_wise)
    assert run(silver) == {}
    for status, wanted in (("paid", [1]), ("cancelled", [])):
        bronze.upsert(orders((1, "ann", status, 10)))
        run(silver)
        assert ids() == wanted


def test_a_failed_hop_leaves_the_others_following(bronze):
    stop, failures = threading.Event(), []
    hops = [hop(record_key="amount", commit_every="10ms"), hop(name="other", commit_every=0.01)]
    pipeline = parka.Pipeline(hops)
    pipeline.run(once=True)

    def follow():
        with pytest.raises(parka.BadInputError, match="hop silver") as failure:
            pipeline.run(stop=stop)
        failures.append(failure.value)

    thread = threading.Thread(target=follow)
    thread.start()
    try:
        bronze.upsert(orders((4, "cy", "new", 10)))
        wait_until(lambda: pipeline.status()[0].last_error)
        bronze.upsert(orders((5, "cy", "new", 11)))
        wait_until(lambda: ids("other") == [1, 2, 4, 5])
    finally:
        stop.set()
        thread.join()
    assert len(failures) == 1
    with pytest.raises(parka.BadInputError, match="hop silver"):
        parka.Pipeline(hops[:1]).run()


SILVER = '[[hop]]\nname = "silver"\nsource = { table = "bronze" }\ntable = "silver"\nrecord_key = "id"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[hop", "is not TOML"),
        ("", "needs a ..hop.. section"),
        (SILVER.replace("hop", "hops"), "unknown key 'hops'; the nearest is 'hop'"),
        (SILVER + 'partition = "x"', "hop silver has the unknown key 'partition'; the nearest is 'partition_by'"),
        (SILVER.replace('table = "silver"', ""), "lacks the key 'table'"),
        (SILVER.replace("{ table", "{ tabel"), "exactly one of the keys"),
        (SILVER.replace("{ table", "{ kafka"), "needs a topic"),
        (SILVER.replace("{ table", "{ folder") + 'sql = "FROM source"', "transform the rows in a hop"),
        (SILVER + 'commit_every = "soon"', "commit_every must be a time"),
        (SILVER + 'table_type = "fast"', "hop silver: table_type must be one of"),
        (SILVER + SILVER, "two hops are named silver"),
        (SILVER + SILVER.replace('name = "silver"', 'name = "b"'), "write the same table"),
        (SILVER.replace('"bronze"', '"./silver/"'), "a circle: silver"),
    ],
)
def test_a_wrong_file_is_refused_before_anything_runs(tmp_path, text, message):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(parka.BadInputError, match=message):
        parka.Pipeline.load("p.toml")


def test_the_command_follows_a_folder_until_sigterm_and_reports_a_failure(cli, tmp_path, monkeypatch):
    file, landing = tmp_path / "p.toml", tmp_path / "landing"
    feed = '[[hop]]\nname = "bronze"\nsource = { folder = "landing" }\ntable = "bronze"\ncommit_every = "50ms"\n'
    file.write_text(f'{SILVER}commit_every = "50ms"\noptions = {{ hoodie.clean.automatic = false }}\n{feed}')
    landing.mkdir()
    monkeypatch.chdir(landing.parent.parent)

    def land(name, text):
        (tmp_path / name).write_text(text)
        (tmp_path / name).rename(landing / name)

    with started(cli, "pipeline", "run", file, stderr=subprocess.PIPE) as process:
        land("a.csv", "id,n\n1,5\n2,6\n")
        wait_until(lambda: parka.Pipeline.load(file).status()[1].rows == 2)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
        assert b"silver: committed" in process.stderr.read()

    land("b.csv", "id,n\n2,7\n")
    assert [status.lag for status in parka.Pipeline.load(file).status()] == [1, 0]
    assert "hop silver: the key 2 is already" in cli("pipeline", "run", file, "--once", status=1).stderr
    bronze, silver = json.loads(cli("pipeline", "status", file, "--json", status=1).stdout)
    assert [bronze[key] for key in ("strategy", "rows", "lag", "last_error")] == ["ingest", 3, 0, None]
    assert [silver[key] for key in ("strategy", "rows", "lag")] == ["row-wise", 2, 1]
    assert silver["last_error"] == "the key 2 is already in the table"
    assert silver["checkpoint"] == parka.HudiTable(tmp_path / "silver").checkpoint("silver")
    assert bronze["checkpoint"] == parka.HudiTable(tmp_path / "bronze").checkpoint("folder") is not None
    assert "belongs to" in cli("pipeline", "status", file, "--once", status=2).stderr


ENDLESS = "SELECT id, sum(r.range % 7)::BIGINT AS n FROM source, range(1000000000000000) AS r GROUP BY id"


def wait_for_the_query(folder):
    """A hop holds its source just before it starts the query, and makes its table only once it has rows."""
    wait_until((folder / "bronze" / ".hoodie" / "parka.holds").exists)
    time.sleep(0.3)


def test_ctrl_c_ends_a_single_run_of_the_command_amid_a_query(bronze, cli, tmp_path):
    (tmp_path / "p.toml").write_text(f'{SILVER}sql = "{ENDLESS}"')
    with started(cli, "pipeline", "run", "p.toml", "--once") as process:
        wait_for_the_query(tmp_path)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 128 + signal.SIGINT
    assert not (tmp_path / "silver").exists()
    assert not (tmp_path / ".p.toml.errors").exists()


def test_ctrl_c_amid_a_query_is_no_failure_of_the_hop(bronze, tmp_path):
    def interrupt():
        wait_for_the_query(tmp_path)
        signal.raise_signal(signal.SIGINT)

    with ThreadPoolExecutor() as pool, pytest.raises(KeyboardInterrupt):
        pool.submit(interrupt)
        run(hop(ENDLESS))
    assert not (tmp_path / "silver").exists()
    assert counts(run(hop())["silver"]) == (2, 0, 0)
