"""How the versions of a key are merged, on forged file slices."""

import pyarrow as pa
import pytest
from forged_blocks import AVRO, COMPACTS, PARQUET, POSITIONS, POSITIONS_BASE, Data, Deletes, at
from forged_tables import PAYLOADS, SCHEMA, VERSIONS, Base, Forge, Log, row, shown
from rowsets import FLAG, assert_changes_rebuild, assert_same_rows, changes, rows_of, values

import parka

every_version = pytest.mark.parametrize("version", VERSIONS)
both_layouts = pytest.mark.parametrize("version", [6, 9])
WIDE = SCHEMA.append(pa.field("w", pa.string()))


def history(forge, base, *blocks):
    """A base file at step 1, then a commit for each block."""
    forge.commit(1, Base(base))
    for step, block in enumerate(blocks, 2):
        forge.commit(step, Log(block))
    return forge.open()


@every_version
@pytest.mark.parametrize("kind", [AVRO, PARQUET])
@pytest.mark.parametrize(("event_time", "winner"), [(True, "five"), (False, "three")])
def test_ordering_counts_against_the_base_file_too(tmp_path, version, kind, event_time, winner):
    blocks = Data([row(1, 4, "four")], kind), Data([row(1, 3, "three")], kind)
    table = history(Forge(tmp_path, version, event_time=event_time), [row(1, 5, "five")], *blocks)
    assert (shown(table.read_snapshot()), shown(table.read_optimized())) == (winner, "five")
    assert shown(table.read_snapshot(columns="v")) == winner
    assert shown(table.read_incremental(at(1.5))) == ("" if event_time else winner)


@pytest.mark.parametrize("table_type", ["cow", "mor"])
@pytest.mark.parametrize(("ordering", "winner"), [("ts", "5"), (None, "3")])
def test_both_table_types_pick_the_same_winner(tmp_path, table_type, ordering, winner):
    table = parka.HudiTable.create(tmp_path, SCHEMA, "id", ordering, table_type=table_type)
    for ts in (5, 4, 3):
        table.upsert(pa.Table.from_pylist([row(1, ts, str(ts))]))
    assert shown(table.read_snapshot()) == winner


@every_version
def test_a_delete_with_no_ordering_value_always_wins(tmp_path, version):
    base = [row(key, 100, f"v{key}") for key in (1, 22, 333)]
    table = history(
        Forge(tmp_path, version), base, Data([row(22, 200, "newer")]), Deletes({1: None, 22: None, 9: None})
    )
    assert shown(table.read_snapshot()) == "v333"
    assert changes(table.read_cdc(at(2.5)), "v") == [("d", "newer", None), ("d", "v1", None)]
    assert values(table.read_incremental(at(1.5), deletes=True), "id", FLAG) == [(1, True), (22, True)]


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_a_delete_with_an_ordering_value_competes(tmp_path, version):
    base = [row(1, 5, "late"), row(2, 5, "tied"), row(3, 5, "beaten"), row(4, 5, "zero"), row(5, -1, "negative")]
    table = history(Forge(tmp_path, version), base, Deletes({1: 4, 2: 5, 3: 6, 4: 0, 5: 0}))
    assert shown(table.read_snapshot()) == "late zero"
    assert values(table.read_cdc(at(1.5)), "op") == ["d"] * 3


@pytest.mark.parametrize(("delete", "ts", "winner"), [(None, 3, "base"), (9, 3, ""), (9, 9, "back"), (None, 5, "back")])
def test_logs_are_folded_before_they_meet_the_base_row(tmp_path, delete, ts, winner):
    table = history(Forge(tmp_path), [row(1, 5, "base")], Deletes({1: delete}), Data([row(1, ts, "back")]))
    assert shown(table.read_snapshot()) == shown(table.read_incremental(at(2.5), deletes=True)) == winner


@every_version
@pytest.mark.parametrize("event_time", [True, False])
def test_a_tie_goes_to_the_last_write(tmp_path, version, event_time):
    """Enough logs that their numbers do not sort as text, and a tie inside the last block."""
    blocks = [Data([row(1, 7, f"first{n}"), row(1, 7, f"second{n}")]) for n in range(12)]
    table = history(Forge(tmp_path, version, event_time=event_time), [row(1, 7, "base")], *blocks)
    assert shown(table.read_snapshot()) == "second11"
    assert shown(table.read_snapshot(at(10))) == "second8"


