"""Arithmetic, comparisons, conditionals, mathematical functions and casts of numbers."""

from . import Template

SORTS = {"number_type": ["TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL(10,2)"]}

TEMPLATES = [
    Template("{number} + {number}"),
    Template("{decimal} / {decimal|int}", "decimal"),
    Template("{number} = {number|number_text}", "boolean"),
    Template("round({decimal}, {small_int!})", "decimal"),
    Template("CAST({number|number_text} AS {number_type!})", cases=20),
    Template("exp({double})", ulps=2),
]

EXAMPLES = ["1.15 / 2", "round(1.005D, 2)"]

QUERIES = []
