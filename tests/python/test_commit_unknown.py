"""A commit in doubt, in each front end. The timeline's folder fails to sync just after the commit is linked."""

import pickle
import sys

import pytest
from system_faults import run
from upkeep import fares, make_table

import parka

RIDE = "id,city,fare\n10,oslo,1.0\n"
PRINTS_THE_ERROR = """
import pickle, sys, parka
try:
    parka.write_hudi(sys.argv[1], sys.argv[2], record_key="id")
except parka.StorageError as error:
    print(pickle.dumps(error).hex())
"""


def test_python_names_the_instant_and_a_new_table_stays(tmp_path, faulty):
    (tmp_path / "a.csv").write_text(RIDE)
    done = run(*faulty("sync_fails"), sys.executable, "-c", PRINTS_THE_ERROR, tmp_path / "t", tmp_path / "a.csv")
    error, table = pickle.loads(bytes.fromhex(done.stdout)), parka.HudiTable(tmp_path / "t")
    assert type(error) is parka.CommitUnknownError
    assert error.instant == table.latest_commit().requested_time
    assert fares(table) == [(10, 1.0)]


@pytest.mark.parametrize("way", ["upsert", "sql", "ingest", "pipeline"])
def test_the_command_exits_with_3_and_a_repeat_adds_nothing(tmp_path, cli, faulty, way):
    table = make_table(tmp_path / "t", "cow")
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_text(RIDE)
    (tmp_path / "p.toml").write_text('[[hop]]\nname = "copy"\nsource = { table = "t" }\ntable = "u"\n')
    arguments = {
        "upsert": ["upsert", tmp_path / "t", tmp_path / "in/a.csv"],
        "sql": ["sql", "--warehouse", tmp_path, "SELECT 1; UPDATE t SET fare = 2 WHERE id = 1"],
        "ingest": ["ingest", tmp_path / "t", "--folder", tmp_path / "in", "--once"],
        "pipeline": ["pipeline", "run", tmp_path / "p.toml", "--once"],
    }[way]
    done = run(*faulty("sync_fails"), cli.path, *arguments)
    written = parka.HudiTable(tmp_path / "u") if way == "pipeline" else table
    assert done.returncode == 3, done.stderr
    assert f"the commit {written.latest_commit().requested_time} may have been published" in done.stderr

    rows = fares(written)
    cli(*arguments)
    assert (fares(written), written.doctor()) == (rows, [])


def test_a_commit_that_surely_failed_is_not_in_doubt(tmp_path, cli, faulty):
    table = make_table(tmp_path, "cow")
    done = run(*faulty("link_fails"), cli.path, "upsert", tmp_path, "-", stdin=RIDE)
    assert done.returncode == 1 and "may have" not in done.stderr
    assert (len(fares(table)), table.doctor()) == (10, [])
