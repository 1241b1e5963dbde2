"""Queries, definitions and procedures in SQL. test_sql_changes.py has the statements that change rows."""

import os
import signal
import sys
import threading
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import parka
from parka._sql import binding
from support import files_under

CREATE = """CREATE TABLE hudi_table (id INT, ts INT, fare DOUBLE, city STRING) USING hudi
    TBLPROPERTIES (type = 'mor', primaryKey = 'id', orderingFields = 'ts', hoodie.compact.inline = false)
    PARTITIONED BY (city)"""


def tuples(result):
    return sorted(zip(*(column.to_pylist() for column in result.to_arrow().columns), strict=True), key=repr)


class Lake:
    def __init__(self, folder):
        self.folder = folder
        self.sql(CREATE)
        self.loaded = self.sql("INSERT INTO hudi_table VALUES (1, 1, 10, 'oslo'), (2, 1, 20, 'lima')").commit
        self.updated = self.sql("UPDATE hudi_table SET fare = 11 WHERE id = 1").commit
        self.table = parka.HudiTable(folder / "hudi_table")

    def sql(self, query, parameters=None, **tables):
        return parka.sql(query, parameters, warehouse=self.folder, **tables)

    def rows(self, query, parameters=None, **tables):
        return tuples(self.sql(query, parameters, **tables))


@pytest.fixture
def lake(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Lake(tmp_path / "lake")


@pytest.fixture(scope="module")
def still_lake(tmp_path_factory):
    """For tests that change nothing."""
    return Lake(tmp_path_factory.mktemp("lake"))


OLD, NEW = [(1, 1, 10, "oslo"), (2, 1, 20, "lima")], [(1, 1, 11, "oslo"), (2, 1, 20, "lima")]


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("hudi_table", NEW),
        ("HUDI_Table_rt", NEW),
        ("default.hudi_table", NEW),
        ("hudi_table_ro", OLD),
        ("hudi_table /*+ OPTIONS('hoodie.datasource.query.type'='read_optimized') */", OLD),
        ("hudi_table t /*+ OPTIONS('as.of.instant'='{loaded}') */", OLD),
        ("hudi_table /* OPTIONS('hoodie.datasource.query.type'='read_optimized') */", NEW),
        ("hudi_table TIMESTAMP AS OF '2025-02-14 10:00:00';", []),
        ("hudi_table TIMESTAMP AS OF '{loaded}'", OLD),
        ("hudi_table TIMESTAMP AS OF {loaded}", OLD),
        ("hudi_table TIMESTAMP AS OF (current_timestamp() + INTERVAL 1 HOUR)", NEW),
        ("hudi_table_changes('hudi_table', 'latest_state', 'earliest')", NEW),
        ("hudi_table_changes('{path}', 'latest_state', '{completed}')", NEW[:1]),
        ("hudi_table_changes('hudi_table', 'cdc', '20240115120000000', '20240115180000000')", []),
        ("hudi_query('hudi_table', 'read_optimized')", OLD),
        ("'{path}'", NEW),
        ("hudi.`{path}`", NEW),
    ],
)
def test_each_way_to_name_rows(still_lake, source, wanted):
    loaded = still_lake.loaded
    source = source.format(loaded=loaded.requested_time, completed=loaded.completion_time, path=still_lake.table._uri)
    assert still_lake.rows(f"SELECT * FROM {source}") == wanted


def test_changes_and_reports(still_lake):
    loaded, rows = still_lake.loaded, still_lake.rows
    changes = "SELECT op, before.fare, after.fare FROM hudi_table_changes('hudi_table', 'cdc', ?) WHERE after.id = 1"
    assert rows(changes, [loaded]) == [("u", 10, 11)]
    timeline = "SELECT Timestamp, State, Total_Partitions_Written, Total_Updated_Records_Written"
    assert rows(f"{timeline} FROM hudi_query_timeline('hudi_table', true)") == [
        (loaded.requested_time, "COMPLETED", 2, 0),
        (still_lake.updated.requested_time, "COMPLETED", 1, 1),
    ]
    files = "SELECT Partition_Path, Log_File_Count FROM hudi_filesystem_view"
    assert rows(f"{files}('hudi_table')") == [("city=lima", 0), ("city=oslo", 1)]
    assert rows(f"{files}('hudi_table', 'city=o*')") == [("city=oslo", 1)]
    assert rows("SHOW PARTITIONS hudi_table") == [("city=lima",), ("city=oslo",)]
    assert rows("SHOW TABLES") == [("hudi_table",)]
    assert ("hoodie.table.type", "MERGE_ON_READ") in rows("SHOW TBLPROPERTIES hudi_table")
    assert rows("DESCRIBE hudi_table")[::2] == [("city", "string", "partition"), ("id", "int", "record key")]
    assert any('"id" > 1' in line for (line,) in rows("EXPLAIN SELECT fare FROM hudi_table WHERE id > 1"))


