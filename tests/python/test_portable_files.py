"""What the base files of version 6 and of published tables offer to other readers: plain encodings, and field ids."""

import random
import shutil
from pathlib import Path

import fastparquet
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from randomdata import random_table
from rowsets import assert_same_rows, rows_of
from task_pools import SpreadTable

import parka
from support import add_properties

PORTABLE = {"PLAIN", "RLE", "RLE_DICTIONARY", "PLAIN_DICTIONARY"}
ENCODINGS = "parka.parquet.encodings"
SMALL_PAGES = {"hoodie.parquet.page.size": "2KB"}


def trips(ids, salt=0):
    """Columns that would each take one of the three delta encodings, and one that takes a dictionary."""
    return pa.table(
        {
            "id": list(ids),
            "url": [f"https://example.org/a/long/shared/prefix/{n + salt}" for n in ids],
            "note": [None if n % 7 == 0 else random.Random(n + salt).randbytes(n % 9 + 4).hex() for n in ids],
            "city": [["oslo", "lima", "pune"][(n + salt) % 3] for n in ids],
        }
    )


def create(folder, rows, options=None, **arguments):
    parka.write_hudi(folder, rows, record_key="id", options=SMALL_PAGES | (options or {}), **arguments)
    return parka.HudiTable(folder)


def newest_file(folder):
    return max(Path(folder).glob("*.parquet"), key=lambda path: path.stem.split("_")[-1])


def encodings_of(path):
    footer = pq.read_metadata(path)
    chunks = [footer.row_group(g).column(c) for g in range(footer.num_row_groups) for c in range(footer.num_columns)]
    return {encoding for chunk in chunks for encoding in chunk.encodings}


def assert_portable(folder, wanted):
    path = newest_file(folder)
    assert encodings_of(path) <= PORTABLE
    with path.open("rb") as file:
        frame = fastparquet.ParquetFile(file).to_pandas(columns=wanted.column_names)
    assert_same_rows(rows_of(pa.Table.from_pandas(frame).cast(wanted.schema)), rows_of(wanted))


def mark_published(folder):
    add_properties(folder, "parka.publish=iceberg")


def test_the_default_of_version_9_uses_the_deltas_that_portable_leaves_out(tmp_path):
    create(tmp_path, trips(range(3000)))
    deltas = {"DELTA_BINARY_PACKED", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}
    assert encodings_of(newest_file(tmp_path)) - PORTABLE == deltas


@pytest.mark.parametrize("options", [{ENCODINGS: "portable"}, {"hoodie.table.version": 6}])
def test_files_stay_portable_through_updates_deletes_and_inserts(tmp_path, options):
    fills_small_files = {"hoodie.clustering.inline": "false"}
    table = create(tmp_path, trips(range(3000)), options | fills_small_files)
    assert_portable(tmp_path, trips(range(3000)))
    table.upsert(trips(range(0, 3000, 100), salt=1))
    table.delete_keys(list(range(1, 3000, 500)))
    table.upsert(trips(range(3000, 3400)))
    kept = [n for n in range(3400) if n >= 3000 or (n % 100 and n % 500 != 1)]
    assert_portable(tmp_path, pa.concat_tables([trips(kept), trips(range(0, 3000, 100), salt=1)]))


def test_version_6_can_ask_for_compact_encodings(tmp_path):
    create(tmp_path, trips(range(3000)), {"hoodie.table.version": 6, ENCODINGS: "compact"})
    assert "DELTA_BYTE_ARRAY" in encodings_of(newest_file(tmp_path))


@pytest.mark.parametrize("table_type", ["COPY_ON_WRITE", "MERGE_ON_READ"])
@pytest.mark.parametrize("opener", [parka.HudiTable, SpreadTable])
def test_a_rewrite_of_a_published_table_copies_no_page_of_deltas(tmp_path, table_type, opener):
    create(tmp_path, trips(range(3000)), {"hoodie.table.type": table_type})
    mark_published(tmp_path)
    opener(tmp_path).upsert(trips([5], salt=1))
    if table_type == "MERGE_ON_READ":
        parka.HudiTable(tmp_path).compact()
    assert_portable(tmp_path, pa.concat_tables([trips([n for n in range(3000) if n != 5]), trips([5], salt=1)]))
    assert all(field_ids(newest_file(tmp_path)).values())


