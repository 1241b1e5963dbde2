"""Which files of a folder are new. The tables have no key, so a file that is read twice shows."""

import gzip
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from ingesting import rows, running

import parka
from support import soak_count


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/done").mkdir(parents=True)


def land(name, value=1, folder="in"):
    Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
    Path(folder, name).write_text(f"n\n{value}\n")


def once(folder="in", **arguments):
    """The number of records, and the notices."""
    notices = []
    totals = parka.ingest("t", folder=folder, once=True, on_notice=notices.append, **arguments)
    return totals.num_records, "\n".join(notices)


def shell(command):
    subprocess.run(command, shell=True, check=True, cwd="in")


@pytest.mark.parametrize(
    "command",
    [
        "mv a.csv done/",
        "mv a.csv other.csv",
        "mv a.csv other.csv && touch other.csv",
        "gzip a.csv",
        "gzip -k a.csv",
        "gzip < a.csv > a.csv.gz && rm a.csv",
        "gzip < a.csv > done/2025-a.csv.gz && rm a.csv",
        "cp -p a.csv other.csv && rm a.csv",
        "mkdir 2025 && cp a.csv 2025/ && rm a.csv",
        "cp a.csv done/",
        "cp a.csv a.csv.bak",
        "cp a.csv 'a copy.csv'",
        "cp -p a.csv other.csv",
        "ln -s a.csv latest.csv",
        "cp -p a.csv .a && mv .a a.csv",
    ],
)
def test_a_file_that_is_put_aside_is_not_read_again(command):
    land("a.csv")
    once()
    shell(command)
    assert parka.ingest_lag("t", folder="in") == 0
    records, notices = once()
    assert (records, "was skipped, because" in notices) == (0, True)
    assert once() == (0, "")
    assert len(parka.HudiTable("t").timeline()) == 1


def test_a_file_may_be_out_of_sight_between_two_names():
    land("a.csv")
    for command in ("mv a.csv ../away", "mv ../away b.csv", "gzip b.csv", "gunzip b.csv.gz", "mv b.csv a.csv"):
        once()
        shell(command)
    once()
    assert rows("t", "n") == [1]


def test_a_copy_may_replace_that_of_an_earlier_delivery():
    for value in (1, 1, 2, "2\n3"):
        land("a.csv", value)
        once()
        shell("cp a.csv done/ && gzip < a.csv > a.csv.gz && rm a.csv")
        assert once()[0] == 0
    assert rows("t", "n") == [1, 1, 2, 2, 3]


def test_a_copy_that_arrives_with_its_original_is_read_once():
    land("a.csv")
    shell("gzip -k a.csv && ln a.csv b.csv")
    assert once()[0] == 1


@pytest.mark.parametrize("noticed", [False, True])
@pytest.mark.parametrize("command", ["rm a.csv", "mv a.csv done/", "gzip a.csv"])
@pytest.mark.parametrize("name", ["a.csv", "b.csv"])
def test_the_same_bytes_may_be_delivered_again(name, command, noticed):
    land("a.csv")
    once()
    shell(command)
    if noticed:
        assert once()[0] == 0
    land(name)
    records, notices = once()
    assert (records, f"in/{name} is taken as a new delivery" in notices) == (1, True)
    assert once()[0] == 0


def test_equal_files_of_other_days_or_places_are_all_read():
    land("01/sales.csv")
    land("01/returns.csv")
    assert once()[0] == 2
    shutil.rmtree("in/01")
    land("02/sales.csv")
    assert once()[0] == 1


def test_a_file_that_grew_is_known_under_its_new_name_too():
    land("a.csv")
    once()
    shell("echo 2 >> a.csv && mv a.csv a.1.csv")
    with pytest.raises(parka.BadInputError, match="a.1.csv has grown"):
        once()


