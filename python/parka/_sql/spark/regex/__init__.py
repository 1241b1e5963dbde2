"""Java's regular expressions, which Spark uses, translated for RE2 (in DuckDB) and for Python's `re`."""
