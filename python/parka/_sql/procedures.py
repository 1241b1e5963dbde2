"""CALL, with the names of Hudi's procedures and of their arguments."""

from collections.abc import Callable

import pyarrow as pa
from sqlglot import exp

from .._errors import BadInputError, UnsupportedError
from .._records import Step
from .._result import Result, of_rows
from .._table import HudiTable
from . import reports
from .catalog import Catalog, Name
from .syntax import constant, refuse, sql_text

Arguments = dict[str, str]


def _count(given: Arguments, name: str, default: int) -> int:
    text = given.get(name, str(default))
    if not text.isdecimal():
        raise BadInputError(f"{name} must be a whole number, not '{text}'")
    return int(text)


def _with_options(table: HudiTable, given: Arguments, names: dict[str, str]) -> HudiTable:
    """`names` maps arguments to the options that they stand for."""
    pairs = [pair.partition("=") for pair in given.get("options", "").split(",") if pair.strip()]
    options = {name.strip(): value.strip() for name, _, value in pairs}
    return table._with_options(options | {names[name]: value for name, value in given.items() if name in names})


def _plans(steps: list[Step], size: str, state: str) -> Result:
    columns: dict[str, pa.DataType] = {"timestamp": pa.string(), size: pa.int64(), "state": pa.string()}
    return of_rows(columns, ((step.instant, step.file_groups, state) for step in steps))


def _run_compaction(table: HudiTable, given: Arguments) -> Result:
    operation = given.get("op", "run").lower()
    if operation not in ("run", "schedule", "scheduleandexecute"):
        raise refuse(f"op => '{operation}', unlike 'run' and 'schedule',")
    steps = _with_options(table, given, {}).compact(schedule_only=operation == "schedule")
    return _plans(steps, "operation_size", "REQUESTED" if operation == "schedule" else "COMPLETED")


def _run_clustering(table: HudiTable, given: Arguments) -> Result:
    order = [name.strip() for name in given["order"].split(",")] if "order" in given else None
    return _plans(_with_options(table, given, {}).cluster(order), "input_group_size", "COMPLETED")


def _run_clean(table: HudiTable, given: Arguments) -> Result:
    names = {
        "clean_policy": "hoodie.clean.policy",
        "retain_commits": "hoodie.clean.commits.retained",
        "hours_retained": "hoodie.clean.hours.retained",
        "file_versions_retained": "hoodie.clean.fileversions.retained",
    }
    steps = _with_options(table, given, names).clean()
    return of_rows(reports.columns("start_clean_time", "total_files_deleted"), ((s.instant, s.files) for s in steps))


def _archive_commits(table: HudiTable, given: Arguments) -> Result:
    names = {"min_commits": "hoodie.keep.min.commits", "max_commits": "hoodie.keep.max.commits"}
    steps = _with_options(table, given, names).archive()
    return of_rows(reports.columns("", "result archived_instants"), [(0, sum(len(step.instants) for step in steps))])


def _show_commits(table: HudiTable, given: Arguments) -> Result:
    return reports.commits(table, _count(given, "limit", 10))


def _create_savepoint(table: HudiTable, given: Arguments) -> Result:
    table.savepoint(given.get("commit_time") or None)
    return of_rows({"create_savepoint_result": pa.bool_()}, [[True]])


def _rollback_to_instant(table: HudiTable, given: Arguments) -> Result:
    if not given.get("instant_time"):
        raise BadInputError("rollback_to_instant needs instant_time")
    table.rollback(given["instant_time"])
    return of_rows({"rollback_result": pa.bool_()}, [[True]])


def _change_version(table: HudiTable, given: Arguments) -> Result:
    versions = {"SIX": 6, "EIGHT": 8, "NINE": 9, "TEN": 10}
    wanted = given.get("to_version", "").upper()
    if wanted not in versions and not wanted.isdecimal():
        raise BadInputError(f"to_version must be 'SIX', 'EIGHT' or 'NINE', not '{wanted}'")
    table.set_version(versions.get(wanted) or int(wanted))
    return of_rows({"result": pa.bool_()}, [[True]])


# Each with the arguments that may come by position, in Hudi's order, and those that only come by name.
_PROCEDURES: dict[str, tuple[Callable[[HudiTable, Arguments], Result], str, str]] = {
    "run_compaction": (_run_compaction, "op table path", "options"),
    "run_clustering": (_run_clustering, "table path", "order options"),
    "run_clean": (
        _run_clean,
        "table",
        "path clean_policy retain_commits hours_retained file_versions_retained options",
    ),
    "archive_commits": (_archive_commits, "table path min_commits max_commits", ""),
    "show_commits": (_show_commits, "table limit", "path"),
    "create_savepoint": (_create_savepoint, "table commit_time", "path"),
    "rollback_to_instant": (_rollback_to_instant, "table instant_time", "path"),
    "upgrade_table": (_change_version, "table to_version", "path"),
    "downgrade_table": (_change_version, "table to_version", "path"),
}


def _arguments(function: exp.Expr, positional: list[str], named: list[str]) -> Arguments:
    given: Arguments = {}
    for position, argument in enumerate(function.expressions):
        if isinstance(argument, exp.Kwarg):
            name, value = argument.this.name.lower(), argument.expression
        else:
            name, value = positional[position] if position < len(positional) else f"number {position + 1}", argument
        if name not in positional + named:
            known = ", ".join(positional + named)
            raise UnsupportedError(f"the argument {name} of {function.name} is not supported; there are: {known}")
        if name in given:
            raise BadInputError(f"the argument {name} is given twice")
        given[name] = constant(value, name)
    return given


def call(function: exp.Expr, catalog: Catalog) -> Result:
    function = function.expression if isinstance(function, exp.Dot) else function
    if not isinstance(function, exp.Anonymous) or function.name.lower() not in _PROCEDURES:
        name = sql_text(function).partition("(")[0].lower()
        raise UnsupportedError(f"the procedure {name} is not supported; there are: {', '.join(_PROCEDURES)}")
    procedure, positional, named = _PROCEDURES[function.name.lower()]
    given = _arguments(function, positional.split(), named.split())
    if ("table" in given) == ("path" in given):
        raise BadInputError(f"{function.name} needs either a table or a path")
    table = catalog.table(Name.of_text(given["table"])) if "table" in given else catalog.open(given["path"])
    return procedure(table, given)
