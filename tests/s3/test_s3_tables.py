"""What holds for tables on a disk holds on S3, also while requests fail."""

import os
import random
import subprocess
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import test_golden
from endless_writer import SCHEMA, counters, entry
from rowsets import assert_changes_rebuild, assert_same_rows, rows_of
from test_kills import kill_rivals, whole_commits
from upkeep import BUSY_SERVICES, BY_HAND, fares, make_table, rides

import parka
from support import soak_count, staging_tree


def leftovers(lake):
    return [key for key in lake.keys() if "/.temp/" in key or "/.heartbeat/" in key]  # noqa: SIM118


def test_the_store_contract(lake, weather, monkeypatch):
    monkeypatch.setenv("PARKA_TEST_STORE", lake.uri)
    done = subprocess.run(staging_tree() / "tests/c/test_store_contract", capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert lake.get("names x+y=%/a+b/a+b") == b"a+b"
    assert not lake.open_uploads("large/file")


@pytest.fixture(scope="module")
def golden(new_lake, tmp_path_factory):
    """Gives the folder of a golden table's answers, and its address on S3."""
    folder, lakes = tmp_path_factory.mktemp("golden"), {}

    def place(name):
        if name not in lakes:
            with tarfile.open(test_golden.ARCHIVES[name]) as archive:
                archive.extraction_filter = getattr(tarfile, "data_filter", None)
                archive.extractall(folder / name)
            lakes[name] = new_lake()
            lakes[name].copy_in(folder / name / "table")
        return folder / name, lakes[name].uri

    return place


def test_golden_tables(golden, weather):
    cases = [case.values for case in test_golden.list_cases()][:: soak_count(6 if weather == "stormy" else 3, 1)]
    tables = {}
    for name, case in cases:
        folder, uri = golden(name)
        tables[name] = tables.get(name) or parka.HudiTable(uri)
        test_golden.check_case(tables[name], folder, case, test_golden.by_method)
    assert len(tables) == len(test_golden.ARCHIVES)


@pytest.mark.parametrize(("weather", "table_type"), [("calm", "cow"), ("stormy", "mor")], indirect=["weather"])
def test_writes_and_services_give_what_they_give_on_a_disk(lake, weather, table_type, tmp_path):
    def history(uri):
        table = make_table(uri, table_type, options=BY_HAND | {"hoodie.keep.min.commits": 3}, cdc=True)
        yield table, table.upsert(rides(range(5, 15), 1, "são paulo + 1%"))
        kept = table.upsert(rides(range(8, 12), 2))
        table.savepoint(kept)
        yield table, table.delete("id < 2")
        table.restore(kept)
        table.savepoint(kept, drop=True)
        yield table, table.overwrite(rides([20], 3, "são paulo + 1%"), only_partitions=True)
        table.compact()
        table.cluster(sort_by="fare")
        table.clean(retain_commits=1)
        table.archive()
        yield table, table.upsert(rides([3, 99], 4))

    for (remote, made), (local, wanted) in zip(history(lake.uri), history(tmp_path / "local"), strict=True):
        assert (made.num_inserts, made.num_updates, made.num_deletes) == (
            wanted.num_inserts,
            wanted.num_updates,
            wanted.num_deletes,
        )
        assert_same_rows(remote.read_snapshot(), local.read_snapshot())
    assert [each.action for each in remote.timeline(True)] == [each.action for each in local.timeline(True)]
    assert any(each.archived for each in remote.timeline(True))
    assert not list(remote.verify())
    assert not leftovers(lake)
    assert_same_rows(parka.HudiTable(lake.copy_out(tmp_path / "copy")).read_snapshot(), local.read_snapshot())


def test_concurrent_writers_lose_nothing(lake, weather):
    table = parka.HudiTable.create(lake.uri, SCHEMA, "id", "n", "city", table_type="mor", options=BUSY_SERVICES)
    commits = soak_count(3, 30)

    def write(writer):
        own = parka.HudiTable(lake.uri, options={"hoodie.write.num.retries.on.conflict.failures": 100})
        for n in range(1, commits + 1):
            own.upsert(pa.Table.from_pylist([entry(writer, n), *counters(writer, n)], SCHEMA))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(3)))
    assert [whole_commits(rows_of(table.read_snapshot()), writer) for writer in range(3)] == [commits] * 3
    assert not leftovers(lake)


