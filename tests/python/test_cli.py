"""The `parka` command, as a person or a script uses it."""

import json
import os
import re
import signal
import subprocess
import time
from datetime import UTC, datetime, timedelta

import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
import pytest
from processes import on_terminal, read_line, started

import parka
from support import files_under

COMMANDS = [
    *(
        "upsert",
        "append",
        "overwrite",
        "delete",
        "erase",
        "drop-partitions",
        "alter",
        "replace",
        "clone",
        "drop",
        "ingest",
        "mirror",
        "read",
        "changes",
        "lookup",
        "describe",
        "timeline",
        "files",
    ),
    *("doctor", "verify", "report"),
    *(
        "compact",
        "cluster",
        "clean",
        "archive",
        "maintain",
        "index",
        "publish",
        "savepoint",
        "hold",
        "restore",
        "rollback",
        "repair",
    ),
]
HEADER = "id,ts,city,fare\n"
RIDES = HEADER + "1,100,oslo,12.5\n2,100,oslo,4.5\n3,100,lima,30.5\n"
LAYOUT = ("--key", "id", "--ordering", "ts", "--partition-by", "city")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rides.csv").write_text(RIDES)
    return tmp_path


@pytest.fixture
def loaded(cli):
    """Makes the merge-on-read table `trips`, and returns its first commit."""
    return json.loads(cli("upsert", "trips", "rides.csv", *LAYOUT, "--type", "mor", "--json").stdout)


def write(cli, command, rows, *flags):
    return json.loads(cli(command, "trips", "-", "--format", "csv", "--json", *flags, stdin=HEADER + rows).stdout)


def records(cli, *arguments):
    return [json.loads(line) for line in cli(*arguments, "--format", "jsonl").stdout.splitlines()]


def fares(cli, *flags, command="read"):
    return sorted((row["id"], row["fare"]) for row in records(cli, command, "trips", *flags))


def cells(text):
    return [line.split() for line in text.splitlines()]


# Help and wrong calls.


