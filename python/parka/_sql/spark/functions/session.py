"""Functions that describe the session. Spark's `version` and catalog have no true answer here, so they are refused."""

import getpass

from ..registry import Call, function
from ..values import Value, string


@function("current_user user")
def _current_user(_: Call) -> Value:
    return string(getpass.getuser())


@function("current_database current_schema")
def _current_database(_: Call) -> Value:
    """The database of the tables that are named without one."""
    return string("default")
