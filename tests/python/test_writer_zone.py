"""A timeline in local time goes on in the zone of the process that began it, or is not written until that is given."""

import os
import shutil
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from forged_tables import Base, Forge, row
from rowsets import values

import parka
from support import edit_properties, files_under, stored_properties

ZONE = "parka.timeline.timezone"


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


def test_the_times_of_a_copy_say_nothing_of_the_zone(tmp_path):
    forge = Forge(tmp_path, mor=False, properties={"table.timeline.timezone": "LOCAL"})
    for step in (0, 600):
        forge.commit(step, Base([row(1, step, "old")]))
    set_times(tmp_path, datetime(2024, 1, 1, 0, 10, tzinfo=UTC).timestamp() - 9 * 3600)  # By chance as in Tokyo.
    with pytest.raises(parka.BadInputError, match="as in a copy"):
        update(tmp_path)


def hours_of(zone):
    return datetime.now(ZoneInfo(zone)).utcoffset() / timedelta(hours=1)


def made_by_java(folder, zone, moment, stamped=True):
    """A table with one commit, as a JVM in `zone` leaves it at `moment`."""
    local = moment.astimezone(ZoneInfo(zone))
    forge = Forge(folder, mor=False, properties={"table.timeline.timezone": "LOCAL"})
    forge.commit(1, Base([row(1, 1, "old")]))
    (completed,) = forge.timeline.glob("*_*")
    forged, instant = completed.name[:17], f"{local:%Y%m%d%H%M%S}000"
    completed.write_bytes(completed.read_bytes().replace(forged.encode(), instant.encode()))
    completed.rename(completed.with_name(f"{forged}_{instant[:-1]}1.commit"))
    for file in list(folder.rglob(f"*{forged}*")):
        file.rename(file.with_name(file.name.replace(forged, instant)))
    if stamped:
        stamp = f"#Updated at {moment:%Y-%m-%dT%H:%M:%S}.123456Z\n#{local:%a %b %d %H:%M:%S %Z %Y}\n"
        edit_properties(folder, lambda text: stamp + text)
    set_times(folder, moment.timestamp() + 0.2)
    return folder


def set_times(folder, epoch):
    for file in folder.rglob("*"):
        os.utime(file, (epoch, epoch))


def update(folder, options=None):
    table = parka.HudiTable(folder, options)
    return table.upsert(table.read_snapshot().to_arrow())


def last_season(zone):
    """A moment at which the zone's clocks were not as they are now."""
    moments = (datetime.now(UTC) - timedelta(days) for days in range(10, 366, 10))
    return next(
        each for each in moments if each.astimezone(ZoneInfo(zone)).utcoffset() != timedelta(hours=hours_of(zone))
    )


JANUARY, JULY = (datetime(datetime.now(UTC).year - 1, month, 15, tzinfo=UTC) for month in (1, 7))


@pytest.mark.parametrize("copied_after", [None, 1337, 3600])
@pytest.mark.parametrize(
    ("zone", "moment"),
    [
        ("UTC", JANUARY),
        ("Asia/Tokyo", JANUARY),
        ("Asia/Singapore", JULY),
        ("Australia/Sydney", JANUARY),
        ("Europe/London", JULY),
    ],
)
def test_javas_comments_establish_the_zone_of_a_copy_too(tmp_path, move_to, zone, moment, copied_after):
    move_to("BBB-13")
    made_by_java(tmp_path, zone, moment)
    if copied_after:
        set_times(tmp_path, moment.timestamp() + copied_after)
    stamp = (tmp_path / ".hoodie/hoodie.properties").read_text().splitlines()[:2]
    assert [hours_ahead(update(tmp_path)) for _ in range(2)] == [hours_of(zone)] * 2
    assert (tmp_path / ".hoodie/hoodie.properties").read_text().splitlines()[1:3] == stamp


@pytest.mark.parametrize("doubt", ["a copy", "the clocks changed", "a writer in another zone"])
def test_a_zone_in_doubt_has_to_be_given_once(tmp_path, move_to, doubt):
    zone = "America/Denver"  # Phoenix shares its winter time, and Regina its summer time.
    move_to("UTC")
    made_by_java(tmp_path, zone, last_season(zone), stamped=False)
    if doubt == "a copy":
        set_times(tmp_path, time.time())
    if doubt == "a writer in another zone":
        edit_properties(tmp_path, lambda text: text + f"{ZONE}=Asia/Tokyo\n")

    before = files_under(tmp_path)
    for work in (update, lambda folder: parka.HudiTable(folder).savepoint()):
        with pytest.raises(parka.BadInputError, match=f"cannot be established.*{ZONE}="):
            work(tmp_path)
    assert files_under(tmp_path) == before
    assert values(parka.HudiTable(tmp_path).read_snapshot(), "v") == ["old"]

    assert hours_ahead(update(tmp_path, {ZONE: zone})) == hours_of(zone)
    assert stored_properties(tmp_path)[ZONE] == zone
    assert hours_ahead(update(tmp_path)) == hours_of(zone)


def test_a_zone_that_was_established_goes_with_a_copy(tmp_path, move_to):
    move_to("UTC")
    update(made_by_java(tmp_path / "first", "Asia/Tokyo", JULY, stamped=False))
    copy = shutil.copytree(tmp_path / "first", tmp_path / "copy")
    set_times(copy, time.time() + 1337)
    assert hours_ahead(update(copy)) == 9


def test_an_offset_is_stored_only_until_the_clocks_may_change(tmp_path, move_to):
    move_to("UTC")
    zone = "Europe/London"
    made_by_java(tmp_path, zone, JULY)
    edit_properties(tmp_path, lambda text: text + f"{ZONE}=GMT+05:00\n{ZONE}.until=1000\n")
    assert hours_ahead(update(tmp_path)) == hours_of(zone)
    until = datetime.fromtimestamp(int(stored_properties(tmp_path)[f"{ZONE}.until"]) / 1000, ZoneInfo(zone))
    assert until.year == 1970 or until.utcoffset() == timedelta(hours=hours_of(zone)), "1970 on the day of a change"
    assert until < datetime.now(UTC) + timedelta(250)


def test_an_unknown_zone_is_refused(tmp_path):
    with pytest.raises(parka.UnsupportedError, match="Mars/Olympus"):
        parka.HudiTable(tmp_path, {ZONE: "Mars/Olympus"})
