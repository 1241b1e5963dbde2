"""What a hop is told to do, from Python or from TOML."""

import difflib
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from .. import _arguments as arguments
from .._arguments import Location, Names, Options
from .._errors import BadInputError
from .._ingest import Interval, milliseconds
from .._table import HudiTable, TableType
from .expectation import Expectation, expectations_of
from .variables import expand, hidden

_SOURCE_KEYS = {
    "table": ("storage_options",),
    "file": ("file_options",),
    "kafka": ("topic", "format", "schema_registry", "unavailable_value", "kafka_options", "skip_lost"),
    "folder": ("format", "file_options"),
    "postgres": ("tables", "exclude", "changelog", "catalog"),
}


def _check_keys(given: Iterable[str], known: Iterable[str], where: str) -> None:
    names = list(known)
    for key in given:
        if key not in names:
            nearest = difflib.get_close_matches(str(key), names, 1, 0)[0]
            raise BadInputError(f"{where} has the unknown key '{key}'; the nearest is '{nearest}'")


def _check_location(what: str, location: object) -> None:
    """A hop's status and its hold name these places."""
    if re.match(rb"\w+://[^/:]*:.*@", arguments.location(what, location)):
        raise BadInputError(f"its {what} must have no user or password in it; give those as options")


def place(location: Location) -> str:
    """One spelling for each table: a real path, or a URI."""
    text = os.fspath(location)
    if text.startswith("file:"):
        return os.path.realpath(unquote(urlsplit(text).path))
    return text.rstrip("/") if "://" in text else os.path.realpath(text)


