"""One script gives the same answers and the same tables in parka as in Spark SQL."""

import re
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa

import parka
from parka._sql.session import Session
from spark_judge import WRITER_DEFAULTS

STATEMENTS = Path(__file__).with_name("dialect.sql").read_text().split(";\n")[:-1]
WRITES = ("INSERT", "UPDATE", "DELETE", "MERGE", "ALTER", "CREATE TABLE", "CALL run_clustering")


def plain(value):
    if isinstance(value, dict):
        return tuple(map(plain, value.items()))
    if isinstance(value, list | tuple):
        return tuple(map(plain, value))
    if isinstance(value, datetime):
        return value.astimezone(UTC)
    return "NaN" if value != value else bytes(value) if isinstance(value, bytearray) else value


def members(value, kind):
    """Spark gives a struct as a tuple."""
    return tuple(value.values()) if value is not None and pa.types.is_struct(kind) else value


def parkas(result):
    columns = ([members(value, column.type) for value in column.to_pylist()] for column in result.to_arrow().columns)
    return Counter(map(plain, zip(*columns, strict=True)))


def without_meta(frame):
    return frame.select([name for name in frame.columns if not name.startswith("_hoodie_")])


def sparks(frame):
    return Counter(map(plain, frame.collect()))


def test_a_script_gives_the_same_tables(spark, set_zone, tmp_path):
    assert len(STATEMENTS) >= 40
    session, differences, tables = Session({}, tmp_path), [], set()

    def ours(statement):
        (result,) = session.run(statement)
        return result

    def compare(what, result, frame):
        found, wanted = parkas(result), sparks(frame)
        if found != wanted:
            differences.append(f"{what}\n  only parka: {found - wanted}\n  only Spark: {wanted - found}")

    ours("SET TIME ZONE 'UTC'")
    ours("SET hoodie.compact.inline = false")
    with spark._configured(WRITER_DEFAULTS):
        for statement in map(str.strip, STATEMENTS):
            result = ours(statement)
            try:
                frame = spark.session.sql(statement)
            except Exception as error:
                differences.append(f"{statement}\n  Spark refused it: {str(error)[:500]}")
                continue
            if statement.startswith(("SELECT", "WITH", "SHOW")):
                assert parkas(result), statement
                compare(statement, result, frame)
            elif statement.startswith(WRITES):
                name = re.search(r"sql_\w+", statement)[0]
                tables.add(name)
                result, frame = ours(f"SELECT * FROM {name}"), without_meta(spark.session.table(name))
                assert result.schema.names == frame.columns
                compare(statement, result, frame)
        for name in sorted(tables):
            described = [row[:2] for row in ours(f"DESCRIBE {name}").to_polars().rows()]
            assert described == without_meta(spark.session.table(name)).dtypes
            written = without_meta(spark.session.read.format("hudi").load(str(tmp_path / name)))
            compare(f"Spark reading parka's {name}", ours(f"SELECT * FROM {name}"), written)
    assert not differences, "\n".join(differences)


def test_expressions_give_the_same_values(spark, set_zone):
    expressions = Path(__file__).with_name("expressions.txt").read_text().splitlines()
    query = f"SELECT {', '.join(expressions)}"
    (found,), (wanted,) = parkas(parka.sql(f"SET TIME ZONE 'UTC'; {query}")), sparks(spark.session.sql(query))
    assert dict(zip(expressions, found, strict=True)) == dict(zip(expressions, wanted, strict=True))
