"""Spark's structured-streaming sink finds its checkpoint after parka's commits."""

import pytest

from spark_judge import WRITE
from trip_rows import TRIPS, trips


@pytest.mark.parametrize("version", [6, 9])
def test_the_sink_skips_a_replayed_batch_and_takes_the_next(old_table, tmp_path, version):
    table = old_table(version, TRIPS)
    options = table.layout() | table.spark_options | {WRITE + "streaming.checkpoint.identifier": "feed"}

    def stream(rows=None):
        table.spark.stream(table.path, table.arrow(rows or []), tmp_path, options)

    stream(trips(range(4), 10))
    table.record(put=trips(range(4), 10))
    table.delete(trips([0], 0))
    for ts in range(20, 25):
        table.upsert(trips([1], ts))
    table.parka_with({"hoodie.keep.min.commits": 2, "hoodie.keep.max.commits": 2}).archive()
    assert table.versions[0].requested not in table.instants("commit")
    # As if Spark had died between the table's commit and its own. A replay would bring the deleted row back.
    for note in (tmp_path / "progress/commits").iterdir():
        note.unlink()
    stream(trips([5], 30))
    table.record(put=trips([5], 30))
    table.check()
