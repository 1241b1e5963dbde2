"""Turns a script into trees, with its parameters filled in and its hints on their tables."""

import logging
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral
from typing import Any
from uuid import UUID

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token, TokenType

from .._arguments import wrong_type
from .._errors import BadInputError, UnsupportedError
from .._records import Commit
from .._statements import Parameters
from .tokens import restore_names, with_plain_calls

SPARK = Dialect.get_or_raise("spark")
_HINT = re.compile(r"\s*OPTIONS\s*\(", re.IGNORECASE)
_WORDS = {"with_": "WITH", "from_": "FROM", "exists": "IF EXISTS", "replace": "OR REPLACE", "conflict": "ON CONFLICT"}


def sql_text(node: exp.Expr) -> str:
    return node.sql(SPARK, comments=False)


def refuse(construct: str) -> UnsupportedError:
    return UnsupportedError(f"{construct} is not supported")


def allow_only(node: exp.Expr, where: str, *parts: str) -> None:
    """Refuses whatever else the parser took, so that no clause is passed over in silence."""
    for name, value in node.args.items():
        if value and name not in parts:
            raise refuse(f"{_WORDS.get(name, name.upper().replace('_', ' '))} in {where}")


def constant(node: exp.Expr, what: str) -> str:
    """The text of a literal."""
    node = node.this if isinstance(node, exp.Cast) and node.this.is_string else node.unnest()
    if isinstance(node, exp.Boolean):
        return str(node.this).lower()
    if not isinstance(node, exp.Literal | exp.RawString):
        raise BadInputError(f"{what} must be a constant, not {sql_text(node)}")
    return node.name


def _typed(text: str, kind: str) -> exp.Expr:
    return exp.Cast(this=exp.Literal.string(text), to=exp.DataType.build(kind, dialect=SPARK))


def literal(value: Any) -> exp.Expr:
    if type(value).__module__ == "numpy" and value.ndim == 0:
        value = (value.astype(f"{value.dtype.kind}8[us]") if value.dtype.kind in "Mm" else value).item()
    match value:
        case None:
            return exp.Null()
        case bool():
            return exp.Boolean(this=value)
        case str():
            return exp.Literal.string(value)
        case Integral():
            return exp.paren(exp.Literal.number(int(value)))
        case Decimal() if math.isfinite(value):
            return exp.paren(exp.Literal.number(f"{value:f}"))
        case float() | Decimal():
            return _typed(repr(float(value)), "DOUBLE")
        case datetime():
            return _typed(value.isoformat(" "), "TIMESTAMP" if value.tzinfo else "TIMESTAMP_NTZ")
        case date() | time():
            return _typed(value.isoformat(), "DATE" if isinstance(value, date) else "TIME")
        case timedelta():
            seconds = exp.Literal.string(f"{Decimal(value // timedelta(microseconds=1)).scaleb(-6):f}")
            whole = exp.DataType.build("INTERVAL DAY TO SECOND", dialect=SPARK)
            return exp.Cast(this=exp.Interval(this=seconds, unit=exp.var("SECOND")), to=whole)
        case UUID():
            return _typed(str(value), "UUID")
        case bytes():
            return exp.HexString(this=value.hex())
        case Commit():
            return exp.Literal.string("_".join(filter(None, [value.requested_time, value.completion_time])))
        case list() | tuple():
            return exp.Array(expressions=[literal(item) for item in value])
        case dict():
            members = [exp.PropertyEQ(this=exp.to_identifier(k, True), expression=literal(v)) for k, v in value.items()]
            return exp.Struct(expressions=members)
    raise wrong_type(
        "a parameter", "a string, number, boolean, date, time, timedelta, UUID, bytes, list, dict or None", value
    )


def fill(tree: exp.Expr, values: Mapping[str, Any]) -> None:
    for place in list(tree.find_all(exp.Placeholder)):
        if place.name not in values:
            raise BadInputError(f"no value was given for the parameter :{place.name}")
        value, parent = literal(values[place.name]), place.parent
        if isinstance(parent, exp.In) and isinstance(value, exp.Array) and parent.expressions == [place]:
            parent.set("expressions", value.expressions)
        else:
            place.replace(value)


@contextmanager
def _parsing() -> Iterator[None]:
    """sqlglot logs a warning about what it cannot parse. The statement is refused instead."""

    def drop(record: logging.LogRecord) -> bool:
        return "unsupported syntax" not in str(record.msg)

    logging.getLogger("sqlglot").addFilter(drop)
    try:
        yield
    except TokenError as error:
        raise BadInputError(f"syntax error: {error.__cause__ or error}") from None
    except ParseError as error:
        found = error.errors[0] if error.errors else {}
        near = f" near '{found['highlight']}{found['end_context'][:40]}'" if found.get("highlight") else ""
        cause = re.sub(r" for <class .*| but got <Token.*", "", found.get("description") or str(error))
        raise BadInputError(f"syntax error{near}: {cause}") from None
    finally:
        logging.getLogger("sqlglot").removeFilter(drop)


