"""Columns, types, keys and partitions in files that other engines wrote."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from forged_blocks import AVRO, PARQUET, Data, Deletes, at, avro_type, with_meta
from forged_tables import SCHEMA, Base, Forge, Log, row, shown
from rowsets import FLAG, assert_same_rows, changes, values

import parka

both_layouts = pytest.mark.parametrize("version", [6, 9])
both_blocks = pytest.mark.parametrize("kind", [AVRO, PARQUET])
MOMENT = datetime(2024, 5, 6, 7, 8, 9, 123000, UTC)
MILLIS = round(MOMENT.timestamp() * 1000)


def plus(**columns):
    return pa.schema([*SCHEMA, *pa.schema(columns)])


def written_as(root, kind, stored, value, declared):
    """A base row and a log row whose column `x` has one type in the files and another in the table."""
    forge = Forge(root, schema=plus(x=stored))
    forge.commit(1, Base([row(1, 1, "base", x=value)]))
    forge.commit(2, Log(Data([row(2, 1, "log", x=value)], kind)))
    forge.schema = plus(x=declared)
    forge.commit(3)
    return forge.open()


@both_blocks
@pytest.mark.parametrize(
    ("stored", "value", "declared", "wanted"),
    [
        (pa.timestamp("us", "UTC"), MILLIS, pa.timestamp("ms", "UTC"), MOMENT),
        (pa.timestamp("ms", "UTC"), MILLIS, pa.timestamp("ms", "UTC"), MOMENT),
        (pa.timestamp("ms", "UTC"), MILLIS, pa.timestamp("us", "UTC"), MOMENT),
        (pa.int64(), MILLIS, pa.timestamp("ms"), MOMENT.replace(tzinfo=None)),
        (pa.int64(), MILLIS * 1000, pa.timestamp("us"), MOMENT.replace(tzinfo=None)),
        (pa.int32(), -7, pa.int64(), -7),
        (pa.int32(), -7, pa.float32(), -7.0),
        (pa.int64(), 2**40, pa.float64(), 2.0**40),
        (pa.float32(), 1.5, pa.float64(), 1.5),
        (pa.int64(), 12, pa.string(), "12"),
        (pa.float64(), 1e7, pa.string(), "1.0E7"),
        (pa.date32(), date(2024, 1, 2), pa.string(), "2024-01-02"),
        (pa.string(), "2024-01-02", pa.date32(), date(2024, 1, 2)),
        (pa.decimal128(5, 2), Decimal("-1.50"), pa.decimal128(20, 4), Decimal("-1.5000")),
    ],
    ids=str,
)
def test_files_take_the_type_of_the_table(tmp_path, kind, stored, value, declared, wanted):
    table = written_as(tmp_path / "mor", kind, stored, value, declared)
    assert table.read_snapshot().schema.field("x").type == declared
    assert values(table.read_snapshot(), "x") == [wanted, wanted]
    assert shown(table.read_snapshot(filter=[("x", "=", wanted)])) == "base log", "statistics are of the old type"
    assert table.read_snapshot(at(2)).schema.field("x").type == stored

    cow = Forge(tmp_path / "cow", mor=False, schema=plus(x=declared))
    cow.commit(1, Base([row(key, 1, "copied", x=value) for key in (1, 2)], schema=plus(x=stored)))
    cow.open().upsert(pa.Table.from_pylist([row(key, 1, "new", x=wanted) for key in (2, 3)], cow.schema))
    assert values(cow.open().read_snapshot(), "x") == [wanted] * 3, "a rewrite may not copy pages of the old type"


@both_blocks
def test_a_value_that_cannot_take_the_tables_type_is_an_error(tmp_path, kind):
    with pytest.raises(parka.CorruptTableError, match=r"\.parquet.*'x'"):
        written_as(tmp_path, kind, pa.string(), "seven", pa.int64()).read_snapshot().to_arrow()


@both_blocks
def test_a_list_of_maps(tmp_path, kind):
    nested = pa.list_(pa.map_(pa.string(), pa.int64()))
    table = written_as(tmp_path, kind, nested, [{"a": 1, "b": None}, {}, None], nested)
    assert values(table.read_snapshot(), "x") == [[[("a", 1), ("b", None)], [], None]] * 2


def test_int96_timestamps(tmp_path):
    forge = Forge(tmp_path, mor=False, schema=plus(x=pa.timestamp("us", "UTC")))
    forge.commit(1, Base([row(1, 1, "a", x=MOMENT)], options={"use_deprecated_int96_timestamps": True}))
    assert values(forge.open().read_snapshot(filter=[("x", "=", MOMENT)]), "x") == [MOMENT]
    forge.open().upsert(pa.Table.from_pylist([row(2, 1, "b", x=MOMENT)], forge.schema))
    assert values(forge.open().read_snapshot(), "x") == [MOMENT] * 2


@both_blocks
def test_columns_match_by_name_whatever_their_case_and_order(tmp_path, kind):
    point = pa.struct({"lat": pa.int64(), "lon": pa.int64()})
    other = pa.schema({"AT": pa.struct({"LON": pa.int64(), "Lat": pa.int64()}), "V": pa.string(), "TS": pa.int64()})
    other = other.append(SCHEMA.field("id"))
    forge = Forge(tmp_path, schema=plus(at=point), properties={"table.ordering.fields": "Ts"})
    first, second = ({"id": key, "TS": 5, "V": "base", "AT": {"LON": 2, "Lat": 1}} for key in (1, 2))
    forge.commit(1, Base([first, second], schema=other))
    forge.commit(2, Log(Data([first | {"TS": 4, "V": "late"}, second | {"V": "log"}], kind, schema=other)))
    wanted = [row(1, 5, "base", at={"lat": 1, "lon": 2}), row(2, 5, "log", at={"lat": 1, "lon": 2})]
    assert_same_rows(forge.open().read_snapshot(), wanted)
    assert_same_rows(forge.open().read_snapshot(columns=["ID"], filter="V = 'log'"), [{"id": 2}])


def test_of_two_names_that_differ_in_case_each_keeps_its_values(tmp_path):
    forge = Forge(tmp_path, mor=False)
    forge.commit(1, Base([row(1, 1, "small")]))
    forge.schema = plus(V=pa.string())
    forge.commit(2, Base([row(2, 1, "small", V="capital")], "g2"))
    assert_same_rows(forge.open().read_snapshot(), [row(1, 1, "small", V=None), row(2, 1, "small", V="capital")])


class Versions:
    """Schema-on-read. A field's id comes from its first name, which later versions give in `was`."""

    def __init__(self, forge):
        self.forge, self.ids, self.schemas = forge, {}, []
        (forge.root / ".hoodie/.schema").mkdir()

    def describe(self, kind, was):
        if isinstance(kind, pa.Schema) or pa.types.is_struct(kind):
            fields = [
                {"id": self.ids.setdefault(was.get(m.name, m.name), len(self.ids)), "name": m.name, "optional": True}
                | {"type": self.describe(m.type, was)}
                for m in kind
            ]
            return {"type": "record", "fields": fields}
        if pa.types.is_map(kind):
            return {"type": "map", "key": "string", "value": self.describe(kind.item_type, was)}
        if pa.types.is_list(kind):
            return {"type": "array", "element": self.describe(kind.value_type, was)}
        return avro_type(kind, "")

    def alter(self, step, schema, **was):
        self.forge.schema = schema
        latest = {"version_id": int(at(step)) if step else 0, **self.describe(with_meta(schema), was)}
        self.schemas.insert(0, latest)
        if step:
            self.forge.notes["latest_schema"] = json.dumps(latest, separators=(",", ":"))
            self.forge.commit(step, operation="ALTER_SCHEMA")
            name = at(step) + (f"_{at(step + 0.5)}" if self.forge.version >= 8 else "")
            (self.forge.root / f".hoodie/.schema/{name}.schemacommit").write_text(json.dumps({"schemas": self.schemas}))


