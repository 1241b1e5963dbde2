"""Spark, through s3a://, shares a table on MinIO with parka."""

import json
import os
import time

import pyarrow as pa
import pytest
from minio_server import KEY_ID, SECRET
from rowsets import assert_same_rows

import parka
from spark_judge import WRITE

LOCK = ".hoodie/.locks/table_lock.json"


@pytest.fixture
def uri(spark, set_zone, lake):
    if "PARKA_S3A_JARS" not in os.environ:
        pytest.skip("needs PARKA_S3A_JARS, a folder with hadoop-aws and the AWS SDK")
    settings = {
        "endpoint": f"http://127.0.0.1:{lake.port}",
        "endpoint.region": "us-east-1",
        "path.style.access": "true",
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "access.key": KEY_ID,
        "secret.key": SECRET,
    }
    for name, value in settings.items():
        spark.session._jsc.hadoopConfiguration().set(f"fs.s3a.{name}", value)
    return lake.uri.replace("s3:", "s3a:")


def rides(keys, ts):
    return pa.table({"id": keys, "ts": [ts] * len(keys), "city": [("oslo", "são paulo")[key % 2] for key in keys]})


@pytest.mark.parametrize(("table_type", "metadata"), [("cow", "false"), ("mor", "true")])
def test_the_engines_take_turns(spark, uri, table_type, metadata):
    wanted = {}

    def wrote(rows):
        wanted.update({row["id"]: row for row in rows.to_pylist()})
        return rows

    options = {"hoodie.metadata.enable": metadata}
    parka.write_hudi(uri, wrote(rides(range(6), 1)), "upsert", "id", "ts", "city", table_type)
    table = parka.HudiTable(uri)
    table.upsert(wrote(rides([0, 1, 6], 2)))
    assert_same_rows(spark.read(uri, options).select(table.schema.names), wanted.values())
    layout = {WRITE + "table.type": "MERGE_ON_READ" if table_type == "mor" else "COPY_ON_WRITE"}
    spark.write(uri, wrote(rides([1, 2, 7], 3)), options | layout | {WRITE + "operation": "upsert"})
    assert_same_rows(table.read_snapshot(), wanted.values())
    table.upsert(wrote(rides([2, 7, 8], 4)))
    assert_same_rows(spark.read(uri, options).select(table.schema.names), wanted.values())


def test_hudis_own_classes_read_and_write_the_lock(spark, lake, uri):
    """The bundle lacks the client that talks to S3, so the file goes through boto3."""
    table = parka.HudiTable.create(uri, rides([0], 0).schema, "id", options={"hoodie.write.lock.wait_time_ms": 0})
    table.upsert(rides([0], 1))
    jvm = spark.session._jvm
    lock = jvm.org.apache.hudi.client.transaction.lock
    assert f"{lock.StorageLockClient.getLockFolderPath(uri)}/table_lock.json" == f"{uri}/{LOCK}"
    ours = lock.models.StorageLockFile.createFromStream(jvm.java.io.ByteArrayInputStream(lake.get(LOCK)), "1")
    assert (ours.isExpired(), ours.getValidUntilMs()) == (True, json.loads(lake.get(LOCK))["validUntil"])

    def write_theirs(expired):
        data = lock.models.StorageLockData(expired, int(time.time() + 300) * 1000, "a Spark job")
        lake.put(LOCK, bytes(lock.models.StorageLockFile.toByteArray(data)))

    write_theirs(False)
    with pytest.raises(parka.CommitConflictError, match="a Spark job"):
        table.upsert(rides([0], 2))
    write_theirs(True)
    assert table.upsert(rides([0], 2)).num_updates == 1
