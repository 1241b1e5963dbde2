"""Records Spark's answers to the kept cases of the named families, or of all, and which of them parka refuses."""

import sys
import tempfile
from contextlib import closing

import families
from parka_answers import Verdict, faults, having, judge, tally
from spark_answers import LiveSpark, read_kept, write_kept
from sql_cases import kept_cases


def kept_refusals(name):
    return {text for text, _ in read_kept(f"{name}.refused.tsv")}


def record(name, spark):
    cases = kept_cases(name)
    wanted = spark.answers(cases)
    write_kept(f"{name}.tsv", ([text, *answer.fields()] for text, answer in wanted.items()))
    outcomes = judge(cases, wanted, kept_refusals(name))
    refusals = ([each.case.text, each.parka.message[:100].strip()] for each in having(outcomes, Verdict.REFUSED))
    write_kept(f"{name}.refused.tsv", refusals)
    return outcomes


def record_function_names(spark):
    write_kept("functions.txt", ([name] for name in spark.function_names()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, closing(LiveSpark(scratch)) as live:
        record_function_names(live)
        for family in sys.argv[1:] or families.NAMES:
            recorded = record(family, live)
            print(f"{family}: {tally(recorded)}", *faults(recorded), sep="\n")
