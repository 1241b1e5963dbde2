"""Stored settings change in one step, from Python, SQL and the command, and bind the writers that come after."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parka
from support import edit_properties, stored_properties

CODEC = "hoodie.parquet.compression.codec"
CDC = "hoodie.table.cdc.enabled"
CDC_MODE = "hoodie.table.cdc.supplemental.logging.mode"
COMMITS = "hoodie.clean.commits.retained"


def rows(keys, ts):
    return pa.table({"id": list(keys), "ts": [ts] * len(keys)})


def create(path, options=None, **layout):
    table = parka.HudiTable.create(path, rows([0], 0).schema, "id", "ts", options=options, **layout)
    table.upsert(rows(range(4), 1))
    return table


def last_codec(table, path):
    (file,) = path.glob(f"*_{table.latest_commit().requested_time}.parquet")
    return pq.read_metadata(file).row_group(0).column(0).compression


def cleaning(path):
    return {key: value for key, value in stored_properties(path).items() if key.startswith("hoodie.clean")} | {
        "hoodie.clean.failed.writes.policy": None
    }


def policy(name, **amounts):
    shared = {f"hoodie.clean.{unit}.retained": str(amount) for unit, amount in amounts.items()}
    return {"hoodie.clean.policy": name, "hoodie.clean.failed.writes.policy": None} | shared


def test_every_handle_follows_a_change_unless_it_was_opened_with_its_own_value(tmp_path):
    creator = create(tmp_path, {CODEC: "snappy"})
    opened, own = parka.HudiTable(tmp_path), parka.HudiTable(tmp_path, {CODEC: "snappy"})
    parka.HudiTable(tmp_path).set_properties({CODEC: "gzip"})
    for table, codec in (creator, "GZIP"), (opened, "GZIP"), (own, "SNAPPY"):
        table.overwrite(rows([1], 2))
        files = [pq.read_metadata(file) for file in tmp_path.glob(f"*_{table.latest_commit().requested_time}.parquet")]
        assert [file.row_group(0).column(0).compression for file in files if file.num_rows] == [codec]

    own.set_properties({CODEC: "zstd"})
    own.upsert(rows([1], 3))
    assert last_codec(own, tmp_path) == "ZSTD"
    own.unset_properties(CODEC)
    assert "parka.option." + CODEC not in stored_properties(tmp_path)


def test_a_file_size_binds_the_next_write(tmp_path):
    table = create(tmp_path)
    table.set_properties({"hoodie.parquet.small.file.limit": 0})
    table.upsert(rows([10], 1))
    assert len(table.file_slices()) == 2


def test_retention_changes_for_parka_and_for_spark(tmp_path):
    table = create(tmp_path)
    first = table.latest_commit()
    table.set_properties({COMMITS: 2})
    assert cleaning(tmp_path) == policy("KEEP_LATEST_COMMITS", commits=2)
    for ts in range(2, 6):
        table.upsert(rows([0], ts))
    with pytest.raises(parka.HistoryCleanedError):
        table.read_snapshot(first).to_arrow()

    table.unset_properties("hoodie.cleaner.commits.retained")
    assert cleaning(tmp_path) == policy("KEEP_LATEST_BY_HOURS", hours=168)
    kept = table.latest_commit()
    for ts in range(6, 20):
        table.upsert(rows([0], ts))
    assert table.read_snapshot(kept, filter="id = 0").to_arrow()["ts"].to_pylist() == [5]


def test_an_edit_under_hudi_s_name_survives_a_change_of_policy(tmp_path):
    table = create(tmp_path, {COMMITS: 5})
    edit_properties(tmp_path, lambda text: text.replace(f"\n{COMMITS}=5", f"\n{COMMITS}=50"))
    table.set_properties({"hoodie.clean.hours.retained": 1})
    table.set_properties({"hoodie.clean.policy": "KEEP_LATEST_COMMITS"})
    assert cleaning(tmp_path) == policy("KEEP_LATEST_COMMITS", commits=50)


def test_a_hold_keeps_spark_s_cleaner_off_through_a_change(tmp_path):
    table = create(tmp_path, {"hoodie.clean.automatic": False})
    table.hold("reader", table.latest_commit())
    table.set_properties({"hoodie.clean.automatic": True})
    assert stored_properties(tmp_path)["hoodie.clean.automatic"] == "false"
    table.hold("reader", None)
    assert "hoodie.clean.automatic" not in stored_properties(tmp_path)


def test_spark_s_cleaner_is_off_while_a_new_policy_keeps_archived_commits_unless_it_is_set_on(tmp_path):
    table = create(tmp_path, {COMMITS: 9, "hoodie.keep.min.commits": 1, "hoodie.keep.max.commits": 1})
    table.upsert(rows([0], 2))
    for change, automatic in [
        ({"hoodie.clean.hours.retained": 5}, "false"),
        ({COMMITS: 3}, None),
        ({"hoodie.clean.hours.retained": 5, "hoodie.clean.automatic": True}, "true"),
    ]:
        table.set_properties(change)
        assert stored_properties(tmp_path).get("hoodie.clean.automatic") == automatic


def test_another_engine_s_table_gets_a_policy_and_stays_that_engine_s(tmp_path):
    create(tmp_path)
    foreign = ("parka.", "hoodie.clean.", "hoodie.write.")
    edit_properties(tmp_path, lambda text: "".join(x for x in text.splitlines(True) if not x.startswith(foreign)))
    table = parka.HudiTable(tmp_path)
    table.set_properties({COMMITS: 1})
    assert cleaning(tmp_path) == policy("KEEP_LATEST_COMMITS", commits=1)
    for ts in range(2, 5):
        table.upsert(rows([0], ts))
    assert "clean" in [instant.action for instant in table.timeline()]
    assert "hoodie.write.lock.provider" not in stored_properties(tmp_path)

    table.unset_properties("hoodie.clean.policy")
    assert not {"hoodie.clean.policy", COMMITS, "parka.adopted"} & stored_properties(tmp_path).keys()


def changes(table, start):
    found = table.read_cdc(start).to_arrow().to_pylist()
    return sorted((row["op"], (row["before"] or {}).get("ts", 0), (row["after"] or {}).get("ts", 0)) for row in found)


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_a_cdc_query_is_right_across_every_switch(tmp_path, table_type):
    table = create(tmp_path, table_type=table_type, options={"hoodie.keep.min.commits": 1})
    start, wanted = table.latest_commit(), []
    switches = [{CDC: True, CDC_MODE: "OP_KEY_ONLY"}, {CDC: False}, {CDC: True}, {CDC: False}]
    for ts, switch in enumerate(switches, 2):
        table.set_properties(switch)
        table.upsert(rows([0, 10 + ts], ts))
        table.delete_keys([10 + ts])
        wanted += [("u", ts - 1, ts), ("i", 0, ts), ("d", ts, 0)]
        assert changes(table, start) == sorted(wanted)

    table.upsert(rows([], 0).cast(table.schema))
    table.archive()
    table.set_properties({CDC: True, CDC_MODE: "DATA_BEFORE_AFTER"})
    assert changes(table, start) == sorted(wanted)


def test_change_files_start_and_end_with_the_setting(tmp_path):
    table = create(tmp_path)
    for ts, (on, files) in enumerate([(True, 1), (False, 1), (True, 2)], 2):
        table.set_properties({CDC: on})
        table.upsert(rows([0], ts))
        assert len(list(tmp_path.glob(".*.cdc"))) == files
    with pytest.raises(parka.BadInputError, match="has change files, which Spark would misread"):
        table.set_properties({CDC_MODE: "OP_KEY_ONLY"})


def test_a_savepoint_that_keeps_misleading_commits_active_is_named(tmp_path):
    table = create(tmp_path, table_type="mor")
    table.savepoint()
    table.upsert(rows([0], 2))
    before = table.timeline()
    with pytest.raises(parka.BadInputError, match=r"the savepoint \d+ is in the way; drop it first"):
        table.set_properties({CDC: True})
    assert table.timeline() == before


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        ({"hoodie.parquet.compresion.codec": "zstd"}, parka.BadInputError, f"the nearest is '{CODEC}'"),
        ({CODEC: "zstd", COMMITS: 0}, parka.BadInputError, "not a whole number above 0"),
        ({CODEC: ""}, parka.BadInputError, "unset it"),
        ({"hoodie.keep.min.commits": 9, "hoodie.keep.max.commits": 8}, parka.BadInputError, "is greater than"),
        ({"hoodie.table.recordkey.fields": "ts"}, parka.BadInputError, "fixed when a table is created"),
        ({"hoodie.index.type": "BUCKET"}, parka.BadInputError, "an option of a write"),
        ({"parka.publish": "delta"}, parka.BadInputError, "parka publish"),
        ({COMMITS: 1, "hoodie.cleaner.commits.retained": 2}, parka.BadInputError, "given twice"),
        ({"hoodie.table.version": 7}, parka.BadInputError, "6 8 9"),
        ({"hoodie.table.version": 10}, parka.UnsupportedError, "hoodie.write.table.version=9"),
        ({}, parka.BadInputError, "no property"),
    ],
)
def test_a_refused_change_changes_nothing(tmp_path, given, error, words):
    table = create(tmp_path)
    before = stored_properties(tmp_path)
    with pytest.raises(error, match=words):
        table.set_properties(given)
    assert stored_properties(tmp_path) == before


def test_version_10_is_refused_with_the_way_to_stay_at_9(tmp_path):
    create(tmp_path)
    edit_properties(tmp_path, lambda text: text.replace("hoodie.table.version=9", "hoodie.table.version=10"))
    advice = r"version 10 is not supported.*hoodie.write.table.version=9 and hoodie.write.auto.upgrade=false.*'NINE'"
    with pytest.raises(parka.UnsupportedError, match=advice):
        parka.HudiTable(tmp_path)


def test_sql(tmp_path):
    table = create(tmp_path)
    parka.sql(
        f"ALTER TABLE t SET TBLPROPERTIES ('{CODEC}' = 'gzip', {COMMITS} = ?, `{CDC}` true, type = mor)", [7], t=table
    )
    stored = stored_properties(tmp_path)
    assert (stored["parka.option." + CODEC], stored[COMMITS], stored[CDC]) == ("gzip", "7", "true")
    assert table.describe()["table_type"] == "mor"

    parka.sql(
        f"ALTER TABLE IDENTIFIER(:name) UNSET TBLPROPERTIES IF EXISTS (:key, '{CDC}')",
        {"name": "t", "key": CODEC},
        t=table,
    )
    assert "parka.option." + CODEC not in stored_properties(tmp_path)
    assert not table.describe()["cdc"]

    parka.sql("CALL downgrade_table(table => 't', to_version => 'SIX')", t=table)
    assert table.describe()["table_version"] == 6
    parka.sql(f"ALTER TABLE '{tmp_path}' SET TBLPROPERTIES ('hoodie.table.version' = 8)")
    assert table.describe()["table_version"] == 8

    for rest, words in [
        ("SET TBLPROPERTIES ()", "expected a name"),
        ("SET TBLPROPERTIES (a = 1", "expected \\)"),
        ("SET TBLPROPERTIES (type = 'cow') now", "near 'now'"),
        ("SET TBLPROPERTIES (primaryKey = 'ts')", "fixed when a table is created"),
        ("UNSET TBLPROPERTIES ('type')", "cannot be unset"),
    ]:
        with pytest.raises(parka.BadInputError, match=words):
            parka.sql(f"ALTER TABLE t {rest}", t=table)


def test_unset_if_exists_passes_over_unknown_keys(tmp_path):
    table = create(tmp_path, {CODEC: "zstd"})
    before = stored_properties(tmp_path)
    parka.sql("ALTER TABLE t UNSET TBLPROPERTIES IF EXISTS ('owner', 'parka.option.colour')", t=table)
    for rest in ["('owner')", "IF EXISTS ('owner', 'type')", "IF EXISTS ('hoodie.table.checksum')"]:
        with pytest.raises(parka.BadInputError):
            parka.sql(f"ALTER TABLE t UNSET TBLPROPERTIES {rest}", t=table)
    assert stored_properties(tmp_path) == before

    parka.sql(f"ALTER TABLE t UNSET TBLPROPERTIES IF EXISTS ('owner', '{CODEC}')", t=table)
    assert before.keys() - stored_properties(tmp_path).keys() == {"parka.option." + CODEC}


def test_the_command(tmp_path, cli):
    table = create(tmp_path)
    assert cli("alter", tmp_path, "set", f"{CODEC}=zstd", f"{COMMITS}=3").stderr.startswith(f"Set {CODEC} to zstd\n")
    cli("alter", tmp_path, "unset", f"parka.option.{CODEC}")
    cli("alter", tmp_path, "set-type", "mor")
    cli("alter", tmp_path, "set-version", "8")
    described = table.describe()
    assert (described["table_type"], described["table_version"]) == ("mor", 8)
    assert (described["properties"][COMMITS], described["properties"].get("parka.option." + CODEC)) == ("3", None)

    for words, advice in [
        ([tmp_path], "and then an action"),
        ([tmp_path, "set"], "set takes KEY=VALUE..."),
        ([tmp_path, "set", CODEC], "set takes KEY=VALUE"),
        ([tmp_path, "set-typ", "mor"], "did you mean 'set-type'?"),
        (["set-type", tmp_path, "mor"], "the table comes first"),
    ]:
        assert advice in cli("alter", *words, status=2).stderr
