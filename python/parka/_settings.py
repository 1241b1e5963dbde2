"""Changes of a table's stored settings, its type and its version."""

from typing import Any, Literal

from . import _arguments as arguments
from . import _native
from ._arguments import Names, Options, Pairs
from ._errors import warn_of_service

# A handle may have been given these under other names.
_OTHER_NAMES = {
    b"type": (b"hoodie.table.type", b"hoodie.datasource.write.table.type"),
    b"hoodie.table.type": (b"hoodie.datasource.write.table.type",),
    b"hoodie.table.version": (b"hoodie.write.table.version",),
}


class Settings:
    """The part of `HudiTable` that changes what is stored in hoodie.properties."""

    _handle: "_native.Table"
    _settings: arguments.OpenOptions

    def _outline(self) -> Any:
        raise NotImplementedError

    def set_properties(self, properties: Options) -> None:
        """Stores options with the table, such as its retention, codec, file sizes or `hoodie.table.cdc.enabled`.

        All of them take effect in one step, and bind every later write that is not given another value.
        """
        self._change(arguments.pairs("properties", properties), ())

    def unset_properties(self, names: Names) -> None:
        """Puts stored options back to their defaults."""
        self._change((), tuple(arguments.names("names", names)))

    def set_type(self, table_type: Literal["cow", "mor"]) -> None:
        """Makes the table copy on write, which first compacts every log, or merge on read."""
        arguments.choice("table_type", table_type, {"cow": 1, "mor": 2})
        self.set_properties({"hoodie.table.type": table_type})

    def set_version(self, version: int) -> None:
        """Upgrades or downgrades the table's format to version 6, 8 or 9.

        It first compacts every log. The table keeps its history, and checkpoints and holds stay valid.
        """
        self.set_properties({"hoodie.table.version": arguments.count("version", version, 0, 31)})

    def _change(self, values: Pairs, unset: tuple[bytes, ...]) -> None:
        warning = _native.table_set_properties(self._handle, values, unset)

        # The handle's own options outrank the stored ones, so it gives up those that it has just changed.
        keys = {*dict(values), *unset}
        keys.update(*(_OTHER_NAMES.get(key, ()) for key in set(keys)))
        kept = tuple(pair for pair in self._settings.options if pair[0] not in keys)
        if kept != self._settings.options:
            self._settings = self._settings._replace(options=kept)
            self._handle = _native.table_open(arguments.location("uri", self._outline()["uri"]), self._settings)

        if warning:
            warn_of_service(warning)
