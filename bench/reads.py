"""The steps that time queries."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import parka
from answers import after_upserts, check, checksum
from engines import Parka, base_files, hudi_rs_changes, hudi_rs_scan, polars_scan
from harness import COW, DELTA, MOR, Bench, Read, cleared
from report import Target
from workload import KEY, tenth_of


def cow_scan(bench: Bench) -> None:
    ours = bench.full_scan(COW)
    files, columns = base_files(bench.stored(COW)), pq.read_schema(bench.data.load).names
    polars = Read("Polars, same files", partial(polars_scan, files, columns), ours.wanted)
    bench.compare("COW scan", ours, polars, Target.speedup(1), peer=True)


def meta_scan(bench: Bench, step: str = "COW scan with meta columns", writer: Parka = COW) -> None:
    table = bench.stored(writer)
    wanted = checksum(pq.read_table(base_files(table), partitioning=None))
    ours = Read(writer.name, partial(writer.scan, table, meta=True), wanted)
    hudi_rs = Read("hudi-rs, same table", partial(hudi_rs_scan, table), wanted)
    bench.compare(step, ours, hudi_rs, Target.speedup(1), peer=True)


def mor_scan(bench: Bench) -> None:
    table, wanted = bench.after_five_upserts()
    ours = Read(MOR.name, partial(MOR.scan, table), wanted)
    bench.compare("MOR scan after five upserts", ours, bench.full_scan(COW), Target.within(1.25))


def _read_of_new_commit(who: str, table: Path, batch: Path) -> Read:
    before = parka.HudiTable(table).latest_commit()
    MOR.upsert(table, batch)
    return Read(who, lambda: parka.HudiTable(table).read_incremental(before).to_arrow(), after_upserts(batch))


def incremental(bench: Bench) -> None:
    step, table = "Incremental read of a 1% MOR commit", bench.copy(MOR)
    ours = _read_of_new_commit(MOR.name, table, bench.data.batch("uniform", 0))
    bench.compare(step, ours, bench.full_scan(MOR), Target.speedup(10))

    start, columns = parka.HudiTable(table).timeline()[0], list(ours.wanted.columns)
    since = start.completion_time or start.requested_time
    with_meta = ours._replace(
        run=lambda: parka.HudiTable(table).read_incremental(start, meta=True).to_arrow().select(columns)
    )
    hudi_rs = Read("hudi-rs, same table", lambda: hudi_rs_changes(table, since).select(columns), ours.wanted)
    bench.compare(f"{step}, with meta columns", with_meta, hudi_rs, Target.speedup(20), peer=True)

    tenth, small = tenth_of(bench.data, bench.memory / "tenth-input"), cleared(bench.memory / "tenth")
    MOR.load(small, tenth.load)
    other = _read_of_new_commit("The same on a tenth of the table", small, tenth.batch("uniform", 0))
    bench.compare(step, ours, other, Target.within(1.5))


def _image(changes: pa.Table, side: str) -> pa.Table:
    return pa.Table.from_struct_array(changes[side].drop_null())


def _time_cdc(bench: Bench, step: str, writer: Parka, target: Target) -> None:
    table, batch = bench.copy(writer), bench.data.batch("uniform", 0)
    start = parka.HudiTable(table).latest_commit()
    writer.upsert(table, batch)

    def read() -> pa.Table:
        return parka.HudiTable(table).read_cdc(start).to_arrow()

    replaced = pq.read_table(bench.data.load, filters=pc.field(KEY).isin(pq.read_table(batch)[KEY].combine_chunks()))
    check(writer.name, checksum(_image(read(), "before")), checksum(replaced))
    check(writer.name, checksum(_image(read(), "after")), after_upserts(batch))
    bench.compare(step, Read(writer.name, read, checksum(read())), bench.full_scan(writer), target)


def cdc(bench: Bench) -> None:
    _time_cdc(bench, "CDC read of a 1% COW commit, CDC on", replace(COW, cdc=True), Target.speedup(10))
    _time_cdc(bench, "CDC read of a 1% MOR commit", MOR, Target.within(1.25))


def one_key(bench: Bench) -> None:
    key = pq.read_table(bench.data.load, columns=[KEY])[KEY][bench.data.rows // 3].as_py()
    wanted, table = checksum(pq.read_table(bench.data.load, filters=pc.field(KEY) == key)), bench.stored(COW)
    ours = Read(COW.name, lambda: parka.HudiTable(table).read_snapshot(filter=f"{KEY} = {key}").to_arrow(), wanted)
    theirs = Read(DELTA.name, lambda: DELTA.scan(bench.stored(DELTA), f"{KEY} = {key}"), wanted)
    bench.compare("Lookup of one key", ours, theirs, Target.speedup(5), peer=True)
