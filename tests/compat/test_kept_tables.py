"""What a release stored opens in every later one, gives the model's answers, and takes more writes."""

import itertools
import json
import shutil
from pathlib import Path

import kept
import pytest

import parka

ARCHIVES = sorted(kept.FOLDER.glob("*/*.tar.xz"))


def each(archives):
    return pytest.mark.parametrize("archive", archives, ids=lambda path: f"{path.parent.name}-{path.name[:-7]}")


@pytest.fixture
def answers(archive, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(archive)
    return json.loads(Path("answers.json").read_text())


def rows(scan):
    return sorted(scan.to_arrow().to_pylist(), key=lambda row: row["id"])


def rides(model, unless_in=None):
    """The rows of a model, which maps keys to ordering values."""
    return [kept.ride(key, ts) for key, ts in sorted(model.items()) if (unless_in or {}).get(key) != ts]


def check_range(table, start, old, end, new):
    assert rows(table.read_incremental(start, end)) == rides(new, unless_in=old)
    assert rows(table.read_replaced(start, end)) == rides(old, unless_in=new)
    gone = table.read_incremental(start, end, deletes=True, filter="_hoodie_is_deleted")
    assert [row["id"] for row in rows(gone)] == sorted(old.keys() - new.keys())


def check_changes(table, start, old, end, new):
    def image(model, key):
        return kept.ride(key, model[key]) if key in model else None

    changes = [(each["before"], each["after"]) for each in table.read_cdc(start, end).to_arrow().to_pylist()]
    changed = [key for key in sorted(old | new) if old.get(key) != new.get(key)]
    changes.sort(key=lambda images: (images[0] or images[1])["id"])
    assert changes == [(image(old, key), image(new, key)) for key in changed]


def test_this_release_has_kept_every_kind():
    assert {path.name[:-7] for path in ARCHIVES if path.parent.name == parka.__version__} == {*kept.KINDS, "pipeline"}


@each([path for path in ARCHIVES if path.name != "pipeline.tar.xz"])
def test_a_table(archive, answers):
    table = parka.HudiTable("table")
    history = [(entry["commit"], dict(entry["rows"])) for entry in answers["history"]]
    last, latest = history[-1]
    assert table.verify() == []
    assert list(table.describe()["holds"]) == ["reader"]
    assert ("archived" in archive.name) == any(instant.archived for instant in table.timeline(archived=True))
    assert rows(table.read_snapshot()) == rides(latest)
    assert rows(table.read_optimized()) == rides(history[answers["base_files_at"]][1])
    assert rows(table.read_snapshot(filter="ts > 150")) == [row for row in rides(latest) if row["ts"] > 150]
    assert rows(table.lookup([1, 4, 22])) == rides({key: latest[key] for key in (1, 22)})
    assert ("record_index" in archive.name) == ("by the record index" in table.lookup(1).explain())
    for commit, model in history:
        assert rows(table.read_snapshot(commit)) == rides(model)
    for earlier, later in itertools.combinations(history, 2):
        check_range(table, *earlier, *later)
    for earlier, later in itertools.pairwise(history):
        check_changes(table, *earlier, *later)

    # Key 1 is late, 4 comes back, 5 is updated and 99 is new.
    commit = table.upsert(kept.rides([1, 4, 5, 99], 250))
    written = latest | {4: 250, 5: 250, 99: 250}
    check_changes(table, last, latest, commit, written)
    table.compact()
    assert rows(table.read_snapshot()) == rows(table.read_optimized()) == rides(written)
    table.restore()
    assert rows(table.read_snapshot()) == rides(latest)
    assert table.verify() == []


@each([path for path in ARCHIVES if path.name == "pipeline.tar.xz"])
def test_a_pipeline_goes_on_where_it_stopped(archive, answers):
    def stored(name, *columns):
        return sorted(
            tuple(row.values()) for row in parka.HudiTable(name).read_snapshot(columns=columns).to_arrow().to_pylist()
        )

    pipeline = parka.Pipeline.load("orders.toml")
    assert len(parka.HudiTable("bronze").describe()["holds"]) == 1
    assert pipeline.run(once=True) == {}
    Path("landing/new.csv").write_text("customer,amount\nbob,5\n")
    commits = pipeline.run(once=True)
    assert (commits["bronze"].num_inserts, commits["gold"].num_inserts, commits["gold"].num_updates) == (1, 0, 1)

    orders = sorted(map(tuple, [*answers["orders"], ("bob", 5)]))
    amounts = {name: [amount for _, amount in own] for name, own in itertools.groupby(orders, lambda order: order[0])}
    assert stored("bronze", "customer", "amount") == orders
    assert stored("gold", "customer", "most", "orders") == [(name, max(own), len(own)) for name, own in amounts.items()]
    assert stored("bronze_quarantine", "record") == [(record,) for record in answers["bad_records"]]
    assert len(parka.HudiTable("bronze").describe()["holds"]) == 1
