"""Tables whose contents name a canary beside them, which must be neither read nor changed."""

import gzip
import json
import os
import re
import shutil
import struct
import zlib
from contextlib import suppress

import pyarrow as pa
import pytest
from forged_blocks import Data, at, avro_type, record
from forged_tables import SCHEMA, Base, Forge, Log, by_name, container, listed, row, shown
from metadata_tables import EVERY_INDEX, metadata_files
from upkeep import leave_heartbeat, make_table, rides

import parka
from support import add_properties

CANARY = f"g1_0-0-0_{at(2)}.parquet"
WAYS_OUT = ["../outside", "a/../../outside", "{outside}", "file://{outside}", "link", "a/link"]
INSTANT = record("Instant", commitTime="string", action="string")


class Scene:
    """A table of one row, and beside it one whose row says "canary", with links that lead there."""

    def __init__(self, folder, version=9):
        self.outside, self.root = folder / "outside", folder / "table"
        Forge(self.outside, version).commit(2, Base([row(2, 1, "canary")]))
        self.before = self.beside()
        self.forge = Forge(self.root, version)
        self.forge.commit(1, Base([row(1, 1, "own")]))
        (self.root / "a").mkdir()

    def beside(self):
        return {path: path.is_file() and path.read_bytes() for path in self.outside.rglob("*")}

    def way(self, way):
        if way.endswith("link"):
            (self.root / way).symlink_to(self.outside)
        return way.format(outside=self.outside)

    def plan(self, step, action, schema, value):
        (self.forge.timeline / f"{at(step)}.{action}.requested").write_bytes(container(schema, value))
        leave_heartbeat(self.root, at(step))

    def use(self):
        """Does all that reads or deletes, and gives the errors."""
        queries = [
            lambda table: table.read_snapshot(),
            lambda table: table.read_snapshot(at(1.9)),
            lambda table: table.read_incremental(at(1.9)),
            lambda table: table.read_cdc(at(1.9)),
            lambda table: table.lookup([2]),
        ]
        services = ["verify", "doctor", "rollback", "maintain", "compact", "cluster", "archive", "restore"]
        services += ["build_index", "drop_index"]
        uses = [lambda table, query=query: query(table).to_arrow().to_pylist() for query in queries]
        uses += [lambda table: table.upsert(pa.table({"id": [1], "ts": [5], "v": ["new"]}))]
        uses += [lambda table, name=name: getattr(table, name)() for name in services]
        uses += [lambda table: table.clean(1), lambda table: table.clean(orphans=True)]
        errors = []
        for use in uses:
            try:
                assert "'canary'" not in str(use(parka.HudiTable(self.root, threads=1)))
            except parka.ParkaError as error:
                errors.append(str(error))
        assert self.beside() == self.before
        assert not any(b"canary" in path.read_bytes() for path in self.root.glob("*.parquet"))
        return "\n".join(errors)


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


def in_a_commit(scene, way):
    body = {
        "partitionToWriteStats": {way: [{"fileId": "g1", "path": f"{way}/{CANARY}"}]},
        "extraMetadata": {"schema": json.dumps(avro_type(SCHEMA, "row"))},
    }
    (scene.forge.timeline / f"{at(2)}_{at(2.5)}.deltacommit").write_text(json.dumps(body))


def in_a_replaced_group(scene, way):
    scene.forge.commit(3, replaces={way: ["g1"]})


def in_a_clean(scene, way):
    plan = record("Plan", filePathsToBeDeletedPerPartition=by_name(listed(record("File", filePath="string"))))
    scene.plan(3, "clean", plan, {"filePathsToBeDeletedPerPartition": {way: [{"filePath": f"{way}/{CANARY}"}]}})


def in_a_rollback(scene, way):
    request = record("Request", partitionPath="string", filesToBeDeleted=listed("string"))
    plan = {
        "instantToRollback": {"commitTime": at(2), "action": "deltacommit"},
        "RollbackRequests": [{"partitionPath": way, "filesToBeDeleted": [f"{way}/{CANARY}"]}],
    }
    scene.plan(3, "rollback", record("Plan", instantToRollback=INSTANT, RollbackRequests=listed(request)), plan)


