"""One fault at a time, at the request where it would hurt most."""

import json
import random
import re
import time
from email.utils import formatdate
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from faulty_proxy import FAULTS, RESET, STALL, Reply, Request, refusal
from minio_server import BUCKET
from processes import started
from upkeep import fares, make_table, rides

import parka

LOCK = ".hoodie/.locks/table_lock.json"
IMPATIENT = {"max_retries": 1}
UNCHANGED = [(n, 0.0) for n in range(10)]
CHANGED = [(0, 7.0), *UNCHANGED[1:]]


def commits(table):
    return [each.state for each in table.timeline() if each.action.endswith("commit")]


def lock_file(lake):
    return json.loads(lake.get(LOCK))


def hold_lock(lake, seconds):
    lake.put(LOCK, json.dumps({"expired": False, "validUntil": int((time.time() + seconds) * 1000), "owner": "spark"}))


@pytest.mark.parametrize("fault", ["answer lost", "failed after its effect", "throttled"])
def test_every_write_of_a_commit_survives_a_fault_at_its_first_try(lake, proxy, fault):
    table, seen = make_table(lake.uri), set()

    def rule(request):
        # A second try is the same request but for its signature.
        identity = request.method, request.target, request.body, request.headers.get("if-match")
        if request.method in ("GET", "HEAD") or identity in seen:
            return None
        seen.add(identity)
        return FAULTS[fault](request)

    proxy.rule = rule
    table.upsert(rides([0], 7))
    assert len(seen) > 10
    assert (fares(table), commits(table)) == (CHANGED, ["completed"] * 2)
    assert lock_file(lake)["expired"]
    assert not lake.keys(".hoodie/.heartbeat") + lake.keys(".hoodie/.temp")


def test_a_commit_whose_answers_are_all_lost_is_found_by_reading_it_back(lake, proxy):
    make_table(lake.uri)
    proxy.rule = lambda request: request.forward_and_lose_answer() if request.is_commit else None
    table = parka.HudiTable(lake.uri, storage_options=IMPATIENT)
    table.upsert(rides([0], 7))
    assert (fares(table), commits(table)) == (CHANGED, ["completed"] * 2)


def test_a_commit_in_doubt_keeps_its_files_and_the_lock_in_case_it_lands_late(lake, proxy):
    make_table(lake.uri)
    proxy.rule = lambda request: RESET if request.is_commit else None
    table = parka.HudiTable(lake.uri, storage_options=IMPATIENT)
    with pytest.raises(parka.CommitUnknownError, match="may have been published") as doubt:
        table.upsert(rides([0], 7))
    assert doubt.value.instant == table.timeline()[-1].requested_time
    assert fares(table) == UNCHANGED
    assert not lock_file(lake)["expired"]
    assert [request for request in proxy.requests if request.is_commit][-1].forward().status == 200
    assert fares(table) == CHANGED


def test_a_writer_that_cannot_renew_the_lock_does_not_commit(lake, proxy):
    make_table(lake.uri)
    table = parka.HudiTable(lake.uri, storage_options={"lock_lease": "1s"})

    def lose_the_lock(request):
        proxy.rule = lambda later: refusal(503, "SlowDown") if later.path.endswith(LOCK) else None
        time.sleep(1)
        return refusal(409, "ConditionalRequestConflict")

    proxy.once(lambda request: request.is_commit, lose_the_lock)
    with pytest.raises(parka.CommitConflictError, match="could not be renewed"):
        table.upsert(rides([0], 7))
    assert fares(table) == UNCHANGED


def test_a_slow_writer_keeps_its_leases(lake, proxy):
    make_table(lake.uri)
    table = parka.HudiTable(lake.uri, storage_options={"lock_lease": "2s", "heartbeat_lease": "2s"})
    undone = []

    def dawdle(request):
        time.sleep(3.6)
        rival = parka.HudiTable(lake.uri, options={"hoodie.write.lock.wait_time_ms": 0})
        with pytest.raises(parka.CommitConflictError, match="its owner is parka-"):
            rival.rollback()
        (heartbeat,) = lake.keys(".hoodie/.heartbeat")
        undone.append(json.loads(lake.get(heartbeat))["validUntil"] < time.time() * 1000)

    proxy.once(lambda request: request.is_commit, dawdle)
    table.upsert(rides([0], 7))
    assert (undone, fares(table)) == ([False], CHANGED)


def test_anothers_lock_is_respected_until_both_clocks_have_passed_its_end(lake, proxy):
    make_table(lake.uri)
    table = parka.HudiTable(lake.uri, options={"hoodie.write.lock.wait_time_ms": 100})

    def an_hour_behind(request):
        reply = request.forward()
        reply.headers["date"] = formatdate(time.time() - 3600, usegmt=True)
        return reply

    for seconds, proxy.rule in [(60, Request.forward), (-60, an_hour_behind)]:
        hold_lock(lake, seconds)
        with pytest.raises(parka.CommitConflictError, match="table_lock.json has been held.*spark"):
            table.upsert(rides([0], 7))
    proxy.rule = Request.forward
    table.upsert(rides([0], 7))
    assert fares(table) == CHANGED


