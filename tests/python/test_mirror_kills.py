"""A seeded workload runs while the mirror is killed and its server restarts. Plain SQL judges the copy at the end."""

import os
import random
import select
import subprocess
import threading
import time
from contextlib import suppress

import psycopg
import pyarrow.compute as pc
from postgres_server import Postgres

import parka
from support import soak_count

SEED = int(os.environ.get("PARKA_SEED", "1"))
KILLS = soak_count(8, 200)

# After every transaction, the column n adds up to 0 in `accounts` and in `entries`. And `counter` has the number of
# rows in `entries`, where a change that is applied twice would show.
SCHEMA = """
    CREATE TABLE accounts (id bigint PRIMARY KEY, n bigint, body text);
    INSERT INTO accounts SELECT n, 0, large(n) FROM generate_series(1, 40) n;
    CREATE TABLE entries (n bigint, body text); ALTER TABLE entries REPLICA IDENTITY FULL;
    CREATE TABLE counter (id int PRIMARY KEY, n bigint); INSERT INTO counter VALUES (1, 0);
    CREATE TABLE changing (id int PRIMARY KEY, n int, body text);
    CREATE TABLE parted (id int, day int, body text, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
    CREATE TABLE parted0 PARTITION OF parted FOR VALUES IN (0);
    CREATE TABLE parted1 PARTITION OF parted FOR VALUES IN (1)"""
COUNT = "UPDATE counter SET n = (SELECT count(*) FROM entries)"


def change_of_rows(chance, number):
    def account():
        return f"id = (SELECT id FROM accounts ORDER BY id OFFSET {chance.randrange(40)} LIMIT 1)"

    amount, key = chance.randint(1, 3), chance.randrange(30)
    transfer = "; ".join(f"UPDATE accounts SET n = n {sign} {amount} WHERE {account()}" for sign in "-+")
    one_entry = "ctid = (SELECT min(ctid) FROM entries WHERE n = {})"
    return chance.choice(
        [
            transfer,
            f"{transfer}; UPDATE accounts SET id = {number + 100} WHERE {account()}; {transfer}",
            f"UPDATE accounts SET body = large({number}) WHERE {account()}; {transfer}",
            f"SAVEPOINT s; UPDATE accounts SET n = 1; ROLLBACK TO s; {transfer}",
            f"INSERT INTO entries VALUES ({amount}, large({amount})), (-{amount}, NULL); {COUNT}",
            f"DELETE FROM entries WHERE {one_entry.format(amount)} OR {one_entry.format(-amount)}; {COUNT}",
            f"UPDATE entries SET n = -n WHERE abs(n) = {amount}",
            f"INSERT INTO changing (id, n, body) VALUES ({key}, 0, large({number})) ON CONFLICT DO NOTHING",
            f"UPDATE changing SET n = n + 1 WHERE id % 3 = {key % 3}; DELETE FROM changing WHERE id = {key}",
            f"INSERT INTO parted VALUES ({number}, {key % 2}, large({number}))",
            f"DELETE FROM parted WHERE id < {number - 200}",
            f"UPDATE parted SET day = 1 - day WHERE id % 30 = {key}",
        ]
    )


def rare_change(chance, number):
    extra = f"extra{chance.randrange(3)}"
    return chance.choice(
        [
            # The server spills this one.
            "UPDATE accounts SET n = n + 1;"
            " INSERT INTO entries SELECT 9 * (n % 2 * 2 - 1) FROM generate_series(1, 4000) n;"
            f" DELETE FROM entries WHERE abs(n) = 9; UPDATE accounts SET n = n - 1; {COUNT}",
            f"TRUNCATE entries; {COUNT}",
            f"ALTER TABLE changing ADD IF NOT EXISTS {extra} int; UPDATE changing SET {extra} = {number} WHERE id < 9",
            f"ALTER TABLE changing ADD IF NOT EXISTS {extra} int DEFAULT {number}",
            f"ALTER TABLE changing DROP IF EXISTS {extra}",
            f"ALTER TABLE changing ALTER n TYPE {chance.choice(['int', 'bigint'])} USING n + 1",
            f"ALTER TABLE changing DROP CONSTRAINT changing_pkey, ADD PRIMARY KEY ({chance.choice(['id', 'id, n'])})",
            f"ALTER TABLE accounts REPLICA IDENTITY {chance.choice(['FULL', 'DEFAULT'])}",
            f"ALTER TABLE accounts ALTER n TYPE bigint USING -n; {change_of_rows(chance, number)}",
            f"TRUNCATE {chance.choice(['parted', 'parted0'])}",
            f"DROP TABLE IF EXISTS {extra}; CREATE TABLE {extra} AS SELECT * FROM counter;"
            f" ALTER TABLE {extra} ADD PRIMARY KEY (id)",
        ]
    )