def test_killed_writers_are_rolled_back_once_their_leases_end(lake, monkeypatch):
    table = parka.HudiTable.create(lake.uri, SCHEMA, "id", "n", "city", table_type="mor", options=BUSY_SERVICES)
    monkeypatch.setenv("PARKA_S3_LOCK_LEASE", "2s")
    monkeypatch.setenv("PARKA_S3_HEARTBEAT_LEASE", "2s")
    rng, committed = random.Random(1), [0, 0]
    for _ in range(soak_count(1, 20)):
        acknowledged = kill_rivals(lake.uri, committed, rng)
        time.sleep(3.6)  # The lease, Hudi's allowance for clocks, and the second to which the store tells its time.
        rows = rows_of(table.read_snapshot())
        committed = [whole_commits(rows, writer) for writer in range(2)]
        assert all(found - told in (0, 1) for found, told in zip(committed, acknowledged, strict=True))

    table.upsert(pa.Table.from_pylist(counters(0, committed[0]), SCHEMA))  # Which clears up, and changes no row.
    assert {instant.state for instant in table.timeline()} == {"completed"}
    assert not leftovers(lake)
    assert_same_rows(table.read_snapshot(), rows)


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_files_of_many_pages_are_read_in_ranges(lake, table_type):
    rng, count = random.Random(2), 300_000
    texts = pa.array([rng.randbytes(20).hex() for _ in range(count)])
    rows = pa.table({"id": range(count), "text": texts, "kind": [n % 7 for n in range(count)]})
    first = parka.write_hudi(lake.uri, rows, "append", "id", table_type=table_type)
    table, edited = parka.HudiTable(lake.uri), [5, 140_000, count - 1]
    last = table.upsert(pa.table({"id": edited, "text": ["new"] * 3, "kind": [9] * 3}))
    assert table.file_slices()[0].base_bytes > 5 << 20
    assert table.read_snapshot(first).to_arrow().sort_by("id") == rows
    assert sorted(table.read_snapshot(filter="kind = 9").to_arrow()["id"].to_pylist()) == edited
    assert table.read_snapshot(filter="id = 200000").to_arrow() == rows.slice(200_000, 1)
    before, after = (rows_of(table.read_snapshot(at, filter="id IN (5, 140000, 299999)")) for at in (first, last))
    assert_changes_rebuild(table, first, last, before, after, ["id"])


def test_the_command_takes_both_schemes(lake, cli, tmp_path):
    uri = lake.uri.replace("s3:", "s3a:") + "/"
    cli("upsert", uri, "-", "--key", "id", "--format", "csv", stdin="id,fare\n1,2.5\n2,4.5\n")
    cli("delete", lake.uri, "--where", "id = 2")
    cli("read", uri, "--output", tmp_path / "rows.parquet")
    assert pq.read_table(tmp_path / "rows.parquet").to_pylist() == [{"id": 1, "fare": 2.5}]
    for command in ("describe", "timeline", "files", "changes", "doctor", "verify", "maintain"):
        cli(command, uri)
    assert "no Hudi table" in cli("read", lake.uri + "/elsewhere", status=1).stderr
    assert "NoSuchBucket" in cli("read", "s3://no-such-bucket/table", status=1).stderr


def test_a_latest_file_that_is_gone_or_cut_short_fails_the_query(lake):
    table = make_table(lake.uri, updates=1)
    (log,) = (key for key in lake.keys("") if ".log." in key and "/metadata/" not in key)
    lake.put(log, b"")
    with pytest.raises(parka.CorruptTableError, match="cut short"):
        fares(table)
    lake.delete(log)
    with pytest.raises(parka.ParkaError, match=log.split("/")[-1]):
        fares(table)
    assert "missing_file" in [finding.kind for finding in table.verify()]
    assert [finding.kind for finding in table.doctor()] == ["missing_file"]
    table.repair("missing")
    assert (fares(table), table.doctor(), table.verify()) == ([(key, 0.0) for key in range(10)], [], [])


