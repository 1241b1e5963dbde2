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

    def checkpoints(self, target: HudiTable | None) -> dict[str, str]:
        """Its own, for the commit of the rows that it has last given."""
        return {}

    def committed(self) -> None:  # noqa: B027 - Only SQL keeps anything.
        """Called after that commit."""

    def end_step(self) -> None:  # noqa: B027
        """Called after every step, however it ended."""

    def close(self) -> None:  # noqa: B027
        """Called when another transform takes its place."""

    def missing_indexes(self, spans: Spans) -> list[str]:
        """The secondary indexes that would make its steps quicker, each as SOURCE.COLUMN."""
        return []

    def explanation(self, spans: Spans) -> list[str]:
        """Lines that say how it finds the change to its answer."""
        return []

    def check_incremental(self, spans: Spans, target: HudiTable, identity: Identity) -> None:  # noqa: B027
        """Raises Recompute if `edits` would, before it read a row."""