def test_a_lock_that_was_deleted_is_made_anew_where_if_match_needs_the_key(lake, proxy):
    """AWS answers so. MinIO lets such a write through."""
    table = make_table(lake.uri)
    lake.delete(LOCK)
    hit = proxy.once(lambda r: r.path.endswith(LOCK) and "if-match" in r.headers, lambda r: refusal(404, "NoSuchKey"))
    table.upsert(rides([0], 7))
    assert hit
    assert fares(table) == CHANGED


@pytest.mark.parametrize("ignored", ["if-none-match", "if-match"])
@pytest.mark.parametrize("answer", [Reply(200, headers={"etag": '"1"'}), refusal(501, "NotImplemented")])
def test_a_store_that_ignores_a_condition_is_read_but_not_written(lake, proxy, ignored, answer):
    make_table(lake.uri)
    before = lake.keys()
    proxy.rule = lambda request: answer if request.method == "PUT" and ignored in request.headers else None
    table = parka.HudiTable(lake.uri)
    with pytest.raises(parka.UnsupportedError, match=f"(?i)does not honour {ignored} "):
        table.upsert(rides([0], 7))
    assert (fares(table), lake.keys()) == (UNCHANGED, before)


def test_an_export_to_a_store_that_ignores_conditions_replaces_nothing(lake, proxy):
    lake.put("out/rows.csv", b"mine")
    ignored = Reply(200, headers={"etag": '"1"'})
    proxy.rule = lambda request: ignored if request.method == "PUT" and "if-none-match" in request.headers else None
    with pytest.raises(parka.UnsupportedError, match="does not honour If-None-Match"):
        parka.export(rides([0], 7), f"{lake.uri}/out/rows.csv")
    assert (len(lake.keys()), lake.get("out/rows.csv")) == (1, b"mine")


@pytest.mark.parametrize(
    ("answer", "options", "words", "tries"),
    [
        (refusal(503, "SlowDown", "Reduce your rate"), {"max_retries": 3}, "tried 4 times.*503 SlowDown: Reduce", 4),
        (STALL, {"timeout": "200ms", "retry_timeout": "100ms"}, "silent for 200 ms", 1),
        (refusal(403, "AccessDenied", "No"), {}, "403 AccessDenied", 1),
    ],
)
def test_retries_end(lake, proxy, answer, options, words, tries):
    proxy.rule = lambda request: answer if request.path.endswith("hoodie.properties") else None
    with pytest.raises(parka.StorageError, match=words):
        parka.HudiTable(lake.uri, storage_options=options)
    assert sum(request.path.endswith("hoodie.properties") for request in proxy.requests) == tries


def test_a_listing_is_followed_through_short_and_empty_pages(lake, proxy):
    wanted = fares(make_table(lake.uri, updates=2))

    def in_pages(request):
        if "list-type" not in request.query:
            return None
        found = lake.client.list_objects_v2(Bucket=BUCKET, Prefix=request.query["prefix"], Delimiter="/")
        entries = [
            f"<Contents><Key>{escape(c['Key'])}</Key><Size>{c['Size']}</Size></Contents>"
            for c in found.get("Contents", [])
        ]
        entries += [
            f"<CommonPrefixes><Prefix>{escape(p['Prefix'])}</Prefix></CommonPrefixes>"
            for p in found.get("CommonPrefixes", [])
        ]
        pages = ["", "".join(entries[:4]), "", "".join(entries[4:])]
        number = int(request.query.get("continuation-token", "0").removesuffix("+/=&"))
        more = f"true</IsTruncated><NextContinuationToken>{number + 1}+/=&amp;</NextContinuationToken>"
        tail = more if number + 1 < len(pages) else "false</IsTruncated>"
        return Reply(body=f"<ListBucketResult>{pages[number]}<IsTruncated>{tail}</ListBucketResult>".encode())

    proxy.rule = in_pages
    table = parka.HudiTable(lake.uri)
    assert (fares(table), commits(table), list(table.verify())) == (wanted, ["completed"] * 3, [])