def test_input_and_output_files_may_be_on_s3(lake, cli, monkeypatch):
    lake.put("landing/day 1.csv", b"id,fare\n1,2.5\n")
    cli("upsert", f"{lake.uri}/table", f"{lake.uri}/landing/day 1.csv", "--key", "id")
    cli("read", f"{lake.uri}/table", "--output", f"{lake.uri}/out/rows.parquet")
    assert pq.read_table(pa.BufferReader(lake.get("out/rows.parquet"))).to_pylist() == [{"id": 1, "fare": 2.5}]
    assert (
        "already exists"
        in cli("read", f"{lake.uri}/table", "--output", f"{lake.uri}/out/rows.parquet", status=1).stderr
    )

    options = {
        "access_key_id": os.environ["AWS_ACCESS_KEY_ID"],
        "secret_access_key": os.environ["AWS_SECRET_ACCESS_KEY"],
    }
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    table = parka.HudiTable(f"{lake.uri}/table", storage_options=options)
    assert table.upsert(f"{lake.uri}/out/rows.parquet").num_updates == 1
    with pytest.raises(parka.BadInputError, match="NoSuchKey"):
        table.upsert(f"{lake.uri}/landing/day 2.csv")


def test_an_export_goes_by_the_storage_options(lake, cli, monkeypatch, tmp_path):
    options = {name: os.environ[f"AWS_{name.upper()}"] for name in ("access_key_id", "secret_access_key")}
    flags = [f"--storage-option={name}={value}" for name, value in options.items()]
    make_table(f"{lake.uri}/table")
    make_table(tmp_path)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")

    scan = parka.HudiTable(f"{lake.uri}/table", storage_options=options).read_snapshot()
    parka.export(scan, f"{lake.uri}/out/0.csv")
    parka.export(scan.to_arrow(), f"{lake.uri}/out/1.csv", storage_options=options)
    cli("read", f"{lake.uri}/table", "--output", f"{lake.uri}/out/2.csv", *flags)
    cli("read", tmp_path, "--output", f"{lake.uri}/out/3.csv", *flags)
    cli("sql", f"SELECT id, city, fare FROM '{lake.uri}/table'", "--output", f"{lake.uri}/out/4.csv", *flags)
    assert [len(lake.get(key).splitlines()) for key in lake.keys("out/")] == [11] * 5


@pytest.mark.parametrize(("place", "words"), [("a/t/oslo/new", "inside"), ("a", "above"), ("files", "among")])
def test_no_table_is_made_where_anothers_files_are(lake, place, words):
    make_table(f"{lake.uri}/a/t")
    lake.put("files/day=1/part-0.parquet", b"PAR1")
    with pytest.raises(parka.BadInputError, match=words):
        make_table(f"{lake.uri}/{place}")


@pytest.mark.parametrize(
    ("option", "policy"),
    [
        ("hoodie.clean.hours.retained", "KEEP_LATEST_BY_HOURS"),
        ("hoodie.clean.commits.retained", "KEEP_LATEST_COMMITS"),
    ],
)
def test_a_new_table_keeps_the_retention_that_it_was_given(lake, option, policy):
    make_table(lake.uri, options={option: 720})
    stored = set(lake.get(".hoodie/hoodie.properties").decode().splitlines())
    wanted = {option: 720, "hoodie.clean.policy": policy, "hoodie.metadata.enable": "true"}
    assert {f"parka.option.{key}={value}" for key, value in wanted.items()} <= stored


def test_a_table_asks_spark_for_the_storage_lock_only_when_told_to(lake):
    """Hudi refuses its file lock on S3, and its plain bundle lacks the client for the storage lock."""

    def stored():
        lines = lake.get(".hoodie/hoodie.properties").decode().splitlines()
        return [line.rpartition(".")[2] for line in lines if line.startswith(("hoodie.write.", "hoodie.clean.failed"))]

    make_table(lake.uri)
    assert stored() == ["policy=LAZY"]
    parka.HudiTable(lake.uri, {"hoodie.write.concurrency.mode": "optimistic_concurrency_control"}).delete("id = 1")
    assert stored() == ["policy=LAZY", "mode=OPTIMISTIC_CONCURRENCY_CONTROL", "StorageBasedLockProvider"]
