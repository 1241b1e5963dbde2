"""Keeps what the commands print from driving a terminal, by the rules of src/util/message/escape.h."""

import argparse
import io
import re
import sys
from typing import NoReturn

from ._progress import Drawing

_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\udc80-\udcff]")


def _spell(found: re.Match[str]) -> str:
    character = found[0]
    if character == "\r":
        return r"\r"
    is_byte = character < " " or character >= "\udc80"
    return rf"\x{ord(character) & 0xFF:02x}" if is_byte else rf"\u{ord(character):04x}"


def one_line(text: str) -> str:
    return _UNSAFE.sub(_spell, text).replace("\n", r"\n").replace("\t", r"\t")


class _Escaping(io.TextIOWrapper):
    def write(self, text: str, /) -> int:
        super().write(text if isinstance(text, Drawing) else _UNSAFE.sub(_spell, text))
        return len(text)


def escape_terminal_output() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is not None and stream.isatty():
            setattr(sys, name, _Escaping(stream.buffer, stream.encoding, "backslashreplace", line_buffering=True))


class DiscreetParser(argparse.ArgumentParser):
    """Leaves the values out of the arguments that it complains of, since those of a misspelt flag may be secrets."""

    def error(self, message: str) -> NoReturn:
        super().error(re.sub(r"(?<!KEY)(?<!NAME)=.*", "=***", message, flags=re.DOTALL))
