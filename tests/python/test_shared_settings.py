"""What a table stores under Hudi's own names. tests/spark/test_spark_defaults.py shows that Spark follows it."""

import shutil

import pytest
from forged_tables import Base, Forge, row
from upkeep import fares, make_table, rides

import parka
from support import add_properties, edit_properties, files_under, stored_properties

LOCKS = "org.apache.hudi.client.transaction.lock."
MODE, PROVIDER, INDEX = "hoodie.write.concurrency.mode", "hoodie.write.lock.provider", "hoodie.index.type"
LOCK = {MODE: "OPTIMISTIC_CONCURRENCY_CONTROL", PROVIDER: LOCKS + "FileSystemBasedLockProvider"}
LAZY = {"hoodie.clean.failed.writes.policy": "LAZY"}
A_WEEK = {"hoodie.clean.policy": "KEEP_LATEST_BY_HOURS", "hoodie.clean.hours.retained": "168"}
GLOBAL = {INDEX: "GLOBAL_SIMPLE", "hoodie.parquet.small.file.limit": "0"}
DEFAULTS = LOCK | LAZY | A_WEEK | GLOBAL
STATISTICS = "hoodie.metadata.index.column.stats.enable"
RECORDS = {
    INDEX: "RECORD_INDEX",
    "hoodie.metadata.record.index.enable": "true",
    "hoodie.record.index.update.partition.path": "true",
    STATISTICS: "false",
}
SHARED = (
    "hoodie.clean",
    "hoodie.write.",
    "hoodie.index.",
    "hoodie.bucket.",
    "hoodie.metadata.",
    "hoodie.record.index",
    "hoodie.parquet.",
)


def shared(folder):
    return {name: value for name, value in stored_properties(folder).items() if name.startswith(SHARED)}


def as_before_they_were_stored(folder):
    edit_properties(folder, lambda text: "".join(line for line in text.splitlines(True) if not line.startswith(SHARED)))


def made_elsewhere(folder, properties=None):
    forge = Forge(folder, mor=False, properties=properties)
    forge.commit(1, Base([row(1, 1, "old")]))
    return forge.open().read_snapshot().to_arrow()


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({}, DEFAULTS),
        ({INDEX: "SIMPLE"}, LOCK | LAZY | A_WEEK | {INDEX: "SIMPLE"}),
        ({INDEX: "RECORD_INDEX"}, DEFAULTS | RECORDS),
        ({"hoodie.metadata.record.index.enable": True}, DEFAULTS | RECORDS),
        (
            {"hoodie.bucket.index.num.buckets": 3},
            LOCK | LAZY | A_WEEK | {INDEX: "BUCKET", "hoodie.bucket.index.num.buckets": "3"},
        ),
        ({"hoodie.clean.automatic": False}, DEFAULTS | {"hoodie.clean.automatic": "false"}),
        ({MODE: "SINGLE_WRITER"}, A_WEEK | GLOBAL),
        (
            {"hoodie.table.version": 6, "hoodie.clean.commits.retained": 4},
            LOCK
            | GLOBAL
            | {
                "hoodie.cleaner.policy": "KEEP_LATEST_COMMITS",
                "hoodie.cleaner.commits.retained": "4",
                "hoodie.cleaner.policy.failed.writes": "LAZY",
            },
        ),
    ],
    ids=repr,
)
def test_a_new_table_stores_them_and_an_older_one_gets_them_at_its_next_write(tmp_path, options, wanted):
    parka.HudiTable.create(tmp_path, rides([0], 0).schema, "id", None, "city", options=options)
    assert shared(tmp_path) == wanted

    as_before_they_were_stored(tmp_path)
    parka.HudiTable(tmp_path).upsert(rides([1], 1))
    assert shared(tmp_path) == wanted

    written = (tmp_path / ".hoodie/hoodie.properties").stat().st_ino
    parka.HudiTable(tmp_path).upsert(rides([1], 2))
    assert (tmp_path / ".hoodie/hoodie.properties").stat().st_ino == written


def test_what_the_user_stored_stays_and_binds_parka_too(tmp_path):
    table = make_table(tmp_path, "cow", options={})
    as_before_they_were_stored(tmp_path)
    theirs = {MODE: "SINGLE_WRITER", INDEX: "GLOBAL_BLOOM", "hoodie.cleaner.hours.retained": "0"}
    add_properties(tmp_path, "# Ask the data team first.", *(f"{name}={value}" for name, value in theirs.items()))
    table.upsert(rides([1], 1))
    table.maintain()
    assert shared(tmp_path) == GLOBAL | theirs | LAZY | {"hoodie.clean.policy": "KEEP_LATEST_BY_HOURS"}
    assert "# Ask the data team first.\n" in (tmp_path / ".hoodie/hoodie.properties").read_text()
    assert len(list(tmp_path.glob("oslo/*.parquet"))) == 1


def test_an_amount_that_is_no_number_cleans_nothing(tmp_path):
    table = make_table(tmp_path, "cow", updates=2, options={})
    add_properties(tmp_path, "hoodie.clean.hours.retained=many")
    assert table.clean() == []


