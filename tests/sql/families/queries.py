"""Whole queries: joins, grouping, set operations, subqueries and ordering."""

from . import Ordered, Template

SORTS = {}

TEMPLATES = [
    Template("SELECT {atom*:a} FROM {rows} ORDER BY {atom*:a} DESC, id", ordered=True),
    Template("SELECT {number} UNION ALL SELECT {number}"),
]

EXAMPLES = []

QUERIES = [
    "SELECT x, count(*) FROM VALUES (1), (1), (NULL) t(x) GROUP BY x",
    Ordered("SELECT x FROM VALUES (2), (NULL), (1) t(x) ORDER BY x"),
]