def in_a_marker(scene, way):
    scene.forge.begin(2)
    leave_heartbeat(scene.root, at(2))
    markers = scene.root / ".hoodie/.temp" / at(2)
    markers.mkdir(parents=True)
    (markers / "MARKERS0").write_text(f"{way}/{CANARY}.marker.CREATE\n")


def in_a_compaction(scene, way):
    operation = record("Operation", fileId="string", partitionPath="string", dataFilePath="string")
    plan = {"operations": [{"fileId": "g1", "partitionPath": way, "dataFilePath": f"{way}/{CANARY}"}]}
    scene.plan(3, "compaction", record("Plan", operations=listed(operation)), plan)


def in_a_clustering(scene, way):
    piece = record("Slice", fileId="string", partitionPath="string", dataFilePath="string")
    schema = record("Request", clusteringPlan=record("Plan", inputGroups=listed(record("Group", slices=listed(piece)))))
    slices = [{"fileId": "g1", "partitionPath": way, "dataFilePath": f"{way}/{CANARY}"}]
    scene.plan(3, "clustering", schema, {"clusteringPlan": {"inputGroups": [{"slices": slices}]}})


def in_a_restore(scene, way):
    schema = record("Plan", savepointToRestoreTimestamp="string", instantsToRollback=listed(INSTANT))
    named = [{"commitTime": f"{at(2)}/../../../{way}", "action": "deltacommit"}]
    scene.plan(3, "restore", schema, {"savepointToRestoreTimestamp": at(1), "instantsToRollback": named})


def in_a_savepoint(scene, way):
    body = {"partitionMetadata": {way: {"partitionPath": way, "savepointDataFile": [f"{way}/{CANARY}"]}}}
    (scene.forge.timeline / f"{at(1)}_{at(1.7)}.savepoint").write_text(json.dumps(body))


@pytest.mark.parametrize("way", WAYS_OUT)
@pytest.mark.parametrize("forge", [in_a_commit, in_a_replaced_group, in_a_clean, in_a_rollback])
def test_a_partition_that_leaves_the_table_is_refused(scene, forge, way):
    forge(scene, scene.way(way))
    errors = scene.use()
    assert "leaves the table" in errors or "outside the table" in errors


@pytest.mark.parametrize("way", ["../outside", "{outside}", "link"])
@pytest.mark.parametrize("forge", [in_a_marker, in_a_compaction, in_a_clustering, in_a_restore, in_a_savepoint])
def test_the_paths_in_markers_and_other_plans_are_never_opened(scene, forge, way):
    forge(scene, scene.way(way))
    scene.use()


@pytest.mark.parametrize("way", ["../../outside", "{outside}"])
def test_only_the_name_of_a_file_counts_in_a_commit_or_a_plan(scene, way):
    path = f"{scene.way(way)}/{CANARY}"
    add_properties(scene.root, "hoodie.table.cdc.enabled=true")
    body = {"partitionToWriteStats": {"a": [{"fileId": "g1", "path": path, "cdcStats": {path: 1}}]}}
    (scene.forge.timeline / f"{at(2)}_{at(2.5)}.commit").write_text(json.dumps(body))
    plan = record("Plan", filePathsToBeDeletedPerPartition=by_name(listed(record("File", filePath="string"))))
    scene.plan(3, "clean", plan, {"filePathsToBeDeletedPerPartition": {"a": [{"filePath": path}]}})
    assert f"table/a/{CANARY}, which commit {at(2)} wrote, is missing" in scene.use()


def test_a_manifest_names_no_file_outside(tmp_path):
    scene = Scene(tmp_path)
    scene.forge.commit(3, Log(Data([row(1, 2, "later")])))
    scene.forge.archive(1)
    files = [{"fileName": f"../../../../outside/{CANARY}", "fileLen": 1}]
    (scene.forge.timeline / "history/manifest_1").write_text(json.dumps({"files": files}))
    assert "leaves the table" in scene.use()


@pytest.mark.parametrize(
    ("version", "line"),
    [
        (9, "hoodie.timeline.path=../../outside/.hoodie/timeline"),
        (9, "hoodie.timeline.path={outside}/.hoodie/timeline"),
        (9, "hoodie.timeline.history.path=../../../outside"),
        (6, "hoodie.archivelog.folder=../../outside"),
    ],
)
def test_the_properties_name_no_folder_outside(tmp_path, version, line):
    scene = Scene(tmp_path, version)
    add_properties(scene.root, scene.way(line))
    with pytest.raises(parka.CorruptTableError, match="hoodie.properties: the path .* leaves the table"):
        parka.HudiTable(scene.root)


