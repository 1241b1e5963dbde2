"""Translates Spark's queries into DuckDB's SQL, so that each gives Spark's value or an error.

No expression is handed to DuckDB as it was written. `selects` and `relations` resolve each name, `expressions` gives
each operand its Spark type, and the table in `registry` says how each of Spark's operators and functions is computed
for those types. A name that Spark has and the table lacks is refused.
"""
