"""Spark with its default options, and so with a metadata table, takes turns with parka."""

import pytest

from support import soak_count
from turns import NonBlockingTurns, Turns


@pytest.mark.parametrize("record_index", [False, True], ids=["plain", "record_index"])
@pytest.mark.parametrize("storage", ["cow", "mor"])
@pytest.mark.usefixtures("set_zone")
def test_the_engines_take_turns(spark, tmp_path_factory, storage, record_index):
    """With the record index, Spark also makes a secondary index, and parka makes and drops others."""
    path, seed = tmp_path_factory.mktemp("turns"), f"{storage} {record_index}"
    turns = Turns(spark, path, storage, seed, record_index, secondary_index=record_index)
    turns.run(soak_count(4, 50))


@pytest.mark.usefixtures("set_zone")
def test_the_engines_take_turns_without_blocking(spark, tmp_path_factory):
    turns = NonBlockingTurns(spark, tmp_path_factory.mktemp("turns"), "non-blocking")
    turns.run(soak_count(2, 40))
    turns.take("parka_upsert")
