#!/usr/bin/env python3
"""Prints the modelled tokens a second of one CPU of a 2 GHz G5, for the models that we advise.

Whole models are too slow to emulate. A model of the same widths is priced with random weights, one
layer and a small vocabulary, and again with each of those doubled. Costs are linear in both. A
convolution layer is priced as a second layer of its own.
"""

import argparse
import functools
from pathlib import Path

from gguf_layout import data_size
from random_models import ADVISED, Shape, draw_tensors
from workloads import Engine, Model, emulated, gguf_model

HERTZ = 2e9
BYTES_A_CYCLE = 1.25  # As in g5cost.cpp.
KINDS = ["Q4_0", "Q8_0"]
EMBEDDING = "Q8_0"  # As `ullm convert` keeps it.
PROMPT_TOKENS = 16
SMALL_VOCAB = 2048  # Its rows still overflow the L2 cache.


@functools.cache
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

    small = shape._replace(layers=1, vocab=SMALL_VOCAB, convolutions=())
    base, wider = build(small, kind), build(small._replace(vocab=2 * SMALL_VOCAB), kind)
    generation = token(base) + (token(wider) - token(base)) * (shape.vocab / SMALL_VOCAB - 1)
    prompt_token = 0.0
    # The added layer comes first, since a prompt needs only a part of the last.
    convolutions = len(shape.convolutions)
    for added, count in ((), shape.layers - convolutions), ((0,), convolutions):
        if count:
            deeper = build(small._replace(layers=2, convolutions=added), kind)
            generation += (token(deeper) - token(base)) * (count if added else count - 1)
            prompt_token += (prompt(deeper) - prompt(base)) * count / PROMPT_TOKENS
    return HERTZ / prompt_token, HERTZ / generation


def memory_limit(shape: Shape, kind: str) -> float:
    """The tokens a second at which the bus delivers the weights."""
    size = data_size([shape.layer_weights], kind) + data_size([shape.vocab, shape.dim], EMBEDDING)
    return HERTZ * BYTES_A_CYCLE / size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="such as build/ppc64/bin/ullm")
    parser.add_argument("--model", choices=ADVISED, action="append", help="default: all")
    options = parser.parse_args()
    command = emulated(options.program, "970")
    engines = [Engine(command, g5_figure=figure) for figure in ("slow_cycles", "cycles")]
    for name in options.model or ADVISED:
        for kind in KINDS:
            low, high = (speeds(engine, ADVISED[name], kind) for engine in engines)
            prompt, generation = (f"{a:5.1f} to {b:5.1f}" for a, b in zip(low, high, strict=True))
            cost = memory_limit(ADVISED[name], kind) / high[1]
            speed = f"prompt {prompt} generation {generation}"
            print(f"{name:17} {kind} {speed}, at {cost:.3f} times the memory limit", flush=True)


if __name__ == "__main__":
    main()
