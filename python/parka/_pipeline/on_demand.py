"""Runs one hop for a caller that owns its definition, such as a materialized view or a dbt model."""

from contextlib import suppress

from .._errors import BadInputError, HistoryCleanedError, TableNotFoundError
from .._records import Commit
from .._table import HudiTable
from .definition import Definition, is_of_hop
from .hop import Hop
from .outside_writes import needing_rebuild, outside_writes
from .pipeline import Pipeline


def _table_of(hop: Hop) -> HudiTable | None:
    """None unless a hop has written it. Any other table is not replaced unasked."""
    with suppress(TableNotFoundError):
        table = HudiTable(hop.table, storage_options=hop.storage_options)
        return table if is_of_hop(table) else None
    return None


def _can_go_on(hop: Hop, table: HudiTable) -> bool:
    return Definition(hop).made(table) and needing_rebuild(outside_writes(table), hop.history) is None


def bring_up_to_date(hop: Hop, rebuilds: bool) -> Commit | None:
    """Where a pipeline would stop and ask for --rebuild, this rebuilds, which writes only the rows that differ."""
    pipeline, table = Pipeline([hop]), _table_of(hop)

    def run(rebuild: bool) -> Commit | None:
        commit = pipeline.run(once=True, rebuild=rebuild, on_commit=lambda *_: None).get(hop.name)
        if commit is None and (rebuild or table is None):
            why = pipeline.status()[0].waiting or "its sources are not at the same point of what they come from"
            raise BadInputError(f"hop {hop.name}: it cannot be computed yet, as {why}")
        return commit

    if not rebuilds and (table is None or _can_go_on(hop, table)):
        with suppress(HistoryCleanedError):  # A source was restored, or made again.
            return run(rebuild=False)
    return run(rebuild=True)
