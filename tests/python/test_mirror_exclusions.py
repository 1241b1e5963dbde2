"""What a mirror excludes stays out of the lake, whatever a migration does to it."""

from pathlib import Path

import pytest

import parka

USERS = """CREATE TABLE users (id int PRIMARY KEY, name text, password text);
           INSERT INTO users VALUES (1, 'Ada', 'hunter2')"""
EVENTS = """CREATE TABLE events (id int PRIMARY KEY, password text) PARTITION BY LIST (id);
            CREATE TABLE old (password text, id int NOT NULL);
            ALTER TABLE events ATTACH PARTITION old FOR VALUES IN (1);
            INSERT INTO events VALUES (1, 'hunter2')"""


def assert_no_secret(shop):
    folders = list(Path(shop.lake).glob("*.db/*"))
    assert folders
    for folder in folders:
        assert "hunter2" not in str(parka.HudiTable(folder).read_snapshot().to_arrow().to_pylist()), folder


def test_a_column_stays_excluded_in_partitions_and_heirs(shop):
    shop(USERS, EVENTS, "CREATE TABLE admins (PRIMARY KEY (id)) INHERITS (users)")
    shop("INSERT INTO admins VALUES (2, 'Bo', 'hunter2')")
    shop("CREATE TABLE late (id int PRIMARY KEY, password text)", "INSERT INTO late VALUES (1, 'hunter2')")
    shop.mirror(exclude="users.password,events.password,late.password")

    shop("ALTER TABLE events DETACH PARTITION old")
    shop("CREATE TABLE whole (id int PRIMARY KEY, password text) PARTITION BY LIST (id)")
    shop("ALTER TABLE whole ATTACH PARTITION late DEFAULT")
    shop.mirror()
    assert_no_secret(shop)
    for name in "admins", "old", "whole":
        shop.assert_equal(name, without=["password"])


def test_a_renamed_column_stays_excluded_when_the_patterns_grow(shop):
    shop(USERS, EVENTS)
    shop.mirror(exclude="*.password")
    shop("ALTER TABLE users RENAME password TO legacy")
    shop.mirror(exclude="*.password,users.name")
    assert_no_secret(shop)
    assert shop.rows("users") == [{"id": 1}]
    assert shop.told("column 'name' is now excluded, but the copy's history has its earlier values")


def test_an_excluded_table_stays_excluded(shop):
    shop(USERS, EVENTS, "CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE tmp_new (id int PRIMARY KEY)")
    shop.mirror(exclude="users,event*,tmp_*")
    shop("ALTER TABLE users RENAME TO people", "ALTER TABLE events DETACH PARTITION old")
    shop("ALTER TABLE tmp_new RENAME TO new")
    for _ in range(2):
        shop.mirror()
        assert_no_secret(shop)
        assert shop.told("'users' excluded it before it was renamed")
    states = {"public.t": "mirrored", "public.new": "mirrored", "public.people": "skipped", "public.old": "skipped"}
    assert shop.states() == states

    shop.mirror(exclude="event*")
    shop.assert_equal("people")


def test_an_excluded_table_that_replaces_a_mirrored_one_is_reported(shop):
    shop(USERS, "CREATE TABLE t (id int PRIMARY KEY)")
    shop.mirror(exclude="users")
    shop("DROP TABLE t; ALTER TABLE users RENAME TO t")
    with pytest.raises(parka.CommitConflictError, match=r"public\.t is not being mirrored: 'users' excluded it"):
        shop.mirror()
    assert_no_secret(shop)


@pytest.mark.parametrize(
    "migration",
    [
        "ALTER TABLE t ADD password text; UPDATE t SET password = 'hunter2', v = 'b'",
        "ALTER TABLE t ADD password text; UPDATE t SET password = 'hunter2', v = 'b'; ALTER TABLE t DROP password",
        "ALTER TABLE t ADD draft text; UPDATE t SET draft = 'hunter2', v = 'b'; ALTER TABLE t RENAME draft TO password",
    ],
)
def test_a_changelog_lacks_a_column_that_was_sent_before_the_mirror_saw_it(shop, migration):
    shop(USERS, "CREATE TABLE t (id int PRIMARY KEY, v text)", "INSERT INTO t VALUES (1, 'a')")
    shop.mirror(exclude="*.password", changelog=True)
    shop(migration)
    shop.mirror()
    assert_no_secret(shop)

    # Any other column is logged under the name that it had.
    shop("UPDATE t SET v = 'c'", "ALTER TABLE t RENAME v TO w")
    shop.mirror()
    updates = [dict(row["after"]) for row in shop.rows("t_changelog") if row["op"] == "update"]
    assert updates == [{"id": "1", "v": "b"}, {"id": "1", "v": "c"}]


def test_exclusions_go_by_name_in_another_database(shop):
    shop(USERS)
    shop.mirror(exclude="users.password")
    shop("ALTER TABLE users RENAME password TO legacy")
    shop.mirror()

    # As after a dump and a restore, the ids are others.
    moved = type(shop)(shop.server, shop.lake)
    shop.close()
    try:
        moved("CREATE TABLE users (id int PRIMARY KEY, legacy text, name text)")
        moved("INSERT INTO users VALUES (1, 'hunter2', 'Ada')")
        parka.mirror_resync(moved.uri, moved.lake, "*")
        assert moved.rows("users") == [{"id": 1, "name": "Ada"}]
    finally:
        moved.close()
