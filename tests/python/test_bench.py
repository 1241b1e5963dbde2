"""The benchmark runs from end to end, and its checks and verdicts can fail."""

import importlib
import subprocess
import sys
import xml.etree.ElementTree as ET

import pyarrow as pa
import pytest

from support import ROOT


@pytest.fixture
def bench_module(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    return importlib.import_module


def run_bench(cli, folder, *arguments):
    places = ["--data", folder / "input", "--memory", folder, "--disk", folder]
    done = subprocess.run(
        [sys.executable, ROOT / "bench/run.py", *places, *arguments],
        env=cli.environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_tiny_run_judges_every_target_and_its_input_can_be_reused(cli, tmp_path):
    report = run_bench(cli, tmp_path, "--scale", "0.005", "--commits", "100", "--targets")
    assert report.startswith("7,500 rows")
    assert report.count("| met |") + report.count("| missed |") >= 14
    assert "not compared" not in report
    assert "| delta-rs, loaded |" in report

    alone = run_bench(cli, tmp_path, "--no-peers", "--only", "cow-recent", "cow-scan")
    assert alone.startswith("7,500 rows")
    assert alone.count("| not compared |") == 2
    assert "delta-rs" not in alone
    assert "Target" not in alone
    assert [path.name for path in tmp_path.iterdir()] == ["input"]


@pytest.mark.slow
@pytest.mark.usefixtures("lake")  # Which is skipped where there is no MinIO.
def test_the_s3_step_runs_and_counts_requests(cli, tmp_path):
    report = run_bench(cli, tmp_path, "--targets", "--scale", "0.001", "--only", "s3")
    assert report.count("| met |") + report.count("| missed |") == 6
    assert "| open, parka COW | 7 |" in report


def test_the_working_day_is_checked_and_compared_with_the_best_peer(bench_module, cli, tmp_path):
    report = run_bench(cli, tmp_path, "--scale", "0.001", "--no-peers", "--only", "day-uuid", "day-integer")
    assert report.count("| parka |") == 2

    day, harness = bench_module("day"), bench_module("harness")
    bench = harness.Bench(None, tmp_path, tmp_path, 3, True, 100, bench_module("report").Report(""))
    bench.data = bench_module("workload").Workload(tmp_path / "input")
    day.generate(bench, tmp_path / "rows", uuids=True)
    wanted = day.right_answers(tmp_path / "rows")
    with pytest.raises(day.WrongAnswerError, match="parka gave"):
        day.run_engine(bench, "parka", tmp_path / "rows", day.Answers(wanted.totals, wanted.found, wanted.found))

    ours, duck, lance = (day.Day(dict.fromkeys(day.STEPS, seconds), seconds) for seconds in (10, 14, 30))
    day.compare_with_best(bench, "UUID", ours, {"Lance": lance, "DuckDB": duck})
    assert [each.other for each in bench.report.comparisons] == ["DuckDB", "DuckDB", "Lance", "DuckDB", "DuckDB"]
    assert [each.verdict().met for each in bench.report.comparisons] == [True, False, True, False, False]


def test_a_checksum_ignores_order_and_nothing_else(bench_module):
    answers = bench_module("answers")
    wanted = answers.checksum(pa.table({"a": [1, 2], "b": ["x", "y"]}))
    answers.check("it", answers.checksum(pa.table({"b": ["y", "x"], "a": [2, 1]})), wanted)
    for wrong in (
        {"a": [1, 2], "b": ["y", "x"]},
        {"a": [1, 2], "b": ["x", None]},
        {"a": [1, 2, 2], "b": ["x", "y", "y"]},
        {"a": [1, 2], "c": ["x", "y"]},
        {"a": [1, 2], "b": pa.array(["x", "y"]).dictionary_encode()},
    ):
        with pytest.raises(answers.WrongAnswerError):
            answers.check("it", answers.checksum(pa.table(wrong)), wanted)


def test_a_verdict_follows_the_ratio(bench_module):
    report = bench_module("report")

    def verdict(seconds, target):
        return report.Comparison("step", seconds, "peer", 10, target).verdict().cells()[-1]

    assert [verdict(seconds, report.Target.speedup(5)) for seconds in (1.9, 2.1)] == ["met", "missed"]
    assert [verdict(seconds, report.Target.within(1.5)) for seconds in (14, 16)] == ["met", "missed"]


def test_tpch_has_equal_answers_and_its_check_can_fail(bench_module, tmp_path):
    tpch = bench_module("tpch")
    tpch.generate(tmp_path / "source", 0.01)
    for table_type in ("cow", "mor"):
        tpch.load(tmp_path / "source", tmp_path / table_type, table_type)
    stale = tpch.over_base_files(tmp_path / "cow")
    tpch.upsert_one_percent(tmp_path / "source", tmp_path / "cow", tmp_path / "mor")
    assert len(tpch.time_queries(tmp_path / "mor", tpch.over_base_files(tmp_path / "cow"), 1)) == 22
    with pytest.raises(tpch.WrongAnswerError, match="query 1 gave"):
        tpch.time_queries(tmp_path / "mor", stale, 1)


def test_the_chart_has_a_bar_for_each_peer_on_a_log_scale(bench_module):
    row = bench_module("report").Comparison
    rows = [row("a < b", 1, "delta-rs", 10), row("c", 1, "Spark, tuned", 100), row("d", 1, "One thread", 2)]
    bars = ET.fromstring(bench_module("chart").chart(rows)).findall("{*}rect")[1:]
    assert [int(bar.get("width")) for bar in bars] == [120, 240]


@pytest.mark.usefixtures("postgres")  # Which is skipped where there is no server.
def test_the_mirror_steps_run(cli, tmp_path):
    steps = "mirror-copy", "mirror-backlog", "mirror-tables"
    report = run_bench(cli, tmp_path, "--targets", "--no-peers", "--scale", "0.001", "--only", *steps)
    assert report.count("| met |") + report.count("| missed |") == 4
