"""The benchmark's steps, by name."""

from collections.abc import Callable

import hops
import mirrors
import reads
import views
import writes
from columns import columns
from day import working_day
from driver import driver
from flat import flat
from growth import growth
from harness import COW, MOR, Bench
from history import history
from indexes import record_index
from joins import join_hops
from limits import memory_limit, memory_limit_with_index
from partial import partial_upsert
from planning import planning
from report import Target
from s3 import s3
from secondary import secondary_index
from shapes import shapes
from skew import skewed_inputs
from small_commits import small_commits
from spark_peer import spark
from statements import sql_start, wide_statements
from streams import ingest_memory, kafka_rate
from tpch import tpch

STEPS: dict[str, Callable[[Bench], None]] = {
    "day-uuid": lambda bench: working_day(bench, "UUID"),
    "day-integer": lambda bench: working_day(bench, "integer"),
    "small-commits": small_commits,
    "load": writes.load,
    "csv-load": writes.csv_load,
    "cow-uniform": lambda bench: bench.write("COW upsert of 1%, keys anywhere", COW, "uniform", Target.speedup(3)),
    "cow-recent": lambda bench: bench.write("COW upsert of 1%, recent keys", COW, "recent", Target.speedup(15)),
    "mor-uniform": lambda bench: bench.write("MOR upsert of 1%, keys anywhere", MOR, "uniform", Target.speedup(30)),
    "cow-small": lambda bench: bench.write("COW upsert of 1,000 rows", COW, "small", None),
    "partial-upsert": partial_upsert,
    "commit-stream": writes.commit_stream,
    "compaction": writes.compaction,
    "cow-scan": reads.cow_scan,
    "meta-scan": reads.meta_scan,
    "mor-scan": reads.mor_scan,
    "incremental": reads.incremental,
    "cdc": reads.cdc,
    "one-key": reads.one_key,
    "columns": columns,
    "view-commit": views.commit,
    "view-scan": views.scan,
    "silver-hop": hops.silver,
    "gold-hop": hops.gold,
    "join-hops": join_hops,
    "record-index": record_index,
    "secondary-index": secondary_index,
    "threads": writes.two_threads,
    "shapes": shapes,
    "growth": growth,
    "history": history,
    "flat": flat,
    "planning": planning,
    "memory": memory_limit,
    "index-memory": memory_limit_with_index,
    "skew": skewed_inputs,
    "s3": s3,
    "tpch": tpch,
    "sql-start": sql_start,
    "wide-sql": wide_statements,
    "driver": driver,
    "spark": spark,
    "kafka": kafka_rate,
    "ingest-memory": ingest_memory,
    "mirror-copy": mirrors.first_copy,
    "mirror-backlog": mirrors.backlog,
    "mirror-tables": mirrors.many_tables,
}
# These take minutes, or need servers, so they run only when they are named or with --all.
ON_REQUEST = {"driver", "tpch", "s3", "record-index", "kafka", "shapes", "growth", "spark"}
ON_REQUEST |= {"day-uuid", "day-integer", "small-commits", "flat", "wide-sql", "join-hops"}
ON_REQUEST |= {"secondary-index", "memory", "index-memory", "skew", "ingest-memory"}
ON_REQUEST |= {"mirror-copy", "mirror-backlog", "mirror-tables"}
