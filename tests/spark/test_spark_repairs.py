"""Spark reads and writes a table that parka has repaired."""

import pyarrow.parquet as pq
import pytest
from system_faults import run

from trip_rows import TRIPS, trips


@pytest.mark.parametrize("storage", ["cow", "mor"])
def test_spark_goes_on_after_a_repair(new_table, tmp_path, cli, faulty, storage):
    table = new_table(TRIPS, storage)
    table.spark_upsert(trips(range(9), 10))

    early = trips([0, 1, 20], 11)
    pq.write_table(table.arrow(early), tmp_path / "early.parquet")
    assert run(*faulty("year_ahead"), cli.path, "upsert", table.path, tmp_path / "early.parquet").returncode == 0
    table.parka.repair("future")
    table.record(early)
    table.check_reader("spark", commit_times=False)

    lost = table.parka.upsert(table.arrow(trips([2], 12)))
    (file,) = (path for path in table.files(f"*{lost.requested_time}*") if ".hoodie" not in path.parts)
    file.unlink()
    table.parka.repair("missing")
    table.spark_upsert(trips([3, 21], 13))
    for reader in ("spark", "parka"):
        table.check_reader(reader, commit_times=False)
    assert table.parka.verify() == []
