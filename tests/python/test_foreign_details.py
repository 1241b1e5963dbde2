"""What Spark put into a table or a file survives parka: its calendar, types, comments, names and footer keys.

tests/data/spark/make.py wrote the samples. Spark judges the same in tests/spark/test_spark_details.py.
"""

import json
import shutil
from datetime import UTC, date, datetime

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from forged_tables import Base, Forge, row
from rowsets import values

import parka
from support import ROOT

SAMPLES = ROOT / "tests/data/spark"
SPARK_VERSION = b"org.apache.spark.version"


@pytest.fixture
def tables(tmp_path):
    shutil.unpack_archive(SAMPLES / "tables.tar.gz", tmp_path, filter="data")
    return tmp_path


def base_file(folder):
    (file_slice,) = parka.HudiTable(folder).file_slices()
    return folder / file_slice.base_file


def committed_schema(folder):
    newest = max((folder / ".hoodie/timeline").glob("*_*commit"))
    with newest.open("rb") as file:
        return json.loads(next(fastavro.reader(file))["extraMetadata"]["schema"])


def parsed(schema):
    """With every name in full, so that two spellings of one schema are equal."""

    def plain(part):
        if isinstance(part, dict):
            return {key: plain(value) for key, value in part.items() if not key.startswith("__")}
        return [plain(item) for item in part] if isinstance(part, list) else part

    return plain(fastavro.parse_schema(schema))


def load_file(cli, folder, path):
    cli("upsert", folder, path, "--key", "id")
    return parka.HudiTable(folder).read_snapshot().to_arrow().sort_by("id")


@pytest.mark.parametrize("name", ["utc", "los_angeles", "kolkata", "dublin", "offset"])
def test_an_input_file_in_the_legacy_calendar_has_the_values_that_spark_reads(tmp_path, cli, name):
    rows = load_file(cli, tmp_path, SAMPLES / f"legacy_{name}.parquet")
    assert rows == pq.read_table(SAMPLES / f"legacy_{name}.expected.parquet").cast(rows.schema)


@pytest.mark.parametrize(
    ("footer", "day"),
    [
        ({}, date(1500, 6, 25)),
        ({"version": "2.4.8"}, date(1500, 6, 15)),
        ({"version": "3.0.0"}, date(1500, 6, 25)),
        ({"version": "3.5.7", "legacyINT96": ""}, date(1500, 6, 25)),
        ({"version": "3.5.7", "legacyDateTime": "", "timeZone": "Mars/Olympus"}, date(1500, 6, 15)),
    ],
)
def test_the_footer_decides_the_calendar(tmp_path, cli, footer, day):
    metadata = {f"org.apache.spark.{key}": value for key, value in footer.items()}
    pq.write_table(pa.table({"id": [1], "day": [date(1500, 6, 25)]}, metadata=metadata), tmp_path / "in.parquet")
    assert load_file(cli, tmp_path / "table", tmp_path / "in.parquet")["day"].to_pylist() == [day]


def test_a_base_file_in_the_legacy_calendar_is_read_filtered_and_rewritten_in_ours(tables):
    days = [date(1, 1, 1), date(1500, 6, 15), date(2024, 2, 29)]
    moments = [datetime(day.year, day.month, day.day, tzinfo=UTC) for day in days]
    table = parka.HudiTable(tables / "calendar")
    rows = table.read_snapshot().to_arrow()
    assert (rows["day"].to_pylist(), rows["moment"].to_pylist()) == (days, moments)
    assert values(table.read_snapshot(filter="day = '1500-06-15' OR moment < '0001-01-02'"), "id") == [1, 2]

    table.upsert(rows.slice(2))
    stored = pq.read_table(base_file(tables / "calendar"))
    assert (stored["day"].to_pylist(), stored["moment"].to_pylist()) == (days, moments)
    footer = pq.read_metadata(base_file(tables / "calendar")).metadata
    assert {key: value for key, value in footer.items() if b"spark" in key} == {SPARK_VERSION: b"3.0.0"}


def test_only_a_file_with_early_dates_names_its_calendar(tmp_path):
    for day, named in [(date(1582, 10, 15), False), (date(1582, 10, 14), True)]:
        parka.write_hudi(tmp_path / str(day), pa.table({"id": [1], "days": [[day]]}), record_key="id")
        assert (SPARK_VERSION in pq.read_metadata(base_file(tmp_path / str(day))).metadata) == named


