"""Chooses the snapshots of its sources that a hop's next step reads."""

from collections.abc import Mapping

from .hop import Hop
from .source import Source


def choose(sources: Mapping[str, Source], starts: Mapping[str, str | None], goal: Hop) -> dict[str, str] | None:
    """The checkpoint of each source at which the step ends, or None if it has to wait. A build has no `starts`."""
    return {name: source.reach(starts[name]) for name, source in sources.items()}


def is_stepwise(hop: Hop) -> bool:
    """Whether a step may stop short of the present, so that the next one should follow at once."""
    return False
