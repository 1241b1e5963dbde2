"""The mirror beside its server and other processes: checks at the start, what stops it, verification and front ends."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pyarrow as pa
import pytest
from mirroring import eventually
from postgres_server import TEST_SETTINGS, Postgres

import parka
from view_readers import assert_views_hold, by_pyiceberg
from watching import Samples

TABLES = """
    CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT n, 'v' FROM generate_series(1, 5) n;
    CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u SELECT * FROM t"""
TOUCH = "UPDATE t SET v = v || 'x' WHERE id = 1; UPDATE u SET v = v || 'x' WHERE id = 1"
BOTH = ("t", "u")


@pytest.fixture
def two(shop):
    shop(TABLES)
    shop.mirror()
    return shop


def leftovers(shop):
    slots = f"SELECT slot_name FROM pg_replication_slots WHERE database = '{shop.name}'"
    return shop(f"{slots} UNION ALL SELECT pubname FROM pg_publication")


def assert_only_a_resync_of_all_helps(shop, words):
    with pytest.raises(parka.HistoryCleanedError, match=rf"{words}.*--resync '\*'"):
        shop.mirror()
    assert shop.status().stopped and words in shop.status().problem
    parka.mirror_resync(shop.uri, shop.lake, "*")
    shop.follow(TOUCH, tables=BOTH)
    assert not shop.status().stopped


def test_the_first_start_prints_the_sql_that_mends_each_right(shop, cli, monkeypatch):
    role, owner = f"{shop.name}_role", f"{shop.name}_owner"
    shop(f"CREATE ROLE {role} LOGIN PASSWORD 'p@ss/w0rd'", f"CREATE ROLE {owner}", "CREATE SCHEMA s", TABLES)
    shop("ALTER TABLE u SET SCHEMA s", f"ALTER TABLE t OWNER TO {owner}", f"ALTER TABLE s.u OWNER TO {owner}")
    shop("ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", "CREATE POLICY p ON t USING (id = 1)")
    uri = shop.server.uri(shop.name, f"{role}:p%40ss%2Fw0rd")

    mends = []
    while (
        done := subprocess.run(
            [cli.path, "mirror", uri, shop.lake, "--once"], capture_output=True, text=True, check=False
        )
    ).returncode:
        assert not leftovers(shop) and len(mends) < 9
        found = [part.partition(". Also")[0].strip() for part in done.stderr.split("run: ")[1:]]
        shop(*found)
        mends += found
    assert {mend.split()[-1] for mend in mends} == {"REPLICATION", "BYPASSRLS", role}
    shop.assert_equal("t")
    shop.assert_equal("s.u", "s.db/u")

    # The password is in no message and no file, wherever it was given.
    shop.table("t").delete("id = 1")
    said = cli("mirror", uri, shop.lake, "--once", status=1).stderr
    assert "parka mirror URI" in said
    for login in f"{role}:wr0ng", f"{role}:p@ss/w0rd", f"{role}:w0rd%zz", f"{role}:p/w0rd":
        said += cli("mirror", shop.server.uri(shop.name, login), shop.lake, status=1).stderr
    said += cli("mirror", "password=w0rd nonsense", shop.lake, status=1).stderr
    said += cli("mirror", shop.lake, uri, status=1).stderr
    stored = b"".join(file.read_bytes() for file in shop.lake.rglob("*") if file.is_file())
    assert "authentication failed" in said and "w0rd" not in said and "wr0ng" not in said and b"w0rd" not in stored
    monkeypatch.setenv("PGPASSWORD", "p@ss/w0rd")
    cli("mirror", shop.server.uri(shop.name, role), shop.lake, "--resync", "t")


def test_a_server_that_is_not_ready_is_lost_or_is_restored(new_shop, two):
    with Postgres({**TEST_SETTINGS, "wal_level": "replica", "max_replication_slots": "1"}) as server:
        shop = new_shop(server=server)
        shop(TABLES)
        with pytest.raises(
            parka.BadInputError, match="ALTER SYSTEM SET wal_level = logical.*SET max_replication_slots"
        ):
            shop.mirror()
        shop("ALTER SYSTEM SET wal_level = logical", "ALTER SYSTEM SET max_replication_slots = 10")
        server.stop()
        shop.connection.close()
        with pytest.raises(parka.StorageError, match="cannot connect"):
            shop.mirror()

        # It waits for the server, and lets the server shut down.
        with shop.running():
            eventually(lambda: shop.told("cannot connect"))
            server.start()
            shop.wait()
            shop.connection.close()
            server.stop()
            subprocess.run(["cp", "-a", server.data, server.folder / "backup"], check=True)
            server.start()
            shop(TOUCH)
            shop.wait()
        shop.assert_equal("t")

        # The backup has the slot too, and soon as much WAL.
        shop.connection.close()
        server.stop()
        shutil.rmtree(server.data)
        (server.folder / "backup").rename(server.data)
        server.start()
        with pytest.raises(parka.HistoryCleanedError, match="restored"):
            shop.mirror()
        shop("SELECT pg_logical_emit_message(true, 'filler', repeat('x', 100000))")
        assert_only_a_resync_of_all_helps(shop, "it was restored")

        shop("ALTER SYSTEM SET max_slot_wal_keep_size = 0", "SELECT pg_reload_conf()")
        shop(*[TOUCH, "SELECT pg_switch_wal()"] * 3, "CHECKPOINT")
        shop("ALTER SYSTEM RESET max_slot_wal_keep_size", "SELECT pg_reload_conf()")
        assert_only_a_resync_of_all_helps(shop, "is lost")

        for action in parka.mirror, parka.mirror_verify, parka.mirror_drop:
            with pytest.raises(parka.ParkaError, match="another database or cluster"):
                action(two.uri, shop.lake)


def test_a_slot_or_publication_that_is_gone_or_moved(two):
    slot = two.status().slot
    two(TOUCH, f"SELECT pg_replication_slot_advance('{slot}', pg_current_wal_lsn())")
    assert_only_a_resync_of_all_helps(two, "another reader")
    two(f"SELECT pg_drop_replication_slot('{slot}')")
    assert_only_a_resync_of_all_helps(two, "is gone")
    two(f"DROP PUBLICATION {slot}", TOUCH)
    assert_only_a_resync_of_all_helps(two, "was dropped")

    shutil.copytree(two.lake, backup := two.lake.with_name("backup"))
    two.follow(TOUCH, tables=BOTH)
    shutil.rmtree(two.lake)
    backup.rename(two.lake)
    assert_only_a_resync_of_all_helps(two, "the lake was restored")


HARMS = {
    "restored": lambda shop: shop.table("t").restore(shop.table("t").timeline()[0].requested_time),
    "somebody else changed": lambda shop: shop.table("t").upsert(pa.table({"id": [9], "v": ["mine"]})),
    "is gone": lambda shop: shutil.rmtree(shop.path("t")),
}


@pytest.mark.parametrize("words", HARMS)
def test_a_harmed_copy_stops_and_the_others_go_on(two, cli, words):
    two.follow(TOUCH, tables=BOTH)
    HARMS[words](two)
    assert words in cli("mirror", two.uri, two.lake, "--status", status=1).stdout
    two(TOUCH)
    with pytest.raises(parka.CommitConflictError, match=rf"{words}.*--resync public\.t"):
        two.mirror()
    two.assert_equal("u")
    assert not parka.mirror_verify(two.uri, two.lake)

    cli("mirror", two.uri, two.lake, "--resync", "public.t")
    two.follow(TOUCH, tables=BOTH)


def test_a_damaged_copy_is_made_anew_by_a_resync(two):
    for file in Path(two.path("t")).glob("*.parquet"):
        file.write_bytes(b"damaged")
    two(TOUCH)
    with pytest.raises(parka.CommitConflictError, match="--resync"):
        two.mirror()
    parka.mirror_resync(two.uri, two.lake, "t")
    two.follow(TOUCH, tables=BOTH)


def test_services_and_erasures_are_no_foreign_writes(two):
    two.follow(TOUCH, "DELETE FROM t WHERE id = 2")
    two.table("t").compact()
    two.table("t").erase("id = 2")
    two.follow(TOUCH)


def test_a_table_of_the_users_own_is_never_replaced(shop):
    shop(TABLES)
    parka.write_hudi(shop.path("t"), pa.table({"mine": [1]}), record_key="mine")
    with pytest.raises(parka.CommitConflictError, match="no mirror made"):
        shop.mirror()
    with pytest.raises(parka.CommitConflictError, match="no mirror made"):
        parka.mirror_resync(shop.uri, shop.lake, "*")
    assert shop.rows("t") == [{"mine": 1}]


def test_verify_names_planted_differences(two, cli):
    two("CREATE TABLE loose (n int); ALTER TABLE loose REPLICA IDENTITY FULL; INSERT INTO loose VALUES (1), (1)")
    assert "The copy equals the source" in cli("mirror", two.uri, two.lake, "--verify").stdout

    two("INSERT INTO u SELECT n, 'v' FROM generate_series(10, 400) n")
    two.mirror()
    two.table("t").upsert(pa.table({"id": [1, 9], "v": ["other", "extra"]}))
    two.table("t").delete("id = 2")
    two.table("loose").append(pa.table({"n": pa.array([1], pa.int32())}))
    two.table("u").delete("id > 9")

    found = {table.table: table for table in parka.mirror_verify(two.uri, two.lake).tables}
    assert found["public.t"].differences == {"id=1": "different", "id=2": "missing", "id=9": "extra"}
    assert found["public.loose"].differences == {"n=1": "extra"}
    assert (len(found["public.u"].differences), found["public.u"].more_differences) == (100, True)
    assert "id=9: only in the copy" in cli("mirror", two.uri, two.lake, "--verify", status=1).stdout


def test_verify_finds_what_the_mirror_cannot_know(two):
    """A change of the system's own catalog alters a value with no message, and no ALTER."""
    two("ALTER TABLE t ADD c int DEFAULT 7")
    two.mirror()
    two("UPDATE t SET c = 7 WHERE id > 1")
    two("UPDATE pg_attribute SET atthasmissing = false WHERE attrelid = 't'::regclass AND attname = 'c'")
    [found, other] = parka.mirror_verify(two.uri, two.lake).tables
    assert (found.state, found.problem, found.differences) == ("mirrored", None, {"id=1": "different"})
    assert not other.differences


