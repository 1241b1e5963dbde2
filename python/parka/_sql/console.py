"""Prints what statements give: rows to standard output, and commits to standard error."""

import os
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa

from .._errors import BadInputError, ParkaError
from .._files import export
from .._result import Result
from .session import Session
from .syntax import is_complete, parse

_HISTORY_LINES = 1000
_WAYS_OUT = ("exit", "quit", "\\q")


def _interval_text(value: Any) -> str | None:
    return value and f"{value.months} months {value.days} days {value.nanoseconds / 1e9:g} seconds"


def _printable(result: Result) -> Result:
    """No file format has intervals."""
    intervals = [number for number, kind in enumerate(result.schema.types) if pa.types.is_interval(kind)]
    if not intervals:
        return result
    table = result.to_arrow()
    for number in intervals:
        texts = pa.array(list(map(_interval_text, table.column(number).to_pylist())), pa.string())
        table = table.set_column(number, table.column_names[number], texts)
    return Result(table.schema, table.to_batches)


def _named_apart(result: Result) -> Result:
    """A join may give two columns one name, which no file format allows. The second becomes, say, id_1."""
    names = result.schema.names
    taken, seen = {name.lower() for name in names}, set()
    if len(taken) == len(names):
        return result
    for number, name in enumerate(names):
        if name.lower() in seen:
            names[number] = next(new for suffix in count(1) if (new := f"{name}_{suffix}").lower() not in taken)
            taken.add(names[number].lower())
        seen.add(name.lower())
    schema = pa.schema(zip(names, result.schema.types, strict=True))
    return Result(schema, lambda: (pa.RecordBatch.from_arrays(batch.columns, schema=schema) for batch in result))


def _history_file() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "parka/sql_history"


@dataclass
class Console:
    session: Session
    parameters: dict[str, str]
    format: Any
    escape_formulas: bool
    storage_options: dict[str, str] = field(repr=False)

    def run(self, script: str, output: str | None = None) -> None:
        statements = parse(script, self.parameters)
        for number, statement in enumerate(statements, 1):
            try:
                self._show(statement, output if number == len(statements) else None, output is not None)
            except ParkaError as error:
                if len(statements) == 1:
                    raise
                raise type(error)(f"statement {number}: {error}") from None

    def _show(self, statement: Any, output: str | None, to_file: bool) -> None:
        started = time.monotonic()
        result = self.session.execute(statement)
        if commit := result.commit:
            counts = {
                "inserted": commit.num_inserts,
                "updated": commit.num_updates,
                "deleted": commit.num_deletes,
                "late": commit.num_late,
                "moved to another partition": commit.num_moved or None,
            }
            rows = ", ".join(f"{amount:,} {word}" for word, amount in counts.items() if amount is not None)
            print(f"Committed {commit.requested_time} in {time.monotonic() - started:.2f} s: {rows}", file=sys.stderr)
        if output is not None and not result.schema.names:
            raise BadInputError("the last statement gives no rows for --output")
        if output is not None or (result.schema.names and not commit):
            asked_for = bool(output) or not to_file
            export(
                _printable(_named_apart(result)),
                output or "-",
                format=self.format if asked_for else None,
                escape_formulas=self.escape_formulas and asked_for,
                storage_options=self.storage_options,
            )

    def _read_statements(self) -> str:
        text = input("parka> ")
        while not is_complete(text) and text.strip().lower() not in _WAYS_OUT:
            text += "\n" + input("   ... ")
        return text

    def converse(self) -> None:
        import readline

        history = _history_file()
        readline.set_history_length(_HISTORY_LINES)
        with suppress(OSError):
            readline.read_history_file(history)
        print("End a statement with a semicolon. SHOW TABLES lists the tables, and Ctrl-D leaves.", file=sys.stderr)
        while True:
            try:
                text = self._read_statements()
                if text.strip().rstrip(";").lower() in _WAYS_OUT:
                    return
                with suppress(OSError):
                    history.parent.mkdir(parents=True, exist_ok=True)
                    readline.write_history_file(history)
                self.run(text)
            except EOFError:
                print(file=sys.stderr)
                return
            except KeyboardInterrupt:
                print(file=sys.stderr)
            except ParkaError as error:
                print(f"parka: {error}", file=sys.stderr)
