"""What lies beside a table is as private as the table, and no secret is printed."""

import errno
import os
import stat
import struct
import subprocess
import sys

import pytest
from upkeep import make_table

import parka
from support import add_properties

ACL = "system.posix_acl_access"
SECRET = "hunter2hunter2"


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def quarantine_one(tmp_path, cli):
    """Ingests one more bad record into the table `t`, at a umask."""
    make_table(tmp_path / "t", "cow")
    landing = tmp_path / "in"
    landing.mkdir()

    def ingest(*flags, umask=0o022):
        (landing / f"{len(os.listdir(landing))}.csv").write_text("id,city,fare\n1,oslo,ssn-123\n")
        command = [cli.path, "ingest", tmp_path / "t", "--folder", landing, "--once", "--on-error", "quarantine"]
        return subprocess.run([*command, *flags], umask=umask, capture_output=True, text=True, check=False)

    return ingest


@pytest.mark.parametrize(("table_mode", "umask"), [(0o700, 0o022), (0o750, 0), (0o2770, 0o077), (0o755, 0o022)])
def test_a_new_quarantine_has_its_tables_mode_and_group(tmp_path, quarantine_one, table_mode, umask):
    group = 4242 if os.geteuid() == 0 else os.getgroups()[-1]
    os.chown(tmp_path / "t", -1, group)
    (tmp_path / "t").chmod(table_mode)
    assert quarantine_one(umask=umask).returncode == 0
    assert (mode(tmp_path / "t_quarantine"), (tmp_path / "t_quarantine").stat().st_gid) == (table_mode, group)


def test_an_existing_quarantine_is_closed_and_never_opened(tmp_path, quarantine_one):
    (tmp_path / "t").chmod(0o755)
    quarantine_one()
    for table_mode in (0o700, 0o755):
        (tmp_path / "t").chmod(table_mode)
        assert quarantine_one().returncode == 0
        assert mode(tmp_path / "t_quarantine") == 0o700


def test_a_quarantine_has_its_tables_acl(tmp_path, quarantine_one):
    """The owner, one user who is shut out, the group, the mask and the others."""
    entries = [(1, 7, -1), (2, 0, 4242), (4, 5, -1), (16, 5, -1), (32, 5, -1)]
    try:
        os.setxattr(tmp_path / "t", ACL, struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *e) for e in entries))
    except OSError as error:
        if error.errno not in (errno.ENOTSUP, errno.EINVAL):
            raise
        pytest.skip("needs a file system with ACLs")
    assert quarantine_one().returncode == 0
    assert os.getxattr(tmp_path / "t_quarantine", ACL) == os.getxattr(tmp_path / "t", ACL)


def test_a_table_is_also_private_by_the_folders_above_it(tmp_path, tmp_path_factory, quarantine_one):
    tmp_path.chmod(0o700)
    elsewhere = tmp_path_factory.mktemp("open") / "bad"
    assert quarantine_one("--quarantine", elsewhere).returncode == 0
    assert mode(elsewhere) == 0o700


def test_an_open_folder_of_other_things_is_refused_and_left_as_it_is(tmp_path, quarantine_one):
    (tmp_path / "t").chmod(0o700)
    (tmp_path / "in").chmod(0o755)
    assert "parka cannot close it" in quarantine_one("--quarantine", tmp_path / "in").stderr
    assert mode(tmp_path / "in") == 0o755 and not (tmp_path / "in/.hoodie").exists()


def test_a_pipelines_errors_are_for_its_owner(tmp_path, cli):
    make_table(tmp_path / "t")
    query = "SELECT id, city, CAST(city AS INT) AS n FROM source"
    (tmp_path / "p.toml").write_text(f'[[hop]]\nname = "u"\nsource = {{ table = "t" }}\ntable = "u"\nsql = "{query}"\n')
    cli("pipeline", "run", tmp_path / "p.toml", "--once", status=1)
    assert "oslo" in (tmp_path / ".p.toml.errors").read_text()
    assert mode(tmp_path / ".p.toml.errors") == 0o600


def test_the_folder_that_sql_spills_to_is_private_and_goes_at_exit(tmp_path):
    script = "import glob, os, parka; parka.sql('SELECT 1').to_arrow(); "
    script += "print(*(oct(os.stat(each).st_mode) for each in glob.glob(os.environ['TMPDIR'] + '/*')))"
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "0o40700\n"
    assert os.listdir(tmp_path) == []


