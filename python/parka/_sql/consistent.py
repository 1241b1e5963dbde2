"""Reads the tables of a mirror's lake as of one source transaction."""

import os

from sqlglot import exp

from .._arguments import Location, Options
from .._errors import BadInputError
from .._table import HudiTable


def _place(uri: str) -> str:
    uri = uri.removeprefix("file://").removeprefix("file:")
    return uri.partition("://")[2].rstrip("/") if "://" in uri else os.path.realpath(uri)


class SourceSnapshot:
    """The latest transaction that all the tables had when a statement began."""

    def __init__(self, lake: Location, storage_options: Options | None) -> None:
        from .._mirror import mirror_snapshot

        self._lake = _place(os.fspath(lake))
        self._commits = mirror_snapshot(lake, storage_options=storage_options).commits

    def options_for(self, table: HudiTable, node: exp.Table) -> dict[str, str]:
        """Read options. A table that is not the mirror's, or that the statement gives a time, is read as usual."""
        folder = _place(table._outline()["uri"]).removeprefix(f"{self._lake}/")
        if node.args.get("version"):
            return {}
        if commit := self._commits.get(folder):
            return {"as.of.instant": commit}
        if folder in self._commits:
            raise BadInputError(f"{folder} is no longer being mirrored, so it is not at the others' transaction")

        is_in_lake = folder.count("/") == 1 and folder.partition("/")[0].endswith(".db")
        if is_in_lake and (table.latest_commit() is None or table.checkpoint("mirror") is not None):
            raise BadInputError(f"{folder} is being copied, so it is not yet at the others' transaction")
        return {}
