"""Every way that Arrow can lay out a value is taken without loss, or refused by the column's name."""

import datetime as dt
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parka

TEXTS = ["", "short", None, "exactly 12 b", "longer than a view can hold inline, caf\u00e9"]
BYTES = [None if text is None else text.encode() + b"\xff" for text in TEXTS]
LISTS = [[1, None], None, [], [2, 3, 4]]
CENTS = [Decimal("-9999999.99"), None, Decimal("0.01")]
MOMENTS = [dt.datetime(1969, 12, 31, 23, 59, 59, tzinfo=dt.UTC), None, dt.datetime(2200, 1, 1, tzinfo=dt.UTC)]
CLOCKS = [moment and moment.replace(tzinfo=None) for moment in MOMENTS]
TIMES = [dt.time(0), None, dt.time(23, 59, 59)]
INTS = pa.list_(pa.int32())
POINT = pa.struct([("x", pa.int32()), ("tag", pa.string())])
POINTS = [{"x": 1, "tag": None}, None, {"x": None, "tag": TEXTS[-1]}]

# The type given, the type stored, and values.
PLAIN = [
    (pa.bool_(), pa.bool_(), [True, None, False]),
    (pa.int8(), pa.int32(), [-128, None, 127]),
    (pa.int16(), pa.int32(), [-32768, None, 32767]),
    (pa.uint8(), pa.int32(), [0, None, 255]),
    (pa.uint16(), pa.int32(), [0, None, 65535]),
    (pa.uint32(), pa.int64(), [0, None, 2**32 - 1]),
    (pa.uint64(), pa.decimal128(20, 0), [0, None, 2**64 - 1]),
    (pa.float16(), pa.float32(), [2**-24, None, -65504.0, 1.5, float("inf")]),
    (pa.decimal32(9, 2), pa.decimal128(9, 2), CENTS),
    (pa.decimal64(18, 2), pa.decimal128(18, 2), CENTS),
    (pa.decimal256(38, 2), pa.decimal128(38, 2), [*CENTS, Decimal("-" + "9" * 36 + ".99")]),
    *[(given, pa.string(), TEXTS) for given in (pa.string(), pa.large_string(), pa.string_view())],
    *[(given, pa.binary(), BYTES) for given in (pa.binary(), pa.large_binary(), pa.binary_view())],
    (pa.binary(3), pa.binary(3), [b"abc", None]),
    (pa.date64(), pa.date32(), [dt.date(1, 1, 1), None, dt.date(9999, 12, 31)]),
    (pa.time32("s"), pa.time32("ms"), TIMES),
    *[(same, same, TIMES) for same in (pa.time32("ms"), pa.time64("us"), pa.time64("ns"))],
    (pa.timestamp("s"), pa.timestamp("ms"), CLOCKS),
    *[(pa.timestamp(unit, "+05:30"), pa.timestamp(unit, "UTC"), MOMENTS) for unit in ("ms", "us", "ns")],
    *[(kind(pa.int8()), INTS, LISTS) for kind in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)],
    (pa.list_(pa.int16(), 2), INTS, [[1, None], None, [2, 3]]),
    (pa.struct([("x", pa.uint8()), ("tag", pa.string_view())]), POINT, POINTS),
    (pa.large_list(POINT), pa.list_(POINT), [POINTS, None, []]),
    (
        pa.map_(pa.large_string(), pa.list_view(pa.int8())),
        pa.map_(pa.string(), INTS),
        [[("a", [1]), ("b", None)], None, []],
    ),
]


@pytest.fixture
def stored(tmp_path):
    """What pyarrow reads back from a file that parka made of a column."""

    def through_a_file(column, nullable=True):
        path = tmp_path / "out.parquet"
        table = pa.table([column], schema=pa.schema([pa.field("odd", column.type, nullable)]))
        assert parka.export(table, path, format="parquet") == len(column)
        return pq.read_table(path)["odd"]

    return through_a_file


def check_slices(stored, column, kind, values):
    """Slices start off the byte boundaries of the bitmaps, and one is empty."""
    cuts = [(0, len(values)), (3, 70), (1, 0), (len(values) - 1, 1)]
    got = stored(pa.chunked_array([column.slice(start, size) for start, size in cuts]))
    wanted = [value for start, size in cuts for value in values[start : start + size]]
    assert got.type == kind
    assert got.to_pylist() == pa.array(wanted, kind).to_pylist()


def positions(values):
    return random.Random(len(values)).choices(range(len(values)), k=100)


