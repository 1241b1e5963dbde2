"""The mirror follows changes of the schema, and copies a table again only where it has to."""

import psycopg
import pytest
from mirroring import eventually

import parka

TABLE = """
    CREATE TYPE mood AS ENUM ('calm', 'glad');
    CREATE TYPE pair AS (a int);
    CREATE TABLE t (id int PRIMARY KEY, n int, v varchar(5), d numeric(5,2), m mood, p pair, ms mood[]);
    INSERT INTO t SELECT n, n, 'v', n, 'calm', '(1)', '{calm}' FROM generate_series(1, 5) n"""
TOUCH = "UPDATE t SET n = n + 1 WHERE id = 1"


@pytest.fixture
def table(shop):
    shop(TABLE)
    shop.mirror()
    return shop


def test_changes_that_leave_the_rows_alone_need_no_copy(table):
    for change in [
        "ALTER TABLE t ADD c text; UPDATE t SET c = 'new' WHERE id = 2",
        "ALTER TABLE t ADD e int; ALTER TABLE t ALTER e SET DEFAULT 3; INSERT INTO t (id, n) VALUES (9, 9)",
        "ALTER TABLE t ALTER v TYPE varchar(20); UPDATE t SET v = 'much longer'",
        "VACUUM FULL t",
        "ALTER TABLE t ALTER n SET NOT NULL",
        "CLUSTER t USING t_pkey",
        "CREATE INDEX ON t (n); ALTER TABLE t REPLICA IDENTITY FULL",
        "ALTER TABLE t REPLICA IDENTITY DEFAULT",
    ]:
        table.follow(TOUCH, change, TOUCH)
    table.follow("ALTER TABLE t ADD quiet int")
    table.follow("ALTER TABLE t DROP ms")
    table.follow("ALTER TYPE mood ADD VALUE 'sad' BEFORE 'calm'", "UPDATE t SET m = 'sad' WHERE id = 1")


def test_changes_that_alter_rows_without_a_message(table):
    for change in [
        "ALTER TABLE t ADD c int DEFAULT 7",
        "ALTER TABLE t ADD e int DEFAULT 8; ALTER TABLE t ALTER e DROP DEFAULT",
        "ALTER TABLE t ADD r float8 DEFAULT random()",
        "ALTER TABLE t ALTER n TYPE int USING n * 10",
        "ALTER TABLE t ALTER n TYPE bigint",
        "ALTER TABLE t ALTER id TYPE bigint",
        "ALTER TABLE t ALTER d TYPE numeric(9,2)",
        "ALTER TABLE t ALTER c TYPE text USING 'x' || c",
        "ALTER TYPE mood RENAME VALUE 'calm' TO 'still'",
        "ALTER TYPE pair ADD ATTRIBUTE b text",
    ]:
        before = len(table.table("t").timeline())
        table.follow(TOUCH, change, TOUCH, copies=["t"])
        assert len(table.commits) == 1 and len(table.table("t").timeline()) > before, change


def test_renames_and_drops_need_no_copy(table):
    touch = "UPDATE t SET m = 'glad' WHERE id = 1; INSERT INTO t (id) SELECT max(id) + 1 FROM t"
    first = table.table("t").latest_commit()
    for changes in [
        ["ALTER TABLE t RENAME v TO w"],
        ["ALTER TABLE t ADD k int; UPDATE t SET k = 7 * id"],
        ["ALTER TABLE t RENAME n TO x", "UPDATE t SET x = -1 WHERE id = 2", "ALTER TABLE t RENAME k TO n"],
        ['ALTER TABLE t RENAME x TO "Unit price"'],
        ["ALTER TABLE t DROP w, DROP p"],
        ["ALTER TABLE t DROP d; ALTER TABLE t ADD d text", "UPDATE t SET d = 'new' WHERE id = 3"],
    ]:
        table.follow(touch, *changes, touch)
    assert "v" in table.table("t").read_snapshot(first).schema.names
    assert parka.mirror_verify(table.uri, table.lake)

    # With no rows from around the change, nothing can be in doubt. With some, these look the same before and after.
    table.follow("ALTER TABLE t DROP d; ALTER TABLE t ADD d text")
    table.follow("UPDATE t SET d = 'old'", "ALTER TABLE t DROP d; ALTER TABLE t ADD d text", copies=["t"])
    table.follow(touch, "ALTER TABLE t RENAME n TO o", touch)


