"""Erasure, judged by searching every decompressed file."""

import json
import random
import shutil
import threading

import pyarrow as pa
import pytest
from rowsets import FLAG, assert_same_rows, rows_of, values
from upkeep import BY_HAND, NO_PACKING, PER_PARTITION, SHORT_TIMELINE, leave_unfinished

import parka
from stored_bytes import files_holding
from support import ROOT, add_properties, files_under, soak_count

# Each is the least or the greatest of its column, so statistics hold it too.
KEY, EMAIL, OLD_EMAIL = "zz-ada-7f3c", "zz.ada@example.org", "aa.lovelace@example.org"
SECRETS = KEY, EMAIL, OLD_EMAIL
EVERY_INDEX = {"hoodie.index.type": "RECORD_INDEX", "hoodie.metadata.index.column.stats.enable": True}

both_types = pytest.mark.parametrize("table_type", ["cow", "mor"])


def person(key, ts=1, email=None, city="oslo"):
    return pa.table({"id": [key], "ts": [ts], "email": [email or f"{key}.{ts}@example.net"], "city": [city]})


def deleted(rows):
    return rows.append_column(FLAG, pa.array([True] * len(rows)))


def people(folder, table_type="cow", options=None, cdc=False):
    schema, options = person("b").schema, BY_HAND | (options or {})
    table = parka.HudiTable.create(folder, schema, "id", "ts", "city", table_type, cdc, options)
    table.upsert(pa.concat_tables([person("bob"), person("cy"), person("di", city="lima"), person("ed", city="rome")]))
    return table


def with_ada(folder, *arguments, **options):
    """Ada comes second, changes her address, and moves."""
    table = people(folder, *arguments, **options)
    table.upsert(person(KEY, 1, OLD_EMAIL))
    table.upsert(person("bob", 2))
    parka.sql("UPDATE t SET ts = 2, email = ?, city = 'lima' WHERE id = ?", [EMAIL, KEY], t=table)
    table.upsert(person("di", 2, city="lima"))
    return table


def snapshots(table):
    commits = [instant for instant in table.timeline(archived=True) if instant.action.endswith("commit")]
    return {commit.requested_time: rows_of(table.read_snapshot(commit)) for commit in commits}


def assert_history(table, before, erasure):
    """Just the snapshots that the erasure names have ended."""
    for time, rows in before.items():
        if time in erasure.ended_commits:
            with pytest.raises(parka.HistoryCleanedError):
                table.read_snapshot(time).to_arrow()
        else:
            assert_same_rows(table.read_snapshot(time), rows, time)


