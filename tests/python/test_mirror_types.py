"""Every type arrives exactly, both by the binary COPY and by the stream's text."""

import random

import pyarrow as pa
import pytest

import parka

TYPES = """
    CREATE TYPE mood AS ENUM ('calm', 'NULL', 'a "b"');
    CREATE TYPE pair AS (a int, b text);
    CREATE DOMAIN price AS numeric(9,2) CHECK (VALUE >= 0);
    CREATE DOMAIN cheap AS price;
    CREATE DOMAIN tags AS text[]"""
TEXT, MICROS = pa.string(), pa.timestamp("us")

# Each type's copy, and values as PostgreSQL reads them.
CASES = {
    "boolean": (pa.bool_(), ["t", "f"]),
    "smallint": (pa.int32(), ["-32768", "32767"]),
    "integer": (pa.int32(), ["-2147483648", "2147483647"]),
    "bigint": (pa.int64(), ["-9223372036854775808", "9223372036854775807"]),
    "oid": (pa.int64(), ["4294967295"]),
    "real": (pa.float32(), ["NaN", "-Infinity", "-0", "1e-45", "3.4028235e38", "0.1", "7.038531e-26"]),
    "float8": (pa.float64(), ["NaN", "Infinity", "-0", "5e-324", "1.7976931348623157e308", "0.30000000000000004"]),
    "numeric(9,2)": (pa.decimal128(9, 2), ["0", "-9999999.99", "0.01", "10000", "1000000.10"]),
    "numeric(38,0)": (pa.decimal128(38, 0), ["9" * 38, "-" + "9" * 38, "1e37"]),
    "numeric(38,38)": (pa.decimal128(38, 38), ["0." + "9" * 38, "-1e-38"]),
    "numeric(3,3)": (pa.decimal128(3, 3), ["0.999", "-0.001"]),
    "numeric(2,-3)": (pa.decimal128(5, 0), ["99000", "-1000"]),
    "numeric(2,5)": (pa.decimal128(5, 5), ["0.00099"]),
    "numeric(50,2)": (TEXT, ["1e47"]),
    "numeric": (TEXT, ["1.50", "NaN", "1e300", "-Infinity"]),
    "money": (TEXT, ["12.34"]),
    "text": (TEXT, ["", "NULL", 'é😀 \\ "q" {a,b}\n\t', " "]),
    "varchar(5)": (TEXT, ["abc"]),
    "char(5)": (TEXT, ["ab"]),
    '"char"': (TEXT, ["x", ""]),
    "name": (TEXT, ["orders"]),
    "bytea": (pa.binary(), ["", "\\x00ff5c22"]),
    "uuid": (pa.uuid(), ["0190DE80-0000-4BBC-A80E-EFDA686B910F"]),
    "date": (pa.date32(), ["0001-01-01", "1582-10-10", "1969-12-31", "9999-12-31"]),
    "time": (pa.time64("us"), ["00:00", "23:59:59.999999", "12:00:00.5"]),
    "timetz": (TEXT, ["12:00+05:30"]),
    "timestamp": (MICROS, ["0001-01-01", "1969-12-31 23:59:59.999999", "2024-02-29 12:00:00.05"]),
    "timestamptz": (pa.timestamp("us", "UTC"), ["1800-01-01 00:00+01", "2024-06-01 12:00:00.123456-07"]),
    "interval": (TEXT, ["1 year 2 mons -3 days 04:05:06.7", "0"]),
    "json": (TEXT, ['{"b": 1,  "b": 1.0}', "null"]),
    "jsonb": (TEXT, ['{"b": 1.0, "a": [null]}']),
    "xml": (TEXT, ['<?xml version="1.0"?><a>é</a>']),
    "inet": (TEXT, ["10.0.0.1", "::1/64"]),
    "macaddr": (TEXT, ["08:00:2b:01:02:03"]),
    "varbit": (TEXT, ["101", ""]),
    "point": (TEXT, ["(0.1,0.30000000000000004)"]),
    "tsvector": (TEXT, ["a:1 'b c'"]),
    "int4range": (TEXT, ["[1,5]", "empty"]),
    "tstzrange": (TEXT, ["[2024-01-01 00:00+02,)"]),
    "int4multirange": (TEXT, ["{[1,2),[5,7)}"]),
    "aclitem": (TEXT, ["postgres=r/postgres"]),  # It has no binary form.
    "regclass": (TEXT, ["pg_class"]),
    "mood": (TEXT, ["calm", "NULL", 'a "b"']),
    "pair": (TEXT, ["(,)", '(1,"a b")']),
    "cheap": (pa.decimal128(9, 2), ["1.25"]),
}
# An array of these is not a plain list.
ALONE = {
    "tags": (pa.list_(TEXT), ["{a,NULL}", "{}"]),
    "box[]": (TEXT, ["{(1,1),(0,0);(2,2),(1,1)}"]),
    "int2vector": (TEXT, ["1 2"]),
    "int[][]": (TEXT, ["{{1,2},{3,4}}"]),
}
NEWER = {"numeric(2,-3)": 150000, "numeric(2,5)": 150000, "int4multirange": 140000, "numeric": 140000}


