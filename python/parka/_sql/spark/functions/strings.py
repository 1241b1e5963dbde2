"""Functions of text."""

from ..registry import template
from ..types import STRING

template("repeat", [STRING, STRING], STRING, "{0} || {1}")
