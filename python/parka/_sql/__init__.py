"""Hudi's SQL: sqlglot parses, DuckDB computes, and the library scans and commits."""
