"""Sends the same rows to a table by each way that there is."""

import csv
import io
import json
import re
from datetime import date, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import parka

NAMES = [
    "Unit Price",
    "unit-price",
    "unit_price",
    "2nd",
    "größe",
    "名前",
    "a.b",
    "Price (€)",
    "Price ($)",
    "e",
    "E",
    "n",
]
SUFFIXES = (".csv", ".jsonl", ".parquet")
# For each sort of column, a maker of the first batch's values and one of later batches'.
SORTS = {
    "whole": (lambda r: r.randrange(-999, 999),) * 2,
    "whole, then fractions": (lambda r: r.randrange(999), lambda r: r.randrange(999) + r.choice([0.25, 0.1])),
    "fractions, then whole": (lambda r: r.randrange(999) + 0.5, lambda r: r.randrange(999)),
    "text": (lambda r: r.choice(["oslo", "NA", "None", "Łódź, PL"]) + r.choice(["", "!"]),) * 2,
    "flag": (lambda r: r.random() < 0.5,) * 2,
    "day": (lambda r: date(2024, 1, r.randrange(1, 29)),) * 2,
    "time": (lambda r: datetime(2024, 1, 1, r.randrange(24), 30),) * 2,
}


def random_batches(random):
    """Three batches of dicts, keyed by 'Row ID'. Some columns have no value in the first, and the order changes."""
    columns = {name: random.choice(list(SORTS.values())) for name in random.sample(NAMES, random.randrange(4, 10))}
    late = {name for name in columns if random.random() < 0.3}
    batches = []
    for number in range(3):
        rows = [
            {"Row ID": key}
            | {
                name: None
                if (not number and name in late) or (at and random.random() < 0.2)
                else makers[number > 0](random)
                for name, makers in columns.items()
            }
            for at, key in enumerate(random.sample(range(8), 5))
        ]
        order = list(rows[0]) if not number else random.sample(list(rows[0]), len(rows[0]))
        batches.append([{name: row[name] for name in order} for row in rows])
    return batches


def as_csv(rows):
    """In quotes, NA is text even where the column has nothing else."""
    text = io.StringIO()
    csv.writer(text).writerow(rows[0])
    for row in rows:
        cells = ("" if v is None else f'"{v}"' if isinstance(v, str) else str(v) for v in row.values())
        text.write(",".join(cells) + "\n")
    return text.getvalue()


def as_json(row):
    return json.dumps(row, default=lambda value: value.isoformat())


def save(rows, path):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    else:
        path.write_text(as_csv(rows) if path.suffix == ".csv" else "".join(as_json(row) + "\n" for row in rows))
    return path


def _upsert(make):
    return lambda table, rows, file: parka.write_hudi(table, make(rows, file), record_key="Row ID")


def _upsert_file(suffix):
    return _upsert(lambda rows, file: save(rows, file.with_suffix(suffix)))


def _ingest(suffix):
    def send(table, rows, file):
        parka.ingest(table, folder=save(rows, file.with_suffix(suffix)).parent, record_key="Row ID", once=True)

    return send


def _pandas(rows, _):
    """pandas makes doubles of whole numbers as soon as one is missing, which only a first batch of them would show."""
    frame = pd.DataFrame(rows)
    whole = [name for name in frame if any(type(row[name]) is int for row in rows)]
    return frame.astype(dict.fromkeys(whole, "Int64"))


def _sql(statement):
    def send(table, rows, file):
        source = pa.Table.from_pylist(rows)
        if not table.exists() or len({name.lower() for name in rows[0]}) < len(rows[0]):  # SQL's names have no case.
            parka.write_hudi(table, source, record_key="Row ID")
        else:
            parka.sql(statement, t=parka.HudiTable(table), s=source)

    return send


WAYS = {
    "arrow": _upsert(lambda rows, _: pa.Table.from_pylist(rows)),
    "pandas": _upsert(_pandas),
    "polars": _upsert(lambda rows, _: pl.DataFrame(rows)),
    **{f"upsert {suffix}": _upsert_file(suffix) for suffix in SUFFIXES},
    **{f"ingest {suffix}": _ingest(suffix) for suffix in SUFFIXES},
    "insert": _sql("INSERT INTO t BY NAME SELECT * FROM s"),
    "merge": _sql(
        "MERGE INTO t USING s ON t.`Row ID` = s.`Row ID` WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    ),
}


def contents(path):
    """The table's schema, and its rows under their original names."""
    table = parka.HudiTable(path)
    originals = [c.get("original_names", {}).get(c["name"], c["name"]) for c in table.describe()["columns"]]
    rows = table.read_snapshot().to_arrow().sort_by("Row_ID")
    assert all(re.fullmatch(r"[^\W\d]\w*", name) for name in rows.column_names)
    return [(field.name, field.type) for field in rows.schema], rows.rename_columns(originals).to_pylist()


def modelled(batches):
    latest = {row["Row ID"]: row for rows in batches for row in rows}
    return [latest[key] for key in sorted(latest)]
