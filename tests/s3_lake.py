"""One test's corner of the MinIO bucket, seen through boto3, which shares no code with parka."""

import uuid
from concurrent.futures import ThreadPoolExecutor

from minio_server import BUCKET, KEY_ID, REGION, SECRET, storage_options


def boto_client(port, service="s3"):
    import boto3
    from botocore.config import Config

    keys = {"aws_access_key_id": KEY_ID, "aws_secret_access_key": SECRET}
    return boto3.client(service, REGION, endpoint_url=f"http://127.0.0.1:{port}", config=Config(proxies={}), **keys)


def aim_at(patch, port):
    """Points this process, and those that it starts, at a server on loopback."""
    for name, value in (storage_options(port) | {"no_proxy": "*"}).items():
        patch.setenv(name, value)


class Lake:
    def __init__(self, port, client):
        self.port, self.client, self.root = port, client, uuid.uuid4().hex
        self.uri = f"s3://{BUCKET}/{self.root}"

    def put(self, key, body=b""):
        self.client.put_object(Bucket=BUCKET, Key=f"{self.root}/{key}", Body=body)

    def get(self, key):
        return self.client.get_object(Bucket=BUCKET, Key=f"{self.root}/{key}")["Body"].read()

    def delete(self, key):
        self.client.delete_object(Bucket=BUCKET, Key=f"{self.root}/{key}")

    def keys(self, prefix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=f"{self.root}/{prefix}")
        return [each["Key"][len(self.root) + 1 :] for page in pages for each in page.get("Contents", [])]

    def open_uploads(self, key):
        return self.client.list_multipart_uploads(Bucket=BUCKET, Prefix=f"{self.root}/{key}").get("Uploads", [])

    def copy_in(self, folder):
        files = [path for path in folder.rglob("*") if path.is_file()]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda path: self.put(path.relative_to(folder).as_posix(), path.read_bytes()), files))

    def copy_out(self, folder):
        for key in self.keys():
            if not key.endswith("/"):
                (folder / key).parent.mkdir(parents=True, exist_ok=True)
                (folder / key).write_bytes(self.get(key))
        return folder
