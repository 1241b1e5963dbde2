"""Dead writes stay invisible to both engines, and Spark can roll them back."""

import signal
import subprocess
import sys
from random import Random

import pyarrow.parquet as pq
import pytest

from trip_rows import TRIPS, churn, trips

# The kernel kills the writer in the middle of the first file that outgrows the limit.
DOOMED_WRITER = """
import resource, signal, sys, parka, pyarrow.parquet
rows = pyarrow.parquet.read_table(sys.argv[2])
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
parka.HudiTable(sys.argv[1], threads=1).upsert(rows)
"""


def files_of(table, instant):
    return [file for file in table.files(f"*{instant}*") if file.is_file() and file.parent.name != ".heartbeat"]


def pending_instant(table):
    [instant] = [each.requested_time for each in table.parka.timeline() if each.completion_time is None]
    assert [file for file in files_of(table, instant) if ".hoodie" not in file.parts], "it wrote no data file"
    return instant


@pytest.mark.parametrize("storage", ["cow", "mor"])
def test_spark_rolls_back_a_killed_write(new_table, tmp_path, storage):
    table = new_table(TRIPS, storage)
    churn(table)
    too_large = trips([500], 50, city="quito", rider=Random(1).randbytes(500_000).hex())
    pq.write_table(table.arrow(trips(range(100), 50) + too_large), tmp_path / "rows.parquet")
    writer = subprocess.run([sys.executable, "-c", DOOMED_WRITER, table.path, tmp_path / "rows.parquet"], check=False)
    assert writer.returncode == -signal.SIGXFSZ
    instant = pending_instant(table)
    table.check()

    table.spark_upsert(trips(range(5), 60))
    assert table.files("*.rollback")
    assert files_of(table, instant) == []
    table.upsert(trips(range(3, 9), 70))
    table.check()


@pytest.mark.parametrize("storage", ["cow", "mor"])
def test_parka_writes_past_a_failed_write_of_sparks(new_table, storage):
    table = new_table(TRIPS, storage)
    churn(table)
    # A validator that fails stops the write after its files and markers, and before its commit.
    validator = {
        "hoodie.precommit.validators": "org.apache.hudi.client.validator.SqlQuerySingleResultPreCommitValidator",
        "hoodie.precommit.validators.single.value.sql.queries": "select 1#2",
    }
    with pytest.raises(Exception, match="(?i)validat"):
        table.spark_write(trips(range(100), 50), options=validator)
    instant = pending_instant(table)

    table.upsert(trips(range(5), 60))
    table.check_reader("parka")
    # parka rolls back no other writer's work, and Spark's default policy gives up once a later commit is there.
    table.spark_upsert(trips(range(3, 9), 70), {"hoodie.clean.failed.writes.policy": "LAZY"})
    assert files_of(table, instant) == []
    table.check()
