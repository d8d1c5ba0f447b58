"""What a token costs a program. Start-up cancels out in the difference between two runs."""

import dataclasses
import functools
import string
from pathlib import Path
from typing import NamedTuple

import instructions
import random_models
from random_models import SHAPES, Shape

PROMPT_LETTERS = 62  # With BOS and a space, 64 tokens of a random model.
LATE_LETTERS = 238


class Model(NamedTuple):
    path: Path
    weights: int  # Those that generating a token multiplies by.
    layer_weights: int  # The same without the classifier, which a prompt does not need.


@functools.cache
def random_model(shape: str, kind: str, order: str = "<") -> Model:
    folder = Path(instructions.WORKSPACE.name, shape, "little" if order == "<" else "big")
    path = random_models.write(folder, SHAPES[shape], kind, order)
    return Model(path, SHAPES[shape].weights, SHAPES[shape].layer_weights)


count_once = functools.cache(instructions.count)
price_once = functools.cache(instructions.price)


def gguf_model(name: str, shape: Shape, tensors: dict[str, random_models.Tensor]) -> Model:
    path = Path(instructions.WORKSPACE.name, f"{name}.gguf")
    path.write_bytes(random_models.pack_gguf(shape, tensors, "<"))
    return Model(path, shape.weights, shape.layer_weights)


@dataclasses.dataclass(frozen=True)
class Engine:
    command: tuple[str, ...]  # The emulator, and a program that takes the words of `ullm run`.
    options: tuple[str, ...] = ()
    threads: int = 1
    g5_figure: str | None = None  # A member of G5Cost, to measure in place of instructions.

    def words(self, model: Model, prompt: str, tokens: int) -> tuple[str, ...]:
        words = ["run", str(model.path), "-i", prompt, "--max-tokens", str(tokens), "--ignore-eos"]
        words += ["--threads", str(self.threads), "-t", "0", *self.options]
        return (*self.command, *words)

    def run(self, model: Model, letters: int, tokens: int) -> list[int]:
        """Each thread's instructions, from start to exit, less its waiting. Nothing is guessed."""
        prompt = "".join(string.ascii_lowercase[n * n % 23] for n in range(letters))
        command = (*self.words(model, prompt, tokens), "--draft", "none")
        if self.g5_figure:
            return [getattr(price_once(command), self.g5_figure)]
        # A lone thread never waits, and looking for spin loops is slow.
        return count_once(command, waiting=self.threads == 1)

    def token(self, model: Model, letters: int = 1, tokens: int = 2) -> list[float]:
        """Each thread's instructions for a generated token: the mean of `tokens` of them."""
        short, long = self.run(model, letters, 2), self.run(model, letters, 2 + tokens)
        return [(after - before) / tokens for before, after in zip(short, long, strict=True)]

    def generation(self, model: Model, letters: int = 1, tokens: int = 2) -> float:
        """Instructions for a weight, over a whole generated token."""
        return sum(self.token(model, letters, tokens)) / model.weights

    def prompt(self, model: Model) -> float:
        """Instructions for a weight of the layers, over a token of a prompt."""
        extra = sum(self.run(model, PROMPT_LETTERS, 1)) - sum(self.run(model, 1, 1))
        return extra / (PROMPT_LETTERS - 1) / model.layer_weights

    def first_token(self, model: Model) -> float:
        """Instructions for a weight, over a whole run that prints one token."""
        return sum(self.run(model, 1, 1)) / model.weights


def emulated(program: Path, cpu: str) -> tuple[str, ...]:
    emulator = "qemu-ppc" if cpu in ("750", "7447a") else "qemu-ppc64"
    return (emulator, "-cpu", cpu, str(program))
