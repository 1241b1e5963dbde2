"""`from_json`. A member that does not fit its type is null, and so is a whole array or map with such an item."""

import json
import re

from ...._errors import BadInputError
from .. import types
from ..callbacks import callback
from ..casts import by_duckdb, cast
from ..coercion import ANY
from ..registry import Call, apply, function
from ..types import BIGINT, BINARY, BOOLEAN, INT, STRING, Kind, Type
from ..values import Value, constant, each, failure, let, null, sql, string
from . import json_documents as documents
from .json_documents import SURROGATE, Node, Number, Object, starts, unquoted
from .json_schemas import parsed_schema
from .nested_parts import array_of, checked, has_null, item_at, map_of_arrays, present, struct_of, when, without_nulls
from .text_arguments import matches, strictly_text
from .to_json import constant_options

_TEXTS = types.array(STRING)
_NUMBER_START = "^[-0-9]"
_NOT_FINITE = "CASE WHEN {0} = '\"NaN\"' THEN 'nan' WHEN {0} IN ('\"-INF\"', '\"-Infinity\"') THEN '-inf'"
_NOT_FINITE += " WHEN {0} IN ('\"+INF\"', '\"+Infinity\"', '\"Infinity\"') THEN 'inf' END"
_TIME_WITHOUT_ZONE = r"^[\x00- ]*[-+]?[-\d]*(?:[ T][\d:]*(?:\.\d*)?)?[\x00- ]*$"
_BASE64 = "^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"
# DuckDB reads a fraction as a double, which may not keep so many digits.
_LONG_NUMBER = r"[\d.]{17}"


def _in_strict_json(node: Node, kind: Type) -> str:
    """Numbers for decimals and all values for strings become strings, which DuckDB leaves as they are."""
    if isinstance(node, Object) and kind.kind in (Kind.STRUCT, Kind.MAP):
        kinds = dict(kind.members) if kind.kind == Kind.STRUCT else {name: kind.parts[1] for name, _ in node.members}
        kept = (
            (_in_strict_json(name, STRING), _in_strict_json(part, kinds[name]))
            for name, part in node.members
            if name in kinds
        )
        return f"{{{','.join(map(':'.join, kept))}}}"
    if isinstance(node, list) and kind.kind == Kind.ARRAY:
        return f"[{','.join(_in_strict_json(item, kind.element) for item in node)}]"
    if isinstance(node, Number) and kind.kind == Kind.DECIMAL:
        return json.dumps(node.text)
    if isinstance(node, str):
        return json.dumps(SURROGATE.sub("?", node))
    if kind == STRING and node is not None:
        return json.dumps(documents.written(node))
    return "[]" if isinstance(node, list) else "{}" if isinstance(node, Object) else documents.written(node)


def _may_read_on(error: json.JSONDecodeError) -> bool:
    """Spark catches a fault within a struct's member and reads on, from wherever its parser happens to stand."""
    before, after = documents.STRINGS.sub("", error.doc[: error.pos]), error.doc[error.pos :]
    lacks_value = "':'" in error.msg or before.rstrip().endswith(":")
    if error.msg.startswith("Unterminated") or not (after or lacks_value):
        return False  # At the end of the text, reading on only fails again.
    structure, is_in_string, _ = before.partition('"')
    depth = sum(map(structure.count, "[{")) - sum(map(structure.count, "]}"))
    fault = ".{1,6}?" if "\\u" in error.msg else r"\\?."
    return depth > 1 or bool(is_in_string and re.match(rf"{fault}\s*[,\]}}]", after, re.DOTALL))


@callback([STRING, STRING], STRING)
def _json_for_schema(text: str, schema: str) -> str | None:
    if not text.strip(" \t\r\n"):
        return None
    kind = parsed_schema(schema)
    try:
        node = documents.parsed(text, documents.FOR_SCHEMAS)
    except json.JSONDecodeError as error:
        if kind.holds(Kind.STRUCT) and _may_read_on(error):
            near = error.doc[max(error.pos - 20, 0) : error.pos + 20]
            raise BadInputError(
                f"from_json met malformed JSON within a member, of which Spark might keep some parts, near '{near}';"
                " leave such rows out with json_valid"
            ) from None
        return "null"
    is_lone_item = isinstance(node, Object) and kind.kind == Kind.ARRAY
    return _in_strict_json(node, kind.element if is_lone_item else kind)


def _whole_number(part: Value, kind: Type) -> Value:
    return when(matches(part, "^-?[0-9]+$"), by_duckdb(part, kind, tries=True))


def _number(part: Value, kind: Type) -> Value:
    if kind == types.TINYINT:
        wraps = sql("{0} BETWEEN 128 AND 255", BOOLEAN, _whole_number(part, BIGINT))
        return checked(wraps, "from_json met a number that does not fit tinyint", _whole_number(part, kind))
    if kind.kind in types.INTEGERS:
        return _whole_number(part, kind)
    if kind.kind in types.FLOATS:
        return when(matches(part, _NUMBER_START), cast(part, kind), sql(f"CAST({_NOT_FINITE} AS {{type}})", kind, part))

    # Unlike a cast, it takes commas among the digits and no spaces around them.
    digits = when(starts(part, '"'), sql("replace({0}, ',', '')", STRING, unquoted(part)), part)
    return let([digits], lambda text: when(matches(text, r"^[^\x00- ]*$"), cast(text, kind)))


