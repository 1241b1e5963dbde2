"""Aggregates, window functions and generators."""

from . import Template

SORTS = {}

TEMPLATES = [
    Template("sum({integer*})"),
    Template("avg({decimal*})"),
    Template("max_by({string*}, id)"),
    Template("stddev({small_int*})", ulps=4),
    Template("SELECT id, lag({atom*}) OVER (ORDER BY id) FROM {rows}"),
    Template("SELECT id, explode({array*}) FROM {rows}"),
]

EXAMPLES = ["median(x) FROM VALUES (1.00), (1.01) t(x)"]

QUERIES = []
