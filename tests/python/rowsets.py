"""Compares query results as multisets of rows, and replays changes onto them."""

from collections import Counter

import parka

FLAG = "_hoodie_is_deleted"


def frozen(value):
    """A hashable form in which NaN equals NaN, 0.0 is not -0.0, and maps and members have no order."""
    if isinstance(value, dict):
        return frozenset((name, frozen(member)) for name, member in value.items())
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        return frozenset((key, frozen(member)) for key, member in value)
    if isinstance(value, list | tuple):
        return tuple(map(frozen, value))
    return value.hex() if isinstance(value, float) else value


def rows_of(source):
    table = source.to_arrow() if hasattr(source, "to_arrow") else source
    if hasattr(table, "validate"):
        table = table.combine_chunks()
        table.validate(full=True)
        return table.to_pylist()
    return list(table)


def without_nulls(value):
    """So that a row from before a column was added equals the same row from after."""
    if isinstance(value, dict):
        return {name: without_nulls(member) for name, member in value.items() if member is not None}
    return value


def assert_same_rows(found, wanted, what=""):
    found, wanted = rows_of(found), rows_of(wanted)
    if sorted(map(repr, found)) == sorted(map(repr, wanted)):
        return
    surplus = Counter(map(frozen, found))
    surplus.subtract(map(frozen, wanted))
    extra = [row for row in found if surplus[frozen(row)] > 0]
    missing = [row for row in wanted if surplus[frozen(row)] < 0]
    if extra or missing:
        raise AssertionError(f"{what}: {len(extra)} extra rows {extra[:3]}, {len(missing)} missing {missing[:3]}")


def values(scan, *columns):
    """The sorted values of one column, or tuples of several."""
    picked = sorted((tuple(row[name] for name in columns) for row in rows_of(scan)), key=repr)
    return [row[0] for row in picked] if len(columns) == 1 else picked


def changes(scan, column):
    """CDC rows as sorted (op, before, after), with one column standing for each image."""
    sides = [(row["op"], row["before"], row["after"]) for row in rows_of(scan)]
    return sorted(((op, old and old[column], new and new[column]) for op, old, new in sides), key=repr)


def keyed(rows, identity):
    """Rows by the columns that identify them. None may be there twice."""
    rows = rows_of(rows)
    state = {tuple(row[name] for name in identity): row for row in rows}
    assert len(state) == len(rows), "a key is there twice"
    return state


def replay_cdc(rows, cdc, identity):
    """Applies changes in the order in which they come. Each must find the row that it says was there."""
    state = keyed(rows, identity)
    for change in rows_of(cdc):
        before, after = change["before"], change["after"]
        assert (before is None, after is None) == (change["op"] == "i", change["op"] == "d"), change
        key = tuple((after or before)[name] for name in identity)
        assert_same_rows([without_nulls(before)], [without_nulls(state.pop(key, None))], "the row before")
        if after is not None:
            state[key] = after
    return list(state.values())


def apply_incremental(rows, incremental, identity):
    """A removed key must have been there, and must have nothing but its identity."""
    state = keyed(rows, identity)
    for key, row in keyed(incremental, identity).items():
        if row.pop(FLAG):
            assert set(without_nulls(row)) <= set(identity), row
            del state[key]
        else:
            state[key] = row
    return list(state.values())


def assert_replaced_rows_balance(table, start, end, before, after):
    """The rows `before`, less the replaced ones and with the changed ones, are the rows `after`."""
    changed = [row for row in rows_of(table.read_incremental(start, end, deletes=True)) if not row[FLAG]]
    sides = [*before, *changed], [*after, *rows_of(table.read_replaced(start, end))]
    assert_same_rows(*([without_nulls(row | {FLAG: None}) for row in side] for side in sides), f"({start}, {end}]")


def assert_changes_rebuild(table, start, end, before, after, identity):
    """Each kind of change query must lead from the rows `before` to the rows `after`."""
    wanted = [without_nulls(row) for row in after]
    replayed = replay_cdc(before, table.read_cdc(start, end), identity)
    assert_same_rows(map(without_nulls, replayed), wanted, f"CDC of ({start}, {end}]")
    applied = apply_incremental(before, table.read_incremental(start, end, deletes=True), identity)
    assert_same_rows(
        [without_nulls(row | {FLAG: None}) for row in applied],
        [without_nulls(row | {FLAG: None}) for row in after],
        f"incremental of ({start}, {end}]",
    )
    try:
        assert_replaced_rows_balance(table, start, end, before, after)
    except parka.UnsupportedError as refusal:
        assert "partial update mode" in str(refusal)
