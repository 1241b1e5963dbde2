"""The clauses of CREATE TABLE that are cut out before sqlglot sees it: LIKE, CLONE and CHECK.

sqlglot parses only some forms of the first two, and would rewrite a condition that is to be stored as it was typed.
"""

from dataclasses import dataclass, field

from sqlglot import exp

from .._errors import BadInputError
from .alter_constraints import condition
from .words import Words

_PROPERTIES = ("USING", "LOCATION", "TBLPROPERTIES", "OPTIONS", "PARTITIONED BY", "PARTITIONED", "COMMENT")


@dataclass
class Clauses:
    conditions: dict[str, str] = field(default_factory=dict)
    source: exp.Expr | None = None  # A Tuple of the table, and the time to travel to if there is one.
    is_like: bool = False

    def attach(self, tree: exp.Expr) -> None:
        tree.meta["conditions"], tree.meta["is_like"] = self.conditions, self.is_like
        if self.source:
            tree.set("clone", self.source)


def _source(words: Words, clauses: Clauses) -> None:
    clauses.is_like = words.take("LIKE")
    if not (clauses.is_like or words.take("CLONE") or words.take("DEEP", "CLONE")):
        if words.sees("SHALLOW", "CLONE"):
            raise BadInputError("a Hudi table cannot share files with another, so a clone cannot be SHALLOW")
        return

    clauses.source = exp.Tuple(expressions=[words.table()])
    if words.take("TIMESTAMP", "AS", "OF") or words.take("TIMESTAMP AS OF"):
        clauses.source.append("expressions", words.value(*_PROPERTIES))


def _checks(words: Words, clauses: Clauses) -> list[tuple[int, int]]:
    """Reads the list of columns, and gives the stretches of text to cut."""
    cuts, depth, after_comma = [], 1, None
    while depth and not words.at_end():
        start = words.position()
        if depth > 1 or not (words.sees("CHECK", "(") or words.sees("CONSTRAINT")):
            depth += words.sees("(") - words.sees(")")
            after_comma = start if depth == 1 and words.sees(",") else None
            words.skip()
            continue

        name = words.name().lower() if words.take("CONSTRAINT") else f"check_{len(clauses.conditions) + 1}"
        if not words.take("CHECK"):
            continue  # sqlglot parses it, and it is then refused by name.
        if name in clauses.conditions:
            raise BadInputError(f"two constraints are called {name}")
        clauses.conditions[name] = condition(words)
        cuts.append((start if after_comma is None else after_comma, words.position()))
        after_comma = None
    return cuts


def cut(text: str) -> tuple[str, Clauses | None]:
    """Gives the rest of the statement, and the clauses; or None if it is no CREATE TABLE."""
    words, clauses = Words(text), Clauses()
    words.expect("CREATE")
    words.take("OR", "REPLACE")
    words.take("EXTERNAL")
    if not words.take("TABLE"):
        return text, None
    words.take("IF", "NOT", "EXISTS")
    words.table()

    start = words.position()
    _source(words, clauses)
    cuts = [(start, words.position())]
    if words.take("("):
        cuts += _checks(words, clauses)
    for first, end in reversed(cuts):
        text = f"{text[:first]} {text[end:]}"
    return text, clauses
