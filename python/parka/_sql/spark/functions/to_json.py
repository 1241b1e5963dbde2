"""`to_json`."""

from dataclasses import dataclass

from ...._errors import BadInputError
from .. import types
from ..casts import cast, native
from ..coercion import ANY
from ..registry import Call, function
from ..types import STRING, Kind
from ..values import Value, each, let, member, slots, sql, string
from .nested_parts import each_entry, present, when
from .time_formats import formatted

# The option that sets the pattern of each type, and the pattern without it.
_PATTERNS = {
    Kind.DATE: ("dateformat", "yyyy-MM-dd"),
    Kind.TIMESTAMP: ("timestampformat", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"),
}
_OPTIONS = ("ignorenullfields", *(name for name, _ in _PATTERNS.values()))


def constant_options(call: Call, options: Value | None) -> dict[str, str]:
    """With their names in lower case."""
    if options is None:
        return {}
    if options.type != types.map_of(STRING, STRING):
        raise BadInputError(f"the options of {call.name} are written map('name', 'value', ...)")
    return {name.lower(): str(setting) for name, setting in call.constant(options, "an option") or ()}


def _quoted(text: Value) -> Value:
    return sql("CAST(to_json({0}) AS VARCHAR)", STRING, text)


def _enclosed(brackets: str, *texts: Value) -> Value:
    """Each operand is a text or an array of texts. Nulls are left out."""
    inside = sql(f"concat_ws(',', {slots(len(texts))})", STRING, *texts)
    return sql("{0} || {1} || {2}", STRING, string(brackets[0]), inside, string(brackets[1]))


@dataclass(frozen=True)
class _Writer:
    call: Call
    options: dict[str, str]

    def _or_null(self, value: Value) -> Value:
        return sql("coalesce({0}, 'null')", STRING, self.text(value))

    def _entry(self, key: Value, value: Value) -> Value:
        if key.kind not in (Kind.STRING, Kind.BOOLEAN, Kind.VOID, *types.NUMBERS):
            raise self.call.refuse(f"of a map whose keys are {key.type}")
        return sql("{0} || ':' || {1}", STRING, _quoted(cast(key, STRING)), self._or_null(value))

    def _nested(self, value: Value) -> Value:
        if value.kind == Kind.ARRAY:
            return _enclosed("[]", each(value, self._or_null))
        if value.kind == Kind.MAP:
            return _enclosed("{}", each_entry(value, self._entry))
        write = self.text if self.options.get("ignorenullfields", "true").lower() == "true" else self._or_null
        members = (
            sql("{0} || ':' || {1}", STRING, _quoted(string(name)), write(member(value, position)))
            for position, name in enumerate(value.type.names)
        )
        return _enclosed("{}", *members)

    def _time(self, value: Value) -> Value:
        if value.kind == Kind.TIMESTAMP_NTZ:
            parts, in_iso = r"^(\S+) ([\d:]+)\.?(\d*)$", string(r"\1T\2.\3")
            padded = sql("regexp_replace({0}, {1}, {2}) || '000'", STRING, cast(value, STRING), string(parts), in_iso)
            return sql("regexp_extract({0}, {1})", STRING, padded, string(r"^[^.]*\.\d{3}"))
        option, usual = _PATTERNS[value.kind]
        if value.kind == Kind.DATE and option not in self.options:
            return cast(value, STRING)
        return formatted(cast(value, types.TIMESTAMP), self.options.get(option, usual))

    def text(self, value: Value) -> Value:
        """Null for a null."""
        value = native(value)
        if value.kind in types.NESTED:
            return let([value], lambda once: when(present(once), self._nested(once)))
        if value.kind in types.FLOATS:
            is_word = "CASE WHEN {0} IN ('NaN', 'Infinity', '-Infinity') THEN '\"' || {0} || '\"' ELSE {0} END"
            return sql(is_word, STRING, cast(value, STRING))
        if value.kind in (Kind.VOID, Kind.BOOLEAN, *types.NUMBERS):
            return cast(value, STRING)
        if value.kind == Kind.BINARY:
            return _quoted(sql("to_base64({0})", STRING, value))
        return _quoted(self._time(value) if value.kind in types.DATETIMES else cast(value, STRING))


@function("to_json", ANY)
def _to_json(call: Call, value: Value, options: Value | None = None) -> Value:
    if native(value).kind not in types.NESTED:
        raise BadInputError(f"to_json takes a struct, a map or an array, not {value.type}")
    settings = constant_options(call, options)
    for name in settings.keys() - _OPTIONS:
        raise call.refuse(f"with the option {name}")
    if settings.get("ignorenullfields", "true").lower() not in ("true", "false"):
        raise BadInputError("the option ignoreNullFields is 'true' or 'false'")
    return _Writer(call, settings).text(value)
