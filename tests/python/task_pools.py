"""Executors for the tests of tasks: this process, and fresh ones that can be killed."""

import os
import pickle
import random
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow as pa

import parka
from parka import tasks


def cut(rows, count):
    """`rows` in that many parts, in order."""
    size = -(-rows.num_rows // count)
    return [rows.slice(i * size, size) for i in range(count)]


def rows_for(task, parts):
    return None if task.part is None else parts[task.part]


def in_process(parts=(), workers=3, task_bytes=None, rng=None, worker=None):
    """With `rng`, tasks run in any order and some run twice."""
    worker = worker or tasks.Worker(threads=1)

    def run(listed):
        if rng:
            listed += [task for task in listed if rng.random() < 0.2]
            rng.shuffle(listed)
        results = [worker.run(task, rows_for(task, parts)) for task in listed]
        return results[::-1] if rng and rng.random() < 0.5 else results

    return tasks.Executor(run, workers, task_bytes)


def write(folder, rows, mode="upsert", num_parts=3, executor=in_process, **arguments):
    parts = cut(rows, num_parts)
    return tasks.write_hudi(folder, rows.schema, len(parts), executor(parts), mode, **arguments)


def delete_keys(folder, keys, num_parts=3, executor=in_process, **arguments):
    parts = cut(keys, num_parts)
    return tasks.delete_keys(folder, keys.schema, len(parts), executor(parts), **arguments)


def read(scan, count=3, worker=None):
    worker = worker or tasks.Worker(threads=1)
    batches = [batch for task in tasks.split(scan, count) for batch in worker.scan(task)]
    return pa.Table.from_batches(batches, scan.schema)


class SpreadTable(parka.HudiTable):
    """Whatever can run as tasks does, cut at random."""

    def __init__(self, folder, seed=0, **arguments):
        super().__init__(folder, **arguments)
        self.folder, self.rng, self.options = folder, random.Random(seed), arguments.get("options")
        self.worker = tasks.Worker(memory_limit=arguments.get("memory_limit"), threads=arguments.get("threads", 1))

    def executor(self, parts=()):
        task_bytes = self.rng.choice([200, 2000, 20000, None])
        return in_process(parts, self.rng.choice([1, 4]), task_bytes, self.rng, self.worker)

    def spread(self, data, mode):
        return write(self.folder, pa.table(data), mode, self.rng.choice([1, 2, 5]), self.executor, options=self.options)

    def upsert(self, data):
        return self.spread(data, "upsert")

    def append(self, data):
        return self.spread(data, "append")

    def overwrite(self, data, only_partitions=False):
        return self.spread(data, "overwrite_partitions" if only_partitions else "overwrite")

    def delete_keys(self, keys):
        return delete_keys(self.folder, pa.table(keys), self.rng.choice([1, 2, 5]), self.executor, options=self.options)

    def _scan(self, *arguments, **options):
        return read(super()._scan(*arguments, **options), self.rng.choice([1, 3, 100]), self.worker)


def start_worker(task, rows, file_limit=0):
    """A process that runs one task. With `file_limit` it is killed once a file of its own reaches that size."""
    process = subprocess.Popen([sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with process.stdin:
        pickle.dump((task, rows, file_limit), process.stdin)
    return process


def result_of(process):
    """None if it was killed."""
    with process:
        result = process.stdout.read()
    assert process.returncode in (0, -signal.SIGXFSZ)
    return None if process.returncode else result


def unowned_files(folder):
    """What no commit names: stray data files, markers, scratch files and heartbeats."""
    orphans = [
        item for found in parka.HudiTable(folder).doctor() if found.kind == "orphan_files" for item in found.items
    ]
    temporary = [path for name in (".temp", ".heartbeat") for path in Path(folder, ".hoodie", name).rglob("*")]
    return orphans + [path for path in temporary if path.is_file()]


def die_at_file_size(limit):

    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))


if __name__ == "__main__":
    given_task, given_rows, given_limit = pickle.load(sys.stdin.buffer)
    if given_limit:
        die_at_file_size(given_limit)
    os.write(1, tasks.Worker(threads=1).run(given_task, given_rows))
