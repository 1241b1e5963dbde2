"""The actions of ALTER TABLE that add and drop constraints."""

from sqlglot.tokenizer_core import TokenType

from .alter import Action
from .syntax import refuse, tokenize
from .words import Words


def condition(words: Words) -> str:
    """What follows CHECK, with its strings in standard SQL, which is what the library reads and the table stores."""
    words.expect("(")
    text = words.text()
    words.expect(")")

    for token in reversed(tokenize(text)):
        if token.token_type in (TokenType.STRING, TokenType.RAW_STRING):
            quoted = token.text.replace("'", "''")
            text = f"{text[: token.start]}'{quoted}'{text[token.end + 1 :]}"
    return text


def parse(words: Words) -> Action:
    if words.take("ADD", "CONSTRAINT"):
        name = words.name()
        if not words.take("CHECK"):
            raise refuse(f"the constraint {words.text('(')}, unlike CHECK,")
        text = condition(words)
        return lambda table: table.add_constraint(name, text)

    if words.take("DROP", "CONSTRAINT"):
        if_exists = words.take("IF", "EXISTS")
        name = words.name()
        return lambda table: table.drop_constraint(name, if_exists=if_exists)

    if not words.take("ALTER"):
        words.expect("CHANGE")
    words.take("COLUMN")
    column = ".".join(words.path())
    if words.take("SET", "NOT", "NULL"):
        return lambda table: table.set_not_null(column)
    words.expect("DROP", "NOT", "NULL")
    return lambda table: table.drop_not_null(column)
