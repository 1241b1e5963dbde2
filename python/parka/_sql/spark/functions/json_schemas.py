"""The schemas of JSON: one that is written out for `from_json`, and one that `schema_of_json` infers."""

import json
import re
from functools import lru_cache, reduce

from sqlglot import exp

from ...._errors import BadInputError
from ...syntax import expression, refuse
from .. import types
from ..coercion import ANY, wider_type
from ..registry import Call, function
from ..types import BIGINT, BOOLEAN, DOUBLE, STRING, VOID, Kind, Type
from ..values import Value, string
from . import json_documents as documents
from .json_documents import Node, Number, Object
from .text_arguments import strictly_text


def _check_readable(kind: Type) -> None:
    if kind.kind == Kind.MAP and kind.parts[0] != STRING:
        raise BadInputError(f"the keys of a map in JSON are strings, so from_json cannot make {kind}")
    if kind.kind in (*types.INTERVALS, Kind.FOREIGN, Kind.VOID) or "_corrupt_record" in kind.names:
        raise refuse(f"from_json with the type {kind}")
    for part in kind.parts:
        _check_readable(part)


@lru_cache(maxsize=256)
def parsed_schema(text: str) -> Type:
    """A type, or a list of names and types as a table's columns are written."""
    is_type = re.match(r"\s*(struct|array|map)\s*<", text, re.IGNORECASE)
    try:
        node = expression(f"CAST(NULL AS {text if is_type else f'STRUCT<{text}>'})")
    except BadInputError:
        node = None
    if not isinstance(node, exp.Cast):
        raise BadInputError(f"from_json needs a schema such as 'a INT, b ARRAY<STRING>', not '{text}'")
    if re.search(r"\b(var)?char\s*\(\s*\d", text, re.IGNORECASE):
        raise BadInputError("the schema of from_json takes STRING, not CHAR or VARCHAR")
    kind = types.of_syntax(node.args["to"])
    _check_readable(kind)
    return kind


def _merged(left: Type, right: Type) -> Type:
    if left.kind == right.kind == Kind.STRUCT:
        own, other = dict(left.members), dict(right.members)
        return types.struct((name, _merged(own.get(name, VOID), other.get(name, VOID))) for name in own | other)
    if left.kind == right.kind == Kind.ARRAY:
        return types.array(_merged(left.element, right.element))
    return wider_type(left, right) or STRING


def _inferred(node: Node) -> Type:
    match node:
        case Object():
            if len(dict(node.members)) < len(node.members):
                raise refuse("schema_of_json of an object that repeats a name")
            return types.struct((name, _inferred(part)) for name, part in node.members)
        case list():
            return types.array(reduce(_merged, map(_inferred, node), VOID))
        case Number():
            digits = node.text.lstrip("-")
            if not digits.isdecimal() or len(digits) > types.MAX_PRECISION:
                return DOUBLE
            return BIGINT if BIGINT.limits[0] <= int(node.text) <= BIGINT.limits[1] else types.decimal(len(digits), 0)
        case bool():
            return BOOLEAN
    return STRING if node else VOID  # An empty string tells as little as a null.


def _member_name(name: str) -> str:
    return name if re.fullmatch(r"\w+", name, re.ASCII) and not name.isdecimal() else f"`{name.replace('`', '``')}`"


def _written(kind: Type) -> str | None:
    """None for a struct without members or an array of such, which Spark leaves out."""
    if kind.kind == Kind.ARRAY:
        element = _written(kind.element)
        return element and f"ARRAY<{element}>"
    if kind.kind != Kind.STRUCT:
        return str(STRING if kind == VOID else kind).upper()
    in_java_order = sorted(kind.members, key=lambda pair: pair[0].encode("utf-16-be", "surrogatepass"))
    members = [f"{_member_name(name)}: {text}" for name, part in in_java_order if name and (text := _written(part))]
    return f"STRUCT<{', '.join(members)}>" if members else None


@function("schema_of_json", ANY)
def _schema_of_json(call: Call, document: Value) -> Value:
    text = call.constant(strictly_text(call, document), "a document")
    try:
        kind = _inferred(documents.parsed(text or "", documents.FOR_SCHEMAS))
    except (json.JSONDecodeError, RecursionError):
        raise BadInputError(f"schema_of_json was given no JSON, but {text!r:.80}") from None
    if kind.kind == Kind.ARRAY:
        return string(_written(kind) or ("ARRAY<STRUCT<>>" if kind.element.kind == Kind.STRUCT else "STRING"))
    return string(_written(kind) or "STRUCT<>")
