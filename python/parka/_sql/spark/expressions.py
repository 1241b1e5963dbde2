"""Translates an expression's tree, from its leaves up. Each operator is an entry of the table, as each function is."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

from sqlglot import exp

from ..._errors import BadInputError
from ..syntax import allow_only, refuse, sql_text
from . import calls, types
from .casts import cast
from .coercion import common_type
from .functions.interval_texts import interval_literal
from .functions.ordering import sortable
from .functions.time_casts import typed_literal
from .literals import number_literal
from .registry import Call, Context, SortKey, entry_named
from .scope import Column, Scope
from .types import Type
from .values import Value, constant, member, null, packed, string

_BINARY: dict[type, str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.Mod: "%",
    exp.IntDiv: "div",
    exp.DPipe: "||",
    exp.BitwiseAnd: "&",
    exp.BitwiseXor: "^",
    exp.BitwiseOr: "|",
    exp.BitwiseLeftShift: "shiftleft",
    exp.BitwiseRightShift: "shiftright",
    exp.EQ: "=",
    exp.NEQ: "!=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "<=>",
    exp.RegexpLike: "rlike",
}
# Spark binds these from the tightest to the loosest. sqlglot has all but the first two on one level.
_LEVELS = {"+": 0, "-": 0, "||": 0, "shiftleft": 1, "shiftright": 1, "&": 2, "^": 3, "|": 4}
_UNARY: dict[type, str] = {exp.Neg: "negative", exp.Pos: "positive", exp.BitwiseNot: "~", exp.Not: "not"}
_WITHOUT_PARENTHESES: dict[type, str] = {
    exp.CurrentDate: "current_date",
    exp.CurrentTimestamp: "current_timestamp",
    exp.CurrentUser: "current_user",
}


class Subquery(Protocol):
    @property
    def sql(self) -> str: ...

    @property
    def types(self) -> list[Type]: ...

    def cast_to(self, kinds: Sequence[Type]) -> "Subquery": ...


class Statement(Context, Protocol):
    def query(self, node: exp.Expr, outer: Scope | None) -> Subquery: ...

    def type_in_duckdb(self, expression: str) -> Type: ...


def _is_query(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query | exp.Values)


def _outside_parentheses(node: exp.Expr | None) -> exp.Expr | None:
    """The expression or clause that uses the node's value."""
    user = node.parent if node else None
    return _outside_parentheses(user) if isinstance(user, exp.Paren) else user


def _chain(node: exp.Expr) -> Iterator[exp.Expr | str]:
    """The operands and operators of `a + b || c & d`, in their written order."""
    rest: list[exp.Expr] = []
    while _BINARY.get(type(node)) in _LEVELS:
        rest.append(node)
        node = node.this
    yield node
    for link in reversed(rest):
        yield _BINARY[type(link)]
        yield from _chain(link.expression)


