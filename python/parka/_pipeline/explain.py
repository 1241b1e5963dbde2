"""Says how a plan keeps its table, and which indexes would make that quicker."""

import re
from collections.abc import Iterator

from .plan.columns import NAME
from .plan.operator import Operator, Search
from .plan.planner import Plan
from .transform import Spans

_LEAST_INDEXED_ROWS = 100_000  # A smaller table is searched in about a millisecond.


def _lines(operator: Operator, depth: int) -> Iterator[str]:
    if text := operator.describe():
        yield "  " * depth + text
    for each in operator.inputs:
        yield from _lines(each, depth + bool(text))


def _labelled(text: str, labels: dict[str, str]) -> str:
    """A label may name other columns. Each is expanded once, since a user's own name may look like one."""

    def label(name: re.Match[str]) -> str:
        others = dict(labels)
        return _labelled(others.pop(name[0]), others) if name[0] in labels else name[0]

    return NAME.sub(label, text)


def _searches(plan: Plan) -> list[Search]:
    probes = (probe for operator in plan.root.walk() for probe in operator.probed())
    found = {search for operator, columns in probes for search in operator.searches(columns)}
    return sorted(found, key=lambda search: (search.source, search.columns))


def _access(search: Search, spans: Spans) -> str | None:
    return next(filter(None, map(spans[search.source].source.access, search.columns)), None)


def _wants_index(search: Search, spans: Spans) -> bool:
    span = spans[search.source]
    is_large = span.source.estimate_rows(span.end) >= _LEAST_INDEXED_ROWS
    return is_large and bool(search.columns) and _access(search, spans) is None


def missing_indexes(plan: Plan, spans: Spans) -> list[str]:
    """Each as SOURCE.COLUMN."""
    return sorted({f"{each.source}.{each.columns[0]}" for each in _searches(plan) if _wants_index(each, spans)})


def explanation(plan: Plan, spans: Spans) -> Iterator[str]:
    yield from (_labelled(line, plan.labels) for line in _lines(plan.root, 1))

    for search in _searches(plan):
        if not search.columns:
            yield f"It may read all of {search.source}, for want of an equality to search it by."
            continue
        found = f"It finds rows of {search.source} by {', '.join(search.columns)}"
        advice = f" An index on {search.columns[0]} would help." * _wants_index(search, spans)
        yield f"{found}, through {_access(search, spans) or 'statistics'}.{advice}"
