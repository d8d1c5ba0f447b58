#!/usr/bin/env python3
"""Counts a ppc64 program's instructions for the chart of docs/performance.md, into figures.json.

The program is ullm, or anything that takes the words of `ullm run`.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from random_models import ADVISED
from workloads import Engine, Model, emulated, random_model

FIGURES = Path(__file__).with_name("figures.json")
GENERATED = [
    ("stories15M", "Q4_0"),
    ("stories15M", "Q8_0"),
    ("wide", "Q4_K"),
    ("stories15M", "F32"),
]
PROMPTED = ["Q4_0", "Q8_0"]
SMOLLM2 = ADVISED["SmolLM2-135M"]

# Instructions for a weight, by CPU, then by program, then by row of the chart.
Figures = dict[str, dict[str, dict[str, float]]]


def measure(engine: Engine, order: str, smollm2: Path | None) -> Iterator[tuple[str, float]]:
    for shape, kind in GENERATED:
        yield f"Generation: random {kind}", engine.generation(random_model(shape, kind, order))
    for kind in PROMPTED:
        yield f"Prompt: random {kind}", engine.prompt(random_model("stories15M", kind, order))
    for path in sorted(smollm2.glob("*.gguf")) if smollm2 else []:
        model = Model(path, SMOLLM2.weights, SMOLLM2.layer_weights)
        yield f"Generation: SmolLM2-135M {path.stem}", engine.generation(model, tokens=1)


def read() -> Figures:
    figures: Figures = json.loads(FIGURES.read_text())
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="such as build/ppc64/bin/ullm")
    parser.add_argument("cpu", choices=["970", "power9"])
    parser.add_argument("--name", default="ullm", help="the program's name in the chart")
    parser.add_argument("--big-endian", action="store_true", help="for a program that needs it")
    parser.add_argument("--smollm2", type=Path, help="a folder of Q4_0.gguf and Q8_0.gguf")
    options = parser.parse_args()

    engine = Engine(emulated(options.program, options.cpu))
    for row, cost in measure(engine, ">" if options.big_endian else "<", options.smollm2):
        print(f"{row:32} {cost:6.3f}", flush=True)
        figures = read()
        figures.setdefault(options.cpu, {}).setdefault(options.name, {})[row] = round(cost, 3)
        FIGURES.write_text(json.dumps(figures, indent=2) + "\n")


if __name__ == "__main__":
    main()
