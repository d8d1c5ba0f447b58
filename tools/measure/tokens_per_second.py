#!/usr/bin/env python3
"""Prints the modelled tokens a second of one CPU of a 2 GHz G5, for the models that we advise.

Whole models are too slow to emulate. A model of the same widths is priced with random weights, one
layer and a small vocabulary, and again with each of those doubled. Costs are linear in both.
"""

import argparse
from pathlib import Path

from random_models import ADVISED, Shape, draw_tensors
from workloads import Engine, Model, emulated, gguf_model

HERTZ = 2e9
KINDS = ["Q4_0", "Q8_0"]
EMBEDDING = "Q8_0"  # As `ullm convert` keeps it.
PROMPT_TOKENS = 16
SMALL_VOCAB = 2048  # Its rows still overflow the L2 cache.


def build(shape: Shape, kind: str) -> Model:
    name = "-".join(map(str, (kind, *shape)))
    return gguf_model(name, shape, draw_tensors(shape, kind, "<", EMBEDDING))


def speeds(engine: Engine, shape: Shape, kind: str) -> tuple[float, float]:
    """For a prompt, and for generation."""

    def token(model: Model) -> int:
        return engine.run(model, 1, 2)[0] - engine.run(model, 1, 1)[0]

    def prompt(model: Model) -> int:
        """With start-up, which cancels out. BOS and a space come before the letters."""
        return engine.run(model, PROMPT_TOKENS - 2, 1)[0]

    small = shape._replace(layers=1, vocab=SMALL_VOCAB)
    shapes = [small, small._replace(layers=2), small._replace(vocab=2 * SMALL_VOCAB)]
    base, deeper, wider = (build(each, kind) for each in shapes)
    layers = (token(deeper) - token(base)) * (shape.layers - 1)
    classifier = (token(wider) - token(base)) * (shape.vocab / SMALL_VOCAB - 1)
    prompt_token = (prompt(deeper) - prompt(base)) * shape.layers / PROMPT_TOKENS
    return HERTZ / prompt_token, HERTZ / (token(base) + layers + classifier)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="such as build/ppc64/bin/ullm")
    engine = Engine(emulated(parser.parse_args().program, "970"), g5_figure="cycles")
    for name, shape in ADVISED.items():
        for kind in KINDS:
            prompt, generation = speeds(engine, shape, kind)
            print(f"{name:17} {kind} prompt {prompt:6.1f} generation {generation:5.1f}", flush=True)


if __name__ == "__main__":
    main()
