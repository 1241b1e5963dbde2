"""`parka mirror`: its first copy, a backlog of changes, and a round among many tables. The server is local."""

import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow.parquet as pq

import parka
from answers import WrongAnswerError
from harness import Bench, cleared, timed
from report import Target, Verdict, megabytes

if TYPE_CHECKING:
    from postgres_server import Postgres

HERE = Path(__file__).resolve().parent
SETTINGS = {"fsync": "off", "shared_buffers": "2GB", "max_wal_size": "8GB", "max_replication_slots": "30"}
ORDERS_AT_SCALE_1 = 1_500_000

MONEY = "numeric(15,2)"
TPCH = {
    "region": "r_regionkey int PRIMARY KEY, r_name char(25), r_comment varchar(152)",
    "nation": "n_nationkey int PRIMARY KEY, n_name char(25), n_regionkey int, n_comment varchar(152)",
    "supplier": "s_suppkey int PRIMARY KEY, s_name char(25), s_address varchar(40), s_nationkey int, s_phone char(15),"
    f" s_acctbal {MONEY}, s_comment varchar(101)",
    "customer": "c_custkey int PRIMARY KEY, c_name varchar(25), c_address varchar(40), c_nationkey int,"
    f" c_phone char(15), c_acctbal {MONEY}, c_mktsegment char(10), c_comment varchar(117)",
    "part": "p_partkey int PRIMARY KEY, p_name varchar(55), p_mfgr char(25), p_brand char(10), p_type varchar(25),"
    f" p_size int, p_container char(10), p_retailprice {MONEY}, p_comment varchar(23)",
    "partsupp": f"ps_partkey int, ps_suppkey int, ps_availqty int, ps_supplycost {MONEY}, ps_comment varchar(199),"
    " PRIMARY KEY (ps_partkey, ps_suppkey)",
    "orders": f"o_orderkey bigint PRIMARY KEY, o_custkey int, o_orderstatus char(1), o_totalprice {MONEY},"
    " o_orderdate date, o_orderpriority char(15), o_clerk char(15), o_shippriority int, o_comment varchar(79)",
    "lineitem": f"l_orderkey bigint, l_partkey int, l_suppkey int, l_linenumber int, l_quantity {MONEY},"
    f" l_extendedprice {MONEY}, l_discount {MONEY}, l_tax {MONEY}, l_returnflag char(1), l_linestatus char(1),"
    " l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct char(25), l_shipmode char(10),"
    " l_comment varchar(44), PRIMARY KEY (l_orderkey, l_linenumber)",
}
LEAST_SCALE = 0.01  # Below this the generator repeats a key of partsupp.

# pgbench's own transaction has three updates and an insert. This adds a delete, and the insert that undoes it.
TRANSACTION = r"""
\set aid random(1, 100000 * :scale)
\set other random(1, 100000 * :scale)
\set bid random(1, :scale)
\set tid random(1, 10 * :scale)
\set delta random(-5000, 5000)
UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid \;
UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid \;
UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = :bid \;
INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (:tid, :bid, :aid, :delta, now()) \;
DELETE FROM pgbench_accounts WHERE aid = :other \;
INSERT INTO pgbench_accounts VALUES (:other, :bid, 0, '');
"""
CHANGES_PER_TRANSACTION = 6
TRANSACTIONS_AT_SCALE_1 = 200_000

ALL_TABLES, CHANGING_TABLES, ROWS_PER_CHANGE = 200, 5, 100
MOST_BYTES = 512e6


def _server() -> "Postgres":
    sys.path.append(str(HERE.parent / "tools"))
    from postgres_server import Postgres

    return Postgres(SETTINGS)


def _scale(bench: Bench) -> float:
    return min(bench.data.rows / ORDERS_AT_SCALE_1, 1)


def _run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed: {done.stderr}")
    return done.stdout


def _catch_up(uri: str, lake: Path) -> float:
    return timed(_run, "parka", "mirror", uri, lake, "--once")[0]


def _check_and_drop(uri: str, lake: Path, verifies: bool = True) -> None:
    if verifies and not parka.mirror_verify(uri, lake):
        raise WrongAnswerError("the mirror differs from its source")
    parka.mirror_drop(uri, lake)
    cleared(lake)


