"""Tells whether a step is quicker incrementally or whole. The unit of cost is one row of a whole computation."""

from .plan.planner import Plan
from .transform import Recompute, Spans

_NEGLIGIBLE = 200_000
"""Below this, either way takes little more than the commit does."""

# An old version has to be found by its key, and netted against the new one.
_DELETE, _UPDATE = 5, 8
_STORED_ROW = 4


def check_cheaper(plan: Plan, spans: Spans) -> None:
    """Raises Recompute if the commits' own counts show that the whole way is quicker.

    A change to a share of one source tends to reach that share of the joined rows, so each source is judged alone.
    """
    insert = 3 if plan.strategy == "incremental" else 0  # Only joins and windows store the new rows.
    for name in plan.sources:
        span = spans[name]
        if not span.has_moved or span.change is None:
            continue
        inserts, updates, deletes = span.change.counts()
        cost = insert * inserts + _UPDATE * updates + _DELETE * deletes
        if cost > _NEGLIGIBLE and cost > span.source.estimate_rows(span.end):
            raise Recompute(f"{inserts + updates + deletes:,} rows of {name} have changed")


def most_stored_rows(plan: Plan, spans: Spans) -> int:
    """How many rows an incremental step may store on its way, before it gives up for the whole one."""
    return _NEGLIGIBLE + sum(spans[name].source.estimate_rows(spans[name].end) for name in plan.sources) // _STORED_ROW