STORED = {
    "hoodie.datasource.hive_sync.password": (SECRET, "***"),
    "fs.s3a.secret.key": (SECRET, "***"),
    "fs.azure.account.key.lake.dfs.core.windows.net": (SECRET, "***"),
    "hoodie.metrics.datadog.apiKey": (SECRET, "***"),
    "sasl.jaas.config": (f'Module required username="a" password="{SECRET}";', "***"),
    "basic.auth.user.info": (f"me:{SECRET}", "***"),
    "registry": (f"https://me:{SECRET}/x@y@host:8081/a", "https://me:***@host:8081/a"),
    "repository": (f"https://{SECRET}@host/a", "https://***@host/a"),
    "blob": (f"https://host/a?sv=1&sig={SECRET}&se=2", "https://host/a?sv=1&sig=***"),
    "jdbc": (
        f"jdbc:hive2://host:10000/db;user=me;password=a {SECRET}",
        "jdbc:hive2://host:10000/db;user=me;password=***",
    ),
    "oracle": (f"jdbc:oracle:thin:me/{SECRET}@host", "jdbc:oracle:thin:me/***"),
    "account": (f'{{"type": "a", "private_key": "{SECRET}"}}', '{"type": "a", "private_key":***'),
    "hoodie.write.commit.callback.http.custom.headers": (f"X-Tenant:{SECRET}", "***"),
    "hoodie.write.commit.callback.http.url": (f"https://host/hooks/{SECRET}", "***"),
    "hoodie.table.service.manager.deploy.extra.params": (f"--login {SECRET}", "***"),
    "sasl.kerberos.kinit.cmd": (f"echo {SECRET} | kinit me", "***"),
    "request": (f"Accept:a;Proxy-Authorization: Basic {SECRET}", "Accept:a;Proxy-Authorization:***"),
    "plain.url": ("abfs://box@lake/a?b=c", "abfs://box@lake/a?b=c"),
    "plain.port": ("http://host:9000/a@b", "http://host:9000/a@b"),
    "primaryKey": ("id", "id"),
}


def test_stored_secrets_are_masked_wherever_properties_show(tmp_path, cli):
    table = make_table(tmp_path)
    ordinary = table.describe()["properties"]
    add_properties(tmp_path, *(f"{name}={stored}" for name, (stored, _) in STORED.items()))
    assert "***" not in str(ordinary)
    assert table.describe()["properties"] == ordinary | {name: shown for name, (_, shown) in STORED.items()}

    printed = [table.report(), table._repr_html_(), repr(table), repr(parka.tasks.split(table.read_snapshot(), 1))]
    printed += [cli("describe", tmp_path, *flags).stdout for flags in ([], ["--json"])]
    printed += [cli("sql", "--format", "csv", "--table", f"t={tmp_path}", "SHOW TBLPROPERTIES t").stdout]
    assert SECRET not in "".join(printed)
    table.delete("id = 1")
    assert f"={SECRET}" in (tmp_path / ".hoodie/hoodie.properties").read_text()


KAFKA = ["ingest", "t", "--topic", "a", "--once", "--kafka"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["read", f"s3://me:{SECRET}@bucket/t"],
        ["read", f"https://me:{SECRET}@127.0.0.1/t"],
        ["read", f"file://me:{SECRET}@host/t"],
        ["read", "t", "--storage-option", f"secret_access_key:{SECRET}"],
        ["read", "t", f"--storage-optoin=secret_access_key={SECRET}"],
        ["read", "t", f"-xsecret_access_key={SECRET}"],
        ["read", "t", "-o", f"hoodie.datasource.hive_sync.password={SECRET}"],
        ["sql", "SELECT 1", "--storage-option", f"secret_access_key:{SECRET}"],
        ["sql", "SELECT 1", "--storage-optoin", f"secret_access_key={SECRET}"],
        ["pipeline", "run", "p.toml", f"--storage-optoin=secret_access_key={SECRET}"],
        [*KAFKA, f"me:{SECRET}@127.0.0.1:1"],
        [*KAFKA, "127.0.0.1:1", "--kafka-option", f"sasl.password:{SECRET}"],
        [*KAFKA, "127.0.0.1:1", "--kafka-option", f"sasl.oauthbearer.method={SECRET}"],
    ],
    ids=lambda arguments: " ".join(arguments).replace(SECRET, "X"),
)
def test_a_refusal_quotes_no_secret(tmp_path, cli, arguments):
    done = subprocess.run([cli.path, *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode and done.stderr and SECRET not in done.stdout + done.stderr


def test_objects_that_hold_options_do_not_show_them():
    options = {"password": SECRET}
    hop = parka.Hop("a", {"kafka": "127.0.0.1:1", "topic": "a", "kafka_options": options}, "t", storage_options=options)
    worker = parka.tasks.Worker(options, options)
    assert SECRET not in repr([hop, parka.Pipeline([hop]), worker, worker._settings()])
    with pytest.raises(parka.BadInputError, match="no user or password") as refused:
        parka.Hop("a", {"folder": "in"}, f"s3://me:{SECRET}@bucket/t")
    assert SECRET not in str(refused.value)