def tokenize(text: str) -> list[Token]:
    with _parsing():
        return SPARK.tokenize(text)


def is_complete(text: str) -> bool:
    """Whether the text has nothing after its last semicolon."""
    try:
        return all(token.token_type == TokenType.SEMICOLON for token in tokenize(text)[-1:])
    except BadInputError:
        return False


def _split(script: str) -> Iterator[str]:
    start = None
    for token in tokenize(script):
        if token.token_type != TokenType.SEMICOLON:
            start = token.start if start is None else start
        elif start is not None:
            yield script[start : token.start]
            start = None
    if start is not None:
        yield script[start:]


def _hint_options(comment: str) -> dict[str, str]:
    call = expression(comment)
    if not isinstance(call, exp.Anonymous) or not all(isinstance(pair, exp.EQ) for pair in call.expressions):
        raise BadInputError(f"the hint {comment.strip()} must read OPTIONS('name' = 'value', ...)")
    return {constant(pair.this, "an option"): constant(pair.expression, "an option") for pair in call.expressions}


def _attach_hints(tree: exp.Expr, tokens: list[Token], text: str) -> None:
    def hints(comments: list[str] | None) -> list[str]:
        return [comment for comment in comments or () if _HINT.match(comment) and f"/*+{comment}" in text]

    waiting = sum(len(hints(token.comments)) for token in tokens)
    for table in tree.find_all(exp.Table):
        parts = [table.args[name] for name in ("this", "alias", "version") if table.args.get(name)]
        for node in [table, *(node for part in parts for node in part.walk())]:
            for hint in hints(node.comments):
                table.meta["options"] = table.meta.get("options", {}) | _hint_options(hint)
                waiting -= 1
    if waiting > 0:
        raise BadInputError("an OPTIONS hint must come straight after its table")


def _with_hudis_vectors(tokens: list[Token]) -> list[Token]:
    """Joins the two parameters of VECTOR(3, INT8), which sqlglot would read in Snowflake's order."""
    pattern = [TokenType.VECTOR, TokenType.L_PAREN, TokenType.NUMBER, TokenType.COMMA]
    for at in reversed(range(len(tokens) - len(pattern))):
        if tokens[at].token_type == TokenType.VECTOR and [each.token_type for each in tokens[at : at + 4]] == pattern:
            tokens[at + 2].text += f" {tokens[at + 4].text}"
            del tokens[at + 3 : at + 5]
    return tokens


def _tree(text: str) -> exp.Expr:
    tokens = _with_hudis_vectors(tokenize(text))
    with _parsing():
        parser = SPARK.parser()
        trees = parser.parse(with_plain_calls(tokens, parser.FUNCTION_PARSERS), text)
    if len(trees) != 1 or trees[0] is None:
        raise BadInputError(f"expected one statement or expression, not {text!r}")
    restore_names(trees[0])
    _attach_hints(trees[0], tokens, text)
    for hint in list(trees[0].find_all(exp.Hint)):  # Spark's own only advise its planner.
        hint.pop()
    return trees[0]


def expression(text: object) -> exp.Expr:
    if not isinstance(text, str):
        raise wrong_type("an expression", "SQL text", text)
    tree = _tree(f"SELECT ({text}\n)")
    if not isinstance(tree, exp.Select) or len(tree.expressions) != 1 or tree.args.get("from_"):
        raise BadInputError(f"expected one expression, not {text!r}")
    inner = tree.expressions[0]
    return inner.this.pop() if isinstance(inner, exp.Paren) else inner.pop()  # type: ignore[no-any-return]