def test_meta_columns_appear_once_one_is_named(still_lake):
    result = still_lake.sql(
        "SELECT * FROM hudi_table WHERE _hoodie_commit_time = ?", [still_lake.updated.requested_time]
    )
    assert result.schema.names == still_lake.table.read_snapshot(meta=True).schema.names
    assert result.to_arrow()["id"].to_pylist() == [1]


def test_a_common_table_hides_a_table_only_where_it_is_seen(still_lake):
    query = """WITH early AS (SELECT id FROM hudi_table), hudi_table AS (SELECT id + 10 AS id FROM hudi_table)
               SELECT id FROM early UNION ALL SELECT id FROM hudi_table"""
    assert still_lake.rows(query) == [(1,), (11,), (12,), (2,)]


def test_one_statement_sees_one_instant(lake, monkeypatch):
    scan = parka.HudiTable._scan

    def scan_and_write(table, *arguments, **options):
        made = scan(table, *arguments, **options)
        lake.table.upsert(pa.table({"id": [1], "ts": [1], "fare": [len(lake.table.timeline())], "city": ["oslo"]}))
        return made

    monkeypatch.setattr(parka.HudiTable, "_scan", scan_and_write)
    result = lake.sql(
        """SELECT a.fare, b.fare, c.fare, d.fare FROM t a JOIN 'lake/hudi_table' b USING (id)
           JOIN hudi_table_changes('hudi_table', 'latest_state', :loaded) c USING (id)
           JOIN hudi_table TIMESTAMP AS OF :loaded d USING (id)""",
        {"loaded": lake.loaded},
        t=lake.table,
    )
    [(now, *others)] = tuples(result)
    assert others == [now, now, 10]
    assert tuples(result) == [(now, *others)]
    assert lake.rows("SELECT fare FROM hudi_table WHERE id = 1") != [(now,)]
    assert len(lake.table.timeline()) > 4


def test_a_join_with_an_archived_instant(lake):
    for fare in range(6):
        lake.sql("UPDATE hudi_table SET fare = ? WHERE id = 2", [fare])
    lake.sql("CALL run_compaction('run', 'hudi_table')")
    [(_, archived)] = lake.rows("CALL archive_commits(table => 'hudi_table', min_commits => 2, max_commits => 3)")
    assert archived > 2
    join = "SELECT a.fare, b.fare FROM hudi_table a JOIN hudi_table TIMESTAMP AS OF ? b USING (id)"
    assert lake.rows(join, [lake.loaded]) == [(11, 10), (5, 20)]
    scans = binding._plan_together(lake.table, [(), (("as.of.instant", lake.loaded.requested_time),)], False)
    assert list(scans)[-1] == ()


def test_files_frames_and_scans_are_tables(lake, tmp_path):
    (tmp_path / "it's a.csv").write_text("id,name\n1,ann\n")
    (tmp_path / "b.txt").write_text('{"id": 2, "name": "bo"}\n')
    join = "SELECT name, fare FROM hudi_table JOIN {} USING (id)"
    for source in ("`it's a.csv`", "'*.csv'", "named"):
        assert lake.rows(join.format(source), named="it's a.csv") == [("ann", 11)]
    assert lake.rows(join.format("json.`b.txt`")) == [("bo", 20)]
    data = pa.table({"id": [2], "name": ["bo"]})
    for rows in (
        data,
        data.to_reader(),
        pd.DataFrame(data.to_pydict()),
        pl.from_arrow(data).lazy(),
        lake.sql("FROM d", d=data),
    ):
        assert lake.rows(f"{join.format('d')} WHERE id IN (SELECT id FROM d)", d=rows) == [("bo", 20)]
    assert lake.rows("SELECT * FROM s WHERE fare < 15", s=lake.table.read_snapshot(lake.loaded)) == OLD[:1]