def test_other_processes_beside_a_running_mirror(two, cli):
    with two.start(cli, "--commit-every", "1h", log=subprocess.DEVNULL) as running:
        try:
            eventually(lambda: two.status().running)
            assert "another process is mirroring" in cli("mirror", two.uri, two.lake, "--once", status=1).stderr

            two(TOUCH)
            assert json.loads(cli("mirror", two.uri, two.lake, "--verify", "--json").stdout)["equal"]
            two.assert_equal("t")
            two.table("t").delete("id = 1")
            assert not parka.mirror_verify(two.uri, two.lake)
            assert parka.mirror_resync(two.uri, two.lake, "t").num_commits == 0
            two.assert_equal("t")
        finally:
            running.kill()
    eventually(lambda: not two.status().running)
    assert "was killed" in two.status().problem

    with two.start(cli, log=subprocess.DEVNULL) as running:
        eventually(lambda: not two.status().stopped)
        running.send_signal(signal.SIGTERM)
    assert running.returncode == 0
    eventually(lambda: not two.status().running)
    assert not two.status().stopped


def test_two_mirrors_of_one_database_and_their_end(two, tmp_path):
    other = tmp_path / "other"
    parka.mirror(two.uri, other, tables="u", once=True)
    two.follow(TOUCH, tables=BOTH)
    assert [table.table for table in parka.mirror_verify(two.uri, other).tables] == ["public.u"]

    parka.mirror_drop(two.uri, two.lake)
    assert parka.mirror_verify(two.uri, other)
    parka.mirror_drop(two.uri, other)
    assert not leftovers(two)
    with pytest.raises(parka.TableNotFoundError, match="no mirror"):
        two.status()
    two.follow(TOUCH, copies=BOTH, tables=BOTH)