def test_logs_apply_in_the_order_in_which_they_were_begun(tmp_path):
    forge = Forge(tmp_path)
    forge.commit(1, Base([row(1, 7, "base")]))
    forge.commit(2, Log(Data([row(1, 7, "slow")])), done=4)
    forge.commit(3, Log(Data([row(1, 7, "quick")])))
    assert shown(forge.open().read_snapshot()) == "quick"
    assert changes(forge.open().read_cdc(at(1.5)), "v") == [("u", "base", "quick")]


def test_positions_in_an_older_base_file_are_not_used(tmp_path):
    forge = Forge(tmp_path)
    history(forge, [row(1, 1, "gone"), row(2, 1, "kept")], Deletes({1: None}))
    forge.commit(3, Base([row(2, 1, "kept", since=1)]), operation="COMPACT", done=5)
    first_row = {POSITIONS: "AQAAAAAAAAAAAAAAOjAAAAEAAAAAAAAAEAAAAAAA", POSITIONS_BASE: at(1)}
    forge.commit(4, Log(Data([row(1, 2, "back")], header=first_row)))
    assert shown(forge.open().read_snapshot()) == "back kept"


@both_layouts
def test_a_filter_looks_at_the_merged_row(tmp_path, version):
    base = [row(1, 5, "old"), row(2, 5, "stays")]
    table = history(Forge(tmp_path, version), base, Data([row(1, 6, "new"), row(2, 4, "late")], PARQUET))
    found = {word: shown(table.read_snapshot(filter=f"v = '{word}'")) for word in ("old", "new", "stays", "late")}
    assert found == {"old": "", "new": "new", "stays": "stays", "late": ""}
    assert shown(table.read_snapshot(filter="id = 1")) == "new"


@both_layouts
def test_log_compaction_changes_no_row_and_no_commit_time(tmp_path, version):
    forge = Forge(tmp_path, version)
    history(forge, [row(key, 1, "base") for key in (1, 2, 3)], Data([row(1, 2, "two")]), Deletes({3: None}))
    merged = {COMPACTS: f"{at(2)},{at(3)}"}
    forge.commit(5, Log(Data([row(1, 2, "five")])))
    forge.commit(4, Log(Data([row(1, 2, "two")], header=merged), Deletes({3: None}, merged)), operation="LOG_COMPACT")
    table = forge.open()
    assert shown(table.read_snapshot()) == "base five"
    assert shown(table.read_incremental(at(3.5), at(4.5))) == ""
    assert shown(table.read_incremental(at(1.5), at(4.5))) == "two"
    assert changes(table.read_cdc(at(3.5)), "v") == [("u", "two", "five")]
    # These ranges start after some or all of the logs that were compacted.
    assert values(table.read_incremental(at(2.7), deletes=True), "id") == [1, 3]
    assert shown(table.read_incremental(at(3.7), deletes=True)) == "five"


@pytest.mark.parametrize("kind", [AVRO, PARQUET])
def test_partial_blocks_give_whole_rows(tmp_path, kind):
    base = [row(1, 5, "v", w="w"), row(2, 5, "v", w="w")]
    blocks = Data([row(1, 6, "V"), row(2, 4, "late")], kind, ["ts", "v"]), Data([{"id": 1, "w": "W"}], kind, ["w"])
    table = history(Forge(tmp_path, schema=WIDE), base, *blocks)
    assert_same_rows(table.read_snapshot(), [row(1, 6, "V", w="W"), base[1]])
    assert_same_rows(table.read_incremental(at(2.5)), [row(1, 6, "V", w="W")])
    assert_same_rows(table.read_incremental(at(1.5), at(2.5)), [row(1, 6, "V", w="w")])
    assert values(table.read_snapshot(filter="v = 'V' AND w = 'W'", columns="id"), "id") == [1]
    assert changes(table.read_cdc(at(2.5)), "v") == [("u", "V", "V")]


def test_several_ordering_fields_compare_from_the_left(tmp_path):
    forge = Forge(tmp_path, schema=WIDE, properties={"table.ordering.fields": "ts,w"})
    updates = [row(1, 5, "lost", w="a"), row(2, 5, "won", w="c"), row(3, 6, "won", w="a"), row(4, 4, "lost", w="z")]
    table = history(forge, [row(key, 5, "base", w="b") for key in (1, 2, 3, 4)], Data(updates))
    assert values(table.read_snapshot(), "id", "v") == [(1, "base"), (2, "won"), (3, "won"), (4, "base")]


