"""Prepares a statement's tokens, so that sqlglot parses every function call as a name and its arguments.

Left alone, sqlglot turns calls into nodes that all its dialects share, and rewrites their arguments on the way. Its
parser cannot be subclassed where `sqlglot[c]` is installed, so the change is made to the tokens.
"""

from collections.abc import Collection, Iterator

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

# After a call, this comment is sqlglot's own way to keep it as written.
_KEEP_AS_WRITTEN = "sqlglot.anonymous"
# Calls with a grammar of their own pass over that comment. With this suffix sqlglot does not know their names.
_DISGUISE = " "
# Marks `TRIM(characters FROM text)`, whose arguments come in another order than those of standard SQL's `trim`.
WRITTEN_WITH_FROM = "written_with_from"
_LEFT_TO_SQLGLOT = {"AND", "OR", "CAST", "TRY_CAST"}
_ALSO_DISGUISED = {"ANY", "ARRAY", "IF", "LIST", "TRANSFORM"}

# The words that stand in the place of commas.
_SEPARATORS = {
    "EXTRACT": {"FROM"},
    "OVERLAY": {"PLACING", "FROM", "FOR"},
    "POSITION": {"IN"},
    "SUBSTR": {"FROM", "FOR"},
    "SUBSTRING": {"FROM", "FOR"},
    "TRIM": {"FROM"},
}
_TRIM_SIDES = {"BOTH": "trim", "LEADING": "ltrim", "TRAILING": "rtrim"}
_UNIT_COMES_FIRST = {"DATE_ADD", "DATE_DIFF", "DATEADD", "DATEDIFF", "TIMESTAMPADD", "TIMESTAMPDIFF"}
_INTERVAL_UNITS = {"YEAR", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND"}
_QUOTED = (TokenType.STRING, TokenType.RAW_STRING, TokenType.IDENTIFIER)
_BEFORE_OPERANDS = {*"([,+-*/%=<>", "==", "!=", "<>", "<=", ">=", "<=>", "||", "SELECT", "WHEN", "THEN", "ELSE"}


def _word(token: Token) -> str:
    return "" if token.token_type in _QUOTED else token.text.upper()


def _own_tokens(tokens: list[Token], opening: int) -> Iterator[Token]:
    """Those between a parenthesis and its partner, without what is nested deeper."""
    depth = 0
    for position in range(opening, len(tokens)):
        token = tokens[position]
        depth -= token.token_type in (TokenType.R_PAREN, TokenType.R_BRACKET)
        if depth == 1:
            yield token
        depth += token.token_type in (TokenType.L_PAREN, TokenType.L_BRACKET)
        if depth == 0:
            return


def _use_commas(call: Token, own: list[Token]) -> list[Token]:
    """Rewrites `substring(a FROM b)` and its kin as plain calls. Returns the tokens that are no longer needed."""
    name = _word(call)
    commas = sum(token.token_type == TokenType.COMMA for token in own)
    if (name == "EXTRACT" and not commas) or (name in _UNIT_COMES_FIRST and commas == 2):
        own[0].token_type = TokenType.STRING

    separators = [
        token
        for before, token in zip([call, *own], own, strict=False)
        if _word(token) in _SEPARATORS.get(name, ()) and _word(before) != "DISTINCT"
    ]
    if commas or not separators:
        return []
    for token in separators:
        token.token_type = TokenType.COMMA

    unneeded = []
    if name == "TRIM" and _word(own[0]) in _TRIM_SIDES:
        call.text = _TRIM_SIDES[_word(own[0])]
        unneeded.append(own.pop(0))
    if name == "TRIM":
        call.text += _DISGUISE  # A second one, which `restore_names` turns into WRITTEN_WITH_FROM.
    if own[0] is separators[0]:
        unneeded.append(own[0])
    return unneeded


def _join_interval_terms(tokens: list[Token], start: int) -> list[Token]:
    """Makes one string of the terms in `INTERVAL 1 DAY -2 HOURS`, which sqlglot would take for a sum or an alias.

    Returns the tokens that are no longer needed.
    """
    end, terms = start, []
    while end < len(tokens):
        is_signed = tokens[end].token_type in (TokenType.PLUS, TokenType.DASH)
        match tokens[end + is_signed : end + is_signed + 2]:
            case [count, unit] if count.token_type in (TokenType.NUMBER, TokenType.STRING):
                if _word(unit).removesuffix("S") not in _INTERVAL_UNITS:
                    break
                sign = "-" if tokens[end].token_type == TokenType.DASH else ""
                terms.append(f"{sign}{count.text} {unit.text}".removeprefix("--"))
                end += is_signed + 2
            case _:
                break
    if len(terms) < 2:
        return []
    tokens[start].token_type, tokens[start].text = TokenType.STRING, " ".join(terms)
    return tokens[start + 1 : end]


def _keeping_unary_plus(tokens: list[Token]) -> Iterator[Token]:
    """sqlglot drops the sign of `+text`, which makes a number of it in Spark. Two minus signs do the same."""
    for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        is_sign = token.token_type == TokenType.PLUS and before is not None and _word(before) in _BEFORE_OPERANDS
        if is_sign and after is not None and after.token_type != TokenType.NUMBER:
            token.token_type = TokenType.DASH
            yield token
        yield token


def with_plain_calls(tokens: list[Token], special_names: Collection[str]) -> list[Token]:
    """Changes the tokens in place. `special_names` are the functions for which the parser has a grammar."""
    disguised = {*special_names, *_ALSO_DISGUISED} - _LEFT_TO_SQLGLOT
    unneeded: set[int] = set()
    for position, token in enumerate(tokens):
        if token.token_type == TokenType.R_PAREN:
            token.comments = [*token.comments, _KEEP_AS_WRITTEN]
        if token.token_type == TokenType.INTERVAL:
            unneeded.update(map(id, _join_interval_terms(tokens, position + 1)))
        if token.token_type != TokenType.L_PAREN or position == 0:
            continue

        call = tokens[position - 1]
        name = _word(call)
        if call.token_type == TokenType.WINDOW:
            call.token_type = TokenType.VAR  # The clause of that name has no parenthesis there.
        if (name in _SEPARATORS or name in _UNIT_COMES_FIRST) and (own := list(_own_tokens(tokens, position))):
            unneeded.update(map(id, _use_commas(call, own)))
        if name in disguised:
            call.text += _DISGUISE
    return [token for token in _keeping_unary_plus(tokens) if id(token) not in unneeded]


def restore_names(tree: exp.Expr) -> None:
    """Takes the disguise off, also where the name turned out to be a table's or an alias."""
    for node in tree.find_all(exp.Anonymous, exp.Identifier):
        if isinstance(node.this, str) and not node.args.get("quoted"):
            if node.this.endswith(_DISGUISE * 2):
                node.meta[WRITTEN_WITH_FROM] = True
            node.set("this", node.this.rstrip(_DISGUISE))