@both_types
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"hoodie.write.table.version": 6},
        {"hoodie.write.table.version": 8, "hoodie.logfile.data.block.format": "avro"},
        {"hoodie.table.cdc.supplemental.logging.mode": "DATA_BEFORE_AFTER"},
        {"hoodie.table.cdc.supplemental.logging.mode": "OP_KEY_ONLY"},
        PER_PARTITION,
        PER_PARTITION | {"hoodie.write.table.version": 6},
        {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": 1},
        EVERY_INDEX,
        EVERY_INDEX | {"hoodie.write.table.version": 6},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_nothing_of_a_row_is_left(tmp_path, table_type, options):
    table = with_ada(tmp_path, table_type, options, cdc=any("cdc" in name for name in options))
    before, files = snapshots(table), files_under(tmp_path)
    wanted = [row for row in rows_of(table.read_snapshot()) if row["id"] != KEY]
    assert all(files_holding(tmp_path, secret) for secret in SECRETS)

    foreseen = table.erase(f"email = '{EMAIL}'", dry_run=True)
    assert files_under(tmp_path) == files
    erasure = table.erase(f"email = '{EMAIL}'")
    assert files_holding(tmp_path, *SECRETS) == []
    assert (erasure.rows, erasure.kept_rows, erasure.obstacles, erasure.remains) == (1, 0, [], [])
    assert (foreseen.rows, foreseen.ended_commits, foreseen.instant) == (1, erasure.ended_commits, None)
    assert erasure.ended_commits == list(before)[1:]

    assert_history(table, before, erasure)
    assert_same_rows(parka.HudiTable(tmp_path).read_snapshot(), wanted)
    assert table.upsert(person("di", 3, city="lima")).num_updates == 1
    assert table.verify() == []
    again = table.erase(f"email = '{EMAIL}'")
    assert (again.instant, again.files, again.ended_commits) == (None, 0, [])


@both_types
@pytest.mark.parametrize(
    "lose_her",
    [
        lambda table: table.delete(f"id = '{KEY}'"),
        lambda table: table.upsert(deleted(person(KEY, 3, EMAIL))),
        lambda table: table.drop_partitions("lima"),
        lambda table: table.overwrite(person("bob", 5)),
        lambda table: (table.delete(f"id = '{KEY}'"), table.compact(logs=True), table.cluster("ts")),
    ],
)
def test_a_row_that_survives_only_in_history(tmp_path, table_type, lose_her):
    table = with_ada(tmp_path, table_type, cdc=True)
    lose_her(table)
    before, wanted = snapshots(table), rows_of(table.read_snapshot())
    erasure = table.erase(f"email = '{OLD_EMAIL}'")
    assert (erasure.rows, files_holding(tmp_path, *SECRETS)) == (0, [])
    assert_history(table, before, erasure)
    assert_same_rows(table.read_snapshot(), wanted)


@both_types
def test_a_row_that_no_longer_matches_stays(tmp_path, table_type):
    table = people(tmp_path, table_type)
    table.upsert(person(KEY, 1, OLD_EMAIL))
    table.upsert(person(KEY, 2, EMAIL))
    erasure = table.erase(f"email = '{OLD_EMAIL}'")
    assert (erasure.rows, erasure.kept_rows, files_holding(tmp_path, OLD_EMAIL)) == (0, 1, [])
    assert values(table.read_snapshot(filter=f"id = '{KEY}'"), "email") == [EMAIL]


def test_the_same_key_in_another_partition_is_another_row(tmp_path):
    table = people(tmp_path, options=PER_PARTITION)
    other = table.upsert(person(KEY, city="rome"))
    table.upsert(person(KEY, 1, EMAIL))
    assert table.erase(f"email = '{EMAIL}'").rows == 1
    for time in (other, None):
        assert values(table.read_snapshot(time, filter=f"id = '{KEY}'"), "city") == ["rome"]


@both_types
@pytest.mark.parametrize("together", [False, True])
def test_a_deleted_row_of_the_same_key_keeps_its_history_and_tombstone(tmp_path, table_type, together):
    table = people(tmp_path, table_type, PER_PARTITION)
    other = table.upsert(person(KEY, city="rome"))
    table.upsert(person(KEY, 1, EMAIL))
    beside = [person(KEY, 2, EMAIL).append_column(FLAG, [[False]])] * together
    table.upsert(pa.concat_tables([deleted(person(KEY, 9, city="rome")), *beside]))
    table.upsert(deleted(person(KEY, 9)))

    assert table.erase(f"email = '{EMAIL}'").tombstones == 1
    assert files_holding(tmp_path, EMAIL) == []
    assert values(table.read_snapshot(other, filter=f"id = '{KEY}'"), "city") == ["rome"]
    assert [table.upsert(person(KEY, 5, city=city)).num_late for city in ("rome", "oslo")] == [1, 0]

    table.erase(f"id = '{KEY}'")
    assert files_holding(tmp_path, KEY) == []
    assert table.upsert(person(KEY, 5, city="rome")).num_late == 0


def test_a_tombstone_that_had_ended_in_another_partition_does_not_return(tmp_path):
    table = people(tmp_path, options=PER_PARTITION)
    table.upsert(pa.concat_tables(deleted(person(key, 9, city="rome")) for key in [KEY, *"abcdefgh"]))
    table.delete_keys([KEY])
    table.upsert(person(KEY, 1, EMAIL))
    table.erase(f"email = '{EMAIL}'")
    assert table.upsert(person(KEY, 5, city="rome")).num_late == 0


@both_types
@pytest.mark.parametrize("email", [OLD_EMAIL, EMAIL, "third@example.org"])
def test_a_row_is_followed_through_its_moves(tmp_path, table_type, email):
    table = with_ada(tmp_path, table_type, PER_PARTITION)
    parka.sql("UPDATE t SET email = 'third@example.org', city = 'rome' WHERE id = ?", [KEY], t=table)
    table.delete(f"id = '{KEY}'")
    table.erase(f"email = '{email}'")
    assert files_holding(tmp_path, *SECRETS) == []


def test_a_renamed_copy_is_named_and_stays(tmp_path):
    table = people(tmp_path)
    table.upsert(person(KEY, 1, EMAIL))
    base = max(tmp_path.glob("oslo/*.parquet"), key=lambda file: file.name.split("_")[-1])
    copy = shutil.copy(base, base.with_name(f"old-{base.name}"))
    (remains,) = table.erase(f"email = '{EMAIL}'").remains
    assert copy.name in remains
    copy.unlink()
    assert files_holding(tmp_path, *SECRETS) == []


def test_the_values_of_a_dropped_column_are_erased_by_key(tmp_path):
    table = people(tmp_path)
    last = table.upsert(person(KEY, 1, EMAIL))
    table.overwrite(person("bob").drop_columns("email"), replace_schema=True)
    with pytest.raises(parka.BadInputError, match=f"as of the commit {last.requested_time}.*erase by key"):
        table.erase(f"email = '{EMAIL}'")
    (key,) = values(table.read_snapshot(last, filter=f"email = '{EMAIL}'"), "id")
    table.erase(f"id = '{key}'")
    assert files_holding(tmp_path, *SECRETS) == []


@pytest.mark.parametrize(("table_type", "cdc"), [("mor", False), ("cow", True)])
@pytest.mark.parametrize(
    ("column", "wrap"), [("born", str), ("born.on", lambda text: {"on": text, "days": [text]})], ids=["plain", "nested"]
)
def test_history_with_values_that_do_not_fit_a_new_type(tmp_path, table_type, cdc, column, wrap):
    def rows(**born):
        return pa.table({"id": list(born), "born": [wrap(text) for text in born.values()], "n": [1] * len(born)})

    table = parka.HudiTable.create(tmp_path, rows(a="").schema, "id", table_type=table_type, cdc=cdc, options=BY_HAND)
    first = table.upsert(rows(bob="unknown", **{KEY: "1815-12-10"}))
    table.delete_keys([KEY])
    table.upsert(rows(bob="1990-01-01").drop(["n"]), partial=True)
    table.compact()
    table.set_column_type(column, pa.date32())
    if column != "born":
        table.set_column_type("born.days.element", pa.date32())
    with pytest.raises(parka.UnsupportedError, match="ends before that change.*'unknown'"):
        table.read_cdc().to_arrow()

    assert table.erase(f"{column} = '2000-01-01'").files == 0
    assert table.read_snapshot(first).to_arrow().num_rows == 2
    table.erase(f"{column} = '1815-12-10'")
    assert (files_holding(tmp_path, KEY), values(table.read_snapshot(), "id")) == ([], ["bob"])


def test_partial_logs_from_before_a_column_was_replaced(tmp_path):
    table = people(tmp_path, "mor", PER_PARTITION)
    table.upsert(person(KEY, 1, OLD_EMAIL))
    table.upsert(person(KEY, 2, EMAIL).drop(["ts"]), partial=True)
    table.overwrite(person("bob").set_column(2, "email", [[5]]), replace_schema=True)
    table.erase("email = 7")
    assert (files_holding(tmp_path, *SECRETS), values(table.read_snapshot(), "id")) == ([], ["bob"])


def test_a_change_file_may_be_all_that_is_left(tmp_path):
    table = with_ada(tmp_path, cdc=True)
    table.delete(f"id = '{KEY}'")
    table.upsert(person("ed", 2, city="rome"))
    table.clean(retain_commits=1)
    assert [name.endswith(".cdc") for name in files_holding(tmp_path, EMAIL)] == [True]
    erasure = table.erase(f"email = '{EMAIL}'")
    assert (erasure.files, erasure.ended_commits, files_holding(tmp_path, *SECRETS)) == (2, [], [])


def test_the_metadata_table_may_be_all_that_is_left(tmp_path):
    table = with_ada(tmp_path, options=EVERY_INDEX)
    table.delete(f"id = '{KEY}'")
    table.upsert(person("ed", 2, city="rome"))
    table.clean(retain_commits=1)
    assert {name.split("/")[2] for name in files_holding(tmp_path, KEY)} >= {"record_index", "column_stats"}
    assert table.erase(f"id = '{KEY}'").metadata_table
    assert files_holding(tmp_path, *SECRETS) == []
    assert values(table.lookup(["bob"]), "ts") == [2]


def test_tombstones_go_and_the_others_stay(tmp_path):
    schema = pa.schema({"id": pa.int64(), "ts": pa.string()})
    table = parka.HudiTable.create(tmp_path, schema, "id", "ts")
    for key, order in [(1, "5-private"), (2, "5"), (3, "5")]:
        table.upsert(deleted(pa.table({"id": [key], "ts": [order]})))
    assert len(files_holding(tmp_path, "5-private")) == 3
    assert table.erase("id IN (1, 2) AND id <> 2").tombstones == 1
    assert files_holding(tmp_path, "5-private") == []
    assert table.upsert(pa.table({"id": [1, 2, 3], "ts": ["4"] * 3})).num_late == 2


@pytest.mark.parametrize("deleted_before", [False, True])
def test_a_row_that_matches_only_once_it_is_merged(tmp_path, deleted_before):
    rows = pa.table({"id": [KEY, "bob"], "email": [EMAIL, "b"], "phone": pa.array([None, None], pa.string())})
    options = {"hoodie.table.partial.update.mode": "IGNORE_DEFAULTS"}
    parka.write_hudi(tmp_path, rows, record_key="id", table_type="mor", options=options)
    table = parka.HudiTable(tmp_path)
    table.upsert(pa.table({"id": [KEY], "email": pa.array([None], pa.string()), "phone": ["555"]}))
    if deleted_before:
        table.delete_keys([KEY])
    assert table.erase(f"email = '{EMAIL}' AND phone = '555'").rows == (not deleted_before)
    assert files_holding(tmp_path, *SECRETS) == []


@both_types
@pytest.mark.parametrize("cdc", [False, True])
def test_a_table_without_a_key(tmp_path, table_type, cdc):
    table = parka.HudiTable.create(tmp_path, person("b").schema, table_type=table_type, cdc=cdc)
    table.append(pa.concat_tables([person("bob"), person(KEY, 1, EMAIL), person(KEY, 1, EMAIL)]))
    assert table.erase(f"id = '{KEY}'").rows == 2
    assert (values(table.read_snapshot(), "id"), files_holding(tmp_path, *SECRETS)) == (["bob"], [])


def test_files_that_no_commit_owns(tmp_path):
    table = people(tmp_path / "t")
    leave_unfinished(tmp_path / "t", table.upsert(person(KEY, 1, EMAIL)))
    (dead,) = files_holding(tmp_path / "t", EMAIL)
    whole = (tmp_path / "t" / dead).read_bytes()
    (tmp_path / "t/lima/stray-0_0-0-0_20990101000000000.parquet").write_bytes(whole)
    (tmp_path / "t/lima/torn-0_0-0-0_20990101000000000.parquet").write_bytes(whole[:-20])
    erasure = parka.HudiTable(tmp_path / "t").erase(f"email = '{EMAIL}'")
    assert (erasure.files, erasure.ended_commits, files_holding(tmp_path, *SECRETS)) == (2, [], [])


@both_types
def test_what_is_in_the_way_is_named_and_nothing_changes(tmp_path, table_type):
    table = with_ada(tmp_path, table_type)
    first, *_, last = table.timeline()
    table.savepoint(first)  # From before her time.
    table.savepoint(last)
    table.hold("audit", last)
    files = files_under(tmp_path)
    hold, savepoint = table.erase(f"id = '{KEY}'", dry_run=True).obstacles
    assert ("'audit'" in hold, last.requested_time in savepoint) == (True, True)
    with pytest.raises(parka.BadInputError, match=f"hold 'audit'.*savepoint of the commit {last.requested_time}"):
        table.erase(f"id = '{KEY}'")
    assert files_under(tmp_path) == files

    table.savepoint(last, drop=True)
    table.delete(f"id = '{KEY}'")
    table.compact()
    caught_up = table.upsert(person("ed", 2, city="rome"))
    table.hold("audit", caught_up)
    table.erase(f"id = '{KEY}'")
    assert files_holding(tmp_path, *SECRETS) == []
    table.read_snapshot(caught_up).to_arrow()
    table.restore(first)
    assert values(table.read_snapshot(), "ts") == [1] * 4


def test_a_pending_write_with_no_heartbeat_is_in_the_way(tmp_path):
    table = with_ada(tmp_path)
    pending = table.upsert(person("bob", 3))
    leave_unfinished(tmp_path, pending)
    shutil.rmtree(tmp_path / ".hoodie/.heartbeat")
    with pytest.raises(parka.BadInputError, match=f"{pending.requested_time} is pending with no heartbeat"):
        parka.HudiTable(tmp_path).erase(f"id = '{KEY}'")


@both_types
def test_its_commit_cannot_be_undone(tmp_path, table_type):
    table = with_ada(tmp_path, table_type)
    last, erasure = table.latest_commit(), table.erase(f"id = '{KEY}'")
    for undo in (lambda: table.rollback(erasure.instant), lambda: table.restore(last)):
        with pytest.raises(parka.HistoryCleanedError):
            undo()
    assert values(table.read_snapshot(), "id") == ["bob", "cy", "di", "ed"]


def test_a_later_clean_still_tells_spark_where_history_starts(tmp_path):
    table = with_ada(tmp_path)
    erasure = table.erase(f"id = '{KEY}'")
    later = table.upsert(person("ed", 2, city="rome"))
    (tmp_path / f"rome/stray-0_0-0-0_{later.requested_time}.parquet").write_text("")
    table.clean(orphans=True)
    records = sorted(tmp_path.glob(".hoodie/timeline/*.clean"))
    assert [erasure.instant.encode() in record.read_bytes() for record in records] == [True, True]


def test_a_table_without_meta_columns(tmp_path):
    parka.HudiTable.create(tmp_path, person("b").schema, "id", "ts", "city", "mor")
    add_properties(tmp_path, "hoodie.populate.meta.fields=false")
    table = parka.HudiTable(tmp_path)
    for row in (person("bob"), person(KEY, 1, OLD_EMAIL), person(KEY, 2, EMAIL, "lima")):
        table.upsert(row)
    assert table.erase(f"email = '{EMAIL}'").rows == 1
    assert (values(table.read_snapshot(), "id"), files_holding(tmp_path, *SECRETS)) == (["bob"], [])


@pytest.mark.parametrize("cleaned", [False, True])
def test_what_an_earlier_release_left_in_its_dictionaries(tmp_path, cleaned):
    """0.1.0 wrote this table, and deleted from it the row that had all the secrets."""
    shutil.unpack_archive(ROOT / "tests/data/residue_0.1.0.tar.gz", tmp_path, filter="data")
    table = parka.HudiTable(tmp_path)
    assert table.erase("label = 'another'").files == 0
    if cleaned:
        min(tmp_path.glob("*.parquet")).unlink()
    wanted = rows_of(table.read_snapshot())
    assert len(files_holding(tmp_path, "secret-label")) == 2 - cleaned

    assert (table.erase("label = 'secret-label'").rows, files_holding(tmp_path, "secret")) == (0, [])
    assert_same_rows(table.read_snapshot(), wanted)
    assert table.erase("label = 'secret-label'").files == 0


def test_a_planned_compaction_is_run_first(tmp_path):
    table = with_ada(tmp_path, "mor")
    table.compact(schedule_only=True)
    table.erase(f"id = '{KEY}'")
    assert (files_holding(tmp_path, *SECRETS), table.verify()) == ([], [])
    assert values(table.read_snapshot(), "id") == ["bob", "cy", "di", "ed"]


def test_it_says_what_it_cannot_remove(tmp_path):
    table = with_ada(tmp_path / "t")
    parka.write_hudi(tmp_path / "t_quarantine", pa.table({"record": ["a"]}), record_key="record")
    (tmp_path / "t/.hoodie/parka.ingest/orders").mkdir(parents=True)
    (tmp_path / "t/.hoodie/parka.ingest/orders/1.bad").write_text("a")
    partition, draft, quarantine = table.erase("city = 'rome'").remains
    assert ("'rome'" in partition, "orders" in draft, "t_quarantine" in quarantine) == (True, True, True)


def test_the_command(tmp_path, cli):
    with_ada(tmp_path / "t").hold("audit", "2020-01-01")
    where = "--where", f"id = '{KEY}'"
    assert "Would end the history of 4 commits" in (plan := cli("erase", tmp_path / "t", *where, "--dry-run").stdout)
    assert "In the way: the hold 'audit'" in plan
    cli("hold", tmp_path / "t", "audit", "--drop")
    assert json.loads(cli("erase", tmp_path / "t", *where, "--json").stdout)["rows"] == 1
    assert files_holding(tmp_path, *SECRETS) == []


@pytest.mark.parametrize("seed", range(soak_count(6, 100)))
@pytest.mark.parametrize("version", [6, 9])
def test_ended_history_gives_an_error_and_never_other_rows(tmp_path, version, seed):
    rng = random.Random(seed)
    options = SHORT_TIMELINE | (NO_PACKING if seed & 4 else {}) | {"hoodie.table.version": version}
    table = people(tmp_path, ("cow", "mor")[seed & 1], options, cdc=bool(seed & 2))
    for ts in range(2, 16):
        key = rng.choice(["bob", "cy", "di", KEY if 4 < ts < 12 else "fay"])
        row = person(key, ts, city=rng.choice(["oslo", "oslo", "lima"]))
        table.upsert(deleted(row) if rng.random() < 0.2 else row)
        rng.choice([table.compact, lambda: table.compact(logs=version > 6), table.archive, table.archive, list, list])()
    before = snapshots(table)
    queries = [
        lambda table, start: table.read_cdc(start, last),
        lambda table, start: table.read_incremental(start, last, deletes=True),
    ]
    last = table.latest_commit()
    answers = {(query, time): rows_of(query(table, time)) for query in queries for time in before}

    erasure = table.erase(f"id = '{KEY}'")
    assert files_holding(tmp_path, KEY) == []
    for _ in range(2):
        table = parka.HudiTable(tmp_path)
        assert_history(table, before, erasure)
        for (query, time), wanted in answers.items():
            try:
                assert_same_rows(query(table, time), wanted, time)
            except parka.HistoryCleanedError:
                # The changes of the commit that deleted the row hold it too, and a requested time starts before them.
                later = [each for each in before if each > erasure.ended_commits[-1]]
                assert not later or time <= min(later)
        table.archive()
        shutil.rmtree(tmp_path / ".hoodie/.aux", ignore_errors=True)


@both_types
def test_writers_go_on_beside_it(tmp_path, table_type):
    table = with_ada(tmp_path, table_type, EVERY_INDEX)
    written = []

    def write():
        other = parka.HudiTable(tmp_path)
        written.extend(other.upsert(person("di", ts, city="lima")) for ts in range(3, 13))

    writer = threading.Thread(target=write)
    writer.start()
    table.erase(f"id = '{KEY}'")
    writer.join()
    assert (len(written), files_holding(tmp_path, *SECRETS), table.verify()) == (10, [], [])
    assert values(table.read_snapshot(), "id", "ts") == [("bob", 2), ("cy", 1), ("di", 12), ("ed", 1)]
