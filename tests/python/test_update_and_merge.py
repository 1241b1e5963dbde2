"""Python's `update` and `merge`: their grammar, which is a filter's, and their results, which are delta-rs's."""

import random
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest
from random_filters import random_filter
from test_pushdown import COLUMNS, random_rows
from test_sql_changes import contents, make, tuples

import parka
from support import soak_count

ID = UUID("0190de80-0000-4bbc-a80e-efda686b910f")
NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)


def written(path, rows, table_type="cow", key="id", **layout):
    parka.write_hudi(path, rows, "append", key, table_type=table_type, **layout)
    return parka.HudiTable(path)


def column(table, name):
    return table.read_snapshot().to_arrow().sort_by("id")[name].to_pylist()


def merge(table, source, **options):
    return table.merge(source, predicate="t.id = s.id", source_alias="s", target_alias="t", **options)


def filtered(table, condition):
    return sorted(table.read_snapshot(columns="id", filter=condition).to_arrow()["id"].to_pylist())


def marked_by(table, change):
    """The rows whose column `mark` a change sets to the number that it is given."""
    mark = max(column(table, "mark")) + 1
    change(str(mark))
    return filtered(table, f"mark = {mark}")


@pytest.fixture(scope="module")
def odd_table(tmp_path_factory):
    rows = {
        "id": [1, 2, 3],
        "mark": [0, 0, 0],
        "Name": ["it's", "a\\n", 'say "x" -- `y`'],
        "order": [1, None, 3],
        "my col": ["a%", "ab", None],
        "raw": [b"\0\xff", b"", None],
        "uid": pa.array([ID.bytes, bytes(16), None], pa.uuid()),
        "span": [timedelta(seconds=90), -timedelta(days=1, microseconds=500), None],
        "clock": [time(12), time(0), None],
        "at": [NOON, NOON + timedelta(hours=5), None],
        "flag": [True, False, None],
        "nest": [{"Deep": 1}, {"Deep": 2}, None],
    }
    return written(tmp_path_factory.mktemp("odd"), pa.table(rows))


@pytest.mark.parametrize(
    ("condition", "wanted"),
    [
        ("\"Name\" != 'it''s'", [2, 3]),
        ("name = 'a\\n'", [2]),
        ("name LIKE 'a\\\\_'", [2]),
        ("`Name` == 'say \"x\" -- `y`'", [3]),
        ('"Name" = "Name"', [1, 2, 3]),
        ('"order" NOT BETWEEN -1 AND +2.5', [3]),
        ("\"my col\" LIKE 'a!%' ESCAPE '!'", [1]),
        ("raw = X'00ff'", [1]),
        (f"uid = UUID '{ID}'", [1]),
        ("span = INTERVAL 'PT1M30S' OR span = interval '-P1DT0.0005S'", [1, 2]),
        ("clock > TIME '11:00:00'", [1]),
        ("at = TIMESTAMP '2024-05-01 12:00:00'", [1]),
        ("at > '2024-05-01 12:00:00'", [2]),
        ("flag IS NOT TRUE", [2, 3]),
        ("id NOT IN ()", [1, 2, 3]),
        ('nest."Deep" IN (2, NULL)', [2]),
    ],
)
def test_a_filter_means_the_same_wherever_it_stands(odd_table, condition, wanted):
    """Beside arithmetic, which a filter lacks, it is DuckDB that applies it."""
    table, every_row = odd_table, pa.table({"k": [1, 2, 3]})

    def by_merge(mark):
        table.merge(every_row, "target.id = source.k").when_matched_update({"mark": mark}, condition).execute()

    assert filtered(table, condition) == wanted
    assert marked_by(table, lambda mark: table.update({"mark": mark}, predicate=condition)) == wanted
    assert (
        marked_by(table, lambda mark: table.update({"mark": mark}, predicate=f"({condition}) AND id + 0 = id"))
        == wanted
    )
    assert marked_by(table, by_merge) == wanted


@pytest.mark.parametrize("key", ["id", None])
def test_update_changes_the_rows_that_a_random_filter_passes(tmp_path, key):
    rng = random.Random(key or "no key")
    rows = random_rows(rng, range(0, 600, 5)).drop_columns(["raw", "clock"])
    table = written(tmp_path, rows.append_column("mark", pa.repeat(0, len(rows))), "mor", key, partition_by="flag")
    values = [row for row in rows.to_pylist() if "\0" not in (row["text"] or "") and "\\" not in (row["text"] or "")]
    conditions = [random_filter(rng, rows.schema, values) for _ in range(soak_count(20, 500))]
    conditions += [("price", ">", Decimal("1.005")), [("single", "IN", COLUMNS["single"][1][:6]), ("id", "<", 300)]]
    conditions += ["_hoodie_partition_path = 'true'"]
    sizes = set()
    for condition in conditions:
        wanted = filtered(table, condition)
        assert marked_by(table, lambda mark, given=condition: table.update({"mark": mark}, predicate=given)) == wanted
        sizes.add(len(wanted))
    assert len(sizes) > 10
    assert len(column(table, "id")) == len(rows)


