"""A partial upsert of a wide table, against the upsert of whole rows that has the same effect."""

import statistics

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import parka
from answers import after_upserts, check, checksum
from harness import Bench, cleared, linked_copy, size_bytes, timed
from report import Comparison, Verdict
from shapes import SHAPES
from workload import KEY, ORDERING, reshaped

CHANGED = ("c0", "c1")
MOST_BYTES = 0.1


def changed_rows(stored: pa.Table) -> pa.Table:
    """One row in ten, with other values in two columns."""
    rows = stored.take(list(range(0, stored.num_rows, 10)))
    for name in CHANGED:
        rows = rows.set_column(rows.schema.get_field_index(name), name, pc.negate(rows[name]))
    return rows


def partial_upsert(bench: Bench) -> None:
    shape, folder = SHAPES["200 columns"], bench.memory / "partial"
    data = reshaped(bench.data, folder, bench.data.rows // shape.one_row_in, shape.columns, shape.layout)
    parka.write_hudi(folder / "stored", data.load, "append", KEY, ORDERING, table_type="mor")
    whole = changed_rows(pq.read_table(data.load))
    pq.write_table(whole, folder / "changed.parquet")
    wanted = after_upserts(data.load, folder / "changed.parquet")

    seconds, written = {}, {}
    for is_partial, rows in ((False, whole), (True, whole.select([KEY, ORDERING, *CHANGED]))):
        times = []
        for _ in range(bench.runs):
            table = parka.HudiTable(linked_copy(folder / "stored", folder / "written"))
            times.append(timed(lambda t=table, r=rows, p=is_partial: t.upsert(r, partial=p))[0])
        check("parka", checksum(table.read_snapshot().to_arrow()), wanted)
        seconds[is_partial] = statistics.median(times)
        written[is_partial] = size_bytes(folder / "written") - size_bytes(folder / "stored")

    step, share = f"Partial upsert of {len(CHANGED)} of {whole.num_columns} columns", written[True] / written[False]
    figure = f"{written[True] / 1e3:,.0f} KB, {share:.1%} of the bytes of whole rows"
    bench.report.comparisons.append(Comparison(step, seconds[True], "whole rows", seconds[False]))
    bench.report.notes.append(f"{step}, in {whole.num_rows:,} rows: {figure}.")
    bench.report.verdicts.append(Verdict(step, figure, "a tenth of the bytes", share <= MOST_BYTES))
    cleared(folder)
