"""Avro messages, made by Confluent's serializers, and Debezium's JSON in the form of Confluent's Avro converter."""

import base64
import json
from decimal import Decimal

from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

PRIMITIVES = {"int8": "int", "int16": "int", "int32": "int", "int64": "long"}


def record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": each} for key, each in fields.items()]}


class Serializers:
    def __init__(self, registry):
        self.client, self.made = SchemaRegistryClient({"url": registry.url}), {}

    def __call__(self, schema, value):
        given = json.dumps(schema) if isinstance(schema, dict | list | str) else schema
        if given not in self.made:
            settings = {"subject.name.strategy": topic_subject_name_strategy}
            self.made[given] = AvroSerializer(self.client, given, conf=settings)
        return self.made[given](value, SerializationContext("topic", MessageField.VALUE))

    def of_connect(self, text):
        if text is None:
            return None
        message = json.loads(text)
        return self(avro_type(message["schema"], set()), avro_value(message["schema"], message["payload"]))


def avro_type(schema, defined):
    kind, name = schema["type"], schema.get("name")
    made = {"type": PRIMITIVES.get(kind, kind), **({"connect.name": name} if name else {})}
    if kind == "struct" and name in defined:
        made = name
    elif kind == "struct":
        defined.add(name)
        made |= record(name, **{field["field"]: avro_type(field, defined) for field in schema["fields"]})
    elif kind in ("int8", "int16"):
        made["connect.type"] = kind
    elif kind == "array":
        made["items"] = avro_type(schema["items"], defined)
    elif name == "org.apache.kafka.connect.data.Decimal":
        told = schema["parameters"]
        made |= {"connect.parameters": told, "logicalType": "decimal", "scale": int(told["scale"])}
        made["precision"] = int(told.get("connect.decimal.precision", 64))
    return ["null", made] if schema.get("optional") else made


def avro_value(schema, value):
    match None if value is None else schema["type"]:
        case "struct":
            return {field["field"]: avro_value(field, value.get(field["field"])) for field in schema["fields"]}
        case "array":
            return [avro_value(schema["items"], item) for item in value]
        case "bytes" if "parameters" in schema:
            unscaled = int.from_bytes(base64.b64decode(value), signed=True)
            return Decimal(unscaled).scaleb(-int(schema["parameters"]["scale"]))
        case "bytes":
            return base64.b64decode(value)
        case "double":
            return float(value)
    return value