class Expressions:
    """Translates the expressions of one scope."""

    def __init__(self, statement: Statement, scope: Scope, windows: Sequence[exp.Expr] = ()) -> None:
        self.statement, self.scope = statement, scope
        self.windows = windows  # Those that the query's WINDOW clause names.

    def within(self, scope: Scope) -> "Expressions":
        return Expressions(self.statement, scope, self.windows)

    def operator(self, name: str, *operands: Value) -> Value:
        entry = entry_named(name, self.statement)
        if entry is None:
            raise refuse(f"Spark's {name}")
        result = entry.apply(Call(name, self.statement), operands)
        return replace(result, is_constant=all(each.is_constant for each in operands), is_literal=False, name=None)

    def condition(self, node: exp.Expr, clause: str, takes_null: bool = True) -> Value:
        """`takes_null` is whether Spark allows a bare NULL there."""
        value = self.value(node)
        if value.type != types.BOOLEAN and not (value.type == types.VOID and (takes_null or self.statement.standard)):
            raise BadInputError(f"{clause} needs a boolean, but {sql_text(node)} is {value.type}")
        return cast(value, types.BOOLEAN)

    def sort_key(self, node: exp.Expr, value: Value | None = None) -> SortKey:
        """`value` stands in for the key's own expression."""
        if not isinstance(node, exp.Ordered):
            return SortKey(sortable(value or self.value(node)), False, True)
        allow_only(node, "ORDER BY", "this", "desc", "nulls_first")
        key = sortable(value or self.value(node.this))
        return SortKey(key, bool(node.args.get("desc")), bool(node.args.get("nulls_first")))

    def value(self, node: exp.Expr) -> Value:
        if number := number_literal(node):
            return number
        if type(node) in _BINARY:
            return self._binary(node)
        if type(node) in _UNARY:
            return self.operator(_UNARY[type(node)], self.value(node.this))
        if type(node) in _WITHOUT_PARENTHESES:
            return self._keyword(_WITHOUT_PARENTHESES[type(node)])
        if isinstance(node, calls.NODES):
            return calls.translate(self, node)
        found = self._constant(node) or self._reference(node) or self._predicate(node) or self._composite(node)
        if found is None:
            raise refuse(f"the expression {sql_text(node)}")
        return found

    def _keyword(self, name: str) -> Value:
        """A column of the same name comes first."""
        return self._named([name]) if self.scope.find([name]) else self.operator(name)

    def _constant(self, node: exp.Expr) -> Value | None:
        match node:
            case exp.Literal() | exp.RawString():
                return replace(string(node.name), is_literal=True)
            case exp.Concat() if all(part.is_string for part in node.expressions):  # Strings side by side.
                return string("".join(part.name for part in node.expressions))
            case exp.HexString():
                return constant(bytes.fromhex(node.name.zfill(len(node.name) + len(node.name) % 2)), types.BINARY)
            case exp.Boolean():
                return constant(bool(node.this), types.BOOLEAN)
            case exp.Null():
                return null(types.VOID)
            case exp.Var() if node.name.upper() == "DEFAULT" and node.find_ancestor(exp.Insert):
                return null(types.VOID)  # No column of a Hudi table has another default.
            case exp.Interval():
                return interval_literal(node, self.value)
        return None

    def _named(self, parts: Sequence[str]) -> Value:
        found = self.scope.find(parts)
        if found is None:
            raise self.scope.unknown(parts)
        value, members = found
        for name in members:
            value = self._member(value, name)
        return value

    def _member(self, whole: Value, name: str) -> Value:
        return replace(self.operator(".", whole, string(name)), name=name)

    def _reference(self, node: exp.Expr) -> Value | None:
        match node:
            case exp.Column() if not node.is_star:
                return self._named([part.name for part in node.parts])
            case exp.Identifier():  # A lambda's variable.
                return self._named([node.name])
            case exp.Dot() if isinstance(node.expression, exp.Identifier):
                return self._member(self.value(node.this), node.expression.name)
            case exp.Bracket() if len(node.expressions) == 1:
                key = node.expressions[0]
                part = self.operator("[]", self.value(node.this), self.value(key))
                return replace(part, name=key.name if key.is_string else None)
        return None

    def star(self, node: exp.Expr) -> list[Column]:
        """The columns of `*`, `table.*` or `struct.*`."""
        star = node if isinstance(node, exp.Star) else node.this if isinstance(node, exp.Column) else node.expression
        allow_only(star, "*", "except_", "replace")
        path = [part.name for part in node.parts[:-1]] if isinstance(node, exp.Column) else []
        if node is star:
            columns = [column for column in self.scope.columns if not column.needs_table]
        else:
            columns = [column for column in self.scope.columns if path and column.table.lower() == path[-1].lower()]
            columns.sort(key=lambda column: not column.needs_table)  # As in Spark, the columns of USING come first.
        if node is not star and not columns:
            whole = self._named(path) if path else self.value(node.this)
            if whole.kind != types.Kind.STRUCT:
                raise BadInputError(f"{sql_text(node)} needs a table or a struct, not {whole.type}")
            columns = [Column(name, member(whole, position)) for position, name in enumerate(whole.type.names)]

        own = Expressions(self.statement, Scope([replace(column, needs_table=False) for column in columns]))
        for left_out in star.args.get("except_") or ():
            text = own.value(left_out).sql
            if all(column.value.sql != text for column in columns):
                raise refuse(f"EXCEPT ({sql_text(left_out)})")
            columns = [column for column in columns if column.value.sql != text]
        for new in star.args.get("replace") or ():
            text, value = own._named([new.alias]).sql, self.value(new.this)
            columns = [Column(column.name, value) if column.value.sql == text else column for column in columns]
        return columns

    def _binary(self, node: exp.Expr) -> Value:
        name = _BINARY[type(node)]
        if name in _LEVELS:
            return self._by_precedence(list(_chain(node)))
        if isinstance(node.expression, exp.Any | exp.All) and _is_query(node.expression.this):
            quantifier = node.expression.key.upper()
            return self._against_rows(node.this, f"{name} {quantifier}", node.expression.this)
        return self.operator(name, self.value(node.this), self.value(node.expression))

    def _by_precedence(self, chain: list[Any]) -> Value:
        operands, waiting = [self.value(chain[0])], list[str]()

        def apply_down_to(level: int) -> None:
            while waiting and _LEVELS[waiting[-1]] <= level:
                operands[-2:] = [self.operator(waiting.pop(), *operands[-2:])]

        for name, operand in zip(chain[1::2], chain[2::2], strict=True):
            apply_down_to(_LEVELS[name])
            waiting.append(name)
            operands.append(self.value(operand))
        apply_down_to(len(_LEVELS))
        return operands[0]

    def _against_rows(self, left: exp.Expr, test: str, query: exp.Expr) -> Value:
        rows = self.statement.query(query, self.scope)
        sides = left.expressions if isinstance(left, exp.Tuple) and len(rows.types) > 1 else [left]
        values = [self.value(side) for side in sides]
        if len(values) != len(rows.types):
            raise BadInputError(f"{sql_text(left)} cannot be compared with a subquery of {len(rows.types)} columns")
        kinds = [common_type([value.type, kind], test) for value, kind in zip(values, rows.types, strict=True)]
        ours = ", ".join(cast(value, kind).sql for value, kind in zip(values, kinds, strict=True))
        return Value(f"(({ours}) {test} ({rows.cast_to(kinds).sql}))", types.BOOLEAN)

    def _in_subquery(self, node: exp.Expr) -> Value:
        """Spark runs it as a join, so that neither IN nor NOT IN is ever null: each is false instead."""
        found = self._against_rows(node.this, "IN", node.args["query"])
        user = _outside_parentheses(node)
        is_negated = isinstance(user, exp.Not)
        while isinstance(user, exp.And) or (is_negated and user is _outside_parentheses(node)):
            user = _outside_parentheses(user)
        # A filter treats null as false anyway, and DuckDB makes a semi join of the plain form.
        if self.statement.standard or isinstance(user, exp.Where | exp.Having):
            return found
        joined = f"coalesce({found.sql}, {str(is_negated).lower()})"
        left = None if isinstance(node.this, exp.Tuple) else self.value(node.this)
        if left and left.is_constant:  # Spark settles a constant null before it makes the join.
            joined = f"(CASE WHEN {left.sql} IS NOT NULL THEN {joined} END)"
        return Value(joined, types.BOOLEAN)

    def _like(self, node: exp.Expr, *escape: Value) -> Value:
        quantified = isinstance(node.expression, exp.Any | exp.All)
        listed = node.expression.this if quantified else node.expression
        patterns = listed.expressions if quantified and isinstance(listed, exp.Tuple) else [listed]
        text = self.value(node.this)
        tests = [self.operator(node.key, text, self.value(pattern), *escape) for pattern in patterns]
        if node.args.get("negate"):
            tests = [self.operator("not", test) for test in tests]
        return self.operator("or" if isinstance(node.expression, exp.Any) else "and", *tests)

    def _predicate(self, node: exp.Expr) -> Value | None:
        match node:
            case exp.And() | exp.Or():
                return self.operator(node.key, *map(self.value, node.flatten(unnest=False)))
            case exp.NullSafeNEQ():
                return self.operator("not", self.operator("<=>", self.value(node.this), self.value(node.expression)))
            case exp.Is() if isinstance(node.expression, exp.Null | exp.Boolean):
                allow_only(node, "IS", "this", "expression")
                if isinstance(node.expression, exp.Null):
                    return self.operator("isnull", self.value(node.this))
                return self.operator("<=>", self.condition(node.this, "IS"), self.value(node.expression))
            case exp.Between():
                allow_only(node, "BETWEEN", "this", "low", "high")
                return self.operator("between", *(self.value(node.args[part]) for part in ("this", "low", "high")))
            case exp.In() if node.args.get("query"):
                return self._in_subquery(node)
            case exp.In():
                allow_only(node, "IN", "this", "expressions")
                return self.operator("in", *map(self.value, [node.this, *node.expressions]))
            case exp.Like() | exp.ILike():
                return self._like(node)
            case exp.Escape() if isinstance(node.this, exp.Like | exp.ILike):
                return self._like(node.this, self.value(node.expression))
            case exp.Exists():
                return Value(f"(EXISTS ({self.statement.query(node.this, self.scope).sql}))", types.BOOLEAN)
        return None

    def _case(self, node: exp.Expr) -> Value:
        subject, parts = node.this and self.value(node.this), []
        for branch in node.args["ifs"]:
            test = self.value(branch.this) if subject else self.condition(branch.this, "WHEN", takes_null=False)
            parts += [self.operator("=", subject, test) if subject else test, self.value(branch.args["true"])]
        otherwise = node.args.get("default")
        return self.operator("case", *parts, self.value(otherwise) if otherwise else null(types.VOID))

    def _cast(self, node: exp.Cast) -> Value:
        value, kind = self.value(node.this), types.of_syntax(node.args["to"])
        allow_only(node, "CAST", "this", "to", "safe")
        is_typed_literal = not isinstance(node, exp.TryCast) and node.this.is_string
        if is_typed_literal and kind.kind in types.DATETIMES:
            return replace(typed_literal(value.known, kind), is_constant=True)
        name = "try_cast" if node.args.get("safe") else "cast"
        return self.operator(name, value, null(kind))

    def _composite(self, node: exp.Expr) -> Value | None:
        match node:
            case exp.Paren():
                return self.value(node.this)
            case exp.Case():
                return self._case(node)
            case exp.Cast():
                return self._cast(node)
            case exp.Tuple():
                return self.operator("struct", *map(self.argument, node.expressions))
            case exp.Array():
                return self.operator("array", *map(self.value, node.expressions))
            case exp.Struct() if all(isinstance(part, exp.PropertyEQ) for part in node.expressions):
                return packed((part.this.name, self.value(part.expression)) for part in node.expressions)
            case _ if _is_query(node):
                rows = self.statement.query(node, self.scope)
                if len(rows.types) != 1:
                    raise BadInputError(f"a subquery that stands for a value has {len(rows.types)} columns")
                return Value(f"({rows.sql})", rows.types[0])
        return None

    def argument(self, node: exp.Expr) -> Value:
        """Which may have a name, as in `struct(1 AS a)`."""
        return replace(self.value(node.this), name=node.alias) if isinstance(node, exp.Alias) else self.value(node)
