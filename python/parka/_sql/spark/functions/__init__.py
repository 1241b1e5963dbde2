"""The entries of the table of Spark's functions, operators and casts. Importing a module enters its own."""

from . import (  # noqa: F401
    aggregates,
    arithmetic,
    comparisons,
    conditionals,
    generators,
    intervals,
    nested,
    nested_casts,
    number_casts,
    ordering,
    strings,
    time_casts,
)