def test_after_a_stop_the_finished_tables_are_not_copied_again(shop):
    shop(TABLES)
    shop.mirror(stop=lambda: shop.commits)
    assert shop.copied() == ["t"]
    shop.follow(TOUCH, copies=["u"], tables=BOTH)


def test_the_slot_moves_on_while_only_other_tables_change(two):
    two("CREATE TABLE other (v text)")
    with parka.Monitor() as monitor, two.running(metrics=monitor):
        two(TOUCH, "INSERT INTO other SELECT large(n) FROM generate_series(1, 300) n")
        [(end,)] = two("SELECT pg_current_wal_lsn()::text")
        slot = f"FROM pg_replication_slots WHERE database = '{two.name}'"
        eventually(lambda: two(f"SELECT 1 {slot} AND confirmed_flush_lsn >= '{end}'"))

        samples = Samples(monitor.metrics())
        assert samples("rows_total", table="public.t", operation="update") == 1
        assert samples("retained_wal_bytes") > 0 and samples("lag_bytes") is not None and samples("lag_seconds") < 60
        two.table("u").delete("id = 1")
        eventually(lambda: not monitor.is_healthy())
    assert len(two.commits) == 2


def test_every_table_is_published(shop):
    shop(
        TABLES, "CREATE TABLE loose (n int); ALTER TABLE loose REPLICA IDENTITY FULL; INSERT INTO loose VALUES (1), (2)"
    )
    shop.mirror(publish=["iceberg", "delta"])
    for changes in [TOUCH, "UPDATE loose SET n = 3 WHERE n = 1"], ["ALTER TABLE t ALTER v TYPE int USING 7"]:
        shop(*changes)
        shop.mirror()
        assert not shop.notices or shop.copied() == ["t"]
        for name in "t", "loose":
            assert_views_hold(Path(shop.path(name)), shop.rows(name))


