"""What the runner asks of a hop's SQL or function."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from .._table import HudiTable
from .edits import Edits, Identity
from .source import Span

Spans = Mapping[str, Span]


class Recompute(Exception):
    """The step has to compute the whole answer, or is quicker that way. The text says why."""


class Transform(ABC):
    """`strategy` and `reason` are those of the hop's status."""

    strategy: str
    reason: str | None

    @abstractmethod
    def answer(self, spans: Spans) -> Edits:
        """The whole answer, over the snapshots at the spans' ends."""

    @abstractmethod
    def edits(self, spans: Spans, target: HudiTable, identity: Identity) -> Edits:
        """What the spans did to the answer. Each span that has moved can tell its change. May raise Recompute."""
