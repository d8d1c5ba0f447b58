"""A reply is a function of its request: every way to hold a conversation gives one text."""

import dataclasses
import json
import random
import re

import pytest
from support import folder_file
from support.acceleration import with_short_list
from support.chat import contents, piped
from support.model import Model
from support.program import Program
from support.serve import serving
from support.terminal import Terminal

SYSTEM = "Be kind."
QUESTIONS = ["Go on.", "It was a fine day, and", "Who came to the house?", "She said that she"]
# A window slides after 208 tokens.
WINDOWED = Model(context=256, head_norms=True, windows={1: 16})
WINDOWED_CONFIG = {
    "model_type": "qwen3",
    "use_sliding_window": True,
    "sliding_window": 16,
    "max_window_layers": 1,
    "eos_token_id": [0, 257],  # Token 0 is a NUL, which a C string could not hold.
}
LFM2 = Model(context=256, layers=3, head_norms=True, convolutions=(0, 2), tied=False)


@pytest.fixture(scope="module")
def models(ullm, quantised, tmp_path_factory):
    """Each model's path, the context to run it with, and a text that it often writes."""
    folder = tmp_path_factory.mktemp
    return {
        "plain": (quantised, 192, " of"),
        "accelerated": (with_short_list(ullm, quantised, folder("short") / "a.gguf"), 192, " of"),
        "window": (folder_file.write(folder("window"), WINDOWED, **WINDOWED_CONFIG), 256, "Q"),
        "lfm2": (folder_file.write(folder("lfm2"), LFM2, eos_token_id=[0, 257]), 256, "b"),
    }


@dataclasses.dataclass
class Case:
    model: object
    context: int
    stop: str
    max_tokens: int
    temperature: float
    seed: int
    lines: list
    guesses: int = 0

    def flags(self):
        engine = ["--ctx", self.context, "--draft-tokens", self.guesses, "--template", "chatml"]
        plain = ["--top-k", 0, "--top-p", 1, "--min-p", 0, "--repeat-penalty", 1]
        ends = ["--stop", self.stop, "--max-tokens", self.max_tokens]
        return [*engine, *plain, *ends, "-t", self.temperature, "-s", self.seed]

    def chat_flags(self):
        return [*self.flags(), "--threads", 1, "-y", SYSTEM, "--json"]


def draw_case(model, context, stop, seed):
    choose = random.Random(seed)
    lines = [*choose.choices(QUESTIONS, k=7), "/undo", "/retry", "/retry"]
    rest = lines[2:]
    choose.shuffle(rest)
    # Long replies fill the context while they are being written.
    is_long = seed % 2 == 1
    return Case(
        model,
        context,
        stop=stop + "qq" if is_long else stop,
        max_tokens=context // 2 if is_long else 24,
        temperature=choose.choice([0, 0.3, 1]),
        seed=choose.randrange(1, 10**6),
        lines=lines[:2] + rest,
    )


def printable(text):
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def texts_of(output):
    return [json.loads(line)["text"] for line in output.split("\n") if line]


def play(case, answer):
    """Keeps the conversation as docs/chat.md describes it, and asks answer(contents, seed)."""
    turns, replies = [], []  # A turn is its message, its reply and its retries.
    for line in case.lines:
        if line == "/undo":
            turns.pop()
            continue
        if line == "/retry":
            turns[-1][2] += 1
        else:
            turns.append([line, None, 0])
        said = [SYSTEM, *(text for turn in turns for text in turn[:2])][:-1]
        turns[-1][1] = answer(said, case.seed + len(turns) - 1 + 10**6 * turns[-1][2])
        replies.append(printable(turns[-1][1]))
    return replies


def ask(server, said, seed):
    roles = ["system", *["user", "assistant"] * len(said)]
    messages = [{"role": role, "content": text} for role, text in zip(roles, said, strict=False)]
    reply = server.chat(*messages, seed=seed, truncation="auto")
    return reply["choices"][0]["message"]["content"]


def through_a_pipe(ullm, case, _):
    return texts_of(piped(ullm, case.model, "\n".join(case.lines), *case.chat_flags())[0])


def at_a_terminal(ullm, case, folder):
    session, replies = folder / "terminal.json", []
    command = ullm.command("chat", case.model, *case.chat_flags(), "--session", session)
    with Terminal(command) as terminal:
        terminal.read_until("\n\n")
        for line in case.lines:
            terminal.type(line + "\r")
            terminal.read_until("Took back" if line == "/undo" else '"guessed"')
            terminal.read_until("\n\n")
            if line != "/undo":
                replies.append(printable(contents(session)[-1]))
    return replies


def resumed_at_every_turn(ullm, case, folder):
    flags = [*case.chat_flags(), "--session", folder / "resumed.json"]
    return texts_of("".join(piped(ullm, case.model, line, *flags)[0] for line in case.lines))


def from_cold_servers(ullm, case, _):
    def answer(said, seed):
        with serving(ullm, case.model, *case.flags()) as server:
            return ask(server, said, seed)

    return play(case, answer)


def from_a_warm_server(ullm, case, _, requests=None):
    def answer(said, seed):
        ask(server, [SYSTEM, "Someone else."], 1)
        if requests is not None:
            requests.append((said, seed))
        return ask(server, said, seed)

    with serving(ullm, case.model, *case.flags()) as server:
        return play(case, answer)


def through_the_c_api(program, case, requests):
    fields = [field for said, seed in requests for field in (seed, len(said), *said)]
    settings = [case.context, case.guesses, case.max_tokens, case.temperature, case.stop]
    data = "".join(f"{field}\0" for field in fields).encode()
    return program(case.model, "chatml", *settings, input=data).split("\0")[:-1]


# The sample takes minutes under the sanitizers, so CI runs more cases on the optimised build.
QUICK = [("window", 0), ("lfm2", 1)]
CASES = [
    pytest.param(name, seed, marks=[] if (name, seed) in QUICK else [pytest.mark.long])
    for name in ["plain", "accelerated", "window", "lfm2"]
    for seed in range(6)
]


@pytest.mark.slow_emulated
@pytest.mark.parametrize("name, seed", CASES)
def test_every_path_gives_the_same_bytes(ullm, models, tmp_path_factory, name, seed):
    case = draw_case(*models[name], seed)
    if name == "accelerated":
        case.temperature = min(case.temperature, 0.5)  # Hotter sampling uses no shortlist.
    output, notices = piped(ullm, case.model, "\n".join(case.lines), *case.chat_flags())
    expected = texts_of(output)
    assert len(expected) == 9 and "forgets" in notices
    assert seed != 0 or "stop_text" in output

    c_api = Program(ullm.runner, ullm.path.with_name("ullm_reply"))
    for guesses in (0, 7):
        case.guesses, folder, requests = guesses, tmp_path_factory.mktemp("paths"), []
        for path in (through_a_pipe, at_a_terminal, resumed_at_every_turn, from_cold_servers):
            assert path(ullm, case, folder) == expected, (path.__name__, case)
        assert from_a_warm_server(ullm, case, folder, requests) == expected, case
        if ullm.path.read_bytes().startswith(b"\x7fELF"):  # The Mac builds have no library.
            assert through_the_c_api(c_api, case, requests) == expected, case


def test_a_resumed_chat_and_a_pipe_agree_on_every_target(ullm, quantised, tmp_path):
    case = Case(quantised, 96, " of", 8, 1, 1, ["Go on.", "Go on.", "/retry", "Go on."], 7)
    assert resumed_at_every_turn(ullm, case, tmp_path) == through_a_pipe(ullm, case, tmp_path)
