"""Any text can be a partition value of a table that was made with the defaults."""

import pyarrow as pa
import pytest

import parka

VALUES = [
    *[None, "", "__HIVE_DEFAULT_PARTITION__", "default", " ", "a", "A", "a ", "a/b", "a/", "/", "a%2Fb", "%", "%~"],
    *[".", "..", "...", "%2E", "../out", ".hoodie", ".hoodie_partition_metadata", ".hidden", "_x", "p=a", "=", "a\\b"],
    *["\0", "a\nb", "\x7f", "é", "e\u0301", "x" * 255, "x" * 256, "x" * 5000, "x" * 5000 + "y", "/" * 90, "€" * 90],
]


@pytest.mark.parametrize(
    ("table_type", "partition_by", "options"),
    [
        ("cow", "p", {}),
        ("mor", ["p", "q"], {"hoodie.metadata.enable": "true"}),
        ("cow", "p", {"hoodie.datasource.write.hive_style_partitioning": "true"}),
    ],
)
def test_each_reads_back_and_is_found(tmp_path, table_type, partition_by, options):
    data = pa.table({"id": range(len(VALUES)), "p": VALUES, "q": VALUES[::-1]})
    layout = {"record_key": "id", "partition_by": partition_by, "table_type": table_type, "options": options}
    for _ in range(2):
        parka.write_hudi(tmp_path / "t", data, **layout)
    table = parka.HudiTable(tmp_path / "t")
    assert table.read_snapshot().to_arrow().sort_by("id") == data
    assert [path.name for path in tmp_path.iterdir()] == ["t"]

    # Hudi has one folder for null, the empty string and that folder's own name.
    folders = {each.partition for each in table.file_slices()}
    assert len(folders) == len(VALUES) - (2 if partition_by == "p" else 0)
    for number, value in enumerate(VALUES):
        if value is not None and "\0" not in value:
            assert table.read_snapshot(filter=[("p", "=", value)]).to_arrow()["id"].to_pylist() == [number]
    assert table.verify() == []


def test_an_overwrite_tells_long_values_apart(tmp_path):
    first, second = "x" * 300, "x" * 300 + "y"
    parka.write_hudi(tmp_path, pa.table({"id": [1, 2], "p": [first, second]}), record_key="id", partition_by="p")
    table = parka.HudiTable(tmp_path)
    table.overwrite(pa.table({"id": [3], "p": [first]}), only_partitions=True)
    assert sorted(table.read_snapshot().to_arrow()["id"].to_pylist()) == [2, 3]