def test_values_and_names_are_never_taken_for_sql(tmp_path):
    values = [
        *("'; DROP TABLE t; --", 'a"b\\', "?", ":x", "\\n\n\0", "$table1", "/*+ OPTIONS('a'='b') */"),
        *(b"\0\xff'", None, True, -(2**63), 0.1, float("inf"), Decimal("-1.50"), [1, None], {"a b": "c"}),
        *(date(2025, 2, 14), datetime(2025, 2, 14, 1, 2, 3, 4), datetime(2025, 2, 14, tzinfo=UTC)),
    ]
    for value in values:
        assert tuples(parka.sql("SELECT ?, ';?'", [value])) == [(value, ";?")]
    assert tuples(parka.sql("SELECT 1 -:n, 2 IN (:list)", {"n": -1, "list": [2, 3]})) == [(2, True)]

    odd = str(tmp_path / 'it\'s "a" `table`; --')
    parka.sql(
        "CREATE TABLE t (`select` INT, `order` STRING) USING hudi TBLPROPERTIES (primaryKey = 'select') LOCATION ?",
        [odd],
    )
    script = 'INSERT INTO `a"b` VALUES (1, :text); UPDATE :path SET `order` = `order` || :text; SELECT * FROM :path'
    assert tuples(parka.sql(script, {"path": odd, "text": values[0]}, tables={'a"b': odd})) == [(1, values[0] * 2)]


def test_create_table(lake, tmp_path):
    lake.sql("""
        CREATE TABLE sales.copy USING hudi PARTITIONED BY (city) OPTIONS (primaryKey 'id')
        AS SELECT city, id, sum(ts) AS total, _hoodie_record_key FROM hudi_table GROUP BY ALL""")
    copy = parka.HudiTable(lake.folder / "sales.db/copy")
    assert copy.schema == pa.schema({"id": pa.int32(), "total": pa.int64(), "city": pa.string()})
    assert (len(copy.timeline()), copy.describe()["record_key"]) == (1, ["id"])
    assert lake.rows("CREATE TABLE old USING hudi LOCATION 'lake/sales.db/copy'; SELECT id FROM old") == [(1,), (2,)]

    before = files_under(tmp_path)
    lake.sql("CREATE TABLE IF NOT EXISTS hudi_table AS SELECT 1 AS id")
    for statement in (CREATE, "CREATE TABLE other (id INT) LOCATION 'lake/hudi_table'"):
        with pytest.raises(parka.TableExistsError):
            lake.sql(statement)
    with pytest.raises(parka.BadInputError, match="no luck"):
        lake.sql("CREATE TABLE failed AS SELECT id, CAST(error('no luck') AS STRING) AS why FROM hudi_table")
    with pytest.raises(parka.BadInputError, match="give a LOCATION"):
        parka.sql("CREATE TABLE t (id INT)")
    assert files_under(tmp_path) == before


def test_added_columns_are_null_in_older_rows(lake):
    lake.sql("ALTER TABLE hudi_table ADD COLUMNS (tip DECIMAL(5, 2) COMMENT 'x', seat STRUCT<row: INT>)")
    assert lake.rows("UPDATE hudi_table SET seat.row = 3 WHERE id = 1; SELECT tip, seat FROM hudi_table") == [
        (None, None),
        (None, {"row": 3}),
    ]
    assert len(lake.table.timeline()) == 4


def test_procedures(lake):
    def actions():
        return [(instant.action, instant.state) for instant in lake.table.timeline()]

    mistake = lake.sql("DELETE FROM hudi_table").commit
    assert lake.rows("CALL rollback_to_instant('hudi_table', ?)", [mistake.requested_time]) == [(True,)]
    assert lake.rows("FROM hudi_table") == NEW
    shown = lake.sql("CALL show_commits(table => 'hudi_table', limit => 1)").to_arrow().to_pylist()
    assert [(row["commit_time"], row["total_files_added"], row["total_files_updated"]) for row in shown] == [
        (lake.updated.requested_time, 0, 1)
    ]
    lake.sql("CALL run_compaction(op => 'schedule', path => 'lake/hudi_table')")
    assert actions()[-1] == ("compaction", "requested")
    assert [row[1:] for row in lake.rows("CALL run_compaction(op => 'run', table => 'hudi_table')")] == [
        (1, "COMPLETED")
    ]
    assert lake.rows("FROM hudi_table_ro") == NEW
    lake.sql("CALL system.run_clustering(table => 'hudi_table', order => 'fare, id')")
    assert actions()[-1] == ("replacecommit", "completed")
    lake.sql("UPDATE hudi_table SET ts = 2; CALL create_savepoint('hudi_table')")
    assert ("savepoint", "completed") in actions()
    [(_, deleted)] = lake.rows("CALL run_clean(table => 'hudi_table', retain_commits => 1)")
    assert deleted > 0
    with pytest.raises(parka.HistoryCleanedError):
        lake.sql("FROM hudi_table TIMESTAMP AS OF ?", [lake.loaded])


