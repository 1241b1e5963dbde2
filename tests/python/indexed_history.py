"""Random histories of tables whose keys are unique across partitions."""

from collections import defaultdict

import pyarrow as pa
from history_model import Model
from random_history import History


class GlobalModel(Model):
    """The first `width` values of an identity are the key, and a row takes the place of its key in any partition."""

    def __init__(self, width, *arguments):
        super().__init__(*arguments)
        self.width = width

    def places(self, row):
        key = self.key(row)[: self.width]
        return [place for place in [*self.rows, *self.tombstones] if place[: self.width] == key]

    def put(self, row):
        self.remove(place for place in self.places(row) if place != self.key(row))
        super().put(row)

    def empty(self, replaced):
        """A tombstone belongs to the table, unless that has only one partition."""
        self.remove(filter(replaced, [*self.rows, *(self.tombstones if self.width == len(self.identity) else ())]))

    def upsert(self, batch):
        by_key = defaultdict(list)
        for row in batch:
            by_key[self.key(row)[: self.width]].append(row)
        for rows in by_key.values():
            self.apply(next(iter(self.places(rows[0])), self.key(rows[0])), rows)


class GlobalHistory(History):
    INDEX = None  # The default.

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.model = GlobalModel(len(self.key), self.identity, list(self.ordering))

    def with_new_keys(self, rows):
        rows = {self.model.key(row)[: len(self.key)]: row for row in rows}.values()
        return [row for row in rows if not self.model.rows.keys() & self.model.places(row)]

    def append(self, rows=None):
        fresh = self.with_new_keys(rows or self.random_rows())
        self.model.remove(place for row in fresh for place in self.model.places(row))
        self.model.upsert(fresh)
        return self.table.append(self.stream(fresh))

    def delete_keys(self):
        """Any partition columns are passed over."""
        names, rows = self.rng.choice([self.identity, list(self.key)]), self.random_rows()[: self.num_keys // 2]
        self.model.remove(place for row in rows for place in self.model.places(row))
        return self.table.delete_keys(self.stream(rows, pa.schema(map(self.schema.field, names))))

    def overwrite(self):
        """Without the keys of other partitions, which would be refused."""
        rows, only_partitions, width = self.random_rows(), self.rng.random() < 0.7, len(self.key)
        partition = self.model.key(rows[0])[width:]
        if only_partitions:
            rows = [
                row
                for row in rows
                if all(place[width:] == partition for place in [self.model.key(row), *self.model.places(row)])
            ]
        ended = (
            {place for row in rows for place in self.model.places(row)} if only_partitions else self.model.tombstones
        )
        self.model.remove(place for place in ended if place not in self.model.rows)
        self.model.overwrite(rows, lambda key: not only_partitions or (rows and key[width:] == partition))
        return self.table.overwrite(self.stream(rows), only_partitions)