def literal(value, kind):
    return "NULL" if value is None else "'{}'::{}".format(value.replace("'", "''"), kind)


def test_every_type_by_copy_and_by_stream(shop):
    """Under settings that change the text of most."""
    version = shop.connection.info.server_version
    cases = {kind: case for kind, case in CASES.items() if version >= NEWER.get(kind, 0)}
    columns = {kind: [literal(value, kind) for value in values] for kind, (_, values) in (cases | ALONE).items()}
    for kind in cases:
        columns[f"{kind}[]"] = [f"ARRAY[{', '.join(columns[kind])}, NULL]::{kind}[]", f"'{{}}'::{kind}[]"]
    rows = [", ".join(values[n] if n < len(values) else "NULL" for values in columns.values()) for n in range(8)]
    definitions = ", ".join(f"c{n} {kind}" for n, kind in enumerate(columns))

    settings = (
        "DateStyle = 'German'",
        "IntervalStyle = iso_8601",
        "TimeZone = 'Asia/Kathmandu'",
        "bytea_output = escape",
    )
    more = "extra_float_digits = -5", "search_path = nowhere", "client_encoding = LATIN1", "quote_all_identifiers = on"
    shop(TYPES, f"CREATE TABLE t (id int PRIMARY KEY, {definitions})", "CREATE TABLE loose (LIKE t)")
    shop(
        "ALTER TABLE loose REPLICA IDENTITY FULL", *(f"INSERT INTO t VALUES ({n}, {row})" for n, row in enumerate(rows))
    )
    shop("INSERT INTO loose SELECT * FROM t")
    shop(*(f"ALTER DATABASE {shop.name} SET {setting}" for setting in (*settings, *more)))
    shop.mirror()
    wanted = [
        pa.int32(),
        *(kind for kind, _ in (cases | ALONE).values()),
        *(pa.list_(kind) for kind, _ in cases.values()),
    ]
    assert [str(kind).replace("element", "item") for kind in shop.read("t").schema.types] == list(map(str, wanted))
    shop.assert_equal("t")

    # A delete from `loose` finds its row only if the text and the binary form give the same bytes.
    streamed = (f"INSERT INTO t VALUES ({n + 100}, {row})" for n, row in enumerate(rows))
    shop.follow(*streamed, "UPDATE loose SET id = -id", tables=["t", "loose"])
    assert parka.mirror_verify(shop.uri, shop.lake)


def test_random_decimals_and_floats(shop):
    chance = random.Random(1)
    kinds = [(precision, chance.randint(0, precision)) for precision in range(1, 39)]

    def number(precision, scale):
        digits = "".join(chance.choice("0009123456") for _ in range(chance.randint(1, precision)))
        return f"{chance.choice('-+')}{digits}e-{scale}"

    def insert(first):
        rows = (
            f"({first + n}, {chance.uniform(-1, 1) * 10.0 ** chance.randint(-300, 300)!r}, "
            f"{chance.uniform(-1e9, 1e9)!r}, {', '.join(number(*kind) for kind in kinds)})"
            for n in range(200)
        )
        return f"INSERT INTO t VALUES {', '.join(rows)}"

    definitions = ", ".join(f"c{precision} numeric({precision},{scale})" for precision, scale in kinds)
    shop(f"CREATE TABLE t (id int PRIMARY KEY, d float8, f real, {definitions})")
    shop.follow(insert(0), copies=["t"])
    shop.follow(insert(1000))