@both_layouts
def test_the_deleted_flag_acts_in_logs_and_not_in_base_files(tmp_path, version):
    flagged = {FLAG: True}
    base = [row(1, 5, "flagged", **flagged), row(2, 5, "deleted"), row(3, 5, "stays")]
    forge = Forge(tmp_path, version, schema=SCHEMA.append(pa.field(FLAG, pa.bool_())))
    table = history(
        forge, base, Data([row(2, 5, "x", **flagged), row(3, 4, "x", **flagged), row(4, 1, "x", **flagged)])
    )
    assert shown(table.read_snapshot()) == "flagged stays"


@both_layouts
@pytest.mark.parametrize("kind", [AVRO, PARQUET])
def test_flink_retractions_are_not_rows(tmp_path, version, kind):
    def op(name, key, v):
        return row(key, 1, v, _hoodie_operation=name)

    forge = Forge(tmp_path, version, schema=SCHEMA.insert(0, pa.field("_hoodie_operation", pa.string())))
    base = [op("I", 1, "deleted"), op("I", 2, "old"), op("I", 3, "retracted"), op("D", 4, "compacted")]
    log = [op("D", 1, "deleted"), op("-U", 2, "old"), op("U", 2, "new"), op("-U", 3, "retracted"), op("I", 5, "added")]
    table = history(forge, base, Data(log, kind))
    assert_same_rows(table.read_snapshot(), [row(2, 1, "new"), row(5, 1, "added")])
    assert shown(table.read_optimized()) == "deleted old retracted"
    assert values(table.read_cdc(at(1.5)), "op") == ["d", "d", "i", "u"]


def payload_properties(version, name, **of_version_9):
    """A payload class, or the settings that version 9 has in its place."""
    if version == 9:
        return {"table.legacy.payload.class": PAYLOADS + name, **of_version_9}
    custom = {"record.merge.mode": "CUSTOM", "record.merge.strategy.id": "00000000-0000-0000-0000-000000000000"}
    return {"compaction.payload.class": PAYLOADS + name, **(custom if version == 8 else {})}


@pytest.mark.parametrize("version", [4, 6, 8, 9])
@pytest.mark.parametrize(
    ("name", "event_time", "partial", "wanted"),
    [
        ("DefaultHoodieRecordPayload", True, None, [("new", None), ("base", None)]),
        ("EventTimeAvroPayload", True, None, [("new", None), ("base", None)]),
        ("OverwriteWithLatestAvroPayload", False, None, [("new", None), (None, "late")]),
        ("PartialUpdateAvroPayload", True, "IGNORE_DEFAULTS", [("new", "base"), ("base", "late")]),
        ("OverwriteNonDefaultsWithLatestAvroPayload", False, "IGNORE_DEFAULTS", [("new", "base"), ("base", "late")]),
    ],
)
def test_payloads_that_order_and_fill(tmp_path, version, name, event_time, partial, wanted):
    properties = payload_properties(version, name, **{"table.partial.update.mode": partial})
    forge = Forge(tmp_path, version, schema=WIDE, event_time=event_time, properties=properties)
    base = [row(1, 5, "base", w="base"), row(2, 5, "base")]
    table = history(forge, base, Data([row(1, 6, "new")]), Data([row(2, 4, None, w="late")]))
    assert values(table.read_snapshot(), "id", "v", "w") == [(1, *wanted[0]), (2, *wanted[1])]
    assert values(table.read_snapshot(), "id", "ts") == [(1, 6), (2, 5 if event_time else 4)]
    before = rows_of(table.read_snapshot(at(2)))
    assert_changes_rebuild(table, at(2.5), None, before, rows_of(table.read_snapshot()), ["id"])


@pytest.mark.parametrize("version", [6, 8, 9])
def test_the_dms_payload(tmp_path, version):
    """From version 9 on the marker acts when writing, so a marked row in a log is a row, as it is to Spark."""
    marker = {"record.merge.property.hoodie.payload.delete." + key: v for key, v in (("field", "Op"), ("marker", "D"))}
    properties = payload_properties(version, "AWSDmsAvroPayload", **marker)
    forge = Forge(tmp_path, version, True, SCHEMA.append(pa.field("Op", pa.string())), False, properties)
    table = history(
        forge, [row(1, 5, "a"), row(2, 5, "b")], Data([row(1, 1, "marked", Op="D"), row(2, 1, "B", Op="U")])
    )
    assert shown(table.read_snapshot()) == ("B marked" if version == 9 else "B")


