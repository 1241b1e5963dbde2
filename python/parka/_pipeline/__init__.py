"""Pipelines: chains of tables, each kept equal to a query of the one before. See docs/pipelines.md."""
