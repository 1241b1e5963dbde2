"""What a run measured, and its Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """A bound on parka's time as a multiple of the other's."""

    words: str
    most: float

    @classmethod
    def speedup(cls, times: float) -> "Target":
        return cls("faster" if times == 1 else f"{times:g} times as fast", 1 / times)

    @classmethod
    def within(cls, times: float) -> "Target":
        return cls(f"at most {times:g} times as long", times)


@dataclass(frozen=True)
class Verdict:
    """How a figure compares with the project's goal for it. The manual quotes figures, and not these."""

    step: str
    figure: str
    target: str
    met: bool

    def cells(self) -> list[str]:
        return [self.step, self.figure, self.target, "met" if self.met else "missed"]


@dataclass(frozen=True)
class Comparison:
    step: str
    seconds: float
    other: str
    other_seconds: float | None
    target: Target | None = None
    disk_seconds: float | None = None

    def cells(self) -> list[str]:
        times = [self.step, _seconds(self.seconds), _seconds(self.disk_seconds)]
        if self.other_seconds is None:
            return [*times, "", "", "not compared"]
        ratio = self.seconds / self.other_seconds
        words = f"{1 / ratio:.2f} times as fast" if ratio <= 1 else f"{ratio:.2f} times as long"
        return [*times, self.other, _seconds(self.other_seconds), words]

    def verdict(self) -> Verdict | None:
        if self.target is None or self.other_seconds is None:
            return None
        met = self.seconds / self.other_seconds <= self.target.most
        return Verdict(f"{self.step}, against {self.other}", self.cells()[-1], self.target.words, met)


def _seconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.4f}" if seconds < 0.1 else f"{seconds:.3f}"


def megabytes(size_bytes: float) -> str:
    return f"{size_bytes / 1e6:,.1f} MB"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


class Report:
    def __init__(self, heading: str) -> None:
        self.heading = heading
        self.comparisons: list[Comparison] = []
        self.sizes: dict[str, int] = {}
        self.notes: list[str] = []
        self.verdicts: list[Verdict] = []  # Of the figures in the notes.

    def markdown(self) -> str:
        parts = [self.heading]
        if self.comparisons:
            header = ["Step", "parka, s", "On disk, s", "Against", "Its time, s", "parka is"]
            parts.append(markdown_table(header, (comparison.cells() for comparison in self.comparisons)))
        if self.sizes:
            parts.append(
                markdown_table(["Stored", "Size"], ((name, megabytes(size)) for name, size in self.sizes.items()))
            )
        return "\n\n".join([*parts, *self.notes])

    def targets_markdown(self) -> str:
        verdicts = [*(comparison.verdict() for comparison in self.comparisons), *self.verdicts]
        return markdown_table(["Step", "Figure", "Target", "Result"], (each.cells() for each in verdicts if each))
