#!/usr/bin/env python3
"""Draws figures.json as docs/instructions.svg: a panel for each CPU, and a pair of bars a row."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import figures

CHART = Path(__file__).resolve().parents[2] / "docs/instructions.svg"
PANELS = {"970": "PowerPC 970 (G5)", "power9": "POWER9"}
OURS, PEER = "ullm", "llama.cpp"
MARGIN, LABELS, PANEL, LONGEST_BAR = 20, 160, 300, 190
TOP, HEADING, ROW, BAR = 84, 26, 36, 13
STYLE = """
    text { font: 13px Helvetica, Arial, sans-serif; fill: #24292f }
    .strong { font-weight: bold }
    .value { font-size: 11px }
    .ours { fill: #0b62c4 }
    .peer { fill: #b4bcc6 }
"""


def text(x: float, y: float, words: str, style: str = "label") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}">{words}</text>'


def bar(x: float, y: float, width: float, style: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{BAR}" class="{style}"/>'


def draw_heading() -> Iterator[str]:
    yield text(MARGIN, 30, "Instructions for a weight, under emulation (fewer is better)", "strong")
    for x, name, style in [(MARGIN + LABELS + PANEL, OURS, "ours"), (560, PEER, "peer")]:
        yield bar(x, 19, BAR, style)
        yield text(x + BAR + 6, 30, name)
    for n, title in enumerate(PANELS.values()):
        yield text(MARGIN + LABELS + n * PANEL, TOP - 16, title, "strong")


def draw_row(data: figures.Figures, row: str, y: int) -> Iterator[str]:
    for n, cpu in enumerate(PANELS):
        x = MARGIN + LABELS + n * PANEL
        scale = LONGEST_BAR / max(max(costs.values()) for costs in data[cpu].values())
        ours, peer = data[cpu][OURS][row], data[cpu][PEER][row]
        yield bar(x, y, ours * scale, "ours")
        yield text(x + ours * scale + 5, y + 11, f"{ours:.2f}", "value strong")
        yield bar(x, y + BAR + 1, peer * scale, "peer")
        label = f"{peer:.2f} ({peer / ours:.1f}&#215;)"
        yield text(x + peer * scale + 5, y + BAR + 12, label, "value")


def draw(data: figures.Figures) -> str:
    def work(row: str) -> str:
        return row.partition(": ")[0]

    counted = [costs for cpu in PANELS for costs in data[cpu].values()]
    common = [row for row in counted[0] if all(row in costs for costs in counted)]
    elements, y = list(draw_heading()), TOP - HEADING
    for heading, rows in groupby(sorted(common, key=work), work):
        elements.append(text(MARGIN, y + 10, heading, "strong"))
        y += HEADING - 6
        for row in rows:
            elements += [text(MARGIN, y + 18, row.partition(": ")[2]), *draw_row(data, row, y)]
            y += ROW
        y += 6
    width, height = MARGIN + LABELS + len(PANELS) * PANEL, y + 6
    lines = [f"<style>{STYLE}  </style>", f'<rect width="{width}" height="{height}" fill="#fff"/>']
    body = "".join(f"  {line}\n" for line in lines + elements)
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>\n{body}</svg>\n'


if __name__ == "__main__":
    CHART.write_text(draw(figures.read()))
