"""The mirror's rows: the first copy, changes of every kind, keys, large values and changelogs."""

import time
from pathlib import Path

import psycopg
import pytest
from mirroring import eventually

import parka


def test_a_copy_and_its_changes(shop):
    shop(
        "CREATE TABLE t (id int PRIMARY KEY, v text)", "INSERT INTO t SELECT n, 'v' || n FROM generate_series(1, 99) n"
    )
    assert shop.mirror().num_records == 99
    shop.assert_equal("t")
    described = shop.table("t").describe()
    assert (described["table_type"], described["record_key"]) == ("mor", ["id"])

    shop.follow(
        "UPDATE t SET v = NULL WHERE id < 10; DELETE FROM t WHERE id > 90; INSERT INTO t VALUES (95, 'back')",
        "UPDATE t SET id = -id WHERE id % 7 = 0",
        "BEGIN; DELETE FROM t; ROLLBACK",
        "BEGIN; SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; INSERT INTO t VALUES (200, 'kept'); COMMIT",
    )
    assert len(shop.commits) == 1
    assert shop.mirror().num_commits == 0

    shop.follow(
        "INSERT INTO t VALUES (300, 'gone'); TRUNCATE t; INSERT INTO t VALUES (1, 'a'), (2, 'b')",
        "DELETE FROM t WHERE id = 2",
    )
    shop.follow("TRUNCATE t")


def test_a_large_table_is_read_in_ranges_under_one_snapshot(shop):
    shop(
        "CREATE TABLE t (id int PRIMARY KEY, n int, pad text) WITH (fillfactor = 10)",
        "INSERT INTO t SELECT n, 0, repeat('x', 500) FROM generate_series(1, 5000) n",
        "CREATE TABLE a (id int PRIMARY KEY)",
    )
    assert shop("SELECT pg_relation_size('t') > 32 << 20") == [(True,)]

    # The first commit falls between the snapshot and the reading of the second table.
    def change(commit):
        if commit.is_copy:
            shop("UPDATE t SET n = n + 1 WHERE id % 100 = 0", "INSERT INTO a SELECT count(*) FROM a")

    shop.mirror(threads=3, on_commit=change)
    shop.mirror()
    for table in "t", "a":
        shop.assert_equal(table)
    assert not shop.copied()


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_large_values_that_an_update_leaves_alone(shop, identity):
    shop(
        "CREATE TABLE t (id int PRIMARY KEY, n int, body text, raw bytea, words text[])",
        f"ALTER TABLE t REPLICA IDENTITY {identity}",
        "INSERT INTO t SELECT n, 0, large(n), large(-n)::bytea, ARRAY[large(n), NULL] FROM generate_series(1, 9) n",
    )
    shop.mirror()
    shop.follow(
        "UPDATE t SET n = 1",
        "UPDATE t SET id = 11 WHERE id = 1; UPDATE t SET id = 1 WHERE id = 2; UPDATE t SET id = 2 WHERE id = 11",
        "UPDATE t SET body = large(33) WHERE id = 3; UPDATE t SET n = 2 WHERE id = 3",
        "UPDATE t SET id = 13 WHERE id = 3",
        "DELETE FROM t WHERE id = 4; INSERT INTO t VALUES (4, 0, large(44)); UPDATE t SET n = 3 WHERE id = 4",
        "UPDATE t SET raw = NULL WHERE id = 5; UPDATE t SET n = 4 WHERE id = 5",
    )
    shop.follow("UPDATE t SET id = id + 100")
    shop.follow("TRUNCATE t; INSERT INTO t VALUES (101, 0, large(7)); UPDATE t SET n = 1")
    shop.follow("ALTER TABLE t ADD more text", "UPDATE t SET more = large(8)", "UPDATE t SET n = 2")


def test_a_key_that_is_itself_a_large_value(shop):
    shop(
        "CREATE TABLE t (id text PRIMARY KEY, n int, body text)",
        "ALTER TABLE t ALTER id SET STORAGE EXTERNAL",
        "INSERT INTO t SELECT large(n, 78), 0, large(n) FROM generate_series(1, 3) n",
    )
    shop.mirror()
    shop.follow(
        "UPDATE t SET n = 1", "DELETE FROM t WHERE id = large(1, 78)", "UPDATE t SET id = 'x' WHERE id = large(2, 78)"
    )


