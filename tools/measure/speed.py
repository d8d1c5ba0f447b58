#!/usr/bin/env python3
"""Prices a ppc64 build on the G5 model, and fails if a figure is over its bar.

Each figure is the difference between two runs on a random model, so it repeats exactly. Only the
"pass" and "guesses" rows include the waits for the bus.
"""

import argparse
import dataclasses
import functools
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

from gguf_layout import TYPES, data_size
from instructions import WORKSPACE
from random_models import SHAPES, draw_tensors, recite_alphabet
from workloads import LATE_LETTERS, Engine, Model, emulated, gguf_model, price_once, random_model

# Core cycles for a weight.
DECODE = {
    **{"Q4_0": 0.36, "Q8_0": 0.38, "Q4_1": 0.45, "Q5_0": 0.55, "Q5_1": 0.60, "IQ4_NL": 0.45},
    **{"Q2_K": 0.35, "Q3_K": 0.40, "Q4_K": 0.40, "Q5_K": 0.52, "Q6_K": 0.55, "IQ4_XS": 0.35},
    **{"F32": 0.48, "F16": 0.90, "BF16": 0.48},
}
PROMPT = {"Q4_0": 0.17, "Q8_0": 0.17, "Q4_K": 0.19, "F32": 0.34}
# The cost of a pass over so many tokens, where one token's is 1.
PASSES = {2: 1.1, 3: 1.25, 4: 1.45, 8: 2.4}

# When the model recites the alphabet, every guess from the first prompt is right, and every guess
# from the second wrong.
RIGHT = ascii_lowercase + "abcd"
WRONG = "".join(ascii_lowercase[i : i + 3] + ascii_lowercase[i - 9] for i in range(24)) + "a"
RECITED = 24  # Tokens: a whole number of passes of each size.

# A random model keeps to neither, so most of its samples are refused.
BOOLEANS = {"type": "array", "items": {"type": "boolean"}, "minItems": 40}
NAME = {"type": "string", "maxLength": 20}
RECORDS = {
    "type": "array",
    "items": {"type": "object", "properties": {"name": NAME}, "required": ["name"]},
    "minItems": 40,
}


class Row(NamedTuple):
    name: str
    unit: str
    bar: float
    measure: Callable[[], float]


def model_of(kind: str) -> Model:
    return random_model("wide" if TYPES[kind].values == 256 else "stories15M", kind)


@functools.cache
def alphabet_model(kind: str) -> Model:
    shape = SHAPES["stories15M"]
    return gguf_model(f"alphabet-{kind}", shape, recite_alphabet(draw_tensors(shape, kind, "<")))


