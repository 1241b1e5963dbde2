"""Spark with its default options, and so with a metadata table, takes turns with parka."""

import pytest

from support import soak_cases, soak_count
from turns import NonBlockingTurns, Turns


@pytest.mark.parametrize("record_index", [False, True], ids=["plain", "record_index"])
@pytest.mark.parametrize("storage", ["cow", "mor"])
@pytest.mark.usefixtures("set_zone")
def test_the_engines_take_turns(spark, tmp_path_factory, storage, record_index):
    turns = Turns(spark, tmp_path_factory.mktemp("turns"), storage, f"{storage} {record_index}", record_index)
    turns.run(soak_count(4, 50))


@pytest.mark.parametrize("storage", soak_cases(1, "mor", "cow"))
@pytest.mark.usefixtures("set_zone")
def test_the_engines_take_turns_with_secondary_indexes(spark, tmp_path_factory, storage):
    """Spark makes the first index, and parka makes and drops others."""
    turns = Turns(spark, tmp_path_factory.mktemp("turns"), storage, storage, True, secondary_index=True)
    turns.run(soak_count(2, 50))


@pytest.mark.usefixtures("set_zone")
def test_the_engines_take_turns_without_blocking(spark, tmp_path_factory):
    turns = NonBlockingTurns(spark, tmp_path_factory.mktemp("turns"), "non-blocking")
    turns.run(soak_count(2, 40))
    turns.take("parka_upsert")
