"""A value in text means the same whichever write brings it, and different values stay different."""

import json
import warnings
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parka

pytestmark = pytest.mark.filterwarnings("ignore:chose the types:parka.InputWarning")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(content, mode="upsert", file_options=None, **layout):
    Path("input").write_text(content)
    return parka.write_hudi("t", "input", mode=mode, record_key="id", file_options=file_options, **layout)


def column(name):
    return parka.HudiTable("t").read_snapshot().to_arrow().sort_by("id")[name].to_pylist()


def take(name, content):
    Path("in").mkdir(exist_ok=True)
    Path("in", name).write_text(content)
    return parka.ingest("t", folder="in", record_key="id", once=True, on_error="quarantine")


def retry(**file_options):
    notices = []
    parka.ingest("t", retry_quarantine=True, on_notice=notices.append, file_options=file_options)
    return "\n".join(notices)


@pytest.mark.parametrize(
    ("first", "later", "value"),
    [
        ("1.234,5", "1.234", 1234),
        ("2,5", "1,234", 1.234),
        ("31/01/2024", "01/02/2024", date(2024, 2, 1)),
        ("31.01.2024", "01/02/2024", date(2024, 2, 1)),
        ("01/31/2024", "01/02/2024", date(2024, 1, 2)),
    ],
)
@pytest.mark.parametrize("ordering", [None, "v"])
def test_what_earlier_files_proved_holds(first, later, value, ordering):
    write(f"id\tv\n1\t{first}\n", ordering_fields=ordering)
    parka.HudiTable("t").upsert(parka.HudiTable("t").read_snapshot().to_arrow())
    with pytest.warns(parka.InputWarning, match="was read as in earlier files"):
        write(f"id\tv\n2\t{later}\n")
    assert column("v")[1] == value


@pytest.mark.parametrize(
    ("earlier", "later", "option"),
    [
        (["2,5", "2.5"], "id\tv\tw\n9\t1.234\t1\n", "decimal"),
        (["2.5", "2,5"], "id\tv\tw\n9\t1.234\t1\n", "decimal"),
        (["2,5"], "id\tv\tw\n9\t1\t1.234\n", "decimal"),
        (["2,5"], "id,v,w\n9,1.234,1\n", "decimal"),
        (["31/01/2024", "01/31/2024"], "id,v,w\n9,01/02/2024,1\n", "date-order"),
        (["01.31.2024"], "id,v,w\n9,01.02.2024,1\n", "date-order"),
        (["01.02.2024"], "id,v,w\n9,01/02/2024,1\n", "date-order"),
    ],
)
def test_a_doubt_that_earlier_files_leave_is_refused(earlier, later, option):
    for value in earlier:
        write(f"id\tv\tw\n1\t{value}\t1\n")
    with pytest.raises(parka.BadInputError, match=f"two ways; set the file option {option}"):
        write(later)


def test_numbers_of_json_leave_a_column_its_decimal_comma():
    write("id\tv\n1\t2,5\n")
    write('{"id": 2, "v": 1.234}\n')
    with pytest.warns(parka.InputWarning, match="decimal comma"):
        write("id\tv\n3\t1.234\n")
    assert column("v") == [2.5, 1.234, 1234]


def test_files_of_two_forms_that_arrive_together_are_each_read_in_their_own():
    take("0.tsv", "id\tn\n0\t0.5\n")
    Path("in/1.tsv").write_text("id\tn\n1\t1.5\n2\t2.500\n")
    assert take("2.tsv", "id\tn\n3\t1,5\n4\t2.500\n").num_quarantined == 0
    assert column("n") == [0.5, 1.5, 2.5, 1.5, 2500]


def test_a_retried_line_is_read_as_its_file_was():
    take("1.tsv", "id\tn\tq\n1\t1,5\t1\n")
    take("2.tsv", "id\tn\tq\n2\t1.234,5\t1\n3\t2.500\tfree\n4\t2.500\t1\n5\t1.5\tfree\n")
    assert "line 5 stays" in retry(null="free")
    assert column("n") == [1.5, 1234.5, 2500, 2500]


def test_a_retried_line_stays_if_files_have_differed():
    take("1.tsv", "id\tn\tq\n1\t1.5\t1\n")
    take("2.tsv", "id\tn\tq\n2\t2,5\t1\n3\t2.500\tfree\n")
    assert "set the file option decimal" in retry(null="free")
    retry(null="free", decimal=",")
    assert column("n") == [1.5, 2.5, 2500]


def test_a_retried_date_has_the_order_of_its_file():
    take("1.csv", "id,day,q\n1,2024-01-01,1\n")
    take("2.csv", "id,day,q\n2,01/31/2024,1\n3,01/02/2024,free\n4,31/01/2024,free\n")
    retry(null="free")
    assert column("day") == [date(2024, 1, 1), date(2024, 1, 31), date(2024, 1, 2)]