def test_renames_and_drops_without_a_key_and_in_partitions(shop):
    shop(
        "CREATE TABLE bare (a int, b int, c text); ALTER TABLE bare REPLICA IDENTITY FULL",
        "INSERT INTO bare VALUES (1, 1, 'x'), (1, 2, 'x'), (2, 3, 'y')",
        "CREATE TABLE t (id int PRIMARY KEY, a int, b int) PARTITION BY RANGE (id)",
        "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); INSERT INTO t VALUES (1, 2, 3)",
    )
    shop.mirror()
    both = ("t", "bare")
    shop.follow(
        "DELETE FROM bare WHERE b = 2; ALTER TABLE bare DROP b; ALTER TABLE bare RENAME a TO b",
        "UPDATE bare SET b = 9 WHERE c = 'y'",
        "UPDATE t SET a = 4; ALTER TABLE t DROP a; ALTER TABLE t RENAME b TO a; INSERT INTO t VALUES (2, 5)",
        tables=both,
    )

    shop.follow(
        "CREATE TABLE high (a int, id int PRIMARY KEY); ALTER TABLE t ATTACH PARTITION high DEFAULT", copies=["t"]
    )
    shop.follow("INSERT INTO t VALUES (11, 6)", "ALTER TABLE t RENAME a TO c", copies=["t"])


def test_changes_that_are_undone_before_the_mirror_looks(table):
    table.follow("ALTER TABLE t DROP ms")
    swap = "ALTER TABLE t RENAME n TO x; ALTER TABLE t RENAME id TO n; ALTER TABLE t RENAME x TO id"
    for changes in [
        (swap, "UPDATE t SET id = 77 WHERE n = 2", swap),
        ("ALTER TABLE t ADD c int; UPDATE t SET c = 1", "ALTER TABLE t DROP c; ALTER TABLE t ADD c int"),
        ("ALTER TABLE t ADD e int DEFAULT 7", "VACUUM FULL t"),
        ("ALTER TYPE mood ADD VALUE 'new'", "UPDATE t SET m = 'new'", "ALTER TYPE mood RENAME VALUE 'new' TO 'old'"),
    ]:
        table.follow(*changes, copies=["t"])

    [(publication,)] = table("SELECT pubname FROM pg_publication")
    alter = f"ALTER PUBLICATION {publication}"
    table.follow(f"{alter} DROP TABLE t", TOUCH, f"{alter} ADD TABLE t", copies=["t"])
    table.follow(f"{alter} SET (publish = 'insert')", TOUCH, copies=["t"])
    table.follow(TOUCH)


def test_another_key_makes_the_table_anew(table):
    rekey = "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY ({})"
    table.follow(rekey.format("n, id"), TOUCH, copies=["t"])
    assert table.told("without its history") and table.table("t").describe()["record_key"] == ["n", "id"]

    table.table("t").hold("audit", table.table("t").latest_commit())
    table(rekey.format("id"))
    with pytest.raises(parka.CommitConflictError, match=r"a hold or a savepoint.*--resync public\.t"):
        table.mirror()
    parka.mirror_resync(table.uri, table.lake, "public.t")
    table.follow(TOUCH)
    table.follow("ALTER TABLE t ALTER id TYPE text", copies=["t"])


