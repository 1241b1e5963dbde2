"""Writes under a partial update mode agree with a dictionary, whatever the table type and the compactions."""

import random

import pyarrow as pa
import pytest
from rowsets import FLAG, assert_same_rows, rows_of

import parka
from support import add_properties, soak_count

UNAVAILABLE = "__debezium_unavailable_value"
SCHEMA = pa.schema(
    {"id": pa.int64(), "ts": pa.int64(), "zone": pa.int32(), "note": pa.string(), "tags": pa.list_(pa.int32())}
)


class Model:
    def __init__(self, ordered, gap):
        self.rows, self.ordered, self.gap = {}, ordered, gap

    def blend(self, earlier, later):
        if not earlier:
            return later
        winner, loser = (earlier, later) if self.ordered and earlier["ts"] > later["ts"] else (later, earlier)
        return {name: loser[name] if value == self.gap else value for name, value in winner.items()}

    def upsert(self, rows):
        batch = {}
        for row in rows:
            if row[FLAG]:
                batch.pop(row["id"], None)
                self.rows.pop(row["id"], None)
            else:
                batch[row["id"]] = self.blend(batch.get(row["id"]), {name: row[name] for name in SCHEMA.names})
        self.rows |= {key: self.blend(self.rows.get(key), row) for key, row in batch.items()}


def random_row(rng, keys):
    key, deleted = rng.randrange(keys), rng.random() < 0.1
    return {
        "id": key,
        "ts": None if deleted else rng.randrange(6),
        "zone": key % 2,
        "note": rng.choice([None, UNAVAILABLE, str(rng.random()) * (1 + keys // 10)]),
        "tags": rng.choice([None, [], [rng.randrange(99)]]),
        FLAG: deleted,
    }


@pytest.mark.parametrize("seed", range(soak_count(8, 200)))
def test_gaps_are_filled_from_the_other_row(tmp_path, seed):
    rng, ordered, gap = random.Random(seed), seed & 2, UNAVAILABLE if seed & 4 else None
    options = {"hoodie.table.partial.update.mode": "IGNORE_DEFAULTS"}
    parka.HudiTable.create(
        tmp_path, SCHEMA, "id", "ts" if ordered else None, "zone", ("cow", "mor")[seed & 1], options=options
    )
    if gap:
        add_properties(
            tmp_path,
            "hoodie.table.partial.update.mode=FILL_UNAVAILABLE",
            f"hoodie.record.merge.property.hoodie.write.partial.update.unavailable.value={gap}",
        )
    table, model = parka.HudiTable(tmp_path, memory_limit="256KB"), Model(ordered, gap)
    keys = 1000 if seed % 8 == 3 else 12  # Enough to be blended in pieces.
    for _ in range(12):
        rows = [random_row(rng, keys) for _ in range(rng.choice([1, keys // 3, 2 * keys]))]
        table.upsert(pa.Table.from_pylist(rows, SCHEMA.append(pa.field(FLAG, pa.bool_()))))
        model.upsert(rows)
        if rng.random() < 0.15:
            table.compact()
        assert_same_rows(rows_of(table.read_snapshot()), model.rows.values())


def test_an_older_row_is_late_only_if_it_fills_no_gap(tmp_path):
    options = {"hoodie.table.partial.update.mode": "IGNORE_DEFAULTS"}
    first = pa.table({"id": [1, 2], "ts": [5, 5], "note": [None, "kept"]})
    parka.write_hudi(tmp_path, first, record_key="id", ordering_fields="ts", table_type="mor", options=options)
    table = parka.HudiTable(tmp_path)
    before = table.latest_commit()
    commit = table.upsert(pa.table({"id": [1, 2], "ts": [3, 3], "note": ["filled", "late"]}))
    assert (commit.num_updates, commit.num_late) == (1, 1)
    assert rows_of(table.read_incremental(before)) == [{"id": 1, "ts": 5, "note": "filled"}]
