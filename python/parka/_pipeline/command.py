"""`parka pipeline`."""

import argparse
import json
import logging
import signal
import sys
from dataclasses import asdict
from threading import Event

from .._errors import ParkaError, exit_status
from .._records import Commit
from .._terminal import DiscreetParser
from .pipeline import Pipeline
from .stage import HopStatus

_USAGE = """parka pipeline run FILE [--once] [--rebuild [HOP...]]
       parka pipeline status FILE [--json]
       parka pipeline release FILE [HOP...]"""
_ABOUT = """Keep a chain of derived tables up to date. FILE is TOML, with a [[hop]] for each table.

  run      Follow the sources until SIGTERM or Ctrl-C
  status   Show each hop's checkpoint, lag, rows and last error
  release  Let the sources of retired hops be cleaned"""


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = DiscreetParser(
        "parka pipeline", _USAGE, _ABOUT, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    add = parser.add_argument
    add("action", choices=["run", "status", "release"], help=argparse.SUPPRESS)
    add("file", help=argparse.SUPPRESS)
    add("hops", nargs="*", default=[], help=argparse.SUPPRESS)
    add("--once", action="store_true", help="catch up, and end")
    add("--rebuild", action="store_true", help="start these hops, or all that read a table, again from a snapshot")
    add("--json", action="store_true", help="print the status as JSON")
    add("-o", "--option", action="append", default=[], metavar="KEY=VALUE", help="a Hudi option for every hop")
    add("--storage-option", action="append", default=[], metavar="KEY=VALUE", help="for S3, where a hop has none")
    add("--memory-limit", metavar="SIZE", help="of each hop, such as 512MB")
    add("--threads", type=int, metavar="N", help="of each hop")
    call = parser.parse_intermixed_args(arguments)
    for flag, action in (("once", "run"), ("rebuild", "run"), ("json", "status")):
        if getattr(call, flag) and call.action != action:
            parser.error(f"--{flag} belongs to `parka pipeline {action}`")
    if call.hops and not call.rebuild and call.action != "release":
        parser.error(f"unexpected argument: {call.hops[0]}")
    if not all("=" in option for option in call.option + call.storage_option):
        parser.error("-o and --storage-option take KEY=VALUE")
    return call


def _print_commit(hop: str, commit: Commit) -> None:
    counts = {"inserted": commit.num_inserts, "updated": commit.num_updates, "deleted": commit.num_deletes}
    counts |= {"late": commit.num_late, "moved": commit.num_moved, "quarantined": getattr(commit, "num_quarantined", 0)}
    shown = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count) or "no row changed"
    sys.stderr.write(f"{hop}: committed {commit.requested_time}: {shown}\n")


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
        commits = pipeline.run(call.once, call.hops or call.rebuild, stop=stop, on_commit=_print_commit)
    except ParkaError as error:
        if call.once or not stop.is_set():
            raise
        return exit_status(error)  # It was printed when the hop stopped.
    if call.once and received:
        return 128 + received[0]
    if call.once and not commits:
        print("Every table is up to date.", file=sys.stderr)
    return 0


def _cells(hop: HopStatus) -> list[str]:
    lag = "" if hop.lag is None else f"{hop.lag:,} {hop.lag_unit.removesuffix('s' * (hop.lag == 1))}"
    if hop.lag_seconds:
        lag += f", {hop.lag_seconds:,.0f} s"
    reached = json.loads(hop.checkpoint)["to"] if hop.checkpoint else ""
    if hop.strategy != "ingest":
        reached = reached.rpartition("_")[2]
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
        if hop.last_error:
            print(f"\nThe last error of {hop.name}: {hop.last_error}")


def main(arguments: list[str]) -> int:
    call = _parse(arguments)
    logging.basicConfig(format="parka: %(message)s")
    options, storage = (dict(pair.split("=", 1) for pair in pairs) for pairs in (call.option, call.storage_option))
    pipeline = Pipeline.load(
        call.file, options=options, storage_options=storage, memory_limit=call.memory_limit, threads=call.threads
    )
    if call.action == "run":
        return _run(pipeline, call)
    if call.action == "release":
        pipeline.release(call.hops or None)
    elif call.json:
        print(json.dumps([asdict(hop) for hop in pipeline.status()], indent=2))
    else:
        _print_status(pipeline.status())
    return 0