@dataclass(frozen=True)
class Hop:
    """One table of a pipeline, and where its rows come from. The fields are the keys of a `[[hop]]` in TOML.

    `source` is `{"table": uri}`, `{"kafka": brokers, "topic": name}`, `{"folder": path}`, or `{"postgres": uri}` for a
    mirror, whose `table` is the lake. A table's rows go through `sql`, which calls it `source`, or through `function`,
    which takes and returns an Arrow table. A function sees the whole source each time, unless `row_wise` promises that
    it treats each row by itself. A change to its code needs a rebuild; if `version` is given, a change to that does
    instead.

    In place of `source`, `sources` gives several tables, each under the name by which `sql` reads it. Any of them,
    and `source` too, may be `{"file": path}`. `expect` lists checks of the rows, each a dict of `name`, `check` and
    `on_failure`. `history` keeps every version of each row.
    """

    name: str
    source: Mapping[str, Any] = field(default_factory=dict)
    table: Location = ""
    _: KW_ONLY
    sources: Mapping[str, Mapping[str, Any]] | None = None
    sql: str | None = None
    function: Callable[[pa.Table], Any] | None = None
    row_wise: bool = False
    version: str | None = None
    expect: Sequence[Mapping[str, str]] | None = None
    history: bool = False
    time_zone: str | None = None
    record_key: Names | None = None
    ordering_fields: Names | None = None
    partition_by: Names | None = None
    table_type: TableType | None = None
    cdc: bool = False
    publish: Names | None = None
    commit_every: Interval | None = None
    on_error: Literal["stop", "quarantine"] = "stop"
    quarantine: Location | None = None
    options: Options | None = None
    storage_options: Options | None = None
    memory_limit: str | int | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        if not arguments.text("a hop's name", self.name):
            raise BadInputError("a hop needs a name")
        try:
            if self.sources is None:
                self._check_source()
            else:
                self._check_sources(self.sources)
            self._check_transform()
            if self.table == "":
                raise BadInputError("it needs a table to write")
            _check_location("table", self.table)
            self._check_output()
            arguments.choice("on_error", self.on_error, {"stop": 0, "quarantine": 1})
            arguments.layout(
                self.record_key, self.ordering_fields, self.partition_by, self.table_type, self.cdc, self.publish
            )
            arguments.open_options(self.options, self.storage_options, self.memory_limit, self.threads)
            if self.commit_every is not None:
                milliseconds("commit_every", self.commit_every)
        except BadInputError as error:
            raise BadInputError(f"hop {self.name}: {self._hidden(str(error))}") from None

    @property
    def inputs(self) -> dict[str, Mapping[str, Any]]:
        """The sources that its SQL or function reads, by name. A hop that ingests or mirrors has none."""
        if self.sources is not None:
            return dict(self.sources)
        return {"source": self.source} if "table" in self.source or "file" in self.source else {}

    @property
    def expectations(self) -> list[Expectation]:
        """Those of `expect`."""
        return expectations_of(self.expect)

    @property
    def quarantine_table(self) -> Location:
        """Where the rows go that it quarantines."""
        return self.quarantine or f"{os.fspath(self.table).rstrip('/')}_quarantine"

    def _notes(self, target: HudiTable | None) -> dict[str, str]:
        """More checkpoints for its next commit."""
        return {}

    def _hidden(self, message: str) -> str:
        """Without the values that variables gave to the hop's logins and addresses."""
        return hidden(message, vars(self))

    def __repr__(self) -> str:
        """Options may hold secrets."""
        return f"<parka.Hop {self.name}>"

    def _check_source(self) -> None:
        kinds = [kind for kind in _SOURCE_KEYS if isinstance(self.source, Mapping) and kind in self.source]
        if len(kinds) != 1:
            raise BadInputError("its source needs exactly one of the keys table, file, kafka, folder and postgres")
        _check_keys(self.source, (kinds[0], *_SOURCE_KEYS[kinds[0]]), f"a {kinds[0]} source")
        if kinds == ["postgres"]:
            arguments.text("postgres", self.source["postgres"])
            if self.record_key or self.ordering_fields or self.partition_by or self.table_type or self.cdc:
                raise BadInputError("a mirror lays out each table as its source is; its table is the lake's folder")
        else:
            _check_location(kinds[0], self.source[kinds[0]])
        if kinds == ["kafka"] and "topic" not in self.source:
            raise BadInputError("a kafka source needs a topic")

    def _check_sources(self, sources: Mapping[str, Mapping[str, Any]]) -> None:
        if self.source:
            raise BadInputError("give a source or sources, not both")
        if not isinstance(sources, Mapping) or not sources:
            raise BadInputError('its sources need names, as in { orders = { table = "lake/orders" } }')
        if self.sql is None:
            raise BadInputError("a hop with sources needs sql")

        for name, keys in sources.items():
            if not arguments.text("a source's name", name):
                raise BadInputError("each of its sources needs a name")
            if sum(str(other).lower() == name.lower() for other in sources) > 1:
                raise BadInputError(f"two of its sources are named {name.lower()}, since SQL ignores case")
            kind = next((kind for kind in ("table", "file") if isinstance(keys, Mapping) and kind in keys), None)
            if kind is None:
                raise BadInputError(f'its source {name} must be a table or a file, as in {{ table = "lake/orders" }}')
            _check_keys(keys, (kind, *_SOURCE_KEYS[kind]), f"its source {name}")
            _check_location(f"source {name}", keys[kind])

    def _check_transform(self) -> None:
        if self.sql is not None and not arguments.text("sql", self.sql):
            raise BadInputError("its sql is empty")
        if self.function is not None and not callable(self.function):
            raise arguments.wrong_type("function", "a Python function", self.function)
        if self.sql is not None and self.function is not None:
            raise BadInputError("give sql or a function, not both")
        if self.function is None and (self.row_wise or self.version is not None):
            raise BadInputError("row_wise and version describe a function, and there is none")
        if not self.inputs and (self.sql is not None or self.function is not None):
            raise BadInputError("it stores what it ingests as it is; transform the rows in a hop that reads its table")
        if self.time_zone is not None and not (arguments.text("time_zone", self.time_zone) and self.inputs):
            raise BadInputError("time_zone is the zone in which its SQL runs, such as Europe/Oslo")
        if any("://" in os.fspath(keys.get("file", "")) for keys in self.inputs.values()):
            raise BadInputError("a file source must be a path on this machine; ingest others from their folder")

    def _check_output(self) -> None:
        has_quarantine = any(each.on_failure == "quarantine" for each in self.expectations)
        if not isinstance(self.history, bool):
            raise arguments.wrong_type("history", "true or false", self.history)
        if not self.inputs and (self.expectations or self.history):
            raise BadInputError(
                "it stores what it ingests as it is; give expect or history to a hop that reads its table"
            )
        if self.history and not self.record_key:
            raise BadInputError("history needs a record_key, which says whose versions the rows are")

        if (self.inputs or "postgres" in self.source) and (
            self.on_error != "stop" or (self.quarantine is not None and not has_quarantine)
        ):
            raise BadInputError(
                "only a hop that reads Kafka or a folder can quarantine rows by on_error; others need an expectation "
                'with on_failure = "quarantine"'
            )
        if has_quarantine:
            _check_location("quarantine", self.quarantine_table)
            if place(self.quarantine_table) == place(self.table):
                raise BadInputError("its quarantine must be another table than its own")


