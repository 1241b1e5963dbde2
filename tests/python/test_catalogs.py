"""Published tables in a real Hive Metastore, in moto's Glue, and in Iceberg's REST test server."""

import datetime
import json
import os
import shutil
import subprocess
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.validate import validate_parameters
from catalogs import KEY_ID, REGION, SECRET, Glue, Hive, Rest
from ingesting import eventually
from moto.server import ThreadedMotoServer

import parka
from catalog_servers import java_command, running_rest_catalog, spark_jars
from relay import Relay
from s3_lake import aim_at
from support import soak_count
from watching import Samples

META = [f"_hoodie_{name}" for name in ("commit_time", "commit_seqno", "record_key", "partition_path", "file_name")]
NULL = "__HIVE_DEFAULT_PARTITION__"
BOTH = ["iceberg", "delta"]
BEHIND = "catalog is behind"
HIVE, REST = pytest.param("hive", marks=pytest.mark.slow), pytest.param("rest", marks=pytest.mark.slow)

pytestmark = pytest.mark.filterwarnings("error::parka.ServiceWarning")
in_all = pytest.mark.parametrize("catalog", [HIVE, "glue", REST], indirect=True)
in_hive_and_glue = pytest.mark.parametrize("catalog", [HIVE, "glue"], indirect=True)
in_hive = pytest.mark.parametrize("catalog", [HIVE], indirect=True)
in_glue = pytest.mark.parametrize("catalog", ["glue"], indirect=True)
in_rest = pytest.mark.parametrize("catalog", [REST], indirect=True)


@pytest.fixture(scope="module")
def glue_port():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield server.get_host_and_port()[1]
    server.stop()


@pytest.fixture(scope="module")
def rest_port(tmp_path_factory):
    if "PARKA_ICEBERG_REST_LIBS" not in os.environ:
        pytest.skip("needs PARKA_ICEBERG_REST_LIBS")
    with running_rest_catalog(tmp_path_factory.mktemp("rest")) as uri:
        yield int(uri.rpartition(":")[2])