def test_values_and_targets_are_standard_sql_too(tmp_path):
    table = written(tmp_path, pa.table({"id": [1], "a": ["x"], "B": ["y"], "c": ["z"], "s": [{"m": 1}]}))
    table.update({'"a"': '"B"', "`B`": "'it''s \\t' /* it's */ || :end -- \"", 's."m"': "2"}, parameters={"end": "\\'"})
    assert contents(table) == [(1, "y", "it's \\t\\'", "z", {"m": 2})]
    for predicate in ("a = 'x", 'a = "oslo"', "", [], "INTERVAL 'P1M' > now() - now()", [("nope", "=", 1)]):
        with pytest.raises(parka.BadInputError):
            table.update({"c": "'changed'"}, predicate=predicate)
    assert column(table, "c") == ["z"]


def test_update_in_python(tmp_path):
    table = make(tmp_path)
    commit = table.update({"n": "n + :step"}, {"note": "it's"}, "id > :least", parameters={"step": 5, "least": 1})
    assert (commit, commit.num_updates) == (table.latest_commit(), 1)
    assert contents(table) == [(1, 0, "a", "x"), (2, 5, "it's", "y")]
    for wrong in ({"updates": {"n": 1}}, {}, {"updates": {"n": "1; DELETE FROM t"}}, {"new_values": {"nope": 1}}):
        with pytest.raises(parka.BadInputError):
            table.update(**wrong)
    assert table.latest_commit() == commit


def test_merge_in_python_does_what_delta_rs_does(tmp_path):
    from deltalake import DeltaTable, write_deltalake

    table = make(tmp_path / "hudi", values=", ".join(f"({key}, {key}, 'old', 'x')" for key in range(1, 7)))
    write_deltalake(tmp_path / "delta", table.read_snapshot().to_arrow())
    delta = DeltaTable(tmp_path / "delta")
    source = pa.table(
        {"id": [1, 2, 3, 7, 8], "n": [10, 20, 30, 70, 80], "note": ["new"] * 5, "part": ["y"] * 5}, table.schema
    )
    for target in (table, delta):
        (
            target.merge(source, predicate="t.id = s.id", source_alias="s", target_alias="t")
            .when_matched_delete("s.n = 10")
            .when_matched_update({"n": "t.n + s.n"}, "s.n = 20")
            .when_matched_update_all(except_cols=["note"])
            .when_not_matched_insert({"id": "s.id", "part": "'z'"}, "s.id = 7")
            .when_not_matched_insert_all()
            .when_not_matched_by_source_delete("t.id = 4")
            .when_not_matched_by_source_update({"note": "'unseen'"}, "t.id = 5")
            .execute()
        )
        target.update(updates={"n": "n * 2"}, predicate="id > 5")
    assert contents(table) == tuples(delta.to_pyarrow_table(engine="datafusion"))
    assert len(table.timeline()) == 3


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_a_source_may_have_fewer_columns(tmp_path, table_type):
    table = written(tmp_path, pa.table({"id": [1], "name": ["a"], "n": [5]}), table_type)
    source = pa.table({"id": [1, 2], "name": ["b", "c"], "op": ["u", "i"]})
    merge(table, source).when_matched_update_all(except_cols=["op"]).when_not_matched_insert_all().execute()
    assert contents(table) == [(1, "b", 5), (2, "c", None)]
    with pytest.raises(parka.BadInputError, match="the source has no column 'n'"):
        parka.sql("MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *", t=table, s=source)


