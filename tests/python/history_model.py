"""What a table must hold after each write, as plain dictionaries that know nothing of files."""

from collections import Counter, defaultdict

from rowsets import FLAG


class Model:
    """A row's identity is its key and partition values. `ordering` is empty where the later write wins."""

    def __init__(self, identity, ordering):
        self.identity, self.ordering = identity, ordering
        self.rows = {}
        self.tombstones = {}  # The ordering value that a deleted key's next row must reach.
        self.begin()

    def begin(self):
        """Starts the record of one commit."""
        self.changes, self.late = [], 0

    def key(self, row):
        return tuple(row[name] for name in self.identity)

    def order(self, row):
        """None for a row that goes by commit order alone."""
        order = tuple(row[name] for name in self.ordering)
        return order if order and None not in order else None

    def counts(self):
        ops = Counter(op for op, _, _ in self.changes)
        return ops["i"], ops["u"], ops["d"], self.late

    def put(self, row):
        key, row = self.key(row), {name: value for name, value in row.items() if name != FLAG}
        self.changes.append(("u" if key in self.rows else "i", self.rows.get(key), row))
        self.tombstones.pop(key, None)
        self.rows[key] = row

    def remove(self, keys):
        for key in list(keys):
            self.tombstones.pop(key, None)
            if key in self.rows:
                self.changes.append(("d", self.rows.pop(key), None))

    def apply(self, key, rows):
        """The rows of one key, one by one. Those that lose to an earlier one are late, and so is a best that loses."""
        winner = None
        standing = self.order(self.rows[key]) if key in self.rows else self.tombstones.get(key)
        for row in rows:
            if self.order(row) is None or standing is None or self.order(row) >= standing:
                winner, standing = row, self.order(row)
        best = None
        for order in map(self.order, rows):
            if None not in (order, best) and order < best:
                self.late += 1
            else:
                best = order
        if winner is None:  # Deleting what is already deleted is not late.
            self.late += key in self.rows or not max(reversed(rows), key=self.order).get(FLAG)
        elif not winner.get(FLAG):
            self.put(winner)
        else:
            self.remove([key])
            if standing is not None:
                self.tombstones[key] = standing

    def upsert(self, batch):
        by_key = defaultdict(list)
        for row in batch:
            by_key[self.key(row)].append(row)
        for key, rows in by_key.items():
            self.apply(key, rows)

    def empty(self, replaced):
        """Removes the partitions of the identities that `replaced` accepts."""
        self.remove(filter(replaced, [*self.rows, *self.tombstones]))

    def overwrite(self, batch, replaced):
        self.empty(replaced)
        self.upsert(batch)