@pytest.fixture
def catalog(request, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("PARKA_CATALOG_TIMEOUT", "120")  # A server's first requests are slow on a busy machine.
    if request.param == "hive":
        metastore = request.getfixturevalue("metastore")
        with Relay(metastore.port) as relay, metastore.client() as client:
            yield Hive(relay, client)
    else:
        with Relay(request.getfixturevalue(f"{request.param}_port")) as relay:
            yield Glue(relay, monkeypatch) if request.param == "glue" else Rest(relay)


def rows(*ids, city="oslo", **more):
    cities = pa.array([city] * len(ids) if not isinstance(city, list) else city, pa.string())
    return pa.table({"id": pa.array(ids, pa.int64()), "city": cities} | {k: [v] * len(ids) for k, v in more.items()})


def made(folder, data=None, table_type="mor", partition_by="city", **options):
    data = rows(1, 2) if data is None else data
    parka.write_hudi(folder, data, record_key="id", partition_by=partition_by, table_type=table_type, **options)
    return parka.HudiTable(folder, {"hoodie.write.set.null.for.missing.columns": "true"})


def published(folder, catalog, *args, formats=("iceberg",), **options):
    table = made(folder, *args, **options)
    table.publish(list(formats), catalog=catalog.uri, name=catalog.name)
    return table


def lag(table):
    return [finding for finding in table.doctor() if finding.kind == "catalog_behind"]


def folders(catalog, name="trips"):
    root = catalog.entry(name)["location"]
    return {values: place.removeprefix(f"{root}/") for values, (place, _) in catalog.partitions(name).items()}


# ---- What is registered ----

EVERY_TYPE = pa.table(
    {
        "id": [1, 2],
        "city": ["oslo", "lima"],
        "Fare": pa.array([Decimal("1.50")] * 2, pa.decimal128(10, 2)),
        "day": [datetime.date(2024, 1, 2)] * 2,
        "seen": pa.array([0, 1], pa.timestamp("us", "UTC")),
        "wall": pa.array([0, 1], pa.timestamp("us")),
        "small": pa.array([1, 2], pa.int32()),
        "ratio": pa.array([1, 2], pa.float32()),
        "speed": [1.5, 2.5],
        "paid": [True, False],
        "photo": [b"a", b"b"],
        "tags": [["a"], []],
        "info": [{"A": 1, "b": "x"}] * 2,
        "attrs": pa.array([[("k", 1)]] * 2, pa.map_(pa.string(), pa.int32())),
    }
    | {f"a_column_that_makes_the_schema_long_{n}": [n, n] for n in range(50)}
)


def comparable(entry):
    parameters = entry["parameters"]
    count = int(parameters["spark.sql.sources.schema.numParts"])
    schema = json.loads("".join(parameters[f"spark.sql.sources.schema.part.{n}"] for n in range(count)))
    unequal = ("parka.", "transient_", "hudi_writer_version", "spark.sql.sources.schema.part.")
    kept = {name: value for name, value in parameters.items() if not name.startswith(unequal)}
    return entry | {"parameters": kept, "schema": schema}


@in_hive
@pytest.mark.parametrize("table_type", ["mor", "cow"][: soak_count(1, 2)])
def test_the_entries_are_those_of_hudis_own_sync(tmp_path, catalog, table_type):
    if "PARKA_HUDI_JAR" not in os.environ:
        pytest.skip("needs PARKA_HUDI_JAR")
    folder, theirs = tmp_path / "trips", f"{catalog.database}_by_hudi"
    published(folder, catalog, EVERY_TYPE, table_type, formats=[], partition_by=["city", "day"])

    tool = [*java_command([os.environ["PARKA_HUDI_JAR"], f"{spark_jars()}/*"]), "org.apache.hudi.hive.HiveSyncTool"]
    flags = f"--sync-mode hms --metastore-uris {catalog.uri} --database {theirs} --table trips --support-timestamp"
    flags += f" --base-path {folder.as_uri()} --partitioned-by city,day --auto-create-database --spark-datasource"
    done = subprocess.run([*tool, *flags.split()], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr

    assert catalog.names() == set(catalog.client.get_all_tables(theirs))
    assert catalog.names() == ({"trips", "trips_ro", "trips_rt"} if table_type == "mor" else {"trips"})
    for name in catalog.names():
        assert comparable(catalog.entry(name)) == comparable(catalog.entry(name, theirs))
        assert catalog.partitions(name) == catalog.partitions(name, theirs)
        assert len(catalog.partitions(name)) == 2


@in_hive_and_glue
def test_the_views_are_beside_the_hudi_table(tmp_path, catalog):
    table = published(tmp_path, catalog, formats=BOTH)
    assert catalog.names() == {"trips", "trips_ro", "trips_rt", "trips_iceberg", "trips_delta"}
    assert catalog.entry("trips_iceberg")["parameters"]["metadata_location"] == table.iceberg_metadata()
    delta = catalog.entry("trips_delta")
    assert (delta["parameters"]["spark.sql.sources.provider"], delta["serde"]["path"]) == ("delta", tmp_path.as_uri())
    assert [catalog.entry(name)["serde"]["hoodie.query.as.ro.table"] for name in ("trips_ro", "trips_rt")] == [
        "true",
        "false",
    ]

    commit = table.upsert(rows(3))
    assert catalog.entry()["parameters"]["last_commit_time_sync"] == commit.requested_time
    table.publish(["iceberg"])
    assert catalog.names() == {"trips", "trips_ro", "trips_rt", "trips_iceberg"}


@in_glue
def test_the_entries_follow_the_table_s_type_and_version(tmp_path, catalog):
    table = published(tmp_path, catalog, table_type="cow")
    table.set_type("mor")
    assert catalog.names() == {"trips", "trips_ro", "trips_rt", "trips_iceberg"}
    table.upsert(rows(2, 3))
    table.set_properties({"type": "cow", "hoodie.table.version": 6})
    assert (catalog.names(), catalog.ids()) == ({"trips", "trips_iceberg"}, [1, 2, 3])


@in_all
@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_iceberg_by_name_follows_every_change(tmp_path, catalog, table_type):
    table = published(tmp_path, catalog, rows(1, 2, fare=Decimal("1.50")), table_type)
    first = catalog.iceberg().current_snapshot().snapshot_id
    steps = [
        lambda: table.upsert(rows(2, 3, fare=Decimal("2.50"))),
        lambda: table.upsert(rows(4, city="lima", fare=Decimal("2.50"), tip=1)),
        lambda: table.delete("id = 1"),
        lambda: table.upsert(rows(5, city=None, note="a")),
        lambda: table.drop_partitions(["lima"]),
        table.cluster,
    ]
    for step in steps:
        step()
        found, expected = catalog.iceberg().scan().to_arrow(), pa.table(table.read_snapshot())
        assert found.sort_by("id").to_pylist() == expected.sort_by("id").to_pylist()
    assert sorted(catalog.iceberg().scan(snapshot_id=first).to_arrow()["id"].to_pylist()) == [1, 2]

    table.upsert(rows(6, city=""))  # It shares a folder with null, so the partitioning ends.
    table.upsert(rows(7))
    table.clean(retain_commits=1)
    assert catalog.ids() == [2, 3, 5, 6, 7]
    assert first not in [snapshot.snapshot_id for snapshot in catalog.iceberg().snapshots()]
    assert not lag(table)


@in_all
def test_a_restore_is_followed(tmp_path, catalog):
    table = published(tmp_path, catalog)
    kept = table.upsert(rows(3))
    table.upsert(rows(4, city="lima", tip=1))
    table.restore(kept)
    assert catalog.ids() == [1, 2, 3]
    assert catalog.iceberg().schema().column_names == ["id", "city"]
    table.upsert(rows(5))
    assert catalog.ids() == [1, 2, 3, 5]


@in_all
def test_an_erasure_leaves_no_earlier_version_in_the_catalog(tmp_path, catalog):
    table = published(tmp_path, catalog, rows(1, note="forget-this-person"))
    table.upsert(rows(2, note="stays"))
    table.erase("id = 1")
    assert catalog.ids() == [2]
    for snapshot in catalog.iceberg().snapshots():
        assert catalog.iceberg().scan(snapshot_id=snapshot.snapshot_id).to_arrow()["id"].to_pylist() == [2]
    assert b"forget-this" not in stored_bytes(tmp_path) + catalog.relay.sent


@in_hive_and_glue
def test_columns_follow_the_schema_and_keep_what_others_added(tmp_path, catalog):
    table = published(tmp_path, catalog, rows(1, info={"a": 1}, last="x"), formats=BOTH)
    catalog.set_parameters("trips", {"comment": "Trips é"})
    table.upsert(rows(2, info={"a": 1, "b": "x"}, last="x", tip=1.5))

    own = [("id", "bigint"), ("info", "struct<a:bigint,b:string>"), ("last", "string"), ("tip", "double")]
    for name in ("trips", "trips_ro", "trips_rt"):
        entry = catalog.entry(name)
        assert entry["columns"] == [(meta, "string") for meta in META] + own
        assert entry["keys"] == [("city", "string")]
        assert catalog.partitions(name)["oslo",][1] == entry["columns"]
    assert catalog.entry("trips_delta")["columns"] == [own[0], ("city", "string"), *own[1:]]
    assert catalog.entry()["parameters"]["comment"] == "Trips é"


@in_hive_and_glue
def test_a_table_without_partitions_or_rows(tmp_path, catalog):
    table = parka.HudiTable.create(tmp_path, rows().schema, record_key="id", table_type="cow")
    table.publish(["iceberg"], catalog=catalog.uri, name=catalog.name.upper())
    assert (catalog.names(), catalog.entry()["keys"], catalog.ids()) == ({"trips", "trips_iceberg"}, [], [])
    table.upsert(rows(1))
    assert catalog.ids() == [1]
    assert "totalSize" not in catalog.entry()["parameters"]  # Spark would plan by it, long after it was true.


@in_glue
def test_a_table_on_s3(lake, catalog, monkeypatch):
    aim_at(monkeypatch, lake.port)
    table = published(lake.uri.replace("s3:", "s3a:"), catalog)
    parka.HudiTable(lake.uri).upsert(rows(3, city="lima"))
    assert catalog.entry()["location"] == lake.uri
    assert folders(catalog) == {("oslo",): "oslo", ("lima",): "lima"}
    assert catalog.entry("trips_iceberg")["parameters"]["metadata_location"] == table.iceberg_metadata()


# ---- Partitions ----


@in_hive_and_glue
@pytest.mark.parametrize("hive_style", ["false", "true"])
def test_partitions_have_their_true_values(tmp_path, catalog, hive_style):
    cities = ["a b", "a/b", "a-b", "a=b", "100%", "é'\"", "a%2Fb", None]
    prefix = "hoodie.datasource.write."
    options = {f"{prefix}partitionpath.urlencode": "true", f"{prefix}hive_style_partitioning": hive_style}
    table = published(tmp_path, catalog, rows(*range(len(cities)), city=cities), "cow", options=options)
    found = folders(catalog)
    assert set(found) == {(city or NULL,) for city in cities}
    assert len(set(found.values())) == len(cities)
    assert all((tmp_path / folder).is_dir() for folder in found.values())

    catalog.relay.sent.clear()
    table.publish()  # It compares them all, and finds nothing to change.
    assert not any(word in catalog.relay.sent for word in (b"add_part", b"drop_part", b"Batch"))


@in_hive_and_glue
def test_folders_that_hide_their_values_are_keyed_by_path(tmp_path, catalog):
    table = published(tmp_path, catalog, rows(1, 2, city=["oslo", None]))
    assert folders(catalog) == {("oslo",): "oslo", (NULL,): NULL}
    table.upsert(rows(3, city=""))
    table.upsert(rows(4))
    for name in ("trips", "trips_ro", "trips_rt"):
        assert catalog.entry(name)["keys"] == [("_hoodie_partition_path", "string")]
        assert ("city", "string") in catalog.entry(name)["columns"]
        assert folders(catalog, name) == {("oslo",): "oslo", (NULL,): NULL}


@in_glue
@pytest.mark.parametrize(
    ("partition_by", "values", "folder"),
    [
        ("fare", {"fare": 1.5}, "1.5"),
        ("info.zone", {"info": {"zone": "north"}}, "north"),
        (["city", "street"], {"street": "a/b"}, "oslo/a/b"),
    ],
)
def test_other_layouts_are_keyed_by_path(tmp_path, catalog, partition_by, values, folder):
    options = {"hoodie.datasource.write.partitionpath.urlencode": "false"}
    published(tmp_path, catalog, rows(1, **values), "cow", partition_by=partition_by, options=options)
    assert catalog.entry()["keys"] == [("_hoodie_partition_path", "string")]
    assert folders(catalog) == {(folder,): folder}


@in_hive_and_glue
def test_only_changed_partitions_cross_the_network(tmp_path, catalog):
    cities = [f"city{n:03}" for n in range(130)]
    table = published(tmp_path, catalog, rows(*range(130), city=cities), "cow")
    assert set(folders(catalog).values()) == set(cities)

    def sent_by(step):
        catalog.relay.sent.clear()
        step()
        sent = bytes(catalog.relay.sent)
        assert b"get_partition" not in sent and b"GetPartitions" not in sent
        return {city for city in [*cities, "lima"] if city.encode() in sent}

    assert sent_by(lambda: table.upsert(rows(1, city="city001"))) == set()
    assert sent_by(lambda: table.upsert(rows(200, city="lima"))) == {"lima"}
    assert sent_by(lambda: table.drop_partitions(cities[:30])) == set(cities[:30])
    assert set(folders(catalog).values()) == {*cities[30:], "lima"}
    assert any((tmp_path / cities[0]).glob("*.parquet"))  # They stay for time travel.


@in_hive_and_glue
def test_what_others_removed_is_put_back(tmp_path, catalog):
    table = published(tmp_path, catalog, rows(1, 2, city=["oslo", "lima"]))
    catalog.drop("trips_rt")
    table.upsert(rows(3))
    catalog.drop_partition("trips", ["lima"])
    assert set(folders(catalog, "trips_rt").values()) == {"oslo", "lima"}
    table.publish()
    assert set(folders(catalog).values()) == {"oslo", "lima"}


# ---- Other tables and other engines ----


@in_all
def test_another_tables_entry_is_never_touched(tmp_path, catalog):
    owner = published(tmp_path / "owner", catalog)
    other = made(tmp_path / "other", rows(7))
    with pytest.raises(parka.BadInputError, match=rf"{catalog.name} is another table, at file:.*/owner"):
        other.publish(["iceberg"], catalog=catalog.uri, name=catalog.name)
    assert not (tmp_path / "other/.hoodie/.aux/views/head").exists()

    # A copy brings the stored choice along.
    copy = parka.HudiTable(shutil.copytree(tmp_path / "owner", tmp_path / "owner2"))
    names = catalog.names()
    with pytest.warns(parka.ServiceWarning, match="is another table"):
        copy.upsert(rows(8))
    assert lag(copy)
    copy.unpublish()
    assert (catalog.names(), catalog.ids()) == (names, [1, 2])
    owner.upsert(rows(3))
    assert catalog.ids() == [1, 2, 3]


@in_all
def test_a_table_that_was_made_again_takes_over_its_entries(tmp_path, catalog):
    published(tmp_path / "trips", catalog).upsert(rows(3))
    shutil.rmtree(tmp_path / "trips")
    published(tmp_path / "trips", catalog, rows(9, city="lima"))
    assert catalog.ids() == [9]
    assert isinstance(catalog, Rest) or folders(catalog) == {("lima",): "lima"}


@in_hive_and_glue
def test_files_that_come_back_from_a_backup_overrule_later_entries(tmp_path, catalog):
    table = published(tmp_path / "trips", catalog)
    shutil.copytree(tmp_path / "trips", tmp_path / "backup")
    for number in (3, 4, 5):
        table.upsert(rows(number, city="lima"))
    shutil.rmtree(tmp_path / "trips")
    parka.HudiTable(shutil.move(tmp_path / "backup", tmp_path / "trips")).upsert(rows(6))
    assert (catalog.ids(), folders(catalog)) == ([1, 2, 6], {("oslo",): "oslo"})


@in_all
def test_leaving_a_catalog_removes_entries_and_no_data(tmp_path, catalog):
    table = published(tmp_path, catalog, formats=BOTH)
    names = catalog.names()
    table.publish(name=f"{catalog.database}.rides")
    assert catalog.names() == {name.replace("trips", "rides") for name in names}
    table.unpublish()
    assert not catalog.names()
    assert pa.table(table.read_snapshot()).num_rows == 2 and not table.verify()


@pytest.mark.parametrize("catalog", ["glue", REST], indirect=True)
def test_a_commit_of_another_engine_is_reported_and_undone(tmp_path, catalog):
    table = published(tmp_path, catalog, table_type="cow")
    catalog.iceberg().delete("city = 'oslo'")
    assert catalog.ids() == []
    with pytest.warns(parka.ServiceWarning, match="another engine had committed"):
        table.upsert(rows(3))
    assert catalog.ids() == [1, 2, 3]
    table.upsert(rows(4))
    assert catalog.ids() == [1, 2, 3, 4]


@in_rest
def test_a_rest_catalog_keeps_its_entry_and_few_files(tmp_path, catalog):
    catalog.database += ".inner"
    catalog.name = f"{catalog.database}.trips"
    table = published(tmp_path, catalog)
    for number in range(3, 13):
        table.upsert(rows(number, **{f"column{number % 3}": Decimal("1.5")}))
    assert catalog.ids() == list(range(1, 13))
    assert b"DELETE" not in catalog.relay.sent
    assert len(catalog.iceberg().schemas()) == 4
    assert len(list(tmp_path.glob(".hoodie/.aux/iceberg/catalog/*.json"))) == 6


# ---- Failures and races ----


@in_all
@pytest.mark.parametrize(
    ("mode", "cause"),
    [
        ("close", "closed|Empty reply|reset"),
        ("hang", "did not answer|timed out|silent"),
        ("trickle", "did not answer|timed out"),
        ("garble", "the reply is not"),
    ],
)
def test_a_failing_catalog_warns_and_the_next_write_catches_up(tmp_path, catalog, monkeypatch, mode, cause):
    table = published(tmp_path, catalog)
    catalog.relay.mode, catalog.relay.connections = mode, 0
    with monkeypatch.context() as patch:
        patch.setenv("PARKA_CATALOG_TIMEOUT", "1")
        with pytest.warns(parka.ServiceWarning, match=f"{BEHIND}.*{catalog.uri}.*({cause})"):
            table.upsert(rows(3, city="lima", tip=1))
    assert catalog.relay.connections <= 2  # libcurl tries once more if a connection that it kept is closed.
    assert pa.table(table.read_snapshot()).num_rows == 3
    assert catalog.ids() == [1, 2]
    [finding] = lag(table)
    assert catalog.uri in finding.message and finding.fix == f"parka publish {tmp_path}"

    catalog.relay.mode = "pass"
    table.upsert(rows(4))
    assert catalog.ids() == [1, 2, 3, 4] and not lag(table)
    assert isinstance(catalog, Rest) or set(folders(catalog).values()) == {"oslo", "lima"}


@in_all
def test_a_service_warns_of_a_catalog_that_is_down(tmp_path, catalog, cli):
    table = published(tmp_path, catalog)
    table.upsert(rows(1))
    catalog.relay.mode = "close"
    with pytest.warns(parka.ServiceWarning, match="the catalog is behind") as warned:
        assert table.compact()[0].service == "compact"
    assert warned[0].filename == __file__
    assert "warning: the catalog is behind" in cli("clean", tmp_path).stderr

    catalog.relay.mode = "pass"
    assert "warning" not in cli("clean", tmp_path).stderr and not lag(table)


@in_glue
@pytest.mark.parametrize("kind", ["folder", "table"])
def test_a_hop_brings_a_catalog_that_was_down_up_to_date_with_no_further_commit(tmp_path, catalog, kind):
    source, uri, monitor, stop = tmp_path / "source", tmp_path / "t", parka.Monitor(), threading.Event()
    source.mkdir()
    hop = parka.Hop("h", {kind: source}, uri, record_key="id", commit_every="50ms")

    def deliver(number):
        if kind == "folder":
            (source / f"{number}.csv").write_text(f"id,city\n{number},oslo\n")
        else:
            parka.write_hudi(source, rows(number), record_key="id")

    deliver(1)
    parka.Pipeline([hop]).run(once=True)
    table = parka.HudiTable(uri)
    table.publish(BOTH, catalog.uri, catalog.name)
    catalog.relay.mode = "close"
    deliver(2)
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(parka.Pipeline([hop]).run, stop=stop, metrics=monitor)
        try:
            eventually(lambda: (Samples(monitor.metrics())("errors_total", kind="services") or 0) >= 2)
            assert lag(table)
            catalog.relay.mode = "pass"
            eventually(lambda: not lag(table))
        finally:
            stop.set()
    assert list(outcome.result()) == ["h"] and Samples(monitor.metrics())("commits_total") == 1
    assert catalog.ids() == [1, 2]


@in_all
def test_the_version_that_a_lagging_catalog_shows_is_not_cleaned(tmp_path, catalog):
    table = published(tmp_path, catalog, table_type="cow")
    catalog.relay.mode = "close"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", parka.ServiceWarning)
        for number in (3, 4, 5):
            table.upsert(rows(number))
        table.clean(retain_commits=1)
    assert catalog.ids() == [1, 2]


@in_all
def test_the_metadata_that_a_lagging_catalog_shows_stays_until_it_catches_up(tmp_path, catalog):
    table = published(tmp_path, catalog, table_type="cow")
    shown = set(tmp_path.glob(".hoodie/.aux/iceberg/metadata/*.[aj]*"))
    table = parka.HudiTable(tmp_path, options={"parka.iceberg.snapshots.retained": 1})
    catalog.relay.mode = "close"
    for _ in range(21):
        with pytest.warns(parka.ServiceWarning, match=BEHIND):
            table.upsert(rows(3))
    assert catalog.ids() == [1, 2] and all(path.exists() for path in shown)

    catalog.relay.mode = "pass"
    for _ in range(10):
        table.upsert(rows(3))
    assert catalog.ids() == [1, 2, 3] and shown and not any(path.exists() for path in shown)


@in_hive_and_glue
def test_a_sync_that_is_cut_at_any_request_is_mended(tmp_path, catalog):
    """The write after the failure undoes its change of partitions, so the table alone would not show what is due."""
    table = published(tmp_path, catalog, rows(1, city="lima"), "cow")
    for allowed in range(100):
        pieces = iter(range(allowed))
        catalog.relay.on_request = lambda _, pieces=pieces: next(pieces, None) is not None
        with warnings.catch_warnings(record=True) as failed:
            warnings.simplefilter("always", parka.ServiceWarning)
            table.overwrite(rows(2, city="oslo"))
        catalog.relay.on_request = lambda _: True
        table.overwrite(rows(1, city="lima"))
        assert (folders(catalog), catalog.ids()) == ({("lima",): "lima"}, [1])
        if not failed:
            break
    assert 5 < allowed < 99


@in_all
def test_racing_writers_never_move_the_pointer_back(tmp_path, catalog):
    published(tmp_path, catalog, table_type="cow")

    writes = soak_count(3, 40)

    def write(writer):
        table = parka.HudiTable(tmp_path)
        for number in range(writer * 100, writer * 100 + writes):
            table.upsert(rows(number, city=f"city{writer}"))

    def delay_changes(piece):
        if catalog.change_marker in piece:
            time.sleep(next(delays, 0))
        return True

    delays, seen = iter([0.5, 0, 0, 0.3, 0, 0, 0.2]), []
    catalog.relay.on_request = delay_changes
    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(write, writer) for writer in (1, 2, 3)]
        while not all(writer.done() for writer in writers):
            seen.append(catalog.iceberg().current_snapshot().sequence_number)
            time.sleep(0.05)
    assert [writer.result() for writer in writers] == [None] * 3
    assert seen == sorted(seen) and len(set(seen)) > 1
    assert len(catalog.ids()) == 2 + 3 * writes
    assert isinstance(catalog, Rest) or len(folders(catalog)) == 4


@in_rest
def test_a_request_that_arrives_after_its_writer_gave_up_is_refused(tmp_path, catalog, monkeypatch):
    table = published(tmp_path, catalog)
    held, released = [], threading.Event()

    def hold_first_change(piece):
        if b"add-snapshot" in piece and not held:
            held.append(piece)
            released.wait()
        return True

    catalog.relay.on_request = hold_first_change
    with monkeypatch.context() as patch, pytest.warns(parka.ServiceWarning, match=BEHIND):
        patch.setenv("PARKA_CATALOG_TIMEOUT", "3")
        table.upsert(rows(3))
    table.upsert(rows(4))
    released.set()
    time.sleep(0.5)
    assert held and catalog.ids() == [1, 2, 3, 4]


@in_glue
def test_a_writer_that_is_killed_at_the_catalog_holds_nobody_up(tmp_path, catalog, cli):
    table = published(tmp_path, catalog)
    arrived = threading.Event()

    def hold_until_killed(_):
        arrived.set()
        writer.wait()
        return False

    catalog.relay.on_request = hold_until_killed
    with subprocess.Popen([cli.path, "delete", tmp_path, "--where", "id = 1"]) as writer:
        assert arrived.wait(60)
        writer.kill()
    catalog.relay.on_request = lambda _: True
    assert lag(table)
    table.upsert(rows(3))
    assert catalog.ids() == [2, 3]


@in_hive
def test_the_next_metastore_stands_in_for_one_that_is_down(tmp_path, catalog):
    with Relay(catalog.relay.port) as closed:
        pass
    catalog.uri = f"thrift://127.0.0.1:{closed.port},{catalog.uri}"
    published(tmp_path, catalog)
    assert catalog.ids() == [1, 2]


# ---- Secrets and bad input ----


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())


