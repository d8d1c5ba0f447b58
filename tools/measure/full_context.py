#!/usr/bin/env python3
"""Prints the modelled seconds that a 2 GHz G5 takes to read what a full context keeps.

That is at most a quarter of the context. One layer of SmolLM2-360M's widths is priced at Q4_0.
"""

import argparse
from pathlib import Path

from random_models import ADVISED
from tokens_per_second import HERTZ, SMALL_VOCAB, build
from workloads import Engine, emulated

CONTEXT = 4096
KEPT = CONTEXT // 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="such as build/ppc64/bin/ullm")
    command = emulated(parser.parse_args().program, "970")
    engine = Engine(command, ("--ctx", str(CONTEXT)), g5_figure="cycles")
    shape = ADVISED["SmolLM2-360M"]
    one, two = (
        engine.run(build(shape._replace(layers=layers, vocab=SMALL_VOCAB), "Q4_0"), KEPT - 2, 1)[0]
        for layers in (1, 2)
    )
    print(f"{KEPT} tokens: {(two - one) * shape.layers / HERTZ:.1f} s")


if __name__ == "__main__":
    main()
