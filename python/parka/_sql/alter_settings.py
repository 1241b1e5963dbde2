"""ALTER TABLE ... SET and UNSET TBLPROPERTIES."""

from sqlglot import exp

from .._errors import BadInputError
from .._table import HudiTable
from .alter import Action
from .define import SQL_NAMES
from .syntax import constant
from .words import Words


def _text(node: exp.Expr) -> str:
    """Spark takes names and values with or without quotes."""
    word = node.unnest()
    return word.name if isinstance(word, exp.Column) else constant(node, "a property")


def _key(words: Words) -> exp.Expr:
    return words.operand() if words.sees("?") or words.sees(":") else exp.Literal.string(".".join(words.path()))


def _unset_existing(table: HudiTable, names: list[str]) -> None:
    """Only the engine knows the options' names. It refuses the first unknown one, and changes nothing."""
    stored = table._outline()["properties"]
    while names:
        try:
            table.unset_properties(names)
            return
        except BadInputError as error:
            absent = [
                name
                for name in names
                if name not in stored and f"unknown option '{name.removeprefix('parka.option.')}';" in str(error)
            ]
            if not absent:
                raise
            names = [name for name in names if name not in absent]


def parse(words: Words) -> Action:
    sets = words.take("SET")
    words.expect(*(() if sets else ("UNSET",)), "TBLPROPERTIES")
    if_exists = not sets and words.take("IF", "EXISTS")

    keys: list[exp.Expr] = []
    values = []
    words.expect("(")
    while not keys or words.take(","):
        keys.append(_key(words))
        if sets:
            words.take("=")
            values.append(words.value(","))
    words.expect(")")

    def run(table: HudiTable) -> None:
        names = [SQL_NAMES.get(name.lower(), name) for name in map(_text, keys)]
        if len(set(names)) < len(names):
            raise BadInputError("a property is given twice")
        if sets:
            table.set_properties(dict(zip(names, map(_text, values), strict=True)))
        elif if_exists:
            _unset_existing(table, names)
        else:
            table.unset_properties(names)

    return run