def test_the_overview_lists_every_command(cli):
    overview = cli("--help").stdout
    assert re.findall(r"^  ([a-z-]+)  ", overview, re.MULTILINE) == [*COMMANDS, "sql", "pipeline", "completion"]
    assert cli(status=2).stderr == overview
    assert cli("--version").stdout == f"parka {parka.__version__}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_the_examples_in_help_run(cli, folder, loaded, command):
    (folder / "corrections.jsonl").write_text('{"id": 1, "ts": 200, "city": "oslo", "fare": 14.5}\n')
    (folder / "cancelled.csv").write_text("id\n2\n")
    text = cli(command, "--help").stdout
    assert cli("help", command).stdout == cli(command, "trips", "-h").stdout == text
    examples = text.split("Example:\n")[1]
    assert f"parka {command} " in examples
    examples = examples.replace(" --every 1m", "")  # That would never end.
    subprocess.run(["bash", "-ec", examples], env=cli.environment, check=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("upsret t f", "did you mean 'upsert'?"),
        ("help chnages", "did you mean 'changes'?"),
        ("frobnicate t", "unknown command 'frobnicate'\n"),
        ("--threads 2 read t", "the command comes first"),
        ("read t --colums=a", "unknown flag --colums; did you mean --columns?"),
        ("read t -output f", "did you mean --output?"),
        ("upsert t f --partition city", "did you mean --partition-by?"),
        ("upsert t f --record-key id", "did you mean --key?"),
        ("read t --follow", "read has no flag --follow"),
        ("read", "read needs a table"),
        ("read t u", "'u' follows it"),
        ("upsert t", "needs a table and then files"),
        ("drop-partitions t", "needs a table and then partitions"),
        ("delete t", "either files of keys or --where"),
        ("delete t f --where x", "either files of keys or --where"),
        ("delete t --where x --null NA", "takes no file flag"),
        ("report t -o t.html", "to write to a file, use --output"),
        ("maintain t --every 5", "a time such as 500ms, 30s, 1m"),
        ("maintain t --every 0s", "not '0s'"),
        ("clean t --retain-commits 0", "a whole number from 1 up"),
        ("compact t --logs --schedule-only", "--logs cannot go with --schedule-only"),
        ("restore t 2025-02-14 10:00", "quote a time that has a space"),
        ("read t --limit", "--limit needs a value"),
        ("upsert t f --key --cdc", "--key needs a value"),
        ("read t --limit -1", "a whole number from 0 up, not '-1'"),
        ("read t --limit 99999999999999999999", "a whole number"),
        ("read t --threads 0", "a whole number from 1 up"),
        ("read t --threads 2x", "not '2x'"),
        ("read t --memory-limit lots", "is not a size"),
        ("read t --memory-limit 0", "more than 0"),
        ("read t --meta=yes", "--meta takes no value"),
        ("read t --where a --where b", "--where is given twice"),
        ("read t --columns a,,b", "an empty name"),
        ("read t --format js", "table|csv|jsonl|parquet, not 'js'"),
        ("upsert t f --type delta", "cow|mor"),
        ("read t -o out.csv", "to write to a file, use --output"),
        ("read t --output out.bin", "add --format"),
        ("read t --compression zstd", "only for Parquet"),
        ("read t --explain --limit 1", "--explain cannot go with --limit"),
        ("read t --read-optimized -o as.of.instant=0", "picks the query"),
        ("changes t --cdc --deletes", "--cdc cannot go with --deletes"),
        ("changes t --follow --to 0", "--follow cannot go with --to"),
        ("changes t --follow --format parquet", "--follow prints a table, csv or jsonl"),
        ("load t f", "did you mean 'append'?"),
        ("history t", "did you mean 'timeline'?"),
        ("changes t --since 0", "did you mean --from?"),
        ("read t --json", "did you mean --format?"),
        ("read t --no-header", "only for CSV"),
        ("read t --count --limit 1", "--count cannot go with --limit"),
        ("index t", "index takes create|list|build|drop, and then the table"),
        ("hold t audit now --drop", "a time or --drop"),
        ("completion csh", "bash|zsh|fish"),
    ],
)
def test_a_wrong_call_exits_with_2(cli, call, message):
    done = cli(*call.split(), status=2)
    assert message in done.stderr
    assert done.stderr.endswith("--help'.\n")
    assert (done.stdout, os.listdir()) == ("", ["rides.csv"])


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (["read", "nowhere"], "nowhere"),
        (["describe", "."], "table"),
        (["delete", "nowhere", "rides.csv"], "nowhere"),
        (["upsert", "trips", "absent.csv"], "absent.csv"),
        (["upsert", "trips", "rides.csv", "--key", "ts"], "ts"),
        (["append", "trips", "rides.csv"], "key"),
        (["drop-partitions", "trips", "rome"], "rome"),
        (["read", "trips", "--columns", "fares"], "fares"),
        (["read", "trips", "--where", "fare > 'high'"], "high"),
        (["read", "trips", "--as-of", "teatime"], "teatime"),
        (["read", "trips", "--as-of", "2 moons ago"], "2 moons ago"),
        (["read", "trips", "--where", "town = 1"], "there are id, ts, city, fare"),
        (["read", "trips", "--storage-option", "region=x"], "storage"),
        (["upsert", "new", "rides.csv"], "--key"),
        (["upsert", "trips", "rides.csv", "--unique-keys"], "key"),
        (["hold", "trips", "audit", "--drop"], "audit"),
        (["read", "trips", "--output", "absent/out.csv"], "absent/out.csv"),
        (["files", "trips", "-o", "hoodie.parquet.max.file.sise=1"], "hoodie.parquet.max.file.size"),
    ],
)
def test_a_failure_exits_with_1_and_one_line(cli, folder, loaded, call, named):
    before = files_under(folder)
    done = cli(*call, status=1)
    assert re.fullmatch(rf"parka: .*{re.escape(named)}.*\n", done.stderr)
    assert (done.stdout, files_under(folder)) == ("", before)