@in_glue
def test_glue_gets_signed_conditional_updates(tmp_path, catalog):
    """moto checks neither a signature nor a version, so botocore signs the same request."""
    table = published(tmp_path, catalog, table_type="cow", formats=[])
    version = catalog.client.get_table(DatabaseName=catalog.database, Name="trips")["Table"]["VersionId"]
    table.upsert(rows(3))

    head, _, body = bytes(catalog.relay.sent).rpartition(b"POST / ")[2].partition(b"\r\n\r\n")
    headers = {k.lower(): v for k, v in (line.split(": ", 1) for line in head.decode().split("\r\n")[1:])}
    signed = {name: headers[name] for name in ("content-type", "host", "x-amz-date", "x-amz-target")}
    request = AWSRequest("POST", f"http://{headers['host']}/", signed, body)
    request.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(KEY_ID, SECRET), "glue", REGION)
    signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    assert headers["authorization"].endswith(f"Signature={signature}")

    update = json.loads(body)
    validate_parameters(update, catalog.client.meta.service_model.operation_model("UpdateTable").input_shape)
    assert (update["VersionId"], update["SkipArchive"]) == (version, True)
    assert SECRET.encode() not in stored_bytes(tmp_path) + catalog.relay.sent


@in_rest
def test_a_token_goes_only_to_the_catalog_that_it_is_for(tmp_path, catalog, monkeypatch):
    monkeypatch.setenv("PARKA_REST_TOKEN", "a-secret-token")
    monkeypatch.setenv("PARKA_REST_URI", f"{catalog.uri}/another")
    table = published(tmp_path, catalog)
    assert b"secret" not in catalog.relay.sent

    monkeypatch.setenv("PARKA_REST_URI", f"{catalog.uri}/")
    table.upsert(rows(3))
    assert b"Bearer a-secret-token" in catalog.relay.sent

    monkeypatch.delenv("PARKA_REST_TOKEN")
    monkeypatch.setenv("PARKA_REST_CREDENTIAL", "me:a-secret&word")
    table.upsert(rows(4))
    assert b"Bearer client-credentials-token:sub=me" in catalog.relay.sent
    assert catalog.ids() == [1, 2, 3, 4] and b"a-secret" not in stored_bytes(tmp_path)


