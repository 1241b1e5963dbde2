"""Spark reads, and writes after, the files of tasks, which bear write tokens of their own."""

import pytest
from task_pools import SpreadTable

from judged_table import JudgedTable
from trip_rows import TRIPS, churn, trips


class SpreadJudgedTable(JudgedTable):
    @property
    def parka(self):
        super().parka  # noqa: B018 - which creates it.
        return SpreadTable(self.path, len(self.versions))

    def read(self, reader):
        return self.parka.read_snapshot(meta=True) if reader == "parka" else super().read(reader)


@pytest.mark.parametrize("version", [9, 6])
def test_a_table_that_tasks_wrote(spark, set_zone, tmp_path, version):
    table = SpreadJudgedTable(spark, tmp_path, TRIPS, "mor", options={"hoodie.write.table.version": str(version)})
    churn(table)
    assert any("_0-0-0" not in file.name for file in table.files(".*.log.*"))
    table.check()
    if version == 9:
        assert table.parka.compact(executor=table.parka.executor())
        table.record()
        table.spark_upsert(trips([0, 1, 2, 90], 50))
        table.check()
