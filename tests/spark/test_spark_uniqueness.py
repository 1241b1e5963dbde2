"""A key stays one row beside Spark, and where Spark has stored it twice, parka finds both."""

import pyarrow as pa

from trip_rows import TRIPS, trips

NO_RETRIES = {"hoodie.write.num.retries.on.conflict.failures": 0}
RECORD_INDEX = {
    "hoodie.index.type": "RECORD_INDEX",
    "hoodie.metadata.enable": "true",
    "hoodie.metadata.record.index.enable": "true",
}


def upsert_around(table, rows, spark_rows, options):
    """Spark commits after parka has read the table."""

    def batches():
        yield from table.arrow(rows).to_batches()
        table.spark_upsert(spark_rows)

    commit = table.parka_with(options).upsert(pa.RecordBatchReader.from_batches(TRIPS, batches()))
    table.record(put=rows)
    return commit


def test_parka_passes_sparks_commit_unless_it_added_the_same_key(new_table):
    table = new_table(TRIPS)
    table.append(trips(range(6), 10))
    upsert_around(table, trips([6, 7], 20), trips([9, 10], 20), NO_RETRIES)
    assert upsert_around(table, trips([12], 40), trips([12], 30), {}).num_updates == 1
    table.check()


def test_the_record_index_is_in_doubt_until_it_is_built_again(new_table):
    table = new_table(TRIPS, options={"hoodie.index.type": "RECORD_INDEX"})
    table.append(trips(range(6), 10))
    table.spark_write(trips([1], 20, city="elsewhere"), "insert", RECORD_INDEX)
    table.spark_write(trips([2], 20), "upsert", RECORD_INDEX)
    archiving = table.parka_with({"hoodie.keep.min.commits": 1, "hoodie.keep.max.commits": 1})

    def copies_and_index():
        scan = table.parka.lookup(1)
        return scan.to_arrow().num_rows, "by the record index" in scan.explain()

    archiving.archive()  # No commit of parka's has seen the insert.
    assert [each.operation for each in table.parka.timeline() if each.operation] == ["UPSERT"]
    assert copies_and_index() == (2, False)
    for ts in range(30, 34):
        archiving.upsert(table.arrow(trips([2], ts)))
    assert copies_and_index() == (2, False)

    assert table.parka.delete_keys([1]).num_deletes == 2
    assert copies_and_index() == (0, False)
    table.parka.build_index()
    assert copies_and_index() == (0, True)
    for ts in range(40, 44):
        archiving.upsert(table.arrow(trips([1], ts)))
    assert copies_and_index() == (1, True)