def test_a_warehouse_gives_its_prefix_to_later_requests(tmp_path, registry, monkeypatch):
    registry.answer = lambda path, _: (200, {"overrides": {"prefix": "w/1"}}) if "config" in path else (403, {})
    monkeypatch.setenv("no_proxy", "*")
    with Relay(registry.server_port) as relay, pytest.warns(parka.ServiceWarning, match="403"):
        made(tmp_path).publish(["iceberg"], catalog=f"http://127.0.0.1:{relay.port}/api?warehouse=lake", name="a.b.t")
    assert b"GET /api/v1/config?warehouse=lake " in relay.sent
    assert b"GET /api/v1/w/1/namespaces/a%1Fb/tables/t " in relay.sent


def test_a_token_that_the_server_quotes_is_not_printed(tmp_path, cli, registry, monkeypatch):
    registry.answer = lambda *_: (403, {"error": {"message": "Bearer a-secret-token has expired"}})
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("PARKA_REST_URI", registry.url)
    monkeypatch.setenv("PARKA_REST_TOKEN", "a-secret-token")
    made(tmp_path)
    printed = cli("publish", tmp_path, "--as", "iceberg", "--catalog", registry.url, "--name", "d.t").stderr
    assert "403" in printed and "has expired" in printed and "a-secret" not in printed