@both_layouts
@both_blocks
def test_a_dropped_columns_data_does_not_return_under_its_reused_name(tmp_path, version, kind):
    forge = Forge(tmp_path, version)
    versions = Versions(forge)
    versions.alter(0, plus(b=pa.string(), c=pa.string()))
    forge.commit(1, Base([row(1, 1, "base", b="b1", c="dropped")]))
    forge.commit(2, Log(Data([row(2, 1, "log", b="b2", c="dropped")], kind)))
    versions.alter(3, plus(b=pa.string()))
    versions.alter(4, plus(c=pa.string()), c="b")
    forge.commit(5, Log(Data([row(3, 1, "new", c="b3")], kind)))
    versions.alter(6, plus(c=pa.string(), b=pa.string()), c="b", b="a new column")
    table = forge.open()
    assert values(table.read_snapshot(), "id", "c", "b") == [(1, "b1", None), (2, "b2", None), (3, "b3", None)]
    assert (shown(table.read_snapshot(filter="c = 'b1'")), shown(table.read_snapshot(filter="c > 'c'"))) == ("base", "")
    assert values(table.read_snapshot(at(2)), "b", "c") == [("b1", "dropped"), ("b2", "dropped")]
    assert changes(table.read_cdc(at(1.5)), "c") == [("i", None, "b2"), ("i", None, "b3")]


