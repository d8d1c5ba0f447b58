#!/usr/bin/env python3
"""Modelled G5 cycles to make the prompt at 40 turns, against a usual turn on SmolLM2-135M at Q4_0.

That is parsing the template, the search for the cut, rendering and tokenising. A usual turn reads
25 tokens and writes 75. BUILD is such as build/ppc64, with the target prompt_cost built.
"""

import argparse
import json
from pathlib import Path

from instructions import HERE, WORKSPACE, price
from random_models import ADVISED
from tokens_per_second import HERTZ, speeds
from workloads import Engine, emulated

TURNS = 40
READ, WRITTEN = 25, 75
QUESTION_WORDS, REPLY_WORDS = 12, 60
CONTEXTS = [2048, 4096, 8192]


def write_transcript() -> Path:
    words = iter((HERE.parents[1] / "sample/heldout.txt").read_text().split())
    turns = [("user", QUESTION_WORDS), ("assistant", REPLY_WORDS)] * TURNS
    messages = [
        {"role": role, "content": " ".join(next(words) for _ in range(count))}
        for role, count in turns[:-1]
    ]
    path = Path(WORKSPACE.name, "chat.json")
    path.write_text(json.dumps(messages))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("model", help="SmolLM2-135M-Instruct, for its tokenizer and template")
    arguments = parser.parse_args()
    engine = Engine(emulated(arguments.build / "bin/ullm", "970"), g5_figure="cycles")
    reading, writing = speeds(engine, ADVISED["SmolLM2-135M"], "Q4_0")
    turn = HERTZ * (READ / reading + WRITTEN / writing)
    print(f"a usual turn: {turn / 1e6:.0f} million cycles")

    program = emulated(arguments.build / "tests/prompt_cost", "970")
    command = [*program, arguments.model, str(write_transcript())]
    for context in CONTEXTS:
        never, once = (price([*command, str(context), times]) for times in "01")
        cycles = once.cycles - never.cycles
        print(f"context {context}: {cycles / 1e6:.1f} million, {cycles / turn:.2%}; {once.output}")


if __name__ == "__main__":
    main()
