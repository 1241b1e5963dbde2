"""Arrays, maps, structs, lambdas and JSON."""

from . import Template

SORTS = {}

TEMPLATES = [
    Template("size({array|map})", "int"),
    Template("array_union({int_array}, {int_array})", "int_array"),
    Template("transform({int_array}, x -> x + {small_int})", "int_array"),
    Template("coalesce({any:a}, {any:a})"),
]

EXAMPLES = ["to_json(named_struct('a', NULL, 'b', 1))"]

QUERIES = []
