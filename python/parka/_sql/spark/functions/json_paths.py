"""Spark's JSON paths, read and followed in Python."""

import re
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache

from .json_documents import Node, Object, written


class Wildcard(Enum):
    ITEMS = "[*]"
    MEMBERS = ".*"  # Spark reads this one, but never finds anything with it.


Step = str | int | Wildcard


class _Style(Enum):
    RAW = "A string is written without quotes."
    QUOTED = "A wildcard's finds are written as an array, even if there is only one."
    FLAT = "An array's items are written in its place."


_STEP = re.compile(
    r"\s*+(?P<members>\.\*|\['\*'\])"
    r"|\.\s*+(?P<name>[^.\[]++)"
    r"|\s*+\['\s*+(?P<quoted>[^'?]++)'\]"
    r"|\[(?:\*|\s*+(?P<index>\d{1,18}))\]",
    re.ASCII,
)


@lru_cache(maxsize=1024)
def steps_of(path: str) -> tuple[Step, ...] | None:
    """None if it is no path, for which Spark gives null."""
    steps: list[Step] = []
    position = 1
    while found := _STEP.match(path, position):
        wildcard = Wildcard.MEMBERS if found["members"] else Wildcard.ITEMS
        steps.append(int(found["index"]) if found["index"] else found["name"] or found["quoted"] or wildcard)
        position = found.end()
    return tuple(steps) if path.startswith("$") and not path[position:].strip(" \t\n\v\f\r") else None


class _Output:
    """The values that a path has written. Spark keeps even the empty arrays of wildcards that found nothing."""

    def __init__(self, escapes_pairs: bool) -> None:
        self.values: list[str] = []
        self._escapes_pairs = escapes_pairs

    def _follow_each(self, items: list[Node], steps: Sequence[Step], style: _Style) -> int:
        return sum(self.follow(item, steps, style) for item in items)

    def _follow_wildcard(self, items: list[Node], rest: Sequence[Step], style: _Style) -> bool:
        is_double = bool(rest) and rest[0] == Wildcard.ITEMS
        is_always_array = is_double or style == _Style.QUOTED
        inner = _Output(self._escapes_pairs and is_always_array)
        inner_style = _Style.FLAT if is_double or style == _Style.FLAT else _Style.QUOTED
        finds = inner._follow_each(items, rest[1:] if is_double else rest, inner_style)
        if is_always_array or finds > 1:
            self.values.append(f"[{','.join(inner.values)}]")
        elif finds:
            self.values.append(",".join(inner.values))
        return finds > 0

    def follow(self, node: Node, steps: Sequence[Step], style: _Style = _Style.RAW) -> bool:
        """Whether anything was found."""
        if not steps and isinstance(node, list) and style == _Style.FLAT:
            return self._follow_each(node, steps, style) > 0
        if not steps:
            is_raw = isinstance(node, str) and style == _Style.RAW
            self.values.append(str(node) if is_raw else written(node, self._escapes_pairs))
            return True

        step, rest = steps[0], steps[1:]
        if isinstance(node, Object):
            return any(
                self.follow(part, rest, style) for name, part in node.members if name == step and part is not None
            )
        if isinstance(node, list) and isinstance(step, int) and step < len(node):
            return self.follow(node[step], rest, _Style.QUOTED if rest and rest[0] == Wildcard.ITEMS else style)
        return isinstance(node, list) and step == Wildcard.ITEMS and self._follow_wildcard(node, rest, style)


def found_at(node: Node, steps: Sequence[Step]) -> str | None:
    output = _Output(escapes_pairs=True)
    return " ".join(output.values) if output.follow(node, steps) else None
