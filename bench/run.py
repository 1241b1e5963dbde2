"""Times parka beside its peers on TPC-H orders, checks every answer, and prints the ratios as Markdown.

No peer syncs its files and parka does, so ratios are taken with the tables in memory. The exit status is 1 if an
answer is wrong. With --targets it also says which of the project's goals were met, which does not change the status.
"""

import argparse
import os
import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from answers import WrongAnswerError
from chart import chart
from harness import Bench
from report import Report
from steps import ON_REQUEST, STEPS
from workload import Workload, generate

BUILD = Path(__file__).resolve().parent.parent / "build"
PEERS = {"delta-rs": "deltalake", "Polars": "polars", "hudi-rs": "hudi", "DuckDB": "duckdb"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--scale", type=float, default=4, help="TPC-H's scale factor (default: 4, which is 6,000,000 rows)")
    add("--data", type=Path, metavar="DIR", help="use the input in DIR, whatever its scale, or generate it there")
    add("--only", nargs="+", choices=STEPS, metavar="STEP", help=f"of: {', '.join(STEPS)}")
    add("--all", action="store_true", help=f"also the slow steps: {', '.join(sorted(ON_REQUEST))}")
    add("--chart", type=Path, metavar="FILE", help="draw the ratios to the peers as SVG")
    add("--targets", action="store_true", help="also compare the figures with the project's goals")
    add("--no-peers", action="store_true", help="time parka alone; answers are still checked")
    add("--runs", type=int, default=3, help="timings to take the median of (default: 3, the least)")
    add("--commits", type=int, default=2000, help="the length of the long history (default: 2,000)")
    add("--memory", type=Path, metavar="DIR", default=Path("/dev/shm"), help="a tmpfs (default: /dev/shm)")
    add("--disk", type=Path, metavar="DIR", default=BUILD, help="where to time writes to disk (default: build)")
    arguments = parser.parse_args()
    if arguments.runs < 3 or arguments.scale < 0.001 or arguments.commits < 100:
        parser.error("--runs must be at least 3, --scale at least 0.001, and --commits at least 100")
    return arguments


def heading(data: Workload, runs: int, peers: bool) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), os.uname().machine)
    text = f"{data.rows:,} rows; {len(os.sched_getaffinity(0))} cores of {cpu}; medians of {runs}."
    if peers:
        text += f" Peers: {', '.join(f'{name} {version(package)}' for name, package in PEERS.items())}."
    return text


def run(arguments: argparse.Namespace, memory: Path, disk: Path) -> Report:
    data, peers = Workload(arguments.data or disk / "input"), not arguments.no_peers
    if not data.is_complete():
        print(f"Generating scale {arguments.scale:g} in {data.folder}", file=sys.stderr)
        generate(data.folder, arguments.scale)
    report = Report(heading(data, arguments.runs, peers))
    report.sizes["The input, as plain Parquet"] = data.load.stat().st_size
    bench = Bench(data, memory, disk, arguments.runs, peers, arguments.commits, report)
    for step in arguments.only or [name for name in STEPS if arguments.all or name not in ON_REQUEST]:
        print(f"Timing {step}", file=sys.stderr)
        STEPS[step](bench)
    return report


def main() -> None:
    arguments = parse_arguments()
    arguments.disk.mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory(prefix="parka-bench-", dir=arguments.memory) as memory,
        TemporaryDirectory(prefix="parka-bench-", dir=arguments.disk) as disk,
    ):
        try:
            report = run(arguments, Path(memory).resolve(), Path(disk).resolve())
        except WrongAnswerError as error:
            sys.exit(f"Wrong answer: {error}")
    print(report.markdown())
    if arguments.targets:
        print(f"\n{report.targets_markdown()}")
    if arguments.chart:
        arguments.chart.write_text(chart(report.comparisons))


if __name__ == "__main__":
    main()
