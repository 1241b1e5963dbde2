"""parka.ray on a cluster of two nodes. Only test_ray.py runs this, inside a network namespace of its own."""

import fcntl
import os
import resource
import shutil
import signal
import socket
import struct
import tempfile
from pathlib import Path

import manual
import numpy as np
import pyarrow as pa
import pytest
from rowsets import FLAG, assert_same_rows
from task_pools import cut, unowned_files
from upkeep import BY_HAND, assert_sound

import parka

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
SMALL_FILES = BY_HAND | {"hoodie.parquet.max.file.size": "24KB"}


@pytest.fixture(scope="module")
def ray():
    """Ray is not even imported until nothing that it does can leave the machine."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this through test_ray.py"
    with (
        socket.socket() as sink,
        tempfile.TemporaryDirectory(dir="/tmp") as home,
        pytest.MonkeyPatch.context() as patch,
    ):
        fcntl.ioctl(sink, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        sink.bind(("127.0.0.1", 0))
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # With it, Ray probes no cloud's metadata address.
        patch.setenv("HOME", home)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_USAGE_STATS_REPORT_URL", f"http://127.0.0.1:{sink.getsockname()[1]}/")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # With it, Ray seeks no route to a public address.
        patch.setenv("RAY_TMPDIR", home)
        import ray
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 200 << 20}
        cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        try:
            cluster.add_node(**node)
            ray.init(address=cluster.address, _node_ip_address="127.0.0.1")
            ray.data.DataContext.get_current().enable_progress_bars = False
            yield ray
        finally:
            ray.shutdown()
            cluster.shutdown()


def trips(seed, count=6000):
    rng = np.random.default_rng(seed)
    keys = rng.integers(1000 * seed, 1000 * seed + 5000, count)
    columns = {"id": keys, "ts": rng.integers(0, 3, count), "city": [f"c{key % 3}" for key in keys]}
    return pa.table(columns | {"fare": rng.random(count), FLAG: rng.random(count) < 0.1 * seed})


def collected(ray, dataset):
    return [row for block in ray.get(dataset.to_arrow_refs()) for row in block.to_pylist()]


def counts(commit):
    return commit.num_inserts, commit.num_updates, commit.num_deletes, commit.num_late


@pytest.fixture
def deaths(ray, tmp_path, monkeypatch):
    """The first worker of each round is killed in the middle of a file, or before it answers if it writes none.

    Gives the rounds, and the nodes that worked.
    """
    from parka import _ray_cluster

    folder, run, executor = tmp_path / "deaths", _ray_cluster._run, _ray_cluster.Executor
    folder.mkdir()

    def dying(*arguments):
        (folder / f"node {ray.get_runtime_context().get_node_id()}").touch()
        try:
            (folder / "armed").unlink()
        except FileNotFoundError:
            return run(*arguments)
        (folder / f"victim {os.getpid()}").touch()
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        run(*arguments)
        return os.kill(os.getpid(), signal.SIGKILL)

    def arming(run_round, *arguments):
        return executor(lambda tasks: (folder / "armed").touch() or run_round(tasks), *arguments)

    monkeypatch.setattr(_ray_cluster, "_run", dying)
    monkeypatch.setattr(_ray_cluster, "Executor", arming)
    return lambda kind: len(list(folder.glob(f"{kind} *")))


@pytest.fixture(scope="module")
def twins(ray, tmp_path_factory):
    """The same writes, by the cluster and by one process, as the tables and their commits."""
    folder, commits = tmp_path_factory.mktemp("twins"), {"ray": [], "alone": []}
    layout = {"record_key": "id", "ordering_fields": "ts", "partition_by": "city", "table_type": "mor"}
    for seed, mode in enumerate(["overwrite", "upsert"]):
        dataset = ray.data.from_arrow(cut(trips(seed), 4))
        commits["ray"].append(
            parka.ray.write_hudi(dataset, folder / "ray", mode, **layout, options=SMALL_FILES, task_bytes="32KB")
        )
        commits["alone"].append(parka.write_hudi(folder / "alone", trips(seed), mode, **layout, options=SMALL_FILES))
    return folder, commits


def test_an_upsert_gives_the_table_that_one_process_does(twins):
    folder, commits = twins
    assert list(map(counts, commits["ray"])) == list(map(counts, commits["alone"]))
    assert all(counts(commits["ray"][1]))
    assert len(parka.HudiTable(folder / "ray").timeline()) == 2
    assert_same_rows(*(parka.HudiTable(folder / name).read_snapshot() for name in commits))


def test_and_so_it_does_with_workers_killed(ray, twins, deaths, tmp_path):
    ours, theirs = (shutil.copytree(twins[0] / name, tmp_path / name) for name in ("ray", "alone"))
    commit = parka.ray.write_hudi(ray.data.from_arrow(cut(trips(2), 4)), ours, task_bytes="32KB")
    assert counts(commit) == counts(parka.write_hudi(theirs, trips(2)))
    assert (deaths("victim"), deaths("node")) == (8, 2)
    assert_same_rows(parka.HudiTable(ours).read_snapshot(), parka.HudiTable(theirs).read_snapshot())
    assert not unowned_files(ours)
    assert_sound(ours)


def test_a_delete_by_key_is_that_of_one_process(ray, twins, tmp_path):
    ours, theirs = (shutil.copytree(twins[0] / name, tmp_path / name) for name in ("ray", "alone"))
    keys = trips(1, 500).select(["id"])
    commit = parka.ray.delete_keys(ray.data.from_arrow(cut(keys, 2)), ours)
    assert commit.num_deletes == parka.HudiTable(theirs).delete_keys(keys).num_deletes > 0
    assert_same_rows(parka.HudiTable(ours).read_snapshot(), parka.HudiTable(theirs).read_snapshot())


def test_every_query_type(ray, twins):
    uri, (first, _) = twins[0] / "ray", twins[1]["ray"]
    table, narrow = parka.HudiTable(uri), {"columns": ["id", "fare"], "filter": "city = 'c1' AND fare < 0.5"}
    for query_type, method, arguments in [
        ("snapshot", table.read_snapshot, narrow),
        ("snapshot", table.read_snapshot, {"timestamp": first, "meta": True}),
        ("read_optimized", table.read_optimized, {}),
        ("incremental", table.read_incremental, {"start_timestamp": first, "deletes": True}),
        ("cdc", table.read_cdc, {"start_timestamp": first}),
    ]:
        rows = collected(ray, parka.ray.read_hudi(uri, query_type, **arguments))
        assert rows
        assert_same_rows(rows, method(**arguments), query_type)


def test_rays_own_choice_of_columns_and_a_query_without_rows(ray, twins):
    uri = twins[0] / "ray"
    table, dataset = parka.HudiTable(uri), parka.ray.read_hudi(uri)
    assert_same_rows(
        collected(ray, dataset.select_columns(["fare", "id"])), table.read_snapshot(columns=["fare", "id"])
    )
    assert dataset.count() == table.read_snapshot().to_arrow().num_rows
    nothing = parka.ray.read_hudi(uri, filter="city = 'nowhere'")
    assert (nothing.count(), nothing.schema().names) == (0, table.schema.names)


def test_blocks_of_several_shapes_and_a_bad_row(ray, tmp_path):
    blocks = [pa.table({"id": [1], "note": [None]}), pa.table({"note": ["b"], "id": [2]}), pa.table({"id": [3]})]
    parka.ray.write_hudi(ray.data.from_arrow(blocks), tmp_path, "append", record_key="id")
    with pytest.raises(parka.BadInputError, match="the key 1 is already in the table"):
        parka.ray.write_hudi(ray.data.from_arrow(blocks[:2]), tmp_path, "append")
    wanted = [{"id": 1, "note": None}, {"id": 2, "note": "b"}, {"id": 3, "note": None}]
    assert_same_rows(parka.HudiTable(tmp_path).read_snapshot(), wanted)
    assert not unowned_files(tmp_path)


def test_more_tasks_than_are_started_at_once(ray, tmp_path):
    blocks = [pa.table({"id": [number % 7], "number": [number]}) for number in range(70)]
    parka.ray.write_hudi(ray.data.from_arrow(blocks), tmp_path, record_key="id")
    assert_same_rows(parka.HudiTable(tmp_path).read_snapshot(), pa.concat_tables(blocks[-7:]))


@pytest.mark.parametrize("page", [page for page in manual.PAGES if manual.uses_ray(page)])
def test_the_manual_s_examples(ray, cli, tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    manual.run(page, cli)
    not_deleted = parka.HudiTable("trips").read_optimized(filter="fare >= 20").to_arrow()
    assert_same_rows(parka.HudiTable("copy").read_snapshot(), not_deleted)
    assert "replacecommit" in {instant.action for instant in parka.HudiTable("trips").timeline()}
    assert parka.HudiTable("copy").checkpoint("trips")
    assert not parka.ray.maintain("trips")