@pytest.mark.parametrize(("table_type", "key"), [("cow", "id"), ("mor", "id"), ("cow", None)])
def test_merge_schema_adds_the_columns_and_members_that_are_set(tmp_path, table_type, key):
    phones = [[{"home": "h1"}], [{"home": "h2"}], [{"home": "h3"}]]
    table = written(tmp_path, pa.table({"id": [1, 2, 3], "phones": phones}), table_type, key)
    source = pa.table(
        {
            "id": [1, 2, 4],
            "phones": [[{"work": "w1"}], [{"work": "w2"}], [{"work": "w4"}]],
            "my note": ["x", "y", "z"],
            "tiny": pa.array([1, 2, 4], pa.int8()),
            "op": ["u", "note", "i"],
            "nothing": [None] * 3,
        }
    )
    (
        merge(table, source, merge_schema=True)
        .when_matched_update({"my note": 's."my note"'}, "s.op = 'note'")
        .when_matched_update_all(except_cols=["op"])
        .when_not_matched_insert_all(except_cols=["op"])
        .execute()
    )
    assert table.schema.names == ["id", "phones", "my_note", "tiny"]
    assert table.schema.field("tiny").type == pa.int32()
    assert contents(table) == [
        (1, [{"home": None, "work": "w1"}], "x", 1),
        (2, [{"home": "h2", "work": None}], "y", None),
        (3, [{"home": "h3", "work": None}], None, None),
        (4, [{"home": None, "work": "w4"}], "z", 4),
    ]
    assert len(table.timeline()) == 2


def test_merge_schema_does_not_take_a_member_for_a_column(tmp_path):
    table = written(tmp_path, pa.table({"id": [1], "phone": [{"home": "h0"}]}))
    source = pa.table({"id": [1], "home": ["h1"]})
    merge(table, source, merge_schema=True).when_matched_update({"t.phone.home": "s.home"}).execute()
    assert contents(table) == [(1, {"home": "h1"})]


def random_source(rng, new_name):
    keys = rng.sample(range(16), rng.randint(1, 8))
    values = {"n": lambda: rng.randrange(9), "Name": lambda: rng.choice(["a", "it's", "b\\", "Name"])}
    values |= {"note": lambda: rng.choice("xyz"), new_name: lambda: rng.choice("pq")}
    names = ["n", "Name", *rng.sample(["note", new_name], rng.randint(0, 2))]
    kinds = {"n": pa.int64()}
    columns = {
        name: pa.array([values[name]() if rng.random() < 0.8 else None for _ in keys], kinds.get(name, pa.string()))
        for name in names
    }
    return pa.table({"id": keys, **columns})


def random_clauses(rng, source):
    """The methods of a merger to call, each with its arguments."""

    def test(sides):
        side = rng.choice(sides)
        tests = [
            "{}.n % 3 = 1",
            "{}.\"Name\" != 'it''s'",
            "{}.\"Name\" = 'b\\'",
            "{}.n IS NULL",
            "{}.id NOT IN (1, 4, 7)",
        ]
        return rng.choice(tests).format(side)

    def updates(sides):
        side = rng.choice(sides)
        values = {"n": f"coalesce({side}.n, 0) + 1", "note": f"upper({side}.\"Name\") || '''\\'"}
        return dict(rng.sample(sorted(values.items()), rng.randint(1, 2)))

    def excepted():
        return [name for name in source.column_names[1:] if rng.random() < 0.2]

    kinds = {
        "matched": (
            "st",
            [("update", {"updates": updates("st")}), ("update_all", {"except_cols": excepted()}), ("delete", {})],
        ),
        "not_matched": (
            "s",
            [("insert", {"updates": {"id": "s.id", **updates("s")}}), ("insert_all", {"except_cols": excepted()})],
        ),
        "not_matched_by_source": ("t", [("update", {"updates": updates("t")}), ("delete", {})]),
    }
    clauses = []
    for kind in rng.sample(list(kinds), rng.randint(2, 3)):
        sides, actions = kinds[kind]
        for is_last, (action, arguments) in enumerate(rng.sample(actions, 2)):
            predicate = None if is_last and action != "delete" else test(sides)
            clauses.append((f"when_{kind}_{action}", arguments | {"predicate": predicate}))
    return clauses


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_random_merges_do_what_delta_rs_does(tmp_path, table_type):
    from deltalake import DeltaTable, write_deltalake

    first = pa.table({"id": [1, 2], "n": [0, 1], "Name": ["a", "it's"], "note": ["x", "y"]})
    table, sizes = written(tmp_path / "hudi", first, table_type), set()
    write_deltalake(tmp_path / "delta", first)
    delta = DeltaTable(tmp_path / "delta")
    for seed in range(soak_count(20, 300)):
        rng = random.Random(f"{table_type} {seed}")
        source = random_source(rng, f"new{seed // 6 % 5}")
        clauses, merge_schema = random_clauses(rng, source), rng.random() < 0.5
        for target in (delta, table):
            merger = merge(target, source, merge_schema=merge_schema)
            for method, arguments in clauses:
                merger = getattr(merger, method)(**arguments)
            merger.execute()
        theirs = delta.to_pyarrow_table(engine="datafusion")
        assert (table.schema.names, contents(table)) == (theirs.column_names, tuples(theirs)), (source, clauses)
        sizes.add(len(theirs))
    assert len(sizes) > 3
    assert len(table.schema) > len(first.schema)


