"""Where keys come from. Every role source here is a mock on loopback, or MinIO's own STS."""

import json
import os
import re
import subprocess
import time
from datetime import UTC, datetime
from urllib.parse import parse_qsl

import pytest
from faulty_proxy import Proxy, Reply, refusal
from minio_server import KEY_ID, SECRET
from upkeep import fares, make_table, rides

import parka
from s3_lake import boto_client

ROLE = "arn:aws:iam::123456789012:role/reader"


@pytest.fixture
def uri(lake, proxy, monkeypatch):
    """A table, with the environment's keys taken away."""
    make_table(lake.uri)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    proxy.requests.clear()
    return lake.uri


@pytest.fixture
def issue_keys(lake):
    """Gives new temporary keys, which MinIO really checks, and says that they end after `seconds`."""
    sts, issued = boto_client(lake.port, "sts"), []

    def issue(seconds=3600):
        keys = sts.assume_role(RoleArn=ROLE, RoleSessionName="test")["Credentials"]
        issued.append(keys["AccessKeyId"])
        return keys | {"Expiration": datetime.fromtimestamp(time.time() + seconds, UTC).isoformat()}

    issue.issued = issued
    return issue


@pytest.fixture
def mock():
    with Proxy() as server:
        yield server


@pytest.fixture
def profiles(tmp_path, monkeypatch):
    def write(config="", credentials=""):
        for variable, text in [("AWS_CONFIG_FILE", config), ("AWS_SHARED_CREDENTIALS_FILE", credentials)]:
            (tmp_path / variable).write_text(text)
            monkeypatch.setenv(variable, str(tmp_path / variable))

    return write


def signers(proxy):
    found = (re.search(r"Credential=(.*?)/", request.headers.get("authorization", "")) for request in proxy.requests)
    return list(dict.fromkeys(match[1] for match in found if match))


def can_read(uri, **storage_options):
    return len(fares(parka.HudiTable(uri, storage_options=storage_options))) == 10


def agent_reply(keys):
    return Reply(body=json.dumps(keys | {"Token": keys.pop("SessionToken")}).encode())