def _load_tpch(server: "Postgres", scale: float, folder: Path) -> None:
    _run(Path(sys.executable).with_name("tpchgen-cli"), "csv", "-s", scale, f"--output-dir={cleared(folder)}")
    for table, columns in TPCH.items():
        copy = f"\\copy {table} FROM '{folder}/{table}.csv' (FORMAT csv, HEADER, FREEZE)"
        server.run(f"BEGIN; CREATE TABLE {table} ({columns});\n{copy}\nCOMMIT; VACUUM ANALYZE {table}")
    server.run("CHECKPOINT")
    cleared(folder)


def _copy_to_nowhere(server: "Postgres") -> float:
    """In binary, with a connection for each core, each of which takes its share of every table's pages."""
    cores = len(os.sched_getaffinity(0))
    pages = {table: int(server.run(f"SELECT pg_relation_size('{table}') / 8192")) for table in TPCH}

    def script(share: int) -> str:
        bounds = {table: (count * share // cores, count * (share + 1) // cores) for table, count in pages.items()}
        return "\\o /dev/null\n" + "".join(
            f"COPY (SELECT * FROM {table} WHERE ctid >= '({first},0)' AND ctid < '({end},0)')"
            " TO STDOUT (FORMAT binary);\n"
            for table, (first, end) in bounds.items()
        )

    with ThreadPoolExecutor(cores) as pool:
        return timed(lambda: list(pool.map(server.run, map(script, range(cores)))))[0]


def _scanner(server: "Postgres", folder: Path) -> float:
    cleared(folder).mkdir()
    python = Path(os.environ["PARKA_PEERS"], "ducklake/bin/python")
    seconds = float(_run(python, HERE / "duckdb_scanner.py", server.uri(), folder, *TPCH))
    if pq.read_metadata(folder / "lineitem.parquet").num_rows != int(server.run("SELECT count(*) FROM lineitem")):
        raise WrongAnswerError("DuckDB's scanner lost rows")
    cleared(folder)
    return seconds


def first_copy(bench: Bench) -> None:
    scale, lake = max(_scale(bench), LEAST_SCALE), bench.memory / "mirror"
    ours, bare, theirs = [], [], []
    with _server() as server:
        _load_tpch(server, scale, bench.disk / "tpch-text")
        for run in range(bench.runs):
            ours.append(_catch_up(server.uri(), lake))
            _check_and_drop(server.uri(), lake, verifies=run == 0)
            bare.append(_copy_to_nowhere(server))
            if bench.peers:
                theirs.append(_scanner(server, lake))

    # Either of the two targets will do.
    step, seconds, nowhere = f"Mirror's first copy of TPC-H at scale {scale:g}", *map(statistics.median, (ours, bare))
    scanner = statistics.median(theirs) if theirs else None
    bench.add(step, seconds, "COPY to nowhere", nowhere, None)
    bench.add(step, seconds, "DuckDB's scanner to Parquet", scanner, None)
    figure = f"{seconds / nowhere:.2f} times as long as COPY" + (
        f", {scanner / seconds:.2f} times as fast as DuckDB" if scanner else ""
    )
    is_met = seconds <= 1.1 * nowhere or (scanner is not None and 1.5 * seconds <= scanner)
    bench.report.verdicts.append(
        Verdict(step, figure, "1.5 times as fast as DuckDB, or within a tenth of COPY", is_met)
    )


def _debezium(server: "Postgres", slot: str, changes: int, folder: Path) -> float:
    """Without the start of the JVM, and without turning the events into bytes."""
    settings = {
        "name": "bench",
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "plugin.name": "pgoutput",
        "topic.prefix": "bench",
        "database.hostname": "127.0.0.1",
        "database.port": server.port,
        "database.user": "postgres",
        "database.password": "unused",
        "database.dbname": "postgres",
        "slot.name": slot,
        "publication.name": "peers",
        "snapshot.mode": "no_data",
        "tombstones.on.delete": "false",
        "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
        "poll.interval.ms": 5,
    }
    file = folder / "debezium.properties"
    file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    java = [f"{os.environ['JAVA_HOME']}/bin/java", "-cp", f"{os.environ['PARKA_DEBEZIUM_LIBS']}/*"]
    return float(_run(*java, HERE / "CountChanges.java", file, changes).splitlines()[-1])


def backlog(bench: Bench) -> None:
    transactions = max(round(TRANSACTIONS_AT_SCALE_1 * _scale(bench)), 100)
    accounts_scale = max(round(10 * _scale(bench)), 1)
    lakes = [bench.memory / f"mirror-{run}" for run in range(bench.runs)]
    script = bench.disk / "transaction.sql"
    script.write_text(TRANSACTION)

    ours, bare, theirs = [], [], []
    with _server() as server:
        uri, programs = server.uri(), server.programs
        _run(programs / "pgbench", "--initialize", "--quiet", f"--scale={accounts_scale}", uri)
        server.run("ALTER TABLE pgbench_history REPLICA IDENTITY FULL; CREATE PUBLICATION peers FOR ALL TABLES")

        # Each run has a slot of its own, so all read the same backlog.
        for run, lake in enumerate(lakes):
            _catch_up(uri, lake)
            for peer in "bare", "debezium":
                server.run(f"SELECT pg_create_logical_replication_slot('{peer}_{run}', 'pgoutput')")
        options = "--no-vacuum", "--random-seed=1", f"--scale={accounts_scale}", f"--transactions={transactions}"
        _run(programs / "pgbench", *options, f"--file={script}", uri)
        end = server.run("SELECT pg_current_wal_lsn()").strip()

        changes = transactions * CHANGES_PER_TRANSACTION
        receive = [programs / "pg_recvlogical", f"--dbname={uri}", "--start", f"--endpos={end}", "--file=/dev/null"]
        receive += ["--fsync-interval=0", "--option=proto_version=1", "--option=publication_names=peers"]
        for run, lake in enumerate(lakes):
            ours.append(_catch_up(uri, lake))
            bare.append(timed(_run, *receive, f"--slot=bare_{run}")[0])
            if bench.peers:
                theirs.append(_debezium(server, f"debezium_{run}", changes, bench.disk))
        for lake in lakes:
            _check_and_drop(uri, lake)

    step, seconds = f"Mirror's backlog of {changes:,} changes", statistics.median(ours)
    bench.add(step, seconds, "pg_recvlogical to nowhere", statistics.median(bare), Target("80% of its rate", 1 / 0.8))
    bench.add(step, seconds, "Debezium with no sink", statistics.median(theirs) if theirs else None, Target.speedup(1))


def _rounds(bench: Bench, server: "Postgres", count: int) -> tuple[float, int]:
    """The median seconds of a round among `count` tables, and the mirror's peak memory with its first copy."""
    import psycopg

    database, lake = f"of_{count}", bench.memory / "mirror"
    rows = max(round(10_000 * _scale(bench)), ROWS_PER_CHANGE)
    columns = ", ".join(f"n + {number} AS c{number}" for number in range(8))
    server.run(f"CREATE DATABASE {database}")
    table = f"CREATE TABLE t{{0}} AS SELECT n AS id, md5(n::text) AS note, {columns} FROM generate_series(1, {rows}) n"
    server.run("".join(f"{table}; ALTER TABLE t{{0}} ADD PRIMARY KEY (id);".format(n) for n in range(count)), database)

    # Each transaction is sent once the last one's commits are made, so the time between them is one whole round.
    uri, seconds = server.uri(database), []
    command = ["parka", "mirror", uri, str(lake), "--commit-every", "1ms", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as mirror, psycopg.connect(uri, autocommit=True) as client:

        def await_commits(number: int) -> None:
            if not mirror.stdout or not all(mirror.stdout.readline() for _ in range(number)):
                sys.exit("the mirror failed")

        try:
            await_commits(count)
            for number in range(20 * bench.runs):
                start, first = time.perf_counter(), number * ROWS_PER_CHANGE % rows
                change = f"SET c0 = c0 + 1 WHERE id > {first} AND id <= {first + ROWS_PER_CHANGE}"
                client.execute(";".join(f"UPDATE t{n} {change}" for n in range(CHANGING_TABLES)).encode())
                await_commits(CHANGING_TABLES)
                seconds.append(time.perf_counter() - start)
            status = Path(f"/proc/{mirror.pid}/status").read_text().splitlines()
        finally:
            mirror.terminate()
    _check_and_drop(uri, lake)
    return statistics.median(seconds), next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))


def many_tables(bench: Bench) -> None:
    count = ALL_TABLES if _scale(bench) >= LEAST_SCALE else 2 * CHANGING_TABLES
    with _server() as server:
        alone, _ = _rounds(bench, server, CHANGING_TABLES)
        seconds, peak_bytes = _rounds(bench, server, count)

    step = f"Mirror's round with {count} tables, of which {CHANGING_TABLES} change"
    bench.add(step, seconds, f"those {CHANGING_TABLES} alone", alone, Target.within(1.25))
    bench.report.notes.append(f"The mirror of {count} tables peaked at {megabytes(peak_bytes)}.")
    bench.report.verdicts.append(
        Verdict(f"{step}, memory", megabytes(peak_bytes), "under 512 MB", peak_bytes < MOST_BYTES)
    )
