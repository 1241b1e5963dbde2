"""Seeded random histories under each index: rows, counts, lookups and changes are those of a model without one."""

import pytest
from indexed_history import GlobalHistory
from random_history import History
from test_histories import assert_rows, check_range

from support import soak_count

STEPS = soak_count(10, 25)
INDEXES = {
    "bucket": (History, {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": 3}),
    "global": (GlobalHistory, {}),
    "record": (
        GlobalHistory,
        {"hoodie.index.type": "RECORD_INDEX", "hoodie.metadata.record.index.min.filegroup.count": 2},
    ),
}


def check_counts(history, commit):
    inserts, updates, deletes, late = history.model.counts()
    assert (commit.num_inserts, commit.num_deletes) == (inserts, deletes)
    if commit.num_late is None:  # Some late rows went to a log, and count as updates.
        assert updates <= commit.num_updates <= updates + late
    else:
        assert (commit.num_updates, commit.num_late) == (updates, late)


def check_lookup(history, step):
    keys = [history.model.key(row)[: len(history.key)] for row in history.random_rows()[:20]]
    wanted = [row for row in step.rows if history.model.key(row)[: len(history.key)] in keys]
    assert_rows(history.table.lookup(keys), wanted, f"the lookup of {keys}")


@pytest.mark.parametrize("seed", [1, 8, 9, 17, 20, 25, 27, 33, *range(40, soak_count(40, 80))])
@pytest.mark.parametrize("index", INDEXES)
def test_history(tmp_path, index, seed):
    kind, options = INDEXES[index]
    history = kind(tmp_path / "table", seed, 9, options)
    for _ in range(STEPS):
        step = history.step()
        assert_rows(history.table.read_snapshot(), step.rows, "snapshot")
        check_counts(history, step.commit)
        check_lookup(history, step)
    check_range(history, history.rng.randrange(STEPS), STEPS - 1)
    assert not history.table.verify()
    if index == "bucket":
        groups = [(piece.partition, int(piece.file_id[:8])) for piece in history.table.file_slices()]
        assert len(set(groups)) == len(groups)
        assert {bucket for _, bucket in groups} <= {0, 1, 2}
