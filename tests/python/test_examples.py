"""The programs in examples/."""

import subprocess
import sys

import duckdb
import pyarrow.parquet as pq
import pytest

import parka
from support import ROOT, compiled


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_c_example(tmp_path):
    lines = output_of(compiled(ROOT / "examples/upsert.c", tmp_path), tmp_path / "fares").splitlines()
    assert lines[:2] == ["3 inserted, 0 updated, 0 late", "1 inserted, 1 updated, 1 late"]
    assert sorted(lines[2:]) == ["trip 1 cost 14.00", "trip 3 cost 30.00", "trip 4 cost 21.00"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory, cli):
    """The demo's folder, what it printed, and DuckDB's own working of its steps."""
    folder = tmp_path_factory.mktemp("flights") / "demo"
    printed = output_of(sys.executable, ROOT / "examples/flights.py", folder, env=cli.environment)
    judge = duckdb.connect()
    judge.sql("SET TimeZone = 'UTC'")
    judge.read_csv(str(folder / "flights.csv"), na_values="NA").create("loaded")
    judge.sql("""
        CREATE TABLE final AS FROM loaded;
        UPDATE final SET distance = distance + 1 WHERE origin = 'JFK' AND dest = 'LAX';
        DELETE FROM final WHERE dep_time IS NULL""")
    return folder, printed, judge


def assert_same_rows(judge, rows, query):
    judge.register("ours", rows)
    assert rows.column_names == judge.sql(query).columns
    assert (
        judge.sql(f"(FROM ours EXCEPT ALL ({query})) UNION ALL (({query}) EXCEPT ALL FROM ours)").limit(3).fetchall()
        == []
    )


def test_the_demo_leaves_the_rows_that_duckdb_computes(demo):
    folder, _, judge = demo
    table = parka.HudiTable(folder / "flights")
    load, correction, deletion = table.timeline()
    assert load.num_inserts == 336_776
    assert correction.num_updates == len(judge.sql("FROM loaded WHERE origin = 'JFK' AND dest = 'LAX'"))
    assert deletion.num_deletes == len(judge.sql("FROM loaded WHERE dep_time IS NULL"))
    assert_same_rows(judge, table.read_snapshot(load).to_arrow(), "FROM loaded")
    assert_same_rows(judge, table.read_snapshot().to_arrow(), "FROM final")
    assert_same_rows(judge, pq.read_table(folder / "flights.parquet"), "FROM final")


def test_the_demo_s_pipeline_leaves_the_rows_that_duckdb_computes(demo):
    folder, printed, judge = demo
    wanted = """
        SELECT carrier, name AS airline, count(*) AS flights, count(*) FILTER (arr_delay > 15) AS late,
            max(arr_delay) AS worst_delay
        FROM final JOIN airlines USING (carrier) WHERE arr_delay IS NOT NULL AND carrier != 'OO' GROUP BY ALL"""
    judge.read_csv(str(folder / "airlines.csv")).create("airlines")
    gold = parka.HudiTable(folder / "lake/gold")
    assert_same_rows(judge, gold.read_snapshot().to_arrow(), wanted)
    assert [(commit.num_updates, commit.num_deletes) for commit in gold.timeline()[1:]] == [(0, 1), (1, 0)]
    before, after, renamed = (part.split("\n(")[0] for part in printed.split("$ parka read lake/gold")[1:])
    assert "SkyWest" in before and "SkyWest" not in after
    assert "Mesa Air Group" in renamed and "Mesa Air Group" not in after


def test_the_demo_prints_the_rows_that_duckdb_computes(demo):
    _, printed, judge = demo
    # Each command's rows follow its own line, the names and a rule, and are followed by its time.
    answers = [part.split("\n(")[0].splitlines()[3:] for part in printed.split("\n$ ")[1:]]
    late, now, then, deleted = ({tuple(line.split()) for line in lines} for lines in answers[5:9])

    def rows(query):
        return {tuple(map(str, row)) for row in judge.sql(query).fetchall()}

    shown = "SELECT month, day, carrier, flight, origin, dest, dep_delay, distance"
    one_flight = "month = 7 AND day = 4 AND carrier = 'AA' AND flight = 1"
    assert late == rows(f"{shown} FROM final WHERE dep_delay > 960") != set()
    assert now == rows(f"{shown} FROM final WHERE {one_flight}") != then
    assert then == rows(f"{shown} FROM loaded WHERE {one_flight}")
    assert len(deleted) == 3
    assert deleted <= rows(
        "SELECT year, month, day, carrier, flight, origin, 'true' FROM loaded WHERE dep_time IS NULL"
    )
    assert printed.count(" ms)\n") == len(answers)
