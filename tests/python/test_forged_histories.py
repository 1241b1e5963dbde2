"""Seeded histories of a writer that logs blindly, as Spark and Flink do, so that the reader has to judge every row."""

import random
from collections import defaultdict
from itertools import combinations

import pyarrow as pa
import pytest
from forged_blocks import AVRO, META, PARQUET, Data, Deletes, Rollback, at
from forged_tables import SCHEMA, VERSIONS, Base, Forge, Log, row
from rowsets import assert_changes_rebuild, assert_same_rows

from support import soak_count

STAMP, KEYS = META[0], 12


class BlindWriter:
    """Each key belongs to one of two file groups. A log entry is (key, ordering value or None, row or None)."""

    def __init__(self, folder, seed):
        self.rng, self.event_time = random.Random(seed), seed % 5 > 0
        self.forge = Forge(folder, VERSIONS[seed % len(VERSIONS)], event_time=self.event_time)
        self.bases, self.logs = defaultdict(dict), defaultdict(dict)

    def wins(self, later, earlier):
        return not self.event_time or later is None or earlier is None or later >= earlier

    def merged(self, group):
        """The logs are folded first, and the result meets the base row."""
        folded, rows = {}, dict(self.bases[group])
        for _, entries in sorted(self.logs[group].items()):
            for key, order, new in entries:
                earlier = folded.get(key)
                deleted_twice = earlier == (None, None) and new is None
                if not deleted_twice and (earlier is None or self.wins(order, earlier[0])):
                    folded[key] = order, new
        for key, (order, new) in folded.items():
            if key not in rows or self.wins(order, rows[key]["ts"]):
                rows[key] = new
        return {key: kept for key, kept in rows.items() if kept}

    def rows(self):
        return [*self.merged(0).values(), *self.merged(1).values()]

    def random_log(self, step, group):
        blocks, entries = [], []
        for _ in range(self.rng.choice([1, 1, 3])):
            keys = self.rng.choices(range(group, KEYS, 2), k=self.rng.randint(1, 5))
            if self.rng.random() < 0.35:
                orders = [None, None, *range(6)] if self.forge.version > 3 else [None]
                blocks.append(Deletes({key: self.rng.choice(orders) for key in keys}))
                entries += [(key, order, None) for key, order in blocks[-1].keys.items()]
            else:
                rows = [row(key, self.rng.randrange(6), f"{step}:{self.rng.random():.4}", since=step) for key in keys]
                blocks.append(Data(rows, self.rng.choice([AVRO, PARQUET])))
                entries += [(new["id"], new["ts"], new) for new in rows]
        append = self.forge.version < 8 and bool(self.logs[group]) and self.rng.random() < 0.5
        return Log(*blocks, group=f"g{group}", append=append), entries

    def write(self, step):
        """Gives the requested time of the commit that it makes, which completes half a step after `step`."""
        group, chance = self.rng.randrange(2), self.rng.random()
        if chance < 0.2 and self.logs[group]:
            self.bases[group], self.logs[group] = self.merged(group), {}
            self.forge.commit(step, Base(list(self.bases[group].values()), f"g{group}"), operation="COMPACT")
            return step
        if chance > 0.8 and self.forge.version < 8 and step > 1:
            self.forge.put(step - 0.2, self.random_log(step - 0.2, group)[0])
            self.forge.put(step - 0.1, Log(Rollback(step - 0.2), group=f"g{group}"))
        begun = step - 2.25 if chance > 0.7 and self.forge.version >= 8 and step > 3 else step
        log, self.logs[group][begun] = self.random_log(begun, group)
        self.forge.commit(begun, log, done=step + 0.5)
        return begun


def unstamped(rows):
    return [{name: kept[name] for name in SCHEMA.names} for kept in rows]


@pytest.mark.parametrize("seed", range(soak_count(30, 1500)))
def test_history(tmp_path, seed):
    writer = BlindWriter(tmp_path, seed)
    states = [(writer.write(step), at(step + 0.5), writer.rows()) for step in range(1, 15)]
    if seed % 7 < 3:
        writer.forge.archive(*sorted(begun for begun, _, _ in states)[:6])
    table = writer.forge.open(writer.rng.choice([None, "2KB"]))  # Under the second, all work is done in pieces.
    for _, time, rows in states:
        assert_same_rows(table.read_snapshot(time, "completion", columns=[STAMP, *SCHEMA.names]), rows, time)
    for first, last in writer.rng.sample(list(combinations(range(len(states)), 2)), 10):
        (_, start, before), (_, end, after) = states[first], states[last]
        assert_changes_rebuild(table, start, end, unstamped(before), unstamped(after), ["id"])
        stamps = {at(begun) for begun, _, _ in states[first + 1 : last + 1]}
        assert_same_rows(table.read_incremental(start, end), unstamped(r for r in after if r[STAMP] in stamps))

    rows = {kept["id"]: kept for kept in unstamped(writer.rows())}
    assert_same_rows(table.read_snapshot(), rows.values())
    if writer.forge.version == 9:  # What parka writes over such slices must win, though old rows lie in wait.
        newer = [row(key, rows[key]["ts"] if key in rows else 9, "parka") for key in range(0, KEYS, 3)]
        commit = table.upsert(pa.Table.from_pylist(newer))
        assert_same_rows(table.read_snapshot(), (rows | {new["id"]: new for new in newer}).values())
        assert_same_rows(table.read_incremental(states[-1][1], commit), newer)
