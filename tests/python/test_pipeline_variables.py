"""${VARIABLES} in a pipeline's file."""

import json
import random
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

import parka

AWKWARD = ['a"\ntable = "elsewhere', "x' OR '1'='1", "back\\slash'", "${OTHER} $${", "]] # --", "ü"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def hop(**keys):
    """Loads a hop. Keys are TOML's text."""
    keys = {"name": '"h"', "source": '{ table = "source" }', "table": '"t"'} | keys
    Path("p.toml").write_text("[[hop]]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items()))
    return parka.Pipeline.load("p.toml").hops[0]


def sql(text):
    return hop(sql=json.dumps(text)).sql


@pytest.mark.parametrize("value", AWKWARD)
def test_a_value_stays_a_value(value, monkeypatch):
    monkeypatch.setenv("V", value)
    made = hop(name='"<${V}> $${V} $V $"', record_key='["${V}"]', storage_options='{ region = "${V}" }')
    assert (made.name, made.record_key) == (f"<{value}> ${{V}} $V $", [value])
    assert (made.storage_options, made.table) == ({"region": value}, str(Path("t").absolute()))


def test_a_value_stays_a_value_in_sql(monkeypatch):
    chance = random.Random(3)
    pieces = ["'", '"', "\\", "--", "/*", "*/", "$$", "\n", ";", "a", "${V}"]
    for value in AWKWARD + ["".join(chance.choices(pieces, k=6)) for _ in range(100)]:
        monkeypatch.setenv("V", value)
        text = sql("""SELECT /* ' ${UNSET} */ E'\\'' AS e, $$'$$ AS d, -- " ${UNSET}\n'it''s ${V}' AS "c${V}" """)
        assert duckdb.sql(text).to_arrow_table().to_pylist() == [{"e": "'", "d": "'", f"c{value}": f"it's {value}"}]


def test_outside_quotes_sql_takes_only_a_number(monkeypatch):
    monkeypatch.setenv("N", "-1.5")
    assert duckdb.sql(sql("SELECT (1-${N})::DOUBLE, '$${N}', $${\"a\":1}$$")).fetchall() == [(2.5, "${N}", '{"a":1}')]
    monkeypatch.setenv("N", "1 OR true")
    refusals = {
        "${N}": "no number",
        "E'${N}'": "plain quotes",
        "$q$${N}$q$": "plain quotes",
        "/* /* */ ' */ ${N} '": "comment",
    }
    for text, words in refusals.items():
        with pytest.raises(parka.BadInputError, match=words):
            sql(f"SELECT {text}")


def test_numbers_booleans_and_paths(monkeypatch, tmp_path):
    for name, value in {"TWO": "2", "NO": "false", "LAKE": str(tmp_path / "lake"), "EMPTY": ""}.items():
        monkeypatch.setenv(name, value)
    made = hop(threads='"${TWO}"', cdc='"${NO}"', table='"${LAKE}/t"', name='"h${EMPTY}"')
    assert (made.threads, made.cdc, made.table, made.name) == (2, False, str(tmp_path / "lake/t"), "h")
    with pytest.raises(parka.BadInputError, match="EMPTY, which is empty"):
        hop(table='"${EMPTY}/t"')
    with pytest.raises(parka.BadInputError, match="its cdc must be true or false"):
        hop(cdc='"${TWO}"')


def test_an_unset_or_malformed_variable_is_an_error(cli):
    with pytest.raises(parka.BadInputError, match=r"hop h: its source\.table needs the environment variable NOT_SET,"):
        hop(source='{ table = "${NOT_SET}" }')
    assert "NOT_SET" in cli("pipeline", "run", "p.toml", status=1).stderr
    for text in ("${", "${}", "${1}", "${A B}", "${A:-default}"):
        with pytest.raises(parka.BadInputError, match=r"write \$\$\{"):
            hop(table=f'"{text}"')


def test_a_secret_is_refused_where_it_would_be_stored_or_shown(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter2")
    places = {"name": '"%s"', "table": '"%s"', "sql": "\"SELECT '%s'\"", "options": '{ hoodie.table.name = "%s" }'}
    for key, text in (places | {"source": '{ kafka = "localhost:1", topic = "%s" }'}).items():
        with pytest.raises(parka.BadInputError, match="DB_PASSWORD is a secret") as raised:
            hop(**{key: text % "${DB_PASSWORD}"})
        assert "hunter2" not in str(raised.value)


def test_an_error_names_the_variable_of_a_login_and_not_its_value(cli, monkeypatch):
    """librdkafka quotes a setting that it cannot use, before it connects anywhere."""
    monkeypatch.setenv("LOGIN", "hunter2")
    parka.write_hudi("t", pa.table({"n": [1]}), "append")
    hop(source='{ kafka = "localhost:1", topic = "a", kafka_options = { security.protocol = "${LOGIN}" } }')
    said = cli("pipeline", "run", "p.toml", status=1).stderr + cli("pipeline", "status", "p.toml", status=1).stdout
    assert said.count("${LOGIN}") >= 2 and "hunter2" not in said
    assert not any(b"hunter2" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_a_new_value_in_sql_needs_a_rebuild(monkeypatch):
    parka.write_hudi("source", pa.table({"city": ["o'slo", "lima"]}), "append")
    monkeypatch.setenv("CITY", "o'slo")
    parka.Pipeline([hop(sql="\"FROM source WHERE city = '${CITY}'\"")]).run(once=True)
    assert parka.HudiTable("t").read_snapshot().to_arrow()["city"].to_pylist() == ["o'slo"]
    monkeypatch.setenv("CITY", "lima")
    with pytest.raises(parka.BadInputError, match="--rebuild"):
        parka.Pipeline.load("p.toml").run(once=True)