def test_a_transaction_that_is_larger_than_the_memory_limit(shop, cli):
    shop("CREATE TABLE t (id int PRIMARY KEY, n int, body text)", "CREATE TABLE a (id int PRIMARY KEY)")
    shop.mirror()
    shop(
        "INSERT INTO a VALUES (1);"
        " INSERT INTO t SELECT n, 0, repeat(md5(n::text), 50) FROM generate_series(1, 100000) n;"
        " INSERT INTO a VALUES (2)"
    )
    flags = "--once", "--memory-limit", "32MB", "--commit-every", "1ms", "--threads", "2"
    with shop.start(cli, *flags) as process:
        peak_kb = 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak_kb = max([peak_kb, *(int(line.split()[1]) for line in status if line.startswith("VmHWM"))])
            time.sleep(0.01)
    assert process.returncode == 0
    assert 0 < peak_kb < 64 << 10  # The rows are 160 MB.

    assert [commit.num_inserts for commit in shop.table("t").timeline() if commit.num_inserts] == [100000]
    assert parka.mirror_verify(shop.uri, shop.lake)


def test_more_lookups_than_fit_in_memory_copy_the_table_again(shop):
    shop(
        "CREATE TABLE t (n int)",
        "ALTER TABLE t REPLICA IDENTITY FULL",
        "INSERT INTO t SELECT generate_series(1, 20000)",
    )
    shop.mirror()
    shop("UPDATE t SET n = -n")
    shop.mirror(memory_limit="16MB")
    assert shop.copied() == ["t"] and shop.told("memory limit")
    shop.assert_equal("t")


def test_a_table_without_a_key_keeps_its_equal_rows(shop):
    shop(
        "CREATE TABLE t (a int, b text, f float8, body text)",
        "ALTER TABLE t REPLICA IDENTITY FULL",
        "INSERT INTO t SELECT n % 3, NULL, 'NaN', large(n % 3) FROM generate_series(1, 12) n",
    )
    shop.mirror()
    assert shop.table("t").describe()["record_key"] == []
    one = "ctid = (SELECT min(ctid) FROM t WHERE a = {})"
    shop.follow(f"DELETE FROM t WHERE {one.format(0)}", f"UPDATE t SET b = '' WHERE {one.format(1)}")
    assert len(shop.commits) == 1
    shop.follow(
        "INSERT INTO t SELECT * FROM t", "UPDATE t SET a = a WHERE a = 2", f"DELETE FROM t WHERE {one.format(2)}"
    )
    shop.follow("INSERT INTO t VALUES (7), (7)", f"DELETE FROM t WHERE {one.format(7)}")
    shop.follow("ALTER TABLE t ADD c int", f"UPDATE t SET c = 1 WHERE {one.format(0)}", "DELETE FROM t WHERE a = 1")
    shop.table("t").compact()
    shop.follow("DELETE FROM t WHERE a = 2")
    shop.follow("TRUNCATE t; INSERT INTO t VALUES (1), (1), (2); DELETE FROM t WHERE a = 2")
    assert not shop.table("t").verify()


def test_a_deferrable_key_may_repeat_within_a_statement(shop):
    shop(
        "CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v int)",
        "ALTER TABLE t REPLICA IDENTITY FULL",
        "INSERT INTO t SELECT n, n FROM generate_series(1, 9) n",
    )
    shop.mirror()
    shop.follow("UPDATE t SET id = id + 1")


def test_a_unique_index_serves_as_the_key(shop):
    shop(
        "CREATE TABLE t (id int PRIMARY KEY, code text NOT NULL, body text)",
        "CREATE UNIQUE INDEX codes ON t (code) INCLUDE (id)",
        "ALTER TABLE t REPLICA IDENTITY USING INDEX codes",
        "INSERT INTO t VALUES (1, 'a', large(1)), (2, 'b', large(2))",
    )
    shop.mirror()
    assert shop.table("t").describe()["record_key"] == ["code"]
    shop.follow(
        "UPDATE t SET id = 3 WHERE id = 1", "UPDATE t SET code = 'c' WHERE id = 2", "DELETE FROM t WHERE id = 3"
    )