# Each of these gives delta-rs's value, or fails as it does.
STANDARD_EXPRESSIONS = r"""
n / 2; n / -2; n / 2.0; f / 2; n % 4; n / (n - n); n % 0; f / 0; n * 1.5; - n; n & 3; n | 8
trim(s, 'a'); ltrim(s, 'a'); rtrim(s, 'c'); btrim(s, 'ac'); trim(LEADING 'a' FROM s); trim('c' FROM s); trim(s)
concat(s, z); s || z; concat_ws('-', s, z, s); upper(s); lower(s); length(s); reverse(s); replace(s, 'b', 'x')
substr(s, 0, 2); substr(s, -1); substr(s, -2, 5); substr(s, -9, 2); substr(s, 2); substring(s FROM 2 FOR 1)
left(s, -1); right(s, -1); left(s, 2); right(s, 2); lpad(s, 6, 'xy'); rpad(s, 2, 'x'); repeat(s, 2); instr(s, 'b')
split_part(s, 'b', 2); position('b' IN s); translate(s, 'ab', 'x'); ascii(s); md5(s); levenshtein(s, 'b')
regexp_replace(s, '\w', 'x'); regexp_replace(s, '(\w)', '\1\1', 'g'); s LIKE 'a%'; s ILIKE 'A%'; contains(s, 'b')
log(100); log(2, 8); ln(1); log10(1000); power(n, 2); abs(n); round(f); round(f, 1); ceil(f); floor(f); sqrt(abs(f))
coalesce(z, s); nullif(n, 7); greatest(n, 3); least(n, NULL); n IS DISTINCT FROM 7; CASE WHEN n > 0 THEN 1 ELSE 2 END
CAST(s AS INT); TRY_CAST(s AS INT); CAST('12' AS INT); CAST(f AS INT); CAST(n AS TEXT); CAST(f AS DECIMAL(2, 1))
extract(dow FROM d); extract(doy FROM d); extract(week FROM d); date_part('month', d); extract(second FROM t)
to_date('2024-02-03'); to_date(s); d + INTERVAL '1' DAY; items[1]; items[0]; items[-1]; items[9]
"""


def test_expressions_mean_what_they_do_in_delta_rs(tmp_path):
    from deltalake import DeltaTable, write_deltalake

    moment = datetime(2024, 1, 7, 1, 2, 3, 500_000)
    columns = {"id": [1, 2], "n": [7, -7], "f": [2.5, -1.25], "s": ["aabc", None], "items": [[4, 5], []]}
    columns |= {"d": [moment.date(), None], "t": [moment, None], "z": pa.nulls(2, pa.string())}
    rows = pa.table(columns | {"result": pa.nulls(2, pa.string())})
    table = written(tmp_path / "hudi", rows)
    write_deltalake(tmp_path / "delta", rows)
    delta = DeltaTable(tmp_path / "delta")

    def number_or_text(text):
        try:
            return float(text)
        except (TypeError, ValueError):
            return text

    def outcome(update, read, expression, errors):
        try:
            update({"result": f"CAST({expression} AS TEXT)"})
        except errors:
            return "fails"
        return [number_or_text(text) for _, text in sorted(tuples(read().select(["id", "result"])))]

    found, wanted = {}, {}
    for expression in STANDARD_EXPRESSIONS.strip().replace("\n", "; ").split("; "):
        found[expression] = outcome(
            table.update, lambda: table.read_snapshot().to_arrow(), expression, parka.ParkaError
        )
        wanted[expression] = outcome(
            lambda updates: delta.update(updates=updates),
            lambda: delta.to_pyarrow_table(engine="datafusion"),
            expression,
            Exception,
        )
    assert found == wanted
    assert list(wanted.values()).count("fails") < 8

    with pytest.raises(parka.UnsupportedError, match="initcap means one thing"):
        table.update({"result": "initcap(s)"})


def test_delete_takes_any_condition_that_update_does(tmp_path):
    table = written(tmp_path, pa.table({"id": [1, 2, 3, 4], "name": ["Ann", "Bo", "Cy", "Di"]}))
    for change in (table.delete, lambda condition: table.update({"name": "'x'"}, predicate=condition)):
        with pytest.raises(parka.BadInputError, match="word"):
            change("id != 'word'")
    assert table.delete("lower(name) = 'ann' OR id % 2 = 0").num_deletes == 3
    assert column(table, "id") == [3]