def test_a_bad_row_is_named_and_no_table_is_left(cli, folder):
    (folder / "bad.csv").write_text(RIDES + ",100,oslo,1.5\n")
    message = cli("upsert", "trips", "bad.csv", *LAYOUT, status=1).stderr
    assert "bad.csv" in message
    assert "line 5" in message
    assert not (folder / "trips").exists()


# Writes.


def test_a_write_reports_its_rows(cli, loaded):
    rows = [f"{key},100,rome,1.5,false" for key in range(10, 1210)]
    rows += ["1,200,oslo,9.5,false", "2,200,oslo,9.5,false", "3,200,lima,,true"] + ["1,50,oslo,0.5,false"] * 3
    done = cli("upsert", "trips", "-", "--format=csv", stdin="\n".join(["id,ts,city,fare,_hoodie_is_deleted", *rows]))
    assert re.fullmatch(r"Committed \d{17} in [\d.]+ s: 1,200 inserted, 2 updated, 1 deleted, 3 late\n", done.stderr)
    assert done.stdout == ""


def test_json_reports_the_commit_that_the_timeline_holds(loaded):
    assert parka.Commit(**loaded) == parka.HudiTable("trips").latest_commit()
    assert loaded["num_inserts"] == 3


def test_flags_lay_out_a_new_table(cli):
    flags = ["--key=id,city", "--cdc", "-ohoodie.table.name=fares", "--threads", "1", "--memory-limit", "256MB"]
    cli("append", *flags, "--", "-odd", "rides.csv")
    table = json.loads(cli("describe", "--json", "--", "-odd").stdout)
    assert [table[key] for key in ("name", "record_key", "table_type", "cdc")] == ["fares", ["id", "city"], "cow", True]


def test_file_flags_reach_the_reader(cli, folder):
    (folder / "odd.dat").write_text("id;fare\n1;x\n2;2.5\n3;?\n")
    cli("append", "trips", "odd.dat", "--file-option", "format=csv", "--delimiter", ";", "--null", "x", "--null=?")
    assert fares(cli) == [(1, None), (2, 2.5), (3, None)]


def test_overwrite_replaces_partitions_or_everything(cli, loaded):
    write(cli, "overwrite", "7,1,oslo,7.5\n", "--only-partitions")
    assert fares(cli) == [(3, 30.5), (7, 7.5)]
    write(cli, "overwrite", "8,1,oslo,8.5\n")
    assert fares(cli) == [(8, 8.5)]


def test_a_key_given_to_delete_is_pointed_to_where(cli, loaded):
    assert "use --where" in cli("delete", "trips", "1", status=1).stderr
    assert "--where" not in cli("delete", "trips", "missing.csv", status=1).stderr


def test_the_three_ways_to_delete(cli, loaded):
    cli("delete", "trips", "-", "--format", "jsonl", stdin='{"id": 1}\n')
    assert fares(cli) == [(2, 4.5), (3, 30.5)]
    cli("drop-partitions", "trips", "lima")
    assert fares(cli) == [(2, 4.5)]
    assert "1 deleted" in cli("delete", "trips", "--where", "fare < 5").stderr
    assert fares(cli) == []


def test_a_terminal_gets_a_progress_bar_that_is_then_cleared(cli):
    status, drawn = on_terminal(cli, "upsert", "trips", "rides.csv", *LAYOUT, columns=40)
    *frames, note, _, summary = drawn.removesuffix("\r\n").split("\r")[1:]
    assert status == 0
    assert frames
    assert all(re.fullmatch(r"[a-z]+ +\[[#.]{24}\].{0,3}\x1b\[K", frame) for frame in frames), frames
    assert note.startswith("\x1b[Kparka: note: chose the types ")
    assert summary.startswith("\x1b[KCommitted ")


