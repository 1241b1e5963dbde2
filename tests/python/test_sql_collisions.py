"""A MERGE's INSERT never replaces a stored row, and an UPDATE never turns two rows into one."""

import random

import pyarrow as pa
import pytest

import parka
from parka._sql import commits
from support import soak_count

GLOBAL, LOCAL = "'hoodie.index.type' = 'GLOBAL_SIMPLE'", "'hoodie.index.type' = 'SIMPLE'"
INDEXED, ORDERED = "'hoodie.index.type' = 'RECORD_INDEX'", "orderingFields = 'ts'"
INSERT = "WHEN NOT MATCHED THEN INSERT *"


def contents(table):
    return sorted((tuple(row.values()) for row in table.read_snapshot().to_arrow().to_pylist()), key=repr)


def make(path, *properties, values="(1, 5, 'a', 'x'), (2, 5, 'b', 'y')", key="id"):
    listed = ", ".join([*properties, *[f"primaryKey = '{key}'"] * bool(key)])
    create = (
        f"CREATE TABLE t (id INT, ts INT, email STRING, part STRING) TBLPROPERTIES ({listed}) PARTITIONED BY (part)"
    )
    parka.sql(f"{create}; INSERT INTO t VALUES {values}", t=path)
    return parka.HudiTable(path)


def merge(table, values, on, clauses=INSERT):
    return parka.sql(f"MERGE INTO t USING VALUES {values} s(id, ts, email, part) ON {on} {clauses}", t=table).commit


def refused(table, message, action):
    before = table.timeline(), contents(table)
    with pytest.raises(parka.BadInputError, match=message):
        action()
    assert (table.timeline(), contents(table)) == before


@pytest.mark.parametrize("index", [GLOBAL, LOCAL, INDEXED])
@pytest.mark.parametrize(
    "on", ["t.email = s.email", "t.id = s.id AND t.email = s.email", "t.id = s.id AND s.ts < 0", "t.id = s.ts", "false"]
)
def test_an_insert_does_not_replace_a_row_that_on_missed(tmp_path, index, on):
    table = make(tmp_path, index)
    refused(
        table, "already has a row with the key id = 1", lambda: merge(table, "(3, 6, 'c', 'x'), (1, 6, 'd', 'x')", on)
    )
    assert merge(table, "(3, 6, 'c', 'x')", on).num_inserts == 1


def test_an_insert_of_another_key_than_on_compared_is_checked(tmp_path):
    table = make(tmp_path)
    for value in ("s.id - 2", "s.ts", "1"):
        clause = f"WHEN NOT MATCHED THEN INSERT (id, part) VALUES ({value}, 'x')"
        refused(table, "key id = 1", lambda clause=clause: merge(table, "(3, 1, 'c', 'x')", "t.id = s.id", clause))


def test_a_key_in_another_partition_is_taken_only_if_keys_are_global(tmp_path):
    whole, local = make(tmp_path / "whole", GLOBAL), make(tmp_path / "local", LOCAL)
    on = "t.id = s.id AND t.part = s.part"
    refused(whole, "key id = 1, which MERGE's INSERT", lambda: merge(whole, "(1, 6, 'c', 'z')", on))
    assert merge(local, "(1, 6, 'c', 'z')", on).num_inserts == 1
    assert merge(local, "(1, 6, 'd', 'w')", "t.email = s.email").num_inserts == 1


@pytest.mark.parametrize(("stored", "given"), [("NULL", "CAST(NULL AS STRING)"), ("NULL", "''"), ("''", "NULL")])
def test_null_and_empty_partitions_are_one_place(tmp_path, stored, given):
    table = make(tmp_path, LOCAL, values=f"(1, 5, 'a', {stored})")
    refused(table, "key (id = )?1", lambda: merge(table, f"(1, 6, 'c', {given})", "t.id = s.id AND t.part = s.part"))


def test_a_null_in_a_composite_key_matches_nothing_but_takes_its_place(tmp_path):
    table = make(tmp_path, key="id,email", values="(1, 5, NULL, 'x')")
    row, on = "(1, 6, CAST(NULL AS STRING), 'x')", "t.id = s.id AND t.email = s.email"
    refused(table, "key id = 1, email = None", lambda: merge(table, row, on))


