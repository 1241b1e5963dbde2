"""What a hop writes: the keys that leave its table, and then the rows that enter."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa

from .._errors import BadInputError
from .._uuids import cast_array
from .change import DELETED


@dataclass(frozen=True)
class Identity:
    """The fields that tell a table's rows apart."""

    key: list[str]
    partition: list[str]
    is_plain: bool = True
    """Whether a row's key and folder follow from those fields' own values."""
    is_global: bool = False
    """Whether a key is unique in the whole table, though it does not name its partition."""

    @classmethod
    def of(cls, outline: Any) -> "Identity":
        settings = [f"{name}={value}".upper() for name, value in outline["properties"].items()]
        odd = (("KEYGEN", "TIMESTAMP"), ("KEYGEN", "CUSTOM"))
        is_plain = not any(name in setting and value in setting for setting in settings for name, value in odd)
        key, partition = outline["record_key"], outline["partition_by"]
        return cls(key, partition, is_plain, outline["global_index"] and not set(partition) <= set(key))

    @property
    def fields(self) -> list[str]:
        """Those on which no two rows agree."""
        return self.key if self.is_global else list(dict.fromkeys(self.key + self.partition))

    def columns(self, schema: pa.Schema) -> list[str]:
        """The columns that are, or hold, those fields."""
        return list(dict.fromkeys(_column(schema, path) for path in self.key + self.partition))


def _column(schema: pa.Schema, path: str) -> str:
    for name in schema.names:
        if name.lower() == path.partition(".")[0].lower():
            return name
    raise BadInputError(f"its rows lack the key or partition column '{path}'; they have {', '.join(schema.names)}")


@dataclass(frozen=True)
class Edits:
    """The old rows of a hop's answer that leave, and the rows that enter. Both are lazy, and `leaving` is read first.

    Unless the `kind` is "changes", `entering` is the whole answer. That of a "build" follows no earlier step.
    """

    schema: pa.Schema
    entering: Iterable[pa.RecordBatch]
    leaving: Iterable[pa.RecordBatch] = ()
    kind: Literal["changes", "all", "build"] = "changes"
    has_new_columns: bool = False
    """Whether the answer's columns may differ from the table's."""
    is_net: bool = False
    """Whether no row both leaves and enters."""


def _member_index(struct: pa.StructType, name: str) -> int:
    return [member.name.lower() for member in struct].index(name.lower())


def checked(batch: pa.RecordBatch, key: list[str]) -> pa.RecordBatch:
    """The writer would store a composite key of which a part is null."""
    for path in key:
        values: Any = batch.column(_column(batch.schema, path))
        for member in path.split(".")[1:]:
            values = values.flatten()[_member_index(values.type, member)]
        if values.null_count:
            raise BadInputError(f"the key column '{path}' is null in one of its rows")
    return batch


def conformed(batch: pa.RecordBatch, schema: pa.Schema, deleted: bool | None = None) -> pa.RecordBatch:
    names, count = set(batch.schema.names), batch.num_rows
    columns = [
        batch.column(f.name) if f.name in names else pa.nulls(count, f.type) for f in schema if f.name != DELETED
    ]
    if deleted is not None:
        # Making a scalar would import pandas, where that is installed.
        bits = pa.py_buffer((b"\xff" if deleted else b"\0") * (count // 8 + 1))
        columns.append(pa.Array.from_buffers(pa.bool_(), count, [None, bits]))
    typed = [cast_array(column, f.type) for column, f in zip(columns, schema, strict=True)]
    return pa.RecordBatch.from_arrays(typed, schema=schema)


def as_input(edits: Edits, identity: Identity, flagged: bool) -> pa.RecordBatchReader:
    """Input for a write with unique keys. Only a `flagged` one, for an upsert, has the keys that leave."""
    if DELETED in (name.lower() for name in edits.schema.names):
        raise BadInputError(f"its rows have the column {DELETED}; to keep a row out of the table, filter it out")
    names = [name.lower() for name in edits.schema.names]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise BadInputError(f"its rows have two columns named '{repeated[0]}'")
    for name in edits.schema.names:
        if not name.isidentifier():  # The table would mend it, and later steps look for it there.
            raise BadInputError(f"its column '{name}' needs a name of letters, digits and _")
    identity.columns(edits.schema)
    schema = pa.schema(pa.field(field.name, field.type) for field in edits.schema)
    if flagged:
        schema = schema.append(pa.field(DELETED, pa.bool_()))

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in edits.leaving if flagged else ():
            yield conformed(batch.select(identity.columns(batch.schema)), schema, True)
        for batch in edits.entering:
            yield conformed(checked(batch, identity.key), schema, False if flagged else None)

    return pa.RecordBatchReader.from_batches(schema, batches())
