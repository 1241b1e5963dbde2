"""The one place where a step's rows reach the hop's table."""

from dataclasses import replace
from typing import Any

from .. import _arguments as arguments
from .._errors import BadInputError
from .._records import Commit
from .._table import HudiTable, write_hudi
from .change import loosened, snapshot
from .edits import Edits, Identity, as_input
from .hop import Hop


def _names(value: arguments.Names | None) -> list[str]:
    return [name.strip() for name in (arguments.field_list("a field", value) or b"").decode().split(",") if name]


class Output:
    """`layout` and `settings` are the arguments with which the table is made."""

    def __init__(self, hop: Hop, layout: dict[str, Any], settings: dict[str, Any]) -> None:
        self._hop, self._layout, self._settings = hop, layout, settings

    def identity(self, target: HudiTable | None) -> Identity:
        """What tells the rows of the hop's answer apart."""
        if target is None:
            return Identity(_names(self._hop.record_key), _names(self._hop.partition_by))

        outline = target._outline()
        for name, stated in self._layout.items():
            given = _names(stated) if name in ("record_key", "ordering_fields", "partition_by") else stated
            if stated and str(given).lower() != str(outline[name]).lower():
                raise BadInputError(
                    f"its {name} is {given}, but the table was made with {outline[name]}; a rebuild cannot change "
                    "that, so delete the table or name another"
                )
        return Identity.of(outline)

    def write(self, target: HudiTable | None, edits: Edits, identity: Identity, checkpoints: dict[str, str]) -> Commit:
        """Makes the step's one commit."""
        if target is None or (target.latest_commit() is None and target.schema.names == edits.schema.names):
            rows, settings = as_input(edits, identity, False), self._layout | self._settings
            return write_hudi(self._hop.table, rows, "append", **settings, checkpoint=checkpoints)

        if edits.kind == "all" and identity.key and not edits.has_new_columns:
            # An overwrite would stay on the active timeline until its files were cleaned.
            stored = snapshot(target, loosened(target.schema), None)
            edits = replace(edits, leaving=stored.batches(identity.columns(stored.schema)), kind="changes")

        if edits.kind != "changes":
            rows = as_input(edits, identity, False)
            return target.overwrite(
                rows, checkpoint=checkpoints, unique_keys=True, replace_schema=edits.has_new_columns
            )
        if identity.key:
            return target.upsert(as_input(edits, identity, True), checkpoint=checkpoints, unique_keys=True)
        return target.append(as_input(edits, identity, False), checkpoint=checkpoints)
