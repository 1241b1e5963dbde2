"""`parka pipeline`."""

import argparse
import json
import logging
import signal
from dataclasses import asdict
from threading import Event

from .._errors import ParkaError, exit_status
from .._logs import LogFormatter
from .._terminal import DiscreetParser, one_line
from .change import position
from .pipeline import Pipeline
from .stage import HopStatus

_log = logging.getLogger("parka")

_USAGE = """parka pipeline run FILE [--once] [--rebuild [HOP...]] [--metrics HOST:PORT]
       parka pipeline status FILE [--json]
       parka pipeline explain FILE [HOP...]
       parka pipeline release FILE [HOP...]"""
_ABOUT = """Keep a chain of derived tables up to date. FILE is TOML, with a [[hop]] for each table.

  run      Follow the sources until SIGTERM or Ctrl-C
  status   Show each hop's checkpoint, lag, rows and last error; exit with 1 if one has stopped
  explain  Say how each hop is kept, and why
  release  Let the sources of retired hops be cleaned"""


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = DiscreetParser(
        "parka pipeline", _USAGE, _ABOUT, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    add = parser.add_argument
    add("action", choices=["run", "status", "explain", "release"], help=argparse.SUPPRESS)
    add("file", help=argparse.SUPPRESS)
    add("hops", nargs="*", default=[], help=argparse.SUPPRESS)
    add("--once", action="store_true", help="catch up, and end")
    add("--rebuild", action="store_true", help="start these hops, or all that read a table, again from a snapshot")
    add("--metrics", metavar="HOST:PORT", help="serve /metrics for Prometheus, and /health")
    add(
        "--log-format", choices=["text", "json"], metavar="FORMAT", help="text (the default) or json, on standard error"
    )
    add("--json", action="store_true", help="print the status as JSON")
    add("-o", "--option", action="append", default=[], metavar="KEY=VALUE", help="a Hudi option for every hop")
    add("--storage-option", action="append", default=[], metavar="KEY=VALUE", help="for S3, where a hop has none")
    add("--memory-limit", metavar="SIZE", help="of each hop, such as 512MB")
    add("--threads", type=int, metavar="N", help="of each hop")
    call = parser.parse_intermixed_args(arguments)
    owners = {"once": "run", "rebuild": "run", "metrics": "run", "log_format": "run", "json": "status"}
    for flag, action in owners.items():
        if getattr(call, flag) and call.action != action:
            parser.error(f"--{flag.replace('_', '-')} belongs to `parka pipeline {action}`")
    if call.hops and not call.rebuild and call.action not in ("explain", "release"):
        parser.error(f"unexpected argument: {call.hops[0]}")
    if not all("=" in option for option in call.option + call.storage_option):
        parser.error("-o and --storage-option take KEY=VALUE")
    return call


def _run(pipeline: Pipeline, call: argparse.Namespace) -> int:
    stop, received = Event(), []

    def finish(number: int, _: object) -> None:
        """A second signal ends the process at once, which loses nothing either."""
        signal.signal(number, signal.SIG_DFL)
        received.append(number)
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, finish)
    try:
        commits = pipeline.run(call.once, call.hops or call.rebuild, stop=stop, metrics=call.metrics)
    except ParkaError as error:
        if call.once or not stop.is_set():
            raise
        return exit_status(error)  # It was printed when the hop stopped.
    if call.once and received:
        return 128 + received[0]
    if call.once and not commits:
        _log.info("Every table is up to date.")
    return 0


def _cells(hop: HopStatus) -> list[str]:
    lag = "" if hop.lag is None else f"{hop.lag:,} {hop.lag_unit.removesuffix('s' * (hop.lag == 1))}"
    if hop.lag_seconds:
        lag += f", {hop.lag_seconds:,.0f} s"
    if hop.checkpoints:
        reached = ", ".join(map(position, hop.checkpoints.values()))
    else:
        reached = json.loads(hop.checkpoint)["to"] if hop.checkpoint else ""
    rows = "" if hop.rows is None else f"{hop.rows:,}"
    return [hop.name, hop.strategy or "", rows, lag, reached if len(reached) <= 48 else reached[:47] + "…"]


def _print_status(hops: list[HopStatus]) -> None:
    lines = [["hop", "strategy", "rows", "lag", "checkpoint"], *map(_cells, hops)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("  ".join(map(str.format, ("{:<{}}", "{:<{}}", "{:>{}}", "{:<{}}", "{:<{}}"), line, widths)).rstrip())
    for hop in hops:
        if hop.reason:
            print(f"\n{hop.name} is recomputed whole, as {hop.reason}.")
        if hop.waiting:
            print(f"\n{hop.name} is waiting, as {hop.waiting}.")
        if failing := [f"{count:,} fail {name}" for name, count in hop.failing.items() if count]:
            print(f"\nOf the rows of {hop.name}, {', '.join(failing)}.")
        if hop.missing_indexes:
            print(f"\n{hop.name} would be quicker with a secondary index on {' and on '.join(hop.missing_indexes)}.")
        if hop.last_error:
            print(f"\nThe last error of {hop.name}: {hop.last_error}")
    if killed := [hop.name for hop in hops if hop.state == "killed"]:
        print(f"\nThe process that ran {', '.join(killed)} was killed, and has not been started again.")


def _load(call: argparse.Namespace) -> Pipeline:
    options, storage = (dict(pair.split("=", 1) for pair in pairs) for pairs in (call.option, call.storage_option))
    return Pipeline.load(
        call.file, options=options, storage_options=storage, memory_limit=call.memory_limit, threads=call.threads
    )


def _run_with_log(call: argparse.Namespace) -> int:
    """All that it says goes through the log, so that each line has the same form."""
    handler = logging.StreamHandler()
    handler.setFormatter(LogFormatter(call.log_format or "text"))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    _log.setLevel(logging.INFO)
    try:
        return _run(_load(call), call)
    except (ParkaError, ImportError) as error:
        _log.error("%s", error)
        return exit_status(error)


def main(arguments: list[str]) -> int:
    call = _parse(arguments)
    if call.action == "run":
        return _run_with_log(call)

    logging.basicConfig(format="parka: %(message)s")
    if call.action == "release":
        _load(call).release(call.hops or None)
        return 0
    if call.action == "explain":
        print("\n".join(map(one_line, _load(call).explain(call.hops or None).split("\n"))))
        return 0

    hops = _load(call).status()
    if call.json:
        print(json.dumps([asdict(hop) for hop in hops], indent=2))
    else:
        _print_status(hops)
    return int(any(hop.state not in ("running", "idle") for hop in hops))
