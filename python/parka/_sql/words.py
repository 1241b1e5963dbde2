"""A cursor over a statement's tokens, for the statements that sqlglot does not parse."""

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from .._errors import BadInputError
from .syntax import expression, tokenize

_QUOTED = (TokenType.STRING, TokenType.RAW_STRING, TokenType.IDENTIFIER)


def _word(token: Token) -> str:
    return "?" if token.token_type in _QUOTED else token.text.upper()


class Words:
    def __init__(self, text: str) -> None:
        self._text, self._tokens, self._at = text, tokenize(text), 0
        self.values: list[exp.Expr] = []  # The statement's parameters are filled in here, before it runs.

    def outline(self) -> str:
        return " ".join(map(_word, self._tokens[self._at :]))

    def error(self, wanted: str) -> BadInputError:
        if self.at_end():
            return BadInputError(f"syntax error at the end of the statement: expected {wanted}")
        return BadInputError(
            f"syntax error near '{self._text[self._tokens[self._at].start :][:40]}': expected {wanted}"
        )

    def at_end(self) -> bool:
        return self._at == len(self._tokens)

    def position(self) -> int:
        """Where in the text the next token starts."""
        return len(self._text) if self.at_end() else self._tokens[self._at].start

    def skip(self) -> None:
        self._at += 1

    def end(self) -> None:
        if not self.at_end():
            raise self.error("the end of the statement")

    def sees(self, *words: str) -> bool:
        """Whether these keywords or signs come next, in this order."""
        return tuple(map(_word, self._tokens[self._at : self._at + len(words)])) == words

    def take(self, *words: str) -> bool:
        """Passes over these if they come next."""
        found = self.sees(*words)
        self._at += len(words) if found else 0
        return found

    def expect(self, *words: str) -> None:
        if not self.take(*words):
            raise self.error(" ".join(words))

    def name(self) -> str:
        """A plain word, or one in backticks."""
        token = None if self.at_end() else self._tokens[self._at]
        if token is None or not (token.token_type == TokenType.IDENTIFIER or _word(token).replace("_", "a").isalnum()):
            raise self.error("a name")
        self._at += 1
        return token.text if token.token_type == TokenType.IDENTIFIER else self._text[token.start : token.end + 1]

    def path(self) -> list[str]:
        """Names with dots between them."""
        names = [self.name()]
        while self.take("."):
            names.append(self.name())
        return names

    def text(self, *stops: str, of_type: bool = False) -> str:
        """The text up to one of the words `stops`, a closing parenthesis or the end, passing over what is nested.

        In a type, angle brackets nest too.
        """
        first, depth = self._at, 0
        while not self.at_end():
            word = _word(self._tokens[self._at])
            if depth == 0 and (word in stops or word == ")"):
                break
            depth += (word in ("(", "[")) - (word in (")", "]"))
            if of_type and not word.strip("<>"):
                depth += word.count("<") - word.count(">")
            self._at += 1

        if self._at == first:
            raise self.error("a type" if of_type else "a value")
        return self._text[self._tokens[first].start : self._tokens[self._at - 1].end + 1]

    def value(self, *stops: str) -> exp.Expr:
        """An expression, as far as `text` goes. It has its parameters only once the action runs."""
        self.values.append(exp.Paren(this=expression(self.text(*stops))))
        return self.values[-1]

    def operand(self) -> exp.Expr:
        """As `value`, but of just one token or parameter."""
        first = self._at
        self.take(":")
        if self.at_end():
            raise self.error("a value")
        self._at += 1
        text = self._text[self._tokens[first].start : self._tokens[self._at - 1].end + 1]
        self.values.append(exp.Paren(this=expression(text)))
        return self.values[-1]

    def table(self) -> exp.Table:
        """A name with dots, a path in quotes, or IDENTIFIER(...)."""
        if self.take("IDENTIFIER", "("):
            call = exp.Anonymous(this="IDENTIFIER", expressions=[expression(self.text())])
            self.expect(")")
            return exp.Table(this=call)

        if not self.at_end() and self._tokens[self._at].token_type == TokenType.STRING:
            self._at += 1
            return exp.Table(this=exp.to_identifier(self._tokens[self._at - 1].text, quoted=True))

        first = self._at
        if len(self.path()) > 3:
            raise self.error("a table's name of at most three parts")
        parts = [
            exp.Identifier(this=token.text, quoted=token.token_type == TokenType.IDENTIFIER)
            for token in self._tokens[first : self._at : 2]
        ]
        return exp.Table(**dict(zip(("this", "db", "catalog"), reversed(parts), strict=False)))
