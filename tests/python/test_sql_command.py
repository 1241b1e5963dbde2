"""`parka sql`: a query, a script and the shell."""

import os
import pty
import select
import subprocess
import sys
import textwrap

import pytest

import parka

SCRIPT = """CREATE TABLE trips (id INT, city STRING, fare DOUBLE) USING hudi TBLPROPERTIES (primaryKey = 'id');
-- A comment; with a semicolon.
INSERT INTO trips VALUES (1, 'oslo;', 12.5), (2, 'lima', 30);
"""


@pytest.fixture(autouse=True)
def lake(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PARKA_PYTHON", sys.executable)
    parka.sql(SCRIPT, warehouse="lake")


def test_a_script_prints_rows_and_commits_apart_and_stops_at_a_failure(cli):
    script = """UPDATE t SET fare = 1 WHERE city = :city; SELECT id, fare, INTERVAL 1 DAY AS d FROM t ORDER BY id;
                SELECT nope; DELETE FROM t"""
    done = cli("sql", "--table", "t=lake/trips", "--param", "city=oslo;", "--format", "csv", stdin=script, status=1)
    assert done.stdout.splitlines() == [
        "id,fare,d",
        *(f"{row},P1D" for row in ("1,1.0", "2,30.0")),
    ]
    committed, failure = done.stderr.splitlines()[:2]
    assert committed.endswith("0 inserted, 1 updated, 0 deleted, 0 late")
    assert failure.startswith("parka: statement 3: ")
    assert len(parka.HudiTable("lake/trips").timeline()) == 2


def test_the_working_folder_is_the_default_warehouse(cli, tmp_path, monkeypatch):
    monkeypatch.chdir("lake")
    parka.write_hudi("Trips", parka.sql("SELECT 7 AS id"), "append")
    script = "SELECT max(id) AS n FROM trips; SELECT max(id) AS n FROM 'Trips'"
    assert cli("sql", script, "--format", "csv").stdout.split() == ["n", "2", "n", "7"]


def test_columns_of_one_name_are_told_apart(cli):
    query = "SELECT a.id, b.id, 7 AS id_1, 8 AS ID FROM trips a JOIN trips b ON a.id < b.id"
    assert cli("sql", "--warehouse", "lake", query, "--format", "csv").stdout == "id,id_2,id_1,ID_3\n1,2,7,8\n"


def test_a_wrong_call(cli):
    assert "NAME=VALUE" in cli("sql", "--table", "trips", "SELECT 1", status=2).stderr


def test_the_examples(cli, tmp_path):
    (tmp_path / "nightly.sql").write_text("DELETE FROM trips WHERE fare < 0")
    examples = textwrap.dedent(cli("sql", "--help").stdout.partition("examples:\n")[2])
    done = subprocess.run(
        ["bash", "-ec", examples],
        env=cli.environment | {"PARKA_PYTHON": sys.executable},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert "oslo;" in done.stdout
    assert (tmp_path / "dear.csv").read_text() == "id,city,fare\n2,lima,30.0\n"


def converse(cli, state, *exchanges):
    """Types each text into a shell once the one before has brought its answer."""
    ours, theirs = pty.openpty()
    environment = os.environ | {"XDG_STATE_HOME": str(state), "TERM": "xterm", "INPUTRC": os.devnull}
    with subprocess.Popen(
        [cli.path, "sql", "--warehouse", "lake"], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    ) as shell:
        try:
            for typed, answer in [("", ""), *exchanges]:
                os.write(ours, typed.encode())
                seen = ""
                while answer not in seen or not seen.endswith(("parka> ", "... ")):
                    assert select.select([ours], [], [], 120)[0], seen
                    seen += os.read(ours, 4096).decode()
            os.write(ours, b"\x04")
            assert shell.wait(120) == 0
        finally:
            shell.kill()
    os.close(ours)
    os.close(theirs)


def test_the_shell_goes_on_after_an_error_and_keeps_its_history(cli, tmp_path):
    converse(
        cli,
        tmp_path,
        ("SELEC 1;\n", "syntax error"),
        ("UPDATE trips SET city = 'a;\n", "... "),
        ("b' WHERE id = 1;\n", "1 updated"),
        ("SELECT sum(fare) * 2 FROM trips;\n", "85.0"),
    )
    converse(cli, tmp_path, ("\x1b[A\n", "85.0"))


def test_a_folder_with_capitals_is_found_in_any_case(tmp_path):
    def write(folder):
        parka.sql(f"CREATE TABLE t USING hudi LOCATION '{tmp_path}/shop.db/{folder}' AS SELECT '{folder}' AS name")

    def read(name):
        return parka.sql(f"SELECT name FROM shop.{name}", warehouse=tmp_path).to_arrow()["name"].to_pylist()

    write("PriceList")
    assert read("pricelist") == read("PRICELIST") == ["PriceList"]
    write("Pricelist")
    assert read("Pricelist") == ["Pricelist"]
    with pytest.raises(parka.BadInputError, match="could be PriceList or Pricelist"):
        read("pricelist")