def test_indexes_that_the_properties_name_stay_inside(scene):
    definitions = "hoodie.table.index.defs.path=.hoodie/../../outside/index.json"
    add_properties(scene.root, definitions, "hoodie.table.metadata.partitions=../../../outside")
    with suppress(parka.BadInputError):
        scene.forge.open().drop_index("../../../outside")
    scene.forge.open().drop_index()
    scene.forge.open().build_index("column_stats")
    assert scene.beside() == scene.before
    assert shown(scene.forge.open().read_snapshot()) == "own"


@pytest.mark.parametrize(
    "link", [".hoodie/.temp", ".hoodie/.heartbeat", ".hoodie/.aux", ".hoodie/timeline/history", ".hoodie/metadata", "b"]
)
def test_nothing_is_written_or_deleted_through_a_link(scene, link):
    (scene.root / link).symlink_to(scene.outside)
    assert f"{link} is a symbolic link that leaves the table" in scene.use()


def test_a_file_is_not_read_through_a_link_that_leads_out(scene):
    (path,) = scene.root.glob("*.parquet")
    path.unlink()
    path.symlink_to(scene.outside / CANARY)
    with pytest.raises(parka.CorruptTableError, match=f"{path.name} is a symbolic link that leaves the table"):
        scene.forge.open().read_snapshot().to_arrow()


def test_a_link_may_lead_to_the_table_or_stay_inside_it(tmp_path):
    make_table(tmp_path / "table")
    (tmp_path / "alias").symlink_to("table")
    (path,) = tmp_path.glob("table/oslo/*.parquet")
    path.symlink_to(shutil.move(path, tmp_path / "table/.hoodie/kept"))
    table = parka.HudiTable(tmp_path / "alias")
    table.upsert(rides([1, 10], 5))
    assert table.read_snapshot().to_arrow().num_rows == 11


def test_a_named_pipe_is_not_waited_for(scene):
    (path,) = scene.root.glob("*.parquet")
    path.unlink()
    os.mkfifo(path)
    scene.forge.begin(2)
    (scene.root / ".hoodie/.heartbeat").mkdir()
    os.mkfifo(scene.root / ".hoodie/.heartbeat" / at(2))
    with pytest.raises(parka.StorageError, match="not a regular file"):
        scene.forge.open().read_snapshot().to_arrow()
    with pytest.raises(parka.CommitConflictError, match="still running"):
        scene.forge.open().rollback(at(2))


def respell_in_hfile(path, old, new):
    """In every block, each of which is gzip and keeps its size."""
    content = bytearray(path.read_bytes())
    for found in list(re.finditer(rb"DATABLK\*|IDXROOT2", content)):
        start, (size,) = found.start() + 33, struct.unpack_from(">I", content, found.end())
        plain = zlib.decompressobj(31).decompress(content[start : start + size])
        packed = gzip.compress(plain.replace(old, new))
        assert len(packed) <= size
        content[start : start + len(packed)] = packed
    path.write_bytes(content)


def test_the_metadata_table_names_no_partition_outside(tmp_path):
    root = tmp_path / "table"
    options = EVERY_INDEX | {"hoodie.datasource.write.partitionpath.urlencode": "false"}
    table = parka.HudiTable.create(root, rides([0], 0).schema, "id", None, "city", options=options)
    table.append(rides([1], 5, "AA/outside"))
    table.build_index()
    (own,) = root.glob("AA/outside/*.parquet")
    parka.write_hudi(tmp_path / "outside", rides([1], -1, "canary"), record_key="id")
    next(tmp_path.glob("outside/*.parquet")).rename(tmp_path / "outside" / own.name)
    for path in metadata_files(root, "files/*.hfile") + metadata_files(root, "record_index/*.hfile"):
        respell_in_hfile(path, b"AA/outside", b"../outside")
    table = parka.HudiTable(root)
    for scan in (table.read_snapshot(), table.lookup([1])):
        assert scan.to_arrow() == rides([1], 5, "AA/outside")
    assert "'../outside' leaves the table" in table.verify()[0].message