@pytest.mark.parametrize("name", ["typed_cow", "typed_mor"])
def test_vectors_blobs_and_comments_survive_a_new_and_a_widened_column(tables, name):
    folder = tables / name
    wanted, table = committed_schema(folder), parka.HudiTable(folder)
    wanted["fields"][1]["type"] = ["null", "long"]
    wanted["fields"].append({"name": "added", "type": ["null", "string"], "default": None, "parka.inferred": "true"})

    rows = table.read_snapshot().to_arrow().slice(0, 1)
    table.upsert(rows.set_column(1, "amount", pa.array([2**40])).append_column("added", pa.array(["a"])))
    assert parsed(committed_schema(folder)) == parsed(wanted)
    for log in folder.glob(".*.log.*"):
        assert all(text in log.read_bytes() for text in (b'"doc":"in cents"', b'"logicalType":"vector"'))

    table.compact()
    footer = pq.read_metadata(base_file(folder))
    assert footer.metadata[b"hoodie.vector.columns"] == b"embedding:VECTOR(3)"
    assert parsed(json.loads(footer.metadata[b"parquet.avro.schema"]))["fields"][5:] == parsed(wanted)["fields"]
    assert [str(column.logical_type) for column in footer.schema if column.path == "picture.type"] == ["Enum"]


def test_a_blob_takes_no_new_member(tables):
    table = parka.HudiTable(tables / "typed_cow")
    rows = table.read_snapshot().to_arrow()
    picture = rows["picture"].combine_chunks()
    grown = pa.StructArray.from_arrays([*picture.flatten(), rows["id"].chunk(0)], [*picture.type.names, "more"])
    with pytest.raises(parka.ParkaError, match=r"'picture.more' is not in the table"):
        table.upsert(rows.set_column(3, "picture", grown))


def test_unknown_attributes_survive_at_every_depth(tmp_path):
    def field(name, kind, **attributes):
        return {"name": name, "type": kind, **attributes}

    variant = [field("metadata", "bytes"), field("value", ["bytes", "null"])]
    inner = [field("count", {"type": "int", "unit": "kg"}, doc='a "count"\n', default=7, order="descending")]
    items = {"type": "record", "name": "Item", "doc": "größe", "aliases": ["Old"], "fields": inner}
    fields = [
        field("id", "long", aliases=["key"], **{"field-id": 1}),
        field("ts", {"type": "long", "logicalType": "ticks", "rate": 0.1}),
        field("v", ["null", {"type": "string", "avro.java.string": "String"}], default=None),
        field("items", ["null", {"type": "array", "items": [items, "null"], "element-id": 9}], default=None),
        field(
            "seen", ["null", {"type": "map", "values": {"type": "int", "logicalType": "date", "x": [1, {}]}, "k": 1}]
        ),
        field("any", ["null", {"type": "record", "name": "V", "logicalType": "variant", "fields": variant}]),
        field("mood", ["null", {"type": "enum", "name": "Mood", "symbols": ["A", "B"], "default": "A"}], default=None),
    ]
    schema = {"type": "record", "name": "Top", "doc": "The table", "connect.version": 2, "fields": fields}
    forge = Forge(tmp_path, mor=False)
    forge.notes = {"schema": json.dumps(schema)}
    forge.commit(1, Base([row(1, 1, "a")]))

    table = forge.open()
    rows = table.read_snapshot().to_arrow()
    wider = pa.array([[{"count": 2**40, "more": True}]])
    table.upsert(rows.set_column(3, "items", wider))
    inner[0]["type"]["type"] = "long"
    inner.append(field("more", ["null", "boolean"], default=None) | {"parka.inferred": "true"})
    assert parsed(committed_schema(tmp_path)) == parsed(schema)


@pytest.mark.parametrize("mor", [False, True])
def test_footer_keys_and_parquet_annotations_of_the_old_file_survive(tmp_path, mor):
    forge = Forge(tmp_path, mor=mor)
    forge.commit(1, Base([row(1, 1, "{}"), row(2, 1, "[]")]))
    old, path = pq.read_table(base_file(tmp_path)), base_file(tmp_path)
    annotated = old.set_column(old.schema.get_field_index("v"), "v", old["v"].cast(pa.json_()))
    notes = {b"lineage": b"nightly", b"large": b"x" * 5000, b"empty": b""}
    pq.write_table(annotated.replace_schema_metadata(notes | {b"pandas": b"{}"}), path)

    table = forge.open()
    table.upsert(pa.Table.from_pylist([row(2, 2, "null")]))
    table.compact()
    footer = pq.read_metadata(base_file(tmp_path))
    assert base_file(tmp_path) != path
    assert {
        key: value for key, value in footer.metadata.items() if b"hoodie" not in key and b"hudi" not in key
    } == notes
    assert [str(column.logical_type) for column in footer.schema if column.path == "v"] == ["JSON"]


def test_columns_with_names_beyond_ascii_can_be_written(tables, cli):
    table = parka.HudiTable(tables / "names")
    table.upsert(pa.table({"id": [2], "größe": [170], "名前": ["花子"], "住所": [{"straße": "b"}], "added": [1]}))
    (tables / "in.json").write_text('{"id": 3, "größe": 1, "名前": "次郎", "住所": {"straße": "c"}, "added": 2}\n')
    cli("upsert", tables / "names", tables / "in.json")
    table.delete("größe = 180")

    rows = table.read_snapshot().to_arrow().sort_by("id")
    assert rows.column_names == ["id", "größe", "名前", "住所", "added"]
    assert rows["住所"].to_pylist() == [{"straße": "b"}, {"straße": "c"}]
