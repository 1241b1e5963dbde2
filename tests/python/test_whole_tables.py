"""Cloning, replacing and dropping tables, in a folder and on S3."""

import os
import shutil
import threading
from pathlib import Path

import pyarrow as pa
import pytest

import parka
from support import edit_properties, files_under, stored_properties
from view_readers import by_deltalake

NEW_HISTORY = "starts a new history"


def rides(*ids, ts=1):
    return pa.table({"id": ids, "ts": [ts] * len(ids), "city": [("oslo", "rome")[key % 2] for key in ids]})


def stored(table, *time):
    return sorted(tuple(row.values()) for row in table.read_snapshot(*time).to_arrow().to_pylist())


def layout(table):
    described = table.describe()
    return [described[name] for name in ("record_key", "ordering_fields", "partition_by", "table_type")]


def make(uri, **more):
    options = {"hoodie.clean.commits.retained": 77, "parka.constraint.known": "id < 100"}
    table = parka.HudiTable.create(uri, rides(0).schema, "id", "ts", "city", "mor", options=options, **more)
    table.upsert(rides(1, 2, 3))
    table.upsert(rides(3, 4, ts=2))
    return table


ROWS = [(1, 1, "rome"), (2, 1, "oslo"), (3, 2, "rome"), (4, 2, "oslo")]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["local", pytest.param("s3", marks=pytest.mark.slow)])
def place(request):
    """The URI of a folder for tables, and a function that lists the files below it."""
    if request.param == "s3":
        lake = request.getfixturevalue("lake")
        return lake.uri, lake.keys
    return os.path.abspath("lake"), lambda: [str(path.relative_to("lake")) for path in files_under("lake")]


def test_a_clone_has_the_definition_and_the_rows_of_its_time(place):
    root, listed = place
    table = make(f"{root}/t")
    first = table.timeline()[0].requested_time
    copy = table.clone(f"{root}/copy", first)
    assert stored(copy) == [(1, 1, "rome"), (2, 1, "oslo"), (3, 1, "rome")]
    assert (layout(copy), copy.constraints) == (layout(table), table.constraints)
    assert copy.describe()["cleaning"]["retained"] == 77
    assert not [name for name in listed() if "/.temp/" in name or "/.heartbeat/" in name]

    copy.upsert(rides(1, ts=5))
    assert stored(table) == ROWS
    assert copy.verify() == []
    with pytest.raises(parka.TableExistsError):
        table.clone(f"{root}/copy")

    like = table.clone(f"{root}/like", empty=True, constraints=False)
    assert (like.schema, layout(like), like.timeline(), like.constraints) == (table.schema, layout(table), [], {})


def test_a_clone_takes_a_new_layout_and_loses_no_row():
    table = make("t")
    flat = table.clone("flat", record_key=["city", "id"], partition_by=[], table_type="cow")
    assert (layout(flat), stored(flat)) == ([["city", "id"], ["ts"], [], "cow"], ROWS)
    assert layout(table.clone("keyless", record_key=[])) == [[], [], ["city"], "mor"]

    for arguments in {"record_key": "ts"}, {"record_key": "city", "partition_by": []}:
        with pytest.raises(parka.BadInputError, match="key"):
            table.clone("lost", **arguments)
        assert not Path("lost").exists()
    with pytest.raises(parka.BadInputError, match="key"):
        table.clone("t", record_key="ts", replace=True)
    assert stored(table) == ROWS


def test_a_key_that_was_unique_only_in_its_partition_stays_so():
    rows = pa.table({"id": [1, 1], "city": ["oslo", "rome"]})
    parka.write_hudi("t", rows, record_key="id", partition_by="city", options={"hoodie.index.type": "SIMPLE"})
    edit_properties("t", lambda text: "".join(line for line in text.splitlines(True) if "index.type" not in line))
    assert len(stored(parka.HudiTable("t").clone("copy"))) == 2
    with pytest.raises(parka.BadInputError, match="key"):
        parka.HudiTable("t").clone("flat", partition_by=[])


def test_a_replacement_with_the_same_layout_keeps_history(place):
    uri = f"{place[0]}/t"
    table = make(uri)
    before = table.latest_commit()
    rows = rides(500).append_column("note", pa.array(["new"]))
    with pytest.raises(parka.BadInputError, match="the constraint small"):
        parka.replace_hudi(uri, rows, "id", "ts", "city", "mor", options={"parka.constraint.small": "id < 5"})
    assert (stored(table), list(table.constraints)) == (ROWS, ["known"])

    options = {"parka.constraint.noted": "note <> ''", "hoodie.clean.commits.retained": 33}
    parka.replace_hudi(uri, rows, "id", "ts", "city", "mor", options=options)
    assert (stored(table), table.constraints) == ([(500, 1, "oslo", "new")], {"noted": "note <> ''"})
    assert stored(table, before) == ROWS
    assert table.describe()["cleaning"]["retained"] == 33

    table.drop_constraint("noted")
    assert not [name for name in table.describe()["properties"] if "announced" in name or "constraint" in name]