@dataclasses.dataclass(frozen=True)
class Meter:
    command: tuple[str, ...]

    def engine(self, figure: str, *options: str) -> Engine:
        return Engine(self.command, options, g5_figure=figure)

    def decode(self, kind: str, figure: str = "core_cycles", letters: int = 1) -> float:
        return self.engine(figure).generation(model_of(kind), letters, tokens=4)

    def traffic(self, kind: str) -> float:
        return self.decode(kind, "memory_bytes") * 256 / data_size([256], kind)

    def prompt(self, kind: str) -> float:
        return self.engine("core_cycles").prompt(model_of(kind))

    def first_token(self) -> float:
        return self.engine("core_cycles").run(model_of("Q4_0"), 1, 1)[0] / 1e6

    def sampling(self) -> float:
        model, shape = model_of("Q4_0"), SHAPES["stories15M"]
        sampled = self.engine("core_cycles", "-t", "1", "-p", "0.9", "-s", "7")
        extra = sampled.generation(model, tokens=4) - self.decode("Q4_0")
        return extra * model.weights / shape.vocab

    def constrained(self, schema: object) -> float:
        """Over 32 tokens. The first, for which the vocabulary is decoded, is left out."""
        path = Path(tempfile.mkdtemp(dir=WORKSPACE.name), "schema.json")
        path.write_text(json.dumps(schema))
        model, plain = model_of("Q4_0"), self.engine("core_cycles")
        engine = self.engine("core_cycles", "--json-schema", str(path))
        return engine.generation(model, tokens=32) / plain.generation(model, tokens=32)

    def recite(self, kind: str, prompt: str, after: int, *draft: str) -> float:
        """Cycles for a weight, with the waits, over the tokens that follow the first `after`."""
        model, engine = alphabet_model(kind), self.engine("cycles", *draft)
        short, long = (price_once(engine.words(model, prompt, n)) for n in (after, after + RECITED))
        if prompt[-1] + long.output.strip()[-after - RECITED :] not in ascii_lowercase * 3:
            sys.exit(f"The {kind} model wrote the wrong text: {long.output}")
        return (long.cycles - short.cycles) / RECITED / model.weights

    def right_guesses(self, kind: str, *draft: str) -> float:
        return self.recite(kind, RIGHT, RECITED + 1, *draft)

    def one_pass(self, tokens: int) -> float:
        guessed = self.right_guesses("Q4_0", "--draft-tokens", str(tokens - 1))
        return tokens * guessed / self.right_guesses("Q4_0", "--draft", "none")

    def wrong_guesses(self) -> float:
        return self.recite("Q4_0", WRONG, 1) / self.recite("Q4_0", WRONG, 1, "--draft", "none")


def rows(meter: Meter) -> Iterator[Row]:
    call, cycles = functools.partial, "cycles/weight"
    for kind, bar in DECODE.items():
        yield Row(f"decode {kind}", cycles, bar, call(meter.decode, kind))
        yield Row(f"memory {kind}", "x weight bytes", 1.10, call(meter.traffic, kind))
    for kind, bar in PROMPT.items():
        yield Row(f"prompt {kind}", cycles, bar, call(meter.prompt, kind))
    yield Row("first token", "million cycles", 30, meter.first_token)
    yield Row("sampling", "cycles/logit", 24, meter.sampling)
    late = call(meter.decode, "Q4_0", letters=LATE_LETTERS)
    yield Row("position 240 core", cycles, 0.42, late)
    yield Row("position 240 memory", "bytes/weight", 0.72, call(late, "memory_bytes"))
    for tokens, bar in PASSES.items():
        yield Row(f"pass of {tokens}", "x one token", bar, call(meter.one_pass, tokens))
    for kind in ("Q4_0", "IQ4_NL", "Q8_0"):
        yield Row(f"right guesses {kind}", cycles, 0.20, call(meter.right_guesses, kind))
    yield Row("wrong guesses", "x no guesses", 1.10, meter.wrong_guesses)
    for name, schema in {"booleans": BOOLEANS, "records": RECORDS}.items():
        yield Row(f"schema of {name}", "x no schema", 1.05, call(meter.constrained, schema))


def check(command: tuple[str, ...], words: list[str]) -> list[str]:
    """Prints the rows whose name holds one of the words, and returns those over their bars."""
    wanted = [word.lower() for word in words or [""]]
    chosen = [row for row in rows(Meter(command)) if any(w in row.name.lower() for w in wanted)]
    if not chosen:
        sys.exit(f"No row's name holds any of: {', '.join(words)}")
    over = []
    for row in chosen:
        value = row.measure()
        holds = 0 < value <= row.bar
        verdict = "ok" if holds else "OVER"
        print(f"{row.name:21} {value:8.3f} {row.unit:15} bar {row.bar:<5} {verdict}", flush=True)
        over += [] if holds else [row.name]
    return over


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="such as build/ppc64/bin/ullm")
    parser.add_argument("words", nargs="*", help="measure only the rows whose name holds one")
    options = parser.parse_args()
    if over := check(emulated(options.program, "970"), options.words):
        sys.exit(f"Over the bar: {'; '.join(over)}")


if __name__ == "__main__":
    main()