def test_a_table_is_published_only_while_its_updates_would_work(shop):
    shop(
        "CREATE TABLE t (id int PRIMARY KEY, n int)",
        "CREATE TABLE bare (n int)",
        "CREATE TABLE later (n int PRIMARY KEY DEFERRABLE)",
        "CREATE TABLE nothing (n int PRIMARY KEY); ALTER TABLE nothing REPLICA IDENTITY NOTHING",
        "CREATE UNLOGGED TABLE fast (n int PRIMARY KEY)",
        "CREATE TABLE none ()",
    )
    shop.mirror()
    skipped = {table.table: table.reason for table in shop.status().tables if table.state == "skipped"}
    assert len(skipped) == 5 and all(shop.told(f"{name} is skipped") for name in skipped)
    names = "bare", "later", "nothing", "fast"
    shop(*(f"INSERT INTO {name} VALUES (1); UPDATE {name} SET n = 2" for name in names))

    mends = (skipped[f"public.{name}"].partition("run: ")[2] for name in names)
    shop.follow(*mends, copies=names, tables=names)

    with shop.running():
        shop("INSERT INTO t VALUES (1, 1)", "ALTER TABLE t DROP CONSTRAINT t_pkey")
        eventually(lambda: shop.states()["public.t"] == "blocked")
        shop("UPDATE t SET n = 2")
        assert shop.status().stopped
        shop("ALTER TABLE t ADD PRIMARY KEY (id)")
        eventually(lambda: shop.states()["public.t"] == "mirrored")
    shop.assert_equal("t")


def test_tables_come_go_and_are_renamed(table):
    table.follow("CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u SELECT * FROM t", copies=["u"], tables=["u"])
    table.follow("DELETE FROM u WHERE id > 1", "DROP TABLE u")
    assert table.told("public.u is gone") and table.states()["public.u"] == "dropped"
    assert [row["id"] for row in table.rows("u")] == [1] and not table.status().stopped

    table.follow(
        "CREATE TABLE u (id int PRIMARY KEY, other text)", "INSERT INTO u VALUES (4)", copies=["u"], tables=["u"]
    )
    table.follow("DROP TABLE u; CREATE TABLE u (id int PRIMARY KEY, other text)", copies=["u"], tables=["u"])
    swap = "ALTER TABLE t RENAME TO x; ALTER TABLE u RENAME TO t; ALTER TABLE x RENAME TO u"
    table.follow(TOUCH, swap, "INSERT INTO t VALUES (8)", copies=["t", "u"], tables=["t", "u"])
    table.follow("ALTER TABLE t RENAME TO w", "INSERT INTO w VALUES (9)", copies=["w"], tables=["w"])
    assert table.rows("t") == [{"id": 8, "other": None}]

    table.mirror(tables="w")
    assert table.states()["public.u"] == "unselected"
    assert table("SELECT tablename FROM pg_publication_tables") == [("w",)]


def test_a_partitioned_table_is_one_table(shop):
    shop(
        "CREATE TABLE t (id int, day int, body text, PRIMARY KEY (id, day)) PARTITION BY RANGE (day)",
        "CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (10)",
        "CREATE TABLE t2 PARTITION OF t FOR VALUES FROM (10) TO (20) PARTITION BY HASH (id)",
        "CREATE TABLE t2a PARTITION OF t2 FOR VALUES WITH (MODULUS 1, REMAINDER 0)",
        "CREATE TABLE t3 (body text, gone int, day int NOT NULL, id int NOT NULL); ALTER TABLE t3 DROP gone",
        "ALTER TABLE t ATTACH PARTITION t3 FOR VALUES FROM (20) TO (30)",
    )
    fill = "INSERT INTO t SELECT n, n, large(n) FROM generate_series(0, 29, 3) n"
    shop.follow(fill, copies=["t"])
    assert list(shop.states()) == ["public.t"]
    shop.follow("UPDATE t SET day = 29 - day", "UPDATE t SET id = id + 100", "DELETE FROM t WHERE day = 26")
    shop.follow("ALTER TABLE t ADD c int", "UPDATE t SET c = id")
    shop.follow("TRUNCATE t", fill)

    shop.follow("TRUNCATE t1", copies=["t"])
    shop.follow("CREATE TABLE t4 PARTITION OF t DEFAULT", "INSERT INTO t VALUES (1, 50)", copies=["t"])
    shop.follow("ALTER TABLE t DETACH PARTITION t3", copies=["t", "t3"], tables=["t", "t3"])
    shop.follow(
        "DELETE FROM t3 WHERE day = 21", "ALTER TABLE t ATTACH PARTITION t3 FOR VALUES FROM (20) TO (30)", copies=["t"]
    )
    shop.follow("DROP TABLE t4", copies=["t"])
    shop.follow("ALTER TABLE t ADD e int DEFAULT 1", copies=["t"])


