"""parka's answers, through `parka.sql`, and the verdict on each beside Spark's."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from enum import Enum

import pyarrow as pa

import parka
from spark_answers import TOO_LARGE, Answer, spelt
from sql_cases import Case, values

BATCH_SIZE = 24
MICROS_PER_DAY = 86_400_000_000
REFUSAL, CRASH = "refusal", "crash"
SPARK_NAMES = {
    pa.null(): "void",
    pa.bool_(): "boolean",
    pa.int8(): "tinyint",
    pa.int16(): "smallint",
    pa.int32(): "int",
    pa.int64(): "bigint",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.string(): "string",
    pa.large_string(): "string",
    pa.binary(): "binary",
    pa.large_binary(): "binary",
    pa.date32(): "date",
    pa.timestamp("us"): "timestamp_ntz",
    pa.duration("us"): "interval",
    pa.month_day_nano_interval(): "interval",
}


def is_list(kind):
    return pa.types.is_list(kind) or pa.types.is_large_list(kind)


def spark_name(kind):
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})"
    if pa.types.is_timestamp(kind) and kind.tz and kind.unit == "us":
        return "timestamp"
    if pa.types.is_map(kind):
        return f"map<{spark_name(kind.key_type)},{spark_name(kind.item_type)}>"
    if is_list(kind):
        return f"array<{spark_name(kind.value_type)}>"
    if pa.types.is_struct(kind):
        return f"struct<{','.join(f'{member.name}:{spark_name(member.type)}' for member in kind)}>"
    return SPARK_NAMES.get(kind, f"Arrow's {kind}")


def arrow_holds(found, wanted):
    """Arrow's types do not name an interval's fields, and DuckDB exports untyped nulls as integers."""
    wanted = re.sub(r"interval( (year|month|day|hour|minute|second|to)\b)+", "interval", wanted)
    return re.fullmatch(re.escape(wanted).replace("void", "(void|int)"), found) is not None


def plain(scalar):
    """Dates are days, timestamps microseconds, intervals months and microseconds, and decimals and bytes text."""
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_decimal(kind):
        return format(scalar.as_py(), "f")
    if pa.types.is_duration(kind):
        return [0, scalar.value]
    if pa.types.is_interval(kind):
        months, days, nanoseconds = scalar.as_py()
        return [months, days * MICROS_PER_DAY + nanoseconds // 1000]
    if pa.types.is_temporal(kind):
        return scalar.value
    if pa.types.is_map(kind) or is_list(kind):
        return [plain(each) for each in scalar.values]
    if pa.types.is_struct(kind):
        return [plain(scalar[position]) for position in range(kind.num_fields)]
    value = scalar.as_py()
    if isinstance(value, bytes):
        return value.hex()
    return value if isinstance(value, bool | int | float | str) else repr(value)


def _run(zone, query):
    """The table, or the answer that stands for its error."""
    try:
        return parka.sql(f"SET TIME ZONE '{zone}'; {query}").to_arrow()
    except Exception as error:
        message = " ".join(str(error).split())
        if isinstance(error, parka.ParkaError) and not re.search("assertion failure|has been invalidated", message):
            return Answer(error=REFUSAL, message=message)
        return Answer(error=CRASH, message=f"{type(error).__name__}: {message}")


def _query_answer(case):
    table = _run(case.zone, case.sql)
    if isinstance(table, Answer):
        return table
    rows = [[plain(value) for value in row] for row in zip(*table.columns, strict=True)]
    types = ", ".join(map(spark_name, table.schema.types))
    return Answer(types, rows if case.template.ordered else sorted(rows, key=spelt))


def _expression_answers(cases, with_text=True):
    """From one query. If it fails, its error is the answer to each."""
    if len(cases) == 1:
        inner = cases[0].sql
    else:
        inner = ", ".join(f"{case.expression(f'c{number}_')} AS v{number}" for number, case in enumerate(cases))
        if names := [name for number, case in enumerate(cases) for name in case.column_names(f"c{number}_")]:
            inner += f" FROM {values([[value for case in cases for value in case.columns]], names)}"
    results = [f"v{number}" for number in range(len(cases))]
    outer = ", ".join(f"{v}, typeof({v}), {f'CAST({v} AS STRING)' if with_text else 'NULL'}" for v in results)
    table = _run(cases[0].zone, f"SELECT {outer} FROM (SELECT {inner}) AS results({', '.join(results)})")
    if isinstance(table, Answer):
        return [table] * len(cases)
    if table.num_rows != 1:
        return [Answer(f"{table.num_rows} rows")] * len(cases)

    answers, row = [], [column[0] for column in table.columns]
    for value, typeof, text in zip(row[::3], row[1::3], row[2::3], strict=True):
        kind, exported = typeof.as_py(), spark_name(value.type)
        answers.append(
            Answer(kind if arrow_holds(exported, kind) else f"{kind} as {exported}", plain(value), plain(text))
        )
    return answers


class Verdict(Enum):
    SAME = "same"
    BOTH_FAIL = "both fail"
    REFUSED = "refused"
    DIFFERENT = "SILENT DIFFERENCE"
    CRASHED = "CRASH"  # An error that is not parka's own, or an internal one of DuckDB.


@dataclass(frozen=True)
class Outcome:
    case: Case
    verdict: Verdict
    spark: Answer
    parka: Answer

    def __str__(self):
        return f"{self.case.text}\n    spark: {self.spark}\n    parka: {self.parka}"


def _close(found, wanted, ulps):
    if isinstance(found, list) and isinstance(wanted, list) and len(found) == len(wanted):
        return all(_close(*pair, ulps) for pair in zip(found, wanted, strict=True))
    if all(isinstance(number, float) and math.isfinite(number) and number for number in (found, wanted)):
        return abs(found - wanted) <= ulps * math.ulp(wanted)
    return spelt(found) == spelt(wanted)


def _without_minus_zero(rows):
    return sorted(spelt([value + 0.0 if isinstance(value, float) else value for value in row]) for row in rows)


def verdict(case, wanted, found):
    if found.error:
        return Verdict.CRASHED if found.error == CRASH else Verdict.BOTH_FAIL if wanted.error else Verdict.REFUSED
    if wanted.error or not (arrow_holds(found.type, wanted.type) if case.is_query else found.type == wanted.type):
        return Verdict.DIFFERENT
    if spelt(found.value) == spelt(wanted.value):
        return Verdict.SAME if case.is_query or found.text == wanted.text else Verdict.DIFFERENT
    if case.template.gives_keys and _without_minus_zero(found.value) == _without_minus_zero(wanted.value):
        return Verdict.SAME
    return Verdict.SAME if _close(found.value, wanted.value, case.template.ulps) else Verdict.DIFFERENT


def _answer_alone(case, wanted):
    if case.is_query:
        return _query_answer(case)
    (found,) = _expression_answers([case], with_text=not wanted.error)
    if found.error != REFUSAL or wanted.error:
        return found
    # A refusal of the cast to STRING must not hide a wrong value.
    (bare,) = _expression_answers([case], with_text=False)
    if bare.error or verdict(case, replace(wanted, text=None), bare) == Verdict.DIFFERENT:
        return bare
    return replace(found, message=f"in the cast to STRING: {found.message}")


def _answer_together(cases, wanted):
    if len(cases) == 1:
        return [_answer_alone(cases[0], wanted[cases[0].text])]
    found = _expression_answers(cases)
    if not found[0].error and not found[0].type.endswith(" rows"):
        return found
    # Halving would cost more than it saves where many fail.
    size = BATCH_SIZE // 6 if len(cases) > BATCH_SIZE // 3 else 1
    return [answer for part in _parts(cases, size) for answer in _answer_together(part, wanted)]


def _parts(cases, size):
    return [cases[start : start + size] for start in range(0, len(cases), size)]


def judge(cases, wanted, refused=()):
    """The outcome of each case, given Spark's answers by text. `refused` has texts that would only spoil a batch."""
    batches, by_zone = [], defaultdict(list)
    for case in cases:
        if wanted[case.text].error == TOO_LARGE:
            continue
        if case.has_own_rows or wanted[case.text].error or case.text in refused:
            batches.append([case])
        else:
            by_zone[case.zone].append(case)
    batches += [part for together in by_zone.values() for part in _parts(together, BATCH_SIZE)]
    return [
        Outcome(case, verdict(case, wanted[case.text], found), wanted[case.text], found)
        for batch in batches
        for case, found in zip(batch, _answer_together(batch, wanted), strict=True)
    ]


def having(outcomes, *verdicts):
    """The shortest first."""
    return sorted((each for each in outcomes if each.verdict in verdicts), key=lambda each: len(each.case.text))


def faults(outcomes):
    return having(outcomes, Verdict.DIFFERENT, Verdict.CRASHED)


def tally(outcomes):
    counts = (f"{len(having(outcomes, each))} {each.value}" for each in Verdict)
    return f"{len(outcomes)} cases: {', '.join(counts)}"
