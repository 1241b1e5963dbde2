"""A timeline in local time goes on in the zone of the process that began it."""

import os
import time
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from rowsets import values

import parka


@pytest.fixture
def move_to(monkeypatch):
    def move(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()

    yield move
    monkeypatch.undo()
    time.tzset()


def write(folder, ts, version=9):
    options = {"hoodie.table.timeline.timezone": "LOCAL", "hoodie.table.version": version}
    return parka.write_hudi(folder, pa.table({"id": [1], "ts": [ts]}), record_key="id", options=options)


def hours_ahead(commit):
    named = datetime.strptime(commit.requested_time[:14], "%Y%m%d%H%M%S").replace(tzinfo=UTC)
    return round((named - datetime.now(UTC)) / timedelta(minutes=15)) / 4


@pytest.mark.parametrize("version", [6, 9])
@pytest.mark.parametrize(("first", "hours", "second"), [("AAA+8", -8, "BBB-9"), ("AAA-5:45", 5.75, "BBB+3")])
def test_a_writer_elsewhere_keeps_to_the_table_s_clock(tmp_path, move_to, version, first, hours, second):
    move_to(first)
    write(tmp_path, 1, version)
    time.sleep(0.01)
    between = datetime.now(UTC)
    time.sleep(0.01)
    move_to(second)
    assert [hours_ahead(write(tmp_path, ts, version)) for ts in (2, 3)] == [hours, hours]
    assert values(parka.HudiTable(tmp_path).read_snapshot(between), "ts") == [1]


def test_the_times_of_a_copy_say_nothing_of_the_zone(tmp_path, move_to):
    move_to("AAA+8")
    old = write(tmp_path, 1)
    write(tmp_path, 2)
    for file in (tmp_path / ".hoodie/timeline").glob(f"{old.requested_time}*"):
        file.rename(file.with_name(file.name.replace(old.requested_time, "20200101000000000")))
    for file in (tmp_path / ".hoodie/timeline").iterdir():
        os.utime(file, (time.time() + 3600,) * 2)
    assert hours_ahead(parka.HudiTable(tmp_path).delete("id = 1")) == -8