def _flat(options: object, prefix: str = "") -> Any:
    """TOML reads an unquoted hoodie.clean.automatic as three nested tables."""
    if not isinstance(options, dict):
        return options
    flat: dict[str, Any] = {}
    for key, value in options.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _settled(keys: dict[str, Any], folder: Path) -> dict[str, Any]:
    def settle(key: str, value: object) -> object:
        if key in ("table", "file", "folder", "quarantine") and isinstance(value, str):
            return value if "://" in value or value.startswith("file:") else str(folder / value)
        if key == "source" and isinstance(value, dict):
            return _settled(value, folder)
        if key == "sources" and isinstance(value, dict):
            return {name: settle("source", source) for name, source in value.items()}
        return _flat(value) if key.endswith("options") else value

    return {key: settle(key, value) for key, value in keys.items()}


def hop_of(keys: Hop | Mapping[str, Any]) -> Hop:
    if isinstance(keys, Hop):
        return keys
    if not isinstance(keys, Mapping):
        raise arguments.wrong_type("a hop", "a Hop or a dict", keys)
    where = f"hop {keys['name']}" if "name" in keys else "a hop"
    _check_keys(keys, (key.name for key in fields(Hop)), where)
    for needed in ("name", "sources" if "sources" in keys else "source", "table"):
        if needed not in keys:
            raise BadInputError(f"{where} lacks the key '{needed}'")
    return Hop(**keys)


def load_hops(file: Path) -> list[Hop]:
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BadInputError(f"cannot read {file}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise BadInputError(f"{file} is not TOML: {error}") from None
    _check_keys(document, ["hop"], str(file))
    hops = document.get("hop")
    if not isinstance(hops, list) or not all(isinstance(keys, dict) for keys in hops):
        raise BadInputError(f"{file} needs a [[hop]] section for each table")
    expanded = [expand(keys, f"hop {keys['name']}" if "name" in keys else "a hop") for keys in hops]
    return [hop_of(_settled(keys, file.absolute().parent)) for keys in expanded]


def with_defaults(
    hop: Hop,
    options: Options | None,
    storage_options: Options | None,
    memory_limit: str | int | None,
    threads: int | None,
) -> Hop:
    return replace(
        hop,
        options={**(options or {}), **(hop.options or {})},
        storage_options=hop.storage_options or storage_options,
        memory_limit=hop.memory_limit or memory_limit,
        threads=hop.threads or threads,
    )


def in_order(hops: list[Hop]) -> list[Hop]:
    """Each hop after those that write its sources."""
    if not hops:
        raise BadInputError("a pipeline needs at least one hop")
    for number, hop in enumerate(hops):
        for other in hops[:number]:
            if other.name == hop.name:
                raise BadInputError(f"two hops are named {hop.name}")
            if place(other.table) == place(hop.table):
                raise BadInputError(f"the hops {other.name} and {hop.name} write the same table")
    ordered: list[Hop] = []
    waiting = list(hops)
    while waiting:
        ready = next((hop for hop in waiting if not writers_of_sources(hop, waiting)), None)
        if ready is None:
            raise BadInputError(f"these hops read from a circle: {', '.join(hop.name for hop in waiting)}")
        ordered.append(ready)
        waiting.remove(ready)
    return ordered


def writers_of_sources(hop: Hop, hops: list[Hop]) -> list[Hop]:
    return [writer for keys in hop.inputs.values() if (writer := writer_of(keys, hops)) is not None]


def reads_from_outside(hop: Hop, hops: list[Hop]) -> bool:
    return len(writers_of_sources(hop, hops)) < max(len(hop.inputs), 1)


def writer_of(keys: Mapping[str, Any], hops: list[Hop]) -> Hop | None:
    """The hop that writes the source with these keys."""
    if "table" not in keys:
        return None
    source = place(keys["table"])
    lake = source.rsplit("/", 2)[0]  # A mirror writes LAKE/schema.db/table.
    return next(
        (other for other in hops if place(other.table) == (lake if "postgres" in other.source else source)), None
    )
