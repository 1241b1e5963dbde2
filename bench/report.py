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
            return [*times, "", "", "", self.target.words if self.target else "", "not compared"]
        ratio = self.seconds / self.other_seconds
        words = f"{1 / ratio:.2f} times as fast" if ratio <= 1 else f"{ratio:.2f} times as long"
        verdict = [self.target.words, "met" if ratio <= self.target.most else "missed"] if self.target else ["", ""]
        return [*times, self.other, _seconds(self.other_seconds), words, *verdict]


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

    def markdown(self) -> str:
        parts = [self.heading]
        if self.comparisons:
            header = ["Step", "parka, s", "On disk, s", "Against", "Its time, s", "parka is", "Target", "Result"]
            parts.append(markdown_table(header, (comparison.cells() for comparison in self.comparisons)))
        if self.sizes:
            parts.append(
                markdown_table(["Stored", "Size"], ((name, megabytes(size)) for name, size in self.sizes.items()))
            )
        return "\n\n".join([*parts, *self.notes])
