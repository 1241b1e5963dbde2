"""The file option column-types."""

import json
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parka

COLUMNS = {
    "boolean": ("yes", pa.scalar(True)),
    "int32": ("7", pa.scalar(7, pa.int32())),
    "INT64": ("007", pa.scalar(7)),
    "float": ("1", pa.scalar(1, pa.float32())),
    "double": ("12", pa.scalar(12.0)),
    "decimal(9, 2)": ("1.5", pa.scalar(Decimal("1.50"), pa.decimal128(9, 2))),
    "date": ("2025-02-14", pa.scalar(date(2025, 2, 14))),
    "timestamp": ("2025-02-14", pa.scalar(datetime(2025, 2, 14))),
    "timestamptz": ("2025-02-14T01:00:00+01:00", pa.scalar(datetime(2025, 2, 14, tzinfo=UTC))),
    "duration": ("PT90S", pa.scalar(timedelta(seconds=90))),
    "uuid": ("AB" * 16, pa.scalar(b"\xab" * 16, pa.uuid())),
    "string": ("12", pa.scalar("12")),
    "binary": ("6162", pa.scalar(b"ab")),
}


def read(folder, name, text, types):
    (folder / name).write_text(text)
    return parka.read_files(folder / name, file_options={"column-types": types}).to_arrow()


def test_each_type(tmp_path):
    header = ",".join(f"c{number}" for number in range(len(COLUMNS)))
    line = ",".join(text for text, _ in COLUMNS.values())
    types = ", ".join(f"c{number}: {name}" for number, name in enumerate(COLUMNS))
    rows = read(tmp_path, "a.csv", f"{header}\n{line}\n", types)
    assert [column[0] for column in rows.columns] == [value for _, value in COLUMNS.values()]


def test_other_columns_are_inferred_and_json_may_lack_a_given_one(tmp_path):
    rows = read(tmp_path, "a.jsonl", '{"id": 1, "Unit Price": 2}\n', "Unit_Price:double,tip:double")
    assert rows.schema == pa.schema({"id": pa.int64(), "Unit_Price": pa.float64(), "tip": pa.float64()})
    assert rows.to_pylist() == [{"id": 1, "Unit_Price": 2.0, "tip": None}]


def test_a_path_names_a_member_or_the_items(tmp_path):
    text = '{"o": {"z": 1, "a b": {"c": 2}}, "l": [{"z": 3}], "tags": [[4]], "x.y": 5, "z": 6}\n'
    rows = read(tmp_path, "a.jsonl", text, "o.z:string,o.a b.c:string,l.z:string,tags[][]:string,x.y:string,p.q:date")
    wanted = {"o": {"z": "1", "a_b": {"c": "2"}}, "l": [{"z": "3"}], "tags": [["4"]], "x_y": "5", "z": 6}
    assert rows.to_pylist() == [wanted]


@pytest.mark.filterwarnings("ignore::parka.InputWarning")
@pytest.mark.parametrize("form", ['{"z": %s}', "[%s]", '[{"z": [%s]}]'])
def test_the_advice_for_a_nested_identifier_works(tmp_path, form):
    path = tmp_path / "a.jsonl"
    path.write_text(f'{{"id": 1, "o": {form % 1}}}')
    parka.write_hudi(tmp_path / "t", path, record_key="id")
    path.write_text(f'{{"id": 1, "o": {form % json.dumps("007")}}}')
    with pytest.raises(parka.BadInputError) as refusal:
        parka.write_hudi(tmp_path / "t", path)

    advice = re.search(r"set column-types to (\S+);", str(refusal.value))[1]
    parka.write_hudi(tmp_path / "t", path, file_options={"column-types": advice})
    assert parka.HudiTable(tmp_path / "t").read_snapshot().to_arrow().to_pylist() == [
        {"id": 1, "o": json.loads(form % 7)}
    ]


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ("fare", "takes NAME:TYPE, not 'fare'"),
        ("", "takes NAME:TYPE"),
        ("fare:real", "the types are boolean"),
        ("fare:decimal(39,0)", "not 'fare:decimal"),
        ("fare:decimal(2,3)", "not 'fare:decimal"),
        ("fare:double,FARE:float", "twice"),
        ("fares:double", "'fares', but .*a.csv has no column of that name"),
        ("fare.z:double", "'fare.z', but .*a.csv has no column of that name"),
        ("fare:int64", "line 2: column 'fare': '1.5' is not a valid int64"),
    ],
)
def test_refusals(tmp_path, types, message):
    with pytest.raises(parka.BadInputError, match=message):
        read(tmp_path, "a.csv", "id,fare\n1,1.5\n", types)


def test_parquet_keeps_its_own_types(tmp_path):
    pq.write_table(pa.table({"id": [1]}), tmp_path / "a.parquet")
    with pytest.raises(parka.BadInputError, match="a.parquet is Parquet"):
        parka.read_files(tmp_path / "a.parquet", file_options={"column-types": "id:double"})