def _time(call: Call, part: Value, kind: Type) -> Value:
    def of_text(text: Value) -> Value:
        if kind == types.TIMESTAMP_NTZ:
            return when(matches(text, _TIME_WITHOUT_ZONE), cast(text, kind))
        # Where a cast fails, Spark tries the forms of its versions 1 and 2.
        is_old_form = matches(text, "GMT|^[-+]?[0-9]+$" if kind == types.DATE else "GMT")
        message = sql("'from_json cannot read ''' || {0} || ''' as a date or time; read it as a string'", STRING, text)
        return sql("coalesce({0}, {1})", kind, cast(text, kind), when(is_old_form, failure(message, kind)))

    seconds = apply("timestamp_seconds", call, _whole_number(part, BIGINT)) if kind == types.TIMESTAMP else None
    return when(starts(part, '"'), let([unquoted(part)], of_text), seconds)


def _bytes(text: Value) -> Value:
    error = failure("from_json reads a binary value only from Base64 with its padding", BINARY)
    return when(matches(text, _BASE64), sql("from_base64({0})", BINARY, text), error)


def _all_or_none(call: Call, parts: Value, kind: Type) -> Value:
    """`parts` is computed a second time only if some item is null."""

    def unless_missed(items: Value) -> Value:
        count = sql("len({0})", BIGINT, without_nulls(items))
        given = sql("len(list_filter({0}, lambda part: part != 'null'))", BIGINT, parts)
        return sql(
            "CASE WHEN NOT {1} THEN {0} WHEN {2} = {3} THEN {0} END", items.type, items, has_null(items), count, given
        )

    return let([each(parts, lambda part: _read(call, part, kind))], unless_missed)


def _map(call: Call, whole: Value, kind: Type) -> Value:
    def paired(names: Value, values: Value) -> Value:
        repeats = sql("list_unique({0}) < len({0})", BOOLEAN, names)
        message = "from_json cannot make a map of an object that repeats a name"
        return when(present(values), checked(repeats, message, map_of_arrays(names, values)))

    return let([documents.names_of(whole), _all_or_none(call, documents.members_of(whole), kind.parts[1])], paired)


def _struct(call: Call, whole: Value, kind: Type) -> Value:
    """Of members with the same name the last counts. Where that one does not fit, Spark would keep an earlier one."""

    def in_schema_order(names: Value, parts: Value) -> Value:
        template = "{0}[list_position({1}, {2})]"
        return array_of([sql(template, STRING, parts, names, string(name)) for name in kind.names], STRING)

    def member(part: Value, name: str, own: Type) -> Value:
        message = f"from_json met the member '{name}' twice, the second time with a value that is no {own}"
        is_given = sql("{0} != 'null'", BOOLEAN, part)
        hides_another = when(is_given, documents.repeats(documents.names_of(whole), name))
        return sql("coalesce({0}, {1})", own, _read(call, part, own), when(hides_another, failure(message, own)))

    def members(parts: Value) -> Value:
        numbered = enumerate(kind.members, 1)
        return struct_of((name, member(item_at(parts, constant(n, INT)), name, own)) for n, (name, own) in numbered)

    # The members are read within one lambda and no more, since DuckDB's time to bind doubles with each that is nested.
    lists = (documents.names_of(whole), documents.members_of(whole))
    return let([let([sql("list_reverse({0})", _TEXTS, each) for each in lists], in_schema_order)], members)


def _read(call: Call, part: Value, kind: Type) -> Value:
    """`part` is cheap, and holds JSON as DuckDB writes it. The result is null if that does not fit."""
    match kind.kind:
        case Kind.STRUCT:
            return when(starts(part, "{"), _struct(call, part, kind))
        case Kind.MAP:
            return when(starts(part, "{"), _map(call, part, kind))
        case Kind.ARRAY:
            return when(starts(part, "["), _all_or_none(call, documents.items_of(part), kind.element))
        case Kind.STRING:
            return when(sql("{0} != 'null'", BOOLEAN, part), documents.as_text(part))
        case Kind.BOOLEAN:
            return sql("CASE WHEN {0} IN ('true', 'false') THEN {0} = 'true' END", BOOLEAN, part)
        case Kind.BINARY:
            return when(starts(part, '"'), let([unquoted(part)], _bytes))
    return _time(call, part, kind) if kind.kind in types.DATETIMES else _number(part, kind)


def _read_document(call: Call, text: Value, kind: Type) -> Value:
    result = _read(call, text, kind)
    if kind.kind == Kind.STRUCT:
        nulls = struct_of((name, null(own)) for name, own in kind.members)
        return when(sql("{0} IS NOT NULL", BOOLEAN, text), sql("coalesce({0}, {1})", kind, result, nulls))
    return result


@function("from_json", ANY)
def _from_json(call: Call, document: Value, schema: Value, options: Value | None = None) -> Value:
    written = call.constant(strictly_text(call, schema), "a schema")
    if written is None:
        raise BadInputError("the schema of from_json cannot be null")
    for name, setting in constant_options(call, options).items():
        if (name, setting.upper()) != ("mode", "PERMISSIVE"):
            raise call.refuse(f"with the option {name}")
    kind = parsed_schema(written)

    def strict(text: Value) -> Value:
        is_plain = documents.is_strict(text)
        if kind.holds(Kind.DECIMAL):
            is_plain = sql("{0} AND NOT {1}", BOOLEAN, is_plain, matches(text, _LONG_NUMBER))
        return when(
            is_plain, sql("ltrim({0}, {1})", STRING, text, string(" \t\r\n")), _json_for_schema(text, string(written))
        )

    text = let([strictly_text(call, document)], strict)
    if kind.kind == Kind.ARRAY and kind.element.kind == Kind.STRUCT:  # A lone object counts as an array of one.
        text = let([text], lambda once: when(starts(once, "{"), sql("'[' || {0} || ']'", STRING, once), once))
    return let([text], lambda once: _read_document(call, once, kind))
