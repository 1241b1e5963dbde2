"""Turns a hop's SQL into operators that can each work out how a change to their inputs changes their output.

docs/internals/planner.md has the algebra.
"""