KEYS = {
    "float8": ["'NaN'", "'Infinity'", "'-0'", "1e-320", "0.1"],
    "real": ["'NaN'", "0.1", "0.10000001", "'-0'", "3e38"],
    "bytea": [r"'\x00'", r"'\x0000'", r"'\xff'", "'a,b'", "'__null__'"],
    "numeric": ["1.0", "2.00", "'NaN'", "1e50", "0"],
    "numeric(12,9)": ["1", "0", "0.000000001", "-1", "10"],
    "timestamptz": ["'2024-01-01'", "'2024-01-01 00:00:00.000001'", "'1900-01-01'", "'1969-12-31'", "'9999-01-01'"],
    "uuid": [f"md5('{n}')::uuid" for n in range(5)],
    "int[]": ["'{}'", "'{1}'", "'{1,NULL}'", "'{{1}}'", "'{2}'"],
    "text": ["'__null__'", "'__empty__'", "' '", "'a,b'", "'id:1'"],
}


def test_keys_of_every_kind(shop):
    tables = [f"t{number}" for number in range(len(KEYS))]
    for table, (kind, keys) in zip(tables, KEYS.items(), strict=True):
        shop(f"CREATE TABLE {table} (id {kind} PRIMARY KEY, n int, body text)")
        shop(*(f"INSERT INTO {table} VALUES ({key}, {n}, large({n}))" for n, key in enumerate(keys[:4])))
    shop.mirror()

    for table, keys in zip(tables, KEYS.values(), strict=True):
        shop(f"UPDATE {table} SET n = n + 10", f"DELETE FROM {table} WHERE n = 11")
        shop(f"UPDATE {table} SET id = {keys[4]} WHERE n = 12")
    shop.follow("UPDATE t3 SET id = 1.000 WHERE id = 1", tables=tables)
    assert all(shop.table(table).describe()["record_key"] == ["id"] for table in tables)


@pytest.mark.parametrize("is_there_first", [True, False])
def test_keys_that_hudi_would_confuse_or_refuse(shop, is_there_first):
    tables = "empty", "pair", "hidden"
    shop(
        "CREATE TABLE empty (a text PRIMARY KEY, n int, body text)",
        "CREATE TABLE pair (a text, b text, n int, body text, PRIMARY KEY (a, b))",
        "CREATE TABLE hidden (LIKE pair INCLUDING ALL)",
        "INSERT INTO empty VALUES ('a', 0, large(1))",
        "INSERT INTO pair VALUES ('x,b:y', 'z', 0, large(2))",
        "INSERT INTO hidden VALUES ('', 'z', 0, large(3))",
    )
    if not is_there_first:
        shop.mirror()
        assert shop.table("hidden").describe()["record_key"] == ["a", "b"]
    shop(
        "INSERT INTO empty VALUES ('', 1, large(4))",
        "INSERT INTO pair VALUES ('x', 'y,b:z', 1, large(5))",
        "INSERT INTO hidden VALUES ('__empty__', 'z', 1, large(6))",
    )
    shop.follow("SELECT", copies=tables, tables=tables)
    assert shop.told("has no record key")
    shop.follow(*(f"UPDATE {table} SET n = n + 2; DELETE FROM {table} WHERE n = 2" for table in tables), tables=tables)


def test_a_query_reads_all_tables_as_of_one_transaction(shop, cli):
    shop("CREATE TABLE a (id int PRIMARY KEY, n int)", "CREATE TABLE b (LIKE a INCLUDING ALL)")
    shop("INSERT INTO a VALUES (1, 100); INSERT INTO b VALUES (1, 0)")
    shop.mirror()
    query = "SELECT a.n AS a, b.n AS b FROM public.a JOIN public.b USING (id)"
    seen = []

    def look(_):
        seen.append([parka.sql(query, warehouse=shop.lake, consistent=c).to_arrow().to_pylist() for c in (False, True)])

    shop("UPDATE a SET n = 70; UPDATE b SET n = 30")
    shop.mirror(on_commit=look)
    assert seen[0] == [[{"a": 70, "b": 0}], [{"a": 100, "b": 0}]]
    assert cli("sql", "--warehouse", shop.lake, "--consistent", "--format", "csv", query).stdout == "a,b\n70,30\n"
    assert "public.a" in cli("sql", "--warehouse", shop.lake, "SHOW TABLES").stdout

    shop("ALTER TABLE b DROP CONSTRAINT b_pkey")
    with pytest.raises(parka.CommitConflictError):
        shop.mirror()
    with pytest.raises(parka.BadInputError, match="no longer being mirrored"):
        parka.sql(query, warehouse=shop.lake, consistent=True)