def test_they_follow_the_indexes(tmp_path):
    table = make_table(tmp_path, options={})
    table.build_index("record_index")
    assert shared(tmp_path) == DEFAULTS | RECORDS
    table.build_index("column_stats")
    assert shared(tmp_path) == DEFAULTS | RECORDS | {STATISTICS: "true"}
    table.drop_index("column_stats")
    assert shared(tmp_path) == DEFAULTS | RECORDS
    table.drop_index("record_index")
    assert shared(tmp_path) == DEFAULTS
    parka.HudiTable(tmp_path, {INDEX: "GLOBAL_BLOOM"}).upsert(rides([1], 1))
    assert shared(tmp_path) == DEFAULTS | {INDEX: "GLOBAL_BLOOM"}


@pytest.mark.parametrize("version", [6, 8])
def test_they_come_back_after_an_old_sparks_create_table_has_dropped_them(tmp_path, version):
    table = make_table(tmp_path, options={"hoodie.table.version": version})
    before = stored_properties(tmp_path)
    dropped = (*SHARED, "parka.", "hoodie.table.timeline.timezone", "hoodie.compaction.payload")
    edit_properties(
        tmp_path, lambda text: "".join(line for line in text.splitlines(True) if not line.startswith(dropped))
    )
    assert table.upsert(rides([1], 1, "lima")).num_moved == 1
    assert stored_properties(tmp_path) == before


@pytest.mark.parametrize("automatic", [True, False])
def test_sparks_cleaner_is_off_while_there_are_holds(tmp_path, automatic):
    table = make_table(tmp_path, options={"hoodie.clean.automatic": automatic})
    before = stored_properties(tmp_path)
    for name in "ab":
        table.hold(name, table.latest_commit())
    for name in "ab":
        assert shared(tmp_path)["hoodie.clean.automatic"] == "false"
        table.hold(name, None)
    assert stored_properties(tmp_path) == before


@pytest.mark.parametrize(
    ("policy", "pauses"),
    [({}, True), ({"hoodie.clean.hours.retained": 0}, False), ({"hoodie.clean.commits.retained": 50}, False)],
)
def test_sparks_cleaner_is_off_while_the_archive_has_history(tmp_path, policy, pauses):
    table = make_table(tmp_path, options={"hoodie.keep.min.commits": 2, "hoodie.keep.max.commits": 3} | policy)
    assert "hoodie.clean.automatic" not in shared(tmp_path)
    for fare in range(6):
        table.upsert(rides([1], fare + 1))
    table.hold("a", table.latest_commit())
    table.hold("a", None)
    assert shared(tmp_path).get("hoodie.clean.automatic") == ("false" if pauses else None)

    edit_properties(tmp_path, lambda text: text.replace("hours.retained=168", "hours.retained=0"))
    for fare in range(6, 12):
        table.upsert(rides([1], fare + 1))
    assert "hoodie.clean.automatic" not in shared(tmp_path)


def test_another_engines_table_gets_a_lock_only_when_asked(tmp_path):
    rows = made_elsewhere(tmp_path)
    for options, wanted in [({}, LAZY), ({MODE: LOCK[MODE]}, LAZY | LOCK), ({MODE: "SINGLE_WRITER"}, {}), ({}, {})]:
        parka.HudiTable(tmp_path, options).upsert(rows)
        assert shared(tmp_path) == wanted


def test_a_table_that_came_from_s3_gets_the_lock_of_its_folder(tmp_path):
    make_table(tmp_path / "first", options={})
    folder = shutil.copytree(tmp_path / "first", tmp_path / "copy")
    add_properties(folder, f"{PROVIDER}={LOCKS}StorageBasedLockProvider")
    parka.HudiTable(folder).upsert(rides([1], 1))
    assert shared(folder) == DEFAULTS


@pytest.mark.parametrize(
    ("stored", "named"),
    [
        (f"{PROVIDER}={LOCKS}ZookeeperBasedLockProvider", "Zookeeper"),
        (f"{PROVIDER}={LOCKS}InProcessLockProvider", "InProcess"),
        (f"{PROVIDER}=org.apache.hudi.aws.transaction.lock.DynamoDBBasedLockProvider", "DynamoDB"),
        ("hoodie.write.lock.filesystem.path=/locks", "/locks"),
    ],
)
def test_a_lock_that_parka_does_not_share_is_refused_unless_the_writers_take_turns(tmp_path, stored, named):
    table = make_table(tmp_path, updates=1)
    add_properties(tmp_path, stored)
    before, settings = files_under(tmp_path), shared(tmp_path)
    for work in (lambda: table.upsert(rides([1], 9)), table.compact):
        with pytest.raises(parka.UnsupportedError, match=f"{named}.*{MODE}=SINGLE_WRITER"):
            work()
    assert files_under(tmp_path) == before

    parka.HudiTable(tmp_path, {MODE: "SINGLE_WRITER"}).upsert(rides([1], 9))
    assert (1, 9.0) in fares(table)
    assert shared(tmp_path) == settings
    with pytest.raises(parka.UnsupportedError, match=named):
        table.upsert(rides([1], 10))


def test_the_path_of_the_tables_own_lock_may_be_spelt_out(tmp_path):
    table = make_table(tmp_path)
    add_properties(tmp_path, f"hoodie.write.lock.filesystem.path=file://{tmp_path}/.hoodie/")
    assert table.upsert(rides([1], 9)).num_updates == 1
