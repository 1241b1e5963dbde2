"""INSERT, UPDATE, DELETE and MERGE: against DuckDB's own, and beside other writers."""

import random
import subprocess
import sys

import duckdb
import pyarrow as pa
import pytest

import parka
from parka._sql import commits
from support import soak_count

COLUMNS = "(id INT, n BIGINT, note STRING, part STRING)"


def tuples(rows):
    return sorted(zip(*(column.to_pylist() for column in rows.columns), strict=True), key=repr)


def contents(table):
    return tuples(table.read_snapshot().to_arrow())


def make(path, properties="primaryKey = 'id'", values="(1, 0, 'a', 'x'), (2, 0, 'b', 'y')"):
    create = f"CREATE TABLE t {COLUMNS} USING hudi TBLPROPERTIES ({properties}) PARTITIONED BY (part)"
    parka.sql(f"{create}; INSERT INTO t VALUES {values}", t=path)
    return parka.HudiTable(path)


def random_test(rng, sides):
    side = rng.choice(sides)
    return rng.choice(
        [
            f"{side}.n % 3 = {rng.randrange(3)}",
            f"{side}.id < {rng.randrange(30)}",
            f"{side}.note IS NULL",
            f"{side}.part = 'x'",
            f"{side}.note > 'c'",
        ]
    )


def random_assignments(rng, sides):
    values = {
        "n": f"{rng.choice(sides)}.n + {rng.randrange(5)}",
        "note": rng.choice(["NULL", "'e'", f"{rng.choice(sides)}.note"]),
        "part": rng.choice(["'x'", "'y'", f"{rng.choice(sides)}.part"]),
    }
    return ", ".join(f"{name} = {values[name]}" for name in rng.sample(list(values), rng.randint(1, 3)))


def random_merge(rng):
    kinds = {
        "MATCHED": (["t", "s"], ["DELETE", "UPDATE SET *", f"UPDATE SET {random_assignments(rng, ['t', 's'])}"]),
        "NOT MATCHED": (["s"], ["INSERT *", "INSERT *", "INSERT (part, id) VALUES ('z', id)"]),
        "NOT MATCHED BY SOURCE": (["t"], ["DELETE", f"UPDATE SET {random_assignments(rng, ['t'])}"]),
    }
    clauses = []
    for kind in rng.sample(list(kinds), rng.randint(1, 3)):
        sides, actions = kinds[kind]
        clauses += [
            f"WHEN {kind} AND {random_test(rng, sides)} THEN {rng.choice(actions)}" for _ in range(rng.randint(1, 2))
        ]
        clauses += [f"WHEN {kind} THEN {rng.choice(actions[1:])}"] * (rng.random() < 0.6)
    on = rng.choice(["t.id = s.id", "s.id = t.id", "t.id + 1 = s.id + 1"])
    return f"MERGE INTO t USING s ON {on} {' '.join(clauses)}"


def random_statement(rng):
    where = rng.choice([random_test(rng, ["t"]), "id IN (SELECT id FROM s)", "n >= (SELECT avg(n) FROM t)"])
    simple = [
        f"UPDATE t SET {random_assignments(rng, ['t'])} WHERE {where}",
        f"DELETE FROM t WHERE {where}",
        "INSERT INTO t SELECT * FROM s WHERE id NOT IN (SELECT id FROM t)",
    ]
    return random_merge(rng) if rng.random() < 0.55 else rng.choice(simple)


@pytest.mark.parametrize("properties", ["primaryKey = 'id'", "primaryKey = 'id', type = 'mor'", "type = 'mor'"])
def test_random_statements_do_what_duckdb_does_to_its_own_table(tmp_path, properties):
    table, judge = make(tmp_path, properties), duckdb.connect()
    judge.execute(f"CREATE TABLE t {COLUMNS}; INSERT INTO t VALUES (1, 0, 'a', 'x'), (2, 0, 'b', 'y')")
    sizes = set()
    for seed in range(soak_count(30, 400)):
        rng = random.Random(f"{properties} {seed}")
        low = rng.randrange(20)
        rows = [
            (key, rng.choice([None, *range(9)]), rng.choice([None, *"bcd"]), rng.choice("xyz"))
            for key in rng.sample(range(low, low + 12), rng.randrange(12))
        ]
        source = pa.Table.from_pylist([dict(zip(table.schema.names, row, strict=True)) for row in rows], table.schema)
        statement = random_statement(rng)
        judge.register("s", source)
        judge.execute(statement)
        commit = parka.sql(statement, t=table, s=source).commit
        assert contents(table) == tuples(judge.sql("FROM t").to_arrow_table()), statement
        assert commit.requested_time in (instant.requested_time for instant in table.timeline())
        sizes.add(len(contents(table)))
    assert len(sizes) > 5


