#!/usr/bin/env python3
"""Prints the modelled tokens a second of one CPU of a 2 GHz G5, for the models that we advise.

Whole models are too slow to emulate. Each is priced with random weights at one layer and at two,
and the second layer's cost is counted for every later one.
"""

import argparse
from pathlib import Path

from random_models import ADVISED, Shape, draw_tensors
from workloads import Engine, emulated, gguf_model

HERTZ = 2e9
KINDS = ["Q4_0", "Q8_0"]
EMBEDDING = "Q8_0"  # As `ullm convert` keeps it.
PROMPT_TOKENS = 32


def cycles(engine: Engine, shape: Shape, kind: str) -> tuple[float, float]:
    """For a token of a prompt, and for a generated one."""
    tensors = draw_tensors(shape, kind, "<", EMBEDDING)
    model = gguf_model(f"{shape.dim}-{shape.layers}-{kind}", shape, tensors)
    # The short prompt's pass costs about as much as a generated token's.
    [short], [long] = engine.run(model, 1, 2), engine.run(model, PROMPT_TOKENS - 2, 2)
    [generated] = engine.token(model, tokens=1)
    model.path.unlink()
    return (long - short + generated) / PROMPT_TOKENS, generated


def speeds(engine: Engine, shape: Shape, kind: str) -> list[float]:
    one, two = (cycles(engine, shape._replace(layers=n), kind) for n in (1, 2))
    return [HERTZ / (a + (b - a) * (shape.layers - 1)) for a, b in zip(one, two, strict=True)]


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