def test_a_replacement_with_a_new_layout_sets_the_old_table_aside(place):
    root, listed = place
    table = make(f"{root}/t")
    pinned = table.read_snapshot()
    with pytest.warns(parka.InputWarning, match=NEW_HISTORY) as heard:
        table.clone(f"{root}/t", partition_by="ts", table_type="cow", replace=True)
    assert (layout(table), stored(table), len(table.timeline())) == ([["id"], ["ts"], ["ts"], "cow"], ROWS, 1)
    assert not [name for name in listed() if name.startswith(("t/oslo", "t/rome", "t/.hoodie/.temp"))]
    with pytest.raises(parka.ParkaError):
        pinned.to_arrow()

    table.upsert(rides(5))
    assert table.verify() == []
    old = parka.HudiTable(str(heard[0].message).split(" at ")[-1])
    assert (stored(old), len(old.timeline()), old.verify()) == (ROWS, 2, [])


def test_a_table_that_cannot_be_overwritten_is_replaced_by_its_like():
    options = {
        "hoodie.bucket.index.num.buckets": 2,
        "hoodie.write.concurrency.mode": "NON_BLOCKING_CONCURRENCY_CONTROL",
    }
    parka.write_hudi("t", rides(1, 2), record_key="id", table_type="mor", options=options)
    with pytest.warns(parka.InputWarning, match=NEW_HISTORY):
        parka.replace_hudi("t", rides(3), "id", table_type="mor")
    assert stored(parka.HudiTable("t")) == [(3, 1, "rome")]
    assert {name: stored_properties("t")[f"parka.option.{name}"] for name in options} == {
        name: str(value) for name, value in options.items()
    }


def test_a_secondary_index_follows_a_replacement_that_keeps_its_column():
    parka.write_hudi("t", rides(1, 2), record_key="id")
    table = parka.HudiTable("t")
    table.create_index("by_city", "city")
    parka.replace_hudi("t", rides(3, 4, 5).drop(["ts"]), "id")
    assert sorted(table.read_snapshot(filter="city = 'rome'").to_arrow()["id"].to_pylist()) == [3, 5]
    assert table.clone("copy").verify() == parka.HudiTable(table.drop()).verify() == []


@pytest.mark.parametrize("columns", [{}, {"city": [7]}])
def test_a_replacement_may_drop_or_retype_an_indexed_column(columns):
    parka.write_hudi("t", rides(1, 2), record_key="id")
    table = parka.HudiTable("t")
    table.create_index("by_city", "city")
    rows = pa.table({"id": [6]} | columns)
    with pytest.warns(parka.InputWarning, match=NEW_HISTORY):
        parka.replace_hudi("t", rows, "id")
    assert (table.read_snapshot().to_arrow(), table.indexes(), table.verify()) == (rows, [], [])


def test_views_follow_a_replacement_and_end_with_a_drop():
    table = make("t", publish="delta")
    with pytest.warns(parka.InputWarning, match=NEW_HISTORY):
        parka.replace_hudi("t", rides(7, 8).drop(["ts"]), "id")
    assert sorted(by_deltalake(Path("t").resolve())["id"].to_pylist()) == [7, 8]
    assert "parka.publish" not in stored_properties(table.drop())
    assert not Path("t").exists()


def test_a_drop_keeps_the_table_aside_and_frees_its_place(place):
    root, listed = place
    table = make(f"{root}/t")
    kept = parka.HudiTable(table.drop())
    assert [name for name in listed() if not name.startswith(".dropped/t-")] == []
    assert (stored(kept), kept.constraints) == (ROWS, {"known": "id < 100"})
    with pytest.raises(parka.TableNotFoundError):
        table.upsert(rides(9))

    parka.write_hudi(f"{root}/t", rides(8), record_key="id")
    table.upsert(rides(9))
    assert [row[0] for row in stored(table)] == [8, 9]
    assert table.drop(purge=True) is None
    kept.drop(purge=True)
    assert listed() == []


@pytest.mark.parametrize("purge", [True, False])
def test_only_the_tables_own_files_go(purge):
    table, other = make("t"), make("other")
    data_file = next(Path("t/oslo").glob("*.parquet"))
    shutil.copytree("other", "t/oslo/nested")
    Path("t/backup").mkdir()
    Path("t/empty").mkdir()
    shutil.copy(data_file, "t/backup")
    shutil.copy(data_file, f"t/oslo/Copy of {data_file.name}")
    for stray in "t/README", "t/rome/sales_2024_01.parquet":
        Path(stray).write_text("mine")
    foreign = {
        path
        for path in files_under("t")
        if any(word in str(path) for word in ("nested", "backup", "Copy", "README", "sales"))
    }
    for link in "t/linked", "t/.hoodie/linked":
        Path(link).symlink_to(Path("other/oslo").resolve())
    Path("t/loop").symlink_to(".")
    outside = files_under("other")

    table.drop(purge=purge)
    assert {Path(top, name) for top, _, names in os.walk("t") for name in names} == foreign
    assert Path("t/linked").is_symlink() and Path("t/empty").is_dir() and not Path("t/.hoodie").exists()
    assert (files_under("other"), stored(other), stored(parka.HudiTable("t/oslo/nested"))) == (outside, ROWS, ROWS)


