"""Draws how many times as fast as each peer parka was, as an SVG file."""

import math
from collections.abc import Iterable
from html import escape

from report import Comparison

PEERS = ("DuckLake", "Paimon", "Lance", "delta-rs", "Polars", "hudi-rs", "DuckDB", "Spark")
LABEL_WIDTH, DECADE_WIDTH, DECADES, ROW_HEIGHT, TOP = 520, 120, 3, 22, 30
STYLE = "text{font:12px sans-serif;fill:#222}line{stroke:#ccc}"


def _text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def _bar(row: int, label: str, times: float) -> str:
    y, length = TOP + row * ROW_HEIGHT, max(math.log10(times) * DECADE_WIDTH, 0)
    bar = f'<rect x="{LABEL_WIDTH}" y="{y}" width="{length:.0f}" height="{ROW_HEIGHT - 6}" fill="#2b6cb0"/>'
    figure = _text(LABEL_WIDTH + length + 6, y + 12, f"{times:.{1 if times < 10 else 0}f}", "start")
    return bar + _text(LABEL_WIDTH - 8, y + 12, label, "end") + figure


def chart(comparisons: Iterable[Comparison]) -> str:
    bars = [
        (f"{each.step} / {peer}", each.other_seconds / each.seconds)
        for each in comparisons
        for peer in PEERS
        if each.other_seconds and each.other.startswith(peer)
    ]
    width, height = LABEL_WIDTH + DECADES * DECADE_WIDTH + 60, TOP + len(bars) * ROW_HEIGHT + 6
    parts = [f"<style>{STYLE}</style>", f'<rect width="{width}" height="{height}" fill="#fff"/>']
    parts.append(_text(LABEL_WIDTH - 24, 16, "Times as fast as the peer", "end"))
    for decade in range(DECADES + 1):
        x = LABEL_WIDTH + decade * DECADE_WIDTH
        parts.append(
            f'<line x1="{x}" x2="{x}" y1="{TOP - 6}" y2="{height}"/>' + _text(x, 16, f"{10**decade}", "middle")
        )
    parts += [_bar(row, *bar) for row, bar in enumerate(bars)]
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">', *parts, "</svg>\n"])
