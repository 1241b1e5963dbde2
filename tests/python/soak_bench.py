"""The benchmark's slow steps run from end to end."""

import pytest
from test_bench import run_bench


def test_the_slow_steps_run(cli, tmp_path):
    report = run_bench(
        cli, tmp_path, "--targets", "--scale", "0.001", "--only", "shapes", "growth", "memory", "index-memory", "skew"
    )
    assert report.count("| met |") + report.count("| missed |") == 30 + 7 + 13 + 3 + 12


def test_the_record_index_step_runs(cli, tmp_path):
    report = run_bench(cli, tmp_path, "--targets", "--scale", "0.002", "--only", "record-index")
    assert report.count("| met |") + report.count("| missed |") == 5


def test_the_step_of_small_commits_runs(cli, tmp_path):
    report = run_bench(cli, tmp_path, "--targets", "--scale", "0.002", "--only", "small-commits")
    assert report.count("| met |") + report.count("| missed |") == 4


@pytest.mark.parametrize("step", ["join-hops", "secondary-index", "flat", "wide-sql"])
def test_a_step_on_request_gives_its_verdicts(cli, tmp_path, step):
    report = run_bench(cli, tmp_path, "--targets", "--scale", "0.04", "--commits", "100", "--only", step)
    assert "| met |" in report or "| missed |" in report
