"""Rows whose columns call for different codecs: UUIDs and amounts for Huffman coding, and the others for Snappy."""

from decimal import Decimal
from random import Random
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq

PAYMENTS = pa.schema(
    {"id": pa.string(), "ts": pa.int64(), "amount": pa.decimal128(15, 2), "note": pa.string(), "rate": pa.float64()}
)
HUFFMAN_CODED = {"_hoodie_record_key", "id", "amount"}
WORDS = ["monthly rent", "paid in full", "first instalment", "thank you", "deposit", "for the invoice", "refund"]


def payment_id(number):
    return str(UUID(int=Random(number).getrandbits(128)))


def payment(number, ts):
    draw = Random(f"{number} {ts}")
    return {
        "id": payment_id(number),
        "ts": ts,
        "amount": None if number % 11 == 0 else Decimal(draw.getrandbits(24)).scaleb(-2),
        "note": " ".join(draw.choices(WORDS, k=6)),
        "rate": draw.random(),
    }


def payments(numbers, ts):
    return [payment(number, ts) for number in numbers]


def payments_table(numbers, ts):
    return pa.Table.from_pylist(payments(numbers, ts), PAYMENTS)


def chunks_of(path):
    footer = pq.read_metadata(path)
    return [footer.row_group(g).column(c) for g in range(footer.num_row_groups) for c in range(footer.num_columns)]


def columns_in(path, codec):
    return {chunk.path_in_schema for chunk in chunks_of(path) if chunk.compression == codec}
