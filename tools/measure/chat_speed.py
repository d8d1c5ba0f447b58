#!/usr/bin/env python3
"""Prints the modelled tokens a second at which one CPU of a 2 GHz G5 answers ordinary questions.

Every cycle from a reply's first token to its last is priced, which takes about a second for each
token of a 135M model. With --host, only a sample is priced: the replies are written on this
machine, guessing as a G5 would, and their passes get the sample's price.
"""

import argparse
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import instructions
from workloads import emulated

HERTZ = 2e9
QUESTIONS = [
    "Why is the sky blue?",
    "What should I see on a first trip to Rome?",
    "How does a refrigerator work?",
    "Give me some advice on learning to cook.",
    "When did people first reach the South Pole, and how?",
    "Could you suggest a way to save money on groceries?",
    "Where does the salt in the sea come from?",
    "Our dog barks all night. Any ideas?",
    "Do vaccines wear off?",
    "Help me prepare for a job interview at a bank.",
    "Are electric cars better for the environment?",
    "Summarise the plot of Hamlet.",
]
REWRITING = [
    "Correct the spelling in this paragraph, and change nothing else:\n\nThe old lighthouse stood "
    "at the end of a narow spit of sand, and every evning the keeper climbed its ninety steps to "
    "light the lamp. In winter the wind was so strong that he had to hold the rail with both "
    "hands. Nobody from the vilage came to visit him, but he did not mind, becuase the ships went "
    "safely past.",
    "Rename the variable `t` to `total` in this function, and show the result:\n\n"
    "def average_price(orders):\n    t = 0\n    count = 0\n    for order in orders:\n"
    '        if order.status != "cancelled":\n            t += order.price * order.quantity\n'
    "            count += order.quantity\n    if count == 0:\n        return None\n"
    "    return t / count\n",
]


class Reply(NamedTuple):
    tokens: float
    passes: float
    cost: float  # Where a pass with no guesses costs 1.
    cycles: float = 0  # These two are as in g5cost.cpp.
    slow_cycles: float = 0


def replies(command: Sequence[str], requests: Sequence[str]) -> Iterator[Reply]:
    """Runs ullm_speedup. Its replies have cycles if the command starts QEMU."""
    variables = {**os.environ, "QEMU_PLUGIN": str(instructions.plugin("g5cost"))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=variables, text=True, **pipes) as process:  # type: ignore[call-overload]
        process.stdin.write("".join(f"{request}\0" for request in requests))
        process.stdin.close()
        before, after = [0.0, 0.0], [0.0, 0.0]
        for line in process.stdout:
            numbers = [float(number) for number in re.findall(r"(?<=[ =])[\d.]+", line)]
            if line.startswith("g5cost:"):
                before, after = after, numbers[-2:]
            elif line.startswith("reply:"):
                yield Reply._make([*numbers, after[0] - before[0], after[1] - before[1]])
            elif line.strip():
                print(line, end="")
    if process.returncode != 0:
        raise SystemExit(f"{command[0]} failed")


def total(all_replies: Sequence[Reply]) -> Reply:
    return Reply(*map(sum, zip(*all_replies, strict=True)))


def show(label: str, reply: Reply) -> None:
    low, high = (HERTZ * reply.tokens / max(c, 1) for c in (reply.slow_cycles, reply.cycles))
    print(
        f"{label[:32]:32} {reply.tokens:4.0f} tokens in {reply.passes:4.0f} passes; guesses gain "
        f"{reply.tokens / max(reply.cost, 1):.3f}; {low:5.1f} to {high:5.1f} tokens a second",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="build/ppc64/bin/ullm_speedup")
    parser.add_argument("model")
    parser.add_argument("--host", help="build/host/bin/ullm_speedup")
    parser.add_argument("--draft", nargs=1, default=[], help="a smaller model to guess with")
    parser.add_argument("--tokens", type=int, default=100, help="the most in a reply")
    parser.add_argument("--sample", type=int, default=32, help="its tokens, with --host")
    parser.add_argument("--rewriting", action="store_true", help="ask for two edits instead")
    options = parser.parse_args()
    requests = REWRITING if options.rewriting else QUESTIONS

    def arguments(tokens: int) -> list[str]:
        return [options.model, str(tokens), *options.draft]

    g5 = emulated(options.program, "970")
    if options.host:
        sample = total(list(replies([*g5, *arguments(options.sample)], requests[:1])))
        show("The sample", sample)
        high, low = sample.cycles / sample.cost, sample.slow_cycles / sample.cost
        found = (
            reply._replace(cycles=high * reply.cost, slow_cycles=low * reply.cost)
            for reply in replies([options.host, *arguments(options.tokens)], requests)
        )
    else:
        found = (reply for reply in replies([*g5, *arguments(options.tokens)], requests))
    done = []
    for request, reply in zip(requests, found, strict=True):
        show(request, reply)
        done.append(reply)
    show("All", total(done))


if __name__ == "__main__":
    main()
