"""Conversions between text and bytes, and digests."""

import base64
import hashlib
import re
import zlib

from ...._errors import BadInputError
from ..callbacks import callback
from ..casts import cast_rule
from ..coercion import ANY, coerced
from ..registry import Call, Role, apply, function, template
from ..types import BIGINT, BINARY, BOOLEAN, INT, STRING, Kind, Type
from ..values import Value, failure, let, null, sql, string
from .nested_parts import when
from .text_arguments import matches, settled

_CODECS = {
    "UTF-8": "utf-8",
    "UTF8": "utf-8",
    "US-ASCII": "ascii",
    "ASCII": "ascii",
    "ISO-8859-1": "latin-1",
    "LATIN1": "latin-1",
    "UTF-16": "utf-16",
    "UTF-16BE": "utf-16-be",
    "UTF-16LE": "utf-16-le",
}
_BIG_ENDIAN_MARK, _LITTLE_ENDIAN_MARK = b"\xfe\xff", b"\xff\xfe"
# Java puts one replacement character for such a sequence, where Python would put one for each byte.
_ENCODED_SURROGATE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]?")

_DIGIT = "[A-Za-z0-9+/]"
_JAVA_SPACE = r"[\t-\r\x1c- \x{1680}\x{2000}-\x{2006}\x{2008}-\x{200A}\x{2028}\x{2029}\x{205F}\x{3000}]*"
_SPACED = _DIGIT + _JAVA_SPACE
_STRICT_BASE64 = f"^{_JAVA_SPACE}(?:(?:{_SPACED}){{4}})*(?:(?:{_SPACED}){{2}}(?:==)?|(?:{_SPACED}){{3}}=?)?$"
_PLAIN_BASE64 = f"^(?:{_DIGIT}{{4}})*(?:{_DIGIT}{{2}}(?:==)?|{_DIGIT}{{3}}=?)?$"


@cast_rule([Kind.STRING], [Kind.BINARY])
def _text_to_bytes(text: Value, _: Type, __: bool) -> Value:
    return sql("encode({0})", BINARY, text)


def _utf8_or(data: Value, otherwise: Value) -> Value:
    return sql("CASE WHEN {0} IS NOT NULL THEN coalesce(try(decode({0})), {1}) END", STRING, data, otherwise)


@cast_rule([Kind.BINARY], [Kind.STRING])
def _bytes_to_text(data: Value, _: Type, __: bool) -> Value:
    """A string of Spark's can hold any bytes, but one of Arrow's cannot."""
    message = "a binary value that is not UTF-8 cannot become a string; use hex, base64 or decode(..., 'UTF-8')"
    return _utf8_or(data, failure(message, STRING))


def _codec(charset: str) -> str:
    if charset.upper() not in _CODECS:
        raise BadInputError(f"the character set '{charset}' is none of {', '.join(_CODECS)}")
    return _CODECS[charset.upper()]


def _is_utf8(charset: Value) -> bool:
    return isinstance(charset.known, str) and _codec(charset.known) == "utf-8"


@callback([STRING, STRING], BINARY)
def _encode_in(text: str, charset: str) -> bytes:
    codec = _codec(charset)
    if codec == "utf-16":
        return _BIG_ENDIAN_MARK + text.encode("utf-16-be") if text else b""
    return text.encode(codec, "replace")


@callback([BINARY, STRING], STRING)
def _decode_from(data: bytes, charset: str) -> str:
    return decoded(data, _codec(charset))


def decoded(data: bytes, codec: str) -> str:
    """With Java's replacement characters for what is malformed."""
    if not codec.startswith("utf-16"):
        return (_ENCODED_SURROGATE.sub(b"\xff", data) if codec == "utf-8" else data).decode(codec, "replace")
    if codec == "utf-16" and not data.startswith((_BIG_ENDIAN_MARK, _LITTLE_ENDIAN_MARK)):
        codec = "utf-16-be"
    try:
        return data.decode(codec)
    except UnicodeDecodeError:
        raise BadInputError("decode was given bytes that are not UTF-16") from None


@function("encode", STRING)
def _encode(call: Call, text: Value, charset: Value) -> Value:
    return sql("encode({0})", BINARY, text) if _is_utf8(settled(call, charset)) else _encode_in(text, charset)