def test_options_outrank_the_environment_and_take_no_token_from_it(uri, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.setenv(name, "stale")
    assert can_read(uri, AWS_ACCESS_KEY_ID=KEY_ID, secret_access_key=SECRET, conditional_put="etag")
    with pytest.raises(parka.StorageError, match="S3 answered 40"):
        can_read(uri)


def test_with_no_keys_the_sources_are_named_and_nothing_is_sent(uri, proxy):
    with pytest.raises(parka.StorageError, match="no AWS credentials from the storage options.*METADATA_DISABLED"):
        can_read(uri)
    assert not proxy.requests
    with pytest.raises(parka.StorageError, match="403 AccessDenied"):
        can_read(uri, skip_signature=True)
    assert not signers(proxy)


def test_a_profile_gives_keys_and_a_region(uri, proxy, profiles, monkeypatch):
    monkeypatch.delenv("AWS_REGION")
    profiles(
        "[profile work] # a note\r\nregion = eu-north-1\r\ns3 =\r\n  region = nested\r\n[work]\nregion = wrong\n",
        f"[default]\naws_access_key_id=no\n[work]\n; note\naws_access_key_id ={KEY_ID}\naws_secret_access_key={SECRET}",
    )
    assert can_read(uri, profile="work")
    assert "/eu-north-1/" in proxy.requests[0].headers["authorization"]
    with pytest.raises(parka.BadInputError, match="no AWS profile 'play'"):
        can_read(uri, profile="play")


def test_a_role_is_assumed_from_a_profile_or_an_option(uri, proxy, profiles):
    keys = f"[base]\naws_access_key_id={KEY_ID}\naws_secret_access_key={SECRET}"
    profiles(f"[default]\nrole_arn={ROLE}\nsource_profile=base\n[profile loop]\nrole_arn=x\nsource_profile=loop", keys)
    assert can_read(uri)
    assert can_read(uri, profile="base", role_arn=ROLE)
    assert len(signers(proxy)) == 3
    assert {request.method for request in proxy.requests if KEY_ID in request.headers["authorization"]} == {"POST"}
    with pytest.raises(parka.BadInputError, match="its source gives no keys"):
        can_read(uri, profile="loop")


def test_a_credential_process_is_run_and_its_output_is_never_quoted(uri, profiles, issue_keys, tmp_path):
    (tmp_path / "the keys").write_text(json.dumps(issue_keys() | {"Version": 1}))
    profiles(f'[default]\ncredential_process = cat "{tmp_path}/the keys"')
    assert can_read(uri)
    for command, words in [("echo hunter2", "holds no keys"), ("echo hunter2; exit 3", "status 3")]:
        profiles(f"[default]\ncredential_process = {command}")
        with pytest.raises(parka.StorageError, match=f"credential_process: .*{words}$"):
            can_read(uri)


def test_a_web_identity_token_is_read_anew_for_each_refresh(uri, proxy, mock, issue_keys, tmp_path, monkeypatch):
    def sts(request):
        members = "".join(f"<{name}>{value}</{name}>" for name, value in issue_keys(2).items())
        return Reply(body=f"<Response><Credentials>{members}</Credentials></Response>".encode())

    mock.rule, token = sts, tmp_path / "token"
    settings = {"WEB_IDENTITY_TOKEN_FILE": str(token), "ROLE_ARN": ROLE, "ENDPOINT_URL_STS": mock.url}
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    token.write_text("first+/=\n")
    table = parka.HudiTable(uri)
    token.write_text("second")
    time.sleep(1.1)
    table.upsert(rides([0], 1))
    forms = [dict(parse_qsl(request.body.decode())) for request in mock.requests]
    assert [forms[0]["WebIdentityToken"], forms[-1]["WebIdentityToken"]] == ["first+/=", "second"]
    assert (forms[0]["Action"], forms[0]["RoleArn"]) == ("AssumeRoleWithWebIdentity", ROLE)
    assert set(signers(proxy)) == set(issue_keys.issued)


def test_a_containers_keys_outlast_its_agent_and_are_replaced_when_refused(
    uri, proxy, mock, issue_keys, tmp_path, monkeypatch
):
    (tmp_path / "token").write_text("pod-token\n")
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{mock.url}/v1/credentials?id=1")
    monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", str(tmp_path / "token"))
    mock.rule = working = lambda request: agent_reply(issue_keys())
    table = parka.HudiTable(uri)
    assert [(r.target, r.headers["authorization"]) for r in mock.requests] == [("/v1/credentials?id=1", "pod-token")]

    for mock.rule, count in [(lambda request: Reply(404), 1), (working, 2)]:
        proxy.once(lambda request: True, lambda request: refusal(400, "ExpiredToken"))
        assert len(fares(table)) == 10
        assert len(signers(proxy)) == count
    assert len(mock.requests) == 3


def test_an_instance_role_is_asked_for_with_a_session_token(uri, mock, issue_keys):
    roles = "/latest/meta-data/iam/security-credentials/"

    def service(request):
        if (request.method, request.path) == ("PUT", "/latest/api/token"):
            return Reply(body=b"session") if "x-aws-ec2-metadata-token-ttl-seconds" in request.headers else Reply(400)
        if request.headers.get("x-aws-ec2-metadata-token") != "session":
            return Reply(401)
        return Reply(body=b"reader\n") if request.path == roles else agent_reply(issue_keys())

    mock.rule = service
    assert can_read(uri, metadata_endpoint=mock.url, ec2_metadata_disabled=False)
    assert [request.path for request in mock.requests[1:]] == [roles, roles + "reader"]
    with pytest.raises(parka.StorageError, match="METADATA_DISABLED"):
        can_read(uri, metadata_endpoint=mock.url)
    assert len(mock.requests) == 3


def test_no_secret_reaches_a_message_or_the_table(lake, uri, proxy, issue_keys):
    keys = issue_keys()
    secrets = keys["SecretAccessKey"], keys["SessionToken"]
    options = dict(zip(["access_key_id", "secret_access_key", "token"], [keys["AccessKeyId"], *secrets], strict=True))
    table = parka.HudiTable(uri, storage_options=options)
    table.upsert(rides([0], 1))
    told = [repr(table), str(table.describe()), table.report(), *(str(lake.get(key)) for key in lake.keys())]  # noqa: SIM118

    proxy.rule = lambda request: refusal(403, "InvalidToken", f"bad token {request.headers['x-amz-security-token']}")
    with pytest.raises(parka.StorageError, match=r"bad token \*+$") as echoed:
        fares(table)
    told.append(str(echoed.value))
    for address, more in [
        (uri.replace("//", f"//id:{secrets[0]}@"), {}),
        (uri, {"endpoint": proxy.url.replace("//", f"//id:{secrets[0]}@")}),
        (uri, {"secret_acess_key": secrets[0]}),
        (uri, {"token": secrets[1] + "\r\nx: y"}),
    ]:
        with pytest.raises(parka.BadInputError) as refused:
            parka.HudiTable(address, storage_options=options | more)
        told.append(str(refused.value))
    assert not [text for text in told for secret in secrets if secret[:12] in text]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"aws_regoin": "x"}, "the nearest is 'aws_region'"),
        ({"allow_http": "false"}, "has no TLS"),
        ({"allow_invalid_certificates": "true"}, "TLS is always verified"),
        ({"AWS_S3_LOCKING_PROVIDER": "dynamodb"}, "the lock is a file"),
        ({"access_key_id": "alone"}, "must be given together"),
        ({"timeout": "soon"}, "timeout must be a duration"),
        ({"heartbeat_lease": "5m"}, "from 1s to 120s"),
    ],
)
def test_a_wrong_setting_is_named_before_anything_is_sent(lake, proxy, options, words):
    with pytest.raises(parka.ParkaError, match=words):
        parka.HudiTable(lake.uri, storage_options=options)
    assert not proxy.requests


@pytest.mark.parametrize(("name", "is_right"), [("IP:127.0.0.1", True), ("DNS:another.invalid", False)])
def test_tls_checks_the_authority_and_the_name(lake, tmp_path, name, is_right):
    make_table(lake.uri)
    pem = tmp_path / "server.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    command += ["-subj", "/CN=test", "-addext", f"subjectAltName={name}", "-keyout", pem, "-out", pem]
    subprocess.run(command, check=True, capture_output=True)
    with Proxy(lake.port, pem) as server:
        with pytest.raises(parka.StorageError, match="certificate"):
            can_read(lake.uri, endpoint=server.url, ca_bundle="" if is_right else str(pem))
        assert not server.requests
        assert not is_right or can_read(lake.uri, endpoint=server.url, ca_bundle=str(pem))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_uses_connections_of_its_own(lake):
    table = make_table(lake.uri)
    child = os.fork()
    try:
        right = all(len(fares(table)) == 10 for _ in range(10))
        if not child:
            os._exit(0 if right else 1)
    finally:
        if not child:
            os._exit(2)
    assert (right, os.waitpid(child, 0)[1]) == (True, 0)