def test_two_inserts_of_one_key_need_an_ordering_field_and_on_by_key(tmp_path):
    plain, ordered = make(tmp_path / "plain"), make(tmp_path / "ordered", ORDERED)
    twins = "(3, 9, 'c', 'x'), (3, 7, 'd', 'y')"
    refused(plain, "several rows the key id = 3", lambda: merge(plain, twins, "t.id = s.id"))
    refused(ordered, "several rows the key id = 3", lambda: merge(ordered, twins, "t.email = s.email"))
    merge(ordered, twins, "t.id = s.id")
    assert contents(ordered)[2:] == [(3, 9, "c", "x")]


def test_a_table_without_a_key_takes_every_insert(tmp_path):
    table = make(tmp_path, "type = 'mor'", key="")
    merge(table, "(1, 6, 'c', 'x'), (1, 6, 'c', 'x')", "t.email = s.email")
    parka.sql("UPDATE t SET part = 'x', id = 1", t=table)
    assert len(contents(table)) == 4


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_a_row_that_the_statement_deletes_frees_its_key_unless_the_delete_is_late(tmp_path, table_type):
    table = make(tmp_path, ORDERED, f"type = '{table_type}'")
    on, clauses = "t.email = s.email", f"WHEN MATCHED THEN DELETE {INSERT}"
    refused(table, "key id = 1", lambda: merge(table, "(0, 4, 'a', 'x'), (1, 7, 'new', 'x')", on, clauses))
    merge(table, "(0, 6, 'a', 'x'), (1, 7, 'new', 'x')", on, clauses)
    assert contents(table) == [(1, 7, "new", "x"), (2, 5, "b", "y")]


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_rows_move_only_to_places_that_are_or_become_free(tmp_path, table_type):
    table = make(tmp_path, LOCAL, ORDERED, f"type = '{table_type}'", values="(1, 5, 'a', 'x'), (1, 5, 'b', 'y')")
    refused(table, "key id = 1, part = y, which a row that moves", lambda: table.update({"part": "'y'"}))
    refused(table, "several rows the key id = 1, part = z", lambda: table.update({"part": "'z'"}))
    swap = "CASE part WHEN 'x' THEN 'y' ELSE 'x' END"
    one_is_late = {"part": swap, "ts": "CASE part WHEN 'x' THEN 4 ELSE 6 END"}
    refused(table, "key id = 1, part = x", lambda: table.update(one_is_late))
    table.update({"part": swap})
    assert contents(table) == [(1, 5, "a", "y"), (1, 5, "b", "x")]


def test_an_update_does_not_fold_a_key_that_is_stored_twice(tmp_path):
    make(tmp_path, LOCAL, values="(1, 5, 'a', 'x'), (1, 5, 'b', 'y')")
    table = parka.HudiTable(tmp_path, {"hoodie.index.type": "GLOBAL_SIMPLE"})
    refused(table, "several rows with id = 1", lambda: table.update({"ts": "ts + 1"}))


def test_times_that_share_a_folder_are_one_place(tmp_path):
    schema = pa.schema({"id": pa.int64(), "seconds": pa.int64()})
    parka.HudiTable.create(tmp_path, schema, "id", partition_by="seconds", options={"hoodie.index.type": "SIMPLE"})
    file = tmp_path / ".hoodie/hoodie.properties"
    _checksum, _, properties = (
        file.read_text().replace("generator.type=SIMPLE", "generator.type=TIMESTAMP").partition("\n")
    )
    formatting = ["timestamp.type=UNIX_TIMESTAMP", "output.dateformat=yyyyMMdd", "timezone=UTC"]
    file.write_text(properties + "".join(f"hoodie.keygen.timebased.{line}\n" for line in formatting))
    table = parka.HudiTable(tmp_path)

    def insert(row):
        on = "t.id = s.id AND t.seconds = s.seconds"
        parka.sql(f"MERGE INTO t USING VALUES {row} s(id, seconds) ON {on} {INSERT}", t=table)

    insert("(1, 10)")
    assert [each.partition for each in table.file_slices()] == ["19700101"]
    refused(table, "key id = 1, seconds = 20.*formatted times", lambda: insert("(1, 20)"))
    table.update({"seconds": "30"})
    assert contents(table) == [(1, 30)]


