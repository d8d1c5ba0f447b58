"""Large jobs cost in step with their size, and what is only promised costs nothing."""

import instructions
import numpy as np
import pytest
from support import memory, sparse
from support.chain import TURN_END, spelling, write_chain
from support.gguf_file import Gguf
from support.model import Model

MB = 10**6
GREEDY = ("-t", 0)
ONE_TOKEN = (*GREEDY, "--max-tokens", 1, "--template", "zephyr")
NARROW_ATTENTION = {"heads": 1, "kv_heads": 1, "head_size": 2, "context": 4096}


def prompt_job(folder, scale):
    """Attention's share must grow with the prompt, so this model has next to none."""
    model = Gguf.of(Model(dim=32, hidden=256, **NARROW_ATTENTION))
    return model.write(folder / "m.gguf"), ["a" * (1 + 64 * scale)], *ONE_TOKEN


def vocabulary_job(folder, scale):
    model = Model(dim=2, hidden=2, vocab=300 + 32_000 * scale, **NARROW_ATTENTION)
    return sparse.write_zeros(folder / "m.gguf", model), ["a"], *ONE_TOKEN


def conversation_job(folder, scale):
    model = write_chain(folder, spelling(b"\nOK", TURN_END), context=128)
    return model, ["tell me more"] * (1 + 50 * scale), *GREEDY


JOBS = pytest.mark.parametrize("job", [prompt_job, vocabulary_job, conversation_job])


@pytest.mark.full
@JOBS
def test_ten_times_the_job_takes_ten_times_the_instructions(ullm, tmp_path, job):
    if not ullm.runner:
        pytest.skip("it is the emulator that counts")

    def cost(scale):
        model, lines, *flags = job(tmp_path, scale)
        (tmp_path / "lines").write_text("\n".join(lines))
        chat = ullm.command("chat", model, "--threads", 1, *flags)
        return sum(instructions.count(["sh", "-c", '"$@" <"$0"', tmp_path / "lines", *chat]))

    least, usual, large = map(cost, [0, 1, 10])
    assert 5 < (large - least) / (usual - least) < 15


@pytest.mark.full
@JOBS
def test_ten_times_the_job_takes_at_most_ten_times_the_memory(ullm, unsanitized, tmp_path, job):
    least, usual, large = (memory.peak_of_chat(ullm, *job(tmp_path, n))[-1] for n in [0, 1, 10])
    assert large - least < 12 * max(usual - least, 0) + 4 * MB


def test_500_turns_keep_only_their_transcript(ullm, unsanitized, tmp_path):
    """A turn's messages and lengths take 550 bytes, and their outgrown vectors as much again."""
    model = write_chain(tmp_path, spelling(b"\nOK", TURN_END), context=32)
    peaks = memory.peak_of_chat(ullm, model, ["a"] * 500, *GREEDY)
    assert (peaks[-1] - peaks[49]) / 450 < 1400


@pytest.fixture
def long_context(tmp_path):
    """Its whole KV cache would take 537 MB."""
    model = Model(dim=2, hidden=2, layers=4, heads=2, kv_heads=2, head_size=64, context=131072)
    return sparse.write_zeros(tmp_path / "long.gguf", model)


def test_a_kv_cache_is_touched_only_as_it_is_used(ullm, unsanitized, long_context):
    short, long = (
        memory.peak_of_chat(ullm, long_context, ["a"], *ONE_TOKEN, "--ctx", context)[-1]
        for context in [64, 131072]
    )
    assert long - short < 50 * MB


def test_a_long_context_starts_in_little_memory_unless_all_is_asked_for(ullm, long_context):
    cap = memory.capped(ullm) or pytest.skip("this program's memory cannot be capped")
    run = ("run", long_context, "-i", "a", "--max-tokens", 1, "--threads", 1)
    assert ullm(*run, **cap).startswith("a")
    ullm.refuses(*run, "--ctx", 131072, saying=["out of memory", 131072, "shorter"], **cap)


def test_running_out_of_memory_is_a_clear_error(ullm):
    cap = memory.capped(ullm) or pytest.skip("this program's memory cannot be capped")
    ullm.refuses("run", "/dev/zero", saying=["memory"], **cap)


@pytest.mark.full
def test_a_tensor_of_over_4_gib(ullm, tmp_path):
    """After "a" comes the last token, whose embedding lies beyond 4 GiB, and after that "b"."""
    a, b, last = 260, 261, 2**20 - 1
    model = Model(dim=1056, hidden=2, vocab=last + 1, tied=False, weights={}, **NARROW_ATTENTION)
    first, second = np.eye(2, 32, dtype="f4")
    rows = {
        "token_embd": {a: first, last: second},
        "output_norm": {0: np.ones(model.dim, "f4")},
        "output": {last: first, b: second},
    }
    path = sparse.write_rows(tmp_path / "huge.gguf", model, rows, kinds={"output": "Q8_0"})
    run = ("run", path, "-i", "a", *GREEDY, "--max-tokens", 2)
    if ullm.is_32_bit():
        ullm.refuses(*run, saying=[path, "64-bit build"])
    else:
        assert ullm(*run, timeout=3600) == "ab\n"
