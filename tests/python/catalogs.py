"""Each kind of catalog behind a relay, seen through clients that share no code with parka."""

import uuid

import boto3
from botocore.config import Config
from pyiceberg.catalog import load_catalog

KEY_ID, SECRET, REGION = "parkatest", "parkatest-glue-secret", "eu-west-1"


class Catalog:
    iceberg_suffix = "_iceberg"

    def __init__(self, relay):
        self.relay, self.database = relay, f"d{uuid.uuid4().hex[:12]}"
        self.name = f"{self.database}.trips"

    def iceberg(self):
        return self.pyiceberg.load_table(self.name + self.iceberg_suffix)

    def ids(self):
        return sorted(self.iceberg().scan().to_arrow()["id"].to_pylist())


def _columns(fields):
    return [(field.name, field.type) for field in fields]


class Hive(Catalog):
    change_marker = b"alter_table"

    def __init__(self, relay, client):
        super().__init__(relay)
        self.client, self.uri = client, f"thrift://127.0.0.1:{relay.port}"
        self.pyiceberg = load_catalog("hive", type="hive", uri=f"thrift://127.0.0.1:{relay.target_port}")

    def names(self):
        return set(self.client.get_all_tables(self.database))

    def entry(self, name="trips", database=None):
        table = self.client.get_table(database or self.database, name)
        return {
            "type": table.tableType,
            "location": table.sd.location,
            "columns": _columns(table.sd.cols),
            "keys": _columns(table.partitionKeys),
            "formats": (table.sd.inputFormat, table.sd.outputFormat, table.sd.serdeInfo.serializationLib),
            "serde": table.sd.serdeInfo.parameters,
            "parameters": table.parameters,
        }

    def partitions(self, name="trips", database=None):
        found = self.client.get_partitions(database or self.database, name, -1)
        return {tuple(each.values): (each.sd.location, _columns(each.sd.cols)) for each in found}

    def set_parameters(self, name, parameters):
        table = self.client.get_table(self.database, name)
        table.parameters.update(parameters)
        self.client.alter_table(self.database, name, table)

    def drop(self, name):
        self.client.drop_table(self.database, name, False)

    def drop_partition(self, name, values):
        self.client.drop_partition(self.database, name, values, False)


def _glue_columns(fields):
    return [(field["Name"], field["Type"]) for field in fields]


class Glue(Catalog):
    change_marker = b"AWSGlue.UpdateTable"

    def __init__(self, relay, patch):
        super().__init__(relay)
        self.uri, endpoint = f"glue://{REGION}", f"http://127.0.0.1:{relay.target_port}"
        patch.setenv("AWS_ENDPOINT_URL_GLUE", f"http://127.0.0.1:{relay.port}")
        patch.setenv("AWS_ALLOW_HTTP", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        self.client = boto3.client("glue", REGION, endpoint_url=endpoint, config=Config(proxies={}))
        self.pyiceberg = load_catalog("glue", type="glue", **{"glue.endpoint": endpoint, "glue.region": REGION})

    def names(self):
        return {table["Name"] for table in self.client.get_tables(DatabaseName=self.database)["TableList"]}

    def entry(self, name="trips"):
        table = self.client.get_table(DatabaseName=self.database, Name=name)["Table"]
        storage = table["StorageDescriptor"]
        return {
            "type": table["TableType"],
            "location": storage["Location"],
            "columns": _glue_columns(storage["Columns"]),
            "keys": _glue_columns(table["PartitionKeys"]),
            "formats": (storage["InputFormat"], storage["OutputFormat"], storage["SerdeInfo"]["SerializationLibrary"]),
            "serde": storage["SerdeInfo"]["Parameters"],
            "parameters": table["Parameters"],
        }

    def partitions(self, name="trips"):
        pages = self.client.get_paginator("get_partitions").paginate(DatabaseName=self.database, TableName=name)
        found = [(each["Values"], each["StorageDescriptor"]) for page in pages for each in page["Partitions"]]
        return {tuple(values): (storage["Location"], _glue_columns(storage["Columns"])) for values, storage in found}

    def set_parameters(self, name, parameters):
        table = self.client.get_table(DatabaseName=self.database, Name=name)["Table"]
        kept = {key: table[key] for key in ("Name", "TableType", "StorageDescriptor", "PartitionKeys")}
        changed = kept | {"Parameters": table["Parameters"] | parameters}
        self.client.update_table(DatabaseName=self.database, TableInput=changed)

    def drop(self, name):
        self.client.delete_table(DatabaseName=self.database, Name=name)

    def drop_partition(self, name, values):
        self.client.delete_partition(DatabaseName=self.database, TableName=name, PartitionValues=values)


class Rest(Catalog):
    iceberg_suffix = ""
    change_marker = b"POST /v1/namespaces"

    def __init__(self, relay):
        super().__init__(relay)
        self.uri = f"http://127.0.0.1:{relay.port}"
        self.pyiceberg = load_catalog("rest", type="rest", uri=f"http://127.0.0.1:{relay.target_port}")

    def names(self):
        return {name for *_, name in self.pyiceberg.list_tables(self.database)}

    def drop(self, name):
        self.pyiceberg.drop_table(f"{self.database}.{name}")
