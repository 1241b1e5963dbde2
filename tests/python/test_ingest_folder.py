"""`parka ingest` from a folder: each file once, and each bad record once in the quarantine."""

import base64
import csv
import gzip
import io
import json
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from ingesting import eventually, kill_at_random, rows, running, types
from processes import read_line, started

import parka
from support import files_under, soak_count


@pytest.fixture(autouse=True)
def landing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("landing").mkdir()


def land(name, content, mtime=None):
    path = Path("landing", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    if mtime is not None:
        os.utime(path, (mtime, mtime))


def once(**arguments):
    return parka.ingest("t", folder="landing", once=True, **arguments)


def create(**arguments):
    schema = pa.schema({"id": pa.int64(), "ts": pa.int64(), "city": pa.string()})
    options = {"hoodie.write.set.null.for.missing.columns": True} | arguments.pop("options", {})
    return parka.HudiTable.create("t", schema, options=options, **arguments)


def test_each_file_is_taken_once_whatever_its_name_or_date():
    assert once() == parka.IngestTotals(0, 0, 0, 0)
    assert not os.path.exists("t")
    land("m.csv", "n\n1\n")
    assert once() == parka.IngestTotals(1, 1, 0, 0)
    land("a.csv", "n\n2\n", mtime=1)
    land("deep/er/m.csv", "n\n1\n")
    land("no suffix", '{"n": 3}', mtime=4e9)
    land(os.fsdecode(b"caf\xe9.jsonl.gz"), gzip.compress(b'{"n": 4}\n'))
    land("day.temperature.part1.csv", "n\n5\n")
    pq.write_table(pa.table({"n": [6]}), "landing/p.parquet")
    before = files_under("t")
    assert parka.ingest_lag("t", folder="landing") == 6
    assert files_under("t") == before
    assert once().num_records == 6
    assert once() == parka.IngestTotals(0, 0, 0, 0)
    assert rows("t", "n") == [1, 1, 2, 3, 4, 5, 6]


def test_a_touched_or_copied_file_is_old_and_other_bytes_are_new():
    land("a.csv", "n\n1\n", mtime=1000)
    once()
    os.utime("landing/a.csv", (2000, 2000))
    shutil.copytree("landing", "moved")
    assert once().num_commits == parka.ingest("t", folder="moved/", once=True).num_commits == 0
    for value in (2, 1):
        land("a.csv", f"n\n{value}\n", mtime=1000)
        assert once().num_records == 1
    assert rows("t", "n") == [1, 1, 2]


def test_a_file_that_grew_is_not_taken_twice():
    land("a.csv", "n\n1\n")
    once()
    land("a.csv", "n\n1\n2\n")
    with pytest.raises(parka.BadInputError, match="a.csv has grown since it was ingested"):
        once()
    assert once(on_error="quarantine").num_quarantined == 1
    assert (rows("t", "n"), rows("t_quarantine", "position")) == ([1], ["a.csv"])


def test_a_file_is_left_while_it_has_a_temporary_name_or_is_empty_or_open():
    names = [".a.csv", "_SUCCESS", "b.csv.tmp", "c.tmp.csv", "d.csv.TMP-9f", "e.csv.part", "f.csv._COPYING_", "g.csv~"]
    names += ["h.csv.crdownload", "_temporary/0/i.csv", ".staging/j.csv", "k.csv.inprogress.77", "~$l.csv", "m.temp"]
    for number, name in enumerate(names):
        land(name, f"n\n{number}\n")
    land("empty.csv", "")
    with open("landing/open.csv", "w") as writing:
        print("n\n100", file=writing, flush=True)
        assert once().num_commits == 0
        print("101", file=writing)
    land("empty.csv", "n\n102\n")
    for number, name in enumerate(names):
        os.rename(f"landing/{name}", f"landing/{number}.csv")
    once()
    assert rows("t", "n") == [*range(len(names)), 100, 101, 102]


def test_files_are_applied_oldest_first_and_can_delete():
    land("z.csv", "id,v\n1,old\n2,old\n", mtime=1)
    land("a.csv", "id,v\n1,new\n", mtime=2)
    land("b.jsonl", '{"id": 2, "_hoodie_is_deleted": true}', mtime=3)
    once(record_key="id", table_type="mor")
    assert rows("t", "id", "v") == [(1, "new")]
    assert list(types("t")) == ["id", "v"]


def test_a_new_field_gets_its_type_once_it_has_a_value():
    land("0.csv", "id,late,o\n", mtime=0)
    assert once(record_key="id").num_commits == 0
    land("1.jsonl", '{"id": 1, "late": null, "o": {"a": 1}}', mtime=1)
    once(record_key="id")
    assert list(types("t")) == ["id", "late", "o"]
    land("2.csv", "id,late,o,fare\n2,,,1.5\n", mtime=2)
    # The value comes long after the first batch, which is all that the first guess sees.
    land("3.jsonl", '{"id": 3, "late": null}\n' * 50_000 + '{"id": 4, "late": 7, "o": {"b": "x"}}', mtime=3)
    assert once(memory_limit="16MB").num_records == 50_002
    assert types("t") == {"id": "int64", "o": "struct<a: int64, b: string>", "fare": "double", "late": "int64"}
    assert rows("t", "id", "fare", "late") == [(1, None, None), (2, 1.5, None), (3, None, None), (4, None, 7)]


BAD_LINES = {
    "a.csv": ("id,ts,city\n1,1,oslo\n{}\n3,1,lima\n", 3),
    "a.jsonl": ('{{"id": 1, "ts": 1}}\r\n\r\n{}\r\n{{"id": 3, "ts": 1}}\r\n', 3),
    "a.json": ('[\n  {{"id": 1,\n   "ts": 1}},\n  {},\n  {{"id": 3, "ts": 1}}\n]', 4),
}


@pytest.mark.parametrize(
    ("name", "line", "reason", "kept"),
    [
        ("a.csv", 'two,1,"a ""b""\nc"', "column 'id'", True),
        ("a.csv", "2,1", "2 cells instead of 3", True),
        ("a.csv", "2,1,a,b", "4 cells instead of 3", True),
        ("a.csv", ",1,rome", "the key column 'id' is null", False),
        ("a.csv", "2,,rome", "the ordering column 'ts' is null", False),
        ("a.csv", "2,1,..", "cannot be a partition", False),
        ("a.jsonl", '{"id": 2, "junk": 1, "ts": ', "cut off", True),
        ("a.jsonl", "[2]", "expected a record", True),
        ("a.jsonl", '{"id": 2.5, "ts": 1, "junk": 1}', "column 'id'", True),
        ("a.jsonl", '{"junk": 1}', "the key column 'id' is null", False),
        ("a.json", '{"id": 2,\n "ts": "soon"}', "column 'ts'", True),
    ],
)
def test_a_bad_record_stops_with_its_line_or_goes_to_the_quarantine(name, line, reason, kept):
    unescaped = {"hoodie.datasource.write.partitionpath.urlencode": "false"}
    create(record_key="id", ordering_fields="ts", partition_by="city", options=unescaped)
    text, number = BAD_LINES[name]
    land("good.csv", "id,ts,city\n0,1,oslo\n", mtime=1)
    land(name, text.format(line))
    for _ in range(2):
        with pytest.raises(parka.BadInputError, match=f"landing/{name}, line [{number}{number + 1}]: .*{reason}"):
            once()
        assert rows("t", "id") == [0]
    assert not os.path.exists("t_quarantine")

    assert once(on_error="quarantine") == parka.IngestTotals(1, 3, 1, 0)
    assert once(on_error="quarantine").num_commits == 0
    assert (rows("t", "id"), list(types("t"))) == ([0, 1, 3], ["id", "ts", "city"])
    [(position, why, record)] = rows("t_quarantine", "position", "reason", "record")
    assert (position, reason in why) == (f"{name}, line {number}", True)
    assert record == line if kept else any(json.loads(record).values())


@pytest.mark.parametrize("seed", range(soak_count(4, 60)))
def test_every_line_of_a_large_file_ends_in_exactly_one_table(seed):
    chance = random.Random(seed)
    share, line_end = chance.choice([0.001, 0.05, 0.6]), chance.choice(["\n", "\r\n"])
    good, bad, text, line = [], [], io.StringIO(), 1 + seed % 2
    writer = csv.writer(text, lineterminator=line_end)
    if seed % 2:
        writer.writerow(["id", "ts", "city"])
    for number in range(8000):
        row = {"id": number, "ts": 1, "city": chance.choice(["oslo", 'a "b",\nc', "{" * 90])}
        fault = chance.choice(["type", "null", "form"]) if chance.random() < share else None
        row |= {"type": {"ts": "x"}, "null": {"id": None}}.get(fault, {})
        if seed % 2:
            writer.writerow([*row.values(), *["extra"] * (fault == "form")])
        else:
            text.write(json.dumps(row)[: -3 if fault == "form" else None] + line_end)
        bad.append(f"f, line {line}") if fault else good.append((number, row["city"]))
        line += 1 + (seed % 2 and row["city"].count("\n"))
    create(record_key="id", ordering_fields="ts")
    land("f", text.getvalue())
    once(on_error="quarantine", memory_limit="8MB", format="csv" if seed % 2 else "jsonl")
    assert rows("t", "id", "city") == good
    assert rows("t_quarantine", "position") == sorted(bad)


def test_a_file_with_more_bad_records_than_memory_holds_is_quarantined_whole():
    create()
    land("a.csv", "id\n1\n" + "x\n" * 20_000)
    assert once(on_error="quarantine", memory_limit="4MB") == parka.IngestTotals(1, 1, 1, 0)
    [(position, reason)] = rows("t_quarantine", "position", "reason")
    assert (rows("t", "id"), position, "more records are bad" in reason) == ([], "a.csv", True)


def test_a_file_that_cannot_be_read_is_quarantined_whole_once_there_is_a_table():
    land("cut.csv.gz", gzip.compress(b"n\n1\n")[:-6], mtime=1)
    with pytest.raises(parka.BadInputError, match="cut.csv.gz is compressed, and cut off: there is no table"):
        once(on_error="quarantine")
    assert os.listdir() == ["landing"]
    land("good.csv", "n,s\n2,Größe\n".encode("utf-16"), mtime=2)
    land("mixed.jsonl", '{"n": 3, "s": "é"}\n'.encode() + b'{"n": 4, "s": "\xff"}\n', mtime=3)
    once(on_error="quarantine", quarantine="bad", file_options={"column-types": "n:int64"})
    pq.write_table(pa.table({"n": [[5]], "s": [None]}), "landing/list.parquet")
    pq.write_table(pa.table({"n": [6.0, 6.5], "s": [None, None]}), "landing/real.parquet")
    with pytest.raises(parka.SchemaMismatchError, match="list.parquet: column 'n'"):
        once()
    once(on_error="quarantine", quarantine="bad")
    assert rows("t", "n", "s") == [(2, "Größe"), (3, "é"), (6, None)]
    assert rows("bad", "position", "base64", "record") == [
        ("cut.csv.gz", False, None),
        ("list.parquet", False, None),
        ("mixed.jsonl, line 2", True, base64.b64encode(b'{"n": 4, "s": "\xff"}').decode()),
        ("real.parquet, row 2", False, '{"n":6.5,"s":null}'),
    ]


def test_bad_records_wait_for_a_quarantine_that_cannot_be_written():
    create()
    parka.write_hudi("other", pa.table({"id": ["x"]}), record_key="id")
    land("a.csv", "id\n1\nx\n")
    with pytest.raises(parka.SchemaMismatchError, match="quarantine table other, whose records are kept"):
        once(on_error="quarantine", quarantine="other")
    assert once().num_commits == 0
    assert (rows("t", "id"), rows("t_quarantine", "record"), rows("other", "id")) == ([1], ["x"], ["x"])


@pytest.mark.slow
def test_a_table_and_its_quarantine_may_be_on_s3(lake):
    for number in (1, 2):
        land(f"{number}.csv", f"n\n{number}\nbad,{number}\n")
        assert parka.ingest(f"{lake.uri}/t/", folder="landing", once=True, on_error="quarantine").num_records == 2
    assert (rows(f"{lake.uri}/t", "n"), rows(f"{lake.uri}/t_quarantine", "record")) == ([1, 2], ["bad,1", "bad,2"])
    with pytest.raises(parka.UnsupportedError, match="a local folder or from S3"):
        parka.ingest("t", folder="gs://landing", once=True)


def test_what_is_left_of_a_table_is_refused_and_not_founded_for_ever():
    Path("t/.hoodie").mkdir(parents=True)
    Path("t/.hoodie/hoodie.properties.backup").touch()
    land("a.csv", "id\n1\n")
    with pytest.raises(parka.CorruptTableError, match=r"hoodie\.properties is gone"):
        once(record_key="id", on_error="quarantine")
    shutil.rmtree("t")
    assert once(record_key="id").num_records == 1


def test_a_wrong_setting_quarantines_nothing():
    land("a.csv", "id\n1\n")
    for arguments, message in [
        ({"record_key": "di"}, "the record key field 'di' is not a column"),
        ({"file_options": {"delimitter": ";"}}, "no file option 'delimitter'"),
        ({"format": "debezium"}, "must be csv"),
        ({"commit_every": "30"}, "commit_every must be a time"),
        ({"kafka": "127.0.0.1:1"}, "either Kafka or a folder"),
        ({"folder": "absent"}, "cannot list absent"),
    ]:
        with pytest.raises(parka.BadInputError, match=message):
            parka.ingest("t", **{"folder": "landing", "once": True, "on_error": "quarantine", **arguments})
        assert os.listdir() == ["landing"]


def test_the_record_of_files_stays_small_and_follows_services_and_a_restore():
    table = create(table_type="mor", options={"hoodie.clean.commits.retained": 300})
    count, commits = soak_count(40, 270), []

    def land_next(commit):
        commits.append(commit)
        if len(commits) < count:
            land(f"{len(commits)}.csv", f"id\n{len(commits)}\n")

    land("0.csv", "id\n0\n")
    parka.ingest("t", folder="landing", commit_every="1ms", on_commit=land_next, stop=lambda: len(commits) == count)
    assert max(len(commit.checkpoint) for commit in commits) < 200
    assert len(files_under("t/.hoodie/parka.ingest")) == sum(int(digit, 16) for digit in f"{count:x}")
    assert once().num_commits == 0

    # Into the middle of a merged segment.
    table.restore(commits[20])
    assert parka.ingest_lag("t", folder="landing") == count - 21
    assert once().num_records == count - 21
    for number in range(count, count + 12):
        land(f"{number}.csv", f"id\n{number}\n")
        assert once().num_records == 1
    assert rows("t", "id") == list(range(count + 12))

    min(files_under("t/.hoodie/parka.ingest")).unlink()
    with pytest.raises(parka.CorruptTableError, match="record of the files that were ingested"):
        once()


def test_the_checkpoint_outlives_the_archival_of_its_commit():
    options = {"hoodie.keep.min.commits": 3, "hoodie.keep.max.commits": 4, "hoodie.clean.commits.retained": 1}
    table, commits = create(options=options), []
    land("a.csv", "id\n1\n")
    once(on_commit=commits.append)
    for number in range(8):
        table.append(pa.table({"id": [100 + number], "ts": [1], "city": ["oslo"]}))
    assert commits[0].requested_time not in [instant.requested_time for instant in table.timeline()]
    land("b.csv", "id\n2\n")
    assert once().num_records == 1
    assert rows("t", "id")[:3] == [1, 2, 100]


def test_a_second_runner_stops_and_applies_nothing_twice():
    land("a.csv", "n\n1\n")
    once()

    def overtake():
        once()
        return False

    land("b.csv", "n\n2\n")
    with pytest.raises(parka.CommitConflictError, match="is another ingest of folder running"):
        once(stop=overtake)
    assert rows("t", "n") == [1, 2]


def test_kills_neither_repeat_nor_lose_a_record(cli):
    create(table_type="mor")
    rounds = soak_count(20, 300)

    def feed(number):
        for part in range(3 * number, 3 * number + 3):
            land(f"{part}.jsonl", f'{{"id": {part}}}\nbad {part}\n')
            land(f"{part}.csv", f"id\n{-1 - part}\n")

    kill_at_random(cli, ["t", "--folder", "landing", "--on-error", "quarantine"], rounds, feed)
    once(on_error="quarantine")
    assert rows("t", "id") == list(range(-3 * rounds, 3 * rounds))
    assert rows("t_quarantine", "record") == sorted(f"bad {part}" for part in range(3 * rounds))


def test_a_running_ingest_finds_new_files_and_an_exception_in_a_callback_ends_it():
    with running("t", folder="landing") as run:
        for number in (1, 2):
            land("next.tmp", f"n\n{number}\n")
            os.rename("landing/next.tmp", f"landing/{number}.csv")
            run.taken(number)
    assert run.outcome.result() == parka.IngestTotals(2, 2, 0, 0)
    assert run.commits[-1].checkpoint == parka.HudiTable("t").checkpoint("folder")
    land("3.csv", "n\n3\n")
    with running("t", folder="landing", on_commit=lambda _: 1 / 0) as run:
        eventually(run.outcome.done)
    assert isinstance(run.outcome.exception(), ZeroDivisionError)
    assert rows("t", "n") == [1, 2, 3]


def test_a_running_ingest_goes_on_through_changes_of_type_and_version():
    with running("t", folder="landing", record_key="n") as run:
        for number, change in enumerate([{"type": "mor"}, {"hoodie.table.version": 6}, {"hoodie.table.version": 9}], 1):
            land("next.tmp", f"n\n{number}\n")
            os.rename("landing/next.tmp", f"landing/{number}.csv")
            run.taken(number)
            parka.HudiTable("t").set_properties(change)
    assert rows("t", "n") == [1, 2, 3]


def test_the_command_reports_each_commit_and_a_signal_ends_it_well(cli):
    land("a.csv", "n\n1\n2,3\n")
    arguments = ("ingest", "t", "--folder", "landing", "--on-error", "quarantine")
    with started(cli, *arguments, stderr=subprocess.PIPE) as process:
        assert b"chose the types n int64" in read_line(process.stderr)
        assert read_line(process.stderr).endswith(
            b": 2 records, 1 inserted, 0 updated, 0 deleted, 0 late, 1 quarantined\n"
        )
        process.send_signal(signal.SIGTERM)
        assert process.wait(10) == 0
    assert cli(*arguments, "--once").stderr.endswith("Z info: Nothing new.\n")
    for wrong in ([], ["--kafka", "b"], ["--folder", "x", "--skip-lost"], ["--folder", "x", "--commit-every", "3"]):
        cli("ingest", "t", *wrong, status=2)


def test_without_librdkafka_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setenv("PARKA_LIBRDKAFKA", "./absent.so")
    with pytest.raises(parka.UnsupportedError, match="apt-get install librdkafka1"):
        parka.ingest("t", kafka="127.0.0.1:1", topic="orders")
