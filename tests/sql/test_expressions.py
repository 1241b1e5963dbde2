"""parka's SQL gives Spark's value or an error, judged by the answers of Spark that are kept in `answers`."""

import re
from functools import cache

import pytest
import sql_reference

import families
import parka
from parka_answers import SPARK_NAMES, Verdict, faults, having, judge
from record_answers import kept_refusals
from spark_answers import kept_answers, read_kept
from sql_cases import kept_cases

# These of Spark's functions are written without parentheses after them.
KEYWORDS = "and between case div ilike in like not or regexp rlike when"
USE = re.compile(rf"\w+(?=\()|\b(?:{KEYWORDS.replace(' ', '|')})\b|<=>|->|[<>!=]=|<>|\|\||(?<!\()\*|[-+/%&|^~!<>=]")
# What holds names and signs that are no use of a function: texts, the parameters of types, and signed numbers.
NO_USE = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\b(?:array|map|struct)<.*?>+|\bas \w+\(|(?<=[(e])-\d""")


@cache
def outcomes_of(name):
    cases, wanted = kept_cases(name), kept_answers(name)
    missing = [case.text for case in cases if case.text not in wanted]
    assert not missing, f"{len(missing)} cases have no kept answer: run `./dev answers {name}`. One is {missing[0]}"
    return judge(cases, wanted, kept_refusals(name))


def has_value(outcome):
    rows = outcome.spark.value if outcome.case.is_query else [[outcome.spark.value]]
    return any(value is not None for row in rows for value in row)


def agreed_values():
    """The outcomes in which both engines gave the same value, and not just null."""
    same = (each for name in families.NAMES for each in having(outcomes_of(name), Verdict.SAME))
    return [each for each in same if has_value(each)]


def listed(outcomes):
    return "\n".join([f"{len(outcomes)} cases, the shortest first:", *map(str, outcomes[:20])])


@pytest.mark.parametrize("name", families.NAMES)
def test_no_case_differs_silently(name):
    if found := faults(outcomes_of(name)):
        pytest.fail(listed(found), pytrace=False)


@pytest.mark.parametrize("name", families.NAMES)
def test_only_the_listed_cases_are_refused(name):
    allowed = kept_refusals(name)
    if new := [each for each in having(outcomes_of(name), Verdict.REFUSED) if each.case.text not in allowed]:
        pytest.fail(f"If these are meant to be refused, run `./dev answers {name}`. {listed(new)}", pytrace=False)


def test_nine_in_ten_everyday_edges_give_sparks_value():
    outcomes = outcomes_of("edges")
    assert len(having(outcomes, Verdict.SAME)) >= 0.9 * len(outcomes), listed(having(outcomes, Verdict.REFUSED))


@pytest.fixture(scope="module", autouse=True)
def whole_table():
    from parka._sql.spark import functions

    functions.import_all()


def spark_functions():
    return {name for (name,) in read_kept("functions.txt")}


def test_each_supported_function_has_given_sparks_value():
    from parka._sql.spark.registry import ENTRIES

    shown = {name for each in agreed_values() for name in USE.findall(NO_USE.sub(" ", each.case.sql.lower()))}
    supported = {name for name in ENTRIES if name in spark_functions() or name.isidentifier()}
    assert supported
    assert supported <= shown, f"no kept case shows {' '.join(sorted(supported - shown))}"


def test_the_page_of_functions_is_current():
    assert sql_reference.PAGE.read_text() == sql_reference.page(), "run: python tools/sql_reference.py"


def is_refused_by_name(name):
    """The parser knows how many arguments some functions take, so several counts are tried."""
    forms = [f"{name}({', '.join('1' * count)})" for count in range(4)]
    refused = False
    for form in forms if name.isidentifier() else [f"1 {name} 1", f"{name} 1"]:
        try:
            parka.sql(f"SELECT {form}").to_arrow()
        except parka.ParkaError as error:
            refused |= isinstance(error, parka.UnsupportedError) and name in str(error).lower()
        else:
            return False
    return refused


def test_each_other_function_of_spark_is_refused_by_name():
    from parka._sql.spark.registry import ENTRIES
    from parka._sql.spark.spark_names import SPARK_FUNCTIONS

    assert len(spark_functions()) > 400
    assert spark_functions() <= SPARK_FUNCTIONS
    unnamed = [name for name in sorted(spark_functions() - set(ENTRIES)) if not is_refused_by_name(name)]
    assert not unnamed, f"not refused by name: {' '.join(unnamed)}"


def test_each_rule_for_casts_has_given_sparks_value(monkeypatch):
    """A text does not show its operand's type, so the casts are run again while the rules note their use."""
    from parka._sql.spark.casts import RULES

    casts = [each for each in agreed_values() if re.match(r"(try_)?cast\(", each.case.sql, re.IGNORECASE)]
    used = set()

    def noting(pair, rule):
        return lambda *arguments: used.add(pair) or rule(*arguments)

    for pair, rule in RULES.items():
        monkeypatch.setitem(RULES, pair, noting(pair, rule))
    judge([each.case for each in casts], {each.case.text: each.spark for each in casts})
    assert used
    # A value that has the type already needs no rule, so a kind is cast to itself only if its types have parameters.
    plain = {*SPARK_NAMES.values(), "timestamp"}
    pairs = sorted((source.value, target.value) for source, target in set(RULES) - used)
    unused = [f"{source} to {target}" for source, target in pairs if source != target or source not in plain]
    assert not unused, f"no kept case that starts with CAST shows {', '.join(unused)}"
