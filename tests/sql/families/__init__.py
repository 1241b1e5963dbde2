"""The expressions and queries on which parka is compared with Spark. Each family is a module of plain data:

    SORTS      Pools of values, as SQL, by name. A family sees those of `common` and its own, and its own values extend
               a common pool of the same name. A value such as "{int}" stands for another sort.
    TEMPLATES  Expressions or queries with slots, from which cases are generated.
    EXAMPLES   Fixed expressions. An aggregate may end in `FROM VALUES ...`.
    QUERIES    Fixed queries. Their rows are compared in any order, unless the query is wrapped in `Ordered`.

An example or query may start with `SET TIME ZONE '...';`, and otherwise runs in UTC. The slots of a template are:

    {int}         A literal of that sort, a column that holds one, or another template that gives the sort.
    {int|string}  The same, of either sort.
    {int!}        A value of the pool, just as it is written: for a constant, a keyword or the name of a type.
    {int*}        A column of a group of up to six rows, for an aggregate or a window.
    {int:a}       The same thing in each slot of that label. It follows `!` and `*`.
    {rows}        In a template that is a whole query: the group, as a relation `t` whose column `id` counts from 1.
"""

from dataclasses import dataclass

NAMES = ("numbers", "strings", "times", "collections", "aggregates", "queries", "edges")


@dataclass(frozen=True)
class Template:
    text: str
    gives: str | None = None  # The sort whose slots it may fill.
    # By how many units in the last place a floating result may differ. Only transcendental functions and floating
    # aggregates have any, and they fill no slot, where the error could grow.
    ulps: int = 0
    cases: int = 6  # How many of its cases have their answers kept.
    ordered: bool = False  # Whether the order of a query's rows counts.
    # Whether its results are the keys of groups. Spark gives 0.0 or -0.0 for the group of both, depending on its plan.
    gives_keys: bool = False


class Ordered(str):
    """A query whose rows must come in Spark's order."""