def debezium_forge(root, version, database, ordering, **settings):
    settings["table.ordering.fields"] = ",".join(ordering)
    columns = pa.schema([*WIDE, *pa.schema(ordering), ("_change_operation_type", pa.string())])
    properties = payload_properties(version, f"debezium.{database}DebeziumAvroPayload", **settings)
    return Forge(root, version, schema=columns, properties=properties)


@pytest.mark.parametrize("version", [6, 8, 9])
def test_the_mysql_payload_orders_by_file_then_position(tmp_path, version):
    def event(key, file, position, v, op="u"):
        return row(key, 0, v, _event_bin_file=file, _event_pos=position, _change_operation_type=op)

    forge = debezium_forge(tmp_path, version, "MySql", {"_event_bin_file": pa.string(), "_event_pos": pa.int64()})
    log = [event(1, "0003", 1, "later"), event(2, "0002", 9, "late"), event(3, "0002", 11, "marked", "d")]
    table = history(forge, [event(key, "0002", 10, "base") for key in (1, 2, 3)], Data(log))
    assert shown(table.read_snapshot()) == ("base later marked" if version == 9 else "base later")


@pytest.mark.parametrize("version", [6, 8, 9])
def test_the_postgres_payload_fills_unavailable_values(tmp_path, version):
    toast = "__debezium_unavailable_value"
    settings = {
        "table.partial.update.mode": "FILL_UNAVAILABLE",
        "record.merge.property.hoodie.write.partial.update.unavailable.value": toast,
    }
    forge = debezium_forge(tmp_path, version, "Postgres", {"_event_lsn": pa.int64()}, **settings)
    base = [row(key, 0, "base", w="base", _event_lsn=5) for key in (1, 2)]
    first = Data([row(1, 0, toast, w="six", _event_lsn=6), row(2, 9, "late", w="late", _event_lsn=4)])
    table = history(forge, base, first, Data([row(1, 0, toast, w=None, _event_lsn=7)]))
    assert values(table.read_snapshot(), "id", "v", "w") == [(1, "base", None), (2, "base", "base")]


def test_a_key_that_a_base_file_holds_twice_is_updated_twice(tmp_path):
    table = history(Forge(tmp_path), [row(1, 1, "a"), row(1, 1, "b"), row(2, 1, "c")], Data([row(1, 2, "new")]))
    assert shown(table.read_snapshot()) == "c new new"
    assert changes(table.read_cdc(at(1.5)), "v") == [("u", "a", "new"), ("u", "b", "new")]


@pytest.mark.parametrize("mor", [False, True])
@pytest.mark.parametrize("ids", [[1], [3], [9]])
def test_a_write_over_a_key_that_is_stored_twice(tmp_path, mor, ids):
    forge = Forge(tmp_path, mor=mor)
    forge.commit(1, Base([row(1, 1, "a"), row(1, 1, "b"), row(3, 1, "c")]))
    table = forge.open()
    table.upsert(pa.Table.from_pylist([row(key, 2, "new") for key in ids]))
    assert shown(table.read_snapshot()) == {1: "c new new", 3: "a b new", 9: "a b c new"}[ids[0]]
    table.delete_keys([1])
    assert 1 not in values(table.read_snapshot(), "id")


@pytest.mark.parametrize("mor", [False, True])
def test_a_write_does_not_bring_flinks_retractions_back(tmp_path, mor):
    forge = Forge(tmp_path, mor=mor, schema=SCHEMA.insert(0, pa.field("_hoodie_operation", pa.string())))
    forge.commit(1, Base([row(1, 1, "kept", _hoodie_operation="I"), row(2, 1, "gone", _hoodie_operation="D")]))
    with pytest.raises(parka.UnsupportedError, match="_hoodie_operation"):
        forge.open().upsert(pa.Table.from_pylist([row(1, 2, "new"), row(3, 1, "added")]))
    assert shown(forge.open().read_snapshot()) == "kept"
