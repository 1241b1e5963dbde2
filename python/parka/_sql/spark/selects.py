"""Translates one SELECT. Each clause sees the source's columns and the query's own results in Spark's order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from sqlglot import exp

from ..._errors import BadInputError
from ..syntax import allow_only, refuse, sql_text
from . import calls, types
from .coercion import coerced
from .expressions import Expressions
from .registry import Role
from .relations import Relations, generated_columns, renamed
from .result_names import default_name
from .rows import Relation, Rows, select_list
from .scope import Column, Scope
from .values import Value

if TYPE_CHECKING:
    from .translator import Translator

ORDER_AND_LIMIT = ("order", "sort", "cluster", "distribute", "limit", "offset")
_CLAUSES = ("with_", "distinct", "expressions", "from_", "joins", "laterals", "where", "group", "having")
# An alias with more SQL than this is computed once, since each use would repeat its text.
_MOST_REPEATED_CHARACTERS = 500


def _own(select: exp.Expr, kind: type[exp.Expr]) -> list[exp.Expr]:
    """The nodes of that kind in a SELECT, less those of its subqueries."""
    return [node for node in select.find_all(kind) if node.parent_select is select]


def _aggregates(select: exp.Expr) -> bool:
    """A name that Spark does not have may be one of DuckDB's aggregates."""
    plain_calls = (call for call in _own(select, exp.Anonymous) if not _is_over_window(call) and not _is_source(call))
    may_aggregate = (calls.has_role(call, Role.AGGREGATE) or calls.entry_of(call) is None for call in plain_calls)
    return bool(select.args.get("group") or select.args.get("having")) or any(may_aggregate)


def _is_source(call: exp.Expr) -> bool:
    return isinstance(call.parent, exp.Table)


def _is_over_window(call: exp.Expr) -> bool:
    while call.arg_key == "this" and isinstance(call.parent, calls.CLAUSES):
        call = call.parent
    return isinstance(call, exp.Window)


def _is_volatile(node: exp.Expr) -> bool:
    return any(calls.has_role(call, Role.VOLATILE) for call in node.find_all(exp.Anonymous))


def _uses_long_alias(node: exp.Expr, aliases: Scope) -> bool:
    used = (alias for column in node.find_all(exp.Column) for alias in aliases.named(column.name))
    return any(len(alias.value.sql) > _MOST_REPEATED_CHARACTERS for alias in used)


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
        inputs, aliases = Scope(self._inputs, self._outer), Scope(self._aliases, self._outer)
        generators = 0
        for position, node in enumerate(nodes):
            if _uses_long_alias(node, aliases) and self._may_split(nodes[:position]):
                self._compute_outputs_first()
                inputs, aliases = Scope(self._inputs, self._outer), Scope(self._aliases, self._outer)

            body = node.this if isinstance(node, exp.Alias | exp.Aliases) else node
            names = [name.name for name in node.expressions] if isinstance(node, exp.Aliases) else [node.alias]
            inputs.outer = aliases if self._aliases else self._outer
            inner = self._seeing(inputs)
            if isinstance(body, exp.Star | exp.Column | exp.Dot) and body.is_star:
                self._outputs += inner.star(body)
            elif columns := generated_columns(inner, body):
                if _own(self._node, exp.Window) and not _aggregates(self._node):
                    columns = self._generate_first(columns)
                self._outputs += renamed(columns, names if body is not node else [], body.name)
                generators += 1
            elif isinstance(node, exp.Aliases):
                raise BadInputError(f"only a generator takes several names, not {sql_text(body)}")
            else:
                value = inner.value(body)
                self._outputs.append(Column(names[0] if body is not node else default_name(node, value), value))
                if body is not node:
                    self._aliases.append(self._outputs[-1])
                    aliases.add(self._outputs[-1])
                self._check_repeats(body, value)
        if generators > 1:
            raise BadInputError("a SELECT may have only one generator; use LATERAL VIEW for the others")
        if not self._outputs:
            raise BadInputError("the SELECT has no columns")

    def _generate_first(self, columns: list[Column]) -> list[Column]:
        """Spark's windows see the rows that a generator made, and DuckDB's would see those before."""
        rows = self._translator.projection(columns).as_relation(self._translator.new_alias())
        self._source = Relation(f"{self._source.sql} CROSS JOIN {rows.sql}" if self._source else rows.sql, self._inputs)
        return rows.columns

    def _may_split(self, earlier: Sequence[exp.Expr]) -> bool:
        """Whether those results can be computed row by row, before the query's other clauses."""
        parts = [part for node in earlier for part in node.walk()]
        spans_rows = any(isinstance(part, exp.Window) or calls.has_role(part, Role.GENERATOR) for part in parts)
        return not spans_rows and not _aggregates(self._node)

    def _compute_outputs_first(self) -> None:
        """Moves the results so far into a subquery, so that a chain of aliases does not grow at each link."""
        translator, columns = self._translator, self._inputs + self._outputs
        rows = translator.projection(columns, f"FROM {self._source.sql}" if self._source else "")
        source = rows.as_relation(translator.new_alias())
        moved = [replace(old, value=new.value) for old, new in zip(columns, source.columns, strict=True)]

        inputs, outputs = moved[: len(self._inputs)], moved[len(self._inputs) :]
        self._aliases = [outputs[self._outputs.index(alias)] for alias in self._aliases]
        self._source, self._inputs, self._outputs, self._volatile = Relation(source.sql, inputs), inputs, outputs, []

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
