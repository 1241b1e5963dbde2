"""Finds out how much of a query's answer a change to its source can reach.

The parse tree must be a chain of SELECTs, each from the next, that ends in `source`. What they do is then read from
DuckDB's bound plan, in which stars, aliases and macros are resolved. Whatever is not recognized is recomputed whole.
"""

import copy
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from .._errors import BadInputError, UnsupportedError
from .._rows import View
from .duck import Duck
from .volatile import objects_in, refuse_volatile

TOUCHED = "parka_touched"
_REASONS = {
    "LOGICAL_WINDOW": "it has a window function",
    "LOGICAL_DISTINCT": "it has DISTINCT",
    "LOGICAL_LIMIT": "it has a LIMIT",
    "LOGICAL_TOP_N": "it has a LIMIT",
}
_ROW_WISE = ("LOGICAL_PROJECTION", "LOGICAL_FILTER", "LOGICAL_UNNEST", "LOGICAL_ORDER_BY")


class _NotIncremental(Exception):
    pass


@dataclass(frozen=True)
class RowWise:
    copies: dict[str, str]
    """The columns of the answer that are a column of the source, unchanged."""


@dataclass(frozen=True)
class Grouped:
    touched_sql: str
    """The groups that the rows of `source` fall into, with a column for each grouping expression."""
    restricted_sql: str
    """The query, for just the groups in the table TOUCHED, which has those columns."""
    source_columns: list[str | None]
    """For each grouping expression, the column of the source that it is."""
    answer_columns: list[str | None]
    """And the column of the answer."""


@dataclass(frozen=True)
class Whole:
    reason: str


@dataclass
class _Lineage:
    """Where each column of an operator comes from: a source column's name, a group's number, or None."""

    columns: list[str | int | None]
    groups: list[str | None] = field(default_factory=list)
    is_sorted: bool = False


def group_column(number: int) -> str:
    return f"parka_group_{number}"


def _origins(expressions: list[Any], below: _Lineage) -> list[str | int | None]:
    return [below.columns[e["index"]] if e["expression_class"] == "BOUND_REF" else None for e in expressions]


def _trace_aggregate(operator: Any, below: _Lineage) -> _Lineage:
    groups, sets = operator.get("groups", []), operator.get("grouping_sets", [])
    if below.groups:
        raise _NotIncremental("it aggregates twice")
    if not groups:
        raise _NotIncremental("it aggregates without GROUP BY")
    if operator.get("grouping_functions") or any(len(members) != len(groups) for members in sets) or len(sets) > 1:
        raise _NotIncremental("it has grouping sets")
    if below.is_sorted:
        raise _NotIncremental("it sorts before it aggregates")
    names = [origin if isinstance(origin, str) else None for origin in _origins(groups, below)]
    return _Lineage([*range(len(groups)), *(None for _ in operator.get("expressions", []))], names)


def _trace(operator: Any) -> _Lineage:
    if operator is None:
        raise _NotIncremental("DuckDB does not describe its plan")
    kind, children = operator["type"], operator.get("children", [])
    if kind == "LOGICAL_GET" and not children and not operator.get("projection_ids"):
        names = dict(enumerate(operator["names"]))
        return _Lineage([names.get(column["index"]) for column in operator["column_indexes"]])
    if kind not in (*_ROW_WISE, "LOGICAL_AGGREGATE_AND_GROUP_BY") or len(children) != 1:
        raise _NotIncremental(_REASONS.get(kind, "it has a subquery or a join"))
    if operator.get("projection_map") or operator.get("projections"):
        raise _NotIncremental("DuckDB has rearranged its plan")
    lineage = _trace(children[0])
    if kind == "LOGICAL_AGGREGATE_AND_GROUP_BY":
        return _trace_aggregate(operator, lineage)
    if kind == "LOGICAL_PROJECTION":
        lineage.columns = _origins(operator["expressions"], lineage)
    if kind == "LOGICAL_UNNEST":
        lineage.columns += [None] * len(operator["expressions"])
    lineage.is_sorted |= kind == "LOGICAL_ORDER_BY"
    return lineage


def _chain(node: Any, named: list[Any]) -> list[Any]:
    """The SELECTs from `node` down to the source. Turns the WITH queries on the way into subqueries."""
    if node["type"] != "SELECT_NODE":
        raise _NotIncremental("it has a set operation")
    named, node["cte_map"]["map"] = [*named, *node["cte_map"]["map"]], []
    table = node["from_table"]
    if table["type"] == "SUBQUERY":
        return [node, *_chain(table["subquery"]["node"], named)]
    if table["type"] != "BASE_TABLE":
        raise _NotIncremental("it has a join" if table["type"] == "JOIN" else "it does not select from the source")
    name = ".".join(table["qualified_name"]["path"]).lower()
    for number in reversed(range(len(named))):
        if named[number]["key"].lower() == name:
            query, renamed = named[number]["value"], table["column_name_alias"]
            node["from_table"] = {
                "type": "SUBQUERY",
                "alias": table["alias"] or table["table_name"],
                "subquery": {"node": query["query_node"]},
                "column_name_alias": renamed + query["aliases"][len(renamed) :],
            }
            return [node, *_chain(query["query_node"], named[:number])]
    if name != "source":
        raise _NotIncremental("it does not select from the source")
    return [node]