def test_four_processes_lose_no_increment(tmp_path):
    table, rounds = make(tmp_path, "primaryKey = 'id', type = 'mor'"), soak_count(8, 50)
    statements = [
        "UPDATE t SET n = n + 1",
        "UPDATE t SET n = n + 1 WHERE part IN ('x', 'y')",
        "INSERT INTO t SELECT id, n + 1, note, part FROM t",
        "MERGE INTO t USING t s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = s.n + 1",
    ]
    program = """
import sys, parka
parka.sql("SELECT 1")
print(flush=True), sys.stdin.read()
for _ in range(int(sys.argv[3])):
    parka.sql(sys.argv[2], t=sys.argv[1])"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", program, tmp_path, each, str(rounds)], **pipes) for each in statements
    ]
    try:
        for writer in writers:
            writer.stdout.readline()
        for writer in writers:
            writer.stdin.close()
        assert [writer.wait(600) for writer in writers] == [0] * 4
    finally:
        for writer in writers:
            writer.kill()
            writer.stdout.close()
    assert contents(table) == [(1, 4 * rounds, "a", "x"), (2, 4 * rounds, "b", "y")]


def upsert_two(table):
    table.upsert(pa.table({"id": [2], "n": [50], "note": ["b"], "part": ["y"]}, table.schema))


@pytest.mark.parametrize("moment", ["before the write", "during the write"])
@pytest.mark.parametrize(
    ("statement", "rival", "attempts", "wanted"),
    [
        ("UPDATE t SET n = n + 1", upsert_two, 2, [1, 51]),
        ("UPDATE t SET n = n + 1 WHERE part = 'x'", upsert_two, 1, [1, 50]),
        ("UPDATE t SET n = (SELECT sum(n) FROM t) WHERE part = 'x'", upsert_two, 2, [50, 50]),
        ("DELETE FROM t WHERE n = 0", upsert_two, 2, [50]),
        ("INSERT INTO t VALUES (2, 7, 'b', 'y')", upsert_two, 1, [0, 7]),
        ("INSERT OVERWRITE t SELECT id, n + 1, note, part FROM t", upsert_two, 2, [1, 51]),
        ("UPDATE t SET n = n + 1", lambda table: table.drop_partitions("part=y"), 2, [1]),
        ("UPDATE t SET n = n + 1", lambda table: table.cluster("n"), 1, [1, 1]),
        ("UPDATE t SET n = n + 1", lambda table: table.rollback(table.latest_commit()), 2, []),
        (
            "UPDATE t SET n = 1",
            lambda table: parka.sql("ALTER TABLE t ADD COLUMNS (z INT)", t=table),
            2,
            [1, 1],
        ),
    ],
)
def test_a_statement_runs_again_only_if_what_it_read_changed(
    tmp_path, monkeypatch, moment, statement, rival, attempts, wanted
):
    table, calls, write = make(tmp_path), [], commits.write

    def interfere():
        if len(calls) == 1:
            rival(parka.HudiTable(tmp_path))

    def late_batches(rows):
        yield from rows
        interfere()

    def contested_write(handle, rows, *arguments):
        if "z" in rows.schema.names and "z" not in handle.schema.names:  # The rival's.
            return write(handle, rows, *arguments)
        calls.append(moment)
        if moment == "before the write":
            interfere()
            return write(handle, rows, *arguments)
        return write(handle, pa.RecordBatchReader.from_batches(rows.schema, late_batches(rows)), *arguments)

    monkeypatch.setattr(commits, "write", contested_write)
    parka.sql(statement, t=table)
    assert (len(calls), [row[1] for row in contents(table)]) == (attempts, wanted)


def test_retries_are_bounded(tmp_path, monkeypatch):
    table, calls, write = make(tmp_path), [], commits.write
    monkeypatch.setattr(commits, "write", lambda *arguments: (calls.append(upsert_two(table)), write(*arguments))[1])
    with pytest.raises(parka.CommitConflictError, match="after it was read"):
        parka.sql("UPDATE t SET n = n + 1", t=tmp_path, options={"hoodie.write.num.retries.on.conflict.failures": 2})
    assert (len(calls), [row[1] for row in contents(table)]) == (3, [0, 50])


def test_several_matches_need_an_ordering_field(tmp_path):
    merge = "MERGE INTO t USING VALUES (1, 5), (1, 9), (1, 7) s(id, n) ON t.id = s.id WHEN MATCHED {}"
    plain, ordered = make(tmp_path / "plain"), make(tmp_path / "ordered", "primaryKey = 'id', orderingFields = 'n'")
    update = "THEN UPDATE SET n = s.n"
    for table, clauses in ((plain, update), (ordered, f"AND s.n = 7 THEN DELETE WHEN MATCHED {update}")):
        with pytest.raises(parka.BadInputError, match="several rows of the source change the row with id = 1"):
            parka.sql(merge.format(clauses), t=table)
    parka.sql(merge.format(update), t=ordered)
    assert contents(ordered)[0] == (1, 9, "a", "x")
    assert parka.sql(merge.format("THEN DELETE"), t=plain).commit.num_deletes == 1


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_a_late_row_neither_updates_nor_moves(tmp_path, table_type):
    table = make(tmp_path, f"primaryKey = 'id', orderingFields = 'n', type = '{table_type}'")
    assert parka.sql("UPDATE t SET n = -1, note = 'late'", t=table).commit.num_late == 2
    parka.sql("UPDATE t SET n = id - 2, part = 'z'", t=table)
    assert contents(table) == [(1, 0, "a", "x"), (2, 0, "b", "z")]
    parka.sql("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (1, -5, 'back', 'x')", t=table)
    assert contents(table)[0] == (1, -5, "back", "x")


def test_an_insert_can_be_told_to_refuse_a_known_key(tmp_path):
    table = make(tmp_path)
    with pytest.raises(parka.BadInputError, match="already in the table"):
        parka.sql("SET hoodie.spark.sql.insert.into.operation = insert; INSERT INTO t SELECT * FROM t", t=table)


def test_overwrites(tmp_path):
    def after(statement):
        parka.sql(statement, t=tmp_path)
        return contents(parka.HudiTable(tmp_path))

    after("CREATE TABLE t (id INT) PARTITIONED BY (a INT, b INT); INSERT INTO t VALUES (1, 1, 1), (2, 1, 2), (3, 2, 1)")
    assert after("INSERT OVERWRITE t PARTITION (a, b) VALUES (4, 1, 2)") == [(1, 1, 1), (3, 2, 1), (4, 1, 2)]
    assert after("INSERT OVERWRITE t PARTITION (a = 1, b) VALUES (5, 2), (6, 3)") == [(3, 2, 1), (5, 1, 2), (6, 1, 3)]
    assert after("INSERT OVERWRITE t PARTITION (a = 1, b = 2) SELECT 1 WHERE false") == [(3, 2, 1), (6, 1, 3)]
    dynamic = "SET hoodie.datasource.overwrite.mode = dynamic"
    assert after(f"{dynamic}; INSERT OVERWRITE t VALUES (7, 2, 1)") == [(6, 1, 3), (7, 2, 1)]
    assert after("ALTER TABLE t DROP PARTITION (a = 2)") == [(6, 1, 3)]
    assert after("INSERT OVERWRITE t VALUES (8, 9, 9)") == [(8, 9, 9)]
    assert after("TRUNCATE TABLE t") == []
    assert len(parka.HudiTable(tmp_path).timeline()) == 8


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_a_table_with_no_key(tmp_path, table_type):
    table = make(tmp_path, f"type = '{table_type}'", "(1, 0, 'a', 'x'), (1, 0, 'a', 'x'), (2, 0, 'bb', 'x')")
    parka.sql("DELETE FROM t WHERE length(note) = 2", t=table)
    parka.sql(
        "MERGE INTO t USING VALUES (1), (3) s(id) ON t.id = s.id WHEN NOT MATCHED THEN INSERT (id) VALUES (id)", t=table
    )
    assert contents(table) == [(1, 0, "a", "x"), (1, 0, "a", "x"), (3, None, None, None)]
    untouched = [each for each in table.file_slices() if each.partition != "part=x"]
    parka.sql("UPDATE t SET n = n + 1 WHERE id = 1; UPDATE t SET n = 9 WHERE id = 7", t=table)
    assert contents(table) == [(1, 1, "a", "x"), (1, 1, "a", "x"), (3, None, None, None)]
    assert [each for each in table.file_slices() if each.partition != "part=x"] == untouched != []


def test_nested_values_are_stored_member_for_member(tmp_path):
    script = """
        CREATE TABLE t (k STRUCT<id: INT, tag: STRING>, l ARRAY<STRUCT<a: INT, b: INT>>, m MAP<STRING, STRUCT<a: INT>>,
                        _hoodie_is_deleted BOOLEAN) TBLPROPERTIES (primaryKey = 'k.id');
        INSERT INTO t (k, l, m)
        VALUES (named_struct('tag', 'x', 'id', 1), array(named_struct('b', 2, 'a', 1.9), NULL), map('k', struct(-1.9)));
        INSERT INTO t BY NAME SELECT struct(2, 'y') AS k;
        UPDATE t SET k.tag = upper(k.tag);
        UPDATE t SET _hoodie_is_deleted = true WHERE k.id = 2;
        SELECT k, l, m FROM t"""
    wanted = [({"id": 1, "tag": "X"}, [{"a": 1, "b": 2}, None], [("k", {"a": -1})])]
    assert tuples(parka.sql(script, t=tmp_path).to_arrow()) == wanted
    with pytest.raises(parka.SchemaMismatchError, match="column 'k' is struct<id:int,tag:string>"):
        parka.sql("INSERT INTO t (k) SELECT named_struct('id', 3)", t=tmp_path)
    with pytest.raises(parka.UnsupportedError, match="record key"):
        parka.sql("UPDATE t SET k.id = 5", t=tmp_path)


@pytest.mark.parametrize("wrapper", ["{}", "array({})", "map('k', {})", "named_struct('inner', array({}))"])
@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO t SELECT 1, {}",
        "UPDATE t SET v = {}",
        "MERGE INTO t USING (SELECT 1 AS id, {} AS v) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *",
    ],
)
def test_struct_members_go_by_name_at_any_depth(tmp_path, wrapper, statement):
    def value(members):
        return wrapper.format(f"named_struct({members})")

    def stored():
        return str(parka.HudiTable(tmp_path).read_snapshot().to_arrow()["v"].to_pylist())

    first = value("'home', 'h0', 'work', 'w0'")
    parka.sql(f"CREATE TABLE t TBLPROPERTIES (primaryKey = 'id') AS SELECT 1 AS id, {first} AS v", t=tmp_path)
    parka.sql(statement.format(value("'WORK', 'w1', 'home', 'h1'")), t=tmp_path)
    assert "{'home': 'h1', 'work': 'w1'}" in stored()
    for members, cause in (("'work', 'w', 'mobile', 'm'", "it has no 'mobile'"), ("'work', 'w'", "lacks 'home'")):
        with pytest.raises(parka.SchemaMismatchError, match=cause):
            parka.sql(statement.format(value(members)), t=tmp_path)
    assert "{'home': 'h1', 'work': 'w1'}" in stored()


def test_a_frame_may_lack_members_but_not_have_others(tmp_path):
    parka.write_hudi(tmp_path, pa.table({"id": [1], "phone": [{"home": "h0", "work": "w0"}]}), record_key="id")
    table = parka.HudiTable(tmp_path)

    def merge(phone):
        table.merge(
            pa.table({"id": [1], "phone": [phone]}), "target.id = source.id"
        ).when_matched_update_all().execute()

    with pytest.raises(parka.SchemaMismatchError, match="it has no 'mobile'"):
        merge({"work": "w1", "mobile": "m1"})
    merge({"work": "w1"})
    assert contents(table) == [(1, {"home": None, "work": "w1"})]


def test_describe_history_shows_each_commit_newest_first(tmp_path):
    table = make(tmp_path, "primaryKey = 'id', type = 'mor'")
    deleted = table.delete("id = 1")
    table.compact()
    shown = parka.sql("DESCRIBE HISTORY t", t=table).to_arrow().to_pylist()
    assert [row["operation"] for row in shown] == ["COMPACT", "DELETE", "UPSERT"]
    assert [(row["num_inserts"], row["num_deletes"]) for row in shown[1:]] == [(0, 1), (2, 0)]
    assert (shown[1]["requested_time"], shown[1]["completion_time"]) == (
        deleted.requested_time,
        deleted.completion_time,
    )
    with pytest.raises(parka.BadInputError, match="not a Hudi table"):
        parka.sql("DESCRIBE HISTORY t", t=pa.table({"id": [1]}))
