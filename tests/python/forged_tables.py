"""Forges tables of versions 3 to 9 file by file, including states that only a crash or a race leaves behind."""

import io
import json
from dataclasses import dataclass, field
from pathlib import Path

import fastavro
import pyarrow as pa
from forged_blocks import INSTANT, META, at, avro_block, avro_type, parquet_bytes, record, with_meta

import parka

SCHEMA = pa.schema({"id": pa.int64(), "ts": pa.int64(), "v": pa.string()})
OLD_VERSIONS = [3, 4, 5, 6]
VERSIONS = [*OLD_VERSIONS, 8, 9]
PAYLOADS = "org.apache.hudi.common.model."


def row(key, ts, v, since=None, **others):
    """`since` is the step that last changed the row, if that is not the one that writes the file."""
    return {"id": key, "ts": ts, "v": v, **others} | ({META[0]: at(since)} if since else {})


def listed(kind):
    return {"type": "array", "items": kind}


def by_name(kind):
    return {"type": "map", "values": kind}


STAT = record(
    "Stat",
    fileId="string",
    path="string",
    prevCommit="string",
    partitionPath="string",
    fileSizeInBytes="long",
    logOffset="long",
)
COMMIT = record(
    "HoodieCommitMetadata",
    partitionToWriteStats=by_name(listed(STAT)),
    partitionToReplaceFileIds=by_name(listed("string")),
    extraMetadata=by_name("string"),
    operationType="string",
)
ARCHIVED = record(
    "HoodieArchivedMetaEntry",
    hoodieCommitMetadata=COMMIT,
    hoodieReplaceCommitMetadata="HoodieCommitMetadata",
    commitTime="string",
    actionType="string",
    actionState="string",
)
PLAN = record("Plan", operations=listed(record("Operation", fileId="string", partitionPath="string")))
HISTORY = pa.schema(
    {"instantTime": pa.string(), "completionTime": pa.string(), "action": pa.string(), "metadata": pa.binary()}
)


def container(schema, value):
    out = io.BytesIO()
    fastavro.writer(out, schema, [value])
    return out.getvalue()


@dataclass
class Base:
    rows: list
    group: str = "g1"
    partition: str = ""
    schema: pa.Schema | None = None
    token: str = "0-0-0"
    suffix: str = "parquet"
    options: dict = field(default_factory=dict)


class Log:
    """With `append`, the blocks go to the end of the group's last log, as before version 8 they could."""

    def __init__(self, *blocks, group="g1", partition="", append=False):
        self.blocks, self.group, self.partition, self.append = blocks, group, partition, append


@dataclass
class Place:
    """Where and when rows are written."""

    forge: "Forge"
    instant: str
    partition: str
    group: str

    def __getattr__(self, name):
        return getattr(self.forge, name)

    def stamp(self, rows, schema):
        if self.properties.get("populate.meta.fields") == "false":
            return rows, schema
        meta = [[self.instant, "0", self.spell_key(row), self.partition, self.group] for row in rows]
        return [dict(zip(META, m, strict=True)) | row for m, row in zip(meta, rows, strict=True)], with_meta(schema)