def test_the_usual_merge_looks_up_no_key(tmp_path, monkeypatch):
    table = make(tmp_path, LOCAL)
    monkeypatch.delattr(parka.HudiTable, "lookup")
    for on in ("t.id = s.id", "s.id = t.id AND t.part = s.part"):
        merge(table, f"(1, 6, 'c', 'x'), ({len(on)}, 6, 'd', 'x')", on, f"WHEN MATCHED THEN UPDATE SET * {INSERT}")
    assert len(contents(table)) == 4


@pytest.mark.parametrize(("index", "partition"), [(GLOBAL, "z"), (LOCAL, "x")])
def test_a_key_that_another_writer_stores_meanwhile_is_not_replaced(tmp_path, monkeypatch, index, partition):
    table, write = make(tmp_path, index), commits.write

    def write_second(*arguments):
        monkeypatch.undo()
        parka.sql(f"INSERT INTO t VALUES (3, 1, 'theirs', '{partition}')", t=tmp_path)
        return write(*arguments)

    monkeypatch.setattr(commits, "write", write_second)
    with pytest.raises(parka.BadInputError, match="key id = 3"):
        merge(table, "(3, 6, 'ours', 'x')", "t.email = s.email AND t.part = 'y'")
    assert contents(table)[2] == (3, 1, "theirs", partition)


def test_a_row_stored_just_before_the_lookup_is_matched_on_the_next_attempt(tmp_path, monkeypatch):
    table, lookup = make(tmp_path), parka.HudiTable.lookup

    def look_second(*arguments, **options):
        monkeypatch.undo()
        parka.sql("INSERT INTO t VALUES (3, 1, 'c', 'x')", t=tmp_path)
        return lookup(*arguments, **options)

    monkeypatch.setattr(parka.HudiTable, "lookup", look_second)
    merge(table, "(3, 6, 'c', 'x')", "t.email = s.email", f"WHEN MATCHED THEN UPDATE SET * {INSERT}")
    assert contents(table)[2] == (3, 6, "c", "x")


def merged_by_a_model(stored, source):
    """Matches by email. A source row with no `ts` deletes its match, and any other moves it or is inserted."""
    offered, emails = {row[2]: row for row in source}, {row[2] for row in stored}
    rows = [row for row in stored if row[2] not in offered]
    changed = [(row, offered[row[2]]) for row in stored if row[2] in offered]
    rows += [(*row[:3], match[3]) for row, match in changed if match[1] is not None]
    return sorted(rows + [row for row in source if row[2] not in emails], key=repr)


@pytest.mark.parametrize("index", [GLOBAL, LOCAL])
@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_a_random_merge_is_refused_just_if_it_would_repeat_a_key(tmp_path, index, table_type):
    table, rng, outcomes = make(tmp_path, index, f"type = '{table_type}'"), random.Random(index + table_type), set()
    statement = f"""MERGE INTO t USING s ON t.email = s.email WHEN MATCHED AND s.ts IS NULL THEN DELETE
                    WHEN MATCHED THEN UPDATE SET part = s.part {INSERT}"""
    for _ in range(soak_count(20, 400)):
        source = [
            (rng.randrange(4), rng.choice([None, 1]), email, rng.choice("xy")) for email in rng.sample("abcde", 3)
        ]
        frame = pa.table(list(zip(*source, strict=True)), schema=table.schema)
        wanted = merged_by_a_model(contents(table), source)
        repeats = len({(row[0], index == LOCAL and row[3]) for row in wanted}) < len(wanted)
        outcomes.add(repeats)
        if repeats:
            refused(table, "the key id = ", lambda frame=frame: parka.sql(statement, t=table, s=frame))
        else:
            parka.sql(statement, t=table, s=frame)
            assert contents(table) == wanted
    assert outcomes == {True, False}
