"""Seeded random queries over three small tables, and random changes to those. Each query has one right answer."""

from decimal import Decimal
from itertools import count

import pyarrow as pa
from rowsets import FLAG

import parka

SCHEMAS = {
    "a": {"id": pa.int64(), "k": pa.int32(), "j": pa.int64(), "s": pa.string(), "d": pa.decimal128(9, 2)},
    "b": {"id": pa.int64(), "k": pa.int64(), "s": pa.string(), "d": pa.decimal128(9, 2)},
    "c": {"k": pa.int32(), "j": pa.int32(), "s": pa.string()},  # It has no key, and whole rows repeat.
}
KINDS = {"id": "int", "k": "int", "j": "int", "s": "text", "d": "decimal"}


class Tables:
    def __init__(self, folder, rng):
        self.rng, self.folder = rng, folder
        layouts = {"a": ("id", None, "s", "mor"), "b": ("id", None, None, rng.choice(["cow", "mor"])), "c": ()}
        self.tables = {
            name: parka.HudiTable.create(folder / name, pa.schema(SCHEMAS[name]), *layout)
            for name, layout in layouts.items()
        }
        for name in self.tables:
            self.write(name, 12)

    def sources(self, sql):
        return {name: {"table": self.folder / name} for name in self.tables if f" {name} AS t" in sql}

    def rows(self, name, number):
        rng = self.rng
        rows = [
            {
                "id": rng.randrange(16),
                "k": rng.choice([None, *range(6)]),
                "j": rng.choice([None, *range(4)]),
                "s": rng.choice([None, "x", "y", "it's"]),
                "d": rng.choice([None, *(Decimal(n) / 4 for n in range(-2, 7))]),
            }
            for _ in range(number)
        ]
        return pa.Table.from_pylist(rows, pa.schema(SCHEMAS[name]))

    def write(self, name, number):
        rows, table = self.rows(name, number), self.tables[name]
        if name == "c":
            table.append(pa.concat_tables([rows, rows.slice(0, 2)]))
        else:
            table.upsert(rows.append_column(FLAG, [[self.rng.random() < 0.25 for _ in range(number)]]))

    def change(self, everywhere=False):
        """Inserts, updates and deletes, in one table or in several."""
        rng = self.rng
        for name in self.tables if everywhere else rng.sample(list(self.tables), rng.choice([1, 2, 3])):
            self.write(name, rng.choice([1, 2, 5]))
            if name == "c" or rng.random() < 0.3:
                self.forget(name, rng.choice(["k IS NULL", f"k = {rng.randrange(6)}", "s = 'x'", "k > 2"]))

    def forget(self, name, condition):
        table = self.tables[name]
        if name == "c":
            table.overwrite(table.read_snapshot(filter=f"NOT ({condition}) OR k = 0").to_arrow())
        else:
            table.delete(condition)


