"""Random SQL filters over a table's own values, and DuckDB's verdict on them."""

import math
from datetime import date, datetime
from functools import cache

import duckdb
import pyarrow as pa


def leaves(fields, prefix=""):
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from leaves(field.type, f"{prefix}{field.name}.")
        elif not pa.types.is_nested(field.type):
            yield prefix + field.name


def literal(value):
    if isinstance(value, str | date | datetime):
        return "'" + str(value).replace("'", "''") + "'"
    return str(value)


def known_values(rows, path):
    for value in rows:
        for name in path.split("."):
            value = value and value.get(name)  # noqa: PLW2901
        if value is not None and not (isinstance(value, float) and not math.isfinite(value)):
            yield value


def random_predicate(rng, schema, rows):
    column = rng.choice(list(leaves(schema)))
    known, negation = list(known_values(rows, column)), rng.choice(["", "", "NOT "])
    shape = rng.choice(["compare"] * 4 + ["in", "between", "like", "null"]) if known else "null"
    if shape == "null":
        return f"{column} IS {negation}NULL"
    picked = rng.choices(known, k=3)
    if shape == "in":
        return f"{column} {negation}IN ({', '.join([*map(literal, picked), *['NULL'] * (rng.random() < 0.1)])})"
    if shape == "between":
        return f"{column} {negation}BETWEEN {literal(min(picked))} AND {literal(max(picked))}"
    if shape == "like" and isinstance(text := picked[0], str):
        return f"{column} {negation}LIKE {literal(rng.choice([text[:2] + '%', '%' + text[-1:], '_' + text[1:]]))}"
    return f"{column} {rng.choice(['=', '=', '!=', '<', '<=', '>', '>='])} {literal(picked[0])}"


def random_filter(rng, schema, rows, depth=2):
    if not depth or rng.random() < 0.45:
        return random_predicate(rng, schema, rows)
    sides = [random_filter(rng, schema, rows, depth - 1) for _ in range(2)]
    return rng.choice(["", "", "NOT "]) + "(" + rng.choice([" AND ", " OR "]).join(sides) + ")"


@cache
def judge():
    return duckdb.connect(config={"threads": 1})


def passing(rows, schema, condition):
    """Asked as a column, so that DuckDB does not hand the filter to pyarrow, which orders NaN differently."""
    judge().register("judged", pa.Table.from_pylist(rows, schema))
    verdicts = judge().sql(f"SELECT {condition} FROM judged").fetchall()
    return [row for row, (verdict,) in zip(rows, verdicts, strict=True) if verdict]
