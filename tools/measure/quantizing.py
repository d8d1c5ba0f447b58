#!/usr/bin/env python3
"""Draws quantizing.json as docs/quantizing.svg: file size against KL divergence.

With --measure, it first makes and scores each file that quantizing.json lists, and rewrites it.
"""

import argparse
import json
import math
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from chart import OURS, STYLE, text

ROOT = Path(__file__).resolve().parents[2]
FIGURES = Path(__file__).with_suffix(".json")
CHART = ROOT / "docs/quantizing.svg"
LEFT, TOP, WIDTH, HEIGHT = 60, 50, 640, 300
SIZES, LOSSES = range(75, 101, 5), (0.02, 0.05, 0.1, 0.2, 0.3)

Point = dict[str, Any]  # program, options, and the measured mb and kl_divergence


def run(*command: object) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def measure(points: list[Point], ullm: str, model: str, llama_cpp: str, calibration: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        f16, importance, out = (Path(folder) / f"{name}.gguf" for name in ("f16", "imatrix", "out"))
        run(ullm, "convert", model, f16, "--type", "f16")
        imatrix, quantize = (Path(llama_cpp, f"llama-{name}") for name in ("imatrix", "quantize"))
        reading = ["--chunks", "16", "--no-ppl", "--parse-special"]
        run(imatrix, "-m", f16, "-f", calibration, *reading, "-o", importance)
        for point in points:
            options = point["options"].split()
            if point["program"] == OURS:
                run(ullm, "convert", model, out, *options)
            else:
                run(quantize, "--imatrix", importance, *options[:-1], f16, out, options[-1])
            heldout = ROOT / "sample/heldout.txt"
            report = json.loads(
                run(ullm, "perplexity", out, "-f", heldout, "--against", model, "--json")
            )
            point["mb"] = round(out.stat().st_size / 1e6, 1)
            point["kl_divergence"] = round(report["kl_divergence"], 4)


def x_of(size: float) -> float:
    return LEFT + WIDTH * (size - SIZES[0]) / (SIZES[-1] - SIZES[0])


def y_of(loss: float) -> float:
    return TOP + HEIGHT * math.log(LOSSES[-1] / loss) / math.log(LOSSES[-1] / LOSSES[0])


def dot(x: float, y: float, program: str) -> str:
    return (
        f'<circle cx="{x:.0f}" cy="{y:.0f}" r="5" class="{"ours" if program == OURS else "peer"}"/>'
    )


def draw(points: list[Point]) -> Iterator[str]:
    yield text(20, 28, "KL divergence against size: SmolLM2-135M-Instruct", "strong")
    for n, program in enumerate(dict.fromkeys(point["program"] for point in points)):
        yield dot(LEFT + WIDTH - 140 + 70 * n, 24, program)
        yield text(LEFT + WIDTH - 130 + 70 * n, 28, program)
    for loss in LOSSES:
        yield f'<path d="M{LEFT} {y_of(loss):.0f}h{WIDTH}" stroke="#e1e4e8"/>'
        yield text(20, y_of(loss) + 4, str(loss))
    for size in SIZES:
        yield text(x_of(size) - 20, TOP + HEIGHT + 24, f"{size} MB")
    for point in points:
        x, y = x_of(point["mb"]), y_of(point["kl_divergence"])
        yield dot(x, y, point["program"])
        yield text(x + 9, y + 4, f"{point['label']}: {point['kl_divergence']:.3f}", "value")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--measure",
        nargs=4,
        metavar=("ULLM", "MODEL", "LLAMA_CPP_BIN", "TEXT"),
        help="TEXT is for llama.cpp's importance matrix",
    )
    arguments = parser.parse_args()
    points = json.loads(FIGURES.read_text())
    if arguments.measure:
        measure(points, *arguments.measure)
        FIGURES.write_text(json.dumps(points, indent=2) + "\n")
    size = f'width="{LEFT + WIDTH + 40}" height="{TOP + HEIGHT + 40}"'
    body = "\n  ".join([f"<style>{STYLE}  </style>", f'<rect {size} fill="#fff"/>', *draw(points)])
    CHART.write_text(f'<svg xmlns="http://www.w3.org/2000/svg" {size}>\n  {body}\n</svg>\n')


if __name__ == "__main__":
    main()