def test_dates_beyond_the_years_that_python_has(shop):
    rows = "({}, '4713-01-01 BC', '4713-01-01 00:00:01.5 BC'), ({}, '5874897-12-31', '294246-12-31 23:59:59')"
    shop("CREATE TABLE t (id int PRIMARY KEY, day date, at timestamp)", f"INSERT INTO t VALUES {rows.format(1, 2)}")
    shop.mirror()
    shop(f"INSERT INTO t VALUES {rows.format(3, 4)}, (5, '0001-12-31 BC', '0001-02-29 BC')")
    shop.mirror()

    copy = shop.read("t").sort_by("id")
    micros = "(at::date - '1970-01-01') * 86400000000 + (extract(epoch FROM at::time) * 1e6)::bigint"
    numbers = copy["day"].cast(pa.int32()).to_pylist(), copy["at"].cast(pa.int64()).to_pylist()
    assert list(zip(*numbers, strict=True)) == shop(f"SELECT day - '1970-01-01', {micros} FROM t ORDER BY id")


MISFITS = [
    ("date", "infinity"),
    ("date", "-infinity"),
    ("timestamp", "-infinity"),
    ("timestamptz", "infinity"),
    ("timestamp", "294276-12-31"),
    ("time", "24:00"),
    ("numeric(9,2)", "NaN"),
    ("int[]", "{{1,2},{3,4}}"),
    ("text[]", "[0:1]={a,b}"),
    ("interval[]", "{{1 day}}"),
    ("date[]", "{infinity}"),
]


@pytest.mark.parametrize("by", ["copy", "stream"])
def test_a_value_that_does_not_fit_makes_its_column_text(shop, by):
    tables = [f"t{n}" for n in range(len(MISFITS))]
    for table, (kind, _) in zip(tables, MISFITS, strict=True):
        shop(f"CREATE TABLE {table} (id int PRIMARY KEY, v {kind}, plain {kind})", f"INSERT INTO {table} VALUES (0)")
    if by == "stream":
        shop.mirror()

    inserts = (f"INSERT INTO {table} VALUES (1, '{value}')" for table, (_, value) in zip(tables, MISFITS, strict=True))
    shop.follow(*inserts, copies=tables, tables=tables)
    assert shop.told("kept as PostgreSQL's text")
    for table in tables:
        assert [field.name for field in shop.read(table).schema if field.type == TEXT] == ["v"]
    shop.follow("UPDATE t0 SET v = '2024-01-02'", tables=["t0"])

    parka.mirror_resync(shop.uri, shop.lake, "t0")
    assert shop.read("t0").schema.field("v").type == pa.date32()


def test_another_encoding_becomes_utf8(new_shop):
    shop = new_shop("ENCODING 'LATIN1' TEMPLATE template0")
    shop('CREATE TABLE t (id text PRIMARY KEY, "blåbær" text[])', "INSERT INTO t VALUES ('é', '{ü}')")
    shop.follow("SELECT", copies=["t"])
    shop.follow("INSERT INTO t VALUES ('ñ', '{ÿ}')")
    assert [row["id"] for row in shop.rows("t")] == ["é", "ñ"]


def test_text_of_no_known_encoding_stops_only_its_table(new_shop):
    shop = new_shop("ENCODING 'SQL_ASCII' TEMPLATE template0")
    shop("CREATE TABLE t (id int PRIMARY KEY, v text)", "CREATE TABLE good (LIKE t INCLUDING ALL)")
    shop.mirror()
    shop(r"INSERT INTO t VALUES (1, convert_from('\xe9', 'SQL_ASCII'))", "INSERT INTO good VALUES (1, 'é')")
    with pytest.raises(parka.CommitConflictError, match="'v' has text that is not UTF-8"):
        shop.mirror()
    assert shop.rows("good") == [{"id": 1, "v": "é"}]
    with pytest.raises(parka.CommitConflictError, match="'v' has text that is not UTF-8"):
        parka.mirror_resync(shop.uri, shop.lake, "t")