def test_settings_and_views_last_for_the_script(lake):
    script = """SET TIME ZONE 'Asia/Tokyo'; CREATE TEMP VIEW v AS SELECT fare FROM hudi_table WHERE id = 1;
                SET hoodie.logfile.data.block.format = avro; UPDATE hudi_table SET fare = 12;
                SELECT hour(TIMESTAMP '2025-01-01 00:00:00Z'), v.fare FROM v"""
    assert lake.rows(script) == [(9, 12)]
    assert b"PAR1" not in next((lake.folder / "hudi_table/city=lima").glob(".*.log.*")).read_bytes()
    with pytest.raises(parka.TableNotFoundError, match="no table named v"):
        lake.sql("CREATE TEMP VIEW v AS SELECT 1; CREATE OR REPLACE TEMP VIEW v AS FROM v")


@pytest.mark.parametrize(
    ("statement", "error", "words"),
    [
        ("DROP TABLE nowhere", parka.TableNotFoundError, "no table named nowhere"),
        ("CREATE INDEX i ON hudi_table USING bloom_filters(id)", parka.UnsupportedError, "CREATE INDEX"),
        ("CREATE VIEW v AS SELECT 1", parka.UnsupportedError, "CREATE VIEW"),
        ("REPLACE TABLE x (a INT)", parka.TableNotFoundError, "to replace"),
        ("CREATE TABLE x (a INT) USING parquet", parka.UnsupportedError, "USING parquet"),
        ("CREATE TABLE x SHALLOW CLONE hudi_table", parka.BadInputError, "SHALLOW"),
        ("CREATE TABLE x (a INT DEFAULT 1)", parka.UnsupportedError, "DEFAULT"),
        ("CREATE TABLE x (a INT) CLUSTERED BY (a) INTO 2 BUCKETS", parka.UnsupportedError, "CLUSTERED BY"),
        ("CREATE TABLE x (a DATE) PARTITIONED BY (year(a))", parka.UnsupportedError, "PARTITIONED BY"),
        ("CREATE TABLE x (a INT) TBLPROPERTIES (primaryKey = 'b')", parka.ParkaError, "'b'"),
        ("CREATE TABLE x (a INT) TBLPROPERTIES (primryKey = 'a')", parka.BadInputError, "primryKey"),
        ("ALTER TABLE hudi_table REPLACE COLUMNS (x INT)", parka.UnsupportedError, "REPLACE COLUMNS"),
        ("ALTER TABLE hudi_table ADD COLUMNS (x INT NOT NULL)", parka.UnsupportedError, "NOT NULL"),
        ("ALTER TABLE hudi_table ADD COLUMNS (FARE INT)", parka.BadInputError, "already has"),
        ("ALTER TABLE hudi_table DROP PARTITION (city = 'rome')", parka.BadInputError, "no rows in"),
        ("CALL repair_deduplicate(table => 'hudi_table')", parka.UnsupportedError, "repair_deduplicate"),
        ("CALL run_clustering(table => 'hudi_table', predicate => 'id = 1')", parka.UnsupportedError, "predicate"),
        ("SHOW DATABASES", parka.UnsupportedError, "SHOW DATABASES"),
        ("BEGIN", parka.UnsupportedError, "BEGIN"),
        ("SET spark.sql.ansi.enabled = true", parka.UnsupportedError, "spark.sql.ansi.enabled"),
        ("SET hoodie.compact.inlin = true", parka.BadInputError, "nearest is 'hoodie.compact.inline'"),
        ("SET TIME ZONE 'Mars/Olympus'", parka.ParkaError, "Mars/Olympus"),
        ("SELECT * FROM hudi_table VERSION AS OF 1", parka.UnsupportedError, "VERSION AS OF"),
        ("SELECT * INTO x FROM hudi_table", parka.UnsupportedError, "SELECT INTO"),
        ("SELECT no_such_function(id) FROM hudi_table", parka.UnsupportedError, "no_such_function"),
        ("SELECT /*+ OPTIONS('a'='b') */ * FROM hudi_table", parka.BadInputError, "straight after its table"),
        ("SELECT * FROM hudi_table /*+ OPTIONS('a'='b') */", parka.BadInputError, "unknown read option"),
        ("SELECT * FROM hudi_table_changes('hudi_table', 'cdc')", parka.BadInputError, "start"),
        ("SELECT fair FROM hudi_table", parka.BadInputError, "fair"),
        ("SELECT * FROM trips", parka.TableNotFoundError, "there are: hudi_table"),
        ("SELECT :x", parka.BadInputError, ":x"),
        ("DELETE FROM hudi_table; SELECT FROM WHERE", parka.BadInputError, "syntax error"),
        ("DELETE FROM hudi_table WHERE city = 'oslo", parka.BadInputError, "syntax error"),
        ("DELETE FROM hudi_table RETURNING id", parka.UnsupportedError, "RETURNING"),
        ("DELETE FROM hudi_table LIMIT 1", parka.UnsupportedError, "LIMIT"),
        ("DELETE FROM hudi_table_ro", parka.BadInputError, "read-optimized"),
        ("DELETE FROM hudi_table TIMESTAMP AS OF '2025-01-01'", parka.UnsupportedError, "VERSION"),
        ("UPDATE hudi_table SET fare = 1 FROM other", parka.UnsupportedError, "FROM in UPDATE"),
        ("UPDATE hudi_table SET id = id + 1", parka.UnsupportedError, "record key"),
        ("UPDATE hudi_table SET fare = 1, FARE = 2", parka.BadInputError, "set twice"),
        ("UPDATE hudi_table SET ts = 1e20 WHERE id = 2", parka.BadInputError, "out of range"),
        ("UPDATE hudi_table SET ts = NULL", parka.BadInputError, "ordering column 'ts' is null"),
        ("INSERT INTO hudi_table VALUES (3, 1, 1)", parka.SchemaMismatchError, "3 values for 4 columns"),
        ("INSERT INTO hudi_table VALUES (3, 1, 'x', 'oslo')", parka.BadInputError, "'x'"),
        ("INSERT INTO hudi_table VALUES (3, 1, 1, 'a') ON CONFLICT DO NOTHING", parka.UnsupportedError, "ON CONFLICT"),
        ("INSERT INTO hudi_table PARTITION (id = 1) VALUES (1, 1, 'a')", parka.BadInputError, "partitioning"),
        ("INSERT OVERWRITE DIRECTORY 'x' SELECT 1", parka.UnsupportedError, "DIRECTORY"),
    ],
)
def test_a_refused_statement_names_its_cause_and_changes_nothing(still_lake, statement, error, words, capfd):
    before = files_under(still_lake.folder)
    with pytest.raises(error, match=words):
        still_lake.sql(statement).to_arrow()
    assert files_under(still_lake.folder) == before
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("value", "condition"), [("sum(id % 7)", "true"), ("id", "id < 400000 OR id % 7 = 9")])
def test_ctrl_c_ends_a_long_query_before_or_after_its_first_rows(value, condition):
    endless = parka.sql(f"SELECT {value} FROM range(1000000000000000) WHERE {condition}")
    timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        endless.to_arrow()


