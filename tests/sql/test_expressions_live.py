"""Spark itself confirms the kept answers, and judges cases that no run has seen before."""

import os
import random
from contextlib import closing

import pytest

import families
from parka_answers import Verdict, faults, having, judge, tally, verdict
from spark_answers import Answer, LiveSpark, read_kept
from sql_cases import family, fresh_cases, kept_cases
from support import soak_count

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with closing(LiveSpark(tmp_path_factory.mktemp("spark"))) as live:
        yield live


@pytest.mark.parametrize("name", families.NAMES)
def test_the_kept_answers_are_sparks(spark, name):
    cases = kept_cases(name)
    kept = {text: fields for text, *fields in read_kept(f"{name}.tsv")}
    assert kept.keys() == {case.text for case in cases}, f"run `./dev answers {name}`"
    answers = spark.answers(cases)
    # Transcendental functions may differ in the last digit from one processor or JVM to the next.
    exact = [case.text for case in cases if not case.template.ulps]
    assert {text: kept[text] for text in exact} == {text: answers[text].fields() for text in exact}
    for case in cases:
        if case.template.ulps and not (kept[case.text][0] == "error" and answers[case.text].error):
            assert verdict(case, Answer.of_fields(*kept[case.text]), answers[case.text]) == Verdict.SAME, case.text


def test_the_kept_function_names_are_sparks(spark):
    assert [name for (name,) in read_kept("functions.txt")] == spark.function_names()


def test_fresh_cases_give_sparks_value_or_an_error(spark):
    """Only the soak draws a new seed, so that other runs repeat. PARKA_SEED gives it the seed of a failure."""
    seed = int(os.environ.get("PARKA_SEED", soak_count(0, random.randrange(10**9))))
    count = soak_count(500, 20_000)
    cases = fresh_cases([(name, each) for name in families.NAMES for each in family(name).TEMPLATES], count, seed)
    outcomes = judge(cases, spark.answers(cases))
    summary = f"seed {seed}, {tally(outcomes)}"
    print(summary)
    if found := faults(outcomes):
        pytest.fail("\n".join([summary, *map(str, found[:50])]), pytrace=False)
    assert len(cases) == count
    assert len(having(outcomes, Verdict.SAME)) > 0.75 * count, summary