def test_a_file_that_moves_after_the_listing_waits_for_the_next():
    land("a.csv")
    records, notices = once(stop=lambda: Path("in/a.csv").exists() and shell("mv a.csv b.csv"))
    assert (records, "in/a.csv was skipped, because it is still being written or moved" in notices) == (0, True)
    assert [once()[0] for _ in range(2)] == [1, 0]


def test_two_folders_keep_separate_records():
    land("a.csv", 1)
    land("a.csv", 2, "other")
    land("same.csv", 3)
    land("same.csv", 3, "other")
    assert [once(folder)[0] for folder in ("in", "other", "./in/", "other")] == [2, 2, 0, 0]
    os.rename("other", "renamed")
    land("b.csv", 4, "renamed")
    assert [once(folder)[0] for folder in ("renamed", "renamed", "in")] == [1, 0, 0]


def test_two_folders_may_feed_a_new_table_at_once():
    Path("other").mkdir()
    with running("t", folder="in") as first, running("t", folder="other") as second:
        for number in (1, 2):
            land(f"{number}.csv", number)
            first.taken(number)
            land(f"{number}.csv", number, "other")
            second.taken(number)
    assert rows("t", "n") == [1, 1, 2, 2]


def test_a_table_and_its_folder_may_be_copied_together(monkeypatch):
    land("a.csv")
    once()
    shell("mkdir ../copy && cp -r ../in ../t ../copy/")
    monkeypatch.chdir("copy")
    assert once()[0] == 0


def test_ordinary_names_are_read_and_skipped_files_are_named():
    for number, name in enumerate(["oslo.temp.csv", "#1 sales.csv", "~5 km.csv", "a.template.csv"]):
        land(name, number)
    for name in ("b.csv.tmp", "#b.csv#", "_b.csv"):
        land(name)
    Path("in/blank.csv").write_text("\n")
    Path("in/packed.csv.gz").write_bytes(gzip.compress(b""))
    records, notices = once()
    skipped = sorted(line.split(" was skipped")[0] for line in notices.splitlines() if " was skipped" in line)
    assert (records, skipped) == (4, ["in/#b.csv#", "in/_b.csv", "in/b.csv.tmp", "in/blank.csv", "in/packed.csv.gz"])


@pytest.mark.parametrize("seed", range(soak_count(3, 100)))
def test_each_delivery_is_read_once_whatever_becomes_of_it(seed):
    chance, delivered, taken, waiting = random.Random(seed), [], [], []
    for step in range(60):
        action, name = chance.choice(["land", "land", "run", "run", "move", "gzip", "remove"]), chance.choice("abc")
        if action == "land" and not any(Path("in").glob(f"{name}.csv*")):
            delivered.append(chance.randrange(2))
            land(f"{name}.csv", delivered[-1])
            waiting.append(f"{name}.csv")
        elif action == "run":
            once()
            taken, waiting = taken + waiting, []
        elif action != "land" and taken:
            old = taken.pop(chance.randrange(len(taken)))
            if action == "remove":
                os.remove(f"in/{old}")
            elif action == "move" or old.endswith(".gz"):
                os.rename(f"in/{old}", f"in/done/{step}")
                taken.append(f"done/{step}")
            else:
                shell(f"gzip {old}")
                taken.append(f"{old}.gz")
    once()
    assert rows("t", "n") == sorted(delivered)


@pytest.mark.slow
def test_deliveries_on_s3(lake):
    folder, content = f"{lake.uri}/in", b"n\n1\n"
    lake.put("in/a.csv", content)
    assert [once(folder)[0] for _ in range(2)] == [1, 0]

    lake.put("in/done/a.csv", content)  # A move is a copy and then a removal.
    assert once(folder)[0] == 0
    lake.delete("in/a.csv")
    lake.delete("in/done/a.csv")
    lake.put("in/renamed.gz", gzip.compress(content))
    assert once(folder)[0] == 0

    lake.put("in/a.csv", content)
    assert [once(folder)[0] for _ in range(2)] == [1, 0]