@pytest.mark.parametrize(
    ("table", "number", "input_ends"),
    [("trips", signal.SIGINT, True), ("new", signal.SIGHUP, True), ("new", signal.SIGTERM, False)],
)
def test_a_signal_cancels_a_write(cli, folder, loaded, monkeypatch, table, number, input_ends):
    """Ctrl-C also ends the program that feeds a pipe, and the rows so far must not pass for all of them."""
    monkeypatch.setenv("TMPDIR", str(folder))
    before = files_under(folder)
    rows = HEADER + "".join(f"{key},100,oslo,1.5\n" for key in range(20_000))
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started(cli, "upsert", table, "-", "--format", "csv", *LAYOUT, **pipes) as process:
        process.stdin.write(rows.encode())  # More than a pipe holds, so the write has begun when this returns.
        process.send_signal(number)
        if input_ends:
            process.stdin.close()
        assert (process.wait(60), process.stderr.read()) == (-number, b"parka: cancelled; nothing was committed\n")
    assert files_under(folder) == before


# Queries.


def test_read_prints_an_aligned_table(cli, loaded):
    done = cli("read", "trips", "--columns", "city, fare", "--where", "id = 2")
    assert (done.stdout, done.stderr) == ("city  fare\n----  ----\noslo   4.5\n", "")


def test_read_flags_choose_the_query(cli, loaded):
    write(cli, "upsert", "1,200,oslo,14.5\n")
    old, new = ([(1, fare), (2, 4.5), (3, 30.5)] for fare in (12.5, 14.5))
    assert fares(cli) == new
    assert fares(cli, "--read-optimized") == old
    assert fares(cli, "-o", "hoodie.datasource.query.type=read_optimized") == old
    assert fares(cli, "--as-of", loaded["requested_time"]) == old
    assert fares(cli, "--as-of", loaded["completion_time"], "--clock", "completion") == old
    assert [len(fares(cli, "--limit", limit)) for limit in (0, 2, 9)] == [0, 2, 3]
    assert records(cli, "read", "trips", "--meta", "--where", "id = 3")[0]["_hoodie_partition_path"] == "lima"


@pytest.mark.parametrize(
    ("name", "read"),
    [("a.csv", pyarrow.csv.read_csv), ("a.jsonl", pyarrow.json.read_json), ("a.PARQUET", pyarrow.parquet.read_table)],
)
def test_the_output_suffix_picks_the_format(cli, loaded, name, read):
    done = cli("read", "trips", "--output", name)
    assert (done.stdout, done.stderr) == ("", f"Wrote 3 rows to {name}\n")
    assert read(name).sort_by("id").to_pylist() == pyarrow.csv.read_csv("rides.csv").to_pylist()


def test_explain_prints_the_report_and_no_rows(cli, loaded):
    scan = parka.HudiTable("trips").read_snapshot(filter="city = 'lima'")
    printed = cli("read", "trips", "--where", "city = 'lima'", "--explain").stdout
    assert re.sub(r"[\d.]+", "", printed).strip() == re.sub(r"[\d.]+", "", scan.explain()).strip()
    assert "30.5" not in printed


def test_a_terminal_gets_what_fits_and_no_parquet(cli, loaded):
    status, drawn = on_terminal(cli, "read", "trips", columns=14)
    assert (status, cells(drawn)[0]) == (0, ["id", "ts", "city"])
    assert on_terminal(cli, "read", "trips", "--format", "parquet")[0] == 2


def test_a_closed_pipe_is_no_failure_but_a_full_disk_is(cli, loaded):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed, open("/dev/full", "wb") as full:
        for command, output, status in [("read", closed, 0), ("read", full, 1), ("timeline", full, 1)]:
            done = subprocess.run([cli.path, command, "trips"], stdout=output, stderr=subprocess.PIPE, check=False)
            assert (done.returncode, bool(done.stderr)) == (status, bool(status))


def test_changes_between_two_commits(cli, loaded):
    update = write(cli, "upsert", "1,200,oslo,14.5\n")
    cli("delete", "trips", "--where", "id = 2")
    since = ("--from", loaded["completion_time"])
    assert fares(cli, *since, command="changes") == [(1, 14.5)]
    assert fares(cli, *since, "--deletes", command="changes") == [(1, 14.5), (2, None)]
    assert fares(cli, "--to", loaded["completion_time"], command="changes") == [(1, 12.5), (2, 4.5), (3, 30.5)]
    (change,) = records(cli, "changes", "trips", *since, "--to", update["completion_time"], "--cdc")
    assert (change["op"], change["before"]["fare"], change["after"]["fare"]) == ("u", 12.5, 14.5)


