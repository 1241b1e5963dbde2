"""Seeded random histories: every write and every kind of query agrees with a dictionary model."""

import pyarrow as pa
import pytest
from random_filters import passing, random_filter
from random_history import History
from rowsets import (
    FLAG,
    assert_changes_rebuild,
    assert_same_rows,
    changes,
    rows_of,
    values,
    without_nulls,
)

import parka
from support import soak_count

SHORT_TIMELINE = {"hoodie.keep.min.commits": 2, "hoodie.keep.max.commits": 3}
STEPS = soak_count(10, 25)


def assert_rows(scan, wanted, what):
    assert_same_rows(map(without_nulls, rows_of(scan)), map(without_nulls, wanted), what)


def cdc_rows(steps):
    return [
        {"op": op, "ts_ms": step.commit.requested_time, "before": before, "after": after}
        for step in steps
        for op, before, after in step.changes
    ]


def changed_rows(history, steps):
    """What an incremental query over these commits returns."""
    written = {history.model.key(after) for step in steps for _, _, after in step.changes if after}
    return [row for row in steps[-1].rows if history.model.key(row) in written]


def check_commit(history, step):
    commit, table = step.commit, history.table
    assert (commit.num_inserts, commit.num_updates, commit.num_deletes, commit.num_late) == history.model.counts()
    assert table.latest_commit() == commit
    assert_rows(table.read_snapshot(), step.rows, "snapshot")
    previous = history.steps[-2].commit if len(history.steps) > 1 else None
    assert_rows(table.read_cdc(previous), cdc_rows([step]), "the commit's changes")


def check_time_travel(history, step):
    scan = history.table.read_snapshot(step.commit, history.rng.choice(["requested", "completion"]))
    assert (scan.schema.names, scan.schema.types) == (step.schema.names, step.schema.types)
    assert_rows(scan, step.rows, f"as of {step.commit}")


def check_range(history, first, last):
    table, steps = history.table, history.steps[first : last + 1]
    start, before = (history.steps[first - 1].commit, history.steps[first - 1].rows) if first else (None, [])
    end = steps[-1].commit
    assert_changes_rebuild(table, start, end, before, steps[-1].rows, history.identity)
    assert_rows(table.read_incremental(start, end), changed_rows(history, steps), f"({start}, {end}]")
    assert_rows(table.read_cdc(start, end, "requested"), cdc_rows(steps), f"changes of ({start}, {end}]")


def check_filter(history, first, last):
    """On each kind of query, with some of the columns."""
    table, steps, rng = history.table, history.steps[first : last + 1], history.rng
    start, end, schema = history.steps[first - 1].commit if first else None, steps[-1].commit, steps[-1].schema
    condition = random_filter(rng, schema, steps[-1].rows)
    columns = rng.sample(schema.names, rng.choice([1, 3, len(schema)]))

    def check(query, rows, names=columns, schema=schema):
        wanted = [{name: row.get(name) for name in names} for row in passing(rows, schema, condition)]
        assert_rows(query(columns=columns, filter=condition), wanted, f"{condition} in ({start}, {end}]")

    check(lambda **options: table.read_snapshot(end, **options), steps[-1].rows)
    check(lambda **options: table.read_optimized(end, **options), rows_of(table.read_optimized(end)))
    check(lambda **options: table.read_incremental(start, end, **options), changed_rows(history, steps))
    unfiltered, flagged = rows_of(table.read_incremental(start, end, True)), schema.append(pa.field(FLAG, pa.bool_()))
    check(lambda **options: table.read_incremental(start, end, True, **options), unfiltered, [*columns, FLAG], flagged)

    changes = cdc_rows(steps)
    matching = set(
        map(id, passing([c[side] for c in changes for side in ("before", "after") if c[side]], schema, condition))
    )
    wanted = [change for change in changes if {id(change["before"]), id(change["after"])} & matching]
    assert_rows(table.read_cdc(start, end, filter=condition), wanted, f"{condition} in the changes")


@pytest.mark.parametrize(
    ("seed", "version"),
    [(seed, 9) for seed in range(soak_count(32, 160))] + [(seed, 6) for seed in range(1001, soak_count(1009, 1040))],
)
def test_history(tmp_path, seed, version):
    archives = SHORT_TIMELINE if version == 6 and seed % 2 else {}
    history = History(tmp_path / "table", seed, version, archives)
    for _ in range(STEPS):
        check_commit(history, history.step())
    history.reopen()
    for first, step in enumerate(history.steps):
        check_time_travel(history, step)
        check = check_range if first % 2 else check_filter
        check(history, first, history.rng.randrange(first, STEPS))
    check_filter(history, history.rng.randrange(STEPS), STEPS - 1)


@pytest.mark.parametrize("table_type", ["cow", "mor"])
@pytest.mark.parametrize("cdc", [False, True])
def test_equal_rows_of_a_table_without_a_key_stay_apart(tmp_path, table_type, cdc):
    batch = pa.table({"n": [1, 1, 2, 3]})
    table = parka.HudiTable.create(tmp_path, batch.schema, table_type=table_type, cdc=cdc)
    first = table.append(batch)
    table.append(batch)
    assert table.delete("n = 1").num_deletes == 4
    table.append(batch)
    assert values(table.read_snapshot(), "n") == [1, 1, 2, 2, 2, 3, 3, 3]
    assert values(table.read_incremental(first), "n") == [1, 1, 2, 2, 3, 3]
    assert changes(table.read_cdc(first), "n") == [("d", 1, None)] * 4 + [
        ("i", None, n) for n in (1, 1, 1, 1, 2, 2, 3, 3)
    ]
    removed = table.read_incremental(first, deletes=True, filter=FLAG, meta=True)
    assert len(set(values(removed, "_hoodie_record_key"))) == 2
