"""Translates one SELECT. Each clause sees the source's columns and the query's own results in Spark's order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sqlglot import exp

from ..._errors import BadInputError
from ..syntax import allow_only, refuse, spelt
from . import calls, types
from .coercion import coerced
from .expressions import Expressions
from .registry import Role
from .relations import Relations, generated_columns, renamed
from .rows import Relation, Rows, select_list
from .scope import Column, Scope
from .values import Value

if TYPE_CHECKING:
    from .translator import Translator

ORDER_AND_LIMIT = ("order", "sort", "cluster", "distribute", "limit", "offset")
_CLAUSES = ("with_", "hint", "distinct", "expressions", "from_", "joins", "laterals", "where", "group", "having")


def _default_name(node: exp.Expr, value: Value) -> str:
    inner = node.unnest()
    while isinstance(inner, exp.Cast):
        inner = inner.this.unnest()
    if isinstance(inner, exp.Column | exp.Dot):
        return inner.name
    is_column_by_keyword = isinstance(inner, exp.Func) and value.name
    return value.name if is_column_by_keyword and value.name else spelt(node)


def _is_volatile(node: exp.Expr) -> bool:
    return any(calls.has_role(call, Role.VOLATILE) for call in node.find_all(exp.Anonymous))


def _name_grouping_keys(select: exp.Expr) -> None:
    """After `GROUP BY b, a GROUPING SETS (...)`, `grouping_id()` has a bit for b and then one for a.

    DuckDB gets only the sets, and would take the order of the bits from them.
    """
    group = select.args.get("group")
    if not (group and group.args.get("grouping_sets")):
        return
    for call in list(select.find_all(exp.Anonymous)):
        if call.name.lower() == "grouping_id" and not call.expressions and call.parent_select is select:
            call.set("expressions", [key.copy() for key in group.expressions])


def _make_time_windows(select: exp.Expr) -> None:
    """`GROUP BY window(...)` gives each row a column `window`, and repeats the row for each window that it is in."""
    found = [call for call in select.find_all(exp.Anonymous) if call.name.lower() == "window"]
    own = [call for call in found if call.parent_select is select]
    if not (own and select.args.get("group")):
        return
    if len({tuple(call.expressions) for call in own}) > 1:
        raise BadInputError("a SELECT may have only one kind of time window")
    name = exp.to_identifier("window", quoted=True)
    select.append("laterals", exp.Lateral(this=own[0].copy(), view=True, alias=exp.TableAlias(columns=[name])))
    for call in own:
        call.replace(exp.Column(this=name.copy()))


class Select:
    def __init__(self, translator: Translator, node: exp.Expr, source: Relation | None, outer: Scope | None) -> None:
        self._translator, self._node, self._source, self._outer = translator, node, source, outer
        self._inputs = source.columns if source else []
        self._outputs: list[Column] = []
        self._aliases: list[Column] = []
        self._volatile: list[str] = []  # The SQL of the outputs that would give another value if they were repeated.

    def _seeing(self, scope: Scope) -> Expressions:
        return Expressions(self._translator, scope, self._node.args.get("windows") or ())

    def _inputs_first(self) -> Scope:
        return Scope(self._inputs, Scope(self._aliases, self._outer) if self._aliases else self._outer)

    def _checked(self, value: Value) -> str:
        if any(text in value.sql for text in self._volatile):
            raise refuse("using a random value again by its alias, outside a subquery,")
        return value.sql

    def _project(self, nodes: Sequence[exp.Expr]) -> None:
        inputs = Scope(self._inputs, self._outer)
        generators = 0
        for node in nodes:
            body = node.this if isinstance(node, exp.Alias | exp.Aliases) else node
            names = [name.name for name in node.expressions] if isinstance(node, exp.Aliases) else [node.alias]
            inputs.outer = Scope(self._aliases, self._outer) if self._aliases else self._outer
            inner = self._seeing(inputs)
            if isinstance(body, exp.Star | exp.Column | exp.Dot) and body.is_star:
                self._outputs += inner.star(body)
            elif columns := generated_columns(inner, body):
                self._outputs += renamed(columns, names if body is not node else [], body.name)
                generators += 1
            elif isinstance(node, exp.Aliases):
                raise BadInputError(f"only a generator takes several names, not {spelt(body)}")
            else:
                value = inner.value(body)
                self._outputs.append(Column(names[0] if body is not node else _default_name(node, value), value))
                if body is not node:
                    self._aliases.append(self._outputs[-1])
                self._check_repeats(body, value)
        if generators > 1:
            raise BadInputError("a SELECT may have only one generator; use LATERAL VIEW for the others")
        if not self._outputs:
            raise BadInputError("the SELECT has no columns")

    def _check_repeats(self, node: exp.Expr, value: Value) -> None:
        if _is_volatile(node):
            self._volatile.append(value.sql)
        else:
            self._checked(value)

    def _position(self, node: exp.Expr, clause: str) -> int | None:
        """From 1, if the key is the number of one of the results."""
        if not (isinstance(node, exp.Literal) and not node.is_string and node.name.isdecimal()):
            return None
        if not 1 <= int(node.name) <= len(self._outputs):
            raise BadInputError(f"{clause} {node.name}: the query has {len(self._outputs)} columns")
        return int(node.name)

    def _key_sql(self, value: Value) -> str:
        """By position where that is possible, so that the key is computed once, and a number is not taken for one."""
        texts = [column.value.sql for column in self._outputs]
        if value.sql in texts:
            return str(texts.index(value.sql) + 1)
        return f"CAST({value.sql} AS {value.type.duckdb})" if value.is_constant else value.sql

    def _grouping(self, node: exp.Expr, inner: Expressions, keys: list[Value], in_sets: bool = False) -> str:
        words = {exp.Rollup: "ROLLUP ", exp.Cube: "CUBE ", exp.GroupingSets: "GROUPING SETS "}
        if isinstance(node, exp.Rollup | exp.Cube | exp.GroupingSets) or (in_sets and isinstance(node, exp.Tuple)):
            parts = (self._grouping(part, inner, keys, True) for part in node.expressions)
            return f"{words.get(type(node), '')}({', '.join(parts)})"
        position = self._position(node.unnest() if in_sets else node, "GROUP BY")
        keys.append(self._outputs[position - 1].value if position else inner.value(node))
        return self._key_sql(keys[-1])

    def _group_by(self, group: exp.Expr, keys: list[Value]) -> str:
        allow_only(group, "GROUP BY", "expressions", "rollup", "cube", "grouping_sets", "all")
        if group.args.get("all"):
            return "GROUP BY ALL"
        inner = self._seeing(self._inputs_first())
        parts = [self._grouping(key, inner, keys) for key in group.expressions]
        for name in ("rollup", "cube", "grouping_sets"):
            for extra in group.args.get(name) or ():
                # In `GROUP BY a, b GROUPING SETS (...)`, the sets alone say how to group.
                parts = [self._grouping(extra, inner, keys) if extra.expressions else f"{name}({', '.join(parts)})"]
        return f"GROUP BY {', '.join(parts)}"

    def _having(self, condition: exp.Expr, keys: list[Value]) -> str:
        """A grouping column comes before a result of the same name."""
        grouped = {column.name.lower() for column in self._inputs if any(column.value.sql == key.sql for key in keys)}
        results = [column for column in self._aliases if column.name.lower() not in grouped]
        scope = Scope(results, self._inputs_first(), outputs=True)
        return self._seeing(scope).condition(condition, "HAVING").sql

    def _has_group_of_no_rows(self, group: exp.Expr) -> bool:
        """Whether DuckDB may make a group although there are no rows. Spark never does under GROUP BY."""
        if group.args.get("all"):
            return any(column.value.is_constant for column in self._outputs)
        return group.find(exp.Rollup, exp.Cube, exp.GroupingSets) is not None

    def _order_by(self) -> str:
        """SORT BY orders each of Spark's partitions, and here there is one."""
        order = next(filter(None, (self._node.args.get(name) for name in ("order", "sort", "cluster"))), None)
        if order is None:
            return ""
        results = [Column(column.name, column.value) for column in self._outputs]
        inner, keys = self._seeing(Scope(results, self._inputs_first(), outputs=True)), []
        for node in order.expressions:
            body = node.this if isinstance(node, exp.Ordered) else node
            if isinstance(body, exp.Var) and body.name.upper() == "ALL":
                keys += [inner.sort_key(node, column.value) for column in self._outputs]
            else:
                position = self._position(body, "ORDER BY")
                keys.append(inner.sort_key(node, self._outputs[position - 1].value if position else None))
        return f"ORDER BY {', '.join(self._key_sql(key.value) + key.sql.removeprefix(key.value.sql) for key in keys)}"

    def _limit(self) -> str:
        clauses = []
        for word in ("limit", "offset"):
            clause = self._node.args.get(word)
            if clause is None or (isinstance(clause.expression, exp.Var) and clause.expression.name.upper() == "ALL"):
                continue
            allow_only(clause, word.upper(), "expression")
            rows = coerced(self._seeing(Scope()).value(clause.expression), types.BIGINT, word.upper())
            clauses.append(f"{word.upper()} {rows.sql}")
        return " ".join(clauses)

    def ordered(self) -> Rows:
        """All the source's columns, with just the node's ORDER BY and LIMIT."""
        assert self._source is not None
        self._outputs = self._inputs
        text = f"SELECT {select_list(self._outputs)} FROM {self._source.sql} {self._order_by()} {self._limit()}"
        return Rows.of(text, self._outputs)

    def rows(self) -> Rows:
        node = self._node
        _name_grouping_keys(node)
        self._project(node.expressions)
        if distinct := node.args.get("distinct"):
            allow_only(distinct, "DISTINCT")
        clauses = ["SELECT DISTINCT" if distinct else "SELECT", select_list(self._outputs)]
        if self._source:
            clauses.append(f"FROM {self._source.sql}")

        if where := node.args.get("where"):
            # Spark sees no aliases here. DuckDB does, and so do we, after every name that Spark would find.
            scope = Scope(self._inputs, self._outer or Scope(self._aliases))
            condition = self._seeing(scope).condition(where.this, "WHERE")
            clauses.append(f"WHERE {condition.sql if _is_volatile(where) else self._checked(condition)}")
        keys: list[Value] = []
        group_filters = []
        if group := node.args.get("group"):
            clauses.append(self._group_by(group, keys))
            group_filters += ["count(*) > 0"] * self._has_group_of_no_rows(group)
        if having := node.args.get("having"):
            group_filters.append(self._having(having.this, keys))
        if group_filters:
            clauses.append(f"HAVING {' AND '.join(group_filters)}")
        if qualify := node.args.get("qualify"):
            clauses.append(f"QUALIFY {self._seeing(self._inputs_first()).condition(qualify.this, 'QUALIFY').sql}")
        return Rows.of(" ".join([*clauses, self._order_by(), self._limit()]), self._outputs)


def translate(translator: Translator, node: exp.Select, outer: Scope | None) -> Rows:
    allow_only(node, "SELECT", *_CLAUSES, "qualify", "windows", *ORDER_AND_LIMIT)
    _make_time_windows(node)
    return Select(translator, node, Relations(translator, outer).of_select(node), outer).rows()