def test_a_transaction_that_is_open_during_the_copy_arrives_once(shop):
    shop("CREATE TABLE t (n int)", "ALTER TABLE t REPLICA IDENTITY FULL", "CREATE TABLE a (id int PRIMARY KEY)")
    shop.mirror(tables="a")
    with shop.connect() as other:
        other.execute("BEGIN; INSERT INTO t VALUES (1)")
        with shop.running(tables="*"):
            eventually(lambda: shop("SELECT 1 FROM pg_replication_slots WHERE temporary"))
            other.execute("INSERT INTO t VALUES (2); COMMIT")
            shop("INSERT INTO t VALUES (3)")
            shop.wait()
    shop.assert_equal("t")


def test_the_changelog_has_every_change_in_order(shop):
    shop("CREATE TABLE t (id int PRIMARY KEY, v text, body text)", "INSERT INTO t VALUES (1, 'a', large(1))")
    shop.mirror(changelog=True)
    shop("UPDATE t SET v = NULL; UPDATE t SET id = 2", "DELETE FROM t", "TRUNCATE t")
    shop.follow("ALTER TABLE t ALTER v TYPE int USING 0", "INSERT INTO t VALUES (3, 4)", copies=["t"])
    [(now,)] = shop("SELECT now()")

    log = sorted(shop.read("t_changelog").to_pylist(), key=lambda row: (row["commit_lsn"], row["seq"]))
    assert [(row["op"], row["before"] and dict(row["before"]), row["after"] and dict(row["after"])) for row in log] == [
        ("copy", None, None),
        ("update", None, {"id": "1", "v": None}),
        ("update", {"id": "1"}, {"id": "2", "v": None}),
        ("delete", {"id": "2"}, None),
        ("truncate", None, None),
        ("insert", None, {"id": "3", "v": "4", "body": None}),
        ("copy", None, None),
    ]
    assert log[1]["xid"] == log[2]["xid"] != log[3]["xid"] and log[1]["lsn"] < log[2]["lsn"] < log[2]["commit_lsn"]
    assert 0 <= (now - log[1]["commit_time"]).total_seconds() < 600


def test_excluded_columns_never_leave_the_server(shop):
    shop("CREATE TABLE t (id int PRIMARY KEY, secret text, v text)", "INSERT INTO t VALUES (1, 'hunter2', 'a')")
    with pytest.raises(parka.BadInputError, match="excludes nothing"):
        shop.mirror(exclude="public.t.secrte")
    shop.mirror(exclude="t.secret", changelog=True)
    assert shop("SELECT attnames::text FROM pg_publication_tables") == [("{id,v}",)]

    # The option is stored, and follows the column through a rename.
    shop("UPDATE t SET v = 'b'", "ALTER TABLE t RENAME secret TO hush", "ALTER TABLE t ADD w int", "UPDATE t SET w = 1")
    shop.mirror()
    shop.assert_equal("t", without=["hush"])
    assert "hunter2" not in str(shop.rows("t_changelog"))

    # A migration has to take the table out of the publication first.
    for migration in "ALTER TABLE t ALTER w TYPE bigint", "ALTER TABLE t DROP v":
        with pytest.raises(psycopg.Error, match=r"publication|depend"):
            shop(migration)
        shop(f"ALTER PUBLICATION {shop.status().slot} DROP TABLE t; {migration}")
        shop.mirror()
        shop.assert_equal("t", without=["hush"])

    # The application's updates fail until the mirror has taken the table out of the publication.
    shop("ALTER TABLE t REPLICA IDENTITY FULL")
    with pytest.raises(psycopg.Error):
        shop("UPDATE t SET w = 2")
    with pytest.raises(parka.CommitConflictError, match="cannot leave columns out"):
        shop.mirror()
    shop("UPDATE t SET w = 2", "ALTER TABLE t REPLICA IDENTITY DEFAULT")
    with pytest.raises(parka.CommitConflictError, match="'id' is part of its replica identity"):
        shop.mirror(exclude="t.id")
    shop.mirror(exclude="")
    shop.assert_equal("t")
