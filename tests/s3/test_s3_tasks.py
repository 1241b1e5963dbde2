"""Tasks whose table, and so whose scratch files, are on S3."""

import random

import pyarrow as pa
from faulty_proxy import RESET
from minio_server import SECRET, storage_options
from rowsets import assert_same_rows
from task_pools import in_process, read, rows_for, start_worker, write
from upkeep import BY_HAND, rides

import parka
from parka import tasks


def leftovers(lake):
    return lake.keys(".hoodie/.temp/") + lake.keys(".hoodie/.heartbeat/")


def test_each_worker_brings_its_own_credentials(new_lake):
    lake, sent = new_lake(), []
    options = storage_options(lake.port)
    worker = tasks.Worker(storage_options=options, threads=1)

    def executor(parts=()):
        inner = in_process(parts, 2, None, random.Random(1), worker)
        return tasks.Executor(lambda listed: sent.extend(listed) or inner.run(listed), 2)

    layout = {"record_key": "id", "table_type": "mor", "options": BY_HAND, "storage_options": options}
    write(lake.uri, rides(range(20), 0), executor=executor, **layout)
    write(lake.uri, rides(range(10), 1), executor=executor, **layout)
    table = parka.HudiTable(lake.uri, storage_options=options)
    assert table.compact(executor=executor())
    wanted = pa.concat_tables([rides(range(10), 1), rides(range(10, 20), 0)])
    assert_same_rows(read(table.read_optimized(), worker=worker), wanted)
    assert not any(SECRET.encode() in task.data for task in sent) and SECRET not in repr(worker)
    assert not leftovers(lake) and not table.verify() and not table.clean(orphans=True, dry_run=True)


def test_the_uploads_of_killed_workers_are_aborted(lake, proxy):
    rng, open_keys = random.Random(0), []
    rows = pa.table({"id": range(18_000), "noise": [rng.randbytes(1000) for _ in range(18_000)]})

    def killing(parts):
        def run(listed):
            victims = []
            hit = proxy.once(
                lambda request: request.method == "POST" and "uploadId" in request.query,
                lambda request: victims[0].kill() or RESET,
            )
            victims.append(start_worker(listed[0], rows_for(listed[0], parts)))
            with victims[0]:
                assert victims[0].wait(120) == -9
            open_keys.append(hit[0].path.split("/", 3)[3])
            assert lake.open_uploads(open_keys[-1])
            return in_process(parts).run(listed)

        return tasks.Executor(run)

    write(lake.uri, rows, "append", 1, killing)
    assert parka.HudiTable(lake.uri).read_snapshot().to_arrow().sort_by("id") == rows
    assert [key.rpartition(".")[2] for key in open_keys] == ["rows", "parquet"]
    assert not leftovers(lake) and not any(map(lake.open_uploads, open_keys))