@pytest.mark.parametrize("clock", ["requested", "completion"])
def test_follow_prints_each_change_once(cli, loaded, clock):
    flags = ["--follow", "--limit", "5", "--format", "jsonl", "--clock", clock]
    with started(cli, "changes", "trips", *flags, stdout=subprocess.PIPE) as process:
        assert sorted(json.loads(read_line(process.stdout))["id"] for _ in range(3)) == [1, 2, 3]
        for key in (1, 4):
            write(cli, "upsert", f"{key},200,oslo,14.5\n")
            assert json.loads(read_line(process.stdout)) == {"id": key, "ts": 200, "city": "oslo", "fare": 14.5}
        assert (process.wait(60), process.stdout.read()) == (0, b"")


def test_follow_from_now_skips_the_past_and_ends_with_its_reader(cli, loaded):
    flags = ["--follow", "--format", "jsonl", "--from", str(time.time_ns() // 1_000_000 + 10)]
    with started(cli, "changes", "trips", *flags, stdout=subprocess.PIPE) as process:
        time.sleep(0.2)
        write(cli, "upsert", "9,200,oslo,14.5\n")
        assert json.loads(read_line(process.stdout))["id"] == 9
        process.stdout.close()
        assert process.wait(60) == 0


def test_follow_prints_csv_under_one_header_until_the_columns_change(cli, loaded):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started(cli, "changes", "trips", "--follow", "--format", "csv", **streams) as process:
        assert sorted(read_line(process.stdout).decode() for _ in range(4)) == sorted(RIDES.splitlines(keepends=True))
        write(cli, "upsert", "4,200,oslo,14.5\n")
        assert read_line(process.stdout) == b"4,200,oslo,14.5\n"
        cli("upsert", "trips", "-", stdin="id,ts,city,fare,tip\n5,200,oslo,1.5,2\n")
        rest, message = process.communicate(timeout=60)
    assert (process.returncode, rest) == (1, b"")
    resumed = re.search(r"--from (\d+)", message.decode())[1]
    assert cli("changes", "trips", "--from", resumed, "--format", "csv", "--no-header").stdout == "5,200,oslo,1.5,2\n"


def test_times_count_back_from_now(cli, loaded):
    assert fares(cli, "--as-of", "now") == fares(cli, "--from", "1 hour ago", command="changes") != []
    assert fares(cli, "--from", "now", command="changes") == fares(cli, "--as-of", "9999 weeks ago") == []
    assert "had no rows" in cli("read", "trips", "--as-of", "yesterday").stderr
    for spelling, hours in {"yesterday": 24, "90m ago": 1.5, "2 days ago": 48, "1.5h ago": 1.5, "1w ago": 168}.items():
        earliest = datetime.now(UTC) - timedelta(hours=hours, milliseconds=1)
        cli("hold", "trips", "audit", spelling)
        held = parka.HudiTable("trips").describe()["holds"]["audit"]
        assert (
            earliest <= datetime.strptime(held + "Z", "%Y%m%d%H%M%S%f%z") <= datetime.now(UTC) - timedelta(hours=hours)
        )
    cli("hold", "trips", "audit", "--drop")
    assert parka.HudiTable("trips").describe()["holds"] == {}


def test_count(cli, loaded):
    write(cli, "upsert", "1,200,oslo,14.5\n4,200,oslo,1.5\n")
    cli("delete", "trips", "--where", "id = 2")
    since = ("--from", loaded["completion_time"])
    for wanted, command, *flags in [
        (3, "read"),
        (2, "read", "--where", "fare > 5"),
        (2, "changes", *since),
        (3, "changes", *since, "--deletes"),
        (1, "changes", *since, "--cdc", "--where", "op = 'd'"),
        (1, "lookup", "1", "2"),
    ]:
        assert cli(command, "trips", *flags, "--count").stdout == f"{wanted}\n"


def test_a_column_takes_a_given_type_and_an_overwrite_can_change_it(cli, folder):
    (folder / "whole.csv").write_text(HEADER + "1,100,oslo,12\n")
    cli("upsert", "trips", "whole.csv", *LAYOUT, "--column-types", "fare:int64")
    assert "int64" in cli("upsert", "trips", "rides.csv", status=1).stderr
    cli("overwrite", "trips", "whole.csv", "--replace-schema", "--column-types", "fare:double")
    cli("upsert", "trips", "rides.csv")
    assert fares(cli) == [(1, 12.5), (2, 4.5), (3, 30.5)]


def test_follow_refuses_a_bad_query_at_once(cli, loaded):
    assert (
        "fares" in cli("changes", "trips", "--follow", "--from", "2999-01-01", "--where", "fares > 1", status=1).stderr
    )


@pytest.mark.parametrize("clock", ["requested", "completion"])
def test_follow_does_not_skip_a_slow_writer(cli, folder, loaded, clock):
    """The slow commit is hidden, and then published with a completion time after that of the quick one."""
    slow = write(cli, "upsert", "7,200,rome,7.5\n")
    (published,) = folder.glob(f"trips/.hoodie/timeline/{slow['requested_time']}_*")
    hidden = published.rename(folder / "hidden")
    heartbeat = folder / "trips/.hoodie/.heartbeat" / slow["requested_time"]
    heartbeat.parent.mkdir(exist_ok=True)
    heartbeat.touch()
    quick = write(cli, "upsert", "8,200,bern,8.5\n")

    flags = ["--follow", "--limit", "5", "--format", "jsonl", "--clock", clock]
    with started(cli, "changes", "trips", *flags, stdout=subprocess.PIPE) as process:
        lines = [read_line(process.stdout)]
        later = datetime.strptime(quick["completion_time"], "%Y%m%d%H%M%S%f") + timedelta(seconds=1)
        hidden.rename(published.with_name(f"{slow['requested_time']}_{later:%Y%m%d%H%M%S}000.deltacommit"))
        lines += process.communicate(timeout=60)[0].splitlines()
    assert sorted(json.loads(line)["id"] for line in lines) == [1, 2, 3, 7, 8]


# Reports.


def test_describe(cli, loaded):
    facts, columns = cli("describe", "trips").stdout.split("\n\n")
    expected = {"Type": "merge on read", "Record key": "id", "Partitioned by": "city", "Partitions": "2"}
    expected["Latest commit"] = loaded["requested_time"]
    assert dict(re.split(r"  +", line) for line in facts.splitlines()).items() >= expected.items()
    assert [row[0] for row in cells(columns)[2:]] == ["id", "ts", "city", "fare"]
    assert json.loads(cli("describe", "trips", "--json").stdout) == parka.HudiTable("trips").describe()


def test_timeline(cli, loaded):
    names, rule, row = cli("timeline", "trips").stdout.splitlines()
    expected = {"requested": loaded["requested_time"], "action": "deltacommit", "inserted": "3", "late": "0"}
    assert dict(zip(names.split(), row.split(), strict=False)).items() >= expected.items()
    assert len(names) == len(rule) == len(row)
    assert json.loads(cli("timeline", "trips", "--json", "--archived").stdout)[0].items() >= loaded.items()


def test_files(cli, folder, loaded):
    write(cli, "upsert", "1,200,oslo,14.5\n")
    assert sorted((row[0], row[5]) for row in cells(cli("files", "trips").stdout)[2:]) == [("lima", "0"), ("oslo", "1")]
    slices = json.loads(cli("files", "trips", "--json", "--as-of", loaded["requested_time"]).stdout)
    assert [entry["log_files"] for entry in slices] == [[], []]
    for entry in slices:
        assert (folder / "trips" / entry["partition"] / entry["base_file"]).stat().st_size == entry["base_bytes"]


def test_reports_on_an_empty_table(cli):
    parka.HudiTable.create("trips", pyarrow.schema({"id": "int64"}))
    assert cli("timeline", "trips").stderr == "The timeline is empty.\n"
    assert cli("files", "trips").stderr == "The table has no files.\n"
    assert "none (append only)" in cli("describe", "trips").stdout
    assert cli("read", "trips", "--format", "csv").stdout == "id\n"
