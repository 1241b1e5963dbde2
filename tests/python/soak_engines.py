"""Trino and ClickHouse read both views. Only `./dev soak engines` runs this, since it fetches over a gigabyte."""

import base64
import itertools
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import chdb
import pyarrow as pa
import pytest
from harmed_views import assert_rows_outlive_without_links, assert_table_outlives
from published_history import PublishedHistory
from upkeep import make_table

import parka
from payments import HUFFMAN_CODED, columns_in, payments, payments_table
from support import files_under, soak_count
from trino_server import TrinoError, running_trino
from view_readers import assert_view_rows
from view_samples import PARTITION_VALUES, table_of_all_types, table_of_partitions

FORMS = ["iceberg", "delta"]
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def trino(metastore, tmp_path_factory):
    with running_trino(tmp_path_factory.mktemp("trino"), metastore.uri) as running:
        yield running


def from_trino(value, kind):
    """A value of Trino's JSON, as pyarrow would give it."""
    if value is None:
        return None
    if pa.types.is_struct(kind):
        return {member.name: from_trino(each, member.type) for member, each in zip(kind, value, strict=True)}
    if pa.types.is_map(kind):
        return [(key, from_trino(each, kind.item_type)) for key, each in value.items()]
    if pa.types.is_list(kind):
        return [from_trino(each, kind.value_type) for each in value]
    if pa.types.is_timestamp(kind):
        return datetime.fromisoformat(value.removesuffix(" UTC")).replace(tzinfo=UTC if kind.tz else None)
    parsers = {
        pa.types.is_floating: lambda: pa.scalar(float(value), kind).as_py(),
        pa.types.is_decimal: lambda: Decimal(value),
        pa.types.is_date: lambda: date.fromisoformat(value),
        pa.types.is_binary: lambda: base64.b64decode(value),
    }
    return next((parse() for fits, parse in parsers.items() if fits(kind)), value)


class ByTrino:
    def __init__(self, request):
        self.trino = request.getfixturevalue("trino")
        request.getfixturevalue("monkeypatch").setenv("PARKA_CATALOG_TIMEOUT", "120")
        self.catalog = {"catalog": request.getfixturevalue("metastore").uri, "name": f"engines.t{next(NUMBERS)}"}

    def name(self, form):
        return f"{form}.{self.catalog['name']}_{form}"

    def read(self, folder, form, where):
        schema = parka.HudiTable(folder).schema
        rows = self.trino.query(f"SELECT * FROM {self.name(form)} WHERE {where.sql() if where else 'true'}")
        return [{name: from_trino(value, schema.field(name).type) for name, value in row.items()} for row in rows]

    def within_its_types(self, row):
        return row


class ByClickHouse:
    def __init__(self, request):
        self.catalog = {}
        # ClickHouse reads local files only under its working folder.
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))

    def read(self, folder, form, where):
        iceberg = parka.HudiTable(folder).iceberg_metadata().removeprefix("file://").rpartition("/metadata/")[0]
        source = f"icebergLocal('{iceberg}')" if form == "iceberg" else f"deltaLakeLocal('{folder}')"
        condition = where.sql(typed=False) if where else "true"
        # It has one type for text and bytes, and gives every timestamp a zone.
        settings = "output_format_arrow_string_as_string = 0, session_timezone = 'UTC'"
        rows = chdb.query(f"SELECT * FROM {source} WHERE {condition} SETTINGS {settings}", "ArrowTable")
        return rows.cast(pa.schema(map(parka.HudiTable(folder).schema.field, rows.column_names))).to_pylist()

    def within_its_types(self, row):
        """Its lists, maps and structs cannot be null, so it reads a null one as empty."""
        members = {name: self.within_its_types(each) if isinstance(each, dict) else each for name, each in row.items()}
        return {name: each for name, each in members.items() if each not in (None, [], {})}


@pytest.fixture(params=[ByTrino, ByClickHouse])
def engine(request):
    return request.param(request)


def check(engine, folder, rows, conditions):
    for form, where in itertools.product(FORMS, [None, *conditions]):
        wanted = filter(where.holds, rows) if where else rows
        found = engine.read(folder, form, where)
        assert_view_rows(map(engine.within_its_types, found), map(engine.within_its_types, wanted), f"{form}, {where}")


@pytest.mark.parametrize("seed", range(soak_count(4, 12)))
def test_history(tmp_path, cli, faulty, engine, seed):
    history = PublishedHistory(tmp_path, seed, cli, faulty, **engine.catalog)
    history.write()
    for _ in range(soak_count(8, 20)):
        history.advance()
        check(engine, history.folder, history.rows, [history.random_condition()])


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_every_type_reads_back_and_no_bound_hides_a_row(tmp_path, engine, table_type):
    check(engine, tmp_path, *table_of_all_types(tmp_path, table_type, **engine.catalog))


@pytest.mark.parametrize("kind", PARTITION_VALUES)
def test_partition_values_read_back(tmp_path, engine, kind):
    check(engine, tmp_path, *table_of_partitions(tmp_path, kind, **engine.catalog))


def test_columns_of_different_codecs_read_back(tmp_path, engine):
    parka.write_hudi(tmp_path, payments_table(range(5000), 1), record_key="id", table_type="mor")
    table = parka.HudiTable(tmp_path)
    table.publish(FORMS, **engine.catalog)
    table.upsert(payments_table(range(1000), 2))
    assert columns_in(next(tmp_path.glob("*.parquet")), "ZSTD") == HUFFMAN_CODED
    check(engine, tmp_path, payments(range(1000), 2) + payments(range(1000, 5000), 1), [])


def test_trino_may_not_vacuum_the_delta_view(tmp_path, request):
    engine = ByTrino(request)
    make_table(tmp_path, updates=2).publish(FORMS, **engine.catalog)
    database, table = engine.catalog["name"].split(".")
    before = files_under(tmp_path)
    with pytest.raises(TrinoError, match="parkaReadOnly"):
        engine.trino.query(f"CALL delta.system.vacuum('{database}', '{table}_delta', '7d')")
    assert files_under(tmp_path) == before


def expire_in_clickhouse(folder):
    """In a process of its own, since ClickHouse changes only tables under the folder that it started in."""
    queries = [
        "SET allow_insert_into_iceberg = 1, allow_experimental_expire_snapshots = 1",
        f"CREATE TABLE t ENGINE = IcebergLocal('{folder}/.hoodie/.aux/iceberg')",
        "ALTER TABLE t EXECUTE expire_snapshots(retention_period = '1ms', retain_last = 1)",
    ]
    program = "import sys, chdb.session; list(map(chdb.session.Session().query, sys.argv[1:]))"
    subprocess.run([sys.executable, "-c", program, *queries], cwd=folder, check=True)


@pytest.mark.parametrize("table_type", ["cow", "mor"])
@pytest.mark.parametrize("mends_by_write", [True, False])
def test_the_table_outlives_an_expiry_by_clickhouse(tmp_path, table_type, mends_by_write):
    assert_table_outlives(expire_in_clickhouse, tmp_path, table_type, mends_by_write)


def test_without_links_an_expiry_by_clickhouse_takes_no_live_file(tmp_path, cli, faulty, request):
    def read_and_expire(folder):
        assert sorted(row["v"] for row in ByClickHouse(request).read(folder, "iceberg", None)) == ["new", "new"]
        expire_in_clickhouse(folder)

    assert_rows_outlive_without_links(read_and_expire, tmp_path, cli, faulty)