def _probe(node: Any) -> Any:
    """The grouping SELECT with every group, and with each grouping expression among its columns."""
    unplaced = [expression for expression in node["group_expressions"] if expression["class"] != "CONSTANT"]
    return node | {"select_list": node["select_list"] + unplaced, "having": None, "modifiers": []}


def _restrict(duck: Duck, node: Any, expressions: list[Any]) -> None:
    # The last condition makes a conjunction of even one comparison.
    tests = "".join(f"x IS NOT DISTINCT FROM {TOUCHED}.{group_column(n)} AND " for n in range(len(expressions)))
    join = duck.syntax(f"FROM x SEMI JOIN {TOUCHED} ON {tests}true")["statements"][0]["node"]["from_table"]
    for test, expression in zip(join["condition"]["children"], expressions, strict=False):
        test["left"] = expression | {"alias": ""}
    node["from_table"] = join | {"left": node["from_table"]}


def _grouped(duck: Duck, chain: list[Any], lineage: _Lineage, answer: list[str]) -> Grouped:
    grouping = [node for node in chain if node["group_expressions"] or node["aggregate_handling"] == "FORCE_AGGREGATES"]
    unclear = _NotIncremental("its groups are not plain expressions of a row")
    if len(grouping) != 1:
        raise unclear
    probe, numbers = copy.deepcopy(_probe(grouping[0])), range(len(lineage.groups))
    probe_sql = duck.spelling(probe)
    found = _trace(duck.plan(probe_sql))
    if found.groups != lineage.groups or not all(number in found.columns for number in numbers):
        raise unclear
    if len(found.columns) != len(probe["select_list"]):
        raise _NotIncremental("it groups with a star")
    places = [found.columns.index(number) for number in numbers]
    touched_sql = (
        f"SELECT {', '.join(f'c{place} AS {group_column(number)}' for number, place in enumerate(places))} "
        f"FROM ({probe_sql}) AS probe({', '.join(f'c{place}' for place in range(len(found.columns)))})"
    )
    _restrict(duck, grouping[0], [probe["select_list"][place] for place in places])
    restricted_sql = duck.spelling(chain[0])
    if duck.plan(f"WITH {TOUCHED} AS ({touched_sql}) {restricted_sql}") is None:
        raise unclear
    shown = [answer[lineage.columns.index(number)] if number in lineage.columns else None for number in numbers]
    return Grouped(touched_sql, restricted_sql, lineage.groups, shown)


def _incremental(duck: Duck, root: Any, plan: Any, answer: list[str]) -> RowWise | Grouped:
    has_names = any(node["cte_map"]["map"] for node in objects_in(root) if "cte_map" in node)
    chain = _chain(root, [])
    if any(node.get("class") == "SUBQUERY" for node in objects_in(root)):
        raise _NotIncremental("it has a subquery")
    lineage = _trace(duck.plan(duck.spelling(root)) if has_names else plan)
    if len(lineage.columns) != len(answer):
        raise _NotIncremental("DuckDB has rearranged its plan")
    if lineage.groups:
        return _grouped(duck, chain, lineage, answer)
    return RowWise(
        {name: copied for name, copied in zip(answer, lineage.columns, strict=True) if isinstance(copied, str)}
    )


def analyze(duck: Duck, sql: str, sources: dict[str, pa.Schema]) -> tuple[pa.Schema, RowWise | Grouped | Whole]:
    """The schema of the answer, and the query's shape. Raises if it is no query, or a volatile one."""
    tree = duck.syntax(sql)
    if tree.get("error_type") == "parser":
        raise BadInputError(f"its SQL does not parse: {tree.get('error_message')}")
    if len(tree.get("statements", ())) != 1:
        raise BadInputError("its SQL must be one SELECT, in which any PIVOT lists its values")
    columns = [name for schema in sources.values() for name in schema.names]
    refuse_volatile(tree, columns)
    answer = duck.answer(sql, **{name: View(schema, lambda _: ()) for name, schema in sources.items()}).schema
    with duck.empty_tables(sources):
        plan = duck.plan(sql)
        refuse_volatile(plan, columns)
        if list(sources) != ["source"]:
            return answer, Whole("it names its sources")
        try:
            return answer, _incremental(duck, tree["statements"][0]["node"], plan, answer.names)
        except _NotIncremental as reason:
            return answer, Whole(str(reason))
        except (LookupError, TypeError, AttributeError, ValueError, BadInputError, UnsupportedError):
            # DuckDB does not promise the form of its trees, neither those that it gives nor those that it takes back.
            return answer, Whole("DuckDB describes it in a form that parka does not know")
