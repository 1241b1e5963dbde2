"""Dates, timestamps, intervals, their patterns and their casts."""

from . import Template

SORTS = {"time_pattern": ["'yyyy-MM-dd'", "'HH:mm:ss.SSS'", "'Q'", "'h a'"]}

TEMPLATES = [
    Template("date_add({date}, {small_int})", "date"),
    Template("date_format({timestamp}, {time_pattern!})", "string"),
    Template("CAST({time_text} AS TIMESTAMP)", "timestamp"),
    Template("{timestamp} - {timestamp}", "day_time"),
]

EXAMPLES = [
    "year(to_date('1/2/70', 'M/d/yy'))",
    "SET TIME ZONE 'America/Los_Angeles'; hour(TIMESTAMP '2024-03-10 02:30:00')",
]

QUERIES = []
