"""Finds snapshots of a hop's sources that agree on the position of every origin that they share."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from .lineage import EMPTY, Lineage, Positions, is_after
from .upstream import NotYet, Upstream, lake_of


@dataclass(frozen=True)
class Reach:
    """The positions that one source can take in a step: from `start`, which a build lacks, to `latest`.

    A file has no `lineage`, and can be only at `latest`.
    """

    name: str
    place: str
    start: str | None
    latest: str
    lineage: Lineage | None

    def positions_at(self, position: str) -> Positions:
        return {self.place: position} if self.lineage is None else self.lineage.positions_at(position)

    @cached_property
    def origins(self) -> Positions:
        """At `latest`, and with the source itself."""
        return self.positions_at(self.latest)

    def choices(self, agreed: Positions, limits: Mapping[str, str]) -> list[str]:
        """The newest first."""
        if self.lineage is None:
            return [self.latest]
        if self.place in agreed:
            return [at for at in [agreed[self.place]] if (self.start or "") <= at <= self.latest]

        newest = self.lineage.position_at(min(limits.get(self.place, self.latest), self.latest))
        if len(self.origins) == 1:
            return [at for at in [newest] if (self.start or "") <= at]
        recent = {newest, self.start or newest, *self.lineage.recent_writes()}
        return sorted((at for at in recent if (self.start or "") <= at <= newest), reverse=True)


@dataclass(frozen=True)
class Group:
    """Sources that share origins or a mirror, and so move together. One that shares nothing is a group by itself."""

    sources: Sequence[Reach]
    round: Positions
    """Where the mirrors' tables that no one source has all of stood, after their last whole round."""
    obstacle: str | None = None

    @cached_property
    def shared(self) -> list[str]:
        counts = Counter(origin for source in self.sources for origin in source.origins)
        return [origin for origin, count in counts.items() if count > 1 or origin in self.round]

    @property
    def needs_meetings(self) -> bool:
        """A source without origins can be read at any position, so one that has some always finds its match."""
        derived = {source.place for source in self.sources if len(source.origins) > 1}
        return len(derived) > (0 if self.round else 1)

    def _matches(self, sources: Sequence[Reach], agreed: Positions, limits: Mapping[str, str]) -> Iterator[Positions]:
        if not sources:
            yield agreed
            return
        for position in sources[0].choices(agreed, limits):
            positions = sources[0].positions_at(position)
            if not is_after(positions, limits) and all(agreed.get(key, at) == at for key, at in positions.items()):
                yield from self._matches(sources[1:], agreed | positions, limits)

    def match(self, limits: Mapping[str, str], meeting: Positions | None = None) -> Positions | None:
        """The newest matching point at which no table is past its limit. `meeting` may have an earlier round."""
        if self.obstacle is not None:
            return None

        # A source comes before its origins, which then have only one choice.
        sources = sorted(self.sources, key=lambda source: -len(source.origins))
        rounds = [self.round]
        if self.round and meeting is not None:
            rounds.append({origin: meeting.get(origin, EMPTY) for origin in self.round})
        return next((found for each in rounds for found in self._matches(sources, each, limits)), None)

    def why_apart(self) -> str:
        if self.obstacle is not None:
            return self.obstacle
        newest = {origin: max(each.origins.get(origin, "") for each in self.sources) for origin in self.shared}
        goal = newest | self.round
        for source in self.sources:
            for origin, at in source.origins.items():
                if origin != source.place and goal.get(origin, at) != at:
                    return f"its source {source.name} is not at the same point of {origin} as the others"
        return "its sources are not at the same point of what they come from"


def _rounds(sources: Sequence[Reach], upstream: Upstream) -> Iterator[tuple[list[str], Positions, str | None]]:
    """For each mirror that needs it: its tables, and their positions or else why they have none."""
    lakes = defaultdict(list)
    for origin in {origin: None for source in sources for origin in source.origins}:
        if lake := lake_of(origin):
            lakes[lake].append(origin)

    for lake, tables in lakes.items():
        if any(set(tables) <= set(source.origins) for source in sources):
            continue  # That source has matched them already.
        try:
            positions = upstream.mirror_round(lake, tables)
        except NotYet as obstacle:
            yield tables, {}, str(obstacle)
            continue
        if not any(set(positions) <= set(source.origins) for source in sources):
            yield list(positions), positions, None


def groups_of(sources: Sequence[Reach], upstream: Upstream) -> list[Group]:
    rounds = list(_rounds(sources, upstream))
    ties: list[set[str]] = []
    for places in [set(source.origins) for source in sources] + [set(tables) for tables, _, _ in rounds]:
        ties = [tie for tie in ties if not tie & places] + [places.union(*(tie for tie in ties if tie & places))]

    unnoted = [each.name for each in sources if len(sources) > 1 and each.lineage and each.lineage.is_unnoted]
    if unnoted:
        why = f"its source {unnoted[0]} does not yet say what it comes from; run that table's hop with --rebuild"
        return [Group(sources, {}, why)]
    return [
        Group(
            [source for source in sources if source.place in tie],
            {origin: at for _, positions, _ in rounds for origin, at in positions.items() if origin in tie},
            next((why for tables, _, why in rounds if why and tables[0] in tie), None),
        )
        for tie in ties
    ]
