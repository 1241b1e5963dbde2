"""Run as `endless_writer.py TABLE WRITER FIRST`: commits until it is killed, and prints the number of each commit that
was acknowledged. Commit n adds the row n, and sets the writer's counter in every city to n."""

import itertools
import sys

import pyarrow as pa

import parka

CITIES = ["lima", "oslo", "rome"]
SCHEMA = pa.schema([("id", pa.string()), ("writer", pa.int64()), ("n", pa.int64()), ("city", pa.string())])


def entry(writer, n):
    return {"id": f"{writer}-{n}", "writer": writer, "n": n, "city": CITIES[n % len(CITIES)]}


def counters(writer, n):
    return [{"id": f"{writer}-counter-{city}", "writer": writer, "n": n, "city": city} for city in CITIES]


def main(uri, writer, first):
    table = parka.HudiTable(uri)
    for n in itertools.count(first):
        table.upsert(pa.Table.from_pylist([entry(writer, n), *counters(writer, n)], SCHEMA))
        sys.stdout.write(f"{n}\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
