"""Expands ${VARIABLES} in a hop of a pipeline's file.

That happens after the TOML is parsed, in each string by itself, so a value can never become a key or a section.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from .._errors import BadInputError

_REFERENCE = re.compile(r"\$\$\{|\$\{(?:(?P<name>[A-Za-z_][A-Za-z0-9_]*)\})?")
_SECRET_NAME = re.compile(
    r"(PASSWORD|PASSWD|PASSPHRASE|(^|_)PASS|SECRET|TOKEN|CREDENTIALS?|(API|ACCESS|PRIVATE|SECRET)_?KEY)$", re.IGNORECASE
)
# No table stores these, and no status shows them.
_PRIVATE_KEYS = ("storage_options", "kafka_options", "schema_registry", "postgres")
_PLACES = ("table", "file", "folder", "quarantine")
_SHORTEST_HIDDEN = 4  # A shorter value would be found everywhere.

_SQL_TOKEN = re.compile(
    r"""(?P<comment>--[^\n\r]*|/\*.*?\*/)
      | (?P<other_string>[eE]'(?:[^'\\]|\\.|'')*'(?:\s*'(?:[^'\\]|\\.)*')*)
      | (?P<tag>\$(?:[^\W\d]\w*)?\$)(?P<dollar_string>.*?)(?P=tag)
      | (?P<quoted>'[^']*'|"[^"]*")
      | (?P<bare>\$\{\w*\}?)
      | \w(?:\w|\$(?!\{))* | .""",
    re.VERBOSE | re.DOTALL,
)
_SQL_CONSTANT = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?|true|false", re.IGNORECASE)


class Private(str):
    """A setting that remembers which of its parts came from variables, so that messages can leave them out."""

    __slots__ = ("variables",)
    variables: dict[str, str]

    @classmethod
    def of(cls, text: str, variables: dict[str, str]) -> Self:
        made = cls(text)
        made.variables = variables
        return made


def _private_values(settings: object) -> Iterator[tuple[str, str]]:
    if isinstance(settings, Private):
        yield from settings.variables.items()
    elif isinstance(settings, Mapping):
        for value in settings.values():
            yield from _private_values(value)


def hidden(message: str, settings: Mapping[str, Any]) -> str:
    """Names each variable of the private settings in place of its value."""
    names = {value: name for name, value in _private_values(settings) if len(value) >= _SHORTEST_HIDDEN}
    if not names:
        return message
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(longest_first, lambda found: f"${{{names[found[0]]}}}", message)


def _substituted(text: str, value_of: Callable[[str], str]) -> str:
    def replacement(found: re.Match[str]) -> str:
        if found[0] == "${":
            raise BadInputError("has a ${ that starts no ${NAME}; write $${ for those two characters")
        return "${" if found["name"] is None else value_of(found["name"])

    return _REFERENCE.sub(replacement, text)


def _value(name: str) -> str:
    if name not in os.environ:
        raise BadInputError(f"needs the environment variable {name}, which is not set")
    return os.environ[name]


def _public_value(name: str) -> str:
    if _SECRET_NAME.search(name):
        raise BadInputError(
            f"may be stored or shown, and by its name the variable {name} is a secret; rename it if it is none"
        )
    return _value(name)


def _part_of_place(name: str) -> str:
    """An empty one would move the table to the root, or into the pipeline's own folder."""
    if not (value := _public_value(name)):
        raise BadInputError(f"needs the environment variable {name}, which is empty")
    return value


def _sql_constant(name: str) -> str:
    if not _SQL_CONSTANT.fullmatch(value := _public_value(name).strip()):
        raise BadInputError(f"has ${{{name}}} outside quotes, and it is no number; for text write '${{{name}}}'")
    return f" ({value}) " if value.startswith("-") else f" {value} "


def _refuse_in_string(name: str) -> str:
    raise BadInputError(f"has ${{{name}}} in a string of E'...' or $$...$$; use plain quotes")


def _expanded_sql(sql: str) -> str:
    """A value becomes part of a string or of a quoted name, or is a number. It never becomes SQL."""

    def expanded(token: re.Match[str]) -> str:
        if token["comment"] and token[0].startswith("/*") and "/*" in token[0][2:]:
            raise BadInputError("has variables and a comment inside a comment; remove the inner one")
        if token["quoted"]:
            quote = token[0][0]
            return _substituted(token[0], lambda name: _public_value(name).replace(quote, 2 * quote))
        if token["other_string"]:
            return _substituted(token[0], _refuse_in_string)
        if token["tag"]:
            return token["tag"] + _substituted(token["dollar_string"], _refuse_in_string) + token["tag"]
        return _substituted(token[0], _sql_constant) if token["bare"] else token[0]

    return _SQL_TOKEN.sub(expanded, sql) if "${" in sql else sql


def _typed(key: str, text: str) -> object:
    """TOML needs quotes around a variable, even where the key takes a number or a boolean."""
    if key in ("cdc", "skip_lost", "history"):
        if text.lower() not in ("true", "false"):
            raise BadInputError("must be true or false")
        return text.lower() == "true"
    return int(text) if key in ("threads", "memory_limit", "commit_every") and text.isdecimal() else text


def _expanded_text(path: tuple[str, ...], text: str) -> object:
    if path[0] == "sources":  # The next key is a name of the user's.
        path = ("source", *path[2:])
    if any(key in _PRIVATE_KEYS for key in path):
        variables: dict[str, str] = {}
        return Private.of(_substituted(text, lambda name: variables.setdefault(name, _value(name))), variables)
    if path in (("sql",), ("expect", "check")):
        return _expanded_sql(text)
    return _typed(path[-1], _substituted(text, _part_of_place if path[-1] in _PLACES else _public_value))


def expand(value: object, where: str, path: tuple[str, ...] = ()) -> Any:
    """`value` is a hop's keys, or what lies at `path` in them. `where` names the hop in errors."""
    if isinstance(value, dict):
        return {key: expand(item, where, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, where, path) for item in value]
    if not isinstance(value, str) or "${" not in value:
        return value
    try:
        return _expanded_text(path, value)
    except BadInputError as error:
        raise BadInputError(f"{where}: its {'.'.join(path)} {error}") from None
