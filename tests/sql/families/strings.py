"""Functions of text and bytes, patterns and hashes."""

from . import Template

SORTS = {"like_pattern": ["'%'", "'a%'", "'_'", "'%b_'"]}

TEMPLATES = [
    Template("upper({string})", "string"),
    Template("substring({string}, {small_int}, {small_int})", "string"),
    Template("{string} LIKE {like_pattern}", "boolean"),
]

EXAMPLES = ["lpad('abc', 2, 'x')"]

QUERIES = []
