"""Spark on files that have zstd in some columns and Snappy in the others."""

from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parka
from payments import HUFFMAN_CODED, PAYMENTS, chunks_of, columns_in, payments
from stored_bytes import Thrift

COPIES_BYTES = (
    "hoodie.clustering.execution.strategy.class="
    "org.apache.hudi.client.clustering.run.strategy.SparkBinaryCopyClusteringExecutionStrategy"
)


@pytest.mark.parametrize("storage", ["cow", "mor"])
def test_spark_reads_and_rewrites_mixed_codecs(new_table, storage):
    table = new_table(PAYMENTS, storage, partition="")
    table.append(payments(range(3000), 10))
    table.upsert(payments(range(0, 3000, 3), 20))
    assert all(columns_in(file, "ZSTD") == HUFFMAN_CODED for file in table.files("*_*-*-*_*.parquet"))
    table.check("spark by rows", "hudi-rs")
    table.spark_upsert(payments([1, 2, 3000], 30))
    table.check()


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_sparks_clustering_copies_the_chunks(new_table, codec):
    """It copies those in its own codec, and recompresses the others page by page."""
    table = new_table(PAYMENTS, partition="", options={"hoodie.parquet.small.file.limit": "0"})
    table.append(payments(range(2000), 10))
    table.append(payments(range(2000, 4000), 10))
    before = table.data_files()
    assert table.call("run_clustering", options=f"{COPIES_BYTES},hoodie.parquet.compression.codec={codec}")
    table.record()

    (clustered,) = table.data_files() - before
    assert pq.read_metadata(clustered).num_row_groups == 2
    table.check()


def test_trinos_zstd_decoder_reads_every_size_of_alphabet(spark, tmp_path):
    """It is aircompressor, which Spark also has. Unlike the other readers' it is not built on libzstd."""
    draw, sizes = Random(1), [2, 3, 4, 5, 6, 7, 8, 9, 10, 16, 40]
    columns = {f"of_{n}": [bytes(draw.choices(range(n), k=32)) for _ in range(1000)] for n in sizes}
    columns["wide"] = [bytes(draw.choices(range(256), [200] * 4 + [1] * 252, k=32)) for _ in range(1000)]
    parka.write_hudi(tmp_path, pa.table(columns), "append")
    (file,) = tmp_path.glob("*.parquet")
    jvm, data = spark.session._jvm, file.read_bytes()

    for chunk in (each for each in chunks_of(file) if each.path_in_schema in columns):
        assert chunk.compression == "ZSTD"
        reader = Thrift(data, chunk.data_page_offset)
        header = reader.value(12)
        frame, output = data[reader.at :][: header[3]], jvm.java.nio.ByteBuffer.allocate(header[2])
        jvm.io.airlift.compress.zstd.ZstdDecompressor().decompress(jvm.java.nio.ByteBuffer.wrap(frame), output)
        assert output.array().endswith(b"".join(columns[chunk.path_in_schema]))