@pytest.mark.parametrize(
    "body", [b"", b"<html>Sign in</html>", b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>"]
)
def test_a_listing_that_is_none_is_not_taken_for_an_empty_table(lake, proxy, body):
    make_table(lake.uri)
    proxy.rule = lambda request: Reply(body=body) if "list-type" in request.query else None
    with pytest.raises(parka.StorageError, match="cannot list"):
        parka.HudiTable(lake.uri)


@pytest.fixture(scope="module")
def large_rows():
    """Three parts' worth."""
    rng = random.Random(3)
    return pa.table({"id": range(18_000), "noise": [rng.randbytes(1000) for _ in range(18_000)]})


def completes_upload(request):
    return request.method == "POST" and "uploadId" in request.query


def assert_no_upload_is_open(lake, proxy):
    keys = {request.path.split("/", 3)[3] for request in proxy.requests if request.method == "POST"}
    assert keys
    assert not [upload for key in keys for upload in lake.open_uploads(key)]


@pytest.mark.parametrize(
    ("matches", "act"),
    [
        (lambda request: "uploads" in request.query, Request.forward_and_lose_answer),
        (completes_upload, Request.forward_and_lose_answer),
        (completes_upload, lambda request: refusal(200, "InternalError")),
    ],
)
def test_an_upload_in_parts_gets_past_a_lost_answer_or_a_late_error(lake, proxy, large_rows, matches, act):
    hit = proxy.once(matches, act)
    parka.write_hudi(lake.uri, large_rows, "append")
    assert hit
    assert parka.HudiTable(lake.uri).read_snapshot().to_arrow().sort_by("id") == large_rows
    assert_no_upload_is_open(lake, proxy)


def test_a_failed_write_aborts_its_upload(lake, proxy, large_rows):
    table = parka.HudiTable.create(lake.uri, large_rows.schema)
    proxy.rule = lambda request: refusal(403, "AccessDenied") if request.query.get("partNumber") == "2" else None
    with pytest.raises(parka.StorageError, match="AccessDenied"):
        table.append(large_rows)
    assert not table.timeline()
    assert_no_upload_is_open(lake, proxy)


def test_the_upload_of_a_killed_writer_is_aborted_with_its_rollback(
    lake, proxy, large_rows, cli, tmp_path, monkeypatch
):
    table = parka.HudiTable.create(lake.uri, large_rows.schema)
    pq.write_table(large_rows, tmp_path / "rows.parquet")
    monkeypatch.setenv("PARKA_S3_HEARTBEAT_LEASE", "2s")
    with started(cli, "append", lake.uri, tmp_path / "rows.parquet") as writer:
        hit = proxy.once(completes_upload, lambda request: writer.kill() or RESET)
        writer.wait(60)
    assert lake.open_uploads(hit[0].path.split("/", 3)[3])
    assert not table.rollback(), "its lease still holds"
    time.sleep(3.6)
    table.append(large_rows.slice(0, 1))
    assert commits(table) == ["completed"]
    assert_no_upload_is_open(lake, proxy)


def test_a_write_that_is_damaged_on_the_way_is_sent_again(lake, proxy):
    table = make_table(lake.uri, "cow")

    def damage(request):
        request.body = bytes([request.body[0] ^ 1]) + request.body[1:]

    hit = proxy.once(lambda request: request.method == "PUT" and request.path.endswith(".parquet"), damage)
    table.upsert(rides([0], 7))
    assert sum(request.target == hit[0].target for request in proxy.requests) == 2
    assert (fares(table), list(table.verify())) == (CHANGED, [])


def test_bytes_of_another_range_or_version_are_never_used(lake, proxy, large_rows):
    parka.write_hudi(lake.uri, large_rows.slice(0, 2000), "append")
    scan = parka.HudiTable(lake.uri).read_snapshot()

    def shifted(request):
        reply = request.forward()
        reply.headers["content-range"] = re.sub(r" \d+", " 1", reply.headers["content-range"])
        return reply

    def replaced(request):
        key = request.path.split("/", 3)[3]
        lake.put(key, lake.get(key)[::-1])

    for act, words in [(shifted, "other bytes"), (replaced, "replaced while it was read")]:
        proxy.rule = lambda request, act=act: act(request) if "if-match" in request.headers else None
        with pytest.raises(parka.StorageError, match=words):
            scan.to_arrow()


def test_a_wrong_region_or_clock_is_corrected(lake, proxy):
    make_table(lake.uri)

    def elsewhere(request):
        if "/us-east-1/" not in request.headers["authorization"]:
            return refusal(301, "PermanentRedirect", x_amz_bucket_region="us-east-1")
        return None

    proxy.rule = elsewhere
    assert fares(parka.HudiTable(lake.uri, storage_options={"region": "eu-west-1"})) == UNCHANGED

    def in_2040(request):
        if request.headers["x-amz-date"].startswith("20400101"):
            return refusal(403, "AccessDenied", "in good time")
        return refusal(403, "RequestTimeTooSkewed", date="Sun, 01 Jan 2040 12:00:00 GMT")

    proxy.rule = in_2040
    with pytest.raises(parka.StorageError, match="in good time"):
        parka.HudiTable(lake.uri)
