"""Tombstones and erasure on S3."""

from test_erase import EMAIL, EVERY_INDEX, SECRETS, with_ada
from test_tombstones import events, holds, loaded

from stored_bytes import files_holding


def test_a_large_file_of_tombstones_is_read_in_parts(lake):
    table = loaded(lake.uri)
    keys = list(range(1000, 21_000))
    table.upsert(events([-9] * len(keys), keys))
    assert [holds(table, key) for key in (1000, 20_999, 21_000)] == [True, True, False]
    assert table.erase("id = 1000").tombstones == 1
    assert table.upsert(events([7] * len(keys), keys)).num_late == len(keys) - 1


def test_an_erasure_leaves_nothing(lake, tmp_path):
    assert with_ada(lake.uri, "mor", EVERY_INDEX).erase(f"email = '{EMAIL}'").rows == 1
    assert files_holding(lake.copy_out(tmp_path), *SECRETS) == []