@both_blocks
def test_renames_inside_structs_lists_and_maps(tmp_path, kind):
    def schema(outer, **members):
        point = pa.struct(members)
        return plus(**{outer: point}, path=pa.list_(point), places=pa.map_(pa.string(), point))

    forge = Forge(tmp_path)
    versions = Versions(forge)
    versions.alter(0, schema("here", x=pa.int32(), y=pa.int32(), z=pa.int32()))
    old = {"x": 1, "y": 2, "z": 3}
    forge.commit(1, Base([row(1, 1, "base", here=old, path=[old], places={"k": old})]))
    forge.commit(2, Log(Data([row(2, 1, "log", here=old, path=[old], places={"k": old})], kind)))
    versions.alter(3, schema("there", x=pa.int64(), y=pa.int32(), z=pa.int32()), there="here", x="y", y="x", z="new")
    new = {"x": 2, "y": 1, "z": None}
    assert values(forge.open().read_snapshot(), "there", "path", "places") == [(new, [new], [("k", new)])] * 2


@both_layouts
@pytest.mark.parametrize("hive", [False, True])
def test_dropped_partition_columns_come_from_the_path(tmp_path, version, hive):
    whole = plus(city=pa.string(), day=pa.date32(), hour=pa.int32())
    properties = {
        "table.partition.fields": "city,day,hour",
        "table.create.schema": json.dumps(avro_type(whole, "row")),
        "datasource.write.drop.partition.columns": "true",
        "datasource.write.partitionpath.urlencode": "true",
        "datasource.write.hive_style_partitioning": str(hive).lower(),
    }
    forge = Forge(tmp_path, version, properties=properties)
    path = "city={}/day=2024-01-02/hour=7" if hive else "{}/2024-01-02/7"
    named, default = path.format("a b%2Fc"), path.format("__HIVE_DEFAULT_PARTITION__")
    forge.commit(1, Base([row(1, 1, "base"), row(2, 1, "old")], "g1", named), Base([row(3, 1, "null")], "g2", default))
    forge.commit(2, Log(Data([row(2, 2, "log")]), Deletes({1: None}), partition=named))
    table, rest = forge.open(), {"day": date(2024, 1, 2), "hour": 7}
    assert_same_rows(
        table.read_snapshot(), [row(2, 2, "log", city="a b/c", **rest), row(3, 1, "null", city=None, **rest)]
    )
    assert (shown(table.read_snapshot(filter="city IS NULL")), shown(table.read_optimized(filter="hour > 7"))) == (
        "null",
        "",
    )
    assert values(table.read_incremental(at(1.5), deletes=True), "city", FLAG) == [("a b/c", False), ("a b/c", True)]
    assert changes(table.read_cdc(at(1.5)), "hour") == [("d", 7, None), ("u", 7, 7)]