@pytest.mark.parametrize("seed", range(8))
def test_columns_of_any_type_become_portable_and_keep_their_values(tmp_path, seed):
    rows = random_table(seed, 1500, hudi_types_only=True)
    rows = rows.add_column(0, "id", pa.array(range(len(rows))))
    create(tmp_path, rows)
    table = parka.HudiTable(tmp_path, options={ENCODINGS: "portable"})
    wanted = [row for row in rows_of(table.read_snapshot()) if row["id"] != 7]
    table.delete("id = 7")
    assert encodings_of(newest_file(tmp_path)) <= PORTABLE
    assert_same_rows(rows_of(table.read_snapshot()), wanted)


# ---- Field ids ----


def field_ids(path):
    """By dotted path, as pyarrow sees them."""

    def walk(name, field):
        yield name, int((field.metadata or {}).get(b"PARQUET:field_id", 0))
        if pa.types.is_map(field.type):
            children = [("key", field.type.key_field), ("value", field.type.item_field)]
        else:
            children = [(field.type.field(i).name, field.type.field(i)) for i in range(field.type.num_fields)]
        for child_name, child in children:
            yield from walk(f"{name}.{child_name}", child)

    return dict(pair for field in pq.read_schema(path) for pair in walk(field.name, field))


def nested(**more):
    tags = pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64()))
    return pa.table({"id": [1], "stops": [[{"x": 1.0} | more]], "tags": tags} | {k: [v] for k, v in more.items()})


def test_only_a_published_table_has_field_ids_and_they_outlast_schema_changes(tmp_path):
    create(tmp_path, nested())
    assert not any(field_ids(newest_file(tmp_path)).values())
    mark_published(tmp_path)
    parka.HudiTable(tmp_path).upsert(nested())
    first = field_ids(newest_file(tmp_path))
    assert {"_hoodie_record_key", "stops.element.x", "tags.key", "tags.value"} < set(first)

    parka.HudiTable(tmp_path).upsert(nested(y=2.0))
    grown = field_ids(newest_file(tmp_path))
    assert set(grown) - set(first) == {"y", "stops.element.y"} and first.items() < grown.items()
    assert len(set(grown.values())) == len(grown) and min(grown.values()) >= 1 << 20

    parka.HudiTable(tmp_path).overwrite(nested(y=2.0).select(["y", "tags", "id"]), replace_schema=True)
    assert field_ids(newest_file(tmp_path)).items() < grown.items()


def ids_without_history(folder, *names):
    create(folder, pa.table({"id": [1]} | {name: [1] for name in names}))
    mark_published(folder)
    parka.HudiTable(folder).upsert(pa.table({"id": [1]} | {name: [2] for name in names}))
    return field_ids(newest_file(folder))


def test_the_ids_are_those_that_earlier_releases_stored(tmp_path):
    ids = ids_without_history(tmp_path, "Fare")
    assert (ids["id"], ids["Fare"]) == (146332314, 940181215)


def test_ids_follow_renames_and_a_reused_name_gets_a_new_one(tmp_path):
    """Spark renamed `rider` to `passenger`, and dropped `fare` and added it again."""
    shutil.unpack_archive(Path(__file__).parents[1] / "golden/cow_schema_on_read.tar.gz", tmp_path)
    folder, before = tmp_path / "table", ids_without_history(tmp_path / "plain", "rider", "fare", "stops")
    mark_published(folder)
    table = parka.HudiTable(folder)
    row = rows_of(table.read_snapshot())[0] | {"ts": 9000, "rider": "new"}
    commit = table.upsert(pa.Table.from_pylist([row], table.schema.append(pa.field("rider", pa.string()))))
    [written] = folder.rglob(f"*_{commit.requested_time}.parquet")
    after = field_ids(written)
    assert (after["passenger"], after["stops"]) == (before["rider"], before["stops"])
    assert not {after["rider"], after["fare"]} & {0, *before.values()}


def test_columns_whose_ids_collide_are_refused_by_name(tmp_path):
    create(tmp_path, pa.table({"id": [1]}))
    mark_published(tmp_path)
    with pytest.raises(parka.UnsupportedError, match=r"(?=.*'c34116')(?=.*'c124479').*would share a field id"):
        parka.HudiTable(tmp_path).upsert(pa.table({"id": [2], "c34116": [1], "c124479": [1]}))
    assert rows_of(parka.HudiTable(tmp_path).read_snapshot()) == [{"id": 1}]
