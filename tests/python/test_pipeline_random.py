"""Seeded random queries, and TPC-H's, equal DuckDB's recomputation after each step and through kills."""

import json
import logging
import random
import signal
import subprocess

import duckdb
import pyarrow as pa
import pytest
from pipeline_judge import assert_promise
from processes import read_line, started
from random_queries import Tables, random_query
from rowsets import FLAG

import parka
from parka._pipeline.plan import cache
from support import ROOT, soak_count


@pytest.fixture
def whole_steps(caplog):
    """Gives the reasons for the steps that were not incremental since the last call."""
    caplog.set_level(logging.DEBUG, "parka")

    def since_last_call():
        reasons = [message for message in caplog.messages if "computed whole" in message]
        caplog.clear()
        return reasons

    return since_last_call


def run_until_killed(cli, file, hops, commits):
    """The hops run side by side, so the kill finds each at another point of its step."""
    sections = []
    for hop in hops:
        sources = ", ".join(f'{name} = {{ table = "{keys["table"]}" }}' for name, keys in hop.sources.items())
        keys = {"name": hop.name, "table": str(hop.table), "sql": hop.sql, "record_key": hop.record_key}
        lines = (f"{key} = {json.dumps(value)}" for key, value in keys.items() if value)
        sections.append("\n".join(["[[hop]]", f"sources = {{ {sources} }}", *lines]))
    file.write_text("\n".join(sections))

    with started(cli, "pipeline", "run", file, "--threads", "1", stderr=subprocess.PIPE) as process:
        for _ in range(commits):
            line = read_line(process.stderr)
            assert b": committed" in line, line
        process.kill()
        assert process.wait() == -signal.SIGKILL


