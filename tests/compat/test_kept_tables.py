"""What a release stored opens in every later one, gives the model's answers, and takes more writes."""

import itertools
import json
import re
import shutil
from pathlib import Path

import kept
import pyarrow as pa
import pytest

import parka
from payments import HUFFMAN_CODED, columns_in, payment_id, payments
from support import edit_properties, stored_properties
from view_readers import VIEWS, assert_view_rows, assert_views_hold, by_deltalake

ARCHIVES = sorted(kept.FOLDER.glob("*/*.tar.xz"))


def kind_of(archive):
    return archive.name.removesuffix(".tar.xz")


def each(*kinds, but_of=None):
    """`but_of` is a release that did not yet store what the test is about."""
    archives = [path for path in ARCHIVES if kind_of(path) in kinds and path.parent.name != but_of]
    assert archives
    return pytest.mark.parametrize("archive", archives, ids=lambda path: f"{path.parent.name}-{kind_of(path)}")


@pytest.fixture
def answers(archive, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(archive)
    return json.loads(Path("answers.json").read_text())


def rows(scan):
    return sorted(scan.to_arrow().to_pylist(), key=lambda row: row["id"])


def tuples(scan):
    return sorted(tuple(row.values()) for row in scan.to_arrow().to_pylist())


def stored(name, *columns):
    return tuples(parka.HudiTable(name).read_snapshot(columns=columns))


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
    assert {kind_of(path) for path in ARCHIVES if path.parent.name == parka.__version__} == {*kept.KINDS, *kept.CASES}
    assert {kind_of(path) for path in ARCHIVES} <= {*kept.KINDS, *kept.CASES}


@each(*kept.KINDS)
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


@each("joins")
def test_a_hop_goes_on_from_its_stored_groups(archive, answers):
    pipeline = parka.Pipeline.load("sales.toml")
    assert pipeline.run(once=True) == {}
    parka.HudiTable("orders").delete_keys([0])
    assert pipeline.explain().endswith("Its next step is incremental.")
    pipeline.run(once=True)
    assert stored("sales", "city", "revenue") == [("oslo", 100), ("rome", 10)]


@each("pipeline")
def test_a_pipeline_goes_on_where_it_stopped(archive, answers):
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


@each("hops")
def test_hops_keep_their_matching_points_their_counts_and_their_history(archive, answers):
    pipeline = parka.Pipeline.load("hops.toml")
    assert pipeline.run(once=True) == {} and pipeline.status()[0].failing == {"positive": 1}
    parka.write_hudi("orders", pa.table({"id": [1, 2], "amount": [3, 4]}))
    assert parka.Pipeline(pipeline.hops[1:]).run(once=True) == {}

    assert pipeline.run(once=True)["checked"].failing == {"positive": 0}
    assert stored("checked_quarantine", "id") == []
    versions = [(1, 1, 2, False), (1, 2, 4, False), (1, 3, 6, True), (2, 4, 8, True)]
    assert stored("history", "id", "given", "euros", "is_current") == versions
    parka.sql("REFRESH MATERIALIZED VIEW total", warehouse=".")
    assert stored("total", "amount") == [(7,)]


@each("mor_version_6", "mor_version_8", but_of="0.1.0")
def test_settings_that_spark_dropped_come_back_from_their_copy(archive, answers):
    before = stored_properties("table")
    settings = r"parka\.|hoodie\.(clean|index|write)"
    edit_properties("table", lambda text: re.sub(f"(?m)^({settings}).*\n", "", text))
    dropped = dict(before.items() - stored_properties("table").items())
    assert dropped["hoodie.index.type"] == "GLOBAL_SIMPLE"
    assert [amount for name, amount in dropped.items() if name.startswith("hoodie.") and "retained" in name] == ["100"]

    parka.HudiTable("table").upsert(kept.rides([99], 250))
    assert dropped.items() <= stored_properties("table").items()


@each("mor_archived", but_of="0.1.0")
def test_the_cached_view_spares_the_archive(archive, answers):
    for file in Path("table/.hoodie/timeline/history").glob("*.parquet"):
        file.write_text("unreadable")
    assert rows(parka.HudiTable("table").read_snapshot()) == rides(dict(answers["history"][-1]["rows"]))

    Path("table/.hoodie/.aux/parka-view").unlink()
    with pytest.raises(parka.CorruptTableError):
        rows(parka.HudiTable("table").read_snapshot())


@each("tombstones")
def test_deleted_keys_stay_deleted_and_a_key_is_unique_in_the_table(archive, answers):
    table = parka.HudiTable("table")
    assert tuples(table.read_snapshot()) == [(1, 20, "lima"), (4, 10, "oslo")]
    assert [instant.requested_time for instant in table.timeline() if instant.num_moved] == [answers["moved"]]

    assert table.upsert(kept.visits((1, 15, "oslo"), (2, 29, "lima"), (3, 29, "lima"))).num_late == 3
    assert table.upsert(kept.visits((2, 30, "oslo"), (4, 20, "rome"))).num_moved == 1
    assert tuples(table.read_snapshot()) == [(1, 20, "lima"), (2, 30, "oslo"), (4, 20, "rome")]
    assert table.verify() == []


@each("overlap_version_6")
def test_commits_of_version_6_keep_their_order_of_completion(archive, answers):
    table, slow, fast = parka.HudiTable("table"), answers["slow"], answers["fast"]
    assert slow < fast
    assert kept.spelt(table.latest_commit()) == slow
    assert tuples(table.read_snapshot(slow)) == [(1, 20, "oslo"), (2, 20, "lima")]
    assert tuples(table.read_incremental(fast)) == [(1, 20, "oslo")]
    table.restore(fast)
    assert tuples(table.read_snapshot()) == [(1, 10, "oslo"), (2, 20, "lima")]
    assert table.verify() == []


@each("moved")
def test_a_table_that_changed_its_version_and_type_keeps_its_history(archive, answers):
    table = parka.HudiTable("table")
    for version in 6, 9:
        table.set_version(version)
        for number, commit in enumerate(answers["commits"]):
            assert tuples(table.read_snapshot(commit)) == [(1, 10 + number, "oslo"), (2, 10, "lima")]
        table.upsert(kept.visits((2, 10 + version, "lima")))
        assert table.verify() == []


@each("non_blocking")
def test_overlapping_and_partial_logs_give_whole_rows_that_won(archive, answers):
    table, changed = parka.HudiTable("table"), kept.ride(2, 10) | {"fare": kept.ride(2, 40)["fare"]}
    assert table.read_incremental(answers["passed"]).to_arrow().to_pylist() == [changed]
    for _ in range(2):
        assert table.read_snapshot().to_arrow().sort_by("id").to_pylist() == [kept.ride(1, 30), changed]
        table.compact()
    with pytest.raises(parka.UnsupportedError, match="non-blocking"):
        table.overwrite(kept.rides([1], 50))


@each("secondary_index")
def test_a_secondary_index_is_still_asked_and_kept(archive, answers):
    table = parka.HudiTable("table")
    assert "secondary_index_by_city gave 2 keys" in table.read_snapshot(filter="city = 'lima'").explain()
    table.upsert(kept.visits((3, 20, "oslo")))
    assert tuples(table.read_snapshot(filter="city = 'oslo'")) == [(2, 10, "oslo"), (3, 20, "oslo")]
    assert table.verify() == []


@each("partitioned_record_index")
def test_a_partitioned_record_index_still_has_a_key_in_each_partition(archive, answers):
    table = parka.HudiTable("table")
    table.upsert(kept.visits((1, 20, "lima"), (1, 20, "oslo")))
    assert tuples(table.read_snapshot(filter="id = 1")) == [(1, 10, "são-paulo"), (1, 20, "lima"), (1, 20, "oslo")]
    assert [index.name for index in table.indexes()] == ["files", "record_index", "bloom_filters"]
    assert table.verify() == []


@each("erased")
def test_an_erasure_ends_only_the_history_that_had_its_rows(archive, answers):
    table = parka.HudiTable("table")
    assert table.verify() == table.doctor() == []
    assert tuples(table.read_snapshot()) == [(1, 10, "oslo"), (5, 10, "rome")]
    assert tuples(table.read_snapshot(answers["before"])) == [(1, 10, "oslo"), (3, 10, "lima")]
    with pytest.raises(parka.HistoryCleanedError):
        tuples(table.read_snapshot(answers["ended"]))
    assert table.erase("id IN (2, 4)", dry_run=True).files == 0

    # Key 3 still has its tombstone, and key 4's was erased.
    table.upsert(kept.visits((3, 20, "lima"), (4, 20, "lima")))
    assert stored("table", "id") == [(1,), (4,), (5,)]


@each("published")
def test_views_go_on_from_their_stored_version(archive, answers):
    table, folder = parka.HudiTable("table"), Path("table").resolve()
    before = kept.visits((1, 20, "oslo"), (3, 10, "oslo"), (4, 10, "oslo")).to_pylist()
    assert_views_hold(folder, before, readers=VIEWS["delta"].readers)
    assert [finding.message for finding in table.doctor() if "the views were made for" in finding.message]

    table.upsert(kept.visits((4, 20, "oslo")))
    assert_views_hold(folder, [*before[:2], before[2] | {"ts": 20}])
    assert table.iceberg_metadata().endswith("v4.metadata.json")
    assert_view_rows(by_deltalake(folder, version=2), before)


@each("inferred")
@pytest.mark.filterwarnings("ignore::parka.InputWarning")
def test_inferred_types_still_give_way_and_original_names_still_work(archive, answers):
    table = parka.HudiTable("table")
    assert table.schema.names == ["Order_ID", "Größe", "a_b", "a_b_2", "Soon", "Fixed"]
    Path("next.csv").write_text("Order ID,Größe,a-b,a b,Soon,Fixed\n2,10.5,q,p,true,6\n")
    table.upsert("next.csv")
    assert tuples(table.read_snapshot()) == [(1, 10.0, "x", "y", None, 5), (2, 10.5, "p", "q", True, 6)]
    assert tuples(table.read_snapshot(columns=["a-b"], filter='"Order ID" = 1')) == [("y",)]

    Path("bad.csv").write_text("Order ID,Größe,a b,a-b,Soon,Fixed\n3,1,x,y,true,6.5\n")
    with pytest.raises(parka.ParkaError, match="Fixed"):
        table.upsert("bad.csv")


@each("types")
def test_keys_and_partition_values_are_spelt_as_they_were(archive, answers):
    table, expected = parka.HudiTable("table"), kept.typed_rows()
    partitions = {piece.partition for piece in table.file_slices()}
    assert len(partitions) == len(kept.PLACES)
    assert "a%2Fb" in partitions
    for row in expected:
        assert table.read_snapshot(filter=[("place", "=", row["place"])]).to_arrow().to_pylist() == [row]
        assert table.lookup(tuple(row.values())[:-1]).to_arrow().to_pylist() == [row]
    assert tuples(parka.read_files("export.parquet")) == tuples(table.read_snapshot())

    commit = table.upsert(pa.Table.from_pylist(expected, kept.TYPED))
    assert (commit.num_inserts, commit.num_updates) == (0, len(expected))
    assert {piece.partition for piece in table.file_slices()} == partitions
    assert table.verify() == []


@each("codecs")
def test_columns_of_different_codecs_are_read_and_patched(archive, answers):
    table = parka.HudiTable("table")
    assert columns_in(next(Path("table").glob("*.parquet")), "ZSTD") == HUFFMAN_CODED
    table.delete_keys([payment_id(799)])
    wanted = sorted(payments(range(200), 2) + payments(range(200, 799), 1), key=lambda row: row["id"])
    assert rows(table.read_snapshot()) == wanted
    assert table.compact()
    assert rows(table.read_snapshot()) == wanted


@each("ingest")
def test_an_ingest_and_a_retry_go_on_exactly_once(archive, answers):
    here, committed = Path.cwd(), [(key,) for key in (1, 2, 3, 5, 6)]
    assert stored("table", "id") == committed
    assert stored("table_quarantine", "record") == [("3,free",), ("4,ten",)]

    kept.ingest(here, "first", retry_quarantine=True, file_options={"null": "free"})
    assert stored("table", "id") == committed
    assert stored("table_quarantine", "record") == [("4,ten",)]

    # A listing had shown this file gone, so it is a new delivery.
    kept.land(here / "first/gone.csv", "5,5")
    kept.land(here / "second/b.csv", "7,7")
    assert [kept.ingest(here, source, once=True).num_records for source in ["first", "second"] * 2] == [1, 1, 0, 0]

    kept.ingest(here, "first", retry_quarantine=True, file_options={"null": "ten"})
    assert stored("table", "id") == [(key,) for key in (1, 2, 3, 4, 5, 5, 6, 7)]
    assert stored("table_quarantine", "record") == []


@each("mirror")
def test_a_mirror_keeps_its_tables_and_options(archive, answers, shop):
    def query(text):
        return tuples(parka.sql(text, warehouse="lake", consistent=True))

    assert query("SELECT id, due, mood FROM public.orders") == [(1, "infinity", "calm"), (2, "2024-01-02", "glad")]
    assert query("FROM public.clicks") == [("a",), ("a",), ("c",)]
    assert query("SELECT after['page'] FROM public.clicks_changelog WHERE op = 'update'") == [("c",)]

    # Its server is gone, so it can only go on by copying another's tables.
    status = parka.mirror_status(shop.uri, "lake")
    assert "another database or cluster" in status.problem
    assert [table.state for table in status.tables] == ["mirrored", "mirrored", "skipped"]
    shop("CREATE TABLE orders (id int PRIMARY KEY, secret text)", "INSERT INTO orders VALUES (7, 'z')")
    parka.mirror_resync(shop.uri, "lake", "*")
    assert query("FROM public.orders") == [(7,)]
    assert query("SELECT op FROM public.orders_changelog") == [("copy",), ("copy",), ("update",)]


@each("altered")
def test_columns_are_still_known_by_their_ids(archive, answers):
    table = parka.HudiTable("table")
    assert tuples(table.read_snapshot(columns=["id", "b", "a"])) == [(1, "1", None), (2, "2", None), (3, "3", 30)]
    assert tuples(table.read_snapshot(answers["before"], columns=["a", "gone"])) == [(1, "x"), (2, "y")]

    table.rename_column("b", "gone")
    table.compact()
    assert tuples(table.read_snapshot(columns=["gone"], filter="a IS NULL")) == [("1",), ("2",)]
    assert (table.describe()["columns"][-1]["comment"], table.verify()) == ("new", [])


@each("closed")
def test_closed_file_groups_stay_closed_and_retired_ones_go(archive, answers):
    table = parka.HudiTable("table")
    assert rows(table.read_snapshot()) == rides({8: 305, 9: 300})
    assert len(list(Path("table").glob("*/*_999999999-0-0_*"))) == 4

    table.upsert(kept.rides([4], 1))
    assert len(list(Path("table").glob("*/*_999999999-0-0_*"))) == 2
    assert rows(table.read_snapshot()) == rides({4: 1, 8: 305, 9: 300})
    assert rows(table.read_snapshot(answers["kept"])) == rides(dict.fromkeys(range(4, 8), 200))
    assert table.verify() == []


@each("constrained")
def test_constraints_still_bind_and_a_vector_is_still_one(archive, answers):
    table = parka.HudiTable("table")
    assert table.schema.field("embedding").type == pa.list_(pa.float32(), 2)
    assert tuples(table.read_snapshot()) == [(1, 5, [0.5, 1]), (2, 7, None)]

    for fare, broken in (0, "the constraint paid"), (None, "NOT NULL on fare"):
        with pytest.raises(parka.BadInputError, match=broken):
            table.upsert(pa.table({"id": [3], "fare": pa.array([fare], pa.int64()), "embedding": [[1, 2]]}))
    assert table.verify() == []
