"""Seeded random histories under each index: the rows, counts and changes are those of a model that has no index."""

import pytest
from indexed_history import GlobalHistory
from random_history import History
from test_histories import assert_rows, check_range

from support import soak_count

STEPS = soak_count(10, 25)
INDEXES = {
    "bucket": (History, {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": 3}),
    "global": (GlobalHistory, {"hoodie.index.type": "GLOBAL_SIMPLE"}),
}


def check_counts(history, commit):
    assert (commit.num_inserts, commit.num_updates, commit.num_deletes, commit.num_late) == history.model.counts()


@pytest.mark.parametrize("seed", [seed * 9 for seed in range(soak_count(12, 200))])
@pytest.mark.parametrize("index", INDEXES)
def test_history(tmp_path, index, seed):
    kind, options = INDEXES[index]
    history = kind(tmp_path / "table", seed, 9, options)
    for _ in range(STEPS):
        step = history.step()
        assert_rows(history.table.read_snapshot(), step.rows, "snapshot")
        check_counts(history, step.commit)
    check_range(history, history.rng.randrange(STEPS), STEPS - 1)
    assert not history.table.verify()
    if index == "bucket":
        groups = [(piece.partition, int(piece.file_id[:8])) for piece in history.table.file_slices()]
        assert len(set(groups)) == len(groups)
        assert {bucket for _, bucket in groups} <= {0, 1, 2}