class _Script:
    """Statements that sqlglot leaves unparsed become a Command, with the keyword and a tree of the rest."""

    def __init__(self) -> None:
        self.question_marks = 0

    def _numbered(self, text: str) -> str:
        if "?" not in text:
            return text
        marks = [token for token in tokenize(text) if token.token_type == TokenType.PLACEHOLDER]
        for number, mark in reversed(list(enumerate(marks, self.question_marks))):
            text = f"{text[: mark.start]} :_{number} {text[mark.end + 1 :]}"
        self.question_marks += len(marks)
        return text

    def _show(self, rest: str) -> exp.Expr:
        match rest.split(None, 1):
            case [word] if word.upper() == "TABLES":
                return exp.Command(this="SHOW TABLES")
            case [word, name] if word.upper() in ("PARTITIONS", "TBLPROPERTIES"):
                described = _tree(self._numbered(f"DESCRIBE {name}"))
                allow_only(described, f"SHOW {word.upper()}", "this")
                return exp.Command(this=f"SHOW {word.upper()}", expression=described.this)
        raise refuse(f"SHOW {' '.join(rest.split()[:2]).upper()}")

    def _create(self, text: str) -> exp.Expr:
        from .create_syntax import cut

        rest, clauses = cut(self._numbered(text))
        tree = _tree(rest)
        if isinstance(tree, exp.Command):
            raise refuse(f"the statement `{' '.join(text.split())[:80]}`")
        if clauses:
            clauses.attach(tree)
        return tree

    def statement(self, text: str) -> exp.Expr:
        first = re.match(r"\w*", text)
        word, rest = (first[0].upper(), text[first.end() :].strip()) if first else ("", text)
        if word == "CALL":
            return exp.Command(this=word, expression=expression(self._numbered(rest)))
        if word == "EXPLAIN" and rest:
            return exp.Command(this=word, expression=self.statement(rest))
        if word in ("CREATE", "DROP", "SHOW") and "INDEX" in rest.upper():
            from . import indexes

            marks = self.question_marks
            if indexing := indexes.parse(word, self._numbered(rest)):
                return indexing
            self.question_marks = marks
        if word == "SHOW":
            return self._show(rest)
        if word == "ALTER":
            from . import alter

            text = self._numbered(text)
            if altering := alter.parse(text):
                return altering
        if word == "REPLACE" and re.match(r"TABLE\b", rest, re.IGNORECASE):
            tree = self.statement(f"CREATE OR {text}")
            tree.meta["must_exist"] = True
            return tree
        if word == "CREATE":
            tree = self._create(text)
            if tree.find(exp.MaterializedProperty):
                if tree.find(exp.Placeholder):
                    raise refuse("a parameter in a materialized view")
                tree.meta["text"] = text  # It is stored as it was written.
            return tree
        if word in ("SET", "RESET"):
            return exp.Command(this=word, expression=exp.Literal.string(rest))
        if limited := re.fullmatch(r"(DESC(?:RIBE)?\s+HISTORY\s.*)\sLIMIT\s+(\d+)\s*", text, re.IGNORECASE | re.DOTALL):
            tree = self.statement(limited[1])
            tree.meta["limit"] = int(limited[2])
            return tree
        if full := re.fullmatch(r"(REFRESH\s+MATERIALIZED\s+VIEW\s.*)\sFULL\s*", text, re.IGNORECASE | re.DOTALL):
            tree = self.statement(full[1])
            tree.meta["full"] = True
            return tree
        tree = _tree(self._numbered(text))
        if isinstance(tree, exp.Command):
            raise refuse(f"the statement `{' '.join(text.split())[:80]}`")
        return tree


def _resolve_identifiers(tree: exp.Expr) -> None:
    """`IDENTIFIER(:name)` makes the name of a table or a column out of text. The text can be nothing but a name."""
    for call in [call for call in tree.find_all(exp.Anonymous) if call.name.lower() == "identifier"]:
        named = expression(constant(call.expressions[0], "IDENTIFIER")) if len(call.expressions) == 1 else None
        if not isinstance(named, exp.Column) or named.is_star:
            raise BadInputError(f"{sql_text(call)} needs one name")
        if isinstance(table := call.parent, exp.Table):
            for part, name in zip(("this", "db", "catalog"), reversed(named.parts), strict=False):
                table.set(part, name)
        else:
            call.replace(named)


def parse(script: object, parameters: Parameters | None) -> list[exp.Expr]:
    """Parses every statement before any runs."""
    if not isinstance(script, str):
        raise wrong_type("the query", "SQL text", script)
    reader = _Script()
    trees = [reader.statement(text) for text in _split(script)]
    if isinstance(parameters, str | bytes) or not isinstance(parameters, Mapping | Sequence | None):
        raise wrong_type("parameters", "a dict or a list", parameters)
    listed = parameters if isinstance(parameters, Sequence) else ()
    if len(listed) != reader.question_marks:
        raise BadInputError(
            f"the query has {reader.question_marks} question marks, but {len(listed)} listed parameters"
        )
    values = parameters if isinstance(parameters, Mapping) else {f"_{i}": value for i, value in enumerate(listed)}
    for tree in trees:
        fill(tree, values)
        _resolve_identifiers(tree)
    return trees
