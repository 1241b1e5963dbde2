"""Bad input gets one message that says where it is, and leaves no trace."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parka
from support import add_properties, files_under

SCHEMA = pa.schema([("id", pa.string()), ("ts", pa.int64()), ("p", pa.string()), pa.field("n", pa.int32(), False)])
GOOD = {"id": ["a", "b"], "ts": [1, 2], "p": ["x", "y/z"], "n": pa.array([1, 2], pa.int32())}
LAYOUT = {"record_key": "id", "ordering_fields": "ts", "partition_by": "p"}
UNESCAPED = {"hoodie.datasource.write.partitionpath.urlencode": "false"}


@pytest.fixture(params=["cow", "mor"])
def table(request, tmp_path):
    """Must be as it was when the test ends."""
    made = parka.HudiTable.create(tmp_path / "t", SCHEMA, table_type=request.param, options=UNESCAPED, **LAYOUT)
    made.upsert(pa.table(GOOD))
    before = files_under(tmp_path / "t"), sorted((tmp_path / "t").iterdir())
    yield made
    assert (files_under(tmp_path / "t"), sorted((tmp_path / "t").iterdir())) == before


@pytest.mark.parametrize(
    ("column", "values", "error", "message"),
    [
        ("id", ["c", None], parka.BadInputError, "row 2.*key column 'id' is null"),
        ("id", ["", "c"], parka.BadInputError, "row 1.*key column 'id' is empty"),
        ("ts", [3, None], parka.BadInputError, "row 2.*ordering column 'ts' is null"),
        ("ts", [3.0, 3.5], parka.BadInputError, "row 2.*'ts'.*3.5"),
        ("ts", ["3", "4"], parka.SchemaMismatchError, "'ts'"),
        ("n", pa.array([1, None], pa.int32()), parka.BadInputError, "row 2.*'n' is null"),
        ("n", None, parka.SchemaMismatchError, "lacks the column 'n'"),
        ("_hoodie_is_deleted", ["no", "yes"], parka.SchemaMismatchError, "must be boolean"),
        *(
            ("p", ["new", value], parka.BadInputError, "row 2.*'p'.*cannot be a partition")
            for value in ["..", ".", "../../out", "/abs", "a//b", "a/", ".hoodie", "a\0b", "x" * 256]
        ),
        ("p", ["new", "x/inner"], parka.BadInputError, "'x/inner' would lie inside the partition 'x'"),
        ("p", ["new", "y"], parka.BadInputError, "'y/z' would lie inside the partition 'y'"),
        ("p", ["new", "new/er"], parka.BadInputError, "'new/er' would lie inside"),
    ],
)
def test_a_bad_column_is_named(table, column, values, error, message):
    columns = {name: value for name, value in (GOOD | {column: values}).items() if value is not None}
    with pytest.raises(error, match=message):
        table.upsert(pa.table(columns))


def test_a_bad_line_or_a_cut_off_file_is_named(table, tmp_path):
    (tmp_path / "in.csv").write_text("id,ts,p,n\nc,1,x,1\n,1,x,1\n")
    with pytest.raises(parka.BadInputError, match="in.csv, line 3.*'id'"):
        table.upsert(tmp_path / "in.csv")
    pq.write_table(pa.table(GOOD), tmp_path / "in.parquet")
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "in.parquet").read_bytes()[:-9])
    with pytest.raises(parka.BadInputError, match="cut.parquet"):
        table.upsert([tmp_path / "in.parquet", tmp_path / "cut.parquet"])


def streamed_then_bad():
    """Enough rows for files to be written before the null key arrives."""
    rows = 400_000
    ids = [*map(str, range(rows - 1)), None]
    return pa.table([ids, [1] * rows, ["new"] * rows, [1] * rows], schema=SCHEMA).to_reader(50_000)


def test_a_load_that_fails_late_takes_its_files_back(table):
    with pytest.raises(parka.BadInputError, match="row 400000.*'id' is null"):
        table.append(streamed_then_bad())


def test_a_failed_first_write_leaves_no_table(tmp_path):
    for uri in (tmp_path / "new", tmp_path):
        with pytest.raises(parka.BadInputError):
            parka.write_hudi(uri, streamed_then_bad(), mode="append", **LAYOUT)
        assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("path", ["nowhere", "..", ".hoodie", ""])
def test_only_a_partition_can_be_dropped(table, path):
    with pytest.raises(parka.BadInputError, match="partition"):
        table.drop_partitions(["x", path])


def test_a_layout_must_be_true_of_the_table(table, tmp_path):
    with pytest.raises(parka.BadInputError, match="recordkey.fields='id', not 'ts'"):
        parka.write_hudi(tmp_path / "t", pa.table(GOOD), record_key="ts")
    with pytest.raises(parka.ParkaError, match="already exists"):
        parka.HudiTable.create(tmp_path / "t", SCHEMA)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"record_key": "idd"}, "'idd' is not a column; the nearest is 'id'"),
        ({"record_key": ["id", "id"]}, "'id' twice"),
        ({"options": {"hoodie.parquet.max.filesize": "1"}}, "the nearest is 'hoodie.parquet.max.file.size'"),
        ({"options": {"hoodie.parquet.max.file.size": "big"}}, "hoodie.parquet.max.file.size"),
        ({"options": {"hoodie.metadata.enable": "maybe"}}, "hoodie.metadata.enable"),
    ],
)
def test_a_bad_definition_makes_no_table(tmp_path, arguments, message):
    with pytest.raises(parka.BadInputError, match=message):
        parka.HudiTable.create(tmp_path / "t", SCHEMA, **arguments)
    assert list(tmp_path.iterdir()) == []


def test_a_path_that_is_no_table(tmp_path):
    (tmp_path / "file").write_text("")
    for path in (tmp_path, tmp_path / "missing", tmp_path / "file"):
        with pytest.raises(parka.TableNotFoundError, match=str(path)):
            parka.HudiTable(path)
    with pytest.raises(parka.UnsupportedError, match="hdfs://"):
        parka.HudiTable("hdfs://localhost/t")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hoodie.table.metadata.partitions=files,vector_index", "index drop TABLE vector_index"),
        ("hoodie.table.metadata.partitions.inflight=record_index", "metadata table"),
        ("hoodie.table.version=5", "version 5 is read-only"),
        ("hoodie.table.keygenerator.type=TIMESTAMP", "does not record how"),
        ("hoodie.table.keygenerator.type=USER_PROVIDED", "USER_PROVIDED"),
    ],
)
def test_a_table_that_a_write_could_break_is_refused(tmp_path, line, message):
    """The property appears while the input is being read, so only a second look under the lock finds it."""
    table = parka.HudiTable.create(tmp_path, SCHEMA, **LAYOUT)

    def batches():
        add_properties(tmp_path, line)
        yield pa.record_batch(GOOD, schema=SCHEMA)

    with pytest.raises(parka.UnsupportedError, match=message):
        table.upsert(pa.RecordBatchReader.from_batches(SCHEMA, batches()))
    assert list(files_under(tmp_path)) == [tmp_path / ".hoodie/hoodie.properties"]