@pytest.mark.parametrize("formats", ["iceberg,delta", "delta"])
def test_a_view_that_refuses_a_column_stops_neither_the_copy_nor_the_other_view(shop, formats):
    shop(TABLES, "CREATE TABLE hours (id int PRIMARY KEY, at time)", "INSERT INTO hours VALUES (1, '9:00')")
    shop.mirror(publish=formats.split(","))
    names = "t", "u", "hours"
    shop("ALTER TABLE t ADD at time", "ALTER TABLE u ADD at time DEFAULT '8:00'")
    shop.follow(TOUCH, copies=["u"], tables=names)

    for name in names:
        folder = Path(shop.path(name))
        assert shop.told(f"{name} cannot be published as delta: column at: Delta has no type for time")
        assert not list(folder.glob("_delta_log/*.json"))
        if "iceberg" in formats:
            assert_views_hold(folder, shop.rows(name), readers=[by_pyiceberg])

    shop.follow("ALTER TABLE t DROP at")
    shop.mirror()
    assert list(Path(shop.path("t")).glob("_delta_log/*.json"))


def test_a_lake_on_s3(shop, lake):
    shop.lake = f"{lake.uri}/shop"
    shop.follow(TABLES, copies=BOTH)
    with shop.running():
        shop(TOUCH)
        shop.wait()
        assert parka.mirror_verify(shop.uri, shop.lake)
    shop.assert_equal("t")
    assert parka.sql("FROM public.t", warehouse=shop.lake, consistent=True).to_arrow().num_rows == 5


def test_a_pipeline_reads_postgres(shop, tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO", "parka")
    shop(TABLES)
    monkeypatch.setenv("SHOP", shop.uri)
    (tmp_path / "shop.toml").write_text("""
        [[hop]]
        name = "odd"
        source = { table = "lake/public.db/t" }
        sql = "SELECT * FROM source WHERE id % 2 = 1"
        table = "odd"
        record_key = "id"

        [[hop]]
        name = "shop"
        source = { postgres = "${SHOP}", tables = ["t"] }
        table = "lake"
    """)
    pipeline = parka.Pipeline.load(tmp_path / "shop.toml")
    for change in "SELECT", TOUCH, "DELETE FROM t WHERE id = 3", "ALTER TABLE t ALTER v TYPE text USING 'new'":
        shop(change)
        pipeline.run(once=True)
        rows = parka.HudiTable(tmp_path / "odd").read_snapshot().to_arrow().sort_by("id").to_pylist()
        assert [tuple(row.values()) for row in rows] == shop("SELECT * FROM t WHERE id % 2 = 1 ORDER BY id")
    assert [(hop.strategy, hop.state) for hop in pipeline.status()] == [("mirror", "idle"), ("row-wise", "idle")]
    assert " in public.db/t: " in caplog.text
