"""From a hop's SQL to its plan, or to the reason why it has none."""

import hashlib
import json
from functools import cached_property

import pyarrow as pa

from ..._errors import BadInputError, UnsupportedError
from ..duck import Duck
from ..transform import Spans
from ..volatile import refuse_volatile
from .aggregate import Aggregate
from .columns import Column, NotIncremental
from .leaves import Scan
from .linear import RowWise
from .names import resolve
from .operator import Operator
from .translate import Translator
from .tree import Context, Node
from .window import Window

_VERSION = 1
"""Rises whenever stored groups get another meaning, or ties are broken in another way."""
_MOST_KNOWN = 256
_known: "dict[tuple[object, ...], tuple[pa.Schema, Plan | str]]" = {}


class Plan:
    """`outputs` are the columns of the answer, and `text` is the SQL with its names resolved."""

    def __init__(self, root: Operator, outputs: list[Column], text: str, columns: list[Column]) -> None:
        root.require(outputs)
        self.root, self.outputs, self.labels = root, outputs, {str(column): column.label for column in columns}
        self.rounded = root.rounded()

        self._operators = root.walk()
        self.aggregates = sorted(
            (each for each in self._operators if isinstance(each, Aggregate)), key=lambda a: a.number
        )
        self.sources = sorted({each.source for each in self._operators if isinstance(each, Scan)})
        types = [column.type for each in self._operators if isinstance(each, Scan) for column in sorted(each.offers)]
        self.signature = hashlib.sha256(json.dumps([_VERSION, text, sorted(types)]).encode()).hexdigest()

    @cached_property
    def owns_rows(self) -> bool:
        """Whether a step can go on only from rows that this very plan has computed, and not the SQL by itself."""
        return bool(self.aggregates) or any(isinstance(each, Window) and each.breaks_ties() for each in self._operators)

    @cached_property
    def strategy(self) -> str:
        others = [each for each in self._operators if not isinstance(each, Scan | RowWise)]
        if not others:
            return "row-wise"
        return "grouped" if others == self.aggregates[:1] else "incremental"


def _planned(duck: Duck, sql: str, spans: Spans, tree: Node, bound: Node) -> Plan:
    context = Context(duck, spans)
    query = resolve(context, tree["statements"][0]["node"], bound)
    names, types = duck.bind(sql)
    outputs = [context.new_column(name) for name in names]
    text = duck.spelling(query)

    root = Translator(context).query(query, outputs)
    if [column.type for column in outputs] != list(map(str, types)):
        raise NotIncremental("its columns would get other types")
    return Plan(root, outputs, text, context.columns())


def analyze(duck: Duck, sql: str, spans: Spans) -> tuple[pa.Schema, Plan | str]:
    """The schema of the answer, and the plan or why there is none. Raises if the SQL is no query, or is volatile.

    A plan holds nothing of a step, so the process keeps the latest ones for later runs.
    """
    sources = (
        (name, span.schema, *span.source.record_key(), len(str(span.source.estimate_rows(span.end) // 100)))
        for name, span in spans.items()
    )
    key = (duck.database, sql, *sources)
    if (known := _known.get(key)) is None:
        known = duck.together(lambda: _analyzed(duck, sql, spans))
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        _known[key] = known
    return known


def _analyzed(duck: Duck, sql: str, spans: Spans) -> tuple[pa.Schema, Plan | str]:
    tree = duck.syntax(sql)
    if tree.get("error_type") == "parser":
        raise BadInputError(f"its SQL does not parse: {tree.get('error_message')}")
    if len(tree.get("statements", ())) != 1:
        raise BadInputError("its SQL must be one SELECT, in which any PIVOT lists its values")
    columns = [name for span in spans.values() for name in span.schema.names]
    refuse_volatile(tree, columns)

    with duck.empty_tables({name: span.schema for name, span in spans.items()}):
        schema, bound = duck.answer(sql).schema, duck.plan(sql)
        refuse_volatile(bound, columns)
        try:
            return schema, _planned(duck, sql, spans, tree, bound)
        except NotIncremental as reason:
            return schema, str(reason)
        except (LookupError, TypeError, AttributeError, ValueError, BadInputError, UnsupportedError):
            # DuckDB does not promise the form of its trees, neither those that it gives nor those that it takes back.
            return schema, "DuckDB describes it in a form that parka does not know"
