"""Chooses the snapshots of its sources that a hop's next step reads.

Usually those are the latest. But sources that share an origin are read at a matching point (matching.py), a step ends
at a meeting that a later hop has asked for (upstream.py), and a hop with history takes one commit at a time.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from .._errors import BadInputError
from .._table import HudiTable
from . import lineage
from .change import position
from .file_source import FileSource
from .hop import Hop, place
from .lineage import EMPTY, FILE, Lineage, Positions, is_after, relative, time_of
from .matching import Group, Reach, groups_of
from .notes import note
from .source import Source, TableSource
from .upstream import Upstream

Checkpoints = Mapping[str, str | None]


@dataclass(frozen=True)
class Moment:
    """Where a step ends: the checkpoint of each source, and the position of each origin."""

    ends: dict[str, str]
    positions: Positions
    has_more: bool
    """Whether it stops short of what could be read, so that the next step should follow at once."""


class _Sight:
    """The sources as one step finds them."""

    def __init__(self, reaches: list[Reach], groups: list[Group], meetings: list[Positions | None]) -> None:
        self.reaches, self.groups, self.meetings = reaches, groups, meetings
        self.is_build = any(reach.start is None for reach in reaches)

    def match(self, limits: Mapping[str, str]) -> Positions | None:
        """A group that has no matching point stays where it is, so that the others can go on."""
        positions: Positions = {}
        for group, meeting in zip(self.groups, self.meetings, strict=True):
            if (found := group.match(limits, meeting)) is None and self.is_build:
                return None
            for source in () if found else group.sources:
                if source.lineage is None and source.start != source.latest:
                    return None  # A file's earlier version is gone.
                positions |= source.positions_at(source.start or EMPTY)
            positions |= found or {}
        return positions

    def advance(self, limits: Mapping[str, str]) -> Positions | None:
        found = self.match(limits)
        return found if found and any(found[reach.place] != reach.start for reach in self.reaches) else None

    def advances(self, times: Iterable[str]) -> Iterator[Positions]:
        limits = ({reach.place: time for reach in self.reaches} for time in times)
        return filter(None, map(self.advance, limits))


class Moments:
    def __init__(self, hop: Hop, sources: Mapping[str, Source]) -> None:
        self._hop, self._sources, self._upstream = hop, sources, Upstream(hop)
        self._lineages: dict[str, Lineage] = {}
        self._passed: list[Positions] = []
        self._passable: Positions | None = None
        self.waiting: str | None = None
        """Why the last look found some source's changes out of reach, if it did."""

    def close(self) -> None:
        self._lineages.clear()
        self._upstream.close()

    # Looking.

    def _reach(self, name: str, start: str | None, latest: str) -> Reach:
        source, keys = self._sources[name], self._hop.inputs[name]
        if isinstance(source, FileSource):
            first, last = (each and FILE + json.loads(each)["to"] for each in (start, latest))
            return Reach(name, source.place, first, str(last), None)

        assert isinstance(source, TableSource)
        known = self._lineages.get(name)
        if known is None or known.until != position(latest):
            known = self._lineages[name] = Lineage(source.table(), place(keys["table"]), position(latest))
            self._upstream.add_source(known, keys.get("storage_options", self._hop.storage_options))
        return Reach(name, known.place, start and known.position_at(position(start)), known.latest, known)

    def _latest(self, starts: Checkpoints) -> dict[str, str]:
        return {name: source.reach(starts[name]) for name, source in self._sources.items()}

    def _look(self, starts: Checkpoints, latest: Mapping[str, str]) -> _Sight:
        reaches = [self._reach(name, starts[name], latest[name]) for name in self._sources]
        groups = groups_of(reaches, self._upstream)
        meetings = [
            self._upstream.own_meeting(group.shared, bool(group.round)) if group.needs_meetings else None
            for group in groups
        ]
        return _Sight(reaches, groups, meetings)

    def _newest(self, sight: _Sight) -> Positions | None:
        newest = sight.match({})
        behind = (
            group
            for group in sight.groups
            if any(source.latest != (newest or {}).get(source.place) for source in group.sources)
        )
        self.waiting = next((group.why_apart() for group in behind if len(group.sources) > 1), None)
        return newest

    def why_waiting(self, starts: Checkpoints) -> str | None:
        """Changes nothing."""
        if len(self._sources) > 1:
            self._newest(self._look(starts, self._latest(starts)))
        return self.waiting

    # Meetings.

    def _arrange_meetings(self, sight: _Sight, reached: Positions) -> None:
        """A meeting stands until every source has come to it or gone past."""
        for group, meeting in zip(sight.groups, sight.meetings, strict=True):
            if not group.needs_meetings or group.obstacle is not None:
                continue
            if meeting is not None and any(is_after(meeting, source.origins) for source in group.sources):
                continue
            present = self._upstream.roots_among(group.shared) | group.round
            is_there = all(reached.get(origin) == at for origin, at in present.items())
            if meeting is not None or not is_there:
                self._upstream.ask(group.shared, {} if is_there else present, bool(group.round))

    def prepare(self, starts: Checkpoints) -> None:
        """Before a run that takes each hop once, so that the hops before this one stop at the same point."""
        if len(self._sources) > 1:
            sight = self._look(starts, self._latest(starts))
            if not any(sight.meetings):  # One from an earlier run may be the very point that this one will reach.
                self._arrange_meetings(sight, sight.match({}) or {})

    def release(self) -> None:
        if len(self._sources) > 1:
            starts = dict.fromkeys(self._sources)
            for reach in self._look(starts, self._latest(starts)).reaches:
                self._upstream.ask(reach.origins, {}, is_sealed=False)

    def _at_meeting(self, sight: _Sight, newest: Positions) -> Positions | None:
        """The first stop on the way that another hop has asked for."""
        tables = (origin for origin, at in newest.items() if not at.startswith(FILE))
        asked = (
            each for (asker, _), each in self._upstream.meetings(tables).items() if asker != place(self._hop.table)
        )
        ahead = sorted((each for each in asked if is_after(newest, each)), key=lambda each: max(each.values()))
        return next(filter(None, map(sight.advance, ahead)), None)

    # History.

    def _next_commit(self, sight: _Sight) -> Positions | None:
        tables = [(reach.lineage, reach.start) for reach in sight.reaches if reach.lineage is not None]
        first = max((each.earliest() for each, _ in tables), default="") if sight.is_build else ""
        times = {time for each, start in tables for time in each.writes_from(start or first)}
        ahead = sight.advances(sorted(time for time in times if time >= first))
        return next((each for each in ahead if each not in self._passed), None)

    def start_step(self) -> None:
        self._passed, self._passable = [], None

    def pass_over(self) -> bool:
        """Has this step choose a later commit than it last did, if the hop keeps history and there is one.

        A commit cannot be corrected, only followed by another. So one that has no answer would stop the hop for good.
        """
        passable, self._passable = self._passable, None
        if passable is not None:
            self._passed.append(passable)
        return passable is not None

    def time(self, moment: Moment, starts: Checkpoints) -> datetime:
        """When the last of the commits that the step takes in completed. A file's change counts as of now."""
        times = [
            time_of(known.table, at)
            for name, known in self._lineages.items()
            if (at := moment.positions[known.place]) > (position(start) if (start := starts[name]) else EMPTY)
        ]
        files = (name for name, source in self._sources.items() if isinstance(source, FileSource))
        is_build = None in starts.values()
        has_changed = not is_build and any(not self._sources[n].is_same(str(starts[n]), moment.ends[n]) for n in files)
        if has_changed or (is_build and not times):
            return datetime.now(UTC)
        return max(times, default=datetime.fromtimestamp(0, UTC))

    # Choosing.

    def _end(self, reach: Reach, at: str, start: str | None, latest: str) -> str:
        source = self._sources[reach.name]
        if at == reach.latest:
            return latest
        if at == reach.start:
            return source.reach(start, start)
        return source.reach(start, json.dumps(json.loads(latest) | {"to": EMPTY}) if at == EMPTY else at)

    def _refuse_circle(self, sight: _Sight) -> None:
        """A pipeline's file is checked as it is read, but a circle may run through several, or through views."""
        for reach in sight.reaches:
            if place(self._hop.table) in reach.origins:
                raise BadInputError(f"its source {reach.place} is computed from its own table, which makes a circle")

    def choose(self, starts: Checkpoints, is_rebuild: bool = False, even_in_place: bool = False) -> Moment | None:
        """None if the hop has to wait, or unless `even_in_place` if nothing has moved. A build has no `starts`."""
        latest = self._latest(starts)
        stays = (
            start is not None and self._sources[name].is_same(start, latest[name]) for name, start in starts.items()
        )
        if all(stays) and not even_in_place:
            self.waiting = None
            return None

        sight = self._look(starts, latest)
        self._refuse_circle(sight)
        newest = chosen = self._newest(sight)
        if newest is not None and self._hop.history and not is_rebuild:
            chosen = self._next_commit(sight) or newest
            self._passable = None if chosen == newest else chosen
        elif newest is not None and not sight.is_build:
            chosen = self._at_meeting(sight, newest) or newest
        if chosen == newest:
            self._arrange_meetings(sight, newest or {})
        if chosen is None:
            return None

        ends = {
            each.name: self._end(each, chosen[each.place], starts[each.name], latest[each.name])
            for each in sight.reaches
        }
        return Moment(ends, chosen, has_more=chosen != newest)

    def note(self, target: HudiTable | None, moment: Moment) -> dict[str, str]:
        base = place(self._hop.table)
        return note(target, lineage.NOTE, {relative(origin, base): at for origin, at in moment.positions.items()})