def test_a_linked_folder_is_only_a_name():
    table = make("t")
    Path("name").symlink_to("t")
    with pytest.raises(parka.BadInputError, match="is a symbolic link"):
        parka.HudiTable("name").drop(purge=True)
    assert parka.HudiTable("name").drop() == os.path.realpath("t")
    assert not os.path.lexists("name") and stored(table) == ROWS


def test_a_private_table_stays_private_aside():
    table = make("t")
    Path("t").chmod(0o700)
    assert Path(table.drop()).stat().st_mode & 0o077 == 0


def test_no_acknowledged_write_is_lost_to_a_drop():
    table, written, has_begun = make("t"), [], threading.Event()

    def write():
        with pytest.raises((parka.TableNotFoundError, parka.CommitConflictError, parka.CorruptTableError)):
            for key in range(-1, -100_000, -1):
                table.upsert(rides(key))
                written.append(key)
                has_begun.set()

    thread = threading.Thread(target=write)
    thread.start()
    has_begun.wait()
    kept = parka.HudiTable(parka.HudiTable("t").drop())
    thread.join()
    assert [row[0] for row in stored(kept) if row[0] < 0] == written[::-1]
    assert files_under("t") == {}


def sql(script):
    return [tuple(row.values()) for row in parka.sql(script, warehouse="lake").to_arrow().to_pylist()]


def test_drop_table_in_a_warehouse_and_outside():
    outside = make("outside")
    sql("CREATE TABLE t AS SELECT 1 AS a; DROP TABLE t; DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT 2 AS b")
    assert (sql("SHOW TABLES"), sql("FROM t")) == ([("t",)], [(2,)])
    assert stored(parka.HudiTable(next(Path("lake/.dropped").iterdir()))) == [(1,)]

    with pytest.raises(parka.TableNotFoundError):
        sql("CREATE TABLE e USING hudi LOCATION 'outside'; DROP TABLE e; FROM e")
    assert stored(outside) == ROWS
    assert (
        sql("CREATE TABLE e USING hudi LOCATION 'outside'; DROP TABLE e PURGE; DROP TABLE t PURGE; SHOW TABLES") == []
    )
    assert sorted(os.listdir()) == ["lake"] and os.listdir("lake") == [".dropped"]


def test_create_or_replace_like_and_clone():
    table = make("lake/t")
    first = table.timeline()[0].requested_time
    keyed = "PARTITIONED BY (city) TBLPROPERTIES (primaryKey = 'id', orderingFields = 'ts', type = 'mor')"
    sql(f"CREATE TABLE a LIKE t; CREATE TABLE b CLONE t TIMESTAMP AS OF '{first}' PARTITIONED BY (ts)")
    assert (layout(parka.HudiTable("lake/a")), sql("FROM a")) == (layout(table), [])
    assert (layout(parka.HudiTable("lake/b"))[2], sql("SELECT count(*) FROM b")) == (["ts"], [(3,)])

    sql(f"CREATE OR REPLACE TABLE t USING hudi {keyed} AS SELECT id * 100 AS id, ts, city FROM t WHERE id > 3")
    assert (stored(table), len(stored(table, first))) == ([(400, 2, "oslo")], 3)
    sql(f"REPLACE TABLE t (id BIGINT, ts BIGINT, fare INT NOT NULL CHECK (fare > 0), city STRING) {keyed}")
    assert (stored(table), table.constraints, table.schema.field("fare").nullable) == (
        [],
        {"check_1": "fare > 0"},
        False,
    )

    with pytest.warns(parka.InputWarning, match=NEW_HISTORY):
        assert sql("CREATE OR REPLACE TABLE b AS SELECT max(id) AS id FROM b; FROM b") == [(3,)]
    with pytest.raises(parka.BadInputError, match="no luck"):
        sql("CREATE OR REPLACE TABLE b PARTITIONED BY (id) AS SELECT CAST(error('no luck') AS INT) AS a, id FROM b")
    assert sql("CREATE OR REPLACE TABLE c AS FROM b; FROM c") == [(3,)]


def test_the_commands(cli):
    make("t")
    assert "4 inserted" in cli("clone", "t", "copy", "--partition-by", "", "--no-constraints").stderr
    assert layout(parka.HudiTable("copy"))[2] == []
    assert "no rows" in cli("clone", "t", "like", "--empty").stderr
    assert NEW_HISTORY in cli("replace", "copy", "-", "--format", "csv", stdin="a\n1\n").stderr
    assert stored(parka.HudiTable("copy")) == [(1,)]
    assert ".dropped/like-" in cli("drop", "like").stderr
    cli("drop", "copy", "--purge")
    assert sorted(os.listdir()) == [".dropped", "t"]