def test_a_retry_does_not_guess_what_is_null():
    take("1.csv", "id,land,q\n1,NO,1\n")
    take("2.csv", '"id","land","q"\n2,PE,1\n3,NA,free\n')
    assert "could be text or null" in retry(column_types="q:string")
    retry(null="free")
    assert column("land") == ["NO", "PE", "NA"]


def test_a_retried_line_has_null_in_a_column_that_came_later():
    take("1.csv", "id,n\n1,1\n")
    take("2.csv", "id,n\n2,free\n")
    take("3.csv", "id,n,city\n3,1,oslo\n")
    retry(null="free")
    assert (column("id"), column("city")) == ([1, 2, 3], [None, None, "oslo"])


@pytest.mark.parametrize("old", ["id,v\n", "id,v", "Sales\n\nid,v\n"])
def test_a_file_that_had_only_its_header_may_be_filled(old):
    take("0.csv", "id,v\n0,z\n")
    take("s.csv", old)
    assert take("s.csv", old + "\n1,a\n").num_quarantined == 0
    assert take("s.csv", old + "\n1,a\n2,b\n").num_quarantined == 1
    assert column("id") == [0, 1]


@pytest.mark.parametrize("only_partitions", [False, True])
def test_input_without_rows_empties_a_table_only_on_purpose(only_partitions):
    write("id,v\n1,a\n")
    table = parka.HudiTable("t")
    no_rows = table.read_snapshot().to_arrow().slice(0, 0)
    pq.write_table(no_rows, "a.parquet")
    Path("parts").mkdir()
    for name, content in {"a.json": "[]", "parts/a.csv": "id,v\n", "b.csv": "Error\n"}.items():
        Path(name).write_text(content)
    frames = [pd.DataFrame(), pd.DataFrame(columns=["error"]), pa.table({})]
    for data in ["a.json", "parts/a.csv", "parts", "b.csv", "a.parquet", *frames]:
        with pytest.raises(parka.BadInputError, match="is empty.*use delete"):
            table.overwrite(data, only_partitions=only_partitions)
    assert column("id") == [1]

    Path("parts/b.csv").write_text("id,v\n2,b\n")
    table.overwrite("parts")
    assert column("id") == [2]
    table.overwrite(no_rows)
    assert column("id") == []


def test_partition_values_keep_their_spelling():
    write("id,version\n1,1.10\n2,1.1\n", partition_by="version")
    assert column("version") == ["1.10", "1.1"]


@pytest.mark.parametrize("line", ["1E3,1000", "1.0E+03,1000", "1000,1e3"])
def test_another_spelling_is_not_the_same_key_or_partition(line):
    write("id,part,v\n1000,1000,keep\n", partition_by="part")
    with pytest.raises(parka.BadInputError, match="would become one with another spelling"):
        write(f"id,part,v\n{line},other\n")
    assert column("v") == ["keep"]
    write(f"id,part,v\n{line},other\n", file_options={"column-types": "id:int64,part:int64"})
    assert column("v") == ["other"]
    write("id,part,v\n1000.0,1000.0,from pandas\n")
    assert column("v") == ["from pandas"]


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        (pa.timestamp("us", "UTC"), "2024-01-01T10:00:00.123456789Z", datetime(2024, 1, 1, 10, 0, 0, 123456, UTC)),
        (pa.timestamp("us"), "9999-12-31 23:59:59.9999999", datetime.max),
        (pa.timestamp("us"), "12/31/1969 11:59:59.9999999 PM", datetime(1969, 12, 31, 23, 59, 59, 999999)),
        (pa.time64("us"), "10:00:00.1234567", time(10, 0, 0, 123456)),
        (pa.duration("us"), "PT1.0000019S", timedelta(seconds=1, microseconds=1)),
    ],
)
def test_digits_below_a_microsecond_are_cut(kind, text, value):
    parka.HudiTable.create("t", pa.schema({"id": pa.int64(), "at": kind}), "id")
    for content in (f"id,at\n1,{text}\n", json.dumps({"id": 2, "at": text})):
        with pytest.warns(parka.InputWarning, match="'at' has digits below a microsecond"):
            write(content)
    assert column("at") == [value, value]


@pytest.mark.parametrize("layout", [{"record_key": "at"}, {"record_key": "id", "ordering_fields": "at"}])
def test_a_key_or_ordering_value_is_not_cut(layout):
    table = parka.HudiTable.create("t", pa.schema({"id": pa.int64(), "at": pa.timestamp("us")}), **layout)
    Path("a.csv").write_text("id,at\n1,2024-01-01 10:00:00.1234567\n")
    with warnings.catch_warnings(), pytest.raises(parka.BadInputError, match="too precise"):
        warnings.simplefilter("error")
        table.upsert("a.csv")