@function("decode", ANY)
def _decode(call: Call, first: Value, second: Value, *others: Value) -> Value:
    """With more than two arguments it is a CASE: a value, pairs of a candidate and its result, and a default."""
    if not others:
        data = coerced(first, BINARY, "argument 1 of decode")
        charset = settled(call, coerced(second, STRING, "argument 2 of decode"))
        if not _is_utf8(charset):
            return _decode_from(data, charset)
        return let([data], lambda once: _utf8_or(once, _decode_from(once, charset)))

    rest = [second, *others]
    otherwise = rest.pop() if len(rest) % 2 else null(STRING)
    rest[::2] = [apply("<=>", call, first, candidate) for candidate in rest[::2]]
    return apply("case", call, *rest, otherwise)


@function("base64", BINARY)
def _base64(_: Call, data: Value) -> Value:
    """In lines of 76 characters, as MIME has it."""
    lines = "rtrim(regexp_replace({0}, '.{{76}}', {1}, 'g'), {2})"
    text = sql("to_base64({0})", STRING, data)
    return sql(
        f"CASE WHEN strlen({{0}}) > 76 THEN {lines} ELSE {{0}} END", STRING, text, string("\\0\r\n"), string("\r\n")
    )


@callback([STRING], BINARY)
def _unbase64_loosely(text: str) -> bytes:
    """Java passes over any character that is no digit, but is strict about where the padding stands."""
    before, padding, after = text.partition("=")
    digits = re.sub("[^A-Za-z0-9+/]", "", before)
    rest = len(digits) % 4
    is_badly_padded = padding and (rest == 0 or (rest == 2 and not after.startswith("=")) or re.search(_DIGIT, after))
    if rest == 1 or is_badly_padded or len(text) == 1:
        raise BadInputError(f"'{text[:80]}' is not Base64")
    return base64.b64decode(digits + "==")


@function("unbase64", STRING)
def unbase64(_: Call, value: Value) -> Value:
    def read(text: Value) -> Value:
        plain = sql("from_base64({0} || repeat('=', -strlen({0}) & 3))", BINARY, text)
        return when(matches(text, _PLAIN_BASE64), plain, _unbase64_loosely(text))

    return let([value], read)


@function("to_binary try_to_binary", STRING, ANY)
def _to_binary(call: Call, value: Value, form: Value | None = None) -> Value:
    tries = call.name == "try_to_binary"
    name = call.constant(coerced(form, STRING, f"argument 2 of {call.name}"), "a format") if form else "hex"
    name = name and name.lower()
    if name in ("utf-8", "utf8"):
        return sql("encode({0})", BINARY, value)
    if name not in ("hex", "base64"):
        if name is not None and not tries:
            raise BadInputError(f"the format of to_binary is 'hex', 'utf-8' or 'base64', not '{name}'")
        return sql("encode({0} || {1})", BINARY, value, null(STRING))

    def read(text: Value) -> Value:
        is_valid = matches(text, "^[0-9A-Fa-f]*$" if name == "hex" else _STRICT_BASE64)
        result = sql("unhex({0})", BINARY, text) if name == "hex" else unbase64(call, text)
        error = failure(sql("'to_binary cannot read ''' || {0} || ''' as ' || {1}", STRING, text, string(name)), BINARY)
        is_wrong = sql("NOT {0}", BOOLEAN, is_valid)
        if tries and name == "base64":  # Java's decoder rejects any input of one character, even a space.
            is_wrong = sql("{0} OR length({1}) = 1", BOOLEAN, is_wrong, text)
        return when(is_wrong, null(BINARY) if tries else error, result)

    return let([value], read)


template("md5", [BINARY], STRING, "md5({0})")
template("sha sha1", [BINARY], STRING, "sha1({0})")


@callback([BINARY, INT], STRING)
def _sha2_of_size(data: bytes, bits: int) -> str | None:
    return hashlib.new(f"sha{bits}", data).hexdigest() if bits in (224, 384, 512) else None


@function("sha2", BINARY, INT)
def _sha2(_: Call, data: Value, bits: Value) -> Value:
    def digest(once: Value, size: Value) -> Value:
        usual = sql("sha256({0})", STRING, once)
        return (
            usual
            if size.known == 256
            else when(sql("{0} IN (0, 256)", BOOLEAN, size), usual, _sha2_of_size(once, size))
        )

    return let([data, bits], digest)


@callback([BINARY], BIGINT)
def _crc32_of(data: bytes) -> int:
    return zlib.crc32(data)


@function("crc32", BINARY)
def _crc32(_: Call, data: Value) -> Value:
    return _crc32_of(data)


@function("uuid", role=Role.VOLATILE)
def _uuid(_: Call) -> Value:
    return Value("CAST(uuid() AS VARCHAR)", STRING)
