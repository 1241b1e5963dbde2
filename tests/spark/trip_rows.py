"""The rows that most of these tests write. A trip's number decides its key and partition."""

import pyarrow as pa

from judged_table import DELETED

CITIES = ("lima", "oslo", "pune")
RIDERS = ("Ada", "Борис", "陈静", "O'Neil", "", None, "Zoë")
TRIPS = pa.schema({"id": pa.int64(), "ts": pa.int64(), "rider": pa.string(), "fare": pa.float64(), "city": pa.string()})


def trips(numbers, ts, **values):
    return [
        {"id": n, "ts": ts, "rider": RIDERS[(n + ts) % 7], "fare": n + ts / 4, "city": CITIES[n % 3]} | values
        for n in numbers
    ]


def flagged(rows):
    return [row | {DELETED: True} for row in rows]


def churn(table, make_rows=trips):
    """Five commits by parka: a load; updates and inserts; deletes; late, tied and repeated rows; keys coming back."""
    table.append(make_rows(range(60), 10))
    table.upsert(make_rows(range(0, 80, 4), 20))
    table.delete(make_rows(range(0, 60, 5), 0))
    late = make_rows([4, 8], 15) + flagged(make_rows([12], 15))
    table.upsert(late + make_rows([1, 2], 31) + make_rows([2, 3, 16], 20) + flagged(make_rows([6, 7, 64], 30)))
    table.upsert(make_rows([5, 10, 6, 9], 40))