class Query:
    """A relation is a table for FROM, and the kind of each of its columns."""

    def __init__(self, rng):
        self.rng, self.numbers, self.named = rng, count(), []

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def column(self, columns, kind=None):
        fitting = [name for name, own in columns.items() if kind in (None, own)]
        return self.rng.choice(fitting) if fitting else {"text": "'x'", "decimal": "1.25"}.get(kind, "2")

    def value(self, columns, kind):
        first, second = self.column(columns, kind), self.column(columns, kind)
        computed = {
            "int": [f"{first} % 3", f"{first} + {second}", f"coalesce({first}, 0)"],
            "text": [f"{first} || {second}", f"upper({first})"],
            "decimal": [f"{first} * 2", f"{first} - {second}"],
        }
        return first if self.rng.random() < 0.75 else self.rng.choice(computed[kind])

    def condition(self, columns):
        number, text = self.column(columns, "int"), self.column(columns, "text")
        choices = [f"{number} < 4", f"{number} IS NOT NULL", f"{text} <> 'y'", f"({number} > 1 OR {text} IS NULL)"]
        return self.rng.choice([*choices, f"{number} <> {self.column(columns, 'int')} + 1"])

    def equalities(self, left, right):
        kinds = [kind for kind in ("int", "int", "int", "text") if kind in left.values() and kind in right.values()]
        tests = []
        for kind in self.rng.choices(kinds, k=self.rng.choice([1, 1, 1, 2])):
            comparison = "IS NOT DISTINCT FROM" if self.rng.random() < 0.1 else "="
            tests.append(f"({self.value(left, kind)}) {comparison} ({self.value(right, kind)})")
        return " AND ".join(tests)

    def relation(self, depth):
        alias, rng = self.name("t"), self.rng
        if depth <= 0 or rng.random() < 0.3:
            name = rng.choice(list(SCHEMAS))
            return f"{name} AS {alias}", {f"{alias}.{column}": KINDS[column] for column in SCHEMAS[name]}

        if self.named and rng.random() < 0.3:
            table, _, columns = rng.choice(self.named)
        else:
            sql, columns = self.select(depth - 1)
            table = f"({sql})"
            if rng.random() < 0.3:
                table = self.name("w")
                self.named.append((table, sql, columns))
        return f"{table} AS {alias}", {f"{alias}.{column}": kind for column, kind in columns.items()}

    def joined(self, depth):
        rng, (sql, columns) = self.rng, self.relation(depth)
        for _ in range(rng.choice([0, 0, 1, 1, 2]) if depth >= 0 else 0):
            other, more = self.relation(depth - 1)
            kind = rng.choice(["INNER", "INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
            extra = f" AND {self.condition(rng.choice([more, columns | more]))}" * (rng.random() < 0.3)
            sql += f" {kind} JOIN {other} ON {self.equalities(columns, more)}{extra}"
            columns = columns if kind in ("SEMI", "ANTI") else columns | more
        return sql, columns

    def subquery_test(self, outer, depth):
        rng, (table, inner) = self.rng, self.relation(depth - 1)
        mine, theirs = self.column(outer, "int"), self.column(inner, "int")
        where = f"WHERE {self.condition(inner)}"
        linked = f"{where} AND {self.equalities(outer, inner)}"
        total = rng.choice([f"max({theirs})", "count(*)", f"sum({theirs})", f"count(DISTINCT {theirs})"])
        test = rng.choice(
            [
                f"{rng.choice(['', 'NOT '])}EXISTS (SELECT * FROM {table} {linked})",
                f"{rng.choice(['', 'NOT '])}EXISTS (SELECT 1 FROM {table} {linked} AND {mine} <> {theirs})",
                f"{mine} {rng.choice(['IN', 'NOT IN'])} (SELECT {theirs} FROM {table} {rng.choice(['', where])})",
                f"{mine} {rng.choice(['IN', 'NOT IN'])} (SELECT {theirs} FROM {table} {linked})",
                f"{mine} {rng.choice(['<', '=', '>='])} (SELECT {total} FROM {table} {rng.choice([where, linked])})",
            ]
        )
        return rng.choice([test, test, test, f"({test} OR {self.condition(outer)})", f"({test}) IS NULL"])

    def source(self, depth):
        sql, columns = self.joined(depth)
        tests = [self.condition(columns)] * (self.rng.random() < 0.4)
        if self.rng.random() < 0.25:
            tests.append(self.subquery_test(columns, depth))
        return f"FROM {sql}{' WHERE ' * bool(tests)}{' AND '.join(tests)}", columns

    def values(self, columns, kinds=None):
        kinds = kinds or ["int", *self.rng.choices(["int", "text", "decimal"], k=self.rng.choice([1, 2]))]
        return [(self.value(columns, kind), kind) for kind in kinds]

    def aggregate(self, columns):
        number, text, amount = (self.column(columns, kind) for kind in ("int", "text", "decimal"))
        only = f" FILTER (WHERE {self.condition(columns)})" * (self.rng.random() < 0.2)
        return self.rng.choice(
            [
                (f"count(*){only}", "int"),
                (f"count({text}){only}", "int"),
                (f"(sum({number}){only})::BIGINT", "int"),
                (f"sum({amount}){only}", "decimal"),
                (f"(avg({amount}){only})::DECIMAL(18, 6)", "decimal"),
                (f"min({number}){only}", "int"),
                (f"max({text}){only}", "text"),
                (f"count(DISTINCT {number})", "int"),
                (f"quantile_disc({number}, 0.5)", "int"),
                (f"string_agg({text}, '' ORDER BY {text} || '')", "text"),
            ]
        )

    def window(self, columns, order):
        """Rows that tie in `order` are alike in all that the query shows."""
        number, partition = self.column(columns, "int"), f"PARTITION BY {self.column(columns)}"
        return self.rng.choice(
            [
                f"row_number() OVER ({partition} ORDER BY {order})",
                f"rank() OVER ({partition} ORDER BY {number} DESC)",
                f"count(*) OVER ({partition})",
                f"(sum({number}) OVER ({partition} ORDER BY {self.column(columns)}))::BIGINT",
                f"lag({number}) OVER ({partition} ORDER BY {order})",
                f"first_value({number}) OVER ({partition} ORDER BY {order})",
                f"max({number}) OVER ({partition} ORDER BY {order} ROWS 1 PRECEDING)",
            ]
        )

    def listed(self, items):
        columns = {self.name("v"): kind for _, kind in items}
        return ", ".join(f"{sql} AS {name}" for (sql, _), name in zip(items, columns, strict=True)), columns

    def select(self, depth):
        rng, (source, columns) = self.rng, self.source(depth)
        shape = rng.choice(["plain", "plain", "distinct", "grouped", "grouped", "window", "set"])
        items, rest = self.values(columns), ""
        if shape == "grouped":
            keys = [item for item in items[: rng.choice([0, 1, 1, 1, 2])] if "t" in item[0]]
            items = [*keys, ("count(*)", "int"), *(self.aggregate(columns) for _ in range(rng.choice([1, 2])))]
            rest = f" GROUP BY {rng.choice(['ALL', ', '.join(sql for sql, _ in keys)])}" * bool(keys)
            rest += " HAVING count(*) > 1" * (rng.random() < 0.25)
        elif shape == "window":
            call = self.window(columns, ", ".join(columns))
            if rng.random() < 0.5:
                items.append((call, "int"))
            else:
                rest = f" QUALIFY {call} < 3"

        listed, shown = self.listed(items)
        sql = f"SELECT {'DISTINCT ' * (shape == 'distinct')}{listed} {source}{rest}"
        if shape == "set":
            source, columns = self.source(depth - 1)
            operator = rng.choice(["UNION ALL", "UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT"])
            sql += f" {operator} SELECT {self.listed(self.values(columns, list(shown.values())))[0]} {source}"
        return sql, shown


def random_query(rng):
    """SQL whose rows have the unique key `key`, though the rows of the query within it may repeat or be null."""
    query = Query(rng)
    sql, columns = query.select(rng.choice([0, 1, 1, 2]))
    names, named = ", ".join(columns), ", ".join(f"{name} AS ({body})" for name, body, _ in query.named)
    if rng.random() < 0.7:
        sql = f"SELECT row({names})::VARCHAR AS key, {names}, count(*) AS copies FROM ({sql}) GROUP BY {names}"
    else:
        sql = f"SELECT row({names}, row_number() OVER (PARTITION BY {names}))::VARCHAR AS key, * FROM ({sql})"
    return f"WITH {named} {sql}" if named else sql
