"""Functions of URLs. They follow Java's `URLEncoder`, `URLDecoder` and `URI`, whose grammar is that of RFC 2396."""

import re

from ...._errors import BadInputError
from ..callbacks import callback
from ..coercion import ANY
from ..registry import Call, apply, function, template
from ..types import BOOLEAN, INT, STRING
from ..values import Value, constant, failure, let, null, sql, string
from .binary import decoded
from .nested_parts import present, when
from .text_arguments import matches, settled, strictly_text


def _characters(punctuation: str) -> str:
    """One that any part may have, or one of `punctuation`."""
    return rf"(?:[\w!.~'()*{punctuation}-]|%[[:xdigit:]]{{2}}|[^\x00-\x{{9F}}\pZ])"


_ANY = _characters(r";/?:@&=+$,\[\]")
_USER = _characters(";:&=+$,")
_SCHEME = "[A-Za-z][A-Za-z0-9+.-]*:"
_PATH = _characters(":@&=+$,;/")
_BYTE = "0*(?:1?[0-9]?[0-9]|2[0-4][0-9]|25[0-5])"
_IPV4 = rf"{_BYTE}(?:\.{_BYTE}){{3}}"
_REST_OF_LABEL = "(?:[[:alnum:]-]*[[:alnum:]])?"
_HOST_NAME = rf"(?:[[:alnum:]]{_REST_OF_LABEL}|(?:[[:alnum:]]{_REST_OF_LABEL}\.)+[[:alpha:]]{_REST_OF_LABEL})\.?"


def _ipv6() -> str:
    """Eight groups, of which a run may be left out, and the last two may be written as an IPv4 address."""
    group = "[[:xdigit:]]{1,4}"
    forms = [f"(?:{group}:){{6}}(?:{group}:{group}|{_IPV4})"]
    for before in range(8):
        endings = [f"(?:{group}:){{0,{6 - before}}}{group}"] * (before < 7)
        endings += [f"(?:{group}:){{0,{5 - before}}}{_IPV4}"] * (before < 6)
        forms.append(f"{':'.join([group] * before)}::(?:{'|'.join(['', *endings])})")
    return rf"\[(?:{'|'.join(forms)})(?:%[\w.]+)?\]"


_PORT = "(?::(?:0*[0-9]{0,9}))?"
_SERVER = f"(?:{_USER}*@)?(?:{_IPV4}|{_HOST_NAME}|{_ipv6()}){_PORT}"
_QUERY = rf"(?:\?{_ANY}*)?"
_WITH_AUTHORITY = f"(?:{_SCHEME})?//(?:{_characters('$,;:@&=+')}*|{_SERVER})(?:/{_PATH}*)?{_QUERY}"
_FROM_ROOT = f"(?:{_SCHEME})?/(?:{_characters(':@&=+$,;')}{_PATH}*)?{_QUERY}"
_RELATIVE = f"(?:{_characters('@&=+$,;')}+(?:/{_PATH}*)?)?{_QUERY}"
_OPAQUE = _SCHEME + _characters(r";?:@&=+$,\[\]") + f"{_ANY}*"
_VALID = f"^(?:{_WITH_AUTHORITY}|{_FROM_ROOT}|{_RELATIVE}|{_OPAQUE})(?:#{_ANY}*)?$"

# For each part, a pattern that a valid URL matches if it has the part, and one whose first group then holds it.
_START = "^(?:[^:/?#]+:)?"
_HIERARCHICAL = "^(?:[^:/?#]+:/|[^:/?#]*(?:[/?#]|$))"
_HAS_SERVER = f"{_START}//{_SERVER}(?:[/?#]|$)"
_PARTS = {
    "PROTOCOL": ("^[^:/?#]+:", "^([^:]+)"),
    "AUTHORITY": (f"{_START}//[^/?#]", f"{_START}//([^/?#]*)"),
    "USERINFO": (f"{_START}//{_USER}*@(?:{_IPV4}|{_HOST_NAME}|{_ipv6()}){_PORT}(?:[/?#]|$)", f"{_START}//([^@]*)"),
    "HOST": (_HAS_SERVER, rf"{_START}//(?:[^@/?#]*@)?(\[[^\]]*\]|[^:/?#]*)"),
    "PATH": (_HIERARCHICAL, f"{_START}(?://[^/?#]*)?([^?#]*)"),
    "FILE": (_HIERARCHICAL, f"{_START}(?://[^/?#]*)?([^#]*)"),
    "QUERY": (r"^(?:[^:/?#]+:/[^?#]*|[^:/?#]*(?:/[^?#]*)?)\?", r"\?([^#]*)"),
    "REF": ("#", "#(.*)"),
}


def _part(url: Value, name: str) -> Value:
    is_present, pattern = _PARTS[name]
    return when(matches(url, is_present), sql("regexp_extract({0}, {1}, 1)", STRING, url, string(pattern)))


def _parameter(call: Call, query: Value, key: Value) -> Value:
    """Spark puts the key into a regular expression as it is."""
    pattern = string(f"(&|^){key.known}=([^&]*)") if isinstance(key.known, str) else None
    pattern = pattern or sql("'(&|^)' || {0} || '=([^&]*)'", STRING, key)
    return when(apply("rlike", call, query, pattern), apply("regexp_extract", call, query, pattern, constant(2, INT)))


@function("parse_url", ANY)
def _parse_url(call: Call, value: Value, part: Value, key: Value | None = None) -> Value:
    """Null for a URL that is not valid."""
    name = settled(call, strictly_text(call, part))

    def found(url: Value, wanted: Value) -> Value:
        result = null(STRING)
        for each in ["QUERY"] if key else _PARTS:
            if not wanted.is_constant or wanted.known == each:
                result = when(sql("{0} = {1}", BOOLEAN, wanted, string(each)), _part(url, each), result)
        error = failure("parse_url cannot read a port of ten digits", STRING)
        result = when(
            matches(url, f"{_START}//[^/?#]*:0*[12][0-9]{{9}}(?:[/?#]|$)"), error, when(matches(url, _VALID), result)
        )
        return when(sql("NOT {0}", BOOLEAN, matches(url, f"{_START}//$")), result)

    result = let([strictly_text(call, value), name], found)
    return (
        let([result], lambda query: _parameter(call, query, settled(call, strictly_text(call, key)))) if key else result
    )


template(
    "url_encode", [STRING], STRING, "replace(replace(replace(url_encode({0}), '%20', '+'), '%2A', '*'), '~', '%7E')"
)


@callback([STRING], STRING)
def _url_decode_loosely(text: str) -> str:
    if re.search("%(?![0-9A-Fa-f]{2})", text):
        raise BadInputError(f"url_decode needs two hexadecimal digits after each % in '{text[:80]}'")
    return re.sub("(?:%..)+", lambda run: decoded(bytes.fromhex(run[0].replace("%", "")), "utf-8"), text)


@function("url_decode", STRING)
def _url_decode(_: Call, value: Value) -> Value:
    def read(text: Value) -> Value:
        usual = when(matches(text, "^(?:[^%]|%[[:xdigit:]]{2})*$"), sql("try(url_decode({0}))", STRING, text))
        return when(present(text), sql("coalesce({0}, {1})", STRING, usual, _url_decode_loosely(text)))

    return let([sql("replace({0}, '+', ' ')", STRING, value)], read)