class Forge:
    """`properties` lack their "hoodie." prefix, and a value of None removes a default."""

    def __init__(self, root, version=9, mor=True, schema=SCHEMA, event_time=True, properties=None):
        self.root, self.version, self.mor, self.schema = Path(root), version, mor, schema
        self.timeline = self.root / ".hoodie" / ("timeline" if version >= 8 else "")
        self.timeline.mkdir(parents=True)
        self.spell_key = lambda row: str(row["id"])
        self.notes, self.slices, self.last_logs, self.active = {}, {}, {}, {}
        payload = "DefaultHoodieRecordPayload" if event_time else "OverwriteWithLatestAvroPayload"
        mode = "EVENT_TIME_ORDERING" if event_time else "COMMIT_TIME_ORDERING"
        self.properties = {
            "table.name": "forged",
            "table.type": "MERGE_ON_READ" if mor else "COPY_ON_WRITE",
            "table.version": version,
            "table.timeline.timezone": "UTC",
            "timeline.layout.version": 2 if version >= 8 else 1,
            "table.recordkey.fields": "id",
            "table.ordering.fields" if version == 9 else "table.precombine.field": "ts",
            "record.merge.mode": mode if version >= 8 else None,
            "compaction.payload.class": PAYLOADS + payload if version < 9 else None,
        } | (properties or {})
        lines = [f"hoodie.{name}={value}\n" for name, value in self.properties.items() if value is not None]
        (self.root / ".hoodie/hoodie.properties").write_text("".join(lines))

    def open(self, memory_limit=None):
        return parka.HudiTable(self.root, threads=2, memory_limit=memory_limit)

    def put(self, step, file):
        """Writes a data file that no instant knows of yet, and gives its write stat."""
        place, group = Place(self, at(step), file.partition, file.group), (file.partition, file.group)
        folder = self.root / file.partition
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".hoodie_partition_metadata").write_text(f"commitTime={at(step)}\n")
        previous, offset = self.slices.get(group, "null"), 0
        if isinstance(file, Base):
            path = folder / f"{file.group}_{file.token}_{at(step)}.{file.suffix}"
            path.write_bytes(parquet_bytes(*place.stamp(file.rows, file.schema or self.schema), **file.options))
        else:
            instant = at(step) if self.version >= 8 else self.slices.setdefault(group, at(step))
            stem = f".{file.group}_{instant}.log."
            path = (
                self.last_logs[group] if file.append else folder / f"{stem}{len([*folder.glob(stem + '*')]) + 1}_0-0-0"
            )
            self.last_logs[group] = path
            with path.open("ab") as log:
                offset = log.tell()
                log.write(b"".join(block.encode(place) for block in file.blocks))
        names = {"fileId": file.group, "partitionPath": file.partition, "path": str(path.relative_to(self.root))}
        return names | {"prevCommit": previous, "logOffset": offset, "fileSizeInBytes": path.stat().st_size - offset}

    def begin(self, step, *files, action=None, plan=b""):
        """Leaves a write pending."""
        action = action or ("deltacommit" if self.mor else "commit")
        (self.timeline / f"{at(step)}.{action}.requested").write_bytes(plan)
        (self.timeline / f"{at(step)}.{action}.inflight".replace(".commit.", ".")).touch()
        return [self.put(step, file) for file in files]

    def commit(self, step, *files, done=None, operation="UPSERT", replaces=None):
        """Completes half a second after it began, or at the step `done`. Gives the paths of the data files."""
        action = "deltacommit" if self.mor and operation != "COMPACT" else "commit"
        action = "replacecommit" if replaces else action
        stats = self.begin(step, *files, action="compaction" if operation == "COMPACT" else action)
        self.slices |= {(file.partition, file.group): at(step) for file in files if isinstance(file, Base)}
        body = {
            "partitionToWriteStats": {
                partition: [stat for stat in stats if stat["partitionPath"] == partition]
                for partition in {file.partition for file in files}
            },
            "partitionToReplaceFileIds": replaces,
            "extraMetadata": {"schema": json.dumps(avro_type(self.schema, "row")), **self.notes},
            "operationType": operation,
        }
        self.active[step] = (at(done or step + 0.5), action, body)
        encoded = container(COMMIT, body) if self.version >= 8 else json.dumps(body).encode()
        self.completed_file(step).write_bytes(encoded)
        return [self.root / stat["path"] for stat in stats]

    def completed_file(self, step):
        done, action, _ = self.active[step]
        return self.timeline / (f"{at(step)}_{done}.{action}" if self.version >= 8 else f"{at(step)}.{action}")

    def plan_compaction(self, step, *files):
        """Of the group g1. `files` are what it has written so far."""
        plan = container(PLAN, {"operations": [{"fileId": "g1", "partitionPath": ""}]})
        self.begin(step, *files, action="compaction", plan=plan)
        self.slices["", "g1"] = at(step)

    def forget(self, *steps):
        """Takes instants off the timeline and leaves their files."""
        for step in steps:
            for path in self.timeline.glob(f"{at(step)}*"):
                path.unlink()

    def archive(self, *steps):
        entries = [(at(step), *self.active[step]) for step in steps]
        self.forget(*steps)
        folder = self.timeline / ("history" if self.version >= 8 else "archived")
        folder.mkdir()
        if self.version < 8:
            member = {"replacecommit": "hoodieReplaceCommitMetadata"}
            records = [
                {"commitTime": time, "actionType": action, "actionState": state}
                | ({member.get(action, "hoodieCommitMetadata"): body} if state == "COMPLETED" else {})
                for time, _, action, body in entries
                for state in ("REQUESTED", "INFLIGHT", "COMPLETED")
            ]
            (folder / ".commits_.archive.1_1-0-1").write_bytes(avro_block(ARCHIVED, records, {INSTANT: ""}))
            return
        name = f"{entries[0][0]}_{entries[-1][0]}_0.parquet"
        rows = [dict(zip(HISTORY.names, (*entry, container(COMMIT, body)), strict=True)) for *entry, body in entries]
        size = (folder / name).write_bytes(parquet_bytes(rows, HISTORY))
        (folder / "manifest_1").write_text(json.dumps({"files": [{"fileName": name, "fileLen": size}]}))
        (folder / "_version_").write_text("1")


def shown(scan):
    """The `v` of every row, sorted and joined: most tests give each version of a row a word of its own."""
    return " ".join(sorted(str(v) for v in scan.to_arrow()["v"].to_pylist()))
