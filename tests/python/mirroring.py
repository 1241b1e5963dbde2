"""A database with its lake, for the tests of the mirror. Plain SQL, through psycopg, judges every copy."""

import subprocess
import threading
import time
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal

import psycopg
import pyarrow as pa
from psycopg import sql

import parka

# Random text does not compress, so PostgreSQL stores it apart from its row.
LARGE = """CREATE FUNCTION large(seed int, size int DEFAULT 100) RETURNS text LANGUAGE sql
           AS 'SELECT string_agg(md5(seed || ''.'' || n), '''') FROM generate_series(1, size) n'"""


def comparable(value):
    """By its text, NaN equals itself and -0.0 differs from 0.0."""
    if isinstance(value, list):
        return tuple(map(comparable, value))
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).isoformat()
    if isinstance(value, Decimal):
        return f"{value:f}"
    return repr(value) if isinstance(value, float) else value


def as_multiset(rows):
    return Counter(tuple(map(comparable, row)) for row in rows)


def rows_of(table):
    return as_multiset(zip(*(column.to_pylist() for column in table.columns), strict=True))


def selected(name, kind):
    """What a column of the source must equal, given the type of its copy."""
    printed = "CASE WHEN num_nulls({0}) = 0 THEN format('%s', {0}) END"
    if pa.types.is_list(kind) and pa.types.is_string(kind.value_type):
        elements = f"ARRAY(SELECT {printed.format('e')} FROM (SELECT unnest({{0}}) e) AS elements)"
        return sql.SQL(f"CASE WHEN {{0}} IS NOT NULL THEN {elements} END").format(sql.Identifier(name))
    if pa.types.is_float32(kind) or (pa.types.is_list(kind) and pa.types.is_float32(kind.value_type)):
        return sql.SQL("{0}::float8" + "[]" * pa.types.is_list(kind)).format(sql.Identifier(name))
    if pa.types.is_list(kind) and pa.types.is_decimal(kind.value_type):  # psycopg knows no array of a domain.
        return sql.SQL("{0}::numeric[]").format(sql.Identifier(name))
    return sql.SQL(printed if pa.types.is_string(kind) else "{0}").format(sql.Identifier(name))


def eventually(check, seconds=120):
    """Waits until `check` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return found


class Shop:
    def __init__(self, server, lake, how=""):
        self.server, self.lake, self.name = server, lake, server.new_name()
        self.uri = server.uri(self.name)
        self.commits, self.notices = [], []
        with psycopg.connect(server.uri(), autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {self.name} {how}")
        self.connection = self.connect()
        self(LARGE)

    def connect(self):
        settings = "-c DateStyle=ISO -c IntervalStyle=postgres -c TimeZone=UTC -c extra_float_digits=3"
        options = f"{settings} -c bytea_output=hex"
        return psycopg.connect(self.uri, autocommit=True, options=options, client_encoding="UTF8")

    def __call__(self, *statements):
        """Runs each as a transaction of its own, and gives the rows of the last."""
        if self.connection.closed:
            self.connection = self.connect()
        for statement in statements:
            cursor = self.connection.execute(statement, prepare=False)
        return cursor.fetchall() if cursor.description else None

    def close(self):
        """A slot would hold back the WAL of all later tests."""
        self.connection.close()
        slots = f"FROM pg_replication_slots WHERE database = '{self.name}'"
        eventually(lambda: not self(f"SELECT 1 {slots} AND active"))
        self(f"SELECT pg_drop_replication_slot(slot_name) {slots}")
        self.connection.close()

    def mirror(self, **settings):
        """Catches up once. `commits` and `notices` then have those of this call."""
        self.commits, self.notices = [], []
        settings = {"once": True, "on_commit": self.commits.append, "on_notice": self.notices.append, **settings}
        return parka.mirror(self.uri, self.lake, **settings)

    @contextmanager
    def running(self, **settings):
        """A mirror on a thread of this process."""
        stop, failures = threading.Event(), []

        def run():
            try:
                self.mirror(**{"once": False, "stop": stop, "commit_every": "50ms", **settings})
            except Exception as error:
                failures.append(error)

        thread = threading.Thread(target=run)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            if failures:
                raise failures[0]

    def start(self, cli, *flags, log=None):
        """A mirror in a process of its own."""
        return subprocess.Popen([cli.path, "mirror", self.uri, str(self.lake), *flags], stderr=log)

    def wait(self):
        """Until a running mirror has all that the source has now."""
        [(end,)] = self("SELECT pg_current_wal_insert_lsn() - '0/0'")
        self("SELECT pg_current_xact_id()")

        def position():
            try:
                high, low = parka.mirror_snapshot(self.lake).lsn.split("/")
            except parka.TableNotFoundError:
                return 0
            return int(high, 16) << 32 | int(low, 16)

        eventually(lambda: position() >= end)

    def status(self):
        return parka.mirror_status(self.uri, self.lake)

    def states(self):
        return {table.table: table.state for table in self.status().tables}

    def copied(self):
        """The tables that the last call copied whole."""
        return sorted(commit.table.removeprefix("public.") for commit in self.commits if commit.is_copy)

    def told(self, words):
        return any(words in notice for notice in self.notices)

    def path(self, folder):
        return f"{self.lake}/{folder if '/' in folder else f'public.db/{folder}'}"

    def table(self, folder):
        return parka.HudiTable(self.path(folder))

    def read(self, folder):
        return self.table(folder).read_snapshot().to_arrow()

    def rows(self, folder):
        return sorted(self.read(folder).to_pylist(), key=repr)

    def assert_equal(self, name, folder=None, without=()):
        """The copy has just the source's columns, in their order, and the same rows."""
        copy = self.read(folder or name)
        found = self.connection.execute(
            "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped"
            " ORDER BY attnum",
            [name],
        )
        names = [column for (column,) in found if column not in without]
        assert len(names) == copy.num_columns, (names, copy.schema.names)
        assert all(
            own == given
            for own, given in zip(copy.schema.names, names, strict=True)
            if given.isalpha() and given.isascii() and given.islower()
        )

        columns = sql.SQL(", ").join(map(selected, names, copy.schema.types))
        source = as_multiset(self(sql.SQL("SELECT {} FROM {}").format(columns, sql.SQL(name))))
        have = rows_of(copy)
        if source != have:
            by_column = zip(names, zip(*source, strict=True), zip(*have, strict=True), strict=False)
            odd = {column: set(theirs) ^ set(ours) for column, theirs, ours in by_column if set(theirs) != set(ours)}
            raise AssertionError(
                f"{name} differs in {odd!s:.900}: it lacks {source - have!s:.300}, and has {have - source!s:.300}"
            )

    def follow(self, *statements, copies=(), tables=("t",)):
        """Runs the statements and catches up. The tables must be equal, and just `copies` must have been copied."""
        self(*statements)
        self.mirror()
        for table in tables:
            self.assert_equal(table)
        assert self.copied() == sorted(copies), self.notices
