"""Every way to spell a time, the two clocks, and Spark's option names."""

import time
from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from forged_blocks import at
from forged_tables import Base, Forge, row, shown
from rowsets import changes

import parka

SECOND_10 = 1704067210  # The step 10, in seconds since 1970.
TYPE, FORMAT = "hoodie.datasource.query.type", "hoodie.datasource.query.incremental.format"
BEGIN, END = "hoodie.datasource.read.begin.instanttime", "hoodie.datasource.read.end.instanttime"


def ticking(root, zone="UTC"):
    """One row, whose value is the step that wrote it."""
    forge = Forge(root, mor=False, properties={"table.timeline.timezone": zone})
    for step in (0, 9.999, 10, 10.001, 10.25, 11):
        forge.commit(step, Base([row(1, 1, str(step))]), done=step + 0.001)
    return forge.open()


@pytest.mark.parametrize(
    ("spelling", "step"),
    [
        (at(10), "10"),
        (int(at(10)), "10"),
        (at(9.999), "9.999"),
        ("20240101000010", "10"),
        ("20240101", "0"),
        ("2024-01-01", "0"),
        ("2023-12-31", ""),
        ("2024-01-02", "11"),
        ("2024-01-01 00:00:10", "10"),
        ("2024-01-01 00:01", "11"),
        ("2024-01-01T00:00:10.25", "10.25"),
        ("2024-01-01T00:00:10.000999", "10"),
        ("2024-01-01T00:00:10.001Z", "10.001"),
        ("2024-01-01T05:30:10+05:30", "10"),
        ("2023-12-31 16:00:10-0800", "10"),
        (SECOND_10, "10"),
        (str(SECOND_10), "10"),
        (SECOND_10 + 0.25, "10.25"),
        (SECOND_10 * 1000 - 1, "9.999"),
        (date(2024, 1, 1), "0"),
        (datetime(2024, 1, 1, 0, 0, 10, 1000), "10.001"),
        (datetime(2024, 1, 1, 0, 0, 10, tzinfo=UTC), "10"),
        (datetime(2024, 1, 1, 9, 0, 10, tzinfo=timezone(timedelta(hours=9))), "10"),
        ("0", ""),
        ("1960-01-01", ""),
        ("9999-12-31T23:59:59Z", "11"),
    ],
    ids=repr,
)
def test_spellings(tmp_path, spelling, step):
    table = ticking(tmp_path)
    assert shown(table.read_snapshot(spelling)) == shown(table.read({"as.of.instant": spelling})) == step
    assert shown(table.read_optimized(spelling)) == step
    assert len(table.file_slices(spelling)) == bool(step)


@pytest.mark.parametrize(
    "spelling",
    [
        "yesterday",
        "",
        "2024",
        "2024-13-01",
        "2024-02-30",
        "2024-01-01 25:00",
        "20241301",
        "14022025",
        -5,
        "1_",
    ],
)
def test_what_is_no_time_is_refused(tmp_path, spelling):
    with pytest.raises(parka.BadInputError, match="is not a time"):
        ticking(tmp_path).read_snapshot(spelling)


@pytest.fixture
def in_tokyo(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("in_tokyo")
@pytest.mark.parametrize(("zone", "hours"), [("UTC", 0), ("LOCAL", 9)])
def test_a_time_without_a_zone_is_in_the_tables(tmp_path, zone, hours):
    table, epoch = ticking(tmp_path, zone), SECOND_10 - hours * 3600
    for spelling in ("2024-01-01 00:00:10", datetime(2024, 1, 1, 0, 0, 10), epoch, datetime.fromtimestamp(epoch, UTC)):
        assert shown(table.read_snapshot(spelling)) == "10"


@pytest.fixture
def overtaken(tmp_path):
    """The write begun at 2 completes at 4, after the one begun at 3."""
    forge = Forge(tmp_path, mor=False)
    for step, v, done in ((1, "first", None), (2, "slow", 4), (3, "quick", None)):
        forge.commit(step, Base([row(step, 1, v)], f"g{step}"), done=done)
    return forge.open()


def inserted(scan):
    return " ".join(after for _, _, after in changes(scan, "v"))


def test_time_travel_to_a_bare_time_goes_by_requested_time_unless_asked(overtaken):
    _, slow, quick = overtaken.timeline()
    by_request = [shown(overtaken.read_snapshot(t)) for t in (at(2), slow.requested_time, quick.requested_time)]
    assert by_request == ["first slow", "first slow", "first quick slow"]
    assert [shown(overtaken.read_snapshot(commit)) for commit in (quick, slow)] == ["first quick", "first quick slow"]
    by_completion = [shown(overtaken.read_snapshot(t, "completion")) for t in (at(3), quick, slow)]
    assert by_completion == ["first", "first quick", "first quick slow"]


def test_ranges_go_by_completion_time_unless_asked(overtaken):
    first, slow, quick = overtaken.timeline()
    for start, end, wanted in (
        (first, quick, "quick"),
        (quick, None, "slow"),
        (at(3.5), at(4), "slow"),
        (slow, None, ""),
    ):
        assert shown(overtaken.read_incremental(start, end)) == inserted(overtaken.read_cdc(start, end)) == wanted
    assert [row["after"]["v"] for row in overtaken.read_cdc().to_arrow().to_pylist()] == ["first", "quick", "slow"]
    assert [inserted(overtaken.read_cdc(start, clock="requested")) for start in (slow, quick)] == ["quick", ""]


def test_sparks_options_take_sparks_clocks(overtaken):
    assert shown(overtaken.read({TYPE: "incremental", BEGIN: at(3)})) == "quick slow"
    assert shown(overtaken.read({TYPE: "incremental", BEGIN: "earliest", END: at(3.5)})) == "first quick"
    assert inserted(overtaken.read({TYPE: "incremental", FORMAT: "cdc", BEGIN: at(2)})) == "quick"
    assert shown(overtaken.read()) == shown(overtaken.read({TYPE: "read_optimized"})) == "first quick slow"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({TYPE: "latest"}, "latest"),
        ({"hoodie.datasource.query.typ": "snapshot"}, f"nearest is '{TYPE}'"),
        ({TYPE: "incremental", FORMAT: "diff", BEGIN: "0"}, "diff"),
        ({TYPE: "incremental", BEGIN: at(3), END: at(2)}, "start"),
    ],
)
def test_wrong_options_are_refused(overtaken, options, message):
    with pytest.raises(parka.BadInputError, match=message):
        overtaken.read(options)


def test_an_empty_range_gives_one_empty_batch(overtaken):
    for scan in (overtaken.read_incremental(at(2), at(2), True), overtaken.read_cdc(at(9))):
        assert [(batch.num_rows, batch.schema) for batch in scan] == [(0, scan.schema)]