def test_a_damaged_file_keeps_its_error_class(lake):
    result = lake.sql("SELECT sum(fare) FROM hudi_table")
    for file in lake.folder.rglob("*.parquet"):
        file.write_bytes(bytes(file.stat().st_size))
    with pytest.raises(parka.CorruptTableError, match="parquet"):
        result.to_arrow()


@pytest.mark.parametrize(
    ("package", "extra", "use"),
    [
        ("duckdb", "sql", lambda table: parka.sql("SELECT 1")),
        ("sqlglot", "sql", lambda table: table.update({"fare": "1"})),
        ("polars", "polars", parka.scan_polars),
    ],
)
def test_a_missing_extra_is_named(still_lake, monkeypatch, package, extra, use):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=rf"pip install '\.\[{extra}\]'"):
        use(still_lake.table)


def test_notebooks_show_tables_and_rows(still_lake):
    page = still_lake.table._repr_html_()
    assert "MOR table" in page
    assert "<td>city</td><td>string</td><td>partition</td>" in page
    assert "<td>11.0</td>" in still_lake.table.read_snapshot()._repr_html_()
    page = parka.sql("SELECT '<b>' AS `<i>` FROM range(1000)")._repr_html_()
    assert (page.count("<td>&lt;b&gt;</td>"), "<i>" in page, "The first 20 rows" in page) == (20, False, True)


