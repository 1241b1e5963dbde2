"""The entries of the table of Spark's functions, operators and casts. Importing a module enters its own."""

from . import (  # noqa: F401
    aggregates,
    arithmetic,
    array_sets,
    array_sorting,
    arrays,
    comparisons,
    conditionals,
    generators,
    higher_order,
    intervals,
    maps,
    nested,
    nested_casts,
    number_casts,
    ordering,
    sequences,
    strings,
    time_casts,
    window_functions,
)
