"""UPDATE, DELETE and MERGE as one shape: clauses that each say what becomes of some rows."""

from dataclasses import dataclass, field
from enum import Enum, IntEnum

from sqlglot import exp

from .._errors import BadInputError
from .syntax import allow_only, refuse, sql_text


class Match(Enum):
    BOTH = "MATCHED"
    SOURCE_ONLY = "NOT MATCHED"
    TARGET_ONLY = "NOT MATCHED BY SOURCE"


class Action(IntEnum):
    DELETE = 0
    UPDATE = 1
    INSERT = 2


@dataclass
class Clause:
    """`star` takes the source's columns by name. An assignment without a column is by position."""

    match: Match
    action: Action
    condition: exp.Expr | None
    assignments: list[tuple[exp.Expr | None, exp.Expr]] = field(default_factory=list)
    star: exp.Star | None = None


def _updating(match: Match, condition: exp.Expr | None, parts: list[exp.Expr]) -> Clause:
    if len(parts) == 1 and isinstance(parts[0], exp.Star) and match == Match.BOTH:
        return Clause(match, Action.UPDATE, condition, star=parts[0])
    if not parts:
        raise BadInputError("UPDATE sets no column")
    for part in parts:
        if not isinstance(part, exp.EQ) or not isinstance(part.this, exp.Column):
            raise refuse(f"SET {sql_text(part)}")
    return Clause(match, Action.UPDATE, condition, [(part.this, part.expression) for part in parts])


def _inserting(condition: exp.Expr | None, insert: exp.Insert) -> Clause:
    allow_only(insert, "MERGE's INSERT", "this", "expression")
    if isinstance(insert.this, exp.Star):
        return Clause(Match.SOURCE_ONLY, Action.INSERT, condition, star=insert.this)
    if not isinstance(insert.expression, exp.Tuple):
        raise refuse(f"{sql_text(insert)} in MERGE")
    values = insert.expression.expressions
    names = insert.this.expressions if insert.this else [None] * len(values)
    if len(names) != len(values):
        raise BadInputError(f"MERGE's INSERT has {len(values)} values for {len(names)} columns")
    return Clause(Match.SOURCE_ONLY, Action.INSERT, condition, list(zip(names, values, strict=True)))


def _of_when(when: exp.When) -> Clause:
    unmatched = Match.TARGET_ONLY if when.args.get("source") else Match.SOURCE_ONLY
    match = Match.BOTH if when.args.get("matched") else unmatched
    then, condition = when.args["then"], when.args.get("condition")
    if isinstance(then, exp.Insert) and match == Match.SOURCE_ONLY:
        return _inserting(condition, then)
    if isinstance(then, exp.Update) and match != Match.SOURCE_ONLY:
        allow_only(then, "MERGE's UPDATE", "expressions")
        return _updating(match, condition, then.expressions)
    if isinstance(then, exp.Var) and then.name.upper() == "DELETE" and match != Match.SOURCE_ONLY:
        return Clause(match, Action.DELETE, condition)
    raise refuse(f"WHEN {match.value} THEN {sql_text(then)}")


def clauses_of(statement: exp.Expr) -> list[Clause]:
    """Without a source, every row of the target counts as having no match in it."""
    verb = statement.key.upper()
    if isinstance(statement, exp.Merge):
        allow_only(statement, verb, "this", "using", "on", "whens", "with_")
        clauses = [_of_when(when) for when in statement.args["whens"].expressions]
        if not clauses or not statement.args.get("on"):
            raise BadInputError("MERGE needs ON, and at least one WHEN")
        for number, clause in enumerate(clauses):
            if clause.condition is None and any(later.match == clause.match for later in clauses[number + 1 :]):
                raise BadInputError(f"only the last WHEN {clause.match.value} may go without a condition")
        return clauses
    allow_only(statement, verb, "this", "where", "expressions", "with_")
    condition = statement.args["where"].this if statement.args.get("where") else None
    if isinstance(statement, exp.Update):
        return [_updating(Match.TARGET_ONLY, condition, statement.expressions)]
    return [Clause(Match.TARGET_ONLY, Action.DELETE, condition)]