@pytest.mark.parametrize(("given", "kind", "values"), PLAIN, ids=[str(case[0]) for case in PLAIN])
class TestEveryType:
    def test_plain(self, stored, given, kind, values):
        rows = [values[i] for i in positions(values)]
        check_slices(stored, pa.array(rows, given), kind, rows)

    def test_in_a_dictionary(self, stored, given, kind, values):
        codes = [*positions(values), None]
        dictionary = pa.array([None, *values], given).slice(1)
        column = pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8()), dictionary)
        check_slices(stored, column, kind, [None if code is None else values[code] for code in codes])

    def test_in_runs(self, stored, given, kind, values):
        ends = pa.array([50 * (i + 1) for i in range(len(values))], pa.int16())
        column = pa.RunEndEncodedArray.from_arrays(ends, pa.array(values, given))
        check_slices(stored, column, kind, [value for value in values for _ in range(50)])

    def test_under_null_structs(self, stored, given, kind, values):
        rows = [values[i] for i in positions(values)]
        hidden = [i % 3 == 0 for i in range(len(rows))]
        column = pa.StructArray.from_arrays([pa.array([None, *rows], given).slice(1)], ["a"], mask=pa.array(hidden))
        wanted = [None if null else {"a": row} for row, null in zip(rows, hidden, strict=True)]
        check_slices(stored, column, pa.struct([("a", kind)]), wanted)


@pytest.mark.parametrize("index", ["uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"])
def test_dictionaries_of_every_index_type_may_change_between_batches(stored, index):
    codes = pa.array([255, None, 0], index)
    chunks = [pa.DictionaryArray.from_arrays(codes, [f"{prefix}{i}" for i in range(256)]) for prefix in "ab"]
    assert stored(pa.chunked_array(chunks)).to_pylist() == ["a255", None, "a0", "b255", None, "b0"]


def test_list_views_may_overlap_and_run_backwards(stored):
    column = pa.ListViewArray.from_arrays([2, 0, 1], [2, 3, 0], [10, 11, 12, 13])
    assert stored(column).to_pylist() == [[12, 13], [10, 11, 12], []]


def test_what_lies_under_a_null_is_ignored(stored):
    second_is_null = pa.py_buffer(b"\x05")
    for source in (pa.array(["a", "hidden", "b"]), pa.array([0, 1, 86400000]).view(pa.date64())):
        column = pa.Array.from_buffers(source.type, 3, [second_is_null, *source.buffers()[1:]])
        assert stored(column).to_pylist() == [source[0].as_py(), None, source[2].as_py()]
    lists = pa.ListArray.from_arrays([0, 1, 3, 4], [1, 2, 3, 4], mask=pa.array([False, True, False]))
    assert stored(lists).to_pylist() == [[1], None, [4]]


@pytest.mark.parametrize(
    ("extension", "values"),
    [
        (pa.json_(pa.large_string()), ['{"a": 1}', None]),
        (pa.bool8(), [1, None, 0]),
        (pa.fixed_shape_tensor(pa.float32(), [1, 2]), [[0.5, 1.5], None]),
    ],
    ids=["json", "bool8", "tensor"],
)
def test_extension_types_keep_their_storage(stored, extension, values):
    column = pa.ExtensionArray.from_storage(extension, pa.array(values, extension.storage_type))
    assert stored(column).to_pylist() == values


UNIONS = pa.array([0], pa.int8())


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (pa.UnionArray.from_sparse(UNIONS, [pa.array([1])]), "a union"),
        (pa.UnionArray.from_dense(UNIONS, pa.array([0], pa.int32()), [pa.array([1])]), "a union"),
        (pa.array([1], pa.decimal256(76, 38)), "38 digits"),
        (pa.array([100], pa.decimal128(5, -2)), "scale"),
        (pa.array([b""], pa.binary(0)), "no bytes"),
    ],
)
def test_types_that_no_table_can_hold_are_refused(stored, tmp_path, column, reason):
    with pytest.raises(parka.UnsupportedError, match=f"column 'odd' .*{reason}"):
        stored(column)
    with pytest.raises(parka.UnsupportedError, match=rf"column 'odd\.element' .*{reason}"):
        stored(pa.ListArray.from_arrays([0, 1], column))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (pa.array([1]).view(pa.date64()), "not a whole day"),
        (pa.array([2**62], pa.timestamp("s")), "out of range"),
        (pa.array([1000], pa.decimal128(4, 0)).view(pa.decimal128(3, 0)), "more than its 3 digits"),
        (pa.DictionaryArray.from_arrays([1], ["only"], safe=False), "out of range"),
        (pa.array([1, None]), "not nullable"),
        (pa.array([(1, 2, 3)], pa.month_day_nano_interval()), "an interval of months"),
        (pa.array([10**38], pa.decimal256(39, 0)), "more than its 38 digits"),
    ],
    ids=["date64", "seconds", "decimal", "index", "null", "months", "decimal256"],
)
def test_values_that_would_be_lost_are_refused(stored, column, reason):
    with pytest.raises(parka.BadInputError, match=f"column 'odd'.*{reason}"):
        stored(column, nullable=False)