def keep_through_changes(cli, folder, hops, change, whole_steps, rng):
    """The hops stay open between steps, as those of a running pipeline do."""

    def judge(may_lag=False):
        snapshots = {}
        for hop in hops:
            assert_promise(hop, may_lag=may_lag, snapshots=snapshots, is_exact=False)

    def step_and_judge():
        for stage in stages:
            stage.step()
        judge()

    with parka.Pipeline(hops, threads=1)._stages() as stages:
        step_and_judge()
        for everywhere in (False, True):
            change(everywhere)
            step_and_judge()
        assert whole_steps() == []

        change(everywhere=False)
        run_until_killed(cli, folder / "hops.toml", hops, rng.randrange(1, len(hops) // 3))
        judge(may_lag=True)
        step_and_judge()
        assert all("left nothing to go on from" in reason for reason in whole_steps())


@pytest.mark.parametrize("seed", range(soak_count(1, 40)))
def test_random_queries(cli, tmp_path, monkeypatch, whole_steps, seed):
    monkeypatch.setattr(cache, "STEPS_TO_EARN", [0, 1, 9][seed % 3])
    rng = random.Random(seed)
    tables = Tables(tmp_path, rng)
    hops = [
        parka.Hop(f"q{n}", table=tmp_path / f"q{n}", sources=tables.sources(sql), sql=sql, record_key="key")
        for n, sql in enumerate(random_query(rng) for _ in range(soak_count(12, 25)))
    ]
    keep_through_changes(cli, tmp_path, hops, tables.change, whole_steps, rng)
    for hop, status in zip(hops, parka.Pipeline(hops).status(), strict=True):
        assert status.reason is None, hop.sql


KEYS = {
    "lineitem": ["l_orderkey", "l_linenumber"],
    "orders": ["o_orderkey"],
    "partsupp": ["ps_partkey", "ps_suppkey"],
    "part": ["p_partkey"],
    "customer": ["c_custkey"],
    "supplier": ["s_suppkey"],
    "nation": ["n_nationkey"],
    "region": ["r_regionkey"],
}
# Looser than TPC-H's own parameters, so that every query has rows to change at a tiny scale.
LOOSENED = {
    "p_size = 15 AND p_type LIKE '%BRASS'": "p_size < 15",
    "p_type = 'ECONOMY ANODIZED STEEL'": "p_type LIKE 'ECONOMY%'",
    "p_brand = 'Brand#23' AND p_container = 'MED BOX'": "p_brand = 'Brand#23'",
    "sum(l_quantity) > 300": "sum(l_quantity) > 230",
    "AND l_shipinstruct = 'DELIVER IN PERSON'": "",
    "p_brand = 'Brand#34' AND": "",
    "n_name = 'GERMANY'": "n_name < 'GERMANY'",
    "n_name = 'FRANCE'": "n_name > 'FRANCE'",
    "n_name = 'CANADA'": "n_name > 'CANADA'",
    "n_name = 'SAUDI ARABIA'": "n_name < 'SAUDI ARABIA'",
    "p_name LIKE 'forest%'": "p_name LIKE 'f%'",
    "'%Customer%Complaints%'": "'%bold%'",
}


class Tpch:
    def __init__(self, folder, rng, generate):
        generate(folder / "input", 0.003)
        self.rng, self.tables = rng, {}
        for name, key in KEYS.items():
            parka.write_hudi(folder / name, folder / f"input/{name}.parquet", record_key=key, table_type="mor")
            self.tables[name] = parka.HudiTable(folder / name)
        self.rows = {
            name: table.read_snapshot().to_arrow().sort_by(KEYS[name][0]) for name, table in self.tables.items()
        }

    def change(self, everywhere):
        """Some keys get the other columns of another row, or are deleted, or come back."""
        rng = self.rng
        for name in KEYS if everywhere else ["orders", "lineitem", "customer", *rng.sample(list(KEYS)[2:], 2)]:
            rows = self.rows[name]
            keys, others = (rows.take(rng.sample(range(len(rows)), len(rows) // 25 + 1)) for _ in range(2))
            kept = {*KEYS[name], "n_name", "r_name", "c_name", "s_name"}
            columns = {column: (keys if column in kept else others)[column] for column in rows.column_names}
            deleted = [len(rows) > 25 and rng.random() < 0.3 for _ in range(len(keys))]
            self.tables[name].upsert(pa.table(columns | {FLAG: deleted}))


def tpch_hop(folder, number, sql):
    """A table's columns need names."""
    for strict, loose in LOOSENED.items():
        sql = sql.replace(strict, loose)
    names = [name for name in KEYS if name in sql]
    with duckdb.connect() as judge:
        for name in names:
            judge.read_parquet(str(folder / f"input/{name}.parquet")).create_view(name)
        columns = ", ".join(f"c{place}" for place in range(len(judge.sql(sql).columns)))

    sources = {name: {"table": folder / name} for name in names}
    # Those with a LIMIT or a single row have no key, so they are replaced from their stored groups.
    key = {1: 2, 4: 1, 5: 1, 7: 3, 8: 1, 9: 2, 11: 1, 12: 1, 13: 1, 15: 1, 16: 3, 20: 1, 22: 1}.get(number, 0)
    record_key = [f"c{place}" for place in range(key)] or None
    sql = f"SELECT * FROM ({sql}\n) AS answer({columns})"
    return parka.Hop(f"q{number}", table=folder / f"q{number}", sources=sources, sql=sql, record_key=record_key)


@pytest.mark.parametrize("seed", range(soak_count(1, 2)))
def test_tpch(cli, tmp_path, monkeypatch, whole_steps, seed):
    monkeypatch.syspath_prepend(ROOT / "bench")
    import tpch

    monkeypatch.setattr(cache, "STEPS_TO_EARN", seed)

    rng = random.Random(seed)
    tables = Tpch(tmp_path, rng, tpch.generate)
    numbers = soak_count([1, 2, 3, 13, 15, 16, 17, 18, 20], range(1, 23))
    hops = [tpch_hop(tmp_path, number, tpch.QUERIES[number - 1]) for number in numbers]
    keep_through_changes(cli, tmp_path, hops, tables.change, whole_steps, rng)

    statuses = parka.Pipeline(hops).status()
    assert {status.name: status.reason for status in statuses if status.reason} == {
        "q2": "it has a LIMIT over rows that are not grouped"
    }
    assert [status.name for status in statuses if not status.rows] == []
