"""The types and partition values that only parka's input has, in a table that Spark goes on writing."""

from datetime import timedelta
from uuid import UUID

import pyarrow as pa

import parka
from spark_judge import WRITE

UPSERT = {WRITE + "operation": "upsert"}


def test_spark_writes_the_same_keys_for_uuids_and_bytes(spark, set_zone, tmp_path):
    tokens = [UUID(int=2**128 - 1 - number) for number in range(3)]

    def rows(numbers, seconds):
        ids = pa.array([tokens[number].bytes for number in numbers], pa.uuid())
        digests = [bytes([0xAB, number]) for number in numbers]
        return pa.table({"u": ids, "b": digests, "wait": [timedelta(seconds=seconds)] * len(numbers)})

    parka.write_hudi(tmp_path, rows([0, 1], 1), record_key=["u", "b"], options={"hoodie.metadata.enable": "true"})
    table = parka.HudiTable(tmp_path)
    texts = pa.table({"u": list(map(str, tokens[1:])), "b": [b"\xab\1", b"\xab\2"], "wait": [2_000_000] * 2})
    spark.write(tmp_path, texts, UPSERT)
    assert table.lookup((tokens[1], b"\xab\1")).to_arrow()["wait"].to_pylist() == [timedelta(seconds=2)]
    assert table.upsert(rows([2], 3)).num_updates == 1

    found = spark.read(tmp_path).sort_by("wait")
    assert found["wait"].to_pylist() == [1_000_000, 2_000_000, 3_000_000]
    assert found["u"].to_pylist() == list(map(str, tokens))
    assert found["_hoodie_record_key"].to_pylist() == [f"u:{token},b:ab0{n}" for n, token in enumerate(tokens)]


def test_spark_reads_and_writes_odd_partition_values(spark, set_zone, tmp_path):
    writable = [None, "a", "A", "a/b", "a/", "p=1", "50%2F", "a\nb", "_x", ".x", "é "]
    values = [*writable, ".", "..", ".hoodie", ".hoodie_partition_metadata"]
    data = pa.table({"id": range(len(values)), "p": values})
    parka.write_hudi(tmp_path, data, record_key="id", partition_by="p")
    table = parka.HudiTable(tmp_path)
    folders = {each.partition for each in table.file_slices()}

    spark.write(tmp_path, data.slice(0, len(writable)), UPSERT)
    assert {each.partition for each in table.file_slices()} == folders
    assert table.read_snapshot().to_arrow().sort_by("id") == data
    assert spark.read(tmp_path).sort_by("id")["p"].to_pylist() == values
    found = spark.read(tmp_path, where="p IN ('a/b', '..', '.hoodie')")
    assert sorted(found["p"].to_pylist()) == ["..", ".hoodie", "a/b"]
