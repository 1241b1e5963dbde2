"""Finds, replaces and splits in Python as Java's `Matcher` does."""

import re
from collections.abc import Iterator
from itertools import islice

from ...syntax import refuse
from .translation import Regex, replacement_parts


def _matches_between_halves(regex: Regex, text: str, position: int) -> bool:
    halves = "\ud83d\ude00"
    return bool(regex.python.match(text[:position] + halves + text[position + 1 :], position + 1))


def find_all(regex: Regex, text: str, counts_empty: bool = True) -> Iterator[re.Match[str]]:
    """After an empty match Java moves on by one character, where `finditer` would try for a longer match."""
    for pattern, description in regex.refused_texts.items():
        if re.search(pattern, text):
            raise refuse(f"the regular expression '{regex.written}' on text with {description}")

    position = 0
    while position <= len(text) and (found := regex.python.search(text, position)):
        yield found
        position = found.end()
        if not found[0]:
            if (
                counts_empty
                and text[position : position + 1] > "\uffff"
                and _matches_between_halves(regex, text, position)
            ):
                raise refuse(
                    f"the regular expression '{regex.written}', which Spark would match inside {text[position]},"
                )
            position += 1


def replace_all(regex: Regex, text: str, replacement: str) -> str:
    pieces, parts, position = [], None, 0
    for found in find_all(regex, text, counts_empty=bool(replacement)):
        parts = replacement_parts(regex, replacement) if parts is None else parts
        pieces.append(text[position : found.start()])
        pieces += (part if isinstance(part, str) else found[part] or "" for part in parts)
        position = found.end()
    return "".join(pieces) + text[position:]


def split(regex: Regex, text: str, limit: int) -> list[str]:
    """Into at most `limit` pieces, if that is positive. An empty match at the start makes no empty piece."""
    if text and not regex.written:
        return list(text[:limit] if limit > 0 else text)
    separators = (found for found in find_all(regex, text) if found.end() > 0)
    pieces, position = [], 0
    for found in islice(separators, limit - 1 if limit > 0 else None):
        pieces.append(text[position : found.start()])
        position = found.end()
    return [*pieces, text[position:]]