@pytest.mark.parametrize(
    ("version", "generator", "fields"),
    [
        (9, {"table.keygenerator.type": "TIMESTAMP"}, "seen"),
        (9, {"table.keygenerator.type": "CUSTOM"}, r"seen\:TIMESTAMP"),
        (9, {"table.keygenerator.type": "USER_PROVIDED"}, "seen"),
        (6, {"table.keygenerator.class": "org.apache.hudi.keygen.TimestampBasedAvroKeyGenerator"}, "seen"),
        (6, {"table.keygenerator.class": "org.apache.hudi.keygen.CustomKeyGenerator"}, "seen"),
        (6, {"table.keygenerator.class": "com.example.SimpleKeyGenerator"}, "seen"),
        (3, {}, "seen"),
    ],
)
def test_a_path_made_from_a_time_prunes_no_row(tmp_path, version, generator, fields):
    properties = {"table.partition.fields": fields, "datasource.write.hive_style_partitioning": "true", **generator}
    forge = Forge(tmp_path, version, schema=plus(seen=pa.string()), properties=properties)
    forge.commit(1, Base([row(1, 1, "old", seen="2024-01-02T03:04:05")], partition="seen=2024-01-02"))
    forge.commit(2, Log(Data([row(1, 2, "new", seen="2024-01-02T03:04:05")]), partition="seen=2024-01-02"))
    assert shown(forge.open().read_snapshot(filter="seen = '2024-01-02T03:04:05'")) == "new"


@both_layouts
def test_a_table_without_meta_columns(tmp_path, version):
    forge = Forge(tmp_path, version, properties={"populate.meta.fields": "false"})
    forge.commit(1, Base([row(1, 1, "a"), row(2, 1, "b"), row(3, 1, "c")]))
    forge.commit(2, Log(Data([row(1, 2, "A")]), Deletes({2: None})))
    table = forge.open()
    assert values(table.read_snapshot(meta=True), "v", "_hoodie_record_key") == [("A", None), ("c", None)]
    assert changes(table.read_cdc(at(1.5)), "v") == [("d", "b", None), ("u", "a", "A")]
    with pytest.raises(parka.UnsupportedError, match="no meta columns"):
        table.read_incremental(at(1.5))


@pytest.mark.parametrize("mor", [False, True])
@pytest.mark.parametrize("key", ["id", "v"])
@pytest.mark.parametrize("named", [False, True])
def test_one_field_under_the_complex_generator_keeps_its_stored_spelling(tmp_path, mor, key, named):
    """Some releases wrote `id:1` and some `1`, and the properties do not say which."""
    forge = Forge(tmp_path, mor=mor, properties={"table.keygenerator.type": "COMPLEX", "table.recordkey.fields": key})
    forge.spell_key = lambda row: f"{key}:{row[key]}" if named else str(row[key])
    forge.commit(1, Base([row(n, 1, f"v{n}") for n in range(100)]))
    newer = [row(n, 2, f"v{n}") for n in range(50, 110)]
    commit = forge.open().upsert(pa.Table.from_pylist(newer))
    assert (commit.num_inserts, commit.num_updates) == (10, 50)
    keys = values(forge.open().read_snapshot(meta=True), "_hoodie_record_key")
    assert sorted(keys) == sorted(forge.spell_key(row(n, 0, f"v{n}")) for n in range(110))


@pytest.mark.parametrize("table_type", ["cow", "mor"])
@pytest.mark.parametrize("encode", [False, True])
def test_awkward_keys_and_partitions_keep_their_identity(tmp_path, table_type, encode):
    parts = ["a b", "a%20b", "x,y:z", "a=b", "é", "2024-01-02 03:04:05", "", None]
    rows = [row(n, 1, part, p=part) for n in (1, None) for part in parts if n or part]
    options = {"hoodie.datasource.write.partitionpath.urlencode": encode}
    table = parka.HudiTable.create(tmp_path, plus(p=pa.string()), ["id", "v"], "ts", "p", table_type, options=options)
    table.append(pa.Table.from_pylist(rows))
    for _ in range(2):
        assert table.upsert(pa.Table.from_pylist(rows)).num_updates == len(rows)
    assert_same_rows(table.read_snapshot(), rows)
    assert {"id:1,v:__null__", "id:1,v:__empty__"} < set(values(table.read_snapshot(meta=True), "_hoodie_record_key"))
    for part in parts[:-1]:
        assert_same_rows(table.read_snapshot(filter=[("p", "=", part)]), [r for r in rows if r["p"] == part])