def work(shop, stop, done):
    chance, number = random.Random(SEED), 0
    while not stop.wait(0.05):
        with suppress(psycopg.OperationalError), shop.connect() as connection:
            while not stop.wait(0.01):
                number += 1
                change = (rare_change if chance.random() < 0.03 else change_of_rows)(chance, number)
                with suppress(psycopg.IntegrityError), connection.transaction(force_rollback=chance.random() < 0.05):
                    connection.execute(change, prepare=False)
                    done.append(number)


def total(scan):
    return pc.sum(scan.to_arrow()["n"]).as_py() or 0


def check_whole_transactions(shop, checked):
    """Every commit so far of two tables, and all tables at one transaction."""
    try:
        commits = parka.mirror_snapshot(shop.lake).commits
    except parka.TableNotFoundError:
        return
    entries, counter = (shop.table(name).read_snapshot(commits[f"public.db/{name}"]) for name in ("entries", "counter"))
    assert entries.to_arrow().num_rows == total(counter)

    for name in "accounts", "entries":
        table = shop.table(name)
        for instant in table.timeline():
            if instant.operation and instant.completion_time and (name, instant.requested_time) not in checked:
                checked.add((name, instant.requested_time))
                scan = table.read_snapshot(f"{instant.requested_time}_{instant.completion_time}", columns=["n"])
                assert total(scan) == 0 and (name == "entries" or scan.to_arrow().num_rows == 40), (name, instant)


def await_lines(process, count):
    """Gives the log's next lines. Killing just after one lands between the commits of two tables."""
    lines = []
    while len(lines) < count:
        assert select.select([process.stderr], [], [], 120)[0], lines
        lines.append(process.stderr.readline().decode())
        assert lines[-1] and " error: " not in lines[-1] and "has stopped" not in lines[-1], lines
    return lines


def test_the_copy_equals_its_source_after_kills_and_restarts(new_shop, cli):
    chance, stop, done, checked, restarts = random.Random(SEED), threading.Event(), [], set(), 0
    with Postgres() as server:
        shop = new_shop(server=server)
        shop(SCHEMA)
        shop.connection.close()
        worker = threading.Thread(target=work, args=(shop, stop, done))
        worker.start()
        command = [cli.path, "mirror", shop.uri, shop.lake, "--commit-every", "100ms", "--changelog"]
        try:
            for kill in range(KILLS):
                with subprocess.Popen(command, stderr=subprocess.PIPE, bufsize=0) as process:
                    try:
                        await_lines(process, chance.choice([0, 1, 2, 3, 5, 8, 13, 21]))
                        if kill % 8 == 4:
                            server.stop(["immediate", "fast"][restarts % 2])
                            server.start()
                            restarts += 1
                            await_lines(process, chance.randint(1, 12))
                        if kill % 25 == 7:
                            await_lines(process, 1)
                            verified = parka.mirror_verify(shop.uri, shop.lake)
                            assert not any(table.differences for table in verified.tables), verified
                        time.sleep(chance.choice([0, 0, 0.002, 0.02, 0.1]) * chance.random())
                    finally:
                        process.kill()
                check_whole_transactions(shop, checked)
        finally:
            stop.set()
            worker.join()

        shop.mirror()
        check_whole_transactions(shop, checked)
        for (name,) in shop("SELECT relname FROM pg_stat_user_tables WHERE relname !~ '^parted.'"):
            shop.assert_equal(name)
            assert not shop.table(name).verify()
        assert parka.mirror_verify(shop.uri, shop.lake)

        # The changelog has each change once.
        log = shop.read("counter_changelog").to_pylist()
        assert len({(row["commit_lsn"], row["seq"]) for row in log}) == len(log)
        last = max(log, key=lambda row: (row["commit_lsn"], row["seq"]))
        assert [(dict(last["after"])["n"],)] == shop("SELECT n::text FROM counter")
        assert len(done) > 5 * KILLS and len(checked) >= KILLS // 2 and restarts
        print(f"{len(done)} transactions, {KILLS} kills, {restarts} restarts, {len(checked)} commits checked")