@pytest.mark.parametrize(
    ("uri", "name", "formats", "message"),
    [
        ("jdbc:hive2://127.0.0.1;password=hunter2", "d.t", "iceberg", "starts with thrift://"),
        ("thrift://me:hunter2@127.0.0.1:1", "d.t", "iceberg", "no user, password"),
        ("thrift://127.0.0.1:1/hunter2", "d.t", "iceberg", "with no path"),
        ("http://me:hunter2@127.0.0.1:1", "d.t", "iceberg", "no user, password"),
        ("http://127.0.0.1:1?token=hunter2", "d.t", "iceberg", "?warehouse=NAME"),
        ("http://127.0.0.1:1?warehouse=w&token=hunter2", "d.t", "iceberg", "?warehouse=NAME"),
        ("glue://key:hunter2@eu-west-1", "d.t", "iceberg", "glue://REGION"),
        ("http://127.0.0.1:1", "d.t", "delta", "only Iceberg"),
        ("http://127.0.0.1:1", "d.t/../x", "iceberg", "DATABASE.TABLE"),
        ("thrift://127.0.0.1:1", "trips", "iceberg", "DATABASE.TABLE"),
        ("thrift://127.0.0.1:1", "c.d.t", "iceberg", "DATABASE.TABLE"),
        ("thrift://127.0.0.1:1", "d." + "t" * 121, "iceberg", "at most 120"),
    ],
)
def test_a_bad_catalog_is_refused_before_anything_is_stored(
    tmp_path, cli, registry, monkeypatch, uri, name, formats, message
):
    # Should a refusal fail, the request goes to a server of this test.
    monkeypatch.setenv("AWS_ENDPOINT_URL_GLUE", registry.url)
    uri = uri.replace("127.0.0.1:1", f"127.0.0.1:{registry.server_port}")
    made(tmp_path)
    before = stored_bytes(tmp_path)
    done = cli("publish", tmp_path, "--as", formats, "--catalog", uri, "--name", name, status=1)
    assert message in done.stderr and "hunter2" not in done.stderr + done.stdout
    assert stored_bytes(tmp_path) == before


@in_glue
def test_a_purge_of_the_iceberg_entry_spares_the_table(tmp_path, catalog):
    table = published(tmp_path, catalog)
    catalog.pyiceberg.purge_table(f"{catalog.name}_iceberg")
    assert [finding.kind for finding in table.doctor()] == ["view_damaged"]
    table.upsert(rows(3))
    assert catalog.ids() == [1, 2, 3]