def test_long_work_draws_a_line_and_wipes_it(lake, monkeypatch, capsys):
    for name in ("_QUIET_SECONDS", "_REDRAW_SECONDS"):
        monkeypatch.setattr(parka._progress, name, 0)
    lake.sql("UPDATE hudi_table SET fare = 1")
    assert capsys.readouterr().err == ""
    parka.show_progress(True)
    try:
        lake.table.upsert(lake.table.read_snapshot())
    finally:
        parka.show_progress(None)
    *_, last, wipe, rest = capsys.readouterr().err.split("\r")
    assert (last.split()[:3], wipe.strip(), rest) == (["committing", "2", "rows"], "", "")


def test_a_job_for_spark_may_tune_cache_and_hint(lake):
    script = """SET spark.sql.shuffle.partitions = 8; SET spark.sql.adaptive.enabled = true; USE default;
        REFRESH TABLE hudi_table; CACHE TABLE hudi_table; UNCACHE TABLE IF EXISTS other;
        SELECT /*+ BROADCAST(b) */ count(*) FROM IDENTIFIER(:name) a JOIN hudi_table b ON a.id = b.id"""
    assert lake.rows(script, {"name": "hudi_table"}) == [(2,)]
    with pytest.raises(parka.TableNotFoundError):
        lake.sql("CACHE TABLE other")
    with pytest.raises(parka.UnsupportedError, match="ansi"):
        lake.sql("SET spark.sql.ansi.enabled = true")
    with pytest.raises(parka.BadInputError, match="one name"):
        lake.sql("SELECT IDENTIFIER(:name) FROM hudi_table", {"name": "id + 1"})


def test_a_view_names_its_columns_keeps_its_zone_and_is_dropped(lake):
    view = "SET TIME ZONE 'UTC'; CREATE TEMP VIEW v (a, b) AS SELECT id, city FROM hudi_table;"
    assert lake.rows(f"{view} SELECT b FROM v WHERE a = 1") == [("oslo",)]
    assert lake.rows(f"{view} SELECT * FROM v PIVOT (max(a) FOR b IN ('oslo', 'lima'))") == [(1, 2)]
    with pytest.raises(parka.BadInputError, match="time zone has changed"):
        lake.sql(f"{view} SET TIME ZONE 'Asia/Tokyo'; SELECT * FROM v")
    with pytest.raises(parka.TableNotFoundError, match="no view named v"):
        lake.sql(f"{view} DROP VIEW v; DROP VIEW IF EXISTS v; DROP VIEW v")


def test_merge_takes_a_common_table_by_its_name(lake):
    lake.sql("""WITH s AS (SELECT 1 AS id, 5 AS fare) MERGE INTO hudi_table t USING s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET fare = s.fare; INSERT INTO hudi_table VALUES (3, 1, DEFAULT, 'rome')""")
    assert lake.rows("SELECT id, fare FROM hudi_table") == [(1, 5), (2, 20), (3, None)]
    assert lake.sql("DESCRIBE HISTORY hudi_table LIMIT 1").to_arrow()["num_inserts"].to_pylist() == [1]


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_nanoseconds_compare_with_and_without_a_zone(zone):
    frame = pd.DataFrame({"t": pd.to_datetime(["2024-01-01"]).as_unit("ns").tz_localize(zone)})
    tests = (
        f"t < {kind} '2024-01-02 00:00:00', t IN ({kind} '2024-01-01 00:00:00')"
        for kind in ("TIMESTAMP", "TIMESTAMP_NTZ")
    )
    query = f"SET TIME ZONE 'UTC'; SELECT {', '.join(tests)}, t = DATE '2024-01-01' FROM frame"
    assert tuples(parka.sql(query, frame=frame)) == [(True,) * 5]