def test_a_new_partition_with_no_identity_is_never_published(shop):
    shop(
        "CREATE TABLE t (n int) PARTITION BY LIST (n)",
        "CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1); ALTER TABLE t1 REPLICA IDENTITY FULL",
    )
    shop.follow("INSERT INTO t VALUES (1)", copies=["t"])
    shop("CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2)", "UPDATE t SET n = 2", "DELETE FROM t")
    with pytest.raises(parka.CommitConflictError, match=r"ALTER TABLE public\.t2 REPLICA IDENTITY FULL"):
        shop.mirror()


def test_a_child_by_inheritance_is_a_table_of_its_own(shop):
    shop("CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE child () INHERITS (t)")
    shop("INSERT INTO t VALUES (1); INSERT INTO child VALUES (2)")
    shop.mirror()
    shop("UPDATE t SET id = id + 10")
    shop.mirror()
    assert shop.rows("t") == [{"id": 11}] and shop.states()["public.child"] == "skipped"


def test_generated_columns(shop):
    shop("CREATE TABLE t (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED)")
    shop("CREATE TABLE loose (LIKE t INCLUDING GENERATED); ALTER TABLE loose REPLICA IDENTITY FULL")
    shop("INSERT INTO t VALUES (1, 1); INSERT INTO loose VALUES (1, 1)")
    shop.mirror()
    without = [] if shop.connection.info.server_version >= 180000 else ["twice"]
    assert shop.told("'twice' is left out") == bool(without)

    shop("UPDATE t SET n = 2; UPDATE loose SET n = 2")
    shop.mirror()
    for table in "t", "loose":
        shop.assert_equal(table, without=without)
    shop.follow("ALTER TABLE t ALTER twice DROP EXPRESSION", copies=["t"] if without else [])


def test_names_are_mended_and_kept_apart(shop):
    columns = '"a b" int, a_b int, "A_B" int, "1st" int, "x""%s" int, _hoodie_is_deleted bool, _hoodie_record_key text'
    folders = {
        '"Order Items"': "public.db/Order_Items_2",
        "order_items": "public.db/order_items",
        '"My Shop"."it\'s/../%s"': "my_shop.db/it_s_s",
    }
    shop('CREATE SCHEMA "My Shop"', *(f'CREATE TABLE {name} ("the id" int PRIMARY KEY, {columns})' for name in folders))
    for key in 1, 2:
        shop(*(f"INSERT INTO {name} VALUES ({key}, 2, 3, 4, 5, 6, true, 'k')" for name in folders))
        shop.mirror()

    assert sorted(table.folder for table in shop.status().tables) == sorted(folders.values())
    for name, folder in folders.items():
        shop.assert_equal(name, folder)
    found = parka.sql("SELECT `a b` AS spaced FROM public.order_items", warehouse=shop.lake).to_arrow()
    assert found.to_pylist() == [{"spaced": 2}] * 2


@pytest.mark.parametrize("change", ["ALTER TABLE t ALTER n TYPE int USING -n", "TRUNCATE t", "ALTER TABLE t DROP v"])
def test_a_table_that_is_altered_between_the_snapshot_and_its_copy(shop, change):
    """A rewrite ignores snapshots, so the table would seem empty."""
    shop("CREATE TABLE a (id int PRIMARY KEY)", TABLE)
    shop.mirror(on_commit=lambda commit: commit.table == "public.a" and shop(change, "INSERT INTO t VALUES (9, 9)"))
    shop.assert_equal("t")
    assert [commit.num_inserts for commit in shop.table("t").timeline() if commit.num_inserts is not None] == [
        shop.read("t").num_rows
    ]


def test_a_locked_table_is_copied_later_and_the_others_go_on(shop):
    shop("CREATE TABLE a (id int PRIMARY KEY)", TABLE)
    with psycopg.connect(shop.uri) as other:

        def lock(commit):
            if commit.is_copy and commit.table == "public.a":
                other.execute("LOCK TABLE t")
                shop("INSERT INTO a VALUES (1)")
            elif commit.table == "public.a":
                other.rollback()

        shop.mirror(on_commit=lock)
    assert shop.told("public.t is locked")
    shop.assert_equal("t")
